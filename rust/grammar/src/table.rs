//! Values that are stored once and known by number.

use std::hash::Hash;

use indexmap::{Equivalent, IndexMap};
use rustc_hash::{FxBuildHasher, FxHashSet};

/// Declares a copyable number that names a row of one table.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(pub u32);

        impl $crate::table::Id for $name {
            #[inline]
            fn at(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
pub(crate) use ids;

pub(crate) trait Id: Copy {
    fn at(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Distinct keys, numbered in order of arrival, each with facts about it.
pub(crate) struct Table<I, K, F = ()> {
    rows: IndexMap<K, F, FxBuildHasher>,
    id: std::marker::PhantomData<I>,
}

impl<I, K, F> Default for Table<I, K, F> {
    fn default() -> Self {
        Self { rows: IndexMap::default(), id: std::marker::PhantomData }
    }
}

impl<I: Id, K: Hash + Eq, F> Table<I, K, F> {
    #[inline]
    pub fn find<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> Option<I> {
        self.rows.get_index_of(key).map(I::at)
    }

    /// Returns the number of `key`, which takes `facts` if it is new.
    pub fn add(&mut self, key: K, facts: F) -> I {
        let entry = self.rows.entry(key);
        let id = I::at(entry.index());
        entry.or_insert(facts);
        id
    }

    #[inline]
    pub fn key(&self, id: I) -> &K {
        self.rows.get_index(id.index()).expect("an id belongs to its table").0
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + use<I, K, F> {
        (0..self.rows.len()).map(I::at)
    }
}

impl<I: Id, K, F> std::ops::Index<I> for Table<I, K, F> {
    type Output = F;

    #[inline]
    fn index(&self, id: I) -> &F {
        &self.rows[id.index()]
    }
}

impl<I: Id, K, F> std::ops::IndexMut<I> for Table<I, K, F> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut F {
        &mut self.rows[id.index()]
    }
}

/// Sorts `items` and drops repeats.
pub(crate) fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    if items.len() > 32 {
        tokensieve_limits::meter::spend(items.len() * items.len().ilog2() as usize / 2);
    }
    items.sort_unstable();
    items.dedup();
    items
}

/// `starts`, and all that their `successors` lead to.
pub(crate) fn reachable<T: Copy + Hash + Eq, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut successors: impl FnMut(T) -> I,
) -> FxHashSet<T> {
    let (mut pending, mut seen) = (Vec::from_iter(starts), FxHashSet::default());
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            pending.extend(successors(next));
        }
    }
    seen
}

/// The run of `sorted` whose `key` is `wanted`.
pub(crate) fn run_of<T, K: Ord>(sorted: &[T], wanted: K, key: impl Fn(&T) -> K) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| key(item) < wanted)..];
    &rest[..rest.partition_point(|item| key(item) == wanted)]
}
