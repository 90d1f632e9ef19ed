//! Indentation: the columns of the open blocks, and the terminals that a line's column stands for.

use super::stacks::StackId;
use super::{At, Parser, Point, Thread};
use crate::Result;
use crate::lex::{Kind, Starts};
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

    /// If `thread` is in a line's end that can take no further line, the ways to start that line:
    /// the columns to add, and the point after them.
    pub fn line_starts(&mut self, thread: Thread) -> Result<Option<Vec<(u32, Point)>>> {
        let (At::Text(lexeme, cursor), Some(width)) = (thread.at, thread.column.get()) else {
            return Ok(None);
        };
        if !self.lexicon.lexer(lexeme).last_line.contains(&cursor) {
            return Ok(None);
        }
        let outer =
            |&blocks: &BlocksId| (blocks != BlocksId::default()).then(|| self.blocks.outer(blocks));
        let open =
            std::iter::successors(Some(thread.blocks), outer).map(|id| self.blocks.column(id));
        let mut columns: Vec<_> = open.take_while(|&column| column >= width).collect();
        let deeper = width.max(self.blocks.column(thread.blocks).saturating_add(1));
        columns.extend(deeper.checked_next_multiple_of(self.lexicon.margin.width));
        let mut starts = Vec::new();
        for column in columns {
            let padded = Column { width: column, ..thread.column };
            let Some((stack, blocks)) = self.indent(thread.stack, thread.blocks, padded)? else {
                continue;
            };
            let point = Point::between(stack, blocks, Some(if column > 0 { ' ' } else { '\n' }));
            if self.stacks[stack].starts | Starts::MARK != Starts::MARK
                || self.is_complete(&point)?
                || !self.special_tokens(&point)?.is_empty()
            {
                starts.push((column - width, point));
            }
        }
        Ok(Some(starts))
    }

    /// Closes blocks until one is at `column`.
    pub fn dedent(
        &mut self,
        mut stack: StackId,
        mut blocks: BlocksId,
        column: u32,
    ) -> Result<Option<(StackId, BlocksId)>> {
        while self.blocks.column(blocks) > column {
            let Some(next) = self.after(stack, &Kind::Dedent)? else { return Ok(None) };
            (stack, blocks) = (next, self.blocks.outer(blocks));
        }
        Ok((self.blocks.column(blocks) == column).then_some((stack, blocks)))
    }

    pub fn after(&mut self, stack: StackId, mark: &Kind) -> Result<Option<StackId>> {
        self.lexicon.find(mark).map_or(Ok(None), |lexeme| self.after_mark(stack, lexeme))
    }
}
