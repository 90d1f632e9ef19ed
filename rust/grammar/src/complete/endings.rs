//! The ways to finish one lexeme, and the contexts that they leave.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tokensieve_limits::meter;
use tokensieve_vocab::Utf8;

use super::state::Stage;
use super::{Completer, Context, LexemeState, Line, ListId, UNAFFORDABLE};
use crate::Result;
use crate::compile::{NEVER, plus};
use crate::lex::{Cursor, Demand, Guards, GuardsId, LexemeId};
use crate::parse::{Point, Thread};

/// No text of more characters is written out just to be priced.
const LONGEST_PRICED: u64 = 1 << 16;
/// A lexeme whose states take more work than this is not searched as a whole. Each is judged when
/// it is met.
const SURVEY_WORK: usize = 200_000;
/// For a wide lexeme more pays, since without a survey no sieve serves its scans.
const WIDE_SURVEY_WORK: usize = 1_200_000;
/// A lexeme with more states than this has no [`Completer::ceiling`].
const MOST_PRICED_STATES: usize = 256;
const CEILING_WORK: usize = 100_000;

/// Where a token that stays inside a lexeme ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TokenEnd {
    pub cursor: Cursor,
    /// The character before `cursor`. It does not count if one is under way.
    pub last: char,
    /// The character that is under way after `cursor`, if any.
    pub unfinished: Utf8,
}

/// The rest of a lexeme. That of a newline stops before its last line's blanks.
#[derive(Clone)]
pub(super) struct Ending {
    pub text: String,
    /// The text goes on with the lexer's shortest from here.
    pub tail: Option<Cursor>,
    /// Its tokens, and if it is safe, what the separator after it may cost.
    pub price: u64,
    /// None if it is safe.
    pub context: Option<Context>,
}

#[derive(Default)]
pub(super) struct Endings {
    known: FxHashMap<LexemeState, Arc<[Ending]>>,
    /// By lexeme, once it is known.
    always_live: Vec<Option<bool>>,
    strictest: FxHashMap<LexemeId, Option<Arc<[Context]>>>,
    ceilings: FxHashMap<LexemeId, u64>,
}

impl Completer {
    /// The shortest ending in each context, nearest first, up to the first that `is_enough`.
    pub(super) fn search(
        &mut self,
        from: LexemeState,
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
        // Each state that was reached, with its depth, and the arrival and character before it.
        let mut arrivals = vec![(from, 0u64, None::<(usize, char)>)];
        let mut queue = BinaryHeap::from([Reverse((0, 0, 0))]);
        let (mut visited, mut contexts) = (FxHashSet::default(), FxHashSet::default());
        let mut found = Vec::new();
        while let Some(Reverse((_, _, at))) = queue.pop() {
            let (state, depth, _) = arrivals[at];
            if !visited.insert(state) {
                continue;
            }
            if let Some(context) = self.end(state)?.filter(|&context| contexts.insert(context)) {
                let back = std::iter::successors(arrivals[at].2, |by| arrivals[by.0].2);
                let chars: Vec<_> = back.map(|by| by.1).collect();
                meter::charge(chars.len())?;
                found.push((chars.into_iter().rev().collect(), context));
                if is_enough(self, context)? {
                    break;
                }
            }
            for &char in &chars {
                if let Some(next) = self.step(state, char)?.filter(|next| !visited.contains(next)) {
                    meter::charge(24)?;
                    let rest = self.parser.lexicon.lexer(lexeme).distance(next.cursor)?;
                    queue.push(Reverse((rest.saturating_add(depth + 1), rest, arrivals.len())));
                    arrivals.push((next, depth + 1, Some((at, char))));
                }
            }
        }
        Ok(found)
    }

    /// The shortest ending in each context, up to the first that is safe.
    pub(super) fn endings(&mut self, from: LexemeState) -> Result<Arc<[Ending]>> {
        if let Some(known) = self.endings.known.get(&from) {
            return Ok(known.clone());
        }
        let mut endings = Vec::from_iter(self.safe_shortest_ending(from)?);
        if endings.is_empty() {
            for (text, context) in self.search(from, |this, end| this.is_safe(from.lexeme, end))? {
                self.parser.charge_stored(4 + text.len() / 8)?;
                let separator_price = self.separator_price_if_safe(from.lexeme, context)?;
                let price = plus(self.tokens_in(text.as_bytes()), separator_price.unwrap_or(0));
                let context = separator_price.is_none().then_some(context);
                endings.push(Ending { text, tail: None, price, context });
            }
        }
        self.parser.charge_stored(12)?;
        Ok(self.endings.known.entry(from).or_insert(endings.into()).clone())
    }

