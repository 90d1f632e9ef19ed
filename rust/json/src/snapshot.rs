//! A state that owns what it points to, so that it can be kept, shared and sent.
//!
//! Advances allocate in a small arena, and when that is full in a new one, which holds on to those
//! before it. Dropping a state, as a rollback does, frees the arenas that no other state needs.
//! This is the one place where a state's lifetime is erased.

use std::cell::Cell;
use std::sync::Arc;

use bumpalo::Bump;
use parking_lot::Mutex;
use tokensieve_limits::{PIECE_BYTES, STEP_BYTES, meter};
use tokensieve_schema::Term;
use tokensieve_solver::Solver;

use crate::read::{Mode, Next, Reader, State};
use crate::{Nesting, Result, Whitespace};

/// A scratch arena that has grown past this is freed rather than kept for the next mask.
const KEPT_SCRATCH_BYTES: usize = 1 << 20;

/// The size of an arena that advances share. It bounds what a state keeps of abandoned ones.
const SHARED_BYTES: usize = 4032;

/// A solver forgets nothing, so after this much work in steps it is outgrown.
const SOLVER_LIFETIME: u64 = 20_000_000;

thread_local! {
    static SCRATCH: Cell<Bump> = Cell::default();
}

/// A point in a JSON text. Cloning takes constant time.
#[derive(Clone)]
pub struct JsonState {
    /// Points into `memory` and the arenas before it.
    state: State<'static>,
    memory: Arc<Memory>,
    is_complete: bool,
}

struct Memory {
    /// Used only under the lock of the solver.
    arena: Bump,
    before: Option<Arc<Memory>>,
    shared: Arc<Shared>,
}

/// What the states that come from one start have in common.
struct Shared {
    /// The solver whose ids the states hold. Within an index, only one thread uses it at a time.
    solver: Mutex<Solver>,
    whitespace: Whitespace,
    /// The work that the solver had done before any text.
    first_work: u64,
}

// SAFETY: threads take turns at `arena`, under the lock in `shared`, and what it holds never changes.
unsafe impl Sync for Memory {}

impl Memory {
    /// Whether a typical advance still fits in the first chunk of the arena.
    fn has_room(&self) -> bool {
        self.arena.allocated_bytes() < 2 * SHARED_BYTES
            && self.arena.chunk_capacity() >= SHARED_BYTES / 8
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut next = self.before.take();
        while let Some(mut memory) = next.and_then(Arc::into_inner) {
            next = memory.before.take();
        }
    }
}

impl JsonState {
    /// The state before a value that satisfies `root`, which must be inhabited.
    pub(crate) fn start(mut solver: Solver, root: Term, whitespace: Whitespace) -> Self {
        let arena = Bump::new();
        let state = Reader { solver: &mut solver, arena: &arena, whitespace }.start(root);
        // SAFETY: the state points only into `arena`, whose chunks stay put while `memory` lives.
        let state = unsafe { erase(state) };
        let first_work = solver.work_done();
        let shared = Arc::new(Shared { solver: Mutex::new(solver), whitespace, first_work });
        Self { state, memory: Arc::new(Memory { arena, before: None, shared }), is_complete: false }
    }

    /// Returns whether the text may end here.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Returns whether new texts should get a new solver.
    pub(crate) fn is_outgrown(&self) -> bool {
        self.with_solver(|solver| {
            solver.work_done() - self.memory.shared.first_work > SOLVER_LIFETIME
                || solver.has_outgrown_guest()
        })
    }

    /// Returns whether the value has yet to begin. Whitespace before it changes nothing.
    pub(crate) fn is_at_start(&self) -> bool {
        matches!(self.state.mode, Mode::Value) && self.state.frame.parent.is_none()
    }

    /// What is open, counting at most `most` containers.
    pub fn nesting(&self, most: usize) -> Nesting {
        Nesting::of(&self.state, most)
    }

    /// The state after `bytes`, within the budget of one step.
    pub(crate) fn advance(&self, bytes: &[u8]) -> Result<Option<Self>> {
        self.advance_by(|reader, state| reader.read(state, bytes))
    }

    /// [`Self::advance`] with a step for each piece of a long text. It may be interrupted.
    #[inline]
    pub(crate) fn advance_long(&self, mut bytes: &[u8]) -> Result<Option<Self>> {
        if bytes.len() <= PIECE_BYTES {
            return self.advance(bytes);
        }
        let mut reached = None::<Self>;
        while let (piece, rest @ [_, ..]) = bytes.split_at(bytes.len().min(STEP_BYTES)) {
            let from = reached.as_ref().unwrap_or(self);
            // If a piece leaves an item no way to be new, the rest cannot end it.
            let next = from.advance_by(|reader, state| reader.read_loosely(state, piece))?;
            let Some(next) = next else { return Ok(None) };
            (reached, bytes) = (Some(next), rest);
            meter::next_step()?;
        }
        reached.as_ref().unwrap_or(self).advance(bytes)
    }

    #[inline]
    fn advance_by(
        &self,
        read: impl for<'a> FnOnce(&mut Reader<'a, '_>, State<'a>) -> Next<'a>,
    ) -> Result<Option<Self>> {
        let shared = &self.memory.shared;
        let mut solver = shared.solver.lock();
        let memory = if self.memory.has_room() {
            self.memory.clone()
        } else {
            let (arena, before) = (Bump::with_capacity(SHARED_BYTES), Some(self.memory.clone()));
            Arc::new(Memory { arena, before, shared: shared.clone() })
        };
        let mut reader =
            Reader { solver: &mut solver, arena: &memory.arena, whitespace: shared.whitespace };
        let next = read(&mut reader, self.state).map(|next| {
            // SAFETY: the state points only into `memory` and the arenas that it keeps.
            next.map(|state| (reader.is_complete(&state), unsafe { erase(state) }))
        });
        Ok(within_budget(next)?.map(|(is_complete, state)| Self { state, memory, is_complete }))
    }

    /// Lends the state to `work`, with a reader whose new states last only as long as the call.
    pub(crate) fn explore<R>(
        &self,
        work: impl for<'a> FnOnce(Reader<'a, '_>, State<'a>) -> Result<R>,
    ) -> Result<R> {
        let Shared { solver, whitespace, .. } = &*self.memory.shared;
        within_budget(with_scratch(|arena| {
            work(Reader { solver: &mut solver.lock(), arena, whitespace: *whitespace }, self.state)
        }))
    }

    pub(crate) fn with_solver<R>(&self, work: impl FnOnce(&mut Solver) -> R) -> R {
        work(&mut self.memory.shared.solver.lock())
    }
}

/// Lends an empty arena. It may be asked for again meanwhile.
fn with_scratch<R>(work: impl FnOnce(&Bump) -> R) -> R {
    let mut arena = SCRATCH.take();
    let result = work(&arena);
    if arena.allocated_bytes() <= KEPT_SCRATCH_BYTES {
        arena.reset();
        SCRATCH.set(arena);
    }
    result
}

/// A number's queries find nothing once the budget is used up, so no outcome holds after that.
#[inline]
fn within_budget<R>(outcome: Result<R>) -> Result<R> {
    meter::charge(0)?;
    outcome
}

/// # Safety
///
/// The result must be used only while all that `state` points to is alive.
unsafe fn erase(state: State<'_>) -> State<'static> {
    // SAFETY: the types differ only in a lifetime, which the caller answers for.
    unsafe { std::mem::transmute(state) }
}
