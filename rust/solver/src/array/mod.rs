//! Arrays: what the next item may be.
//!
//! In an array of unique items, the items so far become a term, and the next must not satisfy it.
//! That term grows with each, so a reader may keep to itself those that no completion could need.

mod describe;
mod layout;
mod search;
mod unique;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_schema::{Term, UNBOUNDED};

use crate::side::Subject;
use crate::state::{self, Move, Plan};
use crate::{Branch, ContainerState, Key, Result, Solver};
use layout::Layout;

#[derive(Default)]
pub(crate) struct Store {
    layouts: Vec<Arc<Layout>>,
    /// By alternative and what is stated of it.
    layout_ids: FxHashMap<(Term, Term), u32>,
    /// By progress and the least length.
    searches: FxHashMap<(Progress, u32), Option<Plan>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    layout: u32,
    /// Items so far, counted only as far as a bound or a tuple needs.
    count: u32,
    side: Term,
    /// Holds of the items so far, if they must be unique.
    used: Term,
}

impl Progress {
    fn after_item(self, layout: &Layout, side: Term) -> Self {
        let counts = layout.max != UNBOUNDED || self.count < layout.min.max(layout.uniform_from);
        Self { count: self.count + u32::from(counts), side, ..self }
    }

    /// Whether all further items are alike, so that one is as good as another.
    fn is_uniform(self, layout: &Layout) -> bool {
        self.side == Term::TRUE && self.count as usize >= layout.tuple.len()
    }
}

impl Solver {
    fn array_layout(&self, progress: Progress) -> Arc<Layout> {
        self.arrays.layouts[progress.layout as usize].clone()
    }

    /// The start of an array that satisfies `alternative`, if there is one.
    pub(crate) fn begin_array(
        &mut self,
        alternative: Term,
        stated: Term,
    ) -> Result<Option<Progress>> {
        let id = match self.arrays.layout_ids.get(&(alternative, stated)) {
            Some(&known) => known,
            None => {
                let layout = Arc::new(self.lay_out_array(alternative, stated)?);
                self.arrays.layouts.push(layout);
                let id = self.arrays.layouts.len() as u32 - 1;
                *self.arrays.layout_ids.entry((alternative, stated)).or_insert(id)
            }
        };
        let layout = self.arrays.layouts[id as usize].clone();
        let start = Progress { layout: id, count: 0, side: layout.side, used: Term::FALSE };
        let possible =
            layout.min <= layout.max && self.plan_items(&layout, start, layout.min)?.is_some();
        Ok(possible.then_some(start))
    }

    pub(crate) fn array_closes(&mut self, progress: &Progress) -> Result<bool> {
        let min = self.arrays.layouts[progress.layout as usize].min;
        Ok(progress.count >= min && self.closes(progress.side)?)
    }

    fn next_item(&mut self, layout: &Layout, progress: Progress) -> Term {
        if progress.count >= layout.max {
            return Term::FALSE;
        }
        self.minus(layout.item(progress.count), progress.used)
    }

    pub(crate) fn item_branches(&mut self, progress: Progress) -> Result<Vec<Branch>> {
        let layout = self.array_layout(progress);
        let (item, subject) = (self.next_item(&layout, progress), Subject::Item(progress.count));
        let mut branches = Vec::new();
        self.split(item, progress.side, subject, &mut |solver, value, side| {
            let next = progress.after_item(&layout, side);
            let value = match progress.is_uniform(&layout) {
                true => value,
                false => solver.leaving_enough(&layout, value, next)?,
            };
            if solver.inhabited(value)? {
                branches.push(Branch { value, next: solver.state(state::Progress::Array(next))? });
            }
            Ok(false)
        })?;
        Ok(branches)
    }

    /// The part of `value` after which the array can be finished from `next`. Only a value that
    /// some completion uses can stand in the way, and only if items are unique.
    fn leaving_enough(&mut self, layout: &Layout, mut value: Term, next: Progress) -> Result<Term> {
        let Some(plan) = self.plan_items(layout, next, layout.min)? else { return Ok(Term::FALSE) };
        if layout.unique {
            for needed in self.moves(plan).into_iter().filter(|needed| needed.times == 1) {
                self.charge(2)?;
                let taken = self.using(next, needed.value);
                if self.plan_items(layout, taken, layout.min)?.is_none() {
                    value = self.minus(value, needed.value);
                }
            }
        }
        Ok(value)
    }

    fn using(&mut self, progress: Progress, item: Term) -> Progress {
        Progress { used: self.terms.or(&[progress.used, item]), ..progress }
    }

    pub(crate) fn missing_items(&mut self, progress: Progress) -> Result<Vec<Move>> {
        let layout = self.array_layout(progress);
        if progress.is_uniform(&layout) {
            let (value, times) = (self.next_item(&layout, progress), layout.min - progress.count);
            return Ok(vec![Move { key: Key::default(), value, times }]);
        }
        let plan = self.plan_items(&layout, progress, layout.min)?.unwrap_or_default();
        Ok(self.moves(plan))
    }

    fn array_at(&self, state: ContainerState) -> Option<(&Layout, Progress)> {
        let &state::Progress::Array(progress) = self.progress(state) else { return None };
        Some((&self.arrays.layouts[progress.layout as usize], progress))
    }

    /// Whether the reader must report each item of this array to [`Self::after_unique_item`].
    pub fn is_unique(&self, state: ContainerState) -> bool {
        self.array_at(state).is_some_and(|(layout, _)| layout.unique)
    }

    /// Whether an array's further items all have the same term and no side condition.
    pub fn is_uniform(&self, state: ContainerState) -> bool {
        self.array_at(state).is_some_and(|(layout, progress)| progress.is_uniform(layout))
    }

    /// If an array's further items are all alike, their term and the least and most of them.
    pub fn further_items(&self, state: ContainerState) -> Option<(Term, u32, Option<u32>)> {
        let (layout, progress) = self.array_at(state).filter(|_| self.is_uniform(state))?;
        let most = (layout.max != UNBOUNDED).then(|| layout.max - progress.count);
        Some((layout.rest, layout.min.saturating_sub(progress.count), most))
    }

    /// Whether nothing but a least length is left to meet.
    pub(crate) fn is_plain_array(&self, progress: Progress) -> bool {
        progress.side == Term::TRUE && !self.arrays.layouts[progress.layout as usize].unique
    }

    /// The terms of the items.
    pub(crate) fn item_terms(&self, progress: Progress) -> Vec<Term> {
        let layout = self.array_layout(progress);
        layout.tuple.iter().copied().chain([layout.rest]).collect()
    }

    /// The terms of a run of first items, each of which can have any value whatever the others have.
    pub(crate) fn free_items(&self, progress: Progress) -> Vec<Term> {
        /// So many items with two values each are enough for any count.
        const ENOUGH: u32 = 40;
        let layout = self.array_layout(progress);
        // An optional item after one that has no value would be out of reach.
        let sure =
            if layout.tuple.is_empty() { layout.max } else { layout.min.max(1).min(layout.max) };
        let count = if self.is_plain_array(progress) { sure.min(ENOUGH) } else { 0 };
        (0..count).map(|index| layout.item(index)).collect()
    }
}
