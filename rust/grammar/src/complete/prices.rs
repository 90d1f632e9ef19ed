//! How many tokens it takes to finish symbols and stacks, from a safe context.
//!
//! Each lexeme is priced at the tokens of its usual text and of any separator after it, and prices
//! add up. Tokens that span lexemes only make a real completion cheaper, so a price is an upper bound.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_cfg::RuleId;
use tokensieve_limits::meter;

use super::Completer;
use super::summaries::Summaries;
use crate::Result;
use crate::compile::{Cheapest, NEVER, NodeId, TerminalId, plus};
use crate::lex::{Kind, LexemeId};
use crate::parse::{BlocksId, Edge, GoalId, Push, StackId, Symbol, SymbolId};
use crate::table::{Id, ids};

/// The price of a text that tokens cannot spell on its own.
pub(crate) const UNAFFORDABLE: u64 = u32::MAX as u64;

/// The blanks of a line are spelled out up to this column.
const WIDEST_PRICED: usize = 128;

ids! {
    /// A list of prices. There is one for each price of a line's blanks.
    ListId,
}

#[derive(Default)]
pub(super) struct Prices {
    pub lists: Vec<List>,
    /// By the column of the innermost block.
    by_column: FxHashMap<u32, ListId>,
    /// By lexeme, the price of its usual text, once all are known.
    lexemes: Vec<u64>,
    /// By column, the most tokens in the blanks of a line that starts no further in.
    blanks: Vec<u64>,
}

pub(super) struct List {
    blanks: u64,
    pub nodes: Cheapest,
    pub symbols: FxHashMap<SymbolId, (u64, Route)>,
    goals: FxHashMap<GoalId, Arc<Ascents>>,
    pub stacks: FxHashMap<StackId, (u64, Option<Edge>)>,
    pub summaries: Summaries,
}

/// For each rule that may be a goal's corner: the price of the rest of the goal, the node that
/// goes on from that rule, and the rule that is then the corner.
pub(super) type Ascents = FxHashMap<RuleId, (u64, NodeId, Option<RuleId>)>;

/// The cheapest way to finish a symbol.
#[derive(Clone)]
pub(super) enum Route {
    Nothing,
    From(NodeId),
    /// Finish this symbol, and then the goal from this corner.
    Ascend(SymbolId, GoalId, Option<RuleId>),
    Take(TerminalId, Push),
    /// Finish each of these in turn.
    Each(Push),
}

impl Completer {
    /// The list for texts within `blocks`.
    #[inline]
    pub fn list(&mut self, blocks: BlocksId) -> Result<ListId> {
        let column = self.parser.blocks.column(blocks);
        if let Some(&known) = self.prices.by_column.get(&column) {
            return Ok(known);
        }
        let blanks = self.dearest_blanks(column)?;
        let known = self.prices.lists.iter().position(|list| list.blanks == blanks);
        let id = ListId::at(known.unwrap_or(self.prices.lists.len()));
        if known.is_none() {
            let list = self.new_list(blanks)?;
            self.prices.lists.push(list);
        }
        self.prices.by_column.insert(column, id);
        Ok(id)
    }

    /// The most tokens in the blanks of any line of a completion from a block at `column`.
    fn dearest_blanks(&mut self, column: u32) -> Result<u64> {
        let (network, lexicon) = (&self.parser.network, &self.parser.lexicon);
        let Some(indent) = lexicon.find(&Kind::Indent) else { return Ok(0) };
        meter::charge(network.nodes.len())?;
        // A cheapest completion opens no block within one that the same node opened.
        let depth = 1 + network.all_takes().filter(|take| network.lexeme(take.0) == indent).count();
        let margins: Vec<_> =
            lexicon.ids().filter_map(|id| lexicon.text(id)?.margin.as_ref()).collect();
        let width = margins.iter().map(|margin| margin.width).max().unwrap_or(0);
        let last = column as usize + depth * width as usize;
        // A longer margin costs no more than the runs of whole units that it can be cut into.
        let (runs, last) = if last > WIDEST_PRICED {
            (last.div_ceil(WIDEST_PRICED / 2), WIDEST_PRICED)
        } else {
            (1, last)
        };
        for columns in self.prices.blanks.len()..=last {
            meter::charge(columns * columns / 8)?;
            let each = margins.iter().map(|m| self.tokens_in(m.blanks(columns as u32).as_bytes()));
            let most = each.chain(self.prices.blanks.last().copied()).max();
            self.prices.blanks.push(most.unwrap_or(0));
        }
        Ok(self.prices.blanks[last] * runs as u64)
    }

    fn new_list(&mut self, blanks: u64) -> Result<List> {
        for lexeme in self.parser.lexicon.ids().skip(self.prices.lexemes.len()) {
            let price = self.usual_price(lexeme)?;
            self.prices.lexemes.push(price);
        }
        self.parser.charge_stored(self.parser.network.nodes.len())?;
        let network = &self.parser.network;
        let nodes = network.cheapest(|id| self.of_lexeme(blanks, network.lexeme(id)));
        let (symbols, goals, stacks, summaries) = Default::default();
        Ok(List { blanks, nodes, symbols, goals, stacks, summaries })
    }

    fn of_lexeme(&self, blanks: u64, lexeme: LexemeId) -> u64 {
        plus(
            self.prices.lexemes[lexeme.index()],
            if self.parser.lexicon.is_newline(lexeme) { blanks } else { 0 },
        )
    }

