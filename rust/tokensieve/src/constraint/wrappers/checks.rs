//! Refuses what looks like a schema, but stands where it would not be enforced.

use tokensieve_schema::{JsonText, JsonValue, is_keyword, misspelt};

use super::{TYPES, decoded, holds_schema_or_wrapper, is_keyed, keywords, plain};
use crate::Error;
use crate::error::quoted;

const DEFINITIONS: &[&str] = &["definitions", "$defs"];
const DESCRIBE_FIELDS: &[&str] = &["properties", "$ref", "allOf", "anyOf", "oneOf"];
const PYTHON_TYPES: &[&str] = &["str", "int", "float", "bool", "dict", "list"];
const ANNOTATIONS: &str = "id title description default example examples deprecated readOnly \
    writeOnly nullable strict contentMediaType contentSchema";

// These are lists of keys, as `is_keyed` takes them.
const DATA: &str = "default example examples contentschema inputexamples";
const REQUEST: &str = "messages contents model jsonrpc tools functiondeclarations";
const TOOL_LISTS: &str = "tools functions functiondeclarations toolconfig";

/// Whether a member holds something like a schema, at any depth, or is named as if it did.
pub(crate) fn is_misplaced_schema(member: JsonValue) -> bool {
    !is_keyed(member, DATA)
        && !is_extension(member)
        && (member.children().len() > 0 && is_named_like_schema(member)
            || holds_a_schema(decoded(member).as_ref().map_or(member, JsonText::root)))
}

/// Refuses the schema of an object if its fields stand among its keywords.
pub(crate) fn check_fields_are_listed(schema: JsonValue) -> Result<(), Error> {
    if !schema.is_object() || describes_fields(schema) {
        return Ok(());
    }
    let is_known =
        |it: JsonValue| is_keyword(it.key()) || holds_schema_or_wrapper(it) || is_keyed(it, "defs");
    refuse(schema.children().find(|&member| !is_known(member) && is_misplaced_schema(member)))
}

/// For a value in which neither a keyword nor a known key was found. If `is_literal`, an unknown
/// key is an annotation unless the names suggest a wrapper.
pub(super) fn check_wraps_nothing(value: JsonValue, is_literal: bool) -> Result<(), Error> {
    if !value.is_object() {
        return Ok(());
    }
    let is_wrapper =
        value.get_str("name").is_some() || value.children().any(|it| is_keyed(it, REQUEST));
    let misplaced = value.children().find(|&member| is_misplaced_schema(member));
    refuse(misplaced.filter(|&it| is_wrapper || !is_literal || is_named_like_schema(it)))?;
    let is_typed = matches!(value.get_str("type"), Some("json_schema" | "function" | "custom"));
    if is_typed || (is_wrapper && !is_literal) {
        return Err(Error::at(value, "this is no schema and holds none; for any JSON, pass {}"));
    }
    let is_known = |it: JsonValue| {
        is_keyword(it.key()) || is_extension(it) || ANNOTATIONS.split(' ').any(|k| k == it.key())
    };
    // A misspelt keyword marks a schema, whose warnings name it.
    let unknown = value.children().find(|&member| !is_known(member));
    refuse(unknown.filter(|member| !is_literal && meant(member.key()).is_none()))
}

/// Refuses a schema that allows any value or any object, while the real one stands beside it.
pub(super) fn check_is_no_shell(schema: JsonValue) -> Result<(), Error> {
    let is_definitions = |keyword: JsonValue| DEFINITIONS.contains(&keyword.key());
    let is_filled = |it: &JsonValue| it.children().len() > 0 || it.as_str().is_some();
    if keywords(schema).all(is_definitions)
        && let Some(unused) = keywords(schema).find(is_filled)
    {
        let reason = "these definitions are not used, so any JSON would match; add a `$ref` to one";
        return Err(Error::at(unused, reason));
    }
    let says_little = |it: JsonValue| is_definitions(it) || matches!(it.key(), "type" | "required");
    let is_any_object = |kind: JsonValue| kind.is_null() || kind.as_str() == Some("object");
    let is_shell = schema.is_object()
        && keywords(schema).all(says_little)
        && schema.get("type").is_none_or(is_any_object);
    let mut others = schema.children().filter(|member| is_shell && !is_keyword(member.key()));
    refuse(others.find(|&member| holds_a_schema(member) && is_misplaced_schema(member)))
}

/// Fails if there is an `unenforced` member.
fn refuse(unenforced: Option<JsonValue>) -> Result<(), Error> {
    let Some(member) = unenforced else { return Ok(()) };
    let fix = match is_keyed(member, TOOL_LISTS) {
        true => "give a list of tools to `Tools`",
        false => "list fields under `properties`",
    };
    let key = quoted(member.key());
    let reason = match meant(member.key()) {
        Some(keyword) => format!("{key} is no keyword; did you mean `{keyword}`?"),
        None => format!(
            "{key} is no keyword, so what it holds would not be enforced: \
             pass one schema by itself, or {fix}"
        ),
    };
    Err(Error::at(member, reason))
}

/// The keyword that `key` misspells. A short word with one other letter, like `when`, is a field.
fn meant(key: &str) -> Option<&'static str> {
    misspelt(key).filter(|keyword| keyword.len() != key.len() || key.len() > 6)
}

fn is_extension(member: JsonValue) -> bool {
    member.key().starts_with("x-") || member.key().starts_with('$')
}

fn is_named_like_schema(member: JsonValue) -> bool {
    let (key, words) = (plain(member.key()), ["schema", "param", "input", "output", "format"]);
    key.starts_with("arg") || words.iter().any(|word| key.contains(word))
}

fn describes_fields(value: JsonValue) -> bool {
    DESCRIBE_FIELDS.iter().any(|key| value.get(key).is_some())
}

fn holds_a_schema(value: JsonValue) -> bool {
    let is_type =
        |name: &str| TYPES.iter().chain(PYTHON_TYPES).any(|t| t.eq_ignore_ascii_case(name));
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        let is_typed = value.get_str("type").is_some_and(is_type);
        if is_typed || describes_fields(value) || value.get("enum").is_some() {
            return true;
        }
        pending.extend(value.children());
    }
    false
}
