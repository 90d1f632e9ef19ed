//! What a grammar needs in order to have a JSON value as one of its terminals.

use std::hash::{Hash, Hasher};

use tokensieve_limits::meter;
use tokensieve_regular::Likeness;
use tokensieve_vocab::{TokenId, Trie};

use crate::read::{Mode, Reader, State};
use crate::{Error, JsonLanguage, JsonState, Result};

/// What must be closed before a value can end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Nesting {
    /// The open arrays and objects, up to some limit.
    pub containers: usize,
    /// Whether a key or a string is open.
    pub is_in_string: bool,
}

/// How the texts of a language start.
#[derive(Clone, Copy)]
pub struct Opening {
    /// A bit for each first byte.
    pub bytes: u128,
    /// The operations that it took to show that there are texts.
    pub work: usize,
}

/// Reads many texts from one state, each from where it parts from the one before.
pub struct Walker<'a, 's> {
    reader: Reader<'a, 's>,
    /// The bytes that were taken last, and the state before them and after each.
    bytes: Vec<u8>,
    states: Vec<State<'a>>,
}

/// What becomes of a text.
pub enum Walked {
    /// The value can be completed after it.
    Inside,
    /// So many of its bytes are taken, and no more.
    Until(usize),
}

impl Walker<'_, '_> {
    pub fn read(&mut self, text: &[u8]) -> Result<Walked, Error> {
        let shared = self.bytes.iter().zip(text).take_while(|(a, b)| a == b).count();
        self.bytes.truncate(shared);
        self.states.truncate(shared + 1);
        meter::charge(4 + 4 * (text.len() - shared))?;
        for (at, &byte) in text.iter().enumerate().skip(shared) {
            let Some(next) = self.reader.step(&self.states[at], byte)? else {
                return Ok(Walked::Until(at));
            };
            self.bytes.push(byte);
            self.states.push(next);
        }
        let is_viable = self.reader.read(self.states[text.len()], &[])?.is_some();
        Ok(if is_viable { Walked::Inside } else { Walked::Until(text.len()) })
    }

    /// The lengths of the prefixes of the last text that complete the value.
    pub fn ends(&self) -> impl Iterator<Item = usize> {
        (1..self.states.len()).filter(|&length| self.reader.is_complete(&self.states[length]))
    }
}

impl Nesting {
    pub(crate) fn of(state: &State, most: usize) -> Self {
        let parents = std::iter::successors(state.frame.parent, |frame| frame.parent);
        Self {
            containers: parents.take(most).count(),
            is_in_string: matches!(state.mode, Mode::String(_)),
        }
    }
}

impl JsonLanguage {
    /// The state before any text, with no vocabulary in view, unless the language is empty.
    pub fn start(&self) -> Result<Option<JsonState>, Error> {
        Ok(self.solve(None)?)
    }
}

impl JsonState {
    /// The state after `bytes`, if the text can then still be completed.
    pub fn read(&self, bytes: &[u8]) -> Result<Option<Self>, Error> {
        Ok(self.advance(bytes)?)
    }

    /// A bit for each byte that may come first, from the start.
    pub fn first_bytes(&self) -> Result<u128, Error> {
        Ok(self.explore(|mut reader, state| {
            b"{[\"-0123456789tfn \t\n\r".iter().try_fold(0, |bits, &byte| {
                Ok(bits | u128::from(reader.read(state, &[byte])?.is_some()) << byte)
            })
        })?)
    }

    /// As [`Machine::likeness`](tokensieve_regular::Machine::likeness). Only the points in one string
    /// share keys.
    pub fn likeness(&self, mut key: &mut dyn Hasher) -> Result<Likeness, Error> {
        Ok(self.explore(|mut reader, state| {
            let Mode::String(quoted) = state.mode else { return Ok(Likeness::Unknown) };
            let seen = quoted.seen.map(|seen| std::ptr::from_ref(seen).addr());
            (state.frame.serial(), quoted.is_key, quoted.decoder, seen).hash(&mut key);
            quoted.candidates.len().hash(&mut key);
            for candidate in quoted.candidates {
                let words =
                    (!candidate.words.is_empty()).then_some((candidate.words, quoted.depth));
                (candidate.thread, words, candidate.text).hash(&mut key);
            }
            // Later keys must differ from an unnamed one, and later items from a unique one.
            let is_unnamed = quoted.is_key && quoted.candidates.iter().any(|it| it.text.is_some());
            Ok(match is_unnamed || state.frame.records {
                false => Likeness::Future,
                true if reader.bound(&state)?.unsure => Likeness::Unknown,
                true => Likeness::Ending,
            })
        })?)
    }

    /// Lends a [`Walker`] from here. `work` may use no other state of this value.
    pub fn walk<T>(&self, work: impl FnOnce(&mut Walker) -> T) -> Result<T, Error> {
        Ok(self.explore(|reader, state| {
            Ok(work(&mut Walker { reader, bytes: Vec::new(), states: vec![state] }))
        })?)
    }

    /// Adds to `tokens` those whose bytes in `heads` complete the value.
    pub fn endings(&self, heads: &Trie, tokens: &mut Vec<TokenId>) -> Result<(), Error> {
        if heads.nodes() == 1 {
            return Ok(());
        }
        Ok(self.explore(|mut reader, state| {
            let mut pending = vec![(heads.root(), state)];
            while let Some((node, state)) = pending.pop() {
                if !heads.tokens(node).is_empty() && reader.is_complete(&state) {
                    tokens.extend(heads.tokens(node));
                }
                for (byte, child) in heads.children(node) {
                    meter::charge(2)?;
                    pending.extend(reader.step(&state, byte)?.map(|next| (child, next)));
                }
            }
            Ok(())
        })?)
    }
}
