//! Exact decimals from zero to infinity, and the cuts between them.
//!
//! Invariant: a coefficient has no trailing zero, so each value has one representation.
//!
//! A value of *magnitude* `k` lies in `10^(k-1)..10^k`: 42 has magnitude 2, and 0.05 has -1.

use std::cmp::Ordering;

use crate::natural::{Natural, POWERS};

/// How many leading digits a [`Key`] holds.
pub(crate) const HEAD_DIGITS: i64 = 19;

/// Stands for an endless magnitude, exponent or count, with room left for sums.
pub(crate) const ENDLESS: i64 = 1 << 48;

/// `coefficient × 10^exponent`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    magnitude: i64,
    /// The leading digits, padded with zeros to [`HEAD_DIGITS`].
    head: u64,
    exponent: i64,
    coefficient: Natural,
}

impl Decimal {
    pub const ZERO: Self = Self::extreme(-ENDLESS);
    pub const INFINITY: Self = Self::extreme(ENDLESS);
    pub const ONE: Self = Self::power_of_ten(0);

    const fn extreme(magnitude: i64) -> Self {
        Self { magnitude, head: 0, exponent: magnitude, coefficient: Natural::Small(0) }
    }

    pub const fn power_of_ten(exponent: i64) -> Self {
        Self::small(1, exponent)
    }

    pub const fn small(mut coefficient: u64, mut exponent: i64) -> Self {
        if coefficient == 0 {
            return Self::ZERO;
        }
        while coefficient.is_multiple_of(10) {
            coefficient /= 10;
            exponent += 1;
        }
        let digits = coefficient.ilog10() as i64 + 1;
        let head = if digits > HEAD_DIGITS {
            coefficient / 10
        } else {
            coefficient * POWERS[(HEAD_DIGITS - digits) as usize]
        };
        let coefficient = Natural::Small(coefficient);
        Self { magnitude: exponent + digits, head, exponent, coefficient }
    }

    pub fn new(coefficient: Natural, exponent: i64) -> Self {
        if let Natural::Small(value) = coefficient {
            return Self::small(value, exponent);
        }
        let text = coefficient.to_string();
        let digits = text.trim_end_matches('0');
        let zeros = text.len() - digits.len();
        Self {
            magnitude: exponent + text.len() as i64,
            head: head_of(digits.bytes()),
            exponent: exponent + zeros as i64,
            coefficient: if zeros == 0 {
                coefficient
            } else {
                Natural::from_digits(digits.bytes())
            },
        }
    }

    pub fn magnitude(&self) -> i64 {
        self.magnitude
    }

    /// The place of the last digit that is not zero.
    pub fn exponent(&self) -> i64 {
        self.exponent
    }

    /// The number of significant digits.
    pub fn precision(&self) -> i64 {
        self.magnitude - self.exponent
    }

    /// The significant digits.
    pub fn digits(&self) -> String {
        self.coefficient.to_string()
    }

    /// The number of digits when written without an exponent.
    pub fn width(&self) -> i64 {
        self.magnitude.max(1) + (-self.exponent).max(0)
    }

    /// Returns whether this is neither zero nor infinity. Arithmetic needs such values.
    pub fn is_ordinary(&self) -> bool {
        self.head != 0
    }

    pub fn is_power_of_ten(&self) -> bool {
        matches!(self.coefficient, Natural::Small(1))
    }

    pub fn times(&self, factor: &Natural) -> Self {
        Self::new(self.coefficient.times(factor), self.exponent)
    }

    /// The whole quotient, and whether the division is exact.
    pub fn divided_by(&self, divisor: &Self) -> (Natural, bool) {
        if self.magnitude < divisor.magnitude {
            return (Natural::Small(0), !self.is_ordinary());
        }
        let gap = self.exponent - divisor.exponent;
        let dividend = self.coefficient.shifted(gap);
        let (quotient, remainder) = dividend.div_rem(&divisor.coefficient.shifted(-gap));
        (quotient, remainder.is_zero())
    }

    pub fn divides(&self, multiple: &Self) -> bool {
        self.exponent <= multiple.exponent
            && (self.is_power_of_ten()
                || self.aligned(multiple).div_rem(&self.coefficient).1.is_zero())
    }

    /// The least common multiple.
    pub fn lcm(&self, other: &Self) -> Self {
        if self.exponent > other.exponent {
            return other.lcm(self);
        }
        let shared = self.coefficient.gcd(&self.aligned(other));
        other.times(&self.coefficient.div_rem(&shared).0)
    }

    /// The coefficient of `coarser` in this value's unit, less the zeros that cannot change their
    /// common factors: a number of `n` digits has fewer than `4n` factors of two or five.
    fn aligned(&self, coarser: &Self) -> Natural {
        coarser.coefficient.shifted((coarser.exponent - self.exponent).min(4 * self.precision()))
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.magnitude, self.head).cmp(&(other.magnitude, other.head)).then_with(|| {
            if self.precision().min(other.precision()) <= HEAD_DIGITS {
                return self.precision().cmp(&other.precision());
            }
            let gap = self.exponent - other.exponent;
            self.coefficient.shifted(gap).cmp(&other.coefficient.shifted(-gap))
        })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The first [`HEAD_DIGITS`] of some ASCII digits, padded with zeros.
pub(crate) fn head_of(digits: impl Iterator<Item = u8>) -> u64 {
    let (head, count) = digits
        .take(HEAD_DIGITS as usize)
        .fold((0, 0), |(head, count), digit| (head * 10 + u64::from(digit - b'0'), count + 1));
    head * POWERS[HEAD_DIGITS as usize - count]
}

/// Where a value or a cut lies, relative to the number that its leading digits spell.
#[derive(Clone, Copy)]
pub(crate) enum Offset {
    JustBefore,
    At,
    JustAfter,
    /// More digits follow.
    Beyond,
}

/// Orders values and cuts in one machine comparison. Unequal keys are decisive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(i128);

impl Key {
    pub fn new(magnitude: i64, head: u64, offset: Offset) -> Self {
        Self(i128::from(magnitude) << 66 | i128::from(head) << 2 | offset as i128)
    }
}

/// A place just before or just after a value. Intervals between cuts need no open or closed ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Cut {
    pub value: Decimal,
    pub is_after: bool,
}

impl Cut {
    /// Before every positive number.
    pub const START: Self = Self::after(Decimal::ZERO);
    /// After every positive number.
    pub const END: Self = Self::before(Decimal::INFINITY);

    pub const fn before(value: Decimal) -> Self {
        Self { value, is_after: false }
    }

    pub const fn after(value: Decimal) -> Self {
        Self { value, is_after: true }
    }

    pub fn precedes(&self, value: &Decimal) -> bool {
        if self.is_after { self.value < *value } else { self.value <= *value }
    }

    pub fn key(&self) -> Key {
        let offset = match self.is_after {
            _ if self.value.precision() > HEAD_DIGITS => Offset::Beyond,
            true => Offset::JustAfter,
            false => Offset::JustBefore,
        };
        Key::new(self.value.magnitude, self.value.head, offset)
    }
}

/// Numbers between these cuts round to a double that is finite and not zero.
pub(crate) static DOUBLES: [Cut; 2] = [
    Cut::before(Decimal::small(25, -325)),
    Cut::after(Decimal::small(17_976_931_348_623_157, 292)),
];
