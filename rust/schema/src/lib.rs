//! JSON Schema documents read into Boolean terms.
//!
//! [`Schema::read`] parses the text (`document`), follows references (`resolve`) and turns each
//! keyword into [`Terms`] (`lower`). Drafts, references and annotations end here: a term says
//! only which values are valid, and in what order properties were mentioned.

mod document;
mod error;
mod format;
mod graph;
mod keyword;
mod kind;
mod lower;
mod part;
mod resolve;
mod schema;
mod term;
mod warnings;
mod word;

pub use document::{JsonText, JsonValue, pointer_step};
pub use error::{ErrorKind, SchemaError};
pub use format::{Content, Format, Formats, Strings};
pub use keyword::{is_keyword, misspelt};
pub use kind::{Kind, Kinds};
pub use schema::{ReadOptions, Schema};
pub use term::{Automaton, Node, Term, Terms, UNBOUNDED, WrittenPattern};
pub use word::{Word, Words, spell};
