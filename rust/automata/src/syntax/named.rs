//! Character sets that come from Unicode's tables or from a dialect's definitions.

use std::sync::{LazyLock, OnceLock};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};
use tokensieve_limits::meter::{self, spend};

use super::Dialect;
use crate::charset::CharSet;

static PYTHONS_UNICODE: OnceLock<String> = OnceLock::new();
/// The characters of Python's version of Unicode, unless that is later than our tables.
static KNOWN_TO_PYTHON: LazyLock<Option<CharSet>> = LazyLock::new(|| match PYTHONS_UNICODE.get() {
    Some(version) => meter::unmetered(|| property(&format!("Age={version}"))),
    None => Some(CharSet::all()),
});

/// Says which version of Unicode the process's Python has, such as `14.0`, so that its `re` accepts
/// every match. It counts only before the first pattern is read. Without it, classes follow the
/// tables of `regex-syntax`, which is all that a program without Python needs.
pub fn follow_unicode(version: &str) {
    PYTHONS_UNICODE.get_or_init(|| version.to_owned());
}

/// The code points that Python may take for letters or digits, though our tables lack them.
pub(super) fn newer_than_tables() -> Option<&'static CharSet> {
    static UNASSIGNED: LazyLock<CharSet> = LazyLock::new(|| builtin(r"\p{Cn}"));
    KNOWN_TO_PYTHON.is_none().then(|| &*UNASSIGNED)
}

/// What `\d`, `\s` and `\w` stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shorthand {
    Digit,
    Space,
    Word,
}

impl Shorthand {
    pub fn chars(self, dialect: Dialect, unicode: bool) -> CharSet {
        static DIGIT: LazyLock<CharSet> = LazyLock::new(|| in_python(r"\p{Nd}"));
        static SPACE: LazyLock<CharSet> = LazyLock::new(|| builtin(r"[\s\x1C-\x1F]"));
        static WORD: LazyLock<CharSet> = LazyLock::new(|| in_python(r"[\p{L}\p{N}_]"));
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
    /// Each character with each of its other cases, sorted.
    static CASES: LazyLock<Vec<(u32, u32)>> = LazyLock::new(|| {
        let cased = builtin(r"\p{Changes_When_Casemapped}");
        let cased = cased.ranges().iter().flat_map(|&(lo, hi)| lo..=hi).filter_map(char::from_u32);
        let mut pairs = Vec::new();
        for c in cased {
            let mut cases = ClassUnicode::new([ClassUnicodeRange::new(c, c)]);
            cases.case_fold_simple();
            let others = cases.iter().flat_map(|range| range.start()..=range.end());
            pairs.extend(others.filter(|&other| other != c).map(|other| (c.into(), other.into())));
        }
        pairs
    });
    let mut ranges = set.ranges().to_vec();
    for &(lo, hi) in set.ranges() {
        let rest = &CASES[CASES.partition_point(|pair| pair.0 < lo)..];
        let pairs = &rest[..rest.partition_point(|pair| pair.0 <= hi)];
        spend(4 + pairs.len() / 4);
        let outside = pairs.iter().filter(|pair| !(lo..=hi).contains(&pair.1));
        ranges.extend(outside.map(|pair| (pair.1, pair.1)));
    }
    CharSet::from_code_points(ranges)
}

/// Like [`fold_case`], as Python's `re` does it: Turkish `İ` and `ı` are cases of `i` too.
pub(super) fn fold_python_case(set: &CharSet) -> CharSet {
    const LETTERS_I: [char; 4] = ['I', 'i', 'İ', 'ı'];
    let folded = set.union(&known_to_python(fold_case(&known_to_python(set.clone()))));
    match LETTERS_I.iter().any(|&letter| set.contains(letter)) {
        true => folded.union(&CharSet::from_ranges(LETTERS_I.map(|letter| (letter, letter)))),
        false => folded,
    }
}

/// Adds to `set` the other case of its ASCII letters.
pub(super) fn fold_ascii_case(set: &CharSet) -> CharSet {
    let letters = ('a'..='z').chain('A'..='Z').filter(|&letter| set.contains(letter));
    let others = letters.map(|letter| u32::from(letter) ^ 0x20).map(|other| (other, other));
    CharSet::from_code_points(set.ranges().iter().copied().chain(others))
}

fn known_to_python(set: CharSet) -> CharSet {
    KNOWN_TO_PYTHON.as_ref().map(|known| set.intersection(known)).unwrap_or(set)
}

fn in_python(source: &str) -> CharSet {
    meter::unmetered(|| known_to_python(builtin(source)))
}

pub(super) fn builtin(source: &str) -> CharSet {
    meter::unmetered(|| class(source)).expect("a built-in class is well formed")
}

fn class(source: &str) -> Option<CharSet> {
    match regex_syntax::parse(source).ok()?.kind() {
        HirKind::Class(class) => class_chars(class),
        HirKind::Literal(literal) => {
            Some(CharSet::from_ranges(str::from_utf8(&literal.0).ok()?.chars().map(|c| (c, c))))
        }
        _ => None,
    }
}

pub(super) fn class_chars(class: &Class) -> Option<CharSet> {
    match class {
        Class::Unicode(class) => Some(to_set(class)),
        Class::Bytes(class) => class.to_unicode_class().as_ref().map(to_set),
    }
}

fn to_set(class: &ClassUnicode) -> CharSet {
    // This pays for the parser too, which joins many tables for a property such as `Age`.
    spend(300 + 40 * class.ranges().len());
    CharSet::from_ranges(class.iter().map(|range| (range.start(), range.end())))
}
