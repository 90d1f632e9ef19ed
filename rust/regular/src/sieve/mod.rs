//! Finds the tokens that keep an automaton alive, without trying each.
//!
//! First characters are grouped by the state that they lead to. A group with few live tokens is
//! found by walking the trie. For a large one, the sieve finds symbols and a depth such that every
//! run of those symbols up to that depth stays alive, and takes the tokens of that form as one
//! bitset. Only those left undecided are read.
//!
//! About half of all tokens start with a space, so those are also indexed by what follows it.

mod bounds;
mod lengths;
mod non_ascii;
mod symbols;
mod table;

use std::hash::Hash;
use std::hint::black_box;
use std::ops::BitOr;
use std::sync::Arc;

use tokensieve_automata::{Alphabet, CharSet, Class};
use tokensieve_limits::meter::spend;
use tokensieve_vocab::{NodeId, TokenTable, Utf8, allow, allowed, count, vectorised};

use bounds::{RunBounds, UpperBound};
use non_ascii::{NonAsciiIndex, TokenClass};
use symbols::{SymbolIndex, Symbols};
use table::{Row, Table};

/// The trie nodes that a walk may try before bitsets take over.
const WALK_FUEL: usize = 1200;
/// If more pairs of symbols than this stay alive, only a small part of the trie is worth a walk.
const MOST_PAIRS_WALKED: u32 = 48;
/// The tokens whose bytes are fetched together.
const READ_AHEAD: usize = 128;
/// The work of reading one token through a table.
const TOKEN_WORK: usize = 4;

/// A deterministic automaton over characters, whose states can all reach acceptance.
pub trait Recognizer {
    /// A state.
    type State: Copy + Eq + Hash;

    /// The classes that `step` reads.
    fn alphabet(&self) -> &Alphabet;

    /// False only if `class` is a dead end from every state.
    fn may_use(&self, _class: Class) -> bool {
        true
    }

    /// The state after a character of `class`, unless that is a dead end.
    fn step(&mut self, state: Self::State, class: Class) -> Option<Self::State>;
}

/// Where in each token a sweep starts to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// At its start.
    Start,
    /// After its first space. That covers only the tokens that start with one, and go on.
    AfterSpace,
}

/// A vocabulary, indexed by the characters of its tokens.
pub struct Sieve {
    vocab: Arc<TokenTable>,
    spellable: CharSet,
    standalone: CharSet,
    index: SymbolIndex,
    after_space: SymbolIndex,
    non_ascii: NonAsciiIndex,
}

impl Sieve {
    /// Indexes `vocab`.
    pub fn new(vocab: Arc<TokenTable>) -> Self {
        let spellable = CharSet::from_ranges(vocab.spellable().iter().copied());
        let standalone = CharSet::from_ranges(vocab.standalone().iter().copied());
        // Each of these masks is built on first use, which should not be during a step.
        (0..=bounds::MOST_DEPTH + 2).chain([u32::MAX]).for_each(|chars| _ = vocab.at_most(chars));
        let [index, after_space] =
            [&b""[..], b" "].map(|prefix| SymbolIndex::new(&vocab, &spellable, prefix));
        let non_ascii = NonAsciiIndex::new(vocab.clone());
        Self { index, after_space, non_ascii, vocab, spellable, standalone }
    }

    /// The tokens.
    #[inline]
    pub fn vocab(&self) -> &TokenTable {
        &self.vocab
    }

    /// The characters that tokens can supply.
    pub fn spellable(&self) -> &CharSet {
        &self.spellable
    }

    /// The characters that tokens can supply with no other attached.
    pub fn standalone(&self) -> &CharSet {
        &self.standalone
    }

    /// How many tokens every sweep over `alphabet` has to read, for their characters beyond ASCII.
    pub fn unusual_tokens(&self, alphabet: &Alphabet) -> usize {
        self.non_ascii.partition(alphabet, &self.spellable).unusual.len()
    }

    /// The mask of the tokens of `among` that `recognizer` reads from `state`, between two
    /// characters. A token may end in mid-character, if some spellable ending stays alive.
    pub fn sweep<R: Recognizer>(
        &self,
        recognizer: &mut R,
        state: R::State,
        among: &[u32],
    ) -> Vec<u32> {
        self.sweep_from(Origin::Start, recognizer, state, among)
    }

    /// The mask of the tokens that `origin` covers whose first character `is_wanted`. All characters
    /// beyond ASCII go by the byte 0x80.
    pub fn beginning(&self, origin: Origin, is_wanted: impl Fn(u8) -> bool) -> Arc<[u32]> {
        self.index(origin).beginning(Symbols::such_that(is_wanted))
    }

    /// Like [`Self::beginning`], for any later character.
    pub fn continuing(&self, origin: Origin, is_wanted: impl Fn(u8) -> bool) -> Arc<[u32]> {
        self.index(origin).continuing(Symbols::such_that(is_wanted))
    }

    fn index(&self, origin: Origin) -> &SymbolIndex {
        match origin {
            Origin::Start => &self.index,
            Origin::AfterSpace => &self.after_space,
        }
    }

