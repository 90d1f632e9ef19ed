//! Which lengths a state's completions can have.
//!
//! Layer `k` is the set of states that have a completion of exactly `k` characters. Each layer
//! decides the next, so the layers repeat from some point on.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Dfa;
use super::table::{DEAD, Incoming, Table};
use crate::StateId;

/// The length of the longest completion where there is none, and the maximum that is no bound.
pub(super) const UNBOUNDED: u32 = u32::MAX;

/// Layers are given up after this many steps, plus a few for each transition.
const LAYER_STEPS: usize = 1 << 21;
/// The remembered jumps are dropped when there are more than this.
const MAX_JUMPS: usize = 1 << 18;

impl Dfa {
    /// Returns whether some completion of `s` has `min..=max` characters.
    /// A `max` of `u32::MAX` is no bound.
    #[inline]
    pub fn fits(&self, s: StateId, min: u32, max: u32) -> bool {
        if let Some(numbered) = &self.numbered {
            return numbered.live(s, min, max).is_some();
        }
        let shortest = self.distance(s);
        shortest <= max && (min <= shortest || (min <= max && self.fits_longer(s, min, max)))
    }

    /// A number `D` such that, from any state and for any `m`, if a completion has at least `m`
    /// characters then one has `m..=m + D`.
    pub fn slack(&self) -> u32 {
        // Follow the long completion for `m` characters, then take the shortest way out.
        self.farthest
    }

    /// Like [`Self::slack`], for just the states that `s` leads to.
    #[inline]
    pub fn slack_from(&self, s: StateId) -> u32 {
        let ahead = self.passage(s, 0, UNBOUNDED).map(|(passages, at)| passages.distance_ahead(at));
        ahead.unwrap_or(self.farthest)
    }

    /// Returns whether every live text from `s` may end at once or go on to any length. Then a
    /// bound on length is all that tells one bounded string from an unbounded one.
    pub fn is_elastic(&self, s: StateId) -> bool {
        let only_next = |state| {
            let mut nexts = self.table.successors(state);
            nexts.next().filter(|&first| nexts.all(|next| next == first))
        };
        self.numbered.is_none() && only_next(s.0).is_some_and(|next| only_next(next) == Some(next))
    }

    /// Returns true only if every state has completions longer than any bound.
    pub fn is_endless(&self) -> bool {
        let is_endless = |state| self.longest(StateId(state)) == UNBOUNDED;
        self.accepts_all() || self.numbered.is_none() && (0..self.states() as u32).all(is_endless)
    }

    /// A length up to which the same texts stay alive from two states of a table.
    pub fn alike_for(&self, a: StateId, b: StateId) -> u32 {
        const MOST_CELLS: usize = 2048;
        let (mut level, mut seen, mut length) = (vec![(a.0, b.0)], FxHashSet::default(), 0);
        while !level.is_empty() {
            for (a, b) in std::mem::take(&mut level) {
                for (&a, &b) in self.table.row(a).iter().zip(self.table.row(b)) {
                    if (a == DEAD) != (b == DEAD) || seen.len() * self.alphabet().len() > MOST_CELLS
                    {
                        return length;
                    } else if a != b && level.last() != Some(&(a, b)) && seen.insert((a, b)) {
                        level.push((a, b));
                    }
                }
            }
            length += 1;
        }
        UNBOUNDED
    }

    /// The length of the longest completion of `s`, or `u32::MAX` if there is no longest.
    pub fn longest(&self, s: StateId) -> u32 {
        match &self.numbered {
            Some(numbered) => numbered.passages.longest(numbered.unbounded(s)),
            None => self.longest.get_or_init(|| longest(&self.table))[s.index()],
        }
    }

    fn fits_longer(&self, s: StateId, min: u32, max: u32) -> bool {
        let longest = self.longest(s);
        if longest < min {
            return false;
        }
        if longest <= max || max - min >= self.slack() {
            return true;
        }
        match self.lengths.get_or_init(|| Lengths::of(&self.table)) {
            Lengths::Layers(layers) => layers.next(s, min).is_some_and(|next| next <= max.into()),
            Lengths::Jumps(jumps) => {
                let reached = jumps.lock().after(&self.table, s.0, min);
                reached.into_iter().any(|state| self.distance(StateId(state)) <= max - min)
            }
        }
    }
}

/// Works back from the states with no way on; those never reached lead to a cycle.
fn longest(table: &Table) -> Vec<u32> {
    let incoming = Incoming::of(table);
    let states = 0..table.states() as u32;
    let mut waiting: Vec<_> = states.clone().map(|state| table.successors(state).count()).collect();
    let mut ready: Vec<_> = states.filter(|&state| waiting[state as usize] == 0).collect();
    let mut longest = vec![UNBOUNDED; table.states()];
    while let Some(state) = ready.pop() {
        let through = table.successors(state).map(|next| longest[next as usize] + 1);
        longest[state as usize] = through.max().unwrap_or(0);
        for edge in incoming.to(state) {
            waiting[edge.source as usize] -= 1;
            if waiting[edge.source as usize] == 0 {
                ready.push(edge.source);
            }
        }
    }
    longest
}

