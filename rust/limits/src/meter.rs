//! Counts the operations of a compile, so that it can be cut short at its budget or on request.
//!
//! A compile is cut short by unwinding from [`spend`]. So code that spends during a compile holds
//! no lock, and changes no value, that another call can reach, unless it is [`unmetered`].

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use crate::{COMPILE_WORK, Exceeded};

/// The operations between two looks at the clock.
const STRIDE: u64 = 1 << 16;
/// The time between two questions to the caller, each of which may have to wait for it.
const PATIENCE: Duration = Duration::from_millis(50);

/// Why a compile was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It used up its budget.
    Spent(Exceeded),
    /// The caller asked.
    Interrupted,
}

#[derive(Clone, Copy)]
struct Count {
    spent: u64,
    next_check: u64,
}

struct Compile {
    budget: u64,
    is_interrupted: fn() -> bool,
    /// Unset until the first check, which small compiles never reach.
    asked: Option<Instant>,
    paid: FxHashSet<u64>,
}

const IDLE: Count = Count { spent: 0, next_check: u64::MAX };

thread_local! {
    static COUNT: Cell<Count> = const { Cell::new(IDLE) };
    static COMPILE: RefCell<Option<Compile>> = const { RefCell::new(None) };
}

/// Runs `work` within [`COMPILE_WORK`], asking `is_interrupted` now and then.
///
/// ```
/// use tokensieve_limits::meter::{Stop, metered, spend};
///
/// assert_eq!(metered(|| false, || spend(1000)), Ok(()));
/// assert!(matches!(metered(|| false, || loop { spend(1000) }), Err(Stop::Spent(_))));
/// ```
pub fn metered<T>(is_interrupted: fn() -> bool, work: impl FnOnce() -> T) -> Result<T, Stop> {
    within(COMPILE_WORK.get() as u64, is_interrupted, work)
}

/// Runs optional `work` on a small `budget` of its own, and gives it up if that runs out.
pub fn attempt<T>(budget: u64, work: impl FnOnce() -> T) -> Option<T> {
    within(budget, || false, work).ok()
}

fn within<T>(
    budget: u64,
    is_interrupted: fn() -> bool,
    work: impl FnOnce() -> T,
) -> Result<T, Stop> {
    let compile = Compile { budget, is_interrupted, asked: None, paid: FxHashSet::default() };
    let _outer = Saved::replace(Count { spent: 0, next_check: budget.min(STRIDE) }, Some(compile));
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast() {
        Ok(stop) => *stop,
        Err(panic) => resume_unwind(panic),
    })
}

/// Runs `work` without counting it or cutting it short.
pub fn unmetered<T>(work: impl FnOnce() -> T) -> T {
    let _outer = Saved::replace(IDLE, None);
    work()
}

/// Starts a whole budget for the next of several results.
pub fn renew() {
    let budget = COUNT.get().spent + COMPILE_WORK.get() as u64;
    COMPILE.with_borrow_mut(|c| c.iter_mut().for_each(|c| c.budget = budget));
}

/// Counts `work` operations, of some tens of nanoseconds each.
#[inline]
pub fn spend(work: usize) {
    let is_due = COUNT.with(|count| {
        let Count { spent, next_check } = count.get();
        let spent = spent.wrapping_add(work as u64);
        count.set(Count { spent, next_check });
        spent > next_check
    });
    if is_due {
        check();
    }
}

/// Returns the result of `work` and the operations that it took, for a cache to keep.
pub fn priced<T>(key: u64, work: impl FnOnce() -> T) -> (T, usize) {
    let before = COUNT.get().spent;
    let result = work();
    is_unpaid(key);
    (result, COUNT.get().spent.wrapping_sub(before) as usize)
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

#[cold]
fn check() {
    let spent = COUNT.get().spent;
    let facts = COMPILE.with_borrow(|c| c.as_ref().map(|c| (c.budget, c.is_interrupted, c.asked)));
    let Some((budget, is_interrupted, asked)) = facts else { return };
    if spent > budget {
        stop(Stop::Spent(COMPILE_WORK.exceeded()));
    }
    COUNT.set(Count { spent, next_check: budget.min(spent + STRIDE) });
    if asked.is_none_or(|asked| asked.elapsed() >= PATIENCE) {
        if asked.is_some() && unmetered(is_interrupted) {
            stop(Stop::Interrupted);
        }
        COMPILE.with_borrow_mut(|c| c.iter_mut().for_each(|c| c.asked = Some(Instant::now())));
    }
}

/// Unlike a panic, this prints nothing.
fn stop(why: Stop) -> ! {
    COUNT.set(IDLE);
    resume_unwind(Box::new(why))
}

/// A meter that is put back when this is dropped.
struct Saved(Count, Option<Compile>);

impl Saved {
    fn replace(count: Count, compile: Option<Compile>) -> Self {
        Self(COUNT.replace(count), COMPILE.replace(compile))
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        COUNT.set(self.0);
        COMPILE.set(self.1.take());
    }
}
