//! Follows a context that is not safe through symbols and stacks.
//!
//! A *summary* says that the text of a symbol can lead from one context to another, and at what
//! price. Symbols and contexts are finite, so a least fixed point gives all summaries, however the
//! rules recur. It stays small because a context that is safe is not followed further.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tokensieve_limits::meter;

use super::{Completer, Context, LexemeState, Line, ListId};
use crate::Result;
use crate::compile::{NEVER, plus};
use crate::lex::{GuardsId, Kind, LexemeId};
use crate::parse::{Edge, StackId, SymbolId};
use crate::table::Id;

/// A context, or none once it is safe.
pub(super) type Tracked = Option<Context>;

/// How a completion writes the whole of one lexeme.
#[derive(Clone, Copy)]
pub(super) enum Writing {
    /// By the ending from this state that has this index.
    Text(LexemeState, usize),
    /// As usual.
    Usual(LexemeId),
    /// A value that starts with this byte.
    Value(usize, u8),
}

/// Symbols to be written in turn, each with the contexts before and after it.
pub(super) type Path = SmallVec<[(SymbolId, Tracked, Tracked); 2]>;

#[derive(Clone)]
pub(super) struct Summary {
    pub to: Tracked,
    price: u64,
    /// Its first lexeme and the rest, unless its text is empty.
    pub steps: Option<(Writing, Path)>,
}

type Key = (SymbolId, Context);

/// The price of finishing some stacks; the one to take unless that is empty, and the context after
/// its top.
type Finish = (u64, Option<(Edge, Tracked)>);

#[derive(Default)]
pub(super) struct Summaries {
    pub symbols: FxHashMap<Key, Arc<[Summary]>>,
    pub stacks: FxHashMap<(StackId, Context), Finish>,
}

/// Summaries that may still improve.
#[derive(Default)]
struct Open {
    summaries: FxHashMap<Key, Arc<[Summary]>>,
    users: FxHashMap<Key, FxHashSet<Key>>,
    queue: VecDeque<Key>,
    queued: FxHashSet<Key>,
}

impl Open {
    fn schedule(&mut self, key: Key) {
        self.queue.extend(self.queued.insert(key).then_some(key));
    }

    /// What is known so far of `key`. If that improves, `user` is worked out again.
    fn get(&mut self, key: Key, user: Key) -> Arc<[Summary]> {
        self.users.entry(key).or_default().insert(user);
        if !self.summaries.contains_key(&key) {
            self.schedule(key);
        }
        self.summaries.entry(key).or_default().clone()
    }
}

