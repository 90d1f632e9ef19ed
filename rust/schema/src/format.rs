//! Formats that the caller defines: any constraint, on a string's decoded text.
//!
//! A list of texts becomes a [`Node::Words`], and an automaton a [`Node::Pattern`], so those combine
//! with every keyword. Any other format becomes a [`Node::Format`], which only a machine can follow.
//!
//! [`Node::Words`]: crate::Node::Words
//! [`Node::Pattern`]: crate::Node::Pattern
//! [`Node::Format`]: crate::Node::Format

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tokensieve_automata::{Expression, Pattern};

use crate::{JsonValue, SchemaError, Term};

/// What the strings of a format hold.
pub struct Content {
    pub name: String,
    pub strings: Strings,
    /// The caller's own constraint.
    pub constraint: Box<dyn Any + Send + Sync>,
    pub warnings: Vec<String>,
}

/// How the strings of a format are known.
pub enum Strings {
    Listed(Vec<String>),
    Regular(Pattern, Expression),
    /// Only by running its constraint.
    Opaque,
}

/// Says what the formats of a schema mean.
pub trait Formats {
    /// The format that `name`, the value of a `format`, stands for, if the caller has defined it.
    fn named(&self, name: JsonValue) -> Result<Option<Arc<Content>>, SchemaError>;

    /// The format that `source`, the value of an `x-tokensieve`, spells out.
    fn inline(&self, source: JsonValue) -> Result<Arc<Content>, SchemaError>;
}

/// There are none.
impl Formats for () {
    fn named(&self, _: JsonValue) -> Result<Option<Arc<Content>>, SchemaError> {
        Ok(None)
    }

    fn inline(&self, source: JsonValue) -> Result<Arc<Content>, SchemaError> {
        Err(source.malformed("no constraint"))
    }
}

/// One use of an [opaque](Strings::Opaque) format. It is equal only to itself.
#[derive(Debug)]
pub struct Format {
    pub content: Arc<Content>,
    /// The place of its keyword.
    pub(crate) pointer: String,
    /// The reference by which the schema holds it, and can drop it.
    pub(crate) reference: Term,
}

impl Format {
    /// Whether the two have the same strings.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.content, &other.content)
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Format {}

impl Hash for Format {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.reference.hash(state);
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Content").field(&self.name).finish()
    }
}
