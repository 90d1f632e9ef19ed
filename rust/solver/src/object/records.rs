//! Objects as flat lists of members, for notations that write each member apart.
//!
//! Invariant: an object is valid if it has a record's required fields, only that record's keys, a
//! number of them within its counts, and values that satisfy their terms.

use rustc_hash::FxHashSet;
use tokensieve_automata::Expression;
use tokensieve_schema::{Kind, Node, Term, Word};

use super::layout::Layout;
use crate::side::Subject;
use crate::{Result, Solver};

/// One shape of an object, in which no member depends on another.
#[derive(Clone)]
pub struct Record {
    /// In the declared order, and then the other keys that the schema names.
    pub fields: Vec<Field>,
    /// Keys that are not named, each set with the term for its values.
    pub others: Vec<(Expression, Term)>,
    /// How many members there may be.
    pub counts: std::ops::RangeInclusive<u32>,
}

/// A member with a fixed key.
#[derive(Clone)]
pub struct Field {
    pub key: String,
    pub value: Term,
    pub is_required: bool,
}

/// For each name of a layout, the term for its value and whether it is required.
type Case = Vec<(Term, bool)>;

impl Solver {
    /// Records for the objects of `term`, closed as [`Node::Stated`] closes them. Without
    /// `if_stated` they have only declared keys, and their values are not closed.
    pub fn records(&mut self, term: Term, if_stated: bool) -> Result<Vec<Record>> {
        let restricted = self.restrict(term, Kind::Object)?;
        self.records_of(restricted, term, if_stated)
    }

    /// Records for the objects of a member's or an item's `term`, which JSON would allow there.
    pub fn inner_records(&mut self, term: Term) -> Result<Vec<Record>> {
        let restricted = self.restrict(term, Kind::Object)?;
        let (restricted, stated) = self.take_stated(restricted);
        self.records_of(restricted, stated, true)
    }

    fn records_of(&mut self, restricted: Term, stated: Term, is_open: bool) -> Result<Vec<Record>> {
        let (in_any_branch, mut records) = (self.declarations(restricted)?, Vec::new());
        for alternative in self.alternatives(restricted, Kind::Object)? {
            let Some(start) = self.begin_object(alternative, stated)? else { continue };
            let (layout, declared) = (self.layout(start.layout), self.declarations(alternative)?);
            let is_other = |word: &Word| {
                is_open && !(layout.regions.is_empty() && in_any_branch.contains(word))
            };
            for (case, side) in self.cases(&layout)? {
                let mut record = self.record(&layout, case, &declared, is_other)?;
                if is_open {
                    record.others.extend(self.unnamed(&layout, side)?);
                } else {
                    record.fields.iter_mut().for_each(|it| it.value = self.unstated(it.value));
                }
                records.push(record);
            }
        }
        Ok(records)
    }

    /// Splits a layout by the names that its side condition tests. What is left of that condition
    /// comes with each case, and holds while there are no unnamed keys.
    fn cases(&mut self, layout: &Layout) -> Result<Vec<(Case, Term)>> {
        let whole: Case = layout.names.iter().map(|name| (name.value, name.required)).collect();
        let (mut pending, mut cases) = (vec![(whole, layout.side)], Vec::new());
        while let Some((case, side)) = pending.pop() {
            let leaves = self.leaves(side)?;
            let Some(key) = leaves.iter().find_map(|&leaf| layout.named_by(&self.terms[leaf]))
            else {
                cases.extend(self.closes(side)?.then_some((case, side)));
                continue;
            };
            let at = key.0 as usize;
            let (word, (value, is_required)) = (layout.names[at].word, case[at]);
            let mut add = |solver: &mut Self, name, side| {
                let mut narrower = case.clone();
                narrower[at] = name;
                pending.push((narrower, side));
                solver.charge(8 + case.len()).map(|()| false)
            };
            if !is_required {
                let side = self.without(side, |absent| absent == word)?;
                add(self, (Term::FALSE, false), side)?;
            }
            self.split(value, side, Subject::Name(word), &mut |solver, value, side| {
                add(solver, (value, true), side)
            })?;
        }
        Ok(cases)
    }

    fn record(
        &mut self,
        layout: &Layout,
        case: Case,
        declared: &FxHashSet<Word>,
        is_other: impl Fn(&Word) -> bool,
    ) -> Result<Record> {
        let mut fields = Vec::new();
        for (name, (value, is_required)) in layout.names.iter().zip(case) {
            let key = self.terms.words.text(name.word).to_owned();
            self.charge(8 + key.len() / 8)?;
            if is_required || declared.contains(&name.word) || is_other(&name.word) {
                fields.push(Field { key, value, is_required });
            }
        }
        Ok(Record { fields, others: Vec::new(), counts: layout.min..=layout.max })
    }

    /// The keys of each region, with values that pass all that `side` tests of them.
    fn unnamed(&mut self, layout: &Layout, side: Term) -> Result<Vec<(Expression, Term)>> {
        let mut unnamed = Vec::new();
        for region in &layout.regions {
            let mut values = vec![region.value];
            for leaf in self.leaves(side)? {
                match self.terms[leaf] {
                    Node::Members { keys, value, .. } if keys == region.keys => values.push(value),
                    _ => {}
                }
            }
            let mut names: Vec<_> = layout.names.iter().map(|name| name.word).collect();
            names.sort_unstable();
            let names = self.terms.add(Node::Words(names.into()));
            let keys = self.minus(region.keys, names);
            unnamed.push((self.expression(keys)?, self.terms.and(&values)));
        }
        Ok(unnamed)
    }
}
