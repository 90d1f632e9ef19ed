//! Reads text one character at a time. This alone defines the language; masks must agree with it.
//!
//! A [`Point`] is a few *threads*, each a place within one lexeme and the stacks that follow that
//! lexeme. Threads at the same place are merged, so their number does not grow with ambiguity.
//!
//! Invariant: the rules can finish from every point that the parser returns. Whether the lexemes can
//! then stand side by side is for [`crate::complete`] to say.

mod first;
mod layout;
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
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, Utf8, Utf8Step};

use crate::Result;
use crate::compile::Network;
use crate::lex::{
    Before, Cursor, Guards, GuardsId, Kind, LexemeId, Lexicon, MARK_SLOT, Starts, is_word, slot_of,
};

/// About how many bytes the tables grow by for each unit of work that adds to them.
const BYTES_PER_WORK: usize = 12;

/// A network, with all that has been learned about it. The ids in a point belong to one parser.
pub(crate) struct Parser {
    pub network: Network,
    pub lexicon: Lexicon,
    pub symbols: Symbols,
    pub stacks: Stacks,
    pub blocks: Blocks,
    stored_work: usize,
}

/// A text that the rules can still complete.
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
pub(crate) type PointKey = (SmallVec<[(Thread, Before); 3]>, SmallVec<[u8; 3]>);

