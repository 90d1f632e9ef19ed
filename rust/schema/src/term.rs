//! Hash-consed Boolean formulas over primitive assertions about one JSON value.
//!
//! Invariants: equal nodes have equal [`Term`]s; an assertion about one kind of value holds
//! of every other kind, as a JSON Schema keyword does; and operands keep the order in which
//! they were first mentioned, because that is the order in which properties are written.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde_json::Value;
use smallvec::SmallVec;
use tokensieve_automata::{Dfa, Pattern};
use tokensieve_limits::{deep, meter};
use tokensieve_numbers::{NumberError, NumberSet};

use crate::format::{Content, Format};
use crate::kind::{Kind, Kinds};
use crate::word::{Word, Words};

/// The upper end of a range that has none.
pub const UNBOUNDED: u32 = u32::MAX;

/// The operations that stand for the memory of a node, and of its slots in tables beside the store.
const NODE_WORK: usize = 32;

/// A formula in a [`Terms`] store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

impl Term {
    /// Holds of every value.
    pub const TRUE: Self = Self(0);
    /// Holds of no value.
    pub const FALSE: Self = Self(1);

    /// A dense index, for tables beside the store.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<bool> for Term {
    fn from(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }
}

/// An automaton, compared by identity.
#[derive(Clone, Debug)]
pub struct Automaton(pub Arc<Dfa>);

impl PartialEq for Automaton {
    fn eq(&self, other: &Self) -> bool {
        self.0.id() == other.0.id()
    }
}

impl Eq for Automaton {}

impl Hash for Automaton {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id().hash(state);
    }
}

/// One connective or assertion. Ranges include both ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    True,
    False,
    /// Whatever [`Terms::define`] says. A cycle of references passes through a member or an item.
    Ref(u32),
    Not(Term),
    And(Arc<[Term]>),
    Or(Arc<[Term]>),
    /// Exactly one operand holds. Operands may repeat.
    One(Arc<[Term]>),
    /// The operand, as a test only: it declares no properties and is not split into alternatives.
    Aside(Term),
    /// The value is of one of these kinds.
    Kinds(Kinds),
    /// Holds of every value. Objects get only the keys that the operand states, if it lists any.
    Stated(Term),
    /// Holds of every value. The schema speaks of keys other than those that it lists.
    Open,

    /// A number is in this set.
    Number(Arc<NumberSet>),

    /// A string is one of these, which are sorted.
    Words(Arc<[Word]>),
    /// A string is accepted by this automaton.
    Pattern(Automaton),
    /// A string has this format, which no automaton describes.
    Format(Arc<Format>),
    /// A string has this many characters.
    Length {
        min: u32,
        max: u32,
    },

    /// An object has this key.
    Has(Word),
    /// If an object has this key, its value satisfies the term. This declares the property.
    Member(Word, Term),
    /// Each member whose key satisfies `keys` and is not in the sorted `except` satisfies `value`.
    Members {
        except: Arc<[Word]>,
        keys: Term,
        value: Term,
    },
    /// An object has this many members.
    MemberCount {
        min: u32,
        max: u32,
    },

    /// If an array has an item at this index, it satisfies the term.
    Item(u32, Term),
    /// Each item from this index on satisfies `value`.
    Items {
        from: u32,
        value: Term,
    },
    /// This many items satisfy `value`.
    Contains {
        value: Term,
        min: u32,
        max: u32,
    },
    /// An array has this many items.
    ItemCount {
        min: u32,
        max: u32,
    },
    /// No two items are equal.
    Unique,
}

/// How the schema wrote a pair of a [`Node::Pattern`] and a [`Node::Length`].
#[derive(Clone, Debug)]
pub struct WrittenPattern {
    pub automaton: Term,
    pub length: Term,
    pub text: Arc<str>,
    /// Whether `text` names a format, rather than being a pattern.
    pub is_format: bool,
    /// Present for a format that the caller defined.
    pub content: Option<Arc<Content>>,
}

/// The formulas of one schema, and the strings that they mention.
#[derive(Clone, Debug)]
pub struct Terms {
    nodes: IndexSet<Node, FxBuildHasher>,
    definitions: Vec<Term>,
    weight: usize,
    has_formats: bool,
    pub words: Words,
    pub sources: Vec<WrittenPattern>,
}

impl Default for Terms {
    fn default() -> Self {
        let mut nodes = IndexSet::with_capacity_and_hasher(128, FxBuildHasher);
        nodes.extend([Node::True, Node::False]);
        Self {
            nodes,
            definitions: Vec::new(),
            weight: 0,
            has_formats: false,
            words: Words::default(),
            sources: Vec::new(),
        }
    }
}

impl std::ops::Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.index()]
    }
}

