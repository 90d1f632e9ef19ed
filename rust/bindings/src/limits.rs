//! Reading and changing the engine's limits.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool, PyDict, PyMapping};
use tokensieve::{ALL_LIMITS as ALL, Limits};

use crate::arguments::{Integer, wrong_type};
use crate::errors::from_failure;

/// What Python's calls pass to the engine, unless they are given others.
static DEFAULT: Mutex<Limits> = Mutex::new(Limits::DEFAULT);

thread_local! {
    /// What was given to the call of [`with_limits`] that this thread is in.
    static GIVEN: Cell<Option<Limits>> = const { Cell::new(None) };
}

fn default() -> MutexGuard<'static, Limits> {
    DEFAULT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The limits for a call that is about to start.
pub fn current() -> Limits {
    GIVEN.get().unwrap_or_else(|| *default())
}

/// The default limits, by name.
#[pyfunction]
pub fn get_limits(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    by_name(py, current())
}

/// Changes the named defaults for all later calls. If one is refused, none changes.
///
/// An index keeps the limits that it was compiled under.
#[pyfunction]
#[pyo3(signature = (**limits))]
pub fn set_limits(limits: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
    if let Some(limits) = limits {
        let before = *default();
        *default() = changed(before, limits)?;
    }
    Ok(())
}

/// Calls `work`, in which `limits` take the place of those defaults on this thread.
#[pyfunction]
pub fn with_limits<'py>(
    limits: &Bound<'py, PyAny>,
    work: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let outer = GIVEN.replace(Some(changed(current(), limits)?));
    let result = work.call0();
    GIVEN.set(outer);
    result
}

/// Calls `work`. All that it compiles shares the budget of one source of `source_bytes`.
#[pyfunction]
pub fn pooled<'py>(source_bytes: usize, work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let outcome = current().apply(|| tokensieve::compiling(source_bytes, || work.call0()));
    outcome.map_err(|limit| from_failure(limit.into()))?
}

/// How many schemas this thread has read, and how many times it has solved one.
#[pyfunction]
pub fn schema_tally() -> (u64, u64) {
    let tokensieve::Tally { read, solved } = tokensieve::Tally::so_far();
    (read, solved)
}

pub fn by_name(py: Python<'_>, mut limits: Limits) -> PyResult<Bound<'_, PyDict>> {
    ALL.map(|limit| (limit.name, *(limit.field)(&mut limits))).into_py_dict(py)
}

fn changed(mut limits: Limits, changes: &Bound<'_, PyAny>) -> PyResult<Limits> {
    let mapping = changes.cast::<PyMapping>();
    for item in mapping.map_err(|_| wrong_type("limits must be a mapping", changes))?.items()? {
        let (name, value): (String, Bound<'_, PyAny>) = item.extract()?;
        let Some(limit) = ALL.into_iter().find(|limit| limit.name == name) else {
            let known = ALL.map(|limit| limit.name).join(", ");
            return Err(PyTypeError::new_err(format!("no limit {name:.80}; there are {known}")));
        };
        if value.is_instance_of::<PyBool>() {
            return Err(wrong_type("a limit must be an int", &value));
        }
        let value = usize::try_from(value.extract::<Integer>()?.0).unwrap_or(0);
        if !(1..=limit.ceiling).contains(&value) {
            let ceiling = limit.ceiling;
            return Err(PyValueError::new_err(format!("{name} must be from 1 to {ceiling}")));
        }
        *(limit.field)(&mut limits) = value;
    }
    Ok(limits)
}
