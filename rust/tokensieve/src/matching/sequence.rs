//! The steps of one sequence, with their states in each workspace that has met them.
//!
//! A state means something only to the machine that made it, so a workspace that lacks one replays
//! the moves since the last step that it knows. The states are kept in the steps, which forks share
//! and rollbacks return to. So under any schedule, no workspace reads a move twice.

use std::sync::{Arc, OnceLock};

use tokensieve_limits::meter;
use tokensieve_regular::Machine;

use super::history::History;
use super::position::Position;
use super::workspace::{Access, Pool, USUAL, Workspace};
use crate::{Error, Move};

/// What is the same of a step in every workspace.
pub(crate) struct Step {
    pub position: Position,
    pub reached_by: Move,
    /// Whether the budget narrowed a mask before this step.
    pub was_narrowed: bool,
}

/// A [`Run`] of any machine.
pub(crate) trait Sequence: Send + Sync {
    fn last(&self) -> &Step;
    /// From the last to the first.
    fn steps(&self) -> Vec<&Step>;
    fn advances(&self) -> usize;
    /// Undoes all but the first `kept` advances.
    fn truncate(&mut self, kept: usize);
    fn fork(&self) -> Box<dyn Sequence>;
    /// As [`Position::fill`], unless that takes more than `access` allows.
    fn fill(&self, mask: &mut [u32], access: Access) -> Option<Result<bool, Error>>;
    fn forced_bytes(&self) -> Result<Vec<u8>, Error>;
    /// Makes a move if it may come next, and returns whether it did.
    fn advance(&mut self, made: Move, was_narrowed: bool) -> Result<bool, Error>;
}

pub(crate) struct Run<M: Machine> {
    pool: Arc<Pool<M>>,
    history: History<(Step, States<M::State>)>,
}

/// A list that only grows, of the states of one step, each with the number of its workspace.
struct States<S> {
    first: Option<(usize, S)>,
    rest: OnceLock<Box<Self>>,
}

impl<S> States<S> {
    fn numbers(&self) -> impl Iterator<Item = usize> {
        let links = std::iter::successors(Some(self), |link| link.rest.get().map(|rest| &**rest));
        links.filter_map(|link| Some(link.first.as_ref()?.0))
    }

    #[inline]
    fn get(&self, number: usize) -> Option<&S> {
        let mut link = self;
        loop {
            match &link.first {
                Some((found, state)) if *found == number => return Some(state),
                _ => link = link.rest.get()?,
            }
        }
    }

    fn add(&self, number: usize, state: S) -> &S {
        let (mut link, mut new) = (self, Some((number, state)));
        while new.is_some() {
            link = link.rest.get_or_init(|| Box::new(Self::of(new.take())));
        }
        &link.first.as_ref().expect("it was just added").1
    }

    #[inline]
    fn of(first: Option<(usize, S)>) -> Self {
        Self { first, rest: OnceLock::new() }
    }
}

impl<M: Machine> Run<M> {
    /// `home` is the workspace that worked out any budget, with its first state.
    pub fn new(pool: Arc<Pool<M>>, first: Step, home: Option<(usize, M::State)>) -> Self {
        Self { pool, history: History::new((first, States::of(home))) }
    }

    /// Runs `work` on the last step, if possible in a workspace that has its state.
    #[inline(always)]
    fn run<T>(
        &self,
        access: Access,
        mut work: impl FnMut(&mut Workspace<M>, &M::State) -> Result<T, Error>,
        is_final: impl Fn(&T) -> bool,
    ) -> Option<Result<T, Error>> {
        let (states, usual) = (&self.history.top().1, USUAL.get());
        let is_at_home = states.get(usual).is_some() || matches!(access, Access::InBatch(_));
        let wanted = if is_at_home { usual } else { states.numbers().next().unwrap_or(usual) };
        let lease = self.pool.lease(wanted, access)?;
        let asked = lease.number();
        match lease.run(
            #[inline(always)]
            |space| self.state_in(space).and_then(|state| work(space, state)),
        ) {
            Ok(outcome) if is_final(&outcome) => Some(Ok(outcome)),
            outcome => self.ask_others(asked, outcome, access, &mut work, is_final),
        }
    }

