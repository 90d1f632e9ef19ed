//! Tokens by their characters beyond ASCII.
//!
//! An automaton nearly always treats most of those characters alike. The sieve takes that class for
//! one symbol, and reads the few tokens that have any other.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_automata::{Alphabet, Cache, CharSet, Class};
use tokensieve_vocab::{TokenId, TokenSet, Utf8, Vocabulary};

const CACHE_BYTES: usize = 16 << 20;

/// Inclusive ranges of code points, each with its class.
type Ranges = Vec<(u32, u32, Class)>;

/// How one alphabet divides the tokens.
pub(super) struct Division {
    /// The class beyond ASCII that tokens have most often.
    pub usual: Class,
    /// The tokens that have, or may have begun, a character of another.
    pub unusual: TokenSet,
}

pub(super) struct WideIndex {
    /// Each whole character with a token that has it, sorted.
    chars: Vec<(u32, TokenId)>,
    /// Each unfinished character with the tokens that end in it.
    partials: FxHashMap<Utf8, Vec<TokenId>>,
    words: usize,
    divisions: Cache<Ranges, Arc<Division>>,
}

impl WideIndex {
    pub fn new(vocab: &Vocabulary) -> Self {
        let (mut chars, mut partials) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (token, bytes) in vocab.text_tokens().filter(|(_, bytes)| !bytes.is_ascii()) {
            let note =
                |char: char| chars.extend((!char.is_ascii()).then_some((char.into(), token)));
            if let Some(end) = Utf8::default().read(bytes, note).filter(|end| !end.is_boundary()) {
                partials.entry(end).or_default().push(token);
            }
        }
        chars.sort_unstable();
        Self { chars, partials, words: vocab.words(), divisions: Cache::new(CACHE_BYTES) }
    }

    pub fn divide(&self, alphabet: &Alphabet, spellable: &CharSet) -> Arc<Division> {
        let ranges = alphabet.ranges_in(0x80, char::MAX.into());
        let ranges: Ranges =
            ranges.filter(|&(low, high, _)| spellable.intersects(low, high)).collect();
        self.divisions.get(&ranges).unwrap_or_else(|| {
            let division = self.work_out(&ranges, alphabet.len());
            let bytes = size_of_val(&*ranges) + division.unusual.memory();
            self.divisions.insert(ranges, Arc::new(division), bytes)
        })
    }

    fn work_out(&self, ranges: &Ranges, classes: usize) -> Division {
        let mut counts = vec![0; classes];
        for &(low, high, class) in ranges {
            counts[class.0 as usize] += self.within(low, high).len();
        }
        let usual = ranges.iter().map(|range| range.2).max_by_key(|class| counts[class.0 as usize]);
        let others: Vec<_> = ranges.iter().filter(|range| Some(range.2) != usual).collect();
        let whole =
            others.iter().flat_map(|range| self.within(range.0, range.1)).map(|entry| entry.1);
        let begun = self.partials.iter().filter(|(partial, _)| {
            let (low, high) = partial.range();
            others
                .get(others.partition_point(|range| range.1 < low))
                .is_some_and(|range| range.0 <= high)
        });
        let tokens = whole.chain(begun.flat_map(|(_, tokens)| tokens.iter().copied()));
        Division {
            usual: usual.unwrap_or(Class(0)),
            unusual: TokenSet::from_ids(tokens, self.words),
        }
    }

    fn within(&self, low: u32, high: u32) -> &[(u32, TokenId)] {
        let rest = &self.chars[self.chars.partition_point(|entry| entry.0 < low)..];
        &rest[..rest.partition_point(|entry| entry.0 <= high)]
    }
}
