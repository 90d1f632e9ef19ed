//! Direct access to the rows of a NumPy array or a CPU tensor.
//!
//! The checks read the array's header, which is several times cheaper than a borrow through the
//! `numpy` crate's registry. As with NumPy's own functions, callers must leave an array alone
//! until the call that was given it returns.

use std::marker::PhantomData;
use std::ops::Range;

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::prelude::*;
use numpy::{Element, PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::arguments::wrong_type;

/// A one- or two-dimensional array of `T` whose rows are aligned and contiguous.
pub struct Matrix<'py, T> {
    /// Keeps the memory alive, and stops NumPy from resizing it.
    array: Bound<'py, PyUntypedArray>,
    name: &'static str,
    data: *mut u8,
    rows: usize,
    columns: usize,
    row_stride: isize,
    element: PhantomData<T>,
}

impl<'py> Matrix<'py, u32> {
    /// Views an int32 mask as unsigned words.
    #[inline]
    pub fn mask(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        static INT32: PyOnceLock<Py<PyArrayDescr>> = PyOnceLock::new();
        let py = object.py();
        let array = match object.cast::<PyUntypedArray>() {
            Ok(array) => array.clone(),
            Err(_) => array_of_tensor(object)?,
        };
        let int32 = INT32.get_or_init(py, || numpy::dtype::<i32>(py).unbind()).bind(py);
        Self::with_dtype(array, int32, "the mask")
    }
}

impl<'py, T: Element> Matrix<'py, T> {
    /// Views an array of `T` that messages call `name`.
    pub fn new(array: Bound<'py, PyUntypedArray>, name: &'static str) -> PyResult<Self> {
        let dtype = numpy::dtype::<T>(array.py());
        Self::with_dtype(array, &dtype, name)
    }

    /// `dtype` is an integer type of the size of `T`.
    #[inline]
    fn with_dtype(
        array: Bound<'py, PyUntypedArray>,
        dtype: &Bound<'py, PyArrayDescr>,
        name: &'static str,
    ) -> PyResult<Self> {
        // SAFETY: the pointer is that of a live array.
        let header = unsafe { &(*array.as_array_ptr()).fields };
        if header.descr != dtype.as_dtype_ptr() && !array.dtype().is_equiv_to(dtype) {
            let found = array.dtype().to_string();
            return Err(PyTypeError::new_err(format!("{name} must be {dtype}, not {found:.100}")));
        }
        let (rows, columns, row_stride, stride) = match (array.shape(), array.strides()) {
            (&[columns], &[stride]) => (1, columns, 0, stride),
            (&[rows, columns], &[row_stride, stride]) => (rows, columns, row_stride, stride),
            _ => return Err(refusal(name, "must have one or two dimensions")),
        };
        if rows > 0 && columns > 1 && stride != size_of::<T>() as isize {
            return Err(refusal(name, "must have contiguous rows, with no stride between columns"));
        }
        if !array.is_aligned() {
            return Err(refusal(name, "must be aligned in memory"));
        }
        let data = header.data.cast();
        Ok(Self { array, name, data, rows, columns, row_stride, element: PhantomData })
    }

    pub fn row_count(&self) -> usize {
        self.rows
    }

    /// Borrows each row.
    pub fn rows(&self) -> impl Iterator<Item = &[T]> + Clone {
        // SAFETY: each row is in bounds, and the array outlives the borrow.
        (0..self.rows).map(|row| unsafe { &*self.row_pointer(row) })
    }

    /// Borrows each row for writing.
    pub fn rows_mut(&mut self) -> PyResult<impl Iterator<Item = &mut [T]>> {
        self.check_writable()?;
        // SAFETY: each row is in bounds, writable and apart from the others.
        Ok((0..self.rows).map(|row| unsafe { &mut *self.row_pointer(row) }))
    }

    /// Borrows one row for writing.
    #[inline]
    pub fn row_mut(&mut self, row: i64) -> PyResult<&mut [T]> {
        self.check_writable()?;
        match usize::try_from(row) {
            // SAFETY: the row is in bounds and writable.
            Ok(row) if row < self.rows => Ok(unsafe { &mut *self.row_pointer(row) }),
            _ => Err(PyIndexError::new_err(format!(
                "row {row} is out of range: {} has {} rows",
                self.name, self.rows
            ))),
        }
    }

    /// Returns whether the two arrays may share memory.
    pub fn overlaps<U: Element>(&self, other: &Matrix<'_, U>) -> bool {
        let (ours, theirs) = (self.addresses(), other.addresses());
        ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }

    fn addresses(&self) -> Range<usize> {
        let Some(last) = self.rows.checked_sub(1) else { return 0..0 };
        let (first, last) = (self.row_pointer(0).addr(), self.row_pointer(last).addr());
        first.min(last)..first.max(last) + self.columns * size_of::<T>()
    }

    #[inline]
    fn check_writable(&self) -> PyResult<()> {
        // SAFETY: the pointer is that of a live array.
        let flags = unsafe { (*self.array.as_array_ptr()).fields.flags };
        if flags & NPY_ARRAY_WRITEABLE == 0 {
            return Err(refusal(self.name, "is read-only"));
        }
        if self.rows > 1 && self.row_stride.unsigned_abs() < self.columns * size_of::<T>() {
            return Err(refusal(self.name, "has rows that share memory"));
        }
        Ok(())
    }

    #[inline]
    fn row_pointer(&self, row: usize) -> *mut [T] {
        // NumPy does not align the data of an empty array, but even an empty slice must be.
        let start = match self.columns {
            0 => std::ptr::dangling_mut(),
            _ => self.data.wrapping_offset(row as isize * self.row_stride).cast(),
        };
        std::ptr::slice_from_raw_parts_mut(start, self.columns)
    }
}

/// Returns an array that shares a CPU tensor's memory.
fn array_of_tensor<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyUntypedArray>> {
    const RULE: &str = "a mask must be an int32 NumPy array or CPU tensor";
    let py = tensor.py();
    // Other libraries have a `numpy` method that copies, which would lose what we write.
    if !tensor.hasattr(intern!(py, "data_ptr"))? {
        return Err(wrong_type(RULE, tensor));
    }
    let array = tensor.call_method0(intern!(py, "numpy")).map_err(|cause| {
        let error = PyTypeError::new_err(RULE);
        error.set_cause(py, Some(cause));
        error
    })?;
    array.cast_into().map_err(|_| wrong_type(RULE, tensor))
}

#[cold]
fn refusal(name: &str, fault: &str) -> PyErr {
    PyValueError::new_err(format!("{name} {fault}"))
}
