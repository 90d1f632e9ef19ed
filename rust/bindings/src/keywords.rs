//! Patterns from elsewhere, as regular expressions.

use pyo3::prelude::*;
use tokensieve_engine as engine;

use crate::errors::call;

#[pyfunction]
pub fn pattern_as_regex(pattern: &str) -> PyResult<String> {
    call(|| engine::pattern_as_regex(pattern))
}

#[pyfunction]
pub fn regex_of_format_1(pattern: &str) -> PyResult<String> {
    call(|| engine::regex_of_format_1(pattern))
}

#[pyfunction]
pub fn format_as_regex(name: &str) -> Option<String> {
    engine::format_as_regex(name)
}
