//! Walks through one lexeme, with the guards and the context that bear on it.

use tokensieve_limits::meter;

use super::{Completer, Context, Line};
use crate::Result;
use crate::lex::{Before, Cursor, Guards, GuardsId, LexemeId, is_word};
use crate::parse::{At, Point, Thread};

/// A newline whose states have not come round after this many units of margin may never do so.
const MOST_UNITS: usize = 32;

/// A state within a lexeme of text, with all that bears on how it can end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LexemeState {
    pub lexeme: LexemeId,
    pub cursor: Cursor,
    /// Those of earlier lexemes.
    pub guards: GuardsId,
    /// At the start, what the last lexeme left. Elsewhere, what this one would leave.
    before: Before,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Start,
    Within,
    /// Just after a line feed of a newline.
    LineStart,
}

impl Completer {
    /// The state before the text `lexeme`, if it may come in `context`.
    pub fn enter(&mut self, context: Context, lexeme: LexemeId) -> Result<Option<LexemeState>> {
        let Context { guards, before, line } = context;
        if line == Line::Ended || (line != Line::Within && self.sees_column(lexeme)?) {
            return Ok(None);
        }
        let cursor = self.parser.lexicon.lexer(lexeme).start(before.char)?;
        Ok(cursor.map(|cursor| LexemeState { lexeme, cursor, guards, before, stage: Stage::Start }))
    }

    /// The states before the text `lexeme` that are under no guard.
    pub(super) fn starts(&mut self, lexeme: LexemeId) -> Result<Vec<LexemeState>> {
        let (guards, before) = Default::default();
        let state = |cursor| LexemeState { lexeme, cursor, guards, before, stage: Stage::Start };
        Ok(self.parser.lexicon.lexer(lexeme).starts()?.into_iter().map(state).collect())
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

    /// The state at `cursor`, after the character `last`.
    #[inline]
    pub(super) fn state(
        &mut self,
        lexeme: LexemeId,
        cursor: Cursor,
        last: char,
    ) -> Result<LexemeState> {
        let lexer = self.parser.lexicon.lexer(lexeme);
        let is_line_start = last == '\n' && lexer.margin.is_some();
        let stage = if is_line_start { Stage::LineStart } else { Stage::Within };
        let before = match lexer.can_end(cursor) {
            true => self.parser.lexicon.before(lexeme, cursor, last)?,
            false => Before::default(),
        };
        Ok(LexemeState { lexeme, cursor, guards: GuardsId::default(), before, stage })
    }

    /// The state of `thread`, if it is in text.
    pub(super) fn state_of(
        &mut self,
        point: &Point,
        thread: Thread,
    ) -> Result<Option<LexemeState>> {
        let (At::Text(lexeme, cursor), Some(last)) = (thread.at, point.previous) else {
            return Ok(None);
        };
        Ok(Some(LexemeState { guards: thread.guards, ..self.state(lexeme, cursor, last)? }))
    }

    pub fn step(&mut self, from: LexemeState, char: char) -> Result<Option<LexemeState>> {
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
        Ok(Some(LexemeState { guards, ..self.state(from.lexeme, cursor, char)? }))
    }

    pub fn walk(&mut self, mut state: LexemeState, text: &str) -> Result<Option<LexemeState>> {
        for char in text.chars() {
            let Some(next) = self.step(state, char)? else { return Ok(None) };
            state = next;
        }
        Ok(Some(state))
    }

    /// Returns whether `text` may come at the start `from`, and will end as it does on its own.
    pub(super) fn is_unhindered(&mut self, from: LexemeState, text: &str) -> Result<bool> {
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
    pub fn end_here(&mut self, state: LexemeState) -> Option<Context> {
        let lexicon = &mut self.parser.lexicon;
        if state.stage == Stage::Start || !lexicon.lexer(state.lexeme).can_end(state.cursor) {
            return None;
        }
        let mut guards = lexicon.guards_after(state.lexeme, state.cursor);
        guards.extend(lexicon.guards(state.guards));
        Some(Context { guards: lexicon.store(guards), before: state.before, line: Line::Within })
    }

    /// The context after an ending that stops at `state`. After a newline it holds for any column.
    pub(super) fn end(&mut self, mut state: LexemeState) -> Result<Option<Context>> {
        let Some(margin) = self.parser.lexicon.lexer(state.lexeme).margin.clone() else {
            return Ok(self.end_here(state));
        };
        let (mut guards, mut seen, before) = (Guards::new(), Vec::new(), state.before);
        if state.stage != Stage::LineStart {
            return Ok(None);
        }
        while !seen.contains(&state) {
            let (Some(end), Some(next)) = (self.end_here(state), self.walk(state, &margin.unit)?)
            else {
                return Ok(None);
            };
            if seen.len() == MOST_UNITS {
                return Ok(None);
            }
            guards.extend(self.parser.lexicon.guards(end.guards));
            seen.push(std::mem::replace(&mut state, next));
        }
        Ok(Some(Context { guards: self.parser.lexicon.store(guards), before, line: Line::Open }))
    }
}
