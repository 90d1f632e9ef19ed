//! The language inside each constraint.

use pyo3::prelude::*;
use pyo3::types::PyString;
use tokensieve::{JsonOptions, LarkOptions, Lexer, ReadOptions, Whitespace};

use crate::arguments::{text_bytes, utf8, wrong_type};
use crate::errors::{ConstraintError, call_detached};
use crate::index::Index;
use crate::limits;
use crate::vocabulary::Vocabulary;

/// A set of texts.
#[pyclass(frozen, module = "tokensieve._native")]
pub struct Language(pub tokensieve::Constraint);

#[pymethods]
impl Language {
    #[staticmethod]
    fn regex(source: &Bound<'_, PyString>) -> PyResult<Self> {
        let pattern = source_text(source)?;
        let limits = limits::current();
        call_detached(source.py(), || tokensieve::Constraint::regex(pattern, &limits)).map(Self)
    }

    #[staticmethod]
    fn choice(py: Python<'_>, options: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let texts = options.iter().map(|option| match option.cast() {
            Ok(option) => source_text(option),
            Err(_) => Err(wrong_type("a choice must be a str", option)),
        });
        let texts = texts.collect::<PyResult<Vec<_>>>()?;
        let limits = limits::current();
        call_detached(py, || tokensieve::Constraint::choice(&texts, &limits)).map(Self)
    }

    #[staticmethod]
    #[expect(clippy::too_many_arguments, reason = "positional arguments are the quickest")]
    fn json_schema(
        source: &Bound<'_, PyString>,
        any_order: bool,
        whitespace: &str,
        closed: bool,
        if_stated: bool,
        max_digits: Option<u32>,
        max_depth: Option<u32>,
        drop_unsupported: bool,
        nullable: bool,
        resources: Vec<(Bound<'_, PyString>, Bound<'_, PyString>)>,
    ) -> PyResult<Self> {
        let whitespace = match whitespace {
            "flexible" => Whitespace::Flexible,
            "compact" => Whitespace::Compact,
            "spaced" => Whitespace::Spaced,
            "any" => Whitespace::Any,
            _ => return Err(ConstraintError::new_err("unknown whitespace policy")),
        };
        let resources = named_texts(&resources)?;
        let read = ReadOptions { drop_unsupported, if_stated, nullable, resources };
        let options = JsonOptions { any_order, whitespace, closed, max_digits, max_depth };
        let schema = source_text(source)?;
        let limits = limits::current();
        call_detached(source.py(), || tokensieve::Constraint::json(schema, &read, options, &limits))
            .map(Self)
    }

    #[staticmethod]
    fn lark(
        text: &Bound<'_, PyString>,
        start: &Bound<'_, PyString>,
        lexer: &str,
        indent: bool,
        imports: Vec<(Bound<'_, PyString>, Bound<'_, PyString>)>,
    ) -> PyResult<Self> {
        let lexer = match lexer {
            "words" => Lexer::Words,
            "exact" => Lexer::Exact,
            "greedy" => Lexer::Greedy,
            _ => return Err(ConstraintError::new_err("unknown lexer")),
        };
        let (source, start) = (source_text(text)?, source_text(start)?.to_owned());
        let options = LarkOptions { start, lexer, indent, imports: named_texts(&imports)? };
        let limits = limits::current();
        call_detached(text.py(), || tokensieve::Constraint::lark(source, &options, &limits))
            .map(Self)
    }

    #[staticmethod]
    fn gbnf(text: &Bound<'_, PyString>, start: &Bound<'_, PyString>) -> PyResult<Self> {
        let (source, start) = (source_text(text)?, source_text(start)?);
        let limits = limits::current();
        call_detached(text.py(), || tokensieve::Constraint::gbnf(source, start, &limits)).map(Self)
    }

    #[getter]
    fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    fn matches(&self, text: &Bound<'_, PyAny>) -> PyResult<bool> {
        let bytes = text_bytes(text)?;
        call_detached(text.py(), || self.0.matches(bytes))
    }

    #[pyo3(signature = (vocab, constraint=None))]
    fn compile(&self, vocab: &Bound<'_, PyAny>, constraint: Option<Py<PyAny>>) -> PyResult<Index> {
        let vocab = vocab.cast::<Vocabulary>().map_err(|_| {
            wrong_type("expected a Vocabulary, as from Vocabulary.from_tokenizer", vocab)
        })?;
        let prepared = &vocab.get().prepared;
        let limits = limits::current();
        let inner =
            call_detached(vocab.py(), || tokensieve::Index::new(&self.0, prepared, &limits))?;
        Ok(Index { inner, vocab: vocab.clone().unbind(), constraint })
    }
}

fn named_texts(
    pairs: &[(Bound<'_, PyString>, Bound<'_, PyString>)],
) -> PyResult<Vec<(String, String)>> {
    let owned = |text| source_text(text).map(str::to_owned);
    pairs.iter().map(|(name, text)| Ok((owned(name)?, owned(text)?))).collect()
}

pub fn source_text<'a>(source: &'a Bound<'_, PyString>) -> PyResult<&'a str> {
    utf8(source, ConstraintError::new_err)
}
