//! Everything that can go wrong, sorted by what the caller can do about it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

/// Where the author of a constraint should look.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Offsets into a pattern, counted in characters.
    Span(Range<usize>),
    /// A JSON Pointer into a schema.
    Pointer(String),
    /// A place in a grammar.
    Excerpt {
        /// Offsets into its text, counted in characters.
        span: Range<usize>,
        /// The line and the column, and that part of the text.
        shown: String,
    },
}

/// A failure. None of them changes a matcher.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A constraint is malformed, unsupported, empty or too large.
    #[error("{}{}", short(reason), suffix(location))]
    Constraint {
        /// What is wrong.
        reason: String,
        /// Where, unless the constraint is at fault as a whole.
        location: Option<Location>,
        /// Whether size, not meaning, is the cause.
        is_limit: bool,
    },
    /// Every text of a constraint needs a character that the vocabulary lacks.
    #[error("the constraint needs {0:?} (U+{code:04X}), which this vocabulary cannot spell", code = *.0 as u32)]
    Unspellable(char),
    /// The vocabulary has the characters, but no run of its tokens was found to spell a text.
    #[error("this vocabulary cannot spell any text of the constraint, as far as a search finds")]
    Unwritable,
    /// A constraint names a token that the vocabulary lacks.
    #[error("this vocabulary has no token {}", short(.0))]
    UnknownToken(String),
    /// A list of tokens cannot be a vocabulary, or does not fit the width of the logits.
    #[error("{0}")]
    Tokens(String),
    /// A tokenizer is damaged, its tokens have no exact bytes, or they cannot spell a text.
    #[error("{}", short(.0))]
    Tokenizer(String),
    /// A file cannot be opened or read.
    #[error("{}", short(.1))]
    Io(std::io::ErrorKind, String),
    /// Something else was given in place of a list of tools, or of a tool.
    #[error("{}", short(.0))]
    WrongType(String),
    /// One step needed more work than it may do.
    #[error("{}", short(.0))]
    StepLimit(String),
    /// No text is known to fit in the budget.
    #[error(
        "max_tokens={max_tokens} is too small: a valid text needs about {needed} tokens, \
         counting the end token"
    )]
    Budget {
        /// The budget that was asked for.
        max_tokens: u32,
        /// A budget that should do.
        needed: u64,
    },
    /// An id names no token.
    #[error("token id {id} is out of range for a vocabulary of size {size}")]
    TokenOutOfRange {
        /// The id that was given.
        id: i64,
        /// The size of the vocabulary.
        size: usize,
    },
    /// A rollback would go back past the start.
    #[error("cannot roll back {asked} advances: there have been {made}")]
    RollbackTooFar {
        /// The advances to undo.
        asked: usize,
        /// The advances so far.
        made: usize,
    },
    /// A mask row lacks bits for some tokens.
    #[error("a mask row has {words} words, but this vocabulary needs {needed}")]
    NarrowMask {
        /// The width of the row.
        words: usize,
        /// The least width.
        needed: usize,
    },
    /// A draft's tokens, parents and rows do not fit each other.
    #[error("{0}")]
    Draft(String),
    /// The matchers of a batch do not share a vocabulary.
    #[error("the matcher for row {0} has another vocabulary than those before it")]
    MixedVocabularies(usize),
}

impl Error {
    /// Reports a constraint that is at fault as a whole, and not for its size.
    pub fn refusal(reason: impl Into<String>) -> Self {
        Self::Constraint { reason: reason.into(), location: None, is_limit: false }
    }

    /// Reports a fault at a value of a JSON text.
    pub(crate) fn at(value: tokensieve_schema::JsonValue, reason: impl Into<String>) -> Self {
        Self::refusal(reason).under(&value.pointer())
    }

    /// Moves a fault in a part to `pointer`, the place of that part in a larger JSON text.
    pub(crate) fn under(self, pointer: &str) -> Self {
        let Self::Constraint { reason, location, is_limit } = self else { return self };
        let (reason, within) = match location {
            Some(Location::Pointer(within)) => (reason, within),
            other => (format!("{reason}{}", suffix(&other)), String::new()),
        };
        let location = Some(Location::Pointer(format!("{pointer}{within}")));
        Self::Constraint { reason, location, is_limit }
    }

    /// Like [`Self::under`], and also names the part.
    pub(crate) fn in_part(mut self, name: &str, pointer: &str) -> Self {
        if let Self::Constraint { reason, .. } = &mut self {
            *reason = format!("in {name}: {reason}");
        }
        self.under(pointer)
    }

    /// Blames a constraint's size, not its meaning.
    pub(crate) fn into_limit(mut self) -> Self {
        if let Self::Constraint { is_limit, .. } = &mut self {
            *is_limit = true;
        }
        self
    }

