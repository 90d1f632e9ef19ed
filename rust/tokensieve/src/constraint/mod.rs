//! Constraints of every kind, before they meet a vocabulary.

mod capture;
mod compose;
mod diagnose;
mod explanation;
pub(crate) mod formats;
mod keywords;
mod notation;
mod options;
mod quote;
pub mod sql;
pub(crate) mod wrappers;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

pub use capture::Capture;
pub use explanation::Explanation;
pub use keywords::{RegexEngine, regex_as_pattern, regex_of_format_1};
pub use options::*;
pub use quote::QuoteOptions;
#[doc(hidden)]
pub use tokensieve_automata::follow_unicode;
pub use tokensieve_cfg::{Token, TokenClass};
pub use tokensieve_grammar::FreeText;
use tokensieve_grammar::GrammarLanguage;
use tokensieve_json::JsonLanguage;
use tokensieve_limits::meter;
use tokensieve_regular::Regular;
use tokensieve_schema::JsonText;
use tokensieve_sql::SqlLanguage;
pub use wrappers::find_schema;

use crate::{Error, Limits};

/// The operations of making any language, here and in the caller. They add up in a pool.
const CALL_WORK: usize = 500;

/// A set of texts. It knows no tokens until it joins a vocabulary in an [`Index`](crate::Index).
///
/// It is immutable, threads may share it, and cloning is O(1). A source that cannot be enforced is
/// refused with its location and the reason, never weakened.
///
/// ```
/// use tokensieve::{Constraint, FreeText, Limits, SchemaOptions};
///
/// let limits = Limits::default();
/// let until = vec!["</think>".into()];
/// let thought = Constraint::text(FreeText { until, ..FreeText::default() }, &limits)?;
/// let answer = Constraint::json_schema(r#"{"enum": [1, 2]}"#, &SchemaOptions::default(), &limits)?;
/// let reply = Constraint::sequence(&[thought, answer], &limits)?;
///
/// assert!(reply.matches("It is even.</think>2")?);
/// assert!(!reply.matches("It is odd.</think>3")?);
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone)]
pub struct Constraint {
    pub(crate) kind: Kind,
    /// The distinct constraints that it was composed of.
    parts: Arc<[Constraint]>,
    /// The size of what it was read from, with which the limits on work grow.
    pub(crate) source_bytes: usize,
    limits: Limits,
    /// Takes the place of its own warnings and those of its parts.
    warnings: Option<Arc<[String]>>,
    unwrapped_schema: Option<Arc<str>>,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Regular(Arc<Regular>),
    Json(Arc<JsonLanguage>),
    Sql(Arc<SqlLanguage>),
    /// With the warnings that came of reading it.
    Grammar(Arc<GrammarLanguage>, Arc<[String]>),
}

impl Constraint {
    /// Returns the texts that `pattern` matches from start to end.
    ///
    /// The syntax is Python's, plus `\p{...}`. Back-references are refused.
    pub fn regex(pattern: &str, limits: &Limits) -> Result<Self, Error> {
        Self::read(limits, pattern.len(), || {
            let regular = Regular::regex(pattern);
            Ok(Kind::Regular(regular.map_err(|e| Error::compiling_regular(e, pattern))?.into()))
        })
    }

    /// Returns just these texts, each taken literally.
    pub fn choice(options: &[impl AsRef<str>], limits: &Limits) -> Result<Self, Error> {
        let options: Vec<_> = options.iter().map(AsRef::as_ref).collect();
        Self::read(limits, options.iter().map(|option| option.len() + 1).sum(), || {
            let regular = Regular::choice(&options).map_err(|e| Error::compiling_regular(e, ""))?;
            Ok(Kind::Regular(regular.into()))
        })
    }

