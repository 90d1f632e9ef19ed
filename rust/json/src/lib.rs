//! The JSON machine and its token masks.
//!
//! `read` defines the language, one byte at a time, by following the solver. `mask` finds the
//! same answer for a whole vocabulary from tables that no schema affects, and `budget` finds
//! ways to finish in time. `unique` finds a new item for a long array of unique ones. `explain`
//! describes a rejection, `example` draws texts, `embed` lets a grammar hold a value, and `guest`
//! lets a string hold any machine. None of them holds any rule about JSON Schema.

mod budget;
mod embed;
mod example;
mod explain;
mod guest;
mod index;
mod language;
mod mask;
mod read;
mod snapshot;
mod unique;

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use embed::{Nesting, Opening, Walked, Walker};
pub use explain::Rejection;
pub use guest::{Guest, Inner};
pub use index::JsonIndex;
pub use language::{JsonLanguage, Tally};
pub use mask::JsonTables;
pub use read::Whitespace;
pub use snapshot::JsonState;
pub use tokensieve_solver::Order;

/// Which spellings of which valid values are generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JsonOptions {
    pub order: Order,
    pub whitespace: Whitespace,
    /// Objects have only the keys that their schema describes.
    pub closed: bool,
    pub max_digits: Option<u32>,
    /// How deep containers may nest, unless the schema leaves no choice.
    pub max_depth: Option<u32>,
}

/// Why a schema cannot be compiled, or a step cannot be taken.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("no value satisfies the schema at {pointer:?}")]
    Empty { pointer: String },
    #[error("the vocabulary cannot spell {0:?}")]
    Unspellable(char),
    #[error("{0}")]
    TooHard(String),
}

impl From<tokensieve_solver::TooHard> for Error {
    fn from(error: tokensieve_solver::TooHard) -> Self {
        Self::TooHard(error.0)
    }
}

impl From<tokensieve_limits::Exceeded> for Error {
    fn from(limit: tokensieve_limits::Exceeded) -> Self {
        tokensieve_solver::TooHard::from(limit).into()
    }
}

type Result<T, E = tokensieve_solver::TooHard> = std::result::Result<T, E>;

/// A number that no other call returns, and never zero. Each thread takes them a block at a time.
fn unique_number() -> u64 {
    const BLOCK: u64 = 1 << 20;
    static TAKEN: AtomicU64 = AtomicU64::new(BLOCK);
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
    if NEXT.get().is_multiple_of(BLOCK) {
        NEXT.set(TAKEN.fetch_add(BLOCK, Relaxed));
    }
    NEXT.replace(NEXT.get() + 1)
}
