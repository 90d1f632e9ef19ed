//! The machines of one index, which threads use side by side.
//!
//! A machine grows its tables as it steps, so a step has one to itself. An index begins with one,
//! and makes another when a step finds them all in use. A thread's new sequences begin in the one
//! that it last moved to, so threads soon stop meeting, and then write to no common memory.
//!
//! Invariant: no wait is endless, so a workspace may be held while a signal handler runs or the
//! process forks. A child leaves such a workspace alone.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::available_parallelism;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokensieve_limits::meter;
use tokensieve_regular::Machine;

use super::first_space::FirstMask;
use crate::{Error, Vocabulary};

/// The longest wait for a workspace. Only warming or a long text holds one for longer.
const PATIENCE: Duration = Duration::from_secs(1);
/// A workspace is weighed again after one operation for this many of its bytes.
const BYTES_PER_WEIGHING_WORK: usize = 64;

thread_local! {
    /// The number of the workspace that this thread last moved to, in any index.
    pub(crate) static USUAL: Cell<usize> = const { Cell::new(0) };
}

/// What a call may do to get a workspace.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Make one, or wait for one. It always gets one.
    Any,
    /// Neither.
    AtOnce,
    /// Make one while there are fewer than this. Its thread keeps to its own, so as to drive no
    /// other thread of the batch away from its rows.
    InBatch(usize),
}

/// All that a step may change.
pub(crate) struct Workspace<M> {
    pub number: usize,
    pub machine: M,
    pub vocab: Vocabulary,
    pub first_mask: Option<FirstMask>,
    work_since_weighed: usize,
}

/// Makes a machine like the first.
pub(crate) type Maker<M> = Arc<dyn Fn(&Vocabulary) -> Result<M, Error> + Send + Sync>;

pub(crate) struct Pool<M> {
    first: Slot<M>,
    make: Maker<M>,
    vocab: Vocabulary,
}

/// A link in a list that only grows. It gets its workspace when it is first leased.
struct Slot<M> {
    number: usize,
    workspace: OwnCacheLines<Mutex<Option<Workspace<M>>>>,
    /// What the machine said when it was last weighed, which can be read during a step.
    memory: AtomicUsize,
    is_outgrown: AtomicBool,
    next: OnceLock<Box<Self>>,
}

#[repr(align(128))]
struct OwnCacheLines<T>(T);

/// The sole use of a workspace.
pub(crate) struct Lease<'p, M> {
    pool: &'p Pool<M>,
    slot: &'p Slot<M>,
    workspace: MutexGuard<'p, Option<Workspace<M>>>,
}

impl<M: Machine> Pool<M> {
    pub fn new(first: M, make: Maker<M>, vocab: Vocabulary) -> Self {
        let pool = Self { first: Slot::new(0), make, vocab };
        *pool.first.workspace.0.lock() = Some(pool.first.furnish(first, &pool.vocab));
        pool
    }

    /// A pool of the same machines that has none yet.
    pub fn renewed(&self) -> Self {
        Self { first: Slot::new(0), make: self.make.clone(), vocab: self.vocab.clone() }
    }

    pub fn len(&self) -> usize {
        self.slots().count()
    }

    pub fn memory(&self) -> usize {
        self.slots().map(|slot| slot.memory.load(Relaxed)).sum()
    }

    pub fn is_outgrown(&self) -> bool {
        self.slots().any(|slot| slot.is_outgrown.load(Relaxed))
    }

