//! Values that are stored once and known by number.

use std::hash::Hash;
use std::ops::{Index, IndexMut};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// Distinct keys, numbered in order of arrival, each with facts about it.
#[derive(Clone)]
pub(crate) struct Interner<K, F>(IndexMap<K, F, FxBuildHasher>);

impl<K, F> Default for Interner<K, F> {
    fn default() -> Self {
        Self(IndexMap::default())
    }
}

impl<K: Hash + Eq, F> Interner<K, F> {
    /// Returns the number of `key`, which gets its `facts` if it is new.
    #[inline]
    pub fn add(&mut self, key: K, facts: impl FnOnce(&K) -> F) -> u32 {
        let entry = self.0.entry(key);
        let number = entry.index() as u32;
        entry.or_insert_with_key(facts);
        number
    }

    #[inline]
    pub fn key(&self, number: u32) -> &K {
        self.0.get_index(number as usize).expect("a number belongs to its table").0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl<K, F> Index<u32> for Interner<K, F> {
    type Output = F;

    #[inline]
    fn index(&self, number: u32) -> &F {
        &self.0[number as usize]
    }
}

impl<K, F> IndexMut<u32> for Interner<K, F> {
    #[inline]
    fn index_mut(&mut self, number: u32) -> &mut F {
        &mut self.0[number as usize]
    }
}
