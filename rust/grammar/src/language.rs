//! A blueprint with no vocabulary in view.

use parking_lot::Mutex;

use crate::compile::compile;
use crate::index::MOST_PARSER_BYTES;
use crate::parse::Parser;
use crate::{Blueprint, Error, Fuel, Result};

/// A long text gets new fuel after each piece of this size, as it would token by token.
pub(crate) const PIECE_BYTES: usize = 64;

/// The texts of a blueprint. A special token is written as its name.
pub struct GrammarLanguage {
    blueprint: Blueprint,
    parser: Mutex<Option<Parser>>,
}

impl GrammarLanguage {
    /// Leaves all work for later.
    pub fn new(blueprint: Blueprint) -> Self {
        Self { blueprint, parser: Mutex::default() }
    }

    /// What it is made of.
    pub fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }

    /// Fails if it has no text or cannot be enforced. Otherwise names the rules that have no effect.
    pub fn check(&self) -> Result<Vec<String>, Error> {
        let mut compiled = compile(&self.blueprint, None)?;
        let warnings = std::mem::take(&mut compiled.warnings);
        *self.parser.lock() = Some(Parser::new(compiled));
        Ok(warnings)
    }

    /// Returns whether the whole of `text` is in the language.
    ///
    /// The outer error is for a blueprint that cannot be compiled.
    pub fn try_match(&self, text: &[u8]) -> Result<Result<bool>, Error> {
        let mut kept = self.parser.lock();
        let parser = match kept.take() {
            Some(parser) if parser.memory() <= MOST_PARSER_BYTES => parser,
            _ => Parser::new(compile(&self.blueprint, None)?),
        };
        Ok(matches(kept.insert(parser), text))
    }
}

fn matches(parser: &mut Parser, text: &[u8]) -> Result<bool> {
    parser.fuel = Fuel::FULL;
    let mut point = parser.start()?;
    for piece in text.chunks(PIECE_BYTES) {
        parser.fuel = Fuel::FULL;
        let Some(next) = parser.read(&point, piece)? else { return Ok(false) };
        point = next;
    }
    parser.is_complete(&point)
}
