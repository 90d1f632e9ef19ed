//! The parts that tools and structural tags are both made of. Each one is charged to the meter.

use indexmap::{IndexMap, IndexSet};
use tokensieve_automata::Expression;
use tokensieve_grammar::Blueprint;
use tokensieve_limits::meter;

use super::Result;
use crate::{Error, FreeText, Token};

/// The operations of making one part, or of keeping one string of free text.
const PART_WORK: usize = 64;
/// More or longer stops than this are not compared with each trigger.
const FEW_STOPS: usize = 64;
const LONG_STOP: usize = 256;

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

/// A delimiter by its text, or a special token by its id.
pub fn marker(marker: &Token) -> Blueprint {
    match marker {
        Token::Name(text) => Blueprint::delimiter(text),
        Token::Id(_) => Blueprint::token(marker.clone()),
    }
}

/// Free text in which a trigger starts something constrained.
#[derive(Default)]
pub struct Dispatch {
    /// What may follow each trigger.
    pub branches: IndexMap<Token, Vec<Blueprint>>,
    /// Further branches, which bring their own trigger.
    pub whole: Vec<Blueprint>,
    /// What the text never holds, beside the triggers.
    pub excluding: Vec<String>,
    /// Whether more text follows a branch. Otherwise a branch is the end.
    pub repeats: bool,
}

impl Dispatch {
    pub fn add(&mut self, trigger: Token, rest: Blueprint) {
        self.branches.entry(trigger).or_default().push(rest);
    }

    /// The branches in text that holds no trigger.
    pub fn in_text(self) -> Result<Blueprint> {
        let triggers = self.branches.keys().filter_map(text_of);
        let reserved = IndexSet::<String>::from_iter(triggers.chain(self.excluding.clone()));
        let (reserved, mut steps, mut whole) = (Vec::from_iter(reserved), Vec::new(), Vec::new());
        for (trigger, rests) in self.branches {
            // Text that ends at the trigger is a lexeme of its own, so plain text is used if it will do.
            match text_of(&trigger).filter(|trigger| may_come_early(trigger, &reserved)) {
                Some(until) => {
                    steps.push(sequence([text(&[until], &reserved, None)?, union(rests)?])?)
                }
                None => whole.push(sequence([marker(&trigger), union(rests)?])?),
            }
        }
        whole.extend(self.whole);
        interrupted(text(&[], &reserved, None)?, steps, whole, self.repeats)
    }
}

/// Whether one of `stops` could end inside `trigger`, after a text that holds none.
fn may_come_early(trigger: &str, stops: &[String]) -> bool {
    let early = &trigger[..trigger.char_indices().next_back().map_or(0, |last| last.0)];
    let overlaps = |stop: &String| stop.char_indices().any(|at| early.starts_with(&stop[at.0..]));
    stops.len() > FEW_STOPS
        || stops.iter().any(|stop| stop.len() > LONG_STOP || early.contains(stop) || overlaps(stop))
}

/// `plain` text, with `branches` between its runs. `steps` are runs that bring their own branch.
fn interrupted(
    plain: Blueprint,
    mut steps: Vec<Blueprint>,
    branches: Vec<Blueprint>,
    repeats: bool,
) -> Result<Blueprint> {
    if !branches.is_empty() {
        steps.push(sequence([plain.clone(), union(branches)?])?);
    }
    match (steps.is_empty(), repeats) {
        (true, _) => Ok(plain),
        (_, true) => sequence([union(steps)?.repeat(0, None, None)?, plain]),
        (_, false) => union([union(steps)?, plain]),
    }
}

/// The text of a marker. Free text never holds one that is given by id.
pub fn text_of(marker: &Token) -> Option<String> {
    if let Token::Name(text) = marker { Some(text.clone()) } else { None }
}