impl Terms {
    /// How many terms the store holds.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter()
    }

    /// Whether any is a [`Node::Format`].
    pub fn has_formats(&self) -> bool {
        self.has_formats
    }

    /// The memory of the terms, in the meter's operations.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Interns an assertion. Connectives have their own constructors, which simplify.
    pub fn add(&mut self, node: Node) -> Term {
        match node {
            Node::Kinds(Kinds::ALL)
            | Node::Length { min: 0, max: UNBOUNDED }
            | Node::MemberCount { min: 0, max: UNBOUNDED }
            | Node::ItemCount { min: 0, max: UNBOUNDED }
            | Node::Contains { min: 0, max: UNBOUNDED, .. }
            | Node::Members { keys: Term::FALSE, .. }
            | Node::Members { keys: Term::TRUE, value: Term::TRUE, .. }
            | Node::Item(_, Term::TRUE)
            | Node::Items { value: Term::TRUE, .. } => Term::TRUE,
            Node::Kinds(Kinds::NONE) => Term::FALSE,
            Node::Aside(constant @ (Term::TRUE | Term::FALSE)) => constant,
            _ => {
                let (index, is_new) = self.nodes.insert_full(node);
                let length = match &self.nodes[index] {
                    Node::And(all) | Node::Or(all) | Node::One(all) => all.len(),
                    Node::Words(words) | Node::Members { except: words, .. } => words.len(),
                    Node::Number(set) => 4 * set.spans(),
                    Node::Format(_) => {
                        self.has_formats = true;
                        0
                    }
                    _ => 0,
                };
                let kept = if is_new { NODE_WORK + length } else { 0 };
                self.weight += kept;
                meter::spend(2 + length / 4 + kept);
                Term(index as u32)
            }
        }
    }

    /// A reference that holds of nothing until it is defined.
    pub fn declare(&mut self) -> Term {
        self.definitions.push(Term::FALSE);
        self.add(Node::Ref(self.definitions.len() as u32 - 1))
    }

    /// Gives a term from [`Self::declare`] its meaning.
    pub fn define(&mut self, reference: Term, meaning: Term) {
        if let Node::Ref(slot) = self[reference] {
            self.definitions[slot as usize] = meaning;
        }
    }

    /// The meaning of [`Node::Ref`]`(slot)`.
    pub fn definition(&self, slot: u32) -> Term {
        self.definitions[slot as usize]
    }

    /// Holds of every value like [`Term::TRUE`], but a disjunction with it keeps its other operands.
    pub fn blank(&mut self) -> Term {
        self.add(Node::Stated(Term::TRUE))
    }

    pub fn not(&mut self, term: Term) -> Term {
        match self[term] {
            Node::True => Term::FALSE,
            Node::False => Term::TRUE,
            Node::Not(inner) => inner,
            _ => self.add(Node::Not(term)),
        }
    }

    pub fn and(&mut self, operands: &[Term]) -> Term {
        self.junction(operands, true)
    }

    pub fn or(&mut self, operands: &[Term]) -> Term {
        self.junction(operands, false)
    }

    /// Holds when exactly one operand does.
    pub fn one(&mut self, operands: &[Term]) -> Term {
        let open = |term: &Term| !matches!(*term, Term::TRUE | Term::FALSE);
        let rest: Vec<Term> = operands.iter().copied().filter(open).collect();
        match operands.iter().filter(|&&term| term == Term::TRUE).count() {
            0 if rest.len() > 1 => self.add(Node::One(rest.into())),
            0 => self.or(&rest),
            1 => {
                let another = self.or(&rest);
                self.not(another)
            }
            _ => Term::FALSE,
        }
    }

    fn junction(&mut self, operands: &[Term], all: bool) -> Term {
        if let [only] = *operands {
            return only;
        }
        let (neutral, decisive) = (Term::from(all), Term::from(!all));
        let mut flat = SmallVec::<[Term; 32]>::with_capacity(operands.len());
        // Flattening many copies of one long junction would take quadratic memory.
        let mut flattened = FxHashSet::default();
        for &operand in operands {
            match &self[operand] {
                _ if operand == decisive => {
                    meter::spend(flat.len() / 8);
                    return decisive;
                }
                _ if operand == neutral => {}
                Node::And(inner) | Node::Or(inner)
                    if inner.len() > 16 && !flattened.insert(operand) => {}
                Node::And(inner) if all => flat.extend_from_slice(inner),
                Node::Or(inner) if !all => flat.extend_from_slice(inner),
                _ => flat.push(operand),
            }
        }
        if flat.len() > 1 {
            meter::spend(4 + flat.len() * (4 + flat.len().ilog2() as usize) / 6);
            let mut sorted = SmallVec::<[Term; 32]>::from_slice(&flat);
            sorted.sort_unstable();
            sorted.dedup();
            let present = |term| sorted.binary_search(&term).is_ok();
            if flat.iter().any(|&term| matches!(self[term], Node::Not(inner) if present(inner))) {
                return decisive;
            }
            if sorted.len() < flat.len() {
                flat = IndexSet::<Term, FxBuildHasher>::from_iter(flat).into_iter().collect();
            }
        }
        match flat[..] {
            [] => neutral,
            [only] => only,
            _ => self.add(if all { Node::And(flat[..].into()) } else { Node::Or(flat[..].into()) }),
        }
    }

    /// Holds of the values whose containers nest at most `levels` deep.
    pub fn shallow(&mut self, levels: u32) -> Term {
        let is_scalar = |kind: &Kind| !matches!(kind, Kind::Array | Kind::Object);
        let scalar = self.add(Node::Kinds(Kind::ALL.into_iter().filter(is_scalar).collect()));
        (0..levels).fold(scalar, |value, _| {
            let members = Node::Members { except: Arc::default(), keys: Term::TRUE, value };
            let parts = [members, Node::Items { from: 0, value }].map(|part| self.add(part));
            self.and(&parts)
        })
    }

    /// Holds of the strings that match `pattern`, which was written as `text`.
    pub(crate) fn strings(&mut self, pattern: Pattern, text: &str, is_format: bool) -> Term {
        let Pattern { dfa, min, max } = pattern;
        let parts = [Node::Pattern(Automaton(dfa)), Node::Length { min, max }];
        let parts @ [automaton, length] = parts.map(|part| self.add(part));
        let (text, content) = (text.into(), None);
        self.sources.push(WrittenPattern { automaton, length, text, is_format, content });
        self.and(&parts)
    }

    /// Holds of the values in which every string and every key satisfies `strings`.
    pub(crate) fn everywhere(&mut self, strings: Term) -> Term {
        let (value, others) = (self.declare(), self.not(strings));
        let members = |keys, value| Node::Members { except: Arc::default(), keys, value };
        let parts = [
            members(others, Term::FALSE),
            members(Term::TRUE, value),
            Node::Items { from: 0, value },
        ];
        let [keys, members, items] = parts.map(|part| self.add(part));
        let meaning = self.and(&[strings, keys, members, items]);
        self.define(value, meaning);
        meaning
    }

    /// Interns strings, sorted as [`Node::Words`] and [`Node::Members`] need them.
    pub fn word_set<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) -> Arc<[Word]> {
        let mut words: Vec<Word> = texts.into_iter().map(|text| self.words.intern(text)).collect();
        words.sort_unstable();
        words.dedup();
        words.into()
    }

    /// Holds of exactly the values that equal one of `values`.
    pub fn among<'a>(
        &mut self,
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Term, NumberError> {
        let (mut strings, mut numbers, mut choices) = (Vec::new(), Vec::new(), Vec::new());
        for value in values {
            match value {
                Value::String(text) => strings.push(text.as_str()),
                Value::Number(number) => numbers.push(number.as_str()),
                _ => choices.push(deep(|| self.equal_to(value))?),
            }
        }
        if !strings.is_empty() {
            let words = Node::Words(self.word_set(strings));
            choices.push(self.of_kind(Kind::String, [words]));
        }
        if !numbers.is_empty() {
            let set = Node::Number(Arc::new(NumberSet::literals(numbers)?));
            choices.push(self.of_kind(Kind::Number, [set]));
        }
        Ok(self.or(&choices))
    }

    fn equal_to(&mut self, value: &Value) -> Result<Term, NumberError> {
        let mut parts = Vec::new();
        let kind = match value {
            Value::Null => Kind::Null,
            Value::Bool(true) => Kind::True,
            Value::Bool(false) => Kind::False,
            Value::Number(_) | Value::String(_) => return self.among([value]),
            Value::Array(items) => {
                parts.push(Node::ItemCount { min: items.len() as u32, max: items.len() as u32 });
                for (index, item) in (0..).zip(items) {
                    parts.push(Node::Item(index, self.among([item])?));
                }
                Kind::Array
            }
            Value::Object(members) => {
                for (key, member) in members {
                    let key = self.words.intern(key);
                    parts.extend([Node::Member(key, self.among([member])?), Node::Has(key)]);
                }
                let except = self.word_set(members.keys().map(String::as_str));
                parts.push(Node::Members { except, keys: Term::TRUE, value: Term::FALSE });
                Kind::Object
            }
        };
        Ok(self.of_kind(kind, parts))
    }

    fn of_kind(&mut self, kind: Kind, assertions: impl IntoIterator<Item = Node>) -> Term {
        let nodes = [Node::Kinds(kind.into())].into_iter().chain(assertions);
        let parts: Vec<Term> = nodes.map(|node| self.add(node)).collect();
        self.and(&parts)
    }
}
