//! Why a text is not in the language.

mod expect;
mod levels;

use std::mem::{replace, take};
use std::ops::Range;

use expect::Fault;
use tokensieve_limits::meter;

use crate::{Error, JsonLanguage, Order, Whitespace};

/// Where a text leaves a language, and what should have come there. Offsets count bytes.
#[derive(Clone, Debug, Default)]
pub struct Rejection {
    /// The length of the longest prefix that can be completed.
    pub offset: usize,
    /// Whether that is the whole text.
    pub is_incomplete: bool,
    /// The JSON lexeme at fault.
    pub lexeme: Option<Range<usize>>,
    /// Whether that lexeme is a key.
    pub is_key: bool,
    /// The JSON Pointer of the value at fault.
    pub pointer: Option<String>,
    /// The grammar's rule that is being read.
    pub rule: Option<String>,
    /// Phrases for what may come instead.
    pub expected: Vec<String>,
    /// Sentences that say more.
    pub notes: Vec<String>,
    /// The options that, once lifted, let the text get further.
    pub options: Vec<&'static str>,
    /// Where it then fails, if it does.
    pub later: Option<Box<Rejection>>,
}

/// Reading a number takes time quadratic in its digits, so with more `max_digits` stays in force.
const MOST_LIFTED_DIGITS: usize = 2000;

/// Lifts an option, and returns whether it was in force.
type Lift = fn(&mut JsonLanguage) -> bool;

/// The options that leave out valid values or spellings.
const LIFTS: [(&str, Lift); 4] = [
    ("property_order", |it| replace(&mut it.options.order, Order::Any) != Order::Any),
    ("whitespace", |it| replace(&mut it.options.whitespace, Whitespace::Any) != Whitespace::Any),
    ("max_digits", |it| it.options.max_digits.take().is_some()),
    ("extra_properties", |it| take(&mut it.options.closed) | take(&mut it.if_stated)),
];

impl Rejection {
    /// The rejection of every text by a language that has none.
    pub fn of_empty_language() -> Self {
        Self { notes: vec!["No text satisfies the constraint.".to_owned()], ..Self::default() }
    }
}

impl JsonLanguage {
    /// Why `text` from `start` on is not in the language, if it is not. If the value
    /// `is_embedded`, whatever follows it is left to the caller.
    pub fn explain(
        &self,
        text: &[u8],
        start: usize,
        is_embedded: bool,
    ) -> Result<Option<Rejection>, Error> {
        let fault = |language: &Self| -> Result<Option<Fault>, Error> {
            meter::next_step()?;
            let Some(state) = language.start()? else {
                return Ok(Some(Fault {
                    rejection: Rejection::of_empty_language(),
                    required: None,
                }));
            };
            Ok(state.explore(|reader, state| {
                expect::first_fault(reader, state, text, start, is_embedded)
            })?)
        };
        let Some(Fault { rejection: mut first, required }) = fault(self)? else {
            return Ok(None);
        };
        let is_long = text[start..]
            .split(|byte| !byte.is_ascii_digit())
            .any(|run| run.len() > MOST_LIFTED_DIGITS);
        let lifted_but = |kept: &str| {
            let lifts =
                LIFTS.iter().filter(|lift| lift.0 != kept && !(is_long && lift.0 == "max_digits"));
            let mut lifted = self.unsolved();
            lifts.for_each(|lift| _ = lift.1(&mut lifted));
            fault(&lifted)
        };
        let reach =
            |fault: &Option<Fault>| fault.as_ref().map_or(usize::MAX, |m| m.rejection.offset);
        // A looser language may be too hard to solve, and then there is no more to say.
        let Some(Ok(later)) = (!first.is_incomplete).then(|| lifted_but("")) else {
            return Ok(Some(first));
        };
        if let Some(Fault { rejection: later, required: missing }) = &later {
            if missing.is_some()
                && (missing, &later.pointer) == (&required, &first.pointer)
                && !later.is_key
                && !later.is_incomplete
            {
                first.expected = later.expected.clone();
                return Ok(Some(first));
            }
            if later.offset <= first.offset || later.lexeme == first.lexeme {
                return Ok(Some(first));
            }
        }
        let in_force = LIFTS.iter().filter(|lift| lift.1(&mut self.unsolved())).map(|lift| lift.0);
        let is_needed =
            |name: &&str| lifted_but(name).is_ok_and(|other| reach(&other) < reach(&later));
        first.options = in_force.filter(is_needed).collect();
        first.later = later.filter(|_| !first.options.is_empty()).map(|m| Box::new(m.rejection));
        Ok(Some(first))
    }
}
