//! Reads one lexeme off a group of token suffixes.

use rustc_hash::FxHashMap;
use tokensieve_json::Walked;
use tokensieve_limits::meter;
use tokensieve_regular::Origin;
use tokensieve_vocab::{TokenId, TokenSet, Utf8};

use super::exits::Exits;
use super::suffixes::{Group, Suffix, Suffixes};
use super::tables::GrammarTables;
use super::walk::{Known, walk};
use crate::Result;
use crate::complete::{Completer, TokenEnd};
use crate::lex::{Before, Cursor, Embedded, LexemeId, Lexer, Starts, Value};
use crate::parse::Column;

/// With more suffixes to read than this, a sieve finds those inside faster.
const SWEPT_SUFFIXES: usize = 2000;

/// How a lexeme divides a group.
#[derive(Default)]
pub(crate) struct Scan {
    /// The tokens that it holds to their end. Where else they could be divided does not matter.
    pub inside: TokenSet,
    pub dependent: Vec<TokenId>,
    /// What is left of the others, wherever it could end, each with the column there.
    pub exits: Vec<(Column, Group)>,
}

/// The part of a scan that needs only one lexer.
pub(crate) struct Reading {
    inside: TokenSet,
    dependent: Vec<TokenId>,
    /// The tokens that are inside only if the lexeme has a safe ending from where they end.
    by_end: FxHashMap<TokenEnd, Vec<TokenId>>,
    exits: Exits,
}

/// Reads `group` from `cursor`, keeping the exits whose rest starts within `follow`. A lexeme that
/// `is_live` has a safe ending from anywhere.
pub(crate) fn read(
    lexer: &mut Lexer,
    (cursor, is_live): (Cursor, bool),
    follow: Starts,
    group: &Group,
    tables: &GrammarTables,
) -> Result<Reading> {
    let origin = if is_live { sieved(lexer, cursor, group, tables)? } else { None };
    let swept = origin.map_or(Ok(None), |origin| tables.sweep(lexer, cursor, origin))?;
    let (mut inside, mut dependent) = (Vec::new(), Vec::new());
    let mut by_end = FxHashMap::<_, Vec<_>>::default();
    let mut known = Known::default();
    if let Some(tokens) = swept.as_deref() {
        // What leaves has to move the cursor, or else to follow it.
        let needed = lexer.slots_to(cursor, |next| next != cursor)?;
        let needed = if lexer.can_end(cursor) { needed | follow } else { needed };
        known = Known { tokens, needed: Some(needed) };
    }
    let exits = walk(lexer, cursor, follow, group, known, tables, |suffix, ending| {
        match (suffix.is_dependent(), is_live) {
            (true, _) => &mut dependent,
            (false, true) => &mut inside,
            (false, false) => by_end.entry(ending).or_default(),
        }
        .push(suffix.token());
    })?;
    let inside = swept.map_or_else(|| TokenSet::from_ids(inside), TokenSet::from_words);
    Ok(Reading { inside, dependent, by_end, exits })
}

/// Where a sieve is to start, if it knows what `cursor` may take of `group`, and that is much.
pub(crate) fn sieved(
    lexer: &mut Lexer,
    cursor: Cursor,
    group: &Group,
    tables: &GrammarTables,
) -> Result<Option<Origin>> {
    let Some(origin) = tables.origin(group) else { return Ok(None) };
    let live = lexer.next_slots(cursor)?;
    Ok((group.covers(live) && group.within(live).count() > SWEPT_SUFFIXES).then_some(origin))
}

impl Reading {
    /// Sorts the tokens by how they end, and keeps the exits that the lexeme's guards allow.
    pub fn finish(
        mut self,
        completer: &mut Completer,
        lexeme: LexemeId,
        text: &[u8],
    ) -> Result<Scan> {
        let mut safe = Vec::new();
        for (ending, tokens) in self.by_end {
            meter::charge(tokens.len())?;
            let is_safe = completer.after_token(lexeme, ending)?.is_some();
            if is_safe { &mut safe } else { &mut self.dependent }.extend(tokens);
        }
        if !safe.is_empty() {
            self.inside = TokenSet::from_ids(safe);
        }
        let exits = self.exits.into_groups(&mut completer.parser.lexicon, lexeme, text)?;
        Ok(Scan { inside: self.inside, dependent: self.dependent, exits })
    }
}

/// Like [`walk()`], from the start of a value.
pub(crate) fn walk_value(
    start: &Value,
    group: &Group,
    text: &[u8],
    stays: impl FnMut(Suffix),
) -> Result<Vec<Suffix>> {
    match start {
        Value::Json(start) => start.walk(|walker| {
            walk_each(group, text, stays, |bytes, ends| {
                let Walked::Until(taken) = walker.read(bytes)? else { return Ok(None) };
                ends.extend(walker.ends().filter(|&end| end < bytes.len()));
                Ok(Some(taken))
            })
        })?,
        Value::Sql(start) => {
            walk_each(group, text, stays, |bytes, ends| Ok(start.walk(bytes, ends)?))
        }
    }
}

/// `read` says how many bytes of a suffix are taken, unless it stays, and adds where it may end.
fn walk_each(
    group: &Group,
    text: &[u8],
    mut stays: impl FnMut(Suffix),
    mut read: impl FnMut(&[u8], &mut Vec<usize>) -> Result<Option<usize>>,
) -> Result<Vec<Suffix>> {
    let (mut exits, mut ends) = (Vec::new(), Vec::new());
    for (_, mut bucket) in group.buckets() {
        while let Some(&suffix) = bucket.split_off_first() {
            ends.clear();
            let Some(taken) = read(suffix.bytes(text), &mut ends)? else {
                stays(suffix);
                continue;
            };
            exits.extend(ends.iter().map(|end| suffix.from(suffix.at as usize + end, text)));
            if ends.is_empty() && taken < suffix.len() {
                bucket = suffix.skip_alike(taken + 1, bucket);
            }
        }
    }
    Ok(exits)
}

/// Reads a value of `schema` off `group`. If it `is_live`, what follows the value can be written.
pub(crate) fn scan_value(
    schema: &Embedded,
    is_live: bool,
    group: &Group,
    tables: &GrammarTables,
) -> Result<Scan> {
    let (mut inside, mut dependent) = (Vec::new(), Vec::new());
    let ends = walk_value(&schema.start()?, group, tables.text(), |suffix| {
        if is_live && !suffix.is_dependent() { &mut inside } else { &mut dependent }
            .push(suffix.token());
    })?;
    let group = |ends| Group::new(Suffixes::new(ends), Utf8::default(), Before::default());
    let exits = Vec::from_iter((!ends.is_empty()).then(|| (Column::default(), group(ends))));
    Ok(Scan { inside: TokenSet::from_ids(inside), dependent, exits })
}
