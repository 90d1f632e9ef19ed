//! A JSON value as a lexeme.

use std::sync::Arc;

use tokensieve_json::{JsonIndex, JsonLanguage, JsonState};
use tokensieve_regular::Closing;

use crate::Result;

/// No longer ending of a value is written out.
const MOST_CLOSING_TOKENS: u32 = 1 << 20;

/// An embedded schema that has some text.
pub(crate) struct Schema {
    pub language: JsonLanguage,
    pub start: JsonState,
    /// Present if there is a vocabulary.
    pub index: Option<Arc<JsonIndex>>,
}

impl Schema {
    /// A short way to finish from `state`.
    pub fn closing(&self, state: &JsonState) -> Result<Closing> {
        let closing = self.index.as_ref().map(|index| index.closing(state, MOST_CLOSING_TOKENS));
        Ok(closing.transpose()?.unwrap_or(Closing::Needs(MOST_CLOSING_TOKENS.into())))
    }

    /// The tokens in [`Self::closing`].
    pub fn price(&self, state: &JsonState) -> Result<u64> {
        Ok(match self.closing(state)? {
            Closing::Fits(tokens) => tokens.len() as u64,
            Closing::Needs(tokens) => tokens,
        })
    }
}
