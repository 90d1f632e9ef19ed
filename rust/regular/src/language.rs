//! Regular languages, before they meet a vocabulary.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_automata::{self as automata, CharSet, Dfa, Ending, Expression, Lazy, Passages};
use tokensieve_limits::{ENUM_VALUES, PIECE_BYTES, SOURCE_BYTES, meter};

use crate::automaton::{Automaton, Options, Pattern, Quote};
use crate::{Error, Result, Sieve};

/// A regular language that has some text.
pub struct Regular(Kind);

enum Kind {
    Pattern {
        /// Its start is known. It is copied for each use, and so never grows.
        started: Arc<Lazy>,
        /// A copy that has matched texts, and that no call is using.
        idle: Mutex<Option<Box<Lazy>>>,
    },
    Choice(Arc<Options>),
    /// With the same passages as an automaton, and the bounds on their length.
    Quote(Arc<Passages>, automata::Pattern),
}

impl Regular {
    /// The texts that `pattern` matches from start to end.
    pub fn regex(pattern: &str) -> Result<Self> {
        Self::of(Expression::regex(pattern)?)
    }

    /// The texts of an expression.
    pub fn of(expression: Expression) -> Result<Self> {
        let mut lazy = Lazy::of(expression, CharSet::all(), Ending::Whole)?;
        lazy.start()?.ok_or(Error::Empty)?;
        Ok(Self(Kind::Pattern { started: lazy.into(), idle: Mutex::default() }))
    }

    /// Just these texts.
    pub fn choice(options: &[&str]) -> Result<Self> {
        let bytes = options.iter().map(|option| option.len()).sum();
        let size = ENUM_VALUES.check(options.len()).and(SOURCE_BYTES.check(bytes));
        size.map_err(|limit| Error::TooLarge("choice", limit))?;
        let options = Options::new(options.iter().map(|&option| option.into()).collect())?;
        Ok(Self(Kind::Choice(Arc::new(options.ok_or(Error::Empty)?))))
    }

    /// The passages of `source` that have `min..=max` characters, and that occur once if they must be
    /// `unique`. A `max` of `u32::MAX` is no bound.
    pub fn quote(source: &str, min: u32, max: u32, unique: bool) -> Result<Self> {
        SOURCE_BYTES.check(source.len()).map_err(|limit| Error::TooLarge("source", limit))?;
        let passages = Arc::new(Passages::new(source, unique)?);
        passages.start(min, max).ok_or(Error::Empty)?;
        let dfa = Dfa::of_passages(passages.clone());
        Ok(Self(Kind::Quote(passages, automata::Pattern { dfa, min, max })))
    }

    /// Its texts in the form of a schema's pattern, if they are the passages of a source.
    pub fn passages(&self) -> Option<&automata::Pattern> {
        if let Kind::Quote(_, pattern) = &self.0 { Some(pattern) } else { None }
    }

    /// Its texts, shortest first, if it was made from a list of them.
    pub fn options(&self) -> Option<&[Box<str>]> {
        match &self.0 {
            Kind::Pattern { .. } | Kind::Quote(..) => None,
            Kind::Choice(options) => Some(&options.texts),
        }
    }

    /// Its texts, as a part for larger expressions.
    pub fn expression(&self) -> Expression {
        match &self.0 {
            Kind::Pattern { started, .. } => started.expression().clone(),
            Kind::Choice(options) => Expression::choice(
                options.texts.iter().map(|text| Expression::literal(text)).collect(),
            ),
            Kind::Quote(passages, bounds) => Expression::passages(passages, bounds.min, bounds.max),
        }
    }

    /// Returns whether the whole of `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool> {
        let Ok(text) = str::from_utf8(text) else { return Ok(false) };
        match &self.0 {
            Kind::Pattern { started, idle } => {
                let taken = idle.lock().take();
                let mut lazy = taken.unwrap_or_else(|| Lazy::clone(started).into());
                let found = lazy.matches(text);
                if !lazy.is_worn() {
                    *idle.lock() = Some(lazy);
                }
                Ok(found?)
            }
            Kind::Choice(options) => Ok(options.contains(text)),
            Kind::Quote(passages, bounds) => {
                let mut state = passages.start(bounds.min, bounds.max);
                for (read, char) in (1..).zip(text.chars()) {
                    let Some(passage) = state else { break };
                    state = passages.step(passage, char);
                    if read % PIECE_BYTES == 0 {
                        meter::next_step()?;
                    }
                }
                Ok(state.is_some_and(|passage| passages.is_accepting(passage)))
            }
        }
    }

    /// An automaton for the texts whose characters the vocabulary can spell.
    pub(crate) fn automaton(&self, sieve: &Sieve) -> Result<Box<dyn Automaton>> {
        let found: Option<Box<dyn Automaton>> = match &self.0 {
            Kind::Pattern { started, .. } => {
                let lazy = match sieve.spellable() {
                    chars if chars.is_all() => started.clone(),
                    chars => {
                        let mut lazy = Lazy::of(self.expression(), chars.clone(), Ending::Whole)?;
                        lazy.start()?;
                        lazy.into()
                    }
                };
                Pattern::new(&lazy, sieve)?.map(|pattern| Box::new(pattern) as _)
            }
            Kind::Choice(options) => options.within(sieve)?.map(|choice| Box::new(choice) as _),
            Kind::Quote(passages, bounds) => {
                Quote::new(passages, bounds.min, bounds.max, sieve)?.map(|it| Box::new(it) as _)
            }
        };
        found.ok_or_else(|| self.unspellable(sieve))
    }

    /// Blames a character of the shortest text, when tokens can write no text at all.
    pub(crate) fn unspellable(&self, sieve: &Sieve) -> Error {
        let text = match self.shortest() {
            Ok(text) => text,
            Err(error) => return error,
        };
        let missing = text.chars().find(|&char| !sieve.spellable().contains(char));
        let attached = || text.chars().find(|&char| !sieve.standalone().contains(char));
        missing.or_else(attached).map_or(Error::Empty, Error::Unspellable)
    }

    fn shortest(&self) -> Result<String> {
        match &self.0 {
            Kind::Pattern { started, .. } => {
                let mut lazy = Lazy::clone(started);
                let start = lazy.start()?.ok_or(Error::Empty)?;
                Ok(lazy.shortest(start)?)
            }
            Kind::Choice(options) => Ok(options.shortest().to_owned()),
            Kind::Quote(passages, bounds) => {
                Ok(passages.shortest(passages.start(bounds.min, bounds.max).ok_or(Error::Empty)?))
            }
        }
    }
}
