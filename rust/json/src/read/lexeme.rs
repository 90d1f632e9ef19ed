//! Splits a JSON text into its lexemes.

use std::ops::Range;

/// The lexeme that starts at `start`. It need not be well formed.
pub(crate) fn lexeme_at(text: &[u8], start: usize) -> Range<usize> {
    let rest = &text[start..];
    let is_word =
        |byte: &&u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"+-._".contains(byte);
    let mut is_escaped = true;
    let ends_string = |&byte: &u8| {
        let ends = byte == b'\n' || byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    };
    let length = match rest.first() {
        None => 0,
        Some(b'"') => rest.iter().position(ends_string).map_or(rest.len(), |last| last + 1),
        Some(_) => rest.iter().take_while(is_word).count().max(1),
    };
    start..start + length
}

/// The lexemes of `text`, of which the last may be cut short.
pub(super) fn lexemes(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ranges = std::iter::successors(Some(0..0), |last| Some(lexeme_at(text, last.end)));
    ranges.skip(1).map(|range| &text[range]).take_while(|lexeme| !lexeme.is_empty())
}
