//! Leaves out of a mask the tokens after which the rest would cost too much.
//!
//! It follows the same splits and passages as a plain mask, and takes each one whole where even
//! its dearest token is affordable.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, allow, allows};

use crate::Result;
use crate::compile::plus;
use crate::complete::{Ending, ListId};
use crate::lex::{Kind, Starts};
use crate::mask::{Entry, Found, FrontId, Masker, Parts, SetId, Source, Way, walk, walk_value};
use crate::parse::{Point, SymbolId};
use crate::table::distinct;

/// In increasing order, prices with the tokens that leave no more to be written.
type Levels = Arc<[(u64, Found)]>;

pub(crate) struct Pricer<'p, 'm> {
    pub masker: Masker<'m>,
    pub memos: &'p mut Memos,
}

/// What has been learned about the prices of a cache's tokens.
#[derive(Default)]
pub(crate) struct Memos {
    /// Whether a mask was made by reading every token. That finds more than the cache's prices do.
    has_read_all: bool,
    levels: FxHashMap<(ListId, Entry), Levels>,
    dearest: FxHashMap<(ListId, FrontId, SymbolId), u64>,
    affordable: FxHashMap<(ListId, FrontId, SymbolId, u64), Found>,
}

impl Memos {
    /// Forgets all that refers to the cache.
    pub fn clear(&mut self) {
        *self = Self { has_read_all: self.has_read_all, ..Self::default() };
    }
}

/// Where the tokens that end within a symbol come from, each with the price of the symbols after.
enum Share {
    Inside(Entry, u64),
    Passage(FrontId, SymbolId, u64),
}

impl Pricer<'_, '_> {
    /// Overwrites `mask` with the tokens that leave at most `allowance` to be written, and returns
    /// whether that left any out.
    pub fn fill(&mut self, point: &Point, allowance: u64, mask: &mut [u32]) -> Result<bool> {
        let (mut parts, mut is_cut) = (Parts::default(), false);
        let divided = meter::rationed(self.masker.ration(), || {
            self.divide(point, allowance, &mut parts, &mut is_cut)
        });
        self.memos.has_read_all |= divided != Ok(true);
        is_cut &= divided == Ok(true);
        let is_exact = divided != Ok(true) && point.values.is_empty();
        self.masker.or_doubt_all(divided, &mut parts)?;
        let is_stale =
            self.masker.values(point, &mut parts, mask, |masker, thread, index, value, mask| {
                match allowance.checked_sub(masker.completer.after_value(point, thread)?) {
                    Some(left) => is_cut |= index.fill_within(value, left as u32 + 1, mask)?,
                    None => {
                        mask.fill(0);
                        is_cut = true;
                    }
                }
                Ok(())
            })?;
        self.masker.cache.sets.write(&mut parts.sure, is_stale, mask);
        for token in
            distinct(parts.listed).into_iter().chain(self.masker.completer.special_tokens(point)?)
        {
            match allows(mask, token) || self.fits_after(point, token, allowance)? {
                true => allow(mask, token),
                false => is_cut = true,
            }
        }
        self.masker.confirm(point, parts.doubtful, mask, |completer, next| {
            let fits = completer.fits(next, allowance)?;
            is_cut = is_cut || !fits && completer.is_live(next)?;
            Ok(fits)
        })?;
        if !is_cut || is_exact {
            return Ok(is_cut);
        }
        // What one thread cannot afford, another may have allowed.
        let mut whole = vec![0; mask.len()];
        let filled = meter::rationed(self.masker.ration(), || self.masker.fill(point, &mut whole));
        Ok(filled.is_err() || whole != mask)
    }

    /// Returns whether [`Self::fill`] would allow `token`, which leaves no more than `allowance`.
    ///
    /// A token that stays inside a lexeme is priced as such, though another reading may be cheaper.
    pub fn admits(&mut self, point: &Point, token: TokenId, allowance: u64) -> Result<bool> {
        if self.memos.has_read_all {
            return Ok(true);
        } else if !point.values.is_empty() {
            let mut mask = vec![0; self.masker.tables.vocab().words()];
            return Ok(point.threads.len() == 1
                || self.fill(point, allowance, &mut mask).map(|_| allows(&mask, token))?);
        }
        let (mut parts, mut is_cut) = (Parts::default(), false);
        let divided = meter::rationed(self.masker.ration(), || {
            self.divide(point, allowance, &mut parts, &mut is_cut)
        });
        let sets = &self.masker.cache.sets;
        Ok(!is_cut
            || divided != Ok(true)
            || parts.sure.iter().chain(&parts.doubtful).any(|&set| sets.get(set).contains(token)))
    }

