//! A trie laid out for reading all of its tokens through a table, with few branches.

use crate::TokenId;

const NO_TOKEN: TokenId = TokenId(u32::MAX);

#[derive(Clone, Copy, Debug)]
struct Edge {
    /// The token that ends here. Each further one with the same bytes repeats the edge.
    token: TokenId,
    /// The bytes before this one.
    depth: u32,
    /// The index of the first edge that is not below this one.
    skip: u32,
    byte: u8,
}

/// The edges of a trie, each before those below it.
#[derive(Debug)]
pub struct Preorder {
    edges: Vec<Edge>,
    /// The tokens without bytes.
    empty: Vec<TokenId>,
    tokens: usize,
    longest: usize,
}

impl Preorder {
    /// Lays out tokens that come in the order of their bytes, and make about so many `edges`.
    pub fn new<'a>(sorted: impl Iterator<Item = (TokenId, &'a [u8])>, edges: usize) -> Self {
        let (mut edges, mut empty) = (Vec::<Edge>::with_capacity(edges), Vec::new());
        let (mut open, mut last, mut tokens, mut longest) = (Vec::new(), &[][..], 0, 0);
        for (token, bytes) in sorted {
            (tokens, longest) = (tokens + 1, longest.max(bytes.len()));
            let Some(most) = bytes.len().checked_sub(1) else {
                empty.push(token);
                continue;
            };
            let shared = bytes[..most].iter().zip(last).take_while(|(a, b)| a == b).count();
            for edge in open.drain(shared..) {
                edges[edge as usize].skip = edges.len() as u32;
            }
            for (depth, &byte) in (shared as u32..).zip(&bytes[shared..]) {
                open.push(edges.len() as u32);
                let token = if depth as usize == most { token } else { NO_TOKEN };
                edges.push(Edge { token, depth, skip: u32::MAX, byte });
            }
            last = bytes;
        }
        Self { edges, empty, tokens, longest }
    }

    /// Reads every token from `start`, and returns those that stay alive with their last states.
    #[inline]
    pub fn read<E>(
        &self,
        start: u32,
        mut step: impl FnMut(u32, u8) -> Result<Option<u32>, E>,
    ) -> Result<Vec<(TokenId, u32)>, E> {
        /// The list grows by this much at a time, so that a short walk touches little memory.
        const PIECE: usize = 2048;
        let mut ends = Vec::with_capacity(self.tokens + PIECE);
        ends.extend(self.empty.iter().map(|&token| (token, start)));
        let (mut path, mut at, mut count) = (vec![start; self.longest + 1], 0, ends.len());
        while let Some(&Edge { token, depth, skip, byte }) = self.edges.get(at) {
            let Some(next) = step(path[depth as usize], byte)? else {
                at = skip as usize;
                continue;
            };
            if count == ends.len() {
                ends.resize(count + PIECE, (NO_TOKEN, start));
            }
            (path[depth as usize + 1], ends[count]) = (next, (token, next));
            (at, count) = (at + 1, count + usize::from(token != NO_TOKEN));
        }
        ends.truncate(count);
        Ok(ends)
    }
}
