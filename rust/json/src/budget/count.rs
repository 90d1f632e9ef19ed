//! Counts the tokens in the completions of many nearby states, which mostly end alike.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tokensieve_limits::meter;
use tokensieve_vocab::TokenTable;

use crate::Result;
use crate::read::{Mode, Reader, State, Thread};

/// The count of a text that no tokens spell.
pub(super) const NEVER: u64 = u64::MAX / 2;

/// All that the completion after a key or a value depends on: whether it was a key, the parent, the
/// threads and the keys seen.
type SuffixKey<'a> = (bool, usize, &'a [Thread], usize);

/// The end of a completion.
#[derive(Default)]
struct Suffix {
    /// As many of its first bytes as a token can have.
    start: Vec<u8>,
    /// The fewest tokens from each of those bytes on.
    counts: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Counter<'a> {
    suffixes: FxHashMap<SuffixKey<'a>, Rc<Suffix>>,
}

impl<'a> Counter<'a> {
    /// The fewest tokens that spell the completion of `state`, or perhaps [`NEVER`] if it is longer
    /// than `limit` bytes.
    pub fn count(
        &mut self,
        reader: &mut Reader<'a, '_>,
        vocab: &TokenTable,
        mut state: State<'a>,
        limit: usize,
    ) -> Result<u64> {
        let (mut text, mut keys) = (Vec::new(), Vec::new());
        let mut suffix = Rc::new(Suffix { counts: vec![0], ..Suffix::default() });
        while !matches!(state.mode, Mode::Done) {
            if matches!(state.mode, Mode::After | Mode::Colon) && !state.frame.records {
                let key = suffix_key(reader, &state)?;
                if let Some(known) = self.suffixes.get(&key) {
                    suffix = known.clone();
                    break;
                }
                keys.push((key, text.len()));
            }
            let Some(next) = reader.write_on(state, &mut text, limit)? else { return Ok(NEVER) };
            state = next;
        }
        let written = text.len();
        meter::charge(16 + 4 * written + keys.len() * vocab.longest())?;
        text.extend_from_slice(&suffix.start);
        let mut counts = [&vec![NEVER; written], &suffix.counts[..]].concat();
        for at in (0..written).rev() {
            let rests = vocab.trie().prefixes(&text[at..]).map(|(length, _)| counts[at + length]);
            counts[at] = rests.min().map_or(NEVER, |rest| NEVER.min(rest + 1));
        }
        for (key, at) in keys {
            let end = text.len().min(at + vocab.longest());
            let (start, counts) = (text[at..end].to_vec(), counts[at..=end].to_vec());
            self.suffixes.insert(key, Rc::new(Suffix { start, counts }));
        }
        Ok(counts[0])
    }
}

fn suffix_key<'a>(reader: &mut Reader<'a, '_>, state: &State<'a>) -> Result<SuffixKey<'a>> {
    let (frame, mut makes_up_keys) = (state.frame, false);
    for thread in frame.threads {
        makes_up_keys |= reader.solver.rest(thread.progress)?.unsure;
    }
    let parent = frame.parent.map_or(0, |parent| std::ptr::from_ref(parent).addr());
    let seen =
        frame.seen.filter(|_| makes_up_keys).map_or(0, |seen| std::ptr::from_ref(seen).addr());
    Ok((matches!(state.mode, Mode::Colon), parent, frame.threads, seen))
}
