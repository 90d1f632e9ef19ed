//! Why a text does not match, in words.

use std::fmt;

use indexmap::IndexSet;
use tokensieve_json::Rejection;
use unicode_width::UnicodeWidthStr;

use crate::error::{clipped, printable};

// The most bytes of each part. An error's message adds its own words, and stays under 1 kB.
const WHOLE: usize = 800;
const PATH: usize = 100;
const FOUND: usize = 70;
const EXPECTED: usize = 280;
const NOTE: usize = 300;
/// The characters shown on each side of the place.
const CONTEXT: usize = 32;

/// Where a text leaves a constraint, and what should have come there.
///
/// It prints as a sentence, the line with a mark under the place, and the notes. That takes under
/// 1 kB, with control characters escaped. The wording may change between releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    /// Whether nothing is wrong but that the text stops early.
    pub is_incomplete: bool,
    /// The bytes of the longest prefix that can still be completed.
    pub offset: usize,
    /// The line of `offset`, counted from 1.
    pub line: usize,
    /// Its column, counted in characters from 1.
    pub column: usize,
    /// In JSON, the pointer of the value at fault.
    pub pointer: Option<String>,
    /// In a grammar, the rule that is being read.
    pub rule: Option<String>,
    /// What stands there.
    pub found: String,
    /// What may stand there.
    pub expected: String,
    /// Sentences that say more, such as which option would admit the text.
    pub notes: Vec<String>,
    excerpt: String,
}

impl Explanation {
    pub(super) fn new(text: &[u8], mut rejection: Rejection) -> Self {
        // A JSON text may fail within a character.
        let before = text[..rejection.offset].utf8_chunks().next().map_or("", |it| it.valid());
        let head = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let after = &text[before.len()..text.len().min(before.len() + 4 * FOUND)];
        let lifting = lifting(text, &rejection.options, rejection.later.take());
        let notes = IndexSet::<_>::from_iter(rejection.notes.iter().chain(&lifting));
        Self {
            is_incomplete: rejection.is_incomplete,
            offset: rejection.offset,
            line: 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count(),
            column: 1 + head.chars().count(),
            found: shown(&found(text, head, after, &rejection), FOUND),
            expected: either(&rejection.expected),
            notes: notes.into_iter().map(|note| shown(note, NOTE)).collect(),
            excerpt: excerpt(head, after),
            pointer: rejection.pointer,
            rule: rejection.rule,
        }
    }

    /// Returns the place, and what was expected and found.
    fn fault(&self) -> String {
        let Self { line, column, expected, found, .. } = self;
        let path = match (self.pointer.as_deref(), &self.rule) {
            (Some(""), _) => ", in the top-level value".to_owned(),
            (Some(pointer), _) => format!(", in {}", shown(pointer, PATH)),
            (None, Some(rule)) => format!(", in rule `{}`", shown(rule, PATH)),
            (None, None) => String::new(),
        };
        let found = if self.is_incomplete { "" } else { &format!(", but found {found}") };
        format!("line {line}, column {column}{path}: expected {expected}{found}")
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.is_incomplete { "Incomplete" } else { "Wrong" };
        let headline = format!("{verdict} at {}.", self.fault());
        let notes: String = self.notes.iter().flat_map(|note| ["\n", note]).collect();
        let has_room = headline.len() + self.excerpt.len() + notes.len() <= WHOLE;
        let excerpt = if has_room { &self.excerpt } else { "" };
        f.write_str(&clipped(&format!("{headline}{excerpt}{notes}"), WHOLE))
    }
}

