//! Steps a lexer over sorted token suffixes, and passes over those that die alike.

use tokensieve_limits::meter;
use tokensieve_regular::Origin;
use tokensieve_vocab::{Utf8, allows};

use super::exits::{End, Exits};
use super::suffixes::{Group, HEAD_BYTES, Next, Suffix};
use super::tables::GrammarTables;
use super::transitions::{Row, Transitions};
use crate::Result;
use crate::complete::TokenEnd;
use crate::lex::{Cursor, Lexer, Starts, slot_of};
use crate::parse::Column;

/// With no more than this, reading each suffix is faster than asking which characters may come.
const FEW_SUFFIXES: usize = 32;

/// What a walk need not read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Known<'m> {
    /// A mask of tokens that stay inside.
    pub tokens: &'m [u32],
    /// If present, only suffixes with a character in these slots matter.
    pub needed: Option<Starts>,
}

/// Shows `stays` each suffix that stays inside and is not `known`. Returns the exits of the others
/// whose rest starts within `follow`.
#[inline]
pub(crate) fn walk(
    lexer: &mut Lexer,
    start: Cursor,
    follow: Starts,
    group: &Group,
    known: Known,
    tables: &GrammarTables,
    mut stays: impl FnMut(Suffix, TokenEnd),
) -> Result<Exits> {
    let (text, tab_width, mut exits) = (tables.text(), lexer.tab_width, Exits::default());
    if let Some(rest) = lexer.rest(start).filter(|&rest| rest != " ") {
        return walk_literal(rest.as_bytes(), start, follow, group, text, stays);
    }
    let live =
        if group.suffixes.len() > FEW_SUFFIXES { lexer.next_slots(start)? } else { Starts::ALL };
    let group = &group.within(live);
    let few = known.needed.and_then(|needed| tables.few_outside(known.tokens, group, needed));
    let buckets = match few.as_deref() {
        Some(few) => vec![few],
        None => buckets(lexer, start, follow, group, tables, &mut exits)?,
    };
    let may_leap = few.is_none() && group.lead.is_boundary();
    let mut table = Transitions::new(lexer);
    // The places where the suffix in hand could leave, each by the bytes before it.
    let (start, mut ends) = (table.row(start), Vec::<(usize, Row, char, Column)>::new());
    for mut bucket in buckets {
        let mut work = 0;
        while let Some((&suffix, later)) = bucket.split_first() {
            if allows(known.tokens, suffix.token()) {
                (bucket, work) = (later, work + 1);
                continue;
            }
            if let bytes @ &[.., last] = suffix.bytes(text)
                && let Some(row) = table.run(start, bytes)
            {
                let (cursor, last) = (table.cursor(row), last.into());
                stays(suffix, TokenEnd { cursor, last, unfinished: Utf8::default() });
                (bucket, work) = (later, work + 1 + bytes.len());
                continue;
            }
            let (mut chars, mut row) = (suffix.chars(group.lead, text), start);
            let (mut last, mut column, mut after) = ('\0', Column::default(), later);
            ends.clear();
            let unfinished = loop {
                let before = chars.at - suffix.at as usize;
                let char = match chars.next() {
                    Next::Char(char) => char,
                    Next::End => break Some(Utf8::default()),
                    Next::Unfinished(partial) => {
                        let can_finish = table.lexer.takes_any(table.cursor(row), partial)?;
                        break can_finish.then_some(partial);
                    }
                };
                let read = chars.at - suffix.at as usize;
                let Some(next) = table.step(row, char)? else {
                    after = suffix.skip_alike(read, later);
                    // Where none can have left, all that die at this place go at once.
                    if may_leap
                        && (before == 0 || ends.is_empty() && !row.can_end())
                        && char != '\0'
                        && after.get(FEW_SUFFIXES).is_some_and(|&it| suffix.agrees(it, before))
                    {
                        let next = table.lexer.next_char(table.cursor(row), char)?;
                        after = suffix.skip_until(before, char, next, after);
                    }
                    break None;
                };
                (row, last, column) = (next, char, column_after(column, char, tab_width));
                if row.can_end() && chars.peek().is_some_and(|next| follow.has(next)) {
                    ends.push((read, row, last, column));
                }
            };
            work += 4 + chars.at - suffix.at as usize;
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

#[inline]
fn column_after(column: Column, char: char, tab_width: Option<u32>) -> Column {
    tab_width.map_or(column, |tab_width| column.push(char.into(), tab_width))
}

/// The parts of `group` that have to be read from `start`. The many tokens that die after a first
/// space need not be, since what is left of them is a group that all grammars share.
fn buckets<'g>(
    lexer: &mut Lexer,
    start: Cursor,
    follow: Starts,
    group: &'g Group,
    tables: &GrammarTables,
    exits: &mut Exits,
) -> Result<Vec<&'g [Suffix]>> {
    let mut buckets = Vec::new();
    for (slot, bucket) in group.buckets() {
        if slot != b' ' || tables.origin(group) != Some(Origin::Start) {
            buckets.push(bucket);
        } else if let Some(cursor) = lexer.step(start, ' ')? {
            let (rests, live) = (tables.after_space(), lexer.next_slots(cursor)?);
            let (alone, longer) = bucket.split_at(bucket.len() - rests.suffixes.len());
            buckets.push(alone);
            buckets.extend(rests.within(live).ranges().map(|(_, range)| &longer[range]));
            if lexer.can_end(cursor) {
                let column = column_after(Column::default(), ' ', lexer.tab_width);
                exits.share(End { cursor, last: ' ', column }, rests.within(follow & !live));
            }
        }
    }
    Ok(buckets)
}

/// [`walk()`] for a literal with this `rest`, which finds the few suffixes that fit by their order.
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
