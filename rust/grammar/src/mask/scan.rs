//! Reads one lexeme off a group of token suffixes. This is the only work that touches tokens.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tokensieve_json::Walked;
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenSet, Utf8, allows};

use super::filter::guarded;
use super::suffixes::{Group, HEAD_BYTES, Next, Suffix, Suffixes};
use super::tables::GrammarTables;
use super::transitions::Transitions;
use crate::Result;
use crate::complete::{Completer, TokenEnd};
use crate::lex::{Before, Cursor, Embedded, LexemeId, Lexer, Starts, Value, only_char, slot_of};
use crate::parse::Column;

/// With more suffixes to read than this, a sieve finds those inside faster.
const SWEPT_SUFFIXES: usize = 2000;
/// With no more than this, reading each is faster than asking which may start.
const FEW_SUFFIXES: usize = 32;
/// Among more than this, a search costs more than asking which character to search for.
const MANY_SUFFIXES: usize = 4000;

/// How a lexeme divides a group.
#[derive(Default)]
pub(crate) struct Scan {
    /// The tokens that it holds to their end. Where else they could be divided does not matter.
    pub inside: TokenSet,
    pub dependent: Vec<TokenId>,
    /// What is left of the others, wherever it could end: by the column and what precedes it.
    pub exits: Vec<(Column, Before, Suffixes)>,
}

/// A place where a suffix may leave a lexeme, before its guards are consulted.
pub(crate) struct Exit {
    suffix: Suffix,
    last: char,
    cursor: Cursor,
    column: Column,
}

