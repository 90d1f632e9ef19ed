//! Reading and changing the engine's limits.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool, PyDict};
use tokensieve_limits::ALL;

use crate::arguments::{Integer, wrong_type};

/// The limits of this process, by name.
#[pyfunction]
pub fn get_limits(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    ALL.map(|limit| (limit.name, limit.get())).into_py_dict(py)
}

/// Changes the named limits for the whole process. If one is refused, none changes.
#[pyfunction]
#[pyo3(signature = (**limits))]
pub fn set_limits(limits: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
    let mut changes = Vec::new();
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
        changes.push((limit, value));
    }
    changes.into_iter().for_each(|(limit, value)| limit.set(value));
    Ok(())
}
