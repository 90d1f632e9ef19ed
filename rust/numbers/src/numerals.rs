//! The texts generated for a set of numbers, and their viable prefixes.
//!
//! Invariant: every span of the set has a member that can be written within the digit limit.

use std::ops::RangeInclusive;
use std::slice;
use std::sync::OnceLock;

use tokensieve_limits::meter;

use crate::decimal::ENDLESS;
use crate::error::Result;
use crate::extent::Extent;
use crate::prefix::{Exponent, Prefix, Window};
use crate::rounding::{READABLE_DIGITS, SAFE_DIGITS, TextBounds};
use crate::search::{Found, Search};
use crate::set::{NumberSet, Spelling};
use crate::span::Span;
use crate::stem::Stem;

/// The digits of an exponent within a double's range.
const EXPONENT_DIGITS: i64 = 3;

/// The spellings of a set's members.
///
/// - A member that the set holds as a plain integer is an optional minus sign and digits.
/// - Any other may also have a fraction, with trailing zeros, and an exponent.
/// - Unless the set is all numbers, an exponent needs one nonzero digit before the point. Otherwise
///   every run of digits would be a viable prefix under any bound.
/// - Zero takes a minus sign only if the set has negative members, so that a minus sign never
///   forces a zero.
#[derive(Clone, Debug)]
pub struct Numerals {
    pub(crate) set: NumberSet,
    /// The set as it was given, if rounding has narrowed it.
    pub(crate) stated: Option<Box<NumberSet>>,
    pub(crate) is_all: bool,
    /// The set is every integer, written plainly.
    pub(crate) is_integers: bool,
    /// The most digits in a mantissa, or [`ENDLESS`].
    pub(crate) max_digits: i64,
    /// See [`Extent::reach`].
    pub(crate) reach: i64,
    pub(crate) first_run: OnceLock<u32>,
}

impl Numerals {
    /// With `max_digits`, a mantissa has at most that many digits, or as many as the set's own
    /// numbers need, and a text with an exponent stays within a double's range.
    pub fn new(set: &NumberSet, max_digits: Option<u32>) -> Self {
        let extent = Extent::of(set);
        let limit = max_digits.map_or(ENDLESS, |limit| extent.widest.max(limit.max(1).into()));
        Self::within(set, &extent, limit)
    }

    /// [`Self::new`], less the texts that leave the set when a reader rounds them to a double.
    pub fn surviving_rounding(set: &NumberSet, max_digits: Option<u32>) -> Result<Self> {
        let mut numerals = Self::new(set, max_digits);
        let bounds = TextBounds {
            max_digits: numerals.max_digits,
            is_bounded: numerals.is_bounded(),
            is_readable: max_digits.is_some_and(|limit| i64::from(limit) <= READABLE_DIGITS),
        };
        if bounds.max_digits > SAFE_DIGITS
            && let Some(narrower) = set.surviving(bounds)?
        {
            numerals = Self::within(&narrower, &Extent::of(&narrower), bounds.max_digits);
            numerals.stated = Some(Box::new(set.clone()));
        }
        meter::charge(64 + 4 * set.spans())?;
        Ok(numerals)
    }

    fn within(set: &NumberSet, extent: &Extent, max_digits: i64) -> Self {
        let mut numerals = Self {
            set: set.clone(),
            stated: None,
            is_all: set.is_all(),
            is_integers: *set == **NumberSet::shared_integers(),
            max_digits,
            reach: extent.reach(),
            first_run: OnceLock::new(),
        };
        if numerals.max_digits < numerals.reach {
            for side in [&set.negative, &set.positive] {
                side.free.iter().for_each(|span| numerals.make_room(span, Spelling::Free));
                side.plain.iter().for_each(|span| numerals.make_room(span, Spelling::Plain));
            }
        }
        numerals
    }

