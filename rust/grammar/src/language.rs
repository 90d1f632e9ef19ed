//! A blueprint with no vocabulary in view.

use parking_lot::Mutex;
use tokensieve_limits::{STEP_BYTES, meter};

use crate::blueprint::Part;
use crate::captures::{Capture, Reader};
use crate::compile::{Compiled, Leaf, compile, compile_with_tags};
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
    /// The same for captures.
    tagged_parser: Mutex<Option<Parser>>,
}

impl GrammarLanguage {
    /// Leaves all work for later.
    pub fn new(blueprint: Blueprint) -> Self {
        Self { blueprint, parser: Mutex::default(), tagged_parser: Mutex::default() }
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
        with_parser(&self.parser, || compile(&self.blueprint, None), |parser| takes(parser, text))
    }

    /// The captures of `text` in order of their start, the outer first, unless it does not match.
    ///
    /// If `text` can be read in several ways, the first capture in which they differ decides. The
    /// one that starts first wins, then the one that comes first in the blueprint, then the one
    /// that ends last, and any wins over none. A repeat with no maximum takes no needless empty
    /// round.
    ///
    /// ```
    /// use tokensieve_grammar::{Blueprint, FreeText, GrammarLanguage};
    ///
    /// let any = Blueprint::text(FreeText::default())?;
    /// let parts = vec![any.capture("key"), Blueprint::delimiter("="), any.capture("value")];
    /// let pair = GrammarLanguage::new(Blueprint::sequence(parts)?);
    /// let found = pair.captures(b"a=b=c")?.unwrap();
    /// assert_eq!((&*found[0].name, &found[0].span, &found[1].span), ("key", &(0..3), &(4..5)));
    /// # Ok::<(), tokensieve_grammar::Error>(())
    /// ```
    pub fn captures(&self, text: &[u8]) -> Result<Option<Vec<Capture>>, Error> {
        let Ok(text) = str::from_utf8(text) else { return Ok(None) };
        let compile = || compile_with_tags(&self.blueprint);
        with_parser(&self.tagged_parser, compile, |parser| {
            let mut reader = Reader::new(parser)?;
            if reader.read(text)? { reader.finish() } else { Ok(None) }
        })
    }

    /// Hands over what [`Self::check`] compiled, if `tables` would make no difference to that.
    pub(crate) fn take_compiled(&self, tables: &GrammarTables) -> Option<Compiled> {
        let Part::Grammar(source) = &*self.blueprint.part else { return None };
        let has_tokens = source.leaves.iter().any(|leaf| matches!(leaf, Leaf::Token(_)));
        let is_alike = !has_tokens && tables.sieve.spellable().is_all();
        let Parser { network, lexicon, .. } = self.parser.lock().take_if(|_| is_alike)?;
        Some(Compiled { network, lexicon, warnings: Vec::new(), names: Vec::new() })
    }
}

/// Compiles for a call that has a text to read, unless no rule can finish.
pub(crate) fn compile_late(
    compile: impl FnOnce() -> Result<Compiled, Error>,
) -> Result<Option<Compiled>, Error> {
    match meter::compiling_late(compile)? {
        Err(Error::Empty(_)) => Ok(None),
        compiled => compiled.map(Some),
    }
}

/// Runs `work` with the parser that is `kept`, or a new one. With no text, the default is the answer.
fn with_parser<T: Default>(
    kept: &Mutex<Option<Parser>>,
    compile: impl FnOnce() -> Result<Compiled, Error>,
    work: impl FnOnce(&mut Parser) -> Result<T>,
) -> Result<T, Error> {
    let parser = kept.lock().take();
    let mut parser = match parser.filter(|parser| parser.memory() <= MOST_PARSER_BYTES) {
        Some(parser) => parser,
        None => match compile_late(compile)? {
            Some(compiled) => Parser::new(compiled.network, compiled.lexicon),
            None => return Ok(T::default()),
        },
    };
    let result = work(&mut parser).map_err(Error::Step);
    *kept.lock() = Some(parser);
    result
}

fn takes(parser: &mut Parser, mut text: &[u8]) -> Result<bool> {
    let (mut point, mut stride) = (parser.start()?, STEP_BYTES);
    while let Some(chunk) = text.chunks(stride).next() {
        meter::next_step()?;
        match parser.read(&point, chunk) {
            Ok(Some(next)) => (point, text) = (next, &text[chunk.len()..]),
            Ok(None) => return Ok(false),
            // What could be written a token at a time can be read a byte at a time.
            Err(_) if stride > 1 => stride = 1,
            Err(error) => return Err(error),
        }
    }
    parser.is_complete(&point)
}
