//! The solver's tables.

use rustc_hash::{FxBuildHasher, FxHashMap};
use tokensieve_schema::Term;

/// The entries that a small schema puts in a table. Growing to that size costs more than using it.
pub(crate) const USUAL_ENTRIES: usize = 28;

pub(crate) fn roomy<K, V>() -> FxHashMap<K, V> {
    FxHashMap::with_capacity_and_hasher(USUAL_ENTRIES, FxBuildHasher)
}

/// A slot for every term. It grows with the store.
pub(crate) struct PerTerm<T>(Vec<Option<T>>);

impl<T> Default for PerTerm<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PerTerm<T> {
    pub fn get(&self, term: Term) -> Option<&T> {
        self.0.get(term.index())?.as_ref()
    }

    pub fn slot(&mut self, term: Term) -> &mut Option<T> {
        if term.index() >= self.0.len() {
            self.0.resize_with((term.index() + 1).next_power_of_two().max(64), || None);
        }
        &mut self.0[term.index()]
    }
}