    /// Returns whether `token` may come next, and leaves no more than `allowance`.
    fn fits_after(&mut self, point: &Point, token: TokenId, allowance: u64) -> Result<bool> {
        let (completer, vocab) = (&mut *self.masker.completer, self.masker.tables.vocab());
        let next = match vocab.is_text(token) {
            true => completer.parser.read(point, vocab.bytes(token))?,
            false => completer.parser.read_special(point, token)?,
        };
        next.map_or(Ok(false), |next| completer.fits(&next, allowance))
    }

    /// Adds to `parts` the tokens that the cache finds affordable, and returns whether it could.
    fn divide(
        &mut self,
        point: &Point,
        allowance: u64,
        parts: &mut Parts,
        is_cut: &mut bool,
    ) -> Result<bool> {
        let Some(sources) = self.masker.sources(point, true)? else { return Ok(false) };
        for source in &sources {
            match *source {
                Source::Inside { entry, found, thread } => {
                    let list = self.masker.completer.list(thread.blocks)?;
                    let left =
                        allowance.checked_sub(self.masker.completer.of_stack(list, thread.stack)?);
                    let kept = self.inside(list, entry, left)?;
                    *is_cut |= kept != found.sure;
                    self.masker.note(Found { sure: kept, ..found }, parts);
                }
                Source::Beyond { blocks, .. } => {
                    let (list, mut met) = (self.masker.completer.list(blocks)?, Vec::new());
                    self.masker.descend(source, |_, place, found| {
                        met.push((place, found));
                        Ok(())
                    })?;
                    for ((front, symbol, below), found) in met {
                        let left =
                            allowance.checked_sub(self.masker.completer.of_stack(list, below)?);
                        let kept = self.affordable(list, front, symbol, left)?.sure;
                        *is_cut |= kept != found.sure;
                        self.masker.note(Found { sure: kept, ..found }, parts);
                    }
                }
            }
        }
        Ok(true)
    }

    /// The tokens inside a lexeme that leave at most `left` of it.
    fn inside(&mut self, list: ListId, entry: Entry, left: Option<u64>) -> Result<SetId> {
        let levels = self.levels(list, entry)?;
        let affordable = levels.iter().rev().find(|level| Some(level.0) <= left);
        Ok(affordable.map(|level| level.1.sure).unwrap_or_default())
    }

    /// In increasing order, each price that a token inside the lexeme leaves, and all the tokens
    /// that leave no more.
    fn levels(&mut self, list: ListId, entry @ (group, lexeme, cursor): Entry) -> Result<Levels> {
        if let Some(known) = self.memos.levels.get(&(list, entry)) {
            return Ok(known.clone());
        }
        let (group, tables) = (self.masker.cache.groups.key(group).clone(), self.masker.tables);
        let (completer, mut by_price) =
            (&mut *self.masker.completer, BTreeMap::<u64, Vec<_>>::new());
        match (cursor, completer.parser.lexicon.kind(lexeme)) {
            (Some(cursor), _) => {
                let (is_free, mut by_ending) =
                    (completer.is_free(lexeme)?, FxHashMap::<_, Vec<_>>::default());
                let lexer = completer.parser.lexicon.lexer(lexeme);
                walk(lexer, cursor, Starts::NONE, &group, &[], tables, |piece, ending| {
                    // The price of a free lexeme does not depend on its last character.
                    let ending = if is_free { Ending { last: ' ', ..ending } } else { ending };
                    by_ending
                        .entry(ending)
                        .or_default()
                        .extend((!piece.is_doubtful()).then(|| piece.token()));
                })?;
                for (ending, tokens) in by_ending {
                    meter::charge(tokens.len())?;
                    if let Some(price) = completer.after_ending(lexeme, ending)? {
                        by_price
                            .entry(plus(price, completer.blanks_after(list, lexeme)))
                            .or_default()
                            .extend(tokens);
                    }
                }
            }
            (None, &Kind::Json(schema)) => {
                if let Some(excess) = completer.after_whole_value(lexeme)? {
                    let schema = &completer.parser.lexicon.schemas[schema];
                    walk_value(&schema.start, &group, tables.text(), |piece, end| {
                        let tokens = by_price.entry(plus(schema.price(end)?, excess)).or_default();
                        tokens.extend((!piece.is_doubtful()).then(|| piece.token()));
                        Ok(())
                    })?;
                }
            }
            (None, _) => {}
        }
        let (sets, mut levels) = (&mut self.masker.cache.sets, Vec::<(u64, Found)>::new());
        for (price, tokens) in by_price {
            let level = Found { sure: sets.of(tokens), ..Found::default() };
            levels.push((
                price,
                sets.join(&[level, levels.last().map(|last| last.1).unwrap_or_default()]),
            ));
        }
        Ok(self.memos.levels.entry((list, entry)).or_insert(levels.into()).clone())
    }

