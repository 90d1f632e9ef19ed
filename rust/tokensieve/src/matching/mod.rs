//! Indexes and matchers over every kind of machine.

mod batch;
mod budget;
mod draft;
mod first_space;
mod history;
mod index;
mod matcher;
mod position;
mod ragged;
mod sequence;
#[cfg(test)]
mod tests;
mod workspace;

pub use batch::{apply_masks, fill_masks};
pub use index::Index;
pub use matcher::{Matcher, MatcherOptions, Move};
