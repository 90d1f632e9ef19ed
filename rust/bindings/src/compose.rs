//! Functions that make a language out of others.

use pyo3::prelude::*;
use pyo3::types::PyString;
use tokensieve::{FreeText, Token};
use tokensieve_limits::meter;

use crate::errors::{call, call_detached};
use crate::language::{Language, source_text};
use crate::limits;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(pooled, module)?)?;
    module.add_function(wrap_pyfunction!(enlarge_pool, module)?)?;
    module.add_function(wrap_pyfunction!(spend, module)?)?;
    module.add_function(wrap_pyfunction!(delimiter, module)?)?;
    module.add_function(wrap_pyfunction!(free_text, module)?)?;
    module.add_function(wrap_pyfunction!(special_token, module)?)?;
    module.add_function(wrap_pyfunction!(sequence, module)?)?;
    module.add_function(wrap_pyfunction!(union, module)?)?;
    module.add_function(wrap_pyfunction!(intersection, module)?)?;
    module.add_function(wrap_pyfunction!(complement, module)?)?;
    module.add_function(wrap_pyfunction!(repeat, module)?)?;
    module.add_function(wrap_pyfunction!(matching_prefixes, module)?)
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

#[pyfunction]
fn delimiter(text: &Bound<'_, PyString>) -> PyResult<Language> {
    let limits = limits::current();
    Ok(Language(tokensieve::Constraint::delimiter(source_text(text)?, &limits)))
}

#[pyfunction]
fn free_text(
    until: Vec<Bound<'_, PyString>>,
    excluding: Vec<Bound<'_, PyString>>,
    max_tokens: Option<u32>,
) -> PyResult<Language> {
    let owned = |texts: &[Bound<'_, PyString>]| {
        texts.iter().map(|text| source_text(text).map(str::to_owned)).collect::<PyResult<_>>()
    };
    let text = FreeText { until: owned(&until)?, excluding: owned(&excluding)?, max_tokens };
    let limits = limits::current();
    call(|| tokensieve::Constraint::text(text, &limits)).map(Language)
}

#[pyfunction]
fn special_token(token: &Bound<'_, PyAny>) -> PyResult<Language> {
    let limits = limits::current();
    Ok(Language(tokensieve::Constraint::token(
        match token.cast() {
            Ok(name) => Token::Name(source_text(name)?.to_owned()),
            Err(_) => Token::Id(token.extract()?),
        },
        &limits,
    )))
}

#[pyfunction]
fn sequence(parts: Vec<Bound<'_, Language>>) -> PyResult<Language> {
    let limits = limits::current();
    call(|| tokensieve::Constraint::sequence(&held(&parts), &limits)).map(Language)
}

#[pyfunction]
fn union(parts: Vec<Bound<'_, Language>>) -> PyResult<Language> {
    let limits = limits::current();
    call(|| tokensieve::Constraint::union(&held(&parts), &limits)).map(Language)
}

#[pyfunction]
fn intersection(py: Python<'_>, parts: Vec<Bound<'_, Language>>) -> PyResult<Language> {
    let parts = held(&parts);
    let limits = limits::current();
    call_detached(py, || tokensieve::Constraint::intersection(&parts, &limits)).map(Language)
}

#[pyfunction]
fn complement(py: Python<'_>, part: &Language) -> PyResult<Language> {
    let limits = limits::current();
    call_detached(py, || part.0.complement(&limits)).map(Language)
}

#[pyfunction]
fn repeat(
    item: &Language,
    min: u32,
    max: Option<u32>,
    separator: Option<&Language>,
) -> PyResult<Language> {
    let limits = limits::current();
    call(|| item.0.repeat(min, max, separator.map(|separator| &separator.0), &limits)).map(Language)
}

/// The offsets at which a match that begins at `start` may end.
#[pyfunction]
fn matching_prefixes(
    py: Python<'_>,
    language: &Language,
    text: &[u8],
    start: usize,
) -> PyResult<Vec<usize>> {
    let lengths =
        call_detached(py, || language.0.matching_prefixes(text.get(start..).unwrap_or_default()))?;
    Ok(lengths.into_iter().map(|length| start + length).collect())
}

fn held(parts: &[Bound<'_, Language>]) -> Vec<tokensieve::Constraint> {
    parts.iter().map(|part| part.get().0.clone()).collect()
}
