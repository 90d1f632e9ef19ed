//! Divides groups of tokens by guards, lexemes and stack symbols, through the cache.

use tokensieve_vocab::Utf8;

use super::cache::{Entry, FrontId, GroupId, Passage, Split, Way};
use super::pieces::Group;
use super::scan::{self, Scan};
use super::sets::Found;
use super::{Masker, Source};
use crate::Result;
use crate::lex::{Guards, Kind, LexemeId};
use crate::parse::{StackId, SymbolId};

impl Masker<'_> {
    /// The whole tokens that may come after `previous` and the start of a character.
    #[inline]
    pub fn root(&mut self, lead: Utf8, previous: Option<char>) -> Result<GroupId> {
        let previous = self.parser.lexicon.representative(previous)?;
        if let Some(&known) = self.cache.roots.get(&(lead, previous)) {
            return Ok(known);
        }
        let root = self.cache.new_group(Group::new(self.tables.pieces_after(lead), lead, previous));
        self.cache.roots.insert((lead, previous), root);
        Ok(root)
    }

    /// The part of `group` that fails none of `guards`.
    #[inline]
    pub fn filter(&mut self, group: GroupId, guards: Guards) -> Result<GroupId> {
        if guards.is_empty() {
            return Ok(group);
        }
        let lexicon = &mut self.parser.lexicon;
        let key = (group, lexicon.store(guards.clone()));
        if let Some(&known) = self.cache.filters.get(&key) {
            return Ok(known);
        }
        // Many lexemes ask the same of what follows them, such as that it is no letter.
        let alike = (group, lexicon.outcomes(&guards)?);
        let part = match self.cache.alike_filters.get(&alike) {
            Some(&known) => known,
            None => {
                let whole = self.cache.groups.key(group);
                let part = scan::filter(lexicon, &guards, whole, self.tables.text())?;
                let is_shared = part.pieces == whole.pieces;
                let part =
                    if is_shared { self.cache.group(part) } else { self.cache.new_group(part) };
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
        let (lexicon, group) = (&mut self.parser.lexicon, self.cache.groups.key(group));
        let follow = lexicon[lexeme].follow;
        let scan = match (cursor, lexicon.kind(lexeme)) {
            (Some(cursor), _) => {
                let reading =
                    scan::read(lexicon.lexer(lexeme), cursor, follow, group, self.tables)?;
                reading.finish(lexicon, lexeme, self.tables.text())?
            }
            (None, &Kind::Json(schema)) => scan::scan_value(lexicon, schema, group, self.tables)?,
            (None, _) => Scan::default(),
        };
        let ends_lines = lexicon.text(lexeme).is_some_and(|lexer| lexer.tab_width.is_some());
        Ok(self.cache.store(entry, scan, ends_lines))
    }

    /// Where `lexeme` starts to read `group`, if it can.
    pub fn entry(&mut self, group: GroupId, lexeme: LexemeId) -> Result<Option<Entry>> {
        let lexicon = &mut self.parser.lexicon;
        // Groups that differ only in slots where the lexeme cannot start share its split.
        let part = self.cache.groups.key(group).within(lexicon[lexeme].starts);
        let cursor = match lexicon.kind(lexeme) {
            Kind::Text(_) => match lexicon.lexer(lexeme).start(part.previous)? {
                None => return Ok(None),
                cursor => cursor,
            },
            Kind::Json(_) => None,
            Kind::Token(_) | Kind::Indent | Kind::Dedent => return Ok(None),
        };
        Ok(Some((self.cache.group(part), lexeme, cursor)))
    }

    /// How `lexeme`, from its start, divides `group`, if it takes any of it.
    fn start(&mut self, group: GroupId, lexeme: LexemeId) -> Result<Option<(Entry, Passage)>> {
        if let Some(&known) = self.cache.starts.get(&(group, lexeme)) {
            return Ok(known);
        }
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
        let first = self.parser.symbols.table[symbol].first.clone();
        self.parser.fuel.spend(1 + first.count() / 8)?;
        for terminal in first.iter() {
            let lexeme = self.parser.network.terminal(terminal).lexeme;
            if self.parser.lexicon[lexeme].starts.meets(slots)
                && let Some((entry, passage)) = self.start(group, lexeme)?
            {
                ways.push(Way { entry, passage, pushes: self.parser.moves(symbol, terminal)? });
            }
        }
        Ok(ways)
    }

    /// What becomes of the pieces of `front` in the text of `symbol`.
    #[inline]
    pub fn pass(&mut self, front: FrontId, symbol: SymbolId) -> Result<Passage> {
        let facts = &self.parser.symbols.table[symbol];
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
                beyond.extend(self.parser.symbols.table[symbol].is_nullable.then_some(front));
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
        self.parser.fuel.spend(found.len())?;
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
            if !self.parser.stacks[stack].starts.meets(self.cache.fronts[front]) {
                continue;
            }
            if is_forked && !self.cache.scratch.seen.insert((front, stack)) {
                continue;
            }
            let edges = self.parser.stacks.edges(stack).len();
            if edges > 1 && !std::mem::replace(&mut is_forked, true) {
                self.cache.scratch.seen.clear();
            }
            self.parser.fuel.spend(2 * edges)?;
            for at in 0..edges {
                let (symbol, below) = self.parser.stacks.edges(stack)[at];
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
