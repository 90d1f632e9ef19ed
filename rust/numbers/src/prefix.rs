//! The syntax of a JSON number that may be cut short.

use std::ops::RangeInclusive;

use crate::decimal::ENDLESS;
use crate::set::Spelling;
use crate::stem::Stem;

/// The parts written so far. Only the last part may lack digits.
#[derive(Clone, Copy)]
pub(crate) struct Prefix<'a> {
    pub is_negative: bool,
    pub whole: &'a [u8],
    /// The digits after the point, once there is one.
    pub fraction: Option<&'a [u8]>,
    pub exponent: Option<Exponent<'a>>,
}

/// What follows `e`.
#[derive(Clone, Copy)]
pub(crate) struct Exponent<'a> {
    pub sign: Option<u8>,
    pub digits: &'a [u8],
}

/// The exponents reached by writing a given number of further digits.
pub(crate) struct Window {
    pub more_digits: u32,
    pub is_negative: bool,
    pub exponents: RangeInclusive<i64>,
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

impl<'a> Prefix<'a> {
    /// Returns `None` if no JSON number starts with `text`.
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-");
        let (whole, mut rest) = split_digits(unsigned.unwrap_or(text));
        if matches!(whole, [b'0', _, ..]) {
            return None;
        }
        let mut prefix =
            Self { is_negative: unsigned.is_some(), whole, fraction: None, exponent: None };
        if let [b'.', tail @ ..] = rest
            && prefix.is_complete()
        {
            let (digits, tail) = split_digits(tail);
            (prefix.fraction, rest) = (Some(digits), tail);
        }
        if let [b'e' | b'E', tail @ ..] = rest
            && prefix.is_complete()
        {
            let sign = tail.first().copied().filter(|byte| matches!(byte, b'+' | b'-'));
            let (digits, tail) = split_digits(&tail[usize::from(sign.is_some())..]);
            (prefix.exponent, rest) = (Some(Exponent { sign, digits }), tail);
        }
        rest.is_empty().then_some(prefix)
    }

    pub fn is_complete(&self) -> bool {
        !self.exponent.map(|e| e.digits).or(self.fraction).unwrap_or(self.whole).is_empty()
    }

    /// How a set must hold a value for this text to spell it.
    pub fn spelling(&self) -> Spelling {
        if self.fraction.is_none() && self.exponent.is_none() {
            Spelling::Plain
        } else {
            Spelling::Free
        }
    }

    /// The digits of the mantissa so far.
    pub fn digits(&self) -> i64 {
        (self.whole.len() + self.fraction.map_or(0, <[u8]>::len)) as i64
    }

    /// The fewest digits that the finished mantissa can have.
    pub fn least_digits(&self) -> i64 {
        self.digits() + i64::from(self.fraction.unwrap_or(self.whole).is_empty())
    }

    pub fn is_below_one(&self) -> bool {
        self.whole == b"0"
    }

    /// Returns whether the mantissa has, or may get, one nonzero digit before the point.
    pub fn is_normalised(&self) -> bool {
        self.whole.len() <= 1 && !self.is_below_one()
    }

    /// The magnitude of the mantissa so far, or the largest it can reach if it is all zeros.
    pub fn magnitude(&self) -> i64 {
        if !self.is_below_one() {
            return self.whole.len() as i64;
        }
        -(self.fraction.unwrap_or_default().iter().take_while(|&&d| d == b'0').count() as i64)
    }

    #[inline]
    pub fn stem(&self) -> Stem<'a> {
        let fraction = self.fraction.unwrap_or_default();
        if self.is_below_one() {
            Stem::new(&fraction[-self.magnitude() as usize..], &[])
        } else {
            Stem::new(self.whole, fraction)
        }
    }
}

impl Exponent<'_> {
    pub const UNWRITTEN: Self = Self { sign: None, digits: &[] };

    /// The absolute value, which saturates far beyond any number that a set mentions.
    fn size(&self) -> i64 {
        self.digits.iter().fold(0, |size, digit| (size * 10 + i64::from(digit - b'0')).min(ENDLESS))
    }

    pub fn value(&self) -> i64 {
        if self.sign == Some(b'-') { -self.size() } else { self.size() }
    }

    /// Returns whether a minus sign may still be written.
    pub fn is_unwritten(&self) -> bool {
        self.sign.is_none() && self.digits.is_empty()
    }

    pub fn window(&self, more_digits: u32, is_negative: bool) -> Window {
        let count = 10i64.pow(more_digits);
        let (near, far) = (self.size() * count, (self.size() + 1) * count - 1);
        let exponents = if is_negative { -far..=-near } else { near..=far };
        Window { more_digits, is_negative, exponents }
    }

    /// The ways to finish in at most `max_digits` digits, shortest first. They stop once they
    /// have passed `bound`, beyond which all exponents of one sign are alike.
    pub fn windows(self, max_digits: i64, bound: i64) -> impl Iterator<Item = Window> {
        let signs = [Some(self.sign == Some(b'-')), self.is_unwritten().then_some(true)];
        let fewest = u32::from(self.digits.is_empty());
        (fewest..)
            .take_while(move |&more| {
                self.digits.len() as i64 + i64::from(more) <= max_digits
                    && (more == fewest || self.size().max(1) * 10i64.pow(more - 1) <= 10 * bound)
            })
            .flat_map(move |more| signs.into_iter().flatten().map(move |s| self.window(more, s)))
    }
}
