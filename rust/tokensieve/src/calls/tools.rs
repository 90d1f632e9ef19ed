//! The constraint for a reply that calls tools, and the calls in such a reply.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use tokensieve_grammar::Blueprint;
use tokensieve_limits::{TOOLS, meter};

use super::arguments::JsonWriter;
use super::listing::NO_ARGUMENTS;
use super::reply::{CALL, ID, reply};
use super::{ArgumentStyle, CallFormat, Result, Tool, ToolChoice, ToolList, compiling};
use crate::error::quoted;
use crate::{Capture, Constraint, Error, Limits, SchemaOptions};

/// Captures a call's arguments. The index of the tool follows.
const ARGUMENTS: &str = "tool ";

/// How [`Tools`] may be called.
#[derive(Clone, Debug)]
pub struct ToolsOptions {
    /// How the model writes calls.
    pub format: CallFormat,
    /// Whether it must call a tool. With [`ToolChoice::Auto`], a request's own choice holds.
    pub choice: ToolChoice,
    /// Whether a reply may hold more than one call, as it may by default.
    pub parallel: bool,
    /// How the arguments' schemas are read. The default is [`SchemaOptions::as_meant`].
    pub schemas: SchemaOptions,
}

impl Default for ToolsOptions {
    fn default() -> Self {
        let (format, choice) = Default::default();
        Self { format, choice, parallel: true, schemas: SchemaOptions::as_meant() }
    }
}

/// A call that a model wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// The JSON text of the arguments, which are valid under the tool's schema.
    pub arguments: String,
    /// The call's id, where the format has one.
    pub id: Option<String>,
}

/// A model's whole reply, in which every call names one of the tools and has valid arguments.
///
/// ```
/// use tokensieve::{Limits, Tools, ToolsOptions};
///
/// let list = r#"[{"name": "weather", "parameters": {"properties": {"city": {"type": "string"}}}}]"#;
/// let options = ToolsOptions { format: "mistral".parse()?, ..ToolsOptions::default() };
/// let tools = Tools::from_json(list, &options, &Limits::default())?;
///
/// let calls = tools.parse(r#"Let me look.[TOOL_CALLS]weather[ARGS]{"city": "Oslo"}"#)?.unwrap();
/// assert_eq!((&*calls[0].name, &*calls[0].arguments), ("weather", r#"{"city": "Oslo"}"#));
/// assert!(!tools.constraint().matches(r#"[TOOL_CALLS]weather[ARGS]{"city": 7}"#)?);
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tools {
    constraint: Constraint,
    /// The same, with the captures that tell the calls.
    reader: Constraint,
    list: Arc<ToolList>,
    style: ArgumentStyle,
}

impl Tools {
    /// Reads the JSON text of a list of tools, as OpenAI, Anthropic, Gemini, Bedrock or MCP declare
    /// them. A listing or a request that holds them will do too.
    pub fn from_json(text: &str, options: &ToolsOptions, limits: &Limits) -> Result<Self> {
        Self::new(ToolList::from_json(text, &options.schemas, limits)?, options, limits)
    }

