//! Regular languages, before they meet a vocabulary.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_automata::{CharSet, Ending, Expression, Lazy};
use tokensieve_limits::{ENUM_VALUES, SOURCE_BYTES};

use crate::automaton::{Automaton, Options, Pattern};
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
        ENUM_VALUES.check(options.len()).and(SOURCE_BYTES.check(bytes)).map_err(Error::TooLarge)?;
        let options = Options::new(options.iter().map(|&option| option.into()).collect())?;
        Ok(Self(Kind::Choice(Arc::new(options.ok_or(Error::Empty)?))))
    }

    /// Its texts, shortest first, if it was made from a list of them.
    pub fn options(&self) -> Option<&[Box<str>]> {
        match &self.0 {
            Kind::Pattern { .. } => None,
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
        }
    }
}
