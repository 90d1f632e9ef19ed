//! Closes an object that lists properties and says nothing of other keys.
//!
//! Invariant: closing never makes an alternative, or a property that it declares, unwritable. Where
//! it would, the alternative takes the next looser [`Closing`].

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tokensieve_schema::{Kind, Node, Term, UNBOUNDED, Word};

use super::Progress;
use super::layout::{Draft, Rule};
use crate::stated::Relevance;
use crate::{Result, Solver};

/// Which keys an object keeps if it is closed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Closing {
    Stated,
    /// Those too that only a rival branch of a `oneOf` mentions.
    Mentioned,
    Open,
}

type Terms = SmallVec<[(Term, Relevance); 2]>;

/// What is stated of the keys of one alternative.
#[derive(Default)]
pub(super) struct StatedKeys {
    /// With the terms for their values.
    pub names: IndexMap<Word, Terms, FxBuildHasher>,
    rules: Vec<(Rule, Relevance)>,
    pub is_closed: bool,
}

impl Solver {
    pub(super) fn stated_keys(
        &mut self,
        draft: &Draft,
        alternative: Term,
        stated: Term,
    ) -> Result<StatedKeys> {
        let mut conflicts = |solver: &mut Self, assertion: Term, relevance| {
            let Node::Member(word, test) = solver.terms[assertion] else { return Ok(false) };
            let value = solver.value_of(draft, word)?;
            let counts =
                draft.requires(word) || relevance == Relevance::Beside && value != Term::FALSE;
            Ok(counts && solver.disjoint(value, test)?)
        };
        let statement = self.statement(stated, alternative, Kind::Object, &mut conflicts)?;
        let mut keys = StatedKeys { is_closed: statement.lists, ..StatedKeys::default() };
        for (assertion, relevance) in statement.assertions {
            match self.terms[assertion] {
                Node::Member(word, value) => {
                    keys.names.entry(word).or_default().push((value, relevance));
                }
                Node::Has(word) => _ = keys.names.entry(word).or_default(),
                Node::Open => {
                    keys.is_closed &= matches!(relevance, Relevance::Beside | Relevance::Tested)
                }
                _ => keys.rules.extend(self.rule(assertion)?.map(|rule| (rule, relevance))),
            }
        }
        Ok(keys)
    }

    /// Keeps out of a draft the keys that are not stated, and returns the side condition without
    /// them. A key that only other branches declare gets a value that one of those describes.
    pub(super) fn close(
        &mut self,
        draft: &mut Draft,
        keys: &StatedKeys,
        side: Term,
    ) -> Result<Term> {
        for (&word, terms) in &keys.names {
            let is_loose =
                |&(_, relevance): &_| matches!(relevance, Relevance::Undecided | Relevance::Beside);
            if !terms.is_empty() && terms.iter().all(is_loose) && !draft.requires(word) {
                let values: Vec<Term> = terms.iter().map(|&(value, _)| value).collect();
                draft.limit(word, self.terms.or(&values));
            }
        }
        let is_absent = |word| !keys.names.contains_key(&word) && !draft.requires(word);
        self.without(side, is_absent)
    }

    /// The term of a named key's value, beside what is stated of it.
    pub(super) fn stated_name(
        &mut self,
        keys: &StatedKeys,
        word: Word,
        value: Term,
    ) -> Result<Term> {
        let mut stated = keys.names.get(&word).cloned().unwrap_or_default();
        self.charge(keys.rules.len())?;
        for (rule, relevance) in &keys.rules {
            stated.extend(self.applies(rule, word)?.then_some((rule.value, *relevance)));
        }
        self.with_stated(value, &stated)
    }

    /// The same for the keys of a region, which satisfy the terms `inside`.
    pub(super) fn stated_region(
        &mut self,
        keys: &StatedKeys,
        inside: &[Term],
        value: Term,
    ) -> Result<Term> {
        self.charge(keys.rules.len() * inside.len())?;
        let rules = keys.rules.iter().filter(|(rule, _)| inside.contains(&rule.keys));
        let stated: Terms = rules.map(|(rule, relevance)| (rule.value, *relevance)).collect();
        self.with_stated(value, &stated)
    }

    /// The start of an object that satisfies `alternative`, as closed as it can be.
    pub(crate) fn begin_object(
        &mut self,
        alternative: Term,
        stated: Term,
    ) -> Result<Option<Progress>> {
        let key = |closing| (alternative, stated, closing);
        let first = self.layout_of(key(Closing::Stated))?;
        if self.layout(first).at_risk.is_none() {
            return self.start_of(first);
        }
        // A proof may rest on the looser layout, so the choice must not change afterwards.
        if let Some(&chosen) = self.objects.chosen.get(&first) {
            return self.start_of(chosen);
        }
        for closing in [Closing::Stated, Closing::Mentioned, Closing::Open] {
            let id = self.layout_of(key(closing))?;
            let Some(start) = self.start_of(id)? else { continue };
            let mut is_whole = true;
            for &word in self.layout(id).at_risk.iter().flatten() {
                if is_whole && !self.may_have(&start, word)? {
                    let open = self.layout_of(key(Closing::Open))?;
                    let Some(open) = self.start_of(open)? else { break };
                    is_whole = !self.may_have(&open, word)?;
                }
            }
            if is_whole {
                let chosen = *self.objects.chosen.entry(first).or_insert(id);
                return self.start_of(chosen);
            }
        }
        Ok(None)
    }

    /// The declared names that closing may keep out, unless it cannot bear on the conditions.
    pub(super) fn at_risk(
        &mut self,
        draft: &Draft,
        keys: &StatedKeys,
        side: Term,
    ) -> Result<Option<Vec<Word>>> {
        let is_declared = |word: &Word| {
            keys.names
                .get(word)
                .into_iter()
                .flatten()
                .any(|&(_, relevance)| relevance == Relevance::Certain)
        };
        let (mut names, mut matters) = (Vec::new(), draft.min > draft.required());
        for leaf in self.leaves(side)? {
            match self.terms[leaf] {
                Node::Has(word) | Node::Member(word, _) if is_declared(&word) => names.push(word),
                _ => matters = true,
            }
        }
        if draft.max != UNBOUNDED {
            names = keys.names.keys().copied().filter(is_declared).collect();
        }
        names.retain(|&word| !draft.requires(word));
        names.sort_unstable();
        names.dedup();
        Ok(matters.then_some(names))
    }

    fn may_have(&mut self, start: &Progress, word: Word) -> Result<bool> {
        let (layout, has) = (self.layout(start.layout), self.terms.add(Node::Has(word)));
        let with = Progress { side: self.terms.and(&[has, start.side]), ..start.clone() };
        Ok(layout.index.contains_key(&word) && self.plan_members(&layout, &with)?.is_some())
    }
}
