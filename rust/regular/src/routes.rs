//! Runs of tokens that complete a text: whether there is one, and whether one is short enough.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::Cache;
use tokensieve_vocab::{TokenId, TokenSet};

use crate::automaton::{Automaton, MOST_MISSING, RegularState};
use crate::{Result, Sieve};

const CACHE_BYTES: usize = 32 << 20;
/// A completion is written out up to this length even if it cannot fit, to say what it needs.
const REPORTED_BYTES: u64 = 1 << 16;
/// The tokens that one search for a route may try.
const SEARCH_FUEL: usize = 1 << 20;
/// Visiting a state costs about as much as trying this many tokens.
const STATE_FUEL: usize = 64;
/// With more than a state for this many tokens within reach, it is quicker to read the tokens.
const TOKENS_PER_SURVEYED_STATE: usize = 32;

/// Whether a text can be completed within some number of tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closing {
    /// These tokens complete it.
    Fits(Vec<TokenId>),
    /// No way was found; this many tokens should do.
    Needs(u64),
}

/// The tokens that a state takes, by the state that they lead to.
pub(crate) type Moves = Arc<[(RegularState, TokenSet)]>;

enum Route {
    Found(Vec<TokenId>),
    Impossible,
    /// The search ran out of fuel.
    Unknown,
}

/// An automaton, with what is known of the routes through it.
pub(crate) struct Routes {
    pub automaton: Box<dyn Automaton>,
    sieve: Arc<Sieve>,
    moves: Cache<RegularState, Moves>,
    /// The length of a state's route, or `None` at a dead end. `u64::MAX` if it is unknown.
    costs: FxHashMap<RegularState, Option<u64>>,
}

impl Routes {
    pub fn new(automaton: Box<dyn Automaton>, sieve: Arc<Sieve>) -> Self {
        Self { automaton, sieve, moves: Cache::new(CACHE_BYTES), costs: FxHashMap::default() }
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        self.automaton.memory() + self.moves.memory() + 32 * self.costs.len()
    }

    pub fn moves(&mut self, state: RegularState) -> Result<Moves> {
        if let Some(moves) = self.moves.get(&state) {
            return Ok(moves);
        }
        let vocab = self.sieve.vocab();
        let mut groups = FxHashMap::<_, Vec<_>>::default();
        for token in self.automaton.tokens(state, &self.sieve)?.iter() {
            if let Some(next) = self.automaton.read(state, vocab.bytes(token))? {
                groups.entry(next).or_default().push(token);
            }
        }
        let packed = |(next, tokens)| (next, TokenSet::from_ids(tokens));
        let moves: Moves = groups.into_iter().map(packed).collect();
        let bytes = moves.iter().map(|(_, tokens)| tokens.memory()).sum();
        Ok(self.moves.insert(state, moves, bytes))
    }

    /// Returns true only if no run of tokens completes the text.
    pub fn is_dead_end(&mut self, state: RegularState) -> Result<bool> {
        if self.automaton.is_always_spelled()
            || *self.automaton.distance(state)?.start() > REPORTED_BYTES
        {
            return Ok(false);
        }
        Ok(self.cost(state)?.is_none())
    }

    /// Returns true only if the route from `state` has at most `spare` tokens. It writes nothing.
    pub fn is_roomy(&mut self, state: RegularState, spare: u32) -> Result<bool> {
        Ok(self.automaton.is_always_spelled()
            && *self.automaton.distance(state)?.end() <= spare.into())
    }

    /// Returns true only if [`Self::is_roomy`] holds after every token. It reads no token.
    pub fn is_roomy_ahead(&mut self, state: RegularState, spare: u32) -> Result<bool> {
        let Some(spare) = spare.checked_sub(MOST_MISSING as u32) else { return Ok(false) };
        let most = self.sieve.vocab().size() / TOKENS_PER_SURVEYED_STATE + 16;
        let (mut level, mut seen) = (vec![state], FxHashSet::from_iter([state]));
        for _ in 0..=self.sieve.vocab().longest() {
            for state in std::mem::take(&mut level) {
                if seen.len() > most || !self.is_roomy(state, spare)? {
                    return Ok(false);
                }
                level.extend(
                    self.automaton.successors(state)?.into_iter().filter(|&next| seen.insert(next)),
                );
            }
        }
        Ok(true)
    }

