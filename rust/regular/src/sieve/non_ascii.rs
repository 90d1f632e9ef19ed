//! Tokens by their characters beyond ASCII.
//!
//! An automaton nearly always treats most of those characters alike. The sieve takes that class for
//! one symbol. The few tokens that have any other are read, once for all that have the same classes.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use tokensieve_automata::{Alphabet, Cache, CharSet};
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenSet, TokenTable, Utf8};

const CACHE_BYTES: usize = 16 << 20;
/// Listing more ranges than this, as `\w` has, costs more than comparing alphabets.
const MANY_RANGES: usize = 64;

/// Inclusive ranges of code points, each with its class. A class goes by its lowest character, so
/// that alphabets which differ only in ASCII have the same ranges.
type Ranges = Vec<(u32, u32, char)>;

/// How one alphabet divides the tokens.
pub(super) struct Partition {
    /// A character of the class beyond ASCII that tokens have most often.
    pub usual: char,
    /// The tokens that have, or may have begun, a character of another.
    pub unusual: TokenSet,
    /// The same tokens, in groups that the alphabet cannot tell apart.
    pub classes: Vec<TokenClass>,
}

pub(super) struct TokenClass {
    /// Stands for the tokens' whole characters.
    pub text: String,
    /// If a character is left unfinished, one of each class that it may become.
    pub endings: Option<Arc<[char]>>,
    pub tokens: Vec<TokenId>,
}

pub(super) struct NonAsciiIndex {
    /// The last alphabet with many ranges that was divided. One step may ask for it many times.
    latest: RwLock<Option<(Alphabet, Arc<Partition>)>>,
    vocab: Arc<TokenTable>,
    /// Each whole character with a token that has it, sorted.
    chars: Vec<(u32, TokenId)>,
    /// Each unfinished character with the tokens that end in it.
    partials: FxHashMap<Utf8, Vec<TokenId>>,
    partitions: Cache<Ranges, Arc<Partition>>,
}

impl NonAsciiIndex {
    pub fn new(vocab: Arc<TokenTable>) -> Self {
        let (mut chars, mut partials) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (token, bytes) in vocab.text_tokens().filter(|(_, bytes)| !bytes.is_ascii()) {
            let note =
                |char: char| chars.extend((!char.is_ascii()).then_some((char.into(), token)));
            if let Some(end) = Utf8::default().read(bytes, note).filter(|end| !end.is_boundary()) {
                partials.entry(end).or_default().push(token);
            }
        }
        chars.sort_unstable();
        Self {
            latest: RwLock::default(),
            vocab,
            chars,
            partials,
            partitions: Cache::new(CACHE_BYTES),
        }
    }

    pub fn partition(&self, alphabet: &Alphabet, spellable: &CharSet) -> Arc<Partition> {
        if let Some((_, known)) = self.latest.read().as_ref().filter(|it| it.0 == *alphabet) {
            return known.clone();
        }
        let mut lowest = vec![None; alphabet.len()];
        let ranges: Ranges = alphabet
            .ranges_in(0x80, char::MAX.into())
            .filter(|&(low, high, _)| spellable.intersects(low, high))
            .filter_map(|(low, high, class)| {
                Some((low, high, *lowest[class.0 as usize].get_or_insert(char::from_u32(low)?)))
            })
            .collect();
        let count = ranges.len();
        meter::spend(3 * count);
        let partition = self.partitions.get(&ranges).unwrap_or_else(|| {
            let partition = self.work_out(&ranges, spellable);
            let classes = partition.classes.iter().map(|class| {
                size_of::<TokenClass>() + class.text.capacity() + size_of_val(&*class.tokens)
            });
            let bytes =
                2 * size_of_val(&*ranges) + partition.unusual.memory() + classes.sum::<usize>();
            self.partitions.insert(ranges, Arc::new(partition), bytes)
        });
        if count > MANY_RANGES {
            *self.latest.write() = Some((alphabet.clone(), partition.clone()));
        }
        partition
    }

    /// The tokens that end within a character.
    pub fn unfinished(&self) -> impl Iterator<Item = TokenId> {
        self.partials.values().flatten().copied()
    }

    fn work_out(&self, ranges: &Ranges, spellable: &CharSet) -> Partition {
        let mut counts = FxHashMap::<char, usize>::default();
        for &(low, high, class) in ranges {
            *counts.entry(class).or_default() += self.within(low, high).len();
        }
        let classes = ranges.iter().map(|range| range.2);
        let usual = classes.max_by_key(|class| counts[class]).unwrap_or(char::MAX);
        let others: Ranges = ranges.iter().copied().filter(|range| range.2 != usual).collect();
        let whole =
            others.iter().flat_map(|range| self.within(range.0, range.1)).map(|entry| entry.1);
        let begun = self
            .partials
            .iter()
            .filter(|(partial, _)| meeting(&others, partial.range()).next().is_some());
        let tokens = whole.chain(begun.flat_map(|(_, tokens)| tokens.iter().copied()));
        let unusual = TokenSet::from_ids(tokens);
        Partition { usual, classes: self.classes(&unusual, ranges, spellable), unusual }
    }

    fn classes(&self, tokens: &TokenSet, ranges: &Ranges, spellable: &CharSet) -> Vec<TokenClass> {
        let (mut endings_of, mut classes) = (FxHashMap::default(), FxHashMap::default());
        for token in tokens.iter() {
            let mut text = String::new();
            let stand_in = |char: char| {
                let mut range = meeting(ranges, (char.into(), char.into()));
                text.push(range.next().map_or(char, |range| range.2));
            };
            let Some(end) = Utf8::default().read(self.vocab.bytes(token), stand_in) else {
                continue;
            };
            let endings = (!end.is_boundary()).then(|| {
                endings_of.entry(end).or_insert_with(|| endings(end, ranges, spellable)).clone()
            });
            classes.entry((text, endings)).or_insert_with(Vec::new).push(token);
        }
        classes
            .into_iter()
            .map(|((text, endings), tokens)| TokenClass { text, endings, tokens })
            .collect()
    }

    fn within(&self, low: u32, high: u32) -> &[(u32, TokenId)] {
        let rest = &self.chars[self.chars.partition_point(|entry| entry.0 < low)..];
        &rest[..rest.partition_point(|entry| entry.0 <= high)]
    }
}

/// The classes of the spellable characters that `partial` may become.
fn endings(partial: Utf8, ranges: &Ranges, spellable: &CharSet) -> Arc<[char]> {
    let (low, high) = partial.range();
    let spelt = meeting(ranges, (low, high))
        .filter(|range| spellable.intersects(range.0.max(low), range.1.min(high)));
    let mut classes: Vec<_> = spelt.map(|range| range.2).collect();
    classes.sort_unstable();
    classes.dedup();
    classes.into()
}

/// Those of `ranges` that have a code point from `low` to `high`.
fn meeting(ranges: &Ranges, (low, high): (u32, u32)) -> impl Iterator<Item = &(u32, u32, char)> {
    let rest = &ranges[ranges.partition_point(|range| range.1 < low)..];
    rest.iter().take_while(move |range| range.0 <= high)
}
