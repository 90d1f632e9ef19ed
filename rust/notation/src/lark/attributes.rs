//! What the attributes of a rule make of it.

use tokensieve_automata::Expression;
use tokensieve_cfg::{Capture, Expr, Fault, Pattern};
use tokensieve_limits::{deep, meter};

use super::definitions::DefinitionId;
use super::extensions::Attributes;
use super::literal::Literal;
use super::rules::Lowering;
use super::tree::{Kind, NodeId};
use crate::cursor::charge;

/// A stop is looked for at the end of rules within rules, to this depth.
const MAX_STOP_DEPTH: usize = 8;

impl<'a> Lowering<'a> {
    /// The body of a rule, if its attributes make that one terminal.
    pub fn attributed(&mut self, id: DefinitionId) -> Result<Option<Expr>, Fault> {
        let definition = &self.definitions.all[id];
        let Attributes { is_lazy, max_tokens, max_chars, .. } = definition.attributes;
        let lazy = is_lazy && !self.ends_with_token(id);
        if max_tokens == Some(0) {
            return Ok(Some(Expr::Sequence(Vec::new())));
        } else if !lazy && max_tokens.is_none() && max_chars.is_none() {
            return Ok(None);
        }
        let mut parts = vec![self.terminals.language_of(id)?];
        if max_chars.is_some() {
            parts.push(Expression::any_char().repeat(0, max_chars));
            parts = vec![Expression::intersection(parts)];
        }
        parts.extend(self.stop(id)?.map(|(_, stop)| stop));
        let expression = Expression::sequence(parts);
        let (name, pattern) = (&definition.name, Pattern::Regular { expression, lazy, max_tokens });
        Ok(Some(Expr::Terminal(self.builder.grammar.add_terminal(
            &name.text,
            pattern,
            name.span.clone(),
        ))))
    }

    /// Text holds no special token, so a rule that ends with one is as lazy as it can be.
    fn ends_with_token(&self, id: DefinitionId) -> bool {
        let (nodes, rule) = (&self.definitions.nodes, &self.definitions.all[id]);
        let is_token = |&id: &NodeId| matches!(nodes[id].kind, Kind::Token(_));
        let ends = |root: NodeId| matches!(&nodes[root].kind, Kind::Sequence(items) if items.last().is_some_and(is_token));
        rule.attributes.stop.is_none() && rule.roots().all(ends)
    }

    /// The body of a rule and its stop, if it has one.
    fn stop(&mut self, id: DefinitionId) -> Result<Option<(Expression, Expression)>, Fault> {
        let Some(nodes) = &self.definitions.all[id].attributes.stop else { return Ok(None) };
        Ok(Some((self.terminals.language_of(id)?, self.terminals.language(nodes.end - 1)?)))
    }

    pub fn capture(&mut self, id: DefinitionId) -> Result<Option<Capture>, Fault> {
        let attributes = &self.definitions.all[id].attributes;
        let (name, stop_name) = (attributes.capture.clone(), attributes.stop_capture.clone());
        if name.is_none() && stop_name.is_none() {
            return Ok(None);
        }
        charge(name.iter().chain(&stop_name).map(String::len).sum())?;
        Ok(Some(Capture { name, stop_name, stop: self.stop(id)? }))
    }

    /// What is left of `next` if it starts by repeating the `stop` that `previous` ends with.
    ///
    /// llguidance takes a stop back from the model, so grammars write it again. Here it stays.
    pub fn past_stop(&mut self, previous: NodeId, next: NodeId) -> Result<Option<Expr>, Fault> {
        if !self.has_stops {
            return Ok(None);
        }
        let stop = self.last_stop(previous, MAX_STOP_DEPTH);
        charge(0)?;
        let Some(stop) = stop else { return Ok(None) };
        if self.is_same(stop, next) {
            return Ok(Some(Expr::Sequence(Vec::new())));
        }
        let [Some(stop), Some(text)] = [stop, next].map(|id| match self.literal(id)? {
            Literal::Text { text, ignore_case: false } => Some(text),
            _ => None,
        }) else {
            return Ok(None);
        };
        let span = self.definitions.nodes[next].span.clone();
        Ok(text.strip_prefix(&**stop).map(|rest| {
            let grammar = &mut self.builder.grammar;
            Expr::Terminal(grammar.add_terminal(format!("{rest:?}"), Pattern::literal(rest), span))
        }))
    }

    /// The `stop` with which every text of the node `id` ends.
    fn last_stop(&self, id: NodeId, depth: usize) -> Option<NodeId> {
        meter::charge(4).ok()?;
        let common = |options: &[NodeId], depth| {
            let first = self.last_stop(*options.first()?, depth)?;
            let is_same =
                |&id: &NodeId| self.last_stop(id, depth).is_some_and(|it| self.is_same(it, first));
            options[1..].iter().all(is_same).then_some(first)
        };
        deep(|| match &self.definitions.nodes[id].kind {
            Kind::Name { name, .. } if !name.is_terminal => {
                let rule = &self.definitions.all[*self.definitions.names.get(&name.text)?];
                match &rule.attributes.stop {
                    Some(nodes) => rule.attributes.hides_stop.then_some(nodes.end - 1),
                    None => common(&Vec::from_iter(rule.roots()), depth.checked_sub(1)?),
                }
            }
            Kind::Sequence(items) => self.last_stop(*items.last()?, depth),
            Kind::Choice(options) => common(options, depth),
            _ => None,
        })
    }

    fn is_same(&self, a: NodeId, b: NodeId) -> bool {
        match [a, b].map(|id| &self.definitions.nodes[id].kind) {
            [Kind::Name { name: a, .. }, Kind::Name { name: b, .. }] if a.text == b.text => true,
            _ => a == b || self.literal(a).is_some_and(|it| Some(it) == self.literal(b)),
        }
    }

    /// The literal that the node `id` is or names.
    fn literal(&self, id: NodeId) -> Option<&'a Literal> {
        match &self.definitions.nodes[id].kind {
            Kind::Literal(literal) => Some(literal),
            Kind::Name { name, .. } if name.is_terminal => {
                self.terminals.sole_literal(*self.definitions.names.get(&name.text)?)
            }
            _ => None,
        }
    }
}
