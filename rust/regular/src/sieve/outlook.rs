//! What can be said of all the short texts that follow one state.

use std::cmp::Reverse;

use super::Recognizer;
use super::symbols::{SymbolIndex, Symbols};
use super::table::{Row, Table};

/// Few tokens are longer than this, so they are cheaper to read than to reason about.
pub(super) const MOST_DEPTH: u32 = 16;
/// The states that one survey may visit.
const MOST_STATES: usize = 200;
const ANY_DEPTH: u32 = u32::MAX;

pub(super) struct Outlook {
    /// Every run of these symbols stays alive, if it has at most `safe_depth` of them.
    pub safe: Symbols,
    pub safe_depth: u32,
    /// A live run of at most `surveyed_depth` symbols has only these.
    pub usable: Symbols,
    pub surveyed_depth: u32,
    /// Whether a longer run might be alive.
    pub goes_deeper: bool,
}

impl Outlook {
    pub fn new<R: Recognizer>(table: &mut Table<R>, index: &SymbolIndex, start: Row) -> Self {
        let mut live: Vec<_> =
            (0..table.columns()).filter(|&column| table.after(start, column).is_some()).collect();
        let all = |columns: &[usize], table: &Table<R>| {
            columns.iter().fold(Symbols::default(), |all, &column| all | table.symbols(column))
        };
        let depth_of_all = depth_alive(table, start, &live);
        if live.len() == table.columns() && depth_of_all == ANY_DEPTH {
            let (safe, depth) = (all(&live, table), ANY_DEPTH);
            return Self {
                safe,
                safe_depth: depth,
                usable: safe,
                surveyed_depth: depth,
                goes_deeper: false,
            };
        }
        live.sort_by_cached_key(|&column| Reverse(index.weight(table.symbols(column))));
        let (chosen, safe_depth) = choose_safe(table, start, live, depth_of_all);
        let safe = all(&chosen, table);
        let (usable, surveyed_depth, goes_deeper) = survey(table, start);
        Self { safe, safe_depth, usable, surveyed_depth, goes_deeper }
    }
}

/// Some of the `live` columns, and a length up to which every run over them stays alive.
/// The first sets the length, and others join if they do not lessen it.
fn choose_safe<R: Recognizer>(
    table: &mut Table<R>,
    start: Row,
    live: Vec<usize>,
    depth_of_all: u32,
) -> (Vec<usize>, u32) {
    if live.len() < 2 || depth_of_all >= MOST_DEPTH {
        return (live, depth_of_all);
    }
    let mut chosen = vec![live[0]];
    let mut safe_depth = depth_alive(table, start, &chosen);
    if safe_depth <= depth_of_all {
        return (live, depth_of_all);
    }
    for &column in &live[1..] {
        chosen.push(column);
        match depth_alive(table, start, &chosen) {
            depth if depth >= safe_depth.min(MOST_DEPTH) => safe_depth = depth,
            _ => _ = chosen.pop(),
        }
    }
    (chosen, safe_depth)
}

/// A length up to which every run over `columns` stays alive.
fn depth_alive<R: Recognizer>(table: &mut Table<R>, start: Row, columns: &[usize]) -> u32 {
    let (mut rows, mut level, mut seen) = (vec![start], 0..1, Vec::new());
    table.visit(&mut seen, start);
    for depth in 0..MOST_DEPTH {
        for place in level.clone() {
            for &column in columns {
                match table.after(rows[place], column) {
                    Some(next) if !table.visit(&mut seen, next) => {}
                    Some(next) if rows.len() < MOST_STATES => rows.push(next),
                    _ => return depth,
                }
            }
        }
        level = level.end..rows.len();
        if level.is_empty() {
            return ANY_DEPTH;
        }
    }
    MOST_DEPTH
}

/// The symbols in live runs up to some length, that length, and whether there may be longer runs.
fn survey<R: Recognizer>(table: &mut Table<R>, start: Row) -> (Symbols, u32, bool) {
    let (mut usable, mut level, mut visited) = (Symbols::default(), vec![start], 0);
    for depth in 0..MOST_DEPTH {
        let mut next_level = Vec::new();
        for &row in &level {
            for column in 0..table.columns() {
                if let Some(next) = table.after(row, column) {
                    next_level.push(next);
                    usable = usable | table.symbols(column);
                }
            }
        }
        next_level.sort_unstable();
        next_level.dedup();
        visited += level.len();
        if visited + next_level.len() > MOST_STATES {
            return (usable, depth + 1, true);
        }
        if next_level.is_empty() {
            return (usable, depth, false);
        }
        if next_level == level {
            return (usable, ANY_DEPTH, false);
        }
        level = next_level;
    }
    (usable, MOST_DEPTH, true)
}
