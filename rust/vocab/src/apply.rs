//! Applies a packed mask to a row of logits.

use std::hint::{black_box, select_unpredictable};

use crate::vectorised;

/// A block with no more banned tokens than this is cheaper to write token by token, which leaves
/// most of its cache lines alone.
const FEW: u32 = 4;

/// This many words that allow everything are skipped with one vector comparison.
const RUN: usize = 8;

/// Writes `fill` over each logit whose token is not allowed, and over columns past the mask.
///
/// ```
/// let mut logits = [1.0, 2.0, 3.0];
/// tokensieve_vocab::apply_mask(&mut logits, &[0b101], f32::NEG_INFINITY);
/// assert_eq!(logits, [1.0, f32::NEG_INFINITY, 3.0]);
/// ```
pub fn apply_mask<T: Copy>(logits: &mut [T], mask: &[u32], fill: T) {
    vectorised(
        #[inline(always)]
        || apply(logits, mask, fill),
    );
}

#[inline(always)]
fn apply<T: Copy>(logits: &mut [T], mask: &[u32], fill: T) {
    let (covered, beyond) = logits.split_at_mut(logits.len().min(mask.len() * 32));
    beyond.fill(fill);
    let (blocks, rest) = covered.as_chunks_mut::<32>();
    for (blocks, words) in blocks.chunks_mut(RUN).zip(mask.chunks(RUN)) {
        if *words == [u32::MAX; RUN] {
            continue;
        }
        for (block, &word) in blocks.iter_mut().zip(words) {
            match word.count_zeros() {
                0..=FEW => ban_each(block, !word, fill),
                32 => *block = [fill; 32],
                _ => blend(block, word, fill),
            }
        }
    }
    if let Some(&word) = mask.get(blocks.len()) {
        ban_each(rest, !word & ((1 << rest.len()) - 1), fill);
    }
}

#[inline(always)]
fn ban_each<T: Copy>(block: &mut [T], mut banned: u32, fill: T) {
    while banned != 0 {
        block[banned.trailing_zeros() as usize] = fill;
        banned &= banned - 1;
    }
}

/// Has no branch, so that the compiler turns it into vector compares and blends.
#[inline(always)]
fn blend<T: Copy>(block: &mut [T; 32], word: u32, fill: T) {
    // If it could see where these came from, it would use masked stores, which are slow on AMD.
    let old = black_box(*block);
    for (lane, logit) in block.iter_mut().enumerate() {
        *logit = select_unpredictable(word & (1 << lane) != 0, old[lane], fill);
    }
}
