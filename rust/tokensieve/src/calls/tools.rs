//! The constraint for a reply that calls tools.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use tokensieve_grammar::Blueprint;
use tokensieve_limits::{TOOLS, meter};

use super::listing::NO_ARGUMENTS;
use super::reply::{ARGUMENTS, Replies};
use super::schemas::tool_schema;
use super::{ArgumentStyle, ChatFormat, Reply, ReplyReader, Result};
use super::{Tool, ToolChoice, ToolList, compiling};
use crate::error::quoted;
use crate::{Constraint, Error, Limits, PropertyOrder, SchemaOptions};

/// How [`Tools`] may be called.
#[derive(Clone, Debug)]
pub struct ToolsOptions {
    /// How the model writes its replies.
    pub format: ChatFormat,
    /// Whether it must call a tool. With [`ToolChoice::Auto`], a request's own choice holds.
    pub choice: ToolChoice,
    /// Whether a reply may hold more than one call, as it may by default.
    pub parallel: bool,
    /// How the arguments' schemas are read. The default is [`SchemaOptions::as_meant`], in any order.
    pub schemas: SchemaOptions,
    /// What the content must be, in a reply that calls no tool. A reply that does then has none.
    pub response: Option<Constraint>,
    /// After this many tokens of reasoning, its block closes. A format that knows no reasoning is
    /// given an optional `<think>` block.
    pub reasoning_tokens: Option<u32>,
}

impl Default for ToolsOptions {
    fn default() -> Self {
        let (format, choice, response, reasoning_tokens) = Default::default();
        let schemas =
            SchemaOptions { property_order: PropertyOrder::Any, ..SchemaOptions::as_meant() };
        Self { format, choice, parallel: true, schemas, response, reasoning_tokens }
    }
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
/// let reply = tools.read(r#"Let me look.[TOOL_CALLS]weather[ARGS]{"city": "Oslo"}"#)?.unwrap();
/// assert_eq!((&*reply.content, &*reply.calls[0].name), ("Let me look.", "weather"));
/// assert_eq!(reply.calls[0].arguments, r#"{"city": "Oslo"}"#);
/// assert!(!tools.constraint().matches(r#"[TOOL_CALLS]weather[ARGS]{"city": 7}"#)?);
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tools {
    constraint: Constraint,
    /// The same, with the captures that tell its parts.
    reader: Constraint,
    list: Arc<ToolList>,
    style: Arc<ArgumentStyle>,
}

impl Tools {
    /// Reads the JSON text of a list of tools, as OpenAI, Anthropic, Gemini, Bedrock or MCP declare
    /// them. A listing or a request that holds them will do too.
    pub fn from_json(text: &str, options: &ToolsOptions, limits: &Limits) -> Result<Self> {
        Self::new(ToolList::from_json(text, &options.schemas, limits)?, options, limits)
    }

