//! The vocabulary: each token's bytes and role, and the tables derived from them.
//!
//! Invariant: end, special and empty tokens, and ids past the last token, are not text. They are in
//! no table, so no walk can allow them.

use std::fmt;

use crate::bytes::TokenBytes;
use crate::lengths::Lengths;
use crate::spelling::Spelling;
use crate::{TokenId, Trie, allow, allowed, allows, forbid, in_pool};

const MAX_SIZE: usize = 1 << 24;
const MAX_BYTES: usize = 1 << 28;
/// Below this many tokens, starting threads costs more than it saves.
const PARALLEL_FROM: usize = 4096;

/// A list of tokens that cannot be a vocabulary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VocabError {
    /// There is no token at all.
    #[error("the vocabulary has no tokens")]
    Empty,
    /// The logits are narrower than the list of tokens.
    #[error("size is {size}, but the vocabulary has {tokens} tokens")]
    SizeTooSmall {
        /// The width given for the logits.
        size: usize,
        /// The number of tokens.
        tokens: usize,
    },
    /// The logits are wider than the limit.
    #[error("size is {0}, but a vocabulary holds at most {MAX_SIZE} ids")]
    SizeTooLarge(usize),
    /// The tokens together are longer than the limit.
    #[error("the tokens hold {0} bytes, but a vocabulary holds at most {MAX_BYTES}")]
    TooManyBytes(usize),
    /// An end or special id has no logit.
    #[error("{role} token id {id} is out of range for a vocabulary of size {size}")]
    IdOutOfRange {
        /// Which list holds the id.
        role: &'static str,
        /// The id.
        id: u32,
        /// The width of the logits.
        size: usize,
    },
}

/// The tokens of a model.
pub struct TokenTable {
    bytes: TokenBytes,
    size: usize,
    eos: Vec<TokenId>,
    text: Vec<u32>,
    longest: usize,
    trie: Trie,
    lengths: Lengths,
    spelling: Spelling,
}

impl TokenTable {
    /// Prepares `tokens`, indexed by id, for logits that are `size` wide.
    pub fn new(
        tokens: &[&[u8]],
        eos: &[u32],
        special: &[u32],
        size: usize,
    ) -> Result<Self, VocabError> {
        check(tokens, eos, special, size)?;
        let mut text = vec![0; size.div_ceil(32)];
        for (id, _) in (0..).zip(tokens).filter(|(_, bytes)| !bytes.is_empty()) {
            allow(&mut text, TokenId(id));
        }
        eos.iter().chain(special).for_each(|&id| forbid(&mut text, TokenId(id)));
        let (trie, spelling, lengths) = tables(tokens, &text);

        let mut seen = std::collections::HashSet::new();
        Ok(Self {
            bytes: TokenBytes::new(tokens),
            size,
            eos: eos.iter().copied().filter(|&id| seen.insert(id)).map(TokenId).collect(),
            longest: allowed(&text).map(|token| tokens[token.0 as usize].len()).max().unwrap_or(0),
            text,
            trie,
            lengths,
            spelling,
        })
    }

    /// The width of the logits.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The number of tokens that were listed; ids from it up to `size` are padding.
    pub fn listed(&self) -> usize {
        self.bytes.count()
    }

    /// The number of `u32` words in a mask.
    #[inline]
    pub fn words(&self) -> usize {
        self.text.len()
    }

    /// The bytes of `token`, special or not. Empty for an id past the last token.
    #[inline]
    pub fn bytes(&self, token: TokenId) -> &[u8] {
        self.bytes.of(token)
    }

    /// Returns whether `token` writes text.
    #[inline]
    pub fn is_text(&self, token: TokenId) -> bool {
        allows(&self.text, token)
    }

    /// The mask of all text tokens.
    #[inline]
    pub fn text_mask(&self) -> &[u32] {
        &self.text
    }

    /// The end tokens, in the order given and without repeats.
    #[inline]
    pub fn eos(&self) -> &[TokenId] {
        &self.eos
    }

    /// The text tokens with their bytes, in increasing order.
    pub fn text_tokens(&self) -> impl Iterator<Item = (TokenId, &[u8])> {
        allowed(&self.text).map(|token| (token, self.bytes(token)))
    }

    /// The trie of the text tokens.
    #[inline]
    pub fn trie(&self) -> &Trie {
        &self.trie
    }