    /// Like [`Self::sweep`], reading each token from its `origin`.
    pub(crate) fn sweep_from<R: Recognizer>(
        &self,
        origin: Origin,
        recognizer: &mut R,
        state: R::State,
        among: &[u32],
    ) -> Vec<u32> {
        let (index, mut mask) = (self.index(origin), vec![0; self.vocab.words()]);
        spend(mask.len() / 16);
        let partition = self.non_ascii.partition(recognizer.alphabet(), &self.spellable);
        let mut table = Table::new(recognizer, &self.spellable, partition.usual);
        let start = table.row(state);
        self.sift(index, &mut table, start, among, &mut mask);
        partition.unusual.remove_from(&mut mask);
        spend(3 * partition.classes.len());
        for TokenClass { text, endings, tokens } in &partition.classes {
            let text = text.as_bytes().strip_prefix(index.prefix);
            let Some(row) = text.and_then(|text| table.read(start, text)) else { continue };
            let mut finishes =
                |ends: &[char]| ends.iter().any(|&c| table.after_non_ascii(row, c).is_some());
            if endings.as_deref().is_none_or(&mut finishes) {
                tokens.iter().for_each(|&token| allow(&mut mask, token));
            }
        }
        mask.iter_mut().zip(among).for_each(|(word, among)| *word &= among);
        mask
    }

    /// Allows the tokens of `index` that stay alive from `start`. It may be wrong about those with
    /// unusual characters, and those outside `among`.
    fn sift<R: Recognizer>(
        &self,
        index: &SymbolIndex,
        table: &mut Table<R>,
        start: Row,
        among: &[u32],
        mask: &mut [u32],
    ) {
        let trie = self.vocab.trie();
        let Some(root) = trie.descend(trie.root(), index.prefix) else { return };
        let (mut groups, mut all_bounds) = (Vec::new(), Vec::new());
        for column in 0..table.columns() {
            let Some(target) = table.after(start, column) else { continue };
            join(&mut groups, target, table.symbols(column));
        }
        let walk = |table: &mut Table<R>, firsts: Symbols, fuel, mask: &mut [u32]| {
            let branches = trie.children(root).filter(move |&(byte, _)| firsts.has_lead(byte));
            self.walk(table, start, Utf8::default(), branches, fuel, mask)
        };
        for (target, firsts) in groups {
            let pairs = firsts.count() * table.live_symbols(target).count();
            let is_small = pairs <= MOST_PAIRS_WALKED || index.begun(firsts) <= WALK_FUEL / 2;
            if !(is_small && walk(table, firsts, WALK_FUEL, mask)) {
                join(&mut all_bounds, RunBounds::new(table, index, target), firsts);
            }
        }
        let mut undecided = vec![0; if all_bounds.is_empty() { 0 } else { mask.len() }];
        for (bounds, mut firsts) in all_bounds {
            self.apply_bounds(index, firsts, &bounds, mask, &mut undecided);
            undecided.iter_mut().zip(among).for_each(|(word, among)| *word &= among);
            let mut left = count(&undecided);
            if left >= 2 * WALK_FUEL
                && index.prefix.is_empty()
                && firsts.has_lead(b' ')
                && let Some((row, _)) = table.push(start, Utf8::default(), b' ')
            {
                self.sift(&self.after_space, table, row, among, mask);
                firsts = !(!firsts | Symbols::ascii(b' '));
                let spaced = index.beginning(Symbols::ascii(b' '));
                undecided.iter_mut().zip(&*spaced).for_each(|(word, bits)| *word &= !bits);
                left = count(&undecided);
            }
            // A walk leaves a dead prefix at once, where reading would try each token that has it.
            if left < 2 * WALK_FUEL || !walk(table, firsts, left / 4, mask) {
                self.read_each(index, table, start, &undecided, mask);
            }
        }
    }

    /// Allows the tokens of `undecided` that stay alive from `start`.
    fn read_each<R: Recognizer>(
        &self,
        index: &SymbolIndex,
        table: &mut Table<R>,
        start: Row,
        undecided: &[u32],
        mask: &mut [u32],
    ) {
        let mut tokens = Vec::with_capacity(count(undecided));
        tokens.extend(allowed(undecided));
        spend(TOKEN_WORK * tokens.len());
        for tokens in tokens.chunks(READ_AHEAD) {
            // In a loop with no branch, the misses of the processor's cache overlap.
            let firsts = tokens.iter().filter_map(|&token| self.vocab.bytes(token).first());
            black_box(firsts.fold(0, BitOr::bitor));
            let rest = |token| &self.vocab.bytes(token)[index.prefix.len()..];
            let is_alive = |&&token: &&_| table.read(start, rest(token)).is_some();
            tokens.iter().filter(is_alive).for_each(|&token| allow(mask, token));
        }
    }

