//! Partitions of the characters into classes that an automaton cannot tell apart.
//!
//! Invariants: every class has a character, and classes are numbered by their most readable
//! member. So trying classes in order finds the most readable completion first.

use rustc_hash::FxHashMap;
use tokensieve_limits::meter::{charge, spend};

use crate::charset::{AFTER_SURROGATES, BEFORE_SURROGATES, CharSet, LAST, scalar_parts};
use crate::error::Result;

/// All characters, most readable first. Those that JSON must escape come late.
const READABLE: [(u32, u32); 15] = [
    (0x61, 0x7A),
    (0x41, 0x5A),
    (0x30, 0x39),
    (0x2D, 0x2F),
    (0x23, 0x2C),
    (0x3A, 0x40),
    (0x5D, 0x60),
    (0x5B, 0x5B),
    (0x7B, 0x7E),
    (0x20, 0x22),
    (0x5C, 0x5C),
    (0xA1, BEFORE_SURROGATES),
    (AFTER_SURROGATES, LAST),
    (0x7F, 0xA0),
    (0x00, 0x1F),
];

/// One block of an [`Alphabet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Class(pub u32);

/// A partition of all characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alphabet {
    /// The class of each ASCII character.
    ascii: [u32; 128],
    /// Where each run of one class begins; the first is zero.
    starts: Vec<u32>,
    runs: Vec<Class>,
    /// The most readable member of each class.
    samples: Vec<char>,
    sizes: Vec<u32>,
}

impl Alphabet {
    /// The coarsest partition in which each of `sets` is a union of classes.
    pub fn separating(sets: &[&CharSet]) -> Result<Self> {
        charge(sets.iter().map(|set| 8 + 16 * set.ranges().len()).sum())?;
        let mut starts = vec![0];
        for &(lo, hi) in sets.iter().flat_map(|set| set.ranges()) {
            starts.extend([lo, if hi == BEFORE_SURROGATES { AFTER_SURROGATES } else { hi + 1 }]);
        }
        starts.retain(|&start| start <= LAST);
        starts.sort_unstable();
        starts.dedup();

        let mut labels = vec![0; starts.len()];
        // For each label: the last set that split it, and the label of the part inside that set.
        let mut splits = vec![(usize::MAX, 0)];
        for (turn, set) in sets.iter().enumerate() {
            let runs = smaller_side(set, &starts);
            charge(runs.iter().map(ExactSizeIterator::len).sum())?;
            for run in runs.into_iter().flatten() {
                let old = labels[run] as usize;
                if splits[old].0 != turn {
                    splits[old] = (turn, splits.len() as u32);
                    splits.push((usize::MAX, 0));
                }
                labels[run] = splits[old].1;
            }
            if splits.len() > 4 * labels.len() {
                splits = vec![(usize::MAX, 0); compact(&mut labels)];
            }
        }
        Ok(Self::from_runs(starts.into_iter().zip(labels), splits.len()))
    }

    /// The partition in which each of the sorted `chars` is a class, and the rest are one more.
    pub(crate) fn of_chars(chars: &[char]) -> Self {
        let mut runs = vec![(0, 0)];
        for (label, &char) in (1..).zip(chars) {
            runs.pop_if(|run| run.0 == u32::from(char));
            runs.push((char.into(), label));
            runs.extend((char..=char::MAX).nth(1).map(|next| (next.into(), 0)));
        }
        Self::from_runs(runs, chars.len() + 1)
    }

    /// The partition with one class.
    pub(crate) fn trivial() -> Self {
        Self::from_runs([(0, 0)], 1)
    }

    /// For each class of `other`, the class here that holds its sample.
    pub(crate) fn covering(&self, other: &Self) -> Vec<Class> {
        other.samples.iter().map(|&sample| self.class_of(sample)).collect()
    }

    /// The coarsest partition that refines both.
    pub(crate) fn refine(&self, other: &Self) -> Self {
        let mut starts = [self.starts.as_slice(), &other.starts].concat();
        starts.sort_unstable();
        starts.dedup();
        let mut labels = FxHashMap::default();
        let count = starts.len();
        spend(10 * count);
        let runs = starts.into_iter().map(|start| {
            let fresh = labels.len() as u32;
            (start, *labels.entry((self.class_at(start), other.class_at(start))).or_insert(fresh))
        });
        Self::from_runs(runs, count)
    }

    /// Joins the classes that have equal `labels`, each of which is below `self.len()`.
    pub(crate) fn merge(&self, labels: &[u32]) -> Self {
        let runs = self.starts.iter().zip(&self.runs);
        Self::from_runs(runs.map(|(&start, class)| (start, labels[class.0 as usize])), self.len())
    }

