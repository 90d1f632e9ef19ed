//! Reads one lexeme off the front of a group of pieces. This is the only work that touches tokens.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tokensieve_json::JsonState;
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenSet, Utf8, allows};

use super::filter::guarded;
use super::moves::Moves;
use super::pieces::{Group, Next, Piece, Pieces};
use super::tables::GrammarTables;
use crate::Result;
use crate::complete::{Completer, Ending};
use crate::lex::{Before, Cursor, LexemeId, Lexer, Schema, Starts, only_char};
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
    /// What is left of the others, wherever it could end: by the column and what precedes it.
    pub exits: Vec<(Column, Before, Pieces)>,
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
    /// The tokens that are inside only if the lexeme can settle from where they end.
    unsure: FxHashMap<Ending, Vec<TokenId>>,
    exits: Vec<Exit>,
}

/// Reads `group` from `cursor`, keeping the exits whose rest starts within `follow`. A lexeme that
/// `is_sure` can settle from anywhere.
pub(crate) fn read(
    lexer: &mut Lexer,
    (cursor, is_sure): (Cursor, bool),
    follow: Starts,
    group: &Group,
    tables: &GrammarTables,
) -> Result<Reading> {
    let is_large = is_sure
        && tables.is_whole(group)
        && group.share(lexer.next_slots(cursor)?) > Some(SWEPT_PIECES);
    let swept = if is_large { lexer.sweep(cursor, &tables.sieve)? } else { None };
    let (mut inside, mut doubtful) = (Vec::new(), Vec::new());
    let mut unsure = FxHashMap::<_, Vec<_>>::default();
    let known = swept.as_deref().unwrap_or_default();
    let exits = walk(lexer, cursor, follow, group, known, tables, |piece, ending| {
        match (piece.is_doubtful(), is_sure) {
            (true, _) => &mut doubtful,
            (false, true) => &mut inside,
            (false, false) => unsure.entry(ending).or_default(),
        }
        .push(piece.token());
    })?;
    let inside = swept.map_or_else(|| TokenSet::from_ids(inside), TokenSet::from_words);
    Ok(Reading { inside, doubtful, unsure, exits })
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
    let mut moves = Moves::new(lexer);
    let start = moves.row(start);
    for (_, mut bucket) in group.buckets().filter(|bucket| live.has(bucket.0)) {
        let mut bytes = bucket.len();
        while let Some(&piece) = bucket.split_off_first() {
            if allows(known, piece.token()) {
                continue;
            }
            let (mut chars, mut row) = (piece.chars(group.lead, text), start);
            let (known_exits, mut column) = (exits.len(), Column::default());
            let mut last = '\0';
            let unfinished = loop {
                match chars.next() {
                    Next::End => break Some(Utf8::default()),
                    Next::Unfinished(partial) => {
                        break moves
                            .lexer
                            .takes_any(moves.cursor(row), partial)?
                            .then_some(partial);
                    }
                    Next::Char(char) => {
                        last = char;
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
            bytes += chars.at - piece.at as usize;
            if let Some(unfinished) = unfinished {
                exits.truncate(known_exits);
                stays(piece, Ending { cursor: moves.cursor(row), last, unfinished });
            }
        }
        meter::charge(bytes / 3)?;
    }
    Ok(exits)
}

impl Reading {
    /// Sorts the unsure tokens, and keeps the exits that the lexeme's guards allow.
    pub fn finish(
        mut self,
        completer: &mut Completer,
        lexeme: LexemeId,
        text: &[u8],
    ) -> Result<Scan> {
        let mut settled = Vec::new();
        for (ending, tokens) in self.unsure {
            meter::charge(tokens.len())?;
            let settles = completer.after_ending(lexeme, ending)?.is_some();
            if settles { &mut settled } else { &mut self.doubtful }.extend(tokens);
        }
        if !settled.is_empty() {
            self.inside = TokenSet::from_ids(settled);
        }
        let lexicon = &mut completer.parser.lexicon;
        meter::charge(2 * self.exits.len())?;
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
                    kept = guarded(lexicon, guards, piece, Utf8::default(), text)?;
                }
            }
            if let Some(piece) = kept {
                exits.add(column, lexicon.before(lexeme, last)?, piece);
            }
        }
        Ok(Scan { inside: self.inside, doubtful: self.doubtful, exits: exits.into_groups() })
    }
}

#[derive(Default)]
struct Exits(BTreeMap<(Column, Before), Vec<Piece>>);

impl Exits {
    #[inline]
    fn add(&mut self, column: Column, before: Before, piece: Piece) {
        self.0.entry((column, before)).or_default().push(piece);
    }

    fn into_groups(self) -> Vec<(Column, Before, Pieces)> {
        let groups = self.0.into_iter();
        groups.map(|((column, before), pieces)| (column, before, Pieces::new(pieces))).collect()
    }
}

/// Like [`walk`], from the start of a JSON value.
pub(crate) fn walk_value(
    start: &JsonState,
    group: &Group,
    text: &[u8],
    mut stays: impl FnMut(Piece, &JsonState) -> Result<()>,
) -> Result<Vec<Piece>> {
    let mut exits = Vec::new();
    for &piece in group.buckets().flat_map(|bucket| bucket.1) {
        let bytes = &text[piece.at as usize..piece.end as usize];
        meter::charge(8)?;
        match start.read(bytes)? {
            Some(end) => stays(piece, &end)?,
            None => {
                let ends = start.ends_within(bytes)?.into_iter();
                exits.extend(ends.map(|end| piece.from(piece.at as usize + end, text)));
            }
        }
    }
    Ok(exits)
}

/// Reads a value of `schema` off `group`. If it `is_sure`, what follows the value can be written.
pub(crate) fn scan_value(
    schema: &Schema,
    is_sure: bool,
    group: &Group,
    tables: &GrammarTables,
) -> Result<Scan> {
    let (mut inside, mut doubtful, mut exits) = (Vec::new(), Vec::new(), Exits::default());
    let ends = walk_value(&schema.start, group, tables.text(), |piece, _| {
        if is_sure && !piece.is_doubtful() { &mut inside } else { &mut doubtful }
            .push(piece.token());
        Ok(())
    })?;
    ends.into_iter().for_each(|piece| exits.add(Column::default(), Before::default(), piece));
    Ok(Scan { inside: TokenSet::from_ids(inside), doubtful, exits: exits.into_groups() })
}
