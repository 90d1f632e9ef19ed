//! Clamps the counters that a short text cannot exhaust.

use tokensieve_limits::deep;
use tokensieve_limits::meter::charge;

use super::store::Memo;
use super::term::{LOOK_UP, Node, Term, Terms};
use crate::error::Result;
use crate::syntax::Count;

/// Clamped terms, by the original and the number of characters.
pub(super) type Clamped = Memo<(Term, u32), Term>;

impl Terms {
    /// A term that treats every text of at most `chars` characters as the plain `term` does.
    pub fn clamp(&mut self, mut term: Term, chars: u32, known: &mut Clamped) -> Result<Term> {
        let mut walked = Vec::new();
        let mut clamped = loop {
            if !self.info(term).counted {
                break term;
            }
            charge(LOOK_UP)?;
            if let Some(&clamped) = known.get(&(term, chars)) {
                break clamped;
            }
            walked.push(term);
            term = self.split(term).1;
        };
        for term in walked.into_iter().rev() {
            let head = deep(|| self.clamp_item(self.split(term).0, chars, known))?;
            clamped = self.cat(head, clamped);
            charge(10)?;
            known.insert((term, chars), clamped);
        }
        Ok(clamped)
    }

    fn clamp_item(&mut self, term: Term, chars: u32, known: &mut Clamped) -> Result<Term> {
        Ok(match self.node(term) {
            Node::Repeat(body, count) => {
                // This many rounds cannot all finish within `chars`.
                let beyond = u64::from(chars) / self.info(body).min.max(1) + 1;
                let max = if count.max >= beyond { Count::UNBOUNDED } else { count.max };
                let body = self.clamp(body, chars, known)?;
                self.repeat(body, Count { min: count.min.min(beyond), max })
            }
            Node::Or(list) => {
                let items = self.map(list, |terms, item| terms.clamp(item, chars, known))?;
                self.union(items)
            }
            Node::Cat(..) => self.clamp(term, chars, known)?,
            _ => term,
        })
    }
}