    /// Reports a fault found while compiling; spans are byte offsets into `pattern`.
    pub(crate) fn compiling_regular(error: tokensieve_regular::Error, pattern: &str) -> Self {
        use tokensieve_regular::Error::{Empty, Pattern, TooLarge, Unspellable};
        let chars = |offset| pattern.char_indices().take_while(|&(at, _)| at < offset).count();
        let (span, is_limit) = match &error {
            Pattern(fault) => (fault.span.clone(), fault.is_limit()),
            Empty => (None, false),
            TooLarge(..) => (None, true),
            Unspellable(char) => return Self::Unspellable(*char),
        };
        let location = span.map(|span| Location::Span(chars(span.start)..chars(span.end)));
        Self::Constraint { reason: error.to_string(), location, is_limit }
    }

    pub(crate) fn compiling_json(error: tokensieve_json::Error) -> Self {
        use tokensieve_json::Error::{Empty, TooHard, Unspellable};
        match error {
            Empty { pointer } => Self::refusal("no value satisfies the schema").under(&pointer),
            Unspellable(char) => Self::Unspellable(char),
            TooHard(reason) => Self::refusal(reason).into_limit(),
        }
    }

    /// Reports a machine's failure after compiling, when running out of fuel is the only one.
    #[cold]
    pub(crate) fn stepping(error: impl fmt::Display) -> Self {
        Self::StepLimit(error.to_string())
    }
}

impl From<tokensieve_schema::SchemaError> for Error {
    fn from(error: tokensieve_schema::SchemaError) -> Self {
        Self::Constraint {
            reason: error.kind.to_string(),
            is_limit: error.is_limit(),
            location: Some(Location::Pointer(error.pointer)),
        }
    }
}

impl From<tokensieve_solver::TooHard> for Error {
    fn from(error: tokensieve_solver::TooHard) -> Self {
        Self::compiling_json(error.into())
    }
}

impl From<tokensieve_grammar::Error> for Error {
    fn from(error: tokensieve_grammar::Error) -> Self {
        use tokensieve_grammar::Error::{Empty, Fault, Step, UnknownToken, Unspellable};
        match error {
            Fault(fault) | Empty(fault) => {
                Self::Constraint { reason: fault.reason, location: None, is_limit: fault.is_limit }
            }
            Unspellable(char) => Self::Unspellable(char),
            UnknownToken(token) => Self::UnknownToken(token),
            Step(error) => Self::stepping(error),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error.kind(), error.to_string())
    }
}

impl From<tokensieve_regular::StepError> for Error {
    fn from(error: tokensieve_regular::StepError) -> Self {
        Self::StepLimit(error.0)
    }
}

impl From<tokensieve_limits::Exceeded> for Error {
    fn from(limit: tokensieve_limits::Exceeded) -> Self {
        Self::refusal(format!("the constraint {limit}")).into_limit()
    }
}

/// The start of other people's text, in quotes, and safe to show.
pub(crate) fn quoted(text: &str) -> String {
    let end = text.char_indices().nth(100).map_or(text.len(), |(at, _)| at);
    let shown = text[..end].escape_debug().to_string().replace("\\\"", "\"");
    format!("'{shown}{}'", if end < text.len() { "…" } else { "" })
}

/// Text without its middle if it is long, which keeps every message under 1 kB.
fn short(text: &str) -> Cow<'_, str> {
    clipped(text, 440)
}

/// Returns `text`, without its middle if it takes more than `size` bytes.
pub(crate) fn clipped(text: &str, size: usize) -> Cow<'_, str> {
    if text.len() <= size {
        return text.into();
    }
    let is_boundary = |&at: &usize| text.is_char_boundary(at);
    let head = (0..=size / 2 - "…".len()).rfind(is_boundary).unwrap_or(0);
    let tail = (text.len() - size / 2..).find(is_boundary).unwrap_or(text.len());
    format!("{}…{}", &text[..head], &text[tail..]).into()
}

/// Returns `text` with an escape for each character that a terminal would obey or hide.
pub(crate) fn printable(text: &str) -> String {
    // This escapes a combining mark only at the start, but also quotes and backslashes.
    let is_escaped = |char| format!(" {char}").escape_debug().nth(1) == Some('\\');
    let shown = text.chars().map(|char| match char {
        ' '..='~' => char.to_string(),
        _ if is_escaped(char) => char.escape_default().to_string(),
        _ => char.to_string(),
    });
    shown.collect()
}

/// A location as the end of a message.
fn suffix(location: &Option<Location>) -> String {
    match location {
        Some(Location::Span(span)) => format!(" (at position {})", span.start),
        Some(Location::Pointer(pointer)) if !pointer.is_empty() => {
            format!(" (at {})", short(pointer))
        }
        Some(Location::Excerpt { shown, .. }) => format!(" {shown}"),
        _ => String::new(),
    }
}