/// The part of a scan that needs only one lexer.
pub(crate) struct Reading {
    inside: TokenSet,
    dependent: Vec<TokenId>,
    /// The tokens that are inside only if the lexeme has a safe ending from where they end.
    by_end: FxHashMap<TokenEnd, Vec<TokenId>>,
    exits: Vec<Exit>,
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
    let is_large = is_live
        && tables.is_whole(group)
        && group.share(lexer.next_slots(cursor)?) > Some(SWEPT_SUFFIXES);
    let swept = if is_large { tables.sweep(lexer, cursor)? } else { None };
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
) -> Result<Vec<Exit>> {
    let (text, tab_width, mut exits) = (tables.text(), lexer.tab_width, Vec::new());
    if let Some(rest) = lexer.rest(start) {
        return walk_literal(rest.as_bytes(), start, follow, group, text, stays);
    }
    let live =
        if group.suffixes.len() > FEW_SUFFIXES { lexer.next_slots(start)? } else { Starts::ALL };
    let mut table = Transitions::new(lexer);
    let start = table.row(start);
    let few = tables.few_whole_outside(known, group.slots & live);
    let all = group.buckets().filter(|bucket| few.is_none() && live.has(bucket.0));
    for mut bucket in all.map(|bucket| bucket.1).chain(few.as_deref()) {
        let (mut bytes, is_large) = (bucket.len(), bucket.len() > MANY_SUFFIXES);
        while let Some(&suffix) = bucket.split_off_first() {
            if allows(known, suffix.token()) {
                continue;
            }
            let (mut chars, mut row) = (suffix.chars(group.lead, text), start);
            let (known_exits, mut column) = (exits.len(), Column::default());
            let mut last = '\0';
            let unfinished = loop {
                match chars.next() {
                    Next::End => break Some(Utf8::default()),
                    Next::Unfinished(partial) => {
                        break table
                            .lexer
                            .takes_any(table.cursor(row), partial)?
                            .then_some(partial);
                    }
                    Next::Char(char) => {
                        last = char;
                        let Some(next) = table.step(row, last)? else {
                            if exits.len() == known_exits {
                                let bytes = chars.at - suffix.at as usize;
                                bucket = match is_large
                                    && bytes <= HEAD_BYTES
                                    && ('\x01'..='\x7F').contains(&char)
                                {
                                    true => suffix.skip_until(
                                        bytes,
                                        table.next_way(row, char as u8, follow)?,
                                        bucket,
                                    ),
                                    false => suffix.skip_alike(bytes, bucket),
                                };
                            }
                            break None;
                        };
                        row = next;
                        if let Some(tab_width) = tab_width {
                            column = column.push(last.into(), tab_width);
                        }
                        if row.can_end() && chars.peek().is_some_and(|next| follow.has(next)) {
                            let (suffix, cursor) = (suffix.from(chars.at, text), table.cursor(row));
                            exits.push(Exit { suffix, last, cursor, column });
                        }
                    }
                }
            };
            bytes += chars.at - suffix.at as usize;
            if let Some(unfinished) = unfinished {
                exits.truncate(known_exits);
                stays(suffix, TokenEnd { cursor: table.cursor(row), last, unfinished });
            }
        }
        meter::charge(bytes / 3)?;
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
) -> Result<Vec<Exit>> {
    let (mut exits, Some(&last)) = (Vec::new(), rest.last()) else { return Ok(Vec::new()) };
    let mut read = |suffix: Suffix| {
        let bytes = suffix.bytes(text);
        meter::spend(2 + bytes.len() / 8);
        if rest.starts_with(bytes) {
            let (cursor, last) = (start.skipping(bytes.len()), rest[bytes.len() - 1].into());
            stays(suffix, TokenEnd { cursor, last, unfinished: Utf8::default() });
        } else if bytes.starts_with(rest) && follow.has(slot_of(bytes[rest.len()])) {
            let (suffix, cursor) =
                (suffix.from(suffix.at as usize + rest.len(), text), start.skipping(rest.len()));
            exits.push(Exit { suffix, last: last.into(), cursor, column: Column::default() });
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
        Suffix::split_off_run(&mut alike, rest.len(), next).iter().copied().for_each(&mut read);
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
        let lexicon = &mut completer.parser.lexicon;
        meter::charge(2 * self.exits.len())?;
        let mut exits = Exits::default();
        let is_guarded = lexicon.lexer(lexeme).is_guarded;
        // The ASCII characters that are known to meet the guards of the latest cursor.
        let mut free = (None, Starts::NONE);
        for Exit { suffix, last, cursor, column } in self.exits {
            let (slot, mut kept) = (suffix.slot(), Some(suffix));
            if is_guarded && !(free.0 == Some(cursor) && free.1.has(slot)) {
                let guards = lexicon.guards_after(lexeme, cursor);
                let mut pending = guards.clone();
                if let Some(next) = only_char(slot)
                    && lexicon.pass(&mut pending, next)?
                    && pending.is_empty()
                {
                    let known = if free.0 == Some(cursor) { free.1 } else { Starts::NONE };
                    free = (Some(cursor), known | Starts::of(slot));
                } else {
                    kept = guarded(lexicon, guards, suffix, Utf8::default(), text)?;
                }
            }
            if let Some(suffix) = kept {
                exits.add(column, lexicon.before(lexeme, cursor, last)?, suffix);
            }
        }
        Ok(Scan { inside: self.inside, dependent: self.dependent, exits: exits.into_groups() })
    }
}

#[derive(Default)]
struct Exits(BTreeMap<(Column, Before), Vec<Suffix>>);

impl Exits {
    #[inline]
    fn add(&mut self, column: Column, before: Before, suffix: Suffix) {
        self.0.entry((column, before)).or_default().push(suffix);
    }

    fn into_groups(self) -> Vec<(Column, Before, Suffixes)> {
        let groups = self.0.into_iter();
        groups
            .map(|((column, before), suffixes)| (column, before, Suffixes::new(suffixes)))
            .collect()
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
    let (mut inside, mut dependent, mut exits) = (Vec::new(), Vec::new(), Exits::default());
    let ends = walk_value(&schema.start()?, group, tables.text(), |suffix| {
        if is_live && !suffix.is_dependent() { &mut inside } else { &mut dependent }
            .push(suffix.token());
    })?;
    ends.into_iter().for_each(|suffix| exits.add(Column::default(), Before::default(), suffix));
    Ok(Scan { inside: TokenSet::from_ids(inside), dependent, exits: exits.into_groups() })
}