impl Completer {
    /// The price of the cheapest stack of `stack`, from `context`.
    pub(super) fn of_stack_in(
        &mut self,
        list: ListId,
        stack: StackId,
        context: Tracked,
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
                for summary in if best.0 == 0 {
                    Arc::default()
                } else {
                    self.summaries(list, (symbol, context))?
                }
                .iter()
                {
                    meter::charge(4)?;
                    match self
                        .known_price(list, below, summary.to)?
                        .map(|rest| plus(summary.price, rest))
                    {
                        Some(price) if price < best.0 => {
                            best = (price, Some(((symbol, below), summary.to)))
                        }
                        Some(_) => {}
                        None => pending.push((below, summary.to)),
                    }
                }
            }
            if pending.len() == waiting {
                self.parser.charge_stored(5)?;
                self.prices.lists[list.index()].summaries.stacks.insert((stack, context), best);
            }
        }
        Ok(self.known_price(list, stack, context)?.unwrap_or(NEVER))
    }

    fn known_price(
        &mut self,
        list: ListId,
        stack: StackId,
        context: Tracked,
    ) -> Result<Option<u64>> {
        let Some(context) = context else { return self.of_stack(list, stack).map(Some) };
        Ok(self.prices.lists[list.index()]
            .summaries
            .stacks
            .get(&(stack, context))
            .map(|known| known.0))
    }

    fn summaries(&mut self, list: ListId, key: Key) -> Result<Arc<[Summary]>> {
        if let Some(known) = self.prices.lists[list.index()].summaries.symbols.get(&key) {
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
        let known = &mut self.prices.lists[list.index()].summaries.symbols;
        known.extend(open.summaries);
        Ok(known[&key].clone())
    }

    /// Works out the summaries of `key` from those known so far, and returns whether any is new or
    /// cheaper. Only such a one is replaced, so no summary is ever written by way of itself.
    fn improve(
        &mut self,
        list: ListId,
        key @ (symbol, context): Key,
        open: &mut Open,
    ) -> Result<bool> {
        let (mut summaries, mut is_better) = (open.summaries[&key].to_vec(), false);
        self.parser.charge_stored(16 + 8 * summaries.len())?;
        let mut completion = |summary: Summary| {
            meter::spend(summaries.len());
            match summaries.iter_mut().find(|known| known.to == summary.to) {
                Some(known) if known.price <= summary.price => return,
                Some(known) => *known = summary,
                None => summaries.push(summary),
            }
            is_better = true;
        };
        let facts = &self.parser.symbols.table[symbol];
        if facts.is_nullable {
            completion(Summary { to: Some(context), price: 0, steps: None });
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
                        completion(Summary { to, price, steps: Some((writing, path)) });
                    }
                }
            }
        }
        open.summaries.insert(key, summaries.into());
        Ok(is_better)
    }

    /// The cheapest way to each context by one of `paths` and then `symbol`.
    fn extended(
        &mut self,
        list: ListId,
        paths: Vec<(Tracked, u64, Path)>,
        symbol: SymbolId,
        user: Key,
        open: &mut Open,
    ) -> Result<Vec<(Tracked, u64, Path)>> {
        let mut longer = Vec::<(Tracked, u64, Path)>::new();
        for (from, price, path) in paths {
            let onward: SmallVec<[_; 4]> = match from.map(|from| (symbol, from)) {
                None => smallvec![(None, self.of_symbol(list, symbol)?)],
                Some(key) => {
                    let known =
                        self.prices.lists[list.index()].summaries.symbols.get(&key).cloned();
                    let summaries = known.unwrap_or_else(|| open.get(key, user));
                    summaries.iter().map(|summary| (summary.to, summary.price)).collect()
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
    ) -> Result<SmallVec<[(Writing, u64, Tracked); 2]>> {
        meter::charge(12)?;
        let (writing, price) = match self.parser.lexicon.kind(lexeme).clone() {
            Kind::Text(_) => {
                let Some(start) = self.enter(context, lexeme)? else { return Ok(smallvec![]) };
                let (endings, blanks) = (self.endings(start)?, self.blanks_after(list, lexeme));
                let each = endings.iter().enumerate();
                let each = each.map(|(at, ending)| {
                    (Writing::Text(start, at), plus(ending.price, blanks), ending.context)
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
            Kind::Token(_) | Kind::Tokens(_)
                if context.line != Line::Ended && self.may_end(context)? =>
            {
                (Writing::Usual(lexeme), 1)
            }
            Kind::Token(_) | Kind::Tokens(_) | Kind::Tag(_) => return Ok(smallvec![]),
            Kind::Value(number) => {
                let (bytes, mut best) = (self.value_starts(context, lexeme)?, None);
                let schema = &self.parser.lexicon.embedded[number];
                if context.guards == GuardsId::default() && !bytes.is_empty() {
                    best = Some((Writing::Usual(lexeme), schema.whole_price()?));
                }
                for byte in bytes.into_iter().filter(|_| context.guards != GuardsId::default()) {
                    let Some(state) = schema.start()?.read(&[byte])? else { continue };
                    let price = plus(self.tokens_in(&[byte]), schema.price(&state)?);
                    if best.is_none_or(|best| price < best.1) {
                        best = Some((Writing::Value(number, byte), price));
                    }
                }
                let Some(best) = best else { return Ok(smallvec![]) };
                best
            }
        };
        Ok(smallvec![match self.separator_price_if_safe(lexeme, Context::default())? {
            Some(separator_price) => (writing, plus(price, separator_price), None),
            None => (writing, price, Some(Context::default())),
        }])
    }
}
