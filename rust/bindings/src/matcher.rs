//! `tokensieve.Matcher`.
//!
//! Arguments are converted before the matcher is borrowed, because converting can run Python code
//! and so let in another thread.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

use crate::arguments::{Integer, integers, text_bytes};
use crate::errors::{Error, call, call_detached, call_sized};
use crate::index::Index;
use crate::matrix::Matrix;
use crate::vocabulary::Vocabulary;

/// Other threads may run while more bytes or tokens than this are read.
const LONG_INPUT: usize = 4096;

/// The state of one sequence. Use it from one thread at a time; forks are independent.
#[pyclass(module = "tokensieve")]
pub struct Matcher {
    pub inner: tokensieve::Matcher,
    pub index: Py<Index>,
}

impl Matcher {
    #[inline]
    fn vocab(&self) -> &Vocabulary {
        self.index.get().vocab.get()
    }
}

#[pymethods]
impl Matcher {
    /// Whether the text so far matches.
    #[getter]
    fn is_complete(slf: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(read(slf)?.inner.is_complete())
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
        let inner = &read(slf)?.inner;
        if call(|| inner.try_fill_mask(row))? {
            return Ok(());
        }
        call_detached(slf.py(), || inner.fill_mask(row))
    }

    /// Fills row 0 with the mask here, and row `i + 1` with that after `tokens[i]`, which follows
    /// the token at `parents[i]`, or with -1 the text so far. Without `parents` the tokens are a
    /// chain. Returns which are legal. The matcher does not move.
    #[pyo3(signature = (tokens, mask, parents=None))]
    fn fill_draft_masks(
        slf: &Bound<'_, Self>,
        tokens: &Bound<'_, PyAny>,
        mask: &Bound<'_, PyAny>,
        parents: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Vec<bool>> {
        let (tokens, parents) = (integers(tokens)?, parents.map(integers).transpose()?);
        let mut mask = Matrix::mask(mask)?;
        let (rows, inner) = (Vec::from_iter(mask.rows_mut()?), &read(slf)?.inner);
        call_detached(slf.py(), || inner.fill_draft_masks(&tokens, parents.as_deref(), rows))
    }

    /// Takes `token` if it may come next. False changes nothing.
    fn advance(slf: &Bound<'_, Self>, token: Integer) -> PyResult<bool> {
        let mut this = write(slf)?;
        let token = this.vocab().token(token.0)?;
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
        let this = &*read(slf)?;
        let tokens = ids.into_iter().map(|id| this.vocab().token(id));
        let tokens = tokens.collect::<PyResult<Vec<_>>>()?;
        call_sized(slf.py(), tokens.len() > LONG_INPUT, || this.inner.validate(&tokens))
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
        Ok(Self { inner: this.inner.clone(), index: this.index.clone_ref(slf.py()) })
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
        let this = Self::fork(slf)?;
        let text = call(|| this.inner.forced_bytes())?;
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let encoded = this.vocab().encode(slf.py(), &text)?;
        Ok(call(|| this.inner.spell(&text, encoded))?.into_iter().map(|token| token.0).collect())
    }

    /// The ids of the tokens that may come next, in order.
    fn allowed_tokens<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let this = read(slf)?;
        let tokens = call(|| this.inner.allowed_tokens())?;
        // The `numpy` crate would panic if its own first import were interrupted.
        static NUMPY: PyOnceLock<()> = PyOnceLock::new();
        NUMPY.get_or_try_init(slf.py(), || slf.py().import("numpy").map(drop))?;
        Ok(PyArray1::from_iter(slf.py(), tokens.into_iter().map(|token| i64::from(token.0))))
    }

    /// Records that the budget narrowed a mask here, for a matcher that is being restored.
    fn _note_narrowed(slf: &Bound<'_, Self>) -> PyResult<()> {
        read(slf)?.inner.note_narrowed();
        Ok(())
    }

    /// The index; the options and each advance; and the advances before the budget narrowed a mask.
    fn _history<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let (py, Self { inner, index }) = (slf.py(), Self::fork(slf)?);
        let moves = inner.moves();
        let narrowed_at = moves.iter().position(|&(_, is_closed)| is_closed);
        let moves = moves.into_iter().map(|(made, _)| match made {
            tokensieve::Move::Start(how) => (how.max_tokens, how.drop_first_space).into_py_any(py),
            tokensieve::Move::Token(token) => token.0.into_py_any(py),
            tokensieve::Move::Text(text) => PyBytes::new(py, text).into_py_any(py),
        });
        let moves = moves.collect::<PyResult<Vec<_>>>()?;
        (index, moves, narrowed_at).into_bound_py_any(py)
    }

    fn __copy__(slf: &Bound<'_, Self>) -> PyResult<Self> {
        Self::fork(slf)
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(slf: &Bound<'_, Self>, _memo: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::fork(slf)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.index)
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
