//! Sets of numbers, closed under intersection, union and complement.
//!
//! A set is its negative side, zero and its positive side. Each side holds absolute values, so one
//! code path serves both signs.

use std::sync::{Arc, LazyLock};

use tokensieve_limits::meter;

use crate::decimal::{Cut, Decimal};
use crate::error::{MAX_WIDTH, NumberError, Result};
use crate::lattice::Rule;
use crate::prefix::Prefix;
use crate::rounding::SAFE_DIGITS;
use crate::span::Spans;

/// The spellings in which a set has a value. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Spelling {
    Absent,
    /// Digits alone, with no fraction or exponent.
    Plain,
    Free,
}

/// The absolute values of the members that have one sign.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Side {
    /// Members in any spelling.
    pub free: Spans,
    /// Integers that may be written as digits alone.
    pub plain: Spans,
}

impl Side {
    pub fn new(free: Spans, plain: Spans) -> Result<Self> {
        Ok(Self { plain: plain.outside_dense(&free)?, free })
    }

    fn free(free: Spans) -> Self {
        Self { free, plain: Spans::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.free.is_empty() && self.plain.is_empty()
    }

    fn values(&self) -> Result<Spans> {
        self.free.union(&self.plain)
    }

    fn intersect(&self, other: &Self) -> Result<Self> {
        let plain_here = self.plain.intersect(&other.values()?)?;
        let plain_there = self.free.intersect(&other.plain)?;
        Self::new(self.free.intersect(&other.free)?, plain_here.union(&plain_there)?)
    }

    fn union(&self, other: &Self) -> Result<Self> {
        Self::new(self.free.union(&other.free)?, self.plain.union(&other.plain)?)
    }

    /// Integers that come back through a second negation are plain, because draft 4 does not count
    /// `1.0` as an integer.
    fn complement(&self) -> Result<Self> {
        let rest = self.values()?.complement()?;
        Ok(Self { free: rest.part(false), plain: rest.part(true) })
    }
}

/// A set of exact decimal numbers, some of which may be spelt only as plain integers.
///
/// Numbers are given as JSON text. Equal sets that were built differently may compare unequal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NumberSet {
    pub(crate) negative: Side,
    pub(crate) zero: Spelling,
    pub(crate) positive: Side,
    /// Whether it was made from a plain integer that may be too long for a double. A reader keeps
    /// such a constant exact, while it rounds all others as it rounds the texts.
    pub(crate) has_long_integer: bool,
}

impl NumberSet {
    fn symmetric(side: Side, zero: Spelling) -> Self {
        Self { negative: side.clone(), zero, positive: side, has_long_integer: false }
    }

    /// Every number.
    pub fn all() -> Self {
        Self::symmetric(Side::free(Spans::everywhere(Rule::DENSE)), Spelling::Free)
    }

    /// No number.
    pub fn none() -> Self {
        Self::symmetric(Side::default(), Spelling::Absent)
    }

    /// The integers, spelt without a fraction or an exponent.
    pub fn integers() -> Self {
        let plain = Spans::everywhere(Rule::multiples_of(Decimal::ONE));
        Self::symmetric(Side { free: Spans::default(), plain }, Spelling::Plain)
    }

