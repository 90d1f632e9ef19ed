//! Sets of tokens, each stored once.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenSet};

use crate::table::{Table, distinct, ids};

ids! {
    /// A set of tokens. The default is the empty one.
    SetId,
}

/// The tokens that part of a search has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Found {
    pub accepted: SetId,
    /// These are context-dependent: each is allowed only if reading it shows that.
    pub dependent: SetId,
}

pub(crate) struct Sets {
    table: Table<SetId, TokenSet>,
    unions: FxHashMap<Vec<SetId>, SetId>,
    /// How often masks have needed each union that is not stored, by its hash.
    sightings: Vec<u8>,
    words: usize,
    pub memory: usize,
}

/// Up to this many tokens are joined as a list.
const MOST_SORTED: usize = 250;
/// A whole mask is stored once it has been needed this often, while the sets hold less than this.
const SIGHTINGS: u8 = 4;
const MOST_RECURRING_BYTES: usize = 48 << 20;
const SIGHTING_SLOTS: usize = 1 << 14;

impl Sets {
    pub fn new(words: usize) -> Self {
        let mut table = Table::default();
        table.add(TokenSet::default(), ());
        Self {
            table,
            unions: FxHashMap::default(),
            sightings: vec![0; SIGHTING_SLOTS],
            words,
            memory: 0,
        }
    }

    #[inline]
    pub fn get(&self, id: SetId) -> &TokenSet {
        self.table.key(id)
    }

    pub fn of(&mut self, tokens: impl IntoIterator<Item = TokenId>) -> SetId {
        self.add(TokenSet::from_ids(tokens))
    }

    pub fn add(&mut self, set: TokenSet) -> SetId {
        if set.is_empty() {
            return SetId::default();
        }
        let (known, memory) = (self.table.len(), set.memory());
        meter::spend(8 + memory / 8);
        let id = self.table.add(set, ());
        self.memory += memory * (self.table.len() - known);
        id
    }

    pub fn join(&mut self, parts: &[Found]) -> Found {
        let accepted = self.union(parts.iter().map(|part| part.accepted));
        Found { accepted, dependent: self.union(parts.iter().map(|part| part.dependent)) }
    }

    pub fn union(&mut self, ids: impl IntoIterator<Item = SetId>) -> SetId {
        let ids = distinct(ids.into_iter().filter(|&id| id != SetId::default()).collect());
        if ids.len() <= 1 {
            return ids.first().copied().unwrap_or_default();
        }
        if let Some(&known) = self.unions.get(&ids) {
            return known;
        }
        let sets = || ids.iter().map(|&id| self.get(id));
        let union = if sets().map(TokenSet::len).sum::<usize>() <= MOST_SORTED {
            TokenSet::from_ids(sets().flat_map(TokenSet::iter))
        } else {
            let mut mask = vec![0; self.words];
            meter::spend(self.words / 8 + sets().map(TokenSet::memory).sum::<usize>() / 64);
            sets().for_each(|set| set.add_to(&mut mask));
            TokenSet::from_words(mask)
        };
        let id = self.add(union);
        self.memory += 48 + size_of_val(&ids[..]);
        self.unions.insert(ids, id);
        id
    }

    /// The union of `ids`, if so many masks have needed it that storing it pays.
    #[inline]
    fn recurring(&mut self, ids: &[SetId]) -> Option<SetId> {
        if let Some(&known) = self.unions.get(ids) {
            return Some(known);
        }
        let sightings = &mut self.sightings[FxBuildHasher.hash_one(ids) as usize % SIGHTING_SLOTS];
        *sightings = (*sightings + 1) % SIGHTINGS;
        (*sightings == 0 && self.memory < MOST_RECURRING_BYTES)
            .then(|| self.union(ids.iter().copied()))
    }

    /// Adds the sets `ids` to `mask`, or with `is_stale` overwrites it with them.
    #[inline]
    pub fn write(&mut self, ids: &mut Vec<SetId>, is_stale: bool, mask: &mut [u32]) {
        ids.retain(|&id| id != SetId::default());
        ids.sort_unstable();
        ids.dedup();
        if ids.len() > 1
            && let Some(union) = self.recurring(ids)
        {
            ids.splice(.., [union]);
        }
        let largest = ids.iter().copied().max_by_key(|&id| self.get(id).len()).filter(|_| is_stale);
        if is_stale {
            self.get(largest.unwrap_or_default()).write_to(mask);
        }
        ids.iter().filter(|&&id| Some(id) != largest).for_each(|&id| self.get(id).add_to(mask));
    }
}
