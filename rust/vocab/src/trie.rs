//! A byte trie over tokens.
//!
//! Invariants: a node's children are contiguous and ordered by byte. Tokens are stored in the order
//! of their bytes, so those of a subtree are contiguous too, the node's own first.

use std::ops::Range;

use rayon::slice::ParallelSliceMut;

use crate::TokenId;

/// A prefix of some token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

/// Up to this many labels are compared at once in one word; wider nodes have a table.
const NARROW: usize = 8;
const FANOUT_BITS: u32 = 9;

#[derive(Clone, Copy, Debug)]
struct Node {
    first_child: u32,
    /// The number of children, under the index of the table if there is one.
    branching: u32,
    first_token: u32,
    own_tokens: u32,
}

impl Node {
    #[inline]
    fn fanout(self) -> u32 {
        self.branching & ((1 << FANOUT_BITS) - 1)
    }
}

/// The tokens by their bytes. A node owns a list, since ids can share bytes.
#[derive(Debug)]
pub struct Trie {
    nodes: Vec<Node>,
    /// The byte that leads to each node, then `NARROW` bytes of padding.
    labels: Vec<u8>,
    /// For a wide node, the child to try for each byte.
    tables: Vec<[u8; 256]>,
    tokens: Vec<TokenId>,
}

/// A token under its first bytes as a number, which settles most comparisons.
type Entry<'a> = (u64, &'a [u8], TokenId);

