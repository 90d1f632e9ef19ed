//! A regular language over one vocabulary, with the masks of the states visited so far.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tokensieve_automata::Cache;
use tokensieve_limits::{MOST_FORCED_BYTES, PIECE_BYTES, meter};
use tokensieve_vocab::{TokenSet, in_pool};

use crate::automaton::Automaton;
use crate::routes::{Closing, Routes};
use crate::{Regular, RegularState, Result, Sieve};

const CACHE_BYTES: usize = 64 << 20;
/// Warming stops at this many states, whose masks still fit in the cache.
const WARM_STATES: usize = 1024;
/// The masks that each thread builds between two chances to interrupt.
const WARM_BATCH: usize = 8;

/// Masks and moves for one [`Regular`]. Threads may share it.
pub struct RegularIndex {
    sieve: Arc<Sieve>,
    routes: Mutex<Routes>,
    masks: Cache<RegularState, Arc<TokenSet>>,
    start: RegularState,
    /// No state needs more tokens than this to complete its text.
    most_needed: u64,
}

impl RegularIndex {
    /// Fails if the vocabulary can write no text of `language`.
    pub fn new(language: &Regular, sieve: Arc<Sieve>) -> Result<Self> {
        let mut index = Self::of(language.automaton(&sieve)?, sieve);
        if index.routes.get_mut().is_dead_end(index.start)? {
            return Err(language.unspellable(&index.sieve));
        }
        Ok(index)
    }

    /// If the states visited so far take too much memory, an index for new sequences to use instead.
    pub fn renewed(&self) -> Option<Self> {
        let automaton = &self.routes.lock().automaton;
        automaton.is_worn().then(|| Self::of(automaton.renewed(), self.sieve.clone()))
    }

    fn of(automaton: Box<dyn Automaton>, sieve: Arc<Sieve>) -> Self {
        let start = automaton.start();
        let most_needed =
            if automaton.is_always_spelled() { automaton.longest_distance() } else { u64::MAX };
        let routes = Mutex::new(Routes::new(automaton, sieve.clone()));
        Self { sieve, routes, masks: Cache::new(CACHE_BYTES), start, most_needed }
    }

    /// Builds the masks of the states nearest the start, in parallel. Each is a step.
    pub fn warm(&self) -> Result<()> {
        let keys = self.nearest_keys()?;
        let original = self.routes.lock().automaton.copy();
        let idle = Mutex::new(Vec::new());
        let build = |&key: &RegularState| {
            let taken = idle.lock().pop();
            let mut automaton = taken.unwrap_or_else(|| original.copy());
            self.mask(key, || automaton.tokens(key, &self.sieve))?;
            idle.lock().extend((!automaton.is_worn()).then_some(automaton));
            Ok::<_, crate::Error>(())
        };
        for keys in keys.chunks(WARM_BATCH * in_pool(rayon::current_num_threads)) {
            meter::next_step()?;
            let work = meter::left() as usize;
            in_pool(|| keys.par_iter().try_for_each(|key| meter::rationed(work, || build(key))))?;
        }
        Ok(())
    }

    fn nearest_keys(&self) -> Result<Vec<RegularState>> {
        let (mut states, mut seen) = (vec![self.start], FxHashSet::from_iter([self.start]));
        let mut keys = FxHashSet::default();
        for visited in 0..WARM_STATES {
            let Some(&state) = states.get(visited) else { break };
            meter::next_step()?;
            let automaton = &mut self.routes.lock().automaton;
            keys.insert(automaton.representative(state));
            if states.len() < WARM_STATES {
                let successors = automaton.successors(state)?;
                states.extend(successors.into_iter().filter(|&next| seen.insert(next)));
            }
        }
        Ok(keys.into_iter().collect())
    }

    /// Bytes that this index alone holds, roughly.
    pub fn memory(&self) -> usize {
        self.routes.lock().memory() + self.masks.memory()
    }

    /// The state before any text.
    pub fn start(&self) -> RegularState {
        self.start
    }

    /// The state after `bytes`, if the text can still be completed. Each piece of a text that is
    /// longer than any token is a step.
    pub fn advance(&self, state: &RegularState, bytes: &[u8]) -> Result<Option<RegularState>> {
        let (mut state, mut rest) = (*state, bytes);
        while rest.len() > PIECE_BYTES.max(self.sieve.vocab().longest()) {
            let piece;
            (piece, rest) = rest.split_at(PIECE_BYTES);
            let Some(next) = self.routes.lock().automaton.read(state, piece)? else {
                return Ok(None);
            };
            state = next;
            meter::next_step()?;
        }
        let mut routes = self.routes.lock();
        let Some(next) = routes.automaton.read(state, rest)? else { return Ok(None) };
        Ok((!routes.is_dead_end(next)?).then_some(next))
    }