    fn shares(&mut self, list: ListId, front: FrontId, symbol: SymbolId) -> Result<Vec<Share>> {
        let cache = &self.masker.cache;
        let group = match cache.fronts.key(front)[..] {
            [group] => group,
            ref groups => {
                return Ok(groups
                    .iter()
                    .map(|&g| Share::Passage(cache.groups[g], symbol, 0))
                    .collect());
            }
        };
        let mut shares = Vec::new();
        for Way { entry, passage, pushes } in self.masker.ways(group, symbol)? {
            for push in pushes.iter() {
                shares.push(Share::Inside(entry, self.masker.completer.of_push(list, push)?));
                let mut front = passage.beyond;
                for (at, &symbol) in push.iter().enumerate() {
                    shares.push(Share::Passage(
                        front,
                        symbol,
                        self.masker.completer.of_push(list, &push[at + 1..])?,
                    ));
                    front = self.masker.pass(front, symbol)?.beyond;
                }
            }
        }
        meter::charge(6 * shares.len())?;
        Ok(shares)
    }

    /// The most that any token of `front` which ends within `symbol` leaves of it, if there is one.
    fn dearest(&mut self, list: ListId, front: FrontId, symbol: SymbolId) -> Result<Option<u64>> {
        if let Some(&known) = self.memos.dearest.get(&(list, front, symbol)) {
            return Ok(Some(known));
        }
        if self.masker.pass(front, symbol)?.found.sure == Default::default() {
            return Ok(None);
        }
        let mut dearest = 0;
        for share in self.shares(list, front, symbol)? {
            let (within, after) = match share {
                Share::Inside(entry, after) => {
                    (self.levels(list, entry)?.last().map(|level| level.0), after)
                }
                Share::Passage(front, symbol, after) => {
                    (tokensieve_limits::deep(|| self.dearest(list, front, symbol))?, after)
                }
            };
            dearest = dearest.max(within.map_or(0, |within| within.saturating_add(after)));
        }
        self.memos.dearest.insert((list, front, symbol), dearest);
        Ok(Some(dearest))
    }

    /// The tokens of `front` that end within `symbol` and leave at most `left` of it.
    fn affordable(
        &mut self,
        list: ListId,
        front: FrontId,
        symbol: SymbolId,
        left: Option<u64>,
    ) -> Result<Found> {
        let Some(left) = left else { return Ok(Found::default()) };
        if self.dearest(list, front, symbol)? <= Some(left) {
            return Ok(self.masker.pass(front, symbol)?.found);
        }
        if let Some(&known) = self.memos.affordable.get(&(list, front, symbol, left)) {
            return Ok(known);
        }
        let mut found = Vec::new();
        for share in self.shares(list, front, symbol)? {
            found.push(match share {
                Share::Inside(entry, after) => Found {
                    sure: self.inside(list, entry, left.checked_sub(after))?,
                    ..Found::default()
                },
                Share::Passage(front, symbol, after) => tokensieve_limits::deep(|| {
                    self.affordable(list, front, symbol, left.checked_sub(after))
                })?,
            });
        }
        let found = self.masker.cache.sets.join(&found);
        self.memos.affordable.insert((list, front, symbol, left), found);
        Ok(found)
    }
}
