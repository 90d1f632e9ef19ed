//! JSON Schema documents read into Boolean terms.

mod kind;
mod term;
mod word;

pub use kind::{Kind, Kinds};
pub use term::{Automaton, Node, Term, Terms, UNBOUNDED};
pub use word::{Word, Words, spell};

/// Runs one level of a recursion whose depth the input decides, growing the stack if need be.
pub fn deep<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(96 * 1024, 2 * 1024 * 1024, work)
}
