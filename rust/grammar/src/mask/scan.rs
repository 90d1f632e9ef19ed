//! Reads one lexeme off the front of a group of pieces. This is the only work that touches tokens.

use std::collections::BTreeMap;

use tokensieve_json::JsonState;
use tokensieve_vocab::{TokenId, TokenSet, Utf8, allows};

use super::moves::Moves;
use super::pieces::{Chars, Group, Next, Piece, Pieces};
use super::tables::GrammarTables;
use crate::Result;
use crate::lex::{Cursor, Guards, LexemeId, Lexer, Lexicon, Starts, only_char};
use crate::parse::Column;

/// With more pieces to read than this, a sieve finds those inside faster.
const SWEPT_PIECES: usize = 2000;
/// With no more than this, reading each is faster than asking which may start.
const FEW_PIECES: usize = 32;

/// How a lexeme divides a group.
#[derive(Default)]
pub(crate) struct Scan {
    /// The tokens that it holds to their end. Where else they could be divided does not matter.
    pub inside: TokenSet,
    pub doubtful: Vec<TokenId>,
    /// What is left of the others, wherever it could end: by the column and the last character.
    pub exits: Vec<(Column, Option<char>, Pieces)>,
}

/// A place where a piece may leave a lexeme, before its guards are consulted.
pub(crate) struct Exit {
    piece: Piece,
    last: char,
    cursor: Cursor,
    column: Column,
}

/// The part of a scan that needs only one lexer.
pub(crate) struct Reading {
    inside: TokenSet,
    doubtful: Vec<TokenId>,
    exits: Vec<Exit>,
}

/// Where a piece that stays inside a lexeme ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ending {
    pub cursor: Cursor,
    /// The character that is under way after `cursor`, if any.
    pub unfinished: Utf8,
}

/// Reads `group` from `cursor`, keeping the exits whose rest starts within `follow`.
pub(crate) fn read(
    lexer: &mut Lexer,
    cursor: Cursor,
    follow: Starts,
    group: &Group,
    tables: &GrammarTables,
) -> Result<Reading> {
    // On a last line the column decides, and only the parser knows that.
    let is_sure = lexer.last_line.is_empty();
    let is_large = is_sure
        && tables.is_whole(group)
        && group.share(lexer.next_slots(cursor)?) > Some(SWEPT_PIECES);
    let swept = if is_large { lexer.sweep(cursor, &tables.sieve)? } else { None };
    let (mut inside, mut doubtful) = (Vec::new(), Vec::new());
    let known = swept.as_deref().unwrap_or_default();
    let exits = walk(lexer, cursor, follow, group, known, tables, |piece, _| {
        if piece.is_doubtful() { &mut doubtful } else { &mut inside }.push(piece.token());
    })?;
    let inside = swept.map_or_else(|| TokenSet::from_ids(inside), TokenSet::from_words);
    Ok(Reading { inside, doubtful, exits })
}

/// Shows `stays` each piece that stays inside, and returns the exits of the others. It skips the
/// tokens of the mask `known`.
#[inline]
pub(crate) fn walk(
    lexer: &mut Lexer,
    start: Cursor,
    follow: Starts,
    group: &Group,
    known: &[u32],
    tables: &GrammarTables,
    mut stays: impl FnMut(Piece, Ending),
) -> Result<Vec<Exit>> {
    let (text, tab_width, mut exits) = (tables.text(), lexer.tab_width, Vec::new());
    let live = if group.pieces.len() > FEW_PIECES { lexer.next_slots(start)? } else { Starts::ALL };
    let is_sure = lexer.last_line.is_empty();
    let mut moves = Moves::new(lexer);
    let start = moves.row(start);
    for (_, mut bucket) in group.buckets().filter(|bucket| live.has(bucket.0)) {
        while let Some(&piece) = bucket.split_off_first() {
            if allows(known, piece.token()) {
                continue;
            }
            let (mut chars, mut row) = (piece.chars(group.lead, text), start);
            let (known_exits, mut column) = (exits.len(), Column::default());
            let unfinished = loop {
                match chars.next() {
                    Next::End => break Some(Utf8::default()),
                    Next::Unfinished(partial) => {
                        break moves
                            .lexer
                            .takes_any(moves.cursor(row), partial)?
                            .then_some(partial);
                    }
                    Next::Char(last) => {
                        let Some(next) = moves.step(row, last)? else {
                            if exits.len() == known_exits {
                                bucket = piece.skip_alike(chars.at - piece.at as usize, bucket);
                            }
                            break None;
                        };
                        row = next;
                        if let Some(tab_width) = tab_width {
                            column = column.push(last.into(), tab_width);
                        }
                        if row.can_end() && chars.peek().is_some_and(|next| follow.has(next)) {
                            let (piece, cursor) = (piece.from(chars.at, text), moves.cursor(row));
                            exits.push(Exit { piece, last, cursor, column });
                        }
                    }
                }
            };
            if let Some(unfinished) = unfinished {
                exits.truncate(known_exits);
                let piece = if is_sure { piece } else { piece.doubted() };
                stays(piece, Ending { cursor: moves.cursor(row), unfinished });
            }
        }
    }
    Ok(exits)
}

