//! Lark's strings, regular expressions and ranges.
//!
//! Lark expands some escapes before Python's `re` sees a pattern. That can change a pattern's
//! meaning; we read it as Lark does, and warn.

use tokensieve_cfg::Fault;

use crate::cursor::{Cursor, push_escaped, scalar};
use crate::report::Warnings;

const NO_LOCALE: &str = "the locale flag `l` has no meaning for text";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Literal {
    Text {
        text: String,
        ignore_case: bool,
    },
    /// Flags are inline.
    Regex(String),
    /// The same in the syntax of Rust's `regex`, as llguidance reads it.
    Rust(String),
}

impl Literal {
    /// Reads the string, or range of two strings, at the cursor. With `is_json`, it may have
    /// JSON's escapes too.
    pub fn string(cursor: &mut Cursor<'_>, is_json: bool) -> Result<Self, Fault> {
        let start = cursor.at;
        let text = string(cursor, is_json)?;
        let ignore_case = cursor.eat("i");
        let mut ahead = cursor.clone();
        ahead.skip_blanks(&[]);
        if !ahead.eat("..") {
            return Ok(Self::Text { text, ignore_case });
        }
        *cursor = ahead;
        cursor.skip_blanks(&[]);
        if cursor.peek() != Some('"') {
            return Err(cursor.expected("a string to end the range"));
        }
        match (text.parse::<char>(), string(cursor, is_json)?.parse::<char>()) {
            (Ok(first), Ok(last)) if first <= last && !ignore_case => {
                let mut class = "[".to_owned();
                push_escaped(&mut class, first.into());
                class.push('-');
                push_escaped(&mut class, last.into());
                Ok(Self::Regex(class + "]"))
            }
            _ => Err(cursor.fault("a range runs from one character to a later one", start)),
        }
    }

    /// Reads the regular expression at the cursor.
    pub fn regex(cursor: &mut Cursor<'_>, warnings: &mut Warnings) -> Result<Self, Fault> {
        let open = cursor.at;
        let unclosed = || Fault::at("this regular expression is never closed", open..open + 1);
        cursor.bump();
        let mut source = String::new();
        while !cursor.eat("/") {
            let start = cursor.at;
            let c = cursor.bump().ok_or_else(unclosed)?;
            if c != '\\' {
                source.push(c);
                continue;
            }
            let letter = cursor.bump().ok_or_else(unclosed)?;
            match expand(cursor, letter, start)?.map(|code| (code, char::from_u32(code))) {
                Some((_, Some(c))) => {
                    if r"\.^$*+?{[]()|".contains(c) {
                        let message = format!("Lark reads this escape as a bare `{c}`");
                        warnings.add(message, &cursor.since(start));
                    }
                    source.push(c);
                }
                Some((surrogate, None)) => push_escaped(&mut source, surrogate),
                None if letter == '\\' && cursor.peek() == Some('"') => {
                    let message =
                        r#"Lark reads `\\"` as just a quote; `[\\]"` keeps the backslash"#;
                    warnings.add(message, &cursor.since(start));
                    source.push('\\');
                }
                None => source.extend(['\\', letter]),
            }
        }
        let flags = cursor.take_while(|c| "imslux".contains(c));
        if cursor.text[cursor.since(open)].contains(['\n', '\r']) && !flags.contains('x') {
            let reason =
                "this regular expression does not end on its line, so it needs the `x` flag";
            return Err(Fault::at(reason, open..open + 1));
        }
        if flags.contains('l') {
            return Err(cursor.fault(NO_LOCALE, open));
        }
        // A comment on the last line must not swallow the end of the group.
        let end = if flags.contains('x') { "\n" } else { "" };
        Ok(Self::Regex(if flags.is_empty() { source } else { format!("(?{flags}:{source}{end})") }))
    }

    /// Reads the regular expression at the cursor, and expands none of its escapes.
    pub fn rust_regex(cursor: &mut Cursor<'_>) -> Result<Self, Fault> {
        let open = cursor.at;
        let unclosed = || Fault::at("this regular expression is never closed", open..open + 1);
        cursor.bump();
        let mut source = String::new();
        while !cursor.eat("/") {
            let c = cursor.bump().ok_or_else(unclosed)?;
            source.push(c);
            if c == '\\' {
                source.push(cursor.bump().ok_or_else(unclosed)?);
            }
        }
        match cursor.take_while(|c| "imslux".contains(c)) {
            "" => Ok(Self::Rust(source)),
            flags if flags.contains('l') => Err(cursor.fault(NO_LOCALE, open)),
            flags => Ok(Self::Rust(format!("(?{flags}){source}"))),
        }
    }

    /// Appends this as a regular expression. Like Lark, it adds no group around one.
    pub fn push_regex(&self, regex: &mut String) {
        match self {
            Self::Regex(source) | Self::Rust(source) => *regex += source,
            Self::Text { text, ignore_case } => {
                *regex += if *ignore_case { "(?i:" } else { "" };
                text.chars().for_each(|c| push_escaped(regex, c.into()));
                *regex += if *ignore_case { ")" } else { "" };
            }
        }
    }

    /// Returns whether this has a `|` outside every group and class.
    pub fn has_bare_bar(&self) -> bool {
        let Self::Regex(source) = self else { return false };
        let (mut depth, mut in_class, mut chars) = (0isize, false, source.chars());
        while let Some(c) = chars.next() {
            match c {
                '\\' => _ = chars.next(),
                '[' | ']' => in_class = c == '[',
                _ if in_class => {}
                '(' => depth += 1,
                ')' => depth -= 1,
                '|' if depth == 0 => return true,
                _ => {}
            }
        }
        false
    }
}

pub(super) fn string(cursor: &mut Cursor<'_>, is_json: bool) -> Result<String, Fault> {
    let open = cursor.at;
    let next = |cursor: &mut Cursor<'_>| {
        let c = cursor.bump().filter(|&c| c != '\n');
        c.ok_or_else(|| Fault::at("this string is never closed", open..open + 1))
    };
    cursor.bump();
    let mut text = String::new();
    while !cursor.eat("\"") {
        let start = cursor.at;
        let c = next(cursor)?;
        if c != '\\' {
            text.push(c);
            continue;
        }
        let letter = next(cursor)?;
        match expand(cursor, letter, start)? {
            Some(high @ 0xD800..0xDC00) if is_json && cursor.eat("\\u") => {
                let pair = [high, cursor.code_point('u', start)?].map(|unit| unit as u16);
                let code = char::decode_utf16(pair).next().and_then(Result::ok);
                text.push(scalar(code.map_or(high, u32::from), cursor.since(start))?);
            }
            Some(code) => text.push(scalar(code, cursor.since(start))?),
            None if is_json && letter == 'b' => text.push('\x08'),
            None if is_json && letter == '/' => text.push('/'),
            None if letter == '\\' => text.push('\\'),
            None => text.extend(['\\', letter]),
        }
    }
    Ok(text)
}

/// Returns the code point of the escape that began at `start`, if it is one that Lark expands.
fn expand(cursor: &mut Cursor<'_>, letter: char, start: usize) -> Result<Option<u32>, Fault> {
    let c = match letter {
        'x' | 'u' | 'U' => return cursor.code_point(letter, start).map(Some),
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'f' => '\x0c',
        '"' => '"',
        _ => return Ok(None),
    };
    Ok(Some(c.into()))
}
