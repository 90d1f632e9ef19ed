//! One alternative of an object, merged into a table of names and regions of other keys.
//!
//! Invariant: the side condition speaks only of the layout's names (`Has`, `Member`) and of whole
//! regions (`Members`, whose `keys` is that region's term).

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tokensieve_automata::Pattern;
use tokensieve_limits::deep;
use tokensieve_schema::{Kind, Node, Term, UNBOUNDED, Word};

use super::closing::{Closing, StatedKeys};
use super::{LayoutKey, Order};
use crate::{Result, Solver, TextId, TooHard};

/// A region with at most this many keys has them named, so that the search sees them run out.
const FEW_KEYS: u64 = 32;
const MOST_REGIONS: usize = 4096;
/// What one transition of a region's automaton costs, in visits.
const TRANSITION_WORK: usize = 8;

pub(super) struct Name {
    pub word: Word,
    pub value: Term,
    pub required: bool,
    /// Whether the side condition speaks of it.
    pub is_tested: bool,
}

/// Unnamed keys that every assertion treats alike.
pub(super) struct Region {
    pub keys: Term,
    pub texts: Vec<TextId>,
    pub value: Term,
}

pub(super) struct Layout {
    pub names: Vec<Name>,
    pub index: FxHashMap<Word, u32>,
    /// How many of the names, from the first, must keep their order.
    pub ordered: u32,
    /// Whether the other names may come among those, which are then all required.
    pub interleaves: bool,
    pub regions: Vec<Region>,
    pub min: u32,
    pub max: u32,
    pub side: Term,
    /// If closing it bears on its conditions, the declared names that those may keep out.
    pub at_risk: Option<Vec<Word>>,
}

/// A `Members` assertion, with `keys` restricted to strings.
#[derive(Clone)]
pub(super) struct Rule {
    except: Arc<[Word]>,
    pub keys: Term,
    pub value: Term,
}

#[derive(Default)]
struct Mention {
    values: SmallVec<[Term; 2]>,
    required: bool,
}

/// The conjuncts of an alternative, sorted by what they say.
pub(super) struct Draft {
    declared: IndexSet<Word, FxBuildHasher>,
    mentions: IndexMap<Word, Mention, FxBuildHasher>,
    rules: Vec<Rule>,
    pub min: u32,
    pub max: u32,
    side: Vec<Term>,
}

impl Draft {
    pub fn requires(&self, word: Word) -> bool {
        self.mentions.get(&word).is_some_and(|mention| mention.required)
    }

    pub fn required(&self) -> u32 {
        self.mentions.values().filter(|mention| mention.required).count() as u32
    }

    /// Asks that a key's value satisfy `value`.
    pub fn limit(&mut self, word: Word, value: Term) {
        self.mentions.entry(word).or_default().values.push(value);
    }
}

/// A region in the making: its term, and which of the terms about keys hold in it.
struct Cell {
    keys: Term,
    inside: Vec<Term>,
    languages: Vec<Pattern>,
}

