//! Finds members that finish an object within its side condition and its counts.
//!
//! The search decides one name at a time, absent before present, and then adds unnamed keys.
//! What is left to decide is all in the side condition, so results are shared between states.

use tokensieve_limits::deep;
use tokensieve_schema::{Term, UNBOUNDED};

use super::layout::{Layout, Region};
use super::{Key, Progress};
use crate::state::{Move, Plan};
use crate::{Result, Solver};

/// What the optional members still to be chosen must achieve.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Goal {
    layout: u32,
    side: Term,
    /// At least this many must come.
    need: u32,
    /// At most this many may come.
    room: u32,
    /// How many optional names are undecided and can have a value; zero if none is needed.
    spare: u32,
}

impl Goal {
    fn after_member(self, side: Term) -> Self {
        let need = self.need.saturating_sub(1);
        let room = if self.room == UNBOUNDED { self.room } else { self.room - 1 };
        Self { side, need, room, spare: if need == 0 { 0 } else { self.spare }, ..self }
    }
}

impl Solver {
    /// The decisions that the side condition needs. A move whose value is false leaves its key out.
    pub(super) fn plan_members(
        &mut self,
        layout: &Layout,
        progress: &Progress,
    ) -> Result<Option<Plan>> {
        let certain = progress.count.saturating_add(progress.missing);
        if certain.max(layout.min) > layout.max {
            return Ok(None);
        }
        let need = layout.min.saturating_sub(certain);
        let room = if layout.max == UNBOUNDED { UNBOUNDED } else { layout.max - certain };
        let mut spare = 0;
        if need > 0 {
            self.charge(layout.names.len())?;
            for index in progress.open_names(layout) {
                let name = &layout.names[index as usize];
                spare += u32::from(!name.required && self.inhabited(name.value)?);
            }
        }
        self.search(
            layout,
            Goal { layout: progress.layout, side: progress.side, need, room, spare },
        )
    }

    fn search(&mut self, layout: &Layout, goal: Goal) -> Result<Option<Plan>> {
        match goal.side {
            Term::FALSE => return Ok(None),
            Term::TRUE => {
                let mut short = goal.need.saturating_sub(goal.spare);
                for region in &layout.regions {
                    short -= self.capacity(region, short)?;
                }
                return Ok((short == 0).then(Plan::default));
            }
            _ => {}
        }
        if let Some(&known) = self.objects.searches.get(&goal) {
            return Ok(known);
        }
        self.charge(32)?;
        if goal.need == 0 && self.holds_by_default(layout, goal.side)? {
            return Ok(*self.objects.searches.entry(goal).or_insert(Some(Plan::default())));
        }
        let assumptions = self.proofs.assumptions;
        let found = deep(|| match self.choose(layout, goal)? {
            Some(key) => self.decide(layout, goal, key),
            None => self.add_unnamed(layout, goal),
        })?;
        if found.is_some() || self.proofs.assumptions == assumptions {
            // A plan found meanwhile, further down, is part of a proof; this one may lean on that proof.
            return Ok(*self.objects.searches.entry(goal).or_insert(found));
        }
        Ok(found)
    }

    /// How many members, up to `most`, a region can supply.
    pub(super) fn capacity(&mut self, region: &Region, most: u32) -> Result<u32> {
        if most == 0 || !self.inhabited(region.value)? {
            return Ok(0);
        }
        self.charge(4 * region.texts.len())?;
        let counts = region.texts.iter().map(|&text| self.text(text).count(most.into()));
        Ok(counts.max().unwrap_or(0) as u32)
    }

    /// The name to decide next: best one from a clause that does not hold yet.
    fn choose(&mut self, layout: &Layout, goal: Goal) -> Result<Option<Key>> {
        let mut clauses = vec![goal.side];
        for &clause in self.conjuncts(goal.side).iter() {
            if !self.closes(clause)? {
                clauses.insert(0, clause);
                break;
            }
        }
        for clause in clauses {
            let leaves = self.leaves(clause)?;
            let mut keys = leaves.iter().filter_map(|&leaf| layout.named_by(&self.terms[leaf]));
            let required = keys.clone().find(|key| layout.names[key.0 as usize].required);
            if let Some(key) = required.or_else(|| keys.next()) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    fn decide(&mut self, layout: &Layout, mut goal: Goal, key: Key) -> Result<Option<Plan>> {
        let name = &layout.names[key.0 as usize];
        if name.required {
            return self.add(layout, goal, key, &|side| Some(Goal { side, ..goal }));
        }
        if goal.spare > 0 && self.inhabited(name.value)? {
            goal.spare -= 1;
        }
        let side = self.without(goal.side, |word| word == name.word)?;
        if let Some(rest) = self.search(layout, Goal { side, ..goal })? {
            return Ok(Some(self.prepend(Move { key, value: Term::FALSE, times: 1 }, rest)));
        }
        self.add(layout, goal, key, &|side| (goal.room > 0).then(|| goal.after_member(side)))
    }

    fn add_unnamed(&mut self, layout: &Layout, goal: Goal) -> Result<Option<Plan>> {
        let short = goal.need > goal.spare;
        if !short && self.closes(goal.side)? {
            return Ok(Some(Plan::default()));
        }
        let next =
            |side| (goal.room > 0 && (short || side != goal.side)).then(|| goal.after_member(side));
        for region in 0..layout.regions.len() {
            let found = self.add(layout, goal, Key((layout.names.len() + region) as u32), &next)?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Tries each kind of value for `key`; `next` gives the goal after it, if that is worth trying.
    fn add(
        &mut self,
        layout: &Layout,
        goal: Goal,
        key: Key,
        next: &dyn Fn(Term) -> Option<Goal>,
    ) -> Result<Option<Plan>> {
        let (subject, value) = layout.subject(key);
        let mut found = None;
        self.split(value, goal.side, subject, &mut |solver, value, side| {
            if let Some(goal) = next(side)
                && let Some(rest) = solver.search(layout, goal)?
            {
                found = Some(solver.prepend(Move { key, value, times: 1 }, rest));
            }
            Ok(found.is_some())
        })?;
        Ok(found)
    }
}
