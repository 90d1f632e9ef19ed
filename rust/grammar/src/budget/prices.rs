//! How many tokens it takes to finish lexemes, symbols and stacks.
//!
//! Each lexeme is priced at the tokens of its shortest text, and prices add up. Tokens that span
//! lexemes only make a real completion cheaper, so a price is an upper bound, unless guards
//! stand in the way.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_cfg::RuleId;

use super::Pricer;
use crate::Result;
use crate::compile::{Cheapest, NEVER, NodeId, TerminalId, plus};
use crate::lex::{Cursor, Kind, LONGEST_WRITTEN, LexemeId, Starts, slot_of};
use crate::mask::{Entry, Found, FrontId};
use crate::parse::{BlocksId, Edge, GoalId, Push, StackId, Symbol, SymbolId};
use crate::table::{Id, ids};

/// The price of a text that tokens cannot spell on its own.
pub(crate) const UNAFFORDABLE: u64 = u32::MAX as u64;
/// How many blocks a completion may open, each one unit of the margin deeper.
const MOST_OPENED: u32 = 4;

ids! {
    /// A list of prices. There is one for each price of a new line.
    ListId,
}

#[derive(Default)]
pub(crate) struct Prices {
    pub lists: Vec<List>,
    /// By the column of the innermost block.
    by_column: FxHashMap<u32, ListId>,
    texts: FxHashMap<(LexemeId, Cursor), u64>,
    pub are_doubted: Option<bool>,
}

pub(crate) struct List {
    newline: u64,
    lexemes: Vec<u64>,
    pub nodes: Cheapest,
    pub symbols: FxHashMap<SymbolId, (u64, Route)>,
    goals: FxHashMap<GoalId, Arc<Ascents>>,
    pub stacks: FxHashMap<StackId, (u64, Option<Edge>)>,
    /// The tokens that stay inside a lexeme, by the price of what they leave of it.
    pub levels: FxHashMap<Entry, Arc<[(u64, Found)]>>,
    /// The most that any token which ends within a symbol leaves of it.
    pub dearest: FxHashMap<(FrontId, SymbolId), u64>,
    pub affordable: FxHashMap<(FrontId, SymbolId, u64), Found>,
}

/// For each rule that may be a goal's corner: the price of the rest of the goal, the node that
/// goes on from that rule, and the rule that is then the corner.
pub(crate) type Ascents = FxHashMap<RuleId, (u64, NodeId, Option<RuleId>)>;

/// The cheapest way to finish a symbol.
#[derive(Clone)]
pub(crate) enum Route {
    Nothing,
    From(NodeId),
    /// Finish this symbol, and then the goal from this corner.
    Ascend(SymbolId, GoalId, Option<RuleId>),
    Take(TerminalId, Push),
}

impl Pricer<'_, '_> {
    pub fn tokens_in(&self, text: &[u8]) -> u64 {
        self.masker
            .tables
            .vocab()
            .fewest_tokens(text)
            .map_or(UNAFFORDABLE, |tokens| tokens.len() as u64)
    }

    /// The list for texts within `blocks`.
    pub fn list(&mut self, blocks: BlocksId) -> Result<ListId> {
        let column = self.masker.parser.blocks.column(blocks);
        if let Some(&known) = self.prices.by_column.get(&column) {
            return Ok(known);
        }
        let margin = &self.masker.parser.lexicon.margin;
        let blanks = (0..=column.saturating_add(MOST_OPENED * margin.width))
            .map(|columns| self.tokens_in(margin.blanks(columns).as_bytes()));
        let newline = self.tokens_in(margin.line(0).as_bytes()) + blanks.max().unwrap_or(0);
        let known = self.prices.lists.iter().position(|list| list.newline == newline);
        let id = ListId::at(known.unwrap_or(self.prices.lists.len()));
        if known.is_none() {
            let list = self.new_list(newline)?;
            self.prices.lists.push(list);
        }
        self.prices.by_column.insert(column, id);
        Ok(id)
    }

