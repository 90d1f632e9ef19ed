//! JSON Schema's standard formats.
//!
//! Invariant: every text that a format admits is valid. Where the valid texts are not regular, or
//! would need a large table, the format admits fewer, and its *hull* admits them all and more.

mod net;
mod text;
mod time;

use std::sync::{Arc, OnceLock};

use crate::dfa::Dfa;
use crate::error::Result;
use crate::lazy::{Expression, determinize};
use crate::pattern::Pattern;
use crate::syntax::{self, Dialect};

/// Writes a regular expression, in Python's syntax, for whole texts.
type WriteRegex = fn() -> String;

struct Format {
    name: &'static str,
    admitted: WriteRegex,
    /// Present if `admitted` leaves out some valid text.
    hull: Option<WriteRegex>,
    max: u32,
}

impl Format {
    const fn exact(name: &'static str, admitted: WriteRegex) -> Self {
        Self { name, admitted, hull: None, max: u32::MAX }
    }

    const fn subset(name: &'static str, admitted: WriteRegex, hull: WriteRegex) -> Self {
        Self { name, admitted, hull: Some(hull), max: u32::MAX }
    }

    const fn at_most(self, max: u32) -> Self {
        Self { max, ..self }
    }
}

const FORMATS: [Format; 19] = [
    Format::subset("date", time::date, time::date_hull),
    Format::subset("time", time::time, time::time_hull),
    Format::subset("date-time", time::date_time, time::date_time_hull),
    Format::exact("duration", time::duration),
    Format::subset("email", net::email, net::email_hull).at_most(net::MAX_EMAIL),
    Format::subset("idn-email", net::idn_email, net::idn_email_hull).at_most(net::MAX_EMAIL),
    Format::subset("hostname", net::hostname, net::hostname_hull).at_most(net::MAX_HOSTNAME),
    Format::subset("idn-hostname", net::idn_hostname, net::idn_hostname_hull)
        .at_most(net::MAX_HOSTNAME),
    Format::exact("ipv4", net::ipv4),
    Format::exact("ipv6", net::ipv6),
    Format::exact("uri", || net::Identifiers::ASCII.absolute()),
    Format::exact("uri-reference", || net::Identifiers::ASCII.reference()),
    Format::exact("iri", || net::Identifiers::international().absolute()),
    Format::exact("iri-reference", || net::Identifiers::international().reference()),
    Format::exact("uri-template", text::uri_template),
    Format::exact("uuid", text::uuid),
    Format::exact("json-pointer", text::json_pointer),
    Format::exact("relative-json-pointer", text::relative_json_pointer),
    Format::subset("regex", text::regex, text::regex_hull),
];

type Built = [OnceLock<Arc<Dfa>>; FORMATS.len()];
static ADMITTED: Built = [const { OnceLock::new() }; FORMATS.len()];
static HULLS: Built = [const { OnceLock::new() }; FORMATS.len()];

/// The standard format called `name`, built on first use.
///
/// ```
/// let date = tokensieve_automata::format("date").unwrap();
/// assert!(date.matches("2000-02-29") && !date.matches("1900-02-29"));
/// ```
pub fn format(name: &str) -> Option<Pattern> {
    let (format, built) = FORMATS.iter().zip(&ADMITTED).find(|(format, _)| format.name == name)?;
    Some(Pattern {
        dfa: built.get_or_init(|| build(format.admitted)).clone(),
        min: 0,
        max: format.max,
    })
}

/// The texts of the [`Pattern::dfa`] of a format, or of its hull. An unknown format has them all.
pub fn format_expression(name: &str, is_hull: bool) -> Result<Expression> {
    match FORMATS.iter().find(|format| format.name == name) {
        Some(Format { hull: Some(hull), .. }) if is_hull => Expression::regex(&hull()),
        Some(Format { admitted, .. }) => Expression::regex(&admitted()),
        None => Ok(Expression::anything()),
    }
}

impl Dfa {
    /// For the automaton of a format that leaves out valid texts, a language that has them all.
    /// Any other automaton is its own hull. To exclude a format soundly, exclude its hull.
    pub fn hull(self: &Arc<Self>) -> Arc<Self> {
        let is_self =
            |built: &OnceLock<Arc<Self>>| built.get().is_some_and(|dfa| dfa.id() == self.id());
        let hull = ADMITTED.iter().position(is_self).and_then(|at| {
            let source = FORMATS[at].hull?;
            Some(HULLS[at].get_or_init(|| build(source)))
        });
        hull.unwrap_or(self).clone()
    }
}

/// The automaton is not shared with equal patterns, since its id says that it has a hull.
fn build(source: WriteRegex) -> Arc<Dfa> {
    tokensieve_limits::meter::unmetered(|| {
        let table =
            syntax::parse(&source(), Dialect::Python).map(Expression::parsed).and_then(determinize);
        Arc::new(table.and_then(|table| Dfa::new(&table)).expect("a built-in format compiles"))
    })
}
