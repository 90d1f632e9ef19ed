//! Lexemes that have machines of their own: JSON values and SQL statements.

use std::hash::Hasher;
use std::sync::Arc;

use fastrand::Rng;
use tokensieve_json::{JsonIndex, JsonState, Nesting, Rejection};
use tokensieve_regular::{Closing, Likeness, Stepped};
use tokensieve_sql::{SqlLanguage, SqlState, SqlTables, is_word_byte};
use tokensieve_vocab::{TokenId, Trie};

use super::schema::MOST_CLOSING_TOKENS;
use super::{Schema, Starts};
use crate::Result;

/// An embedded language that has some text.
pub(crate) enum Embedded {
    Json(Schema),
    /// With the state before any text, and how its texts start.
    Sql(SqlLanguage, SqlState, Starts),
}

/// A text of one of those that can still be completed.
#[derive(Clone)]
pub(crate) enum Value {
    Json(JsonState),
    Sql(SqlState),
}

/// The same, with what fills its masks.
pub(crate) enum Indexed {
    Json(Arc<JsonIndex>, JsonState),
    Sql(SqlState),
}

impl Embedded {
    /// The inner error is a character for want of which the vocabulary can write no statement.
    pub fn sql(
        language: &SqlLanguage,
        tables: Option<Arc<SqlTables>>,
    ) -> Result<Result<Self, char>> {
        let start = match language.start(tables) {
            Ok(start) => start,
            Err(char) => return Ok(Err(char)),
        };
        let mut bytes = 0;
        for byte in b'\t'..0x7F {
            bytes |= u128::from(start.read(&[byte])?.is_some()) << byte;
        }
        Ok(Ok(Self::Sql(language.clone(), start, Starts::of_ascii(bytes))))
    }

    pub fn starts(&self) -> Starts {
        match self {
            Self::Json(schema) => schema.starts,
            Self::Sql(.., starts) => *starts,
        }
    }

    /// The state before any text.
    #[inline]
    pub fn start(&self) -> Result<Value> {
        Ok(match self {
            Self::Json(schema) => Value::Json(schema.start()?.clone()),
            Self::Sql(_, start, _) => Value::Sql(start.clone()),
        })
    }

    /// None if there is no vocabulary to fill masks for.
    #[inline]
    pub fn indexed(&self, value: Value) -> Result<Option<Indexed>> {
        Ok(match (self, value) {
            (Self::Json(schema), Value::Json(state)) => {
                schema.index()?.map(|index| Indexed::Json(index.clone(), state))
            }
            (_, Value::Sql(state)) => Some(Indexed::Sql(state)),
            (Self::Sql(..), Value::Json(_)) => unreachable!("a value is of its own language"),
        })
    }

    /// A short way to finish from `value`.
    pub fn closing(&self, value: &Value) -> Result<Closing> {
        match (self, value) {
            (Self::Json(schema), Value::Json(state)) => schema.closing(state),
            (_, Value::Sql(state)) => Ok(state.closing()?),
            (Self::Sql(..), Value::Json(_)) => unreachable!("a value is of its own language"),
        }
    }

    /// At least the tokens in [`Self::closing`].
    pub fn price(&self, value: &Value) -> Result<u64> {
        match (self, value) {
            (Self::Json(schema), Value::Json(state)) => schema.price(state),
            (_, Value::Sql(state)) => Ok(state.price(0).min(MOST_CLOSING_TOKENS.into())),
            (Self::Sql(..), Value::Json(_)) => unreachable!("a value is of its own language"),
        }
    }

    /// The [`Self::price`] of a whole text.
    pub fn whole_price(&self) -> Result<u64> {
        match self {
            Self::Json(schema) => schema.whole_price(),
            Self::Sql(..) => self.price(&self.start()?),
        }
    }

    /// Why `text[start..]` is not one of its texts, if it is not.
    pub fn explain(&self, text: &[u8], start: usize) -> Result<Option<Rejection>> {
        Ok(match self {
            Self::Json(schema) => schema.language.explain(text, start, true)?,
            Self::Sql(language, ..) => language.explain(text, start)?,
        })
    }

