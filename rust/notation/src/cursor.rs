//! A position in the text of a grammar, and what both notations read alike.

use tokensieve_cfg::{Fault, Span};
use tokensieve_limits::{Limit, NESTING, SOURCE_BYTES, meter};

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    /// The brackets that are open.
    pub depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Result<Self, Fault> {
        within(&SOURCE_BYTES, text.len(), None)?;
        let mut cursor = Self { text, at: 0, depth: 0 };
        cursor.eat("\u{feff}");
        Ok(cursor)
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    /// Takes a character. Every kind of line ending reads as one line feed.
    pub fn bump(&mut self) -> Option<char> {
        if self.eat("\r\n") || self.eat("\r") {
            return Some('\n');
        }
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.rest().strip_prefix(text).inspect(|_| self.at += text.len()).is_some()
    }

    pub fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        self.at += rest.len() - rest.trim_start_matches(test).len();
        &rest[..rest.len() - self.rest().len()]
    }

    pub fn at_line_end(&self) -> bool {
        self.peek().is_none_or(is_line_break)
    }

    /// Skips spaces, and a comment that starts with one of `markers`, up to the end of the line.
    pub fn skip_blanks(&mut self, markers: &[&str]) {
        self.take_while(|c| c.is_whitespace() && !is_line_break(c));
        if markers.iter().any(|marker| self.eat(marker)) {
            self.take_while(|c| !is_line_break(c));
        }
    }

    /// Skips line breaks too.
    pub fn skip_lines(&mut self, markers: &[&str]) {
        self.skip_blanks(markers);
        while !self.take_while(is_line_break).is_empty() {
            self.skip_blanks(markers);
        }
    }

    /// Reads a count, if one is next.
    pub fn count(&mut self) -> Result<Option<u32>, Fault> {
        let start = self.at;
        let digits = self.take_while(|c| c.is_ascii_digit());
        let too_large =
            |_| Fault::limit(format!("a number may be at most {}", u32::MAX), Some(start..self.at));
        (!digits.is_empty()).then(|| digits.parse().map_err(too_large)).transpose()
    }

    /// Reads the digits of the escape `\x`, `\u` or `\U` that began at `start`.
    pub fn code_point(&mut self, letter: char, start: usize) -> Result<u32, Fault> {
        let width = match letter {
            'x' => 2,
            'u' => 4,
            _ => 8,
        };
        let digits = self.rest().get(..width).filter(|d| d.bytes().all(|b| b.is_ascii_hexdigit()));
        let Some(code) = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) else {
            return Err(self.fault(format!("`\\{letter}` takes {width} hexadecimal digits"), start));
        };
        self.at += width;
        match code <= char::MAX.into() {
            true => Ok(code),
            false => Err(self.fault("this escape names no character", start)),
        }
    }

    /// Notes that the bracket at `start` is open.
    pub fn open(&mut self, start: usize) -> Result<(), Fault> {
        self.depth += 1;
        within(&NESTING, self.depth, Some(start..start + 1))
    }

    /// Takes the `closer` of the bracket at `start`.
    pub fn close(&mut self, closer: &str, start: usize) -> Result<(), Fault> {
        self.depth -= 1;
        match self.eat(closer) {
            true => Ok(()),
            false => Err(Fault::at(format!("this bracket has no `{closer}`"), start..start + 1)),
        }
    }

    pub fn since(&self, start: usize) -> Span {
        start..self.at
    }

    /// Returns a fault in the text from `start` to here.
    pub fn fault(&self, reason: impl Into<String>, start: usize) -> Fault {
        Fault::at(reason, self.since(start))
    }

    /// Returns the fault of finding something other than `wanted` here.
    pub fn expected(&self, wanted: &str) -> Fault {
        let found = match self.peek() {
            None => "the end of the grammar".to_owned(),
            Some(c) if is_line_break(c) => "the end of the line".to_owned(),
            Some('\'') => "`'`; strings take double quotes".to_owned(),
            Some(c) if c.is_ascii_graphic() => format!("`{c}`"),
            Some(c) => format!("`{}` (U+{:04X})", c.escape_debug(), u32::from(c)),
        };
        let span = self.at..self.at + self.peek().map_or(0, char::len_utf8);
        Fault::at(format!("expected {wanted}, found {found}"), span)
    }
}

/// Refuses an `amount`, reached at `span`, that is past `limit`.
pub(crate) fn within(limit: &Limit, amount: usize, span: Option<Span>) -> Result<(), Fault> {
    limit.check(amount).map_err(|limit| Fault::limit(format!("the grammar {limit}"), span))
}

/// Counts `work` operations, and refuses the grammar if they pass the budget.
pub(crate) fn charge(work: usize) -> Result<(), Fault> {
    meter::charge(work).map_err(|limit| Fault::limit(format!("the grammar {limit}"), None))
}

fn is_line_break(c: char) -> bool {
    c == '\n' || c == '\r'
}

/// Returns the fault of a count whose bounds are the wrong way round, if they are.
pub(crate) fn check_counts(min: u32, max: Option<u32>, span: Span) -> Result<(), Fault> {
    match max.is_some_and(|max| max < min) {
        true => Err(Fault::at("the least count is greater than the most", span)),
        false => Ok(()),
    }
}

/// Returns the character of a string's escape. No text holds a surrogate.
pub(crate) fn scalar(code: u32, span: Span) -> Result<char, Fault> {
    char::from_u32(code).ok_or_else(|| Fault::at("a surrogate cannot occur in UTF-8 text", span))
}

/// Appends a regular expression for one code point, which is also valid inside a class.
pub(crate) fn push_escaped(regex: &mut String, code: u32) {
    match char::from_u32(code) {
        Some(c) if c.is_ascii_punctuation() || c.is_ascii_whitespace() => regex.extend(['\\', c]),
        Some(c) => regex.push(c),
        None => *regex += &format!("\\u{code:04x}"),
    }
}
