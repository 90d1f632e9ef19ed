//! Counts work, so that a compile or a step ends with an error at its budget or on request.
//!
//! An operation stands for at most about 10 ns, or 4 bytes that stay allocated. Each thread has one
//! count, so a step has one budget however many machines take part in it.
//!
//! Only an error from [`charge`] ends work, so every loop whose length is not bounded by input that
//! has been paid for must call it. Once it fails it keeps failing. A result may be cached only if
//! `charge(0)` succeeds after it, since it may otherwise be partial.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::{COMPILE_WORK, Exceeded, Finally, IN_FORCE, Limit, Limits, STEP_WORK};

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

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Idle,
    Step,
    Compile,
}

/// What the work under way may spend. Its ends are points on the thread's count.
#[derive(Clone, Copy)]
struct Budget {
    activity: Activity,
    /// The size of the source that it was scaled to.
    source_bytes: usize,
    size: u64,
    end: u64,
    ration_end: u64,
}

impl Budget {
    const NONE: Self = Self {
        activity: Activity::Idle,
        source_bytes: 0,
        size: NEVER,
        end: NEVER,
        ration_end: NEVER,
    };

    #[inline]
    fn starting_now(activity: Activity, source_bytes: usize, size: u64) -> Self {
        Self { activity, source_bytes, size, end: spent().saturating_add(size), ration_end: NEVER }
    }

    #[inline]
    fn put_in_force(self) {
        let look_at_clock = match self.activity {
            Activity::Compile => (spent() + 1).next_multiple_of(STRIDE),
            Activity::Idle | Activity::Step => NEVER,
        };
        let next_check = self.end.min(self.ration_end).min(look_at_clock);
        NEXT_CHECK.set(if IS_INTERRUPTED.get() { 0 } else { next_check });
        BUDGET.set(self);
    }

    /// Runs `work` under this budget, with the present one set aside.
    #[inline]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = BUDGET.get();
        let _restore = Finally(move || outer.put_in_force());
        self.put_in_force();
        work()
    }
}

#[derive(Clone, Copy)]
struct Caller {
    is_interrupted: fn() -> bool,
    /// Unset until the first look at the clock, which small calls never reach.
    asked: Option<Instant>,
}

/// The keys of the cached results that a compile has paid for.
type Receipts = FxHashSet<u64>;

thread_local! {
    static SPENT: Cell<u64> = const { Cell::new(0) };
    /// The count at which [`charge`] leaves its fast path.
    static NEXT_CHECK: Cell<u64> = const { Cell::new(NEVER) };
    static BUDGET: Cell<Budget> = const { Cell::new(Budget::NONE) };
    static RECEIPTS: RefCell<Receipts> = const { RefCell::new(Receipts::with_hasher(FxBuildHasher)) };
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
    static IS_INTERRUPTED: Cell<bool> = const { Cell::new(false) };
}

/// Counts `work` operations. Fails if they pass the budget, or the caller has interrupted.
#[inline]
pub fn charge(work: usize) -> Result<(), Exceeded> {
    spend(work);
    if spent() < NEXT_CHECK.get() { Ok(()) } else { check() }
}

/// Counts `work` operations and stops nothing: the next [`charge`] must not be far off.
#[inline]
pub fn spend(work: usize) {
    SPENT.set(spent() + (work as u64).min(1 << 40));
}

/// Charges a compile the `price` of a cached result, the first time that it uses that. So whether
/// a constraint is within its budget does not depend on what was compiled before it.
pub fn charge_once(key: u64, price: usize) -> Result<(), Exceeded> {
    let is_due = is_compiling() && RECEIPTS.with_borrow_mut(|receipts| receipts.insert(key));
    if is_due { charge(price) } else { Ok(()) }
}

/// The operations that this thread has counted. Only differences mean anything.
#[inline]
pub fn spent() -> u64 {
    SPENT.get()
}

/// The operations before [`charge`] fails.
pub fn left() -> u64 {
    let Budget { end, ration_end, .. } = BUDGET.get();
    if IS_INTERRUPTED.get() { 0 } else { end.min(ration_end).saturating_sub(spent()) }
}

/// Runs `work` within the [`COMPILE_WORK`] of a source of `source_bytes`, and fails if it passes
/// that, whatever it returns. Within another compile it shares that one's budget.
///
/// ```
/// use tokensieve_limits::meter::{charge, compiling};
///
/// assert_eq!(compiling(0, || charge(1000)), Ok(Ok(())));
/// assert!(compiling(0, || while charge(1000).is_ok() {}).is_err());
/// ```
pub fn compiling<T>(source_bytes: usize, work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    if is_compiling() {
        return judged(work);
    }
    compile_within(source_bytes, scaled(&COMPILE_WORK, source_bytes), work)
}

/// Like [`compiling`], for what a step's source leaves to be compiled on first use.
pub fn compiling_late<T>(work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    match is_compiling() {
        true => judged(work),
        false => uncounted(|| compiling(BUDGET.get().source_bytes, work)),
    }
}

/// The size of the source that is being compiled, if one is.
pub fn compiling_bytes() -> Option<usize> {
    is_compiling().then(|| BUDGET.get().source_bytes)
}

/// Runs optional `work` like a compile with a `budget` of its own, and gives it up if that runs out.
pub fn attempt<T>(budget: u64, work: impl FnOnce() -> T) -> Option<T> {
    uncounted(|| compile_within(BUDGET.get().source_bytes, budget, work).ok())
}

