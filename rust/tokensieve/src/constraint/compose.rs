//! Constraints that are made of others, and the parts that stand between them.

use std::collections::HashSet;

use tokensieve_cfg::{Token, TokenClass};
use tokensieve_grammar::{Blueprint, FreeText, GrammarLanguage};
use tokensieve_limits::meter;

use crate::constraint::Kind;
use crate::{Constraint, Error, Limits};

/// The operations of handling one operand, or one string of free text, here and in the caller.
const OPERAND_WORK: usize = 64;
/// Those of visiting a part within an operand.
const VISIT_WORK: usize = 2;

impl Constraint {
    /// Returns just `text`, in which each special token may stand for its spelling.
    pub fn delimiter(text: &str, limits: &Limits) -> Self {
        Self::leaf(Blueprint::delimiter(text).into(), text.len(), limits)
    }

    /// Returns free text.
    pub fn text(text: FreeText, limits: &Limits) -> Result<Self, Error> {
        let source_bytes = text.until.iter().chain(&text.excluding).map(String::len).sum();
        Self::read(limits, source_bytes, || {
            meter::charge(OPERAND_WORK * (text.until.len() + text.excluding.len()))?;
            Ok(Blueprint::text(text)?.into())
        })
    }

    /// Returns one special token.
    pub fn token(token: Token, limits: &Limits) -> Self {
        Self::leaf(Blueprint::token(token).into(), 0, limits)
    }

    /// Returns one token of a set, special or not. Only an index knows tokens, so to the other
    /// methods a name is its text, an id has no text, and a negated set is any text but the empty.
    pub fn tokens(set: TokenClass, limits: &Limits) -> Self {
        Self::leaf(Blueprint::tokens(set).into(), 0, limits)
    }

    /// Returns a text of each of `parts` in turn.
    pub fn sequence(parts: &[Self], limits: &Limits) -> Result<Self, Error> {
        Self::composed(limits, parts, || Blueprint::sequence(blueprints(parts)))
    }

    /// Returns the texts of any of `parts`.
    pub fn union(parts: &[Self], limits: &Limits) -> Result<Self, Error> {
        Self::composed(limits, parts, || Blueprint::choice(blueprints(parts)))
    }

    /// Returns the texts that all of the regular `parts` have.
    pub fn intersection(parts: &[Self], limits: &Limits) -> Result<Self, Error> {
        Self::composed(limits, parts, || Blueprint::intersection(&blueprints(parts)))
    }

    /// Returns the texts that this regular constraint does not have.
    pub fn complement(&self, limits: &Limits) -> Result<Self, Error> {
        Self::composed(limits, [self], || self.blueprint().complement())
    }

    /// Returns the JSON strings, with their quotes, whose values are texts of this.
    ///
    /// A character has the spellings that `json.dumps` gives it, with or without `ensure_ascii`.
    /// Only a grammar's terminal that may start or end past ASCII, and whose edges count for word
    /// boundaries or look-behind, has no `\uXXXX` for such characters. A schema, a special token,
    /// indentation and a second level of escapes are refused.
    ///
    /// ```
    /// use tokensieve::{Constraint, Limits};
    ///
    /// let limits = Limits::default();
    /// let lines = Constraint::regex("(é+\n)+", &limits)?.escaped(&limits)?;
    /// assert!(lines.matches(r#""é\n\u00e9\n""#)? && !lines.matches("\"é\n\"")?);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn escaped(&self, limits: &Limits) -> Result<Self, Error> {
        Self::composed(limits, [self], || self.blueprint().escaped())
    }

    /// Returns from `min` to `max` texts of this, with one of `separator` between each two.
    pub fn repeat(
        &self,
        min: u32,
        max: Option<u32>,
        separator: Option<&Self>,
        limits: &Limits,
    ) -> Result<Self, Error> {
        Self::composed(limits, [self, separator.unwrap_or(self)], || {
            self.blueprint().repeat(min, max, separator.map(Self::blueprint))
        })
    }

    pub(crate) fn blueprint(&self) -> Blueprint {
        match &self.kind {
            Kind::Regular(regular) => Blueprint::regular(regular.expression()),
            Kind::Json(json) => Blueprint::json((**json).clone()),
            Kind::Sql(sql) => Blueprint::sql((**sql).clone()),
            Kind::Grammar(language, _) => language.blueprint().as_part(),
        }
    }

    /// Runs `join`, which makes a blueprint of those of `parts`, within the limit on compiling.
    pub(crate) fn composed<'a>(
        limits: &Limits,
        parts: impl IntoIterator<Item = &'a Self>,
        join: impl FnOnce() -> Result<Blueprint, tokensieve_grammar::Error>,
    ) -> Result<Self, Error> {
        let (mut distinct, mut seen) = (Vec::from_iter(parts), HashSet::new());
        let operands = distinct.len();
        distinct.retain(|part| seen.insert(part.identity()));
        let (source_bytes, visited) = source_bytes(&distinct);
        let whole = Self::made(limits, source_bytes, || {
            meter::charge(OPERAND_WORK * operands + VISIT_WORK * visited)?;
            Ok(join()?.into())
        })?;
        Ok(Self { parts: distinct.into_iter().cloned().collect(), ..whole })
    }
}

impl From<Blueprint> for Kind {
    fn from(blueprint: Blueprint) -> Self {
        Self::Grammar(GrammarLanguage::new(blueprint).into(), Default::default())
    }
}

/// The size of the sources in `parts`, and how many parts were visited to find it. A source counts
/// once, however many of them hold it, or else each level of sharing would double the limits.
fn source_bytes(parts: &[&Constraint]) -> (usize, usize) {
    let most = parts.iter().fold(0, |sum, part| part.source_bytes.saturating_add(sum));
    // Up to the usual size, the limits do not depend on it.
    if most <= meter::USUAL_SOURCE_BYTES || parts.len() == 1 {
        return (most, 0);
    }
    let (mut pending, mut seen, mut bytes) = (parts.to_vec(), HashSet::new(), 0);
    while let Some(part) = pending.pop() {
        if seen.insert(part.identity()) {
            bytes += if part.parts.is_empty() { part.source_bytes } else { 0 };
            pending.extend(&*part.parts);
        }
    }
    (bytes.min(most), seen.len())
}

fn blueprints(parts: &[Constraint]) -> Vec<Blueprint> {
    parts.iter().map(Constraint::blueprint).collect()
}
