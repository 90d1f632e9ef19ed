//! How many tokens it takes to finish a value, for token budgets.
//!
//! A writer that always takes the cheapest way on needs no more than a sure cost says. Named keys
//! and separators have their [`Prices`], and any other byte counts as one token.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::StateId;
use tokensieve_limits::{deep, meter};
use tokensieve_schema::{Kind, Term, UNBOUNDED, Word, spell};

use crate::state::Progress;
use crate::table::PerTerm;
use crate::{ContainerState, Key, List, Result, Solver, Text, TextId};

/// The tokens that the fixed parts of a text take.
pub trait Prices: Send + Sync {
    /// A comma or a colon, with any space that must follow it.
    fn separator(&self) -> u64;

    /// A key with its quotes and colon, and with or without a comma before it.
    fn key(&self, spelling: &[u8]) -> u64;
}

/// A number of tokens. It is not sure where later choices depend on earlier ones: unique items,
/// made-up keys and unmet side conditions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub tokens: u64,
    pub unsure: bool,
}

impl Cost {
    /// The cost of a value that contains itself. Real costs stop just short of it.
    const CYCLE: Self = Self::of(1 << 60);

    pub const fn of(tokens: u64) -> Self {
        Self { tokens, unsure: false }
    }

    /// A bound on both.
    #[must_use]
    pub fn or_worse(self, other: Self) -> Self {
        Self { tokens: self.tokens.max(other.tokens), unsure: self.unsure | other.unsure }
    }

    fn times(self, times: u32) -> Self {
        let tokens = self.tokens.saturating_mul(times.into()).min(Self::CYCLE.tokens - 1);
        Self { tokens: tokens.max(self.tokens), ..self }
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = (self.tokens + other.tokens).min(Self::CYCLE.tokens - 1);
        Self { tokens: sum.max(self.tokens).max(other.tokens), unsure: self.unsure | other.unsure }
    }
}

/// The most bytes that one character takes, as `\u001f`.
const WIDEST_CHAR: u64 = 6;

impl Text {
    /// The most bytes that finish a begun character. In a free text it may be a surrogate pair.
    pub fn rest_of_char(&self) -> u64 {
        if self.free { 2 * WIDEST_CHAR - 1 } else { WIDEST_CHAR - 1 }
    }
}

#[derive(Default)]
pub(crate) struct Memo {
    values: PerTerm<(Cost, Kind)>,
    open: FxHashSet<Term>,
    rests: FxHashMap<ContainerState, Cost>,
    members: FxHashMap<ContainerState, Cost>,
    longest: FxHashMap<List, u64>,
    keys: FxHashMap<Word, u64>,
    widths: FxHashMap<u64, u64>,
}

impl Solver {
    /// The cost of a cheapest value of an inhabited term, and that value's kind.
    pub fn cheapest(&mut self, term: Term) -> Result<(Cost, Kind)> {
        if let Some(&known) = self.costs.values.get(term) {
            return Ok(known);
        }
        if !self.costs.open.insert(term) {
            return Ok((Cost::CYCLE, Kind::Null));
        }
        let found = deep(|| self.find_cheapest(term));
        self.costs.open.remove(&term);
        let found = found?;
        *self.costs.values.slot(term) = (found.0 < Cost::CYCLE).then_some(found);
        Ok(found)
    }

