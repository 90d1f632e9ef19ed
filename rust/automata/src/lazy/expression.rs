//! Regular languages put together from parts.
//!
//! Invariant: an expression never changes, and knows its size and depth, so that whoever builds
//! one can bound both before anything walks it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashSet};
use tokensieve_limits::deep;
use tokensieve_limits::meter::{charge, spend};

use super::escape::{self, ESCAPE_LETTERS, Escapes, LONGEST_ESCAPE};
use super::lower;
use super::term::{Term, Terms};
use crate::charset::CharSet;
use crate::error::Result;
use crate::passages::Passages;
use crate::syntax::{self, Ast, Count, Dialect, Node};

/// A set with this many of the letters `a` to `z` covers much of a vocabulary when repeated.
const BROAD_LETTERS: usize = 13;
/// A repeat with at least this maximum is a loop.
const LOOP_ROUNDS: u64 = 3;

/// A regular language. Cloning is O(1). Patterns are equal only to their own clones.
///
/// ```
/// # use tokensieve_automata::{CharSet, Ending, Expression, Lazy};
/// let keyword = Expression::literal("if");
/// let name = Expression::intersection(vec![Expression::regex("[a-z]+")?, keyword.complement()]);
/// let mut name = Lazy::of(name, CharSet::all(), Ending::Whole)?;
/// assert!(name.matches("iffy")? && !name.matches("if")?);
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Expression(Arc<(Shape, Outline, u64)>);

#[derive(Debug, PartialEq, Eq, Hash)]
enum Shape {
    Literal(Box<str>),
    Chars(CharSet),
    Pattern(Parsed),
    Substrings(Box<[String]>),
    Passages(Arc<Passages>, (u32, u32)),
    Sequence(Vec<Expression>),
    Choice(Vec<Expression>),
    Repeat(Expression, Count),
    Intersection(Vec<Expression>),
    Complement(Expression),
    NotBefore(Expression),
    Escaped(Expression, Escapes),
}

#[derive(Debug)]
struct Parsed(Arc<Ast>);

/// What is known of an expression without an automaton.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outline {
    /// Its nodes, with each shared part counted wherever it is used.
    pub size: usize,
    /// How deeply its parts nest.
    pub depth: usize,
    /// Whether it has anchors or look-around, which see the text around a part.
    pub has_assertions: bool,
    /// Whether it has a set of most letters.
    pub is_broad: bool,
    /// Whether it repeats such a set, or has passages, and so holds a large share of any vocabulary.
    pub is_wide: bool,
    /// The most characters in a text, or `u64::MAX`.
    pub longest: u64,
    /// How many characters before its start an assertion may read.
    pub reach_behind: u64,
    pub(super) longest_distance: u64,
}

impl Expression {
    /// The whole texts that a pattern in Python's syntax matches.
    pub fn regex(source: &str) -> Result<Self> {
        Ok(Self::parsed(syntax::parse(source, Dialect::Python)?))
    }

    /// Like [`Self::regex`], for use within a longer text, so that anchors at its edges count.
    pub fn regex_within(source: &str) -> Result<Self> {
        Ok(Self::parsed(syntax::parse_within(source)?))
    }

    /// The whole texts that a pattern in the syntax of Rust's `regex` matches. Unless it
    /// `is_unicode` it is a pattern of bytes, of which only some texts past ASCII are kept.
    pub fn rust_regex(source: &str, is_unicode: bool) -> Result<Self> {
        Ok(Self::parsed(syntax::parse_rust(source, is_unicode)?))
    }

    /// The text of any run of adjacent `chunks`, the empty run too.
    pub fn substrings(chunks: &[String]) -> Self {
        let bytes: usize = chunks.iter().map(String::len).sum();
        let outline = Outline { size: 1 + bytes, longest: bytes as u64, ..Outline::default() };
        Self::new(
            Shape::Substrings(chunks.into()),
            Outline { longest_distance: outline.longest, ..outline },
        )
    }

    /// The `passages` of `min..=max` characters. A `max` of `u32::MAX` is no bound.
    pub fn passages(passages: &Arc<Passages>, min: u32, max: u32) -> Self {
        let ahead = passages.start(min, max).map_or(0, |start| passages.distance_ahead(start));
        let (longest, longest_distance) =
            (passages.suffixes().length().min(max).into(), ahead.into());
        let outline = Outline { size: 1, longest, longest_distance, ..Outline::default() };
        Self::new(
            Shape::Passages(passages.clone(), (min, max)),
            Outline { is_wide: true, ..outline },
        )
    }

