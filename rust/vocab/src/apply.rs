//! Applies a packed mask to a row of logits.

use std::hint::select_unpredictable;

/// Writes `fill` over each logit whose token is not allowed, and over columns past the mask.
///
/// ```
/// let mut logits = [1.0, 2.0, 3.0];
/// tokensieve_vocab::apply_mask(&mut logits, &[0b101], f32::NEG_INFINITY);
/// assert_eq!(logits, [1.0, f32::NEG_INFINITY, 3.0]);
/// ```
pub fn apply_mask<T: Copy>(logits: &mut [T], mask: &[u32], fill: T) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2, which is all that the function requires.
        return unsafe { apply_with_avx2(logits, mask, fill) };
    }
    apply(logits, mask, fill);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn apply_with_avx2<T: Copy>(logits: &mut [T], mask: &[u32], fill: T) {
    apply(logits, mask, fill);
}

#[inline(always)]
fn apply<T: Copy>(logits: &mut [T], mask: &[u32], fill: T) {
    let (covered, beyond) = logits.split_at_mut(logits.len().min(mask.len() * 32));
    beyond.fill(fill);
    let (blocks, rest) = covered.as_chunks_mut::<32>();
    for (block, &word) in blocks.iter_mut().zip(mask) {
        match word {
            u32::MAX => {}
            0 => *block = [fill; 32],
            _ => blend(block, word, fill),
        }
    }
    if let Some(&word) = mask.get(blocks.len()) {
        blend(rest, word, fill);
    }
}

/// Has no branch, so that the compiler turns it into vector compares and blends.
#[inline(always)]
fn blend<T: Copy>(block: &mut [T], word: u32, fill: T) {
    for (lane, logit) in block.iter_mut().enumerate() {
        *logit = select_unpredictable(word & (1 << lane) != 0, *logit, fill);
    }
}
