//! The time and memory that one call may take under the default limits.

use std::time::Duration;

use cpu_time::ThreadTime;
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const MOST_BYTES: usize = 256 << 20;
/// Tracing edges and comparisons makes the fuzzer's build slower by up to this much.
const SLOWDOWN: u32 = if cfg!(fuzzing) { 50 } else { 1 };

/// Runs the making of a constraint, or of an index.
pub fn as_compile<T>(work: impl FnOnce() -> T) -> T {
    within(Duration::from_secs(1), work)
}

/// Runs one step of a matcher.
pub fn as_step<T>(work: impl FnOnce() -> T) -> T {
    within(Duration::from_millis(100), work)
}

fn within<T>(most: Duration, work: impl FnOnce() -> T) -> T {
    HEAP.reset_peak_usage();
    let (held, began) = (HEAP.current_usage(), ThreadTime::now());
    let result = work();
    let (bytes, time) = (HEAP.peak_usage().saturating_sub(held), began.elapsed());
    assert!(bytes < MOST_BYTES && time < most * SLOWDOWN, "a call took {time:?} and {bytes} bytes");
    result
}
