//! The automaton of one lexeme.
//!
//! Invariant: from every cursor that a lexer returns, the lexeme can be finished.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tokensieve_automata::{Alphabet, CharSet, Ending, Expression, Lazy, StateId};
use tokensieve_limits::meter;
use tokensieve_regular::{Origin, Sieve};
use tokensieve_vocab::{TokenSet, Utf8};

use super::Margin;
use super::automaton::{Automaton, Place, step};
use super::samples::{first_chars, one_of_each};
use super::spelling::{Escape, Spelling};
use super::starts::{Starts, slot_of};
use super::words::{Spacing, share_of_words};
use crate::Result;

/// What a lexeme of text matches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spec {
    pub expression: Expression,
    pub ending: Ending,
    /// A match counts only if none of these, begun at the same place, is longer.
    pub rivals: Option<Expression>,
    /// Whether it is enough that one of them can read the next character.
    pub never_backtracks: bool,
    /// After this many tokens the lexeme closes as fast as it can.
    pub cap: Option<u32>,
    /// The columns in a tab, if this lexeme sets the indentation.
    pub tab_width: Option<u32>,
    /// Whether `rivals` look no further than the line, so that another part may start with a newline.
    pub yields_lines: bool,
    pub spacing: Spacing,
    pub spelling: Spelling,
}

/// The state of the automata of a lexeme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cursor {
    pub(super) state: StateId,
    pub(super) rival: Option<StateId>,
    pub pace: Pace,
    pub(super) escape: Escape,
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

#[derive(Clone)]
pub(crate) struct Lexer {
    pub(super) main: Automaton,
    pub(super) rivals: Option<Box<Lazy>>,
    /// Whether `main` serves as `rivals`.
    pub is_own_rival: bool,
    pub(super) never_backtracks: bool,
    pub(super) yields_lines: bool,
    chars: Option<CharSet>,
    /// The cursor at the start of the whole text, and anywhere unless `looks_behind`.
    first: Option<Cursor>,
    pub looks_behind: bool,
    pub is_guarded: bool,
    pub cap: Option<u32>,
    pub tab_width: Option<u32>,
    /// Present if it sets the indentation.
    pub margin: Option<Margin>,
    pub spacing: Spacing,
    spelling: Spelling,
    /// Whether its cursors follow escapes.
    decodes: bool,
}

impl Spec {
    /// The lexeme of exactly the whole texts of `expression`.
    pub fn plain(expression: Expression) -> Self {
        let (ending, spacing) = (Ending::Whole, Spacing::Free);
        Self {
            expression,
            ending,
            rivals: None,
            never_backtracks: false,
            cap: None,
            tab_width: None,
            yields_lines: false,
            spacing,
            spelling: Spelling::Raw,
        }
    }

    /// Returns whether it may be joined to another of its spacing with no change of meaning.
    pub fn is_plain(&self) -> bool {
        !self.expression.outline().has_assertions
            && *self == Self { spacing: self.spacing, ..Self::plain(self.expression.clone()) }
    }
}

impl Cursor {
    /// The cursor so many `bytes` further on in a literal.
    #[inline]
    pub fn skipping(self, bytes: usize) -> Self {
        Self { state: StateId(self.state.0 + bytes as u32), ..self }
    }
}

impl Lexer {
    pub fn new(spec: &Spec, chars: &CharSet) -> Result<Self> {
        let (spec, decodes) = spec.written()?;
        let is_open = spec.ending != Ending::Whole;
        let is_own_rival = !is_open
            && !spec.expression.outline().has_assertions
            && spec.rivals.as_ref() == Some(&spec.expression);
        let rivals = spec.rivals.clone().filter(|_| !is_own_rival);
        let rivals = rivals.map(|rivals| Automaton::lazy(rivals, chars, Ending::Open));
        let mut lexer = Self {
            main: Automaton::new(&spec, chars)?,
            rivals: rivals.transpose()?,
            is_own_rival,
            never_backtracks: spec.never_backtracks,
            yields_lines: spec.yields_lines,
            chars: None,
            first: None,
            looks_behind: spec.looks_behind(),
            is_guarded: spec.rivals.is_some()
                || (is_open && spec.expression.outline().has_assertions),
            cap: spec.cap,
            tab_width: spec.tab_width,
            margin: None,
            spacing: spec.spacing,
            spelling: spec.spelling,
            decodes,
        };
        lexer.first = lexer.begin(Lazy::start)?;
        if let Some(tab_width) = spec.tab_width {
            lexer.margin = Margin::of(&mut lexer, tab_width)?;
        }
        Ok(lexer)
    }

    /// Includes every character that it reads.
    pub fn chars(&mut self) -> &CharSet {
        self.chars.get_or_insert_with(|| self.main.chars())
    }

    /// The cursor before the lexeme, if it may come after `previous`.
    #[inline]
    pub fn start(&mut self, previous: Option<char>) -> Result<Option<Cursor>> {
        match previous {
            Some(previous) if self.looks_behind => {
                let previous = self.spelling.of(previous.encode_utf8(&mut [0; 4]));
                self.begin(|lazy| lazy.start_after(&previous))
            }
            _ => Ok(self.first),
        }
    }