    fn find_cheapest(&mut self, term: Term) -> Result<(Cost, Kind)> {
        self.charge(16)?;
        let opening = self.opening(term)?.clone();
        let mut options = Vec::new();
        if let Some(digits) = opening.numerals.and_then(|id| self.numerals(id).completion(b"")) {
            options.push((Cost::of(digits.len() as u64), Kind::Number));
        }
        let words = self.entries(opening.words).iter().map(|e| self.spelling(e.word).len() as u64);
        let mut lengths = Vec::from_iter(words.min());
        for &text in opening.texts.iter() {
            lengths.push(self.shortest_text(text)?);
        }
        options.extend(lengths.into_iter().min().map(|bytes| (Cost::of(bytes + 2), Kind::String)));
        for (kind, bytes) in [(Kind::Null, 4), (Kind::True, 4), (Kind::False, 5)] {
            options.extend(opening.kinds.contains(kind).then_some((Cost::of(bytes), kind)));
        }
        for (kind, states) in [(Kind::Array, opening.arrays), (Kind::Object, opening.objects)] {
            for state in states {
                options.push((self.rest(state)? + Cost::of(1), kind));
            }
        }
        self.charge(options.len() + opening.words.len() / 2)?;
        Ok(options.into_iter().min_by_key(|option| option.0).unwrap_or((Cost::CYCLE, Kind::Null)))
    }

    fn shortest_text(&mut self, id: TextId) -> Result<u64> {
        /// Longer strings are bounded rather than built.
        const BUILT: u32 = 4096;
        let (min, avoided) = (self.text(id).min, self.text(id).except.len());
        meter::charge(16 + 4 * min.min(BUILT) as usize + 16 * avoided.min(64))?;
        let built = (min <= BUILT).then(|| self.strings_of(id).next()).flatten();
        let bytes = built.map(|text| spell(&text).len() as u64);
        Ok(bytes.unwrap_or_else(|| self.worst_text(id, self.text(id).start, min, avoided as u64)))
    }

    /// A bound on the bytes that finish a text from `state` or any later point, where it needs at
    /// most `min` more characters, and must avoid so many strings.
    pub fn worst_text(&mut self, id: TextId, state: StateId, min: u32, avoided: u64) -> u64 {
        /// Printable ASCII that needs no escape comes first, and has more characters than this.
        const NARROW_CHARS: u64 = 64;
        let (width, text) = (self.width(id), self.text(id));
        let (detour, width) = match (text.free, avoided) {
            (true, 0) => (0, width),
            (true, 1..NARROW_CHARS) => (1, width),
            (true, _) => (u64::from(avoided.ilog2()) + 1, WIDEST_CHAR),
            (false, 0) => (text.dfa.slack_from(state).into(), width),
            _ => ((u64::from(text.dfa.slack()) + 1).saturating_mul(avoided + 1), WIDEST_CHAR),
        };
        let chars = u64::from(min).saturating_add(detour);
        let chars = if text.max == UNBOUNDED { chars } else { chars.min(text.max.into()) };
        chars.saturating_mul(width).saturating_add(text.rest_of_char()).min(Cost::CYCLE.tokens - 1)
    }

    /// The most bytes in a character of the first completion of any of a text's states.
    fn width(&mut self, id: TextId) -> u64 {
        let dfa = self.text(id).dfa.clone();
        *self.costs.widths.entry(dfa.id()).or_insert_with(|| {
            let width = |char: char| spell(char.encode_utf8(&mut [0; 4])).len();
            if let Some(passages) = dfa.passages() {
                meter::spend(8 * dfa.alphabet().len());
                return passages.chars().map(width).max().unwrap_or(1) as u64;
            }
            meter::spend(dfa.states() * dfa.alphabet().len() / 4);
            let mut is_used = vec![false; dfa.alphabet().len()];
            let mut reached_from = vec![u32::MAX; dfa.states()];
            // Of the classes that lead to one state, a completion takes the first.
            for state in 0..dfa.states() as u32 {
                for class in dfa.alphabet().classes() {
                    let Some(next) = dfa.step(StateId(state), class) else { continue };
                    is_used[class.0 as usize] |=
                        std::mem::replace(&mut reached_from[next.0 as usize], state) != state;
                }
            }
            let used = dfa.alphabet().classes().filter(|class| is_used[class.0 as usize]);
            let widths = used.map(|class| width(dfa.alphabet().sample(class)));
            widths.max().unwrap_or(1) as u64
        })
    }

