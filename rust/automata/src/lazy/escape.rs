//! Spells the texts of a term as they stand between the quotes of a JSON string.
//!
//! No spelling of a character begins another, so spelling commutes with sequence, union and
//! intersection, and a complement need only be kept to whole spellings. A condition on the rest of
//! the text reads up to the closing quote.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_limits::deep;
use tokensieve_limits::meter::charge;

use super::Lazy;
use super::expression::{Expression, set};
use super::term::{LOOK_UP, Node, STORE, Term, Terms};
use crate::charset::{CharSet, LAST};
use crate::error::Result;

/// The characters that escapes are made of.
pub(super) const ESCAPE_LETTERS: &str = "\\\"nrtu0123456789abcdefABCDEF";
/// The most characters in the spelling of one.
pub(super) const LONGEST_ESCAPE: u64 = 12;

/// The characters whose escape is a backslash and one more, each with that one.
pub const SHORT_ESCAPES: [(char, char); 7] = [
    ('"', '"'),
    ('\\', '\\'),
    ('\n', 'n'),
    ('\r', 'r'),
    ('\t', 't'),
    ('\u{8}', 'b'),
    ('\u{C}', 'f'),
];

/// The control characters that have no such escape.
const CODED: [(u32, u32); 3] = [(0x00, 0x07), (0x0B, 0x0B), (0x0E, 0x1F)];

/// One hexadecimal digit of an escape: whether `\u` comes first, the bits of the character that it
/// gives, and its value where those are zero.
type Digit = (bool, u32, u32);

const UNIT: &[Digit] = &[(true, 4, 0), (false, 4, 0), (false, 4, 0), (false, 4, 0)];
/// For the distance from [`FIRST_PAIR`].
const PAIR: &[Digit] = &[
    (true, 0, 0xD),
    (false, 2, 0x8),
    (false, 4, 0),
    (false, 4, 0),
    (true, 0, 0xD),
    (false, 2, 0xC),
    (false, 4, 0),
    (false, 4, 0),
];
const FIRST_PAIR: u32 = 0x10000;

/// Which spellings the characters from U+007F on have. Any other character has only its shortest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Escapes {
    /// Themselves.
    Needed,
    /// Also `\uXXXX`, or a surrogate pair of those.
    Unicode,
}

/// Returns the shortest spelling of `text`.
pub fn escaped(text: &str) -> String {
    let spell = |char: char| match SHORT_ESCAPES.iter().find(|short| short.0 == char) {
        Some((_, letter)) => format!("\\{letter}"),
        None if char < ' ' => format!("\\u{:04x}", char as u32),
        None => char.into(),
    };
    text.chars().map(spell).collect()
}

/// Includes the characters in the escapes of `chars`.
pub(super) fn letters_for(chars: &CharSet) -> impl Iterator<Item = char> {
    let has_digits = CODED.iter().chain([&(0x7F, LAST)]).any(|&(lo, hi)| chars.intersects(lo, hi));
    let short = SHORT_ESCAPES.iter().filter(|short| chars.contains(short.0));
    short
        .flat_map(|short| ['\\', short.1])
        .chain(ESCAPE_LETTERS.chars().filter(move |_| has_digits))
}

/// Adds the spellings of `expression` to `terms`.
pub(super) fn lower(expression: &Expression, escapes: Escapes, terms: &mut Terms) -> Result<Term> {
    let mut from = Terms::new(terms.alphabet.clone(), CharSet::all());
    let root = expression.lower(&mut from, Term::EMPTY)?;
    Speller { from: &from, to: terms, known: FxHashMap::default() }.term(root, Role::Text(escapes))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Text(Escapes),
    /// All that remains. It is taken to be well spelt, so that it is decided as early as it was.
    Condition,
}

/// What an assertion reads may belong to a neighbour, which may use any spelling.
const ASSERTED: Role = Role::Text(Escapes::Unicode);

struct Speller<'a> {
    from: &'a Terms,
    to: &'a mut Terms,
    known: FxHashMap<(Term, Role), Term>,
}

impl Speller<'_> {
    fn term(&mut self, term: Term, role: Role) -> Result<Term> {
        charge(LOOK_UP)?;
        if let Some(&known) = self.known.get(&(term, role)) {
            return Ok(known);
        }
        let spelled = deep(|| self.node(term, role))?;
        charge(STORE)?;
        self.known.insert((term, role), spelled);
        Ok(spelled)
    }

    fn node(&mut self, term: Term, role: Role) -> Result<Term> {
        let from = self.from;
        let mut each = |list| -> Result<Vec<_>> {
            from.items(list).iter().map(|&part| self.term(part, role)).collect()
        };
        Ok(match (from.node(term), role) {
            (Node::Nothing, _) => Term::NOTHING,
            (Node::Or(list), _) => {
                let parts = each(list)?;
                self.to.union(parts)
            }
            (Node::And(list), _) => {
                let parts = each(list)?;
                self.to.intersection(&parts)
            }
            (Node::Cat(head, tail), _) => {
                let head =
                    self.term(head, if role == Role::Condition { ASSERTED } else { role })?;
                let tail = self.term(tail, role)?;
                self.to.cat(head, tail)
            }
            (Node::Not(inner), _) => {
                let (inner, all) = (self.term(inner, role)?, self.term(Term::ANYTHING, role)?);
                let others = self.to.not(inner);
                self.to.and(all, others)
            }
            (Node::Guard(condition, inner), _) => {
                let condition = self.term(condition, Role::Condition)?;
                let inner = self.term(inner, role)?;
                self.to.guard(condition, inner)
            }
            (_, Role::Condition) if term == Term::ANYTHING => Term::ANYTHING,
            (_, Role::Condition) => {
                let (text, quote) = (self.term(term, ASSERTED)?, self.to.letters(['"']));
                let beyond = self.to.cat(quote, Term::ANYTHING);
                let end = self.to.union(vec![Term::EMPTY, beyond]);
                self.to.cat(text, end)
            }
            (Node::Empty, _) => Term::EMPTY,
            (Node::Set(id), Role::Text(escapes)) => self.to.spellings(from.chars(id), escapes)?,
            (Node::Passage(rest), Role::Text(escapes)) => {
                self.to.escaped_passages(from, rest, escapes)?
            }
            (Node::Repeat(body, count), _) => {
                let body = self.term(body, role)?;
                self.to.repeat(body, count)
            }
            (Node::Behind(index), _) => {
                let past = self.term(from.behinds[index as usize], ASSERTED)?;
                self.to.behind(past)
            }
        })
    }
}

