//! Languages from grammars in Lark's notation and in GBNF.

use tokensieve_cfg::Fault;
use tokensieve_notation::{LarkOptions, Reading, excerpt, read_gbnf, read_lark};

use crate::error::{Error, Location};
use crate::language::Language;

impl Language {
    /// The texts of a Lark grammar.
    pub fn lark(text: &str, options: &LarkOptions) -> Result<Self, Error> {
        Self::from_reading(read_lark(text, options), text)
    }

    /// The texts of the rule `start` in a GBNF grammar.
    pub fn gbnf(text: &str, start: &str) -> Result<Self, Error> {
        Self::from_reading(read_gbnf(text, start), text)
    }

    fn from_reading(reading: Result<Reading, Fault>, text: &str) -> Result<Self, Error> {
        let language = reading.and_then(|read| Self::grammar(&read.grammar, read.warnings));
        language.map_err(|Fault { reason, span, is_limit }| {
            let chars = |bytes| text.get(..bytes).unwrap_or(text).chars().count();
            let location = span.map(|span| Location::Excerpt {
                span: chars(span.start)..chars(span.end),
                shown: excerpt(text, span),
            });
            Error::Constraint { reason, location, is_limit }
        })
    }
}
