//! A blueprint with no vocabulary in view.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_limits::{STEP_BYTES, meter};

use crate::blueprint::Part;
use crate::captures::{Capture, Piece, Reader};
use crate::compile::{Compiled, compile, compile_with_tags};
use crate::complete::Completer;
use crate::index::MOST_PARSER_BYTES;
use crate::parse::Parser;
use crate::{Blueprint, Error, GrammarTables, Result};

/// The search for terminals that cannot stand side by side is given up after this much work.
const CLASH_WORK: usize = 2_000_000;

/// How many parsers are kept for the readers of one language.
const SPARE_PARSERS: usize = 16;

/// The texts of a blueprint. A special token is written as its name.
pub struct GrammarLanguage {
    blueprint: Blueprint,
    /// A call takes it out, so that a long one holds no lock.
    parser: Mutex<Option<Parser>>,
    /// The parsers for captures that no reader is using.
    tagged_parsers: Arc<Mutex<Vec<Parser>>>,
}

impl GrammarLanguage {
    /// Leaves all work for later.
    pub fn new(blueprint: Blueprint) -> Self {
        Self { blueprint, parser: Mutex::default(), tagged_parsers: Arc::default() }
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
        let kept = self.parser.lock().take();
        let Some(mut parser) = parser(kept, || compile(&self.blueprint, None))? else {
            return Ok(false);
        };
        let result = takes(&mut parser, text).map_err(Error::Step);
        *self.parser.lock() = Some(parser);
        result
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
        let (mut found, mut open, mut offset) = (Vec::<Capture>::new(), Vec::new(), 0);
        let mut take = |piece: Piece| match piece {
            Piece::Open(name) => {
                found.push(Capture { name: name.clone(), span: offset..offset, depth: open.len() });
                open.push(found.len() - 1);
            }
            Piece::Text(text) => offset += text.len(),
            Piece::Close => open.pop().into_iter().for_each(|at| found[at].span.end = offset),
        };
        let mut reader = self.reader()?;
        let matches = reader.feed(text, &mut take)? && reader.finish(&mut take)?;
        let Some(reader) = reader.reader.as_ref().filter(|_| matches) else { return Ok(None) };
        crate::trim::trimmed(found, &reader.parser.lexicon, text).map(Some).map_err(Error::Step)
    }

    /// Starts to find the [captures](Self::captures) of a text that comes in pieces.
    pub fn reader(&self) -> Result<CaptureReader, Error> {
        let kept = self.tagged_parsers.lock().pop();
        let parser = parser(kept, || compile_with_tags(&self.blueprint))?;
        let reader = parser.map(Reader::new).transpose().map_err(Error::Step)?;
        let is_open = reader.is_some();
        Ok(CaptureReader { reader, is_open, spares: self.tagged_parsers.clone() })
    }

    /// Hands over what [`Self::check`] compiled, if `tables` would make no difference to that.
    pub(crate) fn take_compiled(&self, tables: &GrammarTables) -> Option<Compiled> {
        let Part::Grammar(source) = &*self.blueprint.part else { return None };
        let is_alike = source.is_only_text() && tables.sieve.spellable().is_all();
        let Parser { network, lexicon, .. } = self.parser.lock().take_if(|_| is_alike)?;
        Some(Compiled { network, lexicon, warnings: Vec::new(), names: Vec::new() })
    }
}

/// Finds captures as a text comes, in time that is linear in its length.
///
/// A piece is handed out once every reading that is left agrees on it. After the end, an error or
/// a text that does not match, both methods return false.
pub struct CaptureReader {
    reader: Option<Reader>,
    is_open: bool,
    spares: Arc<Mutex<Vec<Parser>>>,
}

impl CaptureReader {
    /// Reads more of the text, and returns whether the rules take it.
    pub fn feed(&mut self, text: &str, take: &mut dyn FnMut(Piece)) -> Result<bool, Error> {
        self.is_open = self.run(|reader| reader.read(text), take)?;
        Ok(self.is_open)
    }

    /// Returns whether the text is complete.
    pub fn finish(&mut self, take: &mut dyn FnMut(Piece)) -> Result<bool, Error> {
        self.run(Reader::finish, take)
    }

    fn run(
        &mut self,
        step: impl FnOnce(&mut Reader) -> Result<bool>,
        take: &mut dyn FnMut(Piece),
    ) -> Result<bool, Error> {
        let was_open = std::mem::take(&mut self.is_open);
        let Some(reader) = self.reader.as_mut().filter(|_| was_open) else { return Ok(false) };
        let is_taken = step(reader).map_err(Error::Step)?;
        if is_taken {
            reader.settle(take);
        }
        Ok(is_taken)
    }
}

impl Drop for CaptureReader {
    fn drop(&mut self) {
        let mut spares = self.spares.lock();
        if spares.len() < SPARE_PARSERS {
            spares.extend(self.reader.take().map(|reader| reader.parser));
        }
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

/// The parser that was `kept`, or a new one, unless there is no text.
fn parser(
    kept: Option<Parser>,
    compile: impl FnOnce() -> Result<Compiled, Error>,
) -> Result<Option<Parser>, Error> {
    match kept.filter(|parser| parser.memory() <= MOST_PARSER_BYTES) {
        None => Ok(compile_late(compile)?.map(|it| Parser::new(it.network, it.lexicon))),
        kept => Ok(kept),
    }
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
