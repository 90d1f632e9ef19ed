//! Drops the ways in which a rule asks for an indent that no line could supply.
//!
//! An indent comes only right after a newline. Left in, other ways would be dead ends, and would
//! make completions look cheaper than they are.

use super::build::Builder;
use super::network::{Node, NodeId};
use crate::lex::Kind;
use crate::table::Id;

impl Builder {
    /// Returns whether there were any, in which case the network must be measured again.
    pub fn drop_stray_indents(&mut self) -> bool {
        let Some(indent) = self.lexicon.find(&Kind::Indent) else { return false };
        let mut changes = Vec::new();
        for node in self.network.ids() {
            let Node::Take(terminal, next) = *self.network.node(node) else { continue };
            let lexer = self.lexicon.text(self.network.terminal(terminal).lexeme);
            if lexer.is_some_and(|lexer| lexer.tab_width.is_some()) {
                continue;
            }
            let (stray, mut ways): (Vec<_>, Vec<_>) = self.network.items([next]).into_iter().partition(|&item| {
                matches!(*self.network.node(item), Node::Take(id, _) if self.network.terminal(id).lexeme == indent)
            });
            if !stray.is_empty() {
                ways.extend(self.network.ends(next).then_some(NodeId::RETURN));
                changes.push((node, terminal, ways));
            }
        }
        let is_changed = !changes.is_empty();
        for (node, terminal, ways) in changes {
            let next = self.push(Node::Fork(ways.into()), self.network.owners[node.index()]);
            self.network.nodes[node.index()] = Node::Take(terminal, next);
        }
        is_changed
    }
}
