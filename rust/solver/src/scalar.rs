//! Terms about strings and numbers, evaluated to sets.
//!
//! Negation is pushed down to the assertions, so a set never has to be complemented twice:
//! that would forget how integers are spelt, and that a format may be enforced by a subset.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_automata::{Cache, Dfa, Pattern};
use tokensieve_limits::{deep, meter};
use tokensieve_numbers::{NumberSet, Numerals};
use tokensieve_schema::{Kind, Node, Term, UNBOUNDED, Word};

use crate::table::PerTerm;
use crate::{Result, Solver, TooHard};

/// Languages with equal length bounds are merged into one automaton beyond this many.
const SEPARATE_LANGUAGES: usize = 8;
const MOST_LANGUAGES: usize = 4096;
/// Two objects are told apart by a member at most this deep, among so many conjuncts of each.
const TAG_LEVELS: u8 = 2;
const TAG_CONJUNCTS: usize = 24;

/// A set of number spellings in the solver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NumeralsId(u32);

#[derive(Default)]
pub(crate) struct Memo {
    numbers: FxHashMap<(Term, bool), NumberSet>,
    languages: FxHashMap<(Term, bool), Languages>,
    numeral_ids: PerTerm<Option<NumeralsId>>,
    numerals: Vec<Arc<Numerals>>,
    disjoint: FxHashMap<(Term, Term, u8), bool>,
}

/// The strings of `min` to `max` characters that `dfa` accepts, if there are any.
pub(crate) fn language(dfa: Arc<Dfa>, min: u32, max: u32) -> Option<Pattern> {
    (min <= max && dfa.fits(dfa.start()?, min, max)).then_some(Pattern { dfa, min, max })
}

/// A union of languages, none of them empty.
type Languages = Vec<Pattern>;

/// Sets that a Boolean formula can be evaluated to.
trait Set: Clone {
    fn memo(memo: &mut Memo) -> &mut FxHashMap<(Term, bool), Self>;
    /// Where an assertion or a constant has the value `holds`.
    fn leaf(node: &Node, holds: bool) -> Result<Self>;
    fn both(&self, other: &Self) -> Result<Self>;
    fn any(sets: Vec<Self>) -> Result<Self>;
}

impl Set for NumberSet {
    fn memo(memo: &mut Memo) -> &mut FxHashMap<(Term, bool), Self> {
        &mut memo.numbers
    }

    fn leaf(node: &Node, holds: bool) -> Result<Self> {
        match node {
            Node::Number(set) if holds => Ok((**set).clone()),
            Node::Number(set) => {
                meter::charge(64)?;
                set.complement().map_err(TooHard::because)
            }
            _ if (*node == Node::True) == holds => Ok(Self::all()),
            _ => Ok(Self::none()),
        }
    }

    fn both(&self, other: &Self) -> Result<Self> {
        meter::charge(96)?;
        self.intersect(other).map_err(TooHard::because)
    }

    fn any(sets: Vec<Self>) -> Result<Self> {
        Self::union(&sets).map_err(TooHard::because)
    }
}

/// Lists of words count as empty here: the caller decides each listed word by itself.
impl Set for Languages {
    fn memo(memo: &mut Memo) -> &mut FxHashMap<(Term, bool), Self> {
        &mut memo.languages
    }

    fn leaf(node: &Node, holds: bool) -> Result<Self> {
        let lengths = |min, max| language(Dfa::any(), min, max);
        let parts = match *node {
            Node::Pattern(ref pattern) if holds => {
                [language(pattern.0.clone(), 0, UNBOUNDED), None]
            }
            Node::Pattern(ref pattern) => {
                let dfa = pattern.0.hull().complement().map_err(TooHard::because)?;
                [language(dfa, 0, UNBOUNDED), None]
            }
            Node::Length { min, max } if holds => [lengths(min, max), None],
            Node::Length { min, max } => [
                min.checked_sub(1).and_then(|below| lengths(0, below)),
                max.checked_add(1).and_then(|above| lengths(above, UNBOUNDED)),
            ],
            _ if (*node == Node::True) == holds => [lengths(0, UNBOUNDED), None],
            _ => [None, None],
        };
        Ok(parts.into_iter().flatten().collect())
    }

    fn both(&self, other: &Self) -> Result<Self> {
        let mut all = Vec::new();
        for (a, b) in self.iter().flat_map(|a| other.iter().map(move |b| (a, b))) {
            meter::charge(8)?;
            let (min, max) = (a.min.max(b.min), a.max.min(b.max));
            if min <= max {
                all.extend(language(a.dfa.intersect(&b.dfa).map_err(TooHard::because)?, min, max));
            }
        }
        Self::any(vec![all])
    }

