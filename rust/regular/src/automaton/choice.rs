//! The automaton of a list of options, which is their trie.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tokensieve_limits::meter::charge;
use tokensieve_vocab::{NodeId, TokenId, TokenSet, Trie};

use super::{Automaton, RegularState};
use crate::{Result, Sieve};

/// At least one text.
pub(crate) struct Options {
    /// Shortest first. The trie's ids are places in this list.
    pub texts: Vec<Box<str>>,
    trie: Trie,
    /// For each node, the shortest text below it, and how many of its bytes are still to come.
    nearest: Vec<(u32, u32)>,
}

impl Options {
    pub fn new(mut texts: Vec<Box<str>>) -> Result<Option<Self>> {
        if texts.is_empty() {
            return Ok(None);
        }
        charge(texts.iter().map(|text| 32 + 8 * text.len()).sum())?;
        texts.sort_by_key(|text| text.len());
        let trie = Trie::new((0..).map(TokenId).zip(texts.iter().map(|text| text.as_bytes())));
        let mut nearest = vec![(0, 0); trie.nodes()];
        // Children come after their parent.
        for node in (0..trie.nodes() as u32).rev().map(NodeId) {
            let own = trie.tokens(node).iter().map(|text| (text.0, 0));
            let below = trie.children(node).map(|(_, child)| nearest[child.0 as usize]);
            let found = own.chain(below.map(|(text, left)| (text, left + 1))).min();
            nearest[node.0 as usize] = found.unwrap_or_default();
        }
        Ok(Some(Self { texts, trie, nearest }))
    }

    pub fn contains(&self, text: &str) -> bool {
        let node = self.trie.descend(self.trie.root(), text.as_bytes());
        node.is_some_and(|node| !self.trie.tokens(node).is_empty())
    }

    pub fn shortest(&self) -> &str {
        &self.texts[0]
    }

    /// The automaton of the options whose characters can be spelled, if there are any.
    pub fn within(self: &Arc<Self>, sieve: &Sieve) -> Result<Option<Choice>> {
        let is_spellable = |text: &str| text.chars().all(|char| sieve.spellable().contains(char));
        let options =
            if sieve.spellable().is_all() || self.texts.iter().all(|text| is_spellable(text)) {
                self.clone()
            } else {
                let texts = self.texts.iter().filter(|text| is_spellable(text)).cloned();
                let Some(options) = Self::new(texts.collect())? else { return Ok(None) };
                Arc::new(options)
            };
        let mut chars = options.texts.iter().flat_map(|text| text.chars());
        let stand_alone =
            sieve.standalone().is_all() || chars.all(|char| sieve.standalone().contains(char));
        let is_always_spelled = stand_alone && sieve.vocab().finishes_chars();
        Ok(Some(Choice { options, is_always_spelled }))
    }
}

#[derive(Clone)]
pub(crate) struct Choice {
    options: Arc<Options>,
    is_always_spelled: bool,
}

impl Automaton for Choice {
    fn start(&self) -> RegularState {
        RegularState::at(self.options.trie.root().0)
    }

    fn read(&mut self, state: RegularState, bytes: &[u8]) -> Result<Option<RegularState>> {
        Ok(self
            .options
            .trie
            .descend(NodeId(state.node), bytes)
            .map(|node| RegularState::at(node.0)))
    }

    fn is_accepting(&self, state: RegularState) -> bool {
        !self.options.trie.tokens(NodeId(state.node)).is_empty()
    }

    fn tokens(&mut self, state: RegularState, sieve: &Sieve) -> Result<TokenSet> {
        let (options, vocab) = (&self.options.trie, sieve.vocab().trie());
        let (mut found, mut pending) = (Vec::new(), vec![(NodeId(state.node), vocab.root())]);
        while let Some((option, prefix)) = pending.pop() {
            charge(8)?;
            found.extend_from_slice(vocab.tokens(prefix));
            let shared = |(byte, child)| Some((child, vocab.child(prefix, byte)?));
            pending.extend(options.children(option).filter_map(shared));
        }
        Ok(TokenSet::from_ids(found))
    }

    fn representative(&mut self, state: RegularState) -> RegularState {
        state
    }

    fn only_byte(&mut self, state: RegularState) -> Result<Option<u8>> {
        let mut bytes = self.options.trie.children(NodeId(state.node)).map(|(byte, _)| byte);
        Ok(bytes.next().filter(|_| bytes.next().is_none()))
    }

    fn successors(&mut self, state: RegularState) -> Result<Vec<RegularState>> {
        let children = self.options.trie.children(NodeId(state.node));
        Ok(children.map(|(_, child)| RegularState::at(child.0)).collect())
    }

    fn completion(&mut self, state: RegularState) -> Result<(Vec<u8>, Option<RegularState>)> {
        let (text, left) = self.options.nearest[state.node as usize];
        let text = self.options.texts[text as usize].as_bytes();
        Ok((text[text.len() - left as usize..].to_vec(), None))
    }

    fn distance(&mut self, state: RegularState) -> Result<RangeInclusive<u64>> {
        let left = self.options.nearest[state.node as usize].1.into();
        Ok(left..=left)
    }

    fn longest_distance(&self) -> u64 {
        self.options.texts.last().map_or(0, |text| text.len() as u64)
    }

    fn is_always_spelled(&self) -> bool {
        self.is_always_spelled
    }

    fn memory(&self) -> usize {
        32 * (self.options.trie.nodes() + self.options.texts.len())
    }

    fn copy(&self) -> Box<dyn Automaton> {
        Box::new(self.clone())
    }
}
