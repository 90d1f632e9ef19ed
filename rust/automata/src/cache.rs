//! A memo that threads share, bounded in bytes.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use parking_lot::RwLock;
use rustc_hash::FxBuildHasher;
use tokensieve_limits::meter;

use crate::error::{Error, ErrorKind};

const ENTRY_BYTES: usize = 64;

/// Values with their sizes.
type Generation<K, V> = HashMap<K, (V, usize), FxBuildHasher>;

/// Keeps two generations, and drops the older when the newer fills. A hit renews an entry.
pub struct Cache<K, V>(RwLock<Generations<K, V>>);

struct Generations<K, V> {
    new: Generation<K, V>,
    old: Generation<K, V>,
    new_bytes: usize,
    old_bytes: usize,
    generation_bytes: usize,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// An empty cache that holds about `bytes` at most.
    pub const fn new(bytes: usize) -> Self {
        Self(RwLock::new(Generations {
            new: HashMap::with_hasher(FxBuildHasher),
            old: HashMap::with_hasher(FxBuildHasher),
            new_bytes: 0,
            old_bytes: 0,
            generation_bytes: bytes / 2,
        }))
    }

    /// The value stored for `key`, unless it has been dropped.
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let cache = self.0.read();
        if let Some((value, _)) = cache.new.get(key) {
            return Some(value.clone());
        }
        cache.old.get(key)?;
        drop(cache);
        let mut cache = self.0.write();
        let (key, (value, bytes)) = cache.old.remove_entry(key)?;
        Some(cache.insert(key, value, bytes))
    }

    /// Takes the value for `key` out.
    pub fn remove(&self, key: &K) -> Option<V> {
        let cache = &mut *self.0.write();
        let ((value, bytes), held) = match cache.new.remove(key) {
            Some(entry) => (entry, &mut cache.new_bytes),
            None => (cache.old.remove(key)?, &mut cache.old_bytes),
        };
        *held -= bytes + ENTRY_BYTES;
        Some(value)
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        let cache = self.0.read();
        cache.new_bytes + cache.old_bytes
    }

    /// Returns the stored value, which is another thread's if that came first.
    pub fn insert(&self, key: K, value: V, bytes: usize) -> V {
        self.0.write().insert(key, value, bytes)
    }
}

/// A cache of outcomes with the work that each took, which a compile pays whether or not it does it.
pub(crate) type Priced<K, T> = Cache<K, (Result<T, Error>, usize)>;

impl<K: Hash + Eq, T: Clone> Priced<K, T> {
    /// The outcome for `key`, which `make` gives if it is missing. One that may depend on the
    /// limits, or on the work that was left, is not kept.
    pub(crate) fn get_or<Q>(
        &self,
        key: &Q,
        make: impl FnOnce() -> Result<T, Error>,
        bytes: impl FnOnce(Option<&T>) -> usize,
    ) -> Result<T, Error>
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        let receipt = FxBuildHasher.hash_one((std::ptr::from_ref(self), key));
        if let Some((outcome, price)) = self.get(key) {
            meter::charge_once(receipt, price)?;
            return outcome;
        }
        let before = meter::spent();
        let outcome = make();
        if let Err(Error { kind: ErrorKind::Exceeded(_), .. }) = outcome {
            return outcome;
        }
        meter::charge_once(receipt, 0).and(meter::charge(0))?;
        let (price, bytes) = ((meter::spent() - before) as usize, bytes(outcome.as_ref().ok()));
        self.insert(key.to_owned(), (outcome, price), bytes).0
    }
}

impl<K: Hash + Eq, V: Clone> Generations<K, V> {
    fn insert(&mut self, key: K, value: V, bytes: usize) -> V {
        if self.new_bytes > self.generation_bytes {
            self.old = std::mem::take(&mut self.new);
            self.old_bytes = std::mem::take(&mut self.new_bytes);
        }
        self.new_bytes += bytes + ENTRY_BYTES;
        self.new.entry(key).or_insert((value, bytes)).0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_used_and_drops_the_rest() {
        let cache = Cache::new(8000);
        for key in 0..20 {
            cache.insert(key, key, 1000);
            assert_eq!(cache.get(&0), Some(0));
        }
        assert_eq!((cache.get(&1), cache.get(&19)), (None, Some(19)));
    }
}
