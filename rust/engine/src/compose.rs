//! Languages from grammars, and from other languages.

use tokensieve_cfg::{Fault, Grammar, Token};
use tokensieve_grammar::{Blueprint, FreeText, GrammarLanguage};

use crate::language::Kind;
use crate::{Error, Language};

impl Language {
    /// Returns the texts of `grammar`. Its own warnings follow those given.
    pub fn grammar(grammar: &Grammar, mut warnings: Vec<String>) -> Result<Self, Fault> {
        let language = GrammarLanguage::new(Blueprint::grammar(grammar)?);
        warnings.extend(language.check().map_err(tokensieve_grammar::Error::into_fault)?);
        Ok(Self(Kind::Grammar(Box::new(language), warnings)))
    }

    /// Returns the language of `text`, in which each special token may stand for its spelling.
    pub fn delimiter(text: &str) -> Self {
        Self::composed(Blueprint::delimiter(text), &[])
    }

    /// Returns free text.
    pub fn text(text: FreeText) -> Result<Self, Error> {
        Ok(Self::composed(Blueprint::text(text)?, &[]))
    }

    /// Returns the language of one special token.
    pub fn token(token: Token) -> Self {
        Self::composed(Blueprint::token(token), &[])
    }

    /// Returns a text of each of `parts` in turn.
    pub fn sequence(parts: &[&Self]) -> Result<Self, Error> {
        Ok(Self::composed(Blueprint::sequence(blueprints(parts))?, parts))
    }

    /// Returns the texts of any of `parts`.
    pub fn union(parts: &[&Self]) -> Result<Self, Error> {
        Ok(Self::composed(Blueprint::choice(blueprints(parts))?, parts))
    }

    /// Returns the texts that all of the regular `parts` have.
    pub fn intersection(parts: &[&Self]) -> Result<Self, Error> {
        Ok(Self::composed(Blueprint::intersection(&blueprints(parts))?, parts))
    }

    /// Returns the texts that this regular language does not have.
    pub fn complement(&self) -> Result<Self, Error> {
        Ok(Self::composed(self.blueprint().complement()?, &[self]))
    }

    /// Returns from `min` to `max` texts of this, with one of `separator` between each two.
    pub fn repeat(
        &self,
        min: u32,
        max: Option<u32>,
        separator: Option<&Self>,
    ) -> Result<Self, Error> {
        let blueprint = self.blueprint().repeat(min, max, separator.map(Self::blueprint))?;
        Ok(Self::composed(blueprint, &[self, separator.unwrap_or(self)]))
    }

    /// Returns the lengths, in increasing order, of the prefixes of `text` that are in the language.
    pub fn matching_prefixes(&self, text: &[u8]) -> Result<Vec<usize>, Error> {
        Ok(match &self.0 {
            Kind::Grammar(language, _) => language.matching_prefixes(text)?,
            _ => GrammarLanguage::new(self.blueprint()).matching_prefixes(text)?,
        })
    }

    pub(crate) fn blueprint(&self) -> Blueprint {
        match &self.0 {
            Kind::Regular(regular) => Blueprint::regular(regular.expression()),
            Kind::Json(json) => Blueprint::json((**json).clone()),
            Kind::Grammar(language, _) => language.blueprint().clone(),
        }
    }

    fn composed(blueprint: Blueprint, parts: &[&Self]) -> Self {
        let mut seen = std::collections::HashSet::new();
        let warnings =
            parts.iter().flat_map(|part| part.warnings()).filter(|&text| seen.insert(text));
        Self(Kind::Grammar(Box::new(GrammarLanguage::new(blueprint)), warnings.cloned().collect()))
    }
}

fn blueprints(parts: &[&Language]) -> Vec<Blueprint> {
    parts.iter().map(|part| part.blueprint()).collect()
}
