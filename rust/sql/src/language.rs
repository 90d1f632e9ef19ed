//! The statements of one database, before they meet a vocabulary.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_limits::{STEP_BYTES, meter};

use crate::catalog::Catalog;
use crate::lex::Point;
use crate::machine::MOST_READER_BYTES;
use crate::parse::Reader;
use crate::scope::Scopes;
use crate::{Database, Result, SqlOptions};

/// The statements that SQLite can prepare against one database. Cloning is O(1).
#[derive(Clone)]
pub struct SqlLanguage(Arc<Shared>);

struct Shared {
    /// It is copied for each use, and so never grows.
    fresh: Reader,
    /// A copy that has read texts, and that no call is using.
    idle: Mutex<Option<Reader>>,
}

impl SqlLanguage {
    /// Fails only if `database` is too large.
    pub fn new(database: &Database, options: &SqlOptions) -> Result<Self> {
        let mut scopes = Scopes::new();
        let catalog = Catalog::new(database, options, &mut scopes)?;
        Ok(Self(Arc::new(Shared { fresh: Reader::new(catalog, scopes), idle: Mutex::default() })))
    }

    /// Returns whether the whole of `text` is one of its statements.
    pub fn matches(&self, text: &[u8]) -> Result<bool> {
        self.with_reader(|reader| {
            let mut point = Point::at(Reader::START);
            for piece in text.chunks(STEP_BYTES) {
                meter::next_step()?;
                let Some(next) = reader.read(point, piece)? else { return Ok(false) };
                point = next;
            }
            Ok(reader.is_complete(point))
        })
    }

    /// What it has in common with its clones, and with no other language that is alive.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn reader(&self) -> Reader {
        self.0.fresh.clone()
    }

    pub(crate) fn with_reader<T>(&self, work: impl FnOnce(&mut Reader) -> T) -> T {
        let taken = self.0.idle.lock().take();
        let mut reader = taken.unwrap_or_else(|| self.reader());
        let found = work(&mut reader);
        if reader.memory() < self.0.fresh.memory() + MOST_READER_BYTES / 8 {
            *self.0.idle.lock() = Some(reader);
        }
        found
    }
}