    fn new_list(&mut self, newline: u64) -> Result<List> {
        let lexemes = self.masker.parser.lexicon.ids().map(|id| self.whole_lexeme(id, newline));
        let lexemes: Vec<_> = lexemes.collect::<Result<_>>()?;
        let network = &self.masker.parser.network;
        let nodes = network.cheapest(|terminal| lexemes[network.terminal(terminal).lexeme.index()]);
        let (symbols, goals, stacks, levels, dearest, affordable) = Default::default();
        Ok(List { newline, lexemes, nodes, symbols, goals, stacks, levels, dearest, affordable })
    }

    fn whole_lexeme(&mut self, lexeme: LexemeId, newline: u64) -> Result<u64> {
        let lexicon = &mut self.masker.parser.lexicon;
        match *lexicon.kind(lexeme) {
            Kind::Indent | Kind::Dedent => Ok(0),
            Kind::Token(_) => Ok(1),
            Kind::Json(schema) => lexicon.schemas[schema].price(&lexicon.schemas[schema].start),
            Kind::Text(ref spec) if spec.tab_width.is_some() => Ok(newline),
            Kind::Text(_) => {
                let before = if lexicon.lexer(lexeme).looks_behind { self.separator() } else { 0 };
                let (around, mut dearest) = (before + self.parting(lexeme), None);
                for start in self.masker.parser.lexicon.lexer(lexeme).starts()? {
                    let texts = self.texts_of(lexeme, start)?;
                    let price = texts.iter().map(|text| self.tokens_in(text.as_bytes())).max();
                    dearest = dearest.max(Some(price.unwrap_or(UNAFFORDABLE) + around));
                }
                Ok(dearest.unwrap_or(NEVER))
            }
        }
    }

    /// The texts that a completion tries for `lexeme`. Only guards call for more than one.
    pub fn texts_of(&mut self, lexeme: LexemeId, start: Cursor) -> Result<Vec<String>> {
        let lexicon = &mut self.masker.parser.lexicon;
        let mut texts = lexicon.lexer(lexeme).shortest_texts(start)?;
        if !lexicon.has_guards {
            texts.truncate(1);
        }
        Ok(texts)
    }

    /// The price of the separator that the guards of `lexeme` may need after it.
    fn parting(&mut self, lexeme: LexemeId) -> u64 {
        if self.masker.parser.lexicon.lexer(lexeme).is_guarded { self.separator() } else { 0 }
    }

    fn separator(&self) -> u64 {
        let separators = self.masker.parser.network.separators.iter();
        separators.map(|separator| self.tokens_in(separator.text.as_bytes())).max().unwrap_or(0)
    }

    /// The price of the rest of `lexeme` from `cursor`.
    #[inline]
    pub fn rest_of(&mut self, list: ListId, lexeme: LexemeId, cursor: Cursor) -> Result<u64> {
        let ends_line = self.masker.parser.lexicon.lexer(lexeme).tab_width.is_some();
        let newline = if ends_line { self.prices.lists[list.index()].newline } else { 0 };
        if let Some(&known) = self.prices.texts.get(&(lexeme, cursor)) {
            return Ok(known + newline);
        }
        let lexer = self.masker.parser.lexicon.lexer(lexeme);
        let price = match lexer.distance(cursor)? {
            0..=LONGEST_WRITTEN => {
                let text = lexer.shortest(cursor)?;
                self.tokens_in(text.as_bytes())
            }
            chars => chars.saturating_mul(4).min(UNAFFORDABLE),
        };
        let price = price + if ends_line { 0 } else { self.parting(lexeme) };
        self.prices.texts.insert((lexeme, cursor), price);
        Ok(price + newline)
    }

