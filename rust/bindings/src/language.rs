//! The language inside each constraint.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tokensieve::sql::SqlOptions;
use tokensieve::{
    Capture, Constraint, Error, FreeText, LarkOptions, Limits, QuoteOptions, SchemaOptions, Token,
};

use crate::arguments::{text_bytes, wrong_type};
use crate::errors::{call, call_detached};
use crate::index::Index;
use crate::limits;
use crate::options::{enumerated, named_texts, schema_options, string};
use crate::vocabulary::Vocabulary;

type Any<'py> = Bound<'py, PyAny>;

/// A set of texts. Each call has the limits that are current when it starts.
#[pyclass(frozen, module = "tokensieve._native")]
pub struct Language(pub Constraint);

impl Language {
    /// Makes one from a source, while other threads run.
    pub fn read(
        py: Python<'_>,
        reader: impl FnOnce(&Limits) -> Result<Constraint, Error> + Send,
    ) -> PyResult<Self> {
        call_detached(py, || reader(&limits::current())).map(Self)
    }

    /// Makes one with so little work that detaching would not pay.
    fn join(joiner: impl FnOnce(&Limits) -> Result<Constraint, Error>) -> PyResult<Self> {
        call(|| joiner(&limits::current())).map(Self)
    }

    /// Answers a question, while other threads run.
    pub fn ask<T: Send>(
        &self,
        py: Python<'_>,
        question: impl FnOnce(Constraint) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        call_detached(py, || question(self.0.with_limits(&limits::current())))
    }
}

#[pymethods]
impl Language {
    #[staticmethod]
    fn regex(py: Python<'_>, source: &Any<'_>) -> PyResult<Self> {
        let pattern = string("a pattern", source)?;
        Self::read(py, |limits| Constraint::regex(pattern, limits))
    }

    #[staticmethod]
    fn choice(py: Python<'_>, options: Vec<Any<'_>>) -> PyResult<Self> {
        let texts = options.iter().map(|option| string("a choice", option));
        let texts = texts.collect::<PyResult<Vec<_>>>()?;
        Self::read(py, |limits| Constraint::choice(&texts, limits))
    }

    #[staticmethod]
    fn quote(
        text: &Any<'_>,
        min_chars: u32,
        max_chars: Option<u32>,
        unique: bool,
    ) -> PyResult<Self> {
        let (source, options) =
            (string("source", text)?, QuoteOptions { min_chars, max_chars, unique });
        Self::read(text.py(), |limits| Constraint::quote(source, &options, limits))
    }

    /// `fields` has the schema and then the options. Returns any schema that it took out of a
    /// wrapper, too.
    #[staticmethod]
    fn json_schema(
        source: &Any<'_>,
        fields: &Bound<'_, PyDict>,
        max_depth: Option<u32>,
    ) -> PyResult<(Self, Option<String>)> {
        let schema = string("a schema", source)?;
        let options = SchemaOptions { max_depth, ..schema_options(fields.iter().skip(1))? };
        let read = Self::read(source.py(), |it| Constraint::json_schema(schema, &options, it))?;
        let inner = read.0.unwrapped_schema().map(str::to_owned);
        Ok((read, inner))
    }

    #[staticmethod]
    fn lark(
        text: &Any<'_>,
        start: &Any<'_>,
        lexer: &Any<'_>,
        indent: bool,
        imports: &Bound<'_, PyDict>,
        dialect: &Any<'_>,
    ) -> PyResult<Self> {
        let (source, start) = (string("text", text)?, string("start", start)?.to_owned());
        let (lexer, imports) = (enumerated(lexer)?, named_texts(imports)?);
        let options = LarkOptions { start, lexer, indent, imports, dialect: enumerated(dialect)? };
        Self::read(text.py(), |limits| Constraint::lark(source, &options, limits))
    }

    #[staticmethod]
    fn gbnf(text: &Any<'_>, start: &Any<'_>) -> PyResult<Self> {
        let (source, start) = (string("text", text)?, string("start", start)?);
        Self::read(text.py(), |limits| Constraint::gbnf(source, start, limits))
    }

    #[staticmethod]
    fn sql(database: &Any<'_>, aliases: Option<Vec<String>>, writes: bool) -> PyResult<Self> {
        let (read, options) = (crate::sql::database(database)?, SqlOptions { aliases, writes });
        Self::read(database.py(), |limits| Constraint::sql(&read, &options, limits))
    }

