//! Derivatives: what remains of a term after one character.
//!
//! A look-ahead that is still undecided becomes a guard on what remains. Look-behinds are run
//! alongside from the start of the text; the list of what remains of each is the *past*, and one
//! holds wherever its entry matches the empty text.

use rustc_hash::FxHashSet;
use tokensieve_limits::deep;
use tokensieve_limits::meter::{charge, spend};

use super::term::{LOOK_UP, List, Node, STORE, Term, Terms, behind_bit, class_bit};
use crate::alphabet::Class;
use crate::error::Result;
use crate::syntax::Count;

/// The character being read, and the look-behinds just before it.
#[derive(Clone, Copy)]
struct Input {
    class: Class,
    past: List,
}

/// What follows a term: the rest of the sequence, and a condition on the text after the input.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Continuation {
    rest: Term,
    condition: Term,
}

/// The alternatives of one derivative.
#[derive(Default)]
struct Found {
    terms: Vec<Term>,
    /// Tails reached by skipping a head. Many alternatives can share them.
    seen: FxHashSet<(Term, Continuation)>,
}

impl Terms {
    /// The past at the start of the text.
    pub fn first_past(&mut self) -> List {
        let behinds: Vec<_> = self.behinds.iter().copied().collect();
        self.list(&behinds)
    }

    /// The term and the past after a character of `class`.
    pub fn advance(&mut self, term: Term, past: List, class: Class) -> Result<(Term, List)> {
        let next = self.derive(term, Input { class, past })?;
        self.remember(next, past, class)
    }

    /// Like `advance`, but only where `term` does not match the empty text before that character.
    pub fn advance_unless_matched(
        &mut self,
        term: Term,
        past: List,
        class: Class,
    ) -> Result<(Term, List)> {
        let input = Input { class, past };
        let (matched, next) = (self.skip(term, input)?, self.derive(term, input)?);
        let unmatched = self.not(matched);
        let next = self.guard(unmatched, next);
        self.remember(next, past, class)
    }

    /// The condition after a character of `class`, if `term` is to match the empty text before it.
    pub fn advance_past_match(
        &mut self,
        term: Term,
        past: List,
        class: Class,
    ) -> Result<(Term, List)> {
        let condition = self.skip(term, Input { class, past })?;
        self.remember(condition, past, class)
    }

    /// `next`, with what it needs of the past after a character of `class`.
    pub fn remember(&mut self, next: Term, past: List, class: Class) -> Result<(Term, List)> {
        let input = Input { class, past };
        let needed = self.info(next).behinds;
        if needed == 0 {
            return Ok((next, List::EMPTY));
        }
        let mut entries = self.items(past).to_vec();
        charge(4 + 4 * entries.len())?;
        for (index, entry) in entries.iter_mut().enumerate() {
            let is_needed = needed & behind_bit(index) != 0;
            *entry = if is_needed { self.derive_once(*entry, input)? } else { Term::NOTHING };
        }
        Ok((next, self.list(&entries)))
    }

    /// Returns whether `term` matches the empty text at the end of the text.
    pub fn ends(&mut self, term: Term, past: List) -> Result<bool> {
        let info = self.info(term);
        if info.optional || info.min > 0 {
            return Ok(info.optional);
        }
        charge(3)?;
        deep(|| match self.node(term) {
            Node::Nothing | Node::Set(_) | Node::Passage(_) => Ok(false),
            Node::Empty => Ok(true),
            Node::Cat(a, b) | Node::Guard(a, b) => Ok(self.ends(a, past)? && self.ends(b, past)?),
            Node::Repeat(body, _) => self.ends(body, past),
            Node::Or(list) => self.any_ends(list, past, true),
            Node::And(list) => Ok(!self.any_ends(list, past, false)?),
            Node::Not(inner) => Ok(!self.ends(inner, past)?),
            Node::Behind(index) => self.ends(self.items(past)[index as usize], past),
        })
    }

