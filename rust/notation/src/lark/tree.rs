//! What a Lark file says.
//!
//! Invariant: the nodes of all files live in one arena, children before parents, so no drop
//! recurses, and the nodes of one definition are a range.

use std::ops::Range;

use tokensieve_cfg::{Pattern, Span};

use super::extensions::{Attributes, Embedded, Settings};
use super::literal::Literal;
use super::parameters::{Condition, Update};

/// A position in the arena.
pub(super) type NodeId = usize;

pub(super) struct Node {
    pub kind: Kind,
    pub span: Span,
}

pub(super) enum Kind {
    Sequence(Vec<NodeId>),
    Choice(Vec<NodeId>),
    Repeat {
        item: NodeId,
        min: u32,
        max: Option<u32>,
    },
    Literal(Literal),
    /// A rule, a terminal or a parameter; with arguments, a template.
    Name {
        name: Name,
        arguments: Vec<NodeId>,
        /// What a parametric rule is given.
        update: Option<Update>,
    },
    // The rest are llguidance's.
    Intersection(Vec<NodeId>),
    Complement(NodeId),
    /// Any run of these chunks.
    Substrings(Vec<String>),
    /// One token.
    Token(Pattern),
    Embedded(Embedded),
    /// An alternative of a parametric rule, and when it may be taken.
    Conditional(NodeId, Condition),
}

#[derive(Clone)]
pub(super) struct Name {
    pub text: String,
    /// Whether it was written in capitals. An import may rename it.
    pub is_terminal: bool,
    pub span: Span,
}

impl Name {
    pub fn kind(&self) -> &'static str {
        if self.is_terminal { "terminal" } else { "rule" }
    }
}

/// A rule, a template or a terminal.
pub(super) struct Definition {
    pub name: Name,
    pub parameters: Vec<String>,
    pub priority: i32,
    pub is_parametric: bool,
    pub attributes: Attributes,
    /// The nodes of each alternative body, its root last. A declared name has none.
    pub bodies: Vec<Range<NodeId>>,
}

impl Definition {
    pub fn declared(name: Name) -> Self {
        let (parameters, attributes, bodies) = Default::default();
        Self { name, parameters, priority: 0, is_parametric: false, attributes, bodies }
    }

    pub fn roots(&self) -> impl Iterator<Item = NodeId> {
        self.bodies.iter().map(|nodes| nodes.end - 1)
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.bodies.iter().cloned().flatten()
    }
}

pub(super) enum Statement {
    Define(Definition),
    Override(Definition),
    Extend(Definition),
    /// A terminal without a name.
    Ignore(Definition),
    Import(Import),
    Settings(Settings),
}

pub(super) struct Import {
    /// The dotted name of a grammar.
    pub module: String,
    /// Whether that name is relative to the importing grammar's.
    pub is_relative: bool,
    /// Each name there, and its name here.
    pub names: Vec<(String, String)>,
    pub span: Span,
}
