//! Conditions on divisibility, closed under and, or and not.

use std::sync::Arc;

use tokensieve_limits::meter;

use crate::decimal::{Cut, Decimal, ENDLESS};
use crate::error::{MAX_EXCLUDED, MAX_LATTICES, MAX_WIDTH, NumberError, Result};
use crate::natural::Natural;

/// The multiples of `modulus`, or all numbers, less the multiples of each of `excluded`.
///
/// Invariant: `excluded` is sorted, and none of them divides another or the modulus, so members
/// recur for ever.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lattice {
    pub modulus: Option<Decimal>,
    pub excluded: Vec<Decimal>,
}

static DENSE: [Lattice; 1] = [Lattice { modulus: None, excluded: Vec::new() }];

impl Lattice {
    pub fn multiples_of(modulus: Decimal) -> Self {
        Self { modulus: Some(modulus), excluded: Vec::new() }
    }

    fn is_dense(&self) -> bool {
        self.modulus.is_none() && self.excluded.is_empty()
    }

    /// The finest place at which a member can have a digit.
    pub fn grain(&self) -> i64 {
        self.modulus.as_ref().map_or(-ENDLESS, Decimal::exponent)
    }

    /// Returns whether every number with no digit finer than `place` is a member.
    pub fn has_all_at(&self, place: i64) -> bool {
        self.excluded.is_empty()
            && self.modulus.as_ref().is_none_or(|m| m.is_power_of_ten() && m.exponent() <= place)
    }

    /// A count of digits `n` such that any `10^n` multiples in a row include a member.
    ///
    /// The longest run that `excluded` can cover is given by Jacobsthal's function: it is 5 for
    /// three divisors, and under 1,200 for [`MAX_EXCLUDED`].
    pub fn gap_digits(&self) -> i64 {
        match self.excluded.len() {
            0 => 0,
            1..=3 => 1,
            _ => 4,
        }
    }

    /// The least member between the cuts with no digit finer than `grain`. Where members are
    /// dense there may be no least one, and this gives an early one. Past the budget it finds none.
    pub fn first(&self, start: &Cut, end: &Cut, grain: i64) -> Option<Decimal> {
        meter::charge(0).ok()?;
        let step = match &self.modulus {
            Some(modulus) if grain <= modulus.exponent() => modulus.clone(),
            Some(modulus) => modulus.lcm(&Decimal::power_of_ten(grain)),
            None => {
                // One digit finer than all that is mentioned meets every interval and no divisor.
                let mentioned = [&start.value, &end.value].into_iter().chain(&self.excluded);
                let finest = mentioned.filter(|v| v.is_ordinary()).map(Decimal::exponent).min();
                Decimal::power_of_ten(grain.max(finest.unwrap_or(1) - 1))
            }
        };
        if self.excludes(&step) {
            return None;
        }
        let (mut index, is_exact) = start.value.divided_by(&step);
        if start.is_after || !is_exact {
            index = index.successor();
        }
        loop {
            let value = step.times(&index);
            if end.precedes(&value) {
                return None;
            }
            if !self.excludes(&value) {
                return Some(value);
            }
            meter::charge(0).ok()?;
            index = index.successor();
        }
    }

    /// A sufficient test for `count` members between finite cuts with no digit finer than `grain`.
    pub fn surely_has(&self, count: u64, start: &Cut, end: &Cut, grain: i64) -> bool {
        let step = match &self.modulus {
            Some(modulus) if grain <= modulus.exponent() => modulus.clone(),
            Some(modulus) => modulus.lcm(&Decimal::power_of_ten(grain)),
            None => Decimal::power_of_ten(grain),
        };
        let [first, last] = [start, end].map(|cut| cut.value.divided_by(&step).0);
        let Natural::Small(first) = first else { return false };
        self.excluded.is_empty() && last > Natural::Small(first.saturating_add(count))
    }

    pub fn contains(&self, value: &Decimal) -> bool {
        self.modulus.as_ref().is_none_or(|modulus| modulus.divides(value)) && !self.excludes(value)
    }

    fn excludes(&self, value: &Decimal) -> bool {
        if !self.excluded.is_empty() {
            meter::spend(8 + 2 * self.excluded.len());
        }
        self.excluded.iter().any(|divisor| divisor.divides(value))
    }