    /// [`Self::integers`], made once.
    pub fn shared_integers() -> &'static Arc<Self> {
        static INTEGERS: LazyLock<Arc<NumberSet>> =
            LazyLock::new(|| meter::unmetered(NumberSet::integers).into());
        &INTEGERS
    }

    /// The numbers from `bound` upward.
    pub fn at_least(bound: &str, exclusive: bool) -> Result<Self> {
        Ok(Self::above(Literal::read(bound)?, exclusive))
    }

    /// The numbers from `bound` downward.
    pub fn at_most(bound: &str, exclusive: bool) -> Result<Self> {
        let bound = Literal::read(bound)?;
        let mirror = Self::above(Literal { is_negative: !bound.is_negative, ..bound }, exclusive);
        Ok(Self { negative: mirror.positive, positive: mirror.negative, ..mirror })
    }

    fn above(bound: Literal, exclusive: bool) -> Self {
        let (has_long_integer, Literal { is_negative, value, .. }) =
            (bound.is_long_integer(), bound);
        let (negative_end, has_zero, positive_start) = match is_negative {
            _ if !value.is_ordinary() => (Cut::START, !exclusive, Cut::START),
            true => (Cut { value, is_after: !exclusive }, true, Cut::START),
            false => (Cut::START, false, Cut { value, is_after: exclusive }),
        };
        Self {
            negative: Side::free(Spans::between(Cut::START, negative_end)),
            zero: if has_zero { Spelling::Free } else { Spelling::Absent },
            positive: Side::free(Spans::between(positive_start, Cut::END)),
            has_long_integer,
        }
    }

    /// The whole multiples of `divisor`, which must be positive.
    pub fn multiples_of(divisor: &str) -> Result<Self> {
        let Literal { is_negative, value, .. } = Literal::read(divisor)?;
        if is_negative || !value.is_ordinary() {
            return Err(NumberError::DivisorNotPositive);
        }
        let multiples = Spans::everywhere(Rule::multiples_of(value));
        Ok(Self::symmetric(Side::free(multiples), Spelling::Free))
    }

    /// These numbers. One that is given as a plain integer is spelt only that way.
    pub fn literals<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let (mut zero, mut has_long_integer) = (Spelling::Absent, false);
        let mut sides: [(Vec<Decimal>, Vec<Decimal>); 2] = Default::default();
        for text in texts {
            tokensieve_limits::meter::charge(0)?;
            let literal = Literal::read(text)?;
            has_long_integer |= literal.is_long_integer();
            let Literal { is_negative, value, spelling } = literal;
            let (free, plain) = &mut sides[usize::from(is_negative)];
            match spelling {
                _ if !value.is_ordinary() => zero = zero.max(spelling),
                Spelling::Plain => plain.push(value),
                _ => free.push(value),
            }
        }
        let [positive, negative] =
            sides.map(|(free, plain)| Side::new(Spans::points(free), Spans::points(plain)));
        Ok(Self { negative: negative?, zero, positive: positive?, has_long_integer })
    }

    /// The numbers in both sets, in the spellings that both allow.
    pub fn intersect(&self, other: &Self) -> Result<Self> {
        Ok(Self {
            negative: self.negative.intersect(&other.negative)?,
            zero: self.zero.min(other.zero),
            positive: self.positive.intersect(&other.positive)?,
            has_long_integer: self.has_long_integer || other.has_long_integer,
        })
    }

    /// The numbers in any of `sets`.
    pub fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        Self::union_by_halves(&sets.into_iter().collect::<Vec<_>>())
    }

    fn union_by_halves(sets: &[&Self]) -> Result<Self> {
        let (left, right) = match sets {
            [] => return Ok(Self::none()),
            [only] => return Ok((*only).clone()),
            _ => sets.split_at(sets.len() / 2),
        };
        let (left, right) = (Self::union_by_halves(left)?, Self::union_by_halves(right)?);
        Ok(Self {
            negative: left.negative.union(&right.negative)?,
            zero: left.zero.max(right.zero),
            positive: left.positive.union(&right.positive)?,
            has_long_integer: left.has_long_integer || right.has_long_integer,
        })
    }

    /// The values that this set lacks: the complement of the integers has neither `1` nor `1.0`.
    pub fn complement(&self) -> Result<Self> {
        let (negative, positive) = (self.negative.complement()?, self.positive.complement()?);
        let zero = match self.zero {
            Spelling::Absent if negative.free.is_empty() && positive.free.is_empty() => {
                Spelling::Plain
            }
            Spelling::Absent => Spelling::Free,
            _ => Spelling::Absent,
        };
        Ok(Self { negative, zero, positive, ..*self })
    }

    /// Returns whether the set has no member.
    pub fn is_empty(&self) -> bool {
        self.zero == Spelling::Absent && self.negative.is_empty() && self.positive.is_empty()
    }

    /// Returns whether the set is plainly every number, in every spelling.
    pub fn is_all(&self) -> bool {
        self.zero == Spelling::Free
            && self.negative.free.is_everything()
            && self.positive.free.is_everything()
    }

    /// Returns whether the value of `text` is a member, however it is spelt.
    pub fn contains(&self, text: &str) -> Result<bool> {
        let Literal { is_negative, value, .. } = Literal::read(text)?;
        if !value.is_ordinary() {
            return Ok(self.zero != Spelling::Absent);
        }
        let side = self.side(is_negative);
        Ok(side.free.contains_value(&value) || side.plain.contains_value(&value))
    }

    /// How many intervals it has.
    pub fn spans(&self) -> usize {
        [&self.negative, &self.positive].iter().map(|side| side.free.len() + side.plain.len()).sum()
    }

    pub(crate) fn side(&self, is_negative: bool) -> &Side {
        if is_negative { &self.negative } else { &self.positive }
    }
}

/// What is equal for two texts exactly if their values are.
pub fn exact_value(text: &str) -> Result<impl Eq + std::hash::Hash + use<>> {
    let Literal { is_negative, value, .. } = Literal::read(text)?;
    Ok((is_negative && value.is_ordinary(), value))
}

/// A number from a schema.
pub(crate) struct Literal {
    is_negative: bool,
    pub value: Decimal,
    spelling: Spelling,
}

impl Literal {
    fn is_long_integer(&self) -> bool {
        self.spelling == Spelling::Plain && self.value.magnitude() > SAFE_DIGITS
    }

    pub fn read(text: &str) -> Result<Self> {
        let prefix = Prefix::parse(text.as_bytes()).filter(Prefix::is_complete);
        let prefix = prefix.ok_or(NumberError::Malformed)?;
        let (is_negative, spelling, stem) = (prefix.is_negative, prefix.spelling(), prefix.stem());
        if stem.is_empty() {
            return Ok(Self { is_negative, value: Decimal::ZERO, spelling });
        }
        let magnitude = prefix.magnitude() + prefix.exponent.map_or(0, |e| e.value());
        if magnitude.max(1) + (stem.precision() - magnitude).max(0) > MAX_WIDTH {
            return Err(NumberError::TooWide);
        }
        Ok(Self { is_negative, value: stem.value(magnitude), spelling })
    }
}
