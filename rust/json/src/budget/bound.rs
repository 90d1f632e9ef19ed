//! A quick upper bound on the length of a completion.

use std::sync::atomic::Ordering::Relaxed;

use tokensieve_solver::Cost;

use crate::Result;
use crate::read::{Container, Frame, Mode, Reader, State, Strand};

/// A closing quote, a colon, a space that is due, and an opening quote.
const PUNCTUATION: Cost = Cost::of(5);

impl<'a> Reader<'a, '_> {
    /// A bound on the bytes of [`Self::completion`] from `state`, or from any later point in the
    /// same string or number.
    pub fn bound(&mut self, state: &State<'a>) -> Result<Cost> {
        let frame = state.frame;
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
            Mode::Number { sets, .. } => {
                let each =
                    sets.iter().map(|&(_, set)| self.solver.numerals(set).longest_completion());
                own = Cost::of(each.max().unwrap_or(0).into());
            }
            Mode::Key(strands) => return self.bound_in_key(frame, strands),
            Mode::String(quoted) if quoted.is_key => {
                return self.bound_in_key(frame, quoted.strands);
            }
            Mode::String(quoted) => {
                for strand in quoted.strands {
                    own = own.or_worse(Cost::of(match strand.text {
                        Some(text) => self.solver.worst_text(text.id, text.cursor.min, 0),
                        None => self.solver.longest(strand.words),
                    }));
                }
            }
        }
        Ok(own + PUNCTUATION + self.bound_to_close(Some(frame))?)
    }

    fn bound_in_key(&mut self, frame: &Frame, strands: &[Strand]) -> Result<Cost> {
        let taken = frame.seen.map_or(0, |seen| seen.count.into());
        let mut worst = Cost::default();
        for strand in strands {
            let key = strand
                .text
                .map_or(0, |text| self.solver.worst_text(text.id, text.cursor.min, taken));
            let member = self.solver.worst_member(frame.threads[strand.thread as usize].place)?;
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
                    total = Cost { bytes: packed >> 1, unsure: packed & 1 == 1 };
                    break;
                }
            }
        }
        for frame in unknown.into_iter().rev() {
            let mut worst = Cost::default();
            for thread in frame.threads {
                worst = worst.or_worse(self.solver.rest(thread.place)?);
            }
            total = total + worst;
            frame.closing.store(total.bytes << 1 | u64::from(total.unsure), Relaxed);
        }
        Ok(total)
    }
}
