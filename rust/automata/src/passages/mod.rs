//! The passages of a source, as an automaton whose steps are searches in a suffix array.
//!
//! Invariant: every [`Passage`] that is handed out can be completed.

mod lengths;
pub(crate) mod suffixes;
mod texts;

use std::fmt;
use std::sync::Arc;

use tokensieve_limits::meter::{charge, spend};

use self::lengths::Lengths;
use self::suffixes::{END, Place, SuffixArray};
use crate::alphabet::{Alphabet, Class};
use crate::charset::CharSet;
use crate::error::Result;

/// The maximum that is no bound.
const UNBOUNDED: u32 = u32::MAX;
/// With up to this many occurrences, it is quicker to list what follows them than to search.
const FEW_OCCURRENCES: u32 = 256;

/// What all restrictions of one source share. A character's symbol is its class plus one.
struct Source {
    alphabet: Alphabet,
    suffixes: SuffixArray,
}

/// The runs of characters in a source, or just those that occur once.
///
/// ```
/// # use tokensieve_automata::Passages;
/// let unique = Passages::new("banana", true)?;
/// let start = unique.start(1, u32::MAX).unwrap();
/// let an = unique.read(start, "an").unwrap();
/// assert!(!unique.is_accepting(an) && unique.shortest(an) == "an");
/// assert!(unique.read(start, "ab").is_none());
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
pub struct Passages {
    source: Arc<Source>,
    /// By symbol, the character, if passages may have it.
    letters: Vec<Option<char>>,
    lengths: Lengths,
}

/// The start of a passage, and how many more characters must and may come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Passage {
    pub(crate) place: Place,
    pub(crate) min: u32,
    pub(crate) max: u32,
}

impl Passage {
    /// How often its text occurs in the source.
    pub fn occurrences(self) -> u32 {
        self.place.count
    }
}

impl Passages {
    /// Indexes `source`, which has at most 2³⁰ bytes, in linear time. A passage `is_unique` if it
    /// occurs once, where overlapping occurrences count too.
    pub fn new(source: &str, is_unique: bool) -> Result<Self> {
        charge(source.len())?;
        // By code point. Few of its pages are ever touched.
        let mut symbols = vec![END; if source.is_ascii() { 128 } else { char::MAX as usize + 1 }];
        let (mut chars, mut length) = (Vec::new(), 0);
        for char in source.chars() {
            length += 1;
            if symbols[char as usize] == END {
                symbols[char as usize] = 1;
                chars.push(char);
            }
        }
        chars.sort_unstable();
        let alphabet = Alphabet::of_chars(&chars);
        let mut letters = vec![None; alphabet.len() + 1];
        for char in chars {
            symbols[char as usize] = alphabet.class_of(char).0 + 1;
            letters[symbols[char as usize] as usize] = Some(char);
        }
        let text = source.chars().map(|char| symbols[char as usize]);
        let (suffixes, unique) = SuffixArray::new(text, length, alphabet.len(), is_unique)?;
        let lengths = Lengths::new(&suffixes, unique.map(Arc::new), vec![suffixes.length()]);
        Ok(Self { source: Arc::new(Source { alphabet, suffixes }), letters, lengths })
    }

    /// The passages that have only characters that `is_usable` takes.
    pub fn within(self: &Arc<Self>, is_usable: impl Fn(char) -> bool) -> Result<Arc<Self>> {
        charge(2 * self.letters.len())?;
        let letters = Vec::from_iter(self.letters.iter().map(|it| it.filter(|&c| is_usable(c))));
        if letters == self.letters {
            return Ok(self.clone());
        }
        let suffixes = self.suffixes();
        charge(8 * suffixes.length() as usize)?;
        let is_gap = |&at: &u32| letters[suffixes.symbol(at) as usize].is_none();
        let gaps = (0..=suffixes.length()).filter(is_gap).collect();
        let lengths = Lengths::new(suffixes, self.lengths.unique.clone(), gaps);
        Ok(Arc::new(Self { source: self.source.clone(), letters, lengths }))
    }

    /// A partition in which each character of the source is a class.
    pub fn alphabet(&self) -> &Alphabet {
        &self.source.alphabet
    }

    /// Includes the characters of all passages.
    pub fn chars(&self) -> impl Iterator<Item = char> {
        self.letters.iter().flatten().copied()
    }

    pub(crate) fn char_set(&self) -> CharSet {
        CharSet::from_ranges(self.chars().map(|char| (char, char)))
    }

    /// Whether a passage must occur just once.
    pub fn is_unique(&self) -> bool {
        self.lengths.unique.is_some()
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        let own = 4 * self.letters.len() + self.lengths.memory();
        own + self.alphabet().memory() + self.suffixes().memory()
    }

    /// The start of the passages of `min..=max` characters, if there are any. A `max` of `u32::MAX`
    /// is no bound.
    pub fn start(&self, min: u32, max: u32) -> Option<Passage> {
        self.live(Passage { place: self.suffixes().root(), min, max })
    }

    /// The passage after `char`, if that may come next.
    #[inline]
    pub fn step(&self, from: Passage, char: char) -> Option<Passage> {
        self.step_class(from, self.alphabet().class_of(char))
    }

