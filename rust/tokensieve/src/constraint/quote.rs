//! Verbatim passages of a source.

use tokensieve_automata::{Passages, Pattern};
use tokensieve_json::Rejection;
use tokensieve_limits::{PIECE_BYTES, meter};
use tokensieve_regular::Regular;

use crate::constraint::Kind;
use crate::{Constraint, Error, Limits};

/// In the limits on work, a source counts as this many times its size. Even a short one allows
/// thousands of first tokens, and beside a pattern each leads to a state of its own.
const WEIGHT: usize = 4;
/// An explanation shows so many of the ways on, and so many characters of each.
const SHOWN_WAYS: usize = 3;
const SHOWN_CHARS: usize = 24;

/// Which passages of its source a [`Constraint::quote`] allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QuoteOptions {
    /// The fewest characters. It is 1 by default.
    pub min_chars: u32,
    /// The most characters.
    pub max_chars: Option<u32>,
    /// Whether a passage must occur just once. Overlapping occurrences count too.
    pub unique: bool,
}

impl Default for QuoteOptions {
    fn default() -> Self {
        Self { min_chars: 1, max_chars: None, unique: false }
    }
}

impl Constraint {
    /// Returns the verbatim passages of `source`. Time and memory are linear in its size.
    ///
    /// ```
    /// use tokensieve::{Constraint, Limits, QuoteOptions};
    ///
    /// let options = QuoteOptions { unique: true, ..QuoteOptions::default() };
    /// let old = Constraint::quote("x = 1\ny = 1\n", &options, &Limits::default())?;
    /// assert!(old.matches("y = 1")? && !old.matches("= 1")? && !old.matches("z = 1")?);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn quote(source: &str, options: &QuoteOptions, limits: &Limits) -> Result<Self, Error> {
        let QuoteOptions { min_chars: min, max_chars, unique } = *options;
        let max = max_chars.unwrap_or(u32::MAX);
        if max < min {
            return Err(Error::refusal("min_chars is greater than max_chars"));
        }
        Self::read(limits, WEIGHT * source.len(), || {
            match Regular::quote(source, min, max, unique) {
                Ok(regular) => Ok(Kind::Regular(regular.into())),
                Err(tokensieve_regular::Error::Empty) => {
                    Err(Error::refusal(match source.chars().count() {
                        0 => "the source is empty, so it has no passage to quote".to_owned(),
                        chars if chars < min as usize => {
                            format!(
                                "the source has {chars} characters, which is fewer than min_chars"
                            )
                        }
                        _ => format!(
                            "no passage of at most {max} characters occurs just once in the source"
                        ),
                    }))
                }
                Err(error) => Err(Error::compiling_regular(error, "")),
            }
        })
    }

    /// If it is a quote: its passages, and the bounds on their length.
    pub(super) fn passages(&self) -> Option<(&Passages, &Pattern)> {
        let Kind::Regular(regular) = &self.kind else { return None };
        let pattern = regular.passages()?;
        Some((pattern.dfa.passages()?, pattern))
    }
}

/// Rejects a text that is none of the `passages` within the bounds of `pattern`.
pub(super) fn rejection(
    passages: &Passages,
    &Pattern { min, max, .. }: &Pattern,
    text: &[u8],
) -> Result<Rejection, Error> {
    let valid = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let (mut reached, mut offset) = (passages.start(min, max), 0);
    for (read, char) in (1..).zip(valid.chars()) {
        let Some(next) = reached.and_then(|passage| passages.step(passage, char)) else { break };
        (reached, offset) = (Some(next), offset + char.len_utf8());
        if read % PIECE_BYTES == 0 {
            meter::next_step().map_err(Error::stepping)?;
        }
    }
    let ways = |from| passages.steps(from, |_| true);
    let mut expected = Vec::new();
    for first in reached.into_iter().flat_map(ways).take(SHOWN_WAYS + 1) {
        let run = std::iter::successors(Some(first), |last| ways(last.1).next());
        let run = String::from_iter(run.take(SHOWN_CHARS).map(|step| step.0));
        expected.push(serde_json::Value::from(run).to_string());
    }
    if expected.len() > SHOWN_WAYS {
        let what = if offset == 0 { "a passage of the source" } else { "more of the passage" };
        expected = vec![what.to_owned()];
    }
    if reached.is_some_and(|passage| passages.is_accepting(passage)) {
        expected.push("the end of the text".to_owned());
    }
    let occurrences = if valid.len() == text.len() { passages.occurrences(valid) } else { 0 };
    let note = match (occurrences, valid.chars().count()) {
        (0, _) => "The source does not have this text.".to_owned(),
        (_, chars) if chars < min as usize => format!("A quote has at least {min} characters."),
        (_, chars) if chars > max as usize => format!("A quote has at most {max} characters."),
        (times, _) => {
            format!("The source has this text {times} times, and a quote must be unique.")
        }
    };
    let (is_incomplete, notes) = (offset == text.len(), vec![note]);
    Ok(Rejection { offset, is_incomplete, expected, notes, ..Rejection::default() })
}
