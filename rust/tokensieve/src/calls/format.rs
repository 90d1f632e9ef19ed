//! How a model writes reasoning, content and tool calls, as plain data.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::{ArgumentStyle, Result};
use crate::Error;
use crate::error::quoted;

static NAMED: LazyLock<HashMap<String, Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("formats.json")).unwrap_or_default());

/// How a model writes a reply. It gives both the constraint and the way to read the reply.
///
/// A reply is `opening`, then content or calls, then perhaps `ending`. The named formats are parsed
/// from `hermes` (or `qwen`, the default), `qwen_xml`, `llama3`, `mistral` and `harmony`. Any other
/// is read from JSON, which Python's `ChatFormat` works out from a chat template.
///
/// ```
/// use tokensieve::{ChatFormat, Limits, Tools, ToolsOptions};
///
/// let format = ChatFormat::from_json(
///     r#"{"spellings": [{
///         "trigger": "<call>",
///         "call": [{"slot": "name"}, "<sep>", {"slot": "arguments"}],
///         "close": ["</call>"]
///     }]}"#,
/// )?;
/// let options = ToolsOptions { format, ..ToolsOptions::default() };
/// let tools = Tools::from_json(r#"[{"name": "ping"}]"#, &options, &Limits::default())?;
/// assert_eq!(tools.read("Yes. <call>ping<sep>{}</call>")?.unwrap().calls[0].name, "ping");
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[serde(default = "ChatFormat::empty", deny_unknown_fields)]
#[non_exhaustive]
pub struct ChatFormat {
    /// What comes first: layout, and the reasoning with its markers.
    pub opening: Vec<FormatPart>,
    /// Stands before the first call, if no content does.
    pub before_calls: Vec<FormatPart>,
    /// The ways to write calls.
    pub spellings: Vec<Spelling>,
    /// How arguments are written.
    pub arguments: ArgumentStyle,
    /// What parts two spellings where there is no free text.
    pub between: Vec<FormatPart>,
    /// Follows the last call where there is no free text.
    pub after_calls: Vec<FormatPart>,
    /// Whether a reply may hold more than one call.
    pub parallel: bool,
    /// Where the model's own words stand.
    pub content: Content,
    /// The markers that neither content nor reasoning holds.
    pub reserved: Vec<String>,
    /// May come last. It is usually an end token, which decoded text leaves out.
    pub ending: Vec<FormatPart>,
}

/// One way to write calls: `trigger lead call (separator call)* close`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spelling {
    /// The marker that ends free text.
    pub trigger: String,
    /// Follows the trigger.
    pub lead: Vec<FormatPart>,
    /// One call. Among these parts are the name, perhaps twice, and the arguments.
    pub call: Vec<FormatPart>,
    /// Parts parallel calls, if one trigger may start several.
    pub separator: Option<Vec<FormatPart>>,
    /// Follows the last call.
    pub close: Vec<FormatPart>,
}

/// A part of a format. In JSON, a marker is a bare string.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FormatPart {
    /// Text that matches this regular expression.
    Pattern(String),
    /// The call's id, which matches this regular expression.
    Id(String),
    /// Nothing, or one of these sequences.
    Maybe(Vec<Vec<FormatPart>>),
    /// One of these sequences.
    Either(Vec<Vec<FormatPart>>),
    /// This sequence any number of times, or once at most if the reasoning is capped.
    Any(Vec<FormatPart>),
    /// What the model has to say.
    Slot(Slot),
    /// This text, in which each special token may stand for its spelling.
    #[serde(untagged)]
    Marker(String),
}

/// What the model fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    /// The tool's name.
    Name,
    /// The tool's name as a JSON string.
    QuotedName,
    /// The call's arguments.
    Arguments,
    /// Free text that is reasoning.
    Reasoning,
    /// Free text that is meant for the user.
    Content,
}

