//! The part of an automaton that one sweep visits, as a table over symbols.

use rustc_hash::FxHashMap;
use tokensieve_automata::{CharSet, Class};
use tokensieve_vocab::{Utf8, Utf8Step};

use super::Recognizer;
use super::symbols::Symbols;

/// A state, by its place in the table.
pub(super) type Row = u32;

/// What a column's symbols do to a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    To(Row),
    Dead,
    /// Characters beyond ASCII do not all do the same.
    Mixed,
}

/// The column of the characters beyond ASCII. Each other column is the ASCII part of one class.
const WIDE: usize = 0;

pub(super) struct Table<'r, R: Recognizer> {
    recognizer: &'r mut R,
    spellable: &'r CharSet,
    column_of: [u8; 128],
    columns: Vec<(Symbols, Vec<Class>)>,
    states: Vec<R::State>,
    rows: FxHashMap<R::State, Row>,
    cells: Vec<Option<Move>>,
}

impl<'r, R: Recognizer> Table<'r, R> {
    pub fn new(recognizer: &'r mut R, spellable: &'r CharSet) -> Self {
        let alphabet = recognizer.alphabet();
        let mut columns =
            vec![(Symbols::WIDE, classes_in(recognizer, spellable, 0x80, char::MAX.into()))];
        let column_of = std::array::from_fn(|byte| {
            let class = alphabet.class_of(char::from(byte as u8));
            let known = (1..columns.len()).find(|&column| columns[column].1[0] == class);
            let column = known.unwrap_or_else(|| {
                columns.push((Symbols::default(), vec![class]));
                columns.len() - 1
            });
            columns[column].0 = columns[column].0 | Symbols::ascii(byte as u8);
            column as u8
        });
        let (states, rows, cells) = Default::default();
        Self { recognizer, spellable, column_of, columns, states, rows, cells }
    }

    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    pub fn symbols(&self, column: usize) -> Symbols {
        self.columns[column].0
    }

    pub fn row(&mut self, state: R::State) -> Row {
        *self.rows.entry(state).or_insert_with(|| {
            self.states.push(state);
            self.cells.resize(self.states.len() * self.columns.len(), None);
            self.states.len() as Row - 1
        })
    }

    #[inline]
    pub fn after(&mut self, row: Row, column: usize) -> Move {
        let cell = row as usize * self.columns.len() + column;
        self.cells[cell].unwrap_or_else(|| {
            let found = self.work_out(row, column);
            self.cells[cell] = Some(found);
            found
        })
    }

    #[inline(never)]
    fn work_out(&mut self, row: Row, column: usize) -> Move {
        let state = self.states[row as usize];
        let mut targets =
            self.columns[column].1.iter().map(|&class| self.recognizer.step(state, class));
        let first = targets.next().flatten();
        if targets.any(|target| target != first) {
            return Move::Mixed;
        }
        first.map_or(Move::Dead, |target| Move::To(self.row(target)))
    }

    /// Reads one byte.
    #[inline]
    pub fn push(&mut self, row: Row, partial: Utf8, byte: u8) -> Option<(Row, Utf8)> {
        if byte.is_ascii() && partial.is_boundary() {
            let Move::To(next) = self.after(row, self.column_of[usize::from(byte)].into()) else {
                return None;
            };
            return Some((next, partial));
        }
        match (self.after(row, WIDE), partial.push(byte)) {
            (Move::Dead, _) | (_, Utf8Step::Invalid) => None,
            (Move::To(next), Utf8Step::Char(char)) => {
                self.spellable.contains(char).then_some((next, Utf8::default()))
            }
            (Move::Mixed, Utf8Step::Char(char)) => {
                let class = self.recognizer.alphabet().class_of(char);
                let next = self.recognizer.step(self.states[row as usize], class)?;
                Some((self.row(next), Utf8::default()))
            }
            (outcome, Utf8Step::Partial(partial)) => {
                let (state, (low, high)) = (self.states[row as usize], partial.range());
                let lives = match outcome {
                    Move::Mixed => classes_in(self.recognizer, self.spellable, low, high)
                        .into_iter()
                        .any(|class| self.recognizer.step(state, class).is_some()),
                    _ => self.spellable.intersects(low, high),
                };
                lives.then_some((row, partial))
            }
        }
    }

    /// Returns whether `bytes` stay alive, from between two characters.
    #[inline]
    pub fn reads(&mut self, row: Row, bytes: &[u8]) -> bool {
        let start = (row, Utf8::default());
        bytes
            .iter()
            .try_fold(start, |(row, partial), &byte| self.push(row, partial, byte))
            .is_some()
    }
}

/// The classes of the spellable characters in `low..=high`.
fn classes_in(
    recognizer: &impl Recognizer,
    spellable: &CharSet,
    low: u32,
    high: u32,
) -> Vec<Class> {
    let ranges = recognizer.alphabet().ranges_in(low, high);
    let mut classes: Vec<_> = ranges
        .filter(|&(low, high, _)| spellable.intersects(low, high))
        .map(|range| range.2)
        .collect();
    classes.sort_unstable();
    classes.dedup();
    classes
}
