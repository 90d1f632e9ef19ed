//! Makes each terminal of a greedy grammar lose to the rivals that an LALR lexer would prefer.
//!
//! Such a lexer tries the terminals that its parser's state may take next. Here each use of a
//! terminal competes with those of every LR(0) state that may take it, with SLR look-ahead. That is
//! never fewer rivals, so the text that is left is lexed the same way.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::{Ending, Expression};
use tokensieve_cfg::{self as cfg, Pattern};
use tokensieve_limits::meter;

use super::build::Builder;
use super::draft::{self, Draft};
use super::lr::LrStates;
use super::munching::Yield;
use super::network::{Node, TerminalId};
use crate::lex::{Kind, Spec};
use crate::table::{Id, Table, distinct, ids};
use crate::{Error, Result};

ids! {
    /// The terminals that one state of the lexer tries.
    ModeId,
}

impl Builder {
    pub fn make_greedy(&mut self, draft: &Draft) -> Result<(), Error> {
        let mut modes = Table::<ModeId, Vec<TerminalId>>::default();
        let mut modes_of = vec![Vec::new(); self.network.nodes.len()];
        let mut states = LrStates::new(&self.network, draft);
        let yielding = self.yielding(&mut states)?;
        for uses in states.all()? {
            let terminals = self.network.takes(&uses).map(|(terminal, _)| terminal);
            let greedy = terminals.filter(|terminal| self.drafts[terminal.index()].is_greedy);
            let mode = modes.add(distinct(greedy.collect()), ());
            uses.iter().for_each(|node| modes_of[node.index()].push(mode));
        }
        let mut known = FxHashMap::default();
        for (node, mode_ids) in modes_of.into_iter().enumerate() {
            let Node::Take(terminal, next) = self.network.nodes[node] else { continue };
            if !self.drafts[terminal.index()].is_greedy {
                continue;
            }
            meter::charge(4 * mode_ids.len())?;
            let (mode_ids, mut takes) = (distinct(mode_ids), Vec::new());
            for &yields in yielding.get(&node).map_or(&[Yield::Never][..], Vec::as_slice) {
                let key = (terminal, mode_ids.clone(), yields);
                if !known.contains_key(&key) {
                    let mode = key.1.iter().flat_map(|&mode| modes.key(mode)).copied().collect();
                    known.insert(key.clone(), self.in_mode(terminal, mode, yields)?);
                }
                takes.push(known[&key]);
            }
            let owner = self.network.owners[node];
            let replacement = match &distinct(takes)[..] {
                &[only] => Node::Take(only, next),
                all => Node::Fork(
                    all.iter().map(|&id| self.push(Node::Take(id, next), owner)).collect(),
                ),
            };
            self.network.nodes[node] = replacement;
        }
        Ok(())
    }

    /// `terminal` as it fares against `mode`, in a scope whose ignored terminals face it too.
    fn in_mode(
        &mut self,
        terminal: TerminalId,
        mut mode: Vec<TerminalId>,
        yields: Yield,
    ) -> Result<TerminalId, Error> {
        let mut scope = self.network.terminal(terminal).scope;
        let ignored = self.network.scopes[scope].clone();
        mode.extend(&ignored);
        meter::charge(2 * mode.len() + ignored.len() * self.network.scopes.len())?;
        let mode = distinct(mode);
        if !ignored.is_empty() {
            let drafts = ignored.iter().map(|&id| self.against(id, &mode, Yield::Never));
            let drafts = drafts.collect::<Result<Vec<_>>>()?;
            let is_same = |known: &Vec<TerminalId>| {
                known
                    .iter()
                    .map(|id| &self.drafts[id.index()].kind)
                    .eq(drafts.iter().map(|s| &s.kind))
            };
            scope =
                self.network.scopes.iter().position(is_same).unwrap_or(self.network.scopes.len());
            if scope == self.network.scopes.len() {
                let ignored = drafts
                    .into_iter()
                    .map(|s| self.terminal(&draft::Terminal { scope, ..s }, true));
                let ignored = ignored.collect::<Result<_, _>>()?;
                self.network.scopes.push(ignored);
            }
        }
        let source = self.against(terminal, &mode, yields)?;
        self.terminal(&draft::Terminal { scope, ..source }, false)
    }

