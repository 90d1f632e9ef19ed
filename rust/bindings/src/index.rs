//! `tokensieve.Index`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};

use crate::arguments::Integer;
use crate::errors::{call, call_detached};
use crate::limits;
use crate::matcher::Matcher;
use crate::vocabulary::Vocabulary;

/// A constraint compiled for one vocabulary. It is immutable, and threads may share it.
#[pyclass(frozen, weakref, module = "tokensieve")]
pub struct Index {
    pub inner: tokensieve::Index,
    /// The vocabulary that this index was compiled for.
    #[pyo3(get)]
    pub vocab: Py<Vocabulary>,
    /// The source of the constraint that it was compiled from, which is what gets stored.
    #[pyo3(get, name = "_constraint")]
    pub constraint: Option<Py<PyAny>>,
}

#[pymethods]
impl Index {
    /// Computes masks ahead of their first use.
    fn warm(&self, py: Python<'_>) -> PyResult<()> {
        call_detached(py, || self.inner.warm())
    }

    /// The bytes that this index alone holds now, roughly.
    fn _memory(&self) -> PyResult<usize> {
        call(|| Ok(self.inner.memory()))
    }

    /// Starts one sequence.
    ///
    /// With `max_tokens`, which counts the end token, the text always closes in time; a budget
    /// that is too small raises `BudgetError`. With `drop_first_space`, a space at the start of
    /// the first token is no part of the text, as in SentencePiece's decoding.
    #[pyo3(signature = (max_tokens=None, *, drop_first_space=false))]
    fn matcher(
        slf: &Bound<'_, Self>,
        max_tokens: Option<Integer>,
        drop_first_space: bool,
    ) -> PyResult<Matcher> {
        let max_tokens = max_tokens.map(|max| max.count("max_tokens")).transpose()?;
        let max_tokens = max_tokens.map(|max| u32::try_from(max).unwrap_or(u32::MAX));
        let options = tokensieve::MatcherOptions { max_tokens, drop_first_space };
        let inner = call(|| slf.get().inner.matcher(options))?;
        Ok(Matcher { inner, index: slf.clone().unbind() })
    }

    /// The limits that it was compiled under.
    fn _limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        limits::by_name(py, *self.inner.limits())
    }

    fn __copy__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(slf: Py<Self>, _memo: &Bound<'_, PyAny>) -> Py<Self> {
        slf
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.vocab)?;
        visit.call(&self.constraint)
    }
}
