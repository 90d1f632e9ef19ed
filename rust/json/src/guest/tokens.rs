//! The vocabulary that guests have.

use super::Guest;
use crate::JsonTables;

const LEAST_INFLATION: u64 = 3;

impl JsonTables {
    /// The tokens of the vocabulary that guests need.
    ///
    /// A guest must know just the characters that can be written in a string, where a line feed
    /// takes a backslash and an `n`. The tokens keep their ids, and each ASCII character gets one.
    /// A token with many escapes is left out, so that a guest's count of tokens bounds the string's.
    pub fn guest_tokens(&self) -> Vec<Vec<u8>> {
        let (vocab, chars, inflation) = (self.vocab(), self.chars(), self.inflation());
        let is_writable = |byte: &u8| !byte.is_ascii() || chars.contains(char::from(*byte));
        let is_light = |text: &[u8]| {
            !text.iter().any(is_escaped) || inflation.is_none_or(|most| self.spelt(text) <= most)
        };
        let lacking = (0..0x80).filter(is_writable).map(|byte| vec![byte]);
        let lacking = lacking.filter(|text| vocab.fewest_tokens(text).is_none());
        let mut tokens = vec![Vec::new(); vocab.listed()];
        for (token, bytes) in vocab.text_tokens() {
            if bytes.iter().all(is_writable) && is_light(bytes) {
                tokens[token.0 as usize] = bytes.to_vec();
            }
        }
        tokens.extend(lacking);
        tokens
    }

    /// The most tokens that one of a guest's becomes in a string, if there is a bound.
    pub(super) fn inflation(&self) -> Option<u64> {
        let escapes = (0..0x80).filter(is_escaped).map(|byte| self.spelt(&[byte]));
        let most = escapes.fold(LEAST_INFLATION, u64::max);
        (self.spells_bytewise && most < u64::MAX).then_some(most)
    }

    /// The tokens that spell `text` in a string.
    fn spelt(&self, text: &[u8]) -> u64 {
        let tokens = self.vocab().fewest_tokens(&Guest::spelt(text));
        tokens.map_or(u64::MAX, |tokens| tokens.len() as u64)
    }
}

fn is_escaped(byte: &u8) -> bool {
    matches!(byte, ..b' ' | b'"' | b'\\')
}
