//! Extends a match to an edge of the text, dropping the anchors that this makes redundant.
//!
//! Most anchors go this way, which leaves most patterns free of assertions.

use tokensieve_limits::deep;

use super::ast::{Anchor, Ast, Node, NodeId, Side};

impl Ast {
    /// Rewrites `id` to match from the `side` edge of the text. With `gap`, any text may lie
    /// between that edge and the original match.
    pub(super) fn reach_edge(&mut self, id: NodeId, side: Side, gap: bool) -> NodeId {
        match self.without_anchor(id, side, gap) {
            Some(rewritten) => rewritten,
            None if gap => {
                let anything = self.anything();
                match side {
                    Side::Start => self.concat(&[anything, id]),
                    Side::End => self.concat(&[id, anything]),
                }
            }
            None => id,
        }
    }

    /// Returns whether the empty text matches only if `\B` holds in it, which it does not before
    /// Python 3.14.
    pub(super) fn needs_empty_non_boundary(&self) -> bool {
        let is_one = |node| matches!(node, &Node::Anchor(Anchor::Boundary { negated: true, .. }));
        self.nodes.iter().any(is_one) && self.matches_empty(true) && !self.matches_empty(false)
    }

    fn matches_empty(&self, non_boundary_holds: bool) -> bool {
        self.fold(|node, of| match node {
            Node::Set(_) => false,
            Node::Concat(items) => items.iter().all(of),
            Node::Alt(branches) => branches.iter().any(of),
            Node::Repeat { body, count, .. } => count.min == 0 || of(body),
            Node::Look { body, negated, .. } => of(body) != *negated,
            Node::Anchor(Anchor::Boundary { negated, .. }) => *negated && non_boundary_holds,
            Node::Anchor(_) => true,
        })[self.root.index()]
    }

    /// Like `reach_edge`, or `None` if there is no anchor to drop.
    fn without_anchor(&mut self, id: NodeId, side: Side, gap: bool) -> Option<NodeId> {
        deep(|| match self.node(id) {
            &Node::Anchor(anchor) => is_redundant(anchor, side, gap).then_some(NodeId::EMPTY),
            Node::Concat(items) => {
                let outer = if side == Side::Start { 0 } else { items.len().checked_sub(1)? };
                let rewritten = self.without_anchor(*items.get(outer)?, side, gap)?;
                let mut items = self.sequence(&id).to_vec();
                items[outer] = rewritten;
                Some(self.concat(&items))
            }
            Node::Alt(branches) => {
                let (mut anchored, mut free) = (Vec::new(), Vec::new());
                for branch in branches.clone() {
                    match self.without_anchor(branch, side, gap) {
                        Some(rewritten) => anchored.push(rewritten),
                        None => free.push(branch),
                    }
                }
                if anchored.is_empty() {
                    return None;
                }
                if !free.is_empty() {
                    let free = self.alt(free);
                    anchored.push(self.reach_edge(free, side, gap));
                }
                Some(self.alt(anchored))
            }
            _ => None,
        })
    }
}

/// Returns whether `anchor` says no more than that the match touches the `edge`.
fn is_redundant(anchor: Anchor, edge: Side, gap: bool) -> bool {
    match anchor {
        Anchor::Text(side) => side == edge,
        Anchor::Line { side, .. } => side == edge && !gap,
        Anchor::LastLineEnd { .. } => edge == Side::End && !gap,
        Anchor::Boundary { .. } => false,
    }
}
