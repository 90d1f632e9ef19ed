//! Moves counts that only fix the text's length out of a pattern.
//!
//! Unrolled, `^[a-z]{1,500}$` has a state and so a mask for each position. As a loop beside a
//! length counter it has one.

use super::ast::{Ast, Count, Node, NodeId, Side};

/// Beside other items, a shorter repeat is cheaper unrolled.
const MIN_COUNT: u64 = 16;
/// After a loop, a suffix of `n` characters can need `2^n` states.
const MAX_SUFFIX: u64 = 4;

/// Loosens `ast`, and returns the bounds on length that restore its language.
pub(crate) fn factor_length(ast: &mut Ast) -> Count {
    let lengths = lengths(ast);
    let items = ast.sequence(&ast.root).to_vec();
    let mut bounds = Count::ANY;
    let mut narrow = |found: Count| {
        bounds = Count { min: bounds.min.max(found.min), max: bounds.max.min(found.max) };
    };

    // A leading `(?=.{m,n}$)` measures the whole text.
    for &item in &items {
        match *ast.node(item) {
            Node::Look { body, side: Side::End, negated: false } => {
                if let Some(count) = char_repeat(ast, body) {
                    narrow(count);
                    set_count(ast, body, Count::ANY);
                }
            }
            Node::Look { .. } => {}
            _ => break,
        }
    }
    if let Some(repeat) = sole_variable(ast, &items, &lengths) {
        narrow(lengths[ast.root.index()]);
        set_count(ast, repeat, Count::ANY);
    }
    if bounds.is_bounded() {
        drop_idle_maxima(ast, bounds.max);
    }
    bounds
}

/// The repeat of one character that alone decides the length of `items`.
fn sole_variable(ast: &Ast, items: &[NodeId], lengths: &[Count]) -> Option<NodeId> {
    let length = |id: &NodeId| lengths[id.index()];
    let (at, count) = (items.iter().enumerate())
        .filter_map(|(at, &item)| Some((at, char_repeat(ast, item)?)))
        .max_by_key(|(_, count)| count.max)?;
    let (before, after) = (&items[..at], &items[at + 1..]);
    let size = if count.is_bounded() { count.max } else { count.min };
    let is_worthwhile = size >= if items.len() == 1 { 2 } else { MIN_COUNT };
    let suffix = after.iter().fold(0u64, |sum, item| sum.saturating_add(length(item).max));
    let is_sole = before.iter().chain(after).all(|item| length(item).min == length(item).max);
    let fits_counter = lengths[ast.root.index()].min <= u32::MAX.into();
    (is_worthwhile && is_sole && suffix <= MAX_SUFFIX && fits_counter).then_some(items[at])
}

/// Lifts each maximum count that no text of at most `longest` characters can exceed.
fn drop_idle_maxima(ast: &mut Ast, longest: u64) {
    let lengths = lengths(ast);
    for node in &mut ast.nodes {
        if let Node::Repeat { body, count, .. } = node
            && count.max >= MIN_COUNT
            && count.max.saturating_add(1).saturating_mul(lengths[body.index()].min) > longest
        {
            count.max = Count::UNBOUNDED;
        }
    }
}

fn char_repeat(ast: &Ast, id: NodeId) -> Option<Count> {
    match *ast.node(id) {
        Node::Repeat { body, count, .. } if ast.chars(body).is_some() => Some(count),
        _ => None,
    }
}

fn set_count(ast: &mut Ast, repeat: NodeId, new: Count) {
    if let Node::Repeat { count, .. } = &mut ast.nodes[repeat.index()] {
        *count = new;
    }
}

/// Bounds on the characters that each node consumes.
pub(super) fn lengths(ast: &Ast) -> Vec<Count> {
    ast.fold::<Count>(|node, of| match node {
        Node::Set(_) => Count::exactly(1),
        Node::Look { .. } | Node::Anchor(_) => Count::exactly(0),
        Node::Concat(items) => items.iter().map(of).fold(Count::exactly(0), |a, b| Count {
            min: a.min.saturating_add(b.min),
            max: a.max.saturating_add(b.max),
        }),
        Node::Alt(branches) => Count {
            min: branches.iter().map(|id| of(id).min).min().unwrap_or(0),
            max: branches.iter().map(|id| of(id).max).max().unwrap_or(0),
        },
        Node::Repeat { body, count, .. } => Count {
            min: of(body).min.saturating_mul(count.min),
            max: of(body).max.saturating_mul(count.max),
        },
    })
}