    /// Makes the constraint for `list`.
    pub fn new(list: ToolList, options: &ToolsOptions, limits: &Limits) -> Result<Self> {
        let shared = options.schemas.resource_bytes();
        let written = |tool: &Tool| {
            let own = tool.options.as_ref().map_or(0, SchemaOptions::resource_bytes);
            own.saturating_sub(shared)
                + if tool.schema == NO_ARGUMENTS { 0 } else { tool.schema.len() }
        };
        let sizes =
            list.tools.iter().map(|tool| r#"{"name":""},"#.len() + tool.name.len() + written(tool));
        let response = options.response.as_ref();
        let bytes = sizes.sum::<usize>() + shared + response.map_or(0, |it| it.source_bytes);
        compiling(limits, bytes, || {
            TOOLS.check(list.tools.len())?;
            let schemas = schemas(&list.tools, &options.schemas, limits)?;
            let list = settled(list, options)?;
            let style = &options.format.arguments;
            let (mut callable, mut warnings) = (Vec::new(), Vec::new());
            for (at, tool) in list.tools.iter().enumerate() {
                match &list.choice {
                    ToolChoice::None => continue,
                    ToolChoice::Tool(name) if *name != tool.name => continue,
                    _ => meter::charge(256)?,
                }
                let (schema, label) =
                    (&schemas[&tool.name], format!("tool {}", quoted(&tool.name)));
                let mut own = [tool.warnings.clone(), schema.warnings()].concat();
                let reading = tool.options.as_ref().unwrap_or(&options.schemas);
                let arguments = match &tool.input {
                    Some(input) => input.arguments(style, limits),
                    None => style.blueprint(&tool.schema, schema, reading, &mut own),
                };
                warnings.extend(own.iter().map(|text| format!("in {label}: {text}")));
                let arguments = arguments.map_err(|error| error.in_part(&label, &tool.pointer))?;
                callable.push((&*tool.name, arguments.capture(&format!("{ARGUMENTS}{at}"))));
            }
            let with_reasoning = options.reasoning_tokens.map(|_| options.format.with_reasoning());
            let replies = Replies {
                format: with_reasoning.as_ref().unwrap_or(&options.format),
                tools: &callable,
                is_free: matches!(list.choice, ToolChoice::Auto | ToolChoice::None),
                is_parallel: list.parallel && !matches!(list.choice, ToolChoice::Tool(_)),
                response: response.map(Constraint::blueprint),
                reasoning_tokens: options.reasoning_tokens,
            };
            let whole = replies.blueprint()?;
            let own = response.into_iter().flat_map(Constraint::warnings);
            warnings.extend(own.map(|text| format!("in the response: {text}")));
            let made = |whole: Blueprint| Constraint::made(limits, bytes, || Ok(whole.into()));
            let constraint = made(whole.without_captures())?.with_warnings(warnings);
            let (list, style) = (list.into(), style.clone().into());
            Ok(Self { constraint, reader: made(whole)?, list, style })
        })
    }

    /// Returns the replies, for an [`Index`](crate::Index) or for a larger constraint.
    pub fn constraint(&self) -> &Constraint {
        &self.constraint
    }

    /// Returns the same tools, with other limits on the work of reading. They are not read again.
    pub fn with_limits(&self, limits: &Limits) -> Self {
        let [constraint, reader] =
            [&self.constraint, &self.reader].map(|it| it.with_limits(limits));
        Self { constraint, reader, ..self.clone() }
    }

    /// Returns the tools that are allowed, and the choice in force, which is not an API's.
    pub fn list(&self) -> &ToolList {
        &self.list
    }

    /// Returns the parts of a reply, or `None` if `text` does not match. A special token is written
    /// as its name.
    pub fn read(&self, text: &str) -> Result<Option<Reply>> {
        let (mut reader, mut reply) = (self.reader()?, Reply::default());
        let deltas = reader.feed(text)?.zip(reader.finish()?);
        let Some((most, rest)) = deltas else { return Ok(None) };
        reply.extend(most.into_iter().chain(rest));
        Ok(Some(reply))
    }

    /// Starts to read a reply that comes in pieces. Its deltas add up to what [`Self::read`] gives.
    pub fn reader(&self) -> Result<ReplyReader> {
        ReplyReader::new(&self.reader, self.list.clone(), self.style.clone())
    }
}

/// The schema of each tool, by its name.
fn schemas(
    tools: &[Tool],
    shared: &SchemaOptions,
    limits: &Limits,
) -> Result<HashMap<String, Constraint>> {
    let mut by_name = HashMap::new();
    for (at, tool) in tools.iter().enumerate() {
        let located = |error: Error| error.in_part(&format!("tool {at}"), &tool.pointer);
        let options = tool.options.as_ref().unwrap_or(shared);
        let schema = tool_schema(&tool.schema, options, limits);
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
    let parallel =
        list.parallel && options.parallel && options.format.parallel && meaning.is_parallel;
    Ok(ToolList { tools: tools.into_values().cloned().collect(), choice: meaning.choice, parallel })
}
