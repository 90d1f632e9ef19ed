//! What a token budget needs to know of guests.
//!
//! Most guests count the tokens of their text as it stands, and escapes add to those. So such a
//! guest's own budget serves only far from the limit, where each of its tokens may become several.
//! Nearer, each ending is spelt and counted. SQL has too many for that, and counts its own escapes.

use tokensieve_solver::Cost;
use tokensieve_vocab::{TokenId, allowed, allows, count, forbid};

use super::{Guest, GuestState, meanings};
use crate::read::{Candidate, Decoder, Mode, OpenString, Reader, State, TextRun};
use crate::{JsonTables, Result};

/// The tokens that an ending gets beside its own.
const MARGIN: u64 = 16;
/// What follows the backslash of an escape takes at most so many tokens.
const ESCAPE_TOKENS: u32 = 5;
/// So few tokens are quicker to judge one by one than to group.
const FEW_TOKENS: usize = 256;

/// Some of the tokens that stay in a guest's string. The others of them are known to fit.
#[derive(Default)]
pub(crate) struct Doubtful {
    /// A mask of those that do not.
    pub too_dear: Vec<u32>,
    /// Those of one group have the same completion.
    pub groups: Vec<Vec<TokenId>>,
}

impl<'a> Reader<'a, '_> {
    /// The bytes that finish the string of a `text` that has a guest. Unlike the bound of an
    /// automaton, this says nothing of later points in that string.
    #[cold]
    pub fn guest_cost(&mut self, text: &TextRun, decoder: Decoder) -> Result<Cost> {
        let ending = self.guest_ending(text, decoder, usize::MAX)?;
        Ok(Cost::of(ending.map_or(u32::MAX.into(), |ending| ending.len() as u64)))
    }

    /// Those bytes themselves, unless they are more than `limit`.
    #[cold]
    pub fn guest_ending(
        &mut self,
        text: &TextRun,
        decoder: Decoder,
        limit: usize,
    ) -> Result<Option<Vec<u8>>> {
        let Some(at) = text.guest else { return Ok(None) };
        let ending = self.guest(text).ending(at, decoder)?;
        Ok(ending.filter(|ending| ending.len() <= limit).map(|ending| ending.to_vec()))
    }

    /// Whether the text closes well within `spare` tokens after each plain token that a guest
    /// allows. The mask's own bound covers the other tokens.
    #[inline]
    pub fn guests_are_roomy(
        &mut self,
        tables: &JsonTables,
        state: &State<'a>,
        spare: u32,
    ) -> Result<bool> {
        let Mode::String(quoted) = &state.mode else { return Ok(true) };
        for text in quoted.candidates.iter().filter_map(|candidate| candidate.text.as_ref()) {
            if text.guest.is_some_and(|at| !self.guest(text).has_few_endings(at)) {
                return Ok(false);
            }
            let (Some(at), Decoder::Raw(_)) = (text.guest, quoted.decoder) else { continue };
            let Some(room) = self.guest_room(tables, state, text, spare)? else { return Ok(false) };
            if self.guest(text).machine.fill(at, Some(room))?.1 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn inflation(&mut self, tables: &JsonTables, text: &TextRun) -> Option<u64> {
        *self.guest(text).inflation.get_or_insert_with(|| tables.inflation())
    }

    /// The budget, if any, within which the closings of the guest of `text` leave room enough.
    fn guest_room(
        &mut self,
        tables: &JsonTables,
        state: &State<'a>,
        text: &TextRun,
        spare: u32,
    ) -> Result<Option<u32>> {
        let Some(inflation) = self.inflation(tables, text) else { return Ok(None) };
        let rest = match self.bound(state)? {
            Cost { tokens, unsure: true } => 3 * tokens + 64,
            Cost { tokens, .. } => tokens + MARGIN,
        };
        Ok(u64::from(spare).checked_sub(rest).map(|room| (room / inflation) as u32 + 1))
    }

    /// Like [`Self::guest_room`], within SQL. What a grammar has after the statement is taken to keep
    /// the escapes that it now has.
    fn close_room(
        &mut self,
        tables: &JsonTables,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        (candidate, text): (Candidate, TextRun),
        spare: u32,
    ) -> Result<Option<u32>> {
        let (skipping, vocab) = (State { skips_text: true, ..*state }, tables.vocab());
        let Some(after) = self.end_string(skipping, quoted, &[candidate])? else { return Ok(None) };
        let rest = self.route(vocab, after, (spare as usize).saturating_mul(vocab.longest()))?;
        let ending = self.guest_ending(&text, quoted.decoder, usize::MAX)?;
        let (Some(rest), Some(ending), Some(inflation)) =
            (rest, ending, self.inflation(tables, &text))
        else {
            return Ok(None);
        };
        let escapes = ending.iter().filter(|&&byte| byte == b'\\').count() as u64;
        // A machine's budget has a token to begin with, which pays here for the closing quote.
        let room = u64::from(spare).saturating_sub(rest.len() as u64 + escapes * (inflation - 1));
        Ok((room > 0).then_some(room as u32))
    }

    /// Takes from `tokens`, which follow no word, all that stay in the string of `state`, and says
    /// which of those may not fit in `spare` more.
    #[cold]
    pub fn sort_for_guest(
        &mut self,
        tables: &JsonTables,
        state: &State<'a>,
        spare: u32,
        tokens: &mut [u32],
    ) -> Result<Doubtful> {
        let mut doubtful = Doubtful::default();
        let Mode::String(quoted) = &state.mode else { return Ok(doubtful) };
        let mut texts = quoted.candidates.iter().filter_map(|it| Some((*it, it.text?)));
        if let (Some((candidate, text @ TextRun { guest: Some(at), .. })), None, Decoder::Raw(_)) =
            (texts.next(), texts.next(), quoted.decoder)
        {
            let plain = Vec::from_iter(tokens.iter().zip(&tables.plain).map(|(a, b)| a & b));
            let is_sql =
                self.inflation(tables, &text).is_some() && !self.guest(&text).has_few_endings(at);
            let room = match is_sql {
                true => self.close_room(tables, state, quoted, (candidate, text), spare)?,
                false => self.guest_room(tables, state, &text, spare)?,
            };
            let (machine, mut left) = (&mut self.guest(&text).machine, plain.clone());
            if let Some(room) = room {
                remove(&mut left, machine.fill(at, Some(room))?.0);
            }
            remove(tokens, &plain);
            if is_sql {
                doubtful.too_dear = left;
                for token in Vec::from_iter(allowed(tokens)) {
                    let (guest, bytes) = (self.guest(&text), tables.vocab().bytes(token));
                    if let Some(room) = room
                        && guest.is_roomy_after(at, quoted.decoder, bytes, room - 1)?
                    {
                        forbid(tokens, token);
                    }
                }
            } else {
                if count(&left) > FEW_TOKENS {
                    for group in machine.groups(at, &plain)?.iter() {
                        let group = group.iter().copied().filter(|&token| allows(&left, token));
                        let group = Vec::from_iter(group);
                        group.iter().for_each(|&token| forbid(&mut left, token));
                        doubtful.groups.extend((!group.is_empty()).then_some(group));
                    }
                }
                doubtful.groups.extend(allowed(&left).map(|token| vec![token]));
            }
        }
        let stays =
            |&token: &TokenId| quoted.decoder.find_quote(tables.vocab().bytes(token)) == Ok(None);
        for token in Vec::from_iter(allowed(tokens).filter(stays)) {
            forbid(tokens, token);
            doubtful.groups.push(vec![token]);
        }
        Ok(doubtful)
    }
}

impl Guest {
    /// Returns true only if `bytes` stay in the string, and its own closing then takes at most
    /// `spare` tokens. That is far quicker than to write one.
    fn is_roomy_after(
        &mut self,
        mut at: GuestState,
        mut decoder: Decoder,
        bytes: &[u8],
        spare: u32,
    ) -> Result<bool> {
        for &byte in bytes {
            let Some(event) = decoder.push(byte) else { return Ok(false) };
            let Some(next) = self.read(at, event, byte)? else { return Ok(false) };
            (at, decoder) = (next, event.decoder());
        }
        if let Decoder::Raw(_) = decoder {
            return self.machine.is_roomy(at, spare);
        }
        let Some(spare) = spare.checked_sub(ESCAPE_TOKENS) else { return Ok(false) };
        for byte in meanings(decoder) {
            if let Some(next) = self.machine.step(at, byte)? {
                return self.machine.is_roomy(next, spare);
            }
        }
        Ok(false)
    }
}

fn remove(mask: &mut [u32], others: &[u32]) {
    mask.iter_mut().zip(others).for_each(|(word, other)| *word &= !other);
}
