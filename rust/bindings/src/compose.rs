//! Functions that make a language out of others.

use pyo3::prelude::*;
use pyo3::types::PyString;
use tokensieve_engine::{self as engine, FreeText, Token};

use crate::errors::{call, call_detached};
use crate::language::{Language, source_text};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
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

#[pyfunction]
fn delimiter(text: &Bound<'_, PyString>) -> PyResult<Language> {
    Ok(Language(engine::Language::delimiter(source_text(text)?)))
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
    call(|| engine::Language::text(text)).map(Language)
}

#[pyfunction]
fn special_token(token: &Bound<'_, PyAny>) -> PyResult<Language> {
    Ok(Language(engine::Language::token(match token.cast() {
        Ok(name) => Token::Name(source_text(name)?.to_owned()),
        Err(_) => Token::Id(token.extract()?),
    })))
}

#[pyfunction]
fn sequence(parts: Vec<Bound<'_, Language>>) -> PyResult<Language> {
    joined(&parts, engine::Language::sequence)
}

#[pyfunction]
fn union(parts: Vec<Bound<'_, Language>>) -> PyResult<Language> {
    joined(&parts, engine::Language::union)
}

#[pyfunction]
fn intersection(parts: Vec<Bound<'_, Language>>) -> PyResult<Language> {
    joined(&parts, engine::Language::intersection)
}

#[pyfunction]
fn complement(part: &Language) -> PyResult<Language> {
    call(|| part.0.complement()).map(Language)
}

#[pyfunction]
fn repeat(
    item: &Language,
    min: u32,
    max: Option<u32>,
    separator: Option<&Language>,
) -> PyResult<Language> {
    call(|| item.0.repeat(min, max, separator.map(|separator| &separator.0))).map(Language)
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

fn joined(
    parts: &[Bound<'_, Language>],
    join: fn(&[&engine::Language]) -> Result<engine::Language, engine::Error>,
) -> PyResult<Language> {
    let parts: Vec<_> = parts.iter().map(|part| &part.get().0).collect();
    call(|| join(&parts)).map(Language)
}