impl Solver {
    pub(super) fn lay_out(&mut self, (alternative, stated, closing): LayoutKey) -> Result<Layout> {
        let max = match (self.options.quotes && self.options.spells(":"), self.options.spells(","))
        {
            (false, _) => 0,
            (_, false) => 1,
            _ => UNBOUNDED,
        };
        let (declared, mentions) = Default::default();
        let mut draft = Draft { declared, mentions, rules: vec![], min: 0, max, side: vec![] };
        self.absorb(&mut draft, alternative, true)?;
        let mut side = self.terms.and(&std::mem::take(&mut draft.side));
        let described = self.declarations(side)?;
        if side != Term::TRUE {
            side = self.rewrite(side, &mut |solver, leaf| solver.simplify(&draft, leaf))?;
            self.absorb(&mut draft, side, false)?;
            side = self.terms.and(&std::mem::take(&mut draft.side));
        }
        let mut keys = match stated {
            Term::TRUE => StatedKeys::default(),
            _ => self.stated_keys(&draft, alternative, stated)?,
        };
        keys.is_closed &= closing != Closing::Open;
        let at_risk = if keys.is_closed { self.at_risk(&draft, &keys, side)? } else { None };
        let only_stated = keys.is_closed && closing == Closing::Stated;
        if only_stated {
            side = self.close(&mut draft, &keys, side)?;
            self.absorb(&mut draft, side, false)?;
            side = self.terms.and(&draft.side);
        }

        let mut words = draft.declared.clone();
        let interleaves = self.options.order == Order::Required;
        if interleaves {
            words.retain(|&word| draft.requires(word));
        }
        let ordered = if self.options.order == Order::Any { 0 } else { words.len() as u32 };
        words.extend(draft.declared.iter().filter(|_| interleaves));
        words.extend(draft.mentions.keys());
        words.extend(keys.names.keys().filter(|_| keys.is_closed));
        let mut rules = draft.rules.clone();
        let mut leaves = self.leaves(side)?;
        for &leaf in &leaves {
            match self.terms[leaf] {
                Node::Has(word) | Node::Member(word, _) => _ = words.insert(word),
                _ => rules.extend(self.rule(leaf)?),
            }
        }
        for rule in &rules {
            self.charge(1 + rule.except.len() / 2)?;
            words.extend(rule.except.iter().copied().chain(self.listed_words(rule.keys)?));
        }
        let mut cells = self.partition(&draft.rules, &rules)?;
        for cell in &mut cells {
            for language in std::mem::take(&mut cell.languages) {
                if !self.name_if_few(&language, &mut words)? {
                    cell.languages.push(language);
                }
            }
        }
        let words: Vec<Word> = words.into_iter().collect();

        self.charge(64 + 4 * words.len())?;
        let mut names = Vec::with_capacity(words.len());
        for &word in &words {
            let required = draft.requires(word);
            let wanted = required || draft.declared.contains(&word) || described.contains(&word);
            let allowed = self.options.spells(self.terms.words.text(word))
                && (wanted || !self.options.closed || self.describes_name(&draft, word)?)
                && (required || !only_stated || keys.names.contains_key(&word));
            let mut value = if allowed { self.value_of(&draft, word)? } else { Term::FALSE };
            if stated != Term::TRUE {
                value = self.stated_name(&keys, word, value)?;
            }
            names.push(Name { word, value, required, is_tested: false });
        }
        let regions = self.regions(&draft, &keys, &cells, &words)?;
        let index: FxHashMap<Word, u32> = words.iter().copied().zip(0..).collect();
        if rules.len() > draft.rules.len() {
            let possible = names.iter().filter(|name| name.value != Term::FALSE);
            let words: Vec<Word> = possible.map(|name| name.word).collect();
            side =
                self.rewrite(side, &mut |solver, leaf| solver.spell_out(leaf, &words, &cells))?;
            leaves = self.leaves(side)?;
        }
        for leaf in leaves {
            if let Node::Has(word) | Node::Member(word, _) = self.terms[leaf] {
                names[index[&word] as usize].is_tested = true;
            }
        }
        let Draft { min, max, .. } = draft;
        Ok(Layout { names, index, ordered, interleaves, regions, min, max, side, at_risk })
    }

    /// Adds a conjunct to the draft; `declares` says whether its properties take part in the order.
    fn absorb(&mut self, draft: &mut Draft, term: Term, declares: bool) -> Result<()> {
        self.charge(2)?;
        match self.terms[term].clone() {
            Node::True => {}
            Node::And(all) => {
                draft.mentions.reserve(all.len() / 2);
                all.iter().try_for_each(|&conjunct| self.absorb(draft, conjunct, declares))?;
            }
            Node::Aside(inner) => deep(|| self.absorb(draft, inner, false))?,
            Node::Has(word) => draft.mentions.entry(word).or_default().required = true,
            Node::Member(word, value) => {
                draft.declared.extend(declares.then_some(word));
                draft.mentions.entry(word).or_default().values.push(value);
            }
            Node::Members { .. } => draft.rules.extend(self.rule(term)?),
            Node::MemberCount { min, max } => {
                (draft.min, draft.max) = (draft.min.max(min), draft.max.min(max));
            }
            Node::Not(inner) => match self.terms[inner].clone() {
                Node::Has(word) => draft.limit(word, Term::FALSE),
                Node::Member(word, value) => {
                    let mention = draft.mentions.entry(word).or_default();
                    mention.values.push(self.terms.not(value));
                    mention.required = true;
                }
                Node::Or(any) => {
                    for &operand in any.iter() {
                        let negated = self.terms.not(operand);
                        deep(|| self.absorb(draft, negated, false))?;
                    }
                }
                _ => draft.side.push(term),
            },
            _ => draft.side.push(term),
        }
        Ok(())
    }