    pub(crate) fn parsed(ast: Ast) -> Self {
        let mut outline = Outline { size: ast.len(), longest: ast.longest(), ..Outline::default() };
        let mut broad = vec![false; ast.len()];
        spend(ast.memory() / 4);
        for id in ast.reachable() {
            let node = ast.node(id);
            broad[id.index()] = ast.chars(id).is_some_and(is_broad)
                || node.children().iter().any(|child| broad[child.index()]);
            match node {
                Node::Repeat { count, .. } if count.max >= LOOP_ROUNDS => {
                    outline.is_wide |= broad[id.index()];
                }
                Node::Look { .. } | Node::Anchor(_) => outline.has_assertions = true,
                _ => {}
            }
        }
        outline.is_broad = broad[ast.root.index()];
        outline.longest_distance = ast.longest_distance(outline.has_assertions);
        if outline.has_assertions {
            outline.reach_behind = ast.reach_behind();
        }
        Self::new(Shape::Pattern(Parsed(Arc::new(ast))), outline)
    }

    /// Just `text`.
    pub fn literal(text: &str) -> Self {
        let chars = text.chars().count() as u64;
        let outline = Outline { longest: chars, longest_distance: chars, ..Outline::default() };
        Self::new(Shape::Literal(text.into()), Outline { size: 1 + text.len(), ..outline })
    }

    /// Every text.
    pub fn anything() -> Self {
        Self::any_char().repeat(0, None)
    }

    /// Every text of one character.
    pub fn any_char() -> Self {
        let outline = Outline { size: 1, longest: 1, longest_distance: 1, ..Outline::default() };
        Self::new(Shape::Chars(CharSet::all()), Outline { is_broad: true, ..outline })
    }

    /// Every text of one of `chars`.
    pub fn one_of(chars: CharSet) -> Self {
        let outline = Outline { is_broad: is_broad(&chars), ..Self::any_char().outline() };
        Self::new(Shape::Chars(chars), outline)
    }

    /// Each of `parts` in turn.
    pub fn sequence(parts: Vec<Self>) -> Self {
        Self::joined(parts, u64::saturating_add, Shape::Sequence)
    }

    /// Any of `parts`.
    pub fn choice(parts: Vec<Self>) -> Self {
        Self::joined(parts, u64::max, Shape::Choice)
    }

    /// The texts that all of `parts` have.
    pub fn intersection(parts: Vec<Self>) -> Self {
        Self::joined(parts, |_, _| u64::MAX, Shape::Intersection)
    }

    /// From `min` to `max` times this.
    pub fn repeat(&self, min: u32, max: Option<u32>) -> Self {
        let count = Count { min: min.into(), max: max.map_or(Count::UNBOUNDED, u64::from) };
        let inner = self.outline().nested();
        let outline = Outline {
            is_wide: inner.is_wide || (inner.is_broad && count.max >= LOOP_ROUNDS),
            longest: inner.longest.saturating_mul(count.max),
            longest_distance: inner.longest_distance.saturating_mul(count.min.max(1)),
            ..inner
        };
        Self::new(Shape::Repeat(self.clone(), count), outline)
    }

    /// The texts that this does not have.
    pub fn complement(&self) -> Self {
        let unbounded =
            Outline { longest: u64::MAX, longest_distance: u64::MAX, ..self.outline().nested() };
        Self::new(
            Shape::Complement(self.clone()),
            Outline { is_broad: true, is_wide: true, ..unbounded },
        )
    }

    /// The empty text, wherever no text of this comes next.
    pub fn not_before(&self) -> Self {
        let empty = Outline { longest: 0, longest_distance: u64::MAX, ..self.outline().nested() };
        Self::new(Shape::NotBefore(self.clone()), Outline { has_assertions: true, ..empty })
    }

    /// The texts of this that have no shorter one as a prefix.
    pub fn first_matches(&self) -> Self {
        let longer = Self::sequence(vec![self.clone(), Self::any_char(), Self::anything()]);
        Self::intersection(vec![self.clone(), longer.complement()])
    }