    /// What a completion may write after an ending of `lexeme`, to indent the next line.
    pub fn blanks_after(&self, list: ListId, lexeme: LexemeId) -> u64 {
        if self.parser.lexicon.is_newline(lexeme) {
            self.prices.lists[list.index()].blanks
        } else {
            0
        }
    }

    /// The price of what a separator may cost after the value `lexeme`, if that is safe.
    pub fn after_whole_value(&mut self, lexeme: LexemeId) -> Result<Option<u64>> {
        self.separator_price_if_safe(lexeme, Default::default())
    }

    pub fn of_push(&mut self, list: ListId, push: &[SymbolId]) -> Result<u64> {
        push.iter().try_fold(0, |sum, &symbol| Ok(plus(sum, self.of_symbol(list, symbol)?)))
    }

    #[inline]
    pub fn of_symbol(&mut self, list: ListId, symbol: SymbolId) -> Result<u64> {
        if self.parser.symbols.table[symbol].is_nullable {
            return Ok(0);
        }
        if let Some(known) = self.prices.lists[list.index()].symbols.get(&symbol) {
            return Ok(known.0);
        }
        let mut routes = Vec::new();
        match self.parser.symbols.table.key(symbol).clone() {
            Symbol::Rest { items, .. } => {
                let costs = &self.prices.lists[list.index()].nodes.costs;
                routes.extend(items.iter().map(|&item| (costs[item.index()], Route::From(item))));
            }
            Symbol::Corner { goal, branches, .. } => {
                let ascents = self.ascents(list, goal);
                for &(owner, rest) in branches.iter() {
                    let above =
                        owner.map_or(0, |owner| ascents.get(&owner).map_or(NEVER, |up| up.0));
                    routes.push((
                        plus(self.of_symbol(list, rest)?, above),
                        Route::Ascend(rest, goal, owner),
                    ));
                }
            }
            Symbol::Members(rest) => {
                let costs = &self.prices.lists[list.index()].nodes.costs;
                for ending in self.parser.endings_of_members(&rest, costs)? {
                    routes.push((self.of_push(list, &ending)?, Route::Each(ending)));
                }
            }
            Symbol::Skipping { .. } => {
                for terminal in self.parser.symbols.table[symbol].first.clone().iter() {
                    let taken = self.parser.network.terminal(terminal);
                    let price =
                        self.of_lexeme(self.prices.lists[list.index()].blanks, taken.lexeme);
                    for push in self
                        .parser
                        .moves(symbol, terminal)?
                        .iter()
                        .filter(|_| taken.reach.is_none())
                    {
                        let route = Route::Take(terminal, push.clone());
                        routes.push((plus(price, self.of_push(list, push)?), route));
                    }
                }
            }
        }
        meter::charge(2 * routes.len())?;
        self.parser.charge_stored(4)?;
        let best =
            routes.into_iter().min_by_key(|route| route.0).unwrap_or((NEVER, Route::Nothing));
        Ok(self.prices.lists[list.index()].symbols.entry(symbol).or_insert(best).0)
    }

    /// Dijkstra's algorithm, from the goal down to its corners.
    pub(super) fn ascents(&mut self, list: ListId, goal: GoalId) -> Arc<Ascents> {
        use std::cmp::Reverse;
        let List { goals, nodes, .. } = &mut self.prices.lists[list.index()];
        let calls = &self.parser.symbols.goals[goal].calls;
        let ascents = goals.entry(goal).or_insert_with(|| {
            meter::spend(16 * calls.len());
            let mut calls = calls.to_vec();
            calls.sort_unstable_by_key(|call| call.1);
            let (mut ascents, mut queue) =
                (Ascents::default(), std::collections::BinaryHeap::new());
            let mut safe = Some((None, 0));
            while let Some((owner, above)) = safe.take() {
                for &(rule, _, next) in crate::table::run_of(&calls, owner, |call| call.1) {
                    queue.push(Reverse((
                        plus(nodes.costs[next.index()], above),
                        rule,
                        next,
                        owner,
                    )));
                }
                while let Some(Reverse((price, rule, next, owner))) = queue.pop() {
                    if let std::collections::hash_map::Entry::Vacant(slot) = ascents.entry(rule) {
                        slot.insert((price, next, owner));
                        safe = Some((Some(rule), price));
                        break;
                    }
                }
            }
            Arc::new(ascents)
        });
        ascents.clone()
    }

    /// The price of the cheapest stack of `stack`.
    #[inline]
    pub fn of_stack(&mut self, list: ListId, stack: StackId) -> Result<u64> {
        let known = |this: &Self, stack| match this.parser.stacks[stack].is_nullable {
            true => Some(0),
            false => this.prices.lists[list.index()].stacks.get(&stack).map(|known| known.0),
        };
        let mut pending = Vec::new();
        loop {
            let top = pending.last().copied().unwrap_or(stack);
            match known(self, top) {
                Some(price) if pending.pop().is_none() => return Ok(price),
                Some(_) => continue,
                None => {}
            }
            let (edges, waiting) = (self.parser.stacks.edges(top).to_vec(), pending.len());
            pending.extend(
                edges.iter().map(|edge| edge.1).filter(|&below| known(self, below).is_none()),
            );
            meter::charge(4 * edges.len())?;
            if pending.len() == waiting {
                self.parser.charge_stored(2)?;
                let mut best = (NEVER, None);
                for (symbol, below) in edges {
                    let price =
                        plus(self.of_symbol(list, symbol)?, known(self, below).unwrap_or(NEVER));
                    best = if price < best.0 { (price, Some((symbol, below))) } else { best };
                }
                self.prices.lists[list.index()].stacks.insert(top, best);
            }
        }
    }
}
