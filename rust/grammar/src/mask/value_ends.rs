//! The tokens that finish an embedded value and go on into what follows it.
//!
//! Its machine's own masks leave them out. For each set of stacks, the tokens whose tail those
//! stacks take are listed once, in a trie of their heads that the machine then walks.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_json::Nesting;
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, Trie};

use super::Masker;
use crate::Result;
use crate::lex::Indexed;
use crate::parse::{BlocksId, Point, StackId};

/// Deeper values share one trie. Few tokens close so many.
const DEEPEST: usize = 6;
/// About the bytes that one head takes in a trie.
const HEAD_BYTES: usize = 64;

/// Tokens, and the offsets in them from which some stacks take the rest.
type Tails = Arc<[(TokenId, usize)]>;

#[derive(Default)]
pub(crate) struct ValueEnds {
    /// Also by whether the value is JSON, as it is if it has a nesting.
    tails: FxHashMap<(StackId, BlocksId, bool), Tails>,
    heads: FxHashMap<(StackId, BlocksId, Option<Nesting>), Arc<Trie>>,
}

impl Masker<'_> {
    /// Adds to `tokens` those that end `value` before their own end, if `stack` takes the rest.
    pub fn past_value(
        &mut self,
        value: &Indexed,
        stack: StackId,
        blocks: BlocksId,
        tokens: &mut Vec<TokenId>,
    ) -> Result<()> {
        if self.completer.parser.stacks.edges(stack).is_empty() {
            return Ok(());
        }
        let key = (stack, blocks, value.nesting(DEEPEST));
        if !self.cache.value_ends.heads.contains_key(&key) {
            let (vocab, tails) = (self.tables.vocab(), self.tails(stack, blocks, key.2.is_some())?);
            let heads = tails.iter().map(|&(token, end)| (token, &vocab.bytes(token)[..end]));
            let heads =
                Trie::new(heads.filter(|head| key.2.is_none_or(|it| could_close(head.1, it))));
            meter::spend(tails.len() + 16 * heads.nodes());
            self.cache.memory += HEAD_BYTES * heads.nodes();
            self.cache.value_ends.heads.insert(key, Arc::new(heads));
        }
        value.endings(&self.cache.value_ends.heads[&key], tokens)
    }

    fn tails(&mut self, stack: StackId, blocks: BlocksId, is_json: bool) -> Result<Tails> {
        if let Some(known) = self.cache.value_ends.tails.get(&(stack, blocks, is_json)) {
            return Ok(known.clone());
        }
        let (text, mut tails) = (self.tables.text(), Vec::new());
        let group = if is_json { self.tables.after_values() } else { self.tables.after_words() };
        let group = group.within(self.completer.parser.stacks[stack].starts);
        // The bytes of the last tail that were taken, and the point before them and after each.
        let (mut taken, mut points) = (&text[..0], vec![Point::between(stack, blocks)]);
        for (_, mut bucket) in group.buckets() {
            while let Some(&suffix) = bucket.split_off_first() {
                let tail = suffix.bytes(text);
                points.truncate(1 + taken.iter().zip(tail).take_while(|(a, b)| a == b).count());
                meter::charge(4)?;
                while let Some(&byte) = tail.get(points.len() - 1)
                    && let Some(next) =
                        self.completer.parser.read(&points[points.len() - 1], &[byte])?
                {
                    points.push(next);
                }
                taken = &tail[..points.len() - 1];
                if taken.len() < tail.len() {
                    bucket = suffix.skip_alike(points.len(), bucket);
                } else if self.completer.is_live(&points[tail.len()])? {
                    let token = suffix.token();
                    tails.push((token, self.tables.vocab().bytes(token).len() - tail.len()));
                }
            }
        }
        let tails: Arc<[_]> = tails.into();
        self.cache.memory += HEAD_BYTES + size_of_val(&*tails);
        self.cache.value_ends.tails.insert((stack, blocks, is_json), tails.clone());
        Ok(tails)
    }
}

fn could_close(mut head: &[u8], Nesting { containers, is_in_string }: Nesting) -> bool {
    if is_in_string {
        let Some(quote) = head.iter().position(|&byte| byte == b'"') else { return false };
        head = &head[quote..];
    }
    let is_closer = |byte: &u8| b"]}".contains(byte);
    containers == 0
        || (head.last().is_some_and(is_closer)
            && head.iter().copied().filter(is_closer).count() >= containers)
}
