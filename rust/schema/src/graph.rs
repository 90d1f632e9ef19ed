//! Questions about how terms refer to one another, answered without recursion.

use crate::term::{Node, Term, Terms};

/// The terms that `term` applies to the very value that it is applied to.
fn operands(terms: &Terms, term: Term, found: &mut Vec<Term>) {
    match &terms[term] {
        Node::Ref(slot) => found.push(terms.definition(*slot)),
        Node::Not(inner) | Node::Aside(inner) => found.push(*inner),
        Node::And(all) | Node::Or(all) | Node::One(all) => found.extend_from_slice(all),
        _ => {}
    }
}

/// The terms that `term` applies to a member or an item.
fn children(terms: &Terms, term: Term, found: &mut Vec<Term>) {
    if let Node::Member(_, value)
    | Node::Members { value, .. }
    | Node::Item(_, value)
    | Node::Items { value, .. }
    | Node::Contains { value, .. } = terms[term]
    {
        found.push(value);
    }
}

/// A reference on a cycle that passes through no member or item, if one is reachable.
pub(crate) fn unguarded_cycle(
    terms: &Terms,
    references: impl Iterator<Item = Term>,
) -> Option<Term> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; terms.size()];
    let mut pending: Vec<Term> = references.collect();
    // Each open term, with the height of `pending` below its operands.
    let mut path: Vec<(Term, usize)> = Vec::new();
    while let Some(term) = pending.pop() {
        match visits[term.index()] {
            Visit::New => {
                visits[term.index()] = Visit::Open;
                path.push((term, pending.len()));
                operands(terms, term, &mut pending);
            }
            Visit::Open => {
                let mut latest_first = path.iter().rev().map(|&(open, _)| open);
                return latest_first.find(|&open| matches!(terms[open], Node::Ref(_)));
            }
            Visit::Done => {}
        }
        while let Some((closed, _)) = path.pop_if(|(_, height)| *height == pending.len()) {
            visits[closed.index()] = Visit::Done;
        }
    }
    None
}

/// For each term reachable from `roots`, by index, whether `target` is reachable from it.
pub(crate) fn reaching(terms: &Terms, mut roots: Vec<Term>, target: Term) -> Vec<bool> {
    let mut users = vec![Vec::new(); terms.size()];
    let mut seen = vec![false; terms.size()];
    while let Some(term) = roots.pop() {
        if !std::mem::replace(&mut seen[term.index()], true) {
            let first = roots.len();
            operands(terms, term, &mut roots);
            children(terms, term, &mut roots);
            roots[first..].iter().for_each(|used| users[used.index()].push(term));
        }
    }
    let mut reaches = vec![false; terms.size()];
    let mut pending = vec![target];
    while let Some(term) = pending.pop() {
        if !std::mem::replace(&mut reaches[term.index()], true) {
            pending.append(&mut users[term.index()]);
        }
    }
    reaches
}
