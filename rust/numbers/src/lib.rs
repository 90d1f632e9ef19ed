//! Exact sets of JSON numbers, and the prefixes of their spellings.
//!
//! A [`NumberSet`] is what a schema says about a number, and is closed under intersection, union
//! and complement. [`Numerals`] are the texts generated for a set. All arithmetic is decimal and
//! exact. Doubles come in only to leave out the texts that a reader would round out of the set.
//!
//! Work is counted on the meter. A query of [`Numerals`] finds nothing once the budget is
//! used up, so its answer holds only if `meter::charge` still succeeds after it.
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
mod count;
mod decimal;
mod describe;
mod digit_run;
mod error;
mod extent;
mod lattice;
mod natural;
mod numerals;
mod prefix;
mod rounding;
mod search;
mod set;
mod span;
mod stem;

pub use error::NumberError;
pub use numerals::Numerals;
pub use rounding::rounded;
pub use set::{NumberSet, exact_value};
