//! Finds tokens that complete a text.
//!
//! With a real vocabulary they spell the text's completion. A toy one may lack a digit, or have
//! only `": "` with its space, so other ways on are searched, those nearest the end first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenTable};

use crate::Result;
use crate::read::{Reader, State};

/// The tokens that one search may try.
const MOST_TRIED: usize = 20_000;

impl<'a> Reader<'a, '_> {
    /// Tokens that complete the text, if some are found among completions of up to `limit` bytes.
    pub fn route(
        &mut self,
        vocab: &TokenTable,
        state: State<'a>,
        limit: usize,
    ) -> Result<Option<Vec<TokenId>>> {
        let Some(text) = self.completion(state, limit)? else { return Ok(None) };
        meter::charge(4 * text.len())?;
        if let Some(tokens) = vocab.fewest_tokens(&text) {
            return Ok(Some(tokens));
        }
        let mut queue = BinaryHeap::from([Reverse((text.len(), 0))]);
        let (mut seen, mut found) =
            (FxHashSet::from_iter([(text, state.gap)]), vec![(state, Vec::new())]);
        for _ in 0..MOST_TRIED / vocab.listed() {
            let Some(Reverse((_, nearest))) = queue.pop() else { break };
            for (token, bytes) in vocab.text_tokens() {
                let Some(next) = self.read(found[nearest].0, bytes)? else { continue };
                let Some(text) = self.completion(next, limit)? else { continue };
                let path = [&found[nearest].1[..], &[token]].concat();
                if let Some(rest) = vocab.fewest_tokens(&text) {
                    return Ok(Some([path, rest].concat()));
                }
                let length = text.len();
                if seen.insert((text, next.gap)) {
                    queue.push(Reverse((length, found.len())));
                    found.push((next, path));
                }
            }
        }
        Ok(None)
    }
}
