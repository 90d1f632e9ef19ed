//! A vocabulary together with the tables that every machine builds from it once.

use std::sync::Arc;

use tokensieve_grammar::GrammarTables;
use tokensieve_json::JsonTables;
use tokensieve_regular::Sieve;
pub use tokensieve_vocab::{TokenId, TokenTable};

use crate::Error;

/// A vocabulary that is ready for any constraint. Its caches serve all of its indexes.
pub struct Vocabulary {
    pub(crate) sieve: Arc<Sieve>,
    pub(crate) json: Arc<JsonTables>,
    pub(crate) grammar: Arc<GrammarTables>,
    /// Whether each character that it can spell can be written, and finished, on its own.
    pub(crate) has_lone_chars: bool,
}

impl Vocabulary {
    /// Does all the work that depends on the tokens alone, so that compiling need not.
    pub fn new(tokens: TokenTable) -> Self {
        let sieve = Arc::new(Sieve::new(Arc::new(tokens)));
        let json = Arc::new(JsonTables::new(sieve.clone()));
        let grammar = Arc::new(GrammarTables::new(sieve.clone(), json.clone()));
        let has_lone_chars =
            sieve.vocab().finishes_chars() && sieve.spellable().is_subset(sieve.standalone());
        Self { sieve, json, grammar, has_lone_chars }
    }

    /// Returns the tokens themselves.
    #[inline]
    pub fn tokens(&self) -> &TokenTable {
        self.sieve.vocab()
    }

    /// Returns the token that `id` names.
    #[inline]
    pub fn token(&self, id: i64) -> Result<TokenId, Error> {
        let size = self.tokens().size();
        match u32::try_from(id) {
            Ok(id) if (id as usize) < size => Ok(TokenId(id)),
            _ => Err(Error::TokenOutOfRange { id, size }),
        }
    }

    /// Checks that a mask row of `words` words has a bit for every token.
    #[inline]
    pub(crate) fn check_row(&self, words: usize) -> Result<(), Error> {
        let needed = self.tokens().words();
        if words < needed { Err(Error::NarrowMask { words, needed }) } else { Ok(()) }
    }
}
