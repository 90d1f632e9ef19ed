//! Keeps the words of a grammar from running together.

use std::sync::LazyLock;

use tokensieve_automata::{CharSet, Expression};
use tokensieve_limits::meter;

use super::Starts;

/// What `\w` matches in a Lark terminal, less the scripts that are written without spaces.
pub(crate) static WORD_CHARS: LazyLock<CharSet> = LazyLock::new(|| {
    let words =
        meter::unmetered(|| Expression::regex(r"(?u)\w").expect("it is well formed").chars());
    meter::unmetered(|| words.intersection(&CharSet::from_ranges(UNSPACED).complement()))
});

/// The slots of those in ASCII: digits, capitals, the underscore and small letters.
pub(crate) const WORD_SLOTS: Starts =
    Starts::of_ascii(0x3FF << b'0' | 0x3FF_FFFF << b'A' | 1 << b'_' | 0x3FF_FFFF << b'a');

/// The blocks of Thai, Lao, Tibetan, Myanmar, Khmer, kana, Bopomofo and Han.
const UNSPACED: [(char, char); 8] = [
    ('\u{0E00}', '\u{109F}'),
    ('\u{1780}', '\u{17FF}'),
    ('\u{3000}', '\u{312F}'),
    ('\u{31A0}', '\u{31FF}'),
    ('\u{3400}', '\u{9FFF}'),
    ('\u{F900}', '\u{FAFF}'),
    ('\u{FF66}', '\u{FF9F}'),
    ('\u{20000}', '\u{3FFFF}'),
];

/// Whether a lexeme may touch another with a word character on both sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Spacing {
    /// It may touch any.
    #[default]
    Free,
    /// It is one character, so it may spell a word with others like it.
    Letter,
    /// It may touch only a free one.
    Word,
}

/// What a lexeme can tell about the text before it. The default is that there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Before {
    /// Stands for the last character, as far as look-behind goes.
    pub char: Option<char>,
    /// That of the last lexeme if it ended in a word character, and otherwise free.
    pub spacing: Spacing,
}

impl Before {
    /// Returns whether a lexeme with this `spacing` must not start with a word character.
    #[inline]
    pub fn parts_from(self, spacing: Spacing) -> bool {
        self.spacing.min(spacing) != Spacing::Free && self.spacing.max(spacing) == Spacing::Word
    }
}

#[inline]
pub(crate) fn is_word(char: char) -> bool {
    match char.is_ascii() {
        true => char.is_ascii_alphanumeric() || char == '_',
        false => WORD_CHARS.contains(char),
    }
}

/// Returns whether `chars` hold any word character, and whether they hold nothing else.
pub(crate) fn share_of_words(chars: &CharSet) -> (bool, bool) {
    if chars.intersects(128, char::MAX.into()) {
        return (!chars.intersection(&WORD_CHARS).is_empty(), chars.is_subset(&WORD_CHARS));
    }
    let each = || chars.ranges().iter().flat_map(|&(low, high)| low as u8..=high as u8);
    (each().any(|byte| is_word(byte.into())), each().all(|byte| is_word(byte.into())))
}
