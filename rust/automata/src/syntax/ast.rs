//! The syntax tree of a pattern.
//!
//! Invariants: nodes live in one arena, children before parents, so no pass or drop needs to
//! recurse; equal character sets are stored once.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tokensieve_limits::meter::spend;

use crate::charset::CharSet;

/// Longer sequences stay nested, since copying one at each level would be quadratic.
const MAX_SPLICED: usize = 64;

/// A position in an [`Ast`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(u32);

impl NodeId {
    /// Matches the empty text.
    pub const EMPTY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An inclusive range of repetitions, or of lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Count {
    pub min: u64,
    pub max: u64,
}

impl Count {
    pub const UNBOUNDED: u64 = u64::MAX;
    pub const ANY: Self = Self { min: 0, max: Self::UNBOUNDED };

    pub const fn exactly(n: u64) -> Self {
        Self { min: n, max: n }
    }

    pub fn is_bounded(self) -> bool {
        self.max != Self::UNBOUNDED
    }
}

/// A direction from a position, or an edge of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Start,
    End,
}

/// A test of a position that consumes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    /// The edge of the text.
    Text(Side),
    /// The edge of the text, or next to one of the `breaks`.
    Line { side: Side, breaks: NodeId },
    /// Python's `$`: the end, or before a final `newline`.
    LastLineEnd { newline: NodeId },
    /// Between a `word` character and anything else.
    Boundary { word: NodeId, negated: bool },
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// One character of the set with this index.
    Set(u32),
    Concat(Box<[NodeId]>),
    Alt(Box<[NodeId]>),
    Repeat {
        body: NodeId,
        count: Count,
        /// Laziness picks among matches, and leaves the language unchanged.
        lazy: bool,
    },
    /// Look-around: `body` matches all the text on `side` of the position.
    Look {
        body: NodeId,
        side: Side,
        negated: bool,
    },
    Anchor(Anchor),
}

impl Node {
    pub fn children(&self) -> &[NodeId] {
        match self {
            Self::Set(_) | Self::Anchor(Anchor::Text(_)) => &[],
            Self::Concat(items) | Self::Alt(items) => items,
            Self::Repeat { body: child, .. }
            | Self::Look { body: child, .. }
            | Self::Anchor(
                Anchor::Line { breaks: child, .. }
                | Anchor::LastLineEnd { newline: child }
                | Anchor::Boundary { word: child, .. },
            ) => std::slice::from_ref(child),
        }
    }
}

/// A parsed pattern.
#[derive(Clone, Debug)]
pub(crate) struct Ast {
    pub root: NodeId,
    pub(super) nodes: Vec<Node>,
    sets: IndexMap<CharSet, NodeId, FxBuildHasher>,
    /// Ranges held by all the sets.
    ranges: usize,
}

impl Ast {
    pub(super) fn new() -> Self {
        let nodes = vec![Node::Concat(Box::default())];
        Self { root: NodeId::EMPTY, nodes, sets: IndexMap::default(), ranges: 0 }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// The characters of `id`, if it is a set.
    pub fn chars(&self, id: NodeId) -> Option<&CharSet> {
        let &Node::Set(index) = self.node(id) else { return None };
        self.sets.get_index(index as usize).map(|(set, _)| set)
    }

    /// The nodes that `id` matches in turn.
    pub fn sequence<'a>(&'a self, id: &'a NodeId) -> &'a [NodeId] {
        match self.node(*id) {
            Node::Concat(items) => items,
            _ => std::slice::from_ref(id),
        }
    }

    /// The nodes under the root, children before parents.
    pub fn reachable(&self) -> Vec<NodeId> {
        let mut used = vec![false; self.len()];
        used[self.root.index()] = true;
        let mut found = Vec::new();
        for id in (0..=self.root.0).rev().map(NodeId) {
            if used[id.index()] {
                found.push(id);
                self.node(id).children().iter().for_each(|child| used[child.index()] = true);
            }
        }
        found.reverse();
        found
    }

    /// A value for each node, which `value` makes with a way to look up those of its children.
    pub fn fold<T: Copy>(&self, value: impl Fn(&Node, &dyn Fn(&NodeId) -> T) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.len());
        for node in &self.nodes {
            values.push(value(node, &|child| values[child.index()]));
        }
        values
    }

    /// The character sets under the root.
    pub fn used_sets(&self) -> Vec<&CharSet> {
        self.reachable().into_iter().filter_map(|id| self.chars(id)).collect()
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        let children: usize = self.nodes.iter().map(|node| node.children().len()).sum();
        self.len() * size_of::<Node>() + 4 * children + 8 * self.ranges
    }

    pub(super) fn push(&mut self, node: Node) -> NodeId {
        spend(10 + node.children().len());
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub(super) fn set(&mut self, chars: CharSet) -> NodeId {
        spend(4 + chars.ranges().len());
        if let Some(&id) = self.sets.get(&chars) {
            return id;
        }
        let id = self.push(Node::Set(self.sets.len() as u32));
        self.ranges += chars.ranges().len();
        self.sets.insert(chars, id);
        id
    }

    /// Like `set`, but a node that no other class shares.
    pub(super) fn distinct_set(&mut self, chars: CharSet) -> NodeId {
        let shared = self.set(chars);
        self.push(self.node(shared).clone())
    }

    pub(super) fn concat(&mut self, items: &[NodeId]) -> NodeId {
        let mut flat = Vec::with_capacity(items.len());
        for item in items {
            match self.sequence(item) {
                inner if inner.len() <= MAX_SPLICED => flat.extend_from_slice(inner),
                _ => flat.push(*item),
            }
        }
        match flat[..] {
            [] => NodeId::EMPTY,
            [only] => only,
            _ => self.push(Node::Concat(flat.into())),
        }
    }

    pub(super) fn alt(&mut self, branches: Vec<NodeId>) -> NodeId {
        if let [only] = branches[..] {
            return only;
        }
        if branches.iter().any(|&branch| self.chars(branch).is_none()) {
            return self.push(Node::Alt(branches.into()));
        }
        let mut distinct = branches;
        distinct.sort_unstable();
        distinct.dedup();
        let sets = distinct.iter().filter_map(|&branch| self.chars(branch));
        self.set(CharSet::from_code_points(sets.flat_map(|set| set.ranges().iter().copied())))
    }

    /// Matches any text.
    pub(super) fn anything(&mut self) -> NodeId {
        let body = self.set(CharSet::all());
        self.push(Node::Repeat { body, count: Count::ANY, lazy: false })
    }
}
