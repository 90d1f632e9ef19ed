//! Reads text one character at a time. This alone defines the language; masks must agree with it.
//!
//! A [`Point`] is a few *threads*, each a place within one lexeme and the stacks that follow that
//! lexeme. Threads at the same place are merged, so their number does not grow with ambiguity.
//!
//! Invariant: every point that the parser returns can be completed, as far as guards allow.

mod first;
mod layout;
mod lookout;
mod stacks;
mod symbols;

use std::sync::Arc;

use layout::Blocks;
pub(crate) use layout::{BlocksId, Column};
use smallvec::{SmallVec, smallvec};
use stacks::Stacks;
pub(crate) use stacks::{Edge, StackId};
use symbols::Symbols;
pub(crate) use symbols::{GoalId, Push, Symbol, SymbolId};
use tokensieve_json::{JsonIndex, JsonState};
use tokensieve_vocab::{TokenId, Utf8, Utf8Step};

use crate::compile::{Compiled, Network};
use crate::lex::{Cursor, Guards, GuardsId, Kind, LexemeId, Lexicon, MARK_SLOT, Pace, slot_of};
use crate::{Fuel, Result};

/// About how many bytes the tables grow by for each unit of work that adds to them.
const BYTES_PER_WORK: usize = 12;

/// A network, with all that has been learned about it. The ids in a point belong to one parser.
pub(crate) struct Parser {
    pub network: Network,
    pub lexicon: Lexicon,
    pub symbols: Symbols,
    pub stacks: Stacks,
    pub blocks: Blocks,
    pub fuel: Fuel,
    stored_work: usize,
}

/// A text that can still be completed.
#[derive(Clone, Default)]
pub(crate) struct Point {
    /// As they were before any character that is under way.
    pub threads: SmallVec<[Thread; 3]>,
    /// For the threads that are in a schema, its number and their state.
    pub values: Vec<(usize, JsonState)>,
    pub previous: Option<char>,
    pub partial: Utf8,
    /// The bytes of `partial`.
    pub unfinished: SmallVec<[u8; 3]>,
}