    /// The length in bytes of the longest text token.
    #[inline]
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// The greatest length in characters, as `at_most` counts them, of any token.
    #[inline]
    pub fn longest_chars(&self) -> u32 {
        self.lengths.longest()
    }

    /// The length of `token` as `at_most` counts it, or `None` if it is in no such mask.
    #[inline]
    pub fn chars(&self, token: TokenId) -> Option<u32> {
        self.lengths.of(token)
    }

    /// The mask of the text tokens that are UTF-8 from a character boundary and hold at most
    /// `chars` characters. A token may end in mid-character, which counts as one.
    #[inline]
    pub fn at_most(&self, chars: u32) -> &[u32] {
        self.lengths.at_most(chars)
    }

    /// The characters that tokens can supply, by a run of tokens or inside one, as sorted ranges.
    pub fn spellable(&self) -> &[(char, char)] {
        &self.spelling.spellable
    }

    /// Spellable characters that can be written with no other character attached.
    pub fn standalone(&self) -> &[(char, char)] {
        &self.spelling.standalone
    }

    /// Returns whether a character that a token leaves unfinished can surely be finished in every
    /// way, with no other character attached.
    pub fn finishes_chars(&self) -> bool {
        self.spelling.finishes_chars
    }

    /// A shortest run of tokens that spells `text`, if any does.
    pub fn fewest_tokens(&self, text: &[u8]) -> Option<Vec<TokenId>> {
        // Per offset: the tokens that the rest takes, and the first of them. Ties go to the longer.
        let mut best = vec![None; text.len() + 1];
        best[text.len()] = Some((0u32, TokenId(0)));
        for at in (0..text.len()).rev() {
            for (length, token) in self.trie.prefixes(&text[at..]) {
                let Some((rest, _)) = best[at + length] else { continue };
                if best[at].is_none_or(|(count, _)| rest < count) {
                    best[at] = Some((rest + 1, token));
                }
            }
        }
        let mut tokens = Vec::with_capacity(best[0]?.0 as usize);
        let mut at = 0;
        while at < text.len() {
            let (_, token) = best[at]?;
            tokens.push(token);
            at += self.bytes(token).len();
        }
        Some(tokens)
    }

    /// Takes the longest token that fits, again and again. It stops early where none does, so the
    /// tokens spell a prefix of `text`.
    pub fn longest_match(&self, mut text: &[u8]) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        while let Some((length, token)) = self.trie.prefixes(text).last() {
            tokens.push(token);
            text = &text[length..];
        }
        tokens
    }
}

impl fmt::Debug for TokenTable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("TokenTable");
        fields.field("size", &self.size).field("eos", &self.eos).finish_non_exhaustive()
    }
}

fn check(tokens: &[&[u8]], eos: &[u32], special: &[u32], size: usize) -> Result<(), VocabError> {
    if tokens.is_empty() {
        return Err(VocabError::Empty);
    }
    if size < tokens.len() {
        return Err(VocabError::SizeTooSmall { size, tokens: tokens.len() });
    }
    if size > MAX_SIZE {
        return Err(VocabError::SizeTooLarge(size));
    }
    let total = tokens.iter().fold(0usize, |total, bytes| total.saturating_add(bytes.len()));
    if total > MAX_BYTES {
        return Err(VocabError::TooManyBytes(total));
    }
    for (role, ids) in [("end", eos), ("special", special)] {
        if let Some(&id) = ids.iter().find(|&&id| id as usize >= size) {
            return Err(VocabError::IdOutOfRange { role, id, size });
        }
    }
    Ok(())
}

fn tables(tokens: &[&[u8]], text: &[u32]) -> (Trie, Spelling, Lengths) {
    let texts: Vec<&[u8]> = (0..)
        .zip(tokens)
        .map(|(id, &bytes)| if allows(text, TokenId(id)) { bytes } else { &[] })
        .collect();
    let entries = || allowed(text).map(|token| (token, texts[token.0 as usize]));
    let with_spelling = |trie| (Spelling::new(&trie, &texts), trie);
    let lengths = || Lengths::new(&texts, text.len());
    let ((spelling, trie), lengths) = if tokens.len() < PARALLEL_FROM {
        (with_spelling(Trie::new(entries())), lengths())
    } else {
        let trie = || with_spelling(Trie::in_parallel(entries(), texts.len()));
        in_pool(|| rayon::join(trie, lengths))
    };
    (trie, spelling, lengths)
}