    /// If the lexeme always ends safely its shortest text will do, and need not be written out.
    fn safe_shortest_ending(&mut self, from: LexemeState) -> Result<Option<Ending>> {
        if from.guards != GuardsId::default() || from.stage == Stage::Start {
            return Ok(None);
        }
        let Some(separator_price) = self.dearest_separator(from.lexeme)? else { return Ok(None) };
        let price = plus(self.shortest_price(from.lexeme, from.cursor)?, separator_price);
        Ok(Some(Ending { text: String::new(), tail: Some(from.cursor), price, context: None }))
    }

    /// If `lexeme` always ends safely, the most that a separator after it may cost.
    fn dearest_separator(&mut self, lexeme: LexemeId) -> Result<Option<u64>> {
        let (Some(strictest), mut most) = (self.strictest_ends(lexeme)?, 0) else {
            return Ok(None);
        };
        for &context in strictest.iter() {
            most = most.max(self.separator_price_if_safe(lexeme, context)?.unwrap_or(0));
        }
        Ok(Some(most))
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

    /// Returns whether every text of `lexeme` ends in a safe context, and that shows
    /// without a search of its states.
    #[inline]
    pub fn always_ends_safely(&mut self, lexeme: LexemeId) -> Result<bool> {
        Ok(!self.parser.lexicon.has_contexts || self.strictest_ends(lexeme)?.is_some())
    }

    /// If `lexeme` always ends safely, contexts among which is one as strict as each of its own.
    fn strictest_ends(&mut self, lexeme: LexemeId) -> Result<Option<Arc<[Context]>>> {
        if let Some(known) = self.endings.strictest.get(&lexeme) {
            return Ok(known.clone());
        }
        let lexicon = &mut self.parser.lexicon;
        let lexer = lexicon.lexer(lexeme);
        let mut is_safe = lexer.margin.is_none() && lexer.is_guarded == lexer.is_own_rival;
        let guards =
            if lexer.is_own_rival { smallvec![(lexeme, Demand::Apart)] } else { smallvec![] };
        let (guards, mut contexts) = (lexicon.store(guards), Vec::new());
        for before in if is_safe { lexicon.all_befores(lexeme)? } else { Vec::new() } {
            let context = Context { guards, before, line: Line::Within };
            is_safe = is_safe && self.is_safe(lexeme, context)?;
            contexts.push(context);
        }
        Ok(self.endings.strictest.entry(lexeme).or_insert(is_safe.then(|| contexts.into())).clone())
    }

    /// Returns whether every state in `lexeme` that is under no earlier guard has a safe ending.
    #[inline]
    pub fn is_always_live(&mut self, lexeme: LexemeId) -> Result<bool> {
        let at = lexeme.0 as usize;
        if let Some(&Some(known)) = self.endings.always_live.get(at) {
            return Ok(known);
        }
        let work = if self.parser.lexicon.is_wide(lexeme) { WIDE_SURVEY_WORK } else { SURVEY_WORK };
        let is_always_live = self.always_ends_safely(lexeme)?
            || meter::rationed(work, || self.all_states_end_safely(lexeme)) == Ok(true);
        meter::charge(0)?;
        self.endings.always_live.resize(self.endings.always_live.len().max(at + 1), None);
        Ok(*self.endings.always_live[at].insert(is_always_live))
    }

    fn all_states_end_safely(&mut self, lexeme: LexemeId) -> Result<bool> {
        let lexicon = &mut self.parser.lexicon;
        let is_newline = lexicon.lexer(lexeme).margin.is_some();
        let mut chars = lexicon.samples_within(lexeme, &Guards::new())?.to_vec();
        chars.extend(is_newline.then_some('\n'));
        let mut pending = lexicon.lexer(lexeme).starts()?;
        let (mut cursors, mut states) = (FxHashSet::default(), FxHashSet::default());
        while let Some(cursor) = pending.pop() {
            meter::charge(4 * chars.len())?;
            for &char in &chars {
                let Some(next) = self.parser.lexicon.lexer(lexeme).step(cursor, char)? else {
                    continue;
                };
                pending.extend(cursors.insert(next).then_some(next));
                let state = self.state(lexeme, next, char)?;
                if !states.insert(state) {
                    continue;
                }
                meter::charge(32)?;
                // Every other state leads to one that can end.
                let is_safe = match self.end_here(state) {
                    _ if is_newline => self.safe_price(state)?.is_some(),
                    Some(end) if !self.is_safe(lexeme, end)? => {
                        self.parser.lexicon.lexer(lexeme).cap.is_none()
                            && self.safe_price(state)?.is_some()
                    }
                    _ => true,
                };
                if !is_safe {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The price of the safe ending from `state`, if it has one.
    fn safe_price(&mut self, state: LexemeState) -> Result<Option<u64>> {
        Ok(self
            .endings(state)?
            .last()
            .filter(|ending| ending.context.is_none())
            .map(|ending| ending.price))
    }

    /// The price of the rest of `lexeme` after a token, if that can end in a safe context.
    pub fn after_token(&mut self, lexeme: LexemeId, ending: TokenEnd) -> Result<Option<u64>> {
        let TokenEnd { cursor, last, unfinished } = ending;
        let ends: SmallVec<[_; 1]> = match unfinished.is_boundary() {
            true => smallvec![(last, cursor)],
            false => self.parser.lexicon.lexer(lexeme).after(cursor, unfinished)?.into(),
        };
        let mut least = NEVER;
        for (last, cursor) in ends {
            meter::charge(6)?;
            let state = self.state(lexeme, cursor, last)?;
            least = least.min(self.safe_price(state)?.unwrap_or(NEVER));
        }
        Ok((least != NEVER).then(|| plus(least, self.tokens_to_finish(unfinished.missing()))))
    }

    /// At least what any token that stays inside `lexeme` leaves of it, or [`NEVER`] if no bound is
    /// quick to find. Far from a budget's limit, it spares pricing each token.
    #[inline]
    pub fn ceiling(&mut self, list: ListId, lexeme: LexemeId) -> Result<u64> {
        let ceiling = match self.endings.ceilings.get(&lexeme) {
            Some(&known) => known,
            None => {
                let found = meter::rationed(CEILING_WORK, || self.find_ceiling(lexeme));
                meter::charge(0)?;
                *self.endings.ceilings.entry(lexeme).or_insert(found.unwrap_or(NEVER))
            }
        };
        Ok(plus(ceiling, self.blanks_after(list, lexeme)))
    }

    fn find_ceiling(&mut self, lexeme: LexemeId) -> Result<u64> {
        let (Some(sieve), Some(_)) = (self.sieve.clone(), self.parser.lexicon.text(lexeme)) else {
            return Ok(NEVER);
        };
        let Some(separator) = self.dearest_separator(lexeme)? else { return Ok(NEVER) };
        let lexer = self.parser.lexicon.lexer(lexeme);
        if let Some(text) = lexer.start(None)?.and_then(|start| lexer.rest(start)) {
            meter::charge(text.len())?;
            let is_bytewise = text.chars().all(|char| sieve.standalone().contains(char));
            return Ok(if is_bytewise { plus(text.len() as u64, separator) } else { NEVER });
        }
        let (cursors, true) = lexer.reachable(MOST_PRICED_STATES)? else { return Ok(NEVER) };
        let mut most = 0;
        for cursor in cursors {
            most = most.max(self.shortest_price(lexeme, cursor)?);
        }
        Ok(plus(plus(most, separator), self.tokens_to_finish(3)))
    }

    /// Returns whether the shortest ending of the text of `thread` is the one that it is priced at.
    pub(super) fn may_hurry(&mut self, point: &Point, thread: Thread) -> Result<bool> {
        let Some(state) = self.state_of(point, thread)? else { return Ok(false) };
        if state.guards != GuardsId::default() || self.always_ends_safely(state.lexeme)? {
            return Ok(state.guards == GuardsId::default());
        }
        let distance = self.parser.lexicon.lexer(state.lexeme).distance(state.cursor)?;
        let is_shortest = |ending: &Ending| {
            ending.context.is_none() && ending.text.chars().count() as u64 == distance
        };
        Ok(point.partial.is_boundary() && self.endings(state)?.last().is_some_and(is_shortest))
    }
}
