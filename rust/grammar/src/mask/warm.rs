//! Fills the cache ahead of its use: a little at each compile, and on request in chores that each
//! take about one step's work.

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tokensieve_limits::meter;
use tokensieve_vocab::{Utf8, in_pool};

use super::cache::ScanKey;
use super::{Masker, scan};
use crate::Result;
use crate::lex::{Before, Cursor, LexemeId};
use crate::parse::{Point, SymbolId, Thread};
use crate::table::{Id, distinct};

/// Warming stops at this many states of one lexeme, states in all, and stack symbols.
const MOST_STATES_EACH: usize = 64;
const MOST_STATES: usize = 2048;
const MOST_SYMBOLS: usize = 4096;
/// It also stops when the cache holds this much.
const MOST_BYTES: usize = 64 << 20;
/// States are scanned this many at a time.
const BATCH: usize = 32;

/// Priming looks at about this many states of a wide lexeme.
const PRIMED_STATES: usize = 4;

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
    /// Has the cache learn what the mask of `point` needs.
    pub fn prime(&mut self, point: &Point) -> Result<bool> {
        self.visit(point, false, &mut |_: &mut Self, _, _, _| Ok(()))
    }

    /// Like [`Self::prime`] for `start`, and then for what later steps are likeliest to find dear,
    /// until its caller's budget ends: the loops of wide lexemes, and the nearest ends of lexemes.
    pub fn prime_ahead(&mut self, start: &Point) -> Result<()> {
        self.prime(start)?;
        self.prime_loops()?;
        let (mut queue, mut seen) = (VecDeque::from([start.clone()]), FxHashSet::default());
        while let Some(point) = queue.pop_front() {
            self.prime(&point)?;
            let parser = &mut self.completer.parser;
            let slots = parser.next_slots(&point)?;
            for byte in (b'\t'..=b'~').rev().filter(|&byte| slots.has(byte)) {
                let Some(next) = parser.read(&point, &[byte])? else { continue };
                // Points that differ only deep in their stacks need much the same.
                let top = |it: &Thread| parser.stacks.edges(it.stack).first().map(|edge| edge.0);
                let places = Vec::from_iter(next.threads.iter().map(|it| (it.at, top(it))));
                if next.threads.iter().any(|&it| parser.can_leave(&next, it)) && seen.insert(places)
                {
                    queue.push_back(next);
                }
            }
        }
        Ok(())
    }

    fn prime_loops(&mut self) -> Result<()> {
        let root = self.root(Utf8::default(), Before::default());
        for lexeme in self.completer.parser.lexicon.ids() {
            let lexicon = &mut self.completer.parser.lexicon;
            if !lexicon.is_wide(lexeme) {
                continue;
            }
            for cursor in lexicon.lexer(lexeme).reachable(PRIMED_STATES)?.0 {
                if self.completer.parser.lexicon.lexer(lexeme).step(cursor, 'e')? == Some(cursor) {
                    let cursor = self.canonical_cursor(lexeme, cursor, false)?;
                    self.scan((root, lexeme, Some(cursor)))?;
                }
            }
        }
        Ok(())
    }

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
                let cursors = cursors
                    .into_iter()
                    .map(|at| self.canonical_cursor(lexeme, at, false).map(Some));
                let cursors = distinct(cursors.chain([Ok(None)]).collect::<Result<_>>()?);
                done.states.extend(cursors.into_iter().map(|cursor| (lexeme, cursor)));
            }
        } else if let Some(states) = done.states[done.scanned..].chunks(BATCH).next() {
            let mut keys = Vec::new();
            done.scanned += states.len();
            for &(lexeme, cursor) in states {
                let key = cursor.map_or_else(
                    || self.start_key(root, lexeme),
                    |_| Ok(Some((root, lexeme, cursor))),
                )?;
                keys.extend(key.filter(|key| !self.cache.scans.contains_key(key)));
            }
            self.scan_in_parallel(&distinct(keys))?;
        } else if done.symbols < parser.symbols.table.len().min(MOST_SYMBOLS) {
            // Each symbol makes the symbols that its tokens lead to, and they join the queue.
            done.symbols += 1;
            self.through(self.cache.groups[root], SymbolId::at(done.symbols - 1))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Each thread reads with its own copy of a lexer. A copy's new states mean nothing to the
    /// original, so only readings that name none are kept: those with no guards and only safe endings.
    fn scan_in_parallel(&mut self, keys: &[ScanKey]) -> Result<()> {
        let is_live = keys.iter().map(|key| self.completer.is_always_live(key.1));
        let is_live: Vec<_> = is_live.collect::<Result<_>>()?;
        let (lexicon, groups, tables) =
            (&self.completer.parser.lexicon, &self.cache.groups, self.tables);
        let allowance = meter::Allowance::of_caller();
        let read = |(&(group, lexeme, cursor), is_live): (&ScanKey, bool)| {
            let lexer = lexicon.text(lexeme).filter(|lexer| is_live && !lexer.is_guarded)?;
            let (from, follow) = ((cursor?, true), lexicon[lexeme].follow);
            let read = || scan::read(&mut lexer.clone(), from, follow, groups.key(group), tables);
            allowance.run(read).ok()
        };
        let readings: Vec<_> = in_pool(|| keys.par_iter().zip(is_live).map(read).collect());
        for (&key, reading) in keys.iter().zip(readings) {
            meter::next_step()?;
            match reading {
                Some(reading) => {
                    let scan = reading.finish(self.completer, key.1, self.tables.text())?;
                    let ends_lines = self.completer.parser.lexicon.is_newline(key.1);
                    self.cache.store(key, scan, ends_lines)
                }
                None => self.scan(key)?,
            };
        }
        Ok(())
    }
}