    pub(super) fn rule(&mut self, leaf: Term) -> Result<Option<Rule>> {
        let Node::Members { except, keys, value } = self.terms[leaf].clone() else {
            return Ok(None);
        };
        Ok(Some(Rule { except, keys: self.restrict(keys, Kind::String)?, value }))
    }

    pub(super) fn applies(&mut self, rule: &Rule, word: Word) -> Result<bool> {
        Ok(rule.except.binary_search(&word).is_err() && !self.decides(rule.keys, word, false)?)
    }

    pub(super) fn value_of(&mut self, draft: &Draft, word: Word) -> Result<Term> {
        let mut values = draft.mentions.get(&word).map(|m| m.values.clone()).unwrap_or_default();
        for rule in &draft.rules {
            if self.applies(rule, word)? {
                values.push(rule.value);
            }
        }
        self.charge(1 + draft.rules.len())?;
        Ok(if let [only] = values[..] { only } else { self.terms.and(&values) })
    }

    /// Decides an assertion of a side condition from the plain conjuncts, where that is quick.
    /// This is what makes a `oneOf` with disjoint branches as cheap as an `anyOf`.
    fn simplify(&mut self, draft: &Draft, leaf: Term) -> Result<Term> {
        let required = |word| draft.requires(word);
        Ok(match self.terms[leaf].clone() {
            Node::Has(word) if required(word) => Term::TRUE,
            Node::Has(word) if self.value_of(draft, word)? == Term::FALSE => Term::FALSE,
            Node::Member(_, Term::TRUE) => Term::TRUE,
            Node::Member(word, test) => {
                let value = self.value_of(draft, word)?;
                if value == Term::FALSE || value == test {
                    Term::TRUE
                } else if !self.disjoint(value, test)? {
                    leaf
                } else if required(word) {
                    Term::FALSE
                } else {
                    self.lacks(word)
                }
            }
            Node::Members { except, keys: Term::TRUE, value: Term::FALSE } => {
                self.charge(draft.mentions.len())?;
                let outside = |word: &Word| except.binary_search(word).is_err();
                let broken = draft.mentions.iter().any(|(word, m)| m.required && outside(word));
                if broken { Term::FALSE } else { leaf }
            }
            _ => leaf,
        })
    }

    fn lacks(&mut self, word: Word) -> Term {
        let has = self.terms.add(Node::Has(word));
        self.terms.not(has)
    }

    /// Splits all strings by the terms about keys, leaving out what a binding rule forbids.
    fn partition(&mut self, binding: &[Rule], rules: &[Rule]) -> Result<Vec<Cell>> {
        let forbidden = binding.iter().filter(|rule| rule.value == Term::FALSE);
        let forbidden = self.terms.or(&forbidden.map(|rule| rule.keys).collect::<Vec<_>>());
        let keys = self.terms.not(forbidden);
        let mut cells = Vec::from_iter(self.cell(keys, vec![Term::TRUE])?);
        let mut tests: IndexSet<Term, FxBuildHasher> = rules.iter().map(|rule| rule.keys).collect();
        tests.retain(|&test| test != Term::TRUE && test != forbidden);
        for test in tests {
            for whole in std::mem::take(&mut cells) {
                self.charge(8 + whole.inside.len())?;
                let within = self.terms.and(&[whole.keys, test]);
                let without = self.minus(whole.keys, test);
                cells.extend(self.cell(within, [&whole.inside[..], &[test]].concat())?);
                cells.extend(self.cell(without, whole.inside)?);
            }
            if cells.len() > MOST_REGIONS {
                return Err(TooHard::because("an object's key patterns overlap in too many ways"));
            }
        }
        Ok(cells)
    }