    /// The texts of `terminal` that no other terminal of `mode` wins.
    fn against(
        &mut self,
        terminal: TerminalId,
        mode: &[TerminalId],
        yields: Yield,
    ) -> Result<draft::Terminal> {
        let source = self.drafts[terminal.index()].clone();
        if source.is_munching {
            return self.munching(terminal, mode, yields);
        }
        let Some((spec, own)) = contender(&source) else { return Ok(source) };
        let starts = self.lexicon[self.network.lexeme(terminal)].starts;
        let (mut earlier, mut better, mut longer) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = FxHashSet::from_iter([Arc::as_ptr(own)]);
        meter::charge(4 * mode.len())?;
        for &other in mode {
            let lexeme = self.network.lexeme(other);
            let Some((rival_spec, rival)) = contender(&self.drafts[other.index()]) else {
                continue;
            };
            if !starts.meets(self.lexicon[lexeme].starts)
                || are_unrelated(own, rival)
                || !seen.insert(Arc::as_ptr(rival))
            {
                continue;
            }
            let expression = match rival_spec.ending {
                Ending::First => rival_spec.expression.first_matches(),
                _ => rival_spec.expression.clone(),
            };
            // A match is ignored or kept before it is looked up among the keywords.
            let is_kept_alike = source.is_ignored == self.drafts[other.index()].is_ignored;
            let is_keyword = match literal(own) {
                Some(text) if is_kept_alike => self.lexicon.lexer(lexeme).matches(text)?,
                _ => false,
            };
            let is_tried_first = rival.priority > own.priority
                || (order(rival, rival_spec) > order(own, spec)
                    && !is_keyword
                    && literal(rival).is_none());
            if is_tried_first {
                earlier.push(expression);
                continue;
            }
            if rank(rival, rival_spec) > rank(own, spec) {
                better.push(expression.clone());
            }
            longer.push(expression);
        }
        if literal(own).is_none() && spec.ending != Ending::First {
            longer.push(spec.expression.clone());
        }
        let mut spec = Spec {
            rivals: (!longer.is_empty()).then(|| Expression::choice(longer)),
            ..spec.clone()
        };
        if !better.is_empty() {
            let others = Expression::choice(better).complement();
            spec.expression = Expression::intersection(vec![spec.expression, others]);
        }
        if !earlier.is_empty() {
            let unopposed = Expression::choice(earlier).not_before();
            spec.expression = Expression::sequence(vec![unopposed, spec.expression]);
        }
        if spec.ending == Ending::Whole && spec.expression.outline().has_assertions {
            spec.ending = Ending::Open;
        }
        Ok(draft::Terminal { kind: Kind::Text(spec), ..source })
    }
}

fn contender(terminal: &draft::Terminal) -> Option<(&Spec, &Arc<cfg::Terminal>)> {
    let Kind::Text(spec) = &terminal.kind else { return None };
    Some((spec, terminal.origin.as_ref()?))
}

fn literal(terminal: &cfg::Terminal) -> Option<&str> {
    let Pattern::Literal { text, .. } = &terminal.pattern else { return None };
    Some(text)
}

/// Returns whether two terminals are literals of which neither begins with the other.
fn are_unrelated(a: &cfg::Terminal, b: &cfg::Terminal) -> bool {
    let (Some(a), Some(b)) = (literal(a), literal(b)) else { return false };
    let mut pairs = a.chars().zip(b.chars()).take_while(|(a, b)| a.is_ascii() && b.is_ascii());
    pairs.any(|(a, b)| !a.eq_ignore_ascii_case(&b))
}

/// Of terminals that match the same text, the greatest wins.
fn rank<'t>(terminal: &'t cfg::Terminal, spec: &Spec) -> impl Ord + use<'t> {
    (terminal.priority, literal(terminal).is_some(), order(terminal, spec))
}

/// The lexer tries the greatest terminal first, and takes the first that matches at all.
fn order<'t>(terminal: &'t cfg::Terminal, spec: &Spec) -> impl Ord + use<'t> {
    let written = match &terminal.pattern {
        Pattern::Regex { source, .. } => source.chars().count(),
        _ => 0,
    };
    let longest = spec.expression.outline().longest;
    (terminal.priority, longest, written, Reverse(&terminal.name))
}
