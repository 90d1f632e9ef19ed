//! Tools as the APIs declare and list them: OpenAI's, Anthropic's, Gemini's, Bedrock's and MCP's.

use tokensieve_limits::{TOOLS, meter};
use tokensieve_schema::{JsonText, JsonValue, is_keyword};

use super::{Result, ToolChoice, ToolInput, compiling, custom, parsed};
use crate::constraint::wrappers::{
    ARGUMENTS, MOST_LEVELS, check_fields_are_listed, from_gemini, is_keyed, is_misplaced_schema,
    json_object, json_string, unwrapped,
};
use crate::error::quoted;
use crate::{Error, ExtraProperties, Limits, SchemaOptions};

pub(super) const NO_ARGUMENTS: &str =
    r#"{"type":"object","properties":{},"additionalProperties":false}"#;

// These are lists of keys, as `is_keyed` takes them.
const LISTS: &str = "tools functions functiondeclarations";
const ENVELOPES: &str = "result toolconfig config body";
const CHOICES: &str = "toolchoice functioncall functioncallingconfig";
const TOOL_HOLDERS: &str = "function toolspec custom";
const NOT_ARGUMENTS: &str = "outputschema response responsejsonschema return returns meta";

/// A name, and the schema of its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tool {
    /// What the model calls it by.
    pub name: String,
    /// What it does, for a prompt. It may be empty.
    pub description: String,
    /// The JSON text of the schema, which should allow only objects.
    pub schema: String,
    /// For a custom tool, what its one argument must be.
    pub input: Option<ToolInput>,
    /// Replaces [`ToolsOptions::schemas`](crate::ToolsOptions::schemas) for this tool.
    pub options: Option<SchemaOptions>,
    /// The JSON Pointer of its declaration, with which the locations of its faults start.
    pub pointer: String,
    /// What to warn of, beside what its schema gives cause for.
    pub warnings: Vec<String>,
}

/// The tools in a list, a `tools/list` result or a request, and what a request says of calls.
///
/// [`Tools::from_json`](crate::Tools::from_json) reads one. Read it yourself to change it first.
#[derive(Clone, Debug)]
pub struct ToolList {
    /// In their order.
    pub tools: Vec<Tool>,
    /// The request's choice.
    pub choice: ToolChoice,
    /// False if the request forbids parallel calls.
    pub parallel: bool,
}

impl ToolList {
    /// Reads JSON text. A tool whose schema would go unenforced is refused, with its JSON Pointer.
    pub fn from_json(text: &str, options: &SchemaOptions, limits: &Limits) -> Result<Self> {
        compiling(limits, text.len(), || {
            let json = parsed(text, "the list of tools", Error::WrongType)?;
            let (root, choice) = (json.root(), ToolChoice::Auto);
            let mut list = Self { tools: Vec::new(), choice, parallel: true };
            let fault = match root
                .children()
                .any(|it| is_keyed(it, "name function toolspec custom"))
            {
                _ if root.is_array() => return list.items(root, 0, options).map(|()| list),
                _ if lists_tools(root, 0) => return list.members(root, 0, options).map(|()| list),
                true => "put this one in brackets".to_owned(),
                false if root.is_object() => {
                    "there is none here; if the values are the tools, pass them as a list".into()
                }
                false => format!("{} is none", quoted(text)),
            };
            Err(Error::WrongType(format!("Tools takes a list of tools: {fault}")))
        })
    }

    fn items(&mut self, list: JsonValue, level: usize, options: &SchemaOptions) -> Result<()> {
        for item in list.children() {
            meter::charge(64)?;
            if !item.is_object() {
                let found = quoted(&item.to_string());
                return Err(Error::WrongType(format!(
                    "a tool is a function, a class or a dict, not {found}"
                )));
            } else if lists_tools(item, 0) {
                self.members(item, level + 1, options)?;
            } else if item.children().len() > 1 || item.get("cachePoint").is_none() {
                let tool = declared(item, is_keyed(list, "functiondeclarations"), options);
                let at = self.tools.len();
                TOOLS.check(at + 1)?;
                self.tools.push(tool.map_err(|error| error.in_part(&format!("tool {at}"), ""))?);
            }
        }
        Ok(())
    }

    fn members(&mut self, object: JsonValue, level: usize, options: &SchemaOptions) -> Result<()> {
        if level > MOST_LEVELS {
            let reason = format!("lists of tools may nest {MOST_LEVELS} levels deep");
            return Err(Error::at(object, reason).into_limit());
        }
        for member in object.children() {
            if is_keyed(member, LISTS) && member.is_array() {
                self.items(member, level, options)?;
            } else if is_keyed(member, ENVELOPES) && member.is_object() {
                self.members(member, level + 1, options)?;
            } else if is_keyed(member, CHOICES) && !member.is_null() {
                self.choice = ToolChoice::Api(member.to_string());
            } else if is_keyed(member, "paralleltoolcalls") && member.as_bool() == Some(false) {
                self.parallel = false;
            }
        }
        Ok(())
    }
}

fn lists_tools(value: JsonValue, level: usize) -> bool {
    let is_tool = value.get("type").is_some() || value.children().any(|it| is_keyed(it, ARGUMENTS));
    let lists = |member: JsonValue| {
        is_keyed(member, LISTS) && member.is_array()
            || is_keyed(member, ENVELOPES) && lists_tools(member, level + 1)
    };
    !is_tool && level <= MOST_LEVELS && value.children().any(lists)
}

