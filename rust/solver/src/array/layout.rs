//! One alternative of an array, merged into a tuple, a term for the other items, and counts.

use rustc_hash::FxHashSet;
use tokensieve_schema::{Kind, Node, Term, UNBOUNDED};

use crate::stated::Relevance;
use crate::{Result, Solver};

pub(super) struct Layout {
    pub tuple: Vec<Term>,
    pub rest: Term,
    pub min: u32,
    pub max: u32,
    pub unique: bool,
    /// From this index on, neither the tuple nor the side condition tells items apart.
    pub uniform_from: u32,
    pub side: Term,
}

impl Layout {
    pub fn item(&self, index: u32) -> Term {
        self.tuple.get(index as usize).copied().unwrap_or(self.rest)
    }
}

impl Solver {
    pub(super) fn lay_out_array(&mut self, alternative: Term, stated: Term) -> Result<Layout> {
        let (mut min, mut max) = (0, if self.options.spells(",") { UNBOUNDED } else { 1 });
        let (mut tuple, mut tails, mut side) = (Vec::<Vec<Term>>::new(), Vec::new(), Vec::new());
        for &conjunct in self.conjuncts(alternative).iter() {
            tuple.resize(
                tuple.len().max(match self.terms[conjunct] {
                    Node::Item(index, _) => index as usize + 1,
                    Node::Items { from, .. } => from as usize,
                    _ => 0,
                }),
                Vec::new(),
            );
            match self.terms[conjunct] {
                Node::Item(index, value) => tuple[index as usize].push(value),
                Node::Items { from, value } => tails.push((from as usize, value)),
                Node::ItemCount { min: low, max: high } => {
                    (min, max) = (min.max(low), max.min(high))
                }
                _ => side.push(conjunct),
            }
        }
        self.charge(16 + side.len() + (tuple.len() + 1) * (tails.len() + 2))?;
        tuple.push(Vec::new());
        for (from, value) in tails {
            tuple[from..].iter_mut().for_each(|values| values.push(value));
        }
        let merged = tuple.iter().map(|values| self.charge(1).map(|()| self.terms.and(values)));
        let mut tuple = merged.collect::<Result<Vec<Term>>>()?;
        if stated != Term::TRUE {
            self.state_items(&mut tuple, alternative, stated)?;
        }
        let rest = tuple.pop().unwrap_or(Term::TRUE);

        // Uniqueness is enforced wherever it could be needed, and a duplicate is never relied on.
        let side = self.terms.and(&side);
        let unique = self.may_need_unique(side)?;
        let mut uniform_from = tuple.len() as u32;
        let side = self.rewrite(side, &mut |solver, leaf| {
            match solver.terms[leaf] {
                Node::Unique => return Ok(Term::TRUE),
                Node::Contains { min, max, .. } if min > max => return Ok(Term::FALSE),
                Node::Item(index, _) => uniform_from = uniform_from.max(index + 1),
                Node::Items { from, .. } => uniform_from = uniform_from.max(from),
                _ => {}
            }
            Ok(leaf)
        })?;
        Ok(Layout { tuple, rest, min, max, unique, uniform_from, side })
    }

    /// Puts what is stated of each item beside its term. The last term is that of all further items.
    fn state_items(
        &mut self,
        items: &mut Vec<Term>,
        alternative: Term,
        stated: Term,
    ) -> Result<()> {
        let statement =
            self.statement(stated, alternative, Kind::Array, &mut |_, _, _| Ok(false))?;
        let mut spans = Vec::new();
        for (assertion, relevance) in statement.assertions {
            spans.push(match self.terms[assertion] {
                Node::Item(index, value) => (index, index + 1, (value, relevance)),
                Node::Items { from, value } => (from, UNBOUNDED, (value, relevance)),
                Node::Contains { value, .. } => (0, UNBOUNDED, (value, Relevance::Tested)),
                _ => continue,
            });
        }
        let ends = spans.iter().map(|&(from, to, _)| if to == UNBOUNDED { from } else { to });
        let length = items.len().max(ends.max().unwrap_or(0) as usize + 1);
        items.resize(length, items[items.len() - 1]);
        let mut stated = vec![Vec::new(); length];
        for (from, to, term) in spans {
            let covered = &mut stated[from as usize..length.min(to as usize)];
            self.charge(4 * covered.len())?;
            covered.iter_mut().for_each(|terms| terms.push(term));
        }
        for (item, stated) in items.iter_mut().zip(stated) {
            *item = self.with_stated(*item, &stated)?;
        }
        Ok(())
    }

    /// Whether `Unique` occurs in `term` under an even number of negations.
    fn may_need_unique(&mut self, term: Term) -> Result<bool> {
        let (mut pending, mut seen) = (vec![(term, true)], FxHashSet::default());
        while let Some((term, positive)) = pending.pop() {
            self.charge(1)?;
            match &self.terms[term] {
                Node::Unique if positive => return Ok(true),
                Node::Not(inner) => pending.push((*inner, !positive)),
                Node::And(all) | Node::Or(all) if seen.insert((term, positive)) => {
                    pending.extend(all.iter().map(|&operand| (operand, positive)));
                }
                Node::One(all) if seen.insert((term, true)) => {
                    pending.extend(
                        all.iter().flat_map(|&operand| [(operand, true), (operand, false)]),
                    );
                }
                _ => {}
            }
        }
        Ok(false)
    }
}
