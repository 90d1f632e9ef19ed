//! Checks that look-around leaves a way on from every place within a terminal.
//!
//! Unlike [`super::separable`], this refuses only what is sure to be a dead end: a search that is
//! cut short counts as a way on.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::{Fault, Terminal};

use super::MOST_PLACES;
use super::build::Builder;
use super::draft::Draft;
use super::network::{NodeId, TerminalId};
use super::separable::Use;
use crate::lex::{Cursor, Demand, Guards, Kind, LexemeId};
use crate::table::{Id, distinct};
use crate::{Error, Result};

/// What a finished terminal leaves to the next: its look-ahead and its last character.
type Seam = (Guards, Option<char>);

/// A place within a terminal.
struct Place {
    /// If the terminal may end here.
    seam: Option<Seam>,
    /// The places one character on, unless they were not searched.
    next: Option<Vec<usize>>,
}

struct Checker<'b> {
    builder: &'b mut Builder,
    callers: Vec<Vec<Use>>,
    firsts: FxHashMap<NodeId, Rc<[TerminalId]>>,
    fitting: FxHashMap<(Seam, LexemeId), bool>,
    /// Characters that the terminals with look-behind tell apart.
    behind: Vec<char>,
    /// The terminals whose own patterns have look-around. Greedy rivals add more, which stands only
    /// where one of those rivals goes on.
    written: FxHashSet<*const Terminal>,
}

impl Builder {
    pub fn check_look_around(&mut self, draft: &Draft) -> Result<(), Error> {
        let lexers = || self.lexicon.ids().filter_map(|id| self.lexicon.text(id));
        let mut behind: Vec<_> =
            lexers().filter(|l| l.looks_behind).flat_map(|l| l.samples()).collect();
        if !behind.is_empty() {
            behind.extend(' '..='~');
        } else if !self.lexicon.has_guards {
            return Ok(());
        }
        let (uses, callers) = self.uses_and_callers();
        let written = draft.terminals.iter().filter_map(|terminal| match &terminal.kind {
            Kind::Text(spec) if spec.expression.outline().has_assertions => {
                terminal.origin.as_ref()
            }
            _ => None,
        });
        let written = written.map(Arc::as_ptr).collect();
        let (firsts, fitting) = Default::default();
        let mut checker = Checker { builder: self, callers, firsts, fitting, behind, written };
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            checker.check(uses[0].0, uses.iter().map(|found| found.1))?;
        }
        Ok(())
    }
}