    /// Returns the JSON texts whose values are valid under `schema`, which is JSON text.
    ///
    /// If that is an API's wrapper, such as OpenAI's `response_format` or a tool, the schema inside
    /// is read. A wrapper of no schema, or of several, is refused.
    ///
    /// ```
    /// use tokensieve::{Constraint, Limits, SchemaOptions};
    ///
    /// let options = SchemaOptions { whitespace: "compact".parse()?, ..SchemaOptions::default() };
    /// let pair = Constraint::json_schema(r#"{"maxItems": 2}"#, &options, &Limits::default())?;
    /// assert!(pair.matches("[1,2]")? && !pair.matches("[1, 2]")? && !pair.matches("[1,2,3]")?);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn json_schema(
        schema: &str,
        options: &SchemaOptions,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let mut unwrapped_schema = None;
        let constraint = Self::read(limits, schema.len() + options.resource_bytes(), || {
            let given = JsonText::read(schema)?;
            let inner = wrappers::unwrapped(given.root(), options.extra_properties)?;
            unwrapped_schema = inner.as_ref().map(|inner| inner.root().to_string().into());
            Ok(Kind::Json(options.language(inner.unwrap_or(given), false)?.into()))
        })?;
        Ok(Self { unwrapped_schema, ..constraint })
    }

    /// Returns the JSON text of its schema, if [`Self::json_schema`] took that out of a wrapper.
    pub fn unwrapped_schema(&self) -> Option<&str> {
        self.unwrapped_schema.as_deref()
    }

    /// Runs `reader` within the limit on compiling.
    pub(crate) fn read(
        limits: &Limits,
        source_bytes: usize,
        reader: impl FnOnce() -> Result<Kind, Error>,
    ) -> Result<Self, Error> {
        Self::made(limits, source_bytes, || {
            meter::charge(source_bytes / 4)?;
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
                meter::charge(CALL_WORK)?;
                maker()
            })
        })??;
        // One source may yield many copies of a part, and they earn it no higher limits.
        let source_bytes = source_bytes.min(meter::compiling_bytes().unwrap_or(usize::MAX));
        Ok(Self::leaf(kind, source_bytes, limits))
    }

    fn leaf(kind: Kind, source_bytes: usize, limits: &Limits) -> Self {
        let (parts, warnings, unwrapped_schema) = Default::default();
        Self { kind, parts, source_bytes, limits: *limits, warnings, unwrapped_schema }
    }

    /// Gives it just these warnings, which say where in a larger source each part stands.
    pub(crate) fn with_warnings(self, warnings: Vec<String>) -> Self {
        Self { warnings: Some(warnings.into()), ..self }
    }

    /// Returns the limits on the work of its methods, which at first are those it was read under.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Returns the same texts, with other limits on the work of its methods. It is not read again.
    pub fn with_limits(&self, limits: &Limits) -> Self {
        Self { limits: *limits, ..self.clone() }
    }

    /// Runs `work` within the limit on a step.
    pub(crate) fn stepping<T>(&self, work: impl FnOnce() -> T) -> T {
        self.limits.apply(|| meter::stepping(self.source_bytes, work))
    }

    /// Returns whether the whole of `text` is in the set. A special token is written as its name.
    pub fn matches(&self, text: impl AsRef<[u8]>) -> Result<bool, Error> {
        let text = text.as_ref();
        self.stepping(|| match &self.kind {
            Kind::Regular(regular) => regular.matches(text).map_err(Error::stepping),
            Kind::Json(json) => json.matches(text).map_err(Error::stepping),
            Kind::Sql(sql) => sql.matches(text).map_err(sql::too_hard),
            Kind::Grammar(grammar, _) => Ok(grammar.matches(text)?),
        })
    }

    /// Returns what is accepted but perhaps not meant, such as a misspelt keyword, in any part.
    pub fn warnings(&self) -> Vec<String> {
        let (mut pending, mut visited, mut found) = (vec![self], HashSet::new(), Vec::new());
        while let Some(part) = pending.pop() {
            if !visited.insert(part.identity()) {
                continue;
            } else if let Some(warnings) = &part.warnings {
                found.extend_from_slice(warnings);
                continue;
            }
            pending.extend(part.parts.iter().rev());
            match &part.kind {
                Kind::Regular(_) | Kind::Sql(_) => {}
                Kind::Json(json) => found.extend_from_slice(json.warnings()),
                Kind::Grammar(grammar, warnings) => {
                    found.extend_from_slice(warnings);
                    found.extend(self.limits.apply(|| grammar.keyword_warnings()));
                }
            }
        }
        let mut seen = HashSet::new();
        found.retain(|warning| seen.insert(warning.clone()));
        found
    }

    /// Returns what it has in common with its clones, and with no other constraint.
    fn identity(&self) -> *const () {
        match &self.kind {
            Kind::Regular(regular) => Arc::as_ptr(regular).cast(),
            Kind::Json(json) => Arc::as_ptr(json).cast(),
            Kind::Sql(sql) => Arc::as_ptr(sql).cast(),
            Kind::Grammar(grammar, _) => Arc::as_ptr(grammar).cast(),
        }
    }
}

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Constraint").finish_non_exhaustive()
    }
}
