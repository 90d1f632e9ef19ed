//! What has been learned about how tokens meet lexemes and stack symbols.
//!
//! Two memos do the work. For a lexeme, `scans` says which suffixes of a group end inside it. For a
//! stack symbol, `outcomes` says which end within its text. Each also groups what is left of those
//! that go on. Neither depends on the stack beneath, so each is computed once for all the texts of
//! a grammar.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_vocab::Utf8;

use super::scan::Scan;
use super::sets::{Found, Sets};
use super::suffixes::Group;
use super::value_ends::ValueEnds;
use crate::compile::TerminalId;
use crate::lex::{Before, Cursor, GuardsId, LexemeId, Starts};
use crate::parse::{Column, SymbolId};
use crate::table::{Table, distinct, ids};

/// About the bytes in one entry of a memo.
const ENTRY_BYTES: usize = 64;

ids! {
    GroupId,
    /// A set of groups. The default is the empty one.
    GroupSetId,
}

/// A group, and the cursor in a lexeme from which it is read. A schema is read from its start.
pub(crate) type ScanKey = (GroupId, LexemeId, Option<Cursor>);

/// What becomes of some suffixes in the text of a lexeme or a symbol.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub found: Found,
    /// What is left of those that go on past it.
    pub leftover: GroupSetId,
}

#[derive(Clone)]
pub(crate) struct Scanned {
    pub outcome: Outcome,
    /// For a lexeme that ends lines, the exits by column, in place of the `leftover`.
    pub lines: Option<Arc<[(Column, GroupSetId)]>>,
}

/// One terminal with which a group can start on the text of a symbol.
pub(crate) struct Shift {
    pub key: ScanKey,
    pub outcome: Outcome,
    pub terminal: TerminalId,
}

pub(crate) struct Cache {
    pub sets: Sets,
    pub groups: Table<GroupId, Group, GroupSetId>,
    pub group_sets: Table<GroupSetId, Box<[GroupId]>, Starts>,
    pub(super) roots: FxHashMap<(Utf8, Before), GroupId>,
    /// For a group, its suffixes that start with no word character.
    pub(super) non_word: FxHashMap<GroupId, GroupId>,
    pub(super) filters: FxHashMap<(GroupSetId, GuardsId, bool), Option<GroupSetId>>,
    pub(super) alike_filters: FxHashMap<(GroupId, Vec<Option<GuardsId>>), Option<GroupSetId>>,
    pub scans: FxHashMap<ScanKey, Scanned>,
    pub(super) starts: FxHashMap<(GroupId, LexemeId), Option<(ScanKey, Outcome)>>,
    pub(super) outcomes: FxHashMap<(GroupSetId, SymbolId), Outcome>,
    pub value_ends: ValueEnds,
    /// Bytes held, apart from the sets.
    pub memory: usize,
    /// Lists that one mask uses and the next uses again.
    pub scratch: super::Scratch,
}

impl Cache {
    pub fn new(words: usize) -> Self {
        let mut group_sets = Table::default();
        group_sets.add(Box::default(), Starts::NONE);
        Self {
            sets: Sets::new(words),
            groups: Table::default(),
            group_sets,
            roots: FxHashMap::default(),
            non_word: FxHashMap::default(),
            filters: FxHashMap::default(),
            alike_filters: FxHashMap::default(),
            scans: FxHashMap::default(),
            starts: FxHashMap::default(),
            outcomes: FxHashMap::default(),
            value_ends: ValueEnds::default(),
            memory: 0,
            scratch: Default::default(),
        }
    }

    pub fn memory(&self) -> usize {
        self.memory
            + self.sets.memory
            + ENTRY_BYTES * (self.scans.len() + self.starts.len() + self.outcomes.len())
    }

    pub(super) fn group(&mut self, group: Group) -> GroupId {
        if let Some(known) = self.groups.find(&group) {
            return known;
        }
        self.memory += 2 * ENTRY_BYTES + group.suffixes.own_memory();
        let id = self.groups.add(group, GroupSetId::default());
        self.groups[id] = self.group_set(vec![id]);
        id
    }

    /// The set of those of `groups` that have any suffix.
    pub(super) fn set_of(&mut self, groups: impl IntoIterator<Item = Group>) -> GroupSetId {
        let groups = groups.into_iter().filter(|group| group.slots != Starts::NONE);
        let groups = groups.map(|group| self.group(group)).collect();
        self.group_set(groups)
    }

    /// The suffixes of `groups` that are in `slots`.
    pub(super) fn within(&mut self, groups: GroupSetId, slots: Starts) -> GroupSetId {
        let members = self.group_sets.key(groups).iter();
        self.set_of(Vec::from_iter(members.map(|&group| self.groups.key(group).within(slots))))
    }

    fn group_set(&mut self, groups: Vec<GroupId>) -> GroupSetId {
        tokensieve_limits::meter::spend(16 + 3 * groups.len());
        let groups = distinct(groups);
        self.group_sets.find(&groups[..]).unwrap_or_else(|| {
            let starts = groups.iter().map(|&group| self.groups.key(group).slots).collect();
            self.memory += ENTRY_BYTES + size_of_val(&groups[..]);
            self.group_sets.add(groups.into(), starts)
        })
    }

    pub(super) fn union(&mut self, group_sets: Vec<GroupSetId>) -> GroupSetId {
        let mut group_sets = distinct(group_sets);
        group_sets.retain(|&set| set != GroupSetId::default());
        match group_sets[..] {
            [] => GroupSetId::default(),
            [only] => only,
            _ => self.group_set(
                group_sets.iter().flat_map(|&set| self.group_sets.key(set)).copied().collect(),
            ),
        }
    }

    pub fn store(&mut self, key: ScanKey, scan: Scan, ends_lines: bool) -> Scanned {
        let found =
            Found { accepted: self.sets.add(scan.inside), dependent: self.sets.of(scan.dependent) };
        let exits = scan.exits.into_iter().map(|(column, group)| (column, self.group(group)));
        let exits: Vec<_> = exits.collect();
        let scanned = if ends_lines {
            let lines = exits.iter().map(|&(column, group)| (column, self.groups[group])).collect();
            Scanned {
                outcome: Outcome { found, leftover: GroupSetId::default() },
                lines: Some(lines),
            }
        } else {
            let leftover = self.group_set(exits.iter().map(|exit| exit.1).collect());
            Scanned { outcome: Outcome { found, leftover }, lines: None }
        };
        self.scans.insert(key, scanned.clone());
        scanned
    }
}
