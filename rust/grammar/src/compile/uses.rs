//! Where a network uses each lexeme and each rule.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_cfg::RuleId;
use tokensieve_limits::meter;

use super::network::{Network, Node, NodeId, TerminalId};
use crate::lex::LexemeId;
use crate::table::{Id, distinct, run_of};

/// The node after a use of a terminal or a rule, and the rule that it is in.
pub(crate) type Use = (NodeId, RuleId);

pub(crate) struct Uses {
    lexemes: Vec<(LexemeId, Use)>,
    rules: Vec<(RuleId, Use)>,
    /// By scope, the terminals that the rules take in it.
    taken: Vec<Vec<TerminalId>>,
    firsts: FxHashMap<NodeId, Arc<[(TerminalId, Use)]>>,
    predicted: FxHashMap<RuleId, Vec<(TerminalId, Use)>>,
}

impl Uses {
    pub fn new(network: &Network) -> Self {
        meter::spend(12 * network.nodes.len());
        let (mut lexemes, mut rules) = (Vec::new(), Vec::new());
        let mut taken = vec![Vec::new(); network.scopes.len()];
        for (node, &owner) in network.nodes.iter().zip(&network.owners) {
            match *node {
                Node::Take(id, next) => {
                    lexemes.push((network.terminal(id).lexeme, (next, owner)));
                    taken[network.terminal(id).scope].push(id);
                }
                Node::Call(rule, next) => rules.push((rule, (next, owner))),
                Node::Return | Node::Fork(_) => {}
            }
        }
        let (taken, (firsts, predicted)) =
            (taken.into_iter().map(distinct).collect(), Default::default());
        Self { lexemes: distinct(lexemes), rules: distinct(rules), taken, firsts, predicted }
    }

    pub fn after_lexeme(&self, lexeme: LexemeId) -> impl Iterator<Item = Use> {
        run_of(&self.lexemes, lexeme, |found| found.0).iter().map(|found| found.1)
    }

    pub fn after_rule(&self, rule: RuleId) -> impl Iterator<Item = Use> {
        run_of(&self.rules, rule, |found| found.0).iter().map(|found| found.1)
    }

    /// Each ignored terminal of `lexeme`, with the terminals that the rules take in its scope.
    pub fn after_ignored<'u>(
        &'u self,
        network: &'u Network,
        lexeme: LexemeId,
    ) -> impl Iterator<Item = (TerminalId, &'u [TerminalId])> {
        meter::spend(network.scopes.len());
        let ignored = network.scopes.iter().flatten().copied();
        let ignored = ignored.filter(move |&id| network.terminal(id).lexeme == lexeme);
        ignored.map(|id| (id, &self.taken[network.terminal(id).scope][..]))
    }

    /// The terminals that the text from `node` may start with.
    pub fn first(&mut self, network: &Network, node: NodeId) -> Arc<[(TerminalId, Use)]> {
        let takes = |items: Vec<NodeId>| {
            items.into_iter().filter_map(|item| match *network.node(item) {
                Node::Take(terminal, next) => {
                    Some((terminal, (next, network.owners[item.index()])))
                }
                _ => None,
            })
        };
        let first = self.firsts.entry(node).or_insert_with(|| {
            let (items, mut first) = (network.items([node]), Vec::new());
            for rule in distinct(network.calls(&items).map(|call| call.0).collect()) {
                let predicted = self.predicted.entry(rule);
                first.extend(
                    &*predicted.or_insert_with(|| takes(network.predictions([rule])).collect()),
                );
            }
            first.extend(takes(items));
            meter::spend(6 * first.len());
            distinct(first).into()
        });
        first.clone()
    }
}
