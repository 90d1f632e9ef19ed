//! Restates the patterns of format 1, which had only the plain reading of each class, and in
//! which `\b` was ASCII.

use super::Dialect;
use super::ast::{Anchor, Node};
use super::parser::{Parser, Repertoire};
use super::print::Printer;
use crate::error::Result;

/// A pattern for the texts that `source` had in format 1. It is `source` if no part has changed.
///
/// ```
/// # use tokensieve_automata::pattern_of_format_1;
/// assert_eq!(pattern_of_format_1(r"\d+\w")?, r"\d+\w");
/// assert_eq!(pattern_of_format_1(r"a\W")?, r"a(?a:\W)");
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
pub fn pattern_of_format_1(source: &str) -> Result<String> {
    let mut parser = Parser::new(source, Dialect::Python);
    parser.read()?;
    let mut has_changed = parser.ast.needs_empty_non_boundary();
    let (mut restated, mut copied) = (String::new(), 0);
    for (span, flags, id) in &parser.ambiguous {
        tokensieve_limits::meter::charge(0)?;
        let (written, is_mixed) = (&source[span.clone()], flags.repertoire == Repertoire::Mixed);
        restated += &source[copied..span.start];
        copied = span.end;
        if let &Node::Anchor(Anchor::Boundary { negated, .. }) = parser.ast.node(*id) {
            has_changed |= is_mixed;
            let boundary = if is_mixed { r"(?a:\b)" } else { r"\b" };
            restated += &if negated { format!("(?!{boundary})") } else { boundary.to_owned() };
            continue;
        }
        let [plain, _] = &parser.readings_of[id];
        has_changed |= parser.has_possessive || parser.ast.chars(*id) != Some(plain);
        restated += &match is_mixed && !flags.ignore_case {
            true => format!("(?a:{written})"),
            false => format!("(?-i:{})", Printer::class(plain)),
        };
    }
    Ok(if has_changed { restated + &source[copied..] } else { source.to_owned() })
}
