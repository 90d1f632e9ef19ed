//! Constraints of every kind, before they meet a vocabulary.

use tokensieve_grammar::GrammarLanguage;
use tokensieve_json::{JsonLanguage, JsonOptions};
use tokensieve_regular::Regular;
use tokensieve_schema::{ReadOptions, Schema};

use crate::Error;

/// A set of texts.
pub struct Language(pub(crate) Kind);

pub(crate) enum Kind {
    Regular(Box<Regular>),
    Json(Box<JsonLanguage>),
    /// With its warnings.
    Grammar(Box<GrammarLanguage>, Vec<String>),
}

impl Language {
    /// Returns the texts that `pattern` matches from start to end.
    pub fn regex(pattern: &str) -> Result<Self, Error> {
        let regular = Regular::regex(pattern).map_err(|e| Error::compiling_regular(e, pattern))?;
        Ok(Self(Kind::Regular(Box::new(regular))))
    }

    /// Returns the language of just these texts.
    pub fn choice(options: &[&str]) -> Result<Self, Error> {
        let regular = Regular::choice(options).map_err(|e| Error::compiling_regular(e, ""))?;
        Ok(Self(Kind::Regular(Box::new(regular))))
    }

    /// Returns the JSON texts whose values are valid under `schema`.
    pub fn json(schema: &str, read: &ReadOptions, options: JsonOptions) -> Result<Self, Error> {
        let schema = Schema::read(schema, read).map_err(Error::reading_schema)?;
        Ok(Self(Kind::Json(Box::new(JsonLanguage::new(schema, options)))))
    }

    /// Returns whether the whole of `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        match &self.0 {
            Kind::Regular(regular) => regular.matches(text).map_err(Error::stepping),
            Kind::Json(json) => json.matches(text).map_err(Error::stepping),
            Kind::Grammar(grammar, _) => Ok(grammar.matches(text)?),
        }
    }

    /// Returns the parts of the source that have no effect.
    pub fn warnings(&self) -> &[String] {
        match &self.0 {
            Kind::Regular(_) => &[],
            Kind::Json(json) => json.warnings(),
            Kind::Grammar(_, warnings) => warnings,
        }
    }
}
