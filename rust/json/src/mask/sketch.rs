//! Tries of tokens with all erased that no schema can tell apart.
//!
//! Tokens that break the whitespace policy or JSON's lexical rules are left out. A gap is dropped,
//! or where it matters (it ends a number, or ends the token) kept as one space. So hundreds of
//! tokens that differ only in whitespace or in string content take a few steps of the reader.

use std::ops::Range;
use std::sync::OnceLock;

use tokensieve_limits::deep;
use tokensieve_vocab::{TokenId, Trie};

use super::inside::Inside;
use crate::Whitespace;
use crate::read::{Decoder, Gap, is_whitespace};

/// A token, by the bytes that stand for it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item {
    pub bytes: Vec<u8>,
    pub token: TokenId,
    /// In the tails of a [`Content`], the index of what the token has before its quote.
    pub head: u32,
}

#[derive(Default)]
pub(super) struct Node {
    /// If its own byte and all that follows are digits, the length of the longest run. Otherwise zero.
    pub digits: u8,
    pub children: Range<u32>,
    /// The tokens that end here. Those further down follow them, up to `below_end`.
    pub tokens: Range<u32>,
    pub below_end: u32,
    /// Present where a string begins.
    pub content: Option<Box<Content>>,
}

pub(super) struct Sketch {
    nodes: Vec<Node>,
    /// The byte that leads to each node.
    labels: Vec<u8>,
    pub tokens: Vec<TokenId>,
    /// The [`Item::head`] of each of `tokens`.
    pub heads: Vec<u32>,
}

/// The tokens that go on from one point inside a string.
pub(super) struct Content {
    /// Those that stay inside it.
    pub inside: Trie,
    /// The distinct contents that the others have before their quote, numbered as if tokens.
    pub heads: Trie,
    pub head_count: usize,
    /// What they have after it.
    pub tails: Sketch,
    /// Those whose tail has a comma, each with whether it goes on into another key or item.
    pub commas: Vec<(TokenId, bool)>,
    /// The most characters that any of them has in the string.
    pub chars: u32,
    /// The answer for any string at all, without and with every escape.
    pub free: [OnceLock<Inside>; 2],
}

/// How a token reads from outside a string, or with `inside` from between two characters of one.
pub(super) fn erase(
    bytes: &[u8],
    policy: Whitespace,
    mut gap: Gap,
    mut inside: bool,
) -> Option<Vec<u8>> {
    let is_punctuation = |byte: &u8| b",:[]{}\"".contains(byte);
    let (mut erased, mut rest, mut in_gap) = (Vec::new(), bytes, false);
    while let Some((&byte, after)) = rest.split_first() {
        if inside {
            let length =
                Decoder::default().find_quote(rest).ok()?.map_or(rest.len(), |quote| quote + 1);
            erased.extend_from_slice(&rest[..length]);
            (rest, inside) = (&rest[length..], false);
            continue;
        }
        (gap, rest) = (policy.next(gap, byte)?, after);
        if is_whitespace(byte) {
            in_gap = true;
            continue;
        }
        if !is_punctuation(&byte) && !b"0123456789+-.Eaeflnrstu".contains(&byte) {
            return None;
        }
        if std::mem::take(&mut in_gap)
            && !is_punctuation(&byte)
            && !erased.last().is_some_and(is_punctuation)
        {
            erased.push(b' ');
        }
        erased.push(byte);
        inside = byte == b'"';
    }
    erased.extend(in_gap.then_some(b' '));
    Some(erased)
}

/// Where a node of a sketch stands.
#[derive(Clone, Copy)]
pub(super) enum Context {
    Outside,
    Inside(Decoder),
    /// Not followed, because no node gets a [`Content`].
    Unknown,
}

impl Sketch {
    pub fn new(mut items: Vec<Item>, context: Context) -> Self {
        items.sort_unstable();
        let (tokens, heads) = items.iter().map(|item| (item.token, item.head)).unzip();
        let mut sketch = Self { nodes: vec![Node::default()], labels: vec![0], tokens, heads };
        sketch.grow(0, &items, 0, 0, context);
        sketch
    }

