//! Tries of tokens in a normal form, which has only what a schema can tell apart.
//!
//! Tokens that break the whitespace policy or JSON's lexical rules are left out. A gap is dropped,
//! or where it matters (it ends a number, or ends the token) kept as one space. So hundreds of
//! tokens that differ only in whitespace or in string content take a few steps of the reader.

use std::ops::Range;
use std::sync::OnceLock;

use tokensieve_limits::deep;
use tokensieve_vocab::{Preorder, TokenId, TokenSet, Trie};

use super::string_masks::StringMask;
use crate::Whitespace;
use crate::read::{Decoder, Gap, is_in_number, is_whitespace};

/// Fewer tokens than this are as quick to allow one by one as in a set.
const MANY_NUMERALS: usize = 128;

/// A token, by the bytes that stand for it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Item {
    pub bytes: Vec<u8>,
    pub token: TokenId,
    /// In the suffixes of a [`StringTokens`], the index of the token's prefix.
    pub prefix: u32,
}

#[derive(Default)]
pub(crate) struct Node {
    /// If its own byte and all that follows are digits, the length of the longest run. Else zero.
    pub digits: u8,
    pub children: Range<u32>,
    /// The tokens that end here. Those further down follow them, up to `below_end`.
    pub tokens: Range<u32>,
    pub below_end: u32,
    /// Present where a string begins.
    pub content: Option<Box<StringTokens>>,
    /// Present if many tokens go on with a digit other than zero, and then only with digits.
    pub numerals: Option<Box<Numerals>>,
}

pub(crate) struct Numerals {
    pub tokens: TokenSet,
    /// The most digits that one of them goes on with.
    pub digits: u32,
}

pub(crate) struct NormalizedTrie {
    nodes: Vec<Node>,
    /// The byte that leads to each node.
    labels: Vec<u8>,
    pub tokens: Vec<TokenId>,
    /// The [`Item::prefix`] of each of `tokens`.
    pub prefixes: Vec<u32>,
}

/// The tokens that go on from one point inside a string.
pub(crate) struct StringTokens {
    /// Those that stay inside it.
    pub staying: Trie,
    preorder: Preorder,
    /// What the others have before the closing quote. The distinct ones are numbered like tokens.
    pub prefixes: Trie,
    pub prefix_count: usize,
    /// What they have after it.
    pub suffixes: NormalizedTrie,
    /// Those whose suffix has a comma, each with whether it goes on into another key or item.
    pub commas: Vec<(TokenId, bool)>,
    /// The most characters that any of them has in the string.
    pub chars: u32,
    /// The answer for any string at all, without and with every escape.
    pub(super) free: [OnceLock<StringMask>; 2],
}

/// Tokens by their bytes from one point inside a string, among which are all that stay in it.
#[derive(Clone, Copy)]
pub(crate) struct Staying<'t> {
    pub trie: &'t Trie,
    pub preorder: &'t Preorder,
}

/// Whether `byte` can stand outside strings, and is no whitespace.
pub(super) fn is_structural(byte: u8) -> bool {
    matches!(byte, b',' | b':' | b'[' | b']' | b'{' | b'}' | b'"')
        || is_in_number(byte)
        || matches!(byte, b'a' | b'e' | b'f' | b'l' | b'n' | b'r' | b's' | b't' | b'u')
}

/// How a token reads from outside a string, or with `inside` from between two characters of one.
pub(super) fn normalize(
    bytes: &[u8],
    policy: Whitespace,
    mut gap: Gap,
    mut inside: bool,
) -> Option<Vec<u8>> {
    let is_punctuation = |byte: &u8| b",:[]{}\"".contains(byte);
    let (mut normal, mut rest, mut in_gap) = (Vec::new(), bytes, false);
    while let Some((&byte, after)) = rest.split_first() {
        if inside {
            let length =
                Decoder::default().find_quote(rest).ok()?.map_or(rest.len(), |quote| quote + 1);
            normal.extend_from_slice(&rest[..length]);
            (rest, inside) = (&rest[length..], false);
            continue;
        }
        (gap, rest) = (policy.next(gap, byte)?, after);
        if is_whitespace(byte) {
            in_gap = true;
            continue;
        }
        if !is_structural(byte) {
            return None;
        }
        if std::mem::take(&mut in_gap)
            && !is_punctuation(&byte)
            && !normal.last().is_some_and(is_punctuation)
        {
            normal.push(b' ');
        }
        normal.push(byte);
        inside = byte == b'"';
    }
    normal.extend(in_gap.then_some(b' '));
    Some(normal)
}

