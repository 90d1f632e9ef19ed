//! Clauses of a side condition that hold as long as no optional member comes, such as the rivals
//! in a long `oneOf`. They need no search, and a key bears only on those that name it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tokensieve_schema::{Node, Term, UNBOUNDED, Word};

use super::layout::{Layout, Name};
use super::{Key, Progress};
use crate::side::Subject;
use crate::{Result, Solver};

/// With fewer clauses, trying each key on all of them is as quick.
const MANY_CLAUSES: usize = 8;

/// The clauses of one state, beside one plan that meets them all.
pub(crate) struct Clauses {
    layout: Arc<Layout>,
    /// Those that name each key, unless one of them also names a member of the plan.
    naming: FxHashMap<Word, Option<SmallVec<[Term; 2]>>>,
    /// A later key would skip a member of the plan.
    last: Key,
}

impl Solver {
    /// Whether `side` holds if only the required members come, whatever their values.
    pub(super) fn holds_by_default(&mut self, layout: &Layout, side: Term) -> Result<bool> {
        let is_required = |word| layout.names[layout.index[&word] as usize].required;
        let verdict = self.verdict(side, &|leaf| match *leaf {
            Node::Has(word) => Some(is_required(word)),
            Node::Member(word, _) if is_required(word) => None,
            _ => Some(true),
        })?;
        Ok(verdict == Some(true))
    }

    /// The clauses of a long side condition, if neither counts nor unnamed keys have a say.
    pub(crate) fn default_clauses(&mut self, at: &Progress) -> Result<Option<Clauses>> {
        if !matches!(&self.terms[at.side], Node::And(all) if all.len() >= MANY_CLAUSES) {
            return Ok(None);
        }
        let layout = self.layout(at.layout);
        if layout.max != UNBOUNDED || at.count + at.missing < layout.min {
            return Ok(None);
        }
        let Some(plan) = self.plan_members(&layout, at)? else { return Ok(None) };
        let present = self.moves(plan).into_iter().filter(|member| member.value != Term::FALSE);
        let planned: FxHashSet<u32> = present.map(|member| member.key.0).collect();
        if planned.iter().any(|&key| key as usize >= layout.names.len()) {
            return Ok(None);
        }
        let last = planned.iter().copied().filter(|&key| key < layout.ordered).min();
        let mut naming = FxHashMap::<_, Option<SmallVec<_>>>::default();
        for &clause in self.conjuncts(at.side).iter() {
            let leaves = self.leaves(clause)?;
            let keys = leaves.iter().filter_map(|&leaf| layout.named_by(&self.terms[leaf]));
            let is_planned = keys.clone().any(|key| planned.contains(&key.0));
            for key in keys {
                let word = layout.names[key.0 as usize].word;
                match naming.entry(word).or_insert_with(|| Some(SmallVec::new())) {
                    Some(own) if !is_planned => {
                        own.extend((own.last() != Some(&clause)).then_some(clause))
                    }
                    own => *own = None,
                }
            }
        }
        Ok(Some(Clauses { layout, naming, last: Key(last.unwrap_or(u32::MAX)) }))
    }

    /// Values of `key` after which the plan of `clauses` still holds, if some are quickly found.
    pub(crate) fn harmless_value(
        &mut self,
        clauses: Option<&Clauses>,
        key: Key,
    ) -> Result<Option<Term>> {
        let Some(Clauses { layout, naming, .. }) = clauses.filter(|it| key <= it.last) else {
            return Ok(None);
        };
        let Some(&Name { word, value, .. }) = layout.names.get(key.0 as usize) else {
            return Ok(None);
        };
        let own = match naming.get(&word) {
            None => return Ok(self.inhabited(value)?.then_some(value)),
            Some(None) => return Ok(None),
            Some(Some(own)) => {
                if let [only] = own[..] {
                    only
                } else {
                    self.terms.and(own)
                }
            }
        };
        // The branches of a `oneOf` have the same rivals, so they ask the same.
        if let Some(&(part, side)) = self.objects.clauses_after.get(&(own, value, word))
            && self.holds_by_default(layout, side)?
        {
            return Ok(Some(part));
        }
        let mut found = None;
        self.split(value, own, Subject::Name(word), &mut |solver, part, side| {
            solver.objects.clauses_after.insert((own, value, word), (part, side));
            found = solver.holds_by_default(layout, side)?.then_some(part);
            Ok(found.is_some())
        })?;
        Ok(found)
    }
}
