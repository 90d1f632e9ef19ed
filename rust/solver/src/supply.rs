//! How many distinct values a term surely has, found without drawing each.

use tokensieve_schema::{Kind, Node, Term};

use crate::inhabit::Proof;
use crate::state::Progress;
use crate::{Result, Solver, TooHard};

/// Containers are looked into this deep.
const MOST_LEVELS: u32 = 3;

impl Solver {
    /// Whether `term` surely has `wanted` values.
    pub(crate) fn supplies(&mut self, term: Term, wanted: u64) -> Result<bool> {
        Ok(self.supply(term, wanted, MOST_LEVELS)? >= wanted)
    }

    /// A number of values of `term`. There may be more, and counting stops at `cap`.
    fn supply(&mut self, term: Term, cap: u64, levels: u32) -> Result<u64> {
        let mut total = 0;
        for kind in Kind::ALL {
            self.charge(1)?;
            let restricted = self.restrict_written(term, kind)?;
            total += match kind {
                _ if restricted == Term::FALSE || total >= cap => 0,
                Kind::Null | Kind::True | Kind::False => 1,
                Kind::Number => match self.numerals_of(restricted)? {
                    Some(id) => self.numerals(id).at_least(cap).map_err(TooHard::because)?,
                    None => 0,
                },
                Kind::String => {
                    let strings = self.strings(restricted)?;
                    let counts = strings.texts.iter().map(|&text| self.text(text).count(cap));
                    counts.max().unwrap_or(0).max(strings.words.len() as u64)
                }
                Kind::Array | Kind::Object if levels == 0 => 0,
                Kind::Array | Kind::Object => self.containers(restricted, kind, cap, levels - 1)?,
            };
        }
        Ok(total.min(cap))
    }

    fn containers(&mut self, restricted: Term, kind: Kind, cap: u64, levels: u32) -> Result<u64> {
        // Going by a proof ends the recursion of a term that contains itself.
        let only = self.terms.add(Node::Kinds(kind.into()));
        let term = self.terms.and(&[only, restricted]);
        let Some(Proof::Container(state)) = self.proof(term)? else { return Ok(0) };
        let parts = match self.progress(state) {
            Progress::Object(progress) => self.free_members(progress),
            Progress::Array(progress) => self.free_items(*progress),
        };
        let mut product = 1u64;
        for part in parts {
            if product < cap {
                product = product.saturating_mul(self.supply(part, cap, levels)?.max(1));
            }
        }
        Ok(product.min(cap))
    }
}
