//! The part of a mask that a guest decides.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_limits::meter;
use tokensieve_vocab::{NodeId, TokenId, TokenSet, Trie, allow};

use super::normalized::StringTokens;
use super::string_masks::{PrefixSet, StringMask};
use super::{JsonTables, Walk};
use crate::Result;
use crate::guest::{Guest, GuestState};
use crate::read::{Candidate, Decoder, OpenString, State, TextRun};

/// A guest forgets its masks when they take this much.
const CACHE_BYTES: usize = 32 << 20;

/// The masks of one guest, by the address of their tokens and by the point in the string.
#[derive(Default)]
pub(crate) struct GuestMasks {
    all: FxHashMap<(usize, GuestState, Decoder), Arc<GuestMask>>,
    bytes: usize,
}

impl GuestMasks {
    pub fn memory(&self) -> usize {
        self.bytes
    }
}

struct GuestMask {
    inside: StringMask,
    /// Those of its tokens that are not from the guest's own mask.
    read: Vec<TokenId>,
}

impl<'a, const BOUNDS: bool> Walk<'_, 'a, '_, BOUNDS> {
    /// Allows the tokens of `content`, and with `with_plain` the plain ones, that a `candidate`
    /// with a guest takes.
    #[cold]
    pub(super) fn follow_guest(
        &mut self,
        content: &StringTokens,
        with_plain: bool,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        candidate: &Candidate,
    ) -> Result<()> {
        let Some(text @ TextRun { guest: Some(at), .. }) = candidate.text else { return Ok(()) };
        let (tables, guest) = (self.tables, self.reader.guest(&text));
        let is_narrowed = with_plain && !guest.has_few_endings(at);
        let key = (std::ptr::from_ref(content).addr(), at, quoted.decoder);
        let found = match guest.masks.all.get(&key) {
            Some(known) => known.clone(),
            None => {
                let found = guest.work_out(tables, content, with_plain, at, quoted.decoder)?;
                let listed = found.read.len() + found.inside.closing.len();
                let bytes = 256 + found.inside.tokens.memory() + listed * size_of::<TokenId>();
                if guest.masks.bytes > CACHE_BYTES {
                    guest.masks = GuestMasks::default();
                }
                guest.masks.bytes += bytes;
                guest.masks.all.entry(key).or_insert(Arc::new(found)).clone()
            }
        };
        found.inside.tokens.add_to(self.mask);
        found.inside.closing.iter().for_each(|&token| allow(self.mask, token));
        self.to_recheck.extend_from_slice(&found.inside.closing);
        if BOUNDS && !is_narrowed {
            // No bound covers all the points in a guest's string, so each is seen.
            self.to_recheck.extend_from_slice(&found.read);
        }
        self.leave_text(content, &found.inside, state, quoted, candidate)
    }
}

impl Guest {
    fn work_out(
        &mut self,
        tables: &JsonTables,
        content: &StringTokens,
        with_plain: bool,
        at: GuestState,
        decoder: Decoder,
    ) -> Result<GuestMask> {
        let (mut read, mut closing, mut words) = (Vec::new(), Vec::new(), Vec::new());
        let (mut prefixes, mut count) = (PrefixSet::default(), 0);
        if decoder.is_boundary() {
            self.each_live(&content.staying, at, decoder, |node, _| {
                read.extend_from_slice(content.staying.tokens(node));
            })?;
            prefixes = PrefixSet::empty(content.prefix_count);
            self.each_live(&content.prefixes, at, decoder, |node, may_end| {
                if let (&[TokenId(prefix)], true) = (content.prefixes.tokens(node), may_end) {
                    prefixes.insert(prefix);
                    count += 1;
                }
            })?;
        } else {
            let trie = tables.vocab().trie();
            self.each_live(trie, at, decoder, |node, may_end| {
                read.extend_from_slice(trie.tokens(node));
                if let Some(quote) = trie.child(node, b'"').filter(|_| may_end) {
                    closing.extend_from_slice(trie.below(quote));
                }
            })?;
        }
        let tokens = if with_plain && decoder.is_boundary() {
            words.extend(self.fill(at)?.iter().zip(&tables.plain).map(|(a, b)| a & b));
            words.resize(tables.plain.len(), 0);
            read.iter().for_each(|&token| allow(&mut words, token));
            TokenSet::from_words(words)
        } else {
            TokenSet::from_ids(read.iter().copied())
        };
        meter::charge(64 + tokens.memory() / 16)?;
        let (tokens, has_all_prefixes) = (tokens.into(), count == content.prefix_count);
        Ok(GuestMask { inside: StringMask { tokens, prefixes, has_all_prefixes, closing }, read })
    }

    /// Visits the nodes of `trie` that stay in the string and keep it alive, with whether it may
    /// end after each.
    fn each_live(
        &mut self,
        trie: &Trie,
        at: GuestState,
        decoder: Decoder,
        mut visit: impl FnMut(NodeId, bool),
    ) -> Result<()> {
        let mut pending = vec![(trie.root(), at, decoder)];
        while let Some((node, at, decoder)) = pending.pop() {
            visit(node, decoder.is_boundary() && at.is_complete());
            for (byte, child) in trie.children(node) {
                meter::charge(2)?;
                let Some(event) = decoder.push(byte) else { continue };
                pending.extend(self.read(at, event, byte)?.map(|at| (child, at, event.decoder())));
            }
        }
        Ok(())
    }
}