    /// The texts of this as they stand between the quotes of a JSON string. Look-ahead reads up to
    /// the closing quote.
    pub fn escaped(&self, escapes: Escapes) -> Self {
        let inner = self.outline().nested();
        let outline = Outline {
            longest: inner.longest.saturating_mul(LONGEST_ESCAPE),
            longest_distance: inner
                .longest_distance
                .saturating_add(1)
                .saturating_mul(LONGEST_ESCAPE),
            ..inner
        };
        Self::new(Shape::Escaped(self.clone(), escapes), outline)
    }

    /// What is known of it.
    pub fn outline(&self) -> Outline {
        self.0.1
    }

    /// Its one text, if it is a literal or a sequence of them.
    pub fn as_literal(&self) -> Option<String> {
        let (mut text, mut pending, mut next) = (String::new(), Vec::new(), Some(self));
        while let Some(expression) = next {
            spend(1);
            match &expression.0.0 {
                Shape::Literal(part) => text += part,
                Shape::Sequence(parts) => pending.extend(parts.iter().rev()),
                _ => return None,
            }
            next = pending.pop();
        }
        Some(text)
    }

    /// Includes every character of its texts. Past the budget, that is all characters.
    pub fn chars(&self) -> CharSet {
        let (mut ranges, mut pending) = (Vec::new(), vec![self]);
        while let Some(expression) = pending.pop() {
            let before = ranges.len();
            match &expression.0.0 {
                Shape::Literal(text) => ranges.extend(text.chars().map(|c| (c.into(), c.into()))),
                Shape::Substrings(chunks) => {
                    ranges.extend(
                        chunks.iter().flat_map(|it| it.chars()).map(|c| (c.into(), c.into())),
                    );
                }
                Shape::Passages(passages, _) => ranges.extend(passages.char_set().ranges()),
                Shape::Chars(chars) => ranges.extend(chars.ranges()),
                Shape::Pattern(Parsed(ast)) => {
                    ranges.extend(ast.used_sets().into_iter().flat_map(CharSet::ranges));
                }
                Shape::Sequence(parts) | Shape::Choice(parts) => pending.extend(parts),
                Shape::Intersection(parts) => pending.extend(parts.first()),
                Shape::Repeat(part, _) => pending.push(part),
                Shape::Complement(_) => return CharSet::all(),
                Shape::NotBefore(_) => {}
                Shape::Escaped(part, _) => {
                    let meant = part.chars();
                    ranges.extend(meant.ranges());
                    ranges.extend(escape::letters_for(&meant).map(|c| (c.into(), c.into())));
                }
            }
            if charge(2 * (1 + ranges.len() - before)).is_err() {
                return CharSet::all();
            }
        }
        CharSet::from_code_points(ranges)
    }

    fn new(shape: Shape, outline: Outline) -> Self {
        let hash = FxBuildHasher.hash_one(&shape);
        Self(Arc::new((shape, outline, hash)))
    }

    fn joined(
        mut parts: Vec<Self>,
        length: fn(u64, u64) -> u64,
        shape: fn(Vec<Self>) -> Shape,
    ) -> Self {
        if parts.len() == 1 {
            return parts.swap_remove(0);
        }
        let join = |a: Outline, b: Outline| Outline {
            size: a.size.saturating_add(b.size),
            depth: a.depth.max(b.depth),
            has_assertions: a.has_assertions || b.has_assertions,
            is_broad: a.is_broad || b.is_broad,
            is_wide: a.is_wide || b.is_wide,
            longest: length(a.longest, b.longest),
            reach_behind: a.reach_behind.max(b.reach_behind),
            longest_distance: length(a.longest_distance, b.longest_distance),
        };
        let outline = parts.iter().map(Self::outline).fold(Outline::default(), join);
        Self::new(shape(parts), outline.nested())
    }