    #[staticmethod]
    fn text(until: Vec<Any<'_>>, excluding: Vec<Any<'_>>, cap: Option<u32>) -> PyResult<Self> {
        let owned = |texts: &[Any<'_>]| -> PyResult<_> {
            texts.iter().map(|text| string("a stop", text).map(str::to_owned)).collect()
        };
        let (until, excluding) = (owned(&until)?, owned(&excluding)?);
        Self::join(|limits| {
            Constraint::text(FreeText { until, excluding, max_tokens: cap }, limits)
        })
    }

    #[staticmethod]
    fn token(token: &Any<'_>) -> PyResult<Self> {
        let name = |_| string("a token", token).map(|name| Token::Name(name.to_owned()));
        let token = token.extract().map(Token::Id).or_else(name)?;
        Ok(Self(Constraint::token(token, &limits::current())))
    }

    #[staticmethod]
    fn delimiter(text: &Any<'_>) -> PyResult<Self> {
        Ok(Self(Constraint::delimiter(string("text", text)?, &limits::current())))
    }

    #[staticmethod]
    fn sequence(parts: Vec<Bound<'_, Self>>) -> PyResult<Self> {
        Self::join(|limits| Constraint::sequence(&held(&parts), limits))
    }

    #[staticmethod]
    fn union(parts: Vec<Bound<'_, Self>>) -> PyResult<Self> {
        Self::join(|limits| Constraint::union(&held(&parts), limits))
    }

    #[staticmethod]
    fn intersection(py: Python<'_>, parts: Vec<Bound<'_, Self>>) -> PyResult<Self> {
        let parts = held(&parts);
        Self::read(py, |limits| Constraint::intersection(&parts, limits))
    }

    fn complement(&self, py: Python<'_>) -> PyResult<Self> {
        Self::read(py, |limits| self.0.complement(limits))
    }

    fn escaped(&self, py: Python<'_>) -> PyResult<Self> {
        Self::read(py, |limits| self.0.escaped(limits))
    }

    fn repeat(&self, min: u32, max: Option<u32>, separator: Option<&Self>) -> PyResult<Self> {
        Self::join(|limits| self.0.repeat(min, max, separator.map(|it| &it.0), limits))
    }

    fn capture(&self, name: &str) -> PyResult<Self> {
        Self::join(|limits| self.0.capture(name, limits))
    }

    /// The name and the text of each capture, if `text` matches.
    fn captures(&self, text: &Any<'_>) -> PyResult<Option<Vec<(String, String)>>> {
        let bytes = text_bytes(text)?;
        let spelt = |Capture { name, span, .. }| {
            (name.to_string(), String::from_utf8_lossy(&bytes[span]).into_owned())
        };
        let captures = self.ask(text.py(), |it| it.captures(bytes))?;
        Ok(captures.map(|all| all.into_iter().map(spelt).collect()))
    }

    /// The limits that it was read under.
    fn limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        limits::by_name(py, *self.0.limits())
    }

    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.ask(py, |it| Ok(it.warnings()))
    }

    fn matches(&self, text: &Any<'_>) -> PyResult<bool> {
        let bytes = text_bytes(text)?;
        self.ask(text.py(), |it| it.matches(bytes))
    }

    /// The fields of Python's `Explanation`, if `text` does not match.
    fn explain<'py>(&self, py: Python<'py>, text: &[u8]) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Some(why) = self.ask(py, |it| it.explain(text))? else { return Ok(None) };
        let fields = PyDict::new(py);
        fields.set_item("_printed", why.to_string())?;
        fields.set_item("incomplete", why.is_incomplete)?;
        fields.set_item("offset", why.offset)?;
        fields.set_item("line", why.line)?;
        fields.set_item("column", why.column)?;
        fields.set_item("path", why.pointer.or(why.rule))?;
        fields.set_item("found", why.found)?;
        fields.set_item("expected", why.expected)?;
        fields.set_item("notes", PyTuple::new(py, why.notes)?)?;
        Ok(Some(fields))
    }

    fn examples(&self, py: Python<'_>, count: usize, seed: u64) -> PyResult<Vec<String>> {
        self.ask(py, |it| it.examples(count, seed))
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

fn held(parts: &[Bound<'_, Language>]) -> Vec<Constraint> {
    parts.iter().map(|part| part.get().0.clone()).collect()
}
