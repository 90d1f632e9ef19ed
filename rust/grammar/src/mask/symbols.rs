//! Follows groups of token suffixes through stack symbols, and down stacks, through the cache.

use tokensieve_limits::meter;

use super::cache::{GroupId, GroupSetId, Outcome, Shift};
use super::{Found, Masker, Site, Visitor};
use crate::Result;
use crate::parse::{Column, SymbolId, Thread};

impl<'m> Masker<'m> {
    pub fn shifts(&mut self, group: GroupId, symbol: SymbolId) -> Result<Vec<Shift>> {
        let (slots, mut shifts) = (self.cache.groups.key(group).slots, Vec::new());
        let first = self.completer.parser.symbols.table[symbol].first.clone();
        meter::charge(4 + first.count())?;
        for terminal in first.iter() {
            let lexeme = self.completer.parser.network.lexeme(terminal);
            if self.completer.parser.lexicon[lexeme].starts.meets(slots)
                && let Some((key, outcome)) = self.scan_from_start(group, lexeme)?
            {
                meter::charge(10)?;
                shifts.push(Shift { key, outcome, terminal });
            }
        }
        Ok(shifts)
    }

    /// What becomes of the suffixes of `groups` in the text of `symbol`.
    #[inline]
    pub fn through(&mut self, groups: GroupSetId, symbol: SymbolId) -> Result<Outcome> {
        let facts = &self.completer.parser.symbols.table[symbol];
        if !facts.starts.meets(self.cache.group_sets[groups]) {
            let leftover = if facts.is_nullable { groups } else { GroupSetId::default() };
            return Ok(Outcome { found: Found::default(), leftover });
        }
        match self.cache.outcomes.get(&(groups, symbol)) {
            Some(&known) => Ok(known),
            None => tokensieve_limits::deep(|| self.first_through(groups, symbol)),
        }
    }

    fn first_through(&mut self, groups: GroupSetId, symbol: SymbolId) -> Result<Outcome> {
        let (mut found, mut leftover) = (Vec::new(), Vec::new());
        match self.cache.group_sets.key(groups)[..] {
            [group] => {
                leftover.extend(
                    self.completer.parser.symbols.table[symbol].is_nullable.then_some(groups),
                );
                for Shift { outcome, terminal, .. } in self.shifts(group, symbol)? {
                    found.push(outcome.found);
                    if outcome.leftover == GroupSetId::default() {
                        continue;
                    }
                    for push in self.completer.parser.moves(symbol, terminal)?.iter() {
                        let mut groups = outcome.leftover;
                        for &symbol in push {
                            let outcome = self.through(groups, symbol)?;
                            found.push(outcome.found);
                            groups = outcome.leftover;
                        }
                        leftover.push(groups);
                    }
                }
            }
            ref members => {
                for group in Vec::from(members) {
                    let outcome = self.through(self.cache.groups[group], symbol)?;
                    found.push(outcome.found);
                    leftover.push(outcome.leftover);
                }
            }
        }
        meter::charge(32 + 6 * found.len())?;
        let outcome =
            Outcome { found: self.cache.sets.join(&found), leftover: self.cache.union(leftover) };
        self.cache.outcomes.insert((groups, symbol), outcome);
        Ok(outcome)
    }

    /// Follows `groups` down the stacks of `thread`, from a line that starts at `column`.
    #[inline]
    pub(super) fn descend(
        &mut self,
        groups: GroupSetId,
        thread: Thread,
        column: Column,
        visit: &mut impl Visitor<'m>,
    ) -> Result<()> {
        let indented = self.completer.parser.indent(thread.stack, thread.blocks, column)?;
        let Some((stack, blocks)) = indented else { return Ok(()) };
        let mut pending = std::mem::take(&mut self.cache.scratch.pending);
        // Stacks share their lower parts, which are reached twice only below a fork.
        let mut is_forked = false;
        pending.push((groups, stack));
        while let Some((groups, stack)) = pending.pop() {
            if !self.completer.parser.stacks[stack].starts.meets(self.cache.group_sets[groups]) {
                continue;
            }
            if is_forked && !self.cache.scratch.seen.insert((groups, stack)) {
                continue;
            }
            let edges = self.completer.parser.stacks.edges(stack).len();
            if edges > 1 && !std::mem::replace(&mut is_forked, true) {
                self.cache.scratch.seen.clear();
            }
            meter::charge(8 * edges)?;
            for at in 0..edges {
                let (symbol, below) = self.completer.parser.stacks.edges(stack)[at];
                let outcome = self.through(groups, symbol)?;
                if outcome.found != Found::default() {
                    visit(self, Site::Symbol(groups, symbol), (below, blocks), outcome.found)?;
                }
                pending.push((outcome.leftover, below));
            }
        }
        self.cache.scratch.pending = pending;
        Ok(())
    }
}
