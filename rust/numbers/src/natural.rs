//! Natural numbers of any size that allocate only past 64 bits.
//!
//! Invariant: a value that fits a `u64` is `Small`, so the derived equality and order are right.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use num_bigint::BigUint;
use num_integer::Integer;
use tokensieve_limits::meter;

/// Every power of ten that fits a `u64`.
pub(crate) const POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Natural {
    Small(u64),
    Big(Arc<BigUint>),
}

use Natural::{Big, Small};

/// Counts an operation on numbers of so many bits, whose time is the product of their lengths.
fn spend(bits: u64, other_bits: u64) {
    meter::spend((8 + (bits + other_bits) / 64 + bits * other_bits / (64 * 64 * 8)) as usize);
}

impl Natural {
    /// Reads ASCII digits.
    pub fn from_digits(digits: impl Iterator<Item = u8> + Clone) -> Self {
        let values = digits.map(|digit| digit - b'0');
        let push = |sum: u64, value: u8| sum.checked_mul(10)?.checked_add(value.into());
        values.clone().try_fold(0, push).map(Small).unwrap_or_else(|| {
            let values: Vec<u8> = values.collect();
            spend(16 * values.len() as u64, 2 * values.len() as u64);
            BigUint::from_radix_be(&values, 10).unwrap_or_default().into()
        })
    }

    fn big(&self) -> Cow<'_, BigUint> {
        match self {
            Small(value) => Cow::Owned((*value).into()),
            Big(value) => Cow::Borrowed(value),
        }
    }

    fn bits(&self) -> u64 {
        if let Big(value) = self { value.bits() } else { 64 }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Small(0))
    }

    pub fn successor(&self) -> Self {
        match self {
            Small(value) if *value < u64::MAX => Small(value + 1),
            _ => (&*self.big() + 1u8).into(),
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        if let (Small(a), Small(b)) = (self, other)
            && let Some(product) = a.checked_mul(*b)
        {
            return Small(product);
        }
        spend(self.bits(), other.bits());
        (&*self.big() * &*other.big()).into()
    }

    /// Multiplies by `10^places`, if `places` is positive.
    pub fn shifted(&self, places: i64) -> Self {
        if places <= 0 {
            return self.clone();
        }
        match POWERS.get(places as usize) {
            Some(&power) => self.times(&Small(power)),
            None => {
                spend(4 * places as u64, self.bits() + 2 * places as u64 + 1024);
                (&*self.big() * BigUint::from(10u8).pow(places as u32)).into()
            }
        }
    }

    pub fn div_rem(&self, divisor: &Self) -> (Self, Self) {
        if let (Small(a), Small(b)) = (self, divisor) {
            return (Small(a / b), Small(a % b));
        }
        spend(self.bits(), divisor.bits() + 512);
        let (quotient, remainder) = self.big().div_rem(&divisor.big());
        (quotient.into(), remainder.into())
    }

    pub fn gcd(&self, other: &Self) -> Self {
        match (self, other) {
            (Small(a), Small(b)) => Small(a.gcd(b)),
            _ => {
                let bits = self.bits().max(other.bits());
                spend(64 * bits, bits + 512);
                self.big().gcd(&other.big()).into()
            }
        }
    }
}

impl From<BigUint> for Natural {
    fn from(value: BigUint) -> Self {
        u64::try_from(&value).map(Small).unwrap_or_else(|_| Big(Arc::new(value)))
    }
}

impl fmt::Display for Natural {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Small(value) => value.fmt(f),
            Big(value) => {
                spend(value.bits(), 2 * value.bits() + 2048);
                value.fmt(f)
            }
        }
    }
}
