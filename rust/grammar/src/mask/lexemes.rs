//! Divides groups of token suffixes by guards and by lexemes, through the cache.

use tokensieve_limits::meter;
use tokensieve_vocab::Utf8;

use super::cache::{GroupId, GroupSetId, Outcome, ScanKey, Scanned};
use super::scan::{self, Scan};
use super::sets::Found;
use super::suffixes::Group;
use super::{Masker, filter};
use crate::Result;
use crate::lex::{Before, Guards, Kind, LexemeId, Starts, WORD_SLOTS, slot_of};

/// Where filtering takes more work than this, reading every token costs less than dividing the rest.
const FILTER_WORK: usize = 1_000_000;

impl Masker<'_> {
    /// The whole tokens that may come after `before` and the start of a character.
    #[inline]
    pub fn root(&mut self, lead: Utf8, before: Before) -> GroupId {
        if let Some(&known) = self.cache.roots.get(&(lead, before)) {
            return known;
        }
        let root = self.cache.group(Group::new(self.tables.suffixes_after(lead), lead, before));
        self.cache.roots.insert((lead, before), root);
        root
    }

    /// The part of `groups` that fails none of `guards`, unless they stay undecided in too much of it.
    /// If their lexeme `has_just_ended`, what cannot follow it may be left out too.
    #[inline]
    pub fn filter(
        &mut self,
        groups: GroupSetId,
        guards: Guards,
        has_just_ended: bool,
    ) -> Result<Option<GroupSetId>> {
        if guards.is_empty() {
            return Ok(Some(groups));
        }
        let lexicon = &mut self.completer.parser.lexicon;
        let key = (groups, lexicon.store(guards.clone()), has_just_ended);
        if let Some(&known) = self.cache.filters.get(&key) {
            return Ok(known);
        }
        let follow = if has_just_ended { lexicon[guards[0].0].follow } else { Starts::ALL };
        let mut slots = Starts::ALL;
        for char in ('\0'..='\x7F').filter(|&char| !follow.has(slot_of(char))) {
            // Only slots that would have to be sifted go, so that most groups stay shared.
            let mut left = guards.clone();
            if lexicon.pass(&mut left, char)? && !left.is_empty() {
                slots = slots.without(slot_of(char));
            }
        }
        let (groups, mut parts) = (self.cache.within(groups, slots), Vec::new());
        // Many lexemes ask the same of what follows them, such as that it is no letter.
        let outcomes = lexicon.outcomes(&guards)?;
        for group in self.cache.group_sets.key(groups).clone() {
            let alike = (group, outcomes.clone());
            if let Some(&known) = self.cache.alike_filters.get(&alike) {
                parts.push(known);
                continue;
            }
            let whole = self.cache.groups.key(group);
            let sift = || filter::by_guards(lexicon, &guards, whole, self.tables.text());
            let part = meter::rationed(FILTER_WORK, sift).ok();
            meter::charge(0)?;
            let part = part.map(|part| self.cache.set_of(part));
            self.cache.memory += size_of_val(&alike.1[..]);
            self.cache.alike_filters.insert(alike, part);
            parts.push(part);
        }
        let part = parts.into_iter().collect::<Option<_>>().map(|parts| self.cache.union(parts));
        self.cache.filters.insert(key, part);
        Ok(part)
    }

    #[inline]
    pub fn scan(&mut self, key: ScanKey) -> Result<Scanned> {
        match self.cache.scans.get(&key) {
            Some(known) => Ok(known.clone()),
            None => self.first_scan(key),
        }
    }

    fn first_scan(&mut self, key @ (group, lexeme, cursor): ScanKey) -> Result<Scanned> {
        // Within a loop such as `[a-z]+`, tokens fare as they do at its start.
        let lexicon = &mut self.completer.parser.lexicon;
        if let Some(cursor) = cursor
            && let Some(first) = lexicon.lexer(lexeme).like_first(cursor)?
            && let part = self.cache.groups.key(group).within(lexicon[lexeme].starts)
            && let start = (self.cache.group(part), lexeme, Some(first))
            && start != key
        {
            let scanned = self.scan(start)?;
            return Ok(self.cache.scans.entry(key).or_insert(scanned).clone());
        }
        let (completer, group) = (&mut *self.completer, self.cache.groups.key(group));
        let scan = match (cursor, completer.parser.lexicon.kind(lexeme)) {
            (Some(cursor), _) => {
                let from = (cursor, completer.is_always_live(lexeme)?);
                let lexicon = &mut completer.parser.lexicon;
                let follow = lexicon[lexeme].follow;
                let reading = scan::read(lexicon.lexer(lexeme), from, follow, group, self.tables)?;
                reading.finish(completer, lexeme, self.tables.text())?
            }
            (None, &Kind::Value(schema)) => {
                let is_live = completer.is_safe_after_value(lexeme)?;
                scan::scan_value(
                    &completer.parser.lexicon.embedded[schema],
                    is_live,
                    group,
                    self.tables,
                )?
            }
            (None, _) => Scan::default(),
        };
        Ok(self.cache.store(key, scan, completer.parser.lexicon.is_newline(lexeme)))
    }

    /// Where `lexeme` starts to read `group`, if it can.
    pub fn start_key(&mut self, group: GroupId, lexeme: LexemeId) -> Result<Option<ScanKey>> {
        let lexicon = &mut self.completer.parser.lexicon;
        // Groups that differ only in slots where the lexeme cannot start share its scan.
        let part = self.cache.groups.key(group).within(lexicon[lexeme].starts);
        let (before, part) = (part.before, Group { before: Before::default(), ..part });
        let (cursor, is_parted) = match lexicon.kind(lexeme) {
            Kind::Text(_) => match lexicon.lexer(lexeme).start(before.char)? {
                None => return Ok(None),
                cursor => (cursor, before.parts_from(lexicon.lexer(lexeme).spacing)),
            },
            Kind::Value(_) => (None, false),
            Kind::Token(_) | Kind::Tokens(_) | Kind::Indent | Kind::Dedent | Kind::Tag(_) => {
                return Ok(None);
            }
        };
        let part = if is_parted { part.within(!WORD_SLOTS) } else { part };
        let part = self.cache.group(part);
        Ok(Some((if is_parted { self.non_word(part)? } else { part }, lexeme, cursor)))
    }

    fn non_word(&mut self, group: GroupId) -> Result<GroupId> {
        if let Some(&known) = self.cache.non_word.get(&group) {
            return Ok(known);
        }
        let part = filter::non_word(self.cache.groups.key(group), self.tables.text())?;
        let part = self.cache.group(part);
        self.cache.non_word.insert(group, part);
        Ok(part)
    }

    /// How `lexeme`, from its start, divides `group`, if it takes any of it.
    pub fn scan_from_start(
        &mut self,
        group: GroupId,
        lexeme: LexemeId,
    ) -> Result<Option<(ScanKey, Outcome)>> {
        if let Some(&known) = self.cache.starts.get(&(group, lexeme)) {
            return Ok(known);
        }
        meter::charge(96)?;
        let mut start = None;
        if let Some(key) = self.start_key(group, lexeme)? {
            let Scanned { mut outcome, lines } = self.scan(key)?;
            // What follows a line's end depends on the open blocks, which no memo knows.
            for &(_, groups) in lines.as_deref().unwrap_or_default() {
                let group = self.cache.groups.key(self.cache.group_sets.key(groups)[0]);
                let tokens =
                    group.buckets().flat_map(|bucket| bucket.1).map(|suffix| suffix.token());
                let dependent = Found { dependent: self.cache.sets.of(tokens), ..Found::default() };
                outcome.found = self.cache.sets.join(&[outcome.found, dependent]);
            }
            let is_idle =
                outcome.found == Found::default() && outcome.leftover == GroupSetId::default();
            start = (!is_idle).then_some((key, outcome));
        }
        self.cache.starts.insert((group, lexeme), start);
        Ok(start)
    }
}
