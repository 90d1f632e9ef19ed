//! A blueprint compiled for one vocabulary.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tokensieve_limits::{MOST_FORCED_BYTES, STEP_BYTES, meter};
use tokensieve_regular::{Closing, Likeness, Machine, Stepped};
use tokensieve_vocab::TokenId;

use crate::budget::{Memos, Pricer};
use crate::compile::compile;
use crate::complete::Completer;
use crate::lex::Embedded;
use crate::mask::{Cache, Masker, Warming};
use crate::parse::Point;
use crate::{Error, GrammarLanguage, GrammarTables, Result};

/// A parser forgets nothing, so once it holds this much it is outgrown.
pub(crate) const MOST_PARSER_BYTES: usize = 128 << 20;
/// A cache of masks that holds this much is emptied.
const MOST_CACHE_BYTES: usize = 256 << 20;
/// What a compile may spend on masks: about a millisecond, less what its lexemes have taken.
const PRIMING_WORK: u64 = 66_000;
const WORK_PER_LEXEME: u64 = 1400;
/// With a schema, the first mask may take a few.
const SCHEMA_PRIMING_WORK: u64 = 400_000;

/// The [`Machine`] of one blueprint.
pub struct GrammarMachine {
    tables: Arc<GrammarTables>,
    completer: Completer,
    cache: Cache,
    memos: Memos,
    start: GrammarState,
}

/// A text that can still be completed.
#[derive(Clone)]
pub struct GrammarState {
    point: Point,
    is_complete: bool,
}

impl GrammarState {
    #[inline]
    fn at(point: Point, completer: &mut Completer) -> Result<Self> {
        Ok(Self { is_complete: completer.parser.is_complete(&point)?, point })
    }
}

impl GrammarMachine {
    /// Fails if the vocabulary can write no text of `language`. Masks are left for later.
    pub fn new(language: &GrammarLanguage, tables: Arc<GrammarTables>) -> Result<Self, Error> {
        let known = language.take_compiled(&tables);
        let compiled = known.map_or_else(|| compile(language.blueprint(), Some(&tables)), Ok)?;
        let (mut completer, point) = Completer::new(compiled, Some(tables.sieve.clone()))?;
        let start = GrammarState::at(point, &mut completer)?;
        let cache = Cache::new(tables.vocab().words());
        Ok(Self { tables, completer, cache, memos: Memos::default(), start })
    }

    /// Scans for the first mask, if that is quick. With no schema, it spends what is left on the
    /// dearest scans of later masks.
    pub fn primed(mut self) -> Self {
        let (start, has_schemas) = (self.start.point.clone(), self.has_schemas());
        let taken = WORK_PER_LEXEME * self.completer.parser.lexicon.ids().count() as u64;
        let masker = &mut self.pricer().masker;
        // What is left undone, or fails, is a step's to do or report.
        if has_schemas {
            meter::attempt(SCHEMA_PRIMING_WORK, || masker.prime(&start));
        } else if taken < PRIMING_WORK {
            meter::attempt(PRIMING_WORK - taken, || masker.prime_ahead(&start));
        }
        self
    }

    /// Returns whether it embeds a schema, or SQL.
    pub fn has_schemas(&self) -> bool {
        !self.embedded().is_empty()
    }

    fn embedded(&self) -> &[Embedded] {
        &self.completer.parser.lexicon.embedded
    }

    #[inline]
    fn pricer(&mut self) -> Pricer<'_, '_> {
        let Self { tables, completer, cache, memos, .. } = self;
        if cache.memory() > MOST_CACHE_BYTES {
            *cache = Cache::new(tables.vocab().words());
            memos.clear();
        }
        Pricer { masker: Masker { completer, cache, tables }, memos }
    }
}

/// The state after `pieces`, each of which is a step. If they `are_tokens`, token caps count them.
#[inline]
fn read<'t>(
    completer: &mut Completer,
    from: &GrammarState,
    pieces: impl IntoIterator<Item = &'t [u8]>,
    are_tokens: bool,
) -> Result<Option<GrammarState>> {
    let mut reached = None;
    for piece in pieces {
        if reached.is_some() {
            meter::next_step()?;
        }
        let point = reached.as_ref().unwrap_or(&from.point);
        let Some(mut next) = completer.read(point, piece)? else { return Ok(None) };
        if are_tokens {
            completer.count_token(&mut next)?;
        }
        reached = Some(next);
    }
    GrammarState::at(reached.unwrap_or_else(|| from.point.clone()), completer).map(Some)
}

impl Machine for GrammarMachine {
    type State = GrammarState;

    fn start(&self) -> GrammarState {
        self.start.clone()
    }

