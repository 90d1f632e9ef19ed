//! The keywords about objects.

use std::sync::Arc;

use indexmap::IndexMap;
use tokensieve_limits::PROPERTIES;

use super::{Lowering, Result, Subschema};
use crate::document::{Json, NodeId};
use crate::keyword::Keyword;
use crate::kind::Kind;
use crate::term::{Node, Term};

impl<'a> Lowering<'a> {
    pub(super) fn properties(&mut self, schema: Subschema, value: NodeId) -> Result<Term> {
        let properties = self.document.members(value)?;
        self.within(value, &PROPERTIES, properties.len())?;
        let mut members = Vec::with_capacity(properties.len());
        for &property in properties {
            let key = self.terms.words.intern(self.document.key(property));
            let value = self.subschema(schema.at(property))?;
            members.push(self.terms.add(Node::Member(key, value)));
        }
        Ok(self.terms.and(&members))
    }

    pub(super) fn pattern_properties(&mut self, schema: Subschema, value: NodeId) -> Result<Term> {
        self.document.members(value)?;
        // Patterns with one subschema make one rule, since each rule can double the kinds of key.
        let mut patterns = IndexMap::<Term, Vec<Term>>::new();
        for (keys, node) in self.key_patterns(schema)? {
            patterns.entry(self.subschema(schema.at(node))?).or_default().push(keys);
        }
        let mut rules = Vec::new();
        for (value, keys) in patterns {
            let keys = self.terms.or(&keys);
            rules.push(self.terms.add(Node::Members { except: Arc::default(), keys, value }));
        }
        Ok(self.terms.and(&rules))
    }

    pub(super) fn additional_properties(
        &mut self,
        schema: Subschema,
        value: NodeId,
    ) -> Result<Term> {
        let value = self.subschema(schema.at(value))?;
        if value == Term::TRUE {
            return Ok(value);
        }
        let document = self.document;
        let declared = self.entries(schema, Keyword::Properties);
        let except = self.terms.word_set(declared.iter().map(|&property| document.key(property)));
        let patterns: Vec<Term> =
            self.key_patterns(schema)?.iter().map(|&(keys, _)| keys).collect();
        let keys = self.none_of(&patterns);
        Ok(self.terms.add(Node::Members { except, keys, value }))
    }

    pub(super) fn speaks_of_other_keys(&self, schema: Subschema) -> bool {
        use Keyword as K;
        [K::AdditionalProperties, K::UnevaluatedProperties, K::PatternProperties, K::PropertyNames]
            .into_iter()
            .any(|keyword| self.sibling(schema, keyword).is_some())
    }

    /// The members of a keyword's object. If it is malformed, the keyword itself says so.
    pub(super) fn entries(&self, schema: Subschema, keyword: Keyword) -> &'a [NodeId] {
        match self.sibling(schema, keyword).map(|value| self.document.json(value)) {
            Some(Json::Object(members)) => members,
            _ => &[],
        }
    }

    /// The keys that each entry of `patternProperties` covers, and its subschema.
    pub(super) fn key_patterns(&mut self, schema: Subschema) -> Result<Vec<(Term, NodeId)>> {
        let mut patterns = Vec::new();
        for &node in self.entries(schema, Keyword::PatternProperties) {
            let keys = self.pattern(node, self.document.key(node));
            patterns.extend(self.or_dropped(node, keys)?.map(|keys| (keys, node)));
        }
        Ok(patterns)
    }

    pub(super) fn none_of(&mut self, terms: &[Term]) -> Term {
        let any = self.terms.or(terms);
        self.terms.not(any)
    }

    pub(super) fn property_names(&mut self, schema: Subschema, value: NodeId) -> Result<Term> {
        let allowed = self.subschema(schema.at(value))?;
        let keys = self.terms.not(allowed);
        Ok(self.terms.add(Node::Members { except: Arc::default(), keys, value: Term::FALSE }))
    }

    pub(super) fn required(&mut self, value: NodeId) -> Result<Term> {
        let document = self.document;
        let Json::Array(names) = document.json(value) else {
            return Err(document.malformed(value, "an array of property names"));
        };
        let each = names.iter().map(|&name| Ok(self.has(document.string(name)?)));
        let each: Vec<Term> = each.collect::<Result<_>>()?;
        Ok(self.terms.and(&each))
    }

    pub(super) fn has(&mut self, key: &str) -> Term {
        let key = self.terms.words.intern(key);
        self.terms.add(Node::Has(key))
    }

    pub(super) fn dependencies(
        &mut self,
        schema: Subschema,
        keyword: Keyword,
        value: NodeId,
    ) -> Result<Term> {
        let mut rules = Vec::new();
        for &entry in self.document.members(value)? {
            let present = self.has(self.document.key(entry));
            let absent = self.terms.not(present);
            let lists_names = match keyword {
                Keyword::Dependencies => matches!(self.document.json(entry), Json::Array(_)),
                _ => keyword == Keyword::DependentRequired,
            };
            // Other kinds of value "have" every key: a list holds of them, but a schema may not.
            let cases = if lists_names {
                [absent, self.required(entry)?, Term::FALSE]
            } else {
                let others = Kind::ALL.into_iter().filter(|&kind| kind != Kind::Object).collect();
                [absent, self.subschema(schema.at(entry))?, self.terms.add(Node::Kinds(others))]
            };
            rules.push(self.terms.or(&cases));
        }
        Ok(self.terms.and(&rules))
    }
}
