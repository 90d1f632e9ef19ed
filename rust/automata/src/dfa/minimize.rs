//! Hopcroft's minimisation, for tables with missing transitions.
//!
//! The result is canonical: equal languages give equal tables.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::table::{DEAD, Incoming, Table};
use crate::alphabet::Alphabet;

/// The smallest table for the same language, and the distance of each of its states.
pub(super) fn minimize(table: &Table) -> (Table, Vec<u32>) {
    let incoming = Incoming::of(table);
    let distances = table.distances(&incoming);
    if distances.first().is_none_or(|&distance| distance == DEAD) {
        return (Table::new(Alphabet::trivial()), Vec::new());
    }
    let mut partition = Partition::by_distance(&distances);
    partition.refine(&incoming, table.alphabet.len());
    let (merged, originals) = quotient(table, &partition);
    (merge_classes(merged), originals.iter().map(|&state| distances[state as usize]).collect())
}

/// Blocks of live states that no text seen so far tells apart.
struct Partition {
    /// The states, block by block, with marked ones first in their block.
    states: Vec<u32>,
    positions: Vec<usize>,
    /// The block of each state, or [`DEAD`].
    block_of: Vec<u32>,
    blocks: Vec<Block>,
}

struct Block {
    range: Range<usize>,
    marked: usize,
}

impl Partition {
    fn by_distance(distances: &[u32]) -> Self {
        let distance = |state: &u32| distances[*state as usize];
        let mut states: Vec<_> =
            (0..distances.len() as u32).filter(|s| distance(s) != DEAD).collect();
        states.sort_unstable_by_key(distance);
        let mut positions = vec![0; distances.len()];
        for (position, &state) in states.iter().enumerate() {
            positions[state as usize] = position;
        }
        // Distances have no gaps, so they can number the blocks.
        let blocks = states.chunk_by(|a, b| distance(a) == distance(b)).map(|members| {
            let start = positions[members[0] as usize];
            Block { range: start..start + members.len(), marked: 0 }
        });
        let blocks = blocks.collect();
        Self { states, positions, block_of: distances.to_vec(), blocks }
    }

    /// Splits by each block in turn. A new block is always the smaller half of an old one, and
    /// joins the end of the queue.
    fn refine(&mut self, incoming: &Incoming, classes: usize) {
        let mut sources = vec![Vec::new(); classes];
        let (mut used_classes, mut touched) = (Vec::new(), Vec::new());
        let mut splitter = 0;
        while splitter < self.blocks.len() && self.blocks.len() < self.states.len() {
            for &state in &self.states[self.blocks[splitter].range.clone()] {
                for edge in incoming.to(state) {
                    if sources[edge.class as usize].is_empty() {
                        used_classes.push(edge.class as usize);
                    }
                    sources[edge.class as usize].push(edge.source);
                }
            }
            for class in used_classes.drain(..) {
                sources[class].drain(..).for_each(|source| self.mark(source, &mut touched));
                touched.drain(..).for_each(|block| self.split(block));
            }
            splitter += 1;
        }
    }

    fn mark(&mut self, state: u32, touched: &mut Vec<usize>) {
        let index = self.block_of[state as usize] as usize;
        let block = &mut self.blocks[index];
        if block.range.len() == 1 {
            return;
        }
        if block.marked == 0 {
            touched.push(index);
        }
        let (from, to) = (self.positions[state as usize], block.range.start + block.marked);
        block.marked += 1;
        self.positions.swap(state as usize, self.states[to] as usize);
        self.states.swap(from, to);
    }

    fn split(&mut self, index: usize) {
        let Range { start, end } = self.blocks[index].range;
        let middle = start + std::mem::take(&mut self.blocks[index].marked);
        if middle == end {
            return;
        }
        let mut halves = [start..middle, middle..end];
        halves.sort_unstable_by_key(ExactSizeIterator::len);
        let [smaller, larger] = halves;
        for &state in &self.states[smaller.clone()] {
            self.block_of[state as usize] = self.blocks.len() as u32;
        }
        self.blocks[index].range = larger;
        self.blocks.push(Block { range: smaller, marked: 0 });
    }
}

/// One state for each reachable block, breadth first, and the state that each was made from.
fn quotient(table: &Table, partition: &Partition) -> (Table, Vec<u32>) {
    let mut merged = Table::new(table.alphabet.clone());
    let mut numbers = vec![DEAD; partition.blocks.len()];
    numbers[partition.block_of[0] as usize] = 0;
    let mut originals = vec![0];
    while let Some(&state) = originals.get(merged.states()) {
        merged.next.extend(table.row(state).iter().map(|&target| {
            let block = partition.block_of.get(target as usize);
            let Some(number) = block.and_then(|&block| numbers.get_mut(block as usize)) else {
                return DEAD;
            };
            if *number == DEAD {
                *number = originals.len() as u32;
                originals.push(target);
            }
            *number
        }));
        merged.accepting.push(table.accepting[state as usize]);
    }
    (merged, originals)
}

/// Joins the classes that every state treats alike.
fn merge_classes(table: Table) -> Table {
    let classes = table.alphabet.len();
    let mut firsts = FxHashMap::<Vec<u32>, u32>::default();
    let column = |class| table.next[class..].iter().step_by(classes).copied().collect();
    let labels: Vec<_> =
        (0..classes).map(|class| *firsts.entry(column(class)).or_insert(class as u32)).collect();
    if firsts.len() == classes {
        return table;
    }
    let alphabet = table.alphabet.merge(&labels);
    let kept = table.alphabet.covering(&alphabet);
    let rows = table.next.chunks_exact(classes);
    let next = rows.flat_map(|row| kept.iter().map(|class| row[class.0 as usize])).collect();
    Table { alphabet, next, accepting: table.accepting }
}
