//! Which lengths a passage may have, by the suffix that it starts.

use std::ops::Range;
use std::sync::Arc;

use tokensieve_limits::meter::spend;

use super::suffixes::SuffixArray;

/// A block has two to this power of the blocks, or suffixes, on the level beneath.
const BLOCK_BITS: usize = 4;

/// The lengths of the passages that start a suffix; for a block, a range that includes them all.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub least: u32,
    pub most: u32,
}

impl Span {
    const NONE: Self = Self { least: u32::MAX, most: 0 };

    fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }
}

pub(super) struct Lengths {
    /// By rank, the fewest characters that occur once, if passages must.
    pub unique: Option<Arc<Vec<u32>>>,
    /// In order, the positions that no passage covers. The last is the end of the source.
    gaps: Vec<u32>,
    /// The blocks of ranks, from the narrowest.
    levels: Vec<Vec<Span>>,
    /// The greatest `least` of any suffix that starts a passage.
    pub slack: u32,
}

impl Lengths {
    pub fn new(suffixes: &SuffixArray, unique: Option<Arc<Vec<u32>>>, gaps: Vec<u32>) -> Self {
        let mut lengths = Self { unique, gaps, levels: Vec::new(), slack: 0 };
        let (ranks, mut slack) = (suffixes.root().ranks(), 0);
        let block = |first: usize| {
            let spans = (first..ranks.end.min(first + (1 << BLOCK_BITS)))
                .map(|rank| lengths.of(suffixes, rank))
                .filter(|span| span.least <= span.most);
            spans.inspect(|span| slack = slack.max(span.least)).fold(Span::NONE, Span::join)
        };
        let mut level = Vec::from_iter(ranks.clone().step_by(1 << BLOCK_BITS).map(block));
        while level.len() > 1 {
            let join = |spans: &[Span]| spans.iter().copied().fold(Span::NONE, Span::join);
            let wider = level.chunks(1 << BLOCK_BITS).map(join).collect();
            lengths.levels.push(std::mem::replace(&mut level, wider));
        }
        Self { slack, ..lengths }
    }

    /// Bytes held.
    pub fn memory(&self) -> usize {
        let blocks: usize = self.levels.iter().map(|level| size_of_val(&level[..])).sum();
        blocks + 4 * (self.gaps.len() + self.unique.as_ref().map_or(0, |unique| unique.len()))
    }

    /// The most characters that a passage can cover from position `at`.
    #[inline]
    pub fn room(&self, at: u32) -> u32 {
        self.gaps[self.gaps.partition_point(|&gap| gap < at)] - at
    }

    #[inline]
    pub fn of(&self, suffixes: &SuffixArray, rank: usize) -> Span {
        let least = self.unique.as_ref().map_or(0, |unique| unique[rank]);
        let most = self.room(suffixes.start(rank));
        if least <= most { Span { least, most } } else { Span::NONE }
    }

    /// The first of `ranks` that starts a passage of `min..=max` characters.
    pub fn find(
        &self,
        suffixes: &SuffixArray,
        ranks: Range<usize>,
        min: u32,
        max: u32,
    ) -> Option<usize> {
        let max = max.min(Span::NONE.least - 1);
        let (meets, mut rank) = (|span: Span| span.least <= max && span.most >= min, ranks.start);
        while rank < ranks.end {
            spend(1);
            let is_ruled_out = |&(bits, level): &(usize, &Vec<Span>)| {
                rank.trailing_zeros() as usize >= bits && !meets(level[rank >> bits])
            };
            let blocks = (BLOCK_BITS..).step_by(BLOCK_BITS).zip(&self.levels);
            match blocks.take_while(is_ruled_out).last() {
                Some((bits, _)) => rank += 1 << bits,
                None if meets(self.of(suffixes, rank)) => return Some(rank),
                None => rank += 1,
            }
        }
        None
    }
}
