//! Packed sets of tokens.
//!
//! Invariant: token `t` is bit `t % 32` of word `t / 32`, and bits past the vocabulary stay zero,
//! so padding logits are never sampled.

use crate::vectorised;

/// A position in the vocabulary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TokenId(pub u32);

/// Sets the bit of `token`, which must lie inside `mask`.
#[inline]
pub fn allow(mask: &mut [u32], TokenId(token): TokenId) {
    mask[token as usize / 32] |= 1 << (token % 32);
}

/// Clears the bit of `token`, which must lie inside `mask`.
#[inline]
pub fn forbid(mask: &mut [u32], TokenId(token): TokenId) {
    mask[token as usize / 32] &= !(1 << (token % 32));
}

/// Returns whether the bit of `token` is set. Tokens past the mask are not allowed.
#[inline]
pub fn allows(mask: &[u32], TokenId(token): TokenId) -> bool {
    mask.get(token as usize / 32).is_some_and(|bits| (bits >> (token % 32)) & 1 == 1)
}

/// The tokens whose bits are set, in increasing order.
#[inline]
pub fn allowed(mask: &[u32]) -> impl Iterator<Item = TokenId> + '_ {
    let (mut next_word, mut bits) = (0, 0u32);
    std::iter::from_fn(move || {
        while bits == 0 {
            while mask
                .get(next_word..next_word + 8)
                .is_some_and(|run| run.iter().fold(0, |all, word| all | word) == 0)
            {
                next_word += 8;
            }
            bits = *mask.get(next_word)?;
            next_word += 1;
        }
        let token = (next_word as u32 - 1) * 32 + bits.trailing_zeros();
        bits &= bits - 1;
        Some(TokenId(token))
    })
}

/// The number of tokens in `mask`.
pub fn count(mask: &[u32]) -> usize {
    // Narrow sums vectorise twice as well, and a mask has fewer than 2³² bits.
    vectorised(
        #[inline(always)]
        || {
            let mut sum = 0u32;
            for word in mask {
                sum = sum.wrapping_add(word.count_ones());
            }
            sum as usize
        },
    )
}

/// `memcpy` takes a third longer where the two are aligned differently, as a caller's mask often is.
#[inline]
fn copy_words(from: &[u32], to: &mut [u32]) {
    let (unaligned, to) = to.split_at_mut(to.as_ptr().align_offset(32).min(to.len()));
    unaligned.copy_from_slice(&from[..unaligned.len()]);
    // The compiler would turn a plain copy back into `memcpy`.
    let (from, all) = (&from[unaligned.len()..], std::hint::black_box(u32::MAX));
    vectorised(
        #[inline(always)]
        || to.iter_mut().zip(from).for_each(|(word, bits)| *word = bits & all),
    );
}

/// Setting one bit costs about as much as copying this many words.
const WORDS_PER_LISTED_TOKEN: usize = 4;
/// A mask puts more tokens than this in order faster than sorting does.
const MOST_SORTED: usize = 200;

/// An immutable set of tokens: a list when it is small, and a mask otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TokenSet {
    /// Sorted. Empty unless `words` is.
    listed: Box<[TokenId]>,
    /// The last is not zero.
    words: Box<[u32]>,
    len: usize,
}

impl TokenSet {
    /// The tokens of a mask.
    pub fn from_words(mut words: Vec<u32>) -> Self {
        while words.last_chunk() == Some(&[0; 16]) {
            words.truncate(words.len() - 16);
        }
        words.truncate(words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1));
        let len = count(&words);
        if len * WORDS_PER_LISTED_TOKEN > words.len() {
            return Self { listed: Box::default(), words: words.into(), len };
        }
        let mut listed = Vec::with_capacity(len);
        listed.extend(allowed(&words).take(len));
        Self { listed: listed.into(), words: Box::default(), len }
    }

    /// The given tokens, in any order and perhaps repeated.
    pub fn from_ids(ids: impl IntoIterator<Item = TokenId>) -> Self {
        let mut listed: Vec<_> = ids.into_iter().collect();
        let words = listed.iter().max().map_or(0, |last| last.0 as usize / 32 + 1);
        if listed.len() > MOST_SORTED.min(words / WORDS_PER_LISTED_TOKEN) {
            let mut mask = vec![0; words];
            listed.iter().for_each(|&token| allow(&mut mask, token));
            return Self::from_words(mask);
        }
        listed.sort_unstable();
        listed.dedup();
        Self { len: listed.len(), listed: listed.into(), words: Box::default() }
    }

    /// Overwrites `mask`, which may be longer than the set's own words.
    #[inline]
    pub fn write_to(&self, mask: &mut [u32]) {
        let (copied, rest) = mask.split_at_mut(self.words.len());
        copy_words(&self.words, copied);
        rest.fill(0);
        self.listed.iter().for_each(|&token| allow(mask, token));
    }

    /// Allows the set's tokens in `mask`.
    #[inline]
    pub fn add_to(&self, mask: &mut [u32]) {
        if !self.words.is_empty() {
            vectorised(
                #[inline(always)]
                || mask.iter_mut().zip(&self.words).for_each(|(word, bits)| *word |= bits),
            );
        }
        self.listed.iter().for_each(|&token| allow(mask, token));
    }

    /// Forbids the set's tokens in `mask`.
    #[inline]
    pub fn remove_from(&self, mask: &mut [u32]) {
        mask.iter_mut().zip(&self.words).for_each(|(word, bits)| *word &= !bits);
        self.listed.iter().for_each(|&token| forbid(mask, token));
    }

    /// Returns whether `token` is in the set.
    #[inline]
    pub fn contains(&self, token: TokenId) -> bool {
        allows(&self.words, token) || self.listed.binary_search(&token).is_ok()
    }

    /// The first of its tokens that `mask` allows.
    pub fn first_in(&self, mask: &[u32]) -> Option<TokenId> {
        let mut both = (0..).zip(self.words.iter().zip(mask).map(|(bits, word)| bits & word));
        let found = both.find(|&(_, bits)| bits != 0);
        let found = found.map(|(word, bits)| TokenId(32 * word + bits.trailing_zeros()));
        found.or_else(|| self.listed.iter().copied().find(|&token| allows(mask, token)))
    }

    /// The tokens in increasing order.
    pub fn iter(&self) -> impl Iterator<Item = TokenId> + '_ {
        self.listed.iter().copied().chain(allowed(&self.words))
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether the set has no token.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that the set occupies.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.listed) + size_of_val(&*self.words)
    }
}
