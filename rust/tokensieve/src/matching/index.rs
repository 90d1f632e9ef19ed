//! A language joined to a vocabulary.

use std::sync::Arc;

use tokensieve_limits::meter;
use tokensieve_vocab::TokenTable;

use super::first_space::FirstMasks;
use super::machine::Machine;
use super::position::Position;
use crate::{Constraint, Error, Limits, Matcher, MatcherOptions, Vocabulary};

/// A vocabulary of up to this many tokens gets the limit on a step as it stands.
const USUAL_TOKENS: usize = 1 << 17;
/// A grammar keeps part of a step for reading every token, in case its cache runs out of time.
const USUAL_GRAMMAR_TOKENS: usize = 80_000;

/// The source of masks for one constraint and one vocabulary. Clones are handles to one index,
/// which threads may share.
#[derive(Clone)]
pub struct Index(pub(crate) Arc<Program>);

pub(crate) struct Program {
    pub(crate) machine: Machine,
    pub(crate) first_masks: FirstMasks,
    /// Whether the vocabulary is [`ragged`](super::ragged) for this machine.
    pub(crate) is_ragged: bool,
    vocab: Vocabulary,
    source_bytes: usize,
    limits: Limits,
}

impl Index {
    /// Checks that the vocabulary can spell some text of the language. Masks are left for later.
    pub fn new(language: &Constraint, vocab: &Vocabulary, limits: &Limits) -> Result<Self, Error> {
        let source_bytes = language.source_bytes;
        let machine =
            limits.apply(|| meter::compiling(source_bytes, || Machine::new(language, vocab)))??;
        // A first visit scans the tokens, so a step's work grows with their number too.
        let usual = if matches!(machine, Machine::Grammar(_)) {
            USUAL_GRAMMAR_TOKENS
        } else {
            USUAL_TOKENS
        };
        let scanned = meter::USUAL_SOURCE_BYTES * vocab.tokens().listed() / usual;
        let source_bytes = source_bytes.max(scanned);
        let is_ragged = machine.finds_ragged(vocab);
        let index = Program {
            machine,
            first_masks: FirstMasks::default(),
            is_ragged,
            vocab: vocab.clone(),
            source_bytes,
            limits: *limits,
        };
        // A search that is too hard fails again in the first step, which reports it.
        let start = || Position::start(&index, MatcherOptions::default()).err();
        match is_ragged && index.stepping(start) == Some(Error::Unwritable) {
            true => Err(Error::Unwritable),
            false => Ok(Self(Arc::new(index))),
        }
    }

    /// Starts a sequence. Fails if no text is known to fit in the budget.
    pub fn matcher(&self, options: MatcherOptions) -> Result<Matcher, Error> {
        Matcher::new(self.clone(), options)
    }

    /// Computes masks ahead of their first use.
    pub fn warm(&self) -> Result<(), Error> {
        self.0.stepping(|| self.0.machine.warm())
    }

    /// Returns the bytes that this index alone holds, roughly. They grow with use, up to a bound.
    pub fn memory(&self) -> usize {
        self.0.machine.memory()
    }

    /// Returns the limits that it was compiled under, which bound its steps.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Returns the vocabulary that masks are for.
    #[inline]
    pub fn vocab(&self) -> &Vocabulary {
        &self.0.vocab
    }
}

impl Program {
    /// Runs `work` within the limit on a step.
    #[inline]
    pub(crate) fn stepping<T>(&self, work: impl FnOnce() -> T) -> T {
        self.limits.apply(|| meter::stepping(self.source_bytes, work))
    }

    #[inline]
    pub(crate) fn tokens(&self) -> &TokenTable {
        self.vocab.tokens()
    }
}
