//! Numbers the states of any machine, so that the reader's own states stay small and `Copy`.

use std::hash::Hasher;
use std::num::NonZeroU32;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_limits::meter;
use tokensieve_regular::{Closing, Likeness, Machine, Sieve, Stepped};
use tokensieve_solver::TooHard;
use tokensieve_vocab::{TokenId, TokenTable, allowed};

use crate::Result;

/// No ending of more tokens is written.
const LONGEST_ENDING: u32 = 1 << 20;
/// States are never forgotten, so a guest is outgrown once they take this much.
const WORN_BYTES: usize = 64 << 20;
/// One that stays in use stops growing here.
const MOST_BYTES: usize = 1 << 30;
/// The table by which tokens are grouped is emptied at this size.
const GROUPING_BYTES: usize = 32 << 20;
const EDGE_BYTES: usize = 24;

/// A text that a guest can still complete. The lowest bit says whether it may end here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GuestState(NonZeroU32);

impl GuestState {
    pub fn is_complete(self) -> bool {
        self.0.get() & 1 == 1
    }

    fn index(self) -> usize {
        self.0.get() as usize / 2 - 1
    }
}

/// Tokens, in groups after which a guest has the same ending.
pub(super) type Groups = Arc<[Vec<TokenId>]>;

/// A [`Machine`] of any kind.
pub(super) trait AnyMachine: Send {
    fn start(&self) -> GuestState;
    fn step(&mut self, at: GuestState, byte: u8) -> Result<Option<GuestState>>;
    /// The mask at `at`, and whether a budget of `spare` tokens has narrowed it.
    fn fill(&mut self, at: GuestState, spare: Option<u32>) -> Result<(&[u32], bool)>;
    fn ending(&mut self, at: GuestState) -> Result<Option<Vec<u8>>>;
    /// As [`Machine::is_roomy`].
    fn is_roomy(&mut self, at: GuestState, spare: u32) -> Result<bool>;
    fn vocab(&self) -> &TokenTable;
    /// Groups most of the tokens of `among` that may come at `at`, and perhaps others.
    fn groups(&mut self, at: GuestState, among: &[u32]) -> Result<Groups>;
    fn has_few_endings(&self, at: GuestState) -> bool;
    fn memory(&self) -> usize;
    fn is_outgrown(&self) -> bool;
}

pub(super) struct Numbered<M: Machine> {
    machine: M,
    sieve: Arc<Sieve>,
    start: GuestState,
    exact: Table<M>,
    /// It has one state for all those with the same ending.
    loose: Table<M>,
    /// By a state of `loose`.
    groups: FxHashMap<GuestState, Groups>,
    mask: Vec<u32>,
}

/// States and the steps between them. Those that are at least as alike as `merged` are one.
struct Table<M: Machine> {
    merged: Likeness,
    states: Vec<M::State>,
    by_key: FxHashMap<Vec<u8>, GuestState>,
    edges: FxHashMap<(GuestState, u8), Option<GuestState>>,
    bytes: usize,
}

/// Keeps all that is hashed, so that no two keys collide.
#[derive(Default)]
struct Key(Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a key is compared whole")
    }
}

fn checked<T>(outcome: Stepped<T>) -> Result<T> {
    outcome.map_err(|error| TooHard(error.0))
}

impl<M: Machine> Table<M> {
    fn new(merged: Likeness) -> Self {
        let (states, by_key, edges, bytes) = Default::default();
        Self { merged, states, by_key, edges, bytes }
    }

    fn add(&mut self, machine: &mut M, state: M::State) -> Result<GuestState> {
        let mut key = Key::default();
        let is_merged = checked(machine.likeness(&state, &mut key))? >= self.merged;
        if let Some(&known) = self.by_key.get(&key.0).filter(|_| is_merged) {
            return Ok(known);
        }
        let bytes = 64 + size_of::<M::State>() + key.0.len();
        meter::charge(bytes / 4)?;
        self.bytes += bytes;
        if self.bytes > MOST_BYTES {
            return Err(TooHard::because("the states of a format exceed the limit of 1 GiB"));
        }
        let number = 2 * (self.states.len() as u32 + 1) + u32::from(machine.is_complete(&state));
        let id = GuestState(NonZeroU32::new(number).expect("it is at least 2"));
        self.states.push(state);
        self.by_key.extend(is_merged.then_some((key.0, id)));
        Ok(id)
    }

