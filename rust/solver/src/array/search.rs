//! Finds items that finish an array within its side condition, its counts and uniqueness.
//!
//! In a plan for unique items, a move made once has a term with a single value, and a repeated
//! move has a term with values to spare, unless all items are alike.

use tokensieve_limits::deep;
use tokensieve_schema::{Node, Term, UNBOUNDED};

use super::Progress;
use super::layout::Layout;
use crate::side::Subject;
use crate::state::{Move, Plan};
use crate::{Key, Result, Solver};

/// A `minContains` above this is planned in one go, not item by item.
const FEW_MATCHES: u32 = 8;

fn items(value: Term, times: u32) -> Move {
    Move { key: Key::default(), value, times }
}

impl Solver {
    /// Items that bring the array to at least `min` and let it close.
    pub(super) fn plan_items(
        &mut self,
        layout: &Layout,
        at: Progress,
        min: u32,
    ) -> Result<Option<Plan>> {
        if at.count >= min && self.closes(at.side)? {
            return Ok(Some(Plan::default()));
        }
        if at.side == Term::FALSE {
            return Ok(None);
        }
        if let Some(&known) = self.arrays.searches.get(&(at, min)) {
            return Ok(known);
        }
        // Most of this stands for the stack that one level of the search takes.
        self.charge(192)?;
        let assumptions = self.proofs.assumptions;
        let item = self.next_item(layout, at);
        let found = if at.is_uniform(layout) {
            self.plan_uniform(layout, item, min - at.count)?
        } else if let Node::Contains { value, min: least, max: most } = self.terms[at.side]
            && least > FEW_MATCHES
            && !layout.unique
            && at.count as usize >= layout.tuple.len()
        {
            let length = least.max(min.saturating_sub(at.count));
            let fits = layout.max == UNBOUNDED || length <= layout.max - at.count;
            if fits && least <= most { self.plan_matches(item, value, most, length)? } else { None }
        } else {
            // Each unique item is tried with every plan after it, so one that settles all is first.
            let passes: &[bool] = if layout.unique { &[true, false] } else { &[false] };
            let mut found = None;
            for &must_settle in passes {
                let subject = Subject::Item(at.count);
                let is_found = self.split(item, at.side, subject, &mut |solver, value, side| {
                    if !must_settle || side == Term::TRUE {
                        found = deep(|| solver.plan_after(layout, at, min, value, side))?;
                    }
                    Ok(found.is_some())
                })?;
                if is_found {
                    break;
                }
            }
            found
        };
        if found.is_some() || self.proofs.assumptions == assumptions {
            // A plan found meanwhile, further down, is part of a proof; this one may lean on that proof.
            return Ok(*self.arrays.searches.entry((at, min)).or_insert(found));
        }
        Ok(found)
    }

    fn plan_uniform(
        &mut self,
        layout: &Layout,
        mut item: Term,
        times: u32,
    ) -> Result<Option<Plan>> {
        let spare = u64::from(layout.side != Term::TRUE || !layout.tuple.is_empty());
        if !layout.unique || (times > 1 && self.supplies(item, u64::from(times) + spare)?) {
            let inhabited = self.inhabited(item)?;
            return Ok(inhabited.then(|| self.prepend(items(item, times), Plan::default())));
        }
        let mut plan = Plan::default();
        for _ in 0..times {
            let Some(value) = self.singleton(item)? else { return Ok(None) };
            plan = self.prepend(items(value, 1), plan);
            item = self.minus(item, value);
        }
        Ok(Some(plan))
    }

    /// `length` of `item`, of which as many as `most` allows satisfy `test`.
    fn plan_matches(
        &mut self,
        item: Term,
        test: Term,
        most: u32,
        length: u32,
    ) -> Result<Option<Plan>> {
        let (matching, other) = (self.terms.and(&[item, test]), self.minus(item, test));
        let (matches, padding) = (length.min(most), length.saturating_sub(most));

        if !self.inhabited(matching)? || (padding > 0 && !self.inhabited(other)?) {
            return Ok(None);
        }
        let rest = match padding {
            0 => Plan::default(),
            _ => self.prepend(items(other, padding), Plan::default()),
        };
        Ok(Some(self.prepend(items(matching, matches), rest)))
    }

    /// A plan whose first item satisfies `value`, which leaves `side`.
    fn plan_after(
        &mut self,
        layout: &Layout,
        at: Progress,
        min: u32,
        mut value: Term,
        side: Term,
    ) -> Result<Option<Plan>> {
        let changes_nothing = side == at.side && at.count >= layout.uniform_from;
        if changes_nothing && at.count >= min {
            return Ok(None);
        }
        if changes_nothing && !layout.unique {
            // Such items can pad any completion to the least length.
            let Some(rest) = self.plan_items(layout, at, 0)? else { return Ok(None) };
            let length =
                self.moves(rest).iter().fold(at.count, |sum, m| sum.saturating_add(m.times));
            let padded = (length < min).then(|| self.prepend(items(value, min - length), rest));
            return Ok(padded.or(Some(rest)));
        }
        let next = at.after_item(layout, side);
        let Some(rest) = self.plan_items(layout, next, min)? else { return Ok(None) };
        if !layout.unique {
            return Ok(Some(self.prepend(items(value, 1), rest)));
        }
        while let Some(first) = self.singleton(value)? {
            let taken = self.using(next, first);
            if let Some(rest) = self.plan_items(layout, taken, min)? {
                return Ok(Some(self.prepend(items(first, 1), rest)));
            }
            value = self.minus(value, first);
        }
        Ok(None)
    }
}
