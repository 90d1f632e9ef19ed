//! Side conditions: the part of a container's term that is not a plain conjunction.
//!
//! A side condition is kept as a formula and simplified as members or items arrive, so it is
//! never expanded into a normal form. Each value is split only by the tests that are made of it.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_limits::deep;
use tokensieve_schema::{Node, Term, UNBOUNDED, Word};

use crate::{Result, Solver};

/// Whether each side condition holds if nothing more is added.
pub(crate) type Memo = FxHashMap<Term, bool>;

/// Whose value comes next.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Name(Word),
    /// An unnamed key, by the term of its region.
    Region(Term),
    Item(u32),
}

impl Subject {
    /// The term that an assertion tests this subject's value with.
    fn test(self, leaf: &Node) -> Option<Term> {
        match (self, leaf) {
            (Self::Name(name), &Node::Member(key, value)) if key == name => Some(value),
            (Self::Region(region), &Node::Members { keys, value, .. }) if keys == region => {
                Some(value)
            }
            (Self::Item(at), &Node::Item(index, value)) if index == at => Some(value),
            (Self::Item(at), &Node::Items { from, value }) if from <= at => Some(value),
            (Self::Item(_), &Node::Contains { value, .. }) => Some(value),
            _ => None,
        }
    }
}

/// Takes a term for the value and the side condition after it; returns whether to stop.
pub(crate) type Visit<'v> = &'v mut dyn FnMut(&mut Solver, Term, Term) -> Result<bool>;

type Known<'k> = &'k dyn Fn(&Node) -> Option<bool>;

type Replace<'r> = &'r mut dyn FnMut(&mut Solver, Term) -> Result<Term>;

impl Solver {
    /// The distinct assertions of a restricted term, in order.
    pub(crate) fn leaves(&mut self, term: Term) -> Result<Vec<Term>> {
        let (mut leaves, mut pending) = (Vec::new(), vec![term]);
        let (mut seen, mut visits) = (FxHashSet::default(), 0);
        while let Some(next) = pending.pop() {
            visits += 1;
            match &self.terms[next] {
                Node::True | Node::False => {}
                _ if next != term && !seen.insert(next) => {}
                Node::Not(inner) | Node::Aside(inner) => pending.push(*inner),
                Node::And(all) | Node::Or(all) | Node::One(all) => pending.extend(all.iter().rev()),
                _ => leaves.push(next),
            }
        }
        self.charge(seen.len() + visits / 2)?;
        Ok(leaves)
    }

    /// A restricted term with each assertion replaced, simplified.
    pub(crate) fn rewrite(&mut self, term: Term, replace: Replace) -> Result<Term> {
        self.rewrite_shared(term, replace, &mut FxHashMap::default())
    }

    fn rewrite_shared(
        &mut self,
        term: Term,
        replace: Replace,
        done: &mut FxHashMap<Term, Term>,
    ) -> Result<Term> {
        let (operands, decisive) = match &self.terms[term] {
            Node::True | Node::False => return Ok(term),
            &Node::Aside(inner) => return deep(|| self.rewrite_shared(inner, replace, done)),
            &Node::Not(inner) => {
                let inner = self.rewrite_shared(inner, replace, done)?;
                return Ok(self.terms.not(inner));
            }
            Node::And(operands) => (operands.clone(), Some(Term::FALSE)),
            Node::Or(operands) => (operands.clone(), Some(Term::TRUE)),
            Node::One(operands) => (operands.clone(), None),
            _ => return replace(self, term),
        };
        if let Some(&known) = done.get(&term) {
            return Ok(known);
        }
        let mut parts = Vec::with_capacity(operands.len());
        deep(|| {
            for &operand in operands.iter() {
                parts.push(self.rewrite_shared(operand, replace, done)?);
                if parts.last().copied() == decisive {
                    break;
                }
            }
            self.charge(4 + parts.len())
        })?;
        let rewritten = match decisive {
            _ if parts == *operands => term,
            Some(Term::FALSE) => self.terms.and(&parts),
            Some(_) => self.terms.or(&parts),
            None => self.terms.one(&parts),
        };
        done.insert(term, rewritten);
        Ok(rewritten)
    }

    /// Whether a side condition holds if the container ends here.
    pub(crate) fn closes(&mut self, side: Term) -> Result<bool> {
        if side == Term::TRUE {
            return Ok(true);
        }
        if let Some(&known) = self.sides.get(&side) {
            return Ok(known);
        }
        let is_unmet = |leaf: &Node| matches!(leaf, Node::Has(_) | Node::Contains { min: 1.., .. });
        let holds = self.verdict(side, &|leaf| Some(!is_unmet(leaf)))? == Some(true);
        self.sides.insert(side, holds);
        Ok(holds)
    }

    /// The value of a restricted term, if the values known for its assertions decide it.
    pub(crate) fn verdict(&mut self, term: Term, known: Known) -> Result<Option<bool>> {
        let mut visits = 0;
        let verdict = self.verdict_shared(term, known, &mut FxHashMap::default(), &mut visits);
        self.charge(visits)?;
        Ok(verdict)
    }

