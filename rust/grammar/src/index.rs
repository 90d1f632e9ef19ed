//! A blueprint compiled for one vocabulary.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_json::JsonIndex;
use tokensieve_limits::{MOST_FORCED_BYTES, STEP_BYTES, meter};
use tokensieve_regular::Closing;
use tokensieve_vocab::TokenId;

use crate::budget::{Memos, Pricer};
use crate::compile::{Compiled, compile};
use crate::complete::Completer;
use crate::mask::{Cache, Masker, Warming};
use crate::parse::Point;
use crate::{Blueprint, Error, GrammarLanguage, GrammarTables, Result};

/// A parser that holds this much is left to the sequences that use it, and new sequences get a new
/// one. That bounds the memory of a long-lived index.
pub(crate) const MOST_PARSER_BYTES: usize = 128 << 20;
/// A cache of masks that holds this much is emptied.
const MOST_CACHE_BYTES: usize = 256 << 20;

/// Steps the sequences of one blueprint. Threads may share it; they take turns at its parser.
pub struct GrammarIndex {
    blueprint: Blueprint,
    tables: Arc<GrammarTables>,
    start: Mutex<GrammarState>,
    has_caps: bool,
}

/// A text that can still be completed. Cloning is O(1).
#[derive(Clone)]
pub struct GrammarState(Arc<Snapshot>);

struct Snapshot {
    point: Point,
    is_complete: bool,
    /// The parser whose ids the point holds.
    session: Arc<Mutex<Session>>,
}

struct Session {
    completer: Completer,
    cache: Cache,
    memos: Memos,
}

impl GrammarIndex {
    /// Fails if the vocabulary can write no text of `language`. Masks are left for later.
    pub fn new(language: &GrammarLanguage, tables: Arc<GrammarTables>) -> Result<Self, Error> {
        let blueprint = language.blueprint();
        let start = begin(blueprint, language.take_compiled(&tables), &tables)?;
        let has_caps = start.locked(|session| session.completer.parser.lexicon.has_caps);
        Ok(Self { blueprint: blueprint.clone(), tables, start: Mutex::new(start), has_caps })
    }

    /// Builds masks ahead: those of the lexemes in parallel, and then those of the parser.
    pub fn warm(&self) -> Result<()> {
        let (start, mut warming) = (self.start(), Warming::default());
        for index in start.locked(|session| session.indexes()) {
            index.warm()?;
        }
        loop {
            meter::next_step()?;
            if !self.with(&start, |pricer, _| pricer.masker.warm(&mut warming))? {
                return Ok(());
            }
        }
    }

    /// Returns whether it embeds a schema.
    pub fn has_schemas(&self) -> bool {
        self.start().locked(|session| !session.indexes().is_empty())
    }

    /// Bytes that this index alone holds, roughly.
    pub fn memory(&self) -> usize {
        let start = self.start.lock().clone();
        start.locked(|session| {
            let schemas = session.indexes().iter().map(|index| index.memory()).sum::<usize>();
            session.completer.parser.memory() + session.cache.memory() + schemas
        })
    }

    /// The state before any text.
    pub fn start(&self) -> GrammarState {
        let mut start = self.start.lock().clone();
        if start.locked(|session| session.completer.parser.memory()) > MOST_PARSER_BYTES
            && let Ok(fresh) = meter::unmetered(|| begin(&self.blueprint, None, &self.tables))
        {
            start = fresh;
            *self.start.lock() = start.clone();
        }
        start
    }

    /// The state after `bytes`, if the text can then still be completed. No token cap counts them.
    pub fn advance(&self, state: &GrammarState, bytes: &[u8]) -> Result<Option<GrammarState>> {
        state.after(bytes.chunks(STEP_BYTES), false)
    }

    /// Like [`Self::advance`], for text that counts against token caps: as one token if it
    /// `is_token`, and otherwise as the fewest that spell it.
    #[inline]
    pub fn write(
        &self,
        state: &GrammarState,
        bytes: &[u8],
        is_token: bool,
    ) -> Result<Option<GrammarState>> {
        let vocab = self.tables.vocab();
        match (self.has_caps, is_token) {
            (_, true) => state.after([bytes], self.has_caps),
            (false, false) => self.advance(state, bytes),
            (true, false) => match vocab.fewest_tokens(bytes) {
                Some(tokens) => state.after(tokens.iter().map(|&token| vocab.bytes(token)), true),
                None => state.after(bytes.chunks(1), true),
            },
        }
    }

    /// The state after a token that is not text, if the blueprint names it here.
    pub fn advance_special(
        &self,
        state: &GrammarState,
        token: TokenId,
    ) -> Result<Option<GrammarState>> {
        state.locked(|Session { completer, .. }| {
            let next = completer.read_special(&state.0.point, token)?;
            next.map(|next| state.moved(completer, next)).transpose()
        })
    }

    /// Returns whether the text may end here.
    #[inline]
    pub fn is_complete(&self, state: &GrammarState) -> bool {
        state.0.is_complete
    }