    /// Leases the workspace `wanted` if it is free, and otherwise any.
    #[inline]
    pub fn lease(&self, wanted: usize, access: Access) -> Option<Lease<'_, M>> {
        let most = match access {
            Access::Any => usize::MAX,
            Access::AtOnce => 0,
            Access::InBatch(most) => most,
        };
        let slot = self.slots().nth(wanted).unwrap_or(&self.first);
        self.try_lease(slot, most).or_else(|| self.lease_another(slot, most, access))
    }

    #[cold]
    fn lease_another(&self, busy: &Slot<M>, most: usize, access: Access) -> Option<Lease<'_, M>> {
        // With more threads than cores, those inside a step need the processor more.
        let is_crowded = || available_parallelism().is_ok_and(|cores| self.len() > cores.get());
        let mut usual_first = self.slots().nth(USUAL.get()).into_iter().chain(self.slots());
        let lease = (usual_first.find_map(|slot| self.try_lease(slot, most)))
            .or_else(|| {
                (access == Access::Any && is_crowded()).then(|| self.wait_for(busy.number))?
            })
            .or_else(|| self.endless_slots().take(most).find_map(|it| self.try_lease(it, most)))?;
        USUAL.set(lease.slot.number);
        Some(lease)
    }

    #[inline]
    fn try_lease<'p>(&'p self, slot: &'p Slot<M>, most: usize) -> Option<Lease<'p, M>> {
        let workspace = slot.workspace.0.try_lock()?;
        (workspace.is_some() || slot.number < most).then_some(Lease { pool: self, slot, workspace })
    }

    /// Leases the workspace `number` and no other, unless it stays in use.
    pub fn wait_for(&self, number: usize) -> Option<Lease<'_, M>> {
        let slot = self.endless_slots().nth(number)?;
        Some(Lease { pool: self, slot, workspace: slot.workspace.0.try_lock_for(PATIENCE)? })
    }

    /// The first machine was within the limit on compiling, so only an interruption stops this.
    #[cold]
    fn furnish_again<'w>(
        &self,
        slot: &Slot<M>,
        empty: &'w mut Option<Workspace<M>>,
    ) -> Result<&'w mut Workspace<M>, Error> {
        let made = meter::attempt(u64::MAX / 2, || (self.make)(&self.vocab));
        let machine = made.ok_or_else(|| Error::stepping("the call was interrupted"))??;
        Ok(empty.insert(slot.furnish(machine, &self.vocab)))
    }

    #[inline]
    fn slots(&self) -> impl Iterator<Item = &Slot<M>> {
        std::iter::successors(Some(&self.first), |slot| slot.next.get().map(|next| &**next))
    }

    /// Adds each slot that is asked for.
    fn endless_slots(&self) -> impl Iterator<Item = &Slot<M>> {
        let mut last: Option<&Slot<M>> = None;
        std::iter::repeat_with(move || {
            *last.insert(last.map_or(&self.first, |last| {
                last.next.get_or_init(|| Box::new(Slot::new(last.number + 1)))
            }))
        })
    }
}

impl<M: Machine> Slot<M> {
    fn new(number: usize) -> Self {
        let (workspace, memory, is_outgrown, next) = Default::default();
        Self { number, workspace: OwnCacheLines(workspace), memory, is_outgrown, next }
    }

    #[cold]
    fn furnish(&self, machine: M, vocab: &Vocabulary) -> Workspace<M> {
        self.weigh(&machine);
        let (number, vocab) = (self.number, vocab.clone());
        Workspace { number, machine, vocab, first_mask: None, work_since_weighed: 0 }
    }

    #[cold]
    fn weigh(&self, machine: &M) {
        self.memory.store(machine.memory(), Relaxed);
        self.is_outgrown.store(machine.is_outgrown(), Relaxed);
    }
}

impl<M: Machine> Lease<'_, M> {
    pub fn number(&self) -> usize {
        self.slot.number
    }

    #[inline(always)]
    pub fn run<T>(
        mut self,
        work: impl FnOnce(&mut Workspace<M>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (pool, slot, before) = (self.pool, self.slot, meter::spent());
        let space = match &mut *self.workspace {
            Some(space) => space,
            empty => pool.furnish_again(slot, empty)?,
        };
        let result = work(space);
        space.work_since_weighed += (meter::spent() - before) as usize;
        if space.work_since_weighed > slot.memory.load(Relaxed) / BYTES_PER_WEIGHING_WORK {
            space.work_since_weighed = 0;
            slot.weigh(&space.machine);
        }
        result
    }

    /// Warms the machine. Much of that work is counted on other threads, so it is always weighed.
    pub fn warm(self) -> Result<(), Error> {
        let slot = self.slot;
        self.run(|space| Ok(space.machine.warm().map(|()| slot.weigh(&space.machine))?))
    }
}