/// Answers for windows too narrow for any shortcut.
#[derive(Debug)]
pub(super) enum Lengths {
    Layers(Layers),
    /// For layers that take too long to repeat, as with loops of many prime lengths.
    Jumps(Mutex<Jumps>),
}

impl Lengths {
    fn of(table: &Table) -> Self {
        Layers::of(table).map_or_else(|| Self::Jumps(Mutex::default()), Self::Layers)
    }
}

/// The layers up to their first repeat.
#[derive(Debug)]
pub(super) struct Layers {
    /// For each state, the layers at which it joins and leaves, alternately.
    toggles: Vec<Vec<u32>>,
    /// Layer `end` equals layer `start`.
    start: u32,
    end: u32,
}

impl Layers {
    /// Follows only the states that change from one layer to the next.
    fn of(table: &Table) -> Option<Self> {
        let incoming = Incoming::of(table);
        let mut fuel = LAYER_STEPS + 16 * table.next.len();
        let mut layers = Self { toggles: vec![Vec::new(); table.states()], start: 0, end: 0 };
        // How many of each state's transitions lead into the current layer.
        let mut support = vec![0u32; table.states()];
        let mut changed: Vec<_> =
            (0..table.states() as u32).filter(|&state| table.accepting[state as usize]).collect();
        let (mut hash, mut seen) = (0, FxHashMap::default());
        loop {
            let mut affected = Vec::new();
            for &state in &changed {
                let toggles = &mut layers.toggles[state as usize];
                toggles.push(layers.end);
                hash ^= BuildHasherDefault::<DefaultHasher>::new().hash_one(state);
                for edge in incoming.to(state) {
                    let count = &mut support[edge.source as usize];
                    *count = if toggles.len() % 2 == 1 { *count + 1 } else { *count - 1 };
                    affected.push(edge.source);
                }
                affected.push(state);
            }
            if let Some(start) = seen.insert(hash, layers.end)
                && layers.toggles.iter().all(|t| is_in(t, start) == is_in(t, layers.end))
            {
                return Some(Self { start, ..layers });
            }
            fuel = fuel.checked_sub(affected.len() + 8)?;
            affected.retain(|&state| {
                (support[state as usize] > 0) != (layers.toggles[state as usize].len() % 2 == 1)
            });
            affected.sort_unstable();
            affected.dedup();
            changed = affected;
            layers.end += 1;
        }
    }

    /// The least length, from `min` on, that a completion of `s` has.
    fn next(&self, s: StateId, min: u32) -> Option<u64> {
        let toggles = &self.toggles[s.index()];
        let stored = |from: u32| match is_in(toggles, from) {
            true => Some(from),
            false => toggles.get(toggles.partition_point(|&layer| layer <= from)).copied(),
        };
        let period = self.end - self.start;
        let folded = if min < self.end { min } else { self.start + (min - self.start) % period };
        let found = stored(folded).or_else(|| Some(stored(self.start)? + period))?;
        Some(u64::from(min) + u64::from(found - folded))
    }
}

fn is_in(toggles: &[u32], layer: u32) -> bool {
    toggles.partition_point(|&toggle| toggle <= layer) % 2 == 1
}

/// The states reached in `2^level` steps, by the first state and the level.
#[derive(Debug, Default)]
pub(super) struct Jumps(FxHashMap<(u32, u32), Vec<u32>>);

impl Jumps {
    /// The states that `steps` characters can lead to from `state`.
    fn after(&mut self, table: &Table, state: u32, steps: u32) -> Vec<u32> {
        if self.0.len() > MAX_JUMPS {
            self.0.clear();
        }
        if steps as usize <= table.states() {
            return (0..steps).fold(vec![state], |states, _| self.jump(table, &states, 0));
        }
        let levels = (0..u32::BITS).filter(|level| steps >> level & 1 == 1);
        levels.fold(vec![state], |states, level| self.jump(table, &states, level))
    }

    fn jump(&mut self, table: &Table, states: &[u32], level: u32) -> Vec<u32> {
        let mut reached = Vec::new();
        for &state in states {
            if level == 0 {
                reached.extend(table.successors(state));
                continue;
            }
            if !self.0.contains_key(&(state, level)) {
                let halfway = self.jump(table, &[state], level - 1);
                let targets = self.jump(table, &halfway, level - 1);
                self.0.insert((state, level), targets);
            }
            reached.extend(&self.0[&(state, level)]);
        }
        reached.sort_unstable();
        reached.dedup();
        reached
    }
}
