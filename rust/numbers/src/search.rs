//! Finds a member of a set that starts with given digits.
//!
//! Every spelling comes down to this one question. The search visits the stem's cell at each
//! magnitude that some span reaches. Most cells are settled by comparing keys, and only a cell that
//! holds a cut, or meets a divisor other than a power of ten, needs arithmetic.

use std::ops::RangeInclusive;

use tokensieve_limits::meter;

use crate::decimal::{Cut, DOUBLES, Decimal, ENDLESS};
use crate::lattice::Lattice;
use crate::span::Span;
use crate::stem::Stem;

/// Most searches do less than this, which is too little to count.
const UNCOUNTED_WORK: usize = 16;

/// A member that a search found.
pub(crate) enum Found {
    /// The stem itself, at this magnitude.
    Stem(i64),
    Value(Decimal),
}

impl Found {
    pub fn into_value(self, stem: &Stem) -> Decimal {
        match self {
            Self::Stem(magnitude) => stem.value(magnitude),
            Self::Value(value) => value,
        }
    }
}

/// What the member must look like.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub stem: &'a Stem<'a>,
    /// The most significant digits it may have.
    pub precision: i64,
    /// The finest place at which it may have a digit.
    pub grain: i64,
    /// Whether it must lie within a double's range.
    pub is_double: bool,
    /// How many spans to try before giving up. The search is exact only if this is endless.
    pub effort: i64,
}

impl<'a> Search<'a> {
    pub fn new(stem: &'a Stem<'a>, precision: i64) -> Self {
        Self { stem, precision, grain: -ENDLESS, is_double: false, effort: ENDLESS }
    }

    /// Finds a member of `spans` at the lowest of `magnitudes` that has one.
    pub fn run(&self, mut spans: &[Span], magnitudes: RangeInclusive<i64>) -> Option<Found> {
        let (mut magnitude, mut last) = magnitudes.into_inner();
        if self.is_double {
            magnitude = magnitude.max(DOUBLES[0].value.magnitude());
            last = last.min(DOUBLES[1].value.magnitude());
        }
        let (mut effort, mut work) = (self.effort, 0);
        while magnitude <= last {
            work += 2;
            spans =
                &spans[spans.partition_point(|span| self.stem.is_after(magnitude, &span.end))..];
            let lowest = self.lowest_magnitude(spans.first()?);
            if magnitude < lowest {
                magnitude = lowest;
                continue;
            }
            for span in spans.iter().take_while(|span| !self.stem.is_before(magnitude, &span.start))
            {
                work += span.rule.lattices().len();
                effort -= 1;
                let found = self.in_cell(span, magnitude);
                if found.is_some() || effort == 0 {
                    return found;
                }
            }
            magnitude += 1;
            if work > UNCOUNTED_WORK {
                meter::charge(std::mem::take(&mut work)).ok()?;
            }
        }
        None
    }

    /// Neither `span` nor any later one has a match below this magnitude.
    fn lowest_magnitude(&self, span: &Span) -> i64 {
        let divisible = span.rule.grain() + self.stem.precision();
        divisible.min(span.end.value.magnitude()).max(span.start.value.magnitude())
    }

    /// Finds a member of `span` in the stem's cell, which overlaps it.
    fn in_cell(&self, span: &Span, magnitude: i64) -> Option<Found> {
        let grain = self.grain.max(magnitude - self.precision);
        let last_place = magnitude - self.stem.precision();
        if last_place < grain {
            return None;
        }
        let (start, end) = self.bounds(span, magnitude)?;
        let is_inside = self.stem.is_after(magnitude, start);
        let lattices = span.rule.lattices();
        if is_inside && lattices.iter().any(|lattice| lattice.has_all_at(last_place)) {
            return Some(Found::Stem(magnitude));
        }
        if !is_inside && !start.is_after {
            let place = start.value.exponent();
            if place >= grain && lattices.iter().any(|lattice| lattice.has_all_at(place)) {
                return Some(Found::Value(start.value.clone()));
            }
        }
        let start = if is_inside { &Cut::before(self.stem.value(magnitude)) } else { start };
        let cell_end = Cut::before(self.stem.limit(magnitude));
        let mut possible = lattices.iter().filter(|lattice| lattice.grain() <= last_place);
        let first = |lattice: &Lattice| {
            meter::charge(16).ok().and_then(|()| lattice.first(start, end.min(&cell_end), grain))
        };
        possible.find_map(first).map(Found::Value)
    }

    /// The ends of `span`, less what a double cannot hold, unless that leaves none of the cell.
    fn bounds<'s>(&self, span: &'s Span, magnitude: i64) -> Option<(&'s Cut, &'s Cut)> {
        let [least, most] = &DOUBLES;
        let is_extreme =
            magnitude == least.value.magnitude() || magnitude == most.value.magnitude();
        if !(self.is_double && is_extreme) {
            return Some((&span.start, &span.end));
        }
        let (start, end) = (least.max(&span.start), most.min(&span.end));
        let misses = self.stem.is_before(magnitude, start) || self.stem.is_after(magnitude, end);
        (start < end && !misses).then_some((start, end))
    }
}
