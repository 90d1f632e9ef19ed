//! Turns the bytes of a JSON string into characters.
//!
//! A character has one canonical spelling, with an escape only where JSON demands it. Lone
//! surrogates and invalid UTF-8 are never accepted.

use tokensieve_vocab::{Utf8, Utf8Step};

/// A partly read character, or by default the point between two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Decoder {
    Raw(Utf8),
    Backslash,
    /// After `\u` and this many digits, which have this value.
    Hex(u8, u16),
    /// After a high surrogate and this many bytes of the escape that must follow.
    Pair(u8),
}

impl Default for Decoder {
    fn default() -> Self {
        Self::Raw(Utf8::default())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Partial(Decoder),
    Char(char),
    /// A character in some other spelling than its canonical one. Which does not matter.
    Escaped,
    Quote,
}

impl Event {
    /// The decoder after this event.
    pub fn decoder(self) -> Decoder {
        if let Self::Partial(decoder) = self { decoder } else { Decoder::default() }
    }
}

/// Whether `byte` is printable ASCII that stands for itself between two characters.
pub(crate) fn is_plain_ascii(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')
}

fn has_short_escape(code: u32) -> bool {
    matches!(code, 0x08..=0x0a | 0x0c | 0x0d)
}

impl Decoder {
    pub fn is_boundary(self) -> bool {
        matches!(self, Self::Raw(utf8) if utf8.is_boundary())
    }

    #[inline]
    pub fn push(self, byte: u8) -> Option<Event> {
        match byte {
            _ if !self.is_boundary() => self.push_rest(byte),
            b'"' => Some(Event::Quote),
            b'\\' => Some(Event::Partial(Self::Backslash)),
            ..0x20 => None,
            0x20..0x80 => Some(Event::Char(byte.into())),
            _ => self.push_rest(byte),
        }
    }

    /// The bytes with which a completion finishes this character, the quickest first, and where
    /// `step` leads from `at` by those.
    pub fn finish<S, E>(
        mut self,
        mut at: S,
        mut step: impl FnMut(&S, u8, Event) -> Result<Option<S>, E>,
    ) -> Result<Option<(Vec<u8>, S)>, E> {
        let mut bytes = Vec::new();
        'char: while !self.is_boundary() {
            for byte in b"ntrbf\"\\u0123456789acde".iter().copied().chain(0x80..0xc0) {
                if let Some(event) = self.push(byte)
                    && let Some(next) = step(&at, byte, event)?
                {
                    (self, at) = (event.decoder(), next);
                    bytes.push(byte);
                    continue 'char;
                }
            }
            return Ok(None);
        }
        Ok(Some((bytes, at)))
    }

    fn push_rest(self, byte: u8) -> Option<Event> {
        let digit = || char::from(byte).to_digit(16).map(|digit| digit as u16);
        Some(match self {
            Self::Raw(utf8) => match utf8.push(byte) {
                Utf8Step::Char(char) => Event::Char(char),
                Utf8Step::Partial(utf8) => Event::Partial(Self::Raw(utf8)),
                Utf8Step::Invalid => return None,
            },
            Self::Backslash => match byte {
                b'"' | b'\\' => Event::Char(byte.into()),
                b'b' => Event::Char('\x08'),
                b'f' => Event::Char('\x0c'),
                b'n' => Event::Char('\n'),
                b'r' => Event::Char('\r'),
                b't' => Event::Char('\t'),
                b'/' => Event::Escaped,
                b'u' => Event::Partial(Self::Hex(0, 0)),
                _ => return None,
            },
            Self::Hex(digits, value) => match (digits + 1, value << 4 | digit()?) {
                (2, 0xdc..=0xdf) => return None,
                (4, 0xd800..=0xdbff) => Event::Partial(Self::Pair(0)),
                (4, code @ ..0x20)
                    if !has_short_escape(code.into()) && !byte.is_ascii_uppercase() =>
                {
                    Event::Char(char::from(code as u8))
                }
                (4, _) => Event::Escaped,
                (digits, value) => Event::Partial(Self::Hex(digits, value)),
            },
            Self::Pair(5) => digit().map(|_| Event::Escaped)?,
            Self::Pair(read) => {
                let fits = match read {
                    0 => byte == b'\\',
                    1 => byte == b'u',
                    2 => digit() == Some(0xd),
                    3 => digit()? >= 0xc,
                    _ => digit().is_some(),
                };
                fits.then_some(Event::Partial(Self::Pair(read + 1)))?
            }
        })
    }

    /// The ranges of code points that a partly read character may be the canonical spelling of.
    pub fn candidates(self) -> impl Iterator<Item = (u32, u32)> {
        let (range, escapes) = match self {
            Self::Raw(utf8) => (Some(utf8.range()), 0..0),
            Self::Backslash => (Some((0, 0x1f)), 0x22..0x5d),
            Self::Hex(..) => (None, 0..0x20),
            Self::Pair(_) => (None, 0..0),
        };
        let begun = move |&code: &u32| match self {
            Self::Hex(digits, value) => {
                !has_short_escape(code) && code >> (16 - 4 * digits) == u32::from(value)
            }
            _ => code == 0x22 || code == 0x5c,
        };
        range.into_iter().chain(escapes.filter(begun).map(|code| (code, code)))
    }

    /// The index of the quote that ends the string, if `bytes` has one, or `Err` if they are not
    /// string content before it.
    pub fn find_quote(mut self, bytes: &[u8]) -> Result<Option<usize>, ()> {
        for (index, &byte) in bytes.iter().enumerate() {
            match self.push(byte).ok_or(())? {
                Event::Quote => return Ok(Some(index)),
                event => self = event.decoder(),
            }
        }
        Ok(None)
    }
}
