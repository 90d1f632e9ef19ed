//! Fills a [`Document`] from serde_json's parser.

use std::fmt::{self, Write};
use std::ops::Range;

use indexmap::IndexMap;
use serde_core::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use tokensieve_limits::{Exceeded, NESTING, deep, meter};

use super::{Content, Document, Entry, NodeId, SMALL_OBJECT, Span};
use crate::error::{ErrorKind, SchemaError};

impl Document {
    /// Adds a JSON text, known by `uri`. After an error the document is of no further use.
    pub(crate) fn add(&mut self, uri: &str, text: &str) -> Result<(), SchemaError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        self.strings.reserve(text.len());
        self.entries.reserve(text.len() / 16);
        self.children.reserve(text.len() / 16);
        let top = NodeId(self.entries.len() as u32);
        let key = self.store(uri);
        if top != NodeId::ROOT {
            self.texts.entry(uri.to_owned()).or_insert(top);
        }
        let source = text.as_bytes().as_ptr_range();
        let open = Vec::with_capacity(64);
        let mut builder = Builder { document: self, source, open, depth: 0, exceeded: None };
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        let parsed = builder.child(top, key).deserialize(&mut parser).and_then(|()| parser.end());
        parsed.map_err(|error| SchemaError {
            pointer: if top == NodeId::ROOT { String::new() } else { format!("{uri}#") },
            kind: builder.exceeded.map_or(ErrorKind::Syntax(error.to_string()), ErrorKind::from),
        })
    }

    fn store(&mut self, text: &str) -> Span {
        let start = self.strings.len();
        self.strings.push_str(text);
        Span::between(start, self.strings.len())
    }

    fn store_integer(&mut self, number: impl fmt::Display) -> Content {
        let start = self.strings.len();
        write!(self.strings, "{number}").expect("a string takes any text");
        Content::Number(Span::between(start, self.strings.len()))
    }

    fn store_children(&mut self, children: &[NodeId]) -> Span {
        let start = self.children.len();
        self.children.extend_from_slice(children);
        Span::between(start, self.children.len())
    }

    fn store_members(&mut self, members: &[NodeId]) -> Span {
        let mut sorted = Vec::new();
        let repeats = if members.len() <= SMALL_OBJECT {
            members.iter().enumerate().any(|(at, &member)| {
                let key = self.key(member);
                members[..at].iter().any(|&earlier| self.has_key(earlier, key))
            })
        } else {
            sorted.extend_from_slice(members);
            sorted.sort_unstable_by_key(|&member| self.key(member));
            sorted.windows(2).any(|pair| self.has_key(pair[0], self.key(pair[1])))
        };
        if repeats {
            let members = self.without_repeats(members);
            return self.store_members(&members);
        }
        let span = self.store_children(members);
        self.children.append(&mut sorted);
        span
    }

    /// Keeps a key's last value in its first place, as Python and JavaScript do.
    fn without_repeats(&mut self, members: &[NodeId]) -> Vec<NodeId> {
        let mut latest = IndexMap::new();
        let replaces = |member: &NodeId| latest.insert(self.key(*member), *member).is_some();
        let repeated: Vec<NodeId> = members.iter().copied().filter(replaces).collect();
        let kept = latest.into_values().collect();
        self.repeated.extend(repeated);
        kept
    }
}

struct Builder<'a> {
    document: &'a mut Document,
    source: Range<*const u8>,
    /// The children so far of every container that is still open.
    open: Vec<NodeId>,
    depth: usize,
    /// What ended the parse, if not the syntax.
    exceeded: Option<Exceeded>,
}

impl<'a> Builder<'a> {
    fn child(&mut self, parent: NodeId, key: Span) -> ValueSeed<'_, 'a> {
        ValueSeed { builder: self, parent, key }
    }
}

/// Reads a value into a new entry.
struct ValueSeed<'b, 'a> {
    builder: &'b mut Builder<'a>,
    parent: NodeId,
    key: Span,
}

impl<'de> DeserializeSeed<'de> for ValueSeed<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        let Self { builder, parent, key } = self;
        // A subschema is up to two containers below its parent, and the deepest may hold a constant.
        if let Err(limit) = NESTING.check(builder.depth / 3).and(meter::charge(4)) {
            return Err(de::Error::custom(builder.exceeded.insert(limit)));
        }
        let node = NodeId(builder.document.entries.len() as u32);
        builder.document.entries.push(Entry { parent, key, content: Content::Null });
        let first_child = builder.open.len();
        builder.depth += 1;
        let content = parser.deserialize_any(ContentVisitor { builder, node })?;
        builder.depth -= 1;
        builder.document.entries[node.index()].content = content;
        builder.open.truncate(first_child);
        builder.open.push(node);
        Ok(())
    }
}

struct ContentVisitor<'b, 'a> {
    builder: &'b mut Builder<'a>,
    node: NodeId,
}

impl<'de> Visitor<'de> for ContentVisitor<'_, '_> {
    type Value = Content;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Content, E> {
        Ok(Content::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Content, E> {
        Ok(self.builder.document.store_integer(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Content, E> {
        Ok(self.builder.document.store_integer(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content::String(self.builder.document.store(text)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Content, A::Error> {
        let Self { builder, node } = self;
        let first = builder.open.len();
        deep(|| {
            while items.next_element_seed(builder.child(node, Span::default()))?.is_some() {}
            Ok(Content::Array(builder.document.store_children(&builder.open[first..])))
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Content, A::Error> {
        let Self { builder, node } = self;
        let first = builder.open.len();
        deep(|| {
            while let Some(key) = members.next_key_seed(KeySeed(builder))? {
                let Some(key) = key else {
                    let digits: String = members.next_value()?;
                    return Ok(Content::Number(builder.document.store(&digits)));
                };
                members.next_value_seed(builder.child(node, key))?;
            }
            Ok(Content::Object(builder.document.store_members(&builder.open[first..])))
        })
    }
}

/// Reads a key, or finds that the object is really a number.
///
/// serde_json presents an exact number as an object with one reserved key. A schema may use
/// that key too, so the two are told apart by whether the key is borrowed from the source.
struct KeySeed<'b, 'a>(&'b mut Builder<'a>);

impl<'de> DeserializeSeed<'de> for KeySeed<'_, '_> {
    type Value = Option<Span>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for KeySeed<'_, '_> {
    type Value = Option<Span>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<Self::Value, E> {
        Ok(self.0.source.contains(&key.as_ptr()).then(|| self.0.document.store(key)))
    }

    fn visit_str<E>(self, unescaped: &str) -> Result<Self::Value, E> {
        Ok(Some(self.0.document.store(unescaped)))
    }
}
