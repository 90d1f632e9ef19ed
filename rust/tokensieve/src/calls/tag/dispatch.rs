//! Free text in which a trigger starts something constrained.

use indexmap::{IndexMap, IndexSet};
use tokensieve_grammar::Blueprint;

use super::Result;
use crate::calls::parts::{sequence, text, union};

/// More or longer stops than this are not compared with each trigger.
const FEW_STOPS: usize = 64;
const LONG_STOP: usize = 256;

#[derive(Default)]
pub struct Dispatch {
    /// What may follow each trigger.
    branches: IndexMap<String, Vec<Blueprint>>,
    /// Further branches, which bring their own trigger.
    pub whole: Vec<Blueprint>,
    /// What the text never holds, beside the triggers.
    pub excluding: Vec<String>,
    /// Whether more text follows a branch. Otherwise a branch is the end.
    pub repeats: bool,
}

impl Dispatch {
    pub fn add(&mut self, trigger: &str, rest: Blueprint) {
        self.branches.entry(trigger.into()).or_default().push(rest);
    }

    /// The branches in text that holds no trigger.
    pub fn in_text(self) -> Result<Blueprint> {
        let triggers = self.branches.keys().cloned();
        let reserved = IndexSet::<String>::from_iter(triggers.chain(self.excluding));
        let (reserved, mut steps, mut whole) = (Vec::from_iter(reserved), Vec::new(), Vec::new());
        for (trigger, rests) in self.branches {
            // Text that ends at the trigger is a lexeme of its own, so plain text is used if it will do.
            match may_come_early(&trigger, &reserved) {
                true => steps.push(sequence([text(&[trigger], &reserved, None)?, union(rests)?])?),
                false => whole.push(sequence([Blueprint::delimiter(&trigger), union(rests)?])?),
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
