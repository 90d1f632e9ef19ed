//! Any text as a regex, as a schema's `pattern`, and as the pattern of a field, which must find a
//! match in the texts of the regex.
#![no_main]

use serde_json::json;
use tokensieve::{Constraint, Limits, RegexEngine, SchemaOptions, regex_as_pattern};
use tokensieve_fuzz::{compiled, walk};

fn schema(pattern: &str) -> Option<Constraint> {
    let schema = json!({"type": "string", "pattern": pattern}).to_string();
    compiled(|| Constraint::json_schema(&schema, &SchemaOptions::default(), &Limits::DEFAULT))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pattern = String::from_utf8_lossy(bytes);
    let field =
        |engine| schema(&compiled(|| regex_as_pattern(&pattern, engine, &Limits::DEFAULT))?);
    for schema in [schema(&pattern), field(RegexEngine::Rust)].into_iter().flatten() {
        walk(&schema, bytes);
    }
    let Some(regex) = compiled(|| Constraint::regex(&pattern, &Limits::DEFAULT)) else { return };
    let texts = walk(&regex, bytes);
    let Some(field) = field(RegexEngine::Python) else { return };
    for text in texts.iter().map(|text| String::from_utf8_lossy(text)) {
        // A field's `$` stands only at the very end.
        if !text.ends_with('\n') && regex.matches(text.as_bytes()) == Ok(true) {
            assert_ne!(field.matches(json!(text).to_string()), Ok(false), "{text:?}");
        }
    }
});
