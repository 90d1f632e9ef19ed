//! Constrained decoding: which tokens a language model may write next, so that its output matches
//! a JSON Schema, a regular expression, a grammar or a set of tools.
//!
//! # Should I use this?
//!
//! Yes, if you have a model's logits and choose its tokens, as an inference engine does. Masks are
//! exact, a text can be made to close within a token budget, and sources may come from strangers:
//! one is enforced, or refused with its location and the reason, within the [`Limits`] that you pass.
//!
//! No, if your model is behind an API that takes no masks, or if you only check finished texts: a
//! validator or a parser does that faster. This crate runs no model and samples nothing.
//!
//! # Example
//!
//! A [`Constraint`] is a set of texts, and knows no tokens; [`Tools`] makes one for tool calls.
//! Joined to a [`Vocabulary`] it becomes an [`Index`], which threads share. Each sequence then has
//! its own [`Matcher`]. Most work is done once for the vocabulary, so keep that.
//!
//! ```
//! use tokensieve::{Constraint, Index, Limits, MatcherOptions, TokenId, Vocabulary};
//!
//! let (vocab, limits) = (Vocabulary::new(["<end>", "a", "b", "ab"], &[0])?, Limits::default());
//! let index = Index::new(&Constraint::regex("a+b", &limits)?, &vocab, &limits)?;
//!
//! let mut matcher = index.matcher(MatcherOptions::default())?;
//! assert_eq!(matcher.allowed_tokens()?, [TokenId(1), TokenId(3)]);
//! assert!(matcher.advance(TokenId(3))?);
//! assert_eq!(matcher.allowed_tokens()?, [TokenId(0)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

mod calls;
mod constraint;
mod error;
mod matching;
mod vocabulary;

pub use calls::*;
pub use constraint::*;
pub use error::{Error, Location};
pub use matching::*;
#[doc(hidden)]
pub use tokensieve_json::Tally;
#[doc(hidden)]
pub use tokensieve_limits::meter::compiling;
pub use tokensieve_limits::meter::{Interrupted, interruptible};
pub use tokensieve_limits::{ALL as ALL_LIMITS, Exceeded, Limit, Limits};
pub use vocabulary::*;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/hosts/rust.md")]
struct Manual;
