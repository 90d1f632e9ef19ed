//! The general parser and its token masks.
//!
//! A [`Blueprint`] is a grammar, or any constraints put together. `compile` turns it into a network
//! of rules over lexemes, `lex` runs the lexemes, and `parse` defines the language one character
//! at a time. `complete` finds how a text can be finished, and at what price. `mask` gives those
//! answers for a whole vocabulary, `budget` keeps to the prices that fit, and `diagnose` explains
//! rejections and draws examples.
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
mod captures;
mod compile;
mod complete;
mod diagnose;
mod error;
mod free_text;
mod index;
mod language;
mod lex;
mod mask;
mod parse;
mod table;
#[cfg(test)]
mod tests;
mod token_sets;
mod trim;

pub use blueprint::Blueprint;
pub use captures::{Capture, Piece};
use error::Result;
pub use error::{Error, TooHard};
pub use free_text::FreeText;
pub use index::{GrammarMachine, GrammarState};
pub use language::{CaptureReader, GrammarLanguage};
pub use mask::GrammarTables;
