//! How many bytes it takes to finish a value, for token budgets.
//!
//! A writer that always takes the cheapest way on writes no more than a sure cost says.
//! Separators count two bytes, so that the costs hold with a space after each.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_schema::{Kind, Term, UNBOUNDED, deep};

use crate::place::Progress;
use crate::table::PerTerm;
use crate::{Key, List, Place, Result, Solver, TextId};

/// A number of bytes. It is not sure where later choices depend on earlier ones: unique items,
/// made-up keys and unmet side conditions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub bytes: u64,
    pub unsure: bool,
}

impl Cost {
    /// The cost of a value that contains itself. Real costs stop just short of it.
    const CYCLE: Self = Self::of(1 << 60);

    pub const fn of(bytes: u64) -> Self {
        Self { bytes, unsure: false }
    }

    /// A bound on both.
    #[must_use]
    pub fn or_worse(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), unsure: self.unsure | other.unsure }
    }

    fn times(self, times: u32) -> Self {
        let bytes = self.bytes.saturating_mul(times.into()).min(Self::CYCLE.bytes - 1);
        Self { bytes: bytes.max(self.bytes), ..self }
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = (self.bytes + other.bytes).min(Self::CYCLE.bytes - 1);
        Self { bytes: sum.max(self.bytes).max(other.bytes), unsure: self.unsure | other.unsure }
    }
}

/// The most bytes that one character takes, as `\u001f`.
const WIDEST_CHAR: u64 = 6;

#[derive(Default)]
pub(crate) struct Memo {
    values: PerTerm<(Cost, Kind)>,
    open: FxHashSet<Term>,
    rests: FxHashMap<Place, Cost>,
    members: FxHashMap<Place, Cost>,
    longest: FxHashMap<List, u64>,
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
        self.spend(16)?;
        let opening = self.opening(term)?.clone();
        let mut options = Vec::new();
        if let Some(digits) = opening.numerals.and_then(|id| self.numerals(id).completion(b"")) {
            options.push((Cost::of(digits.len() as u64), Kind::Number));
        }
        let words = self.entries(opening.words).iter().map(|e| self.spelling(e.word).len() as u64);
        let texts = opening.texts.iter().map(|&text| self.shortest_text(text));
        options.extend(words.chain(texts).min().map(|bytes| (Cost::of(bytes + 2), Kind::String)));
        for (kind, bytes) in [(Kind::Null, 4), (Kind::True, 4), (Kind::False, 5)] {
            options.extend(opening.kinds.contains(kind).then_some((Cost::of(bytes), kind)));
        }
        for (kind, places) in [(Kind::Array, opening.arrays), (Kind::Object, opening.objects)] {
            for place in places {
                options.push((self.rest(place)? + Cost::of(1), kind));
            }
        }
        Ok(options.into_iter().min_by_key(|option| option.0).unwrap_or((Cost::CYCLE, Kind::Null)))
    }

    fn shortest_text(&self, id: TextId) -> u64 {
        /// Longer strings are bounded rather than built.
        const BUILT: u32 = 4096;
        let built = (self.text(id).min <= BUILT).then(|| self.strings_of(id).next()).flatten();
        built.map_or_else(
            || self.worst_text(id, self.text(id).min, 0),
            |text| tokensieve_schema::spell(&text).len() as u64,
        )
    }

    /// A bound on the bytes that finish a text from any point where it needs at most `min` more
    /// characters, avoiding `taken` more strings than its exceptions.
    pub fn worst_text(&self, id: TextId, min: u32, taken: u64) -> u64 {
        let text = self.text(id);
        let avoided = taken + text.except.len() as u64;
        let detour = match (text.free, avoided) {
            (true, 0) => 0,
            (true, _) => u64::from(avoided.ilog2()) + 1,
            _ => (u64::from(text.dfa.slack()) + 1).saturating_mul(avoided + 1),
        };
        let chars = u64::from(min).saturating_add(detour);
        let chars = if text.max == UNBOUNDED { chars } else { chars.min(text.max.into()) };
        // A character that is begun may be an escaped surrogate pair.
        (chars.saturating_mul(WIDEST_CHAR) + 2 * WIDEST_CHAR).min(Cost::CYCLE.bytes - 1)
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

    /// The cost of finishing a container from `place`, its bracket included.
    pub fn rest(&mut self, place: Place) -> Result<Cost> {
        if self.closable(place) {
            return Ok(Cost::of(1));
        }
        if let Some(&known) = self.costs.rests.get(&place) {
            return Ok(known);
        }
        let progress = self.progress(place).clone();
        let plain = match &progress {
            Progress::Object(progress) => self.is_plain_object(progress),
            Progress::Array(progress) => self.is_plain_array(*progress),
        };
        let mut total = Cost { bytes: 1, unsure: !plain };
        for run in self.completion(place)? {
            let key = match &progress {
                Progress::Array(_) => 0,
                Progress::Object(progress) => match self.key_source(progress, run.key) {
                    Ok(word) => self.spelling(word).len() as u64 + 4,
                    Err(texts) => self.shortest_text(texts[0]) + 4,
                },
            };
            total = total + (Cost::of(2 + key) + self.cheapest(run.value)?.0).times(run.times);
        }
        if total < Cost::CYCLE {
            self.costs.rests.insert(place, total);
        }
        Ok(total)
    }

    /// The cost of a value and the rest of the container by the cheapest branch after `key`.
    fn after_key(&mut self, place: Place, key: Key) -> Result<Cost> {
        if let Progress::Object(progress) = self.progress(place)
            && self.is_plain_object(progress)
        {
            let value = self.member_term(progress, key);
            return Ok(self.cheapest(value)?.0 + self.rest(place)?);
        }
        let mut best = Cost::CYCLE;
        for branch in self.branches(place, key)?.to_vec() {
            best = best.min(self.cheapest(branch.value)?.0 + self.rest(branch.next)?);
        }
        Ok(best)
    }

    /// A bound on [`Self::after_key`] for every key that may come next, plus a named key's bytes.
    pub fn worst_member(&mut self, place: Place) -> Result<Cost> {
        if let Some(&known) = self.costs.members.get(&place) {
            return Ok(known);
        }
        let keys = self.keys(place)?.clone();
        let named = self.entries(keys.names).iter().map(|e| (e.key, self.spelling(e.word).len()));
        let all: Vec<_> = named.chain(keys.others.iter().map(|&(key, _)| (key, 0))).collect();
        let mut worst = Cost::default();
        for (key, bytes) in all {
            worst = worst.or_worse(Cost::of(bytes as u64) + self.after_key(place, key)?);
        }
        self.costs.members.insert(place, worst);
        Ok(worst)
    }
}
