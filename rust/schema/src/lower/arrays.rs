//! The keywords about arrays.

use super::{Lowering, Result, Subschema};
use crate::document::{Json, NodeId};
use crate::keyword::Keyword;
use crate::term::{Node, Term, UNBOUNDED};

impl Lowering<'_> {
    pub(super) fn tuple(&mut self, schema: Subschema, value: NodeId) -> Result<Term> {
        let mut items = self.subschemas(schema, value)?;
        for (index, item) in (0..).zip(&mut items) {
            *item = self.terms.add(Node::Item(index, *item));
        }
        Ok(self.terms.and(&items))
    }

    /// How many positions a keyword lists, if it is present and a list.
    pub(super) fn tuple_length(&self, schema: Subschema, keyword: Keyword) -> Option<u32> {
        match self.document.json(self.sibling(schema, keyword)?) {
            Json::Array(items) => Some(items.len() as u32),
            _ => None,
        }
    }

    pub(super) fn items(&mut self, schema: Subschema, value: NodeId) -> Result<Term> {
        if let Json::Array(_) = self.document.json(value) {
            return self.tuple(schema, value);
        }
        let from = self.tuple_length(schema, Keyword::PrefixItems).unwrap_or(0);
        let value = self.subschema(schema.at(value))?;
        Ok(self.terms.add(Node::Items { from, value }))
    }

    pub(super) fn additional_items(&mut self, schema: Subschema, value: NodeId) -> Result<Term> {
        let Some(from) = self.tuple_length(schema, Keyword::Items) else {
            if self.sibling(schema, Keyword::PrefixItems).is_some() {
                self.warn(value, "`additionalItems` is ignored after `prefixItems`; use `items`");
            }
            return Ok(Term::TRUE);
        };
        let value = self.subschema(schema.at(value))?;
        Ok(self.terms.add(Node::Items { from, value }))
    }

    pub(super) fn contains(&mut self, schema: Subschema, value: NodeId) -> Result<Term> {
        self.expect_schema(value)?;
        let (mut min, mut max) = (1, UNBOUNDED);
        if let Some(count) = self.sibling(schema, Keyword::MinContains) {
            min = self.or_dropped(count, self.least_count(count))?.unwrap_or(min);
        }
        if let Some(count) = self.sibling(schema, Keyword::MaxContains) {
            max = self.or_dropped(count, self.most_count(count))?.unwrap_or(max);
        }
        let value = self.subschema(schema.at(value))?;
        Ok(self.terms.add(Node::Contains { value, min, max }))
    }

    pub(super) fn unique_items(&mut self, value: NodeId) -> Result<Term> {
        match self.document.json(value) {
            Json::Bool(true) => Ok(*self.unique.insert(self.terms.add(Node::Unique))),
            Json::Bool(false) => Ok(Term::TRUE),
            _ => Err(self.document.malformed(value, "a Boolean")),
        }
    }
}
