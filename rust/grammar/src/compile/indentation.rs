//! Makes sure that lines can supply the changes of indentation that the rules ask for.

use rustc_hash::FxHashSet;
use tokensieve_cfg::Fault;
use tokensieve_limits::meter;

use super::build::Builder;
use super::draft::Draft;
use super::network::{NEVER, Node, NodeId};
use crate::lex::Kind;
use crate::table::{Id, reachable};
use crate::{Error, Result};

impl Builder {
    /// Drops the branches in which a rule asks for an indent after something other than a newline.
    /// Returns whether there were any, in which case the network must be measured again.
    pub fn drop_stray_indents(&mut self) -> Result<bool> {
        let Some(indent) = self.lexicon.find(&Kind::Indent) else { return Ok(false) };
        let mut changes = Vec::new();
        for node in self.network.ids() {
            let Node::Take(terminal, next) = *self.network.node(node) else { continue };
            if self.lexicon.is_newline(self.network.lexeme(terminal)) {
                continue;
            }
            let items = self.network.items([next]);
            meter::charge(0)?;
            let is_indent = |&item: &NodeId| {
                self.network.takes(&[item]).any(|take| self.network.lexeme(take.0) == indent)
            };
            let (stray, mut branches): (Vec<_>, Vec<_>) = items.into_iter().partition(is_indent);
            if !stray.is_empty() {
                branches.extend(self.network.ends(next).then_some(NodeId::RETURN));
                changes.push((node, terminal, branches));
            }
        }
        let is_changed = !changes.is_empty();
        for (node, terminal, branches) in changes {
            let next = self.push(Node::Fork(branches.into()), self.network.owners[node.index()]);
            self.network.nodes[node.index()] = Node::Take(terminal, next);
        }
        Ok(is_changed)
    }

    /// Drops each dedent that neither a newline nor the end of the text can supply, as when a last
    /// line has no line feed and another part follows. Returns whether there were any.
    pub fn drop_stray_dedents(&mut self) -> bool {
        let Some(dedent) = self.lexicon.find(&Kind::Dedent) else { return false };
        let network = &self.network;
        let is_dedent = |id| network.lexeme(id) == dedent;
        let (starts_line, silent) =
            (self.line_starts(), network.cheapest(|id| if is_dedent(id) { 0 } else { NEVER }));
        let ends_text =
            network.rules_below([network.start], |next| silent.costs[next.index()] == 0);
        let is_stray = |node: &NodeId| {
            let may_end = silent.costs[node.index()] == 0
                && ends_text.contains(&network.owners[node.index()]);
            matches!(*network.node(*node), Node::Take(id, _) if is_dedent(id))
                && !may_end
                && !starts_line.contains(node)
        };
        let strays: Vec<_> = network.ids().filter(is_stray).collect();
        strays.iter().for_each(|node| self.network.nodes[node.index()] = Node::dead());
        !strays.is_empty()
    }

    /// Includes the nodes that may be reached with only dedents since a newline.
    fn line_starts(&self) -> FxHashSet<NodeId> {
        let network = &self.network;
        let newlines =
            network.all_takes().filter(|take| self.lexicon.is_newline(network.lexeme(take.0)));
        let mut pending: Vec<_> = newlines.map(|(_, next, owner)| (next, Some(owner))).collect();
        let mut returns = vec![Vec::new(); network.entries.len()];
        for (rule, next, owner) in network.all_calls() {
            returns[rule.0 as usize].push((next, Some(owner)));
        }
        // A node comes with its rule unless that has taken nothing, since it then ends no line.
        let mut seen = FxHashSet::default();
        while let Some(at @ (node, rule)) = pending.pop() {
            meter::spend(4);
            match *network.node(node) {
                _ if !seen.insert(at) => {}
                Node::Return => {
                    pending.extend(rule.iter().flat_map(|rule| &returns[rule.0 as usize]))
                }
                Node::Fork(ref branches) => {
                    pending.extend(branches.iter().map(|&branch| (branch, rule)))
                }
                Node::Take(id, next) => {
                    let is_dedent = *self.lexicon.kind(network.lexeme(id)) == Kind::Dedent;
                    pending.extend(is_dedent.then_some((next, Some(network.owners[node.index()]))));
                }
                Node::Call(callee, next) => {
                    pending.push((network.entry(callee), None));
                    pending.extend(network.ends(network.entry(callee)).then_some((next, rule)));
                }
            }
        }
        seen.into_iter().map(|at| at.0).collect()
    }

    /// Refuses a grammar in which the text could end, or a block could close, with the wrong number
    /// of blocks open. The parser would find that out too late.
    pub fn check_blocks(&self, draft: &Draft) -> Result<(), Error> {
        let (network, lexicon) = (&self.network, &self.lexicon);
        if !lexicon.has_indentation() {
            return Ok(());
        }
        let change = |terminal| match lexicon.kind(network.lexeme(terminal)) {
            Kind::Indent => 1i64,
            Kind::Dedent => -1,
            _ => 0,
        };
        let refusal = |node: NodeId| {
            let rule = draft.rules.get(network.owners[node.index()].0 as usize);
            let named = || draft.rules.iter().find_map(|rule| rule.origin.as_ref());
            let (name, span) = rule
                .and_then(|rule| rule.origin.as_ref())
                .or_else(named)
                .cloned()
                .unwrap_or_default();
            let reason = format!(
                "with indentation, each `_INDENT` needs one `_DEDENT` after it on every way, unlike in `{name}`"
            );
            Error::Fault(Fault::at(reason, span))
        };
        let reached = reachable([network.entry(network.start)], |node| network.successors(node));
        // By node: the change in depth up to the end of its rule, and the least on the way.
        let mut depths: Vec<Option<(i64, i64)>> = vec![None; network.nodes.len()];
        let (users, mut pending) = (network.users(), vec![NodeId::RETURN]);
        depths[NodeId::RETURN.index()] = Some((0, 0));
        let then = |a: (i64, i64), b: (i64, i64)| {
            (a.0.saturating_add(b.0), a.1.min(a.0.saturating_add(b.1)))
        };
        while let Some(node) = pending.pop() {
            meter::charge(4 * users[node.index()].len())?;
            for &user in users[node.index()].iter().filter(|user| reached.contains(user)) {
                let of = |node: NodeId| depths[node.index()];
                let found = match *network.node(user) {
                    Node::Take(id, next) => {
                        of(next).map(|rest| then((change(id), change(id).min(0)), rest))
                    }
                    Node::Call(rule, next) => {
                        of(network.entry(rule)).zip(of(next)).map(|(a, b)| then(a, b))
                    }
                    Node::Return | Node::Fork(_) => of(node),
                };
                match (found, of(user)) {
                    (Some(new), Some(old)) if new.0 != old.0 => return Err(refusal(user)),
                    (Some(new), _) if new.1 < -(network.nodes.len() as i64) => {
                        return Err(refusal(user));
                    }
                    (Some(new), old) if old.is_none_or(|old| new.1 < old.1) => {
                        depths[user.index()] = found;
                        pending.push(user);
                    }
                    _ => {}
                }
            }
        }
        match depths[network.entry(network.start).index()] {
            None | Some((0, 0)) => Ok(()),
            Some(_) => Err(refusal(network.entry(network.start))),
        }
    }
}
