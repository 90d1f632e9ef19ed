//! Moves a point over one character at a time.

use smallvec::SmallVec;
use tokensieve_limits::meter;
use tokensieve_vocab::{Utf8, Utf8Step};

use super::{At, Parser, Point, Thread};
use crate::Result;
use crate::lex::{Cursor, Kind, LexemeId, Value, is_word, slot_of};

/// Threads that start a value at this character, each with the number of its schema.
type BegunValues = SmallVec<[(usize, Thread); 1]>;

impl Parser {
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
        let [Thread { at: At::Value(_), .. }] = point.threads[..] else {
            return None;
        };
        if !point.partial.is_boundary() || !point.values[0].1.is_nested() {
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
            At::Value(value) if may_stay => {
                let (schema, value) = &point.values[value];
                let at = Self::step_value(*schema, value, char, next)?;
                next.threads.extend(at.map(|at| Thread { at, ..thread }));
            }
            _ => {}
        }
        if self.can_leave(point, thread) && Self::followers(point, thread).has(slot_of(char)) {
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
        value: &Value,
        char: char,
        next: &mut Point,
    ) -> Result<Option<At>> {
        meter::charge(48)?;
        let Some(value) = value.read(char.encode_utf8(&mut [0; 4]).as_bytes())? else {
            return Ok(None);
        };
        next.values.push((schema, value));
        Ok(Some(At::Value(next.values.len() - 1)))
    }

    /// Threads that begin one schema at one place share its value, so that they merge.
    pub fn begin_values(&self, mut begun: BegunValues, char: char, next: &mut Point) -> Result<()> {
        begun.sort_unstable();
        for run in begun.chunk_by(|a, b| a.0 == b.0) {
            let schema = run[0].0;
            if let Some(at) =
                Self::step_value(schema, &self.lexicon.embedded[schema].start()?, char, next)?
            {
                next.threads.extend(run.iter().map(|&(_, thread)| Thread { at, ..thread }));
            }
        }
        Ok(())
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
            } else if let Kind::Value(schema) = *self.lexicon.kind(lexeme)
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
}
