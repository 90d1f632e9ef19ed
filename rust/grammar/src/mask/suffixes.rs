//! Token suffixes: what is left of tokens once some lexemes have been read off their front.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use tokensieve_vocab::{TokenId, Utf8, Utf8Step};

use crate::lex::{Before, Starts, slot_of};

/// The end of one token, as offsets into the bytes of all tokens. It is never empty, and is UTF-8
/// except that its last character may be unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Suffix {
    /// The token, under the bit that says if it is context-dependent.
    tag: u32,
    /// The first four bytes, highest first and padded with zeros.
    head: u32,
    pub at: u32,
    pub end: u32,
}

const DEPENDENT: u32 = 1 << 31;
/// Suffixes are in order as far as this many bytes.
pub(crate) const HEAD_BYTES: usize = 4;

/// Distinct suffixes, in the order of their heads. Cloning is O(1).
#[derive(Clone, Debug)]
pub(crate) struct Suffixes(Arc<Sorted>);

#[derive(Debug)]
struct Sorted {
    suffixes: Box<[Suffix]>,
    /// Each slot that has suffixes, and where they are.
    buckets: Box<[(u8, Range<u32>)]>,
    starts: Starts,
    hash: u64,
}

/// Suffixes that all stand at one boundary between lexemes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Group {
    pub suffixes: Suffixes,
    /// Only the suffixes in these slots belong to it.
    pub slots: Starts,
    /// The character under way, which each suffix goes on with.
    pub lead: Utf8,
    /// What a lexeme can tell of the text before each suffix.
    pub before: Before,
}

/// The next thing in a suffix.
pub(crate) enum Next {
    Char(char),
    /// It ends within this character.
    Unfinished(Utf8),
    End,
}

/// Reads the characters of a suffix.
#[derive(Clone, Copy)]
pub(crate) struct Chars<'t> {
    text: &'t [u8],
    pub at: usize,
    partial: Utf8,
}

impl Suffix {
    pub fn new(token: TokenId, range: Range<u32>, text: &[u8]) -> Self {
        Self { tag: token.0, head: 0, at: 0, end: range.end }.from(range.start as usize, text)
    }

    /// The part from `at` on.
    #[inline]
    pub fn from(self, at: usize, text: &[u8]) -> Self {
        let bytes = text[at..].first_chunk().expect("the text is padded");
        let padding = 8 * HEAD_BYTES.saturating_sub(self.end as usize - at);
        let head = u32::from_be_bytes(*bytes) >> padding << padding;
        Self { head, at: at as u32, ..self }
    }

    #[inline]
    pub fn token(self) -> TokenId {
        TokenId(self.tag & !DEPENDENT)
    }

    #[inline]
    pub fn slot(self) -> u8 {
        slot_of(self.head >> 24)
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.at) as usize
    }

    #[inline]
    pub fn bytes(self, text: &[u8]) -> &[u8] {
        &text[self.at as usize..self.end as usize]
    }

    /// A byte of its head.
    #[inline]
    pub fn byte(self, depth: usize) -> u8 {
        self.head.to_be_bytes()[depth]
    }

    /// Returns those of `alike` that have `byte` at `depth`, and leaves those after them. They must
    /// be sorted, and agree up to there.
    #[inline]
    pub fn split_off_run<'s>(alike: &mut &'s [Self], depth: usize, byte: u8) -> &'s [Self] {
        let before = |byte: u16, all: &[Self]| {
            let is_before = |suffix: &Self| u16::from(suffix.byte(depth)) < byte;
            match (all.first(), all.last()) {
                (None, _) => 0,
                (Some(first), _) if !is_before(first) => 0,
                (_, Some(last)) if is_before(last) => all.len(),
                // The end of a short run is found without reaching far into memory.
                _ => {
                    let most = (3..).step_by(3).map(|bits| 1 << bits);
                    let mut ends = most.map(|most: usize| most.min(all.len() - 1));
                    let end = ends.find(|&end| !is_before(&all[end])).unwrap_or_default();
                    all[..end].partition_point(is_before)
                }
            }
        };
        let (from, run) = (&alike[before(byte.into(), alike)..], u16::from(byte) + 1);
        let (run, after) = from.split_at(before(run, from));
        *alike = after;
        run
    }

    /// The rest of `later`, which are sorted, past those known to share its first `bytes` bytes.
    #[inline]
    pub fn skip_alike(self, bytes: usize, later: &[Self]) -> &[Self] {
        let Some(shift) = 32usize.checked_sub(8 * bytes) else { return later };
        let is_alike = |other: &Self| other.head >> shift == self.head >> shift;
        // A zero byte may be padding.
        if (self.head >> shift) as u8 == 0 || !later.first().is_some_and(is_alike) {
            return later;
        }
        // The end of a short run is found without reaching far into memory.
        let mut ends = (3..).step_by(3).map(|bits| later.len().min(1 << bits));
        let end = ends.find(|&end| !later.get(end).is_some_and(is_alike)).unwrap_or_default();
        &later[later[..end].partition_point(is_alike)..]
    }

    /// Whether its token is context-dependent.
    #[inline]
    pub fn is_dependent(self) -> bool {
        self.tag & DEPENDENT != 0
    }

    pub fn dependent(self) -> Self {
        Self { tag: self.tag | DEPENDENT, ..self }
    }

    #[inline]
    pub fn chars(self, lead: Utf8, text: &[u8]) -> Chars<'_> {
        Chars { text: &text[..self.end as usize], at: self.at as usize, partial: lead }
    }
}

