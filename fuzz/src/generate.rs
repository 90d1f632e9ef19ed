//! Well-formed constraints from a fuzzer's bytes, which would seldom spell one by chance.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use serde_json::{Map, Value, json};

const KEYS: [&str; 4] = ["a", "b", "ab", "é"];
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
const PATTERNS: [&str; 7] = ["^a", "b$", "^[ab]*$", "^(ab)+$", r"\d", "^.{2}$", "^(?!a)"];
const NUMBERS: [f64; 8] = [0.0, 1.0, 2.0, 12.0, -1.0, 0.5, 1.25, 1e3];

/// A schema whose subschemas nest at most `depth` deep.
pub fn schema(bytes: &mut Unstructured, depth: usize) -> Result<Value> {
    let mut keywords = Map::new();
    for _ in 0..bytes.int_in_range(0..=if depth == 0 { 1 } else { 4 })? {
        let (name, value) = keyword(bytes, depth)?;
        keywords.insert(name.to_owned(), value);
    }
    Ok(keywords.into())
}

fn keyword(bytes: &mut Unstructured, depth: usize) -> Result<(&'static str, Value)> {
    let inner = |bytes: &mut Unstructured| match depth {
        0 => bytes.arbitrary().map(Value::Bool),
        _ => schema(bytes, depth - 1),
    };
    let key = |bytes: &mut Unstructured| bytes.choose(&KEYS).copied();
    let name = *bytes.choose(&[
        "type",
        "enum",
        "const",
        "properties",
        "required",
        "additionalProperties",
        "patternProperties",
        "propertyNames",
        "minProperties",
        "maxProperties",
        "dependentRequired",
        "dependentSchemas",
        "unevaluatedProperties",
        "items",
        "prefixItems",
        "contains",
        "minContains",
        "maxContains",
        "minItems",
        "maxItems",
        "uniqueItems",
        "unevaluatedItems",
        "pattern",
        "format",
        "minLength",
        "maxLength",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "allOf",
        "anyOf",
        "oneOf",
        "not",
        "if",
        "then",
        "else",
        "$ref",
        "nullable",
    ])?;
    let value = match name {
        "type" => json!(bytes.choose(&TYPES)?),
        "enum" => json!([constant(bytes)?, constant(bytes)?, constant(bytes)?]),
        "const" => constant(bytes)?,
        "properties" | "dependentSchemas" => {
            json!({ key(bytes)?: inner(bytes)?, key(bytes)?: inner(bytes)? })
        }
        "patternProperties" => json!({ *bytes.choose(&PATTERNS)?: inner(bytes)? }),
        "required" => json!([key(bytes)?]),
        "dependentRequired" => json!({ key(bytes)?: [key(bytes)?] }),
        "prefixItems" | "allOf" | "anyOf" | "oneOf" => json!([inner(bytes)?, inner(bytes)?]),
        "uniqueItems" | "nullable" => json!(true),
        "pattern" => json!(bytes.choose(&PATTERNS)?),
        "format" => json!(bytes.choose(&["date", "ipv4", "json-pointer"])?),
        "$ref" => json!("#"),
        _ if name.ends_with("mum") || name == "multipleOf" => json!(bytes.choose(&NUMBERS)?),
        _ if name.starts_with('m') => json!(bytes.int_in_range(0..=3)?),
        _ => inner(bytes)?,
    };
    Ok((name, value))
}

fn constant(bytes: &mut Unstructured) -> Result<Value> {
    let values =
        json!([null, true, 0, 1, 1.5, "", "a", "ab", "é\n", [], [1], [1, 1], {}, {"a": 1}]);
    bytes.choose(values.as_array().map_or(&[], Vec::as_slice)).cloned()
}
