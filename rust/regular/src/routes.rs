//! Runs of tokens that complete a text: whether there is one, and whether one is short enough.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::Cache;
use tokensieve_limits::meter::{self, charge};
use tokensieve_vocab::{TokenId, TokenSet};

use crate::automaton::{Automaton, MOST_MISSING, RegularState};
use crate::suffixes::{Suffix, Suffixes};
use crate::{Closing, Result, Sieve};

const CACHE_BYTES: usize = 32 << 20;
/// A completion is written out up to this length even if it cannot fit, to say what it needs.
const REPORTED_BYTES: u64 = 1 << 16;
/// With more than a state for this many tokens within reach, it is quicker to read the tokens.
const TOKENS_PER_SURVEYED_STATE: usize = 32;

/// The tokens that a state takes, by the state that they lead to.
pub(crate) type Moves = Arc<[(RegularState, TokenSet)]>;

/// Some tokens, and then a completion that can be spelled.
struct Route {
    lead: Vec<TokenId>,
    rest: Suffix,
    tokens: u64,
}

/// An automaton, with what is known of the routes through it.
pub(crate) struct Routes {
    pub automaton: Box<dyn Automaton>,
    sieve: Arc<Sieve>,
    moves: Cache<RegularState, Moves>,
    /// The length of a state's route, or `None` at a dead end.
    costs: FxHashMap<RegularState, Option<u64>>,
    suffixes: Suffixes,
    completions: FxHashMap<RegularState, Suffix>,
}

impl Routes {
    pub fn new(automaton: Box<dyn Automaton>, sieve: Arc<Sieve>) -> Self {
        let (costs, suffixes, completions) = Default::default();
        Self { automaton, sieve, moves: Cache::new(CACHE_BYTES), costs, suffixes, completions }
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        let notes = 32 * self.costs.len() + 16 * self.completions.len();
        self.automaton.memory() + self.moves.memory() + self.suffixes.memory() + notes
    }

    /// It sweeps for the tokens of `state`, unless they are `known`.
    pub fn moves(&mut self, state: RegularState, known: Option<&TokenSet>) -> Result<Moves> {
        if let Some(moves) = self.moves.get(&state) {
            return Ok(moves);
        }
        let swept;
        let tokens = match known {
            Some(tokens) => tokens,
            None => {
                swept = self.automaton.tokens(state, &self.sieve)?;
                &swept
            }
        };
        let groups = self.automaton.groups(state, tokens, &self.sieve)?;
        charge(32 * groups.len())?;
        let moves = Moves::from(groups);
        let bytes = moves.iter().map(|(_, tokens)| tokens.memory()).sum();
        Ok(self.moves.insert(state, moves, bytes))
    }

    /// Returns whether no run of tokens completes the text.
    pub fn is_dead_end(&mut self, state: RegularState) -> Result<bool> {
        Ok(!self.automaton.is_always_spelled() && self.cost(state)?.is_none())
    }

    /// Returns true only if the route from `state` has at most `spare` tokens. It writes nothing.
    pub fn is_roomy(&mut self, state: RegularState, spare: u32) -> Result<bool> {
        Ok(self.automaton.is_always_spelled()
            && *self.automaton.distance(state)?.end() <= spare.into())
    }

