//! A quick upper bound on the tokens in a completion.

use std::sync::atomic::Ordering::Relaxed;

use tokensieve_schema::Term;
use tokensieve_solver::{Cost, NumeralsId};

use crate::Result;
use crate::read::{Candidate, Container, Frame, Mode, Reader, SeenKeys, State, pay_for};
use crate::unique::Ending;

/// A closing quote, a colon, a space that is due, and an opening quote.
const PUNCTUATION: Cost = Cost::of(5);

impl<'a> Reader<'a, '_> {
    /// A bound on the tokens of [`Self::completion`] from `state`, or from any later point in the
    /// same string or number.
    #[inline]
    pub fn bound(&mut self, state: &State<'a>) -> Result<Cost> {
        let bound = self.bound_with_repeats(state)?;
        if !state.frame.is_long {
            return Ok(bound);
        }
        let ending =
            self.may_repeat_in(state).map(|array| self.new_ending(*state, array, usize::MAX));
        let tokens =
            if let Some(Ending::By(text, _)) = ending.transpose()? { text.len() } else { 0 };
        Ok(bound + Cost { tokens: tokens as u64, unsure: true })
    }

    /// [`Self::bound`], as if the reader held no items.
    fn bound_with_repeats(&mut self, state: &State<'a>) -> Result<Cost> {
        let frame = state.frame;
        pay_for(frame.threads)?;
        let mut own = Cost::default();
        match state.mode {
            Mode::Done => return Ok(own),
            Mode::First | Mode::After => {}
            Mode::Constant(rest) => own = Cost::of(rest.len() as u64),
            Mode::Value | Mode::Colon => {
                for (_, term) in frame.awaited() {
                    own = own.or_worse(self.solver.cheapest(term)?.0);
                }
            }
            Mode::Number { sets, .. } => own = self.bound_on_number(sets),
            Mode::Key(candidates) => return self.bound_in_key(frame, candidates, frame.seen),
            Mode::String(quoted) if quoted.is_key => {
                return self.bound_in_key(frame, quoted.candidates, quoted.seen);
            }
            Mode::String(quoted) => {
                pay_for(quoted.candidates)?;
                for candidate in quoted.candidates {
                    own = own.or_worse(match &candidate.text {
                        Some(text) if text.guest.is_some() => {
                            self.guest_cost(text, quoted.decoder)?
                        }
                        _ => self.bound_on_string(candidate),
                    });
                }
            }
        }
        Ok(own + PUNCTUATION + self.bound_to_close(Some(frame))?)
    }

    /// A bound on the bytes that finish a number, from any point in it.
    pub fn bound_on_number(&self, sets: &[(Term, NumeralsId)]) -> Cost {
        let each = sets.iter().map(|&(_, set)| self.solver.numerals(set).longest_completion());
        Cost::of(each.max().unwrap_or(0).into())
    }

    /// A bound on the bytes before a candidate's closing quote, from any later point in it.
    pub fn bound_on_string(&mut self, candidate: &Candidate) -> Cost {
        let avoided = candidate.words.len() as u64;
        Cost::of(match candidate.text {
            Some(text) => {
                self.solver.worst_text(text.id, text.cursor.state, text.cursor.min, avoided)
            }
            None => self.solver.longest(candidate.words),
        })
    }

    fn bound_in_key(
        &mut self,
        frame: &Frame,
        candidates: &[Candidate],
        seen: Option<&SeenKeys>,
    ) -> Result<Cost> {
        let taken = seen.map_or(0, |seen| u64::from(seen.count));
        let mut worst = Cost::default();
        pay_for(candidates)?;
        for candidate in candidates {
            let key = candidate.text.map_or(0, |text| {
                self.solver.worst_text(
                    text.id,
                    text.cursor.state,
                    text.cursor.min,
                    taken + candidate.words.len() as u64,
                )
            });
            let member =
                self.solver.worst_member(frame.threads[candidate.thread as usize].progress)?;
            worst = worst.or_worse(Cost::of(key) + member);
        }
        Ok(worst + PUNCTUATION + self.bound_to_close(frame.parent)?)
    }

    /// A bound on closing a frame and those around it, remembered in each.
    fn bound_to_close(&mut self, innermost: Option<&Frame>) -> Result<Cost> {
        let (mut unknown, mut total) = (smallvec::SmallVec::<[&Frame; 4]>::new(), Cost::default());
        for frame in std::iter::successors(innermost, |frame| frame.parent) {
            match frame.closing.load(Relaxed) {
                0 if frame.container == Container::Root => {}
                0 => unknown.push(frame),
                packed => {
                    total = Cost { tokens: packed >> 1, unsure: packed & 1 == 1 };
                    break;
                }
            }
        }
        for frame in unknown.into_iter().rev() {
            let mut worst = Cost::default();
            for thread in frame.threads {
                worst = worst.or_worse(self.solver.rest(thread.progress)?);
            }
            total = total + worst;
            frame.closing.store(total.tokens << 1 | u64::from(total.unsure), Relaxed);
        }
        Ok(total)
    }
}
