//! Constraints of every kind, put together.
//!
//! Invariant: a blueprint's size and depth are within the limits, so walking it needs no care.

use std::sync::Arc;

use tokensieve_automata::{Escapes, Expression};
use tokensieve_cfg::{Fault, Grammar, Token, TokenClass};
use tokensieve_json::JsonLanguage;
use tokensieve_limits::meter;
use tokensieve_sql::SqlLanguage;

use crate::compile::CheckedGrammar;
use crate::{Error, FreeText, Result};

const MAX_PARTS: usize = 2_000_000;
const MAX_DEPTH: usize = 200;

/// A set of texts, as the parts that it is made of. Cloning is O(1).
#[derive(Clone)]
pub struct Blueprint {
    pub(crate) part: Arc<Part>,
    /// The captures around it, the innermost first.
    pub(crate) captures: Option<Arc<[Arc<str>]>>,
    /// Whether the captures within its parts go unreported.
    pub(crate) hides_captures: bool,
    size: usize,
    depth: usize,
}

pub(crate) enum Part {
    /// A regular language, which must close as fast as it can after `cap` tokens.
    Regular {
        expression: Expression,
        cap: Option<u32>,
    },
    Delimiter(String),
    Text(FreeText),
    Token(Token),
    Tokens(TokenClass),
    Json(JsonLanguage),
    Sql(SqlLanguage),
    Grammar(CheckedGrammar),
    /// A JSON string, with its quotes, whose value is a text of this.
    Escaped(Blueprint),
    Sequence(Vec<Blueprint>),
    Choice(Vec<Blueprint>),
    Repeat {
        item: Blueprint,
        min: u32,
        max: Option<u32>,
    },
    Members(Members<Blueprint>),
    /// The first of these, all of which may call each other.
    Rules(Vec<Blueprint>),
    /// One of the innermost rules around it.
    Call(usize),
}

/// One or more of `parts`, with the `separator` between each two.
#[derive(Clone)]
pub(crate) struct Members<P> {
    /// A rule that stands several times in a row is taken in that order.
    pub parts: Vec<(P, Presence)>,
    pub separator: Option<P>,
    pub is_ordered: bool,
    /// How many there may be beside the required ones.
    pub room: Option<u32>,
    /// How many of those there must be. A list that needs some has no order and no separator.
    pub needed: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Required,
    Optional,
    /// It comes any number of times. In an ordered list it is the last.
    Repeated,
}

impl Blueprint {
    /// The texts of a regular expression.
    pub fn regular(expression: Expression) -> Self {
        Self::leaf(Part::Regular { expression, cap: None })
    }

    /// Just `text`, in which each special token may stand for its own spelling.
    pub fn delimiter(text: &str) -> Self {
        Self::leaf(Part::Delimiter(text.to_owned()))
    }

    /// Free text.
    pub fn text(text: FreeText) -> Result<Self, Error> {
        if text.stops().any(str::is_empty) {
            return Err(Error::unplaced("free text cannot stop at, or exclude, the empty string"));
        }
        Ok(Self::leaf(Part::Text(text)))
    }

    /// One special token.
    pub fn token(token: Token) -> Self {
        Self::leaf(Part::Token(token))
    }

    /// One token of a set, special or not.
    pub fn tokens(set: TokenClass) -> Self {
        Self::leaf(Part::Tokens(set))
    }

    /// The JSON texts of a schema.
    pub fn json(language: JsonLanguage) -> Self {
        Self::leaf(Part::Json(language))
    }

    /// The statements of a database.
    pub fn sql(language: SqlLanguage) -> Self {
        Self::leaf(Part::Sql(language))
    }

    /// The texts of a grammar. Fails if a terminal is malformed.
    pub fn grammar(grammar: &Grammar) -> Result<Self, Fault> {
        Self::grammar_with(grammar, &[])
    }

    /// The same, for a grammar in which each [`Part`](tokensieve_cfg::Pattern::Part) is one of `parts`.
    pub fn grammar_with(grammar: &Grammar, parts: &[Self]) -> Result<Self, Fault> {
        let checked = CheckedGrammar::new(grammar, parts)?;
        Self::holding(parts.to_vec(), |_| Part::Grammar(checked)).map_err(Error::into_fault)
    }

