//! Sets of tokens, each stored once.

use rustc_hash::FxHashMap;
use tokensieve_vocab::{TokenId, TokenSet};

use crate::table::{Table, distinct, ids};

ids! {
    /// A set of tokens. The default is the empty one.
    SetId,
}

/// The tokens that part of a search has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Found {
    pub sure: SetId,
    /// These are allowed only if the parser takes them.
    pub doubtful: SetId,
}

pub(crate) struct Sets {
    table: Table<SetId, TokenSet>,
    unions: FxHashMap<Vec<SetId>, SetId>,
    words: usize,
    pub memory: usize,
}

/// Up to this many tokens are joined as a list.
const MOST_SORTED: usize = 250;

impl Sets {
    pub fn new(words: usize) -> Self {
        let mut table = Table::default();
        table.add(TokenSet::default(), ());
        Self { table, unions: FxHashMap::default(), words, memory: 0 }
    }

    #[inline]
    pub fn get(&self, id: SetId) -> &TokenSet {
        self.table.key(id)
    }

    pub fn of(&mut self, tokens: impl IntoIterator<Item = TokenId>) -> SetId {
        self.add(TokenSet::from_ids(tokens, self.words))
    }

    pub fn add(&mut self, set: TokenSet) -> SetId {
        if set.is_empty() {
            return SetId::default();
        }
        let (known, memory) = (self.table.len(), set.memory());
        let id = self.table.add(set, ());
        self.memory += memory * (self.table.len() - known);
        id
    }

    pub fn join(&mut self, parts: &[Found]) -> Found {
        let mut union = |of: fn(&Found) -> SetId| {
            self.union(distinct(
                parts.iter().map(of).filter(|&id| id != SetId::default()).collect(),
            ))
        };
        Found { sure: union(|part| part.sure), doubtful: union(|part| part.doubtful) }
    }

    fn union(&mut self, ids: Vec<SetId>) -> SetId {
        if ids.len() <= 1 {
            return ids.first().copied().unwrap_or_default();
        }
        if let Some(&known) = self.unions.get(&ids) {
            return known;
        }
        let sets = || ids.iter().map(|&id| self.get(id));
        let union = if sets().map(TokenSet::len).sum::<usize>() <= MOST_SORTED {
            TokenSet::from_ids(sets().flat_map(TokenSet::iter), self.words)
        } else {
            let mut mask = vec![0; self.words];
            sets().for_each(|set| set.add_to(&mut mask));
            TokenSet::from_words(mask)
        };
        let id = self.add(union);
        self.memory += 48 + size_of_val(&ids[..]);
        self.unions.insert(ids, id);
        id
    }

    /// Adds the sets `ids` to `mask`, or with `is_stale` overwrites it with them.
    #[inline]
    pub fn write(&self, ids: &mut Vec<SetId>, is_stale: bool, mask: &mut [u32]) {
        ids.sort_unstable();
        ids.dedup();
        let largest = ids.iter().copied().max_by_key(|&id| self.get(id).len()).filter(|_| is_stale);
        if is_stale {
            self.get(largest.unwrap_or_default()).write_to(mask);
        }
        ids.iter().filter(|&&id| Some(id) != largest).for_each(|&id| self.get(id).add_to(mask));
    }
}
