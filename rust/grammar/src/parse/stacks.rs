//! Sets of stacks, as a graph whose equal parts are stored once.
//!
//! Where the grammar is deterministic, a set holds one stack and a step is a pushdown automaton's.
//! Elsewhere stacks with the same top share it, which keeps any ambiguity polynomial.
//!
//! Invariants: a set never changes and is never empty, and each of its stacks can be finished.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_limits::meter;

use super::Parser;
use super::symbols::{Push, SymbolId};
use crate::Result;
use crate::lex::{LexemeId, MARK_SLOT, Starts};
use crate::table::{Table, distinct, ids};

ids! {
    /// A set of stacks. The default holds just the empty one.
    StackId,
}

/// A top symbol, and the stacks beneath it.
pub(crate) type Edge = (SymbolId, StackId);

/// Lexemes that may come next, each with the stacks after it.
type Openings = Arc<[(LexemeId, StackId)]>;

/// Stands for the empty stack among a set's edges. It sorts last.
const BOTTOM: Edge = (SymbolId(u32::MAX), StackId(0));

pub(crate) struct Facts {
    /// How the next lexeme may start.
    pub starts: Starts,
    pub is_nullable: bool,
    /// The last search that came here.
    search: u64,
}

pub(crate) struct Stacks {
    table: Table<StackId, Box<[Edge]>, Facts>,
    openings: FxHashMap<(StackId, u8), Openings>,
    unions: FxHashMap<(StackId, StackId), StackId>,
    searches: u64,
}

impl Default for Stacks {
    fn default() -> Self {
        let mut table = Table::default();
        table.add([BOTTOM].into(), Facts { starts: Starts::NONE, is_nullable: true, search: 0 });
        Self { table, openings: FxHashMap::default(), unions: FxHashMap::default(), searches: 0 }
    }
}

impl Stacks {
    /// The stacks of `stack` that are not empty.
    #[inline]
    pub fn edges(&self, stack: StackId) -> &[Edge] {
        let edges = self.table.key(stack);
        edges.strip_suffix(&[BOTTOM]).unwrap_or(edges)
    }
}

impl std::ops::Index<StackId> for Stacks {
    type Output = Facts;

    #[inline]
    fn index(&self, id: StackId) -> &Facts {
        &self.table[id]
    }
}

impl Parser {
    pub fn stack(&mut self, edges: Vec<Edge>) -> Result<StackId> {
        meter::charge(6 + 4 * edges.len())?;
        let edges = distinct(edges);
        if let Some(known) = self.stacks.table.find(&edges[..]) {
            return Ok(known);
        }
        self.charge_stored(8 + edges.len() / 2)?;
        let mut facts =
            Facts { starts: Starts::NONE, is_nullable: edges.last() == Some(&BOTTOM), search: 0 };
        for &(symbol, below) in edges.iter().filter(|&&edge| edge != BOTTOM) {
            let (top, below) = (&self.symbols.table[symbol], &self.stacks[below]);
            facts.starts |= top.starts;
            if top.is_nullable {
                facts.starts |= below.starts;
                facts.is_nullable |= below.is_nullable;
            }
        }
        Ok(self.stacks.table.add(edges.into(), facts))
    }

    pub fn union(&mut self, a: StackId, b: StackId) -> Result<StackId> {
        if a == b {
            return Ok(a);
        }
        if let Some(&known) = self.stacks.unions.get(&(a, b)) {
            return Ok(known);
        }
        let both = self.stack([a, b].map(|id| &self.stacks.table.key(id)[..]).concat())?;
        self.charge_stored(2)?;
        self.stacks.unions.insert((a, b), both);
        Ok(both)
    }

    /// The lexemes that may come next and start in `slot`, each with the stacks after it.
    #[inline]
    pub fn openings(&mut self, stack: StackId, slot: u8) -> Result<Openings> {
        match self.stacks.openings.get(&(stack, slot)) {
            Some(known) => Ok(known.clone()),
            None => self.find_openings(stack, slot),
        }
    }

    /// The stacks after a `lexeme` that is not text, if it may come next.
    pub fn after_mark(&mut self, stack: StackId, lexeme: LexemeId) -> Result<Option<StackId>> {
        let openings = self.openings(stack, MARK_SLOT)?;
        Ok(openings.iter().find(|opening| opening.0 == lexeme).map(|opening| opening.1))
    }

    fn find_openings(&mut self, stack: StackId, slot: u8) -> Result<Openings> {
        let mut shifts: Vec<(LexemeId, Push, StackId)> = Vec::new();
        for (symbol, below) in self.visible(stack, slot)? {
            let first = self.symbols.table[symbol].first.clone();
            meter::charge(2 + first.count() / 2)?;
            for terminal in first.iter() {
                let lexeme = self.network.lexeme(terminal);
                if self.lexicon[lexeme].starts.has(slot) {
                    let pushes = self.moves(symbol, terminal)?;
                    shifts.extend(pushes.iter().map(|push| (lexeme, push.clone(), below)));
                }
            }
        }
        meter::charge(12 * shifts.len())?;
        let shifts = distinct(shifts);
        let runs = shifts.chunk_by(|a, b| a.0 == b.0);
        let openings = runs.map(|run| Ok((run[0].0, self.pushed(run, 0)?)));
        let openings: Arc<[_]> = openings.collect::<Result<_>>()?;
        self.charge_stored(4 + openings.len())?;
        self.stacks.openings.insert((stack, slot), openings.clone());
        Ok(openings)
    }

    /// The edges with only nullable symbols above them whose own symbol may start in `slot`.
    fn visible(&mut self, stack: StackId, slot: u8) -> Result<Vec<Edge>> {
        self.stacks.searches += 1;
        let (search, mut pending, mut visible) = (self.stacks.searches, vec![stack], Vec::new());
        while let Some(stack) = pending.pop() {
            let facts = &mut self.stacks.table[stack];
            if !facts.starts.has(slot) || std::mem::replace(&mut facts.search, search) == search {
                continue;
            }
            meter::charge(1 + self.stacks.edges(stack).len())?;
            for &(symbol, below) in self.stacks.edges(stack) {
                let top = &self.symbols.table[symbol];
                visible.extend(top.starts.has(slot).then_some((symbol, below)));
                pending.extend(top.is_nullable.then_some(below));
            }
        }
        Ok(distinct(visible))
    }

    /// The stacks of the sorted `shifts`, without the `depth` symbols on top that they share.
    fn pushed(&mut self, shifts: &[(LexemeId, Push, StackId)], depth: usize) -> Result<StackId> {
        if let [(_, push, below)] = shifts
            && push.len() == depth
        {
            return Ok(*below);
        }
        let mut edges = Vec::new();
        for run in shifts.chunk_by(|a, b| a.1.get(depth) == b.1.get(depth)) {
            match run[0].1.get(depth) {
                Some(&top) => edges.push((top, self.pushed(run, depth + 1)?)),
                None => run.iter().for_each(|shift| edges.extend(self.stacks.table.key(shift.2))),
            }
        }
        self.stack(edges)
    }
}