    fn any(sets: Vec<Self>) -> Result<Self> {
        let mut all: Self = sets.into_iter().flatten().collect();
        if let Some(everything) =
            all.iter().find(|l| l.dfa.accepts_all() && (l.min, l.max) == (0, UNBOUNDED))
        {
            return Ok(vec![everything.clone()]);
        }
        all.sort_by_key(|language| (language.min, language.max));
        let merge = all.len() > SEPARATE_LANGUAGES;
        let mut kept: Self = Vec::with_capacity(all.len());
        for next in all {
            meter::charge(8)?;
            match kept.last_mut().filter(|last| (last.min, last.max) == (next.min, next.max)) {
                Some(last) if last.dfa.id() == next.dfa.id() => {}
                // Passages have no table, and one for them could be vast.
                Some(last) if last.dfa.passages().or(next.dfa.passages()).is_some() => {
                    kept.push(next)
                }
                Some(last) if merge => match last.dfa.union(&next.dfa) {
                    Ok(union) => last.dfa = union,
                    Err(_too_large) => kept.push(next),
                },
                _ => kept.push(next),
            }
        }
        // A union that failed for lack of work must not be remembered as too large.
        meter::charge(0)?;
        if kept.len() > MOST_LANGUAGES {
            return Err(TooHard::because("a string has too many alternative patterns and lengths"));
        }
        Ok(kept)
    }
}

impl Solver {
    fn evaluate<S: Set>(&mut self, term: Term, holds: bool) -> Result<S> {
        let node = self.terms[term].clone();
        let (operands, all) = match node {
            Node::Not(inner) => return self.evaluate(inner, !holds),
            Node::One(ref operands) => {
                self.charge(operands.len())?;
                let halved = self.halve(operands);
                return deep(|| self.evaluate(halved, holds));
            }
            Node::And(operands) => (operands, holds),
            Node::Or(operands) => (operands, !holds),
            _ => return self.charge(8).and_then(|()| S::leaf(&node, holds)),
        };
        if let Some(known) = S::memo(&mut self.scalars).get(&(term, holds)) {
            return Ok(known.clone());
        }
        self.charge(8 * operands.len())?;
        let each = operands.iter().map(|&operand| deep(|| self.evaluate(operand, holds)));
        let sets = each.collect::<Result<Vec<S>>>()?;
        let set = if all { intersection(&sets)? } else { S::any(sets)? };
        S::memo(&mut self.scalars).insert((term, holds), set.clone());
        Ok(set)
    }

    /// "Exactly one" in terms of the two halves of its operands, which takes n log n in all.
    pub(crate) fn halve(&mut self, operands: &[Term]) -> Term {
        let (left, right) = operands.split_at(operands.len() / 2);
        let cases = [(left, right), (right, left)].map(|(with, without)| {
            let (one, any) = (self.terms.one(with), self.terms.or(without));
            self.minus(one, any)
        });
        self.terms.or(&cases)
    }

    /// The strings that satisfy a term restricted to strings, apart from the words it lists.
    pub(crate) fn languages(&mut self, restricted: Term) -> Result<Languages> {
        self.evaluate(restricted, true)
    }

    /// The spellings of the numbers that satisfy a term restricted to numbers, if there are any.
    pub(crate) fn numerals_of(&mut self, restricted: Term) -> Result<Option<NumeralsId>> {
        /// Nearly every schema has these: by the limit on digits, all numbers or all integers.
        static COMMON: Cache<(Option<u32>, bool), Arc<Numerals>> = Cache::new(1 << 16);
        if let Some(&known) = self.scalars.numeral_ids.get(restricted) {
            return Ok(known);
        }
        let common = match &self.terms[restricted] {
            Node::True => Some((self.options.max_digits, false)),
            Node::Number(set) if Arc::ptr_eq(set, NumberSet::shared_integers()) => {
                Some((self.options.max_digits, true))
            }
            _ => None,
        };
        let numerals = match common {
            None => self.spell_numbers(restricted)?,
            Some(key) => match COMMON.get(&key) {
                Some(known) => known,
                None => {
                    COMMON.insert(key, meter::unmetered(|| self.spell_numbers(restricted))?, 1024)
                }
            },
        };
        let id = (!numerals.is_empty()).then_some(NumeralsId(self.scalars.numerals.len() as u32));
        self.scalars.numerals.push(numerals);
        *self.scalars.numeral_ids.slot(restricted) = Some(id);
        Ok(id)
    }

    fn spell_numbers(&mut self, restricted: Term) -> Result<Arc<Numerals>> {
        let set: NumberSet = self.evaluate(restricted, true)?;
        // The meter has counted these, but the solver's size has not.
        self.spent += 16 * set.spans() as u64;
        let numerals = Numerals::surviving_rounding(&set, self.options.max_digits);
        Ok(numerals.map_err(TooHard::because)?.into())
    }

    #[inline]
    pub fn numerals(&self, id: NumeralsId) -> &Numerals {
        &self.scalars.numerals[id.0 as usize]
    }

