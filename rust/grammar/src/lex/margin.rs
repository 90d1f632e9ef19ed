//! How a completion indents a line, in the way that the grammar's newline allows.

use rustc_hash::FxHashSet;
use tokensieve_limits::meter;

use super::Lexer;
use crate::Result;
use crate::parse::Column;

/// After a line feed, a newline lexeme takes any number of `unit`, and reaches no other column.
#[derive(Clone)]
pub(crate) struct Margin {
    pub unit: String,
    /// The columns in one unit.
    pub width: u32,
}

impl Margin {
    /// Returns none if the lexeme cannot hold the indentation of every depth.
    pub fn of(lexer: &mut Lexer, tab_width: u32) -> Result<Option<Self>> {
        let Some(start) = lexer.start(None)? else { return Ok(None) };
        let shortest = lexer.shortest(start)?;
        let before_feed = shortest.rsplit_once('\n').map_or("", |parts| parts.0);
        let units = (1..=8).map(|width| (" ".repeat(width as usize), width));
        for (unit, width) in units.chain([("\t".to_owned(), tab_width)]) {
            'leads: for lead in ["", before_feed, &shortest] {
                for depth in [0, 1, 2, 3, 17] {
                    if !lexer.matches(&format!("{lead}\n{}", unit.repeat(depth)))? {
                        continue 'leads;
                    }
                }
                if width == 1 || ends_on_multiples(lexer, width, tab_width)? {
                    return Ok(Some(Self { unit, width }));
                }
            }
        }
        Ok(None)
    }

    /// The blanks that take up `columns`.
    pub fn blanks(&self, columns: u32) -> String {
        " ".repeat((columns % self.width) as usize)
            + &self.unit.repeat((columns / self.width) as usize)
    }
}

/// Returns whether every column at which `lexer` can end is a multiple of `width`.
fn ends_on_multiples(lexer: &mut Lexer, width: u32, tab_width: u32) -> Result<bool> {
    let chars = [lexer.samples()?, vec![' ', '\t', '\n']].concat();
    let mut pending: Vec<_> =
        lexer.starts()?.into_iter().map(|at| (at, Column::default())).collect();
    let mut seen = FxHashSet::default();
    while let Some((cursor, column)) = pending.pop() {
        let rest = column.get().map(|column| column % width);
        if rest > Some(0) && lexer.can_end(cursor) {
            return Ok(false);
        }
        if seen.insert((cursor, rest)) {
            meter::charge(4 * chars.len())?;
            for &char in &chars {
                let column = column.push(char.into(), tab_width);
                pending.extend(lexer.step(cursor, char)?.map(|next| (next, column)));
            }
        }
    }
    Ok(true)
}
