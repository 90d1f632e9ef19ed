//! A suffix array, read as the trie of all the runs of a text.

use std::ops::Range;

use libsais::SuffixArrayConstruction;
use tokensieve_limits::meter::charge;

use crate::error::{Error, ErrorKind, Result};

/// The symbol after the last.
pub(crate) const END: u32 = 0;
/// The operations of sorting, for each symbol.
const SORT_WORK: usize = 6;

/// A text that ends with [`END`].
enum Symbols {
    Narrow(Vec<u8>),
    Wide(Vec<i32>),
}

/// The suffixes of a text in order, the empty one first. A suffix's place there is its *rank*.
pub(crate) struct SuffixArray {
    text: Symbols,
    starts: Vec<i32>,
    /// The rank of the whole text.
    whole: u32,
}

/// A run of `depth` symbols, as the `count` suffixes that start with it.
///
/// A run that occurs once is given as the start of the text that ends where it does, since the same
/// may follow both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    first: u32,
    pub count: u32,
    pub depth: u32,
}

impl Place {
    #[inline]
    pub fn ranks(self) -> Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }
}

impl SuffixArray {
    /// Sorts the suffixes of `length` symbols from `1..=kinds`. If it `finds_unique`, it also returns,
    /// by rank, the fewest symbols that start no other suffix, which may include [`END`].
    pub fn new(
        symbols: impl Iterator<Item = u32>,
        length: usize,
        kinds: usize,
        finds_unique: bool,
    ) -> Result<(Self, Option<Vec<u32>>)> {
        charge(SORT_WORK * length)?;
        let failed = |_| Error { kind: ErrorKind::Unsupported("out of memory"), span: None };
        // The library's types differ for each width of symbol.
        macro_rules! sorted {
            ($variant:ident($width:ty), $read:ident) => {{
                let mut text = Vec::with_capacity(length + 1);
                text.extend(symbols.chain([END]).map(|symbol| symbol as $width));
                let job = SuffixArrayConstruction::$read(&mut text[..]).in_owned_buffer32();
                let array = job.single_threaded().run().map_err(failed)?;
                let (starts, shared) = if finds_unique {
                    let both = array.plcp_construction().single_threaded().run().map_err(failed)?;
                    let (starts, shared, _) = both.into_parts();
                    (starts, Some(shared))
                } else {
                    (array.into_vec(), None)
                };
                (Symbols::$variant(text), starts, shared)
            }};
        }
        let (text, starts, shared): (_, Vec<i32>, Option<Vec<i32>>) = match u8::try_from(kinds) {
            Ok(_) => sorted!(Narrow(u8), for_text),
            Err(_) => sorted!(Wide(i32), for_text_mut),
        };
        let unique = shared.map(|shared| {
            // What each suffix shares with the one before it, and then with either neighbour.
            let mut lengths = Vec::from_iter(starts.iter().map(|&at| shared[at as usize] as u32));
            let mut after = 0;
            for length in lengths.iter_mut().rev() {
                (*length, after) = (after.max(*length) + 1, *length);
            }
            lengths
        });
        let whole = starts.iter().position(|&start| start == 0).unwrap_or_default() as u32;
        Ok((Self { text, starts, whole }, unique))
    }

    /// The symbols in the text, less [`END`].
    pub fn length(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    /// Bytes held.
    pub fn memory(&self) -> usize {
        self.starts.len() * if let Symbols::Narrow(_) = self.text { 5 } else { 8 }
    }

    #[inline]
    pub fn symbol(&self, at: u32) -> u32 {
        match &self.text {
            Symbols::Narrow(text) => text[at as usize].into(),
            Symbols::Wide(text) => text[at as usize] as u32,
        }
    }

    /// Where the suffix of this rank starts.
    #[inline]
    pub fn start(&self, rank: usize) -> u32 {
        self.starts[rank] as u32
    }

    /// The empty run.
    pub fn root(&self) -> Place {
        Place { first: 0, count: self.starts.len() as u32, depth: 0 }
    }

    /// A run that occurs once, and ends at `end`.
    #[inline]
    pub fn only(&self, end: u32) -> Place {
        Place { first: self.whole, count: 1, depth: end }
    }

    /// What is equal for just the runs that end in the same places: their count, and one end. Such
    /// runs are one state of the suffix automaton, so a text has fewer than two for each symbol.
    #[inline]
    pub fn ends(&self, place: Place) -> (u32, u32) {
        (place.count, self.start(place.first as usize) + place.depth)
    }

    /// The run that is longer by `symbol`, if it occurs.
    #[inline]
    pub fn child(&self, place: Place, symbol: u32) -> Option<Place> {
        let next = |&start: &i32| self.symbol(start as u32 + place.depth);
        let starts = &self.starts[place.ranks()];
        let mut before = usize::from(next(&starts[0]) < symbol);
        if starts.get(before).is_some_and(|start| next(start) < symbol) {
            before += starts[before..].partition_point(|start| next(start) < symbol);
        }
        let count = leading(&starts[before..], |start| next(start) == symbol);
        (count > 0).then(|| self.longer(place.first + before as u32, count as u32, place.depth))
    }

    /// The runs that are one symbol longer, each with that symbol, in order.
    #[inline]
    pub fn children(&self, place: Place) -> impl Iterator<Item = (u32, Place)> {
        let next = move |&start: &i32| self.symbol(start as u32 + place.depth);
        let mut ranks = place.ranks();
        ranks.start += usize::from(next(&self.starts[ranks.start]) == END);
        std::iter::from_fn(move || {
            let starts = &self.starts[ranks.clone()];
            let symbol = next(starts.first()?);
            let count = 1 + leading(&starts[1..], |start| next(start) == symbol);
            ranks.start += count;
            Some((symbol, self.longer((ranks.start - count) as u32, count as u32, place.depth)))
        })
    }

    #[inline]
    fn longer(&self, first: u32, count: u32, depth: u32) -> Place {
        match count {
            1 => self.only(self.start(first as usize) + depth + 1),
            _ => Place { first, count, depth: depth + 1 },
        }
    }
}

/// The length of the run at the start of `starts` that `is_alike`. Most often it is short, or all.
#[inline]
fn leading(starts: &[i32], is_alike: impl Fn(&i32) -> bool) -> usize {
    let mut reach = 1;
    while starts.get(reach - 1).is_some_and(&is_alike) {
        if reach == 1 && starts.last().is_some_and(&is_alike) {
            return starts.len();
        }
        reach *= 2;
    }
    reach / 2 + starts[reach / 2..starts.len().min(reach - 1)].partition_point(is_alike)
}
