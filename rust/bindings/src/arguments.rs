//! Integers and texts as callers pass them.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Anything with `__index__`. One past 64 bits saturates, and so fails its range check like any
/// other that is too large.
#[derive(Clone, Copy)]
pub struct Integer(pub i64);

impl FromPyObject<'_, '_> for Integer {
    type Error = PyErr;

    #[inline]
    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        object.extract().map(Self).or_else(|error| Self::saturate(&object, error))
    }
}

impl Integer {
    #[cold]
    fn saturate(object: &Bound<'_, PyAny>, error: PyErr) -> PyResult<Self> {
        if !error.is_instance_of::<PyOverflowError>(object.py()) {
            return Err(error);
        }
        Ok(Self(if object.lt(0)? { i64::MIN } else { i64::MAX }))
    }

    /// Returns the value of the argument `name`, which counts something.
    pub fn count(self, name: &str) -> PyResult<usize> {
        if self.0 < 0 {
            return Err(PyValueError::new_err(format!("{name} cannot be negative: {}", self.0)));
        }
        Ok(usize::try_from(self.0).unwrap_or(usize::MAX))
    }
}

/// Reads any iterable of integers.
pub fn integers(iterable: &Bound<'_, PyAny>) -> PyResult<Vec<i64>> {
    if iterable.is_instance_of::<PyBytes>() || iterable.is_instance_of::<PyString>() {
        return Err(wrong_type("token ids must be integers", iterable));
    }
    iterable.try_iter()?.map(|item| Ok(item?.extract::<Integer>()?.0)).collect()
}

/// Borrows the bytes of a `bytes`, or the UTF-8 of a `str`.
pub fn text_bytes<'a>(text: &'a Bound<'_, PyAny>) -> PyResult<&'a [u8]> {
    if let Ok(string) = text.cast::<PyString>() {
        return Ok(utf8(string, PyValueError::new_err)?.as_bytes());
    }
    let bytes = text.cast::<PyBytes>().map_err(|_| wrong_type("a text must be str or bytes", text));
    Ok(bytes?.as_bytes())
}

/// Borrows the UTF-8 of a string, or raises `error` if it has none.
pub fn utf8<'a>(string: &'a Bound<'_, PyString>, error: fn(String) -> PyErr) -> PyResult<&'a str> {
    string.to_str().map_err(|cause| match cause.value(string.py()).getattr("start") {
        Ok(at) => error(format!("a lone surrogate is not a character (at position {at})")),
        Err(_) => cause,
    })
}

/// Returns the `TypeError` for `found`, where `rule` says what was wanted.
#[cold]
pub fn wrong_type(rule: &str, found: &Bound<'_, PyAny>) -> PyErr {
    match found.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("{rule}, not {name}")),
        Err(error) => error,
    }
}
