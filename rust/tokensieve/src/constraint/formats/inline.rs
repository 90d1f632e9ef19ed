//! The keyword `x-tokensieve`, which spells out a format within a schema.

use serde::Deserialize;
use tokensieve_schema::JsonValue;

use crate::{Constraint, Error, LarkOptions, Limits, SchemaOptions};

const KINDS: [&str; 5] = ["regex", "choice", "lark", "gbnf", "json_schema"];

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
    if let Some(stray) = source.children().find(|it| it.key() != kind) {
        return Err(Error::at(stray, format!("this key does not go with '{kind}'")));
    }
    let (text, limits) = (|| value.as_str().ok_or_else(|| value.malformed("a string")), in_force());
    let constraint = match kind {
        "regex" => Constraint::regex(text()?, &limits),
        "choice" => Constraint::choice(&data::<Vec<String>>(value)?, &limits),
        "lark" => Constraint::lark(text()?, &LarkOptions::default(), &limits),
        "gbnf" => Constraint::gbnf(text()?, "root", &limits),
        _ => Constraint::json_schema(&value.to_string(), options, &limits),
    };
    Ok((kind, constraint.map_err(|error| error.under(&value.pointer()))?))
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
