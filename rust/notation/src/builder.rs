//! Assembles a grammar from its parts.
//!
//! Invariant: no expression is deeper than `MAX_DEPTH`. A deeper one becomes a rule of its own, so
//! whoever takes the grammar may recurse.

use tokensieve_cfg::{Expr, Fault, Grammar, RuleId, Span};

use crate::cursor::charge;

const MAX_DEPTH: usize = 64;

/// An expression, and how deep it is.
#[derive(Clone)]
pub(crate) struct Part {
    pub expr: Expr,
    depth: usize,
}

impl From<Expr> for Part {
    fn from(expr: Expr) -> Self {
        Self { expr, depth: 1 }
    }
}

#[derive(Default)]
pub(crate) struct Builder {
    pub grammar: Grammar,
    /// The rule whose body is being built.
    pub current: RuleId,
}

impl Builder {
    /// Adds a rule that matches nothing until it has a body.
    pub fn declare(&mut self, name: &str, span: Span) -> RuleId {
        self.grammar.add_rule(name, Expr::Choice(Vec::new()), span)
    }

    /// Gives the current rule its body.
    pub fn define(&mut self, body: Part) {
        self.grammar.rules[self.current.0 as usize].body = body.expr;
    }

    pub fn sequence(&mut self, parts: Vec<Part>) -> Result<Part, Fault> {
        self.join(parts, Expr::Sequence)
    }

    pub fn choice(&mut self, parts: Vec<Part>) -> Result<Part, Fault> {
        self.join(parts, Expr::Choice)
    }

    pub fn repeat(&mut self, item: Part, min: u32, max: Option<u32>) -> Result<Part, Fault> {
        self.shallow(item.expr.repeat(min, max), item.depth + 1)
    }

    fn join(&mut self, parts: Vec<Part>, kind: fn(Vec<Expr>) -> Expr) -> Result<Part, Fault> {
        charge(16 * parts.len())?;
        match <[Part; 1]>::try_from(parts) {
            Ok([only]) => Ok(only),
            Err(parts) => {
                let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
                self.shallow(kind(parts.into_iter().map(|part| part.expr).collect()), depth)
            }
        }
    }

    fn shallow(&mut self, expr: Expr, depth: usize) -> Result<Part, Fault> {
        if depth < MAX_DEPTH {
            return Ok(Part { expr, depth });
        }
        charge(0)?;
        Ok(Expr::Rule(self.helper(expr)).into())
    }

    /// Adds a rule that has the name and place of the current one.
    pub fn helper(&mut self, body: Expr) -> RuleId {
        let owner = &self.grammar.rules[self.current.0 as usize];
        tokensieve_limits::meter::spend(owner.name.len() / 2);
        let (name, span) = (owner.name.clone(), owner.span.clone());
        self.grammar.add_rule(name, body, span)
    }

    /// Returns whether the start rule reaches each rule.
    pub fn reached(&self) -> Vec<bool> {
        let mut reached = vec![false; self.grammar.rules.len()];
        let start = Expr::Rule(self.grammar.start);
        let mut pending = vec![&start];
        while let Some(expr) = pending.pop() {
            match expr {
                &Expr::Rule(RuleId(id)) => {
                    if !std::mem::replace(&mut reached[id as usize], true) {
                        pending.push(&self.grammar.rules[id as usize].body);
                    }
                }
                Expr::Sequence(parts) | Expr::Choice(parts) => pending.extend(parts),
                Expr::Repeat { item, .. } => pending.push(item),
                Expr::Terminal(_) => {}
            }
        }
        reached
    }
}
