//! A regular language over one vocabulary, with the masks of the states visited so far.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tokensieve_automata::Cache;
use tokensieve_limits::meter::{self, Allowance};
use tokensieve_limits::{MOST_FORCED_BYTES, PIECE_BYTES};
use tokensieve_vocab::{TokenSet, in_pool, pool_threads};

use crate::automaton::Automaton;
use crate::routes::Routes;
use crate::{Closing, Error, Likeness, Machine, Regular, RegularState, Result, Sieve, Stepped};

const CACHE_BYTES: usize = 64 << 20;
/// Warming stops at this many states, whose masks still fit in the cache.
const WARM_STATES: usize = 1024;
/// The masks that each thread builds between two chances to interrupt.
const WARM_BATCH: usize = 8;

/// The [`Machine`] of one [`Regular`].
pub struct RegularMachine {
    sieve: Arc<Sieve>,
    routes: Routes,
    masks: Cache<RegularState, Arc<TokenSet>>,
    /// No state needs more tokens than this to complete its text.
    most_needed: u64,
}

impl RegularMachine {
    /// Fails if the vocabulary can write no text of `language`.
    pub fn new(language: &Regular, sieve: Arc<Sieve>) -> Result<Self> {
        let automaton = language.automaton(&sieve)?;
        let most_needed =
            if automaton.is_always_spelled() { automaton.longest_distance() } else { u64::MAX };
        let mut routes = Routes::new(automaton, sieve.clone());
        if routes.is_dead_end(routes.automaton.start())? {
            return Err(language.unspellable(&sieve));
        }
        let masks = Cache::new(CACHE_BYTES);
        if language.passages().is_some() {
            // Every quote needs this mask, which costs more than all its others.
            tokens_at(routes.automaton.start(), &mut *routes.automaton, &sieve, &masks)?;
        }
        Ok(Self { sieve, routes, masks, most_needed })
    }

    /// The representatives of the states nearest the start.
    fn nearest(&mut self) -> Result<Vec<RegularState>> {
        let (mut states, automaton) = (vec![self.start()], &mut self.routes.automaton);
        let (mut seen, mut found) = (FxHashSet::from_iter([states[0]]), FxHashSet::default());
        for visited in 0..WARM_STATES {
            let Some(&state) = states.get(visited) else { break };
            meter::next_step()?;
            found.insert(automaton.representative(state));
            if states.len() < WARM_STATES {
                let successors = automaton.successors(state)?;
                states.extend(successors.into_iter().filter(|&next| seen.insert(next)));
            }
        }
        Ok(found.into_iter().collect())
    }
}

/// The tokens that `automaton` reads from a representative `state`, which `masks` may know.
fn tokens_at(
    state: RegularState,
    automaton: &mut dyn Automaton,
    sieve: &Sieve,
    masks: &Cache<RegularState, Arc<TokenSet>>,
) -> Result<Arc<TokenSet>> {
    if let Some(tokens) = masks.get(&state) {
        return Ok(tokens);
    }
    let tokens = automaton.tokens(state, sieve)?;
    let bytes = tokens.memory();
    Ok(masks.insert(state, Arc::new(tokens), bytes))
}

impl Machine for RegularMachine {
    type State = RegularState;

    fn start(&self) -> RegularState {
        self.routes.automaton.start()
    }

    fn is_complete(&self, state: &RegularState) -> bool {
        self.routes.automaton.is_accepting(*state)
    }

    fn advance(
        &mut self,
        &(mut state): &RegularState,
        mut bytes: &[u8],
        _: bool,
    ) -> Stepped<Option<RegularState>> {
        while bytes.len() > PIECE_BYTES.max(self.sieve.vocab().longest()) {
            let (piece, rest) = bytes.split_at(PIECE_BYTES);
            let Some(next) = self.routes.automaton.read(state, piece)? else { return Ok(None) };
            (state, bytes) = (next, rest);
            meter::next_step().map_err(Error::from)?;
        }
        let Some(next) = self.routes.automaton.read(state, bytes)? else { return Ok(None) };
        Ok((!self.routes.is_dead_end(next)?).then_some(next))
    }

