//! Hash-consed regular expressions with counters, Boolean operators and assertions.
//!
//! A term consumes some text and may test what lies around it. A *condition* is a term read as
//! a language of all the text that remains.
//!
//! Invariants: a term's parts have smaller ids than it has, and a plain term other than
//! [`Term::NOTHING`] matches some text.

use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tokensieve_limits::meter::spend;

use super::passages::Rest;
use super::store::{Interner, Memo, Pages};
use crate::alphabet::{Alphabet, Class};
use crate::charset::CharSet;
use crate::passages::Passages;
use crate::syntax::Count;

/// The work of looking in a hash table, and of storing a term, a list or a state.
pub(super) const LOOK_UP: usize = 3;
pub(super) const STORE: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(u32);

impl Term {
    pub const NOTHING: Self = Self(0);
    pub const EMPTY: Self = Self(1);
    /// Any text; as a condition, true.
    pub const ANYTHING: Self = Self(2);
}

/// An interned list of terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct List(u32);

impl List {
    pub const EMPTY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SetId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Nothing,
    Empty,
    Set(SetId),
    Cat(Term, Term),
    Repeat(Term, Count),
    Or(List),
    And(List),
    Not(Term),
    /// The second term, where the first holds as a condition.
    Guard(Term, Term),
    /// Matches the empty text where the look-behind with this index holds.
    Behind(u32),
    Passage(Rest),
}

/// Facts about a term, computed once.
#[derive(Clone, Copy, Debug)]
pub(super) struct Info {
    /// A lower bound on the characters consumed; exact for a plain term. For an escaped passage it
    /// is the length of a short text, and zero only if the shortest is.
    pub min: u64,
    /// Lower bounds on the characters that remain in the text: the greatest that any condition
    /// needs, and their sum, which better rewards meeting any one of them.
    pub needs: [u32; 2],
    /// Includes the `class_bit` of each class that can be consumed first.
    pub first: u64,
    /// Includes the `behind_bit` of each look-behind that may be consulted.
    pub behinds: u32,
    /// Equal for sequences that differ only in their counters.
    pub shape: u32,
    /// Free of assertions, intersections and complements.
    pub plain: bool,
    /// Matches the empty text at any position.
    pub optional: bool,
    /// Has a counter beyond those of `?`, `*` and `+`.
    pub counted: bool,
}

impl Info {
    const EMPTY: Self = Self {
        min: 0,
        needs: [0; 2],
        first: 0,
        behinds: 0,
        shape: 0,
        plain: true,
        optional: true,
        counted: false,
    };
    const ASSERTION: Self = Self { plain: false, optional: false, ..Self::EMPTY };

    /// Takes on the facts that hold of a term if they hold of a part.
    fn including(self, part: Self) -> Self {
        Self {
            behinds: self.behinds | part.behinds,
            plain: self.plain && part.plain,
            counted: self.counted || part.counted,
            ..self
        }
    }
}

pub(super) fn class_bit(class: Class) -> u64 {
    1 << (class.0 % 64)
}

pub(super) fn behind_bit(index: usize) -> u32 {
    1 << index.min(31)
}

/// The store of terms for one pattern.
#[derive(Clone, Debug)]
pub(super) struct Terms {
    pub alphabet: Arc<Alphabet>,
    nodes: Interner<Node>,
    infos: Pages<Info>,
    lists: Interner<Arc<[Term]>>,
    listed: usize,
    sets: IndexSet<CharSet, FxBuildHasher>,
    /// The most readable class in each set.
    first_classes: Vec<Class>,
    /// For each look-behind, what it asks of all the text so far.
    pub behinds: IndexSet<Term, FxBuildHasher>,
    pub sources: IndexSet<Arc<Passages>, FxBuildHasher>,
    pub derivatives: Memo<(Term, Class, List), Term>,
}

impl Terms {
    /// A store for texts over `universe`, which `alphabet` separates.
    pub fn new(alphabet: Arc<Alphabet>, universe: CharSet) -> Self {
        let any_char = Term(3);
        let first = alphabet.classes().fold(0, |bits, class| bits | class_bit(class));
        let seeds = [
            (Node::Nothing, Info { min: u64::MAX, optional: false, ..Info::EMPTY }),
            (Node::Empty, Info::EMPTY),
            (Node::Repeat(any_char, Count::ANY), Info { first, ..Info::EMPTY }),
            (
                Node::Set(SetId(0)),
                Info { min: 1, needs: [1; 2], first, optional: false, ..Info::EMPTY },
            ),
        ];
        let usable = alphabet.classes().find(|&class| universe.contains(alphabet.sample(class)));
        let (mut nodes, mut infos, mut lists) = <(Interner<_>, Pages<_>, Interner<_>)>::default();
        for (node, info) in seeds {
            infos.push(Info { shape: nodes.push(node) as u32, ..info });
        }
        lists.push(Arc::default());
        Self {
            alphabet,
            first_classes: vec![usable.unwrap_or(Class(0))],
            nodes,
            infos,
            lists,
            listed: 0,
            sets: IndexSet::from_iter([universe]),
            behinds: IndexSet::default(),
            sources: IndexSet::default(),
            derivatives: Memo::default(),
        }
    }

