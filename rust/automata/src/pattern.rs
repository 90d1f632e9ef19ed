//! JSON Schema's `pattern` keyword.

use std::sync::Arc;

use tokensieve_limits::NESTING;

use crate::cache::Priced;
use crate::dfa::Dfa;
use crate::error::Result;
use crate::lazy::{Expression, determinize};
use crate::syntax::{self, Dialect};

/// The texts that `dfa` accepts and that have `min..=max` characters.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// The language, apart from length.
    pub dfa: Arc<Dfa>,
    /// The fewest characters.
    pub min: u32,
    /// The most characters, or `u32::MAX` for no bound.
    pub max: u32,
}

impl Pattern {
    /// Returns whether the language holds `text`.
    pub fn matches(&self, text: &str) -> bool {
        let length = u32::try_from(text.chars().count()).unwrap_or(u32::MAX);
        (self.min..=self.max).contains(&length) && self.dfa.matches(text)
    }
}

/// Compiles an ECMA-262 pattern, which may match anywhere in the text. Results are cached.
///
/// ```
/// let code = tokensieve_automata::ecma_pattern("^[A-Z]{2,4000}$")?;
/// assert_eq!((code.dfa.states(), code.min, code.max), (1, 2, 4000));
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
pub fn ecma_pattern(source: &str) -> Result<Pattern> {
    static PATTERNS: Priced<String, Pattern> = Priced::new(32 << 20);
    // What is cached must not depend on a limit that users may change.
    if source.len() > NESTING.get() {
        syntax::parse(source, Dialect::Ecma)?;
    }
    let bytes = |made: Option<&Pattern>| source.len() + made.map_or(0, |it| it.dfa.memory());
    PATTERNS.get_or(source, || compile(source), bytes)
}

/// The texts of the [`Pattern::dfa`] of an ECMA-262 pattern, as a part for larger expressions.
pub fn ecma_expression(source: &str) -> Result<Expression> {
    let mut ast = syntax::parse(source, Dialect::Ecma)?;
    syntax::factor_length(&mut ast);
    Ok(Expression::parsed(ast))
}

impl Expression {
    /// Its texts, as a whole automaton.
    pub fn pattern(&self) -> Result<Pattern> {
        Ok(Pattern { dfa: Dfa::shared(determinize(self.clone())?)?, min: 0, max: u32::MAX })
    }
}

fn compile(source: &str) -> Result<Pattern> {
    let mut ast = syntax::parse(source, Dialect::Ecma)?;
    let length = syntax::factor_length(&mut ast);
    let [min, max] = [length.min, length.max].map(|n| u32::try_from(n).unwrap_or(u32::MAX));
    Ok(Pattern { dfa: Dfa::shared(determinize(Expression::parsed(ast))?)?, min, max })
}
