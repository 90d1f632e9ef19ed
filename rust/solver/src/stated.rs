//! What a schema states of a container, as opposed to what it tests.
//!
//! A [`Node::Stated`] travels beside the term of a value, and holds the subschemas that describe
//! that value. It is never solved, only read against each alternative: that tells which branches
//! were taken, and so which properties are listed and what is stated of each member or item.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_limits::deep;
use tokensieve_schema::{Kind, Node, Term};

use crate::{Result, Solver};

/// Up to this many branches, an `anyOf` may be meant as "some of these", and a value may draw on
/// several. A longer one is a choice of shapes.
const MOST_MIXED: usize = 16;

/// How an assertion bears on an alternative.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Relevance {
    Certain,
    /// It is in a branch that the members or items to come may take.
    Undecided,
    /// It is in a branch that may hold beside the one that was taken.
    Beside,
    /// It is part of a condition.
    Tested,
}

#[derive(Default)]
pub(crate) struct Statement {
    pub assertions: Vec<(Term, Relevance)>,
    /// Whether properties are listed, whichever branches are taken.
    pub lists: bool,
}

/// Whether an assertion rules out a branch that would have this bearing.
type Conflicts<'c> = &'c mut dyn FnMut(&mut Solver, Term, Relevance) -> Result<bool>;

struct Reading<'r, 'c> {
    solver: &'r mut Solver,
    kind: Kind,
    conjuncts: FxHashSet<Term>,
    conflicts: Conflicts<'c>,
    taken: FxHashMap<Term, bool>,
    /// With whether each lists properties.
    read: FxHashMap<(Term, Relevance), bool>,
    assertions: Vec<(Term, Relevance)>,
}

impl Solver {
    /// A restricted term without its [`Node::Stated`], and the operand of that.
    pub(crate) fn take_stated(&mut self, term: Term) -> (Term, Term) {
        let stated = |&conjunct: &Term| match self.terms[conjunct] {
            Node::Stated(stated) => Some((conjunct, stated)),
            _ => None,
        };
        let found = match &self.terms[term] {
            Node::And(all) if self.options.if_stated => all.iter().find_map(stated),
            _ => stated(&term),
        };
        let Some((conjunct, stated)) = found else { return (term, Term::TRUE) };
        let mut others = self.conjuncts(term).to_vec();
        others.retain(|&other| other != conjunct);
        (self.terms.and(&others), stated)
    }

    /// The assertions of `stated` that bear on an alternative.
    pub(crate) fn statement(
        &mut self,
        stated: Term,
        alternative: Term,
        kind: Kind,
        conflicts: Conflicts,
    ) -> Result<Statement> {
        let conjuncts = self.conjuncts(alternative).iter().copied().collect();
        let (taken, read, assertions) = Default::default();
        let mut reading =
            Reading { solver: self, kind, conjuncts, conflicts, taken, read, assertions };
        let lists = reading.read(stated, Relevance::Certain)?;
        Ok(Statement { assertions: reading.assertions, lists })
    }

    /// The term of a member or item, beside the terms that are stated of it.
    pub(crate) fn with_stated(
        &mut self,
        value: Term,
        stated: &[(Term, Relevance)],
    ) -> Result<Term> {
        self.charge(1 + stated.len())?;
        let is_scalar =
            |solver: &mut Self, kind| solver.restrict(value, kind).map(|it| it == Term::FALSE);
        if stated.is_empty() || is_scalar(self, Kind::Object)? && is_scalar(self, Kind::Array)? {
            return Ok(value);
        }
        let blank = self.terms.blank();
        let weakened = stated.iter().map(|&(term, relevance)| match relevance {
            Relevance::Certain => term,
            Relevance::Tested => self.terms.add(Node::Aside(term)),
            _ => self.terms.or(&[term, blank]),
        });
        let all: Vec<Term> = weakened.collect();
        Ok(match self.terms.and(&all) {
            Term::TRUE => value,
            all => {
                let stated = self.terms.add(Node::Stated(all));
                self.terms.and(&[value, stated])
            }
        })
    }
}