    #[inline]
    pub(crate) fn step_class(&self, from: Passage, Class(class): Class) -> Option<Passage> {
        self.letters[class as usize + 1]?;
        spend(2 + from.place.count.ilog2() as usize);
        self.moved(from, self.suffixes().child(from.place, class + 1)?)
    }

    /// The passage after all of `text`, if that may come next.
    pub fn read(&self, from: Passage, text: &str) -> Option<Passage> {
        text.chars().try_fold(from, |passage, char| self.step(passage, char))
    }

    /// How often `text` occurs in the source, whether or not it is a passage.
    pub fn occurrences(&self, text: &str) -> u32 {
        let step = |place, char| self.suffixes().child(place, self.alphabet().class_of(char).0 + 1);
        text.chars().try_fold(self.suffixes().root(), step).map_or(0, |place| place.count)
    }

    /// The characters that may come next and that `is_wanted` takes, most readable first, each with
    /// the passage after it.
    #[inline]
    pub fn steps(
        &self,
        from: Passage,
        is_wanted: impl Fn(char) -> bool,
    ) -> impl Iterator<Item = (char, Passage)> {
        self.suffixes().children(from.place).filter_map(move |(symbol, place)| {
            spend(2);
            let char = self.letters[symbol as usize].filter(|&char| is_wanted(char))?;
            Some((char, self.moved(from, place)?))
        })
    }

    /// Like [`Self::steps`], for the code points of `low..=high`, and in no set order.
    pub fn steps_in(
        &self,
        from: Passage,
        (low, high): (u32, u32),
    ) -> impl Iterator<Item = (char, Passage)> {
        let has_few = from.place.count <= FEW_OCCURRENCES;
        let is_wanted = move |char: char| (low..=high).contains(&char.into());
        let listed = has_few.then(|| self.steps(from, is_wanted));
        let searched = (!has_few).then(|| {
            self.alphabet().ranges_in(low, high).filter_map(move |(_, _, class)| {
                Some((self.alphabet().sample(class), self.step_class(from, class)?))
            })
        });
        listed.into_iter().flatten().chain(searched.into_iter().flatten())
    }

    /// Returns whether the text may end here.
    #[inline]
    pub fn is_accepting(&self, passage: Passage) -> bool {
        passage.min == 0 && (passage.place.count == 1 || !self.is_unique())
    }

    /// The characters in the shortest completion.
    pub fn distance(&self, passage: Passage) -> u32 {
        if passage.place.count == 1 || !self.is_unique() {
            return passage.min;
        }
        let most = passage.max.min(self.lengths.slack.max(passage.min));
        bisect(passage.min, most, |max| self.live(Passage { max, ..passage }).is_some())
    }

    /// The characters in the longest completion.
    pub(crate) fn longest(&self, passage: Passage) -> u32 {
        let most = passage.max.min(self.suffixes().length());
        let is_too_long = |min| self.live(Passage { min, ..passage }).is_none();
        bisect(passage.min, most + 1, is_too_long).saturating_sub(1)
    }

    /// A bound on [`Self::distance`] from `passage`, and from any that it leads to.
    pub fn distance_ahead(&self, passage: Passage) -> u32 {
        let slack = if passage.place.count == 1 { 0 } else { self.lengths.slack };
        slack.max(passage.min).min(passage.max)
    }

    #[inline]
    pub(crate) fn suffixes(&self) -> &SuffixArray {
        &self.source.suffixes
    }

    /// `from`, one character on at `place`.
    #[inline]
    fn moved(&self, Passage { min, max, .. }: Passage, place: Place) -> Option<Passage> {
        let max = if max == UNBOUNDED { max } else { max.checked_sub(1)? };
        self.live(Passage { place, min: min.saturating_sub(1), max })
    }

    /// `passage`, if it can be completed.
    #[inline]
    pub(crate) fn live(&self, passage: Passage) -> Option<Passage> {
        (self.is_accepting(passage) || self.way_on(passage).is_some()).then_some(passage)
    }

    /// The position in the source from which the most readable completion goes on, if there is one.
    fn way_on(&self, Passage { place, min, max }: Passage) -> Option<u32> {
        let (suffixes, depth) = (self.suffixes(), place.depth);
        if min > max {
            return None;
        } else if place.count == 1 {
            return (self.lengths.room(depth) >= min).then_some(depth);
        }
        let (min, max) = (depth.saturating_add(min), depth.saturating_add(max));
        Some(suffixes.start(self.lengths.find(suffixes, place.ranks(), min, max)?) + depth)
    }
}

/// The first of `low..high` that `holds` of, and of all after it, or else `high`.
fn bisect(mut low: u32, mut high: u32, holds: impl Fn(u32) -> bool) -> u32 {
    // The answer is most often near the start.
    let mut reach = 1u32;
    while low < high {
        let middle = low + reach.min((high - low) / 2);
        (low, high) = if holds(middle) { (low, middle) } else { (middle + 1, high) };
        reach = reach.saturating_mul(2);
    }
    low
}

impl fmt::Debug for Passages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Passages({} characters)", self.suffixes().length())
    }
}

/// Passages are equal only to themselves, so that no source is ever compared or hashed.
impl PartialEq for Passages {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Passages {}

impl std::hash::Hash for Passages {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
