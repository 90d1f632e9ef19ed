//! Where each token leaves a string's automaton, cached per vocabulary across schemas.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_vocab::allowed;

use super::JsonTables;
use crate::read::{Cursor, Scanner};

/// The tokens of whole characters, in groups after which one string has the same completion.
pub(crate) struct EndGroups {
    /// Each token's group. The first is for those that the automaton refuses.
    pub of_token: Vec<u32>,
    pub count: usize,
}

impl JsonTables {
    pub(crate) fn ends(&self, mut scanner: Scanner, cursor: Cursor) -> Arc<EndGroups> {
        let start = scanner.unlimited(cursor, self.vocab().longest_chars());
        let key = (scanner.dfa.id(), start);
        self.ends.get(&key).unwrap_or_else(|| {
            let (cursors, ends) = self.sieve().ends(&mut scanner, start, &self.whole);
            let mut numbers = FxHashMap::from_iter([(None, 0)]);
            let group = |&end| number(&mut numbers, Some(scanner.unlimited(end, 0)));
            let groups: Vec<u32> = cursors.iter().map(group).collect();
            let mut of_token = vec![0; self.vocab().size()];
            for (token, end) in allowed(&self.whole).zip(ends) {
                of_token[token.0 as usize] = end.map_or(0, |end| groups[end as usize]);
            }
            let bytes = size_of_val(&*of_token);
            self.ends.insert(key, Arc::new(EndGroups { of_token, count: numbers.len() }), bytes)
        })
    }
}

/// Numbers keys from zero, in the order in which they are first met.
pub(crate) fn number<K: Eq + std::hash::Hash>(numbers: &mut FxHashMap<K, u32>, key: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}
