//! JSON Schema's keywords for strings, as regular expressions.

use pyo3::prelude::*;
use tokensieve_engine as engine;

use crate::errors::call;

#[pyfunction]
pub fn pattern_as_regex(pattern: &str) -> PyResult<String> {
    call(|| engine::pattern_as_regex(pattern))
}

#[pyfunction]
pub fn format_as_regex(name: &str) -> Option<String> {
    engine::format_as_regex(name)
}
