//! One budget for the compiles of all the parts of a source that Python reads.

use pyo3::prelude::*;
use tokensieve_limits::meter;

use crate::errors::call;
use crate::limits;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(pooled, module)?)?;
    module.add_function(wrap_pyfunction!(enlarge_pool, module)?)?;
    module.add_function(wrap_pyfunction!(spend, module)?)
}

/// Calls `work`. All that it compiles shares the budget of one source of `source_bytes`.
#[pyfunction]
fn pooled<'py>(source_bytes: usize, work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    meter::pooled(source_bytes, || work.call0())
}

/// Adds to the size of the source that is being pooled, if there is one.
#[pyfunction]
fn enlarge_pool(bytes: usize) {
    meter::enlarge_pool(bytes);
}

/// Counts work that Python is about to do, against the pool's budget if there is one.
#[pyfunction]
fn spend(operations: usize) -> PyResult<()> {
    call(|| Ok(limits::current().apply(|| meter::compiling(0, || meter::spend(operations)))?))
}
