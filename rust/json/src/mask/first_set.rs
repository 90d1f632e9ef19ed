//! A quick test that spares the reader most bytes that it would refuse.

use tokensieve_limits::meter;
use tokensieve_schema::Kind;

use crate::Result;
use crate::read::{Container, Mode, Reader, State, is_in_number, is_whitespace, pay_for};

/// The classes of the bytes that may come next. Each kind of value has a class for its start.
#[derive(Clone, Copy)]
pub(crate) struct FirstSet(u16);

const QUOTE: u16 = 1 << Kind::String as u8;
const NUMERAL: u16 = 1 << Kind::Number as u8;
const ANY_VALUE: u16 = 0x7f;
const SPACE: u16 = 1 << 7;
const COMMA: u16 = 1 << 8;
const COLON: u16 = 1 << 9;
const BRACKET_END: u16 = 1 << 10;
const BRACE_END: u16 = 1 << 11;
const OTHER: u16 = 1 << 12;
/// The bytes of a number, apart from digits.
const NUMBER_MARK: u16 = 1 << 13;
const ZERO: u16 = 1 << 14;

const CLASSES: [u16; 256] = {
    let (mut classes, mut byte) = ([OTHER; 256], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'"' => QUOTE,
            b'[' => 1 << Kind::Array as u8,
            b'{' => 1 << Kind::Object as u8,
            b'n' => 1 << Kind::Null as u8,
            b't' => 1 << Kind::True as u8,
            b'f' => 1 << Kind::False as u8,
            b'1'..=b'9' => NUMERAL,
            b'0' => NUMERAL | ZERO,
            b'-' => NUMERAL | NUMBER_MARK,
            _ if is_in_number(byte) => NUMBER_MARK,
            b' ' => SPACE,
            b',' => COMMA,
            b':' => COLON,
            b']' => BRACKET_END,
            b'}' => BRACE_END,
            _ => OTHER,
        };
        byte += 1;
    }
    classes
};

/// Distinct bytes, among which are all that the reader takes at `state`.
pub(crate) fn likely_bytes<'a>(reader: &mut Reader<'a, '_>, state: &State<'a>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match state.mode {
        Mode::String(quoted)
            if quoted.candidates.iter().all(|candidate| candidate.text.is_none()) =>
        {
            for mut words in quoted.candidates.iter().map(|candidate| candidate.words) {
                while !words.is_empty() {
                    let byte = reader.first_byte(words, quoted.depth);
                    bytes.push(byte.unwrap_or(b'"'));
                    words = reader.split_after(words, quoted.depth, byte).1;
                }
            }
            bytes.sort_unstable();
            bytes.dedup();
        }
        _ => {
            let firsts = FirstSet::after(reader, state)?;
            let class = |byte| if is_whitespace(byte) { b' ' } else { byte };
            bytes.extend((0..=u8::MAX).filter(|&byte| firsts.has(class(byte))));
        }
    }
    meter::charge(16 + 5 * bytes.len())?;
    Ok(bytes)
}

impl FirstSet {
    /// Includes the class of every normalized byte that the reader takes at `state`.
    #[inline(always)]
    pub fn after<'a>(reader: &mut Reader<'a, '_>, state: &State<'a>) -> Result<Self> {
        let (first, end) = match state.frame.container {
            Container::Array => (ANY_VALUE, BRACKET_END),
            Container::Object => (QUOTE, BRACE_END),
            Container::Root => (0, 0),
        };
        Ok(Self(match state.mode {
            Mode::Value => {
                let mut firsts = SPACE;
                pay_for(state.frame.threads)?;
                for (_, term) in state.frame.awaited() {
                    firsts |= u16::from(reader.solver.opening(term)?.kinds.bits());
                }
                firsts
            }
            Mode::First => SPACE | first | end,
            Mode::After => SPACE | COMMA | end,
            Mode::Number { .. } => SPACE | COMMA | end | NUMERAL | NUMBER_MARK,
            Mode::Key(_) => SPACE | QUOTE,
            Mode::Colon => SPACE | COLON,
            Mode::Constant(rest) => CLASSES[usize::from(rest[0])],
            Mode::String(_) => u16::MAX,
            Mode::Done => 0,
        }))
    }

    /// The same without the digits from 1 to 9, if it has them. It may gain other parts of numbers.
    pub fn without_nonzero_digits(self) -> Self {
        Self(self.0 & !NUMERAL | ZERO | NUMBER_MARK)
    }

    #[inline(always)]
    pub fn has(self, byte: u8) -> bool {
        self.0 & CLASSES[usize::from(byte)] != 0
    }
}
