//! Reads a text lexeme by lexeme, and asks the solver what it wanted in place of the first bad one.

use std::ops::Range;

use serde_json::Number;
use tokensieve_limits::{STEP_BYTES, meter};
use tokensieve_schema::spell;

use super::Rejection;
use super::levels::Levels;
use crate::read::{Container, Gap, Mode, Reader, State, is_whitespace, lexeme_at};
use crate::{Inner, Result};

/// The most alternatives of a container that are described.
const MOST_THREADS: usize = 32;

pub(super) struct Fault {
    pub rejection: Rejection,
    /// The first required property that the object at fault does not yet have.
    pub required: Option<String>,
}

pub(super) fn first_fault<'a>(
    mut reader: Reader<'a, '_>,
    mut state: State<'a>,
    text: &[u8],
    start: usize,
    is_embedded: bool,
) -> Result<Option<Fault>> {
    let (mut levels, mut lexeme) = (Levels::new(text), lexeme_at(text, start));
    let offset = 'text: loop {
        if matches!(state.mode, Mode::Done) && (is_embedded || lexeme.is_empty()) {
            return Ok(None);
        }
        let mut next = state;
        for at in lexeme.clone() {
            if at % STEP_BYTES == 0 {
                meter::charge(0)?;
                // No other call has this solver, so its lock holds nobody up.
                meter::next_step()?;
            }
            match reader.step(&next, text[at])? {
                Some(after) => next = after,
                None if is_embedded && reader.is_complete(&next) => return Ok(None),
                None => break 'text at,
            }
        }
        let whole = match next.mode {
            Mode::Number { .. } => reader.end_number(&next),
            Mode::Constant(_) | Mode::String(_) => None,
            _ => Some(next),
        };
        let Some(whole) = whole.filter(|_| !lexeme.is_empty()) else { break lexeme.end };
        if !reader.is_viable(&whole)? {
            break lexeme.end;
        }
        let is_key = matches!(whole.mode, Mode::Colon) && text[lexeme.start] == b'"';
        levels.pass(lexeme.clone(), is_key, whole.frame.items.is_some());
        (state, lexeme) = (whole, lexeme_at(text, lexeme.end));
    };
    meter::charge(0)?;
    meter::next_step()?;
    // An item may have had no way to be new for some bytes already.
    let mut offset = offset;
    while state.frame.is_long
        && offset > lexeme.start
        && reader.read(state, &text[lexeme.start..offset])?.is_none()
    {
        meter::charge(offset - lexeme.start)?;
        offset -= 1;
    }
    let rejection = Rejection {
        offset,
        is_incomplete: offset == text.len(),
        lexeme: Some(lexeme.clone()),
        pointer: Some(levels.pointer(false)),
        ..Rejection::default()
    };
    let mut expecter = Expecter { reader, text, levels, lexeme, rejection, required: None };
    expecter.expect(state)?;
    Ok(Some(Fault { rejection: expecter.rejection, required: expecter.required }))
}

struct Expecter<'a, 's, 't> {
    reader: Reader<'a, 's>,
    text: &'t [u8],
    levels: Levels<'t>,
    /// What could not be read. It is empty at the end of the text.
    lexeme: Range<usize>,
    rejection: Rejection,
    required: Option<String>,
}

