//! The promise that a text closes within its token budget.
//!
//! Invariant: every [`Budget`] has a plan, a run of at most `spare` tokens that completes the text.
//! Far from the limit the machine only vouches that there is one, and it is found when first
//! needed. A machine may fail to find a plan again after following one of its own, so the plan's
//! next token is always allowed, and the rest of the plan goes with it.

use std::sync::{Arc, OnceLock};

use tokensieve_regular::{Closing, Machine};
use tokensieve_vocab::{TokenId, allow, allows};

use super::ragged;
use super::workspace::Workspace;
use crate::Error;

/// What is left of a budget at one state.
#[derive(Clone)]
pub(crate) struct Budget {
    spare: u32,
    /// Whether it never shrinks, since it is only there for a [`ragged`] vocabulary's sake.
    is_endless: bool,
    plan: OnceLock<Plan>,
}

#[derive(Clone)]
struct Plan {
    tokens: Arc<[TokenId]>,
    taken: usize,
}

impl Budget {
    /// Returns the budget of `spare` text tokens, or else about how many are needed.
    #[inline]
    pub fn at<M: Machine>(
        space: &mut Workspace<M>,
        state: &M::State,
        spare: u32,
    ) -> Result<Result<Self, u64>, Error> {
        if space.machine.is_roomy(state, spare)? {
            return Ok(Ok(Self { spare, is_endless: false, plan: OnceLock::new() }));
        }
        Ok(Self::of(space.machine.closing(state, spare)?, spare))
    }

    /// Like [`Self::at`], for a closing that is already known.
    pub fn of(closing: Closing, spare: u32) -> Result<Self, u64> {
        match closing {
            Closing::Fits(tokens) => {
                Ok(Self { spare, is_endless: false, plan: Plan::new(tokens).into() })
            }
            Closing::Needs(tokens) => Err(tokens),
        }
    }

    /// Returns the endless budget at `state`, if tokens are known to finish the text.
    pub fn endless<M: Machine>(
        space: &mut Workspace<M>,
        state: &M::State,
    ) -> Result<Option<Self>, Error> {
        Ok(Self::of(ragged::closing(space, state)?, 0).ok().map(Self::into_endless))
    }

    /// Returns it with its plan, and no limit.
    pub fn into_endless(self) -> Self {
        Self { spare: ragged::LONGEST_PLAN, is_endless: true, ..self }
    }

    /// Returns whether it is a limit that the user set.
    pub fn is_limit(&self) -> bool {
        !self.is_endless
    }

    /// Returns how many more text tokens there may be.
    pub fn spare(&self) -> u32 {
        self.spare
    }

    /// Returns what is left at `next` after `cost` tokens, if the machine can close from there.
    #[inline]
    pub fn spend<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        next: &M::State,
        cost: usize,
    ) -> Result<Option<Self>, Error> {
        match u32::try_from(cost).ok().and_then(|cost| self.spare.checked_sub(cost)) {
            _ if self.is_endless => Self::endless(space, next),
            Some(spare) => Ok(Self::at(space, next, spare)?.ok()),
            None => Ok(None),
        }
    }

    /// Returns what is left after `token`, if the plan at `state` begins with it.
    pub fn follow<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        state: &M::State,
        token: TokenId,
    ) -> Result<Option<Self>, Error> {
        let plan = self.plan(space, state)?;
        Ok((plan.next() == Some(token)).then(|| {
            let rest = Plan { tokens: plan.tokens.clone(), taken: plan.taken + 1 };
            Self { spare: self.spare - u32::from(self.is_limit()), plan: rest.into(), ..*self }
        }))
    }

    /// Overwrites `mask` with the text tokens after which the machine can close in time, and
    /// returns whether that left any out.
    #[inline]
    pub fn fill<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        state: &M::State,
        mask: &mut [u32],
    ) -> Result<bool, Error> {
        if self.is_endless {
            return self.fill_endless(space, state, mask);
        } else if self.spare > 0 {
            return Ok(space.machine.fill_within(state, self.spare, mask)?);
        }
        space.machine.fill(state, mask)?;
        let is_narrowed = mask.iter().any(|&word| word != 0);
        mask.fill(0);
        Ok(is_narrowed)
    }

    fn fill_endless<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        state: &M::State,
        mask: &mut [u32],
    ) -> Result<bool, Error> {
        let is_narrowed = space.machine.fill_within(state, self.spare, mask)?;
        for token in if is_narrowed { ragged::tokens_at(space, state)? } else { Vec::new() } {
            if !allows(mask, token)
                && let Some(next) = ragged::after(space, state, token)?
                && Self::endless(space, &next)?.is_some()
            {
                allow(mask, token);
            }
        }
        Ok(is_narrowed)
    }

    /// Adds the next token of the plan at `state` to `mask`.
    pub fn allow_plan<M: Machine>(
        &self,
        space: &mut Workspace<M>,
        state: &M::State,
        mask: &mut [u32],
    ) -> Result<(), Error> {
        if let Some(token) = self.plan(space, state)?.next() {
            allow(mask, token);
        }
        Ok(())
    }

    fn plan<M: Machine>(&self, space: &mut Workspace<M>, state: &M::State) -> Result<&Plan, Error> {
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        match space.machine.closing(state, self.spare)? {
            Closing::Fits(tokens) => Ok(self.plan.get_or_init(|| Plan::new(tokens))),
            Closing::Needs(_) => Err(Error::stepping("found no way to close the text in time")),
        }
    }
}

impl Plan {
    fn new(tokens: Vec<TokenId>) -> Self {
        Self { tokens: tokens.into(), taken: 0 }
    }

    fn next(&self) -> Option<TokenId> {
        self.tokens.get(self.taken).copied()
    }
}