    /// The price of `lexeme` after ignored text, where it must start within `reach`.
    fn after_ignored(&mut self, list: ListId, lexeme: LexemeId, reach: Starts) -> Result<u64> {
        let usual = self.prices.lists[list.index()].lexemes[lexeme.index()];
        let lexicon = &mut self.masker.parser.lexicon;
        let starts = lexicon[lexeme].starts;
        if lexicon.text(lexeme).is_none() || starts & reach == starts {
            return Ok(usual);
        }
        let chars = lexicon.all_samples();
        let (cursors, mut least) = (lexicon.lexer(lexeme).starts()?, NEVER);
        for char in chars.filter(|&char| reach.has(slot_of(char))) {
            for &start in &cursors {
                if let Some(cursor) = self.masker.parser.lexicon.lexer(lexeme).step(start, char)? {
                    let first = self.tokens_in(char.to_string().as_bytes());
                    least = least.min(plus(first, self.rest_of(list, lexeme, cursor)?));
                }
            }
        }
        Ok(least.max(usual))
    }

    pub fn of_push(&mut self, list: ListId, push: &[SymbolId]) -> Result<u64> {
        push.iter().try_fold(0, |sum, &symbol| Ok(plus(sum, self.of_symbol(list, symbol)?)))
    }

    #[inline]
    pub fn of_symbol(&mut self, list: ListId, symbol: SymbolId) -> Result<u64> {
        if self.masker.parser.symbols.table[symbol].is_nullable {
            return Ok(0);
        }
        if let Some(known) = self.prices.lists[list.index()].symbols.get(&symbol) {
            return Ok(known.0);
        }
        let mut routes = Vec::new();
        match self.masker.parser.symbols.table.key(symbol).clone() {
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
            Symbol::Skipping { reach, .. } => {
                for terminal in self.masker.parser.symbols.table[symbol].first.clone().iter() {
                    let taken = self.masker.parser.network.terminal(terminal);
                    let price = self.after_ignored(list, taken.lexeme, reach)?;
                    for push in self
                        .masker
                        .parser
                        .moves(symbol, terminal)?
                        .iter()
                        .filter(|_| taken.reach.is_none())
                    {
                        routes.push((
                            plus(price, self.of_push(list, push)?),
                            Route::Take(terminal, push.clone()),
                        ));
                    }
                }
            }
        }
        let best =
            routes.into_iter().min_by_key(|route| route.0).unwrap_or((NEVER, Route::Nothing));
        Ok(self.prices.lists[list.index()].symbols.entry(symbol).or_insert(best).0)
    }

    /// Dijkstra's algorithm, from the goal down to its corners.
    pub fn ascents(&mut self, list: ListId, goal: GoalId) -> Arc<Ascents> {
        use std::cmp::Reverse;
        let List { goals, nodes, .. } = &mut self.prices.lists[list.index()];
        let calls = &self.masker.parser.symbols.goals[goal].calls;
        let ascents = goals.entry(goal).or_insert_with(|| {
            let mut calls = calls.to_vec();
            calls.sort_unstable_by_key(|call| call.1);
            let (mut ascents, mut queue) =
                (Ascents::default(), std::collections::BinaryHeap::new());
            let mut settled = Some((None, 0));
            while let Some((owner, above)) = settled.take() {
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
                        settled = Some((Some(rule), price));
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
        let known = |pricer: &Self, stack| match pricer.masker.parser.stacks[stack].is_nullable {
            true => Some(0),
            false => pricer.prices.lists[list.index()].stacks.get(&stack).map(|known| known.0),
        };
        let mut pending = Vec::new();
        loop {
            let top = pending.last().copied().unwrap_or(stack);
            match known(self, top) {
                Some(price) if pending.pop().is_none() => return Ok(price),
                Some(_) => continue,
                None => {}
            }
            let (edges, waiting) = (self.masker.parser.stacks.edges(top).to_vec(), pending.len());
            pending.extend(
                edges.iter().map(|edge| edge.1).filter(|&below| known(self, below).is_none()),
            );
            if pending.len() == waiting {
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
