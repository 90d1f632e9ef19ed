//! Short ways to finish a number, for closing a text within a budget.

use crate::decimal::{Decimal, ENDLESS};
use crate::numerals::{Numerals, fewest};
use crate::prefix::{Exponent, Prefix, Window};
use crate::search::{Found, Search};
use crate::stem::Stem;

/// How many spans to try in the hope of a shorter member, so that a long enum stays cheap.
const EFFORT: i64 = 64;

/// The length of `e0`.
const SHORTEST_EXPONENT: usize = 2;

impl Numerals {
    /// A short suffix that finishes `prefix`, or `None` if it is not viable.
    pub fn completion(&self, prefix: &[u8]) -> Option<Vec<u8>> {
        let prefix = self.parse(prefix)?;
        let suffix = self.finish(&prefix);
        if prefix.is_negative
            || !prefix.whole.is_empty()
            || suffix.as_ref().is_some_and(|s| s.len() <= 2)
        {
            return suffix.map(String::into_bytes);
        }
        let negative = self.finish(&Prefix { is_negative: true, ..prefix });
        shorter(suffix, negative.map(|rest| format!("-{rest}"))).map(String::into_bytes)
    }

    /// No completion of any prefix is longer than this.
    pub fn longest_completion(&self) -> u32 {
        let sides = [&self.set.negative, &self.set.positive];
        let exponent = if self.is_bounded() { "e-324".len() } else { "e-".len() + 15 } as i64;
        let longest = if self.is_all {
            exponent - 1
        } else if sides.iter().all(|side| side.free.is_empty()) {
            "-".len() as i64 + self.reach.min(self.max_digits)
        } else {
            "-.".len() as i64 + self.reach.min(self.max_digits) + exponent
        };
        longest as u32
    }

    fn finish(&self, prefix: &Prefix) -> Option<String> {
        if self.is_member(prefix) {
            return Some(String::new());
        }
        let stem = prefix.stem();
        if let Some(exponent) = prefix.exponent {
            return self.finish_exponent(prefix, &stem, exponent);
        }
        if self.may_be_zero(prefix, &stem) {
            return Some("0".to_owned());
        }
        let positional = self
            .with_fewest_digits(prefix, &stem, |search| self.positional(prefix, search))
            .map(|value| rest_of_mantissa(prefix, &value, value.magnitude()));
        if positional.as_ref().is_some_and(|suffix| suffix.len() <= SHORTEST_EXPONENT) {
            return positional;
        }
        shorter(positional, self.finish_scientific(prefix, &stem))
    }

    /// The member that `find` gives for as few digits as it can.
    fn with_fewest_digits(
        &self,
        prefix: &Prefix,
        stem: &Stem,
        find: impl Fn(Search) -> Option<Found>,
    ) -> Option<Decimal> {
        let limit = self.digit_limit(prefix);
        let any = find(Search::new(stem, limit))?;
        let attempt = |digits| find(Search { effort: EFFORT, ..Search::new(stem, digits) });
        let found =
            fewest(prefix.least_digits()..=limit - 1, attempt).map_or(any, |(_, found)| found);
        Some(found.into_value(stem))
    }

    /// Picks a short mantissa, and then a short exponent for it.
    fn finish_scientific(&self, prefix: &Prefix, stem: &Stem) -> Option<String> {
        let value = self
            .with_fewest_digits(prefix, stem, |s| self.scientific(prefix, s, -ENDLESS..=ENDLESS))?;
        let digits = value.digits();
        let (whole, fraction) = digits.as_bytes().split_at(1);
        let mantissa = Prefix { whole, fraction: Some(fraction), ..*prefix };
        let exponent = self.finish_exponent(&mantissa, &mantissa.stem(), Exponent::UNWRITTEN)?;
        Some(format!("{}e{exponent}", rest_of_mantissa(prefix, &value, 1)))
    }

    fn finish_exponent(&self, prefix: &Prefix, stem: &Stem, exponent: Exponent) -> Option<String> {
        self.windows(prefix, exponent).find_map(|Window { more_digits, is_negative, exponents }| {
            // Of equally short exponents, the one nearest zero changes the value least.
            let nearest = if is_negative {
                exponents.end() - i64::from(exponent.is_unwritten())
            } else {
                *exponents.start()
            };
            let value = self.scale(prefix, stem, nearest..=nearest);
            let value = value.or_else(|| self.scale(prefix, stem, exponents))?;
            let sign = if is_negative && exponent.is_unwritten() { "-" } else { "" };
            let (digits, width) = (value.abs() % 10i64.pow(more_digits), more_digits as usize);
            Some(format!("{sign}{digits:0width$}"))
        })
    }
}

/// The first of two suffixes, unless the second is shorter.
fn shorter(first: Option<String>, second: Option<String>) -> Option<String> {
    first.into_iter().chain(second).min_by_key(String::len)
}

/// What follows `prefix` when the digits of `value` are written at `magnitude`.
fn rest_of_mantissa(prefix: &Prefix, value: &Decimal, magnitude: i64) -> String {
    let whole = magnitude.max(1) as usize;
    let mut text = "0".repeat((1 - magnitude).max(0) as usize) + &value.digits();
    let digits = text.len().max(whole).max(prefix.least_digits() as usize);
    text.extend(std::iter::repeat_n('0', digits - text.len()));
    if digits > whole {
        text.insert(whole, '.');
    }
    text.split_off(prefix.digits() as usize + usize::from(prefix.fraction.is_some()))
}