impl Terms {
    /// The spellings of one of `chars`.
    pub fn spellings(&mut self, chars: &CharSet, escapes: Escapes) -> Result<Term> {
        let within = |ranges: &[(u32, u32)]| {
            chars.intersection(&CharSet::from_code_points(ranges.iter().copied()))
        };
        let mut options = vec![set(self, &within(&[(0x20, 0x21), (0x23, 0x5B), (0x5D, LAST)]))];
        let short = SHORT_ESCAPES.iter().filter(|short| chars.contains(short.0));
        let (backslash, letter) = (self.letters(['\\']), self.letters(short.map(|short| short.1)));
        options.push(self.cat(backslash, letter));

        let mut units = CODED.to_vec();
        if escapes == Escapes::Unicode {
            units.push((0x7F, FIRST_PAIR - 1));
            options.push(self.digits(within(&[(FIRST_PAIR, LAST)]).ranges(), FIRST_PAIR, PAIR)?);
        }
        options.push(self.digits(within(&units).ranges(), 0, UNIT)?);
        Ok(self.union(options))
    }

    /// The `digits` that give the distance from `first` of a code point in the sorted `ranges`.
    fn digits(&mut self, ranges: &[(u32, u32)], first: u32, digits: &[Digit]) -> Result<Term> {
        charge(LOOK_UP)?;
        let last = first + (1 << digits.iter().map(|digit| digit.1).sum::<u32>()) - 1;
        let ranges = &ranges[ranges.partition_point(|range| range.1 < first)..];
        let ranges = &ranges[..ranges.partition_point(|range| range.0 <= last)];
        let (Some(&(low, high)), Some((&(is_first, bits, zero), later))) =
            (ranges.first(), digits.split_first())
        else {
            return Ok(if ranges.is_empty() { Term::NOTHING } else { Term::EMPTY });
        };
        let (is_full, width) = (low <= first && last <= high, (last - first + 1) >> bits);
        // Each rest, with the letters that it may follow.
        let mut rests = Vec::<(Term, Vec<char>)>::new();
        for value in 0..1 << bits {
            let rest = match rests.first() {
                Some(same) if is_full => same.0,
                _ => self.digits(ranges, first + value * width, later)?,
            };
            let letter = char::from_digit(zero + value, 16).expect("it is below 16");
            let letters = [letter, letter.to_ascii_uppercase()];
            match rests.iter_mut().find(|known| known.0 == rest) {
                Some(known) => known.1.extend(letters),
                None => rests.push((rest, letters.into())),
            }
        }
        let options = rests.into_iter().map(|(rest, letters)| {
            let letter = self.letters(letters);
            self.cat(letter, rest)
        });
        let options = options.collect();
        let mut term = self.union(options);
        for letter in ['u', '\\'].into_iter().filter(|_| is_first) {
            let letter = self.letters([letter]);
            term = self.cat(letter, term);
        }
        Ok(term)
    }

    fn letters(&mut self, letters: impl IntoIterator<Item = char>) -> Term {
        set(self, &CharSet::from_ranges(letters.into_iter().map(|letter| (letter, letter))))
    }
}

impl Lazy {
    /// Includes every character with which a text starts or ends.
    pub fn outer_chars(&self) -> Result<CharSet> {
        let (terms, mut seen, mut ranges) = (&self.terms, FxHashSet::default(), Vec::new());
        let mut pending = vec![(self.root, true), (self.root, false)];
        while let Some((term, is_start)) = pending.pop() {
            charge(LOOK_UP)?;
            if !seen.insert((term, is_start)) {
                continue;
            }
            match terms.node(term) {
                Node::Nothing | Node::Empty | Node::Behind(_) => {}
                Node::Set(set) => ranges.extend(terms.chars(set).ranges()),
                Node::Not(_) => return Ok(CharSet::all()),
                Node::Passage(rest) => ranges.extend(terms.source(rest).char_set().ranges()),
                Node::Repeat(inner, _) | Node::Guard(_, inner) => pending.push((inner, is_start)),
                Node::Or(list) => pending.extend(terms.items(list).iter().map(|&t| (t, is_start))),
                Node::And(list) => {
                    let parts = terms.items(list).iter();
                    let part = parts.min_by_key(|&&part| matches!(terms.node(part), Node::Not(_)));
                    pending.extend(part.map(|&part| (part, is_start)));
                }
                Node::Cat(head, tail) => {
                    let (outer, inner) = if is_start { (head, tail) } else { (tail, head) };
                    pending.push((outer, is_start));
                    pending.extend((terms.info(outer).min == 0).then_some((inner, is_start)));
                }
            }
        }
        Ok(CharSet::from_code_points(ranges))
    }
}
