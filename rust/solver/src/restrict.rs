//! What a term says about values of one kind.
//!
//! A restricted term has no references, and only assertions about that kind.

use rustc_hash::FxHashMap;
use tokensieve_limits::deep;
use tokensieve_schema::{Kind, Node, Term, Word};

use crate::{Result, Solver};

pub(crate) type Memo = FxHashMap<(Term, Kind), Term>;

impl Solver {
    pub(crate) fn restrict(&mut self, term: Term, kind: Kind) -> Result<Term> {
        let subject = match &self.terms[term] {
            Node::True | Node::False => return Ok(term),
            Node::Kinds(kinds) => return Ok(kinds.contains(kind).into()),
            Node::And(operands) if operands.iter().take(8).any(|&t| self.rules_out(t, kind)) => {
                return Ok(Term::FALSE);
            }
            Node::Open | Node::Stated(Term::TRUE) => return Ok(Term::TRUE),
            Node::Stated(_) if kind == Kind::Array => kind,
            Node::Stated(_) => Kind::Object,
            Node::Number(_) => Kind::Number,
            Node::Words(_) | Node::Pattern(_) | Node::Format(_) | Node::Length { .. } => {
                Kind::String
            }
            Node::Has(_) | Node::Member(..) | Node::Members { .. } | Node::MemberCount { .. } => {
                Kind::Object
            }
            Node::Item(..)
            | Node::Items { .. }
            | Node::Contains { .. }
            | Node::ItemCount { .. }
            | Node::Unique => Kind::Array,
            _ => {
                if let Some(&known) = self.restrictions.get(&(term, kind)) {
                    return Ok(known);
                }
                self.charge(4)?;
                let restricted = deep(|| self.restrict_connective(term, kind))?;
                self.restrictions.insert((term, kind), restricted);
                return Ok(restricted);
            }
        };
        Ok(if subject == kind { term } else { Term::TRUE })
    }

    fn rules_out(&self, term: Term, kind: Kind) -> bool {
        matches!(self.terms[term], Node::Kinds(kinds) if !kinds.contains(kind))
    }

    fn restrict_connective(&mut self, term: Term, kind: Kind) -> Result<Term> {
        Ok(match self.terms[term].clone() {
            Node::Ref(slot) => self.restrict(self.terms.definition(slot), kind)?,
            Node::Not(inner) => {
                let inner = self.restrict(inner, kind)?;
                self.terms.not(inner)
            }
            Node::Aside(inner) => {
                let inner = self.restrict(inner, kind)?;
                if kind == Kind::Object { self.terms.add(Node::Aside(inner)) } else { inner }
            }
            Node::And(operands) => {
                let operands = self.restrict_each(&operands, kind)?;
                self.terms.and(&operands)
            }
            Node::Or(operands) => {
                let mut operands = self.restrict_each(&operands, kind)?;
                if let Some(mut words) = self.take_words(&mut operands)? {
                    words.dedup();
                    operands.push(self.terms.add(Node::Words(words.into())));
                }
                self.terms.or(&operands)
            }
            Node::One(operands) => {
                let mut operands = self.restrict_each(&operands, kind)?;
                operands.retain(|&operand| operand != Term::FALSE);
                if operands.iter().all(|&operand| matches!(self.terms[operand], Node::Words(_)))
                    && let Some(words) = self.take_words(&mut operands)?
                {
                    let once = words.chunk_by(Word::eq).filter(|run| run.len() == 1);
                    return Ok(self.terms.add(Node::Words(once.map(|run| run[0]).collect())));
                }
                self.terms.one(&operands)
            }
            _ => term,
        })
    }

    fn restrict_each(&mut self, operands: &[Term], kind: Kind) -> Result<Vec<Term>> {
        self.charge(operands.len())?;
        let mut restricted = Vec::with_capacity(operands.len());
        for &operand in operands {
            restricted.push(self.restrict(operand, kind)?);
        }
        Ok(restricted)
    }

    /// Removes the lists of words from `operands` and returns them merged, with repeats.
    fn take_words(&mut self, operands: &mut Vec<Term>) -> Result<Option<Vec<Word>>> {
        let length =
            |&term: &Term| if let Node::Words(all) = &self.terms[term] { all.len() } else { 0 };
        self.charge(operands.iter().map(length).sum())?;
        let mut all = Vec::new();
        let before = operands.len();
        operands.retain(|&operand| match &self.terms[operand] {
            Node::Words(words) => {
                all.extend_from_slice(words);
                false
            }
            _ => true,
        });
        all.sort_unstable();
        Ok((operands.len() < before).then_some(all))
    }

    /// The operands of a conjunction, or else the term alone.
    pub(crate) fn conjuncts(&self, term: Term) -> std::sync::Arc<[Term]> {
        match &self.terms[term] {
            Node::And(operands) => operands.clone(),
            Node::True => [].into(),
            _ => [term].into(),
        }
    }
}
