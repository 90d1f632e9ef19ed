//! The automaton of one lexeme.
//!
//! Invariant: from every cursor that a lexer returns, the lexeme can be finished.

use std::sync::Arc;

use smallvec::SmallVec;
use tokensieve_automata::{Alphabet, CharSet, Condition, Ending, Expression, Lazy, StateId};
use tokensieve_regular::Sieve;
use tokensieve_vocab::Utf8;

use super::starts::{Starts, slot_of};
use crate::Result;

/// No text of more characters is written out just to be looked at.
pub(crate) const LONGEST_WRITTEN: u64 = 1 << 16;
/// The most states that are searched for the ways in which a lexeme may end.
const MOST_STATES: usize = 256;
/// The most ways to write one lexeme that are offered.
const MOST_TEXTS: usize = 16;

/// What a lexeme of text matches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spec {
    pub expression: Expression,
    pub ending: Ending,
    /// A match counts only if none of these, begun at the same place, is longer.
    pub rivals: Option<Expression>,
    /// After this many tokens the lexeme closes as fast as it can.
    pub cap: Option<u32>,
    /// The columns in a tab, if this lexeme sets the indentation.
    pub tab_width: Option<u32>,
}

/// A place within a lexeme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cursor {
    state: StateId,
    rival: Option<StateId>,
    pub pace: Pace,
}

/// How soon a lexeme must close.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Pace {
    Free,
    /// After the character that is under way.
    LastChar,
    /// Now: each character must bring its end nearer.
    Closing,
}

/// What a finished lexeme demands of the text that follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Demand {
    /// That the look-ahead of the match that ended in this state holds.
    Match(StateId),
    /// That this remainder of a look-ahead holds.
    Condition(StateId),
    /// That the rivals in this state find no longer match.
    Longest(StateId),
}

/// What one more character makes of a demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Met,
    Failed,
    Pending(Demand),
}

#[derive(Clone)]
pub(crate) struct Lexer {
    main: Lazy,
    rivals: Option<Lazy>,
    /// The cursor at the start of the whole text, and anywhere unless `looks_behind`.
    first: Option<Cursor>,
    pub looks_behind: bool,
    pub is_guarded: bool,
    pub cap: Option<u32>,
    pub tab_width: Option<u32>,
    /// If it sets the indentation, the cursors within it that can take no further line.
    pub last_line: Vec<Cursor>,
}

impl Spec {
    /// The lexeme of exactly the whole texts of `expression`.
    pub fn plain(expression: Expression) -> Self {
        Self { expression, ending: Ending::Whole, rivals: None, cap: None, tab_width: None }
    }

    /// Returns whether it may be joined to another with no change of meaning.
    pub fn is_plain(&self) -> bool {
        !self.expression.outline().has_assertions && *self == Self::plain(self.expression.clone())
    }
}

impl Lexer {
    pub fn new(spec: &Spec, chars: &CharSet) -> Result<Self> {
        let is_open = spec.ending != Ending::Whole;
        let peeks = |expression: &Expression| expression.outline().reach_behind > 0;
        let rivals =
            spec.rivals.clone().map(|rivals| Lazy::of(rivals, chars.clone(), Ending::Open));
        let mut lexer = Self {
            main: Lazy::of(spec.expression.clone(), chars.clone(), spec.ending)?,
            rivals: rivals.transpose()?,
            first: None,
            looks_behind: (is_open && peeks(&spec.expression)) || spec.rivals.iter().any(peeks),
            is_guarded: spec.rivals.is_some()
                || (is_open && spec.expression.outline().has_assertions),
            cap: spec.cap,
            tab_width: spec.tab_width,
            last_line: Vec::new(),
        };
        lexer.first = lexer.begin(Lazy::start)?;
        if spec.tab_width.is_some() {
            for cursor in lexer.reachable(MOST_STATES)?.0 {
                let is_in_margin = lexer.can_end(cursor) || lexer.step(cursor, ' ')?.is_some();
                if is_in_margin && !lexer.takes_line(cursor)? {
                    lexer.last_line.push(cursor);
                }
            }
        }
        Ok(lexer)
    }

