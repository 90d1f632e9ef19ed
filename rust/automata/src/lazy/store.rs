//! Collections that grow in small pieces.
//!
//! An automaton grows over many steps. A vector or a hash table of 60 MB takes longer to double than
//! a step may. So each of these has one ordinary collection, and spills over into many small ones.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use tokensieve_limits::meter::spend;

const PAGE: usize = 1 << 16;
/// What a hash table of `PAGE` buckets holds.
const FIRST_ENTRIES: usize = PAGE / 8 * 7;
const SHARDS: usize = 192;
/// The work of looking in a table that is too large for the processor's cache.
const CACHE_MISS: usize = 5;

/// A vector.
#[derive(Clone, Debug)]
pub(super) struct Pages<T> {
    first: Vec<T>,
    later: Vec<Vec<T>>,
}

impl<T> Pages<T> {
    pub fn len(&self) -> usize {
        PAGE * self.later.len() + self.later.last().unwrap_or(&self.first).len()
    }

    pub fn push(&mut self, item: T) {
        self.open_page().push(item);
    }

    /// Appends `count` copies of `item`.
    pub fn pad(&mut self, mut count: usize, item: T)
    where
        T: Copy,
    {
        while count > 0 {
            let page = self.open_page();
            let taken = count.min(PAGE - page.len());
            page.resize(page.len() + taken, item);
            count -= taken;
        }
    }

    fn open_page(&mut self) -> &mut Vec<T> {
        if self.later.last().unwrap_or(&self.first).len() == PAGE {
            self.later.push(Vec::with_capacity(PAGE));
        }
        self.later.last_mut().unwrap_or(&mut self.first)
    }
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { first: Vec::new(), later: Vec::new() }
    }
}

impl<T> Index<usize> for Pages<T> {
    type Output = T;

    #[inline]
    fn index(&self, at: usize) -> &T {
        self.first.get(at).unwrap_or_else(|| &self.later[at / PAGE - 1][at % PAGE])
    }
}

impl<T> IndexMut<usize> for Pages<T> {
    #[inline]
    fn index_mut(&mut self, at: usize) -> &mut T {
        self.first.get_mut(at).unwrap_or_else(|| &mut self.later[at / PAGE - 1][at % PAGE])
    }
}

/// A hash table.
#[derive(Clone, Debug)]
struct Shards<T> {
    first: HashTable<T>,
    later: Vec<HashTable<T>>,
}

impl<T> Shards<T> {
    #[inline]
    fn find(&self, hash: u64, is_wanted: impl Fn(&T) -> bool) -> Option<&T> {
        self.first.find(hash, &is_wanted).or_else(|| {
            let table = self.later.get(shard(hash))?;
            spend(CACHE_MISS);
            table.find(hash, is_wanted)
        })
    }

    fn insert_new(&mut self, item: T, hash_of: impl Fn(&T) -> u64) {
        let hash = hash_of(&item);
        if self.first.len() < FIRST_ENTRIES {
            self.first.insert_unique(hash, item, hash_of);
        } else {
            self.later.resize_with(SHARDS, HashTable::new);
            self.later[shard(hash)].insert_unique(hash, item, hash_of);
        }
    }
}

impl<T> Default for Shards<T> {
    fn default() -> Self {
        Self { first: HashTable::new(), later: Vec::new() }
    }
}

/// Shards differ in size by up to a factor of two, so that they do not all double at once.
fn shard(hash: u64) -> usize {
    let bits = (hash >> 40) as usize % 4096;
    (bits * (bits + 8192)) >> 18
}

/// A map whose values never change.
#[derive(Clone, Debug)]
pub(super) struct Memo<K, V> {
    entries: Shards<(K, V)>,
    len: usize,
}

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        let found = self.entries.find(FxBuildHasher.hash_one(key), |entry| entry.0 == *key);
        found.map(|entry| &entry.1)
    }

    /// Any value that `key` has already stays.
    pub fn insert(&mut self, key: K, value: V) {
        if self.get(&key).is_none() {
            self.entries.insert_new((key, value), |entry| FxBuildHasher.hash_one(&entry.0));
            self.len += 1;
        }
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { entries: Shards::default(), len: 0 }
    }
}

/// A set whose members are numbered as they come.
#[derive(Clone, Debug)]
pub(super) struct Interner<T> {
    items: Pages<T>,
    /// The short hash of each, and its number.
    numbers: Shards<(u32, u32)>,
}

impl<T> Interner<T> {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub fn number_of<Q: Hash + Eq + ?Sized>(&self, item: &Q) -> Option<usize>
    where
        T: Borrow<Q>,
    {
        let hash = FxBuildHasher.hash_one(item) as u32;
        let is_wanted =
            |&(other, number): &(u32, u32)| other == hash && self[number as usize].borrow() == item;
        self.numbers.find(widened(hash), is_wanted).map(|entry| entry.1 as usize)
    }

    /// Adds an `item` that is not yet a member, and returns its number.
    pub fn push(&mut self, item: T) -> usize
    where
        T: Hash,
    {
        let (hash, number) = (FxBuildHasher.hash_one(&item) as u32, self.len());
        self.numbers.insert_new((hash, number as u32), |entry| widened(entry.0));
        self.items.push(item);
        number
    }
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: Pages::default(), numbers: Shards::default() }
    }
}

impl<T> Index<usize> for Interner<T> {
    type Output = T;

    #[inline]
    fn index(&self, number: usize) -> &T {
        &self.items[number]
    }
}

/// A table reads the high bits of a hash too.
fn widened(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_spills_over_is_found_again() {
        let (mut interner, mut memo, mut pages) = <(Interner<_>, Memo<_, _>, Pages<_>)>::default();
        for number in 0..2 * PAGE + 5 {
            assert_eq!(interner.push(7 * number), number);
            memo.insert(number, number + 1);
            pages.pad(3, number);
        }
        for number in 0..interner.len() {
            assert_eq!(interner.number_of(&(7 * number)), Some(number));
            assert_eq!(interner.number_of(&(7 * number + 1)), None);
            assert_eq!((memo.get(&number), pages[3 * number + 2]), (Some(&(number + 1)), number));
        }
    }
}
