//! Leaves out of a mask the tokens after which the rest would cost too much.
//!
//! It visits the same sites as a plain mask, and takes each one's tokens whole where even the
//! dearest of them is affordable.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_limits::{deep, meter};
use tokensieve_vocab::{TokenId, TokenSet, Utf8, allow, allows};

use crate::Result;
use crate::compile::{NEVER, plus};
use crate::complete::{ListId, TokenEnd};
use crate::lex::{Kind, Starts};
use crate::mask::{
    GroupSetId, Known, Masker, Parts, ScanKey, SetId, Shift, Site, sieved, walk, walk_value,
};
use crate::parse::{Point, SymbolId};
use crate::table::distinct;

/// In increasing order, prices with the tokens that leave no more to be written.
type Levels = Arc<[(u64, SetId)]>;

pub(crate) struct Pricer<'p, 'm> {
    pub masker: Masker<'m>,
    pub memos: &'p mut Memos,
}

/// What has been learned about the prices of a cache's tokens.
#[derive(Default)]
pub(crate) struct Memos {
    /// Whether a mask was made by reading every token. That finds more than the cache's prices do.
    has_read_all: bool,
    levels: FxHashMap<(ListId, ScanKey), Levels>,
    dearest: FxHashMap<(ListId, GroupSetId, SymbolId), u64>,
    affordable: FxHashMap<(ListId, GroupSetId, SymbolId, u64), SetId>,
}