    /// Overwrites `mask` with the text tokens that may come next, and the special tokens that the
    /// blueprint names here.
    pub fn fill(&self, state: &GrammarState, mask: &mut [u32]) -> Result<()> {
        self.with(state, |pricer, point| pricer.masker.fill(point, mask))
    }

    /// The bytes that must come next, up to 64 KiB or as many as one step's work finds.
    pub fn forced_bytes(&self, state: &GrammarState) -> Result<Vec<u8>> {
        state.locked(|Session { completer, .. }| {
            let (mut point, mut forced) = (state.0.point.clone(), Vec::new());
            while forced.len() < MOST_FORCED_BYTES {
                match completer.only_byte(&point) {
                    Ok(Some((byte, next))) => {
                        forced.push(byte);
                        point = next;
                    }
                    Err(error) if forced.is_empty() => return Err(error),
                    Ok(None) | Err(_) => break,
                }
            }
            Ok(forced)
        })
    }

    /// Looks for a way to complete the text with at most `spare` tokens.
    pub fn closing(&self, state: &GrammarState, spare: u32) -> Result<Closing> {
        state.locked(|session| session.completer.closing(&state.0.point, spare.into()))
    }

    /// Returns true only if [`Self::closing`] would find a way, but writes nothing.
    pub fn is_roomy(&self, state: &GrammarState, spare: u32) -> Result<bool> {
        state.locked(|session| session.completer.fits(&state.0.point, spare.into()))
    }

    /// Like [`Self::fill`], less the tokens after which the text would not close in `spare - 1`
    /// more. Returns whether there were any.
    pub fn fill_within(&self, state: &GrammarState, spare: u32, mask: &mut [u32]) -> Result<bool> {
        self.with(state, |pricer, point| pricer.fill(point, spare.saturating_sub(1).into(), mask))
    }

    /// Returns whether [`Self::fill_within`] would allow a text `token` after which the text closes
    /// in time.
    pub fn admits(&self, state: &GrammarState, token: TokenId, spare: u32) -> Result<bool> {
        self.with(state, |pricer, point| {
            pricer.admits(point, token, spare.saturating_sub(1).into())
        })
    }

    #[inline]
    fn with<R>(
        &self,
        state: &GrammarState,
        work: impl FnOnce(&mut Pricer, &Point) -> Result<R>,
    ) -> Result<R> {
        state.locked(|Session { completer, cache, memos }| {
            if cache.memory() > MOST_CACHE_BYTES {
                *cache = Cache::new(self.tables.vocab().words());
                memos.clear();
            }
            let masker = Masker { completer, cache, tables: &self.tables };
            work(&mut Pricer { masker, memos }, &state.0.point)
        })
    }
}

impl GrammarState {
    #[inline]
    fn locked<R>(&self, work: impl FnOnce(&mut Session) -> R) -> R {
        meter::uninterrupted(|| work(&mut self.0.session.lock()))
    }

    #[inline]
    fn after<'t>(
        &self,
        pieces: impl IntoIterator<Item = &'t [u8]>,
        are_tokens: bool,
    ) -> Result<Option<Self>> {
        let mut reached = None::<Self>;
        for piece in pieces {
            if reached.is_some() {
                meter::next_step()?;
            }
            let from = reached.as_ref().unwrap_or(self);
            reached = from.locked(|Session { completer, .. }| {
                let Some(mut next) = completer.read(&from.0.point, piece)? else { return Ok(None) };
                if are_tokens {
                    completer.count_token(&mut next)?;
                }
                from.moved(completer, next).map(Some)
            })?;
            if reached.is_none() {
                return Ok(None);
            }
        }
        Ok(reached.or_else(|| Some(self.clone())))
    }

    #[inline]
    fn moved(&self, completer: &mut Completer, point: Point) -> Result<Self> {
        let is_complete = completer.parser.is_complete(&point)?;
        Ok(Self(Arc::new(Snapshot { point, is_complete, session: self.0.session.clone() })))
    }
}

impl Session {
    fn indexes(&self) -> Vec<Arc<JsonIndex>> {
        self.completer
            .parser
            .lexicon
            .schemas
            .iter()
            .flat_map(|schema| schema.index.clone())
            .collect()
    }
}

fn begin(
    blueprint: &Blueprint,
    known: Option<Compiled>,
    tables: &GrammarTables,
) -> Result<GrammarState, Error> {
    let compiled = known.map_or_else(|| compile(blueprint, Some(tables)), Ok)?;
    let (mut completer, point) = Completer::new(compiled, Some(tables.sieve.clone()))?;
    let is_complete = completer.parser.is_complete(&point)?;
    let session =
        Session { completer, cache: Cache::new(tables.vocab().words()), memos: Memos::default() };
    let session = Arc::new(Mutex::new(session));
    Ok(GrammarState(Arc::new(Snapshot { point, is_complete, session })))
}
