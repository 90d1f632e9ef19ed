//! The tokens that a string's automaton alone decides, cached per vocabulary across schemas.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tokensieve_automata::{Dfa, Passage, Passages, StateId};
use tokensieve_regular::PassageWalk;
use tokensieve_schema::UNBOUNDED;
use tokensieve_vocab::{NodeId, TokenId, TokenSet, Trie};

use super::JsonTables;
use super::normalized::StringTokens;
use super::plain::{can_pad, loosened};
use crate::read::{Cursor, Decoder, Scanner, is_plain_ascii};

/// A thread forgets its recent answers when it has this many.
const MOST_RECENT: usize = 512;
/// The mask of a passage with no more occurrences than this is quicker to find again than to keep.
const FEW_OCCURRENCES: u32 = 4;

/// A thread's own handle, so that using it writes to no count that other threads share.
type Local = Rc<Arc<StringMask>>;

thread_local! {
    /// Stands in front of each vocabulary's cache, so that a warm step takes no shared lock.
    static RECENT: RefCell<FxHashMap<(u64, StringMaskKey), Local>> = RefCell::default();
}

/// A set of a [`StringTokens`]'s prefixes.
#[derive(Clone, Default)]
pub(crate) struct PrefixSet(SmallVec<[u64; 8]>);

impl PrefixSet {
    /// None of `count` prefixes.
    pub fn empty(count: usize) -> Self {
        Self(smallvec![0; count.div_ceil(64)])
    }

    pub fn contains(&self, prefix: u32) -> bool {
        self.0[prefix as usize / 64] >> (prefix % 64) & 1 == 1
    }

    pub fn insert(&mut self, prefix: u32) {
        self.0[prefix as usize / 64] |= 1 << (prefix % 64);
    }

    pub fn remove(&mut self, prefix: u32) {
        self.0[prefix as usize / 64] &= !(1 << (prefix % 64));
    }

    fn len(&self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&bits| bits == 0)
    }
}

impl StringTokens {
    /// The prefixes after which a string may end.
    pub fn prefixes_ending(&self, scanner: Scanner, cursor: Cursor) -> PrefixSet {
        let mut prefixes = PrefixSet::empty(self.prefix_count);
        each_live(&self.prefixes, scanner, cursor, Decoder::default(), |node, cursor, decoder| {
            if let &[TokenId(prefix)] = self.prefixes.tokens(node)
                && scanner.ends_after(cursor, decoder, &[])
            {
                prefixes.insert(prefix);
            }
        });
        prefixes
    }
}

/// What one cursor makes of the tokens from one point in a string.
pub(super) struct StringMask {
    /// The tokens that stay in the string and keep it alive.
    pub tokens: Arc<TokenSet>,
    /// From between two characters: the prefixes after which the string may end.
    pub prefixes: PrefixSet,
    pub has_all_prefixes: bool,
    /// From within a character: the tokens that end the string where it may end.
    pub closing: Vec<TokenId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StringMaskKey {
    /// The address of the [`StringTokens`], which the tables own; zero within a character.
    content: usize,
    decoder: Decoder,
    dfa: u64,
    any_escape: bool,
    cursor: Cursor,
}

pub(super) enum Found<'t> {
    Kept(&'t StringMask),
    Cached(Local),
}

impl Deref for Found<'_> {
    type Target = StringMask;

    fn deref(&self) -> &StringMask {
        match self {
            Self::Kept(inside) => inside,
            Self::Cached(inside) => inside,
        }
    }
}

