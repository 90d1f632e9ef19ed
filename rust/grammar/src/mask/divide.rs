//! Divides groups of tokens by guards, lexemes and stack symbols, through the cache.

use tokensieve_limits::meter;
use tokensieve_vocab::Utf8;

use super::cache::{Entry, FrontId, GroupId, Passage, Split, Way};
use super::pieces::Group;
use super::scan::{self, Scan};
use super::sets::Found;
use super::{Masker, Source, filter};
use crate::Result;
use crate::lex::{Before, Guards, Kind, LexemeId, Starts, slot_of};
use crate::parse::{StackId, SymbolId};

/// Where filtering takes more work than this, reading every token costs less than dividing the rest.
const FILTER_WORK: usize = 1_000_000;

impl Masker<'_> {
    /// The whole tokens that may come after `before` and the start of a character.
    #[inline]
    pub fn root(&mut self, lead: Utf8, before: Before) -> GroupId {
        if let Some(&known) = self.cache.roots.get(&(lead, before)) {
            return known;
        }
        let root = self.cache.new_group(Group::new(self.tables.pieces_after(lead), lead, before));
        self.cache.roots.insert((lead, before), root);
        root
    }

    /// The part of `group` that fails none of `guards`, unless they stay undecided in too much of it.
    /// If their lexeme `has_just_ended`, what cannot follow it may be left out too.
    #[inline]
    pub fn filter(
        &mut self,
        group: GroupId,
        guards: Guards,
        has_just_ended: bool,
    ) -> Result<Option<GroupId>> {
        if guards.is_empty() {
            return Ok(Some(group));
        }
        let lexicon = &mut self.completer.parser.lexicon;
        let key = (group, lexicon.store(guards.clone()), has_just_ended);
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
        let group = self.cache.group(self.cache.groups.key(group).within(slots));
        // Many lexemes ask the same of what follows them, such as that it is no letter.
        let alike = (group, lexicon.outcomes(&guards)?);
        let part = match self.cache.alike_filters.get(&alike) {
            Some(&known) => known,
            None => {
                let whole = self.cache.groups.key(group);
                let sift = || filter::by_guards(lexicon, &guards, whole, self.tables.text());
                let part = meter::rationed(FILTER_WORK, sift).ok();
                meter::charge(0)?;
                let part = part.map(|part| self.cache.part(group, part));
                self.cache.memory += size_of_val(&alike.1[..]);
                self.cache.alike_filters.insert(alike, part);
                part
            }
        };
        self.cache.filters.insert(key, part);
        Ok(part)
    }

    #[inline]
    pub fn split(&mut self, entry: Entry) -> Result<Split> {
        match self.cache.splits.get(&entry) {
            Some(known) => Ok(known.clone()),
            None => self.first_split(entry),
        }
    }

    fn first_split(&mut self, entry @ (group, lexeme, cursor): Entry) -> Result<Split> {
        let (completer, group) = (&mut *self.completer, self.cache.groups.key(group));
        let scan = match (cursor, completer.parser.lexicon.kind(lexeme)) {
            (Some(cursor), _) => {
                let from = (cursor, completer.is_sure(lexeme)?);
                let lexicon = &mut completer.parser.lexicon;
                let follow = lexicon[lexeme].follow;
                let reading = scan::read(lexicon.lexer(lexeme), from, follow, group, self.tables)?;
                reading.finish(completer, lexeme, self.tables.text())?
            }
            (None, &Kind::Json(schema)) => {
                let is_sure = completer.settles_after_value(lexeme)?;
                scan::scan_value(
                    &completer.parser.lexicon.schemas[schema],
                    is_sure,
                    group,
                    self.tables,
                )?
            }
            (None, _) => Scan::default(),
        };
        Ok(self.cache.store(entry, scan, completer.parser.lexicon.is_newline(lexeme)))
    }

    /// Where `lexeme` starts to read `group`, if it can.
    pub fn entry(&mut self, group: GroupId, lexeme: LexemeId) -> Result<Option<Entry>> {
        let lexicon = &mut self.completer.parser.lexicon;
        // Groups that differ only in slots where the lexeme cannot start share its split.
        let part = self.cache.groups.key(group).within(lexicon[lexeme].starts);
        let (before, part) = (part.before, Group { before: Before::default(), ..part });
        let (cursor, is_parted) = match lexicon.kind(lexeme) {
            Kind::Text(_) => match lexicon.lexer(lexeme).start(before.char)? {
                None => return Ok(None),
                cursor => (cursor, before.parts_from(lexicon.lexer(lexeme).spacing)),
            },
            Kind::Json(_) => (None, false),
            Kind::Token(_) | Kind::Indent | Kind::Dedent | Kind::Tag(_) => return Ok(None),
        };
        let part = self.cache.group(part);
        Ok(Some((if is_parted { self.unworded(part)? } else { part }, lexeme, cursor)))
    }

    fn unworded(&mut self, group: GroupId) -> Result<GroupId> {
        if let Some(&known) = self.cache.unworded.get(&group) {
            return Ok(known);
        }
        let part = filter::unworded(self.cache.groups.key(group), self.tables.text())?;
        let part = self.cache.part(group, part);
        self.cache.unworded.insert(group, part);
        Ok(part)
    }

    /// How `lexeme`, from its start, divides `group`, if it takes any of it.
    fn start(&mut self, group: GroupId, lexeme: LexemeId) -> Result<Option<(Entry, Passage)>> {
        if let Some(&known) = self.cache.starts.get(&(group, lexeme)) {
            return Ok(known);
        }
        meter::charge(96)?;
        let mut start = None;
        if let Some(entry) = self.entry(group, lexeme)? {
            let Split { mut passage, lines } = self.split(entry)?;
            // What follows a line's end depends on the open blocks, which no memo knows.
            for &(_, front) in lines.as_deref().unwrap_or_default() {
                let group = self.cache.groups.key(self.cache.fronts.key(front)[0]);
                let tokens = group.buckets().flat_map(|bucket| bucket.1).map(|piece| piece.token());
                let doubted = Found { doubtful: self.cache.sets.of(tokens), ..Found::default() };
                passage.found = self.cache.sets.join(&[passage.found, doubted]);
            }
            let is_idle = passage.found == Found::default() && passage.beyond == FrontId::default();
            start = (!is_idle).then_some((entry, passage));
        }
        self.cache.starts.insert((group, lexeme), start);
        Ok(start)
    }

    pub fn ways(&mut self, group: GroupId, symbol: SymbolId) -> Result<Vec<Way>> {
        let (slots, mut ways) = (self.cache.groups.key(group).slots, Vec::new());
        let first = self.completer.parser.symbols.table[symbol].first.clone();
        meter::charge(4 + first.count())?;
        for terminal in first.iter() {
            let lexeme = self.completer.parser.network.lexeme(terminal);
            if self.completer.parser.lexicon[lexeme].starts.meets(slots)
                && let Some((entry, passage)) = self.start(group, lexeme)?
            {
                meter::charge(10)?;
                ways.push(Way {
                    entry,
                    passage,
                    pushes: self.completer.parser.moves(symbol, terminal)?,
                });
            }
        }
        Ok(ways)
    }

    /// What becomes of the pieces of `front` in the text of `symbol`.
    #[inline]
    pub fn pass(&mut self, front: FrontId, symbol: SymbolId) -> Result<Passage> {
        let facts = &self.completer.parser.symbols.table[symbol];
        if !facts.starts.meets(self.cache.fronts[front]) {
            let beyond = if facts.is_nullable { front } else { FrontId::default() };
            return Ok(Passage { found: Found::default(), beyond });
        }
        match self.cache.passages.get(&(front, symbol)) {
            Some(&known) => Ok(known),
            None => tokensieve_limits::deep(|| self.first_pass(front, symbol)),
        }
    }

    fn first_pass(&mut self, front: FrontId, symbol: SymbolId) -> Result<Passage> {
        let (mut found, mut beyond) = (Vec::new(), Vec::new());
        match self.cache.fronts.key(front)[..] {
            [group] => {
                beyond.extend(
                    self.completer.parser.symbols.table[symbol].is_nullable.then_some(front),
                );
                for Way { passage, pushes, .. } in self.ways(group, symbol)? {
                    found.push(passage.found);
                    for push in pushes.iter() {
                        let mut front = passage.beyond;
                        for &symbol in push {
                            let passage = self.pass(front, symbol)?;
                            found.push(passage.found);
                            front = passage.beyond;
                        }
                        beyond.push(front);
                    }
                }
            }
            ref groups => {
                for group in Vec::from(groups) {
                    let passage = self.pass(self.cache.groups[group], symbol)?;
                    found.push(passage.found);
                    beyond.push(passage.beyond);
                }
            }
        }
        meter::charge(32 + 6 * found.len())?;
        let passage = self.cache.join(&found, beyond);
        self.cache.passages.insert((front, symbol), passage);
        Ok(passage)
    }

    /// Follows the `Beyond` sources down their stacks. `visit` sees each front and the symbol that
    /// it meets, with the stacks beneath, and what is found there.
    #[inline]
    pub fn descend(
        &mut self,
        source: &Source,
        mut visit: impl FnMut(&mut Self, (FrontId, SymbolId, StackId), Found) -> Result<()>,
    ) -> Result<()> {
        let &Source::Beyond { front, stack, .. } = source else { return Ok(()) };
        let mut pending = std::mem::take(&mut self.cache.scratch.pending);
        // Stacks share their lower parts, which are reached twice only below a fork.
        let mut is_forked = false;
        pending.push((front, stack));
        while let Some((front, stack)) = pending.pop() {
            if !self.completer.parser.stacks[stack].starts.meets(self.cache.fronts[front]) {
                continue;
            }
            if is_forked && !self.cache.scratch.seen.insert((front, stack)) {
                continue;
            }
            let edges = self.completer.parser.stacks.edges(stack).len();
            if edges > 1 && !std::mem::replace(&mut is_forked, true) {
                self.cache.scratch.seen.clear();
            }
            meter::charge(8 * edges)?;
            for at in 0..edges {
                let (symbol, below) = self.completer.parser.stacks.edges(stack)[at];
                let passage = self.pass(front, symbol)?;
                if passage.found != Found::default() {
                    visit(self, (front, symbol, below), passage.found)?;
                }
                pending.push((passage.beyond, below));
            }
        }
        self.cache.scratch.pending = pending;
        Ok(())
    }
}
