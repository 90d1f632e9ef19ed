//! OpenAI's custom tools, whose input is one text. Models know only functions, so such a tool is a
//! function with one string argument.

use tokensieve_grammar::Blueprint;
use tokensieve_schema::JsonValue;

use super::{ArgumentStyle, Result};
use crate::constraint::wrappers::{json_object, json_string};
use crate::error::quoted;
use crate::{Constraint, Dialect, Error, LarkOptions, Limits};

/// The name of the argument.
const KEY: &str = "input";

/// The grammar of a custom tool's input, which is the string argument `input` of its calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ToolInput {
    /// `regex`, `lark` (in llguidance's dialect, as for OpenAI) or `gbnf`.
    pub syntax: String,
    /// The pattern or the grammar.
    pub definition: String,
}

impl ToolInput {
    /// That of a tool as either of OpenAI's APIs declares it, unless it takes any text.
    pub(super) fn declared(tool: JsonValue) -> Result<Option<Self>> {
        let Some(format) = tool.get("format").filter(|it| !it.is_null()) else { return Ok(None) };
        let grammar = format.get("grammar").unwrap_or(format);
        match (format.get_str("type"), grammar.get_str("syntax"), grammar.get_str("definition")) {
            (Some("text"), None, None) => Ok(None),
            (Some("grammar"), Some(syntax), Some(definition)) => {
                Ok(Some(Self { syntax: syntax.into(), definition: definition.into() }))
            }
            _ => Err(Error::at(
                format,
                r#"a format has the type "text", or "grammar" with a "syntax" and a "definition""#,
            )),
        }
    }

    /// The arguments of a call.
    pub(super) fn arguments(&self, style: &ArgumentStyle, limits: &Limits) -> Result<Blueprint> {
        let text = match &*self.syntax {
            "regex" => Constraint::regex(&self.definition, limits),
            "lark" => {
                let options =
                    LarkOptions { dialect: Dialect::Llguidance, ..LarkOptions::default() };
                Constraint::lark(&self.definition, &options, limits)
            }
            "gbnf" => Constraint::gbnf(&self.definition, "root", limits),
            other => Err(Error::refusal(format!(
                "syntax must be one of ('regex', 'lark', 'gbnf'), not {}",
                quoted(other)
            ))),
        };
        let text = text?.blueprint().without_captures();
        style.one_string(KEY, &text, || Ok(text.escaped()?))
    }
}

/// The schema that a prompt shows, which tells the model the grammar.
pub(super) fn schema(input: Option<&ToolInput>) -> String {
    let about = input.map(|ToolInput { syntax, definition }| {
        let kind = if syntax == "regex" { "regular expression" } else { "grammar" };
        ("description", json_string(&format!("Text that matches this {kind}:\n{definition}")))
    });
    let argument = json_object([("type", json_string("string"))].into_iter().chain(about));
    format!(
        r#"{{"type":"object","properties":{{"{KEY}":{argument}}},"required":["{KEY}"],"additionalProperties":false}}"#
    )
}
