//! Tells whether the text closes in time from a state, by a bound where it can and else by a count.

use tokensieve_limits::meter;
use tokensieve_solver::Cost;

use super::count::{Counter, NEVER};
use super::{byte_limit, is_well_within, leaving};
use crate::read::{Container, Mode, Reader, State};
use crate::{JsonTables, Result};

/// Where keys or items must differ, tokens that look alike can have completions that differ a
/// little. Within this many tokens of the limit, one's count then does not speak for another.
const MARGIN: u64 = 4;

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
        if !self.tables.spells_bytewise
            || state.frame.threads.len() > 1
            || self.minds_text(state)?
        {
            return Ok(false);
        }
        let mut ways = smallvec::SmallVec::<[(Cost, State); 2]>::new();
        match &state.mode {
            Mode::Number { sets, .. } => {
                let is_root = state.frame.container == Container::Root;
                let mode = if is_root { Mode::Done } else { Mode::After };
                ways.push((self.reader.bound_on_number(sets), State { mode, ..*state }));
            }
            Mode::String(quoted) => {
                let skipping = State { skips_text: true, ..*state };
                for candidate in quoted.candidates {
                    let own = self.reader.bound_on_string(candidate) + Cost::of(1);
                    let after = self.reader.end_string(skipping, quoted, &[*candidate])?;
                    ways.extend(after.map(|after| (own, after)));
                }
            }
            _ => return Ok(false),
        }
        for (own, after) in ways {
            let Some(left) = u64::from(self.spare).checked_sub(own.tokens) else {
                return Ok(false);
            };
            if self.count(after)? > left {
                return Ok(false);
            }
        }
        Ok(true)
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