    /// Like [`Self::advance`] within a token, where no run of whole tokens need complete the text.
    pub fn pass(&self, state: &RegularState, byte: u8) -> Result<Option<RegularState>> {
        self.routes.lock().automaton.read(*state, &[byte])
    }

    /// Returns whether a token may not end in `state`, which came from [`Self::pass`].
    pub fn is_dead_end(&self, state: &RegularState) -> Result<bool> {
        self.routes.lock().is_dead_end(*state)
    }

    /// Returns whether the text may end here.
    pub fn is_complete(&self, state: &RegularState) -> bool {
        self.routes.lock().automaton.is_accepting(*state)
    }

    /// Overwrites `mask` with the text tokens that may come next.
    pub fn fill(&self, state: &RegularState, mask: &mut [u32]) -> Result<()> {
        let mut routes = self.routes.lock();
        let key = routes.automaton.representative(*state);
        let tokens = self.mask(key, || routes.automaton.tokens(key, &self.sieve))?;
        let mut dead = Vec::new();
        if !routes.automaton.is_always_spelled() {
            for (next, tokens) in routes.moves(*state, Some(&tokens))?.iter() {
                dead.extend(routes.is_dead_end(*next)?.then(|| tokens.clone()));
            }
        }
        drop(routes);
        tokens.write_to(mask);
        dead.iter().for_each(|tokens| tokens.remove_from(mask));
        Ok(())
    }

    /// The bytes that must come next: the first 64 KiB at most, and as many as one step can find.
    pub fn forced_bytes(&self, state: &RegularState) -> Result<Vec<u8>> {
        let automaton = &mut self.routes.lock().automaton;
        let (mut forced, mut state) = (Vec::new(), *state);
        let mut search = || {
            while forced.len() < MOST_FORCED_BYTES
                && !automaton.is_accepting(state)
                && let Some(byte) = automaton.only_byte(state)?
                && let Some(next) = automaton.read(state, &[byte])?
            {
                forced.push(byte);
                state = next;
            }
            Ok(())
        };
        match search() {
            Err(error) if forced.is_empty() => Err(error),
            _ => Ok(forced),
        }
    }

    /// Looks for a way to complete the text with at most `spare` tokens.
    pub fn closing(&self, state: &RegularState, spare: u32) -> Result<Closing> {
        self.routes.lock().closing(*state, spare)
    }

    /// Like [`Self::closing`] before any text, where it searches harder.
    pub fn first_closing(&self, spare: u32) -> Result<Closing> {
        self.routes.lock().first_closing(spare)
    }

    /// Returns true only if [`Self::closing`] would fit, but costs far less.
    pub fn is_roomy(&self, state: &RegularState, spare: u32) -> Result<bool> {
        Ok(self.most_needed <= spare.into() || self.routes.lock().is_roomy(*state, spare)?)
    }

    /// Like [`Self::fill`], less the tokens after which the text would not close in `spare - 1`
    /// more. Returns whether there were any.
    pub fn fill_within(&self, state: &RegularState, spare: u32, mask: &mut [u32]) -> Result<bool> {
        self.fill(state, mask)?;
        let (spare, mut is_narrowed) = (spare.saturating_sub(1), false);
        if self.most_needed <= spare.into() {
            return Ok(false);
        }
        let mut routes = self.routes.lock();
        if routes.is_roomy_ahead(*state, spare)? {
            return Ok(false);
        }
        let known = self.masks.get(&routes.automaton.representative(*state));
        for (next, tokens) in routes.moves(*state, known.as_deref())?.iter() {
            meter::charge(10)?;
            if !routes.fits(*next, spare)? && !routes.is_dead_end(*next)? {
                tokens.remove_from(mask);
                is_narrowed = true;
            }
        }
        Ok(is_narrowed)
    }

    fn mask(
        &self,
        key: RegularState,
        work_out: impl FnOnce() -> Result<TokenSet>,
    ) -> Result<Arc<TokenSet>> {
        if let Some(tokens) = self.masks.get(&key) {
            return Ok(tokens);
        }
        let tokens = work_out()?;
        let bytes = tokens.memory();
        Ok(self.masks.insert(key, Arc::new(tokens), bytes))
    }
}
