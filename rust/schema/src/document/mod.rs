//! JSON texts as one flat table of nodes, each of which knows its parent.
//!
//! Invariants: a parent comes before its children; an object's keys are distinct; and nothing
//! is nested in memory, so that dropping a deep document takes no stack.

mod parse;
mod text;

use std::borrow::Cow;
use std::collections::HashMap;

pub use self::text::{JsonText, JsonValue};
use crate::error::{ErrorKind, SchemaError, clip};

/// Objects with more members than this are also kept sorted by key.
const SMALL_OBJECT: usize = 16;

/// A value in a [`Document`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(u32);

impl NodeId {
    /// The top of the first text, which is the schema itself.
    pub(crate) const ROOT: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A view of one value. Numbers keep their digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Json<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(&'a str),
    Array(&'a [NodeId]),
    Object(&'a [NodeId]),
}

#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    len: u32,
}

impl Span {
    fn between(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

#[derive(Clone, Copy, Debug)]
enum Content {
    Null,
    Bool(bool),
    Number(Span),
    String(Span),
    Array(Span),
    Object(Span),
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// The top of a text is its own parent, and its key is the text's URI.
    parent: NodeId,
    key: Span,
    content: Content,
}

/// A schema and its resources.
#[derive(Debug, Default)]
pub(crate) struct Document {
    entries: Vec<Entry>,
    strings: String,
    /// The children of each container in order; for a large object, then again sorted by key.
    children: Vec<NodeId>,
    /// The top of each text but the first, by its URI.
    texts: HashMap<String, NodeId>,
    /// Members that replaced an earlier one with the same key.
    repeated: Vec<NodeId>,
}

impl Document {
    /// Bytes held, roughly.
    pub(crate) fn memory(&self) -> usize {
        self.strings.capacity()
            + self.entries.capacity() * (size_of::<Entry>() + size_of::<NodeId>())
    }

    /// Every value, parents first.
    pub(crate) fn nodes(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.entries.len() as u32).map(NodeId)
    }

    /// The top of the text that was added under this URI.
    pub(crate) fn text(&self, uri: &str) -> Option<NodeId> {
        self.texts.get(uri).copied()
    }

    pub(crate) fn repeated(&self) -> &[NodeId] {
        &self.repeated
    }

    pub(crate) fn json(&self, node: NodeId) -> Json<'_> {
        match self.entries[node.index()].content {
            Content::Null => Json::Null,
            Content::Bool(value) => Json::Bool(value),
            Content::Number(span) => Json::Number(&self.strings[span.range()]),
            Content::String(span) => Json::String(&self.strings[span.range()]),
            Content::Array(span) => Json::Array(&self.children[span.range()]),
            Content::Object(span) => Json::Object(&self.children[span.range()]),
        }
    }

    /// The key of a member, the URI of a whole text, or nothing for an item.
    pub(crate) fn key(&self, node: NodeId) -> &str {
        &self.strings[self.entries[node.index()].key.range()]
    }

    pub(crate) fn parent(&self, node: NodeId) -> Option<NodeId> {
        Some(self.entries[node.index()].parent).filter(|&parent| parent != node)
    }

    /// The member with this key, if `object` is an object that has one.
    pub(crate) fn get(&self, object: NodeId, key: &str) -> Option<NodeId> {
        let Content::Object(span) = self.entries[object.index()].content else { return None };
        let members = &self.children[span.range()];
        if members.len() <= SMALL_OBJECT {
            return members.iter().copied().find(|&member| self.has_key(member, key));
        }
        let sorted = &self.children[span.range().end..][..members.len()];
        sorted.binary_search_by(|&member| self.key(member).cmp(key)).ok().map(|at| sorted[at])
    }

    /// The same as comparing [`Self::key`], but mostly decided by the length.
    pub(crate) fn has_key(&self, node: NodeId, key: &str) -> bool {
        self.entries[node.index()].key.len as usize == key.len() && self.key(node) == key
    }

    /// The member with this key, if it is a string.
    pub(crate) fn get_str(&self, object: NodeId, key: &str) -> Option<&str> {
        let Json::String(text) = self.json(self.get(object, key)?) else { return None };
        Some(text)
    }

    /// Whether the member with this key is `true`.
    pub(crate) fn is_set(&self, object: NodeId, key: &str) -> bool {
        self.get(object, key).is_some_and(|flag| self.json(flag) == Json::Bool(true))
    }

    pub(crate) fn string(&self, node: NodeId) -> Result<&str, SchemaError> {
        match self.json(node) {
            Json::String(text) => Ok(text),
            _ => Err(self.malformed(node, "a string")),
        }
    }

    pub(crate) fn number(&self, node: NodeId) -> Result<&str, SchemaError> {
        match self.json(node) {
            Json::Number(digits) => Ok(digits),
            _ => Err(self.malformed(node, "a number")),
        }
    }

    pub(crate) fn items(&self, node: NodeId) -> Result<&[NodeId], SchemaError> {
        match self.json(node) {
            Json::Array(items) => Ok(items),
            _ => Err(self.malformed(node, "an array")),
        }
    }

    pub(crate) fn members(&self, node: NodeId) -> Result<&[NodeId], SchemaError> {
        match self.json(node) {
            Json::Object(members) => Ok(members),
            _ => Err(self.malformed(node, "an object")),
        }
    }

    /// How many values there are in the top three levels of this one.
    pub(crate) fn breadth(&self, node: NodeId) -> usize {
        let children = |node| match self.json(node) {
            Json::Array(children) | Json::Object(children) => children,
            _ => &[],
        };
        1 + children(node).iter().map(|&child| 1 + children(child).len()).sum::<usize>()
    }

    /// Follows a JSON Pointer, which is empty or starts with a slash.
    pub(crate) fn follow(&self, from: NodeId, pointer: &str) -> Option<NodeId> {
        pointer.split('/').skip(1).try_fold(from, |node, step| match self.json(node) {
            Json::Array(items) => items.get(referencing::parse_index(step)?).copied(),
            _ => self.get(node, &referencing::unescape_segment(step)),
        })
    }

    /// Where a value is: a JSON Pointer, after `uri#` outside the first text.
    pub(crate) fn pointer(&self, mut node: NodeId) -> String {
        let mut steps: Vec<Cow<str>> = Vec::new();
        while let Some(parent) = self.parent(node) {
            steps.push(match self.json(parent) {
                Json::Array(items) => items.partition_point(|&item| item < node).to_string().into(),
                _ => pointer_step(self.key(node)).into(),
            });
            node = parent;
        }
        let text =
            if node == NodeId::ROOT { String::new() } else { format!("{}#", self.key(node)) };
        steps.push(text.into());
        steps.reverse();
        let pointer = steps.join("/");
        tokensieve_limits::meter::spend(16 * steps.len() + pointer.len());
        pointer
    }

    pub(crate) fn error(&self, node: NodeId, kind: impl Into<ErrorKind>) -> SchemaError {
        SchemaError { pointer: self.pointer(node), kind: kind.into() }
    }

    pub(crate) fn malformed(&self, node: NodeId, expected: &'static str) -> SchemaError {
        let found = match self.json(node) {
            Json::Null => "null".to_owned(),
            Json::Bool(value) => value.to_string(),
            Json::Number(digits) => clip(digits),
            Json::String(text) => format!("\"{}\"", clip(text)),
            Json::Array(_) => "an array".to_owned(),
            Json::Object(_) => "an object".to_owned(),
        };
        self.error(node, ErrorKind::Malformed { expected, found })
    }
}

/// A key as it is written in a JSON Pointer.
pub fn pointer_step(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