impl Reading<'_, '_> {
    /// Gathers the assertions of `term`, and returns whether it lists properties.
    fn read(&mut self, term: Term, relevance: Relevance) -> Result<bool> {
        self.solver.charge(4)?;
        if let Some(&lists) = self.read.get(&(term, relevance)) {
            return Ok(lists);
        }
        let lists = deep(|| match self.solver.terms[term].clone() {
            Node::Ref(slot) => self.read(self.solver.terms.definition(slot), relevance),
            Node::Not(test) | Node::Aside(test) => {
                self.read(test, Relevance::Tested).map(|_| false)
            }
            Node::Or(all) if relevance != Relevance::Tested => self.branches(&all, true, relevance),
            Node::One(all) if relevance != Relevance::Tested => {
                self.branches(&all, false, relevance)
            }
            Node::And(all) | Node::Or(all) | Node::One(all) => {
                all.iter().try_fold(false, |lists, &each| Ok(lists | self.read(each, relevance)?))
            }
            assertion => {
                self.assertions.push((term, relevance));
                Ok(matches!(assertion, Node::Member(..)))
            }
        })?;
        self.read.insert((term, relevance), lists);
        Ok(lists)
    }

    fn branches(&mut self, all: &[Term], may_mix: bool, relevance: Relevance) -> Result<bool> {
        let (blank, mut taken, mut others) = (self.solver.terms.blank(), Vec::new(), Vec::new());
        for &branch in all {
            let restricted = self.solver.restrict(branch, self.kind)?;
            if branch != blank && self.is_taken(restricted)? {
                taken.push(branch);
            } else if restricted != Term::FALSE {
                others.push((branch, restricted));
            }
        }
        let loosely = match relevance {
            Relevance::Certain if taken.is_empty() => Relevance::Undecided,
            Relevance::Undecided if taken.is_empty() => relevance,
            _ => Relevance::Beside,
        };
        if !taken.is_empty() && (!may_mix || others.len() >= MOST_MIXED) {
            others.clear();
        }
        let mut possible = Vec::new();
        for (branch, restricted) in others {
            possible.extend((!self.is_excluded(restricted, loosely)?).then_some(branch));
        }
        if taken.is_empty() && possible.len() == 1 {
            taken = std::mem::take(&mut possible);
        }
        let mut lists = taken.is_empty();
        for branch in possible {
            lists &= self.read(branch, loosely)?;
        }
        taken.into_iter().try_fold(lists, |lists, branch| Ok(lists | self.read(branch, relevance)?))
    }

    /// Whether the alternative is made of a restricted term, among others.
    fn is_taken(&mut self, term: Term) -> Result<bool> {
        self.solver.charge(2)?;
        let (operands, all) = match &self.solver.terms[term] {
            _ if term == Term::TRUE || self.conjuncts.contains(&term) => return Ok(true),
            Node::And(operands) => (operands.clone(), true),
            Node::Or(operands) | Node::One(operands) => (operands.clone(), false),
            _ => return Ok(false),
        };
        // Conjunctions are flat, so only a disjunction can be met again and again.
        if !all && let Some(&known) = self.taken.get(&term) {
            return Ok(known);
        }
        let mut is_taken = all;
        for &operand in operands.iter() {
            if deep(|| self.is_taken(operand))? != all {
                is_taken = !all;
                break;
            }
        }
        self.taken.extend((!all).then_some((term, is_taken)));
        Ok(is_taken)
    }

    /// A quick, sufficient test that a restricted branch is at odds with the alternative.
    fn is_excluded(&mut self, branch: Term, relevance: Relevance) -> Result<bool> {
        for &conjunct in self.solver.conjuncts(branch).iter() {
            self.solver.charge(8)?;
            let terms = &mut self.solver.terms;
            let test = if let Node::Aside(test) = terms[conjunct] { test } else { conjunct };
            let opposite = terms.not(test);
            let opposites = [opposite, terms.add(Node::Aside(opposite))];
            if opposites.iter().any(|opposite| self.conjuncts.contains(opposite))
                || (self.conflicts)(self.solver, conjunct, relevance)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
