//! Gemini's dialect of OpenAPI schemas, as JSON Schema.

use std::collections::HashMap;

use tokensieve_limits::{deep, meter};
use tokensieve_schema::{JsonText, JsonValue};

use super::{json_object, json_string, plain};
use crate::Error;

/// In the order of their numbers in Google's protocol buffers, from 1.
const TYPES: [&str; 7] = ["STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL"];
const COUNTS: &[&str] =
    &["minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"];
const OTHERS_IN_CAMEL_CASE: &[&str] = &["anyOf", "additionalProperties", "propertyOrdering"];
const MOST_LEVELS: usize = 100;

/// Whether its `type` is in upper case, as in no other dialect.
pub(super) fn is_gemini(schema: JsonValue) -> bool {
    type_name(schema).is_some_and(|name| TYPES.contains(&name))
}

/// The same schema in standard keywords. Whatever is malformed is left for the schema's reader.
pub(crate) fn from_gemini(schema: JsonValue) -> Result<JsonText, Error> {
    Ok(schema.replaced_by(&converted(schema, 0)?)?)
}

/// Google's protocol buffers, as dicts, have `type_`, and zeros for whatever is not set.
fn proto_type(schema: JsonValue) -> Option<JsonValue> {
    schema.get("type_").filter(|kind| kind.as_str().or(kind.as_digits()).is_some())
}

fn type_name(schema: JsonValue<'_>) -> Option<&str> {
    let Some(kind) = proto_type(schema) else { return schema.get_str("type") };
    let numbered = || TYPES.get(kind.as_digits()?.parse::<usize>().ok()?.checked_sub(1)?).copied();
    kind.as_str().or_else(numbered)
}

/// The members that are set, under their standard keys.
fn fields(schema: JsonValue<'_>) -> Vec<(&str, JsonValue<'_>)> {
    let is_proto = proto_type(schema).is_some();
    let is_zero = |value: JsonValue| {
        let zeros = ["null", "false", "0", "0.0", "\"0\"", "\"\"", "[]", "{}"];
        value.children().len() == 0 && zeros.contains(&&*value.to_string())
    };
    let is_unset =
        |it: JsonValue| if is_proto { is_zero(it) } else { it.is_null() && it.key() != "const" };
    let set = schema.children().filter(|&member| !is_unset(member));
    set.map(|member| (standard_key(member.key(), is_proto), member)).collect()
}

fn standard_key(key: &str, is_proto: bool) -> &str {
    match key.strip_suffix('_').filter(|_| is_proto).unwrap_or(key) {
        "ref" => "$ref",
        "defs" => "$defs",
        key if key.contains('_') => {
            let mut known = COUNTS.iter().chain(OTHERS_IN_CAMEL_CASE);
            known.find(|name| plain(name) == plain(key)).unwrap_or(&key)
        }
        key => key,
    }
}

fn converted(schema: JsonValue, level: usize) -> Result<String, Error> {
    if !schema.is_object() {
        return Ok(schema.to_string());
    } else if level > MOST_LEVELS {
        let reason = format!("a schema in Gemini's dialect may nest {MOST_LEVELS} levels deep");
        return Err(Error::at(schema, reason).into_limit());
    }
    let inner = |part| deep(|| converted(part, level + 1));
    let kind = type_name(schema).unwrap_or_default();
    let is_numeric = ["integer", "number"].contains(&&*kind.to_lowercase());
    let fields = fields(schema);
    let field = |name| fields.iter().find(|(key, _)| *key == name).map(|&(_, value)| value);
    let mut members = Vec::new();
    for &(key, value) in &fields {
        let text = match (key, value.as_str()) {
            ("type", Some("TYPE_UNSPECIFIED")) | ("format", Some("enum")) => continue,
            ("nullable" | "propertyOrdering", _) => continue,
            ("type", _) if is_gemini(schema) => json_string(&kind.to_lowercase()),
            ("$ref", Some(text)) if text.starts_with("#/defs/") => {
                json_string(&text.replacen("defs", "$defs", 1))
            }
            ("properties" | "$defs", _) if value.is_object() => {
                let order = field("propertyOrdering").filter(|_| key == "properties");
                let parts = ordered(value, order).map(|part| Ok((part.key(), inner(part)?)));
                json_object(parts.collect::<Result<Vec<_>, Error>>()?)
            }
            ("anyOf", _) if value.is_array() => json_array(value.children().map(inner))?,
            ("enum", _) if value.is_array() && is_numeric => {
                json_array(value.children().map(|item| Ok(number(item))))?
            }
            ("items" | "additionalProperties", _) => inner(value)?,
            _ if COUNTS.contains(&key) => number(value),
            _ => value.to_string(),
        };
        meter::charge(64 + text.len() / 16)?;
        members.push((key, text));
    }
    if field("nullable").and_then(JsonValue::as_bool) != Some(true) {
        return Ok(json_object(members));
    }
    let (shared, own): (Vec<_>, _) = members.into_iter().partition(|(key, _)| *key == "$defs");
    let either = format!(r#"[{},{{"type":"null"}}]"#, json_object(own));
    Ok(json_object([("anyOf", either)].into_iter().chain(shared)))
}

/// The members of `object`, with those that `order` names first.
fn ordered<'a>(
    object: JsonValue<'a>,
    order: Option<JsonValue>,
) -> impl Iterator<Item = JsonValue<'a>> {
    let mut ranks = HashMap::new();
    for (rank, name) in order.into_iter().flat_map(JsonValue::children).enumerate() {
        ranks.entry(name.as_str()).or_insert(rank);
    }
    let mut members: Vec<_> = object.children().collect();
    members.sort_by_cached_key(|it| ranks.get(&Some(it.key())).copied().unwrap_or(usize::MAX));
    members.into_iter()
}

/// The REST API writes 64-bit integers as strings.
fn number(value: JsonValue) -> String {
    let spelt = value.as_str().and_then(|text| JsonText::read(text).ok());
    let number = spelt.as_ref().map(JsonText::root).filter(|it| it.as_digits().is_some());
    number.unwrap_or(value).to_string()
}

fn json_array(items: impl Iterator<Item = Result<String, Error>>) -> Result<String, Error> {
    Ok(format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(",")))
}
