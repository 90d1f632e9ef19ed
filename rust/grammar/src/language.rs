//! A blueprint with no vocabulary in view.

use parking_lot::Mutex;
use tokensieve_limits::{STEP_BYTES, meter};

use crate::blueprint::Part;
use crate::compile::{Compiled, Leaf, compile};
use crate::complete::Completer;
use crate::index::MOST_PARSER_BYTES;
use crate::parse::Parser;
use crate::{Blueprint, Error, GrammarTables, Result};

/// The search for terminals that cannot stand side by side is given up after this much work.
const CLASH_WORK: usize = 2_000_000;

/// The texts of a blueprint. A special token is written as its name.
pub struct GrammarLanguage {
    blueprint: Blueprint,
    /// A call takes it out, so that a long one holds no lock.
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

    /// Fails if it has no text or cannot be enforced. Otherwise names the parts that have no effect.
    pub fn check(&self) -> Result<Vec<String>, Error> {
        let mut compiled = compile(&self.blueprint, None)?;
        let mut warnings = std::mem::take(&mut compiled.warnings);
        let mut completer = Completer::new(compiled, None)?.0;
        let clashes = meter::rationed(CLASH_WORK, || completer.clashes()).unwrap_or_default();
        warnings.extend(clashes.into_iter().map(|clash| clash.reason));
        *self.parser.lock() = Some(completer.parser);
        Ok(warnings)
    }

    /// Returns whether the whole of `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        Ok(self.complete_prefixes(text, STEP_BYTES)?.last() == Some(&text.len()))
    }

    /// The lengths, in increasing order, of the prefixes of `text` that are in the language.
    pub fn matching_prefixes(&self, text: &[u8]) -> Result<Vec<usize>, Error> {
        self.complete_prefixes(text, 1)
    }

    /// Like [`Self::matching_prefixes`], but looks only after each `stride` bytes and at the end.
    fn complete_prefixes(&self, text: &[u8], stride: usize) -> Result<Vec<usize>, Error> {
        let kept = self.parser.lock().take();
        let mut parser = match kept.filter(|parser| parser.memory() <= MOST_PARSER_BYTES) {
            Some(parser) => parser,
            None => match self.compiled()? {
                Some(compiled) => Parser::new(compiled.network, compiled.lexicon),
                None => return Ok(Vec::new()),
            },
        };
        let lengths = read(&mut parser, text, stride).map_err(Error::Step);
        *self.parser.lock() = Some(parser);
        lengths
    }

    /// Hands over what [`Self::check`] compiled, if `tables` would make no difference to that.
    pub(crate) fn take_compiled(&self, tables: &GrammarTables) -> Option<Compiled> {
        let Part::Grammar(source) = &*self.blueprint.part else { return None };
        let has_tokens = source.leaves.iter().any(|leaf| matches!(leaf, Leaf::Token(_)));
        let is_alike = !has_tokens && tables.sieve.spellable().is_all();
        let Parser { network, lexicon, .. } = self.parser.lock().take_if(|_| is_alike)?;
        Some(Compiled { network, lexicon, warnings: Vec::new(), names: Vec::new() })
    }

    /// Compiles it for a call that has a text to read, unless no rule can finish.
    pub(crate) fn compiled(&self) -> Result<Option<Compiled>, Error> {
        match meter::compiling_late(|| compile(&self.blueprint, None))? {
            Err(Error::Empty(_)) => Ok(None),
            compiled => compiled.map(Some),
        }
    }
}

fn read(parser: &mut Parser, text: &[u8], mut stride: usize) -> Result<Vec<usize>> {
    let (mut point, mut length) = (parser.start()?, 0);
    let mut lengths = Vec::from_iter(parser.is_complete(&point)?.then_some(0));
    while let Some(piece) = text[length..].chunks(stride).next() {
        meter::next_step()?;
        match parser.read(&point, piece) {
            Ok(Some(next)) => (point, length) = (next, length + piece.len()),
            Ok(None) => break,
            // What could be written a token at a time can be read a byte at a time.
            Err(_) if stride > 1 => {
                stride = 1;
                continue;
            }
            Err(error) => return Err(error),
        }
        lengths.extend(parser.is_complete(&point)?.then_some(length));
    }
    Ok(lengths)
}
