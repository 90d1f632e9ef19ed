//! Constraints of every kind, before they meet a vocabulary.

use tokensieve_grammar::GrammarLanguage;
use tokensieve_json::{JsonLanguage, JsonOptions};
use tokensieve_limits::meter;
use tokensieve_regular::Regular;
use tokensieve_schema::{ReadOptions, Schema};

use crate::Error;

/// The operations of making any language, here and in the caller. They add up in a pool.
const CALL_WORK: usize = 500;

/// A set of texts.
pub struct Language {
    pub(crate) kind: Kind,
    /// The size of what it was read from, with which the limits on work grow.
    pub(crate) source_bytes: usize,
}

pub(crate) enum Kind {
    Regular(Box<Regular>),
    Json(Box<JsonLanguage>),
    /// With its warnings.
    Grammar(Box<GrammarLanguage>, Vec<String>),
}

impl Language {
    /// Returns the texts that `pattern` matches from start to end.
    pub fn regex(pattern: &str) -> Result<Self, Error> {
        Self::read(pattern.len(), || {
            let regular = Regular::regex(pattern);
            Ok(Kind::Regular(Box::new(regular.map_err(|e| Error::compiling_regular(e, pattern))?)))
        })
    }

    /// Returns the language of just these texts.
    pub fn choice(options: &[&str]) -> Result<Self, Error> {
        Self::read(options.iter().map(|option| option.len() + 1).sum(), || {
            let regular = Regular::choice(options).map_err(|e| Error::compiling_regular(e, ""))?;
            Ok(Kind::Regular(Box::new(regular)))
        })
    }

    /// Returns the JSON texts whose values are valid under `schema`.
    pub fn json(schema: &str, read: &ReadOptions, options: JsonOptions) -> Result<Self, Error> {
        let resources = read.resources.iter().map(|(_, text)| text.len());
        Self::read(schema.len() + resources.sum::<usize>(), || {
            let schema = Schema::read(schema, read).map_err(Error::reading_schema)?;
            Ok(Kind::Json(Box::new(JsonLanguage::new(schema, options))))
        })
    }

    /// Runs `reader` within the limit on compiling.
    pub(crate) fn read(
        source_bytes: usize,
        reader: impl FnOnce() -> Result<Kind, Error>,
    ) -> Result<Self, Error> {
        Self::made(source_bytes, || {
            meter::spend(source_bytes / 4);
            reader()
        })
    }

    /// Like [`Self::read`], for a source that may have been read already.
    pub(crate) fn made(
        source_bytes: usize,
        maker: impl FnOnce() -> Result<Kind, Error>,
    ) -> Result<Self, Error> {
        let kind = meter::compiling(source_bytes, || {
            meter::spend(CALL_WORK);
            maker()
        })??;
        // One source may yield many copies of a part, and they earn it no higher limits.
        let source_bytes = source_bytes.min(meter::pooled_bytes().unwrap_or(usize::MAX));
        Ok(Self { kind, source_bytes })
    }

    /// Returns whether the whole of `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        meter::stepping(self.source_bytes, || match &self.kind {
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