    #[inline]
    fn is_complete(&self, state: &GrammarState) -> bool {
        state.is_complete
    }

    #[inline]
    fn advance(
        &mut self,
        state: &GrammarState,
        bytes: &[u8],
        is_token: bool,
    ) -> Stepped<Option<GrammarState>> {
        let (completer, vocab) = (&mut self.completer, self.tables.vocab());
        Ok(match (completer.parser.lexicon.has_caps, is_token) {
            (has_caps, true) => read(completer, state, [bytes], has_caps),
            (false, false) => read(completer, state, bytes.chunks(STEP_BYTES), false),
            (true, false) => match vocab.fewest_tokens(bytes) {
                Some(ids) => read(completer, state, ids.iter().map(|&id| vocab.bytes(id)), true),
                None => read(completer, state, bytes.chunks(1), true),
            },
        }?)
    }

    #[inline]
    fn advance_token(
        &mut self,
        state: &GrammarState,
        token: TokenId,
        bytes: &[u8],
    ) -> Stepped<Option<GrammarState>> {
        let next = self.advance(state, bytes, true)?;
        if !self.completer.parser.lexicon.has_token_sets {
            return Ok(next);
        }
        let next = self.completer.with_sets(&state.point, token, next.map(|next| next.point))?;
        Ok(next.map(|next| GrammarState::at(next, &mut self.completer)).transpose()?)
    }

    fn advance_special(
        &mut self,
        state: &GrammarState,
        token: TokenId,
    ) -> Stepped<Option<GrammarState>> {
        let next = self.completer.read_special(&state.point, token)?;
        Ok(next.map(|next| GrammarState::at(next, &mut self.completer)).transpose()?)
    }

    fn pass(&mut self, state: &GrammarState, byte: u8) -> Stepped<Option<GrammarState>> {
        Ok(read(&mut self.completer, state, [&[byte][..]], false)?)
    }

    fn fill(&mut self, state: &GrammarState, mask: &mut [u32]) -> Stepped<()> {
        Ok(self.pricer().masker.fill(&state.point, mask)?)
    }

    fn forced_bytes(&mut self, state: &GrammarState) -> Stepped<Vec<u8>> {
        let (mut point, mut forced) = (state.point.clone(), Vec::new());
        while forced.len() < MOST_FORCED_BYTES {
            match self.completer.only_byte(&point) {
                Ok(Some((byte, next))) => {
                    forced.push(byte);
                    point = next;
                }
                Err(error) if forced.is_empty() => return Err(error.into()),
                Ok(None) | Err(_) => break,
            }
        }
        Ok(forced)
    }

    fn closing(&mut self, state: &GrammarState, spare: u32) -> Stepped<Closing> {
        Ok(self.completer.closing(&state.point, spare.into())?)
    }

    fn is_roomy(&mut self, state: &GrammarState, spare: u32) -> Stepped<bool> {
        Ok(self.completer.fits(&state.point, spare.into())?)
    }

    fn fill_within(&mut self, state: &GrammarState, spare: u32, mask: &mut [u32]) -> Stepped<bool> {
        Ok(self.pricer().fill(&state.point, spare.saturating_sub(1).into(), mask)?)
    }

    fn admits(&mut self, state: &GrammarState, token: TokenId, spare: u32) -> Stepped<bool> {
        Ok(self.pricer().admits(&state.point, token, spare.saturating_sub(1).into())?)
    }

    fn likeness(&mut self, state: &GrammarState, mut key: &mut dyn Hasher) -> Stepped<Likeness> {
        self.completer.parser.key(&state.point)?.hash(&mut key);
        let mut least = Likeness::Future;
        for (schema, value) in &state.point.values {
            schema.hash(&mut key);
            least = least.min(value.likeness(key)?);
        }
        Ok(least)
    }

    fn has_few_endings(&self, state: &GrammarState) -> bool {
        !state.point.values.iter().any(|it| matches!(it.1, crate::lex::Value::Sql(_)))
    }

    /// The masks of the lexemes come first, in parallel, and then those of the parser.
    fn warm(&mut self) -> Stepped<()> {
        self.embedded().iter().try_for_each(Embedded::warm)?;
        let mut warming = Warming::default();
        loop {
            meter::next_step()?;
            if !self.pricer().masker.warm(&mut warming)? {
                return Ok(());
            }
        }
    }

    fn memory(&self) -> usize {
        let embedded: usize = self.embedded().iter().map(Embedded::memory).sum();
        self.completer.parser.memory() + self.cache.memory() + embedded
    }

    fn is_outgrown(&self) -> bool {
        self.completer.parser.memory() > MOST_PARSER_BYTES
            || self.embedded().iter().any(Embedded::is_outgrown)
    }
}