    /// Returns whether the rest of the lexeme may hold a line feed.
    fn takes_line(&mut self, cursor: Cursor) -> Result<bool> {
        if self.step(cursor, '\n')?.is_some() {
            return Ok(true);
        }
        let (cursors, is_all) = self.reachable_from(vec![cursor], MOST_STATES)?;
        for cursor in cursors {
            if self.step(cursor, '\n')?.is_some() {
                return Ok(true);
            }
        }
        Ok(!is_all)
    }

    /// The cursor before the lexeme, if it may come after `previous`.
    #[inline]
    pub fn start(&mut self, previous: Option<char>) -> Result<Option<Cursor>> {
        match previous {
            Some(previous) if self.looks_behind => {
                self.begin(|lazy| lazy.start_after(lazy.alphabet().class_of(previous)))
            }
            _ => Ok(self.first),
        }
    }

    /// Every cursor before the lexeme.
    pub fn starts(&mut self) -> Result<Vec<Cursor>> {
        let mut cursors = Vec::from_iter(self.first);
        if self.looks_behind {
            for previous in self.samples() {
                cursors.extend(self.start(Some(previous))?);
            }
        }
        Ok(crate::table::distinct(cursors))
    }

    fn begin(
        &mut self,
        start: impl Fn(&mut Lazy) -> Result<Option<StateId>, tokensieve_automata::Error>,
    ) -> Result<Option<Cursor>> {
        let rival = self.rivals.as_mut().map(&start).transpose()?.flatten();
        let pace = if self.cap == Some(0) { Pace::Closing } else { Pace::Free };
        Ok(start(&mut self.main)?.map(|state| Cursor { state, rival, pace }))
    }

    #[inline]
    pub fn step(&mut self, cursor: Cursor, char: char) -> Result<Option<Cursor>> {
        let Some(state) = step(&mut self.main, cursor.state, char)? else { return Ok(None) };
        let rival = match (cursor.rival, &mut self.rivals) {
            (Some(rival), Some(rivals)) => step(rivals, rival, char)?,
            _ => None,
        };
        if cursor.pace == Pace::Free {
            return Ok(Some(Cursor { state, rival, pace: Pace::Free }));
        }
        let is_allowed = cursor.pace == Pace::LastChar
            || self.main.distance(state)? < self.main.distance(cursor.state)?;
        Ok(is_allowed.then_some(Cursor { state, rival, pace: Pace::Closing }))
    }

    pub fn read(&mut self, mut cursor: Cursor, text: &str) -> Result<Option<Cursor>> {
        for char in text.chars() {
            let Some(next) = self.step(cursor, char)? else { return Ok(None) };
            cursor = next;
        }
        Ok(Some(cursor))
    }

    /// Returns whether `text`, at the start of everything, is a match.
    pub fn matches(&mut self, text: &str) -> Result<bool> {
        let Some(first) = self.first else { return Ok(false) };
        Ok(self.read(first, text)?.is_some_and(|end| self.can_end(end)))
    }

    /// The cursors that finishing `partial` may lead to. At a boundary that is just `cursor`.
    pub fn after(&mut self, cursor: Cursor, partial: Utf8) -> Result<Vec<Cursor>> {
        if partial.is_boundary() {
            return Ok(vec![cursor]);
        }
        let mut cursors = Vec::new();
        for char in first_chars(&self.main.alphabet().clone(), partial.range()) {
            cursors.extend(self.step(cursor, char)?);
        }
        Ok(crate::table::distinct(cursors))
    }

