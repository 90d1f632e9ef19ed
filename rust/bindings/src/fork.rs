//! Makes `fork` wait for engine code that runs on other threads.
//!
//! A child has only the thread that forked, so a lock that another held would never be released.
//! That thread is attached to the interpreter, which keeps new calls from starting.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use pyo3::prelude::*;

static DETACHED_CALLS: AtomicUsize = AtomicUsize::new(0);

/// Holds back every fork while it lives. It must be dropped before attaching again.
pub struct Busy(());

impl Busy {
    pub fn new(_attached: Python<'_>) -> Self {
        DETACHED_CALLS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        DETACHED_CALLS.fetch_sub(1, SeqCst);
    }
}

/// Returns whether engine code is running on another thread.
pub fn is_any_busy() -> bool {
    DETACHED_CALLS.load(SeqCst) > 0
}

/// Attaches in the middle of a call that is [`Busy`], and lets forks go ahead. The call holds no
/// shared lock but that of a workspace, which a child can do without.
pub fn pause<T>(work: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    let resume = || DETACHED_CALLS.fetch_add(1, SeqCst);
    DETACHED_CALLS.fetch_sub(1, SeqCst);
    let result = Python::try_attach(|py| (work(py), resume()).0);
    if result.is_none() {
        resume();
    }
    result
}

pub fn register() {
    #[cfg(unix)]
    {
        extern "C" fn wait() {
            while DETACHED_CALLS.load(SeqCst) > 0 {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
        }
        // SAFETY: the handler only waits, and Python never unloads an extension module.
        unsafe { libc::pthread_atfork(Some(wait), None, None) };
    }
}