    fn intersect(&self, other: &Self) -> Result<Option<Self>> {
        meter::charge(32 + 16 * (self.excluded.len() + other.excluded.len()))?;
        let modulus = match (&self.modulus, &other.modulus) {
            (Some(a), Some(b)) => Some(a.lcm(b)),
            (a, b) => a.as_ref().or(b.as_ref()).cloned(),
        };
        if modulus.as_ref().is_some_and(|modulus| modulus.width() > MAX_WIDTH) {
            return Err(NumberError::TooWide);
        }
        let mut divisors: Vec<_> = self.excluded.iter().chain(&other.excluded).collect();
        divisors.sort();
        let mut both = Self { modulus, excluded: Vec::new() };
        for divisor in divisors {
            if !both.excludes(divisor) {
                both.excluded.push(divisor.clone());
            }
        }
        if both.excluded.len() > MAX_EXCLUDED {
            return Err(NumberError::TooManyDivisors);
        }
        let is_empty = both.modulus.as_ref().is_some_and(|modulus| both.excludes(modulus));
        Ok((!is_empty).then_some(both))
    }

    /// Alternatives that together hold exactly the numbers that this lacks.
    fn complement(&self) -> Vec<Self> {
        let others = self.modulus.iter().map(|m| Self { modulus: None, excluded: vec![m.clone()] });
        others.chain(self.excluded.iter().cloned().map(Self::multiples_of)).collect()
    }

    /// A sufficient test for containing all of `other`.
    fn subsumes(&self, other: &Self) -> bool {
        let divides = |m: &Decimal| other.modulus.as_ref().is_some_and(|theirs| m.divides(theirs));
        self.modulus.as_ref().is_none_or(divides) && self.excluded.iter().all(|e| other.excludes(e))
    }
}

/// A union of one or more lattices. The rule that holds every number allocates nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rule(Option<Arc<[Lattice]>>);

impl Rule {
    pub const DENSE: Self = Self(None);

    pub fn multiples_of(modulus: Decimal) -> Self {
        Self(Some([Lattice::multiples_of(modulus)].into()))
    }

    /// The union of `lattices`, or `None` if there are none.
    fn any_of(lattices: impl IntoIterator<Item = Lattice>) -> Result<Option<Self>> {
        let mut kept: Vec<Lattice> = Vec::new();
        for lattice in lattices {
            if lattice.is_dense() {
                return Ok(Some(Self::DENSE));
            }
            meter::charge(16 + 4 * kept.len())?;
            if !kept.iter().any(|wider| wider.subsumes(&lattice)) {
                kept.retain(|narrower| !lattice.subsumes(narrower));
                kept.push(lattice);
            }
            if kept.len() > MAX_LATTICES {
                return Err(NumberError::TooManyDivisors);
            }
        }
        kept.sort();
        Ok((!kept.is_empty()).then(|| Self(Some(kept.into()))))
    }

    pub fn is_dense(&self) -> bool {
        self.0.is_none()
    }

    pub fn lattices(&self) -> &[Lattice] {
        self.0.as_deref().unwrap_or(&DENSE)
    }

    /// The finest place at which a member can have a digit.
    pub fn grain(&self) -> i64 {
        self.lattices().iter().map(Lattice::grain).fold(ENDLESS, i64::min)
    }

    /// The alternatives that pass `keep`, or `None` if none does.
    pub fn filter(&self, keep: impl Fn(&Lattice) -> bool) -> Option<Self> {
        if let [only] = self.lattices() {
            return keep(only).then(|| self.clone());
        }
        let kept: Arc<[Lattice]> = self.lattices().iter().filter(|l| keep(l)).cloned().collect();
        (!kept.is_empty()).then_some(Self(Some(kept)))
    }

    pub fn intersect(&self, other: &Self) -> Result<Option<Self>> {
        if self.is_dense() {
            return Ok(Some(other.clone()));
        }
        if other.is_dense() || self == other {
            return Ok(Some(self.clone()));
        }
        let mut products = Vec::new();
        for ours in self.lattices() {
            for theirs in other.lattices() {
                products.extend(ours.intersect(theirs)?);
            }
        }
        Self::any_of(products)
    }

    pub fn union(&self, other: &Self) -> Result<Option<Self>> {
        if self == other {
            return Ok(Some(self.clone()));
        }
        Self::any_of(self.lattices().iter().chain(other.lattices()).cloned())
    }

    pub fn complement(&self) -> Result<Option<Self>> {
        let mut outside = Self::DENSE;
        for lattice in self.lattices() {
            let Some(rest) = Self::any_of(lattice.complement())? else { return Ok(None) };
            let Some(narrower) = outside.intersect(&rest)? else { return Ok(None) };
            outside = narrower;
        }
        Ok(Some(outside))
    }
}
