//! Regular languages over characters.
//!
//! [`Lazy`] serves regular expressions: it makes states on demand, so counts and ambiguity cost
//! nothing until a text meets them. [`Dfa`] serves JSON Schema, whose patterns and formats must
//! be combined with each other and with length bounds. Both read the classes of an [`Alphabet`],
//! and know nothing of bytes or tokens. Either can stand for the [`Passages`] of a source.

mod alphabet;
mod cache;
mod charset;
mod dfa;
mod error;
mod format;
mod lazy;
mod passages;
mod pattern;
mod sample;
mod syntax;

pub use alphabet::{Alphabet, Class};
pub use cache::Cache;
pub use charset::CharSet;
pub use dfa::Dfa;
pub use error::{Error, ErrorKind};
pub use format::{format, format_expression};
pub use lazy::{Condition, Ending, Escapes, Expression, Lazy, Outline, SHORT_ESCAPES, escaped};
pub use passages::{Passage, Passages};
pub use pattern::{Pattern, ecma_expression, ecma_pattern};
pub use sample::{LONGEST_EXAMPLE, Walk, random_pick, random_text, random_word};
pub use syntax::{RegexEngine, field_pattern};
pub use syntax::{TerminalPattern, follow_unicode, pattern_of_format_1, terminal_pattern};

/// A state of one automaton. States are numbered densely from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StateId(pub u32);

impl StateId {
    fn index(self) -> usize {
        self.0 as usize
    }
}