    /// Every cursor before the lexeme.
    pub fn starts(&mut self) -> Result<Vec<Cursor>> {
        let mut cursors = Vec::from_iter(self.first);
        if self.looks_behind {
            for previous in one_of_each(&self.alphabets(), &CharSet::all(), false)? {
                cursors.extend(self.start(Some(previous))?);
            }
        }
        Ok(crate::table::distinct(cursors))
    }

    fn begin(
        &mut self,
        start: impl Fn(&mut Lazy) -> Result<Option<StateId>, tokensieve_automata::Error>,
    ) -> Result<Option<Cursor>> {
        let rival = self.rivals.as_deref_mut().map(&start).transpose()?.flatten();
        let pace = if self.cap == Some(0) { Pace::Closing } else { Pace::Free };
        let state = self.main.as_lazy().map_or(Ok(Some(StateId(0))), start)?;
        Ok(state.map(|state| Cursor { state, rival, pace, escape: Escape::Outside }))
    }

    #[inline]
    pub fn step(&mut self, cursor: Cursor, char: char) -> Result<Option<Cursor>> {
        let Some(state) = self.main.step(cursor.state, char)? else { return Ok(None) };
        let rival = match (cursor.rival, &mut self.rivals) {
            (Some(rival), Some(rivals)) => step(rivals, rival, char)?,
            _ => None,
        };
        let escape = if self.decodes { cursor.escape.push(char) } else { Escape::Outside };
        if cursor.pace == Pace::Free {
            return Ok(Some(Cursor { state, rival, pace: Pace::Free, escape }));
        }
        let is_allowed = cursor.pace == Pace::LastChar
            || self.main.distance(state)? < self.main.distance(cursor.state)?;
        Ok(is_allowed.then_some(Cursor { state, rival, pace: Pace::Closing, escape }))
    }

    /// The character that a text means by ending in `last`, if what follows may see one.
    #[inline]
    pub(super) fn meaning(&self, escape: Escape, last: char) -> Option<char> {
        match escape {
            Escape::Ended(code) => Some(code.into()),
            _ => (self.spelling != Spelling::Quote).then_some(last),
        }
    }

    pub fn read(&mut self, mut cursor: Cursor, text: &str) -> Result<Option<Cursor>> {
        meter::charge(text.len())?;
        for char in text.chars() {
            let Some(next) = self.step(cursor, char)? else { return Ok(None) };
            cursor = next;
        }
        Ok(Some(cursor))
    }

    /// Returns whether `text`, at the start of everything, is a match.
    pub fn matches(&mut self, text: &str) -> Result<bool> {
        let Some(first) = self.first else { return Ok(false) };
        Ok(self.read(first, &self.spelling.of(text))?.is_some_and(|end| self.can_end(end)))
    }

    /// Ways to finish `partial`, each with the cursor that it leads to.
    pub fn after(&mut self, cursor: Cursor, partial: Utf8) -> Result<Vec<(char, Cursor)>> {
        let (mut found, mut tried) = (Vec::new(), FxHashSet::default());
        let alphabet = self.main.alphabet().clone();
        for char in first_chars(&alphabet, partial.range()) {
            meter::charge(3)?;
            if tried.insert(alphabet.class_of(char)) {
                found.extend(self.step(cursor, char)?.map(|next| (char, next)));
            }
        }
        Ok(found)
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
        if let Some(slot) = self.main.only_slot(cursor.state) {
            return Ok(slot);
        }
        self.slots_to(cursor, |_| true)
    }

    /// The slots of the characters that lead from `cursor` to one that `is_wanted`.
    pub fn slots_to(
        &mut self,
        cursor: Cursor,
        is_wanted: impl Fn(Cursor) -> bool,
    ) -> Result<Starts> {
        let alphabet = self.main.alphabet().clone();
        meter::charge(32 + alphabet.len())?;
        let mut is_live = SmallVec::<[_; 64]>::new();
        for class in alphabet.classes() {
            is_live.push(self.step(cursor, alphabet.sample(class))?.is_some_and(&is_wanted));
        }
        let live =
            |low, high| alphabet.ranges_in(low, high).filter(|run| is_live[run.2.0 as usize]);
        let others = live(128, char::MAX.into()).take(1).map(|run| Starts::of(slot_of(run.0)));
        Ok(live(0, 127).map(|(low, high, _)| Starts::of_range(low, high)).chain(others).collect())
    }

