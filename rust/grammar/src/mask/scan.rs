//! Reads one lexeme off a group of token suffixes. This is the only work that touches tokens.

use rustc_hash::FxHashMap;
use tokensieve_json::Walked;
use tokensieve_limits::meter;
use tokensieve_regular::Origin;
use tokensieve_vocab::{TokenId, TokenSet, Utf8, allows};

use super::exits::{End, Exits};
use super::suffixes::{Group, HEAD_BYTES, Next, Suffix, Suffixes};
use super::tables::GrammarTables;
use super::transitions::{Row, Transitions};
use crate::Result;
use crate::complete::{Completer, TokenEnd};
use crate::lex::{Before, Cursor, Embedded, LexemeId, Lexer, Starts, Value, slot_of};
use crate::parse::Column;

/// With more suffixes to read than this, a sieve finds those inside faster.
const SWEPT_SUFFIXES: usize = 2000;
/// With no more than this, reading each is faster than asking which may start.
const FEW_SUFFIXES: usize = 32;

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
    let mut swept = None;
    if let Some(origin) = tables.origin(group).filter(|_| is_live) {
        let live = lexer.next_slots(cursor)?;
        if group.covers(live) && group.within(live).len() > SWEPT_SUFFIXES {
            swept = tables.sweep(lexer, cursor, origin)?;
        }
    }
    let (mut inside, mut dependent) = (Vec::new(), Vec::new());
    let mut by_end = FxHashMap::<_, Vec<_>>::default();
    let known = swept.as_deref().unwrap_or_default();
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

/// Shows `stays` each suffix that stays inside, and returns the exits of the others. It skips the
/// tokens of the mask `known`.
#[inline]
pub(crate) fn walk(
    lexer: &mut Lexer,
    start: Cursor,
    follow: Starts,
    group: &Group,
    known: &[u32],
    tables: &GrammarTables,
    mut stays: impl FnMut(Suffix, TokenEnd),
) -> Result<Exits> {
    let (text, tab_width, mut exits) = (tables.text(), lexer.tab_width, Exits::default());
    let push =
        |column: Column, char: char| tab_width.map_or(column, |it| column.push(char.into(), it));
    if let Some(rest) = lexer.rest(start).filter(|&rest| rest != " ") {
        return walk_literal(rest.as_bytes(), start, follow, group, text, stays);
    }
    let live =
        if group.suffixes.len() > FEW_SUFFIXES { lexer.next_slots(start)? } else { Starts::ALL };
    let group = &group.within(live);
    let few = tables.few_outside(known, group);
    let mut buckets = Vec::from_iter(few.as_deref());
    for (slot, bucket) in group.buckets().filter(|_| few.is_none()) {
        if slot != b' ' || tables.origin(group) != Some(Origin::Start) {
            buckets.push(bucket);
        } else if let Some(cursor) = lexer.step(start, ' ')? {
            // Of these, the many that die after the space are a group that all grammars share.
            let (rests, live) = (tables.after_space(), lexer.next_slots(cursor)?);
            let (alone, longer) = bucket.split_at(bucket.len() - rests.len());
            buckets.push(alone);
            buckets.extend(rests.within(live).ranges().map(|(_, range)| &longer[range]));
            if lexer.can_end(cursor) {
                let end = End { cursor, last: ' ', column: push(Column::default(), ' ') };
                exits.share(end, rests.within(follow & !live));
            }
        }
    }
    let mut table = Transitions::new(lexer);
    let (start, mut ends) = (table.row(start), Vec::<(usize, Row, char, Column)>::new());
    for mut bucket in buckets {
        let mut work = bucket.len();
        while let Some((&suffix, later)) = bucket.split_first() {
            if allows(known, suffix.token()) {
                bucket = later;
                continue;
            }
            let (mut chars, mut row) = (suffix.chars(group.lead, text), start);
            let (mut last, mut column, mut after) = ('\0', Column::default(), later);
            ends.clear();
            let unfinished = loop {
                match chars.next() {
                    Next::End => break Some(Utf8::default()),
                    Next::Unfinished(partial) => {
                        let can_finish = table.lexer.takes_any(table.cursor(row), partial)?;
                        break can_finish.then_some(partial);
                    }
                    Next::Char(char) => {
                        let read = chars.at - suffix.at as usize;
                        let Some(next) = table.step(row, char)? else {
                            after = suffix.skip_alike(read, later);
                            break None;
                        };
                        (row, last, column) = (next, char, push(column, char));
                        if row.can_end() && chars.peek().is_some_and(|next| follow.has(next)) {
                            ends.push((read, row, last, column));
                        }
                    }
                }
            };
            work += chars.at - suffix.at as usize;
            if let Some(unfinished) = unfinished {
                stays(suffix, TokenEnd { cursor: table.cursor(row), last, unfinished });
            } else {
                let alike = &bucket[..bucket.len() - after.len()];
                for &(read, row, last, column) in &ends {
                    exits.add(End { cursor: table.cursor(row), last, column }, alike, read, text);
                }
            }
            bucket = after;
        }
        meter::charge(work / 3)?;
    }
    Ok(exits)
}

/// [`walk`] for a literal with this `rest`, which finds the few suffixes that fit by their order.
fn walk_literal(
    rest: &[u8],
    start: Cursor,
    follow: Starts,
    group: &Group,
    text: &[u8],
    mut stays: impl FnMut(Suffix, TokenEnd),
) -> Result<Exits> {
    let (mut exits, Some(&last)) = (Exits::default(), rest.last()) else {
        return Ok(Exits::default());
    };
    let end =
        End { cursor: start.skipping(rest.len()), last: last.into(), column: Column::default() };
    let mut read = |suffix: Suffix| {
        let bytes = suffix.bytes(text);
        meter::spend(2 + bytes.len() / 8);
        if rest.starts_with(bytes) {
            let (cursor, last) = (start.skipping(bytes.len()), rest[bytes.len() - 1].into());
            stays(suffix, TokenEnd { cursor, last, unfinished: Utf8::default() });
        } else if bytes.starts_with(rest) && follow.has(slot_of(bytes[rest.len()])) {
            exits.add(end, &[suffix], rest.len(), text);
        }
    };
    let mut alike = group.bucket(slot_of(rest[0]));
    for depth in 0..HEAD_BYTES.min(rest.len() + 1) {
        // A zero is padding, or else a NUL.
        let short = Suffix::split_off_run(&mut alike, depth, 0).iter().copied();
        short.filter(|suffix| suffix.len() == depth || depth == rest.len()).for_each(&mut read);
        if let Some(&byte) = rest.get(depth) {
            alike = Suffix::split_off_run(&mut alike, depth, byte);
        }
    }
    if rest.len() >= HEAD_BYTES {
        alike.iter().copied().for_each(&mut read);
    }
    while let Some(first) = alike.first().filter(|_| rest.len() < HEAD_BYTES)
        && let Some(next) = (first.byte(rest.len())..=u8::MAX).find(|&it| follow.has(slot_of(it)))
    {
        exits.add(end, Suffix::split_off_run(&mut alike, rest.len(), next), rest.len(), text);
        meter::spend(8);
    }
    meter::charge(16)?;
    Ok(exits)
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

/// Like [`walk`], from the start of a value.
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