    /// The sets of characters that it tells apart, and about how many bytes it holds.
    pub(super) fn sets(&self) -> Result<(FxHashSet<CharSet>, usize)> {
        let (mut sets, mut letters, mut bytes) = (FxHashSet::default(), FxHashSet::default(), 0);
        let mut pending = vec![self];
        while let Some(expression) = pending.pop() {
            bytes += size_of::<(Shape, Outline)>();
            charge(8)?;
            match &expression.0.0 {
                Shape::Literal(text) => {
                    charge(text.len())?;
                    letters.extend(text.chars());
                }
                Shape::Substrings(chunks) => {
                    charge(expression.outline().size)?;
                    letters.extend(chunks.iter().flat_map(|chunk| chunk.chars()));
                }
                Shape::Passages(passages, _) => {
                    charge(4 * passages.alphabet().len())?;
                    letters.extend(passages.chars());
                }
                Shape::Chars(chars) => _ = sets.insert(chars.clone()),
                Shape::Pattern(Parsed(ast)) => {
                    bytes += ast.memory();
                    charge(ast.memory() / 4)?;
                    sets.extend(ast.used_sets().into_iter().cloned());
                }
                Shape::Sequence(parts) | Shape::Choice(parts) | Shape::Intersection(parts) => {
                    pending.extend(parts);
                }
                Shape::Repeat(part, _) | Shape::Complement(part) | Shape::NotBefore(part) => {
                    pending.push(part);
                }
                Shape::Escaped(part, _) => {
                    letters.extend(ESCAPE_LETTERS.chars());
                    sets.insert(CharSet::from_ranges([('\0', '\x1F')]));
                    pending.push(part);
                }
            }
        }
        sets.extend(letters.into_iter().map(|letter| CharSet::from_ranges([(letter, letter)])));
        Ok((sets, bytes))
    }

    /// Adds it to `terms`, followed by `tail`.
    pub(super) fn lower(&self, terms: &mut Terms, tail: Term) -> Result<Term> {
        charge(0)?;
        let alone = |part: &Self, terms: &mut Terms| deep(|| part.lower(terms, Term::EMPTY));
        let head = match &self.0.0 {
            Shape::Literal(text) => return spelled(terms, &Vec::from_iter(text.chars()), tail),
            Shape::Sequence(parts) => {
                return parts.iter().try_rfold(tail, |tail, part| deep(|| part.lower(terms, tail)));
            }
            Shape::Chars(chars) => set(terms, chars),
            Shape::Substrings(chunks) => super::substrings::lower(terms, chunks, spelled)?,
            Shape::Passages(passages, lengths) => terms.passages(passages, *lengths, None)?,
            Shape::Pattern(Parsed(ast)) => lower::lower(ast, terms)?,
            Shape::Choice(parts) => {
                let (mut texts, mut options) = (Vec::<Vec<char>>::new(), Vec::new());
                for part in parts {
                    match &part.0.0 {
                        Shape::Literal(text) => texts.push(text.chars().collect()),
                        _ => options.push(alone(part, terms)?),
                    }
                }
                let texts = texts.iter().map(Vec::as_slice).collect();
                options.push(lower::factored(terms, texts, spelled)?);
                terms.union(options)
            }
            Shape::Intersection(parts) => {
                let parts: Result<Vec<_>> = parts.iter().map(|part| alone(part, terms)).collect();
                terms.intersection(&parts?)
            }
            Shape::Repeat(part, count) => {
                let body = alone(part, terms)?;
                terms.repeat(body, *count)
            }
            Shape::Complement(part) => {
                let inner = alone(part, terms)?;
                terms.not(inner)
            }
            Shape::Escaped(part, escapes) => deep(|| escape::lower(part, *escapes, terms))?,
            Shape::NotBefore(part) => {
                let ahead = deep(|| part.lower(terms, Term::ANYTHING))?;
                let condition = terms.not(ahead);
                terms.guard(condition, Term::EMPTY)
            }
        };
        Ok(terms.cat(head, tail))
    }
}

fn spelled(terms: &mut Terms, letters: &[char], tail: Term) -> Result<Term> {
    letters.iter().try_rfold(tail, |tail, &letter| {
        charge(0)?;
        let head = set(terms, &CharSet::from_ranges([(letter, letter)]));
        Ok(terms.cat(head, tail))
    })
}

pub(super) fn set(terms: &mut Terms, chars: &CharSet) -> Term {
    match chars.is_subset(terms.universe()) {
        true => terms.set(chars.clone()),
        false => terms.set(chars.intersection(terms.universe())),
    }
}

fn is_broad(chars: &CharSet) -> bool {
    ('a'..='z').filter(|&letter| chars.contains(letter)).count() >= BROAD_LETTERS
}

impl Outline {
    fn nested(self) -> Self {
        Self { size: self.size.saturating_add(1), depth: self.depth + 1, ..self }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.2 == other.0.2 && self.0.0 == other.0.0)
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.2.hash(state);
    }
}

impl PartialEq for Parsed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Parsed {}

impl Hash for Parsed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
