//! Token masks for regular languages, and the [`Machine`] trait that every kind of language shares.
//!
//! A [`Sieve`] finds the tokens that any automaton over characters keeps alive. A
//! [`RegularMachine`] uses it on a state's first visit, and looks the answer up from then on.
//!
//! ```
//! use std::sync::Arc;
//! use tokensieve_regular::{Machine, Regular, RegularMachine, Sieve};
//! use tokensieve_vocab::TokenTable;
//!
//! let vocab = TokenTable::new(&[b"A", b".", b"42", b".2", b"1"], &[], &[], 5)?;
//! let sieve = Arc::new(Sieve::new(Arc::new(vocab)));
//! let mut machine = RegularMachine::new(&Regular::regex(r"[0-9]+\.[0-9]")?, sieve)?;
//! let mut mask = [0];
//! machine.fill(&machine.start(), &mut mask).unwrap();
//! assert_eq!(mask, [0b10100]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod automaton;
mod index;
mod language;
mod machine;
mod passages;
mod routes;
mod sieve;
mod suffixes;

pub use automaton::RegularState;
pub use index::RegularMachine;
pub use language::Regular;
pub use machine::{Closing, Likeness, Machine, StepError, Stepped};
pub use passages::PassageWalk;
pub use sieve::{Origin, Recognizer, Sieve};
pub use tokensieve_automata::Cache;

/// Why a regular language cannot be compiled or stepped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A pattern is malformed, or needs more work than it may do.
    #[error(transparent)]
    Pattern(#[from] tokensieve_automata::Error),
    /// The language has no text.
    #[error("no text satisfies the constraint")]
    Empty,
    /// A choice, or the source of a quote, is past its limit of size.
    #[error("the {0} {1}")]
    TooLarge(&'static str, tokensieve_limits::Exceeded),
    /// The vocabulary can write no text of the language, for want of this character.
    #[error("the vocabulary cannot spell {0:?}")]
    Unspellable(char),
}

impl From<tokensieve_limits::Exceeded> for Error {
    fn from(limit: tokensieve_limits::Exceeded) -> Self {
        Self::Pattern(limit.into())
    }
}

type Result<T> = std::result::Result<T, Error>;
