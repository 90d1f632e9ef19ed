//! Transition tables, as they are while being built.

use crate::alphabet::Alphabet;
use crate::error::{Error, Result};

/// Stands for a missing transition, and for no distance.
pub(crate) const DEAD: u32 = u32::MAX;

const MAX_STATES: usize = 1 << 17;
const MAX_TRANSITIONS: usize = 1 << 23;

/// A deterministic automaton that starts in state zero. With no states it accepts nothing.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Table {
    pub alphabet: Alphabet,
    /// One row for each state, with one cell for each class.
    pub next: Vec<u32>,
    pub accepting: Vec<bool>,
}

impl Table {
    pub fn new(alphabet: Alphabet) -> Self {
        Self { alphabet, next: Vec::new(), accepting: Vec::new() }
    }

    pub fn states(&self) -> usize {
        self.accepting.len()
    }

    pub fn row(&self, state: u32) -> &[u32] {
        let classes = self.alphabet.len();
        &self.next[state as usize * classes..][..classes]
    }

    /// The states one step from `state`, with repeats.
    pub fn successors(&self, state: u32) -> impl Iterator<Item = u32> {
        self.row(state).iter().copied().filter(|&next| next != DEAD)
    }

    /// Refuses to grow to this many `states` if that is past a limit.
    pub fn check_size(&self, states: usize) -> Result<()> {
        if states > MAX_STATES {
            return Err(Error::limit("automaton states", MAX_STATES));
        }
        if states * self.alphabet.len() > MAX_TRANSITIONS {
            return Err(Error::limit("automaton transitions", MAX_TRANSITIONS));
        }
        Ok(())
    }

    /// The fewest characters from each state to acceptance, or [`DEAD`].
    pub fn distances(&self, incoming: &Incoming) -> Vec<u32> {
        let mut distances: Vec<_> =
            self.accepting.iter().map(|&accepts| if accepts { 0 } else { DEAD }).collect();
        let mut queue: Vec<_> =
            (0..self.states() as u32).filter(|&state| self.accepting[state as usize]).collect();
        let mut done = 0;
        while let Some(&state) = queue.get(done) {
            done += 1;
            for edge in incoming.to(state) {
                if distances[edge.source as usize] == DEAD {
                    distances[edge.source as usize] = distances[state as usize] + 1;
                    queue.push(edge.source);
                }
            }
        }
        distances
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    pub source: u32,
    pub class: u32,
}

/// A table's transitions, grouped by their target.
pub(crate) struct Incoming {
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

impl Incoming {
    pub fn of(table: &Table) -> Self {
        // Each entry starts as the end of its group, and counts down to the start.
        let mut starts = vec![0; table.states() + 1];
        for &target in table.next.iter().filter(|&&target| target != DEAD) {
            starts[target as usize] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut edges = vec![Edge::default(); total as usize];
        for source in 0..table.states() as u32 {
            for (class, &target) in (0..).zip(table.row(source)) {
                if target != DEAD {
                    starts[target as usize] -= 1;
                    edges[starts[target as usize] as usize] = Edge { source, class };
                }
            }
        }
        Self { starts, edges }
    }

    pub(super) fn to(&self, state: u32) -> &[Edge] {
        &self.edges[self.starts[state as usize] as usize..self.starts[state as usize + 1] as usize]
    }
}