impl Trie {
    /// Builds a trie on the calling thread. An empty byte string belongs to the root.
    pub fn new<'a>(tokens: impl IntoIterator<Item = (TokenId, &'a [u8])>) -> Self {
        let mut entries: Vec<_> = tokens.into_iter().map(entry).collect();
        entries.sort_unstable();
        Self::from_sorted(&entries)
    }

    /// As `new`, for about `count` tokens, sorting in the current rayon pool.
    pub(crate) fn in_parallel<'a>(
        tokens: impl Iterator<Item = (TokenId, &'a [u8])>,
        count: usize,
    ) -> Self {
        let mut entries = Vec::with_capacity(count);
        entries.extend(tokens.map(entry));
        entries.par_sort_unstable();
        Self::from_sorted(&entries)
    }

    fn from_sorted(entries: &[Entry]) -> Self {
        let tokens = entries.iter().map(|entry| entry.2).collect();
        // Growing these would leave several times their size behind in the allocator.
        let count = count_nodes(entries);
        let (nodes, labels) = (Vec::with_capacity(count), Vec::with_capacity(count + NARROW));
        let mut trie = Self { nodes, labels, tables: Vec::new(), tokens };
        let mut pending = vec![(trie.push(0, 0), 0, 0..entries.len())];
        while let Some((node, depth, Range { start, end })) = pending.pop() {
            let own = entries[start..end].iter().take_while(|entry| entry.1.len() == depth).count();
            let (first_child, siblings) = (trie.nodes.len(), pending.len());
            let mut at = start + own;
            while at < end {
                let byte = byte_at(&entries[at], depth);
                let run = entries[at..end].partition_point(|entry| byte_at(entry, depth) == byte);
                pending.push((trie.push(byte, at), depth + 1, at..at + run));
                at += run;
            }
            pending[siblings..].reverse();
            trie.nodes[node].own_tokens = own as u32;
            trie.link(node, first_child);
        }
        trie.labels.extend([0; NARROW]);
        trie.tables.shrink_to_fit();
        trie
    }

    fn push(&mut self, label: u8, first_token: usize) -> usize {
        let first_token = first_token as u32;
        self.nodes.push(Node { first_child: 0, branching: 0, first_token, own_tokens: 0 });
        self.labels.push(label);
        self.nodes.len() - 1
    }

    /// Makes the nodes from `first_child` on the children of `node`.
    fn link(&mut self, node: usize, first_child: usize) {
        let labels = &self.labels[first_child..];
        let mut branching = labels.len() as u32;
        if labels.len() > NARROW {
            let mut table = [0; 256];
            for (offset, &label) in labels.iter().enumerate() {
                table[usize::from(label)] = offset as u8;
            }
            branching |= (self.tables.len() as u32) << FANOUT_BITS;
            self.tables.push(table);
        }
        self.nodes[node] = Node { first_child: first_child as u32, branching, ..self.nodes[node] };
    }

    /// The empty prefix.
    #[inline]
    pub fn root(&self) -> NodeId {
        NodeId(0)
    }

    /// The number of nodes; their ids are those below it.
    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    /// The prefix `node` followed by `byte`, if some token starts that way.
    #[inline]
    pub fn child(&self, node: NodeId, byte: u8) -> Option<NodeId> {
        const ONES: u64 = u64::MAX / 0xFF;
        let node = self.nodes[node.0 as usize];
        let labels = &self.labels[node.first_child as usize..];
        if node.fanout() as usize > NARROW {
            let offset = self.tables[(node.branching >> FANOUT_BITS) as usize][usize::from(byte)];
            let found = labels[usize::from(offset)] == byte;
            return found.then_some(NodeId(node.first_child + u32::from(offset)));
        }
        // The lowest zero byte of `differences` is the first label that equals `byte`.
        let differences = u64::from_le_bytes(*labels.first_chunk()?) ^ (ONES * u64::from(byte));
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        let offset = zeros.trailing_zeros() / 8;
        (offset < node.fanout()).then_some(NodeId(node.first_child + offset))
    }

    /// The prefix `node` followed by `bytes`, if some token starts that way.
    #[inline]
    pub fn descend(&self, node: NodeId, bytes: &[u8]) -> Option<NodeId> {
        bytes.iter().try_fold(node, |node, &byte| self.child(node, byte))
    }

    /// The children of `node`, in the order of their bytes.
    #[inline]
    pub fn children(
        &self,
        node: NodeId,
    ) -> impl DoubleEndedIterator<Item = (u8, NodeId)> + ExactSizeIterator + Clone + '_ {
        let node = self.nodes[node.0 as usize];
        let ids = node.first_child..node.first_child + node.fanout();
        let labels = &self.labels[ids.start as usize..ids.end as usize];
        labels.iter().copied().zip(ids.map(NodeId))
    }

    /// The tokens whose bytes are exactly `node`, in increasing order.
    #[inline]
    pub fn tokens(&self, node: NodeId) -> &[TokenId] {
        let node = self.nodes[node.0 as usize];
        &self.tokens[node.first_token as usize..][..node.own_tokens as usize]
    }

    /// The tokens that start with `node`, its own included, in the order of their bytes.
    pub fn below(&self, node: NodeId) -> &[TokenId] {
        let mut last = self.nodes[node.0 as usize];
        let start = last.first_token;
        while last.fanout() > 0 {
            last = self.nodes[(last.first_child + last.fanout() - 1) as usize];
        }
        &self.tokens[start as usize..(last.first_token + last.own_tokens) as usize]
    }

    /// The tokens that are prefixes of `text`, each with its length, shortest first.
    ///
    /// Of ids that share bytes it gives the highest: tokenizers list fallback bytes first and
    /// write the ordinary piece.
    pub fn prefixes<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (usize, TokenId)> + 'a {
        let nodes = text.iter().scan(self.root(), |node, &byte| {
            *node = self.child(*node, byte)?;
            Some(*node)
        });
        (1..).zip(nodes).filter_map(|(length, node)| Some((length, *self.tokens(node).last()?)))
    }
}

fn entry((token, bytes): (TokenId, &[u8])) -> Entry<'_> {
    let mut head = [0; 8];
    head.iter_mut().zip(bytes).for_each(|(slot, &byte)| *slot = byte);
    (u64::from_be_bytes(head), bytes, token)
}

/// Reading the head spares a miss of the processor's cache.
#[inline]
fn byte_at(&(head, bytes, _): &Entry, depth: usize) -> u8 {
    head.to_be_bytes().get(depth).copied().unwrap_or_else(|| bytes[depth])
}

/// The root, and a node for each byte that an entry does not share with the one before it.
fn count_nodes(sorted: &[Entry]) -> usize {
    let mut previous: &Entry = &(0, &[], TokenId(0));
    sorted.iter().fold(1, |count, entry| {
        let shared = match previous.0 ^ entry.0 {
            0 => previous.1.iter().zip(entry.1).take_while(|(a, b)| a == b).count(),
            differences => previous.1.len().min(differences.leading_zeros() as usize / 8),
        };
        previous = entry;
        count + entry.1.len() - shared
    })
}
