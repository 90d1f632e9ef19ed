//! Follows a context that is not settled through symbols and stacks.
//!
//! A *span* says that the text of a symbol can lead from one context to another, and at what price.
//! Symbols and contexts are finite, so a least fixed point gives all spans, however the rules recur.
//! It stays small because a context that settles is not followed further.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tokensieve_limits::meter;

use super::{Completer, Context, Line, ListId, Place};
use crate::Result;
use crate::compile::{NEVER, plus};
use crate::lex::{GuardsId, Kind, LexemeId};
use crate::parse::{Edge, StackId, SymbolId};
use crate::table::Id;

/// A context, or none once it has settled.
pub(super) type Unsettled = Option<Context>;

/// How a completion writes the whole of one lexeme.
#[derive(Clone, Copy)]
pub(super) enum Writing {
    /// By the way from this place that has this index.
    Text(Place, usize),
    /// As usual.
    Usual(LexemeId),
    /// A value that starts with this byte.
    Value(usize, u8),
}

/// Symbols to be written in turn, each with the contexts before and after it.
pub(super) type Path = SmallVec<[(SymbolId, Unsettled, Unsettled); 2]>;

#[derive(Clone)]
pub(super) struct Span {
    pub to: Unsettled,
    price: u64,
    /// Its first lexeme and the rest, unless its text is empty.
    pub steps: Option<(Writing, Path)>,
}

type Key = (SymbolId, Context);

/// The price of finishing some stacks; the one to take unless that is empty, and the context after
/// its top.
type Finish = (u64, Option<(Edge, Unsettled)>);

#[derive(Default)]
pub(super) struct Spans {
    pub symbols: FxHashMap<Key, Arc<[Span]>>,
    pub stacks: FxHashMap<(StackId, Context), Finish>,
}

/// Spans that may still improve.
#[derive(Default)]
struct Open {
    spans: FxHashMap<Key, Arc<[Span]>>,
    users: FxHashMap<Key, FxHashSet<Key>>,
    queue: VecDeque<Key>,
    queued: FxHashSet<Key>,
}

impl Open {
    fn schedule(&mut self, key: Key) {
        self.queue.extend(self.queued.insert(key).then_some(key));
    }

    /// What is known so far of `key`. If that improves, `user` is worked out again.
    fn get(&mut self, key: Key, user: Key) -> Arc<[Span]> {
        self.users.entry(key).or_default().insert(user);
        if !self.spans.contains_key(&key) {
            self.schedule(key);
        }
        self.spans.entry(key).or_default().clone()
    }
}

impl Completer {
    /// The price of the cheapest stack of `stack`, from `context`.
    pub(super) fn of_stack_in(
        &mut self,
        list: ListId,
        stack: StackId,
        context: Unsettled,
    ) -> Result<u64> {
        let mut pending = vec![(stack, context)];
        while let Some(&(stack, context)) = pending.last() {
            let (None, Some(context)) = (self.known_price(list, stack, context)?, context) else {
                pending.pop();
                continue;
            };
            let (waiting, mut best) = (pending.len(), (NEVER, None));
            if self.parser.stacks[stack].is_nullable && self.may_end(context)? {
                best.0 = 0;
            }
            for (symbol, below) in self.parser.stacks.edges(stack).to_vec() {
                for span in
                    if best.0 == 0 { Arc::default() } else { self.spans(list, (symbol, context))? }
                        .iter()
                {
                    meter::charge(4)?;
                    match self.known_price(list, below, span.to)?.map(|rest| plus(span.price, rest))
                    {
                        Some(price) if price < best.0 => {
                            best = (price, Some(((symbol, below), span.to)))
                        }
                        Some(_) => {}
                        None => pending.push((below, span.to)),
                    }
                }
            }
            if pending.len() == waiting {
                self.parser.spend(5)?;
                self.prices.lists[list.index()].spans.stacks.insert((stack, context), best);
            }
        }
        Ok(self.known_price(list, stack, context)?.unwrap_or(NEVER))
    }

    fn known_price(
        &mut self,
        list: ListId,
        stack: StackId,
        context: Unsettled,
    ) -> Result<Option<u64>> {
        let Some(context) = context else { return self.of_stack(list, stack).map(Some) };
        Ok(self.prices.lists[list.index()].spans.stacks.get(&(stack, context)).map(|known| known.0))
    }

    fn spans(&mut self, list: ListId, key: Key) -> Result<Arc<[Span]>> {
        if let Some(known) = self.prices.lists[list.index()].spans.symbols.get(&key) {
            return Ok(known.clone());
        }
        let mut open = Open::default();
        open.get(key, key);
        while let Some(key) = open.queue.pop_front() {
            open.queued.remove(&key);
            if self.improve(list, key, &mut open)? {
                for user in Vec::from_iter(open.users[&key].iter().copied()) {
                    open.schedule(user);
                }
            }
        }
        let known = &mut self.prices.lists[list.index()].spans.symbols;
        known.extend(open.spans);
        Ok(known[&key].clone())
    }

