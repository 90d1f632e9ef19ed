//! How far the matches of a pattern extend, and how far before them its assertions read.

use tokensieve_limits::deep;

use super::Dialect;
use super::ast::{Anchor, Ast, Count, Node, NodeId, Side};
use super::bounds::lengths;
use super::parser::Parser;
use crate::error::Result;

/// Parses a pattern in Python's syntax, keeping the anchors at its edges.
pub(crate) fn parse_within(source: &str) -> Result<Ast> {
    Parser::new(source, Dialect::Python).run()
}

impl Ast {
    /// The most characters in a match.
    pub fn longest(&self) -> u64 {
        lengths(self)[self.root.index()].max
    }

    /// Bounds the characters needed to finish from any point. An assertion can make a repeat go on
    /// to its maximum.
    pub fn longest_distance(&self, has_assertions: bool) -> u64 {
        self.fold::<u64>(|node, of| match node {
            Node::Set(_) => 1,
            Node::Concat(items) => items.iter().map(of).fold(0, u64::saturating_add),
            Node::Alt(branches) => branches.iter().map(of).max().unwrap_or(0),
            Node::Repeat { body, count, .. } => {
                of(body).saturating_mul(if has_assertions { count.max } else { count.min.max(1) })
            }
            Node::Look { .. } | Node::Anchor(_) => 0,
        })[self.root.index()]
    }

    /// The most characters before a match that an assertion reads.
    pub fn reach_behind(&self) -> u64 {
        let lengths = lengths(self);
        self.fold::<u64>(|node, of| match node {
            Node::Set(_) => 0,
            Node::Concat(items) => items.iter().rfold(0, |rest: u64, item| {
                of(item).max(rest.saturating_sub(lengths[item.index()].min))
            }),
            Node::Look { body, side: Side::Start, .. } => {
                self.width_behind(*body, &lengths).saturating_add(of(body))
            }
            Node::Anchor(
                Anchor::Text(Side::Start)
                | Anchor::Line { side: Side::Start, .. }
                | Anchor::Boundary { .. },
            ) => 1,
            node => node.children().iter().map(of).max().unwrap_or(0),
        })[self.root.index()]
    }

    /// How many of the last characters decide whether `body` matches all the text so far.
    fn width_behind(&self, body: NodeId, lengths: &[Count]) -> u64 {
        if let Node::Alt(branches) = self.node(body) {
            let widths = branches.iter().map(|&id| deep(|| self.width_behind(id, lengths)));
            return widths.max().unwrap_or(0);
        }
        let width = |items: &[NodeId]| {
            items.iter().map(|item| lengths[item.index()].max).fold(0, u64::saturating_add)
        };
        match self.sequence(&body) {
            [first, rest @ ..] if self.is_anything(*first) => width(rest),
            anchored => width(anchored).saturating_add(1),
        }
    }

    pub(super) fn is_anything(&self, id: NodeId) -> bool {
        let &Node::Repeat { body, count: Count::ANY, .. } = self.node(id) else { return false };
        self.chars(body).is_some_and(|chars| chars.is_all())
    }
}
