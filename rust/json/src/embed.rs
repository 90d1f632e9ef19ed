//! What a grammar needs in order to have a JSON value as one of its terminals.

use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, Trie};

use crate::read::{Mode, State};
use crate::{Error, JsonLanguage, JsonState, Result};

/// What must be closed before a value can end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Nesting {
    /// The open arrays and objects, up to some limit.
    pub containers: usize,
    /// Whether a key or a string is open.
    pub is_in_string: bool,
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

    /// The lengths of the proper prefixes of `bytes` that complete the value.
    pub fn ends_within(&self, bytes: &[u8]) -> Result<Vec<usize>, Error> {
        Ok(self.explore(|mut reader, mut state| {
            let mut ends = Vec::new();
            for (length, &byte) in (1..bytes.len()).zip(bytes) {
                let Some(next) = reader.step(&state, byte)? else { break };
                ends.extend(reader.is_complete(&next).then_some(length));
                state = next;
            }
            Ok(ends)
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