    /// Works out the spans of `key` from those known so far, and returns whether any is new or
    /// cheaper. Only such a one is replaced, so no span is ever written by way of itself.
    fn improve(
        &mut self,
        list: ListId,
        key @ (symbol, context): Key,
        open: &mut Open,
    ) -> Result<bool> {
        let (mut spans, mut is_better) = (open.spans[&key].to_vec(), false);
        self.parser.spend(16 + 8 * spans.len())?;
        let mut offer = |span: Span| {
            meter::spend(spans.len());
            match spans.iter_mut().find(|known| known.to == span.to) {
                Some(known) if known.price <= span.price => return,
                Some(known) => *known = span,
                None => spans.push(span),
            }
            is_better = true;
        };
        let facts = &self.parser.symbols.table[symbol];
        if facts.is_nullable {
            offer(Span { to: Some(context), price: 0, steps: None });
        }
        for terminal in facts.first.clone().iter() {
            let lexeme = self.parser.network.lexeme(terminal);
            for (writing, price, after) in self.writings(list, context, lexeme)? {
                for push in self.parser.moves(symbol, terminal)?.iter() {
                    let mut paths = vec![(after, price, Path::new())];
                    for &next in push {
                        paths = self.extended(list, paths, next, key, open)?;
                    }
                    for (to, price, path) in paths {
                        offer(Span { to, price, steps: Some((writing, path)) });
                    }
                }
            }
        }
        open.spans.insert(key, spans.into());
        Ok(is_better)
    }

    /// The cheapest way to each context by one of `paths` and then `symbol`.
    fn extended(
        &mut self,
        list: ListId,
        paths: Vec<(Unsettled, u64, Path)>,
        symbol: SymbolId,
        user: Key,
        open: &mut Open,
    ) -> Result<Vec<(Unsettled, u64, Path)>> {
        let mut longer = Vec::<(Unsettled, u64, Path)>::new();
        for (from, price, path) in paths {
            let onward: SmallVec<[_; 4]> = match from.map(|from| (symbol, from)) {
                None => smallvec![(None, self.of_symbol(list, symbol)?)],
                Some(key) => {
                    let known = self.prices.lists[list.index()].spans.symbols.get(&key).cloned();
                    let spans = known.unwrap_or_else(|| open.get(key, user));
                    spans.iter().map(|span| (span.to, span.price)).collect()
                }
            };
            meter::charge(12 + onward.len() * (6 + longer.len()))?;
            for (to, more) in onward.into_iter().filter(|onward| onward.1 != NEVER) {
                let (price, at) =
                    (plus(price, more), longer.iter().position(|known| known.0 == to));
                let path = || path.iter().copied().chain([(symbol, from, to)]).collect();
                match at {
                    Some(at) if longer[at].1 <= price => {}
                    Some(at) => longer[at] = (to, price, path()),
                    None => longer.push((to, price, path())),
                }
            }
        }
        Ok(longer)
    }

    /// The ways to write `lexeme` in `context`, each with its price and the context after it.
    fn writings(
        &mut self,
        list: ListId,
        context: Context,
        lexeme: LexemeId,
    ) -> Result<SmallVec<[(Writing, u64, Unsettled); 2]>> {
        meter::charge(12)?;
        let (writing, price) = match self.parser.lexicon.kind(lexeme).clone() {
            Kind::Text(_) => {
                let Some(start) = self.enter(context, lexeme)? else { return Ok(smallvec![]) };
                let (ways, blanks) = (self.ways(start)?, self.blanks_after(list, lexeme));
                let each = ways.iter().enumerate();
                let each = each.map(|(at, way)| {
                    (Writing::Text(start, at), plus(way.price, blanks), way.context)
                });
                return Ok(each.collect());
            }
            mark @ (Kind::Indent | Kind::Dedent) => {
                let after = context.line.after(&mark).map(|line| Context { line, ..context });
                return Ok(after
                    .map(|after| (Writing::Usual(lexeme), 0, Some(after)))
                    .into_iter()
                    .collect());
            }
            Kind::Token(_) if context.line != Line::Ended && self.may_end(context)? => {
                (Writing::Usual(lexeme), 1)
            }
            Kind::Token(_) | Kind::Tag(_) => return Ok(smallvec![]),
            Kind::Json(number) => {
                let (bytes, mut best) = (self.value_starts(context, lexeme)?, None);
                let schema = &self.parser.lexicon.schemas[number];
                if context.guards == GuardsId::default() && !bytes.is_empty() {
                    best = Some((Writing::Usual(lexeme), schema.price(&schema.start)?));
                }
                for byte in bytes.into_iter().filter(|_| context.guards != GuardsId::default()) {
                    let Some(state) = schema.start.read(&[byte])? else { continue };
                    let price = plus(self.tokens_in(&[byte]), schema.price(&state)?);
                    if best.is_none_or(|best| price < best.1) {
                        best = Some((Writing::Value(number, byte), price));
                    }
                }
                let Some(best) = best else { return Ok(smallvec![]) };
                best
            }
        };
        Ok(smallvec![match self.excess_if_settled(lexeme, Context::default())? {
            Some(excess) => (writing, plus(price, excess), None),
            None => (writing, price, Some(Context::default())),
        }])
    }
}
