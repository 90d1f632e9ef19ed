//! The automaton of a pattern, read through UTF-8.

use std::ops::RangeInclusive;

use tokensieve_automata::{Alphabet, CharSet, Class, Lazy, StateId};
use tokensieve_vocab::{TokenSet, Utf8, Utf8Step};

use super::{Automaton, MOST_MISSING, RegularState};
use crate::{Recognizer, Result, Sieve};

#[derive(Clone)]
pub(crate) struct Pattern {
    lazy: Lazy,
    start: StateId,
    /// For each class, the member that completions write.
    written: Vec<char>,
    /// The most bytes in any of those.
    widest: u64,
    /// The most characters in any token.
    reach: u32,
    is_always_spelled: bool,
}

impl Pattern {
    /// Takes an automaton over spellable characters. `None` if its language is empty.
    pub fn new(mut lazy: Lazy, sieve: &Sieve) -> Result<Option<Self>> {
        let Some(start) = lazy.start()? else { return Ok(None) };
        let (alphabet, standalone) = (lazy.alphabet(), sieve.standalone());
        let mut written: Vec<char> =
            alphabet.classes().map(|class| alphabet.sample(class)).collect();
        prefer(standalone, alphabet, &mut written);
        let used = || written.iter().filter(|&&char| sieve.spellable().contains(char));
        Ok(Some(Self {
            widest: used().map(|char| char.len_utf8() as u64).max().unwrap_or(1),
            is_always_spelled: sieve.vocab().finishes_chars()
                && used().all(|&char| standalone.contains(char)),
            reach: sieve.vocab().longest() as u32,
            lazy,
            start,
            written,
        }))
    }

    #[inline]
    fn push(&mut self, state: RegularState, byte: u8) -> Result<Option<RegularState>> {
        Ok(match state.partial.push(byte) {
            Utf8Step::Char(char) => {
                let class = self.lazy.alphabet().class_of(char);
                self.lazy.step(StateId(state.node), class)?.map(|next| RegularState::at(next.0))
            }
            Utf8Step::Partial(partial) => {
                let state = RegularState { partial, ..state };
                self.finish_char(state)?.map(|_| state)
            }
            Utf8Step::Invalid => None,
        })
    }

    /// The way to finish the character under way after which least is left to write.
    fn finish_char(&mut self, state: RegularState) -> Result<Option<(char, StateId)>> {
        let (alphabet, (low, high)) = (self.lazy.alphabet().clone(), state.partial.range());
        let mut ranges: Vec<_> =
            alphabet.ranges_in(low, high).map(|(first, _, class)| (class, first)).collect();
        ranges.sort_unstable();
        ranges.dedup_by_key(|range| range.0);
        let mut best = None;
        for (class, first) in ranges {
            if let Some(next) = self.lazy.step(StateId(state.node), class)? {
                let way = char::from_u32(first).map(|char| (char, next));
                let distance = self.lazy.distance(next)?;
                if best.is_none_or(|(least, _)| distance < least) {
                    best = Some((distance, way));
                }
            }
        }
        Ok(best.and_then(|(_, way)| way))
    }

    /// The bytes that finish any character under way, and the state after them.
    fn next_boundary(&mut self, state: RegularState) -> Result<(Vec<u8>, StateId)> {
        let finished = if state.partial.is_boundary() { None } else { self.finish_char(state)? };
        Ok(finished.map_or((Vec::new(), StateId(state.node)), |(char, next)| {
            (
                char.to_string().into_bytes().split_off(char.len_utf8() - state.partial.missing()),
                next,
            )
        }))
    }
}

/// Replaces each class's member by one of `chars`, where it is not one and the class has one.
fn prefer(chars: &CharSet, alphabet: &Alphabet, members: &mut [char]) {
    if members.iter().all(|&member| chars.contains(member)) {
        return;
    }
    for (first, _, class) in
        chars.ranges().iter().flat_map(|&(low, high)| alphabet.ranges_in(low, high))
    {
        let member = &mut members[class.0 as usize];
        if !chars.contains(*member) {
            *member = char::from_u32(first).unwrap_or(*member);
        }
    }
}

