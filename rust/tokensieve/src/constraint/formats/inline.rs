//! The keyword `x-tokensieve`, which spells out a format within a schema.

use serde::Deserialize;
use tokensieve_schema::JsonValue;

use crate::{Constraint, Error, LarkOptions, Limits, QuoteOptions, SchemaOptions};

const KINDS: [&str; 6] = ["regex", "choice", "quote", "lark", "gbnf", "json_schema"];
const QUOTE_OPTIONS: [&str; 3] = ["min_chars", "max_chars", "unique"];

/// The kind of constraint that `source` holds, and that constraint. A schema has the `options` of
/// the one around it.
pub(super) fn read(
    source: JsonValue,
    options: &SchemaOptions,
) -> Result<(&'static str, Constraint), Error> {
    let found = KINDS.into_iter().find_map(|kind| Some((kind, source.get(kind)?)));
    let Some((kind, value)) = found else {
        let kinds = KINDS.join("', '");
        return Err(Error::at(source, format!("expected an object with one of ('{kinds}')")));
    };
    let belongs = |key: &str| key == kind || kind == "quote" && QUOTE_OPTIONS.contains(&key);
    if let Some(stray) = source.children().find(|it| !belongs(it.key())) {
        return Err(Error::at(stray, format!("this key does not go with '{kind}'")));
    }
    let (text, limits) = (|| value.as_str().ok_or_else(|| value.malformed("a string")), in_force());
    let constraint = match kind {
        "regex" => Constraint::regex(text()?, &limits),
        "choice" => Constraint::choice(&data::<Vec<String>>(value)?, &limits),
        "quote" => Constraint::quote(text()?, &quote_options(source)?, &limits),
        "lark" => Constraint::lark(text()?, &LarkOptions::default(), &limits),
        "gbnf" => Constraint::gbnf(text()?, "root", &limits),
        _ => Constraint::json_schema(&value.to_string(), options, &limits),
    };
    Ok((kind, constraint.map_err(|error| error.under(&value.pointer()))?))
}

fn quote_options(source: JsonValue) -> Result<QuoteOptions, Error> {
    let usual = QuoteOptions::default();
    Ok(QuoteOptions {
        min_chars: source.get("min_chars").map_or(Ok(usual.min_chars), data)?,
        max_chars: source.get("max_chars").map_or(Ok(usual.max_chars), data)?,
        unique: source.get("unique").map_or(Ok(usual.unique), data)?,
    })
}

fn data<T: for<'de> Deserialize<'de>>(value: JsonValue) -> Result<T, Error> {
    let data = serde_json::from_str(&value.to_string()).and_then(serde_json::from_value);
    data.map_err(|error| Error::at(value, error.to_string()))
}

/// The limits of the call that is reading the schema.
fn in_force() -> Limits {
    let mut limits = Limits::DEFAULT;
    tokensieve_limits::ALL.iter().for_each(|limit| *(limit.field)(&mut limits) = limit.get());
    limits
}