impl Checker<'_> {
    fn check(
        &mut self,
        terminal: TerminalId,
        uses: impl Iterator<Item = Use>,
    ) -> Result<(), Error> {
        let lexeme = self.builder.network.terminal(terminal).lexeme;
        if self.builder.lexicon.text(lexeme).is_none() {
            return Ok(());
        }
        let looks_ahead = self.builder.sources[terminal.index()]
            .origin
            .as_ref()
            .is_some_and(|origin| self.written.contains(&Arc::as_ptr(origin)));
        let mut places = None;
        for at in uses {
            if !looks_ahead && (self.behind.is_empty() || self.obstacle(at, None)?.is_none()) {
                continue;
            }
            let places = match &mut places {
                Some(known) => known,
                unknown => unknown.insert(self.places(lexeme, looks_ahead)?),
            };
            if let Some(follower) = self.dead_end(places, at)? {
                return Err(self.refusal(terminal, follower));
            }
        }
        Ok(())
    }

    fn refusal(&self, terminal: TerminalId, follower: Option<TerminalId>) -> Error {
        let origin = |id: TerminalId| self.builder.sources[id.index()].origin.as_ref();
        let name =
            |id| origin(id).map_or("some text".to_owned(), |o| format!("the terminal {}", o.name));
        let reason = format!(
            "{} cannot be separated from {}, which may have to follow it: look-around rules that out",
            name(terminal),
            follower.map_or("the end of the text".to_owned(), name),
        );
        match origin(terminal).or_else(|| origin(follower?)) {
            Some(origin) => Fault::at(reason, origin.span.clone()).into(),
            None => Error::unplaced(reason),
        }
    }

    /// The places that some text of `lexeme` reaches, nearest first.
    fn places(&mut self, lexeme: LexemeId, looks_ahead: bool) -> Result<Vec<Place>> {
        let lexicon = &mut self.builder.lexicon;
        let chars = distinct([lexicon.lexer(lexeme).samples(), self.behind.clone()].concat());
        // A start has no last character, and no terminal ends there.
        let starts = lexicon.lexer(lexeme).starts()?.into_iter();
        let mut keys: Vec<(Cursor, Option<Option<char>>)> = starts.map(|at| (at, None)).collect();
        let mut places = Vec::new();
        while let Some(&(cursor, last)) = keys.get(places.len()) {
            let mut guards = lexicon.guards_after(lexeme, cursor);
            guards.retain(|guard| looks_ahead && !matches!(guard.1, Demand::Longest(_)));
            let seam = last.filter(|_| lexicon.lexer(lexeme).can_end(cursor)).map(|c| (guards, c));
            let mut next = (keys.len() < MOST_PLACES).then(Vec::new);
            if let Some(next) = &mut next {
                for &char in &chars {
                    let Some(cursor) = lexicon.lexer(lexeme).step(cursor, char)? else { continue };
                    let key = (cursor, Some(lexicon.representative(Some(char))?));
                    let at = keys.iter().position(|known| *known == key).unwrap_or(keys.len());
                    keys.extend((at == keys.len()).then_some(key));
                    next.push(at);
                }
            }
            places.push(Place { seam, next: next.map(distinct) });
        }
        Ok(places)
    }

    /// If one of `places` leads to no seam that may stand before `at`, what is in the way.
    fn dead_end(&mut self, places: &[Place], at: Use) -> Result<Option<Option<TerminalId>>> {
        let (mut is_live, mut obstacles) = (Vec::new(), Vec::new());
        for place in places {
            let seam = place.seam.as_ref().filter(|_| place.next.is_some());
            let obstacle = seam.map(|seam| self.obstacle(at, Some(seam))).transpose()?;
            is_live.push(place.next.is_none() || obstacle == Some(None));
            obstacles.push(obstacle.flatten());
        }
        let leads_on =
            |at: usize, is_live: &[bool]| places[at].next.iter().flatten().any(|&to| is_live[to]);
        while let Some(at) = (0..places.len()).rfind(|&at| !is_live[at] && leads_on(at, &is_live)) {
            is_live[at] = true;
        }
        Ok(obstacles
            .into_iter()
            .zip(is_live)
            .find_map(|(obstacle, is_live)| obstacle.filter(|_| !is_live)))
    }

    /// What must follow `at` in some text, but cannot follow `seam`: a terminal, or else the end of
    /// the text. With no seam, every terminal with look-behind is taken to fail.
    fn obstacle(&mut self, at: Use, seam: Option<&Seam>) -> Result<Option<Option<TerminalId>>> {
        let (mut pending, mut finished) = (vec![at], FxHashSet::default());
        'uses: while let Some((node, owner)) = pending.pop() {
            let first = self
                .firsts
                .entry(node)
                .or_insert_with(|| self.builder.first([node]).into())
                .clone();
            for &follower in first.iter() {
                if self.may_follow(seam, follower)? {
                    continue 'uses;
                }
            }
            if !self.builder.network.ends(node) {
                if let Some(&follower) = first.first() {
                    return Ok(Some(Some(follower)));
                }
            } else if finished.insert(owner) {
                if let Some((guards, _)) = seam
                    && owner == self.builder.network.start
                    && !self.builder.lexicon.pass_end(guards)?
                {
                    return Ok(Some(None));
                }
                pending.extend(&self.callers[owner.0 as usize]);
            }
        }
        Ok(None)
    }

    fn may_follow(&mut self, seam: Option<&Seam>, terminal: TerminalId) -> Result<bool> {
        let Builder { network, lexicon, .. } = &mut *self.builder;
        let terminal = network.terminal(terminal);
        let Some(lexer) = lexicon.text(terminal.lexeme) else { return Ok(true) };
        let Some(seam) = seam else { return Ok(!lexer.looks_behind) };
        let mut lexemes = vec![terminal.lexeme];
        for separator in network.separators.iter().filter(|s| s.scope == terminal.scope) {
            if lexicon.lexer(terminal.lexeme).start(separator.text.chars().next_back())?.is_some() {
                lexemes = network.scopes[terminal.scope]
                    .iter()
                    .map(|&id| network.terminal(id).lexeme)
                    .collect();
                lexemes.push(terminal.lexeme);
                break;
            }
        }
        for lexeme in lexemes {
            let key = (seam.clone(), lexeme);
            if !self.fitting.contains_key(&key) {
                let fits = self.fits(seam, lexeme)?;
                self.fitting.insert(key.clone(), fits);
            }
            if self.fitting[&key] {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether some text of `lexeme` may directly follow `seam`.
    fn fits(&mut self, (guards, last): &Seam, lexeme: LexemeId) -> Result<bool> {
        let lexicon = &mut self.builder.lexicon;
        let Some(start) = lexicon.lexer(lexeme).start(*last)? else { return Ok(false) };
        let (mut pending, mut seen) = (vec![(start, guards.clone())], FxHashSet::default());
        while let Some((cursor, guards)) = pending.pop() {
            for char in lexicon.all_samples() {
                let Some(next) = lexicon.lexer(lexeme).step(cursor, char)? else { continue };
                let mut guards = guards.clone();
                if !lexicon.pass(&mut guards, char)? {
                    continue;
                }
                if guards.is_empty()
                    || lexicon.lexer(lexeme).can_end(next)
                    || seen.len() > MOST_PLACES
                {
                    return Ok(true);
                }
                pending.extend(seen.insert((next, guards.clone())).then_some((next, guards)));
            }
        }
        Ok(false)
    }
}
