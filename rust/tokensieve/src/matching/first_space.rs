//! The first token of a text whose decoder drops one leading space, as SentencePiece's does.
//!
//! Machines read token bytes as they are, so this one mask is patched by a walk of the tokens that
//! begin with a space.

use tokensieve_regular::{Closing, Machine};
use tokensieve_vocab::{TokenId, TokenTable, allow, forbid};

use super::budget::Budget;
use super::position::fill_text;
use super::workspace::Workspace;
use crate::Error;

/// A text of up to this many tokens is respelled, to see whether it fits or what it needs.
const MOST_RESPELLED: u64 = 1 << 16;

/// The first mask that a workspace last computed. An index's matchers tend to share one budget.
pub(crate) struct FirstMask {
    spare: Option<u32>,
    words: Vec<u32>,
    is_narrowed: bool,
}

/// Returns the text that a first token of these bytes stands for.
pub(crate) fn strip(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b" ").unwrap_or(bytes)
}

/// Fails if no first token can begin a text. A token that is just a space always can.
pub(crate) fn check<M: Machine>(space: &mut Workspace<M>, start: &M::State) -> Result<(), Error> {
    let trie = space.vocab.tokens().trie();
    let has_space = trie.child(trie.root(), b' ').is_some_and(|at| !trie.tokens(at).is_empty());
    if has_space || space.machine.is_complete(start) {
        return Ok(());
    }
    let mut mask = vec![0; space.vocab.tokens().words()];
    fill(space, start, None, &mut mask)?;
    if mask.iter().all(|&word| word == 0) { Err(Error::Unspellable(' ')) } else { Ok(()) }
}

/// Like [`fill_text`], for the first token.
pub(crate) fn fill<M: Machine>(
    space: &mut Workspace<M>,
    start: &M::State,
    budget: Option<&Budget>,
    mask: &mut [u32],
) -> Result<bool, Error> {
    let spare = budget.filter(|budget| budget.is_limit()).map(Budget::spare);
    if let Some(first) = space.first_mask.as_ref().filter(|first| first.spare == spare) {
        mask.copy_from_slice(&first.words);
        return Ok(first.is_narrowed);
    }
    let is_narrowed = compute(space, start, budget, mask)?;
    space.first_mask = Some(FirstMask { spare, words: mask.to_vec(), is_narrowed });
    Ok(is_narrowed)
}

fn compute<M: Machine>(
    space: &mut Workspace<M>,
    start: &M::State,
    budget: Option<&Budget>,
    mask: &mut [u32],
) -> Result<bool, Error> {
    let vocab = space.vocab.clone();
    let trie = vocab.tokens().trie();
    let mut is_narrowed = fill_text(space, start, budget, mask)?;
    let Some(blank) = trie.child(trie.root(), b' ') else { return Ok(is_narrowed) };
    trie.below(blank).iter().for_each(|&token| forbid(mask, token));

    let mut pending = vec![(blank, start.clone())];
    while let Some((node, state)) = pending.pop() {
        let tokens = trie.tokens(node);
        match budget {
            _ if tokens.is_empty() || space.machine.is_dead_end(&state)? => {}
            Some(budget) if budget.spend(space, &state, 1)?.is_none() => {
                is_narrowed = true;
            }
            _ => tokens.iter().for_each(|&token| allow(mask, token)),
        }
        for (byte, child) in trie.children(node) {
            pending.extend(space.machine.pass(&state, byte)?.map(|next| (child, next)));
        }
    }
    Ok(is_narrowed)
}

/// Like the machine's `closing`, with a plan whose first token loses its space.
pub(crate) fn closing<M: Machine>(space: &mut Workspace<M>, spare: u32) -> Result<Closing, Error> {
    let found = match space.machine.first_closing(spare)? {
        Closing::Needs(needed @ ..=MOST_RESPELLED) => space.machine.first_closing(needed as u32)?,
        found => found,
    };
    respelled(space.vocab.tokens(), found, spare)
}

/// Returns the plan `found` as a decoder that drops a first space needs it.
pub(crate) fn respelled(vocab: &TokenTable, found: Closing, spare: u32) -> Result<Closing, Error> {
    let plain = match found {
        Closing::Fits(tokens) if !tokens.is_empty() => tokens,
        other => return Ok(other),
    };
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
