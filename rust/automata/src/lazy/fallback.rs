//! Lets a state borrow the transitions of a simpler one, as in the Aho-Corasick automaton.
//!
//! A search for many words has a state for each prefix of one. It differs from the state of a
//! shorter prefix only in a branch that few characters continue. Every other character drops that
//! branch, so it leads where it does from the shorter prefix.

use smallvec::{SmallVec, smallvec};
use tokensieve_limits::deep;
use tokensieve_limits::meter::charge;

use super::Lazy;
use super::term::{LOOK_UP, Node, Term, Terms};
use crate::StateId;
use crate::error::{Error, Result};

/// With fewer classes, there are too few transitions to save.
pub(super) const LEAST_CLASSES: usize = 16;
/// A term with more parts than this at its top has no fallback.
const MOST_PARTS: usize = 128;

#[derive(Clone, Copy, Debug)]
pub(super) struct Fallback {
    /// The `class_bit` of each class that it does not serve.
    pub unless: u64,
    /// `None` takes no character.
    pub state: Option<StateId>,
}

impl Fallback {
    pub const NONE: Self = Self { unless: u64::MAX, state: None };
}

impl Lazy {
    pub(super) fn fallback(&mut self, s: StateId) -> Result<Fallback> {
        let (term, past) = self.states[s.index()];
        if !self.uses_fallbacks
            || !matches!(
                self.terms.node(term),
                Node::Or(_) | Node::And(_) | Node::Not(_) | Node::Guard(..)
            )
        {
            return Ok(Fallback::NONE);
        }
        if let Some(&known) = self.fallbacks.get(&s) {
            return Ok(known);
        }
        let mut fallback = Fallback::NONE;
        if let Some(unless) = self.terms.narrowest(term)? {
            let simpler = deep(|| self.terms.without(term, unless));
            let depth = self.facts[s.index()].depth;
            fallback = Fallback { unless, state: self.state_at(simpler, past, depth)? };
        }
        charge(4 * LOOK_UP)?;
        self.fallbacks.insert(s, fallback);
        Ok(fallback)
    }
}

impl Terms {
    /// The first classes of the branches that have fewest, if another branch has most classes.
    fn narrowest(&self, term: Term) -> Result<Option<u64>> {
        let half = self.alphabet.len().min(64) as u32 / 2;
        let (mut pending, mut parts): (SmallVec<[Term; 16]>, _) = (smallvec![term], 0);
        let (mut fewest, mut most, mut firsts) = (u32::MAX, 0, 0);
        while let Some(part) = pending.pop() {
            parts += 1;
            match self.node(part) {
                Node::Or(list) | Node::And(list) => {
                    pending.extend(self.items(list).iter().copied().take(MOST_PARTS));
                }
                Node::Not(inner) => pending.push(inner),
                Node::Guard(condition, inner) => pending.extend([condition, inner]),
                _ => {
                    let info = self.info(part);
                    let count = info.first.count_ones();
                    most = most.max(count);
                    if info.min > 0 && count <= fewest {
                        firsts = info.first | if count == fewest { firsts } else { 0 };
                        fewest = count;
                    }
                }
            }
            if parts + pending.len() > MOST_PARTS {
                return charge(MOST_PARTS).map(|()| None).map_err(Error::from);
            }
        }
        charge(2 * parts)?;
        Ok((most > half && firsts.count_ones() < most && fewest < most).then_some(firsts))
    }

    /// `term`, less the branches that must begin with one of the classes `firsts`.
    fn without(&mut self, term: Term, firsts: u64) -> Term {
        let (node, info) = (self.node(term), self.info(term));
        if info.min > 0 && info.first & !firsts == 0 {
            return Term::NOTHING;
        }
        let mut each = |list| -> Vec<Term> {
            self.items(list).clone().iter().map(|&part| self.without(part, firsts)).collect()
        };
        match node {
            Node::Or(list) => {
                let parts = each(list);
                self.union(parts)
            }
            Node::And(list) => {
                let parts = each(list);
                self.intersection(&parts)
            }
            Node::Not(inner) => {
                let inner = self.without(inner, firsts);
                self.not(inner)
            }
            Node::Guard(condition, inner) => {
                let [condition, inner] = [condition, inner].map(|part| self.without(part, firsts));
                self.guard(condition, inner)
            }
            _ => term,
        }
    }
}
