//! A way to write fields, as plain data.

use std::collections::BTreeMap;

use serde::Deserialize;
use tokensieve_schema::{Kind, Kinds};

/// Stands for the key in the text after a value.
pub const KEY_SLOT: &str = "{key}";

// The work on a dialect is not metered, and is done again for each field.
const MOST_FORMS: usize = 32;
const MOST_ESCAPES: usize = 64;
const LONGEST_MARKER: usize = 256;
const LONGEST_ESCAPE: usize = 32;

/// Characters, each with its spelling.
pub type Escapes = BTreeMap<char, String>;

/// How a family of models writes the members of an object. Each is
/// `before_key KEY after_key before VALUE after`, where the last three depend on the value's type.
///
/// It is read from JSON, whose keys `docs/reference/arguments.md` describes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldDialect {
    pub(super) start: String,
    pub(super) end: String,
    pub(super) before_key: String,
    pub(super) after_key: String,
    pub(super) separator: String,
    pub(super) forms: Vec<Form>,
    /// The marker after the arguments, if a string may hold its own closing marker.
    pub(super) followed_by: Option<String>,
    /// Starts an item of a nested array, unless that is a field with the `item_key`.
    pub(super) before_item: String,
    pub(super) item_key: Option<String>,
    pub(super) key_escapes: Escapes,
    /// Whether keys are Python's strings.
    pub(super) quoted_keys: bool,
    /// Whether the gaps of JSON may stand between markers.
    pub(super) spaced: bool,
    /// Whether fields keep the schema's order, even where the keys of JSON need not.
    pub(super) ordered: bool,
}

/// How values of some types are written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Form {
    /// By default, those that no other form lists.
    types: Option<Vec<Type>>,
    #[serde(rename = "as")]
    pub notation: Notation,
    pub before: String,
    pub after: String,
    pub escapes: Escapes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Notation {
    #[default]
    Json,
    /// A Python literal, or JSON.
    Python,
    /// The characters of a string.
    Text,
    /// The members or items of a container, in the same dialect.
    Nested,
}

impl FieldDialect {
    /// Says why no text in it could be read, if that is so.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let escapes = || self.forms.iter().map(|form| &form.escapes).chain([&self.key_escapes]);
        let spellings = || escapes().flat_map(Escapes::values);
        let Self { start, end, before_key, after_key, separator, before_item, .. } = self;
        let mut markers = [start, end, before_key, after_key, separator, before_item]
            .into_iter()
            .chain(self.followed_by.iter().chain(&self.item_key))
            .chain(self.forms.iter().flat_map(|form| [&form.before, &form.after]));
        if self.forms.is_empty() {
            return Err("it needs `forms`");
        } else if spellings().any(String::is_empty) {
            return Err("an escape may not be empty");
        } else if self.forms.len() > MOST_FORMS
            || self.forms.iter().flat_map(|form| &form.types).any(|it| it.len() > MOST_FORMS)
        {
            return Err("it may have 32 forms, and a form 32 types");
        } else if markers.any(|marker| marker.len() > LONGEST_MARKER) {
            return Err("a marker may have 256 bytes");
        } else if escapes().any(|escapes| escapes.len() > MOST_ESCAPES)
            || spellings().any(|escape| escape.len() > LONGEST_ESCAPE)
        {
            return Err("a table of escapes may have 64, of 32 bytes each");
        }
        let has_ends = self.last_marker().is_some() && !self.separator.trim().is_empty();
        for form in &self.forms {
            let mut kinds = Kind::ALL.into_iter();
            if kinds.any(|kind| form.lists(kind) && !form.notation.writes(kind)) {
                return Err("`text` is only for strings, and `nested` for arrays and objects");
            } else if form.notation == Notation::Text && form.after.is_empty() && !has_ends {
                return Err("`text` needs a marker `after` it, or `separator` and `followed_by`");
            } else if self.after_key.is_empty() && form.before.is_empty() {
                return Err("something must stand between a key and its value");
            }
        }
        Ok(())
    }

    /// The marker after the last field, if it is known.
    pub(super) fn last_marker(&self) -> Option<&str> {
        [&self.end]
            .into_iter()
            .chain(&self.followed_by)
            .map(|it| it.trim())
            .find(|it| !it.is_empty())
    }

    /// The kinds of value that one of its forms writes.
    pub(super) fn kinds(&self, form: &Form) -> Kinds {
        let is_listed = |other: &Form, kind| {
            other.lists(kind) && !(kind == Kind::Number && other.has_only_integers())
        };
        let writes = |&kind: &Kind| match form.types {
            Some(_) => form.lists(kind),
            None => form.notation.writes(kind) && !self.forms.iter().any(|it| is_listed(it, kind)),
        };
        Kind::ALL.into_iter().filter(writes).collect()
    }

    /// Returns whether it can write a container of `kind` in one piece, as JSON or as Python does.
    pub(super) fn writes_whole(&self, kind: Kind) -> bool {
        self.forms.iter().any(|it| it.notation != Notation::Nested && self.kinds(it).contains(kind))
    }

    /// Returns whether a value's closing marker may repeat its key.
    pub(super) fn repeats_keys(&self) -> bool {
        self.forms.iter().any(|form| form.after.contains(KEY_SLOT))
    }
}

impl Form {
    pub fn has_only_integers(&self) -> bool {
        self.has(Type::Integer) && !self.has(Type::Number)
    }

    fn has(&self, wanted: Type) -> bool {
        self.types.iter().flatten().any(|&listed| listed == wanted)
    }

    fn lists(&self, kind: Kind) -> bool {
        match kind {
            Kind::Null => self.has(Type::Null),
            Kind::True | Kind::False => self.has(Type::Boolean),
            Kind::Number => self.has(Type::Number) || self.has(Type::Integer),
            Kind::String => self.has(Type::String),
            Kind::Array => self.has(Type::Array),
            Kind::Object => self.has(Type::Object),
        }
    }
}

impl Notation {
    fn writes(self, kind: Kind) -> bool {
        match self {
            Self::Json | Self::Python => true,
            Self::Text => kind == Kind::String,
            Self::Nested => matches!(kind, Kind::Array | Kind::Object),
        }
    }
}

/// `text`, with each character that has an escape replaced by it.
pub fn escaped(text: &str, escapes: &Escapes) -> String {
    text.chars().fold(String::new(), |mut spelled, char| {
        match escapes.get(&char) {
            Some(escape) => spelled.push_str(escape),
            None => spelled.push(char),
        }
        spelled
    })
}
