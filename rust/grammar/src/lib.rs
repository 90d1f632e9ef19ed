//! The general parser and its token masks.
//!
//! A [`Blueprint`] is a grammar, or any constraints put together. `compile` turns it into a network
//! of rules over lexemes, `lex` runs the lexemes, and `parse` defines the language one character
//! at a time. `mask` finds the same answer for a whole vocabulary, and `budget` finds ways to
//! finish in time.
//!
//! ```
//! use tokensieve_grammar::{Blueprint, GrammarLanguage};
//!
//! let item = Blueprint::delimiter("ab").repeat(1, None, Some(Blueprint::delimiter(",")))?;
//! let list = GrammarLanguage::new(Blueprint::sequence(vec![item, Blueprint::delimiter(".")])?);
//! assert!(list.matches(b"ab,ab.")? && !list.matches(b"ab,.")?);
//! # Ok::<(), tokensieve_grammar::Error>(())
//! ```

mod blueprint;
mod budget;
mod compile;
mod diagnose;
mod index;
mod language;
mod lex;
mod mask;
mod parse;
mod table;

pub use blueprint::{Blueprint, FreeText};
pub use index::{GrammarIndex, GrammarState};
pub use language::GrammarLanguage;
pub use mask::GrammarTables;
use tokensieve_cfg::Fault;
use tokensieve_limits::STEP_WORK;

/// Why a blueprint cannot be made, compiled or matched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is malformed or too large.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// It has no text.
    #[error(transparent)]
    Empty(Fault),
    /// The vocabulary can write none of its texts, for want of this character.
    #[error("the vocabulary cannot spell {0:?}")]
    Unspellable(char),
    /// It names a token that the vocabulary lacks.
    #[error("this vocabulary has no token {0}")]
    UnknownToken(String),
    /// It compiled, but reading a text took too much work.
    #[error(transparent)]
    Step(TooHard),
}

/// One call needed more work than it may do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TooHard(Box<str>);

type Result<T, E = TooHard> = std::result::Result<T, E>;

impl Error {
    fn unplaced(reason: impl Into<String>) -> Self {
        Self::Fault(Fault { reason: reason.into(), span: None, is_limit: false })
    }

    /// What is wrong, and where if that is known.
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Fault(fault) | Self::Empty(fault) => fault,
            other => Fault { reason: other.to_string(), span: None, is_limit: false },
        }
    }
}

impl From<TooHard> for Error {
    fn from(error: TooHard) -> Self {
        Self::Fault(Fault::limit(error.0, None))
    }
}

impl From<tokensieve_automata::Error> for TooHard {
    #[cold]
    fn from(error: tokensieve_automata::Error) -> Self {
        Self(error.to_string().into())
    }
}

impl From<tokensieve_json::Error> for TooHard {
    #[cold]
    fn from(error: tokensieve_json::Error) -> Self {
        Self(error.to_string().into())
    }
}

/// The work that the current call may still do.
#[derive(Debug)]
struct Fuel(usize);

impl Fuel {
    /// The parser's operations each count as this many of the limit's.
    const WEIGHT: usize = 3;

    /// A step may meet all of a grammar, however large, so that much is allowed beyond the limit.
    const PER_NODE: usize = 64;

    #[inline]
    fn full(network: &compile::Network) -> Self {
        Self(STEP_WORK.get() / Self::WEIGHT + Self::PER_NODE * network.nodes.len())
    }

    #[inline]
    fn spend(&mut self, work: usize) -> Result<()> {
        self.0 = self.0.checked_sub(work).ok_or_else(Self::run_out)?;
        Ok(())
    }

    #[cold]
    fn run_out() -> TooHard {
        TooHard(format!("the grammar is so ambiguous that it {}", STEP_WORK.exceeded()).into())
    }
}