    fn verdict_shared(
        &self,
        term: Term,
        known: Known,
        done: &mut FxHashMap<Term, Option<bool>>,
        visits: &mut usize,
    ) -> Option<bool> {
        *visits += 1;
        let node = &self.terms[term];
        let operands = match node {
            Node::True | Node::False => return Some(term == Term::TRUE),
            &Node::Aside(inner) => return deep(|| self.verdict_shared(inner, known, done, visits)),
            &Node::Not(inner) => {
                return self.verdict_shared(inner, known, done, visits).map(|v| !v);
            }
            Node::And(operands) | Node::Or(operands) | Node::One(operands) => operands,
            leaf => return known(leaf),
        };
        if let Some(&verdict) = done.get(&term) {
            return verdict;
        }
        let verdict = deep(|| {
            let (mut holding, mut is_open) = (0, false);
            for &operand in operands.iter() {
                match (node, self.verdict_shared(operand, known, done, visits)) {
                    (Node::And(_), Some(false)) => return Some(false),
                    (Node::Or(_), Some(true)) => return Some(true),
                    (Node::One(_), Some(true)) if holding > 0 => return Some(false),
                    (_, Some(holds)) => holding += usize::from(holds),
                    (_, None) => is_open = true,
                }
            }
            (!is_open).then_some(matches!(node, Node::And(_)) || holding == 1)
        });
        done.insert(term, verdict);
        verdict
    }

    /// A side condition, given that the keys for which `absent` holds will not come.
    pub(crate) fn without(&mut self, side: Term, absent: impl Fn(Word) -> bool) -> Result<Term> {
        self.rewrite(side, &mut |solver, leaf| {
            Ok(match solver.terms[leaf] {
                Node::Has(key) if absent(key) => Term::FALSE,
                Node::Member(key, _) if absent(key) => Term::TRUE,
                _ => leaf,
            })
        })
    }

    /// Visits disjoint, inhabited parts of `value`, each with what is left of `side` once the
    /// subject has a value from that part. Returns whether the visitor stopped.
    pub(crate) fn split(
        &mut self,
        value: Term,
        mut side: Term,
        subject: Subject,
        visit: Visit,
    ) -> Result<bool> {
        if !self.inhabited(value)? {
            return Ok(false);
        }
        if side == Term::TRUE {
            return visit(self, value, side);
        }
        if let Subject::Name(name) = subject {
            let has = self.terms.add(Node::Has(name));
            side =
                self.rewrite(side, &mut |_, leaf| Ok(if leaf == has { Term::TRUE } else { leaf }))?;
        }
        self.split_further(value, value, side, subject, &FxHashSet::default(), visit)
    }

    /// `narrowest` is the last term that the value was found to satisfy.
    fn split_further(
        &mut self,
        value: Term,
        narrowest: Term,
        mut side: Term,
        subject: Subject,
        decided: &FxHashSet<Term>,
        visit: Visit,
    ) -> Result<bool> {
        self.charge(4 + decided.len() / 8)?;
        let mut decided = decided.clone();
        let mut failed = FxHashSet::default();
        for test in self.tests(side, subject, &decided)? {
            if self.disjoint(narrowest, test)? {
                failed.insert(test);
            }
        }
        if !failed.is_empty() {
            side =
                self.after_tests(side, subject, &|test| failed.contains(&test).then_some(false))?;
            decided.extend(failed);
        }

        let mut value = value;
        while side != Term::FALSE {
            let Some(&test) = self.tests(side, subject, &decided)?.first() else {
                return visit(self, value, side);
            };
            decided.insert(test);
            self.charge(4)?;
            let passed = self.after_tests(side, subject, &|t| (t == test).then_some(true))?;
            let passing = self.terms.and(&[value, test]);
            if passed != Term::FALSE
                && self.inhabited(passing)?
                && deep(|| self.split_further(passing, test, passed, subject, &decided, visit))?
            {
                return Ok(true);
            }
            side = self.after_tests(side, subject, &|t| (t == test).then_some(false))?;
            value = self.minus(value, test);
            if side != Term::FALSE && !self.inhabited(value)? {
                break;
            }
        }
        Ok(false)
    }

    fn tests(
        &mut self,
        side: Term,
        subject: Subject,
        decided: &FxHashSet<Term>,
    ) -> Result<Vec<Term>> {
        let tests =
            self.leaves(side)?.into_iter().filter_map(|leaf| subject.test(&self.terms[leaf]));
        Ok(tests.filter(|test| !decided.contains(test)).collect())
    }

    fn after_tests(
        &mut self,
        side: Term,
        subject: Subject,
        verdict: &dyn Fn(Term) -> Option<bool>,
    ) -> Result<Term> {
        self.rewrite(side, &mut |solver, leaf| {
            let node = &solver.terms[leaf];
            let Some(passed) = subject.test(node).and_then(verdict) else { return Ok(leaf) };
            Ok(match *node {
                Node::Contains { .. } if !passed => leaf,
                Node::Contains { max: 0, .. } => Term::FALSE,
                Node::Contains { value, min, max } => {
                    let max = if max == UNBOUNDED { max } else { max - 1 };
                    solver.terms.add(Node::Contains { value, min: min.saturating_sub(1), max })
                }
                Node::Members { .. } | Node::Items { .. } if passed => leaf,
                _ => passed.into(),
            })
        })
    }
}