    /// Raises the digit limit until `span` has a member within it.
    fn make_room(&mut self, span: &Span, spelling: Spelling) {
        if span.is_point() {
            return;
        }
        let (stem, spans) = (Stem::new(&[], &[]), slice::from_ref(span));
        let fits = |digits: i64| {
            let search = Search::new(&stem, digits);
            let below_one = || Search { grain: 1 - digits, ..search }.run(spans, 2 - digits..=0);
            let scaled = || Search { is_double: true, ..search }.run(spans, -ENDLESS..=ENDLESS);
            let found = search.run(spans, 1..=digits);
            if spelling == Spelling::Plain {
                found
            } else {
                found.or_else(below_one).or_else(scaled)
            }
        };
        self.max_digits = fewest(self.max_digits..=self.reach, fits).map_or(self.reach, |(n, _)| n);
    }

    /// Returns whether there is no text at all.
    pub fn is_empty(&self) -> bool {
        self.set.is_empty()
    }

    /// The limit on a mantissa's digits, after it has grown to fit the set.
    pub fn max_digits(&self) -> Option<u32> {
        self.is_bounded().then_some(self.max_digits as u32)
    }

    /// Returns whether some text starts with `prefix`.
    pub fn viable(&self, prefix: &[u8]) -> bool {
        let Some(prefix) = self.parse(prefix) else { return false };
        if self.is_integers {
            return prefix.spelling() == Spelling::Plain;
        }
        if let Some(exponent) = prefix.exponent {
            let stem = prefix.stem();
            return self
                .windows(&prefix, exponent)
                .any(|w| self.scale(&prefix, &stem, w.exponents).is_some());
        }
        if self.is_all {
            return true;
        }
        if prefix.whole.is_empty() {
            return if prefix.is_negative {
                !self.set.negative.is_empty()
            } else {
                !self.is_empty()
            };
        }
        let stem = prefix.stem();
        let search = Search::new(&stem, self.digit_limit(&prefix));
        self.may_be_zero(&prefix, &stem)
            || self.positional(&prefix, search).is_some()
            || self.scientific(&prefix, search, -ENDLESS..=ENDLESS).is_some()
    }

    /// Returns whether `text` is one of the texts.
    pub fn accepts(&self, text: &[u8]) -> bool {
        self.parse(text).is_some_and(|prefix| self.is_member(&prefix))
    }

    pub(crate) fn is_member(&self, prefix: &Prefix) -> bool {
        if !prefix.is_complete() {
            return false;
        } else if self.is_integers {
            return prefix.spelling() == Spelling::Plain;
        }
        if let Some(exponent) = prefix.exponent {
            return self
                .scale(prefix, &prefix.stem(), exponent.value()..=exponent.value())
                .is_some();
        }
        if self.is_all {
            return true;
        }
        let stem = prefix.stem();
        self.may_be_zero(prefix, &stem)
            || self.positional(prefix, Search::new(&stem, prefix.digits())).is_some()
    }

