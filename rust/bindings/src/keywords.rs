//! Patterns from elsewhere, in a syntax that constraints take.

use pyo3::prelude::*;
use tokensieve::RegexEngine;

use crate::errors::call;
use crate::limits;

#[pyfunction]
pub fn regex_as_pattern(py: Python<'_>, pattern: &str, is_pythons: bool) -> PyResult<String> {
    let engine = match is_pythons {
        false => RegexEngine::Rust,
        true if py.version_info() < (3, 14) => RegexEngine::Python,
        true => RegexEngine::Python314,
    };
    let limits = limits::current();
    call(|| tokensieve::regex_as_pattern(pattern, engine, &limits))
}

#[pyfunction]
pub fn regex_of_format_1(pattern: &str) -> PyResult<String> {
    let limits = limits::current();
    call(|| tokensieve::regex_of_format_1(pattern, &limits))
}
