//! A [`Document`] for other crates, which find schemas inside larger JSON texts.

use std::fmt::{self, Write};

use tokensieve_limits::{SOURCE_BYTES, deep, meter};

use super::{Document, Json, NodeId};
use crate::error::SchemaError;
use crate::word::spell;

/// One JSON text, parsed. Numbers keep their digits, and no depth overflows the stack.
///
/// ```
/// let json = tokensieve_schema::JsonText::read(r#"{"a/b": [1.50, "é"]}"#)?;
/// let list = json.root().get("a/b").unwrap();
/// assert_eq!((list.pointer(), list.to_string()), ("/a~1b".into(), r#"[1.50,"\u00e9"]"#.into()));
/// # Ok::<(), tokensieve_schema::SchemaError>(())
/// ```
pub struct JsonText {
    pub(crate) document: Document,
    pub(crate) bytes: usize,
    /// The pointer of the value that this text stands for.
    pub(crate) base: String,
}

/// A value in a [`JsonText`]. It displays as compact JSON in ASCII.
#[derive(Clone, Copy)]
pub struct JsonValue<'a> {
    text: &'a JsonText,
    node: NodeId,
}

impl JsonText {
    pub fn read(text: &str) -> Result<Self, SchemaError> {
        SOURCE_BYTES.check(text.len())?;
        let mut document = Document::default();
        document.add("", text)?;
        Ok(Self { document, bytes: text.len(), base: String::new() })
    }

    pub fn root(&self) -> JsonValue<'_> {
        self.at(NodeId::ROOT)
    }

    pub(crate) fn at(&self, node: NodeId) -> JsonValue<'_> {
        JsonValue { text: self, node }
    }
}

impl<'a> JsonValue<'a> {
    fn json(self) -> Json<'a> {
        self.text.document.json(self.node)
    }

    /// Its key, if it is a member.
    pub fn key(self) -> &'a str {
        self.text.document.key(self.node)
    }

    pub fn pointer(self) -> String {
        self.text.base.clone() + &self.text.document.pointer(self.node)
    }

    /// Reads `text` as a replacement for this value, so that its pointers start from here.
    pub fn replaced_by(self, text: &str) -> Result<JsonText, SchemaError> {
        Ok(JsonText { base: self.pointer(), ..JsonText::read(text)? })
    }

    /// The member with this key, if this is an object that has one.
    pub fn get(self, key: &str) -> Option<Self> {
        self.text.document.get(self.node, key).map(|node| Self { node, ..self })
    }

    /// The member with this key, if it is a string.
    pub fn get_str(self, key: &str) -> Option<&'a str> {
        self.get(key)?.as_str()
    }

    /// The members of an object or the items of an array. Other values have none.
    pub fn children(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        let nodes = match self.json() {
            Json::Array(nodes) | Json::Object(nodes) => nodes,
            _ => &[],
        };
        meter::spend(nodes.len());
        nodes.iter().map(move |&node| Self { node, ..self })
    }

    pub fn is_null(self) -> bool {
        self.json() == Json::Null
    }

    pub fn is_array(self) -> bool {
        matches!(self.json(), Json::Array(_))
    }

    pub fn is_object(self) -> bool {
        matches!(self.json(), Json::Object(_))
    }

    pub fn as_bool(self) -> Option<bool> {
        if let Json::Bool(value) = self.json() { Some(value) } else { None }
    }

    pub fn as_digits(self) -> Option<&'a str> {
        if let Json::Number(digits) = self.json() { Some(digits) } else { None }
    }

    pub fn as_str(self) -> Option<&'a str> {
        if let Json::String(text) = self.json() { Some(text) } else { None }
    }

    /// The report that something else was `expected` here.
    pub fn malformed(self, expected: &'static str) -> SchemaError {
        SchemaError { pointer: self.pointer(), ..self.text.document.malformed(self.node, expected) }
    }
}

impl fmt::Display for JsonValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [open, close] = match self.json() {
            Json::Null => return f.write_str("null"),
            Json::Bool(value) => return write!(f, "{value}"),
            Json::Number(digits) => return f.write_str(digits),
            Json::String(text) => return write_string(f, text),
            Json::Array(_) => ['[', ']'],
            Json::Object(_) => ['{', '}'],
        };
        f.write_char(open)?;
        for (at, child) in self.children().enumerate() {
            f.write_str(if at > 0 { "," } else { "" })?;
            if self.is_object() {
                write_string(f, child.key())?;
                f.write_char(':')?;
            }
            deep(|| child.fmt(f))?;
        }
        f.write_char(close)
    }
}

fn write_string(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    meter::spend(8 + text.len() / 2);
    f.write_char('"')?;
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte)) {
        return f.write_str(text).and(f.write_char('"'));
    }
    for unit in spell(text).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => f.write_char(byte.into())?,
            _ => write!(f, "\\u{unit:04x}")?,
        }
    }
    f.write_char('"')
}
