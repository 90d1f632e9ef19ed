//! Filling and applying the masks of a batch in one call.

use numpy::prelude::*;
use numpy::{Element, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arguments::wrong_type;
use crate::errors::call_sized;
use crate::fork;
use crate::matcher::{Matcher, read};
use crate::matrix::Matrix;

/// A batch of more rows than this lets other threads run. Getting the interpreter back from a busy
/// thread takes far longer than a smaller one does.
const SMALL_BATCH: usize = 4;

/// Fills row `i` of `mask` from `matchers[i]`. None makes its row allow everything.
#[pyfunction]
pub fn fill_masks(matchers: &Bound<'_, PyAny>, mask: &Bound<'_, PyAny>) -> PyResult<()> {
    let items = matchers.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    let mut mask = Matrix::mask(mask)?;
    if mask.row_count() < items.len() {
        let (rows, matchers) = (mask.row_count(), items.len());
        return Err(PyValueError::new_err(format!(
            "a mask of {rows} rows cannot serve {matchers} matchers"
        )));
    }
    let borrows = items.iter().map(borrow).collect::<PyResult<Vec<_>>>()?;
    let inners = borrows.iter().map(|matcher| matcher.as_ref().map(|matcher| &matcher.inner));
    let mut rows: Vec<_> = inners.zip(mask.rows_mut()?).collect();
    // Only a call on another thread can hold a workspace that these rows need.
    call_sized(matchers.py(), rows.len() > SMALL_BATCH || fork::is_any_busy(), || {
        tokensieve::fill_masks(&mut rows)
    })
}

fn borrow<'py>(item: &Bound<'py, PyAny>) -> PyResult<Option<PyRef<'py, Matcher>>> {
    match item.cast() {
        Ok(matcher) => read(matcher).map(Some),
        Err(_) if item.is_none() => Ok(None),
        Err(_) => Err(wrong_type("each row needs a Matcher or None", item)),
    }
}

/// Sets the forbidden entries of `bits`, a view of logits as unsigned integers, to `fill`.
///
/// The mask has a row for each row of logits, or one for all.
#[pyfunction]
pub fn apply_mask(
    bits: Bound<'_, PyUntypedArray>,
    mask: &Bound<'_, PyAny>,
    fill: &Bound<'_, PyAny>,
) -> PyResult<()> {
    match bits.dtype().itemsize() {
        2 => apply::<u16>(bits, mask, fill.extract()?),
        4 => apply::<u32>(bits, mask, fill.extract()?),
        _ => apply::<u64>(bits, mask, fill.extract()?),
    }
}

fn apply<T: Element + Copy>(
    bits: Bound<'_, PyUntypedArray>,
    mask: &Bound<'_, PyAny>,
    fill: T,
) -> PyResult<()> {
    let py = bits.py();
    let mask = Matrix::mask(mask)?;
    let mut logits = Matrix::<T>::new(bits, "the array of logits")?;
    let (mask_rows, logit_rows) = (mask.row_count(), logits.row_count());
    if mask_rows != 1 && mask_rows != logit_rows {
        let message = format!("a mask of {mask_rows} rows does not fit logits of {logit_rows}");
        return Err(PyValueError::new_err(message));
    }
    if logits.overlaps(&mask) {
        return Err(PyValueError::new_err("the mask shares memory with the logits"));
    }
    let mut rows: Vec<_> = logits.rows_mut()?.zip(mask.rows().cycle()).collect();
    call_sized(py, rows.len() > SMALL_BATCH, || {
        tokensieve::apply_masks(&mut rows, fill);
        Ok(())
    })
}