    /// A random text, unless it is too long.
    pub fn example(&self, rng: &mut Rng) -> Result<Option<String>> {
        Ok(match self {
            Self::Json(schema) => schema.start()?.example(rng)?,
            Self::Sql(language, ..) => Some(language.example(rng)?),
        })
    }

    pub fn warm(&self) -> Result<()> {
        let Self::Json(schema) = self else { return Ok(()) };
        Ok(schema.index()?.map_or(Ok(()), |index| JsonIndex::warm(index))?)
    }

    /// Bytes that its parser alone holds, roughly.
    pub fn memory(&self) -> usize {
        match self {
            Self::Json(schema) => schema.memory(),
            Self::Sql(_, start, _) => start.memory(),
        }
    }

    pub fn is_outgrown(&self) -> bool {
        matches!(self, Self::Sql(_, start, _) if start.is_outgrown())
    }
}

impl Value {
    /// The state after `bytes`, if the text can then still be completed.
    #[inline]
    pub fn read(&self, bytes: &[u8]) -> Result<Option<Self>> {
        Ok(match self {
            Self::Json(state) => state.read(bytes)?.map(Self::Json),
            Self::Sql(state) => state.read(bytes)?.map(Self::Sql),
        })
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        match self {
            Self::Json(state) => state.is_complete(),
            Self::Sql(state) => state.is_complete(),
        }
    }

    /// As [`Machine::likeness`](tokensieve_regular::Machine::likeness).
    pub fn likeness(&self, key: &mut dyn Hasher) -> Stepped<Likeness> {
        match self {
            Self::Json(state) => Ok(state.likeness(key)?),
            Self::Sql(state) => Ok(state.likeness(key)),
        }
    }

    /// Returns whether only a closing bracket can lead to its end.
    #[inline]
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Json(state) if state.nesting(1).containers > 0)
    }

    /// How the text after it may start, if it ends in `last`. No word goes on a statement's.
    #[inline]
    pub fn followers(&self, last: Option<char>) -> Starts {
        let is_word = |char: char| u8::try_from(char).map_or(true, is_word_byte);
        match self {
            Self::Sql(_) if last.is_some_and(is_word) => {
                (1..0x80).filter(|&byte| !is_word_byte(byte)).map(Starts::of).collect()
            }
            _ => Starts::ALL,
        }
    }
}

impl Indexed {
    /// Overwrites `mask` with the tokens that stay inside.
    #[inline]
    pub fn fill(&self, mask: &mut [u32]) -> Result<()> {
        match self {
            Self::Json(index, state) => Ok(index.fill(state, mask)?),
            Self::Sql(state) => Ok(state.fill(None, mask).map(drop)?),
        }
    }

    /// The same, less those after which it would not close within `spare` tokens. Returns whether
    /// there may be any.
    pub fn fill_within(&self, spare: u32, mask: &mut [u32]) -> Result<bool> {
        Ok(match self {
            Self::Json(index, state) => index.fill_within(state, spare, mask)?,
            Self::Sql(state) => state.fill(Some(spare), mask)?,
        })
    }

    /// True only if it closes within `spare` tokens.
    pub fn is_roomy(&self, spare: u32) -> Result<bool> {
        Ok(match self {
            Self::Json(index, state) => index.is_roomy(state, spare)?,
            Self::Sql(state) => state.price(spare.into()) <= spare.into(),
        })
    }

    /// What must be closed before it can end, if it is JSON.
    pub fn nesting(&self, most: usize) -> Option<Nesting> {
        if let Self::Json(_, state) = self { Some(state.nesting(most)) } else { None }
    }

    /// Adds to `tokens` those whose bytes in `heads` complete it.
    pub fn endings(&self, heads: &Trie, tokens: &mut Vec<TokenId>) -> Result<()> {
        match self {
            Self::Json(_, state) => Ok(state.endings(heads, tokens)?),
            Self::Sql(state) => Ok(state.endings(heads, tokens)?),
        }
    }
}