/// Points outside schemas that have the same key go on alike.
pub(crate) type PointKey = (SmallVec<[Thread; 3]>, Option<char>, SmallVec<[u8; 3]>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Thread {
    pub at: At,
    pub guards: GuardsId,
    pub blocks: BlocksId,
    pub column: Column,
    /// The tokens that a capped lexeme has had.
    tokens: u32,
    pub stack: StackId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum At {
    /// At the start of the text, or after a special token.
    #[default]
    Between,
    Text(LexemeId, Cursor),
    /// In the value with this index.
    Json(usize),
}

impl Point {
    /// The point after `previous` at which one lexeme has ended and none has begun.
    pub fn between(stack: StackId, blocks: BlocksId, previous: Option<char>) -> Self {
        Self {
            threads: smallvec![Thread { stack, blocks, ..Thread::default() }],
            previous,
            ..Self::default()
        }
    }
}

impl Parser {
    pub fn new(Compiled { network, lexicon, .. }: Compiled) -> Self {
        let (symbols, stacks, blocks) = Default::default();
        let fuel = Fuel::full(&network);
        Self { network, lexicon, symbols, stacks, blocks, fuel, stored_work: 0 }
    }

    /// Starts the work of a new step.
    #[inline]
    pub fn refuel(&mut self) {
        self.fuel = Fuel::full(&self.network);
    }

    pub fn start(&mut self) -> Result<Point> {
        let stack = match self.rest(smallvec![self.network.entry(self.network.start)])? {
            Some(symbol) => self.stack(vec![(symbol, StackId::default())])?,
            None => StackId::default(),
        };
        Ok(Point::between(stack, BlocksId::default(), None))
    }

    /// Counts work whose results are kept.
    #[inline]
    fn spend(&mut self, work: usize) -> Result<()> {
        self.stored_work += work;
        self.fuel.spend(work)
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        self.stored_work * BYTES_PER_WORK + self.lexicon.memory()
    }

    pub fn key(&mut self, point: &Point) -> Result<PointKey> {
        let previous = self.lexicon.representative(point.previous)?;
        Ok((point.threads.clone(), previous, point.unfinished.clone()))
    }

    /// The point after `bytes`, if the text can then still be completed.
    pub fn read(&mut self, point: &Point, mut bytes: &[u8]) -> Result<Option<Point>> {
        let (mut point, mut next) = (point.clone(), Point::default());
        while let Some((&byte, rest)) = bytes.split_first() {
            if let Some(run) = Self::run_within_value(&point, bytes) {
                let Some(value) = point.values[0].1.read(run.as_bytes())? else { return Ok(None) };
                (point.values[0].1, point.previous) = (value, run.chars().next_back());
                bytes = &bytes[run.len()..];
                continue;
            }
            bytes = rest;
            match point.partial.push(byte) {
                Utf8Step::Char(char) if self.step(&point, char, &mut next)? => {
                    std::mem::swap(&mut point, &mut next);
                }
                Utf8Step::Partial(partial) => {
                    point.partial = partial;
                    point.unfinished.push(byte);
                }
                Utf8Step::Char(_) | Utf8Step::Invalid => return Ok(None),
            }
        }
        let is_alive = match point.partial.is_boundary() {
            true => !self.is_doomed(&point)?,
            false => self.can_finish_char(&point)?,
        };
        Ok(is_alive.then_some(point))
    }

    /// Whole characters at the start of `bytes` that only one schema need see.
    #[inline]
    fn run_within_value<'b>(point: &Point, bytes: &'b [u8]) -> Option<&'b str> {
        let [Thread { at: At::Json(_), guards: GuardsId(0), .. }] = point.threads[..] else {
            return None;
        };
        if !point.partial.is_boundary() || point.values[0].1.nesting(1).containers == 0 {
            return None;
        }
        let end =
            bytes.iter().position(|byte| b"]}".contains(byte)).map_or(bytes.len(), |at| at + 1);
        Some(bytes[..end].utf8_chunks().next()?.valid()).filter(|run| !run.is_empty())
    }

    fn can_finish_char(&mut self, point: &Point) -> Result<bool> {
        for (_, value) in &point.values {
            if value.read(&point.unfinished)?.is_some() {
                return Ok(true);
            }
        }
        let mut next = Point::default();
        for char in self.lexicon.samples(point.partial.range()) {
            if self.step(point, char, &mut next)? && !self.is_doomed(&next)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Overwrites `next` with the point after `char`, and returns whether it has any thread.
    pub fn step(&mut self, point: &Point, char: char, next: &mut Point) -> Result<bool> {
        next.threads.clear();
        next.values.clear();
        next.unfinished.clear();
        (next.previous, next.partial) = (Some(char), Utf8::default());
        self.fuel.spend(point.threads.len())?;
        for thread in &point.threads {
            let mut guards = self.lexicon.guards(thread.guards);
            if !self.lexicon.pass(&mut guards, char)? {
                continue;
            }
            let thread = Thread { guards: self.lexicon.store(guards), ..*thread };
            match thread.at {
                At::Between => {}
                At::Text(lexeme, cursor) => self.step_text(thread, lexeme, cursor, char, next)?,
                At::Json(value) => {
                    let (schema, value) = &point.values[value];
                    Self::step_value(thread, *schema, value, char, next)?;
                }
            }
            if self.can_leave(point, thread) {
                self.begin_lexemes(thread, point.previous, char, next)?;
            }
        }
        if next.threads.len() > 1 {
            self.merge(&mut next.threads)?;
        }
        Ok(!next.threads.is_empty())
    }

    #[inline]
    fn step_text(
        &mut self,
        thread: Thread,
        lexeme: LexemeId,
        cursor: Cursor,
        char: char,
        next: &mut Point,
    ) -> Result<()> {
        let lexer = self.lexicon.lexer(lexeme);
        if let Some(cursor) = lexer.step(cursor, char)? {
            let column =
                lexer.tab_width.map_or(thread.column, |tab| thread.column.push(char.into(), tab));
            let thread = Thread { at: At::Text(lexeme, cursor), column, ..thread };
            if column.get().is_none()
                || self.line_starts(thread)?.is_none_or(|ways| !ways.is_empty())
            {
                next.threads.push(thread);
            }
        }
        Ok(())
    }

    fn step_value(
        thread: Thread,
        schema: usize,
        value: &JsonState,
        char: char,
        next: &mut Point,
    ) -> Result<()> {
        if let Some(value) = value.read(char.encode_utf8(&mut [0; 4]).as_bytes())? {
            next.threads.push(Thread { at: At::Json(next.values.len()), ..thread });
            next.values.push((schema, value));
        }
        Ok(())
    }

    /// Returns whether the lexeme of `thread` may end here.
    #[inline]
    pub fn can_leave(&mut self, point: &Point, thread: Thread) -> bool {
        match thread.at {
            At::Between => true,
            At::Text(lexeme, cursor) => self.lexicon.lexer(lexeme).can_end(cursor),
            At::Json(value) => point.values[value].1.is_complete(),
        }
    }

    /// The guards that ending the lexeme of `thread` sets.
    #[inline]
    pub fn new_guards(&mut self, thread: Thread) -> Guards {
        match thread.at {
            At::Text(lexeme, cursor) => self.lexicon.guards_after(lexeme, cursor),
            At::Between | At::Json(_) => Guards::new(),
        }
    }

    /// Ends the lexeme of `thread`, whose old guards have passed `char`, and starts the next.
    #[inline]
    fn begin_lexemes(
        &mut self,
        thread: Thread,
        previous: Option<char>,
        char: char,
        next: &mut Point,
    ) -> Result<()> {
        let slot = slot_of(char);
        if thread.column.get().is_none() && !self.stacks[thread.stack].starts.has(slot) {
            return Ok(());
        }
        let mut guards = self.new_guards(thread);
        if !self.lexicon.pass(&mut guards, char)? {
            return Ok(());
        }
        let Some((stack, blocks)) = self.indent(thread.stack, thread.blocks, thread.column)? else {
            return Ok(());
        };
        guards.extend(self.lexicon.guards(thread.guards));
        let guards = self.lexicon.store(guards);
        for &(lexeme, stack) in self.openings(stack, slot)?.iter() {
            let begun = Thread { guards, blocks, stack, ..Thread::default() };
            if self.lexicon.text(lexeme).is_some() {
                if let Some(cursor) = self.lexicon.lexer(lexeme).start(previous)? {
                    self.step_text(begun, lexeme, cursor, char, next)?;
                }
            } else if let Kind::Json(schema) = *self.lexicon.kind(lexeme) {
                Self::step_value(begun, schema, &self.lexicon.schemas[schema].start, char, next)?;
            }
        }
        Ok(())
    }

    fn merge(&mut self, threads: &mut SmallVec<[Thread; 3]>) -> Result<()> {
        threads.sort_unstable();
        let mut kept = 0;
        for at in 1..threads.len() {
            let (last, thread) = (threads[kept], threads[at]);
            if last == (Thread { stack: last.stack, ..thread }) {
                threads[kept].stack = self.union(last.stack, thread.stack)?;
            } else if last != (Thread { tokens: last.tokens, ..thread }) {
                kept += 1;
                threads[kept] = thread;
            }
        }
        threads.truncate(kept + 1);
        Ok(())
    }

    /// Counts one more token against the cap of each lexeme that is under way.
    pub fn count_token(&mut self, point: &mut Point) {
        for thread in &mut point.threads {
            let At::Text(lexeme, cursor) = &mut thread.at else { continue };
            let Some(cap) = self.lexicon.lexer(*lexeme).cap.filter(|_| cursor.pace == Pace::Free)
            else {
                continue;
            };
            thread.tokens += 1;
            if thread.tokens >= cap {
                cursor.pace =
                    if point.partial.is_boundary() { Pace::Closing } else { Pace::LastChar };
            }
        }
    }

    /// The stacks and blocks with which the text so far may stand before something other than text.
    fn pauses(&mut self, point: &Point) -> Result<SmallVec<[(StackId, BlocksId); 2]>> {
        let mut pauses = SmallVec::new();
        for &thread in point.threads.iter().filter(|_| point.partial.is_boundary()) {
            let stack = &self.stacks[thread.stack];
            if (stack.is_nullable || stack.starts.has(MARK_SLOT)) && self.can_leave(point, thread) {
                let mut guards = self.new_guards(thread);
                guards.extend(self.lexicon.guards(thread.guards));
                if self.lexicon.pass_end(&guards)? {
                    pauses.extend(self.indent(thread.stack, thread.blocks, thread.column)?);
                }
            }
        }
        Ok(pauses)
    }

    pub fn is_complete(&mut self, point: &Point) -> Result<bool> {
        for (stack, blocks) in self.pauses(point)? {
            if self
                .dedent(stack, blocks, 0)?
                .is_some_and(|(stack, _)| self.stacks[stack].is_nullable)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The special tokens that may come next, perhaps with repeats.
    pub fn special_tokens(&mut self, point: &Point) -> Result<SmallVec<[TokenId; 4]>> {
        let mut tokens = SmallVec::new();
        if self.lexicon.has_tokens {
            for (stack, _) in self.pauses(point)? {
                for &(lexeme, _) in self.openings(stack, MARK_SLOT)?.iter() {
                    if let Kind::Token(token) = *self.lexicon.kind(lexeme) {
                        tokens.push(token);
                    }
                }
            }
        }
        Ok(tokens)
    }

    /// The index and the state of one of the values of `point`, past any unfinished character.
    pub fn value(
        &self,
        point: &Point,
        value: usize,
    ) -> Result<Option<(Arc<JsonIndex>, JsonState)>> {
        let (schema, state) = &point.values[value];
        let state = match point.partial.is_boundary() {
            true => Some(state.clone()),
            false => state.read(&point.unfinished)?,
        };
        Ok(self.lexicon.schemas[*schema].index.clone().zip(state))
    }

    /// The byte that must come next, and the point after it, if nothing else may.
    pub fn only_byte(&mut self, point: &Point) -> Result<Option<(u8, Point)>> {
        if self.is_complete(point)? || !self.special_tokens(point)?.is_empty() {
            return Ok(None);
        }
        let mut only = None;
        for byte in 0..=u8::MAX {
            if let Some(next) = self.read(point, &[byte])?
                && only.replace((byte, next)).is_some()
            {
                return Ok(None);
            }
        }
        Ok(only)
    }

    /// The point after the special `token`, if it may come next.
    pub fn read_special(&mut self, point: &Point, token: TokenId) -> Result<Option<Point>> {
        let mut next = Point::default();
        for (stack, blocks) in self.pauses(point)? {
            let after = self.after(stack, &Kind::Token(token))?;
            next.threads.extend(after.map(|stack| Thread { stack, blocks, ..Thread::default() }));
        }
        if next.threads.is_empty() {
            return Ok(None);
        }
        self.merge(&mut next.threads)?;
        Ok(Some(next))
    }
}
