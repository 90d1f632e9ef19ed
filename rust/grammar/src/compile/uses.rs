//! Where a network uses each lexeme and each rule.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_cfg::RuleId;
use tokensieve_limits::meter;

use super::network::{Network, Node, NodeId, TerminalId};
use crate::Result;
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
        let (mut lexemes, mut taken) = (Vec::new(), vec![Vec::new(); network.scopes.len()]);
        for (id, next, owner) in network.all_takes() {
            lexemes.push((network.lexeme(id), (next, owner)));
            taken[network.terminal(id).scope].push(id);
        }
        let rules = network.all_calls().map(|(rule, next, owner)| (rule, (next, owner))).collect();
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
        let ignored = ignored.filter(move |&id| network.lexeme(id) == lexeme);
        ignored.map(|id| (id, &self.taken[network.terminal(id).scope][..]))
    }

    /// The terminals that the text from `node` may start with.
    pub fn first(&mut self, network: &Network, node: NodeId) -> Result<Arc<[(TerminalId, Use)]>> {
        if let Some(known) = self.firsts.get(&node) {
            return Ok(known.clone());
        }
        let takes = |items: Vec<NodeId>| {
            items.into_iter().filter_map(|item| match *network.node(item) {
                Node::Take(terminal, next) => {
                    Some((terminal, (next, network.owners[item.index()])))
                }
                _ => None,
            })
        };
        let (items, mut first) = (network.items([node]), Vec::new());
        for rule in distinct(network.calls(&items).map(|call| call.0).collect()) {
            let predicted = self.predicted.entry(rule);
            let predicted =
                predicted.or_insert_with(|| takes(network.predictions([rule])).collect());
            meter::charge(6 * predicted.len())?;
            first.extend_from_slice(predicted);
        }
        meter::charge(6 * items.len())?;
        first.extend(takes(items));
        Ok(self.firsts.entry(node).or_insert(distinct(first).into()).clone())
    }
}