fn declared(source: JsonValue, is_gemini: bool, options: &SchemaOptions) -> Result<Tool> {
    let tool = source.children().find(|&it| is_keyed(it, TOOL_HOLDERS)).unwrap_or(source);
    if !tool.is_object() {
        return Err(tool.malformed("an object").into());
    }
    let holders = tool.children().filter(|&it| is_keyed(it, ARGUMENTS) && !it.is_null());
    check_is_enforceable(source)?;
    let Some(name) = tool.get_str("name").filter(|name| !name.is_empty()) else {
        let reason =
            "a tool needs a \"name\"; a built-in tool has no schema to enforce, so leave it out";
        return Err(Error::refusal(reason).under(&(tool.pointer() + "/name")));
    };

    let description = tool.get_str("description").unwrap_or_default().into();
    let named =
        Tool { name: name.into(), description, pointer: source.pointer(), ..Tool::default() };
    let is_custom = source.get_str("type") == Some("custom") && holders.clone().next().is_none();

    let mut schema = None;
    for holder in holders {
        let found = arguments(holder, is_gemini && holder.key() == "parameters", options)?;
        if *schema.get_or_insert_with(|| found.clone()) != found {
            return Err(Error::at(holder, "the tool has two different schemas; keep one"));
        }
    }
    let schema = schema.flatten();
    let mut rest = tool.children().chain(source.children()).filter(|_| schema.is_none());
    let is_read = |member| {
        is_keyed(member, TOOL_HOLDERS)
            || is_keyed(member, NOT_ARGUMENTS)
            || is_custom && is_keyed(member, "format")
    };
    if let Some(stray) = rest.find(|&member| !is_read(member) && is_misplaced_schema(member)) {
        let fix = "give the tool a schema as \"parameters\"";
        return Err(Error::at(
            stray,
            format!("{} would not be enforced; {fix}", quoted(stray.key())),
        ));
    }
    if is_custom {
        let input = ToolInput::declared(tool)?;
        return Ok(Tool { schema: custom::schema(input.as_ref()), input, ..named });
    }
    Ok(Tool { schema: schema.unwrap_or_else(|| NO_ARGUMENTS.into()), ..named })
}

/// Refuses a built-in tool.
fn check_is_enforceable(tool: JsonValue) -> Result<()> {
    let Some(kind) = tool.get("type").filter(|kind| !kind.is_null()) else { return Ok(()) };
    let fix = match kind.as_str() {
        Some("function" | "custom" | "") => return Ok(()),
        Some("namespace") => r#"pass its "tools" instead"#,
        _ => r#"leave it out, or declare a tool of type "function" with its "parameters""#,
    };
    Err(Error::at(kind, format!("a tool of type {kind} has no schema to enforce; {fix}")))
}

/// The schema that `holder` is or wraps, narrowed to objects, unless it is `{}`.
fn arguments(
    holder: JsonValue,
    is_gemini: bool,
    options: &SchemaOptions,
) -> Result<Option<String>> {
    let converted = is_gemini.then(|| from_gemini(holder)).transpose()?;
    let given = converted.as_ref().map_or(holder, JsonText::root);
    check_fields_are_listed(given)?;
    let inner = unwrapped(given, ExtraProperties::IfStated)?;
    let schema = inner.as_ref().map_or(given, JsonText::root);
    let kinds = schema.get("type");
    let is_object = |kind: JsonValue| kind.as_str() == Some("object");
    let has_objects =
        |it: JsonValue| is_object(it) || it.is_array() && it.children().any(is_object);
    if !schema.is_object() || !kinds.is_none_or(has_objects) {
        return Err(Error::at(holder, "a tool's parameters must be the schema of an object"));
    } else if schema.children().len() == 0 {
        return Ok(None);
    }

    let object = || ("type", json_string("object"));
    let kept = schema.children().filter(|member| member.key() != "nullable");
    let kept =
        kept.map(|it| if it.key() == "type" { object() } else { (it.key(), it.to_string()) });
    let is_old = |draft: JsonValue| !draft.to_string().contains("/draft/20");
    let members: Vec<_> =
        if schema.get("$ref").is_some() && schema.get("$schema").is_some_and(is_old) {
            // Up to draft 7, a `type` beside `$ref` would be ignored.
            let (own, shared): (Vec<_>, _) =
                kept.filter(|it| it.0 != "type").partition(|it| asserts(it.0));
            [shared, vec![object(), ("allOf", format!("[{}]", json_object(own)))]].concat()
        } else {
            kept.chain(kinds.is_none().then(object)).chain(closing(schema, options)).collect()
        };
    Ok(Some(json_object(members)))
}

/// A member that closes `schema` if all it says is `"properties": {}`, as APIs write "no
/// arguments". Deeper in a schema, the same words are how generators write a free-form object.
pub(super) fn closing(
    schema: JsonValue,
    options: &SchemaOptions,
) -> Option<(&'static str, String)> {
    let says_nothing = |member: JsonValue| match member.key() {
        "properties" | "required" => member.children().len() == 0,
        key => key == "type" || !asserts(key),
    };
    let is_empty = schema.get("properties")?.is_object() && schema.children().all(says_nothing);
    (is_empty && options.extra_properties == ExtraProperties::IfStated)
        .then(|| ("additionalProperties", "false".into()))
}

fn asserts(key: &str) -> bool {
    is_keyword(key) && !["definitions", "$defs"].contains(&key)
}
