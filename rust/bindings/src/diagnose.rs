//! Explanations, examples and the warnings that take work.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tokensieve::Rejection;

use crate::errors::call_detached;
use crate::language::Language;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(rejection, module)?)?;
    module.add_function(wrap_pyfunction!(examples, module)?)
}

/// The fields of the reason why `text` does not match, if it does not.
#[pyfunction]
fn rejection<'py>(
    py: Python<'py>,
    language: &Language,
    text: &[u8],
) -> PyResult<Option<Bound<'py, PyDict>>> {
    call_detached(py, || language.0.explain(text))?.map(|found| fields(py, found)).transpose()
}

fn fields(py: Python<'_>, rejection: Rejection) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    dict.set_item("offset", rejection.offset)?;
    dict.set_item("is_incomplete", rejection.is_incomplete)?;
    dict.set_item("lexeme", rejection.lexeme.map(|span| (span.start, span.end)))?;
    dict.set_item("is_key", rejection.is_key)?;
    dict.set_item("pointer", rejection.pointer)?;
    dict.set_item("rule", rejection.rule)?;
    dict.set_item("expected", rejection.expected)?;
    dict.set_item("notes", rejection.notes)?;
    dict.set_item("options", rejection.options)?;
    dict.set_item("later", rejection.later.map(|later| fields(py, *later)).transpose()?)?;
    Ok(dict)
}

#[pyfunction]
fn examples(py: Python<'_>, language: &Language, count: usize, seed: u64) -> PyResult<Vec<String>> {
    call_detached(py, || language.0.examples(count, seed))
}
