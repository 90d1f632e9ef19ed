//! The automaton of the passages of a source, read through UTF-8.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_automata::{Passage, Passages};
use tokensieve_limits::meter::{charge, spend};
use tokensieve_vocab::{TokenId, TokenSet, Utf8, Utf8Step};

use super::{Automaton, MOST_MISSING, RegularState};
use crate::passages::{descend, utf8};
use crate::{PassageWalk, Result, Sieve};

/// States are never forgotten, so an automaton is replaced once it has this many.
const WORN_STATES: usize = 1 << 19;
const STATE_BYTES: usize = 64;

/// The bytes of `char` that are still to come after `partial`.
fn rest_of(char: char, partial: Utf8) -> Vec<u8> {
    let (bytes, length) = utf8(char);
    bytes[if partial.is_boundary() { 0 } else { length - partial.missing() }..length].to_vec()
}

#[derive(Clone)]
pub(crate) struct Quote {
    passages: Arc<Passages>,
    /// The passages at which a read has ended, the start first, each with its distance if known.
    states: Vec<(Passage, Option<u32>)>,
    numbers: FxHashMap<Passage, u32>,
    /// The most bytes in a character.
    widest: u64,
    is_always_spelled: bool,
}

impl Quote {
    /// That of the passages of `min..=max` characters that can be spelled, if there are any.
    pub fn new(
        passages: &Arc<Passages>,
        min: u32,
        max: u32,
        sieve: &Sieve,
    ) -> Result<Option<Self>> {
        let passages = passages.within(|char| sieve.spellable().contains(char))?;
        let Some(start) = passages.start(min, max) else { return Ok(None) };
        Ok(Some(Self {
            states: vec![(start, None)],
            numbers: FxHashMap::from_iter([(start, 0)]),
            widest: passages.chars().max().map_or(1, |char| char.len_utf8() as u64),
            is_always_spelled: sieve.vocab().finishes_chars()
                && passages.chars().all(|char| sieve.standalone().contains(char)),
            passages,
        }))
    }

    fn passage(&self, state: RegularState) -> Passage {
        self.states[state.node as usize].0
    }

    fn state(&mut self, passage: Passage) -> RegularState {
        spend(8);
        RegularState::at(*self.numbers.entry(passage).or_insert_with(|| {
            self.states.push((passage, None));
            self.states.len() as u32 - 1
        }))
    }

    /// The characters that may come next, or finish the one under way.
    fn steps(&self, state: RegularState) -> impl Iterator<Item = (char, Passage)> {
        self.passages.steps_in(self.passage(state), state.partial.range())
    }

    /// The bytes that best finish any character under way, and the passage after them.
    fn next_boundary(&self, state: RegularState) -> (Vec<u8>, Passage) {
        let ways = (!state.partial.is_boundary()).then(|| self.steps(state)).into_iter().flatten();
        match ways.min_by_key(|&(_, next)| self.passages.distance(next)) {
            Some((char, next)) => (rest_of(char, state.partial), next),
            None => (Vec::new(), self.passage(state)),
        }
    }
}

impl Automaton for Quote {
    fn start(&self) -> RegularState {
        RegularState::at(0)
    }

    fn read(&mut self, state: RegularState, bytes: &[u8]) -> Result<Option<RegularState>> {
        let (mut passage, mut partial) = (self.passage(state), state.partial);
        for &byte in bytes {
            (passage, partial) = match partial.push(byte) {
                Utf8Step::Char(char) => match self.passages.step(passage, char) {
                    Some(next) => (next, Utf8::default()),
                    None => return Ok(None),
                },
                Utf8Step::Partial(partial) => (passage, partial),
                Utf8Step::Invalid => return Ok(None),
            };
        }
        let is_live = partial.is_boundary()
            || self.passages.steps_in(passage, partial.range()).next().is_some();
        charge(0)?;
        Ok(is_live.then(|| RegularState { partial, ..self.state(passage) }))
    }

    fn is_accepting(&self, state: RegularState) -> bool {
        state.partial.is_boundary() && self.passages.is_accepting(self.passage(state))
    }

    fn tokens(&mut self, state: RegularState, sieve: &Sieve) -> Result<TokenSet> {
        let (trie, mut found) = (sieve.vocab().trie(), Vec::<TokenId>::with_capacity(16));
        let walk = PassageWalk { passages: &self.passages, trie, is_escaped: false };
        let mut take = |node| found.extend_from_slice(trie.tokens(node));
        if state.partial.is_boundary() {
            walk.visit(trie.root(), self.passage(state), |node, _| take(node));
        } else {
            for (char, next) in self.steps(state) {
                if let Some(end) =
                    descend(trie, trie.root(), &rest_of(char, state.partial), &mut take)
                {
                    walk.visit(end, next, |node, _| take(node));
                }
            }
        }
        charge(0)?;
        Ok(TokenSet::from_ids(found))
    }

    fn representative(&mut self, state: RegularState) -> RegularState {
        state
    }

    fn only_byte(&mut self, state: RegularState) -> Result<Option<u8>> {
        charge(8)?;
        let mut bytes = self.steps(state).map(|(char, _)| rest_of(char, state.partial)[0]);
        Ok(bytes.next().filter(|&first| bytes.all(|byte| byte == first)))
    }

    fn successors(&mut self, state: RegularState) -> Result<Vec<RegularState>> {
        charge(8)?;
        let steps = Vec::from_iter(self.steps(state));
        Ok(steps.into_iter().map(|(_, next)| self.state(next)).collect())
    }

    fn completion(&mut self, state: RegularState) -> Result<(Vec<u8>, Option<RegularState>)> {
        let (mut bytes, passage) = self.next_boundary(state);
        bytes.extend(self.passages.shortest(passage).into_bytes());
        charge(0)?;
        Ok((bytes, None))
    }

    fn distance(&mut self, state: RegularState) -> Result<RangeInclusive<u64>> {
        let chars = if state.partial.is_boundary() {
            let (passage, known) = &mut self.states[state.node as usize];
            *known.get_or_insert_with(|| self.passages.distance(*passage))
        } else {
            self.passages.distance(self.next_boundary(state).1)
        };
        let with = |width| u64::from(chars) * width + state.partial.missing() as u64;
        Ok(with(1)..=with(self.widest))
    }

    fn longest_distance(&self) -> u64 {
        self.distance_ahead(self.start()).unwrap_or(u64::MAX)
    }

    fn distance_ahead(&self, state: RegularState) -> Option<u64> {
        let chars = self.passages.distance_ahead(self.passage(state));
        Some(u64::from(chars) * self.widest + MOST_MISSING)
    }

    fn is_always_spelled(&self) -> bool {
        self.is_always_spelled
    }

    fn copy(&self) -> Box<dyn Automaton> {
        Box::new(self.clone())
    }

    fn memory(&self) -> usize {
        self.passages.memory() + STATE_BYTES * self.states.len()
    }

    fn is_outgrown(&self) -> bool {
        self.states.len() > WORN_STATES
    }
}
