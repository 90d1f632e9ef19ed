//! Fills the cache ahead of its use.

use rayon::prelude::*;
use tokensieve_vocab::{Utf8, in_pool};

use super::cache::Entry;
use super::{Masker, scan};
use crate::Result;
use crate::parse::SymbolId;
use crate::table::Id;

/// Warming stops at this many states of one lexeme, states in all, and stack symbols.
const MOST_STATES_EACH: usize = 64;
const MOST_STATES: usize = 2048;
const MOST_SYMBOLS: usize = 4096;
/// It also stops when the cache holds this much.
const MOST_BYTES: usize = 64 << 20;
/// States are scanned this many at a time.
const BATCH: usize = 32;

impl Masker<'_> {
    pub fn warm(&mut self) -> Result<()> {
        let root = self.root(Utf8::default(), None)?;
        let mut entries = Vec::new();
        for lexeme in self.parser.lexicon.ids() {
            if self.parser.lexicon.text(lexeme).is_some() && entries.len() < MOST_STATES {
                entries.extend(self.entry(root, lexeme)?);
                let (lexer, reach) =
                    (self.parser.lexicon.lexer(lexeme), self.tables.vocab().longest() as u32 + 1);
                for cursor in lexer.reachable(MOST_STATES_EACH)?.0 {
                    entries.push((root, lexeme, Some(lexer.horizon(cursor, reach, false))));
                }
            }
        }
        entries.retain(|entry| !self.cache.splits.contains_key(entry));
        for batch in crate::table::distinct(entries).chunks(BATCH) {
            if self.cache.memory() < MOST_BYTES {
                self.split_in_parallel(batch)?;
            }
        }
        // Each passage makes the symbols that its tokens lead to, and they join the queue.
        let mut symbol = 0;
        while symbol < self.parser.symbols.table.len().min(MOST_SYMBOLS)
            && self.cache.memory() < MOST_BYTES
        {
            self.parser.refuel();
            self.pass(self.cache.groups[root], SymbolId::at(symbol))?;
            symbol += 1;
        }
        Ok(())
    }

    /// Each thread reads with its own copy of a lexer. A copy's new states mean nothing to the
    /// original, so only the readings whose exits have no guards are kept as they are.
    fn split_in_parallel(&mut self, entries: &[Entry]) -> Result<()> {
        let (lexicon, groups, tables) = (&self.parser.lexicon, &self.cache.groups, self.tables);
        let read = |&(group, lexeme, cursor): &Entry| {
            let lexer = lexicon.text(lexeme).filter(|lexer| !lexer.is_guarded);
            let (Some(lexer), Some(cursor)) = (lexer, cursor) else { return Ok(None) };
            scan::read(
                &mut lexer.clone(),
                cursor,
                lexicon[lexeme].follow,
                groups.key(group),
                tables,
            )
            .map(Some)
        };
        let readings: Vec<_> = in_pool(|| entries.par_iter().map(read).collect::<Result<_>>())?;
        for (&entry, reading) in entries.iter().zip(readings) {
            let lexicon = &mut self.parser.lexicon;
            match reading {
                Some(reading) => {
                    let scan = reading.finish(lexicon, entry.1, self.tables.text())?;
                    self.cache.store(entry, scan, lexicon.lexer(entry.1).tab_width.is_some())
                }
                None => self.split(entry)?,
            };
        }
        Ok(())
    }
}
