//! Patterns from elsewhere, restated in a syntax that constraints take.

pub use tokensieve_automata::RegexEngine;
use tokensieve_limits::meter;

use crate::{Error, Limits};

/// Returns a regular expression for the texts that `pattern` had in a file of format 1.
pub fn regex_of_format_1(pattern: &str, limits: &Limits) -> Result<String, Error> {
    restated(pattern, limits, tokensieve_automata::pattern_of_format_1)
}

/// Returns a `pattern` keyword for the strings in which `engine` finds a match of `pattern`.
pub fn regex_as_pattern(
    pattern: &str,
    engine: RegexEngine,
    limits: &Limits,
) -> Result<String, Error> {
    restated(pattern, limits, |source| tokensieve_automata::field_pattern(source, engine))
}

fn restated(
    pattern: &str,
    limits: &Limits,
    restate: impl FnOnce(&str) -> Result<String, tokensieve_automata::Error>,
) -> Result<String, Error> {
    let regex = limits.apply(|| meter::compiling(pattern.len(), || restate(pattern)))?;
    regex.map_err(|error| Error::compiling_regular(error.into(), pattern))
}
