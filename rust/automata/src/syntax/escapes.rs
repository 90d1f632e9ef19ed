//! Parses the backslash escapes that stand for characters.

use std::ops::RangeInclusive;

use super::Dialect;
use super::named::{self, Shorthand};
use super::parser::Parser;
use crate::charset::{CharSet, LAST};
use crate::error::{Error, ErrorKind, Result};

const HIGH_SURROGATES: RangeInclusive<u32> = 0xD800..=0xDBFF;
const LOW_SURROGATES: RangeInclusive<u32> = 0xDC00..=0xDFFF;

pub(super) enum Escape {
    /// A code point, which may be a surrogate.
    Char(u32),
    /// With whether it is a capital.
    Shorthand(Shorthand, bool),
    /// With case already folded.
    Property(CharSet),
}

impl Parser<'_> {
    /// Reads what follows the backslash at `start`.
    pub(super) fn escape(&mut self, start: usize, in_brackets: bool) -> Result<Escape> {
        let Some(c) = self.bump() else {
            return Err(self.malformed("the pattern ends in a backslash", start));
        };
        let is_capital = c.is_ascii_uppercase();
        Ok(match c {
            'd' | 'D' => Escape::Shorthand(Shorthand::Digit, is_capital),
            's' | 'S' => Escape::Shorthand(Shorthand::Space, is_capital),
            'w' | 'W' => Escape::Shorthand(Shorthand::Word, is_capital),
            'p' | 'P' => Escape::Property(self.property(start, is_capital)?),
            '0'..='9' => Escape::Char(self.octal(start, in_brackets)?),
            _ => Escape::Char(self.code_point(c, start)?),
        })
    }

    /// In ECMA-262 a lone surrogate is well formed, and matches no text that we read.
    pub(super) fn refuse_surrogate(&self, code_point: u32, start: usize) -> Result<()> {
        if self.dialect == Dialect::Python
            && !self.follows_re
            && char::from_u32(code_point).is_none()
        {
            return Err(self.unsupported("a surrogate cannot occur in UTF-8 text", start));
        }
        Ok(())
    }

    fn code_point(&mut self, c: char, start: usize) -> Result<u32> {
        use Dialect::{Ecma, Python};
        let code_point = match (c, self.dialect) {
            ('a', Python) => Some(0x07),
            ('b', _) => Some(0x08),
            ('t', _) => Some(0x09),
            ('n', _) => Some(0x0A),
            ('v', _) => Some(0x0B),
            ('f', _) => Some(0x0C),
            ('r', _) => Some(0x0D),
            ('x', _) => self.hex(2),
            ('u', Python) => self.hex(4),
            ('U', Python) => self.hex(8),
            ('u', Ecma) => self.ecma_unicode(),
            ('c', Ecma) => self.bump().filter(char::is_ascii_alphabetic).map(|c| u32::from(c) % 32),
            ('N', Python) => {
                let reason = r"named characters are not supported; write the character, or \uXXXX";
                return Err(self.unsupported(reason, start));
            }
            ('k' | 'g', _) if self.eat("<") => {
                self.take_while(|c| c != '>');
                self.eat(">");
                return Err(Error::at(ErrorKind::BackReference, start..self.at));
            }
            _ if c.is_ascii_alphabetic() => return Err(self.malformed("unknown escape", start)),
            _ => Some(c.into()),
        };
        let code_point = code_point.filter(|&code_point| code_point <= LAST);
        code_point.ok_or_else(|| self.malformed("this escape names no character", start))
    }

    /// Reads the rest of `\u{…}`, of `\uXXXX`, or of a surrogate pair.
    fn ecma_unicode(&mut self) -> Option<u32> {
        if self.eat("{") {
            let digits = self.take_while(|c| c.is_ascii_hexdigit());
            return u32::from_str_radix(digits, 16).ok().filter(|_| self.eat("}"));
        }
        let first = self.hex(4)?;
        let after_first = self.at;
        if HIGH_SURROGATES.contains(&first)
            && self.eat(r"\u")
            && let Some(second) = self.hex(4).filter(|second| LOW_SURROGATES.contains(second))
        {
            return Some(0x10000 + ((first & 0x3FF) << 10) + (second & 0x3FF));
        }
        self.at = after_first;
        Some(first)
    }

    fn hex(&mut self, width: usize) -> Option<u32> {
        let digits = self.rest().get(..width)?;
        let value = digits.chars().try_fold(0, |value, c| Some(value << 4 | c.to_digit(16)?))?;
        self.at += width;
        Some(value)
    }

    /// Reads an escape that starts with a digit: an octal code, unless it is a back-reference.
    fn octal(&mut self, start: usize, in_brackets: bool) -> Result<u32> {
        self.at = start + 1;
        let rest = self.rest();
        let width = rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
        let is_python_octal = width == 3 && self.dialect == Dialect::Python;
        if !(in_brackets || rest.starts_with('0') || is_python_octal) {
            self.take_while(|c| c.is_ascii_digit());
            return Err(Error::at(ErrorKind::BackReference, start..self.at));
        }
        self.at += width.max(1);
        let code = u8::from_str_radix(&rest[..width], 8).map(u32::from);
        code.map_err(|_| self.malformed(r"an octal escape runs from \0 to \377", start))
    }

    fn property(&mut self, start: usize, is_capital: bool) -> Result<CharSet> {
        let name = if self.eat("{") {
            Some(self.take_while(|c| c != '}')).filter(|_| self.eat("}"))
        } else {
            self.bump().map(|letter| &self.source[self.at - letter.len_utf8()..self.at])
        };
        let name =
            name.ok_or_else(|| self.malformed(r"expected a property, as in \p{L}", start))?;
        let (name, negated) = name.strip_prefix('^').map_or((name, false), |name| (name, true));
        let key = (name, negated != is_capital, self.flags);
        if !self.properties.contains_key(&key) {
            let chars = named::property(name);
            let chars =
                self.fold(chars.ok_or_else(|| self.malformed("unknown Unicode property", start))?);
            self.properties.insert(key, if key.1 { chars.complement() } else { chars });
        }
        Ok(self.properties[&key].clone())
    }
}
