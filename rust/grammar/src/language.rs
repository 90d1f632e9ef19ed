//! A blueprint with no vocabulary in view.

use parking_lot::Mutex;
use tokensieve_limits::PIECE_BYTES;

use crate::compile::compile;
use crate::index::MOST_PARSER_BYTES;
use crate::parse::Parser;
use crate::{Blueprint, Error, Result};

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
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        Ok(self.complete_prefixes(text, PIECE_BYTES)?.last() == Some(&text.len()))
    }

    /// The lengths, in increasing order, of the prefixes of `text` that are in the language.
    pub fn matching_prefixes(&self, text: &[u8]) -> Result<Vec<usize>, Error> {
        self.complete_prefixes(text, 1)
    }

    /// Like [`Self::matching_prefixes`], but looks only after each `stride` bytes and at the end.
    fn complete_prefixes(&self, text: &[u8], stride: usize) -> Result<Vec<usize>, Error> {
        let mut kept = self.parser.lock();
        let parser = match kept.take().filter(|parser| parser.memory() <= MOST_PARSER_BYTES) {
            Some(parser) => parser,
            None => match compile(&self.blueprint, None) {
                Err(Error::Empty(_)) => return Ok(Vec::new()),
                compiled => Parser::new(compiled?),
            },
        };
        read(kept.insert(parser), text, stride).map_err(Error::Step)
    }
}

fn read(parser: &mut Parser, text: &[u8], stride: usize) -> Result<Vec<usize>> {
    parser.refuel();
    let (mut point, mut length, mut lengths) = (parser.start()?, 0, Vec::new());
    for piece in [&[][..]].into_iter().chain(text.chunks(stride)) {
        parser.refuel();
        let Some(next) = parser.read(&point, piece)? else { break };
        (point, length) = (next, length + piece.len());
        lengths.extend(parser.is_complete(&point)?.then_some(length));
    }
    Ok(lengths)
}