    pub fn node(&self, term: Term) -> Node {
        self.nodes[term.0 as usize]
    }

    pub fn info(&self, term: Term) -> Info {
        self.infos[term.0 as usize]
    }

    pub fn items(&self, list: List) -> &Arc<[Term]> {
        &self.lists[list.0 as usize]
    }

    pub fn chars(&self, set: SetId) -> &CharSet {
        &self.sets[set.0 as usize]
    }

    pub fn first_class(&self, set: SetId) -> Class {
        self.first_classes[set.0 as usize]
    }

    /// The characters that texts are made of.
    pub fn universe(&self) -> &CharSet {
        self.chars(SetId(0))
    }

    /// The first term of a sequence, and the rest.
    pub fn split(&self, term: Term) -> (Term, Term) {
        match self.node(term) {
            Node::Cat(head, tail) => (head, tail),
            _ => (term, Term::EMPTY),
        }
    }

    pub fn memory(&self) -> usize {
        let per_term = size_of::<Node>() + size_of::<Info>() + 24;
        self.nodes.len() * per_term
            + self.lists.len() * 56
            + self.listed * 4
            + self.derivatives.len() * 24
    }

    pub fn list(&mut self, terms: &[Term]) -> List {
        spend(LOOK_UP + terms.len() / 2);
        let index = self.lists.number_of(terms).unwrap_or_else(|| {
            spend(STORE + terms.len());
            self.listed += terms.len();
            self.lists.push(terms.into())
        });
        List(index as u32)
    }

    /// One character of `chars`, which is part of the universe.
    pub fn set(&mut self, chars: CharSet) -> Term {
        if chars.is_empty() {
            return Term::NOTHING;
        }
        spend(LOOK_UP + 2 * chars.ranges().len());
        let (index, is_new) = self.sets.insert_full(chars);
        let id = SetId(index as u32);
        if is_new {
            self.first_classes.push(self.classes(id).min().unwrap_or(Class(0)));
        }
        self.intern(Node::Set(id))
    }

    pub fn cat(&mut self, head: Term, tail: Term) -> Term {
        match (head, tail) {
            (Term::NOTHING, _) | (_, Term::NOTHING) => Term::NOTHING,
            (Term::EMPTY, other) | (other, Term::EMPTY) => other,
            (Term::ANYTHING, other) | (other, Term::ANYTHING) if self.info(other).optional => {
                Term::ANYTHING
            }
            _ => self.intern(Node::Cat(head, tail)),
        }
    }

    pub fn repeat(&mut self, body: Term, count: Count) -> Term {
        let count = if self.info(body).optional { Count { min: 0, ..count } } else { count };
        match body {
            _ if count.max == 0 => Term::EMPTY,
            Term::NOTHING if count.min == 0 => Term::EMPTY,
            Term::NOTHING | Term::EMPTY | Term::ANYTHING => body,
            _ if count == Count::exactly(1) => body,
            _ => self.intern(Node::Repeat(body, count)),
        }
    }