    #[inline]
    fn step(&mut self, machine: &mut M, at: GuestState, byte: u8) -> Result<Option<GuestState>> {
        if let Some(&known) = self.edges.get(&(at, byte)) {
            return Ok(known);
        }
        let next = checked(machine.pass(&self.states[at.index()], byte))?;
        let next = next.map(|next| self.add(machine, next)).transpose()?;
        meter::charge(8 + EDGE_BYTES / 4)?;
        self.bytes += EDGE_BYTES;
        self.edges.insert((at, byte), next);
        Ok(next)
    }
}

impl<M: Machine> Numbered<M> {
    pub fn new(mut machine: M, sieve: Arc<Sieve>) -> Result<Self> {
        let (mut exact, first) = (Table::new(Likeness::Future), machine.start());
        let start = exact.add(&mut machine, first)?;
        let (loose, mask) = (Table::new(Likeness::Ending), vec![0; sieve.vocab().words()]);
        Ok(Self { machine, sieve, start, exact, loose, groups: FxHashMap::default(), mask })
    }
}

impl<M: Machine> AnyMachine for Numbered<M> {
    fn start(&self) -> GuestState {
        self.start
    }

    fn step(&mut self, at: GuestState, byte: u8) -> Result<Option<GuestState>> {
        self.exact.step(&mut self.machine, at, byte)
    }

    fn fill(&mut self, at: GuestState, spare: Option<u32>) -> Result<(&[u32], bool)> {
        let state = &self.exact.states[at.index()];
        let is_narrowed = checked(match spare {
            Some(spare) => self.machine.fill_within(state, spare, &mut self.mask),
            None => self.machine.fill(state, &mut self.mask).map(|()| false),
        })?;
        Ok((&self.mask, is_narrowed))
    }

    fn has_few_endings(&self, at: GuestState) -> bool {
        self.machine.has_few_endings(&self.exact.states[at.index()])
    }

    fn ending(&mut self, at: GuestState) -> Result<Option<Vec<u8>>> {
        if at.is_complete() {
            return Ok(Some(Vec::new()));
        }
        let closing = self.machine.closing(&self.exact.states[at.index()], LONGEST_ENDING);
        let Closing::Fits(tokens) = checked(closing)? else { return Ok(None) };
        Ok(Some(tokens.iter().flat_map(|&it| self.sieve.vocab().bytes(it)).copied().collect()))
    }

    fn is_roomy(&mut self, at: GuestState, spare: u32) -> Result<bool> {
        checked(self.machine.is_roomy(&self.exact.states[at.index()], spare))
    }

    fn vocab(&self) -> &TokenTable {
        self.sieve.vocab()
    }

    fn groups(&mut self, at: GuestState, among: &[u32]) -> Result<Groups> {
        if self.loose.bytes > GROUPING_BYTES {
            (self.loose, self.groups) = (Table::new(Likeness::Ending), FxHashMap::default());
        }
        let start = self.loose.add(&mut self.machine, self.exact.states[at.index()].clone())?;
        if let Some(known) = self.groups.get(&start) {
            return Ok(known.clone());
        }
        let mut groups = FxHashMap::<GuestState, Vec<TokenId>>::default();
        'tokens: for token in allowed(among) {
            let (mut end, bytes) = (start, self.sieve.vocab().bytes(token));
            meter::charge(2 + bytes.len() / 2)?;
            for &byte in bytes {
                let Some(next) = self.loose.step(&mut self.machine, end, byte)? else {
                    continue 'tokens;
                };
                end = next;
            }
            self.loose.bytes += size_of::<TokenId>();
            groups.entry(end).or_default().push(token);
        }
        Ok(self.groups.entry(start).or_insert(groups.into_values().collect()).clone())
    }

    fn memory(&self) -> usize {
        self.machine.memory() + self.exact.bytes + self.loose.bytes
    }

    fn is_outgrown(&self) -> bool {
        self.exact.bytes > WORN_BYTES || self.machine.is_outgrown()
    }
}
