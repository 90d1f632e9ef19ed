//! Fills the cache ahead of its use, in chores that each take about one step's work.

use rayon::prelude::*;
use tokensieve_limits::meter;
use tokensieve_vocab::{Utf8, in_pool};

use super::cache::Entry;
use super::{Masker, scan};
use crate::Result;
use crate::lex::{Before, Cursor, LexemeId};
use crate::parse::SymbolId;
use crate::table::{Id, distinct};

/// Warming stops at this many states of one lexeme, states in all, and stack symbols.
const MOST_STATES_EACH: usize = 64;
const MOST_STATES: usize = 2048;
const MOST_SYMBOLS: usize = 4096;
/// It also stops when the cache holds this much.
const MOST_BYTES: usize = 64 << 20;
/// States are scanned this many at a time.
const BATCH: usize = 32;

/// How far warming has come.
#[derive(Default)]
pub(crate) struct Warming {
    lexemes: usize,
    /// The states to scan, where none stands for a lexeme's start.
    states: Vec<(LexemeId, Option<Cursor>)>,
    scanned: usize,
    symbols: usize,
}

impl Masker<'_> {
    /// Does the next chore, and returns whether there was one.
    pub fn warm(&mut self, done: &mut Warming) -> Result<bool> {
        let root = self.root(Utf8::default(), Before::default());
        let parser = &mut self.completer.parser;
        if self.cache.memory() >= MOST_BYTES {
            return Ok(false);
        } else if let Some(lexeme) = parser.lexicon.ids().nth(done.lexemes)
            && done.states.len() < MOST_STATES
        {
            done.lexemes += 1;
            if parser.lexicon.text(lexeme).is_some() {
                let cursors = parser.lexicon.lexer(lexeme).reachable(MOST_STATES_EACH)?.0;
                let cursors =
                    cursors.into_iter().map(|at| self.horizon(lexeme, at, false).map(Some));
                let cursors = distinct(cursors.chain([Ok(None)]).collect::<Result<_>>()?);
                done.states.extend(cursors.into_iter().map(|cursor| (lexeme, cursor)));
            }
        } else if let Some(states) = done.states[done.scanned..].chunks(BATCH).next() {
            let mut entries = Vec::new();
            done.scanned += states.len();
            for &(lexeme, cursor) in states {
                let entry = cursor.map_or_else(
                    || self.entry(root, lexeme),
                    |_| Ok(Some((root, lexeme, cursor))),
                )?;
                entries.extend(entry.filter(|entry| !self.cache.splits.contains_key(entry)));
            }
            self.split_in_parallel(&distinct(entries))?;
        } else if done.symbols < parser.symbols.table.len().min(MOST_SYMBOLS) {
            // Each passage makes the symbols that its tokens lead to, and they join the queue.
            done.symbols += 1;
            self.pass(self.cache.groups[root], SymbolId::at(done.symbols - 1))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Each thread reads with its own copy of a lexer. A copy's new states mean nothing to the
    /// original, so only readings that name none are kept: those with no guards and no unsure ends.
    fn split_in_parallel(&mut self, entries: &[Entry]) -> Result<()> {
        let is_sure = entries.iter().map(|entry| self.completer.is_sure(entry.1));
        let is_sure: Vec<_> = is_sure.collect::<Result<_>>()?;
        let (lexicon, groups, tables) =
            (&self.completer.parser.lexicon, &self.cache.groups, self.tables);
        let allowance = meter::Allowance::of_caller();
        let read = |(&(group, lexeme, cursor), is_sure): (&Entry, bool)| {
            let lexer = lexicon.text(lexeme).filter(|lexer| is_sure && !lexer.is_guarded)?;
            let (from, follow) = ((cursor?, true), lexicon[lexeme].follow);
            let read = || scan::read(&mut lexer.clone(), from, follow, groups.key(group), tables);
            allowance.run(read).ok()
        };
        let readings: Vec<_> = in_pool(|| entries.par_iter().zip(is_sure).map(read).collect());
        for (&entry, reading) in entries.iter().zip(readings) {
            meter::next_step()?;
            match reading {
                Some(reading) => {
                    let scan = reading.finish(self.completer, entry.1, self.tables.text())?;
                    let ends_lines = self.completer.parser.lexicon.is_newline(entry.1);
                    self.cache.store(entry, scan, ends_lines)
                }
                None => self.split(entry)?,
            };
        }
        Ok(())
    }
}
