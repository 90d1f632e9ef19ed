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
    /// For each of `starts`, where its suffixes are.
    buckets: Box<[Range<u32>]>,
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
        let before = |byte: u16, all: &[Self]| leading(all, |it| u16::from(it.byte(depth)) < byte);
        let (from, run) = (&alike[before(byte.into(), alike)..], u16::from(byte) + 1);
        let (run, after) = from.split_at(before(run, from));
        *alike = after;
        run
    }

    /// Returns whether `other` has its first `bytes` bytes, and its head has more than those.
    #[inline]
    pub fn agrees(self, other: Self, bytes: usize) -> bool {
        bytes < HEAD_BYTES && (self.head ^ other.head).leading_zeros() as usize >= 8 * bytes
    }

    /// The rest of `later`, which are sorted, past those known to share its first `bytes` bytes.
    #[inline]
    pub fn skip_alike(self, bytes: usize, later: &[Self]) -> &[Self] {
        let Some(shift) = 32usize.checked_sub(8 * bytes) else { return later };
        // A zero byte may be padding.
        if (self.head >> shift) as u8 == 0 {
            return later;
        }
        &later[leading(later, |other| other.head >> shift == self.head >> shift)..]
    }

    /// The rest of `later`, which are sorted, past those known to share its first `bytes` bytes and
    /// to go on with a character that is before `next`. It goes on with `own`, which is not NUL.
    pub fn skip_until(
        self,
        bytes: usize,
        own: char,
        next: Option<char>,
        later: &[Self],
    ) -> &[Self] {
        let (mut first, mut buffers) = ([0; HEAD_BYTES], ([0; 4], [0; 4]));
        let next = next.map_or(&[u8::MAX][..], |next| next.encode_utf8(&mut buffers.0).as_bytes());
        // A suffix that ends within `next` has to stay.
        let shared = own.encode_utf8(&mut buffers.1).bytes().zip(next).take_while(|(a, b)| a == *b);
        let head = self.head.to_be_bytes();
        let bound = head.iter().take(bytes).chain(&next[..=shared.count()]);
        first.iter_mut().zip(bound).for_each(|(to, &byte)| *to = byte);
        &later[leading(later, |other| other.head < u32::from_be_bytes(first))..]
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

/// How many of `all` pass `test`, which only some first ones do. If they are few, that is found
/// without reaching far into memory.
#[inline]
fn leading(all: &[Suffix], test: impl Fn(&Suffix) -> bool) -> usize {
    let (mut passed, mut probe) = (0, 0);
    while all.get(probe).is_some_and(&test) {
        (passed, probe) = (probe + 1, 4 * probe + 3);
    }
    passed + all[passed..probe.min(all.len())].partition_point(test)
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
        let (mut buckets, mut starts) = (Vec::new(), Starts::NONE);
        for run in suffixes.chunk_by(|a, b| a.slot() == b.slot()) {
            let start = buckets.last().map_or(0, |last: &Range<u32>| last.end);
            buckets.push(start..start + run.len() as u32);
            starts |= Starts::of(run[0].slot());
        }
        // The characters past ASCII come last, and have the first slot.
        buckets.rotate_right(starts.has(0).into());
        let buckets = buckets.into();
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
        self.slots.iter().map(|slot| (slot, self.range(slot)))
    }

    #[inline]
    fn range(&self, slot: u8) -> Range<usize> {
        let Range { start, end } = self.suffixes.0.buckets[self.suffixes.0.starts.rank(slot)];
        start as usize..end as usize
    }

    /// Each slot with its suffixes.
    pub fn buckets(&self) -> impl Iterator<Item = (u8, &[Suffix])> {
        self.ranges().map(|(slot, range)| (slot, &self.suffixes.all()[range]))
    }

    /// Its suffixes in `slot`.
    pub fn bucket(&self, slot: u8) -> &[Suffix] {
        if self.slots.has(slot) { &self.suffixes.all()[self.range(slot)] } else { &[] }
    }

    /// How many suffixes it has.
    pub fn count(&self) -> usize {
        self.ranges().map(|bucket| bucket.1.len()).sum()
    }

    /// Returns whether it has all of the list's suffixes that are in `slots`.
    pub fn covers(&self, slots: Starts) -> bool {
        self.slots & slots == self.suffixes.0.starts & slots
    }
}
