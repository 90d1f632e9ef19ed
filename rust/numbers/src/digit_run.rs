//! Bounds on the digits that may come next, so that a mask can settle digit tokens by length.

use tokensieve_limits::meter;

use crate::decimal::{Cut, DOUBLES, ENDLESS};
use crate::lattice::Lattice;
use crate::numerals::Numerals;
use crate::prefix::{Exponent, Prefix};
use crate::set::Spelling;
use crate::span::Span;
use crate::stem::Stem;

/// How many of a set's highest spans are tried. They leave the most room for digits.
const TOP_SPANS: usize = 2;

impl Numerals {
    /// Returns `(sure, most)` for a viable prefix: every run of up to `sure` more digits is viable,
    /// and no run of more than `most` is. Both are cautious, and `u32::MAX` stands for no limit.
    pub fn digit_run(&self, prefix: &[u8]) -> (u32, u32) {
        let Some(prefix) = self.parse(prefix) else { return (0, 0) };
        let room = self.max_digits - prefix.digits();
        let (sure, most) = match prefix.exponent {
            Some(exponent) => self.exponent_run(&prefix, exponent),
            None if prefix.is_below_one() && prefix.fraction.is_none() => (0, 0),
            None if self.is_all || self.is_integers => {
                (if prefix.whole.is_empty() { 1 } else { room }, room)
            }
            None => {
                let stem = prefix.stem();
                let most =
                    if prefix.fraction.is_some() { room } else { self.most_whole(&prefix, &stem) };
                (self.sure_digits(&prefix, &stem), most.min(room))
            }
        };
        let narrow = |count: i64| count.clamp(0, u32::MAX.into()) as u32;
        (narrow(sure.min(most)), narrow(most))
    }

    /// Every run of up to this many digits that has no leading zero is viable. It is cautious.
    pub fn first_run(&self) -> u32 {
        if self.is_all || self.is_integers {
            return self.max_digits().unwrap_or(u32::MAX);
        }
        let from = |digit: u8| match self.viable(&[digit]) {
            true => self.digit_run(&[digit]).0.saturating_add(1),
            false => 0,
        };
        self.first_run.get().copied().unwrap_or_else(|| {
            let run = (b'1'..=b'9').map(from).min().unwrap_or(0);
            if meter::charge(0).is_ok() { *self.first_run.get_or_init(|| run) } else { run }
        })
    }

    /// The most digits that can follow before the point.
    fn most_whole(&self, prefix: &Prefix, stem: &Stem) -> i64 {
        let side = self.set.side(prefix.is_negative);
        let tops = side.free.last().into_iter().chain(side.plain.last()).map(|span| {
            let top = span.end.value.magnitude();
            top - i64::from(stem.is_after(top, &span.end))
        });
        tops.fold(1, i64::max) - stem.len()
    }

    fn sure_digits(&self, prefix: &Prefix, stem: &Stem) -> i64 {
        let side = self.set.side(prefix.is_negative);
        let (own, limit) = (prefix.magnitude(), self.max_digits);
        if prefix.whole.is_empty() {
            return 0;
        }
        if prefix.fraction.is_none() {
            let run = |spans| longest_run(spans, stem, own, limit, limit, true);
            return run(&side.free).max(run(&side.plain));
        }
        if stem.is_empty() {
            return self.sure_after_zeros(prefix, stem);
        }
        let precision = limit - (prefix.digits() - stem.len());
        let positional = longest_run(&side.free, stem, own, own, precision, false);
        if !prefix.is_normalised() || positional >= precision - stem.len() {
            return positional;
        }
        let [least, most] = DOUBLES.each_ref().map(|cut| cut.value.magnitude());
        positional.max(longest_run(&side.free, stem, least + 1, most - 1, limit, false))
    }

    /// After `0.` and any zeros, the digits to come spell any number from zero up to a power of ten.
    fn sure_after_zeros(&self, prefix: &Prefix, stem: &Stem) -> i64 {
        let top = prefix.magnitude();
        let Some(span) = self.set.side(prefix.is_negative).free.first() else { return 0 };
        if span.start != Cut::START || !stem.is_before(top, &span.end) {
            return 0;
        }
        let spacings = span.rule.lattices().iter().filter_map(|l| spacing(l, 1 - self.max_digits));
        // Without zero, a run of zeros needs one more digit after it.
        let reserved = i64::from(self.set.zero != Spelling::Free);
        spacings.min().map_or(0, |spacing| top - spacing - reserved)
    }

