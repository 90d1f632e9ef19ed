//! How a completion ends a line and indents the next, in the way that the grammar's newline allows.

use super::Lexer;
use crate::Result;

/// A newline lexeme matches `lead`, a line feed, and any number of `unit`.
#[derive(Clone)]
pub(crate) struct Margin {
    lead: String,
    unit: String,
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
                let margin = Self { lead: lead.to_owned(), unit: unit.clone(), width };
                for depth in [0, 1, 2, 3, 17] {
                    if !lexer.matches(&margin.line(depth * width))? {
                        continue 'leads;
                    }
                }
                return Ok(Some(margin));
            }
        }
        Ok(None)
    }

    /// The blanks that take up `columns`.
    pub fn blanks(&self, columns: u32) -> String {
        " ".repeat((columns % self.width) as usize)
            + &self.unit.repeat((columns / self.width) as usize)
    }

    /// A whole newline, up to `column`.
    pub fn line(&self, column: u32) -> String {
        format!("{}\n{}", self.lead, self.blanks(column))
    }
}

impl Default for Margin {
    fn default() -> Self {
        Self { lead: String::new(), unit: " ".to_owned(), width: 1 }
    }
}