    /// Like [`Self::sweep`] for few tokens, which it reads one by one, and adds to `mask`.
    pub fn read<R: Recognizer>(
        &self,
        recognizer: &mut R,
        state: R::State,
        among: &[u32],
        mask: &mut [u32],
    ) {
        let usual = self.non_ascii.partition(recognizer.alphabet(), &self.spellable).usual;
        let mut table = Table::new(recognizer, &self.spellable, usual);
        let start = table.row(state);
        self.read_each(&self.index, &mut table, start, among, mask);
    }

    /// Reads each token of `among` from `state`. Returns the states that they end in, and for each
    /// token in turn its place among those, or `None` if it dies.
    pub fn ends<R: Recognizer>(
        &self,
        recognizer: &mut R,
        state: R::State,
        among: &[u32],
    ) -> (Vec<R::State>, Vec<Option<u32>>) {
        let usual = self.non_ascii.partition(recognizer.alphabet(), &self.spellable).usual;
        let mut table = Table::new(recognizer, &self.spellable, usual);
        let (start, columns) = (table.row(state), table.columns() as u32);
        let ends =
            allowed(among).map(|token| Some(table.read(start, self.vocab.bytes(token))? / columns));
        let ends: Vec<_> = ends.collect();
        spend(TOKEN_WORK * ends.len());
        (table.into_states(), ends)
    }

    /// Like [`Self::sweep`] over all text tokens, when a character is under way at `state`.
    pub fn sweep_within_char<R: Recognizer>(
        &self,
        recognizer: &mut R,
        state: R::State,
        partial: Utf8,
    ) -> Vec<u32> {
        let (trie, mut mask) = (self.vocab.trie(), vec![0; self.vocab.words()]);
        let usual = self.non_ascii.partition(recognizer.alphabet(), &self.spellable).usual;
        let mut table = Table::new(recognizer, &self.spellable, usual);
        let start = table.row(state);
        self.walk(&mut table, start, partial, trie.children(trie.root()), usize::MAX, &mut mask);
        mask
    }

    /// Allows the live tokens in some branches of the trie. Returns false if fuel ran out first.
    fn walk<R: Recognizer>(
        &self,
        table: &mut Table<R>,
        row: Row,
        partial: Utf8,
        branches: impl Iterator<Item = (u8, NodeId)>,
        mut fuel: usize,
        mask: &mut [u32],
    ) -> bool {
        let trie = self.vocab.trie();
        let live = |(byte, child)| Some((child, table.push(row, partial, byte)?));
        let mut pending: Vec<_> = branches.filter_map(live).collect();
        let before = fuel;
        while let Some((node, (row, partial))) = pending.pop() {
            trie.tokens(node).iter().for_each(|&token| allow(mask, token));
            for (byte, child) in trie.children(node) {
                pending.extend(table.push(row, partial, byte).map(|next| (child, next)));
                fuel -= 1;
                if fuel == 0 {
                    spend(2 * before);
                    return false;
                }
            }
        }
        spend(2 * (before - fuel));
        true
    }

    /// Of the tokens that begin with one of `firsts`, allows those that `bounds` proves alive, and
    /// overwrites `undecided` with the others that it does not prove dead.
    fn apply_bounds(
        &self,
        index: &SymbolIndex,
        firsts: Symbols,
        bounds: &RunBounds,
        mask: &mut [u32],
        undecided: &mut [u32],
    ) {
        spend(mask.len() / 8);
        let earlier = 1 + index.prefix.len() as u32;
        let at_most = |later: u32| self.vocab.at_most(later.saturating_add(earlier));
        let (begins, unsafe_later) = (index.beginning(firsts), index.continuing(!bounds.safe));
        let (short, in_reach) = (at_most(bounds.safe_depth), at_most(bounds.safe_reach));
        let UpperBound { usable, depth, goes_deeper } = bounds.upper;
        let (unusable_later, covered) = (index.continuing(!usable), at_most(depth));
        let gated = index.continuing(bounds.gates);
        let beyond = if goes_deeper { u32::MAX } else { 0 };
        vectorised(
            #[inline(always)]
            || {
                // Equal lengths let the loop be vectorised.
                let words = mask.len();
                let [begins, unsafe_later, unusable_later, short, in_reach, covered] =
                    [&*begins, &*unsafe_later, &*unusable_later, short, in_reach, covered]
                        .map(|all| &all[..words]);
                let gated = &gated[..words];
                for (word, undecided) in undecided[..words].iter_mut().enumerate() {
                    let alive = begins[word] & !unsafe_later[word] & short[word];
                    let usable =
                        (covered[word] & !unusable_later[word]) | (!covered[word] & beyond);
                    mask[word] |= alive;
                    let may_turn =
                        (unsafe_later[word] | in_reach[word]) & (gated[word] | !short[word]);
                    *undecided = begins[word] & usable & may_turn & !alive;
                }
            },
        );
    }
}

/// Adds `symbols` to the group that has `key`.
fn join<K: PartialEq>(groups: &mut Vec<(K, Symbols)>, key: K, symbols: Symbols) {
    match groups.iter_mut().find(|group| group.0 == key) {
        Some(group) => group.1 = group.1 | symbols,
        None => groups.push((key, symbols)),
    }
}
