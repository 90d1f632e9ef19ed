//! Reading and changing the engine's limits.

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool, PyDict};
use tokensieve::{ALL_LIMITS as ALL, Limits};

use crate::arguments::{Integer, wrong_type};

/// What Python's calls pass to the engine, unless they are given others.
static DEFAULT: Mutex<Limits> = Mutex::new(Limits::DEFAULT);

/// The limits for a call that is about to start.
pub fn current() -> Limits {
    *DEFAULT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The default limits, by name.
#[pyfunction]
pub fn get_limits(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    ALL.map(|limit| (limit.name, *(limit.field)(&mut current()))).into_py_dict(py)
}

/// Changes the named defaults for what is made from now on. If one is refused, none changes.
#[pyfunction]
#[pyo3(signature = (**limits))]
pub fn set_limits(limits: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
    let mut changed = current();
    for (name, value) in limits.into_iter().flatten() {
        let name: String = name.extract()?;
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
        *(limit.field)(&mut changed) = value;
    }
    *DEFAULT.lock().unwrap_or_else(PoisonError::into_inner) = changed;
    Ok(())
}
