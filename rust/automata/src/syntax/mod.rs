//! Reads patterns, in either dialect, into one syntax tree.

mod anchors;
mod ast;
mod bounds;
mod brackets;
mod classes;
mod escapes;
mod field;
mod format_1;
mod named;
mod parser;
mod print;
mod reach;
mod rust;
mod terminal;

pub(crate) use ast::{Anchor, Ast, Count, Node, NodeId, Side};
pub(crate) use bounds::factor_length;
pub use field::{RegexEngine, field_pattern};
pub use format_1::pattern_of_format_1;
pub use named::follow_unicode;
pub(crate) use reach::parse_within;
pub(crate) use rust::parse_rust;
pub use terminal::{TerminalPattern, terminal_pattern};

use crate::error::Result;

/// Whose rules a pattern follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// Python's `re` plus `\p{…}`; the pattern matches the whole text.
    Python,
    /// ECMA-262 over code points; the pattern matches anywhere in the text.
    Ecma,
}

/// Parses `source` into a tree whose root describes whole texts.
pub(crate) fn parse(source: &str, dialect: Dialect) -> Result<Ast> {
    let mut ast = parser::Parser::new(source, dialect).run()?;
    for side in [Side::Start, Side::End] {
        ast.root = ast.reach_edge(ast.root, side, dialect == Dialect::Ecma);
    }
    if dialect == Dialect::Python && ast.needs_empty_non_boundary() {
        let more = ast.push(Node::Look { body: NodeId::EMPTY, side: Side::End, negated: true });
        ast.root = ast.concat(&[more, ast.root]);
    }
    Ok(ast)
}