    /// What a machine can afford, and which completion it finds, depend on what it has cached. So
    /// after a failure, or an outcome that is not `is_final`, the step's other workspaces are
    /// asked too: one of them may have offered the token, or vouched for the budget. So is the
    /// first, which any warming has covered.
    #[cold]
    fn ask_others<T>(
        &self,
        asked: usize,
        mut outcome: Result<T, Error>,
        access: Access,
        mut work: impl FnMut(&mut Workspace<M>, &M::State) -> Result<T, Error>,
        is_final: impl Fn(&T) -> bool,
    ) -> Option<Result<T, Error>> {
        let others = self.history.top().1.numbers().filter(|&other| other != 0).chain([0]);
        for other in others.filter(|&other| other != asked) {
            if access != Access::Any {
                return None;
            } else if !outcome.as_ref().is_ok_and(&is_final)
                && meter::next_step().is_ok()
                && let Some(lease) = self.pool.wait_for(other)
            {
                outcome =
                    lease.run(|space| self.state_in(space).and_then(|state| work(space, state)));
            }
        }
        Some(outcome)
    }

    #[inline(always)]
    fn state_in(&self, space: &mut Workspace<M>) -> Result<&M::State, Error> {
        self.history.top().1.get(space.number).map_or_else(|| self.replay(space), Ok)
    }

    /// Returns the state of the last step in `space`, which reads the moves that it has missed.
    #[cold]
    fn replay(&self, space: &mut Workspace<M>) -> Result<&M::State, Error> {
        let (number, mut missed) = (space.number, Vec::new());
        let known = self.history.downwards().find_map(|(step, states)| {
            let state = match (states.get(number), &step.reached_by) {
                (None, Move::Start(_)) => Some(states.add(number, space.machine.start())),
                (state, _) => state,
            };
            missed.extend(state.is_none().then_some((step, states)));
            Some((step, state?))
        });
        let (mut from, mut state) = known.expect("every history has a start");
        for (step, states) in missed.into_iter().rev() {
            let next = from.position.read(space, state, &step.reached_by)?;
            let next = next.ok_or_else(|| Error::stepping("could not repeat an earlier move"))?;
            (from, state) = (step, states.add(number, next));
            meter::next_step().map_err(Error::stepping)?;
        }
        Ok(state)
    }
}

impl<M: Machine> Sequence for Run<M> {
    fn last(&self) -> &Step {
        &self.history.top().0
    }

    fn steps(&self) -> Vec<&Step> {
        self.history.downwards().map(|step| &step.0).collect()
    }

    fn advances(&self) -> usize {
        self.history.pushes()
    }

    fn truncate(&mut self, kept: usize) {
        self.history.truncate(kept);
    }

    fn fork(&self) -> Box<dyn Sequence> {
        Box::new(Self { pool: self.pool.clone(), history: self.history.clone() })
    }

    fn fill(&self, mask: &mut [u32], access: Access) -> Option<Result<bool, Error>> {
        self.run(
            access,
            #[inline(always)]
            |space, state| self.last().position.fill(space, state, mask),
            |_| true,
        )
    }

    fn forced_bytes(&self) -> Result<Vec<u8>, Error> {
        let work = |space: &mut Workspace<M>, state: &_| Ok(space.machine.forced_bytes(state)?);
        self.run(Access::Any, work, |_| true).expect("a pool can always grow")
    }

    fn advance(&mut self, made: Move, was_narrowed: bool) -> Result<bool, Error> {
        let (from, mut taken) = (&self.last().position, None);
        // Only a budget's refusal is not final.
        let judged = self.run(
            Access::Any,
            #[inline(always)]
            |space, state| {
                let Some(next) = from.read(space, state, &made)? else { return Ok(true) };
                let Some(position) = from.after(space, state, &made, &next)? else {
                    return Ok(false);
                };
                taken = Some((position, space.number, next));
                Ok(true)
            },
            |&is_final| is_final,
        );
        judged.expect("a pool can always grow")?;
        let Some((position, number, state)) = taken else { return Ok(false) };
        let step = Step { position, reached_by: made, was_narrowed };
        self.history.push((step, States::of(Some((number, state)))));
        Ok(true)
    }
}