    fn key_price(&mut self, word: Word) -> u64 {
        let (prices, words) = (&self.options.prices, &self.terms.words);
        *self.costs.keys.entry(word).or_insert_with(|| {
            meter::spend(64 + 8 * words.spelling(word).len());
            prices.key(words.spelling(word))
        })
    }

    /// The length of the longest spelling in a list.
    pub fn longest(&mut self, list: List) -> u64 {
        let measure = |solver: &Self| {
            let lengths =
                solver.entries(list).iter().map(|entry| solver.spelling(entry.word).len());
            lengths.max().unwrap_or(0) as u64
        };
        if list.len() <= 8 {
            return measure(self);
        }
        let longest = self.costs.longest.get(&list).copied().unwrap_or_else(|| measure(self));
        *self.costs.longest.entry(list).or_insert(longest)
    }

    /// The cost of finishing a container from `state`, its bracket included.
    pub fn rest(&mut self, state: ContainerState) -> Result<Cost> {
        if self.closable(state) {
            return Ok(Cost::of(1));
        }
        if let Some(&known) = self.costs.rests.get(&state) {
            return Ok(known);
        }
        let progress = self.progress(state).clone();
        let plain = match &progress {
            Progress::Object(progress) => self.is_plain_object(progress),
            Progress::Array(progress) => self.is_plain_array(*progress),
        };
        let mut total = Cost { tokens: 1, unsure: !plain };
        for run in self.completion(state)? {
            self.charge(4)?;
            let separator = self.options.prices.separator();
            let before = match &progress {
                Progress::Array(_) => separator,
                Progress::Object(progress) => {
                    match self.key_spelling(progress, run.key).map_err(|texts| texts[0]) {
                        Ok(word) => self.key_price(word),
                        Err(text) => self.shortest_text(text)? + 2 + 2 * separator,
                    }
                }
            };
            total = total + (Cost::of(before) + self.cheapest(run.value)?.0).times(run.times);
        }
        if total < Cost::CYCLE {
            self.costs.rests.insert(state, total);
        }
        Ok(total)
    }

    /// The cost of a value and the rest of the container by the cheapest branch after `key`.
    fn after_key(&mut self, state: ContainerState, key: Key) -> Result<Cost> {
        if let Progress::Object(progress) = self.progress(state)
            && self.is_plain_object(progress)
        {
            let value = self.member_term(progress, key);
            return Ok(self.cheapest(value)?.0 + self.rest(state)?);
        }
        let mut best = Cost::CYCLE;
        for branch in self.branches(state, key)?.to_vec() {
            best = best.min(self.cheapest(branch.value)?.0 + self.rest(branch.next)?);
        }
        Ok(best)
    }

    /// A bound on [`Self::after_key`] for every key that may come next, plus a named key's bytes.
    pub fn worst_member(&mut self, state: ContainerState) -> Result<Cost> {
        if let Some(&known) = self.costs.members.get(&state) {
            return Ok(known);
        }
        let keys = self.keys(state)?.clone();
        let named = self.entries(keys.names).iter().map(|e| (e.key, self.spelling(e.word).len()));
        let all: Vec<_> = named.chain(keys.others.iter().map(|&(key, _)| (key, 0))).collect();
        let mut worst = Cost::default();
        let clauses = match self.progress(state).clone() {
            Progress::Object(progress) if all.len() > 1 => self.default_clauses(&progress)?,
            _ => None,
        };
        for (key, bytes) in all {
            self.charge(4)?;
            let after = match self.harmless_value(clauses.as_ref(), key)? {
                Some(value) => self.cheapest(value)?.0 + self.rest(state)?,
                None => self.after_key(state, key)?,
            };
            worst = worst.or_worse(Cost::of(bytes as u64) + after);
        }
        self.costs.members.insert(state, worst);
        Ok(worst)
    }
}