    /// Whether a term restricted to strings certainly has the value `holds` for `word`.
    pub(crate) fn decides(&mut self, term: Term, word: Word, holds: bool) -> Result<bool> {
        let is_read =
            matches!(self.terms[term], Node::Pattern(_) | Node::Format(_) | Node::Length { .. });
        self.charge(1 + if is_read { self.spelling(word).len() / 4 } else { 0 })?;
        let text = self.terms.words.text(word);
        let (operands, all) = match &self.terms[term] {
            Node::Words(words) => return Ok(words.binary_search(&word).is_ok() == holds),
            Node::Pattern(pattern) if holds => return Ok(pattern.0.matches(text)),
            Node::Pattern(pattern) => return Ok(!pattern.0.hull().matches(text)),
            Node::Format(format) => return Ok(self.formats.matches(format, text)? == holds),
            Node::Length { min, max } => {
                return Ok((*min as usize..=*max as usize).contains(&text.chars().count()) == holds);
            }
            Node::Not(inner) => return self.decides(*inner, word, !holds),
            Node::One(operands) => return self.decides_one(&operands.clone(), word, holds),
            Node::And(operands) => (operands.clone(), holds),
            Node::Or(operands) => (operands.clone(), !holds),
            constant => return Ok((*constant == Node::True) == holds),
        };
        for &operand in operands.iter() {
            if deep(|| self.decides(operand, word, holds))? != all {
                return Ok(!all);
            }
        }
        Ok(all)
    }

    fn decides_one(&mut self, operands: &[Term], word: Word, holds: bool) -> Result<bool> {
        let (mut surely, mut possibly) = (0, 0);
        for &operand in operands {
            if !deep(|| self.decides(operand, word, false))? {
                possibly += 1;
                surely += usize::from(deep(|| self.decides(operand, word, true))?);
            }
        }
        Ok(if holds { surely == 1 && possibly == 1 } else { surely > 1 || possibly == 0 })
    }

    /// A quick, sufficient test that no value satisfies both terms. It looks into no array, and
    /// unlike [`Self::inhabited`] it does not depend on which values are generated.
    pub(crate) fn disjoint(&mut self, a: Term, b: Term) -> Result<bool> {
        self.disjoint_within(a, b, TAG_LEVELS)
    }

    fn disjoint_within(&mut self, a: Term, b: Term, levels: u8) -> Result<bool> {
        if let Some(&known) = self.scalars.disjoint.get(&(a, b, levels)) {
            return Ok(known);
        }
        self.charge(8)?;
        let mut disjoint = true;
        for kind in Kind::ALL {
            let a = self.restrict(a, kind)?;
            let b = if a == Term::FALSE { a } else { self.restrict(b, kind)? };
            disjoint = match kind {
                _ if b == Term::FALSE => true,
                Kind::String => self.lists_none_of(a, b)? || self.lists_none_of(b, a)?,
                Kind::Number => {
                    let both = self.terms.and(&[a, b]);
                    self.evaluate::<NumberSet>(both, true)?.is_empty()
                }
                Kind::Object if levels > 0 => self.differ_in_a_member(a, b, levels - 1)?,
                _ => false,
            };
            if !disjoint {
                break;
            }
        }
        self.scalars.disjoint.insert((a, b, levels), disjoint);
        Ok(disjoint)
    }

    /// Whether two terms about objects require a key, and allow it no value in common.
    fn differ_in_a_member(&mut self, a: Term, b: Term, levels: u8) -> Result<bool> {
        let (a, b) = (self.conjuncts(a), self.conjuncts(b));
        if a.len().max(b.len()) > TAG_CONJUNCTS {
            return Ok(false);
        }
        self.charge(a.len() * b.len() / 8)?;
        for &conjunct in a.iter() {
            let Node::Member(key, ours) = self.terms[conjunct] else { continue };
            let theirs = b.iter().find_map(|&term| match self.terms[term] {
                Node::Member(name, value) if name == key && value != ours => Some(value),
                _ => None,
            });
            if let Some(theirs) = theirs
                && a.iter().chain(b.iter()).any(|&term| self.terms[term] == Node::Has(key))
                && self.disjoint_within(ours, theirs, levels)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn lists_none_of(&mut self, list: Term, other: Term) -> Result<bool> {
        let Node::Words(words) = self.terms[list].clone() else { return Ok(false) };
        for &word in words.iter() {
            if !self.decides(other, word, false)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Intersects by halves, so that no operand is copied more than log n times.
fn intersection<S: Set>(sets: &[S]) -> Result<S> {
    match sets {
        [only] => Ok(only.clone()),
        _ => {
            let (left, right) = sets.split_at(sets.len() / 2);
            intersection(left)?.both(&intersection(right)?)
        }
    }
}
