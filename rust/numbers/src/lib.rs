//! Exact sets of JSON numbers, and the prefixes of their spellings.
//!
//! A [`NumberSet`] is what a schema says about a number, and is closed under intersection, union
//! and complement. [`Numerals`] are the texts generated for a set. All arithmetic is decimal and
//! exact: no value ever passes through a float.
//!
//! ```
//! use tokensieve_numbers::{NumberSet, Numerals};
//!
//! let teens = NumberSet::at_least("13", false)?
//!     .intersect(&NumberSet::at_most("20", true)?)?
//!     .intersect(&NumberSet::integers())?;
//! let numerals = Numerals::new(&teens, Some(40));
//! assert!(numerals.viable(b"1") && !numerals.viable(b"2"));
//! assert_eq!(numerals.completion(b"1"), Some(b"3".to_vec()));
//! # Ok::<(), tokensieve_numbers::NumberError>(())
//! ```

mod completion;
mod decimal;
mod describe;
mod digit_run;
mod error;
mod extent;
mod lattice;
mod natural;
mod numerals;
mod prefix;
mod search;
mod set;
mod span;
mod stem;

pub use error::NumberError;
pub use numerals::Numerals;
pub use set::NumberSet;
