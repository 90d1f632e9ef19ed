//! Tools, structural tags and wrappers, as a Rust program meets them.

use tokensieve::{Constraint, Error, Limits, Location, SchemaOptions};
use tokensieve::{StructuralTag, TagOptions, ToolChoice, Tools, ToolsOptions};

const LIMITS: &Limits = &Limits::DEFAULT;

fn tools(list: &str, format: &str) -> Result<Tools, Error> {
    Tools::from_json(list, &ToolsOptions { format: format.parse()?, ..Default::default() }, LIMITS)
}

#[test]
fn xml_parameters_are_read_as_json() -> Result<(), Error> {
    let schema = r#"{"properties": {"s": {"type": "string"}, "n": {"type": ["string", "null"]}}}"#;
    let tools = tools(&format!(r#"[{{"name": "f", "input_schema": {schema}}}]"#), "qwen_xml")?;
    let parameters = "<parameter=s>\n\"null\n</parameter><parameter=n>null</parameter>";
    let reply = format!("<tool_call><function=f>{parameters}</function></tool_call>");
    assert_eq!(tools.read(&reply)?.unwrap().calls[0].arguments, r#"{"s":"\"null","n":null}"#);
    assert_eq!(tools.read(&reply.replace("=n>", "=m>"))?, None);
    assert!(tools.constraint().captures(&reply)?.unwrap().is_empty());
    Ok(())
}

#[test]
fn a_request_brings_its_own_choice() -> Result<(), Error> {
    let request = r#"{"tools": [{"name": "f"}, {"name": "g"}], "tool_choice": {"name": "g"}}"#;
    let tools = tools(request, "mistral")?;
    assert_eq!(tools.list().choice, ToolChoice::Tool("g".into()));
    assert!(tools.constraint().matches("[TOOL_CALLS]g[ARGS]{}")?);
    assert!(!tools.constraint().matches("[TOOL_CALLS]f[ARGS]{}")?);
    Ok(())
}

#[test]
fn a_wrapped_schema_is_read_or_refused() -> Result<(), Error> {
    let read = |text| Constraint::json_schema(text, &SchemaOptions::default(), LIMITS);
    let gemini = read(r#"{"generationConfig": {"responseSchema": {"type": "INTEGER"}}}"#)?;
    assert!(gemini.matches("7")? && !gemini.matches("[]")?);
    let Err(Error::Constraint { location, .. }) = read(r#"{"tools": [{"type": "object"}]}"#) else {
        panic!("a list of tools is no schema");
    };
    assert_eq!(location, Some(Location::Pointer("/tools".into())));
    Ok(())
}

#[test]
fn deep_sources_fit_a_small_stack() {
    let nested = |open: &str, depth| format!("{}true{}", open.repeat(depth), "}".repeat(depth));
    let work = move || {
        let schema = format!(r#"{{"properties": {{"a": {}}}}}"#, nested(r#"{"items":"#, 3000));
        assert!(
            tools(&format!(r#"[{{"name": "f", "parameters": {schema}}}]"#), "qwen_xml").is_ok()
        );
        let spec = format!(r#"{{"format": {}}}"#, nested(r#"{"type":"star","content":"#, 3000));
        let refused = StructuralTag::new(&spec, &TagOptions::default(), LIMITS);
        assert!(matches!(refused, Err(Error::Constraint { is_limit: true, .. })));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}