/// Threads that start a value at this character, each with the number of its schema.
type BegunValues = SmallVec<[(usize, Thread); 1]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Thread {
    pub at: At,
    pub guards: GuardsId,
    pub blocks: BlocksId,
    pub column: Column,
    /// The tokens that a capped lexeme has had.
    pub tokens: u32,
    pub stack: StackId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum At {
    /// At the start of the text, or after a special token or a value.
    #[default]
    Between,
    Text(LexemeId, Cursor),
    /// In the value with this index.
    Json(usize),
}

impl Point {
    /// The point at which a lexeme that is not text has ended and none has begun.
    pub fn between(stack: StackId, blocks: BlocksId) -> Self {
        Self {
            threads: smallvec![Thread { stack, blocks, ..Thread::default() }],
            ..Self::default()
        }
    }
}

impl Parser {
    pub fn new(network: Network, lexicon: Lexicon) -> Self {
        let (symbols, stacks, blocks) = Default::default();
        Self { network, lexicon, symbols, stacks, blocks, stored_work: 0 }
    }

    pub fn start(&mut self) -> Result<Point> {
        let stack = match self.rest(smallvec![self.network.entry(self.network.start)])? {
            Some(symbol) => self.stack(vec![(symbol, StackId::default())])?,
            None => StackId::default(),
        };
        Ok(Point::between(stack, BlocksId::default()))
    }

    /// Counts work whose results are kept.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.stored_work += work;
        Ok(meter::charge(work * BYTES_PER_WORK / 3)?)
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        self.stored_work * BYTES_PER_WORK + self.lexicon.memory()
    }

    pub fn key(&mut self, point: &Point) -> Result<PointKey> {
        let threads = point.threads.iter().map(|&thread| Ok((thread, self.before(point, thread)?)));
        Ok((threads.collect::<Result<_>>()?, point.unfinished.clone()))
    }

    /// What the next lexeme could tell of the text, if that of `thread` ended here. Look-behind
    /// does not see into a value.
    #[inline]
    pub fn before(&mut self, point: &Point, thread: Thread) -> Result<Before> {
        match (thread.at, point.previous) {
            (At::Text(lexeme, _), Some(last)) if self.lexicon.has_contexts => {
                self.lexicon.before(lexeme, last)
            }
            _ => Ok(Before::default()),
        }
    }

    /// The point after `bytes`, unless the rules refuse them. A character that is left unfinished
    /// is not looked at.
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
        Ok(Some(point))
    }

    /// Whole characters at the start of `bytes` that only one schema need see.
    #[inline]
    pub fn run_within_value<'b>(point: &Point, bytes: &'b [u8]) -> Option<&'b str> {
        let [Thread { at: At::Json(_), .. }] = point.threads[..] else {
            return None;
        };
        if !point.partial.is_boundary() || point.values[0].1.nesting(1).containers == 0 {
            return None;
        }
        let end =
            bytes.iter().position(|byte| b"]}".contains(byte)).map_or(bytes.len(), |at| at + 1);
        Some(bytes[..end].utf8_chunks().next()?.valid()).filter(|run| !run.is_empty())
    }

    /// Overwrites `next` with the point after `char`, and returns whether it has any thread.
    pub fn step(&mut self, point: &Point, char: char, next: &mut Point) -> Result<bool> {
        next.threads.clear();
        next.values.clear();
        next.unfinished.clear();
        (next.previous, next.partial) = (Some(char), Utf8::default());
        meter::charge(8 * point.threads.len())?;
        let mut begun_values = SmallVec::new();
        for &thread in &point.threads {
            self.step_thread(point, thread, true, char, next, &mut begun_values)?;
        }
        if !begun_values.is_empty() {
            self.begin_values(begun_values, char, next)?;
        }
        if next.threads.len() > 1 {
            self.merge(&mut next.threads)?;
        }
        Ok(!next.threads.is_empty())
    }

    /// Adds to `next` what `char` makes of one thread. Unless it `may_stay`, its lexeme has ended.
    #[inline(always)]
    pub fn step_thread(
        &mut self,
        point: &Point,
        thread: Thread,
        may_stay: bool,
        char: char,
        next: &mut Point,
        begun_values: &mut BegunValues,
    ) -> Result<()> {
        let mut guards = self.lexicon.guards(thread.guards);
        if !self.lexicon.pass(&mut guards, char)? {
            return Ok(());
        }
        let thread = Thread { guards: self.lexicon.store(guards), ..thread };
        match thread.at {
            At::Text(lexeme, cursor) if may_stay => {
                self.step_text(thread, lexeme, cursor, char, next)?;
            }
            At::Json(value) if may_stay => {
                let (schema, value) = &point.values[value];
                let at = Self::step_value(*schema, value, char, next)?;
                next.threads.extend(at.map(|at| Thread { at, ..thread }));
            }
            _ => {}
        }
        if self.can_leave(point, thread) {
            self.begin_lexemes(point, thread, char, next, begun_values)?;
        }
        Ok(())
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
            next.threads.push(Thread { at: At::Text(lexeme, cursor), column, ..thread });
        }
        Ok(())
    }

    /// Adds to `next` the value that `char` makes of `value`, and returns the place in it.
    fn step_value(
        schema: usize,
        value: &JsonState,
        char: char,
        next: &mut Point,
    ) -> Result<Option<At>> {
        meter::charge(48)?;
        let Some(value) = value.read(char.encode_utf8(&mut [0; 4]).as_bytes())? else {
            return Ok(None);
        };
        next.values.push((schema, value));
        Ok(Some(At::Json(next.values.len() - 1)))
    }

    /// Threads that begin one schema at one place share its value, so that they merge.
    pub fn begin_values(&self, mut begun: BegunValues, char: char, next: &mut Point) -> Result<()> {
        begun.sort_unstable();
        for run in begun.chunk_by(|a, b| a.0 == b.0) {
            let schema = run[0].0;
            if let Some(at) =
                Self::step_value(schema, &self.lexicon.schemas[schema].start, char, next)?
            {
                next.threads.extend(run.iter().map(|&(_, thread)| Thread { at, ..thread }));
            }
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
        point: &Point,
        thread: Thread,
        char: char,
        next: &mut Point,
        values: &mut BegunValues,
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
        let (before, stored) = (self.before(point, thread)?, self.lexicon.store(guards.clone()));
        let openings = self.openings(stack, slot)?;
        meter::charge(4 * openings.len())?;
        for &(lexeme, stack) in openings.iter() {
            let begun = Thread { blocks, stack, ..Thread::default() };
            if let Some(lexer) = self.lexicon.text(lexeme) {
                if !(before.parts_from(lexer.spacing) && is_word(char))
                    && let Some(cursor) = self.lexicon.lexer(lexeme).start(before.char)?
                {
                    self.step_text(Thread { guards: stored, ..begun }, lexeme, cursor, char, next)?;
                }
            } else if let Kind::Json(schema) = *self.lexicon.kind(lexeme)
                && self.lexicon.pass_end(&guards)?
            {
                values.push((schema, begun));
            }
        }
        Ok(())
    }

    pub fn merge(&mut self, threads: &mut SmallVec<[Thread; 3]>) -> Result<()> {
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

    /// The stacks and blocks with which the text so far may stand before something other than text.
    fn pauses(&mut self, point: &Point) -> Result<SmallVec<[(StackId, BlocksId); 2]>> {
        let mut pauses = SmallVec::new();
        for &thread in point.threads.iter().filter(|_| point.partial.is_boundary()) {
            pauses.extend(self.pause(point, thread)?);
        }
        Ok(pauses)
    }

    /// That of [`Self::pauses`] which comes from `thread`.
    #[inline]
    pub fn pause(&mut self, point: &Point, thread: Thread) -> Result<Option<(StackId, BlocksId)>> {
        let stack = &self.stacks[thread.stack];
        if !(stack.is_nullable || stack.starts.has(MARK_SLOT)) || !self.can_leave(point, thread) {
            return Ok(None);
        }
        let mut guards = self.new_guards(thread);
        guards.extend(self.lexicon.guards(thread.guards));
        match self.lexicon.pass_end(&guards)? {
            true => self.indent(thread.stack, thread.blocks, thread.column),
            false => Ok(None),
        }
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

    /// Includes how the next character may start.
    pub fn next_slots(&mut self, point: &Point) -> Result<Starts> {
        let mut slots = Starts::NONE;
        for &thread in &point.threads {
            slots |= match thread.at {
                At::Text(lexeme, cursor) if thread.column.get().is_none() => {
                    self.lexicon.lexer(lexeme).next_slots(cursor)?
                }
                At::Between => Starts::NONE,
                At::Text(..) | At::Json(_) => Starts::ALL,
            };
            if self.can_leave(point, thread) {
                slots |= self.stacks[thread.stack].starts;
            }
        }
        Ok(slots)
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
