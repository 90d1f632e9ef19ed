//! Why a pattern was refused, and where.

use std::ops::Range;

use tokensieve_limits::Exceeded;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A pattern that cannot be compiled, or a search that ran past a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}")]
pub struct Error {
    /// What went wrong.
    pub kind: ErrorKind,
    /// Byte offsets into the pattern, when one part of it is at fault.
    pub span: Option<Range<usize>>,
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The pattern is malformed.
    #[error("{0}")]
    Syntax(&'static str),
    /// The pattern refers to what a group matched.
    #[error(
        "a back-reference is not regular, so no mask can enforce it; test the text with `check` instead"
    )]
    BackReference,
    /// The pattern is well formed, but uses a feature that has no automaton.
    #[error("{0}")]
    Unsupported(&'static str),
    /// The pattern, or the work it needs, is past a limit.
    #[error("the pattern exceeds the limit of {limit} {what}")]
    Limit {
        /// What was counted, in the plural.
        what: &'static str,
        /// The most that is allowed.
        limit: u64,
    },
    /// The same, for a limit that users may change.
    #[error("the pattern {0}")]
    Exceeded(Exceeded),
}

impl Error {
    pub(crate) fn at(kind: ErrorKind, span: Range<usize>) -> Self {
        Self { kind, span: Some(span) }
    }

    pub(crate) fn limit(what: &'static str, limit: usize) -> Self {
        Self { kind: ErrorKind::Limit { what, limit: limit as u64 }, span: None }
    }

    /// Returns whether size, not meaning, is the cause.
    pub fn is_limit(&self) -> bool {
        matches!(self.kind, ErrorKind::Limit { .. } | ErrorKind::Exceeded(_))
    }
}

impl From<Exceeded> for Error {
    fn from(limit: Exceeded) -> Self {
        Self { kind: ErrorKind::Exceeded(limit), span: None }
    }
}
