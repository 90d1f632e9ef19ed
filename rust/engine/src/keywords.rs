//! JSON Schema's keywords for strings, restated for text that stands outside JSON.

pub use tokensieve_automata::format_as_python as format_as_regex;

use crate::error::Error;

/// Returns a regular expression for the whole texts in which the `pattern` keyword finds a match.
pub fn pattern_as_regex(pattern: &str) -> Result<String, Error> {
    let regex = tokensieve_automata::ecma_as_python(pattern);
    regex.map_err(|error| Error::compiling_regular(error.into(), pattern))
}
