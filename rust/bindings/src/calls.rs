//! Tools, structural tags and the schemas in wrappers.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tokensieve::{CallFormat, ExtraProperties, SchemaOptions, TagOptions};
use tokensieve::{Tool, ToolChoice, ToolList, ToolsOptions};

use crate::arguments::text_bytes;
use crate::errors::{call_detached, from_failure};
use crate::language::Language;
use crate::limits;
use crate::options::{enumerated, schema_options, string};
use crate::vocabulary::Vocabulary;

type Any<'py> = Bound<'py, PyAny>;
type Options<'py> = Bound<'py, PyDict>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Tools>()?;
    module.add_class::<StructuralTag>()?;
    module.add_function(wrap_pyfunction!(find_schema, module)?)?;
    module.add_function(wrap_pyfunction!(list_tools, module)?)
}

#[pyfunction]
fn find_schema(text: &Any<'_>, options: &Options<'_>) -> PyResult<Option<String>> {
    let (source, options) = (string("a schema", text)?, schema_options(options)?);
    call_detached(text.py(), || tokensieve::find_schema(source, &options, &limits::current()))
}

type Listed = (Vec<(String, String, String)>, Option<String>, bool);

/// The name, schema and pointer of each tool; a request's choice; and whether it allows parallel calls.
#[pyfunction]
fn list_tools(text: &Any<'_>, options: &Options<'_>) -> PyResult<Listed> {
    let (source, options) = (string("a list of tools", text)?, schema_options(options)?);
    let list =
        call_detached(text.py(), || ToolList::from_json(source, &options, &limits::current()))?;
    let tools = list.tools.into_iter().map(|tool| (tool.name, tool.schema, tool.pointer));
    let choice = if let ToolChoice::Api(text) = list.choice { Some(text) } else { None };
    Ok((tools.collect(), choice, list.parallel))
}

/// The attributes of Python's `Tool`.
#[derive(FromPyObject)]
struct Given {
    name: String,
    schema: String,
    derived: bool,
    pointer: String,
    max_depth: Option<u32>,
    warnings: Vec<String>,
}

impl Given {
    /// The schema of a Python type says all that there is to say of its keys.
    fn into_tool(self, shared: &SchemaOptions) -> Tool {
        let Self { name, schema, derived, pointer, max_depth, warnings } = self;
        let extra_properties = match shared.extra_properties {
            ExtraProperties::IfStated => ExtraProperties::AsSpecified,
            other => other,
        };
        let options =
            derived.then(|| SchemaOptions { extra_properties, max_depth, ..shared.clone() });
        Tool { name, schema, options, pointer, warnings }
    }
}

/// A name, arguments and an id.
type Call = (String, String, Option<String>);

#[pyclass(frozen, module = "tokensieve._native")]
struct Tools(tokensieve::Tools);

#[pymethods]
impl Tools {
    #[new]
    fn new(
        tools: Vec<Given>,
        format: &Any<'_>,
        choice: String,
        parallel: bool,
        options: &Options<'_>,
    ) -> PyResult<Self> {
        let (py, schemas) = (format.py(), schema_options(options)?);
        let format = match format.extract::<Vec<String>>().as_deref() {
            Ok([begin, end]) => CallFormat::delimited(begin, end).map_err(from_failure)?,
            _ => enumerated(format)?,
        };
        let tools = tools.into_iter().map(|tool| tool.into_tool(&schemas)).collect();
        let list = ToolList { tools, choice: ToolChoice::Api(choice), parallel };
        let options = ToolsOptions { format, schemas, ..ToolsOptions::default() };
        call_detached(py, || tokensieve::Tools::new(list, &options, &limits::current())).map(Self)
    }

    fn language(&self) -> Language {
        Language(self.0.constraint().clone())
    }

    /// The allowed tools, the mode, the one tool to call, and whether calls may be parallel.
    fn settings(&self) -> (Vec<&str>, &str, Option<&str>, bool) {
        let ToolList { tools, choice, parallel } = self.0.list();
        let (mode, name) = match choice {
            ToolChoice::Auto => ("auto", None),
            ToolChoice::None => ("none", None),
            ToolChoice::Tool(name) => ("required", Some(name.as_str())),
            _ => ("required", None),
        };
        (tools.iter().map(|tool| tool.name.as_str()).collect(), mode, name, *parallel)
    }

    /// The calls in a reply, if it matches.
    fn parse(&self, reply: &Bound<'_, PyAny>) -> PyResult<Option<Vec<Call>>> {
        let Ok(text) = str::from_utf8(text_bytes(reply)?) else { return Ok(None) };
        let tools = self.0.with_limits(&limits::current());
        let calls = call_detached(reply.py(), || tools.parse(text))?;
        Ok(calls.map(|all| all.into_iter().map(|it| (it.name, it.arguments, it.id)).collect()))
    }
}

#[pyclass(frozen, module = "tokensieve._native")]
struct StructuralTag(tokensieve::StructuralTag);

#[pymethods]
impl StructuralTag {
    #[new]
    fn new(spec: &Any<'_>, lexer: Option<&Any<'_>>, options: &Options<'_>) -> PyResult<Self> {
        let (text, lexer) = (string("a structural tag", spec)?, lexer.map(enumerated).transpose()?);
        let options =
            TagOptions { schemas: schema_options(options)?, lexer: lexer.unwrap_or_default() };
        let read = || tokensieve::StructuralTag::new(text, &options, &limits::current());
        call_detached(spec.py(), read).map(Self)
    }

    fn has_token_ids(&self) -> bool {
        self.0.has_token_ids()
    }

    #[pyo3(signature = (vocab=None))]
    fn language(&self, py: Python<'_>, vocab: Option<&Vocabulary>) -> PyResult<Language> {
        let Some(vocab) = vocab else { return Ok(Language(self.0.constraint().clone())) };
        Language::read(py, |limits| self.0.for_vocabulary(&vocab.prepared, limits))
    }
}
