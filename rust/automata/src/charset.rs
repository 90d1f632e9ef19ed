//! Sets of Unicode scalar values.
//!
//! Invariant: ranges are sorted, disjoint, not adjacent, and hold no surrogate, so equal sets
//! have equal ranges.

use tokensieve_limits::meter::spend;

pub(crate) const LAST: u32 = char::MAX as u32;
pub(crate) const BEFORE_SURROGATES: u32 = 0xD7FF;
pub(crate) const AFTER_SURROGATES: u32 = 0xE000;

/// A set of characters.
///
/// ```
/// # use tokensieve_automata::CharSet;
/// let hex = CharSet::from_ranges([('0', '9'), ('a', 'f')]);
/// assert!(hex.contains('c') && !hex.contains('g'));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CharSet(Vec<(u32, u32)>);

impl CharSet {
    /// Every character.
    pub fn all() -> Self {
        Self::from_code_points([(0, LAST)])
    }

    /// The union of inclusive ranges, given in any order.
    pub fn from_ranges(ranges: impl IntoIterator<Item = (char, char)>) -> Self {
        Self::from_code_points(ranges.into_iter().map(|(lo, hi)| (lo.into(), hi.into())))
    }

    /// The union of inclusive ranges of code points, less the surrogates.
    pub(crate) fn from_code_points(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut parts = Vec::new();
        for (lo, hi) in ranges {
            parts.extend(scalar_parts(lo, hi));
        }
        spend(4 + 3 * parts.len());
        // Most often there are one or two sorted runs, which this sort finds.
        parts.sort();
        parts.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1 + 1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(parts)
    }

    /// Returns whether `c` is a member.
    pub fn contains(&self, c: char) -> bool {
        self.intersects(c.into(), c.into())
    }

    /// The members, as sorted inclusive ranges.
    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    /// Returns whether some member lies in `lo..=hi`.
    pub fn intersects(&self, lo: u32, hi: u32) -> bool {
        let at = self.0.partition_point(|range| range.1 < lo);
        lo <= hi && self.0.get(at).is_some_and(|range| range.0 <= hi)
    }

    /// Returns whether every character is a member.
    pub fn is_all(&self) -> bool {
        self.0 == [(0, BEFORE_SURROGATES), (AFTER_SURROGATES, LAST)]
    }

    /// Returns whether no character is a member.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether every member is in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().all(|&(lo, hi)| {
            let at = other.0.partition_point(|range| range.1 < lo);
            other.0.get(at).is_some_and(|range| range.0 <= lo && hi <= range.1)
        })
    }

    /// The characters that are not members.
    pub fn complement(&self) -> Self {
        let mut gaps = Vec::with_capacity(self.0.len() + 1);
        let mut next = 0;
        for &(lo, hi) in &self.0 {
            if lo > next {
                gaps.push((next, lo - 1));
            }
            next = hi + 1;
        }
        gaps.push((next, LAST));
        Self::from_code_points(gaps)
    }

    /// The characters in either set.
    pub fn union(&self, other: &Self) -> Self {
        Self::from_code_points(self.0.iter().chain(&other.0).copied())
    }

    /// The characters in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        let (few, many) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        let mut parts = Vec::new();
        for &(lo, hi) in &few.0 {
            let rest = &many.0[many.0.partition_point(|range| range.1 < lo)..];
            let met = rest.iter().take_while(|range| range.0 <= hi);
            parts.extend(met.map(|range| (range.0.max(lo), range.1.min(hi))));
        }
        spend(4 + 3 * few.0.len() + 2 * parts.len());
        Self(parts)
    }
}

/// The non-empty parts of `lo..=hi` on either side of the surrogates.
pub(crate) fn scalar_parts(lo: u32, hi: u32) -> impl Iterator<Item = (u32, u32)> {
    [(lo, hi.min(BEFORE_SURROGATES)), (lo.max(AFTER_SURROGATES), hi.min(LAST))]
        .into_iter()
        .filter(|(lo, hi)| lo <= hi)
}
