//! A lexer's transitions on ASCII as a dense table, filled as one scan meets them.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::lex::{Cursor, Lexer};

const WIDTH: usize = 128;
const UNKNOWN: Row = Row(u32::MAX);
const DEAD: Row = Row(u32::MAX - 1);

/// A cursor, as the offset of its row plus one if the lexeme can end there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Row(u32);

pub(crate) struct Transitions<'l> {
    pub lexer: &'l mut Lexer,
    cells: Vec<Row>,
    cursors: Vec<Cursor>,
    rows: FxHashMap<Cursor, Row>,
}

impl Row {
    #[inline]
    pub fn can_end(self) -> bool {
        self.0 & 1 == 1
    }
}

impl<'l> Transitions<'l> {
    pub fn new(lexer: &'l mut Lexer) -> Self {
        Self { lexer, cells: Vec::new(), cursors: Vec::new(), rows: FxHashMap::default() }
    }

    pub fn row(&mut self, cursor: Cursor) -> Row {
        *self.rows.entry(cursor).or_insert_with(|| {
            let row = Row(self.cells.len() as u32 | u32::from(self.lexer.can_end(cursor)));
            tokensieve_limits::meter::spend(WIDTH / 8);
            self.cells.resize(self.cells.len() + WIDTH, UNKNOWN);
            self.cursors.push(cursor);
            row
        })
    }

    #[inline]
    pub fn cursor(&self, row: Row) -> Cursor {
        self.cursors[row.0 as usize / WIDTH]
    }

    #[inline(always)]
    pub fn step(&mut self, row: Row, char: char) -> Result<Option<Row>> {
        let known = if char.is_ascii() {
            self.cells[(row.0 & !1) as usize + char as usize]
        } else {
            UNKNOWN
        };
        match known {
            DEAD => Ok(None),
            UNKNOWN => self.ask(row, char),
            next => Ok(Some(next)),
        }
    }

    /// The row after `bytes`, if they are ASCII and are known to stay alive.
    #[inline(always)]
    pub fn run(&self, mut row: Row, bytes: &[u8]) -> Option<Row> {
        for &byte in bytes {
            row = self.cells[(row.0 & !1) as usize + usize::from(byte & 0x7F)];
            if !byte.is_ascii() || row == DEAD || row == UNKNOWN {
                return None;
            }
        }
        Some(row)
    }

    #[inline(never)]
    fn ask(&mut self, row: Row, char: char) -> Result<Option<Row>> {
        let cursor = self.cursor(row);
        tokensieve_limits::meter::charge(2)?;
        let next = self
            .lexer
            .step(cursor, char)?
            .map(|next| if next == cursor { row } else { self.row(next) });
        if char.is_ascii() {
            self.cells[(row.0 & !1) as usize + char as usize] = next.unwrap_or(DEAD);
        }
        Ok(next)
    }
}
