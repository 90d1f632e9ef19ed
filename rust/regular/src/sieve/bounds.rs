//! Bounds on the short texts that may follow one state: some surely may, and others surely not.

use std::cmp::Reverse;

use super::Recognizer;
use super::symbols::{SymbolIndex, Symbols};
use super::table::{Row, Table};

/// Few tokens are longer than this, so they are cheaper to read than to reason about at length.
pub(super) const MOST_DEPTH: u32 = 16;
/// The search for safe runs goes deeper than that while it has fewer cells than this.
const FEW_CELLS: usize = 400;
/// The states that one search may visit.
const MOST_STATES: usize = 200;
/// Past this many states, the search for an upper bound goes on only to find more symbols.
const FEW_STATES: usize = 16;
const ANY_DEPTH: u32 = u32::MAX;

#[derive(PartialEq, Eq)]
pub(super) struct RunBounds {
    /// Every run of these symbols stays alive, if it has at most `safe_depth` of them.
    pub safe: Symbols,
    pub safe_depth: u32,
    /// No longer run of them stays alive.
    pub safe_reach: u32,
    /// Includes the other symbols that stay alive after a shorter run of them.
    pub gates: Symbols,
    pub upper: UpperBound,
}

/// Includes every live run.
#[derive(PartialEq, Eq)]
pub(super) struct UpperBound {
    /// A live run of at most `depth` symbols has only these.
    pub usable: Symbols,
    pub depth: u32,
    /// Whether a longer run might be alive.
    pub goes_deeper: bool,
}

/// Every run over some columns stays alive up to `depth`.
struct SafeRuns {
    depth: u32,
    /// Where the shorter runs lead.
    inner: Vec<Row>,
}

impl RunBounds {
    pub fn new<R: Recognizer>(table: &mut Table<R>, index: &SymbolIndex, start: Row) -> Self {
        let all: Vec<_> = (0..table.columns()).collect();
        let mut live = all.clone();
        live.retain(|&column| table.after(start, column).is_some());
        let runs_of_all = SafeRuns::new(table, start, &live);
        if live == all && runs_of_all.depth == ANY_DEPTH {
            let safe = table.live_symbols(start);
            let upper = UpperBound { usable: safe, depth: ANY_DEPTH, goes_deeper: false };
            let gates = Symbols::default();
            return Self { safe, safe_depth: ANY_DEPTH, safe_reach: ANY_DEPTH, gates, upper };
        }
        live.sort_by_cached_key(|&column| Reverse(index.weight(table.symbols(column))));
        let (chosen, SafeRuns { depth: safe_depth, inner }) =
            choose_safe(table, start, live, runs_of_all);
        let mut gates = Symbols::default();
        for &column in all.iter().filter(|column| !chosen.contains(column)) {
            if inner.iter().any(|&row| table.after(row, column).is_some()) {
                gates = gates | table.symbols(column);
            }
        }
        let safe = chosen.iter().fold(Symbols::default(), |all, &one| all | table.symbols(one));
        let reach = (safe_depth < MOST_DEPTH).then(|| UpperBound::new(table, start, &chosen, None));
        let safe_reach = reach.filter(|reach| !reach.goes_deeper).map_or(ANY_DEPTH, |r| r.depth);
        let used = Some(table.used_symbols());
        Self {
            safe,
            safe_depth,
            safe_reach,
            gates,
            upper: UpperBound::new(table, start, &all, used),
        }
    }
}

/// Some of the `live` columns, and the runs over them that all stay alive.
/// The first sets their length, and others join if they do not lessen it.
fn choose_safe<R: Recognizer>(
    table: &mut Table<R>,
    start: Row,
    live: Vec<usize>,
    runs_of_all: SafeRuns,
) -> (Vec<usize>, SafeRuns) {
    if live.len() < 2 || runs_of_all.depth >= MOST_DEPTH {
        return (live, runs_of_all);
    }
    let mut chosen = vec![live[0]];
    let mut runs = SafeRuns::new(table, start, &chosen);
    if runs.depth <= runs_of_all.depth {
        return (live, runs_of_all);
    }
    for &column in &live[1..] {
        if runs.inner.iter().any(|&row| table.after(row, column).is_none()) {
            continue;
        }
        // A column that leads where another does reaches no new state.
        let is_redundant = chosen.iter().any(|&other| runs.agrees(table, column, other));
        chosen.push(column);
        if !is_redundant {
            match SafeRuns::new(table, start, &chosen) {
                wider if wider.depth >= runs.depth.min(MOST_DEPTH) => runs = wider,
                _ => _ = chosen.pop(),
            }
        }
    }
    (chosen, runs)
}

impl SafeRuns {
    fn new<R: Recognizer>(table: &mut Table<R>, start: Row, columns: &[usize]) -> Self {
        let (mut rows, mut level) = (vec![start], 0..1);
        table.forget_visits();
        table.visit(start);
        let mut depth = 0;
        while depth < MOST_DEPTH || rows.len() * columns.len() < FEW_CELLS {
            for place in level.clone() {
                for &column in columns {
                    match table.after(rows[place], column) {
                        Some(next) if !table.visit(next) => {}
                        Some(next) if rows.len() < MOST_STATES => rows.push(next),
                        _ => {
                            rows.truncate(level.start);
                            return Self { depth, inner: rows };
                        }
                    }
                }
            }
            level = level.end..rows.len();
            if level.is_empty() {
                return Self { depth: ANY_DEPTH, inner: rows };
            }
            depth += 1;
        }
        rows.truncate(level.start);
        Self { depth, inner: rows }
    }

    /// Returns whether two columns lead to the same rows throughout.
    fn agrees<R: Recognizer>(&self, table: &mut Table<R>, one: usize, other: usize) -> bool {
        self.inner.iter().all(|&row| table.after(row, one) == table.after(row, other))
    }
}

impl UpperBound {
    /// `used` is all the symbols that there are to find.
    fn new<R: Recognizer>(
        table: &mut Table<R>,
        start: Row,
        columns: &[usize],
        used: Option<Symbols>,
    ) -> Self {
        let (mut usable, mut level, mut visited) = (Symbols::default(), vec![start], 0);
        for depth in 0..MOST_DEPTH {
            let mut next_level = Vec::new();
            table.forget_visits();
            for &column in columns {
                let mut is_usable = false;
                for &row in &level {
                    let Some(next) = table.after(row, column) else { continue };
                    next_level.extend(table.visit(next).then_some(next));
                    is_usable = true;
                }
                if is_usable {
                    usable = usable | table.symbols(column);
                }
            }
            next_level.sort_unstable();
            visited += level.len();
            if visited + next_level.len() > MOST_STATES {
                return Self { usable, depth: depth + 1, goes_deeper: true };
            }
            if next_level.is_empty() {
                return Self { usable, depth, goes_deeper: false };
            }
            if next_level == level
                || (Some(usable) == used && visited + next_level.len() > FEW_STATES)
            {
                return Self { usable, depth: ANY_DEPTH, goes_deeper: false };
            }
            level = next_level;
        }
        Self { usable, depth: MOST_DEPTH, goes_deeper: true }
    }
}
