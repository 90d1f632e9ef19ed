//! A grammar whose terminals have been read, which is all that needs no vocabulary.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::{Ending, Expression};
use tokensieve_cfg::{
    Expr, Fault, Grammar, Pattern, RuleId, Terminal, TerminalId, Token, TokenClass,
};

use super::{callees, visit};
use crate::Blueprint;
use crate::lex::Spec;
use crate::table::distinct;

pub(crate) struct CheckedGrammar {
    pub grammar: Grammar,
    /// As in [`callees_first`].
    pub rules: Vec<RuleId>,
    /// By terminal. Those that nothing uses are left as declared.
    pub leaves: Vec<Leaf>,
    /// By terminal, shared with whatever is made from it.
    pub terminals: Vec<Arc<Terminal>>,
}

#[derive(Clone)]
pub(crate) enum Leaf {
    Text(Spec),
    Token(Token),
    Tokens(TokenClass),
    Part(Blueprint),
    Declared,
}

impl CheckedGrammar {
    pub fn new(grammar: &Grammar, parts: &[Blueprint]) -> Result<Self, Fault> {
        let mut leaves = vec![Leaf::Declared; grammar.terminals.len()];
        let (rules, mut known) = (callees_first(grammar), FxHashMap::default());
        for TerminalId(id) in used_terminals(grammar, &rules) {
            let terminal = &grammar.terminals[id as usize];
            if !known.contains_key(&terminal.pattern) {
                known.insert(&terminal.pattern, read(terminal, parts)?);
            }
            leaves[id as usize] = known[&terminal.pattern].clone();
        }
        let terminals = grammar.terminals.iter().cloned().map(Arc::new).collect();
        Ok(Self { grammar: grammar.clone(), rules, leaves, terminals })
    }

    /// Returns whether it compiles alike for every vocabulary that can spell all characters.
    pub fn is_only_text(&self) -> bool {
        self.leaves.iter().all(|leaf| match leaf {
            Leaf::Text(spec) => spec.cap.is_none(),
            other => matches!(other, Leaf::Declared),
        })
    }
}

fn used_terminals(grammar: &Grammar, rules: &[RuleId]) -> Vec<TerminalId> {
    let mut used = grammar.ignored.clone();
    used.extend(grammar.indentation.as_ref().map(|indentation| indentation.newline));
    for rule in rules {
        visit(&grammar.rules[rule.0 as usize].body, |expr| {
            if let Expr::Terminal(terminal) = expr {
                used.push(*terminal);
            }
        });
    }
    distinct(used)
}

/// The rules that the start reaches, each after those that it calls, recursion aside.
fn callees_first(grammar: &Grammar) -> Vec<RuleId> {
    let (mut pending, mut seen) = (vec![(grammar.start, false)], FxHashSet::default());
    let mut order = Vec::new();
    while let Some((rule, is_done)) = pending.pop() {
        if is_done {
            order.push(rule);
        } else if seen.insert(rule) {
            let called = callees(&grammar.rules[rule.0 as usize].body);
            pending.push((rule, true));
            pending.extend(called.into_iter().map(|callee| (callee, false)));
        }
    }
    order
}

fn read(terminal: &Terminal, parts: &[Blueprint]) -> Result<Leaf, Fault> {
    let fault = |reason: String, is_limit| Fault {
        reason: format!("in the terminal {}: {reason}", terminal.name),
        span: Some(terminal.span.clone()),
        is_limit,
    };
    let regex = |source: &str| {
        Expression::regex_within(source).map_err(|error| fault(error.to_string(), error.is_limit()))
    };
    let text = |expression: Expression, lazy, cap| {
        if expression.outline().reach_behind > 1 {
            let reason = "a look-behind may read only one character before the terminal";
            return Err(fault(reason.to_owned(), false));
        }
        let ending = match (lazy, expression.outline().has_assertions) {
            (true, _) => Ending::First,
            (false, true) => Ending::Open,
            (false, false) => Ending::Whole,
        };
        Ok(Leaf::Text(Spec { ending, cap, ..Spec::plain(expression) }))
    };
    Ok(match &terminal.pattern {
        Pattern::Literal { text, ignore_case: false } => {
            Leaf::Text(Spec::plain(Expression::literal(text)))
        }
        Pattern::Literal { text, ignore_case: true } => {
            let escaped: String = text.chars().map(|c| format!(r"\U{:08x}", c as u32)).collect();
            Leaf::Text(Spec::plain(regex(&format!("(?i){escaped}"))?))
        }
        Pattern::Regex { source, lazy } => text(regex(source)?, *lazy, None)?,
        Pattern::Regular { expression, lazy, max_tokens } => {
            text(expression.clone(), *lazy, *max_tokens)?
        }
        Pattern::Token(token) => Leaf::Token(token.clone()),
        Pattern::Tokens(tokens) => Leaf::Tokens(tokens.clone()),
        Pattern::Part(index) => match parts.get(*index) {
            Some(part) => Leaf::Part(part.clone()),
            None => return Err(fault("its constraint is not given".to_owned(), false)),
        },
        Pattern::Declared => Leaf::Declared,
    })
}