    /// Each of `parts` in turn.
    pub fn sequence(parts: Vec<Self>) -> Result<Self, Error> {
        Self::holding(parts, Part::Sequence)
    }

    /// Any of `parts`.
    pub fn choice(parts: Vec<Self>) -> Result<Self, Error> {
        Self::holding(parts, Part::Choice)
    }

    /// From `min` to `max` times this, with `separator` between each two.
    pub fn repeat(
        &self,
        min: u32,
        max: Option<u32>,
        separator: Option<Self>,
    ) -> Result<Self, Error> {
        if max.is_some_and(|max| max < min) {
            return Err(Error::unplaced("the minimum count is greater than the maximum"));
        }
        let Some(separator) = separator.filter(|_| max.is_none_or(|max| max > 1)) else {
            let item = self.clone();
            return Self::holding(vec![item.clone()], |_| Part::Repeat { item, min, max });
        };
        let more = Self::sequence(vec![separator, self.clone()])?;
        let more = more.repeat(min.saturating_sub(1), max.map(|max| max - 1), None)?;
        let some = Self::sequence(vec![self.clone(), more])?;
        if min == 0 { some.repeat(0, Some(1), None) } else { Ok(some) }
    }

    /// From one to `most` members, with `separator` between each two. Each of `once` comes once at
    /// most, and must come if its flag is set; `repeated` comes any number of times. With
    /// `is_ordered` they keep this order. Neither a member nor the separator may be empty.
    ///
    /// Any order costs no more to compile than one.
    ///
    /// ```
    /// use tokensieve_grammar::{Blueprint, GrammarLanguage};
    ///
    /// let [a, b, comma] = ["a", "b", ","].map(Blueprint::delimiter);
    /// let list = Blueprint::members(vec![(a, true), (b, false)], None, Some(comma), false, None)?;
    /// let list = GrammarLanguage::new(list);
    /// assert!(list.matches(b"b,a")? && !list.matches(b"b")? && !list.matches(b"a,b,a")?);
    /// # Ok::<(), tokensieve_grammar::Error>(())
    /// ```
    pub fn members(
        once: Vec<(Self, bool)>,
        repeated: Option<Self>,
        separator: Option<Self>,
        is_ordered: bool,
        most: Option<u32>,
    ) -> Result<Self, Error> {
        let required = once.iter().filter(|member| member.1).count() as u32;
        if most.is_some_and(|most| most < required) {
            return Self::choice(Vec::new());
        }
        let presence =
            |is_required| if is_required { Presence::Required } else { Presence::Optional };
        let parts = once.into_iter().map(|(part, is_required)| (part, presence(is_required)));
        let parts: Vec<_> = parts.chain(repeated.map(|part| (part, Presence::Repeated))).collect();
        let all = parts.iter().map(|part| part.0.clone()).chain(separator.clone()).collect();
        let room = most.map(|most| most - required);
        Self::holding(all, |_| {
            Part::Members(Members { parts, separator, is_ordered, room, needed: 0 })
        })
    }

    /// The texts of the first of `rules`, in each of which [`Self::call`] stands for another.
    pub fn rules(rules: Vec<Self>) -> Result<Self, Error> {
        Self::holding(rules, Part::Rules)
    }

    /// The rule with this index, of the innermost [`Self::rules`] around it.
    pub fn call(index: usize) -> Self {
        Self::leaf(Part::Call(index))
    }

    /// The texts that all of `parts` have. They must be regular. The least token cap holds.
    pub fn intersection(parts: &[Self]) -> Result<Self, Error> {
        let expressions = parts.iter().map(Self::uncapped_expression).collect::<Result<_, _>>()?;
        let cap = parts.iter().filter_map(Self::cap).min();
        let expression = Expression::intersection(expressions);
        Self::holding(parts.to_vec(), |_| Part::Regular { expression, cap })
    }

    /// The texts that this does not have. It must be regular.
    pub fn complement(&self) -> Result<Self, Error> {
        let expression = self.expression()?.complement();
        Self::holding(vec![self.clone()], |_| Part::Regular { expression, cap: None })
    }