impl JsonTables {
    /// What `cursor` makes of `content`, and with `with_plain` of the plain tokens too.
    /// `free` says that the scanner's automaton takes every string that can be written.
    #[inline]
    pub(super) fn string_mask<'t>(
        &'t self,
        content: &'t StringTokens,
        with_plain: bool,
        scanner: Scanner,
        free: bool,
        cursor: Cursor,
    ) -> Found<'t> {
        let cursor = scanner.clamp_bounds(loosened(scanner.dfa, cursor), content.chars);
        let quoted = scanner.passage(cursor);
        let work_out = || match quoted {
            Some((passages, from)) => self.in_passage(content, with_plain, passages, from),
            None => self.between_chars(content, with_plain, scanner, cursor),
        };
        if quoted.is_some_and(|(_, from)| from.occurrences() <= FEW_OCCURRENCES) {
            return Found::Cached(Rc::new(work_out().into()));
        }
        if free && (cursor.min, cursor.max) == (0, UNBOUNDED) {
            return Found::Kept(
                content.free[usize::from(scanner.any_escape)].get_or_init(work_out),
            );
        }
        let address = std::ptr::from_ref(content).addr();
        Found::Cached(self.cached(address, scanner, cursor, Decoder::default(), work_out))
    }

    /// The mask of the tokens that stay in the string and keep one of `runs` alive.
    pub(crate) fn staying_in_any<'d>(
        &self,
        content: &StringTokens,
        with_plain: bool,
        runs: impl Iterator<Item = (Scanner<'d>, Cursor)>,
    ) -> Vec<u32> {
        let mut mask = vec![0; self.vocab().words()];
        for (scanner, cursor) in runs {
            tokensieve_limits::meter::spend(mask.len() / 16);
            self.string_mask(content, with_plain, scanner, false, cursor).tokens.add_to(&mut mask);
        }
        mask
    }

    /// What `cursor` makes of all tokens, from within a character.
    pub(super) fn string_mask_in_char(
        &self,
        scanner: Scanner,
        cursor: Cursor,
        decoder: Decoder,
    ) -> Local {
        let cursor = scanner.clamp_bounds(cursor, self.vocab().longest() as u32);
        self.cached(0, scanner, cursor, decoder, || self.within_char(scanner, cursor, decoder))
    }

    fn cached(
        &self,
        content: usize,
        scanner: Scanner,
        cursor: Cursor,
        decoder: Decoder,
        work_out: impl FnOnce() -> StringMask,
    ) -> Local {
        let key = StringMaskKey {
            content,
            decoder,
            dfa: scanner.dfa.id(),
            any_escape: scanner.any_escape,
            cursor,
        };
        if let Some(found) = RECENT.with_borrow(|recent| recent.get(&(self.id, key)).cloned()) {
            return found;
        }
        let found = Rc::new(self.cache.get(&key).unwrap_or_else(|| {
            let inside = work_out();
            let bytes = size_of::<(StringMaskKey, StringMask)>()
                + inside.tokens.memory()
                + size_of_val(&*inside.closing);
            self.cache.insert(key, Arc::new(inside), bytes)
        }));
        RECENT.with_borrow_mut(|recent| {
            if recent.len() == MOST_RECENT {
                recent.clear();
            }
            recent.insert((self.id, key), found.clone());
        });
        found
    }

    #[cold]
    fn between_chars(
        &self,
        content: &StringTokens,
        with_plain: bool,
        scanner: Scanner,
        cursor: Cursor,
    ) -> StringMask {
        let any = Dfa::any();
        let is_unbounded = (cursor.min, cursor.max) == (0, UNBOUNDED);
        let tokens =
            if is_unbounded && scanner.dfa.id() != any.id() && scanner.dfa.never_dies(cursor.state)
            {
                let (scanner, cursor) =
                    (Scanner { dfa: &any, ..scanner }, Cursor { state: StateId(0), ..cursor });
                self.string_mask(content, with_plain, scanner, false, cursor).tokens.clone()
            } else if cursor.min > 0 && can_pad(scanner.dfa, cursor) {
                let cursor = Cursor { min: 0, ..cursor };
                self.string_mask(content, with_plain, scanner, false, cursor).tokens.clone()
            } else {
                self.staying(content, with_plain, scanner, cursor)
            };
        let prefixes = content.prefixes_ending(scanner, cursor);
        let has_all_prefixes = prefixes.len() == content.prefix_count;
        StringMask { tokens, prefixes, has_all_prefixes, closing: Vec::new() }
    }

    /// Like [`Self::between_chars`], by following the source rather than trying tokens.
    fn in_passage(
        &self,
        content: &StringTokens,
        with_plain: bool,
        passages: &Passages,
        from: Passage,
    ) -> StringMask {
        let walk = |trie| PassageWalk { passages, trie, is_escaped: true };
        let trie = if with_plain { self.vocab().trie() } else { &content.staying };
        let mut alive = Vec::with_capacity(16);
        walk(trie).visit(trie.root(), from, |node, _| alive.extend_from_slice(trie.tokens(node)));
        let mut prefixes = PrefixSet(smallvec![0; content.prefix_count.div_ceil(64)]);
        walk(&content.prefixes).visit(content.prefixes.root(), from, |node, passage| {
            if let &[TokenId(prefix)] = content.prefixes.tokens(node)
                && passage.is_some_and(|passage| passages.is_accepting(passage))
            {
                prefixes.insert(prefix);
            }
        });
        let tokens = TokenSet::from_ids(alive).into();
        StringMask { tokens, prefixes, has_all_prefixes: false, closing: Vec::new() }
    }

    /// The tokens that stay in the string and keep `cursor` alive.
    fn staying(
        &self,
        content: &StringTokens,
        with_plain: bool,
        scanner: Scanner,
        cursor: Cursor,
    ) -> Arc<TokenSet> {
        let mut alive = Vec::new();
        each_live(&content.staying, scanner, cursor, Decoder::default(), |node, _, _| {
            alive.extend_from_slice(content.staying.tokens(node));
        });
        match with_plain {
            true => self.with_plain_tokens(content, scanner, cursor, &alive),
            false => TokenSet::from_ids(alive).into(),
        }
    }

    #[cold]
    fn within_char(&self, scanner: Scanner, cursor: Cursor, decoder: Decoder) -> StringMask {
        let trie = self.vocab().trie();
        let (mut inside, mut closing) = (Vec::new(), Vec::new());
        each_live(trie, scanner, cursor, decoder, |node, cursor, decoder| {
            inside.extend_from_slice(trie.tokens(node));
            if let Some(quote) = trie.child(node, b'"')
                && scanner.ends_after(cursor, decoder, &[])
            {
                closing.extend_from_slice(trie.below(quote));
            }
        });
        StringMask {
            tokens: TokenSet::from_ids(inside).into(),
            prefixes: PrefixSet::default(),
            has_all_prefixes: false,
            closing,
        }
    }
}

/// Visits the nodes of `trie` that stay in the string and keep it alive, with where they leave it.
fn each_live(
    trie: &Trie,
    scanner: Scanner,
    cursor: Cursor,
    decoder: Decoder,
    mut visit: impl FnMut(NodeId, Cursor, Decoder),
) {
    let mut pending: SmallVec<[_; 64]> = smallvec![(trie.root(), cursor, decoder)];
    let mut steps = 0;
    while let Some((node, cursor, decoder)) = pending.pop() {
        visit(node, cursor, decoder);
        let is_boundary = decoder.is_boundary();
        for (byte, child) in trie.children(node) {
            steps += 1;
            let next = if is_boundary && is_plain_ascii(byte) {
                let class = scanner.dfa.alphabet().class_of(byte.into());
                scanner.after(cursor, class).map(|cursor| (cursor, decoder))
            } else {
                scanner.run(cursor, decoder, &[byte])
            };
            pending.extend(next.map(|(cursor, decoder)| (child, cursor, decoder)));
        }
    }
    tokensieve_limits::meter::spend(2 * steps);
}
