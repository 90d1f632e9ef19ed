//! One point in a sequence, and the moves that lead on from it.
//!
//! A position never changes, so forks and rollbacks share it. Masks and moves are defined side by
//! side here, because they must agree.

use tokensieve_vocab::{TokenId, allow};

use super::budget::Budget;
use super::index::Program;
use super::machine::State;
use super::{first_space, ragged};
use crate::{Error, MatcherOptions};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
enum Phase {
    /// Before a first token that loses its leading space.
    DroppingSpace,
    Writing,
    /// After an end token.
    Finished,
}

#[derive(Clone)]
pub(crate) struct Position {
    state: State,
    budget: Option<Budget>,
    phase: Phase,
}

impl Position {
    pub fn start(index: &Program, options: MatcherOptions) -> Result<Self, Error> {
        let state = index.machine.start();
        let phase = if options.drop_first_space { Phase::DroppingSpace } else { Phase::Writing };
        let budget = match options.max_tokens {
            Some(max) => Some(starting_budget(index, &state, phase, max)),
            None => index.is_ragged.then(|| endless_budget(index, &state, phase)),
        };
        if phase == Phase::DroppingSpace && budget.is_none() {
            first_space::check(index, &state)?;
        }
        Ok(Self { budget: budget.transpose()?, state, phase })
    }

    #[inline]
    pub fn is_complete(&self, index: &Program) -> bool {
        index.machine.is_complete(&self.state)
    }

    pub fn is_finished(&self) -> bool {
        self.phase == Phase::Finished
    }

    pub fn drops_space(&self) -> bool {
        self.phase == Phase::DroppingSpace
    }

    pub fn forced_bytes(&self, index: &Program) -> Result<Vec<u8>, Error> {
        if self.is_finished() { Ok(Vec::new()) } else { index.machine.forced_bytes(&self.state) }
    }

    /// Overwrites `mask` with the tokens that may come next, and returns whether the budget left
    /// any out.
    #[inline]
    pub fn fill(&self, index: &Program, mask: &mut [u32]) -> Result<bool, Error> {
        let budget = self.budget.as_ref();
        let is_narrowed = match self.phase {
            Phase::DroppingSpace => first_space::fill(index, &self.state, budget, mask)?,
            Phase::Writing => fill_text(index, &self.state, budget, mask)?,
            Phase::Finished => {
                mask.fill(0);
                false
            }
        };
        if is_narrowed && let Some(budget) = budget {
            budget.allow_plan(index, &self.state, mask)?;
        }
        if self.is_complete(index) {
            index.tokens().eos().iter().for_each(|&token| allow(mask, token));
        }
        Ok(is_narrowed && budget.is_some_and(Budget::is_limit))
    }

    /// Returns the position after `token`, if it may come next.
    #[inline]
    pub fn after_token(&self, index: &Program, token: TokenId) -> Result<Option<Self>, Error> {
        let (machine, vocab) = (&index.machine, index.tokens());
        if !vocab.is_text(token) {
            return self.after_special(index, token);
        }
        let bytes = match self.phase {
            Phase::DroppingSpace => first_space::strip(vocab.bytes(token)),
            Phase::Writing => vocab.bytes(token),
            Phase::Finished => return Ok(None),
        };
        let Some(state) = machine.write(&self.state, bytes, true)? else { return Ok(None) };
        self.paying(index, state, token, bytes.len() == vocab.bytes(token).len())
    }

    /// An end token that a constraint names finishes the text if it completes it.
    fn after_special(&self, index: &Program, token: TokenId) -> Result<Option<Self>, Error> {
        let (machine, is_end) = (&index.machine, index.tokens().eos().contains(&token));
        let mut next = Some(self.clone());
        if !(is_end && self.is_complete(index)) {
            let state =
                machine.advance_special(&self.state, token)?.filter(|_| !self.is_finished());
            next = state.map_or(Ok(None), |state| self.paying(index, state, token, false))?;
        }
        Ok(next.map(|next| match is_end && next.is_complete(index) {
            true => Self { phase: Phase::Finished, ..next },
            false => next,
        }))
    }

    /// Returns the position at `state`, if any budget allows the `token` that leads there. One that
    /// `is_plain` is text, and is written in full.
    #[inline]
    fn paying(
        &self,
        index: &Program,
        state: State,
        token: TokenId,
        is_plain: bool,
    ) -> Result<Option<Self>, Error> {
        let Some(budget) = &self.budget else { return Ok(Some(Self::writing(state, None))) };
        let left = match budget.spend(index, &state, 1)? {
            Some(left)
                if !is_plain
                    || !budget.is_limit()
                    || index.machine.admits(&self.state, token, budget.spare())? =>
            {
                Some(left)
            }
            _ => budget.follow(index, &self.state, token)?,
        };
        Ok(left.map(|budget| Self::writing(state, Some(budget))))
    }

    /// Returns the position after `text`, if it may come next. A budget pays for the fewest tokens
    /// that spell it, or for each byte if none do.
    pub fn after_text(&self, index: &Program, text: &[u8]) -> Result<Option<Self>, Error> {
        if self.is_finished() {
            return Ok(None);
        }
        if text.is_empty() {
            return Ok(Some(self.clone()));
        }
        let Some(state) = index.machine.write(&self.state, text, false)? else { return Ok(None) };
        let Some(budget) = &self.budget else { return Ok(Some(Self::writing(state, None))) };
        let cost = index.tokens().fewest_tokens(text).map_or(text.len(), |tokens| tokens.len());
        let left = budget.spend(index, &state, cost)?;
        Ok(left.map(|budget| Self::writing(state, Some(budget))))
    }

    #[inline]
    fn writing(state: State, budget: Option<Budget>) -> Self {
        Self { state, budget, phase: Phase::Writing }
    }
}

/// Overwrites `mask` with the tokens that the machine allows within any budget, and returns
/// whether the budget left some out.
#[inline]
pub(crate) fn fill_text(
    index: &Program,
    state: &State,
    budget: Option<&Budget>,
    mask: &mut [u32],
) -> Result<bool, Error> {
    match budget {
        Some(budget) => budget.fill(index, state, mask),
        None => index.machine.fill(state, mask).map(|()| false),
    }
}

fn starting_budget(
    index: &Program,
    start: &State,
    phase: Phase,
    max_tokens: u32,
) -> Result<Budget, Error> {
    let spare = max_tokens.saturating_sub(1);
    let budget = match phase {
        Phase::DroppingSpace => Budget::of(first_space::closing(index, start, spare)?, spare),
        _ if index.machine.is_roomy(start, spare)? => Budget::at(index, start, spare)?,
        _ => Budget::of(index.machine.first_closing(start, spare)?, spare),
    };
    match budget {
        Ok(budget) if max_tokens > 0 => Ok(budget),
        Ok(_) => Err(Error::Budget { max_tokens, needed: 1 }),
        Err(text_tokens) => {
            Err(Error::Budget { max_tokens, needed: text_tokens.saturating_add(1) })
        }
    }
}

fn endless_budget(index: &Program, start: &State, phase: Phase) -> Result<Budget, Error> {
    let mut closing = ragged::closing(index, start)?;
    if phase == Phase::DroppingSpace {
        closing = first_space::respelled(index, closing, ragged::LONGEST_PLAN)?;
    }
    Budget::of(closing, 0).map(Budget::into_endless).map_err(|_| Error::Unwritable)
}
