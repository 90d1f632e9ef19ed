//! The base class of `tokensieve.Vocabulary`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use tokensieve::{TokenId, Tokens};

use crate::arguments::{Integer, integers, wrong_type};
use crate::errors::{call_detached, from_failure};

/// The bytes of every token, with the tables that masks are computed from.
#[pyclass(frozen, subclass, weakref, module = "tokensieve._native")]
pub struct Vocabulary {
    pub prepared: tokensieve::Vocabulary,
    encode: Option<Py<PyAny>>,
}

#[pymethods]
impl Vocabulary {
    #[new]
    #[pyo3(signature = (tokens, eos_token_ids, special_token_ids=None, size=None, encode=None))]
    fn new(
        tokens: &Bound<'_, PyAny>,
        eos_token_ids: &Bound<'_, PyAny>,
        special_token_ids: Option<&Bound<'_, PyAny>>,
        size: Option<Integer>,
        encode: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let py = tokens.py();
        if let Some(encode) = encode.as_ref().filter(|encode| !encode.is_callable()) {
            return Err(wrong_type("encode must be a function", encode));
        }
        let owners = byte_strings(tokens)?;
        let tokens = Tokens {
            size: size.map(|size| size.count("size")).transpose()?,
            eos: ids(eos_token_ids)?,
            special: special_token_ids.map_or(Ok(Vec::new()), ids)?,
            ..Tokens::new(owners.iter().map(|token| token.as_bytes()))
        };
        let prepared = call_detached(py, || tokens.try_into())?;
        Ok(Self { prepared, encode: encode.map(Bound::unbind) })
    }

    /// The number of ids, which is the width of the logits.
    #[getter]
    fn size(&self) -> usize {
        self.prepared.size()
    }

    /// The number of tokens that were given. Later ids only pad the logits.
    #[getter]
    fn _listed(&self) -> usize {
        self.prepared.listed()
    }

    /// The tokens that end a text.
    #[getter]
    fn eos_token_ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.prepared.eos().iter().map(|token| token.0))
    }

    /// The bytes of a token; empty for an id that only pads the logits.
    fn token_bytes<'py>(&self, py: Python<'py>, token: Integer) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, self.prepared.token_bytes(self.token(token.0)?)))
    }

    /// Whether a token stands for text: it is not special, not an end token and not empty.
    fn is_text(&self, token: Integer) -> PyResult<bool> {
        Ok(self.prepared.is_text(self.token(token.0)?))
    }

    /// An int32 mask of `rows` rows that allows everything.
    #[pyo3(signature = (rows=Integer(1)), text_signature = "($self, rows=1)")]
    fn new_mask<'py>(&self, py: Python<'py>, rows: Integer) -> PyResult<Bound<'py, PyAny>> {
        let shape = (rows.count("rows")?, self.prepared.mask_words());
        py.import(intern!(py, "numpy"))?.call_method1("full", (shape, -1, numpy::dtype::<i32>(py)))
    }

    fn __len__(&self) -> usize {
        self.size()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.encode)
    }
}

impl Vocabulary {
    /// Returns the token that `id` names.
    #[inline]
    pub fn token(&self, id: i64) -> PyResult<TokenId> {
        self.prepared.token(id).map_err(from_failure)
    }

    /// Returns the encoder's tokens for `text`, or none if it cannot give any.
    pub fn encode(&self, py: Python<'_>, text: &[u8]) -> PyResult<Vec<TokenId>> {
        let (Some(encode), Ok(text)) = (&self.encode, std::str::from_utf8(text)) else {
            return Ok(Vec::new());
        };
        let ids = integers(&encode.bind(py).call1((text,))?)?;
        let tokens: Result<_, _> = ids.into_iter().map(|id| self.prepared.token(id)).collect();
        Ok(tokens.unwrap_or_default())
    }
}

fn byte_strings<'py>(tokens: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyBytes>>> {
    let cast = |token: Bound<'py, PyAny>| {
        token.cast_into().map_err(|error| wrong_type("tokens must be bytes", &error.into_inner()))
    };
    tokens.try_iter()?.map(|token| cast(token?)).collect()
}

fn ids(iterable: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
    let narrow = |id| {
        u32::try_from(id)
            .map_err(|_| PyValueError::new_err(format!("token id {id} is out of range")))
    };
    integers(iterable)?.into_iter().map(narrow).collect()
}
