//! One point in a sequence, and the moves that lead on from it.
//!
//! A position never changes, so forks and rollbacks share it. Masks and moves are defined side by
//! side here, because they must agree. Each call takes the position's state in some workspace.

use tokensieve_regular::Machine;
use tokensieve_vocab::{TokenId, allow};

use super::budget::Budget;
use super::workspace::Workspace;
use super::{first_space, ragged};
use crate::{Error, MatcherOptions, Move};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Before a first token that loses its leading space.
    DroppingSpace,
    Writing,
    /// After an end token.
    Finished,
}

#[derive(Clone)]
pub(crate) struct Position {
    budget: Option<Budget>,
    phase: Phase,
    pub is_complete: bool,
}

impl Position {
    pub fn start<M: Machine>(
        space: &mut Workspace<M>,
        options: MatcherOptions,
        is_ragged: bool,
    ) -> Result<Self, Error> {
        let state = space.machine.start();
        let phase = if options.drop_first_space { Phase::DroppingSpace } else { Phase::Writing };
        let budget = match options.max_tokens {
            Some(max) => Some(starting_budget(space, &state, phase, max)),
            None => is_ragged.then(|| endless_budget(space, &state, phase)),
        };
        if phase == Phase::DroppingSpace && budget.is_none() {
            first_space::check(space, &state)?;
        }
        let is_complete = space.machine.is_complete(&state);
        Ok(Self { budget: budget.transpose()?, phase, is_complete })
    }

    #[inline]
    pub fn writing(is_complete: bool, budget: Option<Budget>) -> Self {
        Self { budget, phase: Phase::Writing, is_complete }
    }

    pub fn is_finished(&self) -> bool {
        self.phase == Phase::Finished
    }

    pub fn drops_space(&self) -> bool {
        self.phase == Phase::DroppingSpace
    }

    /// Overwrites `mask` with the tokens that may come next, and returns whether the budget left
    /// any out.
    #[inline(always)]
    pub fn fill<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        state: &M::State,
        mask: &mut [u32],
    ) -> Result<bool, Error> {
        let budget = self.budget.as_ref();
        let is_narrowed = match self.phase {
            Phase::DroppingSpace => first_space::fill(space, state, budget, mask)?,
            Phase::Writing => fill_text(space, state, budget, mask)?,
            Phase::Finished => {
                mask.fill(0);
                false
            }
        };
        if is_narrowed && let Some(budget) = budget {
            budget.allow_plan(space, state, mask)?;
        }
        if self.is_complete {
            space.vocab.tokens().eos().iter().for_each(|&token| allow(mask, token));
        }
        Ok(is_narrowed && budget.is_some_and(Budget::is_limit))
    }

    /// Returns the state after a move, if the language allows it. The budget has no say.
    #[inline(always)]
    pub fn read<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        state: &M::State,
        made: &Move,
    ) -> Result<Option<M::State>, Error> {
        let (machine, vocab) = (&mut space.machine, space.vocab.tokens());
        Ok(match *made {
            Move::Token(token) if self.is_complete && vocab.eos().contains(&token) => {
                Some(state.clone())
            }
            _ if self.is_finished() => None,
            Move::Token(token) if !vocab.is_text(token) => machine.advance_special(state, token)?,
            Move::Token(token) if self.drops_space() => {
                machine.advance_token(state, token, first_space::strip(vocab.bytes(token)))?
            }
            Move::Token(token) => machine.advance_token(state, token, vocab.bytes(token))?,
            Move::Text(ref text) if !text.is_empty() => machine.advance(state, text, false)?,
            Move::Text(_) | Move::Start(_) => Some(state.clone()),
        })
    }

    /// Returns the position after a move that [`Self::read`] took to `next`, if any budget allows
    /// it. A text costs the fewest tokens that spell it, or one for each byte if none do. An end
    /// token that a constraint names finishes the text if it completes it.
    #[inline(always)]
    pub fn after<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        state: &M::State,
        made: &Move,
        next: &M::State,
    ) -> Result<Option<Self>, Error> {
        let is_end = matches!(made, Move::Token(token) if space.vocab.eos().contains(token));
        let left = match (made, &self.budget) {
            _ if is_end && self.is_complete => Some(self.budget.clone()),
            (Move::Text(text), _) if text.is_empty() => return Ok(Some(self.clone())),
            (_, None) | (Move::Start(_), _) => Some(None),
            (Move::Token(token), Some(budget)) => {
                self.pay(budget, space, state, *token, next)?.map(Some)
            }
            (Move::Text(text), Some(budget)) => {
                let tokens = space.vocab.tokens().fewest_tokens(text);
                budget.spend(space, next, tokens.map_or(text.len(), |it| it.len()))?.map(Some)
            }
        };
        let is_complete = space.machine.is_complete(next);
        let phase = if is_end && is_complete { Phase::Finished } else { Phase::Writing };
        Ok(left.map(|budget| Self { budget, phase, is_complete }))
    }

    /// Returns what is left of `budget` after `token`, if it allows that.
    #[inline]
    fn pay<M: Machine>(
        &self,
        budget: &Budget,
        space: &mut Workspace<M>,
        state: &M::State,
        token: TokenId,
        next: &M::State,
    ) -> Result<Option<Budget>, Error> {
        let is_stripped = self.drops_space() && space.vocab.token_bytes(token).starts_with(b" ");
        let is_plain = space.vocab.is_text(token) && !is_stripped;
        match budget.spend(space, next, 1)? {
            Some(left)
                if !is_plain
                    || !budget.is_limit()
                    || space.machine.admits(state, token, budget.spare())? =>
            {
                Ok(Some(left))
            }
            _ => budget.follow(space, state, token),
        }
    }
}

/// Overwrites `mask` with the tokens that the machine allows within any budget, and returns
/// whether the budget left some out.
#[inline(always)]
pub(crate) fn fill_text<M: Machine>(
    space: &mut Workspace<M>,
    state: &M::State,
    budget: Option<&Budget>,
    mask: &mut [u32],
) -> Result<bool, Error> {
    match budget {
        Some(budget) => budget.fill(space, state, mask),
        None => Ok(space.machine.fill(state, mask).map(|()| false)?),
    }
}

fn starting_budget<M: Machine>(
    space: &mut Workspace<M>,
    start: &M::State,
    phase: Phase,
    max_tokens: u32,
) -> Result<Budget, Error> {
    let spare = max_tokens.saturating_sub(1);
    let budget = match phase {
        Phase::DroppingSpace => Budget::of(first_space::closing(space, spare)?, spare),
        _ if space.machine.is_roomy(start, spare)? => Budget::at(space, start, spare)?,
        _ => Budget::of(space.machine.first_closing(spare)?, spare),
    };
    match budget {
        Ok(budget) if max_tokens > 0 => Ok(budget),
        Ok(_) => Err(Error::Budget { max_tokens, needed: 1 }),
        Err(text_tokens) => {
            Err(Error::Budget { max_tokens, needed: text_tokens.saturating_add(1) })
        }
    }
}

fn endless_budget<M: Machine>(
    space: &mut Workspace<M>,
    start: &M::State,
    phase: Phase,
) -> Result<Budget, Error> {
    let mut closing = ragged::closing(space, start)?;
    if phase == Phase::DroppingSpace {
        closing = first_space::respelled(space.vocab.tokens(), closing, ragged::LONGEST_PLAN)?;
    }
    Budget::of(closing, 0).map(Budget::into_endless).map_err(|_| Error::Unwritable)
}
