//! How each family of models writes tool calls, as plain data.

use std::str::FromStr;

use super::{ArgumentStyle, Result};
use crate::error::quoted;
use crate::{Error, FreeText};

/// How a model writes a reply. It gives both the constraint and the way to read the calls.
///
/// The named formats are parsed from `hermes` (or `qwen`, the default), `qwen_xml`, `llama3`,
/// `mistral` and `harmony`. Any other is written out:
///
/// ```
/// use tokensieve::{CallFormat, Limits, Spelling, Tools, ToolsOptions};
///
/// let call = Spelling {
///     trigger: "<call>".into(),
///     after_name: vec!["<sep>".into()],
///     close: vec!["</call>".into()],
///     ..Spelling::default()
/// };
/// let options = ToolsOptions { format: CallFormat::new(vec![call]), ..ToolsOptions::default() };
/// let tools = Tools::from_json(r#"[{"name": "ping"}]"#, &options, &Limits::default())?;
/// assert_eq!(tools.parse("Yes. <call>ping<sep>{}</call>")?.unwrap()[0].name, "ping");
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallFormat {
    /// The ways to write calls.
    pub spellings: Vec<Spelling>,
    /// How arguments are written, unless as JSON.
    pub arguments: ArgumentStyle,
    /// What parts two spellings where there is no free text.
    pub between: Vec<FormatPart>,
    /// May follow the last call. It is usually an end token, which decoded text leaves out.
    pub ending: String,
    /// A message that may come first, any number of times.
    pub reasoning: Option<Vec<FormatPart>>,
    /// Where the model's own words stand.
    pub content: Content,
}

/// One way to write calls: `trigger lead call (separator call)* close`, where a call is
/// `before_name NAME after_name ARGUMENTS after_arguments`.
#[derive(Clone, Debug, Default)]
pub struct Spelling {
    /// The marker that ends free text.
    pub trigger: String,
    /// Follows the trigger.
    pub lead: Vec<FormatPart>,
    /// Starts each call.
    pub before_name: Vec<FormatPart>,
    /// Whether the name is a JSON string.
    pub is_name_quoted: bool,
    /// Stands between the name and the arguments.
    pub after_name: Vec<FormatPart>,
    /// Ends each call.
    pub after_arguments: Vec<FormatPart>,
    /// Parts parallel calls, if one trigger may start several.
    pub separator: Option<Vec<FormatPart>>,
    /// Follows the last call.
    pub close: Vec<FormatPart>,
}

/// A part of a format. A `&str` converts into a marker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FormatPart {
    /// This text, in which each special token may stand for its spelling.
    Marker(String),
    /// Text that matches this regular expression.
    Pattern(String),
    /// The call's id, which matches this regular expression.
    Id(String),
    /// Free text.
    Text(FreeText),
    /// Nothing, or one of these sequences.
    Maybe(Vec<Vec<FormatPart>>),
}

/// Where a reply holds the model's own words.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Content {
    /// Around the calls. They hold no trigger.
    AroundCalls,
    /// Around the calls. They hold no match of this regular expression, but may hold a trigger.
    Avoiding(String),
    /// In this message, which takes the place of calls.
    Message(Vec<FormatPart>),
}

impl From<&str> for FormatPart {
    fn from(text: &str) -> Self {
        Self::Marker(text.into())
    }
}

macro_rules! pieces {
    ($($piece:expr),*) => { vec![$(FormatPart::from($piece)),*] };
}

impl CallFormat {
    /// Returns the format of these calls, with JSON arguments and free text around them.
    pub fn new(spellings: Vec<Spelling>) -> Self {
        let (between, content) = (vec![pattern("\n{0,2}")], Content::AroundCalls);
        Self {
            spellings,
            arguments: ArgumentStyle::Json,
            between,
            ending: String::new(),
            reasoning: None,
            content,
        }
    }

    /// Returns the format with `{"name": ..., "arguments": ...}` between two markers. If `begin`
    /// holds `{name}`, the name stands there, and only the arguments come between them.
    pub fn delimited(begin: &str, end: &str) -> Result<Self> {
        let spelling = match begin.split_once("{name}") {
            None if !begin.is_empty() => json_between(begin, end),
            Some((trigger, rest)) if !trigger.is_empty() => named(trigger, pieces![rest], end),
            _ => return Err(unknown(begin)),
        };
        Ok(Self::new(vec![spelling]))
    }
}

impl Default for CallFormat {
    fn default() -> Self {
        Self::new(vec![json_between("<tool_call>", "</tool_call>")])
    }
}

impl FromStr for CallFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let json = pieces![space(), "<|constrain|>json"];
        Ok(match name {
            "hermes" | "qwen" => Self::default(),
            "qwen_xml" => qwen_xml(),
            "llama3" => llama3(),
            "mistral" => mistral(),
            "harmony" => harmony(FormatPart::Maybe(vec![pieces![" json"], json])),
            // What "harmony" meant in stored format 1: `json` may follow the name directly.
            "harmony_unspaced" => harmony(FormatPart::Maybe(vec![pieces![space(), "json"], json])),
            _ => return Err(unknown(name)),
        })
    }
}

