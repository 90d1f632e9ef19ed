//! Masks of the tokens up to each length in characters.

use std::sync::OnceLock;

use crate::{TokenId, Utf8, allow};

/// Masks for this many distinct lengths are built at once. Real vocabularies have fewer; the rest
/// wait until they are asked for, so that memory does not grow with lengths times tokens.
const EAGER: usize = 160;

#[derive(Debug)]
pub(crate) struct Lengths {
    /// Per token; zero for one that is not text, or not UTF-8 from a character boundary.
    chars: Vec<u32>,
    /// The distinct values of `chars` and zero, in increasing order.
    levels: Vec<u32>,
    masks: Vec<OnceLock<Vec<u32>>>,
    words: usize,
}

impl Lengths {
    pub(crate) fn new(texts: &[&[u8]], words: usize) -> Self {
        let chars: Vec<u32> = texts.iter().map(|bytes| count_chars(bytes).unwrap_or(0)).collect();
        let mut by_length: Vec<_> =
            (0..chars.len() as u32).filter(|&token| chars[token as usize] > 0).collect();
        by_length.sort_unstable_by_key(|&token| chars[token as usize]);

        let mut mask = vec![0; words];
        let (mut levels, mut masks) = (vec![0], vec![OnceLock::from(mask.clone())]);
        for run in by_length.chunk_by(|&a, &b| chars[a as usize] == chars[b as usize]) {
            run.iter().for_each(|&token| allow(&mut mask, TokenId(token)));
            levels.push(chars[run[0] as usize]);
            masks.push(if masks.len() < EAGER { mask.clone().into() } else { OnceLock::new() });
        }
        Self { chars, levels, masks, words }
    }

    pub(crate) fn of(&self, token: TokenId) -> Option<u32> {
        self.chars.get(token.0 as usize).copied().filter(|&chars| chars > 0)
    }

    pub(crate) fn longest(&self) -> u32 {
        self.levels[self.levels.len() - 1]
    }

    #[inline]
    pub(crate) fn at_most(&self, limit: u32) -> &[u32] {
        let level = self.levels.partition_point(|&chars| chars <= limit) - 1;
        self.masks[level].get_or_init(|| {
            let mut mask = vec![0; self.words];
            for (token, _) in (0..).zip(&self.chars).filter(|(_, n)| (1..=limit).contains(n)) {
                allow(&mut mask, TokenId(token));
            }
            mask
        })
    }
}

fn count_chars(bytes: &[u8]) -> Option<u32> {
    if bytes.is_ascii() {
        return Some(bytes.len() as u32);
    }
    let mut chars = 0;
    let end = Utf8::default().read(bytes, |_| chars += 1)?;
    Some(chars + u32::from(!end.is_boundary()))
}