    /// The same texts, which [`captures`](crate::GrammarLanguage::captures) reports as `name`.
    /// Nothing else sees a capture, and one inside an intersection or a complement is dropped.
    pub fn capture(&self, name: &str) -> Self {
        let inner = self.captures.as_deref().unwrap_or_default().iter().cloned();
        Self { captures: Some(inner.chain([name.into()]).collect()), ..self.clone() }
    }

    /// The same texts, with none of the captures that it has so far.
    pub fn without_captures(&self) -> Self {
        Self { captures: None, hides_captures: true, ..self.clone() }
    }

    /// The same texts, for use in a larger blueprint, which does not report what the rules of a
    /// grammar capture.
    pub fn as_part(&self) -> Self {
        let hides_captures = self.hides_captures || matches!(*self.part, Part::Grammar(_));
        Self { hides_captures, ..self.clone() }
    }

    /// The one regular expression that this is, if it has no other parts and no token cap.
    pub fn as_regular(&self) -> Option<&Expression> {
        match &*self.part {
            Part::Regular { expression, cap: None } => Some(expression),
            _ => None,
        }
    }

    fn leaf(part: Part) -> Self {
        Self { part: Arc::new(part), captures: None, hides_captures: false, size: 1, depth: 0 }
    }

    pub(crate) fn holding(
        parts: Vec<Self>,
        whole: impl FnOnce(Vec<Self>) -> Part,
    ) -> Result<Self, Error> {
        let size = parts.iter().fold(1usize, |size, part| size.saturating_add(part.size));
        let depth = parts.iter().map(|part| part.depth + 1).max().unwrap_or(0);
        let reason = match (size > MAX_PARTS, depth > MAX_DEPTH) {
            (true, _) => format!("the constraint exceeds the limit of {MAX_PARTS} parts"),
            (_, true) => format!("the constraint exceeds the limit of {MAX_DEPTH} nested parts"),
            _ => return Ok(Self { size, depth, ..Self::leaf(whole(parts)) }),
        };
        Err(Fault::limit(reason, None).into())
    }

    fn cap(&self) -> Option<u32> {
        match &*self.part {
            Part::Regular { cap, .. } => *cap,
            Part::Text(text) => text.max_tokens,
            _ => None,
        }
    }

    fn expression(&self) -> Result<Expression, Error> {
        if self.cap().is_some() {
            return Err(Error::unplaced(
                "max_tokens cannot be enforced under `~`, or deeper than an operand of `&`",
            ));
        }
        self.uncapped_expression()
    }

    fn uncapped_expression(&self) -> Result<Expression, Error> {
        let irregular = |what: &str| {
            Err(Error::unplaced(format!("`&` and `~` take regular constraints, not {what}")))
        };
        // An assertion would see its neighbours here, which it does not outside `&` and `~`.
        let inner = |part: &Self| match part.expression()? {
            inner if inner.outline().has_assertions => {
                irregular("a sum or repeat of patterns with look-around; write it as one pattern")
            }
            inner => Ok(inner),
        };
        meter::charge(32)?;
        match &*self.part {
            Part::Regular { expression, .. } => Ok(expression.clone()),
            Part::Delimiter(text) => Ok(Expression::literal(text)),
            Part::Text(text) => {
                meter::charge(text.stops().map(|stop| 128 + 16 * stop.len()).sum())?;
                Ok(text.expression())
            }
            Part::Sequence(parts) => {
                parts.iter().map(inner).collect::<Result<_, _>>().map(Expression::sequence)
            }
            Part::Choice(parts) => {
                parts.iter().map(Self::expression).collect::<Result<_, _>>().map(Expression::choice)
            }
            Part::Repeat { item, min, max } => Ok(inner(item)?.repeat(*min, *max)),
            Part::Escaped(value) => {
                let (quote, value) = (Expression::literal("\""), inner(value)?);
                Ok(Expression::sequence(vec![
                    quote.clone(),
                    value.escaped(Escapes::Unicode),
                    quote,
                ]))
            }
            Part::Token(_) | Part::Tokens(_) => irregular("a special token"),
            Part::Json(_) => irregular("a schema"),
            Part::Sql(_) => irregular("SQL"),
            Part::Members(_) | Part::Rules(_) | Part::Call(_) => irregular("a tool's arguments"),
            Part::Grammar(_) => irregular("a grammar"),
        }
    }
}
