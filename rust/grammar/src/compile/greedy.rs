//! Makes each terminal of a greedy grammar lose to the rivals that an LALR lexer would prefer.
//!
//! Such a lexer tries the terminals that its parser's state may take next. Here each use of a
//! terminal competes with those of every LR(0) state that may take it, with SLR look-ahead. That is
//! never fewer rivals, so the text that is left is lexed the same way.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::{Ending, Expression};
use tokensieve_cfg::{self as cfg, Pattern, RuleId};
use tokensieve_limits::meter;

use super::build::Builder;
use super::draft::{self, Draft};
use super::network::{Network, Node, NodeId, TerminalId};
use crate::lex::{Kind, Spec};
use crate::table::{Id, Table, distinct, ids};
use crate::{Error, Result};

ids! {
    /// The terminals that one state of the lexer tries.
    FieldId,
}

/// Items of an LR(0) state that are past the start of their rule: the next node, and the rule.
type Kernel = Vec<(NodeId, RuleId)>;

impl Builder {
    pub fn make_greedy(&mut self, draft: &Draft) -> Result<(), Error> {
        let mut fields = Table::<FieldId, Vec<TerminalId>>::default();
        let mut fields_of = vec![Vec::new(); self.network.nodes.len()];
        for uses in Contexts::new(&self.network, draft).all()? {
            let terminals = self.network.takes(&uses).map(|(terminal, _)| terminal);
            let greedy = terminals.filter(|terminal| self.sources[terminal.index()].is_greedy);
            let field = fields.add(distinct(greedy.collect()), ());
            uses.iter().for_each(|node| fields_of[node.index()].push(field));
        }
        let mut known = FxHashMap::default();
        for (node, field_ids) in fields_of.into_iter().enumerate() {
            let Node::Take(terminal, next) = self.network.nodes[node] else { continue };
            if !self.sources[terminal.index()].is_greedy {
                continue;
            }
            meter::charge(4 * field_ids.len())?;
            let key = (terminal, distinct(field_ids));
            if !known.contains_key(&key) {
                let field = key.1.iter().flat_map(|&field| fields.key(field)).copied().collect();
                known.insert(key.clone(), self.in_field(terminal, field)?);
            }
            self.network.nodes[node] = Node::Take(known[&key], next);
        }
        Ok(())
    }

    /// `terminal` as it fares against `field`, in a scope whose ignored terminals face it too.
    fn in_field(
        &mut self,
        terminal: TerminalId,
        mut field: Vec<TerminalId>,
    ) -> Result<TerminalId, Error> {
        let mut scope = self.network.terminal(terminal).scope;
        let ignored = self.network.scopes[scope].clone();
        field.extend(&ignored);
        meter::charge(2 * field.len() + ignored.len() * self.network.scopes.len())?;
        let field = distinct(field);
        if !ignored.is_empty() {
            let sources = ignored.iter().map(|&id| self.against(id, &field));
            let sources = sources.collect::<Result<Vec<_>>>()?;
            let is_same = |known: &Vec<TerminalId>| {
                known
                    .iter()
                    .map(|id| &self.sources[id.index()].kind)
                    .eq(sources.iter().map(|s| &s.kind))
            };
            scope =
                self.network.scopes.iter().position(is_same).unwrap_or(self.network.scopes.len());
            if scope == self.network.scopes.len() {
                let ignored = sources
                    .into_iter()
                    .map(|s| self.terminal(&draft::Terminal { scope, ..s }, true));
                let ignored = ignored.collect::<Result<_, _>>()?;
                self.network.scopes.push(ignored);
            }
        }
        let source = self.against(terminal, &field)?;
        self.terminal(&draft::Terminal { scope, ..source }, false)
    }

    /// The texts of `terminal` that no other terminal of `field` wins.
    fn against(&mut self, terminal: TerminalId, field: &[TerminalId]) -> Result<draft::Terminal> {
        let source = self.sources[terminal.index()].clone();
        let Some((spec, own)) = contender(&source) else { return Ok(source) };
        let starts = self.lexicon[self.network.lexeme(terminal)].starts;
        let (mut earlier, mut better, mut longer) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = FxHashSet::from_iter([Arc::as_ptr(own)]);
        meter::charge(4 * field.len())?;
        for &other in field {
            let lexeme = self.network.lexeme(other);
            let Some((rival_spec, rival)) = contender(&self.sources[other.index()]) else {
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
            let is_kept_alike = source.is_ignored == self.sources[other.index()].is_ignored;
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

/// Finds the uses of terminals that may come next, in each state that a terminal leads to.
struct Contexts<'n> {
    network: &'n Network,
    /// By rule, the first copy of the user's rule that it is a copy of.
    families: Vec<RuleId>,
    /// By family, the node after each call and the rule that it is in.
    callers: FxHashMap<RuleId, Kernel>,
}

impl<'n> Contexts<'n> {
    fn new(network: &'n Network, draft: &Draft) -> Self {
        let family = |id: usize| draft.rules.get(id).map_or(RuleId(id as u32), |rule| rule.family);
        let families: Vec<_> = (0..network.entries.len()).map(family).collect();
        let mut callers = FxHashMap::<_, Kernel>::default();
        for (rule, next, owner) in network.all_calls() {
            callers.entry(families[rule.0 as usize]).or_default().push((next, owner));
        }
        Self { network, families, callers }
    }

    fn all(mut self) -> Result<FxHashSet<Vec<NodeId>>> {
        let network = self.network;
        let first = vec![(network.entry(network.start), network.start)];
        let mut contexts = FxHashSet::from_iter([self.next_uses(&first)?]);
        let mut seen = FxHashSet::default();
        let mut pending = vec![first];
        while let Some(kernel) = pending.pop() {
            let mut moves = Vec::new();
            for item in self.closure(&kernel)? {
                let owner = network.owners[item.index()];
                moves.extend(match *network.node(item) {
                    Node::Take(terminal, next) => Some((Ok(terminal), next, owner)),
                    Node::Call(rule, next) => Some((Err(rule), next, owner)),
                    Node::Return | Node::Fork(_) => None,
                });
            }
            for run in distinct(moves).chunk_by(|a, b| a.0 == b.0) {
                let kernel: Kernel = run.iter().map(|&(_, next, owner)| (next, owner)).collect();
                if seen.insert((run[0].0.is_ok(), kernel.clone())) {
                    if run[0].0.is_ok() {
                        contexts.insert(self.next_uses(&kernel)?);
                    }
                    pending.push(kernel);
                }
            }
        }
        Ok(contexts)
    }

    fn closure(&mut self, kernel: &Kernel) -> Result<Vec<NodeId>> {
        let mut items = self.network.items(kernel.iter().map(|item| item.0));
        items.extend(self.network.predictions(self.network.calls(&items).map(|call| call.0)));
        meter::charge(8 + 4 * items.len())?;
        Ok(items)
    }

    fn next_uses(&mut self, kernel: &Kernel) -> Result<Vec<NodeId>> {
        let (mut kernel, mut finished, mut at) = (kernel.clone(), FxHashSet::default(), 0);
        while let Some(&(node, owner)) = kernel.get(at) {
            let family = self.families[owner.0 as usize];
            if self.network.ends(node) && finished.insert(family) {
                kernel.extend(self.callers.get(&family).into_iter().flatten());
            }
            at += 1;
        }
        let mut uses = self.closure(&kernel)?;
        uses.retain(|&item| matches!(self.network.node(item), Node::Take(..)));
        Ok(distinct(uses))
    }
}