    pub fn not(&mut self, term: Term) -> Term {
        match (term, self.node(term)) {
            (Term::NOTHING, _) => Term::ANYTHING,
            (Term::ANYTHING, _) => Term::NOTHING,
            (_, Node::Not(inner)) => inner,
            _ => self.intern(Node::Not(term)),
        }
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::NOTHING, _) | (_, Term::NOTHING) => Term::NOTHING,
            (Term::ANYTHING, other) | (other, Term::ANYTHING) => other,
            _ => self.intersection(&[a, b]),
        }
    }

    pub fn intersection(&mut self, terms: &[Term]) -> Term {
        let (mut wanted, mut excluded) = (Vec::new(), Vec::new());
        for term in terms {
            let parts = match self.node(*term) {
                Node::And(list) => &self.items(list)[..],
                _ => std::slice::from_ref(term),
            };
            for &part in parts {
                match self.node(part) {
                    Node::Not(inner) => excluded.push(inner),
                    _ => wanted.push(part),
                }
            }
        }
        spend(8 + 2 * wanted.len());
        // One complement of a union, since unions merge their counters.
        let excluded = self.union(excluded);
        wanted.push(self.not(excluded));
        wanted.retain(|&term| term != Term::ANYTHING);
        wanted.sort_unstable();
        wanted.dedup();
        match wanted[..] {
            [] => Term::ANYTHING,
            [Term::NOTHING, ..] => Term::NOTHING,
            _ if wanted.contains(&excluded) => Term::NOTHING,
            [only] => only,
            _ => {
                let list = self.list(&wanted);
                self.intern(Node::And(list))
            }
        }
    }

    pub fn guard(&mut self, condition: Term, term: Term) -> Term {
        match (condition, term) {
            (Term::NOTHING, _) | (_, Term::NOTHING) => Term::NOTHING,
            (Term::ANYTHING, _) => term,
            _ => self.intern(Node::Guard(condition, term)),
        }
    }

    /// Matches the empty text where `past` matches all the text so far.
    pub fn behind(&mut self, past: Term) -> Term {
        let index = self.behinds.insert_full(past).0;
        self.intern(Node::Behind(index as u32))
    }

    pub fn intern(&mut self, node: Node) -> Term {
        if let Some(known) = self.nodes.number_of(&node) {
            spend(LOOK_UP);
            return Term(known as u32);
        }
        spend(STORE);
        let (term, info) = (Term(self.nodes.push(node) as u32), self.describe(node));
        let (shape, needs) = (self.shape(term, node), self.needs(node, info));
        self.infos.push(Info { shape, needs, ..info });
        term
    }

    fn shape(&self, term: Term, node: Node) -> u32 {
        let parts = match node {
            Node::Repeat(body, _) => (0, body.0, 0),
            Node::Cat(head, tail) => match self.node(head) {
                Node::Repeat(body, _) => (1, body.0, self.info(tail).shape),
                _ => (2, head.0, self.info(tail).shape),
            },
            Node::Guard(condition, inner) => (3, condition.0, self.info(inner).shape),
            _ => (4, term.0, 0),
        };
        FxBuildHasher.hash_one(parts) as u32
    }

    fn needs(&self, node: Node, info: Info) -> [u32; 2] {
        let of = |term: &Term| self.info(*term).needs;
        let both = |a: [u32; 2], b: [u32; 2]| [a[0].max(b[0]), a[1].saturating_add(b[1])];
        let either = |a: [u32; 2], b: [u32; 2]| [a[0].min(b[0]), a[1].min(b[1])];
        match node {
            Node::Or(list) => self.items(list).iter().map(of).fold([u32::MAX; 2], either),
            Node::And(list) => self.items(list).iter().map(of).fold([0; 2], both),
            Node::Guard(condition, inner) => both(of(&condition), of(&inner)),
            _ => [u32::try_from(info.min).unwrap_or(u32::MAX); 2],
        }
    }

    fn describe(&self, node: Node) -> Info {
        let infos = |list| self.items(list).iter().map(|&term| self.info(term));
        match node {
            Node::Nothing => self.info(Term::NOTHING),
            Node::Empty => Info::EMPTY,
            Node::Set(set) => {
                let first = self.classes(set).fold(0, |bits, class| bits | class_bit(class));
                Info { min: 1, first, optional: false, ..Info::EMPTY }
            }
            Node::Cat(head, tail) => {
                let (head, tail) = (self.info(head), self.info(tail));
                Info {
                    min: head.min.saturating_add(tail.min),
                    first: head.first | if head.min == 0 { tail.first } else { 0 },
                    optional: head.optional && tail.optional,
                    ..head.including(tail)
                }
            }
            Node::Repeat(body, count) => {
                let body = self.info(body);
                Info {
                    min: body.min.saturating_mul(count.min),
                    optional: count.min == 0,
                    counted: body.counted || count.min > 1 || (count.max > 1 && count.is_bounded()),
                    ..body
                }
            }
            Node::Or(list) => infos(list).fold(self.info(Term::NOTHING), |a, b| Info {
                min: a.min.min(b.min),
                first: a.first | b.first,
                optional: a.optional || b.optional,
                ..a.including(b)
            }),
            Node::And(list) => {
                infos(list).fold(Info { first: u64::MAX, ..Info::ASSERTION }, |a, b| Info {
                    min: a.min.max(b.min),
                    first: a.first & b.first,
                    ..a.including(b)
                })
            }
            Node::Not(inner) => {
                Info { first: u64::MAX, ..Info::ASSERTION.including(self.info(inner)) }
            }
            Node::Guard(condition, inner) => Info {
                plain: false,
                optional: false,
                ..self.info(inner).including(self.info(condition))
            },
            Node::Passage(rest) => {
                let (min, first) = (self.passage_length(rest), self.passage_firsts(rest));
                Info { min, first, optional: min == 0, ..Info::EMPTY }
            }
            Node::Behind(index) => {
                let nested = self.info(self.behinds[index as usize]).behinds;
                Info { behinds: behind_bit(index as usize) | nested, ..Info::ASSERTION }
            }
        }
    }

    /// The classes in `set`, in no order and with repeats.
    fn classes(&self, set: SetId) -> impl Iterator<Item = Class> {
        self.chars(set).ranges().iter().flat_map(|&(lo, hi)| self.alphabet.classes_within(lo, hi))
    }
}