    fn pass(&mut self, state: &RegularState, byte: u8) -> Stepped<Option<RegularState>> {
        Ok(self.routes.automaton.read(*state, &[byte])?)
    }

    fn is_dead_end(&mut self, state: &RegularState) -> Stepped<bool> {
        Ok(self.routes.is_dead_end(*state)?)
    }

    fn fill(&mut self, &state: &RegularState, mask: &mut [u32]) -> Stepped<()> {
        let Self { routes, sieve, masks, .. } = self;
        let alike = routes.automaton.representative(state);
        let tokens = tokens_at(alike, &mut *routes.automaton, sieve, masks)?;
        tokens.write_to(mask);
        if !routes.automaton.is_always_spelled() {
            for (next, tokens) in routes.moves(state, Some(&tokens))?.iter() {
                if routes.is_dead_end(*next)? {
                    tokens.remove_from(mask);
                }
            }
        }
        Ok(())
    }

    fn forced_bytes(&mut self, &(mut state): &RegularState) -> Stepped<Vec<u8>> {
        let (automaton, mut forced) = (&mut self.routes.automaton, Vec::new());
        let mut search = || -> Stepped<()> {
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

    fn closing(&mut self, state: &RegularState, spare: u32) -> Stepped<Closing> {
        Ok(self.routes.closing(*state, spare)?)
    }

    fn first_closing(&mut self, spare: u32) -> Stepped<Closing> {
        Ok(self.routes.first_closing(spare)?)
    }

    fn is_roomy(&mut self, state: &RegularState, spare: u32) -> Stepped<bool> {
        Ok(self.most_needed <= spare.into() || self.routes.is_roomy(*state, spare)?)
    }

    fn fill_within(&mut self, state: &RegularState, spare: u32, mask: &mut [u32]) -> Stepped<bool> {
        self.fill(state, mask)?;
        let (routes, spare, mut is_narrowed) = (&mut self.routes, spare.saturating_sub(1), false);
        if self.most_needed <= spare.into() || routes.is_roomy_ahead(*state, spare)? {
            return Ok(false);
        }
        let known = self.masks.get(&routes.automaton.representative(*state));
        for (next, tokens) in routes.moves(*state, known.as_deref())?.iter() {
            meter::charge(10).map_err(Error::from)?;
            if !routes.fits(*next, spare)? && !routes.is_dead_end(*next)? {
                tokens.remove_from(mask);
                is_narrowed = true;
            }
        }
        Ok(is_narrowed)
    }

    fn likeness(&mut self, state: &RegularState, mut key: &mut dyn Hasher) -> Stepped<Likeness> {
        state.hash(&mut key);
        Ok(Likeness::Future)
    }

    /// Each thread of the pool sweeps with a copy of the automaton.
    fn warm(&mut self) -> Stepped<()> {
        let (states, idle) = (self.nearest()?, Mutex::new(Vec::new()));
        let build = |&state: &RegularState| -> Result<()> {
            let taken = idle.lock().pop();
            let mut automaton = taken.unwrap_or_else(|| self.routes.automaton.copy());
            tokens_at(state, &mut *automaton, &self.sieve, &self.masks)?;
            idle.lock().extend((!automaton.is_outgrown()).then_some(automaton));
            Ok(())
        };
        for states in states.chunks(WARM_BATCH * pool_threads()) {
            meter::next_step().map_err(Error::from)?;
            let allowance = Allowance::of_caller();
            in_pool(|| states.par_iter().try_for_each(|state| allowance.run(|| build(state))))?;
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        self.routes.memory() + self.masks.memory()
    }

    fn is_outgrown(&self) -> bool {
        self.routes.automaton.is_outgrown()
    }
}
