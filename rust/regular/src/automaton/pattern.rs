//! The automaton of a pattern, read through UTF-8.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tokensieve_automata::{Alphabet, CharSet, Class, Lazy, StateId};
use tokensieve_limits::meter::charge;
use tokensieve_vocab::{TokenSet, Utf8, Utf8Step, allowed};

use super::{Automaton, Groups, MOST_MISSING, RegularState, packed, read_each};
use crate::{Origin, Recognizer, Result, Sieve};

/// More tokens than this are worth a table to read them through.
const FEW_TOKENS: usize = 1000;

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
    /// Takes an automaton over spellable characters, whose start is known. `None` if its language is empty.
    pub fn new(started: &Lazy, sieve: &Sieve) -> Result<Option<Self>> {
        charge(started.memory() / 4)?;
        let mut lazy = started.clone();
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
                self.can_finish_char(state)?.then_some(state)
            }
            Utf8Step::Invalid => None,
        })
    }

    fn can_finish_char(&mut self, state: RegularState) -> Result<bool> {
        let (mut low, high) = state.partial.range();
        while low <= high {
            let next = self.lazy.alphabet().ranges_in(low, high).next();
            let Some((_, last, class)) = next else { break };
            charge(4)?;
            if self.lazy.step(StateId(state.node), class)?.is_some() {
                return Ok(true);
            }
            low = last + 1;
        }
        Ok(false)
    }

    /// The way to finish the character under way after which least is left to write.
    fn finish_char(&mut self, state: RegularState) -> Result<Option<(char, StateId)>> {
        let (alphabet, (low, high)) = (self.lazy.alphabet().clone(), state.partial.range());
        let mut ranges: Vec<_> =
            alphabet.ranges_in(low, high).map(|(first, _, class)| (class, first)).collect();
        charge(10 + 4 * ranges.len())?;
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
        let next = charge(3).map_err(Into::into).and_then(|()| self.lazy.step(state, class));
        next.map_err(|error| self.failure = Some(error)).ok()?
    }
}

impl Sieve {
    /// The mask of the text tokens that `lazy` reads from `state`, each from its `origin`.
    pub fn sweep_pattern(
        &self,
        origin: Origin,
        lazy: &mut Lazy,
        state: StateId,
    ) -> std::result::Result<Vec<u32>, tokensieve_automata::Error> {
        let mut stepper = Stepper { lazy, failure: None };
        let words = self.sweep_from(origin, &mut stepper, state, self.vocab().text_mask());
        stepper.failure.map_or(Ok(words), Err)
    }

    /// Most of the tokens of a wide [`Self::sweep_pattern`], by the state that they lead to.
    pub fn common_ends(
        &self,
        origin: Origin,
        lazy: &mut Lazy,
        state: StateId,
    ) -> std::result::Result<Vec<(StateId, TokenSet)>, tokensieve_automata::Error> {
        let mut stepper = Stepper { lazy, failure: None };
        let ends = self.ends_by_length(origin, &mut stepper, state);
        stepper.failure.map_or(Ok(ends), Err)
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
        let (lazy, node) = (&mut self.lazy, StateId(state.node));
        if state.partial.is_boundary() {
            return Ok(TokenSet::from_words(sieve.sweep_pattern(Origin::Start, lazy, node)?));
        }
        let mut stepper = Stepper { lazy, failure: None };
        let words = sieve.sweep_within_char(&mut stepper, node, state.partial);
        stepper.failure.map_or(Ok(()), Err)?;
        Ok(TokenSet::from_words(words))
    }

