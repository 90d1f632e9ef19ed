//! Gives lazy quantifiers their effect in the pattern of a grammar's terminal.
//!
//! A match of a whole text ignores laziness. A lexer does not: `".*?"` stops at the second quote.

use super::Dialect;
use super::ast::{Node, NodeId};
use super::bounds::lengths;
use super::parser::Parser;
use super::print::Printer;
use crate::error::Result;

/// What a lexer needs to match a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminalPattern {
    /// A pattern whose own laziness may be ignored.
    pub source: String,
    /// Whether a text ends at the first match of `source`.
    pub ends_at_first_match: bool,
}

/// Reads a terminal's pattern, in Python's syntax.
///
/// ```
/// # use tokensieve_automata::terminal_pattern;
/// assert!(terminal_pattern("<.*?>")?.ends_at_first_match);
/// assert_eq!(terminal_pattern("a*?b|c+")?.source, "(?:(?:(?!b)a){0,}b|(?:c){1,})");
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
pub fn terminal_pattern(source: &str) -> Result<TerminalPattern> {
    let ast = Parser::new(source, Dialect::Python).run()?;
    let is_lazy = |id: &&NodeId| matches!(ast.node(**id), Node::Repeat { lazy: true, .. });
    let lazy = ast.reachable().iter().filter(is_lazy).count();
    let (items, lengths) = (ast.sequence(&ast.root), lengths(&ast));
    let is_steady = |id: &NodeId| {
        let unit = match *ast.node(*id) {
            Node::Repeat { body, lazy: true, .. } => body,
            _ => *id,
        };
        lengths[unit.index()].min == lengths[unit.index()].max
    };
    // Where only lazy items vary in length, each stopping early is the same as the whole doing so.
    if lazy == 0 || (lazy == items.iter().filter(is_lazy).count() && items.iter().all(is_steady)) {
        return Ok(TerminalPattern { source: source.to_owned(), ends_at_first_match: lazy > 0 });
    }
    Ok(TerminalPattern { source: Printer::print(&ast)?, ends_at_first_match: false })
}
