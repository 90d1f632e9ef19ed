//! Rules as automata that call each other.
//!
//! Invariant, once compiled: from every node that is not [`NodeId::DEAD`], and not a copy of it,
//! its rule can finish.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tokensieve_cfg::{RuleId, Span};
use tokensieve_limits::meter;

use crate::blueprint::Members;
use crate::lex::{LexemeId, Starts};
use crate::table::{Id, distinct, ids, reachable};

ids! {
    NodeId,
    /// A lexeme as the parser sees it, with what may be ignored before it.
    TerminalId,
}

/// The cost of what cannot be finished. No sum of real costs reaches it.
pub(crate) const NEVER: u64 = u64::MAX;

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// The end of whichever rule leads here.
    Return,
    /// Any of these.
    Fork(SmallVec<[NodeId; 2]>),
    Take(TerminalId, NodeId),
    Call(RuleId, NodeId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Terminal {
    pub lexeme: LexemeId,
    pub scope: usize,
    /// If it is ignored: how the next terminal that is not may start.
    pub reach: Option<Starts>,
}

/// What the user wrote that became a terminal.
#[derive(Clone)]
pub(crate) struct Origin {
    /// Unless it was made from several, or from none.
    pub terminal: Option<Arc<tokensieve_cfg::Terminal>>,
    /// Whether its grammar ignores it.
    pub is_ignored: bool,
    /// Whether it is only the ignored text that may end its grammar's.
    pub is_trailing: bool,
}

#[derive(Default)]
pub(crate) struct Network {
    pub nodes: Vec<Node>,
    /// By node, the rule that it is in.
    pub owners: Vec<RuleId>,
    /// By rule, its first node.
    pub entries: Vec<NodeId>,
    pub start: RuleId,
    pub terminals: Vec<Terminal>,
    /// By terminal.
    pub origins: Vec<Origin>,
    /// For each scope, the terminals that are ignored in it.
    pub scopes: Vec<Vec<TerminalId>>,
    /// By node, whether its rule can finish with no more text.
    pub ends: Vec<bool>,
    /// The rules that are lists of members.
    pub lists: FxHashMap<RuleId, Arc<Members<RuleId>>>,
    /// The nodes after the first member of a list, each with that list and member.
    pub after_first: FxHashMap<NodeId, (RuleId, usize)>,
}

/// The cheapest way to finish from each node.
pub(crate) struct Cheapest {
    pub costs: Vec<u64>,
    /// At a fork, the branch to take.
    pub branches: Vec<NodeId>,
}

impl NodeId {
    pub const RETURN: Self = Self(0);
    pub const DEAD: Self = Self(1);
}

impl Node {
    pub fn dead() -> Self {
        Self::Fork(SmallVec::new())
    }
}

impl Network {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::at)
    }

    pub fn entry(&self, rule: RuleId) -> NodeId {
        self.entries[rule.0 as usize]
    }

    pub fn terminal(&self, id: TerminalId) -> Terminal {
        self.terminals[id.index()]
    }

    pub fn lexeme(&self, id: TerminalId) -> LexemeId {
        self.terminals[id.index()].lexeme
    }

    pub fn ends(&self, node: NodeId) -> bool {
        self.ends[node.index()]
    }

    /// The nodes, in order, that can take the next text from `from` without leaving its rule.
    pub fn items(&self, from: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let (mut pending, mut seen) = (Vec::from_iter(from), FxHashSet::default());
        let mut items = Vec::new();
        while let Some(node) = pending.pop() {
            match self.node(node) {
                _ if !seen.insert(node) => {}
                Node::Return => {}
                Node::Fork(branches) => pending.extend(branches),
                Node::Take(..) => items.push(node),
                Node::Call(rule, next) => {
                    items.push(node);
                    pending.extend(self.ends(self.entry(*rule)).then_some(next));
                }
            }
        }
        meter::spend(2 * seen.len());
        items.sort_unstable();
        items
    }

    /// The first items of `rules`, and of every rule that those items call, and so on.
    pub fn predictions(&self, rules: impl IntoIterator<Item = RuleId>) -> Vec<NodeId> {
        let mut predictions = Vec::new();
        reachable(rules, |rule| {
            let items = self.items([self.entry(rule)]);
            predictions.extend(&items);
            Vec::from_iter(self.calls(&items).map(|call| call.0))
        });
        predictions
    }

    /// Every use of a terminal: that terminal, the node after it, and the rule that it is in.
    pub fn all_takes(&self) -> impl Iterator<Item = (TerminalId, NodeId, RuleId)> {
        self.nodes.iter().zip(&self.owners).filter_map(|(node, &owner)| match *node {
            Node::Take(terminal, next) => Some((terminal, next, owner)),
            _ => None,
        })
    }

    /// The same for every call of a rule.
    pub fn all_calls(&self) -> impl Iterator<Item = (RuleId, NodeId, RuleId)> {
        self.nodes.iter().zip(&self.owners).filter_map(|(node, &owner)| match *node {
            Node::Call(rule, next) => Some((rule, next, owner)),
            _ => None,
        })
    }

    /// `rules`, and those that they lead to by calls whose next node `counts`.
    pub fn rules_below(
        &self,
        rules: impl IntoIterator<Item = RuleId>,
        counts: impl Fn(NodeId) -> bool,
    ) -> FxHashSet<RuleId> {
        let mut callees = vec![Vec::new(); self.entries.len()];
        for (rule, _, owner) in self.all_calls().filter(|call| counts(call.1)) {
            callees[owner.0 as usize].push(rule);
        }
        reachable(rules, |rule| callees[rule.0 as usize].iter().copied())
    }

    /// Of `items`, the rules called, each with the node that follows.
    pub fn calls(&self, items: &[NodeId]) -> impl Iterator<Item = (RuleId, NodeId)> {
        items.iter().filter_map(|&item| match *self.node(item) {
            Node::Call(rule, next) => Some((rule, next)),
            _ => None,
        })
    }

    /// Of `items`, the terminals taken, each with the node that follows.
    pub fn takes(&self, items: &[NodeId]) -> impl Iterator<Item = (TerminalId, NodeId)> {
        items.iter().filter_map(|&item| match *self.node(item) {
            Node::Take(terminal, next) => Some((terminal, next)),
            _ => None,
        })
    }

    /// The terminals that are only the ignored text at the end of a grammar.
    pub fn trailing(&self) -> impl Iterator<Item = TerminalId> {
        (0..self.origins.len())
            .filter(|&at| self.origins[at].is_trailing && self.terminals[at].reach.is_none())
            .map(TerminalId::at)
    }

    /// The lexemes that the rules take for terminals that the user wrote, in order.
    pub fn written(&self) -> Vec<LexemeId> {
        let all = self.terminals.iter().zip(&self.origins);
        let written = all.filter(|(_, origin)| origin.terminal.is_some() && !origin.is_ignored);
        distinct(written.map(|each| each.0.lexeme).collect())
    }

    /// `lexeme` in words, and where it is defined.
    pub fn describe(&self, lexeme: LexemeId) -> (String, Option<Span>) {
        meter::spend(self.terminals.len() / 8);
        let mut all = self.terminals.iter().zip(&self.origins);
        match all.find_map(|each| each.1.terminal.as_ref().filter(|_| each.0.lexeme == lexeme)) {
            Some(written) => {
                (format!("the terminal {:.60}", written.name), Some(written.span.clone()))
            }
            None => ("other text".to_owned(), None),
        }
    }

    /// The nodes that `node` goes on to or calls.
    pub fn successors(&self, node: NodeId) -> SmallVec<[NodeId; 2]> {
        match self.node(node) {
            Node::Return => smallvec![],
            Node::Fork(branches) => branches.clone(),
            Node::Take(_, next) => smallvec![*next],
            Node::Call(rule, next) => smallvec![self.entry(*rule), *next],
        }
    }

    /// By node, those that go on to it or call it.
    pub fn users(&self) -> Vec<SmallVec<[NodeId; 2]>> {
        meter::spend(3 * self.nodes.len());
        let mut users = vec![SmallVec::<[NodeId; 2]>::new(); self.nodes.len()];
        for id in self.ids() {
            self.successors(id).into_iter().for_each(|node| users[node.index()].push(id));
        }
        users
    }

    /// Knuth's generalisation of Dijkstra's algorithm.
    pub fn cheapest(&self, price: impl Fn(TerminalId) -> u64) -> Cheapest {
        meter::spend(6 * self.nodes.len());
        let (users, mut costs) = (self.users(), vec![NEVER; self.nodes.len()]);
        let mut branches = vec![NodeId::DEAD; self.nodes.len()];
        let mut queue = BinaryHeap::from([Reverse((0, NodeId::RETURN, NodeId::RETURN))]);
        while let Some(Reverse((cost, node, branch))) = queue.pop() {
            if costs[node.index()] != NEVER {
                continue;
            }
            (costs[node.index()], branches[node.index()]) = (cost, branch);
            for &user in &users[node.index()] {
                let cost = match *self.node(user) {
                    Node::Take(terminal, _) => plus(price(terminal), cost),
                    Node::Call(rule, next) => {
                        plus(costs[self.entry(rule).index()], costs[next.index()])
                    }
                    Node::Return | Node::Fork(_) => cost,
                };
                if cost != NEVER {
                    queue.push(Reverse((cost, user, node)));
                }
            }
        }
        Cheapest { costs, branches }
    }
}

/// The sum of two costs.
#[inline]
pub(crate) fn plus(a: u64, b: u64) -> u64 {
    if a == NEVER || b == NEVER { NEVER } else { a.saturating_add(b).min(NEVER - 1) }
}
