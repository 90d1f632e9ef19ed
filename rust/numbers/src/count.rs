//! How many values a set can supply to an array whose items must differ.

use tokensieve_limits::meter;

use crate::decimal::{Cut, Decimal, ENDLESS};
use crate::error::Result;
use crate::numerals::Numerals;
use crate::rounding::SAFE_DIGITS;
use crate::set::Spelling;
use crate::span::Span;

/// A span with no end is counted up to this many digits above its start.
const COUNTED_DIGITS: i64 = 10;

impl Numerals {
    /// A number of members, up to `cap`, that differ even as doubles. There may be more.
    pub fn at_least(&self, cap: u64) -> Result<u64> {
        let mut total = u64::from(self.set.zero != Spelling::Absent);
        for side in [&self.set.negative, &self.set.positive] {
            let mut counts = [0, 0];
            for (count, spans, is_plain) in [(0, &side.plain, true), (1, &side.free, false)] {
                for span in spans.iter() {
                    let wanted = cap.saturating_sub(total + counts[count]);
                    counts[count] += members(span, is_plain, wanted)?;
                }
            }
            total += counts[0].max(counts[1]);
        }
        Ok(total.min(cap))
    }

    /// Whether a viable `prefix` surely begins more than `count` values that differ even as doubles.
    pub fn exceeds(&self, prefix: &[u8], count: u32) -> bool {
        let digits = count.max(1).ilog10() + 2;
        prefix.len() as i64 + i64::from(digits) <= SAFE_DIGITS
            && !prefix.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'))
            && self.digit_run(prefix).0 >= digits
    }
}

fn members(span: &Span, is_plain: bool, cap: u64) -> Result<u64> {
    let lattice = &span.rule.lattices()[0];
    if cap == 0 || span.is_point() || is_plain && span.end == Cut::END {
        return Ok(if span.is_point() { cap.min(1) } else { cap });
    }
    let (mut end, mut grain) = (span.end.clone(), -ENDLESS);
    if !is_plain {
        let top = end.value.magnitude().min(span.start.value.magnitude().max(0) + COUNTED_DIGITS);
        (end, grain) = (end.min(Cut::before(Decimal::power_of_ten(top))), top - SAFE_DIGITS);
    }
    if lattice.surely_has(cap, &span.start, &end, grain) {
        return Ok(cap);
    }
    let (mut start, mut count) = (span.start.clone(), 0);
    while count < cap
        && let Some(member) = lattice.first(&start, &end, grain)
    {
        meter::charge(12)?;
        (start, count) = (Cut::after(member), count + 1);
    }
    meter::charge(0)?;
    Ok(count)
}
