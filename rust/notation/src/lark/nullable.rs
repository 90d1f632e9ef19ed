//! Which parts of a grammar match the empty text.

use tokensieve_automata::{CharSet, Ending, Lazy};
use tokensieve_cfg::{Expr, Fault, Grammar, Pattern};
use tokensieve_limits::meter;

use crate::cursor::charge;

/// A schema or a grammar within another counts as never empty.
pub(super) struct Nullable {
    rules: Vec<bool>,
    terminals: Vec<bool>,
}

impl Nullable {
    pub fn of(grammar: &Grammar) -> Result<Self, Fault> {
        let terminals = grammar.terminals.iter().map(|terminal| match &terminal.pattern {
            Pattern::Literal { text, .. } => Ok(text.is_empty()),
            Pattern::Regular { expression, .. } => {
                let lazy = Lazy::of(expression.clone(), CharSet::all(), Ending::Whole);
                let is_nullable = lazy.and_then(|mut lazy| lazy.matches(""));
                is_nullable
                    .map_err(|error| Fault::limit(error.to_string(), Some(terminal.span.clone())))
            }
            _ => Ok(false),
        });
        let terminals = terminals.collect::<Result<_, _>>()?;
        let mut found = Self { rules: vec![false; grammar.rules.len()], terminals };
        // Most rules come after their callers.
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (at, rule) in grammar.rules.iter().enumerate().rev() {
                charge(1)?;
                if !found.rules[at] && found.has(&rule.body) {
                    (found.rules[at], has_grown) = (true, true);
                }
            }
        }
        Ok(found)
    }

    pub fn has(&self, expr: &Expr) -> bool {
        meter::spend(1);
        match expr {
            Expr::Rule(rule) => self.rules[rule.0 as usize],
            Expr::Terminal(terminal) => self.terminals[terminal.0 as usize],
            Expr::Sequence(parts) => parts.iter().all(|part| self.has(part)),
            Expr::Choice(parts) => parts.iter().any(|part| self.has(part)),
            Expr::Repeat { item, min, .. } => *min == 0 || self.has(item),
        }
    }

    /// How many of `parts`, from the first, may hold the first character of their sequence.
    pub fn leading<'e>(&self, parts: impl ExactSizeIterator<Item = &'e Expr>) -> usize {
        let (count, mut parts) = (parts.len(), parts);
        parts.position(|part| !self.has(part)).map_or(count, |at| at + 1)
    }
}
