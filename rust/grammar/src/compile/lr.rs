//! The LR(0) states of a network, with SLR look-ahead.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::RuleId;
use tokensieve_limits::meter;

use super::draft::Draft;
use super::network::{Network, Node, NodeId};
use crate::Result;
use crate::table::{Id, distinct};

/// Items of an LR(0) state that are past the start of their rule: the next node, and the rule.
type Kernel = Vec<(NodeId, RuleId)>;

/// Finds the uses of terminals that may come next, in each state that a terminal leads to.
pub(super) struct LrStates<'n> {
    network: &'n Network,
    /// By rule, the first copy of the user's rule that it is a copy of.
    families: Vec<RuleId>,
    /// By family, the node after each call and the rule that it is in.
    callers: FxHashMap<RuleId, Kernel>,
}

impl<'n> LrStates<'n> {
    pub fn new(network: &'n Network, draft: &Draft) -> Self {
        let family = |id: usize| draft.rules.get(id).map_or(RuleId(id as u32), |rule| rule.family);
        let families: Vec<_> = (0..network.entries.len()).map(family).collect();
        let mut callers = FxHashMap::<_, Kernel>::default();
        for (rule, next, owner) in network.all_calls() {
            callers.entry(families[rule.0 as usize]).or_default().push((next, owner));
        }
        Self { network, families, callers }
    }

    pub fn all(mut self) -> Result<FxHashSet<Vec<NodeId>>> {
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

    pub fn next_uses(&mut self, kernel: &Kernel) -> Result<Vec<NodeId>> {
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
