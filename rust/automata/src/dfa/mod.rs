//! Complete, minimal automata.
//!
//! Invariants: a [`Dfa`] never changes; every state is reachable and can reach acceptance; in a
//! table, no two states, and no two classes, behave alike.

mod lengths;
mod minimize;
mod numbered;
mod product;
mod strings;
mod table;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use rustc_hash::FxBuildHasher;
pub(crate) use table::{DEAD, Table};
use tokensieve_limits::meter;

use crate::StateId;
use crate::alphabet::{Alphabet, Class};
use crate::cache::Cache;
use crate::error::Result;

/// A regular language, as a minimal table over the classes of its alphabet, or as the passages of
/// a source.
///
/// ```
/// # use tokensieve_automata::ecma_pattern;
/// let pairs = ecma_pattern("^(ab)+$")?.dfa;
/// let start = pairs.start().unwrap();
/// assert!(pairs.fits(start, 4, 4) && !pairs.fits(start, 5, 5));
/// assert_eq!(pairs.strings(start, 3, 6).collect::<Vec<_>>(), ["abab", "ababab"]);
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
pub struct Dfa {
    id: u64,
    table: Table,
    /// If present, it takes the place of all but the table's alphabet and start.
    numbered: Option<Box<numbered::Numbered>>,
    distances: Vec<u32>,
    farthest: u32,
    universal: Option<StateId>,
    is_total: bool,
    longest: OnceLock<Vec<u32>>,
    /// By class.
    used: OnceLock<Vec<bool>>,
    lengths: OnceLock<lengths::Lengths>,
    readable: OnceLock<Vec<(u32, u32, Class)>>,
}

impl Dfa {
    /// Minimises `table`, under a new id.
    pub(crate) fn new(table: &Table) -> Result<Self> {
        meter::charge(8 * table.next.len())?;
        let (table, distances) = minimize::minimize(table);
        let universal = (0..table.states() as u32)
            .map(StateId)
            .find(|s| table.accepting[s.index()] && table.row(s.0).iter().all(|&next| next == s.0));
        Ok(Self {
            farthest: distances.iter().copied().max().unwrap_or(0),
            is_total: !table.next.contains(&DEAD),
            distances,
            universal,
            ..Self::bare(table)
        })
    }

    /// `table` under a new id, with nothing known of it.
    fn bare(table: Table) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            table,
            numbered: None,
            distances: Vec::new(),
            farthest: 0,
            universal: None,
            is_total: false,
            longest: OnceLock::new(),
            used: OnceLock::new(),
            lengths: OnceLock::new(),
            readable: OnceLock::new(),
        }
    }

    /// Like `new`, but returns a cached automaton if one has the same language.
    pub(crate) fn shared(table: Table) -> Result<Arc<Self>> {
        static BY_HASH: Cache<u64, Arc<Dfa>> = Cache::new(32 << 20);
        let dfa = Arc::new(Self::new(&table)?);
        let hash = FxBuildHasher.hash_one(&dfa.table);
        let known = BY_HASH.get(&hash);
        let known = known.unwrap_or_else(|| BY_HASH.insert(hash, dfa.clone(), dfa.memory()));
        Ok(if known.table == dfa.table { known } else { dfa })
    }

    /// The language of all texts.
    pub fn any() -> Arc<Self> {
        static ANY: LazyLock<Arc<Dfa>> = LazyLock::new(|| {
            let (next, accepting) = (vec![0], vec![true]);
            let make = || Dfa::shared(Table { alphabet: Alphabet::trivial(), next, accepting });
            meter::unmetered(make).expect("no charge fails")
        });
        ANY.clone()
    }

    /// A number that no other automaton in this process has or will have.
    ///
    /// Patterns and products with equal languages share an automaton while it stays cached.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The classes that `step` reads.
    pub fn alphabet(&self) -> &Alphabet {
        &self.table.alphabet
    }

    /// The number of states in its table; their ids are `0..states()`. Of [passages](Self::passages),
    /// that is only the start.
    pub fn states(&self) -> usize {
        self.table.states()
    }

    /// The state before any text, or `None` if the language is empty.
    pub fn start(&self) -> Option<StateId> {
        (self.states() > 0).then_some(StateId(0))
    }

    /// The state after a character of class `c`, if acceptance can still be reached.
    #[inline]
    pub fn step(&self, s: StateId, c: Class) -> Option<StateId> {
        if let Some(numbered) = &self.numbered {
            return numbered.step(s, c);
        }
        let next = self.table.next[s.index() * self.table.alphabet.len() + c.0 as usize];
        (next != DEAD).then_some(StateId(next))
    }

    /// Returns false only if no text of the language has a character of class `c`.
    pub fn uses(&self, c: Class) -> bool {
        if self.numbered.is_some() {
            return true;
        }
        let classes = self.alphabet().len();
        let is_used = |c| self.table.next.iter().skip(c).step_by(classes).any(|&next| next != DEAD);
        self.used.get_or_init(|| (0..classes).map(is_used).collect())[c.0 as usize]
    }

    /// Returns whether the text may end in `s`.
    #[inline]
    pub fn is_accepting(&self, s: StateId) -> bool {
        match &self.numbered {
            Some(numbered) => numbered.is_accepting(s),
            None => self.table.accepting[s.index()],
        }
    }

    /// Returns whether `s` accepts every continuation.
    #[inline]
    pub fn is_universal(&self, s: StateId) -> bool {
        self.universal == Some(s)
    }

    /// Returns true only if every continuation of `s` can still be completed, as with a pattern
    /// that has no anchors.
    pub fn never_dies(&self, s: StateId) -> bool {
        self.is_total || self.is_universal(s)
    }

    /// The length of the shortest completion of `s`.
    #[inline]
    pub fn distance(&self, s: StateId) -> u32 {
        match &self.numbered {
            Some(numbered) => numbered.distance(s),
            None => self.distances[s.index()],
        }
    }

    /// Returns whether the language holds `text`.
    pub fn matches(&self, text: &str) -> bool {
        let step = |state, c| self.step(state, self.alphabet().class_of(c));
        let end = self.start().and_then(|start| text.chars().try_fold(start, step));
        end.is_some_and(|end| self.is_accepting(end))
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        size_of::<Self>()
            + self.alphabet().memory()
            + 4 * self.table.next.len()
            + 48 * self.states()
            + self.passages().map_or(0, |passages| passages.memory())
    }
}

impl fmt::Debug for Dfa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dfa#{}({} states, {} classes)", self.id, self.states(), self.alphabet().len())
    }
}
