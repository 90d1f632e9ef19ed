//! Automata that read bytes: for patterns, for lists of options, and for the passages of a source.
//!
//! Invariant: every state that an automaton returns can be completed with spellable characters.

mod choice;
mod pattern;
mod quote;

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tokensieve_limits::meter::charge;
use tokensieve_vocab::{TokenId, TokenSet, Utf8};

pub(crate) use choice::Options;
pub(crate) use pattern::Pattern;
pub(crate) use quote::Quote;

use crate::{Result, Sieve};

/// The most bytes that a character under way can still need.
pub(crate) const MOST_MISSING: u64 = 3;

/// A text that can still be completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegularState {
    node: u32,
    partial: Utf8,
}

impl RegularState {
    fn at(node: u32) -> Self {
        Self { node, partial: Utf8::default() }
    }
}

/// Tokens, by the state that they lead to. A state may have several sets.
pub(crate) type Groups = Vec<(RegularState, TokenSet)>;

fn packed(lists: impl IntoIterator<Item = (RegularState, Vec<TokenId>)>) -> Groups {
    let lists = lists.into_iter().filter(|(_, tokens)| !tokens.is_empty());
    lists.map(|(next, tokens)| (next, TokenSet::from_ids(tokens))).collect()
}

fn read_each<A: Automaton + ?Sized>(
    automaton: &mut A,
    state: RegularState,
    tokens: &TokenSet,
    sieve: &Sieve,
) -> Result<Groups> {
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for token in tokens.iter() {
        let bytes = sieve.vocab().bytes(token);
        charge(4 + bytes.len() / 2)?;
        if let Some(next) = automaton.read(state, bytes)? {
            groups.entry(next).or_default().push(token);
        }
    }
    Ok(packed(groups))
}

pub(crate) trait Automaton: Send + Sync {
    fn start(&self) -> RegularState;

    fn read(&mut self, state: RegularState, bytes: &[u8]) -> Result<Option<RegularState>>;

    fn is_accepting(&self, state: RegularState) -> bool;

    /// The text tokens that [`Self::read`] takes.
    fn tokens(&mut self, state: RegularState, sieve: &Sieve) -> Result<TokenSet>;

    /// Divides `tokens` by the state that they lead to.
    fn groups(&mut self, state: RegularState, tokens: &TokenSet, sieve: &Sieve) -> Result<Groups> {
        read_each(self, state, tokens, sieve)
    }

    /// A state with the same [`Self::tokens`], which many states may share.
    fn representative(&mut self, state: RegularState) -> RegularState;

    /// The next byte, if only one can come.
    fn only_byte(&mut self, state: RegularState) -> Result<Option<u8>>;

    /// The states that are one step on, by a byte or a whole character.
    fn successors(&mut self, state: RegularState) -> Result<Vec<RegularState>>;

    /// A short way to complete the text: these bytes, and then the completion of any state given.
    fn completion(&mut self, state: RegularState) -> Result<(Vec<u8>, Option<RegularState>)>;

    /// Bounds on the length in bytes of [`Self::completion`], which cost less than writing it.
    fn distance(&mut self, state: RegularState) -> Result<RangeInclusive<u64>>;

    /// A bound on [`Self::distance`] over all states.
    fn longest_distance(&self) -> u64;

    /// The same over the states that `state` leads to, if they are too many to be worth a visit.
    fn distance_ahead(&self, _state: RegularState) -> Option<u64> {
        None
    }

    /// Whether tokens can write every completion one character at a time. If not, a state may be
    /// a dead end for tokens, though not for characters.
    fn is_always_spelled(&self) -> bool;

    /// An automaton in which the states made so far mean the same.
    fn copy(&self) -> Box<dyn Automaton>;

    /// Bytes held, roughly.
    fn memory(&self) -> usize;

    /// Whether its states have come to take too much memory.
    fn is_outgrown(&self) -> bool {
        false
    }
}
