//! The base class of `tokensieve.Vocabulary`, and the readers of tokenizers.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use tokensieve::{TokenId, Tokens};

use crate::arguments::{Integer, integers, wrong_type};
use crate::errors::{call, call_detached, from_failure};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Vocabulary>()?;
    module.add_class::<Spellings>()?;
    module.add("TIKTOKEN_ENDS", Tokens::TIKTOKEN_ENDS)?;
    module.add_function(wrap_pyfunction!(read_gguf, module)?)?;
    module.add_function(wrap_pyfunction!(read_gguf_chat, module)?)?;
    module.add_function(wrap_pyfunction!(read_tokenizer_json, module)?)
}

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

    #[getter]
    fn _spellings(&self) -> Spellings {
        Spellings(self.prepared.clone())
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

/// Finds a vocabulary's text tokens by their bytes.
#[pyclass(frozen, module = "tokensieve._native")]
struct Spellings(tokensieve::Vocabulary);

#[pymethods]
impl Spellings {
    #[getter]
    fn longest(&self) -> usize {
        self.0.longest_token()
    }

    /// The tokens that begin with `text` and are longer.
    fn extending<'py>(&self, py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyArray1<i64>>> {
        // The `numpy` crate would panic if its own first import were interrupted.
        py.import(intern!(py, "numpy"))?;
        Ok(PyArray1::from_iter(py, self.0.tokens_extending(text).iter().map(|t| t.0.into())))
    }

    /// Each token that `text` has at `start`, shortest first, and the offset where it ends.
    #[pyo3(signature = (text, start=0))]
    fn beginning(&self, text: &[u8], start: usize) -> Vec<(u32, usize)> {
        let tokens = self.0.tokens_beginning(text.get(start..).unwrap_or_default());
        tokens.map(|(token, length)| (token.0, start + length)).collect()
    }

    /// The longest matches that spell all of `text`.
    fn spell(&self, text: &[u8]) -> PyResult<Vec<u32>> {
        Ok(call(|| self.0.encode(text))?.into_iter().map(|token| token.0).collect())
    }
}

/// The bytes of each id, the special ids, the end tokens, and whether a first space is dropped.
type Fields = (Vec<Vec<u8>>, Vec<u32>, Vec<u32>, bool);

#[pyfunction]
fn read_gguf(py: Python<'_>, path: PathBuf) -> PyResult<Fields> {
    call_detached(py, || Tokens::read(path, Tokens::from_gguf)).map(fields)
}

#[pyfunction]
fn read_gguf_chat(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(&'static str, String)>> {
    call_detached(py, || Tokens::read(path, Tokens::chat_settings_of_gguf))
}

#[pyfunction]
fn read_tokenizer_json(py: Python<'_>, text: &[u8]) -> PyResult<Fields> {
    call_detached(py, || Tokens::from_tokenizer_json(text)).map(fields)
}

fn fields(tokens: Tokens) -> Fields {
    (tokens.bytes, tokens.special, tokens.eos, tokens.drops_first_space)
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
