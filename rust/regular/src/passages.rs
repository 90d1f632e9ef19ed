//! Finds the tokens that go on with a passage, by walking their trie beside the source.

use std::hint::black_box;
use std::ops::BitOr;

use tokensieve_automata::{Passage, Passages, escaped};
use tokensieve_limits::meter::spend;
use tokensieve_vocab::{NodeId, Trie};

/// The nodes that are fetched together.
const BATCH: usize = 32;
/// Searching the source for each of a node's children pays where they are no more than this, and a
/// passage has so many occurrences for each. Elsewhere it is quicker to list what the source has.
const MOST_SOUGHT: usize = 12;
const OCCURRENCES_PER_SOUGHT: usize = 4;

/// A walk of a trie beside the source.
#[derive(Clone, Copy)]
pub struct PassageWalk<'w> {
    /// What is walked.
    pub passages: &'w Passages,
    /// What it is walked beside.
    pub trie: &'w Trie,
    /// Whether characters are spelt as in a JSON string.
    pub is_escaped: bool,
}

impl PassageWalk<'_> {
    /// Visits `node` and each node below it whose further bytes may follow `from`, with the passage
    /// after them unless they end within a character.
    pub fn visit(
        self,
        node: NodeId,
        from: Passage,
        mut visit: impl FnMut(NodeId, Option<Passage>),
    ) {
        let (trie, mut pending, mut batch) = (self.trie, vec![(node, from)], Vec::new());
        while !pending.is_empty() {
            batch.extend(pending.drain(pending.len().saturating_sub(BATCH)..));
            spend(4 * batch.len());
            // In loops with few branches, the misses of the processor's cache overlap.
            let label = |&(node, _): &(_, _)| trie.children(node).next().map_or(0, |it| it.0);
            black_box(batch.iter().fold(0, |all, at| all | trie.tokens(at.0).len()));
            black_box(batch.iter().map(label).fold(0, BitOr::bitor));
            batch.iter().for_each(|&(node, from)| visit(node, Some(from)));
            for (node, from) in batch.drain(..) {
                self.step(node, from, &mut pending, |within| visit(within, None));
            }
        }
    }

    /// Adds the nodes that are one character on to `found`, and visits those within a character.
    #[inline]
    fn step(
        self,
        node: NodeId,
        from: Passage,
        found: &mut Vec<(NodeId, Passage)>,
        mut visit: impl FnMut(NodeId),
    ) {
        let Self { passages, trie, is_escaped } = self;
        let has_escape = |char| is_escaped && matches!(char, ..' ' | '"' | '\\');
        let children = trie.children(node);
        let most = MOST_SOUGHT.min(from.occurrences() as usize / OCCURRENCES_PER_SOUGHT);
        let is_whole = |(byte, _): (u8, _)| byte.is_ascii() && !has_escape(byte.into());
        if children.len() <= most && children.clone().all(is_whole) {
            let seek = |(byte, child): (u8, _)| Some((child, passages.step(from, byte.into())?));
            return found.extend(children.filter_map(seek));
        }
        let lead = |char| if has_escape(char) { b'\\' } else { utf8(char).0[0] };
        for (char, next) in passages.steps(from, |char| trie.child(node, lead(char)).is_some()) {
            let (bytes, length) = utf8(char);
            let escape = has_escape(char).then(|| escaped(char.encode_utf8(&mut [0; 4])));
            let spelling = escape.as_ref().map_or(&bytes[..length], String::as_bytes);
            found.extend(descend(trie, node, spelling, &mut visit).map(|end| (end, next)));
        }
    }
}

/// The node after `bytes`. It visits those on the way.
#[inline]
pub(crate) fn descend(
    trie: &Trie,
    node: NodeId,
    bytes: &[u8],
    mut visit: impl FnMut(NodeId),
) -> Option<NodeId> {
    let (&last, before) = bytes.split_last()?;
    let step = |node, &byte| trie.child(node, byte).inspect(|&next| visit(next));
    trie.child(before.iter().try_fold(node, step)?, last)
}

#[inline]
pub(crate) fn utf8(char: char) -> ([u8; 4], usize) {
    let mut bytes = [0; 4];
    let length = char.encode_utf8(&mut bytes).len();
    (bytes, length)
}
