//! Counts work, so that a compile or a step can be cut short at its budget or on request.
//!
//! An operation stands for at most about 10 ns, or 4 bytes that stay allocated. Each thread has one
//! count, so a step has one budget however many machines take part in it.
//!
//! A compile is cut short by unwinding from [`spend`] or [`charge`]. So code that counts during a
//! compile holds no lock, and changes no value, that another call can reach, unless it is
//! [`unmetered`]. A step does both, so it ends only by the error of [`charge`].

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use crate::{COMPILE_WORK, Exceeded, Limit, STEP_WORK};

/// A source of up to this size gets the limits on work as they stand, and a larger one in proportion.
pub const USUAL_SOURCE_BYTES: usize = 64 << 10;
/// The operations between two looks at the clock.
const STRIDE: u64 = 1 << 16;
/// The time between two questions to the caller, each of which may have to wait for it.
const PATIENCE: Duration = Duration::from_millis(50);
const NEVER: u64 = u64::MAX;

/// The caller asked for the work to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

/// What a compile unwinds with at its budget.
struct Spent;

/// Points on one thread's count of operations, which only grows.
struct Count {
    spent: Cell<u64>,
    /// Where a compile next looks at its budget and the clock.
    next_check: Cell<u64>,
    /// Where [`charge`] starts to fail.
    step_end: Cell<u64>,
    /// What each step of the current call may spend.
    step_budget: Cell<u64>,
}

struct Compile {
    end: u64,
    budget: u64,
    paid: FxHashSet<u64>,
}

/// What the compiles of the parts of one source have in common.
#[derive(Default)]
struct Pool {
    source_bytes: usize,
    spent: u64,
    paid: FxHashSet<u64>,
}

#[derive(Clone, Copy)]
struct Caller {
    is_interrupted: fn() -> bool,
    /// Unset until the first look at the clock, which small calls never reach.
    asked: Option<Instant>,
}

thread_local! {
    static COUNT: Count = const {
        Count {
            spent: Cell::new(0),
            next_check: Cell::new(NEVER),
            step_end: Cell::new(NEVER),
            step_budget: Cell::new(NEVER),
        }
    };
    static COMPILE: RefCell<Option<Compile>> = const { RefCell::new(None) };
    static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) };
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
}

/// Runs `work`, asking `is_interrupted` now and then in its compiles and between its steps.
pub fn interruptible<T>(
    is_interrupted: fn() -> bool,
    work: impl FnOnce() -> T,
) -> Result<T, Interrupted> {
    let outer = CALLER.replace(Some(Caller { is_interrupted, asked: None }));
    let _restore = Finally(move || CALLER.set(outer));
    catching(work)
}

/// Runs `work`, which holds a lock, with no question to the caller, who may be waiting for it.
#[inline]
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let outer = CALLER.take();
    let _restore = Finally(move || CALLER.set(outer));
    work()
}

/// Runs `work` within the [`COMPILE_WORK`] of a source of `source_bytes`. Within another compile
/// it shares that one's budget.
///
/// ```
/// use tokensieve_limits::meter::{compiling, spend};
///
/// assert_eq!(compiling(0, || spend(1000)), Ok(()));
/// assert!(compiling(0, || loop { spend(1000) }).is_err());
/// ```
pub fn compiling<T>(source_bytes: usize, work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    if is_compiling() {
        return Ok(work());
    }
    let result = match pooled_bytes() {
        Some(source_bytes) => from_pool(budget(&COMPILE_WORK, source_bytes), work),
        None => within(budget(&COMPILE_WORK, source_bytes), work),
    };
    result.map_err(|Spent| COMPILE_WORK.exceeded())
}

/// Runs `work`, whose compiles all draw on the one budget of a source of `source_bytes`. `work`
/// itself is never cut short, so it may be foreign code. Within another pool it shares that one.
///
/// ```
/// use tokensieve_limits::meter::{compiling, pooled, spend};
///
/// let part = || compiling(0, || spend(20_000_000));
/// assert!(part().is_ok() && part().is_ok());
/// pooled(0, || assert!(part().is_ok() && part().is_err()));
/// ```
pub fn pooled<T>(source_bytes: usize, work: impl FnOnce() -> T) -> T {
    if pooled_bytes().is_some() {
        return work();
    }
    POOL.set(Some(Pool { source_bytes, ..Pool::default() }));
    let _close = Finally(|| POOL.set(None));
    work()
}

