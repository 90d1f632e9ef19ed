//! One budget for the compiles of all the parts of a source, with foreign code between them.

use std::cell::RefCell;

use crate::Finally;
use crate::meter::Receipts;

#[derive(Default)]
pub(crate) struct Pool {
    pub source_bytes: usize,
    pub spent: u64,
    pub receipts: Receipts,
}

thread_local! {
    static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) };
}

/// Runs `work`, whose compiles all draw on the one budget of a source of `source_bytes`. Within
/// another pool it shares that one.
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

/// The size of the source whose parts are being [`pooled`], if there is one.
pub fn pooled_bytes() -> Option<usize> {
    POOL.with_borrow(|pool| pool.as_ref().map(|pool| pool.source_bytes))
}

/// Runs `compile` with the open pool, or else with one of its own for `source_bytes`.
pub(crate) fn draw<T>(source_bytes: usize, compile: impl FnOnce(&mut Pool) -> T) -> T {
    // While it is out, what a signal handler compiles has a budget of its own.
    let mut open = POOL.take();
    let result = compile(open.as_mut().unwrap_or(&mut Pool { source_bytes, ..Pool::default() }));
    POOL.set(open);
    result
}
