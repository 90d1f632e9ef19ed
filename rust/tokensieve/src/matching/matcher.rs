//! One sequence in progress.
//!
//! Invariant: a call that returns false or fails leaves the matcher as it was.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, allowed};

use super::first_space;
use super::position::Position;
use super::sequence::Sequence;
use super::workspace::Access;
use crate::{Error, Index};

/// How a sequence is to be written.
#[derive(Clone, Copy, Debug, Default)]
pub struct MatcherOptions {
    /// The most tokens, counting the end token. The text then always closes in time.
    pub max_tokens: Option<u32>,
    /// Whether a space at the start of the first token is no part of the text.
    pub drop_first_space: bool,
}

/// How a sequence came to one of its steps. Making the same moves again restores a matcher.
pub enum Move {
    /// It began.
    Start(MatcherOptions),
    /// It took a token.
    Token(TokenId),
    /// It took a text.
    Text(Box<[u8]>),
}

/// The state of one sequence. Cloning forks it in O(1).
pub struct Matcher {
    index: Index,
    sequence: Box<dyn Sequence>,
    /// Whether the budget has narrowed a mask at the current step. Atomic, so that filling needs
    /// no exclusive access and a batch may hold one matcher twice.
    is_narrowed: AtomicBool,
}

impl Matcher {
    pub(crate) fn new(index: Index, sequence: Box<dyn Sequence>) -> Self {
        Self { index, sequence, is_narrowed: AtomicBool::new(false) }
    }

    /// Returns the index that the masks come from.
    #[inline]
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Returns whether the text so far matches.
    pub fn is_complete(&self) -> bool {
        self.position().is_complete
    }

    /// Returns whether an end token was taken. Only end tokens may follow it.
    pub fn is_finished(&self) -> bool {
        self.position().is_finished()
    }

    /// Returns whether the budget narrowed a mask that was filled here or on the way here.
    #[inline]
    pub fn closed_by_budget(&self) -> bool {
        self.sequence.last().was_narrowed || self.is_narrowed.load(Relaxed)
    }

    /// Returns the moves that led here, in order, each with whether [`Self::closed_by_budget`] came
    /// to hold before the next.
    pub fn moves(&self) -> Vec<(&Move, bool)> {
        let mut is_closed = self.closed_by_budget();
        let steps = self.sequence.steps().into_iter();
        let mut moves: Vec<_> = steps
            .map(|step| (&step.reached_by, std::mem::replace(&mut is_closed, step.was_narrowed)))
            .collect();
        moves.reverse();
        moves
    }

    /// Records that the budget narrowed a mask here, as filling one would.
    pub fn note_narrowed(&self) {
        self.is_narrowed.store(true, Relaxed);
    }

    /// Overwrites `row` with the tokens that may come next. Words past the vocabulary become zero.
    #[inline]
    pub fn fill_mask(&self, row: &mut [u32]) -> Result<(), Error> {
        self.fill_using(row, Access::Any).map(drop)
    }

    /// Like [`Self::fill_mask`], for a caller that must not be held up by other threads. Returns
    /// false, with anything in `row`, rather than make a workspace or wait for one.
    #[inline]
    pub fn try_fill_mask(&self, row: &mut [u32]) -> Result<bool, Error> {
        self.fill_using(row, Access::AtOnce)
    }

    /// Returns whether it could fill `row` with so much `access`.
    #[inline]
    pub(crate) fn fill_using(&self, row: &mut [u32], access: Access) -> Result<bool, Error> {
        self.index.vocab().check_row(row.len())?;
        let (mask, padding) = row.split_at_mut(self.index.vocab().mask_words());
        padding.fill(0);
        let is_narrowed = self.index.stepping(|| self.sequence.fill(mask, access)).transpose()?;
        if is_narrowed == Some(true) {
            self.note_narrowed();
        }
        Ok(is_narrowed.is_some())
    }

    /// Returns the tokens that may come next, in order.
    pub fn allowed_tokens(&self) -> Result<Vec<TokenId>, Error> {
        let mut mask = vec![0; self.index.vocab().tokens().words()];
        self.fill_mask(&mut mask)?;
        Ok(allowed(&mask).collect())
    }