    fn cell(&mut self, keys: Term, inside: Vec<Term>) -> Result<Option<Cell>> {
        self.check_keys(keys)?;
        let languages = self.languages(keys)?;
        let size = |language: &Pattern| language.dfa.states() * language.dfa.alphabet().len();
        self.charge(TRANSITION_WORK * languages.iter().map(size).sum::<usize>())?;
        Ok((!languages.is_empty()).then_some(Cell { keys, inside, languages }))
    }

    fn name_if_few(
        &mut self,
        language: &Pattern,
        words: &mut IndexSet<Word, FxBuildHasher>,
    ) -> Result<bool> {
        let Pattern { dfa, min, max } = language;
        let Some(start) = dfa.start() else { return Ok(true) };
        let count = dfa.count(start, *min, *max, FEW_KEYS + 1);
        if count <= FEW_KEYS {
            let longest = dfa.longest(start).min(*max);
            self.charge((count * 4 * u64::from(longest)) as usize)?;
            words.extend(dfa.strings(start, *min, *max).map(|key| self.terms.words.intern(&key)));
        }
        Ok(count <= FEW_KEYS)
    }

    fn regions(
        &mut self,
        draft: &Draft,
        keys: &StatedKeys,
        cells: &[Cell],
        words: &[Word],
    ) -> Result<Vec<Region>> {
        let mut regions = Vec::new();
        for cell in cells.iter().filter(|_| !keys.is_closed) {
            self.charge(1 + draft.rules.len() * (8 + cell.inside.len()) / 8)?;
            let rules = draft.rules.iter().filter(|rule| cell.inside.contains(&rule.keys));
            if self.options.closed && !rules.clone().any(|rule| self.describes(rule)) {
                continue;
            }
            let value = self.terms.and(&rules.map(|rule| rule.value).collect::<Vec<_>>());
            let value = self.stated_region(keys, &cell.inside, value)?;
            let mut texts = Vec::new();
            for language in &cell.languages {
                texts.extend(self.text_of(language.clone(), words)?);
            }
            regions.extend((!texts.is_empty()).then_some(Region { keys: cell.keys, texts, value }));
        }
        Ok(regions)
    }

    /// Whether a rule gives keys a purpose, by a pattern or a schema, rather than tolerates them.
    fn describes(&self, rule: &Rule) -> bool {
        let is_pattern = |&term: &Term| {
            matches!(self.terms[term], Node::Pattern(_) | Node::Length { .. } | Node::Or(_))
        };
        rule.value != Term::TRUE || self.conjuncts(rule.keys).iter().any(is_pattern)
    }

    fn describes_name(&mut self, draft: &Draft, word: Word) -> Result<bool> {
        self.charge(draft.rules.len())?;
        for rule in &draft.rules {
            if self.describes(rule) && self.applies(rule, word)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An assertion of the side condition in terms of single names and whole regions.
    fn spell_out(&mut self, leaf: Term, words: &[Word], cells: &[Cell]) -> Result<Term> {
        let Some(rule) = self.rule(leaf)? else { return Ok(leaf) };
        let value = rule.value;
        let mut parts = Vec::new();
        for &word in words {
            if value != Term::TRUE && self.applies(&rule, word)? {
                parts.push(match value {
                    Term::FALSE => self.lacks(word),
                    _ => self.terms.add(Node::Member(word, value)),
                });
            }
        }
        for cell in cells.iter().filter(|cell| cell.inside.contains(&rule.keys)) {
            parts.push(self.terms.add(Node::Members { except: [].into(), keys: cell.keys, value }));
        }
        self.charge(words.len() + cells.iter().map(|it| 1 + it.inside.len() / 8).sum::<usize>())?;
        Ok(self.terms.and(&parts))
    }
}