    /// Builds a partition from sorted `(start, label)` runs, none starting at a surrogate.
    fn from_runs(runs: impl IntoIterator<Item = (u32, u32)>, labels: usize) -> Self {
        let mut runs: Vec<_> = runs.into_iter().collect();
        spend(100 + 6 * runs.len());
        runs.dedup_by_key(|run| run.1);
        let mut alphabet = Self {
            ascii: [0; 128],
            starts: runs.iter().map(|run| run.0).collect(),
            runs: runs.iter().map(|run| Class(run.1)).collect(),
            samples: Vec::new(),
            sizes: Vec::new(),
        };
        let mut numbers = vec![u32::MAX; labels];
        let (mut samples, mut sizes, mut ascii) = (Vec::new(), Vec::new(), [0; 128]);
        for (lo, hi, Class(label)) in alphabet.readable_ranges() {
            let number = &mut numbers[label as usize];
            if *number == u32::MAX {
                *number = samples.len() as u32;
                samples.extend(char::from_u32(lo));
                sizes.push(0);
            }
            sizes[*number as usize] += hi - lo + 1;
            if lo < 128 {
                ascii[lo as usize..=hi.min(127) as usize].fill(*number);
            }
        }
        alphabet.runs.iter_mut().for_each(|class| class.0 = numbers[class.0 as usize]);
        Self { ascii, samples, sizes, ..alphabet }
    }

    /// The number of classes, at least one.
    #[expect(clippy::len_without_is_empty, reason = "an alphabet is never empty")]
    pub fn len(&self) -> usize {
        self.samples.len()
    }

    /// Every class, most readable first.
    pub fn classes(&self) -> impl Iterator<Item = Class> + use<> {
        (0..self.len() as u32).map(Class)
    }

    /// The class that holds `c`.
    #[inline]
    pub fn class_of(&self, c: char) -> Class {
        match self.ascii.get(c as usize) {
            Some(&class) => Class(class),
            None => self.class_at(c.into()),
        }
    }

    /// The most readable member of `class`.
    pub fn sample(&self, class: Class) -> char {
        self.samples[class.0 as usize]
    }

    /// How many characters `class` holds.
    pub fn size(&self, class: Class) -> u32 {
        self.sizes[class.0 as usize]
    }

    /// The characters of `lo..=hi` in order, as inclusive ranges of one class each.
    pub fn ranges_in(&self, lo: u32, hi: u32) -> impl Iterator<Item = (u32, u32, Class)> + '_ {
        let runs = self.run_at(lo)..self.starts.len();
        runs.take_while(move |&run| self.starts[run] <= hi).flat_map(move |run| {
            let end = self.starts.get(run + 1).map_or(LAST, |next| next - 1);
            scalar_parts(self.starts[run].max(lo), end.min(hi))
                .map(move |(lo, hi)| (lo, hi, self.runs[run]))
        })
    }

    /// All characters, most readable first, as inclusive ranges of one class each.
    pub(crate) fn readable_ranges(&self) -> impl Iterator<Item = (u32, u32, Class)> + '_ {
        READABLE.iter().flat_map(|&(lo, hi)| self.ranges_in(lo, hi))
    }

    /// The classes that meet `lo..=hi`, in no order and with repeats.
    pub(crate) fn classes_within(&self, lo: u32, hi: u32) -> impl Iterator<Item = Class> + '_ {
        let runs = &self.runs[self.run_at(lo)..=self.run_at(hi)];
        spend(4 + runs.len() / 8);
        runs.iter().copied()
    }

    /// Bytes held.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + 8 * (self.starts.len() + self.samples.len())
    }

    fn run_at(&self, code_point: u32) -> usize {
        self.starts.partition_point(|&start| start <= code_point) - 1
    }

    fn class_at(&self, code_point: u32) -> Class {
        self.runs[self.run_at(code_point)]
    }
}

/// The runs inside `set`, or those outside it if they are fewer: both split classes alike.
fn smaller_side(set: &CharSet, starts: &[u32]) -> Vec<std::ops::Range<usize>> {
    let after = |code_point: u32| starts.partition_point(|&start| start <= code_point);
    let inside: Vec<_> = set.ranges().iter().map(|&(lo, hi)| after(lo) - 1..after(hi)).collect();
    if 2 * inside.iter().map(ExactSizeIterator::len).sum::<usize>() <= starts.len() {
        return inside;
    }
    let gap_starts = std::iter::once(0).chain(inside.iter().map(|runs| runs.end));
    let gap_ends = inside.iter().map(|runs| runs.start).chain([starts.len()]);
    gap_starts.zip(gap_ends).map(|(start, end)| start..end).collect()
}

/// Renumbers `labels` densely, and returns how many there are.
fn compact(labels: &mut [u32]) -> usize {
    let mut numbers = FxHashMap::default();
    for label in labels {
        let fresh = numbers.len() as u32;
        *label = *numbers.entry(*label).or_insert(fresh);
    }
    numbers.len()
}
