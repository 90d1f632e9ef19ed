//! The ways to finish one lexeme, and the contexts that they leave.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tokensieve_limits::meter;
use tokensieve_vocab::Utf8;

use super::{Completer, Context, Line, UNAFFORDABLE};
use crate::Result;
use crate::compile::{NEVER, plus};
use crate::lex::{Before, Cursor, Demand, Guards, GuardsId, LexemeId, is_word};
use crate::parse::{At, Point, Thread};

/// No text of more characters is written out just to be priced.
const LONGEST_PRICED: u64 = 1 << 16;
/// A lexeme whose places take more work than this is not searched as a whole. Each is judged when
/// it is met.
const SURVEY_WORK: usize = 200_000;
/// A newline whose states have not come round after this many units of margin may never do so.
const MOST_UNITS: usize = 32;

/// A place within a lexeme of text, with all that bears on how it can end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    lexeme: LexemeId,
    cursor: Cursor,
    /// Those of earlier lexemes.
    guards: GuardsId,
    /// At the start, what the last lexeme left. Elsewhere, what this one would leave.
    before: Before,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Start,
    Within,
    /// Just after a line feed of a newline.
    LineStart,
}

/// Where a token that stays inside a lexeme ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ending {
    pub cursor: Cursor,
    /// The character before `cursor`. It does not count if one is under way.
    pub last: char,
    /// The character that is under way after `cursor`, if any.
    pub unfinished: Utf8,
}

/// The rest of a lexeme. That of a newline stops before its last line's blanks.
#[derive(Clone)]
pub(super) struct Way {
    pub text: String,
    /// The text goes on with the lexer's shortest from here.
    pub tail: Option<Cursor>,
    /// Its tokens, and if it settles, what the separator after it may cost.
    pub price: u64,
    /// None if it is settled.
    pub context: Option<Context>,
}

#[derive(Default)]
pub(super) struct Ways {
    known: FxHashMap<Place, Arc<[Way]>>,
    /// By lexeme, once it is known.
    sure: Vec<Option<bool>>,
    strictest: FxHashMap<LexemeId, Option<Arc<[Context]>>>,
}

impl Place {
    pub fn lexeme(self) -> LexemeId {
        self.lexeme
    }

    pub fn cursor(self) -> Cursor {
        self.cursor
    }
}

impl Completer {
    /// The place before the text `lexeme`, if it may come in `context`.
    pub fn enter(&mut self, context: Context, lexeme: LexemeId) -> Result<Option<Place>> {
        let Context { guards, before, line } = context;
        if line == Line::Ended || (line != Line::Within && self.sees_column(lexeme)?) {
            return Ok(None);
        }
        let cursor = self.parser.lexicon.lexer(lexeme).start(before.char)?;
        Ok(cursor.map(|cursor| Place { lexeme, cursor, guards, before, stage: Stage::Start }))
    }

    /// The places before the text `lexeme` that are under no guard.
    pub(super) fn starts(&mut self, lexeme: LexemeId) -> Result<Vec<Place>> {
        let (guards, before) = Default::default();
        let place = |cursor| Place { lexeme, cursor, guards, before, stage: Stage::Start };
        Ok(self.parser.lexicon.lexer(lexeme).starts()?.into_iter().map(place).collect())
    }

