//! Tells whether the text closes in time from a state, by a bound where it can and else by a count.

use tokensieve_limits::meter;

use super::count::{Counter, NEVER};
use super::{byte_limit, is_well_within, leaving};
use crate::read::{Candidate, Mode, Reader, State};
use crate::{JsonTables, Result};

/// Where keys or items must differ, tokens that look alike can have completions that differ a
/// little. Within this many tokens of the limit, one's count then does not speak for another.
const MARGIN: u64 = 4;
/// Each subset of up to so many sets of numbers is tried.
const MOST_FORKS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub fits: bool,
    /// It may not hold for a token with other whitespace, or other text in a string that it ends.
    pub is_close: bool,
}

pub(super) struct Judge<'j, 'a, 's> {
    pub reader: &'j mut Reader<'a, 's>,
    tables: &'j JsonTables,
    pub spare: u32,
    counter: Counter<'a>,
    /// With this much of the step's work left, only bounds decide.
    reserve: u64,
}

impl<'j, 'a, 's> Judge<'j, 'a, 's> {
    pub fn new(reader: &'j mut Reader<'a, 's>, tables: &'j JsonTables, spare: u32) -> Self {
        Self { reader, tables, spare, counter: Counter::default(), reserve: meter::left() / 8 }
    }

    /// The verdict on a token that has `bytes`.
    pub fn after(&mut self, mut start: State<'a>, bytes: &[u8]) -> Result<Verdict> {
        meter::charge(16)?;
        let mut minds_text = start.frame.records;
        if let Mode::String(quoted) = &start.mode
            && quoted.is_key
            && !minds_text
        {
            let bound = self.reader.bound(&start)?;
            // No completion makes up a key this long, and without a comma no other key begins.
            let is_long = u64::from(quoted.depth) > 4 * bound.tokens;
            minds_text = !is_long && (bound.unsure || bytes.contains(&b','));
            start.skips_text |= !minds_text;
        }
        let Some(state) = self.reader.read_loosely(start, bytes)? else {
            return Ok(Verdict { fits: false, is_close: true });
        };
        let bound = self.reader.bound(&state)?;
        if is_well_within(bound, self.tables, self.spare) {
            return Ok(Verdict { fits: true, is_close: false });
        }
        // A token may hold a whole key or item.
        minds_text |= bound.unsure;
        let (count, spare) = (self.count(state)?, self.spare.into());
        let is_close = !self.tables.spells_bytewise
            || state.frame.is_long
            || minds_text && count.abs_diff(spare) <= MARGIN;
        Ok(Verdict { fits: count <= spare, is_close })
    }

    /// Whether what follows the lexeme that `state` is in may depend on its text.
    pub fn minds_text(&mut self, state: &State<'a>) -> Result<bool> {
        let is_key = matches!(state.mode, Mode::String(quoted) if quoted.is_key);
        Ok(state.frame.records || is_key && self.reader.bound(state)?.unsure)
    }

    /// The completion of `state`, if the strings in it may depend on the one under way.
    pub fn made_up(&mut self, state: &State<'a>, apart: &State<'a>) -> Result<Vec<u8>> {
        if !self.minds_text(apart)? {
            return Ok(Vec::new());
        }
        Ok(self.reader.completion(*state, byte_limit(self.tables, self.spare))?.unwrap_or_default())
    }

    /// True only if every later point in the same number, or string without words, fits.
    pub fn fits_lexeme(&mut self, state: &State<'a>) -> Result<bool> {
        if is_well_within(self.reader.bound(state)?, self.tables, self.spare) {
            return Ok(true);
        }
        if !self.tables.spells_bytewise || self.minds_text(state)? {
            return Ok(false);
        }
        let is_forked = state.frame.threads.len() > 1;
        match &state.mode {
            Mode::Number { sets, .. } if sets.len() <= MOST_FORKS => {
                let own = self.reader.bound_on_number(sets).tokens;
                for chosen in 1..1u32 << sets.len() {
                    let is_chosen = |term| {
                        sets.iter()
                            .position(|set| set.0 == term)
                            .is_some_and(|at| chosen >> at & 1 == 1)
                    };
                    let after = self.reader.end_value(*state, state.frame, is_chosen);
                    if self.left_after(after)?.is_none_or(|left| left < own) {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            Mode::String(quoted) if !is_forked => {
                let skipping = State { skips_text: true, ..*state };
                for candidate in quoted.candidates {
                    let after = self.reader.end_string(skipping, quoted, &[*candidate])?;
                    // The closing quote may be a token of its own.
                    let Some(left @ 1..) = self.left_after(after)? else { return Ok(false) };
                    if self.reader.bound_on_string(candidate).tokens >= left
                        && !self.ends_within(candidate, left - 1)?
                    {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// The tokens that the completion of `state` leaves over, if it fits.
    fn left_after(&mut self, state: Option<State<'a>>) -> Result<Option<u64>> {
        let count = state.map_or(Ok(0), |state| self.count(state))?;
        Ok(u64::from(self.spare).checked_sub(count))
    }

    /// True only if so many `tokens` end a candidate's content, from any later point.
    fn ends_within(&mut self, candidate: &Candidate, tokens: u64) -> Result<bool> {
        let Some(text) = candidate.text.filter(|text| text.guest.is_none()) else {
            return Ok(false);
        };
        let begun = self.reader.solver.text(text.id).rest_of_char();
        let Some(left @ 1..) = tokens.checked_sub(begun) else { return Ok(false) };
        let dearest = self.tables.dearest_ending(self.reader.scanner(&text), text.cursor)?;
        Ok(dearest.is_some_and(|dearest| u64::from(dearest) <= left))
    }

    /// The tokens in the completion of `state`, or [`NEVER`] if the step has no work left for it.
    pub fn count(&mut self, state: State<'a>) -> Result<u64> {
        let (tables, limit) = (self.tables, byte_limit(self.tables, self.spare));
        let count = leaving(self.reserve, || {
            if tables.spells_bytewise {
                let count = self.counter.count(self.reader, tables.vocab(), state, limit)?;
                // The ending of an escape may have a letter that the vocabulary lacks.
                if count < NEVER || tables.chars().is_all() {
                    return Ok(count);
                }
            }
            let tokens = self.reader.route(tables.vocab(), state, limit)?;
            Ok(tokens.map_or(NEVER, |tokens| tokens.len() as u64))
        })?;
        Ok(count.unwrap_or(NEVER))
    }
}
