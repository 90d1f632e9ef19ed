//! Indexes and matchers over every kind of constraint.
//!
//! A [`Constraint`] knows no tokens. Joined to a [`Vocabulary`] it becomes an [`Index`],
//! which threads share; each sequence then has its own [`Matcher`]. The machines below decide
//! which bytes may follow. This crate adds what they have in common: end tokens, history, token
//! budgets and batches.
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
pub use tokensieve_limits::meter::compiling;
pub use tokensieve_limits::meter::{Interrupted, interruptible};
pub use tokensieve_limits::{ALL as ALL_LIMITS, Limit, Limits};
pub use vocabulary::*;