    /// Returns whether the look-behind of `lexeme` can tell an indented line from one that is not.
    pub(super) fn sees_column(&mut self, lexeme: LexemeId) -> Result<bool> {
        let blanks = [' ', '\t'].map(|blank| self.parser.lexicon.has_char(blank).then_some(blank));
        let lexer = self.parser.lexicon.lexer(lexeme);
        let flush = lexer.start(Some('\n'))?;
        for blank in blanks.into_iter().flatten() {
            let indented = lexer.start(Some(blank))?;
            // Look-behind reads one character, so two cursors that are alike meet after another.
            for char in if flush == indented { Vec::new() } else { lexer.samples()? } {
                let mut step = |from: Option<_>| from.map_or(Ok(None), |at| lexer.step(at, char));
                if step(flush)? != step(indented)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The place at `cursor`, after the character `last`.
    #[inline]
    fn place(&mut self, lexeme: LexemeId, cursor: Cursor, last: char) -> Result<Place> {
        let lexer = self.parser.lexicon.lexer(lexeme);
        let is_line_start = last == '\n' && lexer.margin.is_some();
        let stage = if is_line_start { Stage::LineStart } else { Stage::Within };
        let before = match lexer.can_end(cursor) {
            true => self.parser.lexicon.before(lexeme, last)?,
            false => Before::default(),
        };
        Ok(Place { lexeme, cursor, guards: GuardsId::default(), before, stage })
    }

    /// The place of `thread`, if it is in text.
    pub(super) fn place_of(&mut self, point: &Point, thread: Thread) -> Result<Option<Place>> {
        let (At::Text(lexeme, cursor), Some(last)) = (thread.at, point.previous) else {
            return Ok(None);
        };
        Ok(Some(Place { guards: thread.guards, ..self.place(lexeme, cursor, last)? }))
    }

    pub fn step(&mut self, from: Place, char: char) -> Result<Option<Place>> {
        meter::charge(6)?;
        let lexicon = &mut self.parser.lexicon;
        let lexer = lexicon.lexer(from.lexeme);
        if from.stage == Stage::Start && from.before.parts_from(lexer.spacing) && is_word(char) {
            return Ok(None);
        }
        let Some(cursor) = lexer.step(from.cursor, char)? else { return Ok(None) };
        let mut guards = lexicon.guards(from.guards);
        if !lexicon.pass(&mut guards, char)? {
            return Ok(None);
        }
        let guards = lexicon.store(guards);
        Ok(Some(Place { guards, ..self.place(from.lexeme, cursor, char)? }))
    }

    pub fn walk(&mut self, mut place: Place, text: &str) -> Result<Option<Place>> {
        for char in text.chars() {
            let Some(next) = self.step(place, char)? else { return Ok(None) };
            place = next;
        }
        Ok(Some(place))
    }

    /// Returns whether `text` may come at the start `from`, and will end as it does on its own.
    pub(super) fn is_unhindered(&mut self, from: Place, text: &str) -> Result<bool> {
        let lexicon = &mut self.parser.lexicon;
        let lexer = lexicon.lexer(from.lexeme);
        if lexer.looks_behind || from.before.parts_from(lexer.spacing) && text.starts_with(is_word)
        {
            return Ok(false);
        }
        let mut guards = lexicon.guards(from.guards);
        for char in text.chars() {
            if guards.is_empty() {
                break;
            }
            if !lexicon.pass(&mut guards, char)? {
                return Ok(false);
            }
        }
        Ok(guards.is_empty())
    }

    /// The context that the lexeme leaves if it ends just here.
    pub fn end_here(&mut self, place: Place) -> Option<Context> {
        let lexicon = &mut self.parser.lexicon;
        if place.stage == Stage::Start || !lexicon.lexer(place.lexeme).can_end(place.cursor) {
            return None;
        }
        let mut guards = lexicon.guards_after(place.lexeme, place.cursor);
        guards.extend(lexicon.guards(place.guards));
        Some(Context { guards: lexicon.store(guards), before: place.before, line: Line::Within })
    }

    /// The context after a [`Way`] that stops at `place`. After a newline it holds for any column.
    pub(super) fn end(&mut self, mut place: Place) -> Result<Option<Context>> {
        let Some(margin) = self.parser.lexicon.lexer(place.lexeme).margin.clone() else {
            return Ok(self.end_here(place));
        };
        let (mut guards, mut seen, before) = (Guards::new(), Vec::new(), place.before);
        if place.stage != Stage::LineStart {
            return Ok(None);
        }
        while !seen.contains(&place) {
            let (Some(end), Some(next)) = (self.end_here(place), self.walk(place, &margin.unit)?)
            else {
                return Ok(None);
            };
            if seen.len() == MOST_UNITS {
                return Ok(None);
            }
            guards.extend(self.parser.lexicon.guards(end.guards));
            seen.push(std::mem::replace(&mut place, next));
        }
        Ok(Some(Context { guards: self.parser.lexicon.store(guards), before, line: Line::Open }))
    }

    /// The shortest way to each context, nearest first, up to the first that `is_enough`.
    pub(super) fn search(
        &mut self,
        from: Place,
        mut is_enough: impl FnMut(&mut Self, Context) -> Result<bool>,
    ) -> Result<Vec<(String, Context)>> {
        let lexeme = from.lexeme;
        let is_newline = self.parser.lexicon.lexer(lexeme).margin.is_some();
        if !is_newline {
            let text = self.parser.lexicon.lexer(lexeme).shortest(from.cursor)?;
            let end = self.walk(from, &text)?.and_then(|end| self.end_here(end));
            if let Some(context) = end
                && is_enough(self, context)?
            {
                return Ok(vec![(text, context)]);
            }
        }
        let guards = self.parser.lexicon.guards(from.guards);
        let mut chars = self.parser.lexicon.samples_within(lexeme, &guards)?.to_vec();
        chars.extend(is_newline.then_some('\n'));
        // Each place that was reached, with its depth, and the arrival and character before it.
        let mut arrivals = vec![(from, 0u64, None::<(usize, char)>)];
        let mut queue = BinaryHeap::from([Reverse((0, 0, 0))]);
        let (mut visited, mut contexts) = (FxHashSet::default(), FxHashSet::default());
        let mut found = Vec::new();
        while let Some(Reverse((_, _, at))) = queue.pop() {
            let (place, depth, _) = arrivals[at];
            if !visited.insert(place) {
                continue;
            }
            if let Some(context) = self.end(place)?.filter(|&context| contexts.insert(context)) {
                let back = std::iter::successors(arrivals[at].2, |by| arrivals[by.0].2);
                let chars: Vec<_> = back.map(|by| by.1).collect();
                meter::charge(chars.len())?;
                found.push((chars.into_iter().rev().collect(), context));
                if is_enough(self, context)? {
                    break;
                }
            }
            for &char in &chars {
                if let Some(next) = self.step(place, char)?.filter(|next| !visited.contains(next)) {
                    meter::charge(24)?;
                    let rest = self.parser.lexicon.lexer(lexeme).distance(next.cursor)?;
                    queue.push(Reverse((rest.saturating_add(depth + 1), rest, arrivals.len())));
                    arrivals.push((next, depth + 1, Some((at, char))));
                }
            }
        }
        Ok(found)
    }

    /// The shortest way to each context, up to the first that settles.
    pub(super) fn ways(&mut self, from: Place) -> Result<Arc<[Way]>> {
        if let Some(known) = self.ways.known.get(&from) {
            return Ok(known.clone());
        }
        let mut ways = Vec::from_iter(self.free_way(from)?);
        if ways.is_empty() {
            for (text, context) in self.search(from, |this, end| this.settles(from.lexeme, end))? {
                self.parser.spend(4 + text.len() / 8)?;
                let excess = self.excess_if_settled(from.lexeme, context)?;
                let price = plus(self.tokens_in(text.as_bytes()), excess.unwrap_or(0));
                let context = excess.is_none().then_some(context);
                ways.push(Way { text, tail: None, price, context });
            }
        }
        self.parser.spend(12)?;
        Ok(self.ways.known.entry(from).or_insert(ways.into()).clone())
    }

    /// In a free lexeme the shortest text will do, and a very long one need not be written.
    fn free_way(&mut self, from: Place) -> Result<Option<Way>> {
        if from.guards != GuardsId::default() || from.stage == Stage::Start {
            return Ok(None);
        }
        let Some(strictest) = self.strictest_ends(from.lexeme)? else { return Ok(None) };
        let mut excess = 0;
        for &context in strictest.iter() {
            excess = excess.max(self.excess_if_settled(from.lexeme, context)?.unwrap_or(0));
        }
        let price = plus(self.shortest_price(from.lexeme, from.cursor)?, excess);
        Ok(Some(Way { text: String::new(), tail: Some(from.cursor), price, context: None }))
    }

    /// The tokens in the lexer's shortest text from `cursor`.
    pub(super) fn shortest_price(&mut self, lexeme: LexemeId, cursor: Cursor) -> Result<u64> {
        let lexer = self.parser.lexicon.lexer(lexeme);
        Ok(match lexer.distance(cursor)? {
            0..=LONGEST_PRICED => {
                let text = lexer.shortest(cursor)?;
                self.tokens_in(text.as_bytes())
            }
            chars => chars.saturating_mul(4).min(UNAFFORDABLE),
        })
    }

    /// Returns whether `lexeme` is *free*: every text of it ends in a settled context, and that
    /// shows without a search of its states.
    #[inline]
    pub fn is_free(&mut self, lexeme: LexemeId) -> Result<bool> {
        Ok(!self.parser.lexicon.has_contexts || self.strictest_ends(lexeme)?.is_some())
    }

    /// If `lexeme` is free, settled contexts among which is one as strict as each of its own.
    fn strictest_ends(&mut self, lexeme: LexemeId) -> Result<Option<Arc<[Context]>>> {
        if let Some(known) = self.ways.strictest.get(&lexeme) {
            return Ok(known.clone());
        }
        let lexicon = &mut self.parser.lexicon;
        let lexer = lexicon.lexer(lexeme);
        let mut is_free = lexer.margin.is_none() && lexer.is_guarded == lexer.is_own_rival;
        let guards =
            if lexer.is_own_rival { smallvec![(lexeme, Demand::Apart)] } else { smallvec![] };
        let (guards, mut contexts) = (lexicon.store(guards), Vec::new());
        for before in if is_free { lexicon.all_befores(lexeme)? } else { Vec::new() } {
            let context = Context { guards, before, line: Line::Within };
            is_free = is_free && self.settles(lexeme, context)?;
            contexts.push(context);
        }
        Ok(self.ways.strictest.entry(lexeme).or_insert(is_free.then(|| contexts.into())).clone())
    }

    /// Returns whether every place in `lexeme` that is under no earlier guard has a way that settles.
    #[inline]
    pub fn is_sure(&mut self, lexeme: LexemeId) -> Result<bool> {
        let at = lexeme.0 as usize;
        if let Some(&Some(known)) = self.ways.sure.get(at) {
            return Ok(known);
        }
        let is_sure = self.is_free(lexeme)?
            || meter::rationed(SURVEY_WORK, || self.all_places_settle(lexeme)) == Ok(true);
        meter::charge(0)?;
        self.ways.sure.resize(self.ways.sure.len().max(at + 1), None);
        Ok(*self.ways.sure[at].insert(is_sure))
    }

    fn all_places_settle(&mut self, lexeme: LexemeId) -> Result<bool> {
        let lexicon = &mut self.parser.lexicon;
        let is_newline = lexicon.lexer(lexeme).margin.is_some();
        let mut chars = lexicon.samples_within(lexeme, &Guards::new())?.to_vec();
        chars.extend(is_newline.then_some('\n'));
        let mut pending = lexicon.lexer(lexeme).starts()?;
        let (mut cursors, mut places) = (FxHashSet::default(), FxHashSet::default());
        while let Some(cursor) = pending.pop() {
            meter::charge(4 * chars.len())?;
            for &char in &chars {
                let Some(next) = self.parser.lexicon.lexer(lexeme).step(cursor, char)? else {
                    continue;
                };
                pending.extend(cursors.insert(next).then_some(next));
                let place = self.place(lexeme, next, char)?;
                if !places.insert(place) {
                    continue;
                }
                meter::charge(32)?;
                // Every other place leads to one that can end.
                let settles = match self.end_here(place) {
                    _ if is_newline => self.settled_price(place)?.is_some(),
                    Some(end) if !self.settles(lexeme, end)? => {
                        self.parser.lexicon.lexer(lexeme).cap.is_none()
                            && self.settled_price(place)?.is_some()
                    }
                    _ => true,
                };
                if !settles {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The price of the way from `place` that settles, if it has one.
    fn settled_price(&mut self, place: Place) -> Result<Option<u64>> {
        Ok(self.ways(place)?.last().filter(|way| way.context.is_none()).map(|way| way.price))
    }

    /// The price of the rest of `lexeme` after a token, if that can end in a settled context.
    pub fn after_ending(&mut self, lexeme: LexemeId, ending: Ending) -> Result<Option<u64>> {
        let Ending { cursor, last, unfinished } = ending;
        let ends: SmallVec<[_; 1]> = match unfinished.is_boundary() {
            true => smallvec![(last, cursor)],
            false => self.parser.lexicon.lexer(lexeme).after(cursor, unfinished)?.into(),
        };
        let mut least = NEVER;
        for (last, cursor) in ends {
            meter::charge(6)?;
            let place = self.place(lexeme, cursor, last)?;
            least = least.min(self.settled_price(place)?.unwrap_or(NEVER));
        }
        Ok((least != NEVER).then(|| plus(least, self.tokens_to_finish(unfinished.missing()))))
    }

    /// Returns whether the shortest ending of the text of `thread` is the one that it is priced at.
    pub(super) fn may_hurry(&mut self, point: &Point, thread: Thread) -> Result<bool> {
        let Some(place) = self.place_of(point, thread)? else { return Ok(false) };
        if place.guards != GuardsId::default() || self.is_free(place.lexeme)? {
            return Ok(place.guards == GuardsId::default());
        }
        let distance = self.parser.lexicon.lexer(place.lexeme).distance(place.cursor)?;
        let is_shortest =
            |way: &Way| way.context.is_none() && way.text.chars().count() as u64 == distance;
        Ok(point.partial.is_boundary() && self.ways(place)?.last().is_some_and(is_shortest))
    }
}
