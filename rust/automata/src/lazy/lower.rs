//! Turns a syntax tree into terms.

use tokensieve_limits::deep;
use tokensieve_limits::meter::charge;

use super::term::{Node as TermNode, Term, Terms};
use crate::error::Result;
use crate::syntax::{Anchor, Ast, Count, Node, NodeId, Side};

/// Adds `ast` to `terms`, and returns its root.
pub(super) fn lower(ast: &Ast, terms: &mut Terms) -> Result<Term> {
    let mut lowering = Lowering { terms, done: vec![Term::NOTHING; ast.len()], ast };
    for id in ast.reachable() {
        // A sequence is lowered by its parent, which may share its prefix with others.
        if !matches!(ast.node(id), Node::Concat(_)) {
            lowering.done[id.index()] = lowering.node(id)?;
            charge(0)?;
        }
    }
    lowering.term(ast.root)
}

struct Lowering<'a> {
    ast: &'a Ast,
    terms: &'a mut Terms,
    done: Vec<Term>,
}

impl Lowering<'_> {
    fn term(&mut self, id: NodeId) -> Result<Term> {
        sequence(self.ast, &self.done, self.terms, &[id], Term::EMPTY)
    }

    fn node(&mut self, id: NodeId) -> Result<Term> {
        let ast = self.ast;
        Ok(match *ast.node(id) {
            Node::Set(_) => {
                let mut chars = ast.chars(id).cloned().unwrap_or_default();
                if !self.terms.universe().is_all() {
                    chars = chars.intersection(self.terms.universe());
                }
                self.terms.set(chars)
            }
            Node::Concat(_) => self.term(id)?,
            Node::Alt(ref branches) => {
                let branches = branches.iter().map(|id| ast.sequence(id)).collect();
                factored(self.terms, branches, |terms, items, tail| {
                    sequence(ast, &self.done, terms, items, tail)
                })?
            }
            Node::Repeat { body, count, .. } => {
                let body = self.term(body)?;
                self.repeat(body, count)
            }
            Node::Look { body, side, negated } => {
                let body = self.term(body)?;
                self.look(body, side, negated)
            }
            Node::Anchor(anchor) => self.anchor(anchor),
        })
    }

    /// `body` repeated, with nested counters multiplied where that leaves no gaps.
    fn repeat(&mut self, body: Term, outer: Count) -> Term {
        if let TermNode::Repeat(base, inner) = self.terms.node(body)
            && let Some(count) = product(inner, outer)
        {
            return self.terms.repeat(base, count);
        }
        self.terms.repeat(body, outer)
    }

    /// Tests whether `body` matches all the text on `side`.
    fn look(&mut self, body: Term, side: Side, negated: bool) -> Term {
        let mut condition = body;
        if side == Side::Start {
            let behind = self.terms.behind(body);
            if !negated {
                return behind;
            }
            condition = self.terms.cat(behind, Term::ANYTHING);
        }
        if negated {
            condition = self.terms.not(condition);
        }
        self.terms.guard(condition, Term::EMPTY)
    }

    /// Tests whether the nearest character on `side` is one of `chars`.
    fn beside(&mut self, chars: NodeId, side: Side, negated: bool) -> Term {
        let chars = self.done[chars.index()];
        let body = match side {
            Side::Start => self.terms.cat(Term::ANYTHING, chars),
            Side::End => self.terms.cat(chars, Term::ANYTHING),
        };
        self.look(body, side, negated)
    }

    fn anchor(&mut self, anchor: Anchor) -> Term {
        let options = match anchor {
            Anchor::Text(side) => return self.look(Term::EMPTY, side, false),
            Anchor::Line { side, breaks } => {
                [self.look(Term::EMPTY, side, false), self.beside(breaks, side, false)]
            }
            Anchor::LastLineEnd { newline } => {
                let newline = self.done[newline.index()];
                [Term::EMPTY, newline].map(|rest| self.look(rest, Side::End, false))
            }
            Anchor::Boundary { word, negated } => [true, false].map(|word_before| {
                let before = self.beside(word, Side::Start, !word_before);
                let after = self.beside(word, Side::End, word_before != negated);
                self.terms.cat(before, after)
            }),
        };
        self.terms.union(options.into())
    }
}

fn sequence(
    ast: &Ast,
    done: &[Term],
    terms: &mut Terms,
    items: &[NodeId],
    tail: Term,
) -> Result<Term> {
    items.iter().try_rfold(tail, |tail, &item| match ast.node(item) {
        Node::Concat(inner) => deep(|| sequence(ast, done, terms, inner, tail)),
        _ => Ok(charge(0).map(|()| terms.cat(done[item.index()], tail))?),
    })
}

/// The union of `branches`, with common prefixes factored out so that a derivative does not scan
/// every branch. `prepend` puts some items before a term.
pub(super) fn factored<T: Ord>(
    terms: &mut Terms,
    mut branches: Vec<&[T]>,
    prepend: impl Fn(&mut Terms, &[T], Term) -> Result<Term>,
) -> Result<Term> {
    charge(32 * branches.len())?;
    branches.sort_unstable();
    trie(terms, &branches, 0, &prepend)
}

/// Like [`factored`], for sorted `branches` past their first `shared` items.
fn trie<T: Ord>(
    terms: &mut Terms,
    branches: &[&[T]],
    shared: usize,
    prepend: &impl Fn(&mut Terms, &[T], Term) -> Result<Term>,
) -> Result<Term> {
    charge(8 + branches.len())?;
    let groups = branches.chunk_by(|a, b| a.get(shared) == b.get(shared));
    let options = groups.map(|group| {
        let (first, last) = (&group[0][shared..], &group[group.len() - 1][shared..]);
        if first == last {
            return prepend(terms, first, Term::EMPTY);
        }
        let common = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let tail = deep(|| trie(terms, group, shared + common, prepend))?;
        prepend(terms, &first[..common], tail)
    });
    let options = options.collect::<Result<_>>()?;
    charge(0)?;
    Ok(terms.union(options))
}

/// The counts of `(r{inner}){outer}`, if they form one range.
fn product(inner: Count, outer: Count) -> Option<Count> {
    // The widest gap is between the two smallest outer counts.
    let is_gapless = outer.min == outer.max
        || inner.min.checked_mul(outer.min + 1)?
            <= inner.max.saturating_mul(outer.min).saturating_add(1);
    let max = match inner.is_bounded() && outer.is_bounded() {
        true => inner.max.checked_mul(outer.max).filter(|&max| max != Count::UNBOUNDED)?,
        false => inner.max.saturating_mul(outer.max),
    };
    is_gapless.then_some(Count { min: inner.min.checked_mul(outer.min)?, max })
}
