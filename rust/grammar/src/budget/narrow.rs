//! Leaves out of a mask the tokens after which the rest would cost too much.
//!
//! It follows the same splits and passages as a plain mask, and takes each one whole where even
//! its dearest token is affordable.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokensieve_vocab::{TokenId, allow, allows};

use super::Pricer;
use super::prices::{ListId, UNAFFORDABLE};
use crate::Result;
use crate::lex::{Kind, Starts};
use crate::mask::{Entry, Found, FrontId, Parts, Source, Way, walk, walk_value};
use crate::parse::{Point, SymbolId};
use crate::table::Id;

/// Where the tokens that end within a symbol come from, each with the price of the symbols after.
enum Share {
    Inside(Entry, u64),
    Passage(FrontId, SymbolId, u64),
}

impl Pricer<'_, '_> {
    /// Overwrites `mask` with the tokens that leave at most `allowance` to be written, and returns
    /// whether that may have left any out.
    pub(super) fn fill(&mut self, point: &Point, allowance: u64, mask: &mut [u32]) -> Result<bool> {
        let (mut parts, mut is_cut) = self.parts(point, allowance)?;
        let mut left = Vec::new();
        for &thread in &point.threads {
            let list = self.list(thread.blocks)?;
            left.push((thread, allowance.checked_sub(self.of_stack(list, thread.stack)?)));
        }
        let is_stale =
            self.masker.values(point, &mut parts, mask, |_, thread, index, value, mask| {
                match left.iter().find(|known| known.0 == thread).and_then(|known| known.1) {
                    Some(left) => is_cut |= index.fill_within(value, left as u32 + 1, mask)?,
                    None => {
                        mask.fill(0);
                        is_cut = true;
                    }
                }
                Ok(())
            })?;
        self.masker.cache.sets.write(&mut parts.sure, is_stale, mask);
        let specials = self.masker.parser.special_tokens(point)?;
        for token in parts.listed.into_iter().chain(parts.doubtful).chain(specials) {
            match allows(mask, token) {
                true => {}
                false => match self.fits_after(point, token, allowance)? {
                    Some(true) => allow(mask, token),
                    fits => is_cut |= fits.is_some(),
                },
            }
        }
        Ok(is_cut)
    }

    /// Returns whether [`Self::fill`] would allow `token`, which leaves no more than `allowance`.
    ///
    /// A token that stays inside a lexeme is priced as such, though another reading may be cheaper.
    pub fn admits(&mut self, point: &Point, token: TokenId, allowance: u64) -> Result<bool> {
        if !point.values.is_empty() {
            let mut mask = vec![0; self.masker.tables.vocab().words()];
            return Ok(point.threads.len() == 1
                || self.fill(point, allowance, &mut mask).map(|_| allows(&mask, token))?);
        }
        let (parts, is_cut) = self.parts(point, allowance)?;
        let sets = &self.masker.cache.sets;
        Ok(!is_cut
            || parts.doubtful.contains(&token)
            || parts.sure.iter().any(|&set| sets.get(set).contains(token)))
    }

    /// Whether the rest is affordable after `token`, if the parser takes it.
    fn fits_after(
        &mut self,
        point: &Point,
        token: TokenId,
        allowance: u64,
    ) -> Result<Option<bool>> {
        let (parser, vocab) = (&mut *self.masker.parser, self.masker.tables.vocab());
        let next = match vocab.is_text(token) {
            true => parser.read(point, vocab.bytes(token))?,
            false => parser.read_special(point, token)?,
        };
        next.map(|next| self.fits(&next, allowance)).transpose()
    }

    fn parts(&mut self, point: &Point, allowance: u64) -> Result<(Parts, bool)> {
        let (mut parts, mut is_cut) = (Parts::default(), false);
        for source in &self.masker.sources(point, true)? {
            match *source {
                Source::Inside { entry, found, thread } => {
                    let list = self.list(thread.blocks)?;
                    let left = allowance.checked_sub(self.of_stack(list, thread.stack)?);
                    let kept = self.inside(list, entry, left)?;
                    is_cut |= kept != found.sure;
                    self.masker.note(Found { sure: kept, ..found }, &mut parts);
                }
                Source::Beyond { blocks, .. } => {
                    let (list, mut met) = (self.list(blocks)?, Vec::new());
                    self.masker.descend(source, |_, place, found| {
                        met.push((place, found));
                        Ok(())
                    })?;
                    for ((front, symbol, below), found) in met {
                        let left = allowance.checked_sub(self.of_stack(list, below)?);
                        let kept = self.affordable(list, front, symbol, left)?.sure;
                        is_cut |= kept != found.sure;
                        self.masker.note(Found { sure: kept, ..found }, &mut parts);
                    }
                }
            }
        }
        Ok((parts, is_cut))
    }

