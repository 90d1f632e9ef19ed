//! The fewest tokens for each of many texts that end alike.
//!
//! The states after one token have completions that differ only near their start. So texts are
//! stored from their last byte, and each suffix is spelled once.

use rustc_hash::FxHashMap;
use tokensieve_limits::meter::charge;
use tokensieve_vocab::{TokenId, Trie};

use crate::Result;

/// A stored text. The default is the empty one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Suffix(u32);

/// The first of the fewest tokens that spell a text.
#[derive(Clone, Copy)]
struct Spelling {
    tokens: u32,
    first: TokenId,
    rest: Suffix,
}

/// A text that is not empty: its first byte, and the rest.
type Link = (u8, Suffix);

#[derive(Default)]
pub(crate) struct Suffixes {
    /// `Suffix(n)` is at `n - 1`.
    links: Vec<(Link, Option<Spelling>)>,
    /// The links that do not come straight after their rest.
    branches: FxHashMap<Link, Suffix>,
}

impl Suffixes {
    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        size_of_val(&*self.links) + 16 * self.branches.len()
    }

    /// `bytes`, and then `rest`.
    pub fn prepend(&mut self, bytes: &[u8], mut rest: Suffix, trie: &Trie) -> Result<Suffix> {
        charge(8 + bytes.len() / 2)?;
        for &byte in bytes.iter().rev() {
            let (link, adjacent) = ((byte, rest), Suffix(rest.0 + 1));
            if self.links.get(rest.0 as usize).is_some_and(|stored| stored.0 == link) {
                rest = adjacent;
            } else if let Some(&known) = self.branches.get(&link) {
                charge(3)?;
                rest = known;
            } else {
                self.links.push((link, self.spell(link, trie)?));
                rest = Suffix(self.links.len() as u32);
                if rest != adjacent {
                    self.branches.insert(link, rest);
                }
            }
        }
        Ok(rest)
    }

    /// How many tokens `text` takes, if any spell it.
    pub fn count(&self, text: Suffix) -> Option<u32> {
        self.entry(text).map_or(Some(0), |entry| Some(entry.1?.tokens))
    }

    /// The tokens that [`Self::count`] counts.
    pub fn tokens(&self, text: Suffix) -> impl Iterator<Item = TokenId> {
        let spelling = |text| self.entry(text)?.1;
        std::iter::successors(spelling(text), move |last| spelling(last.rest)).map(|s| s.first)
    }

    fn entry(&self, text: Suffix) -> Option<&(Link, Option<Spelling>)> {
        self.links.get(text.0.checked_sub(1)? as usize)
    }

    /// Ties go to the longer first token.
    fn spell(&self, link: Link, trie: &Trie) -> Result<Option<Spelling>> {
        let (mut best, mut node, mut work) = (None::<Spelling>, trie.root(), 8);
        for (byte, rest) in std::iter::successors(Some(link), |last| Some(self.entry(last.1)?.0)) {
            let Some(child) = trie.child(node, byte) else { break };
            (node, work) = (child, work + 2);
            if let Some(&first) = trie.tokens(node).last()
                && let Some(after) = self.count(rest)
                && best.is_none_or(|best| after < best.tokens)
            {
                best = Some(Spelling { tokens: after + 1, first, rest });
            }
        }
        charge(work)?;
        Ok(best)
    }
}
