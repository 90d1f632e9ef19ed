//! Leaves out the spellings that a reader of doubles would round out of their set.
//!
//! Such a reader keeps a plain integer exact, and takes any other text for the nearest double.
//! Rounding keeps order, so it cannot pass a bound that belongs to the set. It can reach one that
//! does not, and it can change what divides a number.

use crate::decimal::{Cut, DOUBLES, Decimal};
use crate::error::Result;
use crate::lattice::{Lattice, Rule};
use crate::set::{Literal, NumberSet, Side, Spelling};
use crate::span::{Span, Spans};

/// A decimal of this many digits can be told from its double, and an integer equals it.
pub(crate) const SAFE_DIGITS: i64 = 15;
/// Below this magnitude a double has fewer digits.
const LEAST_NORMAL: i64 = -306;
/// A mantissa of fewer digits lies within a double's range.
const RANGE_DIGITS: i64 = 308;
/// Python refuses to read a longer integer.
pub(crate) const READABLE_DIGITS: i64 = 4300;

/// The value that a reader of doubles gets from the number `text`, unless that is infinite.
///
/// ```
/// use tokensieve_numbers::rounded;
///
/// assert_eq!(rounded("0.99999999999999999"), "1");
/// assert_eq!(rounded("9007199254740993"), "9007199254740993");
/// ```
pub fn rounded(text: &str) -> String {
    match text.parse::<f64>() {
        Ok(double) if text.contains(['.', 'e', 'E']) && double.is_finite() => value_of(double),
        _ => text.to_owned(),
    }
}

/// An integer in full, and any other double in the fewest digits that tell it apart.
fn value_of(double: f64) -> String {
    if double.fract() == 0.0 { format!("{double:.0}") } else { format!("{double:e}") }
}

fn double(value: &Decimal) -> f64 {
    format!("{}e{}", value.digits(), value.exponent()).parse().unwrap_or(f64::INFINITY)
}

/// The shortest decimal that rounds to `double`.
fn decimal(double: f64) -> Decimal {
    Literal::read(&format!("{:e}", double.max(0.0))).map_or(Decimal::INFINITY, |it| it.value)
}

/// Which texts there can be.
#[derive(Clone, Copy)]
pub(crate) struct TextBounds {
    pub max_digits: i64,
    /// Whether a number must be finite as a double.
    pub is_bounded: bool,
    /// Whether an integer must have at most [`READABLE_DIGITS`].
    pub is_readable: bool,
}

impl NumberSet {
    /// The members that are still members once they are read, if that is not all of them.
    pub(crate) fn surviving(&self, bounds: TextBounds) -> Result<Option<Self>> {
        let [negative, positive] = [&self.negative, &self.positive].map(|s| self.narrow(s, bounds));
        let (negative, positive) = (negative?, positive?);
        Ok((negative.is_some() || positive.is_some()).then(|| Self {
            negative: negative.unwrap_or_else(|| self.negative.clone()),
            positive: positive.unwrap_or_else(|| self.positive.clone()),
            ..*self
        }))
    }

    fn narrow(&self, side: &Side, bounds: TextBounds) -> Result<Option<Side>> {
        let is_wide = bounds.max_digits >= RANGE_DIGITS;
        let may_underflow = is_wide && self.zero == Spelling::Absent;
        let may_overflow = is_wide && bounds.is_bounded;
        let is_at_risk = |span: &Span| {
            self.is_exposed(&span.start, true)
                || self.is_exposed(&span.end, false)
                || !span.rule.lattices().iter().all(is_robust)
        };
        if !may_underflow && !may_overflow && !side.free.iter().any(is_at_risk) {
            return Ok(None);
        }
        let mut pieces = Vec::new();
        for span in side.free.iter() {
            tokensieve_limits::meter::charge(64)?;
            let (mut start, mut end) =
                (self.inward(&span.start, true), self.inward(&span.end, false));
            if may_underflow {
                start = start.max(Cut::before(decimal(0f64.next_up())));
            }
            if may_overflow {
                end = end.min(DOUBLES[1].clone());
            }
            let kept = Spans::of([Span { start, end, rule: span.rule.clone() }]);
            match safe_grid(&span.rule) {
                None => pieces.extend_from_slice(&kept),
                Some(grid) => pieces.extend(kept.intersect(&grid)?.iter().filter_map(robust_part)),
            }
        }
        let integers = Spans::everywhere(Rule::multiples_of(Decimal::ONE));
        let mut plain = side.plain.union(&side.free.intersect(&integers)?)?;
        if bounds.is_readable && bounds.max_digits > READABLE_DIGITS {
            let end = Cut::before(Decimal::power_of_ten(READABLE_DIGITS));
            plain = plain.intersect(&Spans::between(Cut::START, end))?;
        }
        Side::new(Spans::of(pieces), plain).map(Some)
    }

