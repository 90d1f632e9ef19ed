//! How budgets nest, and that a failure is never lost.

use tokensieve_limits::meter::*;
use tokensieve_limits::{COMPILE_WORK, Limits, NESTING, STEP_WORK};

const SMALL: Limits = Limits { compile_work: 1000, step_work: 100, nesting: 7, ..Limits::DEFAULT };

/// Charges one operation at a time, and returns how many succeeded.
fn use_up() -> usize {
    (0..).take_while(|_| charge(1).is_ok()).count()
}

#[test]
fn an_inner_budget_ends_alone_and_an_outer_one_ends_all() {
    let compile = || {
        assert_eq!((rationed(10, use_up), attempt(5000, use_up), left()), (10, None, 989));
        assert_eq!(rationed(5000, use_up), 989);
        assert!(charge(0).is_err() && next_step().is_err() && renew().is_err());
        assert!(unmetered(|| charge(1 << 30)).is_ok());
    };
    SMALL.apply(|| assert_eq!(compiling(0, compile), Err(COMPILE_WORK.exceeded())));
}

#[test]
fn each_step_and_each_job_has_a_whole_budget() {
    let steps = || {
        assert_eq!((use_up(), charge(0)), (100, Err(STEP_WORK.exceeded())));
        assert_eq!((next_step(), compiling_late(left)), (Ok(()), Ok(1000)));
        let allowance = Allowance::of_caller();
        let job = std::thread::spawn(move || allowance.run(|| (use_up(), NESTING.get())));
        assert_eq!((job.join().unwrap(), use_up()), ((100, 7), 100));
    };
    SMALL.apply(|| stepping(0, steps));
}

#[test]
fn an_interruption_outlasts_the_attempt_that_met_it() {
    let work = || {
        assert_eq!(attempt(u64::MAX, use_up), None);
        assert!(stepping(0, || charge(0).is_err() && next_step().is_err()));
        assert!(compiling(0, || ()).is_err() && unmetered(|| charge(1)).is_ok());
    };
    assert_eq!((interruptible(|| true, work), charge(1)), (Err(Interrupted), Ok(())));
}
