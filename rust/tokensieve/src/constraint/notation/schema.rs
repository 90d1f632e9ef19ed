//! The schema of a `%json`, with the options that llguidance reads from its key `x-guidance`.

use serde::Deserialize;
use tokensieve_json::JsonLanguage;
use tokensieve_regular::Regular;
use tokensieve_schema::JsonText;

use crate::{Error, SchemaOptions, Unsupported, Whitespace};

const KEY: &str = "x-guidance";
/// The letters that may follow a backslash in llguidance's strings, unless it is told otherwise.
const ESCAPES: &str = "nrbtf\\\"u";

/// The keys that bear on the texts here. `oneOf` is always exact, and any escape is valid.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Guidance {
    item_separator: Option<String>,
    key_separator: Option<String>,
    whitespace_flexible: Option<bool>,
    whitespace_pattern: Option<String>,
    json_allowed_escapes: Option<String>,
    lenient: bool,
}

pub(super) fn read(text: &str) -> Result<JsonLanguage, Error> {
    let given = JsonText::read(text)?;
    let options = match given.root().get(KEY) {
        Some(value) => {
            let guidance = serde_json::from_str(&value.to_string());
            let options = guidance.map_err(|error| error.to_string()).and_then(Guidance::options);
            options.map_err(|reason| Error::at(value, reason))?
        }
        None => SchemaOptions::default(),
    };
    options.language(given, false)
}

impl Guidance {
    /// The loosest way to write JSON of which every text obeys these.
    fn options(self) -> Result<SchemaOptions, String> {
        if self.json_allowed_escapes.is_some_and(|own| ESCAPES.chars().any(|c| !own.contains(c))) {
            return Err("`json_allowed_escapes` cannot be enforced".to_owned());
        }
        let is_flexible =
            self.whitespace_pattern.is_none() && self.whitespace_flexible != Some(false);
        let gap = self.whitespace_pattern.as_deref().unwrap_or(if is_flexible { " " } else { "" });
        let allows = |after: &str| {
            let separators = [(&self.item_separator, ","), (&self.key_separator, ":")];
            separators.into_iter().all(|(own, usual)| {
                let pattern = format!("(?:{})(?:{gap})?", own.as_deref().unwrap_or(usual));
                Regular::regex(&pattern).is_ok_and(|it| {
                    it.matches(format!("{usual}{after}").as_bytes()).unwrap_or(false)
                })
            })
        };
        let whitespace = match (allows(""), allows(" ")) {
            (true, _) if is_flexible => Whitespace::Flexible,
            (_, true) => Whitespace::Spaced,
            (true, false) => Whitespace::Compact,
            (false, false) => {
                return Err("the separators must allow `,` and `:`, or `, ` and `: `".to_owned());
            }
        };
        let unsupported = if self.lenient { Unsupported::Warn } else { Unsupported::Raise };
        Ok(SchemaOptions { whitespace, unsupported, ..SchemaOptions::default() })
    }
}