    /// Whether a number on the inner side of a span's start, or of its end, may round across it.
    fn is_exposed(&self, cut: &Cut, is_start: bool) -> bool {
        let is_kept_exact = self.has_long_integer && cut.value.magnitude() > SAFE_DIGITS;
        cut.value.is_ordinary() && (cut.is_after == is_start || is_kept_exact)
    }

    /// A span's start or end, moved to the nearest double inside if that is needed.
    fn inward(&self, cut: &Cut, is_start: bool) -> Cut {
        if !self.is_exposed(cut, is_start) {
            return cut.clone();
        }
        let nearest = double(&cut.value);
        let Ok(read) = Literal::read(&value_of(nearest)) else { return cut.clone() };
        match (is_start, cut.is_after) {
            (true, false) if read.value >= cut.value => cut.clone(),
            (false, true) if read.value <= cut.value => cut.clone(),
            (true, _) => Cut::before(decimal(nearest.next_up())),
            (false, _) => Cut::after(decimal(nearest.next_down())),
        }
    }
}

/// Whether every member rounds to a member. No double has more decimal places than its text.
fn is_robust(lattice: &Lattice) -> bool {
    lattice.has_all_at(0)
}

/// The numbers whose doubles `rule` judges as it judges them, unless those are all. Past
/// [`SAFE_DIGITS`] it has the integers, of which [`robust_part`] takes what is safe.
fn safe_grid(rule: &Rule) -> Option<Spans> {
    let risky_from = |lattice: &Lattice| match (&lattice.modulus, lattice.excluded.first()) {
        _ if is_robust(lattice) => None,
        (None, least) => least.cloned(),
        (Some(step), _) => Some(Decimal::power_of_ten(SAFE_DIGITS + step.exponent())),
    };
    let top = Decimal::power_of_ten(SAFE_DIGITS - 1);
    let risky = rule.lattices().iter().filter_map(risky_from).min()?.min(top);
    let normal = Cut::before(Decimal::power_of_ten(LEAST_NORMAL - 1));
    let end = Cut::after(decimal(double(&risky).next_down()));
    let has_tiny = rule
        .lattices()
        .iter()
        .any(|l| !is_robust(l) && l.modulus.is_some() && l.grain() < LEAST_NORMAL);
    let fine =
        Span { start: if has_tiny { normal.clone() } else { Cut::START }, end, rule: Rule::DENSE };
    let tiers = (risky.magnitude().max(LEAST_NORMAL)..=SAFE_DIGITS).map(|magnitude| Span {
        start: Cut::before(Decimal::power_of_ten(magnitude - 1).max(risky.clone())),
        end: match magnitude {
            SAFE_DIGITS => Cut::END,
            _ => Cut::before(Decimal::power_of_ten(magnitude)),
        },
        rule: Rule::multiples_of(Decimal::power_of_ten(magnitude - SAFE_DIGITS)),
    });
    Some(Spans::of([fine].into_iter().chain(tiers)))
}

/// A span of a [`safe_grid`], without the long integers unless any of them will do.
fn robust_part(span: &Span) -> Option<Span> {
    let mut span = span.clone();
    if span.is_point() || !span.rule.lattices().iter().any(is_robust) {
        span.end = span.end.min(Cut::before(Decimal::power_of_ten(SAFE_DIGITS)));
    }
    (span.start < span.end).then_some(span)
}
