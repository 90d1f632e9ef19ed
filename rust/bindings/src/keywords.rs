//! Patterns from elsewhere, as regular expressions.

use pyo3::prelude::*;

use crate::errors::call;
use crate::limits;

#[pyfunction]
pub fn pattern_as_regex(pattern: &str) -> PyResult<String> {
    let limits = limits::current();
    call(|| tokensieve::pattern_as_regex(pattern, &limits))
}

#[pyfunction]
pub fn regex_of_format_1(pattern: &str) -> PyResult<String> {
    let limits = limits::current();
    call(|| tokensieve::regex_of_format_1(pattern, &limits))
}

#[pyfunction]
pub fn format_as_regex(name: &str) -> Option<String> {
    tokensieve::format_as_regex(name)
}
