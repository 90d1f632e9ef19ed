//! Tools, structural tags and the schemas in wrappers.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tokensieve::{ChatFormat, Constraint, Delta, ExtraProperties, SchemaOptions, TagOptions};
use tokensieve::{Tool, ToolCall, ToolChoice, ToolInput, ToolList, ToolsOptions};

use crate::arguments::text_bytes;
use crate::errors::{call_detached, call_sized, from_failure};
use crate::language::Language;
use crate::limits;
use crate::options::{enumerated, formats, schema_options, string};
use crate::vocabulary::Vocabulary;

type Any<'py> = Bound<'py, PyAny>;
type Options<'py> = Bound<'py, PyDict>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Tools>()?;
    module.add_class::<ReplyReader>()?;
    module.add_class::<StructuralTag>()?;
    module.add_function(wrap_pyfunction!(named_format, module)?)?;
    module.add_function(wrap_pyfunction!(find_schema, module)?)?;
    module.add_function(wrap_pyfunction!(list_tools, module)?)
}

#[pyfunction]
fn find_schema(text: &Any<'_>, options: &Options<'_>) -> PyResult<Option<String>> {
    let (source, options) = (string("a schema", text)?, schema_options(options)?);
    call_detached(text.py(), || tokensieve::find_schema(source, &options, &limits::current()))
}

#[pyfunction]
fn named_format(name: &str) -> PyResult<String> {
    ChatFormat::json_of(name).map_err(from_failure)
}

/// The syntax and the definition of a custom tool's input.
type Input = Option<(String, String)>;
type Listed = (Vec<(String, String, String, String, Input)>, Option<String>, bool);

/// The name, schema, pointer, description and input of each tool; a request's choice; and whether it allows parallel calls.
#[pyfunction]
fn list_tools(text: &Any<'_>, options: &Options<'_>) -> PyResult<Listed> {
    let (source, options) = (string("a list of tools", text)?, schema_options(options)?);
    let list =
        call_detached(text.py(), || ToolList::from_json(source, &options, &limits::current()))?;
    let tools = list.tools.into_iter().map(|tool| {
        let input = tool.input.map(|input| (input.syntax, input.definition));
        (tool.name, tool.schema, tool.pointer, tool.description, input)
    });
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
    input: Input,
    /// Those of its type's annotations.
    #[pyo3(from_py_with = formats)]
    formats: Vec<(String, Constraint)>,
}

impl Given {
    /// The schema of a Python type says all that there is to say of its keys.
    fn into_tool(self, shared: &SchemaOptions) -> Tool {
        let Self { name, schema, derived, pointer, max_depth, warnings, input, mut formats } = self;
        formats.extend_from_slice(&shared.formats);
        let input = input.map(|(syntax, definition)| ToolInput { syntax, definition });
        let extra_properties = match shared.extra_properties {
            ExtraProperties::IfStated => ExtraProperties::AsSpecified,
            other => other,
        };
        let options = derived.then(|| SchemaOptions {
            extra_properties,
            max_depth,
            formats,
            ..shared.clone()
        });
        Tool { name, schema, input, options, pointer, warnings, ..Tool::default() }
    }
}

/// A name, arguments and an id.
type Call = (String, String, Option<String>);

fn call(call: ToolCall) -> Call {
    (call.name, call.arguments, call.id)
}

#[pyclass(frozen, module = "tokensieve._native")]
struct Tools(tokensieve::Tools);

#[pymethods]
impl Tools {
    /// A `format` is a name, a pair of markers, or the JSON text of its data alone in a tuple.
    #[new]
    fn new(
        tools: Vec<Given>,
        format: &Any<'_>,
        choice: String,
        parallel: bool,
        response: Option<&Language>,
        reasoning_tokens: Option<u32>,
        options: &Options<'_>,
    ) -> PyResult<Self> {
        let (py, schemas) = (format.py(), schema_options(options)?);
        let format = match format.extract::<Vec<String>>().as_deref() {
            Ok([data]) if data.starts_with('{') => {
                ChatFormat::from_json(data).map_err(from_failure)?
            }
            Ok([begin, end]) => ChatFormat::delimited(begin, end).map_err(from_failure)?,
            _ => enumerated(format)?,
        };
        let tools = tools.into_iter().map(|tool| tool.into_tool(&schemas)).collect();
        let list = ToolList { tools, choice: ToolChoice::Api(choice), parallel };
        let (response, choice) = (response.map(|it| it.0.clone()), ToolChoice::Auto);
        let options =
            ToolsOptions { format, choice, parallel, schemas, response, reasoning_tokens };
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

    /// The reasoning, the content and the calls of a reply, if it matches.
    fn read(&self, reply: &Any<'_>) -> PyResult<Option<(String, String, Vec<Call>)>> {
        let Ok(text) = str::from_utf8(text_bytes(reply)?) else { return Ok(None) };
        let tools = self.0.with_limits(&limits::current());
        let reply = call_detached(reply.py(), || tools.read(text))?;
        Ok(reply.map(|it| (it.reasoning, it.content, it.calls.into_iter().map(call).collect())))
    }

    fn reader(&self, py: Python<'_>) -> PyResult<ReplyReader> {
        let tools = self.0.with_limits(&limits::current());
        call_detached(py, || tools.reader()).map(|reader| ReplyReader(reader.into()))
    }
}

/// What a delta adds to, and its text. For a new call, that is the name, and its id follows.
type Added = (&'static str, String, Option<String>);

/// The lock only makes it `Sync`: Python lends it to one call at a time.
#[pyclass(module = "tokensieve._native")]
struct ReplyReader(Mutex<tokensieve::ReplyReader>);

#[pymethods]
impl ReplyReader {
    /// Reads more of a reply, or with `None` ends it. Gives `None` if it does not match.
    fn feed(&mut self, py: Python<'_>, text: Option<&Any<'_>>) -> PyResult<Option<Vec<Added>>> {
        let text = text.map(text_bytes).transpose()?.map(str::from_utf8);
        let Ok(text) = text.transpose() else { return Ok(None) };
        let reader = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let is_long = text.is_some_and(|text| text.len() > 256);
        let deltas = call_sized(py, is_long, || match text {
            Some(text) => reader.feed(text),
            None => reader.finish(),
        })?;
        let added = |delta| match delta {
            Delta::Reasoning(text) => vec![("reasoning_content", text, None)],
            Delta::Content(text) => vec![("content", text, None)],
            Delta::Call(it) => vec![("name", it.name, it.id), ("arguments", it.arguments, None)],
            Delta::Arguments(text) => vec![("arguments", text, None)],
        };
        Ok(deltas.map(|deltas| deltas.into_iter().flat_map(added).collect()))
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