    /// The tokens inside a lexeme that leave at most `left` of it.
    fn inside(
        &mut self,
        list: ListId,
        entry: Entry,
        left: Option<u64>,
    ) -> Result<crate::mask::SetId> {
        let levels = self.levels(list, entry)?;
        let affordable = levels.iter().rev().find(|level| Some(level.0) <= left);
        Ok(affordable.map(|level| level.1.sure).unwrap_or_default())
    }

    /// In increasing order, each price that a token inside the lexeme leaves, and all the tokens
    /// that leave no more.
    fn levels(
        &mut self,
        list: ListId,
        entry @ (group, lexeme, cursor): Entry,
    ) -> Result<Arc<[(u64, Found)]>> {
        if let Some(known) = self.prices.lists[list.index()].levels.get(&entry) {
            return Ok(known.clone());
        }
        let (group, tables) = (self.masker.cache.groups.key(group).clone(), self.masker.tables);
        let (lexicon, mut by_price) =
            (&mut self.masker.parser.lexicon, BTreeMap::<u64, Vec<_>>::new());
        match (cursor, lexicon.kind(lexeme)) {
            (Some(cursor), _) => {
                let mut by_ending = rustc_hash::FxHashMap::<_, Vec<_>>::default();
                walk(
                    lexicon.lexer(lexeme),
                    cursor,
                    Starts::NONE,
                    &group,
                    &[],
                    tables,
                    |piece, ending| {
                        by_ending
                            .entry(ending)
                            .or_default()
                            .extend((!piece.is_doubtful()).then(|| piece.token()));
                    },
                )?;
                for (ending, tokens) in by_ending {
                    let mut price = UNAFFORDABLE;
                    for cursor in self
                        .masker
                        .parser
                        .lexicon
                        .lexer(lexeme)
                        .after(ending.cursor, ending.unfinished)?
                    {
                        price = price.min(self.rest_of(list, lexeme, cursor)?);
                    }
                    by_price
                        .entry(price + ending.unfinished.missing() as u64)
                        .or_default()
                        .extend(tokens);
                }
            }
            (None, &Kind::Json(schema)) => {
                let schema = &lexicon.schemas[schema];
                walk_value(&schema.start, &group, tables.text(), |piece, end| {
                    let tokens = by_price.entry(schema.price(end)?).or_default();
                    tokens.extend((!piece.is_doubtful()).then(|| piece.token()));
                    Ok(())
                })?;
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
        Ok(self.prices.lists[list.index()].levels.entry(entry).or_insert(levels.into()).clone())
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
                shares.push(Share::Inside(entry, self.of_push(list, push)?));
                let mut front = passage.beyond;
                for (at, &symbol) in push.iter().enumerate() {
                    shares.push(Share::Passage(
                        front,
                        symbol,
                        self.of_push(list, &push[at + 1..])?,
                    ));
                    front = self.masker.pass(front, symbol)?.beyond;
                }
            }
        }
        self.masker.parser.fuel.spend(shares.len())?;
        Ok(shares)
    }

    /// The most that any token of `front` which ends within `symbol` leaves of it, if there is one.
    fn dearest(&mut self, list: ListId, front: FrontId, symbol: SymbolId) -> Result<Option<u64>> {
        if let Some(&known) = self.prices.lists[list.index()].dearest.get(&(front, symbol)) {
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
        self.prices.lists[list.index()].dearest.insert((front, symbol), dearest);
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
        if let Some(&known) = self.prices.lists[list.index()].affordable.get(&(front, symbol, left))
        {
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
        self.prices.lists[list.index()].affordable.insert((front, symbol, left), found);
        Ok(found)
    }
}
