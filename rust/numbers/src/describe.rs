//! A set of numbers in words.

use crate::decimal::{Cut, Decimal};
use crate::lattice::Lattice;
use crate::numerals::Numerals;
use crate::set::Spelling;
use crate::span::Span;

/// A value that needs more zeros than this is written with an exponent.
const MOST_ZEROS: i64 = 20;

/// An end of an interval, unless it has none: the number, and whether that belongs to it.
type End = Option<(String, bool)>;

/// The members of one lattice within an interval.
struct Interval<'s> {
    low: End,
    high: End,
    lattices: &'s [Lattice],
    is_plain: bool,
}

impl Numerals {
    /// Phrases such as `3` and `an integer at most 10`, one of which holds of each member.
    pub fn describe(&self) -> Vec<String> {
        let set = self.stated.as_deref().unwrap_or(&self.set);
        let (negative, positive) = (&set.negative, &set.positive);
        let mut is_zero_left = set.zero != Spelling::Absent;
        let (mut below, mut above) = (Vec::new(), Vec::new());
        for (is_plain, minus, plus) in
            [(false, &negative.free, &positive.free), (true, &negative.plain, &positive.plain)]
        {
            let mut minus: Vec<_> =
                minus.iter().rev().map(|s| Interval::of(s, true, is_plain)).collect();
            let mut plus: Vec<_> = plus.iter().map(|s| Interval::of(s, false, is_plain)).collect();
            let is_zero = |end: &End| end.as_ref().is_some_and(|end| end.0 == "0");
            let last = minus.last_mut().filter(|interval| is_zero_left && is_zero(&interval.high));
            let first = plus.first_mut().filter(|interval| is_zero_left && is_zero(&interval.low));
            is_zero_left &= last.is_none() && first.is_none();
            match (last, first) {
                (Some(last), Some(first)) if last.lattices == first.lattices => {
                    first.low = last.low.take();
                    minus.pop();
                }
                (_, Some(Interval { low: end, .. })) | (Some(Interval { high: end, .. }), _) => {
                    *end = Some(("0".to_owned(), true));
                }
                (None, None) => {}
            }
            below.extend(minus.iter().flat_map(Interval::phrases));
            above.extend(plus.iter().flat_map(Interval::phrases));
        }
        below.into_iter().chain(is_zero_left.then(|| "0".to_owned())).chain(above).collect()
    }

    /// Returns whether `text` has the value of a member, however it is spelt.
    pub fn has_value(&self, text: &str) -> bool {
        self.set.contains(text).unwrap_or(false)
    }

    /// Returns whether `text` is left out only because it has more digits than a double keeps.
    pub fn is_lost_to_rounding(&self, text: &str) -> bool {
        !self.has_value(text)
            && self.stated.as_ref().is_some_and(|set| set.contains(text) == Ok(true))
    }
}

impl<'s> Interval<'s> {
    fn of(span: &'s Span, is_negative: bool, is_plain: bool) -> Self {
        let sign = if is_negative { "-" } else { "" };
        let end = |cut: &Cut, is_inside| match cut {
            _ if *cut == Cut::END => None,
            _ if !cut.value.is_ordinary() => Some(("0".to_owned(), false)),
            _ => Some((format!("{sign}{}", written(&cut.value)), is_inside)),
        };
        let (near, far) =
            (end(&span.start, !span.start.is_after), end(&span.end, span.end.is_after));
        let (low, high) = if is_negative { (far, near) } else { (near, far) };
        Self { low, high, lattices: span.rule.lattices(), is_plain }
    }

    fn phrases(&self) -> Vec<String> {
        let bound = |end: &End, closed, open| {
            end.as_ref().map(|(at, is_in)| format!("{} {at}", if *is_in { closed } else { open }))
        };
        let bounds = match (&self.low, &self.high) {
            (Some(low), Some(high)) if low == high => return vec![low.0.clone()],
            (Some((low, true)), Some((high, true))) => format!(" from {low} to {high}"),
            (low, high) => {
                let ends = [bound(low, " at least", " above"), bound(high, " at most", " below")];
                ends.into_iter().flatten().collect::<Vec<_>>().join(" and")
            }
        };
        let phrase = |lattice: &Lattice| {
            let noun = match &lattice.modulus {
                Some(step) if *step != Decimal::ONE => format!("a multiple of {}", written(step)),
                None if !self.is_plain => "a number".to_owned(),
                _ => "an integer".to_owned(),
            };
            let divisors: Vec<_> = lattice.excluded.iter().map(written).collect();
            match divisors[..] {
                [] => format!("{noun}{bounds}"),
                _ => format!("{noun}{bounds} that is no multiple of {}", divisors.join(" or ")),
            }
        };
        self.lattices.iter().map(phrase).collect()
    }
}

fn written(value: &Decimal) -> String {
    let (digits, exponent) = (value.digits(), value.exponent());
    let zeros = |count: i64| "0".repeat(count as usize);
    match digits.len() as i64 + exponent {
        whole if exponent > MOST_ZEROS || whole < -MOST_ZEROS => format!("{digits}e{exponent}"),
        _ if exponent >= 0 => digits + &zeros(exponent),
        whole @ ..=0 => format!("0.{}{digits}", zeros(-whole)),
        whole => format!("{}.{}", &digits[..whole as usize], &digits[whole as usize..]),
    }
}
