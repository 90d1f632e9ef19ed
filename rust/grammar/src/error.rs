//! What can go wrong with a grammar.

use tokensieve_cfg::Fault;

/// Why a blueprint cannot be made, compiled or matched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is malformed or too large.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// It has no text.
    #[error(transparent)]
    Empty(Fault),
    /// The vocabulary can write none of its texts, for want of this character.
    #[error("the vocabulary cannot spell {0:?}")]
    Unspellable(char),
    /// It names a token that the vocabulary lacks.
    #[error("this vocabulary has no token {0}")]
    UnknownToken(String),
    /// It compiled, but reading a text took too much work.
    #[error(transparent)]
    Step(TooHard),
}

/// One call needed more work than it may do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TooHard(pub(crate) Box<str>);

pub(crate) type Result<T, E = TooHard> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn unplaced(reason: impl Into<String>) -> Self {
        Self::Fault(Fault::unplaced(reason))
    }

    /// What is wrong, and where if that is known.
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Fault(fault) | Self::Empty(fault) => fault,
            other => Fault::unplaced(other.to_string()),
        }
    }
}

impl From<TooHard> for Error {
    fn from(error: TooHard) -> Self {
        Self::Fault(Fault::limit(error.0, None))
    }
}

impl From<tokensieve_limits::Exceeded> for Error {
    fn from(limit: tokensieve_limits::Exceeded) -> Self {
        Self::Fault(Fault::limit(format!("the constraint {limit}"), None))
    }
}

impl From<tokensieve_limits::Exceeded> for TooHard {
    #[cold]
    fn from(limit: tokensieve_limits::Exceeded) -> Self {
        Self(format!("the grammar is so ambiguous or so large that one step {limit}").into())
    }
}

impl From<tokensieve_automata::Error> for TooHard {
    #[cold]
    fn from(error: tokensieve_automata::Error) -> Self {
        Self(error.to_string().into())
    }
}

impl From<tokensieve_json::Error> for TooHard {
    #[cold]
    fn from(error: tokensieve_json::Error) -> Self {
        Self(error.to_string().into())
    }
}
