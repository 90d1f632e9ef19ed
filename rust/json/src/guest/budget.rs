//! What a token budget needs to know of guests.
//!
//! A guest counts the tokens of its text as it stands, and escapes add to those. So its own budget
//! serves only far from the limit, with a wide margin. Nearer, each ending is spelt and counted.

use tokensieve_solver::Cost;
use tokensieve_vocab::{TokenId, allows};

use crate::read::{Decoder, Mode, OpenString, Reader, State, TextRun};
use crate::{JsonTables, Result};

/// With its escapes, an ending is taken to need at most so many times the tokens, and so many more.
const INFLATION: u64 = 3;
const MARGIN: u64 = 64;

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
    pub fn guests_are_roomy(&mut self, state: &State<'a>, spare: u32) -> Result<bool> {
        let Mode::String(quoted) = &state.mode else { return Ok(true) };
        for text in quoted.candidates.iter().filter_map(|candidate| candidate.text.as_ref()) {
            let (Some(at), Decoder::Raw(_)) = (text.guest, quoted.decoder) else { continue };
            let Cost { tokens, unsure } = self.bound(state)?;
            let rest = MARGIN + if unsure { INFLATION * tokens } else { tokens };
            let Some(room) = u64::from(spare).checked_sub(rest) else { return Ok(false) };
            if self.guest(text).machine.fill(at, Some((room / INFLATION) as u32 + 1))?.1 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Some of the tokens of `mask`, which follow no word, in groups that have the same completion. None is empty.
    pub fn guest_groups(
        &mut self,
        tables: &JsonTables,
        quoted: &OpenString<'a>,
        mask: &[u32],
    ) -> Result<Vec<Vec<TokenId>>> {
        let mut texts = quoted.candidates.iter().filter_map(|candidate| candidate.text);
        let (Some(text @ TextRun { guest: Some(at), .. }), None, Decoder::Raw(_)) =
            (texts.next(), texts.next(), quoted.decoder)
        else {
            return Ok(Vec::new());
        };
        let plain: Vec<u32> = mask.iter().zip(&tables.plain).map(|(a, b)| a & b).collect();
        let groups = self.guest(&text).machine.groups(at, &plain)?;
        let kept = groups.iter().map(|all| all.iter().copied().filter(|&it| allows(&plain, it)));
        Ok(kept.map(Vec::from_iter).filter(|group| !group.is_empty()).collect())
    }
}
