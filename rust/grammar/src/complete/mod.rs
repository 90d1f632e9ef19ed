//! Finds how a text can be completed, and at what price in tokens.
//!
//! This is the one judge of dead ends and of budgets: a text may be written if its price is not
//! [`NEVER`], and under a budget if its price fits.
//!
//! The parser knows that the rules can finish, but look-around, longest matches, word boundaries and
//! indentation let each lexeme bear on the next. All that a finished lexeme leaves to the rest is a
//! [`Context`], and there are finitely many.
//!
//! - `endings` searches one lexeme for the contexts in which it can end.
//! - `safety` shows, for any stack at all, that a context is *safe*: the cheapest terminals can
//!   be written after it one by one. From there `prices` just adds along the stack.
//! - `summaries` follows an unsafe context through the stack's symbols, exactly, until it is safe.
//! - `write` spells out the completion that a price stands for.
//!
//! Invariant: after any start of that completion, the price is still not [`NEVER`].

mod clashes;
mod completions;
mod endings;
mod followers;
mod prices;
mod safety;
mod state;
mod summaries;
mod usual;
mod write;

use std::sync::Arc;

pub(crate) use endings::TokenEnd;
pub(crate) use prices::{ListId, UNAFFORDABLE};
pub(crate) use state::LexemeState;
use tokensieve_limits::meter;
use tokensieve_regular::Sieve;
use tokensieve_vocab::TokenId;

use crate::compile::{Compiled, NEVER};
use crate::lex::{Before, GuardsId, Kind, Pace, slot_of};
use crate::parse::{At, Parser, Point, Thread};
use crate::{Error, Result};

/// A parser that lets no text into a dead end.
pub(crate) struct Completer {
    pub parser: Parser,
    /// With no vocabulary, prices are in bytes.
    sieve: Option<Arc<Sieve>>,
    safety: safety::Safety,
    endings: endings::Endings,
    prices: prices::Prices,
}

/// What the text so far asks of the next lexeme. The default asks nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    guards: GuardsId,
    before: Before,
    line: Line,
}

/// Which changes of indentation may come next. A completion chooses each line's column to suit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Line {
    /// None, before the end of the text.
    #[default]
    Within,
    /// Any: a newline has just ended.
    Open,
    Indented,
    Dedented,
    /// Only the end of the text may come, which closes every block.
    Ended,
}

impl Line {
    fn after(self, mark: &Kind) -> Option<Self> {
        match (self, mark) {
            (Self::Open, Kind::Indent) => Some(Self::Indented),
            (Self::Open | Self::Dedented, Kind::Dedent) => Some(Self::Dedented),
            (_, Kind::Dedent) => Some(Self::Ended),
            _ => None,
        }
    }
}

impl Completer {
    /// Returns it with the point before any text. Fails if there is no text.
    pub fn new(compiled: Compiled, sieve: Option<Arc<Sieve>>) -> Result<(Self, Point), Error> {
        let Compiled { network, lexicon, .. } = compiled;
        let (safety, endings, prices) = Default::default();
        let mut completer =
            Self { parser: Parser::new(network, lexicon), sieve, safety, endings, prices };
        completer.survey()?;
        let start = completer.parser.start()?;
        match completer.is_live(&start)? {
            true => Ok((completer, start)),
            false => Err(Error::Empty(completer.blame()?)),
        }
    }

    /// The point after `bytes`, if the text can then still be completed.
    #[inline]
    pub fn read(&mut self, point: &Point, bytes: &[u8]) -> Result<Option<Point>> {
        let next = self.parser.read(point, bytes)?;
        self.if_live(next)
    }

    /// Like [`Self::read`], for a token that is not text.
    pub fn read_special(&mut self, point: &Point, token: TokenId) -> Result<Option<Point>> {
        let next = self.parser.read_special(point, token)?;
        self.if_live(next)
    }

    #[inline]
    fn if_live(&mut self, point: Option<Point>) -> Result<Option<Point>> {
        let Some(point) = point else { return Ok(None) };
        Ok(self.is_live(&point)?.then_some(point))
    }

