//! What keys and separators cost in one vocabulary.

use std::sync::Arc;

use tokensieve_solver::Prices;

use crate::{JsonTables, Whitespace};

/// Without tables, or where no tokens spell a text, each byte counts as a token.
pub(crate) struct TokenPrices {
    pub tables: Option<Arc<JsonTables>>,
    pub whitespace: Whitespace,
}

impl TokenPrices {
    fn gap(&self) -> &'static [u8] {
        if self.whitespace == Whitespace::Spaced { b" " } else { b"" }
    }

    fn of(&self, text: &[u8]) -> u64 {
        let tokens = self.tables.as_ref().and_then(|tables| tables.vocab().fewest_tokens(text));
        tokens.map_or(text.len(), |tokens| tokens.len()) as u64
    }
}

impl Prices for TokenPrices {
    fn separator(&self) -> u64 {
        1 + self.gap().len() as u64
    }

    fn key(&self, spelling: &[u8]) -> u64 {
        let text = [b",", self.gap(), b"\"", spelling, b"\":", self.gap()].concat();
        self.of(&text).max(self.of(&text[self.separator() as usize..]))
    }
}
