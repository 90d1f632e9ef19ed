//! Readers that turn Lark and GBNF text into a [`Grammar`].
//!
//! Invariants: spans are byte offsets into the text as given, whatever its line endings; no input
//! overflows the stack; nothing here reads a file.
//!
//! ```
//! let reading = tokensieve_notation::read_gbnf("root ::= [0-9]+\nspare ::= \"x\"", "root")?;
//! assert_eq!(reading.warnings, ["rule `spare` is never used (line 2, column 1)"]);
//! # Ok::<(), tokensieve_cfg::Fault>(())
//! ```

mod builder;
mod cursor;
mod gbnf;
mod lark;
mod report;

pub use gbnf::{python_escapes, read_ebnf, read_gbnf};
pub use lark::{Dialect, LarkOptions, read_lark};
pub use report::excerpt;
use tokensieve_cfg::{Grammar, Span};

/// A grammar, and what its author may want to know about it.
#[derive(Clone, Debug)]
pub struct Reading {
    /// What the text defines.
    pub grammar: Grammar,
    /// What each [`Pattern::Part`](tokensieve_cfg::Pattern::Part) stands for, and where it is.
    pub parts: Vec<(Part, Span)>,
    /// Parts of the text that have no effect, or not the effect that they seem to have.
    pub warnings: Vec<String>,
}

/// A constraint within a grammar.
#[derive(Clone, Debug)]
pub enum Part {
    /// A JSON Schema, whose text is the part's span.
    Schema,
    /// Another grammar in the same text. Its warnings are among those of the whole.
    Grammar(Box<Reading>),
    /// The grammar or schema that has this name in [`LarkOptions::imports`].
    Named(String),
}
