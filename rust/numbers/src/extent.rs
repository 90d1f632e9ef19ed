//! How many digits the numbers that a set mentions call for.

use crate::decimal::{DOUBLES, Decimal};
use crate::set::NumberSet;

/// Python writes a float of a lower magnitude than this with an exponent.
const LOWEST_POSITIONAL: i64 = -3;

#[derive(Default)]
pub(crate) struct Extent {
    whole: i64,
    fraction: i64,
    gap: i64,
    /// The digits needed to write each bound, literal and divisor.
    pub widest: i64,
}

impl Extent {
    pub fn of(set: &NumberSet) -> Self {
        let mut extent = Self::default();
        for side in [&set.negative, &set.positive] {
            for span in side.free.iter().chain(side.plain.iter()) {
                extent.include(&span.start.value);
                extent.include(&span.end.value);
                for lattice in span.rule.lattices() {
                    extent.gap = extent.gap.max(lattice.gap_digits());
                    lattice.modulus.iter().chain(&lattice.excluded).for_each(|d| extent.include(d));
                }
            }
        }
        extent
    }

    fn include(&mut self, value: &Decimal) {
        if value.is_ordinary() {
            self.whole = self.whole.max(value.magnitude());
            self.fraction = self.fraction.max(-value.exponent());
            let takes_exponent =
                value.magnitude() < LOWEST_POSITIONAL && DOUBLES[0].precedes(value);
            let digits = if takes_exponent { value.precision() } else { value.width() };
            self.widest = self.widest.max(digits);
        }
    }

    /// A mantissa that can be finished at all can be finished in this many more digits: those of
    /// the longest number mentioned, and one on each side of the point to get past a bound.
    pub fn reach(&self) -> i64 {
        self.whole + self.fraction + self.gap + 2
    }
}