    fn exponent_run(&self, prefix: &Prefix, exponent: Exponent) -> (i64, i64) {
        let stem = prefix.stem();
        let room = self.exponent_digits() - exponent.digits.len() as i64;
        if stem.is_empty() || (self.is_all && !self.is_bounded()) {
            return (room, room);
        }
        let (mut sure, mut most) = (0, if self.is_bounded() { 0 } else { room });
        let is_negative = exponent.sign == Some(b'-');
        for window in self.windows(prefix, exponent) {
            if window.more_digits == 0 || window.is_negative != is_negative {
                continue;
            }
            let (low, high) = (*window.exponents.start(), *window.exponents.end());
            if self.takes_every_exponent(prefix, &stem, low, high) {
                sure = window.more_digits.into();
                most = most.max(sure);
            } else if self.scale(prefix, &stem, low..=high).is_some() {
                most = most.max(window.more_digits.into());
            }
        }
        // An exponent may start with zeros, so one that is viable so far may be padded to the limit.
        (sure, if exponent.value() == 0 { room } else { most })
    }

    /// A sufficient test that each exponent from `low` to `high` gives a member.
    fn takes_every_exponent(&self, prefix: &Prefix, stem: &Stem, low: i64, high: i64) -> bool {
        let (low, high) = (prefix.magnitude() + low, prefix.magnitude() + high);
        let lies_within = |start, end| stem.is_after(low, start) && !stem.is_after(high, end);
        let spans = &self.set.side(prefix.is_negative).free;
        let Some(span) = span_at(spans, stem, low) else { return false };
        lies_within(&span.start, &span.end)
            && (!self.is_bounded() || lies_within(&DOUBLES[0], &DOUBLES[1]))
            && span.rule.lattices().iter().any(|l| l.has_all_at(low - stem.precision()))
    }
}

/// The first span that does not end before the stem's cell.
fn span_at<'a>(spans: &'a [Span], stem: &Stem, magnitude: i64) -> Option<&'a Span> {
    spans.get(spans.partition_point(|span| stem.is_after(magnitude, &span.end)))
}

/// A count `n` such that, at some magnitude from `low` to `high`, the stem followed by any `n`
/// digits starts a member of at most `precision` digits. With `is_whole`, they come before the point.
fn longest_run(
    spans: &[Span],
    stem: &Stem,
    low: i64,
    high: i64,
    precision: i64,
    is_whole: bool,
) -> i64 {
    let lowest = if spans.len() > TOP_SPANS { span_at(spans, stem, low) } else { None };
    let mut longest = 0;
    for span in spans.iter().rev().take(TOP_SPANS).chain(lowest) {
        let top = span.end.value.magnitude();
        let top = high.min(top - i64::from(!stem.is_before(top, &span.end)));
        for lattice in span.rule.lattices() {
            let magnitude = top.min(precision.saturating_add(coarsest_grain(lattice)));
            if magnitude >= low
                && stem.is_after(magnitude, &span.start)
                && let Some(spacing) = spacing(lattice, magnitude - precision)
            {
                let last_place = if is_whole { spacing.max(0) } else { spacing };
                longest = longest.max(magnitude - stem.len() - last_place);
            }
        }
    }
    longest
}

/// With digits down to this place, the limit on digits does not thin the lattice out.
fn coarsest_grain(lattice: &Lattice) -> i64 {
    match &lattice.modulus {
        Some(modulus) if modulus.is_power_of_ten() && lattice.excluded.is_empty() => ENDLESS,
        Some(modulus) => modulus.exponent(),
        None => lattice.excluded.iter().map(|e| e.exponent() - 1).fold(ENDLESS, i64::min),
    }
}

/// A place `p` such that between any two multiples of `10^p`, counting the first, there is a member
/// with no digit finer than `grain`.
fn spacing(lattice: &Lattice, grain: i64) -> Option<i64> {
    let step = match &lattice.modulus {
        _ if grain > coarsest_grain(lattice) => return None,
        Some(modulus) if modulus.is_power_of_ten() => modulus.exponent().max(grain),
        Some(modulus) => modulus.magnitude(),
        None => grain,
    };
    Some(step + lattice.gap_digits())
}