    /// Parses a prefix, and checks the limits and rules that do not depend on its value.
    #[inline]
    pub(crate) fn parse<'a>(&self, text: &'a [u8]) -> Option<Prefix<'a>> {
        let prefix = Prefix::parse(text)?;
        let allows = |exponent: Exponent| {
            (self.is_all || prefix.is_normalised())
                && exponent.digits.len() as i64 <= self.exponent_digits()
        };
        (prefix.least_digits() <= self.max_digits && prefix.exponent.is_none_or(allows))
            .then_some(prefix)
    }

    pub(crate) fn is_bounded(&self) -> bool {
        self.max_digits != ENDLESS
    }

    pub(crate) fn exponent_digits(&self) -> i64 {
        if self.is_bounded() { EXPONENT_DIGITS } else { ENDLESS }
    }

    /// The most digits of a mantissa that a search for a completion has to consider.
    pub(crate) fn digit_limit(&self, prefix: &Prefix) -> i64 {
        self.max_digits.min(prefix.digits() + self.reach)
    }

    /// Past this magnitude, either way, scaling the prefix further changes no bound's or divisor's
    /// verdict.
    fn magnitude_bound(&self, prefix: &Prefix) -> i64 {
        prefix.digits() + 4 * self.reach
    }

    pub(crate) fn may_be_zero(&self, prefix: &Prefix, stem: &Stem) -> bool {
        stem.is_empty()
            && self.set.zero >= prefix.spelling()
            && !(prefix.is_negative && self.set.negative.is_empty())
    }

    /// Finds a nonzero member that continues `prefix` without an exponent, in as many digits as
    /// the search's precision.
    pub(crate) fn positional(&self, prefix: &Prefix, search: Search) -> Option<Found> {
        let side = self.set.side(prefix.is_negative);
        let (digits, magnitude) = (search.precision, prefix.magnitude());
        let below_one =
            |lowest| Search { grain: 1 - digits, ..search }.run(&side.free, lowest..=magnitude);
        if prefix.is_below_one() {
            return below_one(if search.stem.is_empty() { 2 - digits } else { magnitude });
        }
        if prefix.fraction.is_some() {
            return search.run(&side.free, magnitude..=magnitude);
        }
        let from_one = |spans: &[Span]| search.run(spans, magnitude.max(1)..=digits);
        from_one(&side.plain)
            .or_else(|| from_one(&side.free))
            .or_else(|| prefix.whole.is_empty().then(|| below_one(2 - digits)).flatten())
    }

    /// Finds a member that continues an unfinished mantissa and then takes one of `exponents`.
    pub(crate) fn scientific(
        &self,
        prefix: &Prefix,
        search: Search,
        exponents: RangeInclusive<i64>,
    ) -> Option<Found> {
        if !prefix.is_normalised() {
            return None;
        }
        self.scaled(prefix, search, exponents.start() + 1..=exponents.end() + 1)
    }

    /// Finds one of `exponents` that makes a finished mantissa a member.
    pub(crate) fn scale(
        &self,
        prefix: &Prefix,
        stem: &Stem,
        exponents: RangeInclusive<i64>,
    ) -> Option<i64> {
        let (low, high) = exponents.into_inner();
        if stem.is_empty() {
            return Some(low);
        }
        let own = prefix.magnitude();
        let magnitude = match self.scaled(
            prefix,
            Search::new(stem, stem.precision()),
            own + low..=own + high,
        )? {
            Found::Stem(magnitude) => magnitude,
            Found::Value(value) => value.magnitude(),
        };
        Some((magnitude - own).clamp(low, high))
    }

    fn scaled(
        &self,
        prefix: &Prefix,
        search: Search,
        magnitudes: RangeInclusive<i64>,
    ) -> Option<Found> {
        let spans = &self.set.side(prefix.is_negative).free;
        if self.is_bounded() {
            return Search { is_double: true, ..search }.run(spans, magnitudes);
        }
        let bound = self.magnitude_bound(prefix);
        let near = |magnitude: &i64| (*magnitude).clamp(-bound, bound);
        search.run(spans, near(magnitudes.start())..=near(magnitudes.end()))
    }

    /// The ways to finish `exponent` that can differ in outcome, shortest first.
    pub(crate) fn windows(
        &self,
        prefix: &Prefix,
        exponent: Exponent,
    ) -> impl Iterator<Item = Window> {
        let bound = if self.is_bounded() {
            10i64.pow(EXPONENT_DIGITS as u32)
        } else {
            2 * self.magnitude_bound(prefix)
        };
        exponent.windows(self.exponent_digits(), bound)
    }
}

/// The least of `counts` for which `attempt` succeeds, given that larger ones succeed too. Small
/// counts are tried first, since they are the usual answer.
pub(crate) fn fewest<T>(
    counts: RangeInclusive<i64>,
    attempt: impl Fn(i64) -> Option<T>,
) -> Option<(i64, T)> {
    let (mut low, mut high) = counts.into_inner();
    let (mut stride, mut best) = (0, None);
    while low <= high {
        let count = low + stride.min((high - low) / 2);
        match attempt(count) {
            Some(result) => (best, high) = (Some((count, result)), count - 1),
            None => (low, stride) = (count + 1, (2 * stride + 1).min(high)),
        }
    }
    best
}