    /// The first character past `dead` that may come next.
    pub fn next_char(&mut self, cursor: Cursor, dead: char) -> Result<Option<char>> {
        for char in first_chars(&self.main.alphabet().clone(), (dead.into(), char::MAX.into())) {
            meter::charge(1)?;
            if self.step(cursor, char)?.is_some() {
                return Ok(Some(char));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn can_end(&self, cursor: Cursor) -> bool {
        self.main.is_accepting(cursor.state)
    }

    /// The cursors that texts reach, nearest first, and whether those are all of them.
    pub fn reachable(&mut self, most: usize) -> Result<(Vec<Cursor>, bool)> {
        let (mut cursors, samples, mut visited) = (self.starts()?, self.samples()?, 0);
        let mut seen = FxHashSet::from_iter(cursors.iter().copied());
        while visited < cursors.len() && cursors.len() < most {
            meter::charge(2 * samples.len())?;
            for &char in &samples {
                cursors
                    .extend(self.step(cursors[visited], char)?.filter(|&next| seen.insert(next)));
            }
            visited += 1;
        }
        let is_all = visited == cursors.len();
        Ok((cursors, is_all))
    }

    /// The characters in [`Self::shortest`].
    pub fn distance(&mut self, cursor: Cursor) -> Result<u64> {
        self.main.distance(cursor.state)
    }

    /// A shortest way to finish.
    pub fn shortest(&mut self, cursor: Cursor) -> Result<String> {
        meter::charge(self.distance(cursor)?.try_into().unwrap_or(usize::MAX))?;
        self.main.shortest(cursor.state)
    }

    /// The only way to finish, if the lexeme is a literal in ASCII with no NUL.
    #[inline]
    pub fn rest(&self, cursor: Cursor) -> Option<&str> {
        self.main.rest(cursor.state)
    }

    /// What names the [`Self::sweep`] of `cursor` for other grammars too, if anything does.
    pub fn place(&self, cursor: Cursor) -> Option<Place> {
        self.main.place(self.first?.state, cursor.state).filter(|_| cursor.pace == Pace::Free)
    }

    /// The mask of all the tokens that stay inside from `cursor`, if a sieve can find them.
    pub fn sweep(
        &mut self,
        cursor: Cursor,
        sieve: &Sieve,
        origin: Origin,
    ) -> Result<Option<Vec<u32>>> {
        let Some(main) = self.main.as_lazy() else { return Ok(None) };
        let is_broad = main.expression().outline().is_broad;
        let sweep = || sieve.sweep_pattern(origin, main, cursor.state);
        Ok((is_broad && cursor.pace == Pace::Free).then(sweep).transpose()?)
    }

    /// Most of the tokens of [`Self::sweep`], by the cursor that they lead to, if a sieve can tell.
    pub fn common_ends(
        &mut self,
        cursor: Cursor,
        sieve: &Sieve,
        origin: Origin,
    ) -> Result<Vec<(Cursor, TokenSet)>> {
        let is_simple = cursor.pace == Pace::Free && cursor.rival.is_none() && !self.decodes;
        let Some(main) = self.main.as_lazy().filter(|_| is_simple) else { return Ok(Vec::new()) };
        let ends = sieve.common_ends(origin, main, cursor.state)?.into_iter();
        Ok(ends.map(|(state, tokens)| (Cursor { state, ..cursor }, tokens)).collect())
    }

    /// The first cursor, if every character leads from it to where it does from `cursor`.
    pub fn like_first(&mut self, cursor: Cursor) -> Result<Option<Cursor>> {
        let Some(first) = self.first.filter(|_| self.rivals.is_none() && !self.decodes) else {
            return Ok(None);
        };
        let alphabet = self.main.alphabet().clone();
        for char in
            alphabet.classes().filter(|_| first != cursor).map(|class| alphabet.sample(class))
        {
            meter::charge(2)?;
            if self.step(first, char)? != self.step(cursor, char)? {
                return Ok(None);
            }
        }
        Ok(Some(first))
    }

    /// Returns whether it is a word that holds only word characters, as they are written.
    pub fn is_all_word(&mut self) -> bool {
        (self.spacing, self.spelling) == (Spacing::Word, Spelling::Raw)
            && share_of_words(self.chars()).1
    }

    /// A cursor that treats every text of at most `chars` characters as `cursor` does. With
    /// `keeps_distance`, what is left to write after such a text is the same too.
    #[inline]
    pub fn clamp_counters(&mut self, cursor: Cursor, chars: u32, keeps_distance: bool) -> Cursor {
        let cursor = match cursor.escape {
            Escape::Ended(_) => Cursor { escape: Escape::Outside, ..cursor },
            _ => cursor,
        };
        let Some(main) = self.main.as_lazy() else { return cursor };
        let needs_distance = keeps_distance || cursor.pace != Pace::Free;
        if needs_distance && main.longest_distance() > chars.into() {
            return cursor;
        }
        Cursor { state: main.clamp_counters(cursor.state, chars), ..cursor }
    }

    /// The partitions of the characters that it reads.
    pub fn alphabets(&self) -> SmallVec<[Arc<Alphabet>; 2]> {
        let rivals = self.rivals.as_deref().map(Lazy::alphabet);
        [self.main.alphabet()].into_iter().chain(rivals).cloned().collect()
    }

    /// A character of each class.
    pub fn samples(&self) -> Result<Vec<char>> {
        one_of_each(&self.alphabets(), &CharSet::all(), false)
    }

    pub fn memory(&self) -> usize {
        self.main.memory() + self.rivals.as_deref().map_or(0, Lazy::memory)
    }
}
