//! Matches that lie within a longer text, whose assertions see what comes before and after.
//!
//! What a match demands of the text after it is a *condition*. Conditions are states too, but only
//! the methods here may step them.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use tokensieve_limits::meter::charge;

use super::Lazy;
use super::term::{List, STORE, Term, Terms};
use crate::StateId;
use crate::alphabet::Class;
use crate::error::Result;

/// Where a match ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// At the end of the text.
    Whole,
    /// Anywhere in a longer text. A state is accepting if some text may follow a match there.
    Open,
    /// Like `Open`, but at the first place where it can.
    First,
}

/// What is demanded of the rest of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Nothing more.
    Met,
    /// What no text can give.
    Failed,
    /// That it leads from this condition to acceptance.
    Pending(StateId),
}

type Derivative = fn(&mut Terms, Term, List, Class) -> Result<(Term, List)>;

impl Lazy {
    /// Like [`Lazy::start`], after the text `previous`.
    pub fn start_after(&mut self, previous: &str) -> Result<Option<StateId>> {
        let mut past = self.terms.first_past();
        for char in previous.chars() {
            past = self.terms.remember(self.root, past, self.alphabet().class_of(char))?.1;
        }
        let start = self.state(self.root, past)?;
        self.if_live(start)
    }

    /// Returns whether a match that ends in the accepting state `s` depends on what follows.
    #[inline]
    pub fn is_conditional(&self, s: StateId) -> bool {
        self.ending != Ending::Whole && !self.terms.info(self.term(s)).optional
    }

    /// What remains to be met, if a match ends in `s` and a character of class `c` follows.
    pub fn after_match(&mut self, s: StateId, c: Class) -> Result<Condition> {
        self.condition(s, c, true, Terms::advance_past_match)
    }

    /// What remains of the condition `s` after a character of class `c`.
    pub fn after_condition(&mut self, s: StateId, c: Class) -> Result<Condition> {
        self.condition(s, c, false, Terms::advance)
    }

    /// Returns whether the whole text may end in `s`, which may be a condition.
    pub fn may_end_text(&mut self, s: StateId) -> Result<bool> {
        let (term, past) = self.states[s.index()];
        self.terms.ends(term, past)
    }

    fn condition(
        &mut self,
        s: StateId,
        c: Class,
        is_match: bool,
        derivative: Derivative,
    ) -> Result<Condition> {
        if let Some(&known) = self.conditions.get(&(s, c, is_match)) {
            return Ok(known);
        }
        let (term, past) = self.states[s.index()];
        let condition = match derivative(&mut self.terms, term, past, c)? {
            (Term::ANYTHING, _) => Condition::Met,
            (term, past) if !self.can_be_met(term, past)? => Condition::Failed,
            (term, past) => self.state(term, past)?.map_or(Condition::Failed, Condition::Pending),
        };
        charge(STORE)?;
        self.conditions.insert((s, c, is_match), condition);
        Ok(condition)
    }

    /// Returns whether `term` matches the empty text before some character.
    pub(super) fn ends_before_more(&mut self, term: Term, past: List) -> Result<bool> {
        if self.ending == Ending::Whole || self.terms.info(term).min > 0 {
            return Ok(false);
        }
        for class in self.usable_classes()? {
            let (condition, past) = self.terms.advance_past_match(term, past, class)?;
            if self.can_be_met(condition, past)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn usable_classes(&self) -> Result<Vec<Class>> {
        charge(STORE + 8 * self.alphabet().len())?;
        let is_usable =
            |&class: &Class| self.terms.universe().contains(self.alphabet().sample(class));
        Ok(self.alphabet().classes().filter(is_usable).collect())
    }

    /// Returns whether some text meets `condition`.
    fn can_be_met(&mut self, condition: Term, past: List) -> Result<bool> {
        let (mut pending, mut seen) = (VecDeque::from([(condition, past)]), FxHashSet::default());
        while let Some((term, past)) = pending.pop_front() {
            if term == Term::NOTHING || !seen.insert((term, past)) {
                continue;
            }
            if self.terms.info(term).plain || self.terms.ends(term, past)? {
                return Ok(true);
            }
            self.check_size()?;
            for class in self.usable_classes()? {
                pending.push_back(self.terms.advance(term, past, class)?);
            }
        }
        Ok(false)
    }
}
