//! The promise that a text closes within its token budget.
//!
//! Invariant: every [`Budget`] has a plan, a run of at most `spare` tokens that completes the text.
//! Far from the limit the machine only vouches that there is one, and it is found when first
//! needed. A machine may fail to find a plan again after following one of its own, so the plan's
//! next token is always allowed, and the rest of the plan goes with it.

use std::sync::{Arc, OnceLock};

use tokensieve_regular::Closing;
use tokensieve_vocab::{TokenId, allow};

use crate::Error;
use crate::machine::{Machine, State};

/// What is left of a budget at one state.
#[derive(Clone)]
pub(crate) struct Budget {
    spare: u32,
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
    pub fn at(machine: &Machine, state: &State, spare: u32) -> Result<Result<Self, u64>, Error> {
        if machine.is_roomy(state, spare)? {
            return Ok(Ok(Self { spare, plan: OnceLock::new() }));
        }
        Ok(Self::of(machine.closing(state, spare)?, spare))
    }

    /// Like [`Self::at`], for a closing that is already known.
    pub fn of(closing: Closing, spare: u32) -> Result<Self, u64> {
        match closing {
            Closing::Fits(tokens) => Ok(Self { spare, plan: Plan::new(tokens).into() }),
            Closing::Needs(tokens) => Err(tokens),
        }
    }

    /// Returns how many more text tokens there may be.
    pub fn spare(&self) -> u32 {
        self.spare
    }

    /// Returns what is left at `next` after `cost` tokens, if the machine can close from there.
    #[inline]
    pub fn spend(
        &self,
        machine: &Machine,
        next: &State,
        cost: usize,
    ) -> Result<Option<Self>, Error> {
        match u32::try_from(cost).ok().and_then(|cost| self.spare.checked_sub(cost)) {
            Some(spare) => Ok(Self::at(machine, next, spare)?.ok()),
            None => Ok(None),
        }
    }

    /// Returns what is left after `token`, if the plan at `state` begins with it.
    pub fn follow(
        &self,
        machine: &Machine,
        state: &State,
        token: TokenId,
    ) -> Result<Option<Self>, Error> {
        let plan = self.plan(machine, state)?;
        Ok((plan.next() == Some(token)).then(|| {
            let rest = Plan { tokens: plan.tokens.clone(), taken: plan.taken + 1 };
            Self { spare: self.spare - 1, plan: rest.into() }
        }))
    }

    /// Overwrites `mask` with the text tokens after which the machine can close in time, and
    /// returns whether that left any out.
    #[inline]
    pub fn fill(&self, machine: &Machine, state: &State, mask: &mut [u32]) -> Result<bool, Error> {
        if self.spare > 0 {
            return machine.fill_within(state, self.spare, mask);
        }
        machine.fill(state, mask)?;
        let is_narrowed = mask.iter().any(|&word| word != 0);
        mask.fill(0);
        Ok(is_narrowed)
    }

    /// Adds the next token of the plan at `state` to `mask`.
    pub fn allow_plan(
        &self,
        machine: &Machine,
        state: &State,
        mask: &mut [u32],
    ) -> Result<(), Error> {
        if let Some(token) = self.plan(machine, state)?.next() {
            allow(mask, token);
        }
        Ok(())
    }

    fn plan(&self, machine: &Machine, state: &State) -> Result<&Plan, Error> {
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        match machine.closing(state, self.spare)? {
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
