//! Finds the schema in what an API wraps around it, such as OpenAI's `response_format`.
//!
//! The specification skips unknown keywords, so by its rules a wrapper allows any JSON. Invariant:
//! an object that has a keyword of its own is never unwrapped, whatever else it holds.

mod checks;
mod gemini;

pub(crate) use checks::{check_fields_are_listed, is_misplaced_schema};
use checks::{check_is_no_shell, check_wraps_nothing};
pub(crate) use gemini::from_gemini;
use gemini::is_gemini;
use tokensieve_limits::meter;
use tokensieve_schema::{JsonText, JsonValue, is_keyword, spell};

use crate::error::quoted;
use crate::{Error, ExtraProperties, Limits, SchemaOptions};

const TYPES: &[&str] = &["object", "array", "string", "number", "integer", "boolean", "null"];
const OFTEN_MISPLACED: &[&str] = &["required", "additionalProperties"];
pub(crate) const MOST_LEVELS: usize = 8;

// These are lists of keys, as `is_keyed` takes them.
pub(crate) const ARGUMENTS: &str = "parameters parametersjsonschema inputschema schema jsonschema";
const OTHER_SCHEMAS: &str = "json guidedjson responseschema responsejsonschema";
const WRAPPERS: &str = "responseformat text format outputformat outputconfig textformat structure \
    generationconfig config structuredoutputs extrabody body function toolspec";

/// Returns the schema that the JSON `text` is, or that it wraps. There is none in a text that has
/// neither a keyword nor a known wrapper, such as `{}`.
///
/// [`Constraint::json_schema`](crate::Constraint::json_schema) does this itself, with the same
/// refusals.
///
/// ```
/// use tokensieve::{Limits, SchemaOptions, find_schema};
///
/// let format = r#"{"type": "json_schema", "json_schema": {"schema": {"type": "string"}}}"#;
/// let schema = find_schema(format, &SchemaOptions::default(), &Limits::default())?;
/// assert_eq!(schema.unwrap(), r#"{"type":"string"}"#);
/// # Ok::<(), tokensieve::Error>(())
/// ```
pub fn find_schema(
    text: &str,
    options: &SchemaOptions,
    limits: &Limits,
) -> Result<Option<String>, Error> {
    let find = || {
        let json = JsonText::read(text)?;
        Ok(match unwrapped(json.root(), options.extra_properties)? {
            Some(inner) => Some(inner.root().to_string()),
            None => is_schema(json.root()).then(|| text.to_owned()),
        })
    };
    limits.apply(|| meter::compiling(text.len(), find))?
}

/// The one schema that `value` wraps, unless it is to be read as it stands.
///
/// A wrapper of none or of several is refused. So is a schema under an unknown key, though under
/// [`ExtraProperties::AsSpecified`] only if the names suggest a wrapper.
pub(crate) fn unwrapped(
    value: JsonValue,
    reading: ExtraProperties,
) -> Result<Option<JsonText>, Error> {
    let inner = if is_schema(value) { None } else { only_schema(value, reading)? };
    if reading == ExtraProperties::IfStated {
        check_is_no_shell(inner.as_ref().map_or(value, JsonText::root))?;
    }
    Ok(inner)
}

fn only_schema(value: JsonValue, reading: ExtraProperties) -> Result<Option<JsonText>, Error> {
    let mut found = schemas(value, 0)?.into_iter();
    let Some(first) = found.next() else {
        return check_wraps_nothing(value, reading == ExtraProperties::AsSpecified).map(|()| None);
    };
    let text = first.root().to_string();
    let Some(other) = found.find(|other| other.root().to_string() != text) else {
        return Ok(Some(first));
    };
    let place = quoted(&first.root().pointer());
    Err(Error::at(other.root(), format!("there is another schema at {place}; pass one by itself")))
}