    fn any_ends(&mut self, list: List, past: List, wanted: bool) -> Result<bool> {
        for &term in self.items(list).clone().iter() {
            if self.ends(term, past)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn derive(&mut self, term: Term, input: Input) -> Result<Term> {
        let mut found = Found::default();
        let after = Continuation { rest: Term::EMPTY, condition: Term::ANYTHING };
        self.collect(term, after, input, &mut found)?;
        let next = self.union(found.terms);
        // A union made past the budget is left unmerged, so it must not be kept.
        charge(6)?;
        Ok(next)
    }

    /// `derive` for the terms that many states share.
    fn derive_once(&mut self, term: Term, input: Input) -> Result<Term> {
        let past = if self.info(term).behinds == 0 { List::EMPTY } else { input.past };
        let key = (term, input.class, past);
        spend(2 * LOOK_UP);
        if let Some(&known) = self.derivatives.get(&key) {
            return Ok(known);
        }
        let next = self.derive(term, input)?;
        self.derivatives.insert(key, next);
        spend(STORE);
        Ok(next)
    }

    fn may_start(&self, term: Term, input: Input) -> bool {
        self.info(term).first & class_bit(input.class) != 0
    }

    /// Finds what remains of `term` and of what comes `after` it, when `term` consumes the input.
    fn collect(
        &mut self,
        term: Term,
        after: Continuation,
        input: Input,
        found: &mut Found,
    ) -> Result<()> {
        charge(2)?;
        if after.condition == Term::NOTHING || !self.may_start(term, input) {
            return Ok(());
        }
        let remainder = match self.node(term) {
            Node::Set(set) if self.chars(set).contains(self.alphabet.sample(input.class)) => {
                Term::EMPTY
            }
            Node::Set(_) | Node::Nothing | Node::Empty | Node::Behind(_) => return Ok(()),
            Node::Passage(rest) => match self.passage_escapes(rest, input.class)? {
                Some(spelled) => return deep(|| self.collect(spelled, after, input, found)),
                None => self.passage_after(rest, input.class),
            },
            Node::Cat(..) => return deep(|| self.collect_sequence(term, after, input, found)),
            Node::Repeat(body, count) => {
                return deep(|| self.collect_repeat(body, count, after, input, found));
            }
            Node::Or(list) => {
                let items = self.items(list).clone();
                charge(items.len() / 2)?;
                return deep(|| {
                    items.iter().try_for_each(|&item| match self.may_start(item, input) {
                        true => self.collect(item, after, input, found),
                        false => Ok(()),
                    })
                });
            }
            Node::Guard(condition, inner) => {
                return deep(|| {
                    let pending = self.derive_once(condition, input)?;
                    let after = self.requiring(after, pending);
                    self.collect(inner, after, input, found)
                });
            }
            Node::And(list) => {
                let parts = deep(|| self.map(list, |terms, t| terms.derive_once(t, input)))?;
                self.intersection(&parts)
            }
            Node::Not(inner) => {
                let inner = deep(|| self.derive_once(inner, input))?;
                self.not(inner)
            }
        };
        let rest = self.cat(remainder, after.rest);
        found.terms.push(self.guard(after.condition, rest));
        Ok(())
    }

    fn collect_sequence(
        &mut self,
        mut term: Term,
        mut after: Continuation,
        input: Input,
        found: &mut Found,
    ) -> Result<()> {
        while let Node::Cat(head, tail) = self.node(term) {
            charge(2 * LOOK_UP)?;
            if self.may_start(head, input) {
                let rest = self.cat(tail, after.rest);
                self.collect(head, Continuation { rest, ..after }, input, found)?;
            }
            if !self.may_start(tail, input) {
                return Ok(());
            }
            let skipped = self.skip(head, input)?;
            after = self.requiring(after, skipped);
            if after.condition == Term::NOTHING || !found.seen.insert((tail, after)) {
                return Ok(());
            }
            spend(2 * LOOK_UP);
            term = tail;
        }
        self.collect(term, after, input, found)
    }

    fn collect_repeat(
        &mut self,
        body: Term,
        count: Count,
        after: Continuation,
        input: Input,
        found: &mut Found,
    ) -> Result<()> {
        let max = if count.is_bounded() { count.max - 1 } else { count.max };
        let mut round = |terms: &mut Self, min, after: Continuation| {
            let remaining = terms.repeat(body, Count { min, max });
            let rest = terms.cat(remaining, after.rest);
            terms.collect(body, Continuation { rest, ..after }, input, found)
        };
        round(self, count.min.saturating_sub(1), after)?;
        if count.min > 1 && self.info(body).min == 0 {
            // Where the body matches the empty text, it can make up the minimum on the spot.
            let skipped = self.skip(body, input)?;
            let after = self.requiring(after, skipped);
            round(self, 0, after)?;
        }
        Ok(())
    }

    /// The condition on the text after the input under which `term` matches nothing before it.
    fn skip(&mut self, term: Term, input: Input) -> Result<Term> {
        let info = self.info(term);
        if info.optional || info.min > 0 {
            return Ok(if info.optional { Term::ANYTHING } else { Term::NOTHING });
        }
        charge(3)?;
        deep(|| {
            Ok(match self.node(term) {
                Node::Nothing | Node::Set(_) | Node::Passage(_) => Term::NOTHING,
                Node::Empty => Term::ANYTHING,
                Node::Cat(head, tail) => {
                    let (head, tail) = (self.skip(head, input)?, self.skip(tail, input)?);
                    self.and(head, tail)
                }
                Node::Guard(condition, inner) => {
                    let pending = self.derive_once(condition, input)?;
                    let inner = self.skip(inner, input)?;
                    self.and(pending, inner)
                }
                Node::Repeat(body, _) => self.skip(body, input)?,
                Node::Or(list) => {
                    let parts = self.map(list, |terms, part| terms.skip(part, input))?;
                    self.union(parts)
                }
                Node::And(list) => {
                    let parts = self.map(list, |terms, part| terms.skip(part, input))?;
                    self.intersection(&parts)
                }
                Node::Not(inner) => {
                    let inner = self.skip(inner, input)?;
                    self.not(inner)
                }
                Node::Behind(index) => self.skip(self.items(input.past)[index as usize], input)?,
            })
        })
    }

    fn requiring(&mut self, after: Continuation, condition: Term) -> Continuation {
        Continuation { condition: self.and(after.condition, condition), ..after }
    }

    pub fn map(
        &mut self,
        list: List,
        mut change: impl FnMut(&mut Self, Term) -> Result<Term>,
    ) -> Result<Vec<Term>> {
        self.items(list).clone().iter().map(|&term| change(self, term)).collect()
    }
}