/// Gives a compile that is still within its budget a whole one for the next of several results.
pub fn renew() -> Result<(), Exceeded> {
    verdict().map(|()| refill())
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
    let _restore = (BUDGET.get().activity == Activity::Idle).then(|| {
        let outer = BUDGET.get();
        let step =
            Budget::starting_now(Activity::Step, source_bytes, scaled(&STEP_WORK, source_bytes));
        Budget { ration_end: outer.ration_end, ..step }.put_in_force();
        Finally(move || outer.put_in_force())
    });
    work()
}

/// Starts a new budget for the next piece of a long call, unless that is a compile. The caller may
/// be asked here whether to go on, so no shared lock may be held.
pub fn next_step() -> Result<(), Exceeded> {
    if !is_compiling() {
        ask_caller();
        refill();
    }
    verdict()
}

/// Runs `work` so that [`charge`] fails after at most `operations`. That suits a search that has a
/// cheaper one to fall back on: if `charge(0)` succeeds afterwards, only the ration ran out.
pub fn rationed<T>(operations: usize, work: impl FnOnce() -> T) -> T {
    let end_ration_at = |ration_end| Budget { ration_end, ..BUDGET.get() }.put_in_force();
    let outer = BUDGET.get().ration_end;
    let _restore = Finally(|| end_ration_at(outer));
    end_ration_at(outer.min(spent().saturating_add(operations as u64)));
    work()
}

/// Runs `work` uncounted and under the default limits, as suits what all calls share. No [`charge`]
/// in it fails.
pub fn unmetered<T>(work: impl FnOnce() -> T) -> T {
    Limits::DEFAULT.apply(|| uncounted(|| with_caller(None, || Budget::NONE.run(work))))
}

/// One thread's limits and the work that it has left, for jobs that it hands to other threads.
#[derive(Clone, Copy)]
pub struct Allowance {
    limits: Limits,
    source_bytes: usize,
    operations: u64,
}

impl Allowance {
    /// That of this thread, as it stands.
    pub fn of_caller() -> Self {
        Self { limits: IN_FORCE.get(), source_bytes: BUDGET.get().source_bytes, operations: left() }
    }

    /// Runs `job`, on any thread, as a step that has the whole allowance.
    pub fn run<T>(&self, job: impl FnOnce() -> T) -> T {
        let step = Budget::starting_now(Activity::Step, self.source_bytes, self.operations);
        self.limits.apply(|| uncounted(|| step.run(job)))
    }
}

/// Runs `work`, asking `is_interrupted` now and then in its compiles and between its steps. After a
/// yes every [`charge`] fails, and so does this, whatever `work` returns.
pub fn interruptible<T>(
    is_interrupted: fn() -> bool,
    work: impl FnOnce() -> T,
) -> Result<T, Interrupted> {
    with_caller(Some(Caller { is_interrupted, asked: None }), || {
        let result = work();
        if IS_INTERRUPTED.get() { Err(Interrupted) } else { Ok(result) }
    })
}

/// Runs `work`, which holds a lock, with no question to the caller, who may be waiting for it.
#[inline]
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let outer = CALLER.take();
    let _restore = Finally(move || CALLER.set(outer));
    work()
}

fn is_compiling() -> bool {
    BUDGET.get().activity == Activity::Compile
}

#[inline]
fn scaled(limit: &Limit, source_bytes: usize) -> u64 {
    let bytes = source_bytes.max(USUAL_SOURCE_BYTES) as u64;
    (limit.get() as u64).checked_mul(bytes).map_or(1 << 60, |all| all / USUAL_SOURCE_BYTES as u64)
}

fn refill() {
    let budget = BUDGET.get();
    Budget { end: spent().saturating_add(budget.size), ..budget }.put_in_force();
}

/// The slow path of [`charge`].
#[cold]
fn check() -> Result<(), Exceeded> {
    verdict()?;
    if spent() > BUDGET.get().ration_end {
        return Err(STEP_WORK.exceeded());
    }
    if is_compiling() {
        ask_caller();
    }
    BUDGET.get().put_in_force();
    verdict()
}

/// Fails if the step or the compile as a whole has to end.
fn verdict() -> Result<(), Exceeded> {
    if spent() <= BUDGET.get().end && !IS_INTERRUPTED.get() {
        return Ok(());
    }
    Err(if is_compiling() { COMPILE_WORK.exceeded() } else { STEP_WORK.exceeded() })
}

fn judged<T>(work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    verdict()?;
    let result = work();
    verdict().map(|()| result)
}

fn compile_within<T>(bytes: usize, size: u64, work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    let mut outer = RECEIPTS.take();
    let _restore = Finally(|| RECEIPTS.set(std::mem::take(&mut outer)));
    Budget::starting_now(Activity::Compile, bytes, size).run(|| judged(work))
}

fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let before = spent();
    let _restore = Finally(|| {
        SPENT.set(before);
        BUDGET.get().put_in_force();
    });
    work()
}

/// Runs `work` for another `caller`, whom an interruption of the present one does not concern.
fn with_caller<T>(caller: Option<Caller>, work: impl FnOnce() -> T) -> T {
    let outer = (CALLER.replace(caller), IS_INTERRUPTED.replace(false));
    let _restore = Finally(move || {
        CALLER.set(outer.0);
        IS_INTERRUPTED.set(outer.1);
        BUDGET.get().put_in_force();
    });
    work()
}

fn ask_caller() {
    let Some(Caller { is_interrupted, asked }) = CALLER.get() else { return };
    if !IS_INTERRUPTED.get() && asked.is_none_or(|asked| asked.elapsed() >= PATIENCE) {
        // The answer may run a signal handler, which may call the library.
        IS_INTERRUPTED.set(asked.is_some() && unmetered(is_interrupted));
        CALLER.set(Some(Caller { is_interrupted, asked: Some(Instant::now()) }));
    }
}
