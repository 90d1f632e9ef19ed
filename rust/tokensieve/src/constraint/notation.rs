//! Languages from grammars in Lark's notation and in GBNF.

use tokensieve_cfg::Fault;
use tokensieve_grammar::{Blueprint, GrammarLanguage};
use tokensieve_notation::{Reading, excerpt, read_gbnf, read_lark};

use crate::constraint::{Constraint, Kind};
use crate::{Error, LarkOptions, Limits, Location};

impl Constraint {
    /// Returns the texts of a grammar in Lark's notation.
    ///
    /// ```
    /// use tokensieve::{Constraint, LarkOptions, Limits};
    ///
    /// let grammar = r#"start: "(" start* ")""#;
    /// let balanced = Constraint::lark(grammar, &LarkOptions::default(), &Limits::default())?;
    /// assert!(balanced.matches("(()())")? && !balanced.matches("(()")?);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn lark(text: &str, options: &LarkOptions, limits: &Limits) -> Result<Self, Error> {
        let imports = options.imports.iter().map(|(_, text)| text.len());
        Self::read(limits, text.len() + imports.sum::<usize>(), || {
            checked(read_lark(text, &options.reading()), text)
        })
    }

    /// Returns the texts of the rule `start`, usually `root`, in llama.cpp's notation.
    pub fn gbnf(text: &str, start: &str, limits: &Limits) -> Result<Self, Error> {
        Self::read(limits, text.len(), || checked(read_gbnf(text, start), text))
    }
}

fn checked(reading: Result<Reading, Fault>, text: &str) -> Result<Kind, Error> {
    let kind = reading.and_then(|Reading { grammar, mut warnings }| {
        let language = GrammarLanguage::new(Blueprint::grammar(&grammar)?);
        warnings.extend(language.check().map_err(tokensieve_grammar::Error::into_fault)?);
        Ok(Kind::Grammar(language.into(), warnings.into()))
    });
    kind.map_err(|Fault { reason, span, is_limit }| {
        let chars = |bytes| text.get(..bytes).unwrap_or(text).chars().count();
        let location = span.map(|span| Location::Excerpt {
            span: chars(span.start)..chars(span.end),
            shown: excerpt(text, span),
        });
        Error::Constraint { reason, location, is_limit }
    })
}