    fn groups(&mut self, state: RegularState, tokens: &TokenSet, sieve: &Sieve) -> Result<Groups> {
        if !state.partial.is_boundary() || tokens.iter().nth(FEW_TOKENS).is_none() {
            return read_each(self, state, tokens, sieve);
        }
        let mut among = vec![0; sieve.vocab().words()];
        tokens.write_to(&mut among);
        let mut common = sieve.common_ends(Origin::Start, &mut self.lazy, StateId(state.node))?;
        if let Some(next) = self.push(state, b' ')? {
            common.extend(sieve.common_ends(
                Origin::AfterSpace,
                &mut self.lazy,
                StateId(next.node),
            )?);
        }
        common.retain(|(_, tokens)| {
            let is_new = tokens.first_in(&among).is_some();
            tokens.remove_from(&mut among);
            is_new
        });
        let mut stepper = Stepper { lazy: &mut self.lazy, failure: None };
        let (states, ends) = sieve.ends(&mut stepper, StateId(state.node), &among);
        stepper.failure.map_or(Ok(()), Err)?;
        charge(ends.len() + 8 * states.len())?;
        let mut whole = vec![Vec::new(); states.len()];
        let mut groups = FxHashMap::<_, Vec<_>>::default();
        for (token, place) in allowed(&among).zip(ends) {
            let (Some(place), bytes) = (place, sieve.vocab().bytes(token)) else { continue };
            let end = if bytes.is_ascii() { None } else { Utf8::default().read(bytes, |_| {}) };
            match end.filter(|end| !end.is_boundary()) {
                Some(partial) => {
                    let next = RegularState { node: states[place as usize].0, partial };
                    groups.entry(next).or_default().push(token);
                }
                None => whole[place as usize].push(token),
            }
        }
        let whole = states.iter().map(|next| RegularState::at(next.0)).zip(whole);
        let common = common.into_iter().map(|(next, tokens)| (RegularState::at(next.0), tokens));
        Ok(common.chain(packed(whole.chain(groups))).collect())
    }

    fn representative(&mut self, state: RegularState) -> RegularState {
        RegularState { node: self.lazy.clamp_counters(StateId(state.node), self.reach).0, ..state }
    }

    fn only_byte(&mut self, state: RegularState) -> Result<Option<u8>> {
        let mut bytes = 0x80..=0xBF;
        if state.partial.is_boundary() {
            let alphabet = self.lazy.alphabet().clone();
            charge(16 + 2 * alphabet.len())?;
            let (mut sample, mut chars) = ('\0', 0);
            for class in alphabet.classes() {
                if self.lazy.step(StateId(state.node), class)?.is_some() {
                    (sample, chars) = (alphabet.sample(class), chars + alphabet.size(class));
                }
            }
            if chars == 1 {
                return Ok(sample.encode_utf8(&mut [0; 4]).bytes().next());
            }
            bytes = 0..=u8::MAX;
        }
        charge(bytes.len())?;
        let mut found = None;
        for byte in bytes {
            if self.push(state, byte)?.is_some() && found.replace(byte).is_some() {
                return Ok(None);
            }
        }
        Ok(found)
    }

    fn successors(&mut self, state: RegularState) -> Result<Vec<RegularState>> {
        charge(8 + 2 * self.lazy.alphabet().len())?;
        let mut found = Vec::new();
        for class in self.lazy.alphabet().classes() {
            found.extend(
                self.lazy.step(StateId(state.node), class)?.map(|next| RegularState::at(next.0)),
            );
        }
        Ok(found)
    }

    fn completion(&mut self, state: RegularState) -> Result<(Vec<u8>, Option<RegularState>)> {
        let (bytes, state) = self.next_boundary(state)?;
        if !bytes.is_empty() {
            return Ok((bytes, Some(RegularState::at(state.0))));
        }
        if let Some((class, next)) = self.lazy.planned(state)? {
            let bytes = self.written[class.0 as usize].to_string().into_bytes();
            return Ok((bytes, Some(RegularState::at(next.0))));
        }
        let text = self.lazy.shortest(state)?;
        let written = |char| self.written[self.lazy.alphabet().class_of(char).0 as usize];
        Ok((text.chars().map(written).collect::<String>().into_bytes(), None))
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

    fn is_outgrown(&self) -> bool {
        self.lazy.is_worn()
    }
}