    /// Returns whether the character under way can be finished.
    pub fn takes_any(&mut self, cursor: Cursor, partial: Utf8) -> Result<bool> {
        for char in first_chars(&self.main.alphabet().clone(), partial.range()) {
            if self.step(cursor, char)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The slots of the characters that may come next.
    pub fn next_slots(&mut self, cursor: Cursor) -> Result<Starts> {
        let alphabet = self.main.alphabet().clone();
        let mut is_live = Vec::with_capacity(alphabet.len());
        for class in alphabet.classes() {
            is_live.push(self.step(cursor, alphabet.sample(class))?.is_some());
        }
        let live =
            |low, high| alphabet.ranges_in(low, high).filter(|run| is_live[run.2.0 as usize]);
        let others = live(128, char::MAX.into()).take(1).map(|run| run.0);
        let codes = live(0, 127).flat_map(|(low, high, _)| low..=high).chain(others);
        Ok(codes.map(|code| Starts::of(slot_of(code))).collect())
    }

    #[inline]
    pub fn can_end(&self, cursor: Cursor) -> bool {
        self.main.is_accepting(cursor.state)
    }

    /// What ending at `cursor` demands of the text that follows.
    #[inline]
    pub fn demands(&self, cursor: Cursor) -> impl Iterator<Item = Demand> + use<> {
        let ahead = self.main.is_conditional(cursor.state).then_some(Demand::Match(cursor.state));
        ahead.into_iter().chain(cursor.rival.map(Demand::Longest))
    }

    #[inline]
    pub fn judge(&mut self, demand: Demand, char: char) -> Result<Verdict> {
        let class = |lazy: &Lazy| lazy.alphabet().class_of(char);
        let condition = match (demand, &mut self.rivals) {
            (Demand::Match(state), _) => self.main.after_match(state, class(&self.main))?,
            (Demand::Condition(state), _) => self.main.after_condition(state, class(&self.main))?,
            (Demand::Longest(_), None) => Condition::Met,
            (Demand::Longest(state), Some(rivals)) => {
                return Ok(match step(rivals, state, char)? {
                    None => Verdict::Met,
                    Some(next) if rivals.is_accepting(next) => Verdict::Failed,
                    Some(next) => Verdict::Pending(Demand::Longest(next)),
                });
            }
        };
        Ok(match condition {
            Condition::Met => Verdict::Met,
            Condition::Failed => Verdict::Failed,
            Condition::Pending(state) => Verdict::Pending(Demand::Condition(state)),
        })
    }

    /// Returns whether the end of the text meets `demand`.
    pub fn is_met_at_end(&mut self, demand: Demand) -> Result<bool> {
        match demand {
            Demand::Match(state) | Demand::Condition(state) => Ok(self.main.may_end_text(state)?),
            Demand::Longest(_) => Ok(true),
        }
    }

    /// Includes all of `chars` that may directly follow some match, and whether the end of the text may.
    pub fn all_followers(&mut self, chars: &CharSet) -> Result<(Starts, bool)> {
        let (mut slots, mut may_end_text) = (Starts::NONE, false);
        let (cursors, true) = self.reachable(if self.is_guarded { MOST_STATES } else { 0 })? else {
            return Ok((Starts::ALL, true));
        };
        for cursor in cursors {
            if self.can_end(cursor) {
                slots |= self.followers(cursor, chars)?;
                may_end_text |= self.main.may_end_text(cursor.state)?;
            }
        }
        Ok((slots, may_end_text))
    }

    /// The slots of those of `chars` that may directly follow a match that ends at `cursor`.
    /// Any other character would seem to, since no longer match can hold it.
    fn followers(&mut self, cursor: Cursor, chars: &CharSet) -> Result<Starts> {
        let mut slots = Starts::NONE;
        let others = self.alphabets().into_iter().flat_map(|alphabet| {
            first_chars(&alphabet, (128, char::MAX.into())).collect::<Vec<_>>()
        });
        for char in ('\0'..='\x7F').chain(others).filter(|&char| chars.contains(char)) {
            if !slots.has(slot_of(char)) && self.lets_follow(cursor, char)? {
                slots |= Starts::of(slot_of(char));
            }
        }
        Ok(slots)
    }

    /// Returns whether `char` may directly follow a match that ends at `cursor`.
    pub fn lets_follow(&mut self, cursor: Cursor, char: char) -> Result<bool> {
        for demand in self.demands(cursor) {
            if self.judge(demand, char)? == Verdict::Failed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The cursors that texts reach, nearest first, and whether those are all of them.
    pub fn reachable(&mut self, most: usize) -> Result<(Vec<Cursor>, bool)> {
        let starts = self.starts()?;
        self.reachable_from(starts, most)
    }

    fn reachable_from(
        &mut self,
        mut cursors: Vec<Cursor>,
        most: usize,
    ) -> Result<(Vec<Cursor>, bool)> {
        let (samples, mut visited) = (self.samples(), 0);
        while visited < cursors.len() && cursors.len() < most {
            for &char in &samples {
                let next = self.step(cursors[visited], char)?;
                cursors.extend(next.filter(|next| !cursors.contains(next)));
            }
            visited += 1;
        }
        let is_all = visited == cursors.len();
        Ok((cursors, is_all))
    }

    /// The characters in [`Self::shortest`].
    pub fn distance(&mut self, cursor: Cursor) -> Result<u64> {
        Ok(self.main.distance(cursor.state)?)
    }

    /// A shortest way to finish.
    pub fn shortest(&mut self, cursor: Cursor) -> Result<String> {
        Ok(self.main.shortest(cursor.state)?)
    }

    /// The shortest ways to finish that write something, one for each class of first character.
    /// There are none if they would be very long.
    pub fn shortest_texts(&mut self, cursor: Cursor) -> Result<Vec<String>> {
        let (alphabet, mut ways) = (self.main.alphabet().clone(), Vec::new());
        for first in alphabet.classes().map(|class| alphabet.sample(class)) {
            if let Some(next) = self.step(cursor, first)? {
                ways.push((self.distance(next)?, first, next));
            }
        }
        let least = ways.iter().map(|way| way.0).min().filter(|&least| least < LONGEST_WRITTEN);
        let ways = ways.into_iter().filter(|way| Some(way.0) == least).take(MOST_TEXTS);
        ways.map(|(_, first, next)| Ok(format!("{first}{}", self.shortest(next)?))).collect()
    }

    /// The mask of all the tokens that stay inside from `cursor`, if a sieve can find them.
    pub fn sweep(&mut self, cursor: Cursor, sieve: &Sieve) -> Result<Option<Vec<u32>>> {
        let is_broad = self.main.expression().outline().is_broad;
        let sweep = || sieve.sweep_pattern(&mut self.main, cursor.state, Utf8::default());
        Ok((is_broad && cursor.pace == Pace::Free).then(sweep).transpose()?)
    }

    /// A cursor that treats every text of at most `chars` characters as `cursor` does. With
    /// `keeps_distance`, what is left to write after such a text is the same too.
    #[inline]
    pub fn horizon(&mut self, cursor: Cursor, chars: u32, keeps_distance: bool) -> Cursor {
        let needs_distance = keeps_distance || cursor.pace != Pace::Free;
        if needs_distance && self.main.longest_distance() > chars.into() {
            return cursor;
        }
        Cursor { state: self.main.horizon(cursor.state, chars), ..cursor }
    }

    /// The partitions of the characters that it reads.
    pub fn alphabets(&self) -> SmallVec<[Arc<Alphabet>; 2]> {
        [&self.main].into_iter().chain(&self.rivals).map(|lazy| lazy.alphabet().clone()).collect()
    }

    /// A character of each class.
    pub fn samples(&self) -> Vec<char> {
        let of = |alphabet: &Alphabet| alphabet.classes().map(|c| alphabet.sample(c)).collect();
        crate::table::distinct(self.alphabets().iter().flat_map(|a| -> Vec<_> { of(a) }).collect())
    }

    pub fn memory(&self) -> usize {
        self.main.memory() + self.rivals.as_ref().map_or(0, Lazy::memory)
    }
}

#[inline]
fn step(lazy: &mut Lazy, state: StateId, char: char) -> Result<Option<StateId>> {
    Ok(lazy.step(state, lazy.alphabet().class_of(char))?)
}

/// The first character of each run of one class in the inclusive `range`.
pub(crate) fn first_chars(alphabet: &Alphabet, range: (u32, u32)) -> impl Iterator<Item = char> {
    alphabet.ranges_in(range.0, range.1).filter_map(|(first, ..)| char::from_u32(first))
}
