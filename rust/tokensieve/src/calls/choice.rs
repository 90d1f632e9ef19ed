//! Which calls a reply may or must make, as each API says it.

use tokensieve_schema::{JsonText, JsonValue};

use crate::constraint::wrappers::is_keyed;

/// Whether a reply calls tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum ToolChoice {
    /// Free text, with calls anywhere in it.
    #[default]
    Auto,
    /// One or more calls, and no free text.
    Required,
    /// Free text, without calls.
    None,
    /// Exactly one call of the tool with this name.
    Tool(String),
    /// The JSON text of OpenAI's, Anthropic's, Gemini's or Bedrock's tool choice. It may also list
    /// the allowed tools, or forbid parallel calls.
    Api(String),
}

/// All that a choice says.
pub(super) struct Meaning {
    /// It is still [`ToolChoice::Api`] if that was not understood.
    pub choice: ToolChoice,
    pub is_parallel: bool,
    /// The only tools that may be called, if it lists some.
    pub allowed: Option<Vec<String>>,
}

impl ToolChoice {
    pub(super) fn meaning(&self) -> Meaning {
        let json = if let Self::Api(text) = self { JsonText::read(text).ok() } else { None };
        json.and_then(|json| meaning(json.root())).unwrap_or_else(|| self.clone().alone())
    }

    fn alone(self) -> Meaning {
        Meaning { choice: self, is_parallel: true, allowed: None }
    }
}

fn meaning(choice: JsonValue) -> Option<Meaning> {
    if let Some(name) = choice.as_str() {
        let mode = mode(name).filter(|_| ["auto", "required", "none"].contains(&name));
        return Some(mode.unwrap_or_else(|| ToolChoice::Tool(name.into())).alone());
    }
    let choice = field(choice, "functioncallingconfig").unwrap_or(choice);
    let is_parallel = field(choice, SERIAL).is_none_or(|flag| flag.as_bool() == Some(false));
    if let Some(name) = chosen_name(choice) {
        return Some(Meaning { is_parallel, ..ToolChoice::Tool(name.into()).alone() });
    }
    let listing = field(choice, "allowedtools").unwrap_or(choice);
    let names = field(listing, "allowedfunctionnames");
    let mut rest = choice.children().filter(|&it| !it.is_null() && !is_keyed(it, SERIAL));
    let (word, allowed) = match (field(listing, "tools").or(names), rest.next()?, rest.next()) {
        (Some(list), ..) if list.is_array() => {
            let is_everything = names.is_some_and(|names| names.children().len() == 0);
            (field(listing, "mode")?.as_str()?, (!is_everything).then_some(list))
        }
        (None, only, None) if is_keyed(only, "type mode") => (only.as_str()?, None),
        (None, only, None) if is_keyed(only, "auto any") => (only.key(), None),
        _ => return None,
    };
    let name = |tool: JsonValue| {
        tool.as_str().or(chosen_name(tool)).map_or_else(|| tool.to_string(), String::from)
    };
    let allowed = allowed.map(|list| list.children().map(name).collect());
    Some(Meaning { choice: mode(word)?, is_parallel, allowed })
}

const SERIAL: &str = "disableparalleltooluse";

fn mode(word: &str) -> Option<ToolChoice> {
    match &*word.to_ascii_lowercase() {
        "auto" | "validated" => Some(ToolChoice::Auto),
        "required" | "any" => Some(ToolChoice::Required),
        "none" => Some(ToolChoice::None),
        _ => None,
    }
}

fn chosen_name(choice: JsonValue<'_>) -> Option<&str> {
    let named =
        field(choice, "name").or_else(|| field(field(choice, "function tool custom")?, "name"));
    named?.as_str()
}

/// The first member that has one of `keys`, and is not null.
fn field<'a>(object: JsonValue<'a>, keys: &str) -> Option<JsonValue<'a>> {
    object.children().find(|&member| is_keyed(member, keys) && !member.is_null())
}
