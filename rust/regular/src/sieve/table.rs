//! The part of an automaton that one sweep visits, as a table over symbols.

use rustc_hash::FxHashMap;
use tokensieve_automata::{CharSet, Class};
use tokensieve_vocab::{Utf8, Utf8Step};

use super::Recognizer;
use super::symbols::Symbols;

/// A state, by the place of its first cell.
pub(super) type Row = u32;

const DEAD: u32 = u32::MAX;
const UNVISITED: u32 = u32::MAX - 1;
/// The column of the usual class beyond ASCII. Each other column is the ASCII part of one class.
const NON_ASCII: usize = 0;

pub(super) struct Table<'r, R: Recognizer> {
    recognizer: &'r mut R,
    spellable: &'r CharSet,
    column_of: [u8; 128],
    columns: Vec<(Symbols, Class)>,
    states: Vec<R::State>,
    rows: FxHashMap<R::State, Row>,
    cells: Vec<u32>,
    /// The state that was looked up last, which the next column most often leads to as well.
    recent: Option<(R::State, Row)>,
    /// At the first cell of each row, the last search that visited it.
    visits: Vec<u32>,
    search: u32,
}

impl<'r, R: Recognizer> Table<'r, R> {
    pub fn new(recognizer: &'r mut R, spellable: &'r CharSet, usual: char) -> Self {
        let mut columns = vec![(Symbols::NON_ASCII, recognizer.alphabet().class_of(usual))];
        let column_of = std::array::from_fn(|byte| {
            let class = recognizer.alphabet().class_of(char::from(byte as u8));
            let known = (1..columns.len()).rfind(|&column| columns[column].1 == class);
            let column = known.unwrap_or_else(|| {
                columns.push((Symbols::default(), class));
                columns.len() - 1
            });
            columns[column].0 = columns[column].0 | Symbols::ascii(byte as u8);
            column as u8
        });
        let (states, rows, cells, recent, visits, search) = Default::default();
        Self {
            recognizer,
            spellable,
            column_of,
            columns,
            states,
            rows,
            cells,
            recent,
            visits,
            search,
        }
    }

    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    pub fn symbols(&self, column: usize) -> Symbols {
        self.columns[column].0
    }

    /// The symbols that stay alive from `row`.
    pub fn live_symbols(&mut self, row: Row) -> Symbols {
        (0..self.columns()).fold(Symbols::default(), |live, column| match self.after(row, column) {
            Some(_) => live | self.symbols(column),
            None => live,
        })
    }

    /// Includes every symbol that stays alive from some row.
    pub fn used_symbols(&self) -> Symbols {
        let used = self.columns.iter().filter(|column| self.recognizer.may_use(column.1));
        used.fold(Symbols::default(), |all, column| all | column.0)
    }

    pub fn row(&mut self, state: R::State) -> Row {
        if let Some((_, row)) = self.recent.filter(|recent| recent.0 == state) {
            return row;
        }
        let row = *self.rows.entry(state).or_insert_with(|| {
            self.states.push(state);
            self.cells.resize(self.states.len() * self.columns.len(), UNVISITED);
            (self.cells.len() - self.columns.len()) as Row
        });
        self.recent.insert((state, row)).1
    }

    pub fn into_states(self) -> Vec<R::State> {
        self.states
    }

    pub fn state(&self, row: Row) -> R::State {
        self.states[(row / self.columns.len() as u32) as usize]
    }

    pub fn forget_visits(&mut self) {
        self.search += 1;
    }

    /// Marks `row` as visited, and returns whether it was not yet.
    #[inline]
    pub fn visit(&mut self, row: Row) -> bool {
        if self.visits.len() <= row as usize {
            self.visits.resize(self.cells.len(), 0);
        }
        std::mem::replace(&mut self.visits[row as usize], self.search) != self.search
    }

    #[inline(always)]
    pub fn after(&mut self, row: Row, column: usize) -> Option<Row> {
        let cell = row as usize + column;
        match self.cells[cell] {
            DEAD => None,
            UNVISITED => self.fill(row, column),
            next => Some(next),
        }
    }

    #[cold]
    fn fill(&mut self, row: Row, column: usize) -> Option<Row> {
        let next = self.step(row, self.columns[column].1);
        self.cells[row as usize + column] = next.unwrap_or(DEAD);
        next
    }

    #[inline(never)]
    fn step(&mut self, row: Row, class: Class) -> Option<Row> {
        let next = self.recognizer.step(self.state(row), class)?;
        Some(self.row(next))
    }

    /// Reads one byte.
    #[inline]
    pub fn push(&mut self, row: Row, partial: Utf8, byte: u8) -> Option<(Row, Utf8)> {
        if byte.is_ascii() && partial.is_boundary() {
            return Some((self.after(row, self.column_of[usize::from(byte)].into())?, partial));
        }
        match partial.push(byte) {
            Utf8Step::Char(char) => Some((self.after_non_ascii(row, char)?, Utf8::default())),
            Utf8Step::Partial(partial) => self.can_finish(row, partial).then_some((row, partial)),
            Utf8Step::Invalid => None,
        }
    }

    /// The row after the whole characters of `bytes`, if all of them stay alive.
    #[inline]
    pub fn read(&mut self, mut row: Row, bytes: &[u8]) -> Option<Row> {
        let (mut partial, mut rest) = (Utf8::default(), bytes);
        while let Some((&byte, after)) = rest.split_first() {
            rest = after;
            if byte.is_ascii() && partial.is_boundary() {
                let before = row;
                row = self.after(row, self.column_of[usize::from(byte)].into())?;
                // The longest tokens are runs of one character.
                while let Some(after) = rest.strip_prefix(&[byte; 4]).filter(|_| row == before) {
                    rest = after;
                }
                continue;
            }
            match partial.push(byte) {
                Utf8Step::Char(char) => {
                    (row, partial) = (self.after_non_ascii(row, char)?, Utf8::default())
                }
                Utf8Step::Partial(longer) => partial = longer,
                Utf8Step::Invalid => return None,
            }
        }
        (partial.is_boundary() || self.can_finish(row, partial)).then_some(row)
    }

    pub fn after_non_ascii(&mut self, row: Row, char: char) -> Option<Row> {
        match self.recognizer.alphabet().class_of(char) {
            class if class == self.columns[NON_ASCII].1 => self.after(row, NON_ASCII),
            class => self.step(row, class),
        }
    }

    fn can_finish(&mut self, row: Row, partial: Utf8) -> bool {
        let (mut low, high) = partial.range();
        while low <= high {
            let next = self.recognizer.alphabet().ranges_in(low, high).next();
            let Some((first, last, class)) = next else { break };
            if self.spellable.intersects(first, last)
                && self.recognizer.step(self.state(row), class).is_some()
            {
                return true;
            }
            low = last + 1;
        }
        false
    }
}
