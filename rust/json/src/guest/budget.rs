//! What a token budget needs to know of guests.
//!
//! A guest counts the tokens of its text as it stands, and escapes add to those. So its own budget
//! serves only far from the limit, with a wide margin. Nearer, each ending is spelt and counted,
//! unless there are too many, as with names that SQL makes up and repeats.

use tokensieve_solver::Cost;
use tokensieve_vocab::{TokenId, allows, count, forbid};

use crate::read::{Decoder, Mode, OpenString, Reader, State, TextRun};
use crate::{JsonTables, Result};

/// With its escapes, each token of an ending is taken to become at most this many, or as many as
/// one control character needs. An ending gets so many more beside.
const LEAST_INFLATION: u64 = 3;
const MARGIN: u64 = 16;
/// So few tokens are quicker to judge one by one than to group.
const FEW_TOKENS: usize = 256;
/// The tokens that may be lost where a guest's ending meets what follows it.
const SEAM: u64 = 3;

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
            if text.guest.is_some() && !self.guest(text).has_few_endings() {
                return Ok(false);
            }
            let (Some(at), Decoder::Raw(_)) = (text.guest, quoted.decoder) else { continue };
            let Some(room) = self.guest_room(tables, state, spare)? else { return Ok(false) };
            if self.guest(text).machine.fill(at, Some(room))?.1 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The text of `quoted`, if it has only one, whose guest has too many endings to count.
    pub fn self_counting(&mut self, quoted: &OpenString<'a>) -> Option<TextRun> {
        let mut texts = quoted.candidates.iter().filter_map(|candidate| candidate.text);
        let text = texts.next().filter(|it| it.guest.is_some() && texts.next().is_none())?;
        let is_raw = matches!(quoted.decoder, Decoder::Raw(_));
        (is_raw && !self.guest(&text).has_few_endings()).then_some(text)
    }

    /// The plain tokens that the guest of such a `text` finds too dear, where the whole may take
    /// `spare` tokens and now takes `count`. Its later endings have the escapes that this one has.
    pub fn too_dear(
        &mut self,
        tables: &JsonTables,
        (text, decoder): (TextRun, Decoder),
        count: u64,
        spare: u32,
    ) -> Result<Vec<u32>> {
        let ending = self.guest_ending(&text, decoder, usize::MAX)?.unwrap_or_default();
        let own = tables.vocab().fewest_tokens(&ending).map_or(0, |tokens| tokens.len() as u64);
        let escapes = ending.iter().filter(|&&byte| byte == b'\\').count() as u64;
        let room = (u64::from(spare) + own).checked_sub(count.saturating_add(SEAM + 2 * escapes));
        let (Some(at), Some(room)) = (text.guest, room) else { return Ok(tables.plain.to_vec()) };
        let room = u32::try_from(room + 1).unwrap_or(u32::MAX);
        let fitting = self.guest(&text).machine.fill(at, Some(room))?.0;
        Ok(tables.plain.iter().zip(fitting).map(|(plain, fits)| plain & !fits).collect())
    }

    /// The budget, if any, within which a guest's own closings leave the text room enough.
    fn guest_room(
        &mut self,
        tables: &JsonTables,
        state: &State<'a>,
        spare: u32,
    ) -> Result<Option<u32>> {
        let escape = tables.vocab().fewest_tokens(br"\u001f").filter(|_| tables.spells_bytewise);
        let Some(escape) = escape else { return Ok(None) };
        let rest = match self.bound(state)? {
            Cost { tokens, unsure: true } => 3 * tokens + 64,
            Cost { tokens, .. } => tokens + MARGIN,
        };
        let inflation = LEAST_INFLATION.max(escape.len() as u64);
        Ok(u64::from(spare).checked_sub(rest).map(|room| (room / inflation) as u32 + 1))
    }

    /// Takes from `tokens`, which follow no word, some that surely fit in `spare` more. Of the rest
    /// it takes and returns many, in groups that have the same completion.
    pub fn guest_groups(
        &mut self,
        tables: &JsonTables,
        state: &State<'a>,
        spare: u32,
        tokens: &mut [u32],
    ) -> Result<Vec<Vec<TokenId>>> {
        let Mode::String(quoted) = &state.mode else { return Ok(Vec::new()) };
        let mut texts = quoted.candidates.iter().filter_map(|candidate| candidate.text);
        let (Some(text @ TextRun { guest: Some(at), .. }), None, Decoder::Raw(_)) =
            (texts.next(), texts.next(), quoted.decoder)
        else {
            return Ok(Vec::new());
        };
        let plain: Vec<u32> = tokens.iter().zip(&tables.plain).map(|(a, b)| a & b).collect();
        let others = count(tokens) - count(&plain);
        if let Some(room) = self.guest_room(tables, state, spare)? {
            let fitting = self.guest(&text).machine.fill(at, Some(room))?.0.iter().zip(&plain);
            tokens
                .iter_mut()
                .zip(fitting)
                .for_each(|(word, (fits, plain))| *word &= !(fits & plain));
        }
        if count(tokens) <= others + FEW_TOKENS {
            return Ok(Vec::new());
        }
        let mut kept = Vec::new();
        for group in self.guest(&text).machine.groups(at, &plain)?.iter() {
            let group = Vec::from_iter(group.iter().copied().filter(|&it| allows(tokens, it)));
            group.iter().for_each(|&token| forbid(tokens, token));
            kept.extend((!group.is_empty()).then_some(group));
        }
        Ok(kept)
    }
}
