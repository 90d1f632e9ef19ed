//! Which members or items a subschema evaluates, and under what conditions.
//!
//! Invariant: a condition is exact for the values that satisfy the subschema. No others matter,
//! because a subschema that fails evaluates nothing.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tokensieve_limits::{deep, meter};

use super::{ENTRY_WORK, Lowering, Result, Subschema};
use crate::document::{Json, NodeId};
use crate::error::ErrorKind;
use crate::keyword::{Draft, Keyword};
use crate::term::Term;
use crate::word::Word;

/// The children that an `unevaluated` keyword is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Members,
    Items,
}

/// Some of the members or items of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cover {
    All,
    Name(Word),
    /// The first so many items.
    Prefix(u32),
    /// The members whose key, or the items whose value, satisfies the term.
    Matching(Term),
}

/// Each cover, with the condition under which it is evaluated.
pub(super) type Evaluated = IndexMap<Cover, Term, FxBuildHasher>;

impl Lowering<'_> {
    /// What the keywords of an entered subschema evaluate, apart from its `unevaluated` one.
    pub(super) fn evaluated_beside(&mut self, schema: Subschema, part: Part) -> Result<Evaluated> {
        let own = match part {
            Part::Members => self.own_members(schema)?,
            Part::Items => self.own_items(schema)?,
        };
        meter::charge(ENTRY_WORK * own.len())?;
        let mut conditions: IndexMap<Cover, Vec<Term>, FxBuildHasher> =
            own.into_iter().map(|cover| (cover, vec![Term::TRUE])).collect();
        for (applied, guard) in self.applied_in_place(schema, part)? {
            let inner = deep(|| self.evaluated_by(applied, part))?;
            meter::charge(ENTRY_WORK)?;
            for (&cover, &condition) in inner.iter() {
                meter::charge(ENTRY_WORK)?;
                conditions.entry(cover).or_default().push(self.terms.and(&[guard, condition]));
            }
        }
        let mut either = |any: Vec<Term>| meter::charge(0).map(|()| self.terms.or(&any));
        conditions.into_iter().map(|(cover, any)| Ok((cover, either(any)?))).collect()
    }

    fn evaluated_by(&mut self, schema: Subschema, part: Part) -> Result<Rc<Evaluated>> {
        let schema = self.enter(schema)?;
        let key = (schema.key(), part);
        if let Some(known) = self.evaluated.get(&key) {
            return known.clone().ok_or_else(|| self.document.error(schema.node, ErrorKind::Cycle));
        }
        self.evaluated.insert(key, None);
        let the_rest = match part {
            Part::Members => Keyword::UnevaluatedProperties,
            Part::Items => Keyword::UnevaluatedItems,
        };
        let evaluated = Rc::new(match self.sibling(schema, the_rest) {
            Some(_) => Evaluated::from_iter([(Cover::All, Term::TRUE)]),
            None => self.evaluated_beside(schema, part)?,
        });
        self.evaluated.insert(key, Some(evaluated.clone()));
        Ok(evaluated)
    }

    fn own_members(&mut self, schema: Subschema) -> Result<Vec<Cover>> {
        if self.sibling(schema, Keyword::AdditionalProperties).is_some() {
            return Ok(vec![Cover::All]);
        }
        let patterns = self.key_patterns(schema)?;
        let names = self.entries(schema, Keyword::Properties).iter();
        let names =
            names.map(|&name| Cover::Name(self.terms.words.intern(self.document.key(name))));
        Ok(names.chain(patterns.iter().map(|&(keys, _)| Cover::Matching(keys))).collect())
    }

    fn own_items(&mut self, schema: Subschema) -> Result<Vec<Cover>> {
        let listed = self.tuple_length(schema, Keyword::Items);
        let the_rest = if listed.is_some() { Keyword::AdditionalItems } else { Keyword::Items };
        if self.sibling(schema, the_rest).is_some() {
            return Ok(vec![Cover::All]);
        }
        let prefix = listed.max(self.tuple_length(schema, Keyword::PrefixItems));
        let mut covers = Vec::from_iter(prefix.map(Cover::Prefix));
        if schema.draft >= Draft::V2020
            && let Some(wanted) = self.sibling(schema, Keyword::Contains)
        {
            covers.push(Cover::Matching(self.deferred(schema.at(wanted))?));
        }
        Ok(covers)
    }

    /// The subschemas that apply to the same value, each with the condition for it to count.
    ///
    /// Conditions are deferred, because a reference may lead into a half-lowered subschema.
    fn applied_in_place(
        &mut self,
        schema: Subschema,
        part: Part,
    ) -> Result<Vec<(Subschema, Term)>> {
        let document = self.document;
        let mut applied = Vec::new();
        for keyword in [Keyword::Ref, Keyword::RecursiveRef, Keyword::DynamicRef] {
            if let Some(value) = self.sibling(schema, keyword) {
                let target = self.target(schema, keyword, value);
                applied.extend(self.or_dropped(value, target)?.map(|target| (target, Term::TRUE)));
            }
        }
        for keyword in [Keyword::AllOf, Keyword::AnyOf, Keyword::OneOf] {
            let list = self.sibling(schema, keyword).map(|list| document.json(list));
            let Some(Json::Array(branches)) = list else { continue };
            let certain = keyword == Keyword::AllOf || branches.len() == 1;
            for branch in branches.iter().map(|&branch| schema.at(branch)) {
                applied.push((branch, if certain { Term::TRUE } else { self.deferred(branch)? }));
            }
        }
        if let Some(test) = self.sibling(schema, Keyword::If) {
            let holds = self.deferred(schema.at(test))?;
            let fails = self.terms.not(holds);
            let cases = [(Keyword::If, holds), (Keyword::Then, holds), (Keyword::Else, fails)];
            for (keyword, guard) in cases {
                applied.extend(self.sibling(schema, keyword).map(|node| (schema.at(node), guard)));
            }
        }
        if part == Part::Members {
            let is_schema = |&&entry: &&NodeId| matches!(document.json(entry), Json::Object(_));
            for keyword in [Keyword::DependentSchemas, Keyword::Dependencies] {
                for &entry in self.entries(schema, keyword).iter().filter(is_schema) {
                    applied.push((schema.at(entry), self.has(document.key(entry))));
                }
            }
        }
        Ok(applied)
    }
}
