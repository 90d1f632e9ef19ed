//! A language joined to a vocabulary.

use std::sync::Arc;

use tokensieve_vocab::Vocabulary;

use crate::first_space::FirstMasks;
use crate::machine::Machine;
use crate::{Error, Language, PreparedVocabulary};

/// The source of masks for one language and one vocabulary. Threads may share it.
pub struct Index {
    pub(crate) machine: Machine,
    pub(crate) first_masks: FirstMasks,
    vocab: Arc<PreparedVocabulary>,
}

impl Index {
    /// Checks that the vocabulary can spell some text of the language. Masks are left for later.
    pub fn new(language: &Language, vocab: Arc<PreparedVocabulary>) -> Result<Self, Error> {
        let machine = Machine::new(language, &vocab)?;
        Ok(Self { machine, first_masks: FirstMasks::default(), vocab })
    }

    /// Computes masks ahead of their first use.
    pub fn warm(&self) -> Result<(), Error> {
        self.machine.warm()
    }

    /// Returns the bytes that this index alone holds, roughly. They grow with use, up to a bound.
    pub fn memory(&self) -> usize {
        self.machine.memory()
    }

    /// Returns the vocabulary that masks are for.
    #[inline]
    pub fn vocab(&self) -> &Arc<PreparedVocabulary> {
        &self.vocab
    }

    #[inline]
    pub(crate) fn tokens(&self) -> &Vocabulary {
        self.vocab.tokens()
    }
}
