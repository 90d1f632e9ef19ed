//! Keeps captures out of left recursion, where any number of them could open before one character.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;
use tokensieve_cfg::{Expr, Fault, Grammar, Rule, RuleId};
use tokensieve_limits::meter;

use super::nullable::Nullable;
use crate::cursor::charge;

/// Has each captured rule that starts with itself start with a copy that captures nothing.
pub(super) fn keep_outermost(grammar: &mut Grammar) -> Result<(), Fault> {
    if grammar.rules.iter().all(|rule| rule.capture.is_none()) {
        return Ok(());
    }
    let nullable = Nullable::of(grammar)?;
    let mut graph = DiGraph::<(), (), u32>::with_capacity(grammar.rules.len(), 0);
    grammar.rules.iter().for_each(|_| _ = graph.add_node(()));
    for (id, rule) in (0..).zip(&mut grammar.rules) {
        first_calls(&mut rule.body, &nullable, &mut |callee| {
            graph.extend_with_edges([(id, callee.0)])
        });
    }
    for group in kosaraju_scc(&graph) {
        let is_captured = |at: usize| grammar.rules[at].capture.is_some();
        let captured: Vec<_> =
            group.iter().map(|id| id.index()).filter(|&at| is_captured(at)).collect();
        if captured.is_empty() || group.len() == 1 && !graph.contains_edge(group[0], group[0]) {
            continue;
        }
        let (first, mut copies) = (grammar.rules.len(), FxHashMap::default());
        for id in group {
            charge(64)?;
            copies.insert(RuleId(id.index() as u32), RuleId(grammar.rules.len() as u32));
            grammar.rules.push(Rule { capture: None, ..grammar.rules[id.index()].clone() });
        }
        let mut redirect = |callee: &mut RuleId| *callee = *copies.get(callee).unwrap_or(callee);
        for at in captured.into_iter().chain(first..grammar.rules.len()) {
            let rule = &mut grammar.rules[at];
            first_calls(&mut rule.body, &nullable, &mut redirect);
            rule.members.iter_mut().flat_map(|it| &mut it.each).for_each(|it| redirect(&mut it.0));
        }
    }
    Ok(())
}

/// Shows `visit` each call that may come before any text of `expr`.
fn first_calls(expr: &mut Expr, nullable: &Nullable, visit: &mut impl FnMut(&mut RuleId)) {
    meter::spend(8);
    match expr {
        Expr::Rule(rule) => visit(rule),
        Expr::Terminal(_) => {}
        Expr::Choice(options) => options.iter_mut().for_each(|it| first_calls(it, nullable, visit)),
        Expr::Sequence(parts) => {
            let leading = nullable.leading(parts.iter());
            parts[..leading].iter_mut().for_each(|it| first_calls(it, nullable, visit));
        }
        Expr::Repeat { item, .. } => first_calls(item, nullable, visit),
    }
}