    /// Returns whether [`Self::closing`] would fit.
    pub fn fits(&mut self, state: RegularState, spare: u32) -> Result<bool> {
        if self.is_roomy(state, spare)? {
            return Ok(true);
        }

        let is_near = *self.automaton.distance(state)?.start() <= self.most_bytes(spare);
        Ok(is_near && self.cost(state)?.is_some_and(|cost| cost <= spare.into()))
    }

    pub fn closing(&mut self, state: RegularState, spare: u32) -> Result<Closing> {
        let distance = self.automaton.distance(state)?;
        if *distance.start() <= self.most_bytes(spare).max(REPORTED_BYTES)
            && let Route::Found(tokens) = self.route(state, usize::MAX)?
        {
            let needed = tokens.len() as u64;
            return Ok(if needed <= spare.into() {
                Closing::Fits(tokens)
            } else {
                Closing::Needs(needed)
            });
        }
        Ok(Closing::Needs((*distance.end()).max(u64::from(spare) + 1)))
    }

    /// Like [`Self::closing`] at the start. Before a whole budget is refused, other texts than the
    /// shortest are worth a search.
    pub fn first_closing(&mut self, spare: u32) -> Result<Closing> {
        let start = self.automaton.start();
        let found = self.closing(start, spare)?;
        if matches!(found, Closing::Needs(_))
            && *self.automaton.distance(start)?.start() <= self.most_bytes(spare)
            && let Route::Found(tokens) = self.route(start, spare as usize)?
        {
            return Ok(Closing::Fits(tokens));
        }
        Ok(found)
    }

    fn most_bytes(&self, tokens: u32) -> u64 {
        u64::from(tokens) * self.sieve.vocab().longest() as u64
    }

    fn cost(&mut self, state: RegularState) -> Result<Option<u64>> {
        if let Some(&cost) = self.costs.get(&state) {
            return Ok(cost);
        }
        let cost = match self.route(state, usize::MAX)? {
            Route::Found(tokens) => Some(tokens.len() as u64),
            Route::Impossible => None,
            Route::Unknown => Some(u64::MAX),
        };
        self.costs.insert(state, cost);
        Ok(cost)
    }

    /// Searches, token by token, for the nearest state whose completion can be spelled within `most`
    /// tokens in all. With an ordinary vocabulary and no limit, that is `start` itself.
    fn route(&mut self, start: RegularState, most: usize) -> Result<Route> {
        let mut arrivals = FxHashMap::from_iter([(start, None)]);
        let (mut queue, mut fuel) = (VecDeque::from([(start, 0)]), SEARCH_FUEL);
        while let Some((state, depth)) = queue.pop_front() {
            let text = self.automaton.completion(state)?;
            let rest = self.sieve.vocab().fewest_tokens(&text);
            if let Some(rest) = rest.filter(|rest| depth + rest.len() <= most) {
                let back = std::iter::successors(arrivals[&state], |(from, _)| arrivals[from]);
                let mut tokens: Vec<TokenId> = back.map(|(_, token)| token).collect();
                tokens.reverse();
                tokens.extend(rest);
                return Ok(Route::Found(tokens));
            }
            let moves = if depth < most { self.moves(state)? } else { Moves::default() };
            let tried: usize = moves.iter().map(|(_, tokens)| tokens.len()).sum();
            let Some(left) = fuel.checked_sub(tried + text.len() + STATE_FUEL) else {
                return Ok(Route::Unknown);
            };
            fuel = left;
            for (next, tokens) in moves.iter() {
                if self.costs.get(next) != Some(&None)
                    && let Entry::Vacant(arrival) = arrivals.entry(*next)
                {
                    arrival.insert(tokens.iter().next().map(|token| (state, token)));
                    queue.push_back((*next, depth + 1));
                }
            }
        }
        if most == usize::MAX {
            self.costs.extend(arrivals.into_keys().map(|state| (state, None)));
        }
        Ok(Route::Impossible)
    }
}
