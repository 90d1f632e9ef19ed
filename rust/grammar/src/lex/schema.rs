//! A JSON value as a lexeme.
//!
//! A reply calls few of its tools, so a schema gets its machine only when a text reaches it. The
//! machine then belongs to one parser, and goes back to the vocabulary's [`Shelf`] with all that it
//! has learned when that parser is dropped.

use std::sync::{Arc, OnceLock};

use tokensieve_automata::Cache;
use tokensieve_json::{Error, JsonIndex, JsonLanguage, JsonState, JsonTables, Opening};
use tokensieve_limits::meter;
use tokensieve_regular::{Closing, Machine};

use super::Starts;
use crate::Result;

/// No longer ending of a value is written out.
pub(super) const MOST_CLOSING_TOKENS: u32 = 1 << 20;
/// A machine that takes more work than this to make is not left to a step.
const MOST_LATE_WORK: usize = 20_000;
const IDLE_BYTES: usize = 64 << 20;
const PRICES_BYTES: usize = 4 << 20;

/// What the grammars of one vocabulary share of their schemas, by the id of each language.
pub(crate) struct Shelf {
    tables: Arc<JsonTables>,
    /// The machines that no parser has.
    idle: Cache<u64, Arc<JsonIndex>>,
    /// The price of a whole value, and the work of finding it.
    prices: Cache<u64, (u64, usize)>,
}

impl Shelf {
    pub fn new(tables: Arc<JsonTables>) -> Self {
        Self { tables, idle: Cache::new(IDLE_BYTES), prices: Cache::new(PRICES_BYTES) }
    }
}

/// An embedded schema that has some text.
pub(crate) struct Schema {
    pub language: JsonLanguage,
    /// How its texts start.
    pub starts: Starts,
    /// Present if there is a vocabulary.
    shelf: Option<Arc<Shelf>>,
    machine: OnceLock<(JsonState, Option<Arc<JsonIndex>>)>,
}

impl Schema {
    /// Fails if the vocabulary of `shelf` can spell no text of `language`. A compile pays the same
    /// whether or not that was known.
    pub fn new(language: &JsonLanguage, shelf: Option<Arc<Shelf>>) -> Result<Self, Error> {
        let tables = shelf.as_ref().map(|shelf| &*shelf.tables);
        let (known, is_usual) =
            (language.opening(tables), tables.is_none_or(JsonTables::spells_all));
        let (language, machine) = (language.clone(), OnceLock::new());
        let mut schema = Self { language, starts: Starts::NONE, shelf, machine };
        let opening = match known {
            Some(opening) => {
                meter::charge(opening.work)?;
                if opening.work > MOST_LATE_WORK {
                    // If this is interrupted, so is the compile.
                    meter::attempt(u64::MAX / 2, || _ = schema.machine());
                }
                opening
            }
            None => {
                let before = meter::spent();
                let bytes = schema.machine()?.0.first_bytes()?;
                let opening = Opening { bytes, work: (meter::spent() - before) as usize };
                if is_usual {
                    schema.language.note_opening(opening);
                }
                if opening.work <= MOST_LATE_WORK {
                    schema.put_back();
                }
                opening
            }
        };
        schema.starts = Starts::of_ascii(opening.bytes);
        Ok(schema)
    }

    /// The state before any text.
    #[inline]
    pub fn start(&self) -> Result<&JsonState> {
        Ok(&self.machine()?.0)
    }

    /// Its machine, if there is a vocabulary.
    #[inline]
    pub fn index(&self) -> Result<Option<&Arc<JsonIndex>>> {
        Ok(self.machine()?.1.as_ref())
    }

    /// Bytes that its parser alone holds, roughly.
    pub fn memory(&self) -> usize {
        let index = self.machine.get().and_then(|machine| machine.1.as_deref());
        index.map_or_else(|| self.language.memory(), JsonIndex::memory)
    }

    /// A short way to finish from `state`.
    pub fn closing(&self, state: &JsonState) -> Result<Closing> {
        let closing = self.index()?.map(|index| index.closing(state, MOST_CLOSING_TOKENS));
        Ok(closing.transpose()?.unwrap_or(Closing::Needs(MOST_CLOSING_TOKENS.into())))
    }

    /// The tokens in [`Self::closing`].
    pub fn price(&self, state: &JsonState) -> Result<u64> {
        Ok(match self.closing(state)? {
            Closing::Fits(tokens) => tokens.len() as u64,
            Closing::Needs(tokens) => tokens,
        })
    }

    /// The [`Self::price`] of a whole value.
    pub fn whole_price(&self) -> Result<u64> {
        let Some(shelf) = &self.shelf else { return Ok(MOST_CLOSING_TOKENS.into()) };
        if let Some((price, work)) = shelf.prices.get(&self.language.id()) {
            meter::charge_once(self.language.id(), work)?;
            return Ok(price);
        }
        let before = meter::spent();
        let price = self.price(self.start()?)?;
        // A price that large may be only a bound, for want of work.
        if price < MOST_CLOSING_TOKENS.into() {
            shelf.prices.insert(self.language.id(), (price, (meter::spent() - before) as usize), 0);
        }
        Ok(price)
    }

    #[inline]
    fn machine(&self) -> Result<&(JsonState, Option<Arc<JsonIndex>>), Error> {
        self.machine.get().map_or_else(|| self.take_machine(), Ok)
    }

    #[cold]
    fn take_machine(&self) -> Result<&(JsonState, Option<Arc<JsonIndex>>), Error> {
        let machine = match &self.shelf {
            Some(shelf) => {
                let new = || JsonIndex::new(&self.language, shelf.tables.clone()).map(Arc::new);
                let index = shelf.idle.remove(&self.language.id()).map_or_else(new, Ok)?;
                (JsonIndex::start(&index), Some(index))
            }
            None => (self.language.start()?.ok_or(Error::Empty { pointer: String::new() })?, None),
        };
        Ok(self.machine.get_or_init(|| machine))
    }

    fn put_back(&mut self) {
        if let Some(shelf) = &self.shelf
            && let Some((_, Some(index))) = self.machine.take()
            && !index.is_outgrown()
        {
            let bytes = JsonIndex::memory(&index);
            shelf.idle.insert(self.language.id(), index, bytes);
        }
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.put_back();
        }
    }
}