    /// Returns true only if [`Self::is_roomy`] holds after every token. It reads no token.
    pub fn is_roomy_ahead(&mut self, state: RegularState, spare: u32) -> Result<bool> {
        if let Some(bytes) = self.automaton.distance_ahead(state) {
            return Ok(self.automaton.is_always_spelled() && bytes <= spare.into());
        }
        let Some(spare) = spare.checked_sub(MOST_MISSING as u32) else { return Ok(false) };
        let most = self.sieve.vocab().size() / TOKENS_PER_SURVEYED_STATE + 16;
        let (mut level, mut seen) = (vec![state], FxHashSet::from_iter([state]));
        let reserve = meter::left() / 4 * 3;
        for _ in 0..=self.sieve.vocab().longest() {
            for state in std::mem::take(&mut level) {
                if seen.len() > most || meter::left() < reserve || !self.is_roomy(state, spare)? {
                    return Ok(false);
                }
                let successors = self.automaton.successors(state)?;
                charge(8 + 2 * successors.len())?;
                level.extend(successors.into_iter().filter(|&next| seen.insert(next)));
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
        let route = match *distance.start() {
            bytes if bytes <= self.most_bytes(spare) => self.route(state, u64::MAX)?,
            ..=REPORTED_BYTES => self.optional_route(state, u64::MAX),
            _ => None,
        };
        Ok(match route {
            Some(route) if route.tokens <= spare.into() => Closing::Fits(self.tokens(route)),
            Some(route) => Closing::Needs(route.tokens),
            None => Closing::Needs((*distance.end()).max(u64::from(spare) + 1)),
        })
    }

    /// Like [`Self::closing`] at the start. Before a whole budget is refused, other texts than the
    /// shortest are worth a search.
    pub fn first_closing(&mut self, spare: u32) -> Result<Closing> {
        let start = self.automaton.start();
        let found = self.closing(start, spare)?;
        if matches!(found, Closing::Needs(_))
            && *self.automaton.distance(start)?.start() <= self.most_bytes(spare)
            && let Some(route) = self.optional_route(start, spare.into())
        {
            return Ok(Closing::Fits(self.tokens(route)));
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
        let cost = self.route(state, u64::MAX)?.map(|route| route.tokens);
        self.costs.insert(state, cost);
        Ok(cost)
    }

    fn tokens(&self, mut route: Route) -> Vec<TokenId> {
        meter::spend(route.tokens as usize);
        route.lead.extend(self.suffixes.tokens(route.rest));
        route.lead
    }

    fn completion(&mut self, state: RegularState) -> Result<Suffix> {
        let (mut pieces, mut next, mut rest) = (Vec::new(), Some(state), Suffix::default());
        while let Some(state) = next {
            if let Some(&known) = self.completions.get(&state) {
                rest = known;
                break;
            }
            charge(20)?;
            let (bytes, after) = self.automaton.completion(state)?;
            pieces.push((state, bytes));
            next = after;
        }
        for (state, bytes) in pieces.into_iter().rev() {
            rest = self.suffixes.prepend(&bytes, rest, self.sieve.vocab().trie())?;
            self.completions.insert(state, rest);
        }
        Ok(rest)
    }

    /// Like [`Self::route`], but it gives up before it has used all the step's work.
    fn optional_route(&mut self, start: RegularState, most: u64) -> Option<Route> {
        meter::rationed((meter::left() / 4 * 3) as usize, || self.route(start, most)).ok()?
    }

    /// Searches, token by token, for the nearest state whose completion can be spelled within `most`
    /// tokens in all. With an ordinary vocabulary and no limit, that is `start` itself.
    fn route(&mut self, start: RegularState, most: u64) -> Result<Option<Route>> {
        if self.suffixes.memory() > CACHE_BYTES {
            (self.suffixes, self.completions) = Default::default();
        }
        let mut arrivals = FxHashMap::from_iter([(start, None)]);
        let mut queue = VecDeque::from([(start, 0)]);
        while let Some((state, depth)) = queue.pop_front() {
            charge(30)?;
            let rest = self.completion(state)?;
            let tokens = self.suffixes.count(rest).map(|count| depth + u64::from(count));
            if let Some(tokens) = tokens.filter(|&tokens| tokens <= most) {
                let back = std::iter::successors(arrivals[&state], |(from, _)| arrivals[from]);
                let mut lead: Vec<TokenId> = back.map(|(_, token)| token).collect();
                lead.reverse();
                return Ok(Some(Route { lead, rest, tokens }));
            }
            let moves = if depth < most { self.moves(state, None)? } else { Moves::default() };
            charge(12 * moves.len())?;
            for (next, tokens) in moves.iter() {
                if self.costs.get(next) != Some(&None)
                    && let Entry::Vacant(arrival) = arrivals.entry(*next)
                {
                    arrival.insert(tokens.iter().next().map(|token| (state, token)));
                    queue.push_back((*next, depth + 1));
                }
            }
        }
        if most == u64::MAX {
            self.costs.extend(arrivals.into_keys().map(|state| (state, None)));
        }
        Ok(None)
    }
}