impl Pricer<'_, '_> {
    /// Overwrites `mask` with the tokens that leave at most `allowance` to be written, and returns
    /// whether that left any out.
    pub fn fill(&mut self, point: &Point, allowance: u64, mask: &mut [u32]) -> Result<bool> {
        let mut parts = Parts::default();
        let looked_up = self.look_up(point, allowance, &mut parts)?;
        self.memos.has_read_all |= looked_up.is_none();
        let mut is_cut = looked_up == Some(true);
        let is_exact = looked_up.is_none() && point.values.is_empty();
        let is_stale =
            self.masker.values(point, &mut parts, mask, |masker, thread, value, mask| {
                match allowance.checked_sub(masker.completer.after_value(point, thread)?) {
                    Some(left) => is_cut |= value.fill_within(left as u32 + 1, mask)?,
                    None => {
                        mask.fill(0);
                        is_cut = true;
                    }
                }
                Ok(())
            })?;
        self.masker.cache.sets.write(&mut parts.accepted, is_stale, mask);
        for token in
            distinct(parts.listed).into_iter().chain(self.masker.completer.special_tokens(point)?)
        {
            match allows(mask, token) || self.fits_after(point, token, allowance)? {
                true => allow(mask, token),
                false => is_cut = true,
            }
        }
        is_cut |= self
            .masker
            .completer
            .allow_sets(point, mask, |completer, next| completer.fits(next, allowance))?;
        self.masker.confirm(point, parts.dependent, mask, |completer, next| {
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
        let mut parts = Parts::default();
        if self.memos.has_read_all || self.look_up(point, allowance, &mut parts)? != Some(true) {
            return Ok(true);
        }
        let sets = &self.masker.cache.sets;
        if parts.accepted.iter().chain(&parts.dependent).any(|&set| sets.get(set).contains(token)) {
            return Ok(true);
        }
        let mut mask = vec![0; self.masker.tables.vocab().words()];
        self.fill(point, allowance, &mut mask).map(|_| allows(&mask, token))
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

    /// Adds to `parts` the tokens that the cache finds affordable. Unless it gave up, returns
    /// whether it left any out.
    fn look_up(
        &mut self,
        point: &Point,
        allowance: u64,
        parts: &mut Parts,
    ) -> Result<Option<bool>> {
        let mut is_cut = false;
        let is_done =
            self.masker.look_up(point, true, parts, |masker, site, below, accepted| {
                let list = masker.completer.list(below.1)?;
                let left = allowance.checked_sub(masker.completer.of_stack(list, below.0)?);
                let kept = self.memos.affordable(masker, list, site, left)?;
                is_cut |= kept != accepted;
                Ok(kept)
            })?;
        Ok(is_done.then_some(is_cut))
    }
}

impl Memos {
    /// Forgets all that refers to the cache.
    pub fn clear(&mut self) {
        *self = Self { has_read_all: self.has_read_all, ..Self::default() };
    }

    /// The tokens that end at `site` and leave at most `left` of its text to be written.
    fn affordable(
        &mut self,
        masker: &mut Masker,
        list: ListId,
        site: Site,
        left: Option<u64>,
    ) -> Result<SetId> {
        let Some(left) = left else { return Ok(SetId::default()) };
        let (groups, symbol) = match site {
            Site::Symbol(groups, symbol) => (groups, symbol),
            Site::Lexeme(key) if masker.completer.ceiling(list, key.1)? <= left => {
                return Ok(masker.scan(key)?.outcome.found.accepted);
            }
            Site::Lexeme(key) => {
                let levels = self.levels(masker, list, key)?;
                let affordable = levels.iter().rev().find(|level| level.0 <= left);
                return Ok(affordable.map(|level| level.1).unwrap_or_default());
            }
        };
        if self.dearest(masker, list, site)? <= Some(left) {
            return Ok(masker.through(groups, symbol)?.found.accepted);
        }
        if let Some(&known) = self.affordable.get(&(list, groups, symbol, left)) {
            return Ok(known);
        }
        let mut sets = Vec::new();
        for (inner, after) in sites_within(masker, list, groups, symbol)? {
            sets.push(deep(|| self.affordable(masker, list, inner, left.checked_sub(after)))?);
        }
        let set = masker.cache.sets.union(sets);
        self.affordable.insert((list, groups, symbol, left), set);
        Ok(set)
    }

    /// At least what any token which ends at `site` leaves of its text. None only if there is none.
    fn dearest(&mut self, masker: &mut Masker, list: ListId, site: Site) -> Result<Option<u64>> {
        let (groups, symbol) = match site {
            Site::Symbol(groups, symbol) => (groups, symbol),
            Site::Lexeme(key) => {
                return Ok(match masker.completer.ceiling(list, key.1)? {
                    NEVER => self.levels(masker, list, key)?.last().map(|level| level.0),
                    most => Some(most),
                });
            }
        };
        if let Some(&known) = self.dearest.get(&(list, groups, symbol)) {
            return Ok(Some(known));
        }
        if masker.through(groups, symbol)?.found.accepted == SetId::default() {
            return Ok(None);
        }
        let mut dearest = 0;
        for (inner, after) in sites_within(masker, list, groups, symbol)? {
            let within = deep(|| self.dearest(masker, list, inner))?;
            dearest = dearest.max(within.map_or(0, |within| within.saturating_add(after)));
        }
        self.dearest.insert((list, groups, symbol), dearest);
        Ok(Some(dearest))
    }

    fn levels(&mut self, masker: &mut Masker, list: ListId, key: ScanKey) -> Result<Levels> {
        if let Some(known) = self.levels.get(&(list, key)) {
            return Ok(known.clone());
        }
        let (mut levels, mut cheaper) = (Vec::new(), SetId::default());
        for (price, tokens) in tokens_by_price(masker, list, key)? {
            let level = Vec::from_iter(tokens.into_iter().map(|set| masker.cache.sets.add(set)));
            cheaper = masker.cache.sets.union(level.into_iter().chain([cheaper]));
            levels.push((price, cheaper));
        }
        Ok(self.levels.entry((list, key)).or_insert(levels.into()).clone())
    }
}

/// The accepted tokens that stay inside a lexeme, by the price of what they leave of it.
fn tokens_by_price(
    Masker { completer, cache, tables }: &mut Masker,
    list: ListId,
    (group, lexeme, cursor): ScanKey,
) -> Result<BTreeMap<u64, Vec<TokenSet>>> {
    let group = cache.groups.key(group);
    let (mut sets, mut lists) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    if let Some(cursor) = cursor {
        let (is_alike, blanks) =
            (completer.always_ends_safely(lexeme)?, completer.blanks_after(list, lexeme));
        let lexer = completer.parser.lexicon.lexer(lexeme);
        let mut common = match sieved(lexer, cursor, group, tables)? {
            Some(origin) => lexer.common_ends(cursor, &tables.sieve, origin)?,
            None => Vec::new(),
        };
        // The last character bears on the price only where the lexeme may end, and not safely.
        common.retain(|end| is_alike || !lexer.can_end(end.0) && lexer.margin.is_none());
        let mut known = vec![0; if common.is_empty() { 0 } else { tables.vocab().words() }];
        common.iter().for_each(|end| end.1.add_to(&mut known));
        let (known, mut by_end) = (Known { tokens: &known, needed: None }, FxHashMap::default());
        walk(lexer, cursor, Starts::NONE, group, known, tables, |suffix, end| {
            let end = if is_alike { TokenEnd { last: ' ', ..end } } else { end };
            let tokens: &mut Vec<_> = by_end.entry(end).or_default();
            tokens.extend((!suffix.is_dependent()).then(|| suffix.token()));
        })?;
        for (cursor, tokens) in common {
            let end = TokenEnd { cursor, last: ' ', unfinished: Utf8::default() };
            if let Some(price) = completer.after_token(lexeme, end)? {
                sets.entry(plus(price, blanks)).or_default().push(tokens);
            }
        }
        for (end, tokens) in by_end {
            meter::charge(tokens.len())?;
            if let Some(price) = completer.after_token(lexeme, end)? {
                lists.entry(plus(price, blanks)).or_default().extend(tokens);
            }
        }
    } else if let Kind::Value(schema) = *completer.parser.lexicon.kind(lexeme)
        && let Some(separator) = completer.after_whole_value(lexeme)?
    {
        let schema = &completer.parser.lexicon.embedded[schema];
        let (start, mut by_text) = (schema.start()?, FxHashMap::<_, Vec<_>>::default());
        walk_value(&start, group, tables.text(), |suffix| {
            let tokens = by_text.entry(without_layout(suffix.bytes(tables.text()))).or_default();
            tokens.extend((!suffix.is_dependent()).then(|| suffix.token()));
        })?;
        for (text, tokens) in by_text {
            if let Some(end) = start.read(text)? {
                lists.entry(plus(schema.price(&end)?, separator)).or_default().extend(tokens);
            }
        }
    }
    for (price, tokens) in lists {
        sets.entry(price).or_default().push(TokenSet::from_ids(tokens));
    }
    Ok(sets)
}

/// The start of a JSON value, less whitespace that makes no difference to how it can be finished.
fn without_layout(text: &[u8]) -> &[u8] {
    match text.trim_ascii() {
        opener @ (b"{" | b"[") => opener,
        _ => text.trim_ascii_start(),
    }
}

/// The sites that make up `symbol` for `groups`, each with the price of the rest of `symbol`.
fn sites_within(
    masker: &mut Masker,
    list: ListId,
    groups: GroupSetId,
    symbol: SymbolId,
) -> Result<Vec<(Site, u64)>> {
    let members = masker.cache.group_sets.key(groups);
    let [group] = members[..] else {
        let alone = |&group| (Site::Symbol(masker.cache.groups[group], symbol), 0);
        return Ok(members.iter().map(alone).collect());
    };
    let mut sites = Vec::new();
    for Shift { key, outcome, terminal } in masker.shifts(group, symbol)? {
        for push in masker.completer.parser.moves(symbol, terminal)?.iter() {
            sites.push((Site::Lexeme(key), masker.completer.of_push(list, push)?));
            let mut groups = outcome.leftover;
            for (at, &symbol) in push.iter().enumerate() {
                if groups == GroupSetId::default() {
                    break;
                }
                let after = masker.completer.of_push(list, &push[at + 1..])?;
                sites.push((Site::Symbol(groups, symbol), after));
                groups = masker.through(groups, symbol)?.leftover;
            }
        }
    }
    meter::charge(6 * sites.len())?;
    Ok(sites)
}
