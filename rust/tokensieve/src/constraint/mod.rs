//! Constraints of every kind, before they meet a vocabulary.

mod compose;
mod diagnose;
mod keywords;
mod notation;

pub use keywords::{format_as_regex, pattern_as_regex, regex_of_format_1};
pub use tokensieve_automata::follow_unicode;
pub use tokensieve_cfg::{Lexer, Token};
pub use tokensieve_grammar::FreeText;
use tokensieve_grammar::GrammarLanguage;
use tokensieve_json::JsonLanguage;
pub use tokensieve_json::{JsonOptions, Rejection, Whitespace};
use tokensieve_limits::meter;
pub use tokensieve_notation::LarkOptions;
use tokensieve_regular::Regular;
pub use tokensieve_schema::ReadOptions;
use tokensieve_schema::Schema;

use crate::{Error, Limits};

/// The operations of making any language, here and in the caller. They add up in a pool.
const CALL_WORK: usize = 500;

/// A set of texts.
pub struct Constraint {
    pub(crate) kind: Kind,
    /// The size of what it was read from, with which the limits on work grow.
    pub(crate) source_bytes: usize,
    /// What it was read under. They also bound the questions that it answers.
    limits: Limits,
}

pub(crate) enum Kind {
    Regular(Box<Regular>),
    Json(Box<JsonLanguage>),
    /// With its warnings.
    Grammar(Box<GrammarLanguage>, Vec<String>),
}

impl Constraint {
    /// Returns the texts that `pattern` matches from start to end.
    pub fn regex(pattern: &str, limits: &Limits) -> Result<Self, Error> {
        Self::read(limits, pattern.len(), || {
            let regular = Regular::regex(pattern);
            Ok(Kind::Regular(Box::new(regular.map_err(|e| Error::compiling_regular(e, pattern))?)))
        })
    }

    /// Returns the language of just these texts.
    pub fn choice(options: &[&str], limits: &Limits) -> Result<Self, Error> {
        Self::read(limits, options.iter().map(|option| option.len() + 1).sum(), || {
            let regular = Regular::choice(options).map_err(|e| Error::compiling_regular(e, ""))?;
            Ok(Kind::Regular(Box::new(regular)))
        })
    }

    /// Returns the JSON texts whose values are valid under `schema`.
    pub fn json(
        schema: &str,
        read: &ReadOptions,
        options: JsonOptions,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let resources = read.resources.iter().map(|(_, text)| text.len());
        Self::read(limits, schema.len() + resources.sum::<usize>(), || {
            let schema = Schema::read(schema, read).map_err(Error::reading_schema)?;
            Ok(Kind::Json(Box::new(JsonLanguage::new(schema, options))))
        })
    }

    /// Runs `reader` within the limit on compiling.
    pub(crate) fn read(
        limits: &Limits,
        source_bytes: usize,
        reader: impl FnOnce() -> Result<Kind, Error>,
    ) -> Result<Self, Error> {
        Self::made(limits, source_bytes, || {
            meter::spend(source_bytes / 4);
            reader()
        })
    }

    /// Like [`Self::read`], for a source that may have been read already.
    pub(crate) fn made(
        limits: &Limits,
        source_bytes: usize,
        maker: impl FnOnce() -> Result<Kind, Error>,
    ) -> Result<Self, Error> {
        let kind = limits.apply(|| {
            meter::compiling(source_bytes, || {
                meter::spend(CALL_WORK);
                maker()
            })
        })??;
        // One source may yield many copies of a part, and they earn it no higher limits.
        let source_bytes = source_bytes.min(meter::pooled_bytes().unwrap_or(usize::MAX));
        Ok(Self { kind, source_bytes, limits: *limits })
    }

    /// Runs `work` within the limit on a step.
    fn stepping<T>(&self, work: impl FnOnce() -> T) -> T {
        self.limits.apply(|| meter::stepping(self.source_bytes, work))
    }

    /// Returns whether the whole of `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        self.stepping(|| match &self.kind {
            Kind::Regular(regular) => regular.matches(text).map_err(Error::stepping),
            Kind::Json(json) => json.matches(text).map_err(Error::stepping),
            Kind::Grammar(grammar, _) => Ok(grammar.matches(text)?),
        })
    }

    /// Returns the parts of the source that have no effect.
    pub fn warnings(&self) -> &[String] {
        match &self.kind {
            Kind::Regular(_) => &[],
            Kind::Json(json) => json.warnings(),
            Kind::Grammar(_, warnings) => warnings,
        }
    }
}