fn unknown(format: &str) -> Error {
    Error::refusal(format!(
        "format must be one of ('hermes', 'qwen', 'qwen_xml', 'llama3', 'mistral', 'harmony'), or \
         a pair (begin, end) whose first string starts with some fixed text, not {}",
        quoted(format)
    ))
}

fn pattern(source: &str) -> FormatPart {
    FormatPart::Pattern(source.into())
}

fn space() -> FormatPart {
    pattern(" ?")
}

fn line() -> FormatPart {
    pattern("\n?")
}

fn maybe(pieces: Vec<FormatPart>) -> FormatPart {
    FormatPart::Maybe(vec![pieces])
}

/// A call whose bare name follows the trigger.
fn named(trigger: &str, after_name: Vec<FormatPart>, end: &str) -> Spelling {
    Spelling { trigger: trigger.into(), after_name, close: pieces![end], ..Spelling::default() }
}

fn json_between(begin: &str, end: &str) -> Spelling {
    Spelling {
        trigger: begin.into(),
        lead: pieces![line()],
        before_name: pieces!["{", r#""name":"#, space()],
        is_name_quoted: true,
        after_name: pieces![",", space(), r#""arguments":"#, space()],
        after_arguments: pieces!["}"],
        separator: None,
        close: pieces![line(), end],
    }
}

fn qwen_xml() -> CallFormat {
    let call = Spelling {
        before_name: pieces!["<function="],
        is_name_quoted: false,
        after_name: pieces![">", line()],
        after_arguments: pieces!["</function>"],
        ..json_between("<tool_call>", "</tool_call>")
    };
    CallFormat {
        arguments: ArgumentStyle::named("qwen3_coder").unwrap_or_default(),
        ..CallFormat::new(vec![call])
    }
}

fn llama3() -> CallFormat {
    let gap = || pattern(r"\n[ \t]{0,8}| ?");
    let kind = maybe(pieces![r#""type":"#, space(), r#""function","#, gap()]);
    let bare = Spelling {
        trigger: "{".into(),
        before_name: pieces![gap(), kind, r#""name":"#, space()],
        is_name_quoted: true,
        after_name: pieces![",", gap(), r#""parameters":"#, space()],
        after_arguments: pieces![gap(), "}"],
        ..Spelling::default()
    };
    let tagged = Spelling { trigger: "<|python_tag|>".into(), lead: pieces!["{"], ..bare.clone() };
    let opening = r#"\{\s*"(?:(?:name|parameters)"\s*:|type"\s*:\s*"function")"#;
    CallFormat {
        between: pieces![pattern("; ?|\n{0,2}")],
        ending: "<|eom_id|>".into(),
        content: Content::Avoiding(format!(r"<\|python_tag\|>|<function=|{opening}")),
        ..CallFormat::new(vec![tagged, bare, named("<function=", pieces![">"], "</function>")])
    }
}

fn mistral() -> CallFormat {
    let id = || FormatPart::Id("[0-9A-Za-z]{9}".into());
    let id_member = pieces![",", space(), r#""id":"#, space(), "\"", id(), "\""];
    let array = Spelling {
        lead: pieces![space(), "["],
        after_arguments: pieces![maybe(id_member), "}"],
        separator: Some(pieces![",", space()]),
        close: pieces!["]"],
        ..json_between("[TOOL_CALLS]", "")
    };
    let bare = named("[TOOL_CALLS]", pieces![maybe(pieces!["[CALL_ID]", id()]), "[ARGS]"], "");
    CallFormat { between: Vec::new(), ..CallFormat::new(vec![array, bare]) }
}

fn harmony(content_type: FormatPart) -> CallFormat {
    let markers = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>"];
    let text = |until: Vec<String>| {
        FormatPart::Text(FreeText {
            until,
            excluding: markers.map(Into::into).into(),
            max_tokens: None,
        })
    };
    let (channel, aside) = (pattern("analysis|commentary"), text(vec!["<|end|>".into()]));
    let end = FormatPart::Maybe(vec![pieces!["<|return|>"], pieces!["<|end|>"]]);
    let body = pieces![content_type, "<|message|>"];
    let channel_last = [pieces!["<|channel|>commentary"], body.clone()].concat();
    CallFormat {
        between: pieces!["<|call|><|start|>assistant"],
        ending: "<|call|>".into(),
        reasoning: Some(pieces![
            "<|channel|>",
            channel,
            "<|message|>",
            aside,
            "<|start|>assistant"
        ]),
        content: Content::Message(pieces!["<|channel|>final<|message|>", text(vec![]), end]),
        ..CallFormat::new(vec![
            named("<|channel|>commentary to=functions.", body, ""),
            named(" to=functions.", channel_last, ""),
        ])
    }
}
