//! `tokensieve.Matcher`.
//!
//! Arguments are converted before the matcher is borrowed, because converting can run Python code
//! and so let in another thread.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTraverseError, PyVisit};
use tokensieve_engine as engine;

use crate::arguments::{Integer, integers, text_bytes};
use crate::errors::{Error, call, call_sized};
use crate::matrix::Matrix;
use crate::vocabulary::Vocabulary;

/// Other threads may run while more bytes or tokens than this are read.
const LONG_INPUT: usize = 4096;

/// The state of one sequence. Use it from one thread at a time; forks are independent.
#[pyclass(module = "tokensieve")]
pub struct Matcher {
    pub inner: engine::Matcher,
    pub vocab: Py<Vocabulary>,
}

#[pymethods]
impl Matcher {
    /// Whether the text so far matches.
    #[getter]
    fn is_complete(slf: &Bound<'_, Self>) -> PyResult<bool> {
        let this = read(slf)?;
        call(|| Ok(this.inner.is_complete()))
    }

    /// Whether an end token was taken. Only end tokens may follow it.
    #[getter]
    fn is_finished(slf: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(read(slf)?.inner.is_finished())
    }

    /// Whether the token budget narrowed a mask that was filled here or on the way here.
    #[getter]
    fn closed_by_budget(slf: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(read(slf)?.inner.closed_by_budget())
    }

    /// Writes the tokens that may come next into a row of an int32 array or CPU tensor.
    #[pyo3(signature = (mask, row=Integer(0)), text_signature = "($self, mask, row=0)")]
    fn fill_mask(slf: &Bound<'_, Self>, mask: &Bound<'_, PyAny>, row: Integer) -> PyResult<()> {
        let mut mask = Matrix::mask(mask)?;
        let row = mask.row_mut(row.0)?;
        let this = read(slf)?;
        call(|| this.inner.fill_mask(row))
    }

    /// Takes `token` if it may come next. False changes nothing.
    fn advance(slf: &Bound<'_, Self>, token: Integer) -> PyResult<bool> {
        let mut this = write(slf)?;
        let token = this.vocab.get().token(token.0)?;
        call(|| this.inner.advance(token))
    }

    /// Takes a str or bytes, as one advance, if it may come next. False changes nothing.
    fn advance_text(slf: &Bound<'_, Self>, text: &Bound<'_, PyAny>) -> PyResult<bool> {
        let bytes = text_bytes(text)?;
        let inner = &mut write(slf)?.inner;
        call_sized(slf.py(), bytes.len() > LONG_INPUT, || inner.advance_text(bytes))
    }

    /// How many of `tokens` could be taken, one after another. None is taken.
    fn validate(slf: &Bound<'_, Self>, tokens: &Bound<'_, PyAny>) -> PyResult<usize> {
        let ids = integers(tokens)?;
        let Self { inner, vocab } = &*read(slf)?;
        let tokens = ids.into_iter().map(|id| vocab.get().token(id));
        let tokens = tokens.collect::<PyResult<Vec<_>>>()?;
        call_sized(slf.py(), tokens.len() > LONG_INPUT, || inner.validate(&tokens))
    }

    /// Undoes the last `n` advances, whether by a token, an end token or a text.
    fn rollback(slf: &Bound<'_, Self>, n: Integer) -> PyResult<()> {
        let advances = n.count("n")?;
        let mut this = write(slf)?;
        call(|| this.inner.rollback(advances))
    }

    /// An independent matcher at the same point, with the same history.
    fn fork(slf: &Bound<'_, Self>) -> PyResult<Self> {
        let this = read(slf)?;
        Ok(Self { inner: this.inner.clone(), vocab: this.vocab.clone_ref(slf.py()) })
    }

    /// Returns to the start, with the whole budget.
    fn reset(slf: &Bound<'_, Self>) -> PyResult<()> {
        write(slf)?.inner.reset();
        Ok(())
    }

    /// The bytes that must come next.
    fn forced_bytes<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyBytes>> {
        let this = read(slf)?;
        Ok(PyBytes::new(slf.py(), &call(|| this.inner.forced_bytes())?))
    }

    /// Tokens that spell the forced bytes: the encoder's, or else the longest matches.
    fn forced_tokens(slf: &Bound<'_, Self>) -> PyResult<Vec<u32>> {
        // The encoder is Python code, so no borrow is held while it runs.
        let Self { inner, vocab } = Self::fork(slf)?;
        let text = call(|| inner.forced_bytes())?;
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let encoded = vocab.get().encode(slf.py(), &text)?;
        Ok(call(|| inner.spell(&text, encoded))?.into_iter().map(|token| token.0).collect())
    }

    /// The ids of the tokens that may come next, in order.
    fn allowed_tokens<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let this = read(slf)?;
        let tokens = call(|| this.inner.allowed_tokens())?;
        Ok(PyArray1::from_iter(slf.py(), tokens.into_iter().map(|token| i64::from(token.0))))
    }

    fn __copy__(slf: &Bound<'_, Self>) -> PyResult<Self> {
        Self::fork(slf)
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(slf: &Bound<'_, Self>, _memo: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::fork(slf)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.vocab)
    }
}

/// Borrows a matcher that no other thread is changing.
#[inline]
pub fn read<'py>(matcher: &Bound<'py, Matcher>) -> PyResult<PyRef<'py, Matcher>> {
    matcher.try_borrow().map_err(|_| in_use())
}

#[inline]
fn write<'py>(matcher: &Bound<'py, Matcher>) -> PyResult<PyRefMut<'py, Matcher>> {
    matcher.try_borrow_mut().map_err(|_| in_use())
}

#[cold]
fn in_use() -> PyErr {
    Error::new_err("another thread is using this matcher; give each thread its own fork()")
}
