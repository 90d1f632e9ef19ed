//! Character sets that come from Unicode's tables or from a dialect's definitions.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::Dialect;
use crate::charset::CharSet;

/// What `\d`, `\s` and `\w` stand for.
#[derive(Clone, Copy)]
pub(super) enum Shorthand {
    Digit,
    Space,
    Word,
}

impl Shorthand {
    pub fn chars(self, dialect: Dialect, unicode: bool) -> CharSet {
        static DIGIT: LazyLock<CharSet> = LazyLock::new(|| builtin(r"\p{Nd}"));
        static SPACE: LazyLock<CharSet> = LazyLock::new(|| builtin(r"[\s\x1C-\x1F]"));
        static WORD: LazyLock<CharSet> = LazyLock::new(|| builtin(r"[\p{L}\p{N}_]"));
        static ECMA_SPACE: LazyLock<CharSet> =
            LazyLock::new(|| builtin(r"[\t-\r\p{Zs}\u2028\u2029\uFEFF]"));
        match (self, unicode) {
            (Self::Space, _) if dialect == Dialect::Ecma => ECMA_SPACE.clone(),
            (Self::Digit, true) => DIGIT.clone(),
            (Self::Space, true) => SPACE.clone(),
            (Self::Word, true) => WORD.clone(),
            (Self::Digit, false) => CharSet::from_ranges([('0', '9')]),
            (Self::Space, false) => CharSet::from_ranges([('\t', '\r'), (' ', ' ')]),
            (Self::Word, false) => {
                CharSet::from_ranges([('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')])
            }
        }
    }
}

/// The characters that end a line.
pub(super) fn line_breaks(dialect: Dialect) -> CharSet {
    match dialect {
        Dialect::Python => CharSet::from_ranges([('\n', '\n')]),
        Dialect::Ecma => {
            CharSet::from_ranges([('\n', '\n'), ('\r', '\r'), ('\u{2028}', '\u{2029}')])
        }
    }
}

/// The characters with a Unicode property, such as `Lu` or `Script=Greek`.
pub(super) fn property(name: &str) -> Option<CharSet> {
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || " _-=:.".contains(c));
    match name {
        // No text holds a surrogate, so the tables omit them.
        "Cs" | "Surrogate" => Some(CharSet::default()),
        "L&" => class(r"\p{LC}"),
        _ if is_name => class(&format!(r"\p{{{name}}}")),
        _ => None,
    }
}

/// Adds to `set` the other cases of its members, by simple case folding.
pub(super) fn fold_case(set: &CharSet) -> CharSet {
    let ranges = set.ranges().iter().filter_map(|&(lo, hi)| {
        Some(ClassUnicodeRange::new(char::from_u32(lo)?, char::from_u32(hi)?))
    });
    let mut class = ClassUnicode::new(ranges);
    class.case_fold_simple();
    to_set(&class)
}

/// Adds to `set` the other case of its ASCII letters.
pub(super) fn fold_ascii_case(set: &CharSet) -> CharSet {
    let letters = ('a'..='z').chain('A'..='Z').filter(|&letter| set.contains(letter));
    let others = letters.map(|letter| u32::from(letter) ^ 0x20).map(|other| (other, other));
    CharSet::from_code_points(set.ranges().iter().copied().chain(others))
}

fn builtin(source: &str) -> CharSet {
    class(source).expect("a built-in class is well formed")
}

fn class(source: &str) -> Option<CharSet> {
    match regex_syntax::parse(source).ok()?.kind() {
        HirKind::Class(Class::Unicode(class)) => Some(to_set(class)),
        HirKind::Class(Class::Bytes(class)) => class.to_unicode_class().as_ref().map(to_set),
        HirKind::Literal(literal) => {
            Some(CharSet::from_ranges(str::from_utf8(&literal.0).ok()?.chars().map(|c| (c, c))))
        }
        _ => None,
    }
}

fn to_set(class: &ClassUnicode) -> CharSet {
    CharSet::from_ranges(class.iter().map(|range| (range.start(), range.end())))
}