    /// Takes `token` if it may come next, and returns whether it did.
    #[inline]
    pub fn advance(&mut self, token: TokenId) -> Result<bool, Error> {
        self.make(Move::Token(token))
    }

    /// Takes `text` as one advance if it may come next, and returns whether it did.
    pub fn advance_text(&mut self, text: &[u8]) -> Result<bool, Error> {
        self.make(Move::Text(text.into()))
    }

    /// Returns how many of `tokens` could be taken, one after another.
    pub fn validate(&self, tokens: &[TokenId]) -> Result<usize, Error> {
        let mut fork = self.clone();
        for (taken, &token) in tokens.iter().enumerate() {
            meter::next_step().map_err(Error::stepping)?;
            if !fork.advance(token)? {
                return Ok(taken);
            }
        }
        Ok(tokens.len())
    }

    /// Undoes the last `advances` advances.
    pub fn rollback(&mut self, advances: usize) -> Result<(), Error> {
        let made = self.sequence.advances();
        if advances > made {
            return Err(Error::RollbackTooFar { asked: advances, made });
        }
        if advances > 0 {
            self.sequence.truncate(made - advances);
            *self.is_narrowed.get_mut() = false;
        }
        Ok(())
    }

    /// Returns to the start.
    pub fn reset(&mut self) {
        self.sequence.truncate(0);
        *self.is_narrowed.get_mut() = false;
    }

    /// Returns the bytes that every completion begins with.
    pub fn forced_bytes(&self) -> Result<Vec<u8>, Error> {
        if self.is_finished() {
            return Ok(Vec::new());
        }
        self.index.stepping(|| self.sequence.forced_bytes())
    }

    /// Returns tokens that may come next and that spell `text`: `preferred` if those do, else the
    /// longest matches, else the fewest. Failing that, they spell the start of it.
    pub fn spell(&self, text: &[u8], preferred: Vec<TokenId>) -> Result<Vec<TokenId>, Error> {
        let vocab = self.index.vocab().tokens();
        if self.spells(&preferred, text)? {
            return Ok(preferred);
        }
        let mut longest = vocab.longest_match(text);
        if self.spells(&longest, text)? {
            return Ok(longest);
        }
        let spaced =
            self.position().drops_space().then(|| first_space::spell_with_space(vocab, text));
        for tokens in [vocab.fewest_tokens(text), spaced.flatten()].into_iter().flatten() {
            if self.spells(&tokens, text)? {
                return Ok(tokens);
            }
        }
        longest.truncate(self.validate(&longest)?);
        Ok(if text.starts_with(&self.text_of(&longest)) { longest } else { Vec::new() })
    }

    fn spells(&self, tokens: &[TokenId], text: &[u8]) -> Result<bool, Error> {
        let are_text = tokens.iter().all(|&token| self.index.vocab().tokens().is_text(token));
        Ok(are_text && self.text_of(tokens) == text && self.validate(tokens)? == tokens.len())
    }

    fn text_of(&self, tokens: &[TokenId]) -> Vec<u8> {
        let bytes = tokens.iter().flat_map(|&token| self.index.vocab().tokens().bytes(token));
        let text: Vec<u8> = bytes.copied().collect();
        if self.position().drops_space() { first_space::strip(&text).to_vec() } else { text }
    }

    #[inline]
    fn position(&self) -> &Position {
        &self.sequence.last().position
    }

    #[inline]
    fn make(&mut self, made: Move) -> Result<bool, Error> {
        let was_narrowed = self.closed_by_budget();
        let is_made = self.index.stepping(|| self.sequence.advance(made, was_narrowed))?;
        *self.is_narrowed.get_mut() &= !is_made;
        Ok(is_made)
    }
}

impl Clone for Matcher {
    fn clone(&self) -> Self {
        Self {
            index: self.index.clone(),
            sequence: self.sequence.fork(),
            is_narrowed: AtomicBool::new(self.is_narrowed.load(Relaxed)),
        }
    }
}
