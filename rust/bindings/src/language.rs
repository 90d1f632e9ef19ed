//! The language inside each constraint.

use std::str::FromStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyString};
use tokensieve::{ExtraProperties, LarkOptions, SchemaOptions};

use crate::arguments::{text_bytes, utf8, wrong_type};
use crate::errors::{ConstraintError, call_detached, from_failure};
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
    fn json_schema(
        source: &Bound<'_, PyString>,
        options: &Bound<'_, PyDict>,
        max_depth: Option<u32>,
    ) -> PyResult<Self> {
        let options = SchemaOptions { max_depth, ..schema_options(options)? };
        let schema = source_text(source)?;
        let limits = limits::current();
        call_detached(source.py(), || {
            tokensieve::Constraint::json_schema(schema, &options, &limits)
        })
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
        let lexer = lexer.parse().map_err(from_failure)?;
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
    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        call_detached(py, || Ok(self.0.warnings()))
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

/// Checks and converts the keyword arguments of `JsonSchema`. Resources must be texts already.
pub fn schema_options(given: &Bound<'_, PyDict>) -> PyResult<SchemaOptions> {
    let mut options = SchemaOptions::default();
    for (name, value) in given {
        let refuse = |rule| wrong_type(&format!("{name} must be {rule}"), &value);
        let flag = |rule| value.cast::<PyBool>().map(|it| it.is_true()).map_err(|_| refuse(rule));
        match name.extract()? {
            "property_order" => options.property_order = enumerated(&value)?,
            "whitespace" => options.whitespace = enumerated(&value)?,
            "unsupported" => options.unsupported = enumerated(&value)?,
            "nullable" => options.nullable = flag("True or False")?,
            "extra_properties" | "resources" if value.is_none() => {}
            "extra_properties" if value.eq("if_stated")? => {
                options.extra_properties = ExtraProperties::IfStated;
            }
            "extra_properties" if flag(r#"True, False, None or "if_stated""#)? => {}
            "extra_properties" => options.extra_properties = ExtraProperties::Closed,
            "max_digits" if value.is_none() => options.max_digits = None,
            "max_digits"
                if value.is_instance_of::<PyBool>() || !value.is_instance_of::<PyInt>() =>
            {
                return Err(refuse("an int or None"));
            }
            "max_digits" => {
                let range = || format!("max_digits must be from 1 to {}, or None", u32::MAX);
                let digits = value.extract().ok().filter(|&digits| digits > 0);
                options.max_digits = Some(digits.ok_or_else(|| ConstraintError::new_err(range()))?);
            }
            "resources" => {
                options.resources =
                    named_texts(&value.cast::<PyDict>()?.items().extract::<Vec<_>>()?)?;
            }
            _ => return Err(PyTypeError::new_err(format!("a schema has no option {name:?}"))),
        }
    }
    Ok(options)
}

fn enumerated<T: FromStr<Err = tokensieve::Error>>(value: &Bound<'_, PyAny>) -> PyResult<T> {
    value.str()?.to_string_lossy().parse().map_err(from_failure)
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
