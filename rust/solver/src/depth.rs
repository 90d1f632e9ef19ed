//! Keeps a text within [`crate::Options::max_depth`], at no cost to those that stay well above it.

use tokensieve_schema::{Kind, Term};

use crate::{Result, Solver};

/// The limit joins a container's term once no more than this many levels are left.
const LOOKAHEAD: u32 = 24;

impl Solver {
    /// The term for a container of `term` that opens inside `depth` others.
    #[inline]
    pub fn at_depth(&mut self, term: Term, kind: Kind, depth: u32) -> Result<Term> {
        match self.options.max_depth.and_then(|most| most.checked_sub(depth)) {
            Some(levels @ 1..=LOOKAHEAD) => self.within_levels(term, kind, levels),
            _ => Ok(term),
        }
    }

    #[cold]
    fn within_levels(&mut self, term: Term, kind: Kind, levels: u32) -> Result<Term> {
        let shallow = self.terms.shallow(levels);
        let limited = self.terms.and(&[term, shallow]);
        // What came before counts on a value of this kind, so it stays even if it must be deeper.
        Ok(if self.opening(limited)?.kinds.contains(kind) { limited } else { term })
    }
}