/// Where a node of a trie stands in a JSON text.
#[derive(Clone, Copy)]
pub(crate) enum Context {
    Outside,
    Inside(Decoder),
    /// Not followed, because no node gets a [`StringTokens`].
    Unknown,
}

impl NormalizedTrie {
    pub fn new(mut items: Vec<Item>, context: Context) -> Self {
        items.sort_unstable();
        let (tokens, prefixes) = items.iter().map(|item| (item.token, item.prefix)).unzip();
        let mut trie = Self { nodes: vec![Node::default()], labels: vec![0], tokens, prefixes };
        trie.grow(0, &items, 0, 0, context);
        trie
    }

    /// Fills in a node from the items that pass through it, the first of which has index `start`.
    fn grow(&mut self, index: usize, items: &[Item], start: u32, depth: usize, context: Context) {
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
                    self.nodes[child].content = Some(Box::new(StringTokens::new(group, depth + 1)));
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
        let node = &mut self.nodes[index];
        node.digits = longest.filter(|_| rests().flatten().all(u8::is_ascii_digit)).unwrap_or(0);
        node.children = first_child as u32..(first_child + groups.len()) as u32;
        node.tokens = start..start + own as u32;
        node.below_end = next;
        self.nodes[index].numerals = self.numerals(&self.nodes[index]).map(Box::new);
    }

    fn numerals(&self, node: &Node) -> Option<Numerals> {
        let children = || self.children(node).filter(|child| matches!(child.0, b'1'..=b'9'));
        let range = children().next()?.1.tokens.start..children().last()?.1.below_end;
        let digits = children().try_fold(0, |most, (_, child)| {
            (child.digits > 0).then_some(most.max(child.digits.into()))
        })?;
        let tokens = self.tokens[range.start as usize..range.end as usize].iter().copied();
        (tokens.len() >= MANY_NUMERALS)
            .then(|| Numerals { tokens: TokenSet::from_ids(tokens), digits })
    }

    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    /// The tokens of each node, with their prefixes.
    pub fn by_node(&self) -> impl Iterator<Item = impl Iterator<Item = (TokenId, u32)>> {
        let with_prefix = |at: u32| (self.tokens[at as usize], self.prefixes[at as usize]);
        self.nodes.iter().map(move |node| node.tokens.clone().map(with_prefix))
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

impl StringTokens {
    pub fn staying(&self) -> Staying<'_> {
        Staying { trie: &self.staying, preorder: &self.preorder }
    }

    /// The number of the prefix `text`, if it is one.
    pub fn prefix(&self, text: &[u8]) -> Option<u32> {
        let node = self.prefixes.descend(self.prefixes.root(), text)?;
        self.prefixes.tokens(node).first().map(|prefix| prefix.0)
    }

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
        let (mut prefixes, mut suffixes, mut commas) = (Vec::new(), Vec::new(), Vec::new());
        for group in closing.chunk_by(|a, b| a.0 == b.0) {
            for &(_, suffix, token) in group {
                suffixes.push(Item {
                    bytes: suffix.to_vec(),
                    token,
                    prefix: prefixes.len() as u32,
                });
                if let Some(comma) = suffix.iter().position(|&byte| byte == b',') {
                    commas.push((token, !matches!(suffix[comma + 1..], [] | [b' ' | b'"'])));
                }
            }
            prefixes.push((TokenId(prefixes.len() as u32), group[0].0));
        }
        let chars = prefixes.iter().chain(&inside).map(|(_, bytes)| bytes.len()).max();
        let suffixes = NormalizedTrie::new(suffixes, Context::Unknown);
        let (chars, free) = (chars.unwrap_or(0) as u32, Default::default());
        inside.sort_unstable_by_key(|&(_, bytes)| bytes);
        let preorder = Preorder::new(inside.iter().copied(), inside.len());
        let (prefix_count, prefixes, inside) =
            (prefixes.len(), Trie::new(prefixes), Trie::new(inside));
        Self { staying: inside, preorder, prefixes, prefix_count, suffixes, commas, chars, free }
    }
}
