//! Types, constants, counts, and the keywords about numbers and strings.

use serde_json::Value;
use tokensieve_automata::Pattern;
use tokensieve_limits::{ENUM_VALUES, NESTING, deep, deep_by};
use tokensieve_numbers::{NumberError, NumberSet};

use super::{Lowering, Result, Subschema};
use crate::document::{Json, NodeId};
use crate::error::{ErrorKind, clip};
use crate::keyword::Keyword;
use crate::kind::{Kind, Kinds};
use crate::term::{Node, Term, UNBOUNDED};

/// Padded, with the spare bits of the last digit clear.
const BASE64: &str =
    "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?$";

impl Lowering<'_> {
    pub(super) fn types(&mut self, value: NodeId) -> Result<Term> {
        let names = match self.document.json(value) {
            Json::Array(names) => names,
            _ => &[value],
        };
        let (mut kinds, mut integer) = (Kinds::NONE, false);
        for &name in names {
            match self.document.json(name) {
                Json::String("null") => kinds = kinds.with(Kind::Null),
                Json::String("boolean") => kinds = kinds.with(Kind::True).with(Kind::False),
                Json::String("integer") => integer = true,
                Json::String("number") => kinds = kinds.with(Kind::Number),
                Json::String("string") => kinds = kinds.with(Kind::String),
                Json::String("array") => kinds = kinds.with(Kind::Array),
                Json::String("object") => kinds = kinds.with(Kind::Object),
                _ => {
                    let expected = "a type (null, boolean, integer, number, string, array, object)";
                    return Err(self.document.malformed(name, expected));
                }
            }
        }
        if !integer || kinds.contains(Kind::Number) {
            return Ok(self.terms.add(Node::Kinds(kinds)));
        }
        let parts = [
            Node::Kinds(kinds.with(Kind::Number)),
            Node::Number(NumberSet::shared_integers().clone()),
        ];
        let parts = parts.map(|part| self.terms.add(part));
        Ok(self.terms.and(&parts))
    }

    /// Holds of the values that equal one of `choices`.
    pub(super) fn among(&mut self, keyword: NodeId, choices: &[NodeId]) -> Result<Term> {
        self.within(keyword, &ENUM_VALUES, choices.len())?;
        let mut deepest = 0;
        let values = choices.iter().map(|&choice| self.constant(choice, 0, &mut deepest));
        let values: Vec<Value> = values.collect();
        // Dropping them recurses.
        deep_by(deepest, move || {
            self.within(keyword, &NESTING, deepest)?;
            self.terms.among(&values).map_err(|error| self.document.error(keyword, error))
        })
    }

    fn constant(&self, node: NodeId, depth: usize, deepest: &mut usize) -> Value {
        *deepest = depth.max(*deepest);
        let mut inner = |node| deep(|| self.constant(node, depth + 1, deepest));
        match self.document.json(node) {
            Json::Null => Value::Null,
            Json::Bool(value) => value.into(),
            Json::Number(digits) => Value::Number(digits.parse().expect("it was parsed before")),
            Json::String(text) => text.into(),
            Json::Array(items) => items.iter().map(|&item| inner(item)).collect(),
            Json::Object(members) => {
                members.iter().map(|&member| (self.document.key(member), inner(member))).collect()
            }
        }
    }

    /// `minimum` or `maximum`, which a Boolean beside it may make exclusive, as in draft 4.
    pub(super) fn bound(
        &mut self,
        schema: Subschema,
        keyword: Keyword,
        value: NodeId,
    ) -> Result<Term> {
        let digits = self.document.number(value)?;
        let is_set = |flag: Keyword| self.document.is_set(schema.node, flag.name());
        let set = match keyword {
            Keyword::Minimum => NumberSet::at_least(digits, is_set(Keyword::ExclusiveMinimum)),
            _ => NumberSet::at_most(digits, is_set(Keyword::ExclusiveMaximum)),
        };
        self.numbers(value, set)
    }

    pub(super) fn exclusive_bound(&mut self, keyword: Keyword, value: NodeId) -> Result<Term> {
        if let Json::Bool(_) = self.document.json(value) {
            return Ok(Term::TRUE);
        }
        let digits = self.document.number(value)?;
        let set = match keyword {
            Keyword::ExclusiveMinimum => NumberSet::at_least(digits, true),
            _ => NumberSet::at_most(digits, true),
        };
        self.numbers(value, set)
    }

    pub(super) fn multiple_of(&mut self, value: NodeId) -> Result<Term> {
        self.numbers(value, NumberSet::multiples_of(self.document.number(value)?))
    }

    fn numbers(
        &mut self,
        value: NodeId,
        set: std::result::Result<NumberSet, NumberError>,
    ) -> Result<Term> {
        let set = set.map_err(|error| self.document.error(value, error))?;
        Ok(self.terms.add(Node::Number(set.into())))
    }

    pub(super) fn at_least(&mut self, value: NodeId, range: fn(u32, u32) -> Node) -> Result<Term> {
        Ok(self.terms.add(range(self.least_count(value)?, UNBOUNDED)))
    }

    pub(super) fn at_most(&mut self, value: NodeId, range: fn(u32, u32) -> Node) -> Result<Term> {
        Ok(self.terms.add(range(0, self.most_count(value)?)))
    }

    pub(super) fn least_count(&self, value: NodeId) -> Result<u32> {
        let too_large = ErrorKind::Limit { limit: u32::MAX as usize, unit: "for a least count" };
        u32::try_from(self.count(value)?).map_err(|_| self.document.error(value, too_large))
    }

    pub(super) fn most_count(&self, value: NodeId) -> Result<u32> {
        Ok(u32::try_from(self.count(value)?).unwrap_or(UNBOUNDED))
    }

    /// A whole number in any spelling, saturating.
    fn count(&self, value: NodeId) -> Result<u64> {
        let count = match self.document.json(value) {
            Json::Number(digits) => digits.parse::<f64>().ok(),
            _ => None,
        };
        let whole = count.filter(|&count| count >= 0.0 && count == count.floor());
        let whole =
            whole.ok_or_else(|| self.document.malformed(value, "a non-negative integer"))?;
        Ok(whole as u64)
    }

    /// Holds of the strings in which `source`, found at `node`, matches somewhere.
    pub(super) fn pattern(&mut self, node: NodeId, source: &str) -> Result<Term> {
        let pattern = self.compile(node, source)?;
        Ok(self.terms.strings(pattern, source, false))
    }

    /// The `pattern` keyword. One with few strings becomes their list, which can tell the branches
    /// of a `oneOf` apart and needs no masks of its own.
    pub(super) fn value_pattern(&mut self, node: NodeId) -> Result<Term> {
        const FEW: u64 = 32;
        const SHORT: u32 = 256;
        let source = self.document.string(node)?;
        let pattern = self.compile(node, source)?;
        let Pattern { dfa, min, max } = &pattern;
        let is_list = |&start: &_| {
            dfa.longest(start).min(*max) <= SHORT && dfa.count(start, *min, *max, FEW + 1) <= FEW
        };
        let Some(start) = dfa.start().filter(is_list) else {
            return Ok(self.terms.strings(pattern, source, false));
        };
        let texts: Vec<String> = dfa.strings(start, *min, *max).collect();
        let words = self.terms.word_set(texts.iter().map(String::as_str));
        Ok(self.terms.add(Node::Words(words)))
    }

    fn compile(&self, node: NodeId, source: &str) -> Result<Pattern> {
        tokensieve_automata::ecma_pattern(source).map_err(|error| {
            let kind = ErrorKind::Pattern { pattern: clip(source), error: error.into() };
            self.document.error(node, kind)
        })
    }

    /// Draft 7, alone among the drafts, lets validators assert the content of a string.
    pub(super) fn content(&mut self, schema: Subschema) -> Result<Term> {
        let says = |key, text| {
            let value = self.document.get(schema.node, key);
            value.filter(|&value| self.document.json(value) == Json::String(text))
        };
        let (media, base64) =
            (says("contentMediaType", "application/json"), says("contentEncoding", "base64"));
        if let Some(value) = media {
            self.warn(value, "`contentMediaType` is not enforced");
        }
        base64.map_or(Ok(Term::TRUE), |value| self.pattern(value, BASE64))
    }
}
