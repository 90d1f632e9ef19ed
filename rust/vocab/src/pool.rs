//! The process's worker threads.
//!
//! A forked child inherits the pool's memory but none of its threads, so each pool remembers the
//! process that started it. No lock guards it: a lock held during a fork would never be released.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

struct Owned {
    process: u32,
    pool: ThreadPool,
}

/// Null, or a leaked `Owned`.
static CURRENT: AtomicPtr<Owned> = AtomicPtr::new(ptr::null_mut());

/// The shared pool. It starts on first use, honours `RAYON_NUM_THREADS`, and restarts after a fork.
///
/// # Panics
///
/// If the operating system refuses to start even one thread.
fn pool() -> &'static ThreadPool {
    let process = std::process::id();
    loop {
        let seen = CURRENT.load(Ordering::Acquire);
        // SAFETY: a pointer that was published in `CURRENT` is never freed.
        if let Some(owned) = unsafe { seen.as_ref() }.filter(|owned| owned.process == process) {
            return &owned.pool;
        }
        let fresh = Box::into_raw(Box::new(Owned { process, pool: start() }));
        if CURRENT.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread won, so `fresh` was never shared.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

/// Runs `work` in the shared pool, so that the parallel iterators inside it use that pool.
pub fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    pool().install(work)
}

/// Runs `work` on this thread, and at the same time as so many `jobs` in the shared pool.
pub fn beside_pool(jobs: usize, work: impl Fn() + Sync) {
    pool().in_place_scope(|scope| {
        (0..jobs).for_each(|_| scope.spawn(|_| work()));
        work();
    });
}

/// The number of threads in the shared pool.
pub fn pool_threads() -> usize {
    pool().current_num_threads()
}

fn start() -> ThreadPool {
    let builder = || ThreadPoolBuilder::new().thread_name(|index| format!("tokensieve-{index}"));
    builder()
        .build()
        .or_else(|_| builder().num_threads(1).build())
        .expect("the operating system refused to start a thread")
}