    /// Makes the constraint for `list`.
    pub fn new(list: ToolList, options: &ToolsOptions, limits: &Limits) -> Result<Self> {
        let written = |tool: &Tool| if tool.schema == NO_ARGUMENTS { 0 } else { tool.schema.len() };
        let sizes =
            list.tools.iter().map(|tool| r#"{"name":""},"#.len() + tool.name.len() + written(tool));
        let bytes = sizes.sum::<usize>() + options.schemas.resource_bytes();
        compiling(limits, bytes, || {
            TOOLS.check(list.tools.len())?;
            let schemas = schemas(&list.tools, &options.schemas, limits)?;
            let list = settled(list, options)?;
            let style = options.format.arguments.clone();
            let (mut callable, mut warnings) = (Vec::new(), Vec::new());
            for (at, tool) in list.tools.iter().enumerate() {
                match &list.choice {
                    ToolChoice::None => continue,
                    ToolChoice::Tool(name) if *name != tool.name => continue,
                    _ => meter::charge(256)?,
                }
                let (schema, label) =
                    (&schemas[&tool.name], format!("tool {}", quoted(&tool.name)));
                let own = tool.warnings.iter().cloned().chain(schema.warnings());
                warnings.extend(own.map(|text| format!("in {label}: {text}")));
                let reading = tool.options.as_ref().unwrap_or(&options.schemas);
                let arguments = style.blueprint(&tool.schema, schema, reading, &mut warnings);
                let arguments = arguments.map_err(|error| error.in_part(&label, &tool.pointer))?;
                callable.push((&*tool.name, arguments.capture(&format!("{ARGUMENTS}{at}"))));
            }
            let is_free = matches!(list.choice, ToolChoice::Auto | ToolChoice::None);
            let is_parallel = list.parallel && !matches!(list.choice, ToolChoice::Tool(_));
            let whole = reply(&options.format, &callable, is_free, is_parallel)?;
            let made = |whole: Blueprint| Constraint::made(limits, bytes, || Ok(whole.into()));
            let constraint = made(whole.without_captures())?.with_warnings(warnings);
            Ok(Self { constraint, reader: made(whole)?, list: list.into(), style })
        })
    }

    /// Returns the replies, for an [`Index`](crate::Index) or for a larger constraint.
    pub fn constraint(&self) -> &Constraint {
        &self.constraint
    }

    /// Returns the same tools, with other limits on the work of parsing. They are not read again.
    pub fn with_limits(&self, limits: &Limits) -> Self {
        let [constraint, reader] =
            [&self.constraint, &self.reader].map(|it| it.with_limits(limits));
        Self { constraint, reader, ..self.clone() }
    }

    /// Returns the tools that are allowed, and the choice in force, which is not an API's.
    pub fn list(&self) -> &ToolList {
        &self.list
    }

    /// Returns the calls in `reply`, or `None` if it does not match. A special token is written as
    /// its name.
    pub fn parse(&self, reply: &str) -> Result<Option<Vec<ToolCall>>> {
        let Some(captures) = self.reader.captures(reply)? else { return Ok(None) };
        let calls = captures.chunk_by(|_, next| &*next.name != CALL);
        calls.filter_map(|call| self.call(call, reply).transpose()).collect::<Result<_>>().map(Some)
    }

    fn call(&self, captures: &[Capture], reply: &str) -> Result<Option<ToolCall>> {
        let text = |capture: &Capture| reply[capture.span.clone()].to_owned();
        let index = |capture: &Capture| capture.name.strip_prefix(ARGUMENTS)?.parse::<usize>().ok();
        let Some((at, written)) = captures.iter().find_map(|it| Some((index(it)?, it))) else {
            return Ok(None);
        };
        let (mut writer, mut arguments) = (JsonWriter::new(&self.style), String::new());
        let (mut done, mut ends) = (written.span.start, vec![written.span.end]);
        let inner = captures.iter().skip_while(|it| index(it).is_none()).skip(1);
        let mut inner = inner.take_while(|it| it.depth > written.depth).peekable();
        while let Some(&end) = ends.last() {
            let next = inner.next_if(|it| it.depth == written.depth + ends.len());
            let until = next.map_or(end, |it| it.span.start);
            writer.text(&reply[std::mem::replace(&mut done, until)..until], &mut arguments);
            match next {
                Some(next) => {
                    writer.open(&next.name, &mut arguments);
                    ends.push(next.span.end);
                }
                None => {
                    writer.close(&mut arguments);
                    ends.pop();
                }
            }
        }
        writer.finish(&mut arguments);
        let id = captures.iter().find(|capture| &*capture.name == ID).map(text);
        Ok(Some(ToolCall { name: self.list.tools[at].name.clone(), arguments, id }))
    }
}

/// The schema of each tool, by its name. Equal schemas are read once.
fn schemas(
    tools: &[Tool],
    shared: &SchemaOptions,
    limits: &Limits,
) -> Result<HashMap<String, Constraint>> {
    let (mut known, mut by_name) = (HashMap::new(), HashMap::new());
    for (at, tool) in tools.iter().enumerate() {
        let located = |error: Error| error.in_part(&format!("tool {at}"), &tool.pointer);
        let options = tool.options.as_ref().unwrap_or(shared);
        let read = || Constraint::json_schema(&tool.schema, options, limits);
        let schema = known.entry((&tool.schema, &tool.options)).or_insert_with(read).clone();
        if by_name.insert(tool.name.clone(), schema.map_err(located)?).is_some() {
            let reason = format!("an earlier tool is also named {}", quoted(&tool.name));
            return Err(located(Error::refusal(reason)));
        }
    }
    Ok(by_name)
}

/// `list` with only the allowed tools, and the one choice that it and `options` come to.
fn settled(list: ToolList, options: &ToolsOptions) -> Result<ToolList> {
    let given = if options.choice == ToolChoice::Auto { &list.choice } else { &options.choice };
    let meaning = given.meaning();
    let mut tools: IndexMap<_, _> = list.tools.iter().map(|tool| (&tool.name, tool)).collect();
    if let Some(allowed) = &meaning.allowed {
        let kept = allowed.iter().map(|name| match tools.get(name) {
            Some(&tool) => Ok((name, tool)),
            None => Err(format!("the choice allows {}, which is none of the tools", quoted(name))),
        });
        tools = kept.collect::<Result<_, _>>().map_err(Error::refusal)?;
    }
    match &meaning.choice {
        ToolChoice::Required if tools.is_empty() => {
            return Err(Error::refusal("a call is required, but there are no tools"));
        }
        ToolChoice::Tool(name) if tools.contains_key(name) => {}
        ToolChoice::Tool(other) | ToolChoice::Api(other) => {
            let names = Vec::from_iter(tools.keys().take(6).map(|name| quoted(name))).join(", ");
            let (more, other) = (if tools.len() > 6 { ", ..." } else { "" }, quoted(other));
            return Err(Error::refusal(format!(
                "choice must be one of ('auto', 'required', 'none') or name one of \
                 [{names}{more}], not be {other}"
            )));
        }
        _ => {}
    }
    let parallel = list.parallel && options.parallel && meaning.is_parallel;
    Ok(ToolList { tools: tools.into_values().cloned().collect(), choice: meaning.choice, parallel })
}