/// Whether `value` is a schema as it stands, whatever its other keys hold.
fn is_schema(value: JsonValue) -> bool {
    let is_own = |key| !OFTEN_MISPLACED.contains(&key) || value.get("name").is_none();
    keywords(value).any(|keyword| is_own(keyword.key())) && !is_gemini(value)
}

/// The schema that `value` is, or those that it holds under known keys.
fn schemas(value: JsonValue, level: usize) -> Result<Vec<JsonText>, Error> {
    meter::charge(16)?;
    let decoded = decoded(value);
    let value = decoded.as_ref().map_or(value, JsonText::root);
    if !value.is_object() || level > MOST_LEVELS {
        return Ok(Vec::new());
    } else if is_gemini(value) {
        return Ok(vec![from_gemini(value)?]);
    } else if is_schema(value) {
        return Ok(vec![copy(value)?]);
    }

    let mut found = Vec::new();
    for member in value.children().filter(|&member| holds_schema_or_wrapper(member)) {
        let converted = is_keyed(member, "responseschema").then(|| from_gemini(member));
        let converted = converted.transpose()?;
        let held = converted.as_ref().map_or(member, JsonText::root);
        let inner = schemas(held, level + 1)?;
        let may_be_schema = held.is_object() || held.as_bool().is_some();
        if inner.is_empty() && may_be_schema && !is_keyed(member, WRAPPERS) {
            check_wraps_nothing(held, false)?;
            found.push(copy(held)?);
        }
        found.extend(inner);
    }
    match (keywords(value).min_by_key(|keyword| keyword.key()), found.first()) {
        (Some(stray), Some(schema)) => {
            let (key, place) = (stray.key(), quoted(&schema.root().pointer()));
            Err(Error::at(stray, format!("`{key}` stands beside the schema; move it into {place}")))
        }
        (Some(_), None) => Ok(vec![copy(value)?]),
        (None, None) if value.get_str("type") == Some("json_object") => {
            Ok(vec![value.replaced_by(r#"{"type":"object"}"#)?])
        }
        _ => Ok(found),
    }
}

fn holds_schema_or_wrapper(member: JsonValue) -> bool {
    [ARGUMENTS, OTHER_SCHEMAS, WRAPPERS].iter().any(|keys| is_keyed(member, keys))
}

/// Its members that are keywords. Wrappers have other uses for three of those names.
fn keywords(value: JsonValue) -> impl Iterator<Item = JsonValue> + Clone {
    value.children().filter(|member| match (member.key(), member.as_str()) {
        ("type", Some(name)) => TYPES.contains(&name),
        ("type", None) => !member.is_null(),
        ("format", name) => name.is_some_and(|name| !["", "json"].contains(&name)),
        ("required", _) => member.is_array(),
        (key, _) => is_keyword(key),
    })
}

/// The object that a string spells in JSON.
fn decoded(value: JsonValue) -> Option<JsonText> {
    value.replaced_by(value.as_str().filter(|text| text.trim_start().starts_with('{'))?).ok()
}

fn copy(value: JsonValue) -> Result<JsonText, Error> {
    Ok(value.replaced_by(&value.to_string())?)
}

/// One spelling for `input_schema` and `inputSchema`.
pub(crate) fn plain(key: &str) -> String {
    key.replace('_', "").to_ascii_lowercase()
}

/// Whether the key of `member` is among `keys`, which are [`plain`] and parted by spaces.
pub(crate) fn is_keyed(member: JsonValue, keys: &str) -> bool {
    meter::spend(8 + keys.len() / 8);
    let key = plain(member.key());
    keys.split(' ').any(|known| known == key)
}

/// The JSON text of a string.
pub(crate) fn json_string(text: &str) -> String {
    format!("\"{}\"", spell(text))
}

/// The JSON text of an object, from its keys and the JSON texts of their values.
pub(crate) fn json_object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let members = members.into_iter().map(|(key, value)| format!("{}:{value}", json_string(key)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
