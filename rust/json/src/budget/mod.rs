//! Keeps a text within a token budget.
//!
//! A token is allowed if, after it, a concrete completion fits in the tokens that are left. Far
//! from the limit a quick bound shows that for a whole mask at once. Near it, tokens are sorted
//! into groups with the same completion, and each group's is written and counted.
//!
//! A step that runs short of work leaves out the tokens that it has not shown to fit, and at worst
//! all. The engine then adds the next token of the completion that it already has.

mod bound;
mod complete;
mod count;
mod judge;
mod narrow;
mod prices;
mod route;

use tokensieve_limits::meter;
use tokensieve_regular::Closing;
use tokensieve_solver::Cost;

pub(crate) use prices::TokenPrices;

use crate::mask;
use crate::read::{Reader, State};
use crate::{JsonTables, Result};

/// A completion is written out up to this length even if it cannot fit, to say what it needs.
const REPORTED_BYTES: usize = 1 << 16;
/// No longer completion is ever written.
const MOST_BYTES: usize = 1 << 26;

/// Whether a completion within `bound` certainly takes at most `spare` tokens.
pub(crate) fn is_within(bound: Cost, tables: &JsonTables, spare: u32) -> bool {
    tables.spells_bytewise && !bound.unsure && bound.tokens <= spare.into()
}

/// [`is_within`], but also for an estimate that leaves a wide margin.
fn is_well_within(bound: Cost, tables: &JsonTables, spare: u32) -> bool {
    is_within(
        Cost::of(if bound.unsure { 3 * bound.tokens + 64 } else { bound.tokens }),
        tables,
        spare,
    )
}

fn byte_limit(tables: &JsonTables, spare: u32) -> usize {
    (spare as usize).saturating_mul(tables.vocab().longest()).min(MOST_BYTES)
}

pub(crate) fn closing<'a>(
    reader: &mut Reader<'a, '_>,
    tables: &JsonTables,
    state: State<'a>,
    spare: u32,
) -> Result<Closing> {
    let (limit, bound) = (byte_limit(tables, spare).max(REPORTED_BYTES), reader.bound(&state)?);
    let mut route = || reader.route(tables.vocab(), state, limit);
    // A route that is too long to write within a step, and far past the budget, needs the bound.
    let route = match bound.tokens / 8 > u64::from(spare).max(64) {
        true => meter::rationed(meter::left() as usize / 2, route).unwrap_or(None),
        false => route()?,
    };
    Ok(match route {
        Some(tokens) if tokens.len() <= spare as usize => Closing::Fits(tokens),
        Some(tokens) => Closing::Needs(tokens.len() as u64),
        None => Closing::Needs(bound.tokens.max(u64::from(spare) + 1)),
    })
}

/// Overwrites `mask` with the tokens after which the text closes in `spare - 1` more, and returns
/// whether the budget left any out.
pub(crate) fn fill<'a>(
    reader: &mut Reader<'a, '_>,
    tables: &JsonTables,
    state: State<'a>,
    spare: u32,
    mask: &mut [u32],
) -> Result<bool> {
    let (worst, spare) =
        (mask::fill::<true>(reader, tables, &state, mask)?, spare.saturating_sub(1));
    if is_well_within(worst, tables, spare) && reader.guests_are_roomy(tables, &state, spare)? {
        return Ok(false);
    }
    let reserve = meter::left() / 8;
    let narrowed = leaving(reserve, || narrow::narrow(reader, tables, state, spare, mask))?;
    Ok(narrowed.unwrap_or_else(|| {
        mask.fill(0);
        true
    }))
}

/// The result of `work`, unless it would leave the step less than `reserve`.
fn leaving<T>(reserve: u64, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    let Some(ration) = meter::left().checked_sub(reserve) else { return Ok(None) };
    meter::rationed(usize::try_from(ration).unwrap_or(usize::MAX), || {
        let outcome = work();
        if meter::charge(0).is_ok() { outcome.map(Some) } else { Ok(None) }
    })
}