    /// Fills in a node from the items that pass through it, the first of which has index `start`.
    fn grow(&mut self, node: usize, items: &[Item], start: u32, depth: usize, context: Context) {
        let own = items.partition_point(|item| item.bytes.len() == depth);
        let groups: Vec<&[Item]> =
            items[own..].chunk_by(|a, b| a.bytes[depth] == b.bytes[depth]).collect();
        let first_child = self.nodes.len();
        let mut next = start + own as u32;
        self.labels.extend(groups.iter().map(|group| group[0].bytes[depth]));
        self.nodes.resize_with(self.labels.len(), Node::default);
        for (child, group) in (first_child..).zip(&groups) {
            let byte = self.labels[child];
            let context = match context {
                Context::Outside if byte == b'"' => {
                    self.nodes[child].content = Some(Box::new(Content::new(group, depth + 1)));
                    Context::Inside(Decoder::default())
                }
                Context::Inside(decoder) if decoder.is_boundary() && byte == b'"' => {
                    Context::Outside
                }
                Context::Inside(decoder) => decoder
                    .push(byte)
                    .map_or(Context::Unknown, |event| Context::Inside(event.decoder())),
                other => other,
            };
            deep(|| self.grow(child, group, next, depth + 1, context));
            next += group.len() as u32;
        }
        let rests = || items.iter().map(|item| &item.bytes[depth.saturating_sub(1)..]);
        let longest = rests().map(<[u8]>::len).max().and_then(|longest| u8::try_from(longest).ok());
        let node = &mut self.nodes[node];
        node.digits = longest.filter(|_| rests().flatten().all(u8::is_ascii_digit)).unwrap_or(0);
        node.children = first_child as u32..(first_child + groups.len()) as u32;
        node.tokens = start..start + own as u32;
        node.below_end = next;
    }

    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    pub fn children(&self, node: &Node) -> impl Iterator<Item = (u8, &Node)> {
        let range = node.children.start as usize..node.children.end as usize;
        self.labels[range.clone()].iter().copied().zip(&self.nodes[range])
    }

    pub fn child(&self, node: &Node, byte: u8) -> Option<&Node> {
        let range = node.children.start as usize..node.children.end as usize;
        Some(&self.nodes[range.start + self.labels[range].binary_search(&byte).ok()?])
    }
}

impl Content {
    /// Sorts out items that are inside a string from `depth` on.
    pub fn new(items: &[Item], depth: usize) -> Self {
        let (mut inside, mut closing) = (Vec::new(), Vec::new());
        for item in items {
            let bytes = &item.bytes[depth..];
            match Decoder::default().find_quote(bytes) {
                Ok(Some(quote)) => closing.push((&bytes[..quote], &bytes[quote + 1..], item.token)),
                _ => inside.push((item.token, bytes)),
            }
        }
        closing.sort_unstable();
        let (mut heads, mut tails, mut commas) = (Vec::new(), Vec::new(), Vec::new());
        for group in closing.chunk_by(|a, b| a.0 == b.0) {
            for &(_, tail, token) in group {
                tails.push(Item { bytes: tail.to_vec(), token, head: heads.len() as u32 });
                if let Some(comma) = tail.iter().position(|&byte| byte == b',') {
                    commas.push((token, !matches!(tail[comma + 1..], [] | [b' ' | b'"'])));
                }
            }
            heads.push((TokenId(heads.len() as u32), group[0].0));
        }
        let chars = heads.iter().chain(&inside).map(|(_, bytes)| bytes.len()).max();
        let tails = Sketch::new(tails, Context::Unknown);
        let (chars, free) = (chars.unwrap_or(0) as u32, Default::default());
        let (head_count, heads, inside) = (heads.len(), Trie::new(heads), Trie::new(inside));
        Self { inside, heads, head_count, tails, commas, chars, free }
    }
}