impl Reading {
    /// Keeps the exits that the lexeme's guards allow.
    pub fn finish(self, lexicon: &mut Lexicon, lexeme: LexemeId, text: &[u8]) -> Result<Scan> {
        let mut exits = Exits::default();
        let is_guarded = lexicon.lexer(lexeme).is_guarded;
        // The ASCII characters that are known to meet the guards of the latest cursor.
        let mut free = (None, Starts::NONE);
        for Exit { piece, last, cursor, column } in self.exits {
            let (slot, mut kept) = (piece.slot(), Some(piece));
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
                    kept = guarded(lexicon, guards, piece, piece.chars(Utf8::default(), text))?;
                }
            }
            if let Some(piece) = kept {
                exits.add(column, lexicon.representative(Some(last))?, piece);
            }
        }
        Ok(Scan { inside: self.inside, doubtful: self.doubtful, exits: exits.into_groups() })
    }
}

#[derive(Default)]
struct Exits(BTreeMap<(Column, Option<char>), Vec<Piece>>);

impl Exits {
    #[inline]
    fn add(&mut self, column: Column, previous: Option<char>, piece: Piece) {
        self.0.entry((column, previous)).or_default().push(piece);
    }

    fn into_groups(self) -> Vec<(Column, Option<char>, Pieces)> {
        self.0
            .into_iter()
            .map(|((column, previous), pieces)| (column, previous, Pieces::new(pieces)))
            .collect()
    }
}

/// `piece`, unless its `chars` fail one of `guards`. It is doubted if they leave a brief one.
#[inline]
pub(crate) fn guarded(
    lexicon: &mut Lexicon,
    mut guards: Guards,
    piece: Piece,
    mut chars: Chars,
) -> Result<Option<Piece>> {
    while !guards.is_empty() {
        match chars.next() {
            Next::End if lexicon.is_brief(&guards)? => return Ok(Some(piece.doubted())),
            Next::End => break,
            Next::Char(char) if lexicon.pass(&mut guards, char)? => {}
            Next::Char(_) => return Ok(None),
            Next::Unfinished(partial) => {
                let (mut passes, mut fails) = (false, false);
                for char in lexicon.samples(partial.range()) {
                    let mut left = guards.clone();
                    let is_passed = lexicon.pass(&mut left, char)?;
                    (passes, fails) = (passes || is_passed, fails || !is_passed);
                    if passes && fails || is_passed && lexicon.is_brief(&left)? {
                        return Ok(Some(piece.doubted()));
                    }
                }
                return Ok(passes.then_some(piece));
            }
        }
    }
    Ok(Some(piece))
}

/// The pieces of `group` that fail none of `guards`.
pub(crate) fn filter(
    lexicon: &mut Lexicon,
    guards: &Guards,
    group: &Group,
    text: &[u8],
) -> Result<Group> {
    // Most guards are settled by one character, and then whole slots stay or go.
    let (mut slots, mut kept, mut is_changed) = (Starts::NONE, Vec::new(), false);
    for (slot, bucket) in group.buckets() {
        let mut pending = guards.clone();
        if let Some(first) = only_char(slot)
            && !lexicon.pass(&mut pending, first)?
        {
            continue;
        }
        slots |= Starts::of(slot);
        if !pending.is_empty() {
            let mut survivors = Vec::new();
            for &piece in bucket {
                survivors.extend(guarded(
                    lexicon,
                    guards.clone(),
                    piece,
                    piece.chars(group.lead, text),
                )?);
            }
            is_changed |= survivors != bucket;
            kept.push((slot, survivors));
        }
    }
    let group = group.within(slots);
    if !is_changed {
        return Ok(group);
    }
    let survivors =
        |(slot, bucket)| kept.iter().find(|kept| kept.0 == slot).map_or(bucket, |kept| &kept.1[..]);
    let pieces = group.buckets().map(survivors).collect::<Vec<_>>().concat();
    Ok(Group::new(Pieces::new(pieces), group.lead, group.previous))
}

/// Like [`walk`], from the start of a JSON value.
pub(crate) fn walk_value(
    start: &JsonState,
    group: &Group,
    text: &[u8],
    mut stays: impl FnMut(Piece, &JsonState) -> Result<()>,
) -> Result<Vec<(Piece, char)>> {
    let mut exits = Vec::new();
    for &piece in group.buckets().flat_map(|bucket| bucket.1) {
        let bytes = &text[piece.at as usize..piece.end as usize];
        match start.read(bytes)? {
            Some(end) => stays(piece, &end)?,
            None => {
                let ends = start.ends_within(bytes)?.into_iter();
                exits.extend(ends.map(|end| {
                    (piece.from(piece.at as usize + end, text), char::from(bytes[end - 1]))
                }));
            }
        }
    }
    Ok(exits)
}

/// Reads a value of `schema` off `group`.
pub(crate) fn scan_value(
    lexicon: &mut Lexicon,
    schema: usize,
    group: &Group,
    tables: &GrammarTables,
) -> Result<Scan> {
    let (mut inside, mut doubtful, mut exits) = (Vec::new(), Vec::new(), Exits::default());
    let ends = walk_value(&lexicon.schemas[schema].start, group, tables.text(), |piece, _| {
        if piece.is_doubtful() { &mut doubtful } else { &mut inside }.push(piece.token());
        Ok(())
    })?;
    for (piece, last) in ends {
        exits.add(Column::default(), lexicon.representative(Some(last))?, piece);
    }
    Ok(Scan { inside: TokenSet::from_ids(inside), doubtful, exits: exits.into_groups() })
}