/// Adds to the size of the source whose parts are being [`pooled`], if there is one.
pub fn enlarge_pool(bytes: usize) {
    POOL.with_borrow_mut(|pool| {
        pool.iter_mut().for_each(|p| p.source_bytes = p.source_bytes.saturating_add(bytes));
    });
}

/// The size of the source whose parts are being [`pooled`], if there is one.
pub fn pooled_bytes() -> Option<usize> {
    POOL.with_borrow(|pool| pool.as_ref().map(|pool| pool.source_bytes))
}

/// Like [`compiling`], for what a step's source leaves to be compiled on first use.
pub fn compiling_late<T>(work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    let step_budget = COUNT.with(|count| count.step_budget.get());
    let share = step_budget as f64 / STEP_WORK.get() as f64;
    let source_bytes = if step_budget == NEVER { 0.0 } else { share * USUAL_SOURCE_BYTES as f64 };
    match is_compiling() {
        true => Ok(work()),
        false => uncounted(|| compiling(source_bytes as usize, work)),
    }
}

/// Runs optional `work` like a compile with a small `budget`, and gives it up if that runs out.
pub fn attempt<T>(budget: u64, work: impl FnOnce() -> T) -> Option<T> {
    uncounted(|| within(budget, work).ok())
}

/// Runs `work` without counting it or cutting it short.
pub fn unmetered<T>(work: impl FnOnce() -> T) -> T {
    let _outer = replace(None);
    uncounted(work)
}

/// Gives a compile a whole budget for the next of several results.
pub fn renew() {
    COMPILE.with_borrow_mut(|c| c.iter_mut().for_each(|c| c.end = spent() + c.budget));
}

/// Runs `work` within the [`STEP_WORK`] of a source of `source_bytes`. Within another step, or a
/// compile, it shares that one's budget.
///
/// ```
/// use tokensieve_limits::meter::{charge, stepping};
///
/// assert!(stepping(0, || charge(1000)).is_ok());
/// assert!(stepping(0, || charge(usize::MAX / 2)).is_err());
/// ```
#[inline]
pub fn stepping<T>(source_bytes: usize, work: impl FnOnce() -> T) -> T {
    COUNT.with(|count| {
        let is_outermost = count.step_end.get() == NEVER && count.next_check.get() == NEVER;
        let _restore = is_outermost.then(|| {
            count.step_budget.set(budget(&STEP_WORK, source_bytes));
            count.step_end.set(count.spent.get() + count.step_budget.get());
            Finally(|| [&count.step_end, &count.step_budget].iter().for_each(|at| at.set(NEVER)))
        });
        work()
    })
}

/// Starts a new budget for the next piece of a long call, which may be interrupted here by
/// unwinding. So no lock may be held.
pub fn next_step() {
    if !is_compiling() {
        COUNT.with(|count| count.step_end.set(spent().saturating_add(count.step_budget.get())));
        ask_caller();
    }
}

/// Runs `work` so that [`charge`] fails after at most `operations`, even in a compile. That suits
/// a search that has a cheaper one to fall back on.
pub fn rationed<T>(operations: usize, work: impl FnOnce() -> T) -> T {
    COUNT.with(|count| {
        let outer = count.step_end.get();
        count.step_end.set(outer.min(count.spent.get().saturating_add(operations as u64)));
        let _restore = Finally(|| count.step_end.set(outer));
        work()
    })
}

/// Counts `work` operations. A step that they take past its budget ends at its next [`charge`].
#[inline]
pub fn spend(work: usize) {
    _ = charge(work);
}

/// Counts `work` operations, and fails if the step has now used up its budget.
#[inline]
pub fn charge(work: usize) -> Result<(), Exceeded> {
    COUNT.with(|count| {
        let spent = count.spent.get() + (work as u64).min(1 << 40);
        count.spent.set(spent);
        if spent > count.next_check.get() {
            check_compile();
        }
        if spent > count.step_end.get() { Err(STEP_WORK.exceeded()) } else { Ok(()) }
    })
}

/// Returns whether any compile that is under way has `work` operations left.
pub fn affords(work: usize) -> bool {
    COMPILE.with_borrow(|compile| compile.as_ref().is_none_or(|c| spent() + work as u64 <= c.end))
}

/// The operations that this thread has counted. Only differences mean anything.
#[inline]
pub fn spent() -> u64 {
    COUNT.with(|count| count.spent.get())
}