/// Steps an automaton for a [`Sieve`], and keeps the first failure for afterwards.
struct Stepper<'a> {
    lazy: &'a mut Lazy,
    failure: Option<tokensieve_automata::Error>,
}

impl Recognizer for Stepper<'_> {
    type State = StateId;

    fn alphabet(&self) -> &Alphabet {
        self.lazy.alphabet()
    }

    #[inline]
    fn step(&mut self, state: StateId, class: Class) -> Option<StateId> {
        if self.failure.is_some() {
            return None;
        }
        self.lazy.step(state, class).map_err(|error| self.failure = Some(error)).ok()?
    }
}

impl Sieve {
    /// The mask of the text tokens that `lazy` reads from `state`, with `partial` under way.
    pub fn sweep_pattern(
        &self,
        lazy: &mut Lazy,
        state: StateId,
        partial: Utf8,
    ) -> std::result::Result<Vec<u32>, tokensieve_automata::Error> {
        let mut stepper = Stepper { lazy, failure: None };
        let words = match partial.is_boundary() {
            true => self.sweep(&mut stepper, state, self.vocab().text_mask()),
            false => self.sweep_within_char(&mut stepper, state, partial),
        };
        stepper.failure.map_or(Ok(words), Err)
    }
}

impl Automaton for Pattern {
    fn start(&self) -> RegularState {
        RegularState::at(self.start.0)
    }

    fn read(&mut self, mut state: RegularState, bytes: &[u8]) -> Result<Option<RegularState>> {
        for &byte in bytes {
            let Some(next) = self.push(state, byte)? else { return Ok(None) };
            state = next;
        }
        Ok(Some(state))
    }

    fn is_accepting(&self, state: RegularState) -> bool {
        state.partial.is_boundary() && self.lazy.is_accepting(StateId(state.node))
    }

    fn tokens(&mut self, state: RegularState, sieve: &Sieve) -> Result<TokenSet> {
        let words = sieve.sweep_pattern(&mut self.lazy, StateId(state.node), state.partial)?;
        Ok(TokenSet::from_words(words))
    }

    fn representative(&mut self, state: RegularState) -> RegularState {
        RegularState { node: self.lazy.horizon(StateId(state.node), self.reach).0, ..state }
    }

    fn only_byte(&mut self, state: RegularState) -> Result<Option<u8>> {
        let mut found = None;
        for byte in 0..=u8::MAX {
            if self.push(state, byte)?.is_some() && found.replace(byte).is_some() {
                return Ok(None);
            }
        }
        Ok(found)
    }

    fn successors(&mut self, state: RegularState) -> Result<Vec<RegularState>> {
        let mut found = Vec::new();
        for class in self.lazy.alphabet().classes() {
            found.extend(
                self.lazy.step(StateId(state.node), class)?.map(|next| RegularState::at(next.0)),
            );
        }
        Ok(found)
    }

    fn completion(&mut self, state: RegularState) -> Result<Vec<u8>> {
        let (mut bytes, state) = self.next_boundary(state)?;
        let text = self.lazy.shortest(state)?;
        let written = |char| self.written[self.lazy.alphabet().class_of(char).0 as usize];
        bytes.extend(text.chars().map(written).collect::<String>().bytes());
        Ok(bytes)
    }

    fn distance(&mut self, state: RegularState) -> Result<RangeInclusive<u64>> {
        let (bytes, state) = self.next_boundary(state)?;
        let chars = self.lazy.distance(state)?;
        let with = |width: u64| chars.saturating_mul(width).saturating_add(bytes.len() as u64);
        Ok(with(1)..=with(self.widest))
    }

    fn longest_distance(&self) -> u64 {
        self.lazy.longest_distance().saturating_mul(self.widest).saturating_add(MOST_MISSING)
    }

    fn is_always_spelled(&self) -> bool {
        self.is_always_spelled
    }

    fn copy(&self) -> Box<dyn Automaton> {
        Box::new(self.clone())
    }

    fn memory(&self) -> usize {
        self.lazy.memory()
    }

    fn renewed(&self, sieve: &Sieve) -> Option<Box<dyn Automaton>> {
        let lazy = self.lazy.is_worn().then(|| self.lazy.unvisited())?.ok()?;
        Some(Box::new(Self::new(lazy, sieve).ok()??))
    }
}
