//! The parts that tools and structural tags are both made of. Each one is charged to the meter.

use tokensieve_automata::Expression;
use tokensieve_grammar::Blueprint;
use tokensieve_limits::meter;

use super::Result;
use crate::{Error, FreeText};

/// The operations of making one part, or of keeping one string of free text.
const PART_WORK: usize = 64;

pub fn sequence(parts: impl IntoIterator<Item = Blueprint>) -> Result<Blueprint> {
    Ok(Blueprint::sequence(charged(parts)?)?)
}

pub fn union(parts: impl IntoIterator<Item = Blueprint>) -> Result<Blueprint> {
    Ok(Blueprint::choice(charged(parts)?)?)
}

pub fn intersection(parts: impl IntoIterator<Item = Blueprint>) -> Result<Blueprint> {
    Ok(Blueprint::intersection(&charged(parts)?)?)
}

fn charged(parts: impl IntoIterator<Item = Blueprint>) -> Result<Vec<Blueprint>> {
    let parts = Vec::from_iter(parts);
    meter::charge(PART_WORK * (1 + parts.len()))?;
    Ok(parts)
}

pub fn optional(part: Blueprint) -> Result<Blueprint> {
    Ok(part.repeat(0, Some(1), None)?)
}

/// Just `text`, for which no special token may stand.
pub fn literal(text: &str) -> Blueprint {
    Blueprint::regular(Expression::literal(text))
}

pub fn regex(pattern: &str) -> Result<Blueprint> {
    let expression = Expression::regex(pattern);
    expression.map(Blueprint::regular).map_err(|e| Error::compiling_regular(e.into(), pattern))
}

pub fn text(until: &[String], excluding: &[String], max_tokens: Option<u32>) -> Result<Blueprint> {
    meter::charge(until.iter().chain(excluding).map(|stop| PART_WORK + stop.len() / 4).sum())?;
    Ok(Blueprint::text(FreeText { until: until.into(), excluding: excluding.into(), max_tokens })?)
}
