//! The significant digits written so far, and where they fall among cuts.
//!
//! The numbers of one magnitude that start with a stem form an interval, its *cell*: for the stem
//! `25` and magnitude 3 that is `250..260`. The empty stem's cell is the whole magnitude.

use std::cmp::Ordering;

use crate::decimal::{Cut, Decimal, HEAD_DIGITS, Key, Offset, head_of};
use crate::natural::{Natural, POWERS};

/// Digits that do not start with zero, in two runs because a point may part them.
#[derive(Clone, Copy)]
pub(crate) struct Stem<'a> {
    runs: [&'a [u8]; 2],
    precision: i64,
    /// The leading digits of a cell's first and last numbers.
    heads: [u64; 2],
}

impl<'a> Stem<'a> {
    #[inline]
    pub fn new(first: &'a [u8], second: &'a [u8]) -> Self {
        let len = first.len() + second.len();
        let is_significant = |&digit: &u8| digit != b'0';
        let last = second.iter().rposition(is_significant).map(|at| first.len() + at);
        let last = last.or_else(|| first.iter().rposition(is_significant)).unwrap_or(0);
        let head = head_of(first.iter().chain(second).copied());
        let unwritten = POWERS[(HEAD_DIGITS as usize).saturating_sub(len)];
        let heads = [head.max(POWERS[HEAD_DIGITS as usize - 1]), head + (unwritten - 1)];
        Self { runs: [first, second], precision: last as i64 + 1, heads }
    }

    pub fn len(&self) -> i64 {
        (self.runs[0].len() + self.runs[1].len()) as i64
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The significant digits of a cell's first number.
    pub fn precision(&self) -> i64 {
        self.precision
    }

    fn leading(&self, count: i64) -> Natural {
        Natural::from_digits(self.runs[0].iter().chain(self.runs[1]).copied().take(count as usize))
    }

    /// The first number of a cell.
    pub fn value(&self, magnitude: i64) -> Decimal {
        if self.is_empty() {
            return Decimal::power_of_ten(magnitude - 1);
        }
        Decimal::new(self.leading(self.precision), magnitude - self.precision)
    }

    /// The first number past a cell.
    pub fn limit(&self, magnitude: i64) -> Decimal {
        Decimal::new(self.leading(self.len()).successor(), magnitude - self.len())
    }

    /// Returns whether the whole cell comes after `cut`.
    #[inline]
    pub fn is_after(&self, magnitude: i64, cut: &Cut) -> bool {
        let offset = if self.precision > HEAD_DIGITS { Offset::Beyond } else { Offset::At };
        match cut.key().cmp(&Key::new(magnitude, self.heads[0], offset)) {
            Ordering::Equal => cut.precedes(&self.value(magnitude)),
            order => order.is_lt(),
        }
    }

    /// Returns whether the whole cell comes before `cut`.
    #[inline]
    pub fn is_before(&self, magnitude: i64, cut: &Cut) -> bool {
        match cut.key().cmp(&Key::new(magnitude, self.heads[1], Offset::Beyond)) {
            Ordering::Equal => self.len() > HEAD_DIGITS && self.limit(magnitude) <= cut.value,
            order => order.is_gt(),
        }
    }
}