    /// The special tokens that may come next, perhaps with repeats.
    #[inline]
    pub fn special_tokens(
        &mut self,
        point: &Point,
    ) -> Result<impl Iterator<Item = TokenId> + use<>> {
        let mut tokens = self.parser.special_tokens(point)?;
        for at in (0..tokens.len()).rev() {
            if self.parser.lexicon.has_contexts && self.read_special(point, tokens[at])?.is_none() {
                tokens.swap_remove(at);
            }
        }
        Ok(tokens.into_iter())
    }

    /// Returns whether the text can be completed.
    #[inline]
    pub fn is_live(&mut self, point: &Point) -> Result<bool> {
        if !point.partial.is_boundary() {
            return self.can_finish_char(point);
        }
        if !self.parser.lexicon.has_contexts {
            return Ok(true);
        }
        for &thread in &point.threads {
            if self.is_plainly_live(thread)? {
                return Ok(true);
            }
        }
        self.fits(point, NEVER - 1)
    }

    /// Returns whether `thread` can be completed.
    pub fn is_thread_live(&mut self, point: &Point, thread: Thread) -> Result<bool> {
        Ok(self.is_plainly_live(thread)? || self.after_value(point, thread)? != NEVER)
    }

    #[inline]
    fn is_plainly_live(&mut self, thread: Thread) -> Result<bool> {
        match thread.at {
            At::Text(lexeme, _) => {
                Ok(thread.guards == GuardsId::default() && self.is_always_live(lexeme)?)
            }
            At::Between | At::Value(_) => self.is_safe_everywhere(Context::default()),
        }
    }

    fn can_finish_char(&mut self, point: &Point) -> Result<bool> {
        for &thread in &point.threads {
            if let At::Value(value) = thread.at
                && point.values[value].1.read(&point.unfinished)?.is_some()
                && self.is_thread_live(point, thread)?
            {
                return Ok(true);
            }
        }
        let mut next = Point::default();
        for char in self.parser.lexicon.samples(point.partial.range()) {
            if self.parser.step(point, char, &mut next)? && self.is_live(&next)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Counts one more token against the cap of each lexeme that is under way. One that is past its
    /// cap closes as soon as its shortest ending suits what follows.
    pub fn count_token(&mut self, point: &mut Point) -> Result<()> {
        for at in 0..point.threads.len() {
            let thread @ Thread { at: At::Text(lexeme, mut cursor), .. } = point.threads[at] else {
                continue;
            };
            let cap = self.parser.lexicon.lexer(lexeme).cap.filter(|_| cursor.pace == Pace::Free);
            let Some(cap) = cap else { continue };
            let tokens = cap.min(thread.tokens + 1);
            if tokens == cap && self.may_hurry(point, thread)? {
                cursor.pace =
                    if point.partial.is_boundary() { Pace::Closing } else { Pace::LastChar };
            }
            point.threads[at] = Thread { at: At::Text(lexeme, cursor), tokens, ..thread };
        }
        Ok(())
    }

    /// The byte that must come next, and the point after it, if nothing else may.
    pub fn only_byte(&mut self, point: &Point) -> Result<Option<(u8, Point)>> {
        if self.parser.is_complete(point)?
            || self.special_tokens(point)?.next().is_some()
            || !self.parser.past_sets(point)?.is_empty()
        {
            return Ok(None);
        }
        let (slots, mut only) = (self.parser.next_slots(point)?, None);
        for byte in (0..=u8::MAX).filter(|&byte| slots.has(slot_of(byte))) {
            meter::charge(8)?;
            if let Some(next) = self.read(point, &[byte])?
                && only.replace((byte, next)).is_some()
            {
                return Ok(None);
            }
        }
        Ok(only)
    }

    /// The most tokens in the last `bytes` bytes of a character.
    fn tokens_to_finish(&self, bytes: usize) -> u64 {
        let is_spelled = self.sieve.as_ref().is_none_or(|sieve| sieve.vocab().finishes_chars());
        if is_spelled || bytes == 0 { bytes as u64 } else { UNAFFORDABLE }
    }

    /// The fewest tokens that spell `text`.
    fn tokens_in(&self, text: &[u8]) -> u64 {
        meter::spend(4 + 3 * text.len());
        let Some(sieve) = &self.sieve else { return text.len() as u64 };
        sieve.vocab().fewest_tokens(text).map_or(UNAFFORDABLE, |tokens| tokens.len() as u64)
    }
}