/// Where a reply holds the model's own words.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Content {
    /// Around the calls.
    Around {
        /// They hold no match of this regular expression. Without one, they hold no trigger.
        avoiding: Option<String>,
    },
    /// Between markers of their own.
    Messages {
        /// A reply without calls.
        answer: Vec<FormatPart>,
        /// What may stand before calls.
        preamble: Option<Vec<FormatPart>>,
    },
}

impl ChatFormat {
    /// Reads the JSON text of a format, whose keys are the names of the fields.
    pub fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(malformed)
    }

    /// Returns the JSON text of a named format.
    pub fn json_of(name: &str) -> Result<String> {
        let found = NAMED.get(if name == "qwen" { "hermes" } else { name });
        found.map(Value::to_string).ok_or_else(|| unknown(name))
    }

    /// Returns the format with `{"name": ..., "arguments": ...}` between two markers. If `begin`
    /// holds `{name}`, the name stands there, and only the arguments come between them.
    pub fn delimited(begin: &str, end: &str) -> Result<Self> {
        let marker = |text: &str| FormatPart::Marker(text.into());
        let (mut spelling, between) = Self::hermes();
        match begin.split_once("{name}") {
            None if !begin.is_empty() => {
                spelling.trigger = begin.into();
                spelling.close.pop();
            }
            Some((trigger, rest)) if !trigger.is_empty() => {
                let [name, arguments] = [Slot::Name, Slot::Arguments].map(FormatPart::Slot);
                let call = vec![name, marker(rest), arguments];
                spelling = Spelling { trigger: trigger.into(), call, ..Spelling::default() };
            }
            _ => return Err(unknown(begin)),
        }
        spelling.close.push(marker(end));
        Ok(Self { spellings: vec![spelling], between, ..Self::empty() })
    }

    /// Returns the same format with an optional `<think>` block first, unless it has reasoning.
    pub(super) fn with_reasoning(&self) -> Self {
        let mut format = self.clone();
        if !holds(&self.opening, &|part| *part == FormatPart::Slot(Slot::Reasoning)) {
            let markers = ["<think>", "</think>"].map(String::from);
            let [open, close] = markers.clone().map(FormatPart::Marker);
            let layout = FormatPart::Pattern("\n{0,2}".into());
            let block = vec![open, FormatPart::Slot(Slot::Reasoning), close, layout];
            format.opening.push(FormatPart::Maybe(vec![block]));
            format.reserved.extend(markers);
        }
        format
    }

    fn empty() -> Self {
        let (opening, before_calls, spellings, arguments, between, after_calls, reserved, ending) =
            Default::default();
        Self {
            opening,
            before_calls,
            spellings,
            arguments,
            between,
            after_calls,
            parallel: true,
            content: Content::Around { avoiding: None },
            reserved,
            ending,
        }
    }

    /// The usual spelling of the default format, and what stands between its calls.
    fn hermes() -> (Spelling, Vec<FormatPart>) {
        let Self { spellings, between, .. } = Self::default();
        (spellings.into_iter().next().unwrap_or_default(), between)
    }
}

impl Default for ChatFormat {
    fn default() -> Self {
        "hermes".parse().unwrap_or_else(|_| Self::empty())
    }
}

impl FromStr for ChatFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::from_json(&Self::json_of(name)?)
    }
}

/// Whether any of `parts`, at any depth, passes `test`.
pub(super) fn holds(parts: &[FormatPart], test: &dyn Fn(&FormatPart) -> bool) -> bool {
    parts.iter().any(|part| match part {
        FormatPart::Maybe(options) | FormatPart::Either(options) => {
            options.iter().any(|parts| holds(parts, test))
        }
        FormatPart::Any(parts) => holds(parts, test),
        _ => test(part),
    })
}

pub(super) fn malformed(reason: impl std::fmt::Display) -> Error {
    Error::refusal(format!("the chat format is malformed: {reason}"))
}

fn unknown(format: &str) -> Error {
    Error::refusal(format!(
        "format must be a ChatFormat, one of ('hermes', 'qwen', 'qwen_xml', 'llama3', 'mistral', \
         'harmony'), or a pair (begin, end) whose first string starts with some fixed text, not {}",
        quoted(format)
    ))
}
