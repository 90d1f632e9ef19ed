//! Finding text tokens by their bytes.

use super::tokens::refusal;
use crate::{Error, TokenId, Vocabulary};

impl Vocabulary {
    /// Returns the longest tokens that spell all of `text`. The tokenizer may choose others.
    ///
    /// ```
    /// use tokensieve::{TokenId, Vocabulary};
    ///
    /// let vocab = Vocabulary::new(["<end>", "a", "ab", "bc"], &[0])?;
    /// assert_eq!(vocab.encode("ababc")?, [TokenId(2), TokenId(1), TokenId(3)]);
    /// assert_eq!(vocab.encode("aé").unwrap_err().to_string(), "the vocabulary cannot spell 'é'");
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn encode(&self, text: impl AsRef<[u8]>) -> Result<Vec<TokenId>, Error> {
        let bytes = text.as_ref();
        // Backwards, so that a match is taken only if the rest can be spelt too.
        let mut steps = vec![None; bytes.len()];
        for at in (0..bytes.len()).rev() {
            let goes_on = |&(_, length): &(_, usize)| steps.get(at + length) != Some(&None);
            steps[at] = self.tokens_beginning(&bytes[at..]).filter(goes_on).last();
        }
        let (mut tokens, mut at) = (Vec::new(), 0);
        while let Some(step) = steps.get(at) {
            let (token, length) = step.ok_or_else(|| self.cannot_spell(bytes))?;
            tokens.push(token);
            at += length;
        }
        Ok(tokens)
    }

    /// Names the character that no spelling of `text` gets past.
    fn cannot_spell(&self, text: &[u8]) -> Error {
        let (mut is_reached, mut gap) = (vec![false; text.len() + 1], 0);
        for at in 0..text.len() {
            if at == 0 || is_reached[at] {
                gap = at;
                let lengths = self.tokens_beginning(&text[at..]).map(|step| step.1);
                lengths.for_each(|length| is_reached[at + length] = true);
            }
        }
        let start = text[..=gap].iter().rposition(|byte| !(0x80..0xC0).contains(byte)).unwrap_or(0);
        let char = String::from_utf8_lossy(&text[start..]).chars().next().unwrap_or_default();
        refusal(format!("the vocabulary cannot spell {char:?}"))
    }

    /// Returns each text token that `text` starts with, and its length, shortest first.
    pub fn tokens_beginning(&self, text: &[u8]) -> impl Iterator<Item = (TokenId, usize)> {
        let trie = self.tokens().trie();
        let nodes = text.iter().scan(trie.root(), |node, &byte| {
            *node = trie.child(*node, byte)?;
            Some(*node)
        });
        nodes
            .zip(1..)
            .flat_map(|(node, length)| trie.tokens(node).iter().map(move |&t| (t, length)))
    }

    /// Returns the text tokens that start with `text` and are longer, in the order of their bytes.
    pub fn tokens_extending(&self, text: &[u8]) -> &[TokenId] {
        let trie = self.tokens().trie();
        let node = trie.descend(trie.root(), text);
        node.map_or(&[], |node| &trie.below(node)[trie.tokens(node).len()..])
    }

    /// Returns the length in bytes of the longest text token.
    pub fn longest_token(&self) -> usize {
        self.tokens().longest()
    }
}
