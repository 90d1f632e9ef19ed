//! The general parser and its token masks.
//!
//! A [`Blueprint`] is a grammar, or any constraints put together. `compile` turns it into a network
//! of rules over lexemes, `lex` runs the lexemes, and `parse` defines the language one character
//! at a time. `mask` finds the same answer for a whole vocabulary, `budget` finds ways to
//! finish in time, and `diagnose` explains rejections and draws examples.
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
mod error;
mod free_text;
mod fuel;
mod index;
mod language;
mod lex;
mod mask;
mod parse;
mod table;

pub use blueprint::Blueprint;
use error::Result;
pub use error::{Error, TooHard};
pub use free_text::FreeText;
use fuel::Fuel;
pub use index::{GrammarIndex, GrammarState};
pub use language::GrammarLanguage;
pub use mask::GrammarTables;
