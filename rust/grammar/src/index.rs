//! A blueprint compiled for one vocabulary.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_limits::{MOST_FORCED_BYTES, PIECE_BYTES};
use tokensieve_regular::Closing;
use tokensieve_vocab::TokenId;

use crate::budget::{Pricer, Prices};
use crate::compile::compile;
use crate::mask::{Cache, Masker};
use crate::parse::{Parser, Point};
use crate::{Blueprint, Error, GrammarTables, Result};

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
    parser: Parser,
    cache: Cache,
    prices: Prices,
}

impl GrammarIndex {
    /// Fails if the vocabulary can write no text of `blueprint`. Masks are left for later.
    pub fn new(blueprint: &Blueprint, tables: Arc<GrammarTables>) -> Result<Self, Error> {
        let start = Mutex::new(begin(blueprint, &tables)?);
        Ok(Self { blueprint: blueprint.clone(), tables, start })
    }

    /// Builds masks ahead: those of the lexemes in parallel, and then those of the parser.
    pub fn warm(&self) -> Result<()> {
        self.with(&self.start(), |pricer, _| {
            let schemas = &pricer.masker.parser.lexicon.schemas;
            schemas.iter().flat_map(|schema| &schema.index).try_for_each(|index| index.warm())?;
            pricer.masker.warm()
        })
    }

    /// Bytes that this index alone holds, roughly.
    pub fn memory(&self) -> usize {
        let session = self.start.lock().0.session.clone();
        let Session { parser, cache, .. } = &*session.lock();
        let schemas = parser.lexicon.schemas.iter().flat_map(|schema| &schema.index);
        parser.memory() + cache.memory() + schemas.map(|index| index.memory()).sum::<usize>()
    }

    /// The state before any text.
    pub fn start(&self) -> GrammarState {
        let mut start = self.start.lock();
        let is_worn = start.0.session.lock().parser.memory() > MOST_PARSER_BYTES;
        if is_worn && let Ok(fresh) = begin(&self.blueprint, &self.tables) {
            *start = fresh;
        }
        start.clone()
    }

    /// The state after `bytes`, if the text can then still be completed. No token cap counts them.
    pub fn advance(&self, state: &GrammarState, bytes: &[u8]) -> Result<Option<GrammarState>> {
        state.after(&mut state.0.session.lock().parser, bytes.chunks(PIECE_BYTES), false)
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
        let (parser, vocab) = (&mut state.0.session.lock().parser, self.tables.vocab());
        match (parser.lexicon.has_caps, is_token) {
            (false, _) => state.after(parser, bytes.chunks(PIECE_BYTES), false),
            (true, true) => state.after(parser, [bytes], true),
            (true, false) => match vocab.fewest_tokens(bytes) {
                Some(tokens) => {
                    state.after(parser, tokens.iter().map(|&token| vocab.bytes(token)), true)
                }
                None => state.after(parser, bytes.chunks(1), true),
            },
        }
    }

    /// The state after a token that is not text, if the blueprint names it here.
    pub fn advance_special(
        &self,
        state: &GrammarState,
        token: TokenId,
    ) -> Result<Option<GrammarState>> {
        self.with(state, |pricer, point| {
            let parser = &mut *pricer.masker.parser;
            parser.read_special(point, token)?.map(|next| state.moved(parser, next)).transpose()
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

    /// The bytes that must come next, up to 64 KiB.
    pub fn forced_bytes(&self, state: &GrammarState) -> Result<Vec<u8>> {
        self.with(state, |pricer, point| {
            let (parser, mut point, mut forced) =
                (&mut *pricer.masker.parser, point.clone(), Vec::new());
            while forced.len() < MOST_FORCED_BYTES {
                parser.refuel();
                let Some((byte, next)) = parser.only_byte(&point)? else { break };
                forced.push(byte);
                point = next;
            }
            Ok(forced)
        })
    }

    /// Looks for a way to complete the text with at most `spare` tokens.
    pub fn closing(&self, state: &GrammarState, spare: u32) -> Result<Closing> {
        self.with(state, |pricer, point| pricer.closing(point, spare.into()))
    }

    /// Returns true only if [`Self::closing`] would find a way, but writes nothing.
    pub fn is_roomy(&self, state: &GrammarState, spare: u32) -> Result<bool> {
        self.with(state, |pricer, point| pricer.is_roomy(point, spare.into()))
    }

    /// Like [`Self::fill`], less the tokens after which the text would not close in `spare - 1`
    /// more. Returns whether there were any.
    pub fn fill_within(&self, state: &GrammarState, spare: u32, mask: &mut [u32]) -> Result<bool> {
        self.with(state, |pricer, point| {
            if !pricer.fill_confirmed(point, spare.saturating_sub(1).into(), mask)? {
                return Ok(false);
            }
            let mut whole = vec![0; mask.len()];
            pricer.masker.fill(point, &mut whole)?;
            Ok(whole != mask)
        })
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
        let Session { parser, cache, prices } = &mut *state.0.session.lock();
        if cache.memory() > MOST_CACHE_BYTES {
            (*cache, *prices) = (Cache::new(self.tables.vocab().words()), Prices::default());
        }
        parser.refuel();
        work(
            &mut Pricer { masker: Masker { parser, cache, tables: &self.tables }, prices },
            &state.0.point,
        )
    }
}

impl GrammarState {
    #[inline]
    fn after<'t>(
        &self,
        parser: &mut Parser,
        pieces: impl IntoIterator<Item = &'t [u8]>,
        are_tokens: bool,
    ) -> Result<Option<Self>> {
        let mut point = None;
        for piece in pieces {
            parser.refuel();
            let Some(next) = parser.read(point.as_ref().unwrap_or(&self.0.point), piece)? else {
                return Ok(None);
            };
            let next = point.insert(next);
            if are_tokens {
                parser.count_token(next);
            }
        }
        point.map_or_else(|| Ok(self.clone()), |point| self.moved(parser, point)).map(Some)
    }

    #[inline]
    fn moved(&self, parser: &mut Parser, point: Point) -> Result<Self> {
        let is_complete = parser.is_complete(&point)?;
        Ok(Self(Arc::new(Snapshot { point, is_complete, session: self.0.session.clone() })))
    }
}

fn begin(blueprint: &Blueprint, tables: &GrammarTables) -> Result<GrammarState, Error> {
    let mut parser = Parser::new(compile(blueprint, Some(tables))?);
    let point = parser.start()?;
    let is_complete = parser.is_complete(&point)?;
    let session =
        Session { parser, cache: Cache::new(tables.vocab().words()), prices: Prices::default() };
    Ok(GrammarState(Arc::new(Snapshot {
        point,
        is_complete,
        session: Arc::new(Mutex::new(session)),
    })))
}
