//! `tokensieve.Index`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use tokensieve_engine as engine;

use crate::arguments::Integer;
use crate::errors::{call, call_detached};
use crate::matcher::Matcher;
use crate::vocabulary::Vocabulary;

/// A constraint compiled for one vocabulary. It is immutable, and threads may share it.
#[pyclass(frozen, weakref, module = "tokensieve")]
pub struct Index {
    pub inner: Arc<engine::Index>,
    /// The vocabulary that this index was compiled for.
    #[pyo3(get)]
    pub vocab: Py<Vocabulary>,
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
        &self,
        py: Python<'_>,
        max_tokens: Option<Integer>,
        drop_first_space: bool,
    ) -> PyResult<Matcher> {
        let max_tokens = max_tokens.map(|max| max.count("max_tokens")).transpose()?;
        let max_tokens = max_tokens.map(|max| u32::try_from(max).unwrap_or(u32::MAX));
        let options = engine::MatcherOptions { max_tokens, drop_first_space };
        let inner = call(|| engine::Matcher::new(self.inner.clone(), options))?;
        Ok(Matcher { inner, vocab: self.vocab.clone_ref(py) })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.vocab)
    }
}
