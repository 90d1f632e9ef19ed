//! Restates the pattern of a grammar's terminal as languages of whole texts.
//!
//! A lexer applies such a pattern in the middle of a longer text, so two things count that a whole
//! match ignores: a lazy quantifier stops as soon as the rest can match, and an assertion at the
//! end tests what follows the terminal.

use super::Dialect;
use super::ast::{Anchor, Ast, Count, Node, NodeId, Side};
use super::bounds::lengths;
use super::parser::Parser;
use super::print::Printer;
use crate::charset::CharSet;
use crate::deeper;
use crate::error::Error;

/// The pattern of a terminal, as a union of branches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminalPattern {
    /// One or more.
    pub branches: Vec<TerminalBranch>,
    /// Whether an assertion tests text outside the terminal, in a way that the branches do not.
    pub looks_outside: bool,
}

/// Some of the texts of a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminalBranch {
    /// A pattern for the whole of each text.
    pub source: String,
    /// Whether a text ends at the first match of `source`.
    pub ends_at_first_match: bool,
    /// The class of characters that may not come next.
    pub not_before: Option<String>,
}

/// Reads a terminal's pattern, in Python's syntax.
///
/// ```
/// let keyword = tokensieve_automata::terminal_pattern("if(?![a-z])")?;
/// assert_eq!(keyword.branches[0].source, "if");
/// assert_eq!(keyword.branches[0].not_before.as_deref(), Some("[a-z]"));
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
pub fn terminal_pattern(source: &str) -> Result<TerminalPattern, Error> {
    let ast = Parser::new(source, Dialect::Python).run()?;
    let mut alternatives = Vec::new();
    flatten(&ast, ast.root, &mut alternatives);
    let tails: Vec<_> = alternatives.iter().map(|id| Tail::of(&ast, ast.sequence(id))).collect();
    let widths: Vec<_> = lengths(&ast).iter().map(|length| (length.min, length.max)).collect();
    let looks_outside = tails.iter().any(|tail| {
        !tail.is_exact
            || [Side::Start, Side::End].iter().any(|&side| peeks(&ast, &widths, tail.body, side))
    });

    let mut branches = Vec::new();
    if tails.iter().any(|tail| !tail.assertions.is_empty()) {
        for tail in tails {
            branches.push(TerminalBranch {
                source: Printer::lazily(&ast, tail.body, tail.assertions)?,
                ends_at_first_match: false,
                not_before: (!tail.forbidden.is_empty()).then(|| Printer::class(&tail.forbidden)),
            });
        }
    } else {
        let is_lazy = |id: &&NodeId| matches!(ast.node(**id), Node::Repeat { lazy: true, .. });
        let lazy = ast.reachable().iter().filter(is_lazy).count();
        let items = ast.sequence(&ast.root);
        // Where only lazy items vary in length, each stopping early is the same as the whole doing so.
        let is_plain = lazy == 0
            || (lazy == items.iter().filter(is_lazy).count()
                && items.iter().all(|id| {
                    let (min, max) = match *ast.node(*id) {
                        Node::Repeat { body, lazy: true, .. } => widths[body.index()],
                        _ => widths[id.index()],
                    };
                    min == max
                }));
        branches.push(TerminalBranch {
            source: if is_plain { source.to_owned() } else { Printer::lazily(&ast, items, &[])? },
            ends_at_first_match: is_plain && lazy > 0,
            not_before: None,
        });
    }
    Ok(TerminalPattern { branches, looks_outside })
}

fn flatten(ast: &Ast, id: NodeId, alternatives: &mut Vec<NodeId>) {
    match ast.node(id) {
        Node::Alt(inner) => inner.iter().for_each(|&id| deeper(|| flatten(ast, id, alternatives))),
        _ => alternatives.push(id),
    }
}

/// A sequence, parted from the assertions at its end.
struct Tail<'a> {
    body: &'a [NodeId],
    assertions: &'a [NodeId],
    /// The characters that the assertions rule out as the next.
    forbidden: CharSet,
    /// Whether that is all that they say.
    is_exact: bool,
}

impl<'a> Tail<'a> {
    fn of(ast: &Ast, items: &'a [NodeId]) -> Self {
        let (mut body, mut forbidden, mut is_exact) = (items, CharSet::default(), true);
        while let [before @ .., last] = body {
            let ruled_out = match *ast.node(*last) {
                Node::Look { body, side: Side::End, negated } => {
                    let next = sole_character(ast, body);
                    is_exact &= negated && next.is_some();
                    next.map(|chars| if negated { chars.clone() } else { chars.complement() })
                }
                Node::Anchor(Anchor::Boundary { word, negated: false }) => {
                    match ast.chars(word).filter(|word| ends_within(ast, before, word)) {
                        Some(word) => Some(word.clone()),
                        None => break,
                    }
                }
                _ => break,
            };
            forbidden = forbidden.union(&ruled_out.unwrap_or_default());
            body = before;
        }
        Self { body, assertions: &items[body.len()..], forbidden, is_exact }
    }
}

/// The set that a look-ahead tests, if it tests one character. Its body ends in "any text".
fn sole_character(ast: &Ast, body: NodeId) -> Option<&CharSet> {
    match *ast.sequence(&body) {
        [first, rest] if is_anything(ast, rest) => ast.chars(first),
        _ => None,
    }
}

fn is_anything(ast: &Ast, id: NodeId) -> bool {
    matches!(*ast.node(id), Node::Repeat { body, count: Count::ANY, .. }
        if ast.chars(body).is_some_and(CharSet::is_all))
}

/// Returns whether every match of `items` ends in one of `chars`.
fn ends_within(ast: &Ast, items: &[NodeId], chars: &CharSet) -> bool {
    let within = |id: &NodeId| deeper(|| ends_within(ast, ast.sequence(id), chars));
    for id in items.iter().rev() {
        match ast.node(*id) {
            Node::Set(_) => return ast.chars(*id).is_some_and(|set| set.is_subset(chars)),
            Node::Concat(_) => return within(id),
            Node::Alt(branches) => return branches.iter().all(within),
            Node::Repeat { body, .. } if !within(body) => return false,
            Node::Repeat { count, .. } if count.min > 0 => return true,
            Node::Repeat { .. } | Node::Look { .. } | Node::Anchor(_) => {}
        }
    }
    false
}

/// Returns whether an assertion about `side` can stand at that edge of a match of `items`.
fn peeks(ast: &Ast, widths: &[(u64, u64)], items: &[NodeId], side: Side) -> bool {
    let inside = |id: &NodeId| deeper(|| peeks(ast, widths, ast.sequence(id), side));
    for step in 0..items.len() {
        let id = &items[if side == Side::Start { step } else { items.len() - 1 - step }];
        let found = match ast.node(*id) {
            Node::Set(_) => false,
            Node::Concat(_) => inside(id),
            Node::Alt(branches) => branches.iter().any(inside),
            Node::Repeat { body, .. } => inside(body),
            Node::Look { side: facing, .. }
            | Node::Anchor(Anchor::Text(facing) | Anchor::Line { side: facing, .. }) => {
                *facing == side
            }
            Node::Anchor(Anchor::LastLineEnd { .. }) => side == Side::End,
            Node::Anchor(Anchor::Boundary { .. }) => true,
        };
        if found || widths[id.index()].0 > 0 {
            return found;
        }
    }
    false
}