/// The operations before [`charge`] fails.
pub fn left() -> u64 {
    COUNT.with(|count| count.step_end.get().saturating_sub(count.spent.get()))
}

/// Returns the result of `work` and the operations that it took, for a cache to keep.
pub fn priced<T>(key: u64, work: impl FnOnce() -> T) -> (T, usize) {
    let before = spent();
    let result = work();
    is_unpaid(key);
    (result, (spent() - before) as usize)
}

/// Pays for a cached result, once in a compile. So whether a constraint is within its budget does
/// not depend on what was compiled before it.
pub fn reuse(key: u64, price: usize) {
    if is_unpaid(key) {
        spend(price);
    }
}

fn is_unpaid(key: u64) -> bool {
    COMPILE.with_borrow_mut(|compile| compile.as_mut().is_some_and(|c| c.paid.insert(key)))
}

fn is_compiling() -> bool {
    COUNT.with(|count| count.next_check.get() != NEVER)
}

#[inline]
fn budget(limit: &Limit, source_bytes: usize) -> u64 {
    let (usual, bytes) = (USUAL_SOURCE_BYTES as u128, source_bytes as u128);
    (limit.get() as u128 * bytes.max(usual) / usual).min(1 << 60) as u64
}

fn within<T>(budget: u64, work: impl FnOnce() -> T) -> Result<T, Spent> {
    let _outer = replace(Some(Compile { end: spent() + budget, budget, paid: Default::default() }));
    catching(work)
}

/// Like [`within`], with what the pool has left of `budget`.
fn from_pool<T>(budget: u64, work: impl FnOnce() -> T) -> Result<T, Spent> {
    // While it is out, what a signal handler compiles has a budget of its own.
    let (mut pool, start) = (POOL.take().unwrap_or_default(), spent());
    let (budget, paid) = (budget.saturating_sub(pool.spent), std::mem::take(&mut pool.paid));
    let _outer = replace(Some(Compile { end: start + budget, budget, paid }));
    let _settle = Finally(|| {
        let paid = COMPILE.take().map(|compile| compile.paid).unwrap_or_default();
        POOL.set(Some(Pool { spent: pool.spent + (spent() - start), paid, ..pool }));
    });
    catching(work)
}

fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let before = spent();
    let _restore = Finally(|| COUNT.with(|count| count.spent.set(before)));
    work()
}

/// Sets aside any compile or step that is under way, until the result is dropped.
fn replace(compile: Option<Compile>) -> Finally<impl FnMut()> {
    let next_check = compile.as_ref().map_or(NEVER, |c| c.end.min(spent() + STRIDE));
    let swap = |count: &Count, [next_check, step_end, step_budget]: [u64; 3]| {
        let next_check = count.next_check.replace(next_check);
        [next_check, count.step_end.replace(step_end), count.step_budget.replace(step_budget)]
    };
    let points = COUNT.with(|count| swap(count, [next_check, NEVER, NEVER]));
    let mut outer = COMPILE.replace(compile);
    Finally(move || {
        COUNT.with(|count| swap(count, points));
        COMPILE.set(outer.take());
    })
}

#[cold]
fn check_compile() {
    let Some(end) = COMPILE.with_borrow(|compile| compile.as_ref().map(|c| c.end)) else { return };
    if spent() > end {
        stop(Spent);
    }
    COUNT.with(|count| count.next_check.set(end.min(spent() + STRIDE)));
    ask_caller();
}

fn ask_caller() {
    let Some(Caller { is_interrupted, asked }) = CALLER.get() else { return };
    if asked.is_none_or(|asked| asked.elapsed() >= PATIENCE) {
        if asked.is_some() && unmetered(is_interrupted) {
            stop(Interrupted);
        }
        CALLER.set(Some(Caller { is_interrupted, asked: Some(Instant::now()) }));
    }
}

/// Unlike a panic, this prints nothing.
fn stop(why: impl Send + 'static) -> ! {
    COUNT.with(|count| count.next_check.set(NEVER));
    resume_unwind(Box::new(why))
}

/// Catches a [`stop`] for the reason `Why`, and no other.
fn catching<T, Why: 'static>(work: impl FnOnce() -> T) -> Result<T, Why> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast() {
        Ok(why) => *why,
        Err(other) => resume_unwind(other),
    })
}

/// Runs when it is dropped.
pub(crate) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
    }
}
