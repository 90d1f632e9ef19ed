//! Indexes and matchers over every kind of constraint.
//!
//! A [`Language`] knows no tokens. Joined to a [`PreparedVocabulary`] it becomes an [`Index`],
//! which threads share; each sequence then has its own [`Matcher`]. The machines below decide
//! which bytes may follow. This crate adds what they have in common: end tokens, history, token
//! budgets and batches.
//!
//! ```
//! use std::sync::Arc;
//! use tokensieve_engine::{Index, Language, Matcher, MatcherOptions, PreparedVocabulary};
//! use tokensieve_vocab::{TokenId, Vocabulary};
//!
//! let vocab = Vocabulary::new(&[b"<end>", b"a", b"b", b"ab"], &[0], &[], 4)?;
//! let vocab = Arc::new(PreparedVocabulary::new(vocab));
//! let index = Arc::new(Index::new(&Language::regex("a+b")?, vocab)?);
//!
//! let mut matcher = Matcher::new(index, MatcherOptions::default())?;
//! assert_eq!(matcher.allowed_tokens()?, [TokenId(1), TokenId(3)]);
//! assert!(matcher.advance(TokenId(3))?);
//! assert_eq!(matcher.allowed_tokens()?, [TokenId(0)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod budget;
mod compose;
mod diagnose;
mod error;
mod first_space;
mod history;
mod index;
mod keywords;
mod language;
mod machine;
mod matcher;
mod notation;
mod position;
mod ragged;
mod vocabulary;

pub use batch::{apply_masks, fill_masks};
pub use error::{Error, Location};
pub use index::Index;
pub use keywords::{format_as_regex, pattern_as_regex, regex_of_format_1};
pub use language::Language;
pub use matcher::{Matcher, MatcherOptions, Move};
pub use tokensieve_automata::follow_unicode;
pub use tokensieve_cfg::{Lexer, Token};
pub use tokensieve_grammar::FreeText;
pub use tokensieve_json::{JsonOptions, Rejection, Whitespace};
pub use tokensieve_notation::LarkOptions;
pub use tokensieve_schema::ReadOptions;
pub use vocabulary::PreparedVocabulary;
