//! The first token of a text whose decoder drops one leading space, as SentencePiece's does.
//!
//! Machines read token bytes as they are, so this one mask is patched by a walk of the tokens that
//! begin with a space.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_regular::Closing;
use tokensieve_vocab::{TokenId, TokenTable, allow, forbid};

use super::budget::Budget;
use super::index::Program;
use super::machine::State;
use super::position::fill_text;
use crate::Error;

/// A text of up to this many tokens is respelled, to see whether it fits or what it needs.
const MOST_RESPELLED: u64 = 1 << 16;

/// The first mask that an index last computed. Its matchers tend to share one budget.
#[derive(Default)]
pub(crate) struct FirstMasks(Mutex<Option<Arc<FirstMask>>>);

struct FirstMask {
    spare: Option<u32>,
    words: Vec<u32>,
    is_narrowed: bool,
}

/// Returns the text that a first token of these bytes stands for.
pub(crate) fn strip(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b" ").unwrap_or(bytes)
}

/// Fails if no first token can begin a text. A token that is just a space always can.
pub(crate) fn check(index: &Program, start: &State) -> Result<(), Error> {
    let trie = index.tokens().trie();
    let has_space = trie.child(trie.root(), b' ').is_some_and(|at| !trie.tokens(at).is_empty());
    if has_space || index.machine.is_complete(start) {
        return Ok(());
    }
    let mut mask = vec![0; index.tokens().words()];
    fill(index, start, None, &mut mask)?;
    if mask.iter().all(|&word| word == 0) { Err(Error::Unspellable(' ')) } else { Ok(()) }
}

/// Like [`fill_text`], for the first token.
pub(crate) fn fill(
    index: &Program,
    start: &State,
    budget: Option<&Budget>,
    mask: &mut [u32],
) -> Result<bool, Error> {
    let spare = budget.filter(|budget| budget.is_limit()).map(Budget::spare);
    let cached = index.first_masks.0.lock().clone().filter(|first| first.spare == spare);
    if let Some(first) = cached {
        mask.copy_from_slice(&first.words);
        return Ok(first.is_narrowed);
    }
    let is_narrowed = compute(index, start, budget, mask)?;
    let first = FirstMask { spare, words: mask.to_vec(), is_narrowed };
    *index.first_masks.0.lock() = Some(Arc::new(first));
    Ok(is_narrowed)
}

fn compute(
    index: &Program,
    start: &State,
    budget: Option<&Budget>,
    mask: &mut [u32],
) -> Result<bool, Error> {
    let (machine, trie) = (&index.machine, index.tokens().trie());
    let mut is_narrowed = fill_text(index, start, budget, mask)?;
    let Some(space) = trie.child(trie.root(), b' ') else { return Ok(is_narrowed) };
    trie.below(space).iter().for_each(|&token| forbid(mask, token));

    let mut pending = vec![(space, start.clone())];
    while let Some((node, state)) = pending.pop() {
        let tokens = trie.tokens(node);
        match budget {
            _ if tokens.is_empty() || machine.is_dead_end(&state)? => {}
            Some(budget) if budget.spend(index, &state, 1)?.is_none() => {
                is_narrowed = true;
            }
            _ => tokens.iter().for_each(|&token| allow(mask, token)),
        }
        for (byte, child) in trie.children(node) {
            pending.extend(machine.pass(&state, byte)?.map(|next| (child, next)));
        }
    }
    Ok(is_narrowed)
}

/// Like the machine's `closing`, with a plan whose first token loses its space.
pub(crate) fn closing(index: &Program, start: &State, spare: u32) -> Result<Closing, Error> {
    let found = match index.machine.first_closing(start, spare)? {
        Closing::Needs(needed @ ..=MOST_RESPELLED) => {
            index.machine.first_closing(start, needed as u32)?
        }
        found => found,
    };
    respelled(index, found, spare)
}

/// Returns the plan `found` as a decoder that drops a first space needs it.
pub(crate) fn respelled(index: &Program, found: Closing, spare: u32) -> Result<Closing, Error> {
    let plain = match found {
        Closing::Fits(tokens) if !tokens.is_empty() => tokens,
        other => return Ok(other),
    };
    let vocab = index.tokens();
    let (first, rest) =
        plain.split_at(plain.iter().take_while(|&&token| vocab.is_text(token)).count());
    let text: Vec<u8> = first.iter().flat_map(|&token| vocab.bytes(token)).copied().collect();
    let spaced = spell_with_space(vocab, &text).map(|first| [&first, rest].concat());
    let spellings = (!text.starts_with(b" ")).then_some(plain).into_iter().chain(spaced);
    match spellings.min_by_key(Vec::len) {
        Some(tokens) if tokens.len() <= spare as usize => Ok(Closing::Fits(tokens)),
        Some(tokens) => Ok(Closing::Needs(tokens.len() as u64)),
        None => Err(Error::Unspellable(' ')),
    }
}

/// Returns the fewest tokens that spell a space, to be dropped, and then `text`.
pub(crate) fn spell_with_space(vocab: &TokenTable, text: &[u8]) -> Option<Vec<TokenId>> {
    vocab.fewest_tokens(&[b" ", text].concat())
}
