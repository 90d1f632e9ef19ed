//! Indentation: the columns of the open blocks, and the terminals that a line's column stands for.

use super::Parser;
use super::stacks::StackId;
use crate::Result;
use crate::lex::Kind;
use crate::table::{Table, ids};

ids! {
    /// The open blocks. The default is none.
    BlocksId,
}

/// What some of a line-ending lexeme says about the next line's column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Column {
    has_line_feed: bool,
    /// Of the spaces and tabs since the last line feed.
    width: u32,
}

/// Each row is the blocks around one, and its column.
pub(crate) struct Blocks(Table<BlocksId, (BlocksId, u32)>);

impl Column {
    /// That of a line that starts at `width`.
    pub fn at(width: u32) -> Self {
        Self { has_line_feed: true, width }
    }

    /// Reads a character, or any one of its bytes.
    #[inline]
    pub fn push(self, code: u32, tab_width: u32) -> Self {
        let width = match char::from_u32(code) {
            Some('\n') => return Self { has_line_feed: true, width: 0 },
            Some(' ') => 1,
            Some('\t') => tab_width,
            _ => 0,
        };
        self.then(Self { has_line_feed: false, width })
    }

    pub fn then(self, more: Self) -> Self {
        if more.has_line_feed {
            more
        } else {
            Self { width: self.width.saturating_add(more.width), ..self }
        }
    }

    /// The column, once a line feed has been read.
    pub fn get(self) -> Option<u32> {
        self.has_line_feed.then_some(self.width)
    }
}

impl Default for Blocks {
    fn default() -> Self {
        let mut table = Table::default();
        table.add((BlocksId::default(), 0), ());
        Self(table)
    }
}

impl Blocks {
    /// The column of the innermost block.
    pub fn column(&self, blocks: BlocksId) -> u32 {
        self.0.key(blocks).1
    }

    pub fn outer(&self, blocks: BlocksId) -> BlocksId {
        self.0.key(blocks).0
    }

    pub fn opened(&mut self, blocks: BlocksId, column: u32) -> BlocksId {
        self.0.add((blocks, column), ())
    }
}

impl Parser {
    /// Opens or closes blocks for a line that starts at `column`, if the grammar allows that.
    #[inline]
    pub fn indent(
        &mut self,
        stack: StackId,
        blocks: BlocksId,
        column: Column,
    ) -> Result<Option<(StackId, BlocksId)>> {
        match column.get() {
            None => Ok(Some((stack, blocks))),
            Some(column) if column > self.blocks.column(blocks) => {
                let inner = self.blocks.opened(blocks, column);
                Ok(self.after(stack, &Kind::Indent)?.map(|stack| (stack, inner)))
            }
            Some(column) => self.dedent(stack, blocks, column),
        }
    }

    /// Closes blocks until one is at `column`.
    pub fn dedent(
        &mut self,
        mut stack: StackId,
        mut blocks: BlocksId,
        column: u32,
    ) -> Result<Option<(StackId, BlocksId)>> {
        while self.blocks.column(blocks) > column {
            tokensieve_limits::meter::charge(8)?;
            let Some(next) = self.after(stack, &Kind::Dedent)? else { return Ok(None) };
            (stack, blocks) = (next, self.blocks.outer(blocks));
        }
        Ok((self.blocks.column(blocks) == column).then_some((stack, blocks)))
    }

    pub fn after(&mut self, stack: StackId, mark: &Kind) -> Result<Option<StackId>> {
        self.lexicon.find(mark).map_or(Ok(None), |lexeme| self.after_mark(stack, lexeme))
    }
}
