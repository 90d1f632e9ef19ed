//! Passages as a [`Dfa`] that has no table.
//!
//! Its states are those of the source's suffix automaton. The start is zero, and the state of a text
//! that occurs once is where it ends, plus one. The others are numbered as they are met. They are
//! fewer than the characters of the source.

use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::RwLock;
use rustc_hash::FxBuildHasher;

use super::lengths::UNBOUNDED;
use super::{Dfa, Table};
use crate::StateId;
use crate::alphabet::Class;
use crate::passages::suffixes::Place;
use crate::passages::{Passage, Passages};

pub(super) struct Numbered {
    pub passages: Arc<Passages>,
    repeated: RwLock<IndexMap<(u32, u32), Place, FxBuildHasher>>,
}

impl Numbered {
    /// It can be completed only if `s` fits the bounds.
    pub fn passage(&self, StateId(s): StateId, min: u32, max: u32) -> Passage {
        let suffixes = self.passages.suffixes();
        let place = match s.checked_sub(suffixes.length() + 2) {
            Some(number) => self.repeated.read()[number as usize],
            None if s == 0 => suffixes.root(),
            None => suffixes.only(s - 1),
        };
        Passage { place, min, max }
    }

    pub fn unbounded(&self, s: StateId) -> Passage {
        self.passage(s, 0, UNBOUNDED)
    }

    #[inline(never)]
    pub fn live(&self, s: StateId, min: u32, max: u32) -> Option<Passage> {
        self.passages.live(self.passage(s, min, max))
    }

    #[inline(never)]
    pub fn is_accepting(&self, s: StateId) -> bool {
        !self.passages.is_unique() || self.passages.is_accepting(self.unbounded(s))
    }

    #[inline(never)]
    pub fn distance(&self, s: StateId) -> u32 {
        self.passages.distance(self.unbounded(s))
    }

    #[inline(never)]
    pub fn step(&self, s: StateId, c: Class) -> Option<StateId> {
        let suffixes = self.passages.suffixes();
        let place = self.passages.step_class(self.unbounded(s), c)?.place;
        if place.count == 1 {
            return Some(StateId(place.depth + 1));
        }
        let key = suffixes.ends(place);
        let known = self.repeated.read().get_index_of(&key);
        let number = known.unwrap_or_else(|| self.repeated.write().insert_full(key, place).0);
        Some(StateId(suffixes.length() + 2 + number as u32))
    }
}

impl Dfa {
    /// The automaton of `passages`. It takes no time to make, however long their source is.
    pub fn of_passages(passages: Arc<Passages>) -> Arc<Self> {
        let start = passages.start(0, UNBOUNDED);
        let accepting = Vec::from_iter(start.map(|start| passages.is_accepting(start)));
        let table = Table { alphabet: passages.alphabet().clone(), next: Vec::new(), accepting };
        Arc::new(Self {
            farthest: start.map_or(0, |start| passages.distance_ahead(start)),
            numbered: Some(Box::new(Numbered { passages, repeated: RwLock::default() })),
            ..Self::bare(table)
        })
    }

    /// What it was made from, if that was passages.
    #[inline]
    pub fn passages(&self) -> Option<&Arc<Passages>> {
        Some(&self.numbered.as_ref()?.passages)
    }

    /// If it was made from passages: those, and the one of a state that [fits](Self::fits) the bounds.
    #[inline]
    pub fn passage(&self, s: StateId, min: u32, max: u32) -> Option<(&Passages, Passage)> {
        let numbered = self.numbered.as_ref()?;
        Some((&numbered.passages, numbered.passage(s, min, max)))
    }
}
