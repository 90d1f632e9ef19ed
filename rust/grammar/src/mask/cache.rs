//! What has been learned about how tokens meet lexemes and stack symbols.
//!
//! Two memos do the work. A *split* says which pieces of a group a lexeme holds, and groups what is
//! left of the others. A *passage* says which pieces a stack symbol's text holds, and groups what is
//! left of those that go on past it. Neither depends on the stack beneath, so each is computed once
//! for all the texts of a grammar.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_vocab::Utf8;

use super::pieces::{Group, Piece};
use super::scan::Scan;
use super::seam::Seams;
use super::sets::{Found, Sets};
use crate::lex::{Before, Cursor, GuardsId, LexemeId, Starts};
use crate::parse::{Column, Push, SymbolId};
use crate::table::{Table, distinct, ids};

/// About the bytes in one entry of a memo.
const ENTRY_BYTES: usize = 64;

ids! {
    GroupId,
    /// A set of groups. The default is the empty one.
    FrontId,
}

/// A group, and the place in a lexeme from which it is read. A schema is read from its start.
pub(crate) type Entry = (GroupId, LexemeId, Option<Cursor>);

#[derive(Clone, Copy, Default)]
pub(crate) struct Passage {
    pub found: Found,
    pub beyond: FrontId,
}

#[derive(Clone)]
pub(crate) struct Split {
    pub passage: Passage,
    /// For a lexeme that ends lines, the exits by column, in place of those `beyond`.
    pub lines: Option<Arc<[(Column, FrontId)]>>,
}

/// One way for a group to start on the text of a symbol.
pub(crate) struct Way {
    pub entry: Entry,
    pub passage: Passage,
    pub pushes: Arc<[Push]>,
}

pub(crate) struct Cache {
    pub sets: Sets,
    pub groups: Table<GroupId, Group, FrontId>,
    pub fronts: Table<FrontId, Box<[GroupId]>, Starts>,
    pub(super) roots: FxHashMap<(Utf8, Before), GroupId>,
    /// For a group, its pieces that start with no word character.
    pub(super) unworded: FxHashMap<GroupId, GroupId>,
    pub(super) filters: FxHashMap<(GroupId, GuardsId, bool), Option<GroupId>>,
    pub(super) alike_filters: FxHashMap<(GroupId, Vec<Option<GuardsId>>), Option<GroupId>>,
    pub splits: FxHashMap<Entry, Split>,
    pub(super) starts: FxHashMap<(GroupId, LexemeId), Option<(Entry, Passage)>>,
    pub(super) passages: FxHashMap<(FrontId, SymbolId), Passage>,
    pub seams: Seams,
    /// Bytes held, apart from the sets.
    pub memory: usize,
    /// Lists that one mask uses and the next uses again.
    pub scratch: super::Scratch,
}

impl Cache {
    pub fn new(words: usize) -> Self {
        let mut fronts = Table::default();
        fronts.add(Box::default(), Starts::NONE);
        Self {
            sets: Sets::new(words),
            groups: Table::default(),
            fronts,
            roots: FxHashMap::default(),
            unworded: FxHashMap::default(),
            filters: FxHashMap::default(),
            alike_filters: FxHashMap::default(),
            splits: FxHashMap::default(),
            starts: FxHashMap::default(),
            passages: FxHashMap::default(),
            seams: Seams::default(),
            memory: 0,
            scratch: Default::default(),
        }
    }

    pub fn memory(&self) -> usize {
        self.memory
            + self.sets.memory
            + ENTRY_BYTES * (self.splits.len() + self.starts.len() + self.passages.len())
    }

    pub(super) fn group(&mut self, group: Group) -> GroupId {
        if let Some(known) = self.groups.find(&group) {
            return known;
        }
        let id = self.groups.add(group, FrontId::default());
        self.groups[id] = self.front(vec![id]);
        self.memory += 2 * ENTRY_BYTES;
        id
    }

    /// Like `group`, for a `part` of `whole`, whose pieces it may share.
    pub(super) fn part(&mut self, whole: GroupId, part: Group) -> GroupId {
        match part.pieces == self.groups.key(whole).pieces {
            true => self.group(part),
            false => self.new_group(part),
        }
    }

    /// Like `group`, for pieces that have just been listed.
    pub(super) fn new_group(&mut self, group: Group) -> GroupId {
        let (known, bytes) = (self.groups.len(), size_of::<Piece>() * group.pieces.len());
        let id = self.group(group);
        self.memory += bytes * (self.groups.len() - known);
        id
    }

    fn front(&mut self, groups: Vec<GroupId>) -> FrontId {
        tokensieve_limits::meter::spend(16 + 3 * groups.len());
        let groups = distinct(groups);
        self.fronts.find(&groups[..]).unwrap_or_else(|| {
            let starts = groups.iter().map(|&group| self.groups.key(group).slots).collect();
            self.memory += ENTRY_BYTES + size_of_val(&groups[..]);
            self.fronts.add(groups.into(), starts)
        })
    }

    pub(super) fn join(&mut self, found: &[Found], fronts: Vec<FrontId>) -> Passage {
        let mut fronts = distinct(fronts);
        fronts.retain(|&front| front != FrontId::default());
        let beyond = match fronts[..] {
            [only] => only,
            _ => self
                .front(fronts.iter().flat_map(|&front| self.fronts.key(front)).copied().collect()),
        };
        Passage { found: self.sets.join(found), beyond }
    }

    pub fn store(&mut self, entry: Entry, scan: Scan, ends_lines: bool) -> Split {
        let found =
            Found { sure: self.sets.add(scan.inside), doubtful: self.sets.of(scan.doubtful) };
        let exits = scan.exits.into_iter().map(|(column, before, pieces)| {
            (column, self.new_group(Group::new(pieces, Utf8::default(), before)))
        });
        let exits: Vec<_> = exits.collect();
        let split = if ends_lines {
            let lines = exits.iter().map(|&(column, group)| (column, self.groups[group])).collect();
            Split { passage: Passage { found, beyond: FrontId::default() }, lines: Some(lines) }
        } else {
            let beyond = self.front(exits.iter().map(|exit| exit.1).collect());
            Split { passage: Passage { found, beyond }, lines: None }
        };
        self.splits.insert(entry, split.clone());
        split
    }
}
