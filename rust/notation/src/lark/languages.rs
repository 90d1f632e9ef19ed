//! The regular languages of terminals in llguidance's dialect, which no one pattern can spell.

use tokensieve_automata::{Expression, terminal_pattern};
use tokensieve_cfg::{Fault, Span};
use tokensieve_limits::deep;

use super::definitions::{DefinitionId, about};
use super::literal::Literal;
use super::terminals::Terminals;
use super::tree::{Kind, NodeId};
use crate::cursor::charge;

/// An expression is dropped by recursion.
const MAX_DEPTH: usize = 500;

impl<'a> Terminals<'a> {
    /// The language of a terminal, or of a rule whose attributes make it one.
    pub fn language_of(&mut self, id: DefinitionId) -> Result<Expression, Fault> {
        if let Some(known) = self.languages.get(&id) {
            // Whatever walks the whole meets this at each use.
            charge(known.outline().size)?;
            return Ok(known.clone());
        }
        let definition = &self.definitions.all[id];
        let language = if id < self.definitions.first_own && definition.bodies.len() == 1 {
            let mut regex = String::new();
            self.write_definition(id, &mut regex, 0)?;
            python(&regex).map_err(|error| fault(&error, &definition.name.span))?
        } else {
            self.enter(id)?;
            let options = self.all(&Vec::from_iter(definition.roots()))?;
            self.open.remove(&id);
            Expression::choice(options)
        };
        self.languages.insert(id, language.clone());
        Ok(language)
    }

    fn all(&mut self, ids: &[NodeId]) -> Result<Vec<Expression>, Fault> {
        ids.iter().map(|&id| self.language(id)).collect()
    }

    pub fn language(&mut self, id: NodeId) -> Result<Expression, Fault> {
        let definitions = self.definitions;
        let node = &definitions.nodes[id];
        let refusal = |what: &str| {
            let reason = format!("{what} cannot be part of a terminal, {OR_THE_LIKE}");
            Err(Fault::at(reason, node.span.clone()))
        };
        charge(24)?;
        let language = deep(|| match &node.kind {
            Kind::Literal(literal) => self.literal_language(literal, &node.span),
            Kind::Name { name, update, .. } => {
                match definitions.links.get(&id).or(definitions.names.get(&name.text)) {
                    Some(&target) if name.is_terminal && update.is_none() => {
                        self.language_of(target)
                    }
                    _ => Err(about(name, &format!("cannot be part of a terminal, {OR_THE_LIKE}"))),
                }
            }
            Kind::Sequence(items) => self.all(items).map(Expression::sequence),
            Kind::Choice(options) => self.all(options).map(Expression::choice),
            Kind::Repeat { item, min, max } => Ok(self.language(*item)?.repeat(*min, *max)),
            Kind::Intersection(operands) => self.all(operands).map(Expression::intersection),
            Kind::Complement(operand) => Ok(self.language(*operand)?.complement()),
            Kind::Substrings(chunks) => Ok(Expression::substrings(chunks)),
            Kind::Token(_) => refusal("a token"),
            Kind::Embedded(_) => refusal("a schema or a grammar"),
            Kind::Conditional(..) => refusal("`%if`"),
        })?;
        if language.outline().depth > MAX_DEPTH {
            let reason = format!("written out in full, a terminal may nest {MAX_DEPTH} deep");
            return Err(Fault::limit(reason, Some(node.span.clone())));
        }
        let is_boolean = matches!(node.kind, Kind::Intersection(_) | Kind::Complement(_));
        if is_boolean && language.outline().has_assertions {
            return Err(Fault::at("`&` and `~` take no look-around", node.span.clone()));
        }
        Ok(language)
    }

    pub fn literal_language(
        &mut self,
        literal: &'a Literal,
        span: &Span,
    ) -> Result<Expression, Fault> {
        if let Some(known) = self.literals.get(literal) {
            return Ok(known.clone());
        }
        let is_unicode = self.definitions.settings.allow_invalid_utf8 != Some(true);
        let language = match literal {
            Literal::Text { text, ignore_case: false } => Ok(Expression::literal(text)),
            // Rust's syntax has no look-around, so a pattern with some is Python's.
            Literal::Rust(source) => Expression::rust_regex(source, is_unicode).or_else(|error| {
                let looks = ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|it| source.contains(it));
                if looks { python(source) } else { Err(error) }
            }),
            _ => {
                let mut regex = String::new();
                literal.push_regex(&mut regex);
                python(&regex)
            }
        };
        let language = language.map_err(|error| fault(&error, span))?;
        self.literals.insert(literal, language.clone());
        Ok(language)
    }
}

const OR_THE_LIKE: &str =
    "of `&` or `~`, or of a rule with `lazy`, `stop`, `suffix` or `max_tokens`";

/// What Lark makes of a terminal's pattern.
fn python(source: &str) -> Result<Expression, tokensieve_automata::Error> {
    let pattern = terminal_pattern(&format!("(?u){source}"))?;
    let language = Expression::regex_within(&pattern.source)?;
    Ok(if pattern.ends_at_first_match { language.first_matches() } else { language })
}

fn fault(error: &tokensieve_automata::Error, span: &Span) -> Fault {
    let reason = format!("in this pattern: {error}");
    Fault { reason, span: Some(span.clone()), is_limit: error.is_limit() }
}