impl Hash for Suffix {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.tag) << 32 | u64::from(self.at));
    }
}

impl Chars<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Next {
        match self.text.get(self.at) {
            Some(&byte) if byte.is_ascii() => {
                self.at += 1;
                Next::Char(byte.into())
            }
            None if self.partial.is_boundary() => Next::End,
            _ => self.decode(),
        }
    }

    fn decode(&mut self) -> Next {
        while let Some(&byte) = self.text.get(self.at) {
            self.at += 1;
            match self.partial.push(byte) {
                Utf8Step::Char(char) => {
                    self.partial = Utf8::default();
                    return Next::Char(char);
                }
                Utf8Step::Partial(partial) => self.partial = partial,
                Utf8Step::Invalid => unreachable!("a suffix is UTF-8"),
            }
        }
        Next::Unfinished(self.partial)
    }

    /// The slot of what comes next, unless nothing does.
    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.at).map(|&byte| slot_of(byte))
    }
}

impl Suffixes {
    pub fn new(mut suffixes: Vec<Suffix>) -> Self {
        tokensieve_limits::meter::spend(16 + 4 * suffixes.len());
        suffixes.sort_by_key(|suffix| {
            u64::from(suffix.head) << 32
                | u64::from(suffix.at << 1 | u32::from(suffix.is_dependent()))
        });
        suffixes.dedup_by_key(|suffix| suffix.at);
        let runs = suffixes.chunk_by(|a, b| a.slot() == b.slot()).scan(0, |end, run| {
            let start = std::mem::replace(end, *end + run.len() as u32);
            Some((run[0].slot(), start..*end))
        });
        let buckets: Box<[_]> = runs.collect();
        let starts = buckets.iter().map(|bucket| Starts::of(bucket.0)).collect();
        let hash = FxBuildHasher.hash_one(&suffixes);
        Self(Arc::new(Sorted { suffixes: suffixes.into(), buckets, starts, hash }))
    }

    pub fn len(&self) -> usize {
        self.0.suffixes.len()
    }

    /// Returns whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The bytes that dropping it would free.
    pub fn own_memory(&self) -> usize {
        if Arc::strong_count(&self.0) == 1 { size_of_val(self.all()) } else { 0 }
    }

    pub fn all(&self) -> &[Suffix] {
        &self.0.suffixes
    }
}

impl PartialEq for Suffixes {
    fn eq(&self, other: &Self) -> bool {
        self.is(other) || (self.0.hash == other.0.hash && self.0.suffixes == other.0.suffixes)
    }
}

impl Eq for Suffixes {}

impl Hash for Suffixes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Group {
    pub fn new(suffixes: Suffixes, lead: Utf8, before: Before) -> Self {
        Self { slots: suffixes.0.starts, suffixes, lead, before }
    }

    /// Its suffixes in `slots`.
    pub fn within(&self, slots: Starts) -> Self {
        Self { slots: self.slots & slots, ..self.clone() }
    }

    /// Each slot with the places of its suffixes among all.
    pub fn ranges(&self) -> impl Iterator<Item = (u8, Range<usize>)> {
        let own = self.suffixes.0.buckets.iter().filter(|bucket| self.slots.has(bucket.0));
        own.map(|(slot, range)| (*slot, range.start as usize..range.end as usize))
    }

    /// Each slot with its suffixes.
    pub fn buckets(&self) -> impl Iterator<Item = (u8, &[Suffix])> {
        self.ranges().map(|(slot, range)| (slot, &self.suffixes.all()[range]))
    }

    /// Its suffixes in `slot`.
    pub fn bucket(&self, slot: u8) -> &[Suffix] {
        self.buckets().find(|bucket| bucket.0 == slot).map_or(&[], |bucket| bucket.1)
    }

    /// How many suffixes it has.
    pub fn len(&self) -> usize {
        self.ranges().map(|bucket| bucket.1.len()).sum()
    }

    /// Returns whether it has all of the list's suffixes that are in `slots`.
    pub fn covers(&self, slots: Starts) -> bool {
        self.slots & slots == self.suffixes.0.starts & slots
    }
}
