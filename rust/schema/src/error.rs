//! Why a schema is refused, and where.

use tokensieve_limits::Exceeded;
use tokensieve_numbers::NumberError;

/// A schema that cannot be enforced.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", located(pointer, kind))]
pub struct SchemaError {
    /// A JSON Pointer into the schema, or `uri#pointer` into another resource.
    pub pointer: String,
    pub kind: ErrorKind,
}

/// What is wrong with a schema. Text from the schema is clipped, to keep messages short.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The message ends with the line and column.
    #[error("the schema is not valid JSON: {0}")]
    Syntax(String),
    #[error("expected {expected}, found {found}")]
    Malformed { expected: &'static str, found: String },
    #[error("draft 3 and its forerunners are not supported; use draft 4 or later")]
    ObsoleteDraft,
    #[error("cannot enforce the pattern `{pattern}`: {error}")]
    Pattern { pattern: String, error: Box<tokensieve_automata::Error> },
    #[error("{reason}")]
    Format { reason: String, is_limit: bool },
    #[error(transparent)]
    Number(#[from] NumberError),
    #[error("the reference `{0}` leads nowhere")]
    Dangling(String),
    #[error("the reference `{0}` is not in the schema and is never fetched; add it to `resources`")]
    UnknownResource(String),
    #[error("references form a cycle that passes through no property or item")]
    Cycle,
    #[error("the schema exceeds the limit of {limit} {unit}")]
    Limit { limit: usize, unit: &'static str },
    #[error("the schema {0}")]
    Exceeded(#[from] Exceeded),
}

/// The schema as a whole is at fault.
impl From<Exceeded> for SchemaError {
    fn from(limit: Exceeded) -> Self {
        Self { pointer: String::new(), kind: limit.into() }
    }
}

impl SchemaError {
    /// Whether the schema may be well formed, but is too large.
    pub fn is_limit(&self) -> bool {
        match &self.kind {
            ErrorKind::Limit { .. } | ErrorKind::Exceeded(_) => true,
            ErrorKind::Pattern { error, .. } => error.is_limit(),
            ErrorKind::Format { is_limit, .. } => *is_limit,
            ErrorKind::Number(error) => error.is_limit(),
            _ => false,
        }
    }

    /// Whether the fault lies in one keyword, without which the rest still has a meaning.
    pub(crate) fn is_droppable(&self) -> bool {
        use ErrorKind::{Format, Malformed, Number, ObsoleteDraft, Pattern};
        matches!(
            self.kind,
            Format { .. } | Malformed { .. } | ObsoleteDraft | Pattern { .. } | Number(_)
        )
    }
}

/// A message followed by its place, unless that is the whole schema.
pub(crate) fn located(pointer: &str, message: impl std::fmt::Display) -> String {
    match pointer {
        "" => message.to_string(),
        _ => format!("{message} (at {})", clip(pointer)),
    }
}

/// The text, or its two ends if it is long.
pub(crate) fn clip(text: &str) -> String {
    const KEPT: usize = 100;
    if text.len() <= 2 * KEPT {
        return text.to_owned();
    }
    let boundary = |from| (from..).find(|&at| text.is_char_boundary(at)).unwrap_or(from);
    format!("{}…{}", &text[..boundary(KEPT)], &text[boundary(text.len() - KEPT)..])
}