impl<'a, 't> Expecter<'a, '_, 't> {
    fn found(&self) -> &'t [u8] {
        &self.text[self.lexeme.clone()]
    }

    /// What is found, as the inside of a string.
    fn content(&self) -> &'t [u8] {
        self.found().strip_prefix(b"\"").unwrap_or(self.found())
    }

    fn add(&mut self, phrase: &str) {
        self.rejection.expected.push(phrase.to_owned());
    }

    fn note(&mut self, sentence: &str) {
        self.rejection.notes.push(sentence.to_owned());
    }

    /// Fills in the rejection, given the state before the lexeme.
    fn expect(&mut self, state: State<'a>) -> Result<()> {
        let first = self.found().first().copied();
        match state.mode {
            _ if state.gap == Gap::Due && first.is_some() => self.add("a space"),
            Mode::Done => {
                self.add("the end of the text");
                if self.text[self.lexeme.start..].iter().all(|&byte| is_whitespace(byte)) {
                    self.note("Nothing may follow the value, not even whitespace: strip it.");
                }
            }
            Mode::Colon => self.add("\":\""),
            Mode::Key(_) => self.key(state)?,
            Mode::First | Mode::After => self.between(state, first)?,
            _ => self.value(state)?,
        }
        if !self.rejection.is_incomplete {
            self.rejection.notes.extend(self.levels.repeated_item());
        }
        Ok(())
    }

    /// After a container's bracket, or after one of its values.
    fn between(&mut self, state: State<'a>, first: Option<u8>) -> Result<()> {
        let is_array = state.frame.container == Container::Array;
        let closer = if is_array { b']' } else { b'}' };
        let threads = state.frame.threads;
        let may_close = threads.iter().any(|thread| self.reader.solver.closable(thread.progress));
        if first == Some(closer) && !may_close {
            return self.lack(state);
        }
        let next = match state.mode {
            Mode::First if is_array => self.reader.await_item(state)?,
            Mode::First => self.reader.await_key(state)?,
            _ => self.reader.parse(&state, b',')?,
        };
        let next = self.reader.if_viable(next)?;
        match (state.mode, next) {
            (_, None) => self.full(state, first)?,
            (Mode::First, Some(next)) if is_array => self.value(next)?,
            (Mode::First, Some(next)) => self.key(next)?,
            (_, Some(_)) if first.is_none() && !may_close => {
                self.lack(state)?;
                self.rejection
                    .expected
                    .iter_mut()
                    .for_each(|lack| lack.insert_str(0, "\",\" and "));
            }
            (_, Some(_)) => self.add("\",\""),
        }
        if may_close {
            self.add(&format!("\"{}\"", char::from(closer)));
        }
        Ok(())
    }

    fn lack(&mut self, state: State<'a>) -> Result<()> {
        for thread in state.frame.threads.iter().take(MOST_THREADS) {
            let lack = self.reader.solver.describe_lack(thread.progress)?;
            self.rejection.expected.push(lack.phrase);
            self.required = self.required.take().or(lack.required);
        }
        Ok(())
    }

    /// The container can have no more, so what it is given is more telling than a comma.
    fn full(&mut self, state: State<'a>, first: Option<u8>) -> Result<()> {
        let is_after = matches!(state.mode, Mode::After);
        if first.is_none_or(|first| is_whitespace(first) || is_after && first != b',') {
            return Ok(());
        }
        let from = self.lexeme.start + usize::from(is_after);
        let gap = self.text[from..].iter().take_while(|&&byte| is_whitespace(byte)).count();
        let next = lexeme_at(self.text, from + gap);
        if state.frame.container == Container::Object && self.text[next.clone()].starts_with(b"\"")
        {
            self.lexeme = next;
            self.blame_key(state)?;
        }
        let fullness = self.reader.solver.describe_fullness(state.frame.threads[0].progress);
        self.rejection.notes.push(fullness);
        Ok(())
    }

    fn blame_key(&mut self, state: State<'a>) -> Result<()> {
        (self.rejection.lexeme, self.rejection.is_key) = (Some(self.lexeme.clone()), true);
        if self.levels.has_key(self.found()) {
            self.note("The object already has this property.");
        }
        if let ([only], Some(key)) = (state.frame.threads, self.content().strip_suffix(b"\""))
            && self.reader.solver.forbids_key(only.progress, key)?
        {
            self.note("The schema allows this property no value.");
        }
        Ok(())
    }

    fn key(&mut self, state: State<'a>) -> Result<()> {
        for thread in state.frame.threads.iter().take(MOST_THREADS) {
            let near = self.content();
            self.rejection
                .expected
                .extend(self.reader.solver.describe_keys(thread.progress, near)?);
            if self.required.is_none() && !self.reader.solver.closable(thread.progress) {
                self.required = self.reader.solver.describe_lack(thread.progress)?.required;
            }
        }
        if self.found().starts_with(b"\"") {
            self.blame_key(state)?;
        } else {
            self.required = None;
        }
        self.spelling(state)
    }

    fn value(&mut self, state: State<'a>) -> Result<()> {
        self.rejection.pointer = Some(self.levels.pointer(true));
        let number =
            str::from_utf8(self.found()).ok().filter(|text| text.parse::<Number>().is_ok());
        let (mut is_respelt, mut is_rounded) = (false, false);
        for (_, term) in state.frame.awaited().take(MOST_THREADS) {
            let near = self.content();
            self.rejection.expected.extend(self.reader.solver.describe_values(term, near)?);
            if let Ok(string) = serde_json::from_slice::<String>(self.found()) {
                let contents = self.reader.solver.contents(term)?;
                let notes = contents.iter().filter_map(|it| <dyn Inner>::of(it).explain(&string));
                self.rejection.notes.extend(notes.take(1));
            }
            if let (Some(number), Some(set)) = (number, self.reader.solver.opening(term)?.numerals)
            {
                let numerals = self.reader.solver.numerals(set);
                let is_short =
                    numerals.max_digits().is_none_or(|most| number.len() <= most as usize);
                is_respelt |= is_short && numerals.has_value(number);
                is_rounded |= numerals.is_lost_to_rounding(number);
            }
        }
        if is_respelt && !self.rejection.is_incomplete {
            self.note(
                "The value is allowed, but not this spelling of it: write it in plain digits.",
            );
        } else if is_rounded && !self.rejection.is_incomplete {
            self.note(
                "The number has more digits than a float keeps, and could be invalid as one.",
            );
        }
        self.spelling(state)
    }

    /// Says so if the fault of a string lies in how it is written.
    fn spelling(&mut self, state: State<'a>) -> Result<()> {
        if !self.found().starts_with(b"\"") {
            return Ok(());
        }
        let is_inside = self.rejection.offset > self.lexeme.start;
        match serde_json::from_slice::<String>(self.found()) {
            Ok(string) => {
                let plain = format!("\"{}\"", spell(&string));
                if plain.as_bytes() != self.found()
                    && self.reader.read(state, plain.as_bytes())?.is_some()
                {
                    self.note(&format!(
                        "This string is allowed only without needless escapes: {plain}."
                    ));
                }
            }
            Err(error) if error.is_eof() && is_inside => self.note("The string is not closed."),
            Err(_) if is_inside => {
                self.note("The string has a bad escape, a raw control character or bad UTF-8.");
            }
            Err(_) => {}
        }
        Ok(())
    }
}
