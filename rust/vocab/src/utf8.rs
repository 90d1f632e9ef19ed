//! UTF-8 read one byte at a time.
//!
//! Invariant: a partial character can always be finished. Overlong forms, surrogates and values
//! past U+10FFFF are refused at the first byte that commits to them.

/// A partly read character. The default is a character boundary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Utf8(
    /// The lowest code point with these leading bits, under two 2-bit fields: the bytes still
    /// missing and the continuation bytes in all.
    u32,
);

/// What one more byte makes of a [`Utf8`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Utf8Step {
    /// It finished this character.
    Char(char),
    /// More bytes must follow.
    Partial(Utf8),
    /// No character is written this way.
    Invalid,
}

const MISSING_SHIFT: u32 = 24;
const TRAILING_SHIFT: u32 = 26;
/// The lowest code point that needs so many continuation bytes.
const LOWEST: [u32; 4] = [0, 0x80, 0x800, 0x1_0000];

impl Utf8 {
    /// Returns whether no character is under way.
    #[inline]
    pub fn is_boundary(self) -> bool {
        self.0 == 0
    }

    /// The bytes that the character still needs.
    #[inline]
    pub fn missing(self) -> usize {
        (self.0 >> MISSING_SHIFT) as usize & 3
    }

    /// Reads one byte.
    #[inline]
    pub fn push(self, byte: u8) -> Utf8Step {
        let bits = u32::from(byte);
        if self.is_boundary() {
            return match byte {
                0..=0x7F => Utf8Step::Char(char::from(byte)),
                0xC2..=0xDF => Utf8Step::Partial(Self::begun((bits & 0x1F) << 6, 1)),
                0xE0..=0xEF => Utf8Step::Partial(Self::begun((bits & 0x0F) << 12, 2)),
                0xF0..=0xF4 => Utf8Step::Partial(Self::begun((bits & 0x07) << 18, 3)),
                _ => Utf8Step::Invalid,
            };
        }
        if byte & 0xC0 != 0x80 {
            return Utf8Step::Invalid;
        }
        let missing = self.missing() - 1;
        let next = Self((self.0 - (1 << MISSING_SHIFT)) | ((bits & 0x3F) << (6 * missing)));
        if missing == 0 {
            return char::from_u32(next.code()).map_or(Utf8Step::Invalid, Utf8Step::Char);
        }
        let (low, high) = next.range();
        if low <= high { Utf8Step::Partial(next) } else { Utf8Step::Invalid }
    }

    /// Reads `bytes`, passing each finished character to `visit`. `None` if they are not UTF-8.
    #[inline]
    pub fn read(mut self, bytes: &[u8], mut visit: impl FnMut(char)) -> Option<Self> {
        for &byte in bytes {
            self = match self.push(byte) {
                Utf8Step::Char(char) => {
                    visit(char);
                    Self::default()
                }
                Utf8Step::Partial(partial) => partial,
                Utf8Step::Invalid => return None,
            };
        }
        Some(self)
    }

    /// The first and last code point that it may become. Only at a boundary, where that is every
    /// code point, does the range span surrogates.
    #[inline]
    pub fn range(self) -> (u32, u32) {
        if self.is_boundary() {
            return (0, char::MAX as u32);
        }
        let code = self.code();
        let ceiling = if code & !0xFFF == 0xD000 { 0xD7FF } else { char::MAX as u32 };
        let last = code | ((1 << (6 * self.missing())) - 1);
        (code.max(LOWEST[(self.0 >> TRAILING_SHIFT) as usize & 3]), last.min(ceiling))
    }

    #[inline]
    fn begun(code: u32, trailing: u32) -> Self {
        Self(code | (trailing << MISSING_SHIFT) | (trailing << TRAILING_SHIFT))
    }

    #[inline]
    fn code(self) -> u32 {
        self.0 & ((1 << MISSING_SHIFT) - 1)
    }
}