/// Says which `options` are at fault, and whether anything else is.
fn lifting(text: &[u8], options: &[&str], later: Option<Box<Rejection>>) -> Vec<String> {
    let words = options.iter().map(|&option| match option {
        "property_order" => ("the order of keys", r#"property_order="any""#),
        "whitespace" => ("whitespace", r#"whitespace="any""#),
        "max_digits" => ("the size of a number", "max_digits=None"),
        _ => ("an undeclared property", "extra_properties=None"),
    });
    let (causes, cures): (Vec<_>, Vec<_>) = words.unzip();
    let verb = if options.len() == 1 { "is" } else { "are" };
    let (blame, cures) = (format!("{} {verb} at fault", causes.join(" and ")), cures.join(" and "));
    match later.map(|later| Explanation::new(text, *later)) {
        _ if options.is_empty() => Vec::new(),
        None => vec![format!("Only {blame}: the value is valid with {cures}.")],
        Some(later) if later.is_incomplete => {
            vec![format!("So far only {blame}: with {cures} the text is just incomplete.")]
        }
        Some(later) => {
            let further = format!("With {cures} the text gets further, but still fails:");
            let fault = format!("At {}.", later.fault());
            [further, fault].into_iter().chain(later.notes.into_iter().take(1)).collect()
        }
    }
}

/// Describes what stands between `head` and the end of the text, which `after` starts.
fn found(text: &[u8], head: &str, after: &[u8], rejection: &Rejection) -> String {
    let Some(after) = after.utf8_chunks().next().filter(|_| !rejection.is_incomplete) else {
        return "the end of the text".to_owned();
    };
    let after = after.valid();
    let Some(next) = after.chars().next() else {
        return "text that is not valid Unicode".to_owned();
    };
    let Some(lexeme) = rejection.lexeme.clone() else {
        let is_letter = |char: char| char.is_alphanumeric() || char == '_';
        let is_begun = rejection.expected.iter().any(|it| it.starts_with("the rest of "));
        let begun = if is_begun { &head[head.trim_end_matches(is_letter).len()..] } else { "" };
        return match after.split(|char| !is_letter(char)).next().unwrap_or_default() {
            "" => named(&next.to_string()),
            word => quoted(&[begun, word].concat()),
        };
    };
    let lexeme = String::from_utf8_lossy(&text[lexeme]);
    let is_number =
        lexeme.strip_prefix('-').unwrap_or(&lexeme).starts_with(|c: char| c.is_ascii_digit());
    match &*lexeme {
        _ if rejection.pointer.is_none() => quoted(&lexeme),
        key if rejection.is_key => format!("the property {key}"),
        "true" | "false" | "null" => lexeme.into_owned(),
        scalar if is_number || scalar.starts_with('"') => lexeme.into_owned(),
        word if word.starts_with(char::is_alphabetic) => format!("the unquoted word {word}"),
        array if array.starts_with('[') => "an array".to_owned(),
        object if object.starts_with('{') => "an object".to_owned(),
        other => named(other),
    }
}

/// Names the first character of `text` if it cannot be seen, and otherwise quotes the text.
fn named(text: &str) -> String {
    match text.chars().next() {
        Some(' ') => "a space".to_owned(),
        Some('\t') => "a tab".to_owned(),
        Some('\n') => "a line feed".to_owned(),
        Some('\r') => "a carriage return".to_owned(),
        Some('\u{feff}') => "a byte-order mark".to_owned(),
        _ => quoted(text),
    }
}

fn quoted(text: &str) -> String {
    if text.contains('"') { format!("'{text}'") } else { format!("\"{text}\"") }
}

/// Returns the line around the place and a mark under it, each after a line feed.
fn excerpt(head: &str, after: &[u8]) -> String {
    let tail = after.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let tail =
        tail.utf8_chunks().map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii()));
    let mut right: String = tail.collect();
    if let Some((end, _)) = right.char_indices().nth(CONTEXT) {
        right.replace_range(end.., "…");
    }
    let left = match head.char_indices().nth_back(CONTEXT) {
        Some((at, cut)) => &format!("…{}", &head[at + cut.len_utf8()..]),
        None => head,
    };
    let [left, right] = [left, &right].map(|side| printable(&side.replace('\t', " ")));
    if left.trim().is_empty() && right.trim().is_empty() {
        return String::new();
    }
    format!("\n  {left}{right}\n  {}^", " ".repeat(left.width()))
}

/// Lists as many of `phrases` as fit, and counts the rest.
fn either(phrases: &[String]) -> String {
    let distinct = IndexSet::<_>::from_iter(phrases);
    let (mut listed, mut bytes) = (Vec::new(), 0);
    for phrase in distinct.iter().map(|phrase| shown(phrase, EXPECTED)) {
        bytes += phrase.len() + ", ".len();
        if bytes > EXPECTED && !listed.is_empty() {
            let is_counted = distinct.last().is_some_and(|last| last.starts_with("one of "));
            let rest = distinct.len() - listed.len();
            listed.push(if is_counted { "others".into() } else { format!("one of {rest} more") });
            break;
        }
        listed.push(phrase);
    }
    let last = listed.pop().unwrap_or_else(|| "nothing".to_owned());
    if listed.is_empty() { last } else { format!("{} or {last}", listed.join(", ")) }
}

/// Returns other people's text, made safe to print and at most `size` bytes long.
fn shown(text: &str, size: usize) -> String {
    clipped(&printable(&clipped(text, 4 * size)), size).into_owned()
}
