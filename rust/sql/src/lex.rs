//! Reads one byte at a time, and cuts the text where SQLite does.
//!
//! Invariant: the lexeme under way can be finished as one that the state takes.

use tokensieve_limits::meter;
use tokensieve_vocab::{Utf8, Utf8Step};

use crate::Result;
use crate::names::{Name, Term, is_blank, is_word_byte, starts_word};
use crate::parse::{Goal, Quote, Reader, StateId, Token};
use crate::scope::Clause;

/// More could be too many for 64 bits with a sign.
const MOST_HEX_DIGITS: u8 = 15;
const ALIAS: Goal = Goal::OutputAlias { is_explicit: true };

/// A text that can still be completed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Point {
    /// Before the lexeme under way, unless that is a string or a blob.
    pub state: StateId,
    pub lexeme: Lexeme,
    pub partial: Utf8,
}

/// The lexeme under way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lexeme {
    None,
    Symbol(Name),
    Name(Name, Quote),
    /// After a quote that ends the name, unless another comes.
    Quoted(Name, Quote),
    String,
    /// The same, for a string.
    StringEnd,
    Blob {
        is_odd: bool,
    },
    Number(Numeral),
}

/// A value is kept only as far as it makes a difference.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Numeral {
    Zero,
    Integer(u16),
    Hex {
        digits: u8,
        value: u16,
    },
    Fraction,
    /// After `e`.
    Mark,
    Sign,
    Exponent,
}

impl Point {
    pub fn at(state: StateId) -> Self {
        Self { state, lexeme: Lexeme::None, partial: Utf8::default() }
    }

    pub fn with(self, lexeme: Lexeme) -> Self {
        Self { lexeme, ..self }
    }
}

impl Quote {
    pub fn closer(self) -> Option<u8> {
        match self {
            Self::Bare => None,
            Self::Double => Some(b'"'),
            Self::Back => Some(b'`'),
            Self::Bracket => Some(b']'),
            Self::Single => Some(b'\''),
        }
    }

    /// Returns whether `byte` simply goes on a name.
    #[inline]
    pub fn holds(self, byte: u8) -> bool {
        self.closer().map_or_else(|| is_word_byte(byte), |closer| byte != closer && byte != 0)
    }
}

impl Reader {
    pub fn read(&mut self, mut point: Point, bytes: &[u8]) -> Result<Option<Point>> {
        for &byte in bytes {
            meter::charge(8)?;
            let Some(next) = self.step(point, byte) else { return Ok(None) };
            point = next;
        }
        Ok(Some(point))
    }

    pub fn is_complete(&mut self, point: Point) -> bool {
        point.partial.is_boundary() && self.finish(point).is_some_and(|state| self.is_final(state))
    }

    #[inline]
    pub fn step(&mut self, point: Point, byte: u8) -> Option<Point> {
        let partial = match point.partial.push(byte) {
            Utf8Step::Char(_) => Utf8::default(),
            Utf8Step::Partial(partial) => partial,
            Utf8Step::Invalid => return None,
        };
        Some(Point { partial, ..self.go_on(point, byte)? })
    }

    fn go_on(&mut self, point: Point, byte: u8) -> Option<Point> {
        let state = point.state;
        let lexeme = match (point.lexeme, byte) {
            (_, 0) => return None,
            (Lexeme::None, _) => return self.begin(state, byte),
            (Lexeme::Name(name, quote), _) if quote.holds(byte) => {
                Lexeme::Name(self.longer(state, name, quote, byte)?, quote)
            }
            (Lexeme::Name(name, Quote::Bare), b'\'')
                if self.scopes.names.child(Name::EMPTY, b'x') == Some(name) =>
            {
                return Some(
                    Point::at(self.next(state, Token::Blob)?).with(Lexeme::Blob { is_odd: false }),
                );
            }
            (Lexeme::Name(name, Quote::Bracket), _) => {
                return self.named(state, name, Quote::Bracket).map(Point::at);
            }
            (Lexeme::Name(name, quote @ (Quote::Double | Quote::Back | Quote::Single)), _) => {
                let is_viable = self.named(state, name, quote).is_some()
                    || self.longer(state, name, quote, byte).is_some();
                is_viable.then_some(Lexeme::Quoted(name, quote))?
            }
            (Lexeme::Quoted(name, quote), _) if quote.closer() == Some(byte) => {
                Lexeme::Name(self.longer(state, name, quote, byte)?, quote)
            }
            (Lexeme::String, b'\'') => Lexeme::StringEnd,
            (Lexeme::String, _) | (Lexeme::StringEnd, b'\'') => Lexeme::String,
            (Lexeme::Blob { is_odd: false }, b'\'') => Lexeme::None,
            (Lexeme::Blob { is_odd }, _) => {
                byte.is_ascii_hexdigit().then_some(Lexeme::Blob { is_odd: !is_odd })?
            }
            (Lexeme::Number(numeral), _)
                if is_word_byte(byte) || byte == b'.' || (numeral == Numeral::Mark) =>
            {
                Lexeme::Number(self.numeral(state, numeral, byte)?)
            }
            (Lexeme::Symbol(symbol), _) => match (self.scopes.names[symbol].term, byte) {
                // These would begin comments.
                (Some(Term::Minus), b'-') | (Some(Term::Slash), b'*') => return None,
                (Some(Term::Dot), b'0'..=b'9') => {
                    self.takes_numbers(state).then_some(Lexeme::Number(Numeral::Fraction))?
                }
                _ => match self.longer_symbol(symbol, byte) {
                    Some(longer) => self.symbol(state, longer)?,
                    None => return self.finish(point).and_then(|state| self.begin(state, byte)),
                },
            },
            _ => return self.finish(point).and_then(|state| self.begin(state, byte)),
        };
        Some(point.with(lexeme))
    }

    fn begin(&mut self, state: StateId, byte: u8) -> Option<Point> {
        let quote = match byte {
            b'"' => Quote::Double,
            b'`' => Quote::Back,
            b'[' => Quote::Bracket,
            b'\'' if matches!(self.top(state), Some((ALIAS, _))) => Quote::Single,
            _ => Quote::Bare,
        };
        let lexeme = match byte {
            _ if is_blank(byte) => Lexeme::None,
            b'\'' if quote == Quote::Bare => {
                return Some(Point::at(self.next(state, Token::String)?).with(Lexeme::String));
            }
            b'0' if self.takes_numbers(state) => Lexeme::Number(Numeral::Zero),
            b'1'..=b'9' if self.takes_numbers(state) => {
                Lexeme::Number(self.numeral(state, Numeral::Zero, byte)?)
            }
            _ if is_word_byte(byte) => {
                Lexeme::Name(self.longer(state, Name::EMPTY, quote, byte)?, quote)
            }
            _ if quote != Quote::Bare => {
                let is_viable = self.is_open(state, quote) || !self.menu(state, quote).is_empty();
                is_viable.then_some(Lexeme::Name(Name::EMPTY, quote))?
            }
            b'(' | b')' | b',' | b';' | b'*' | b'+' | b'%' | b'~' | b'&' => {
                let term = self.scopes.names[self.longer_symbol(Name::EMPTY, byte)?].term?;
                return self.next(state, Token::Term(term)).map(Point::at);
            }
            b'.' if self.takes_numbers(state) => {
                Lexeme::Symbol(self.scopes.names.of_term(Term::Dot))
            }
            _ => self.symbol(state, self.longer_symbol(Name::EMPTY, byte)?)?,
        };
        Some(Point::at(state).with(lexeme))
    }

    /// The state after the lexeme under way, if that may end here.
    pub fn finish(&mut self, point: Point) -> Option<StateId> {
        let token = match point.lexeme {
            Lexeme::None | Lexeme::StringEnd => return Some(point.state),
            Lexeme::Name(name, quote @ Quote::Bare) | Lexeme::Quoted(name, quote) => {
                return self.named(point.state, name, quote);
            }
            Lexeme::Symbol(symbol) => Token::Term(self.scopes.names[symbol].term?),
            Lexeme::Number(Numeral::Zero) => Token::Integer(0),
            Lexeme::Number(Numeral::Integer(value) | Numeral::Hex { digits: 1.., value }) => {
                Token::Integer(value)
            }
            Lexeme::Number(Numeral::Fraction | Numeral::Exponent) => Token::Real,
            _ => return None,
        };
        self.next(point.state, token)
    }

    /// The state after the whole of `name`. As in SQLite, a keyword that is out of place is a name.
    #[inline]
    pub fn named(&mut self, state: StateId, name: Name, quote: Quote) -> Option<StateId> {
        let node = self.scopes.names[name];
        if quote == Quote::Bare {
            let keyword = node.term.and_then(|term| self.next(state, Token::Term(term)));
            if keyword.is_some() || node.is_reserved {
                return keyword;
            }
        }
        (name != Name::EMPTY).then(|| self.next(state, Token::Name(name, quote))).flatten()
    }

    /// `name` and then `byte`, if some name that may come begins so.
    fn longer(&mut self, state: StateId, name: Name, quote: Quote, byte: u8) -> Option<Name> {
        let is_made_up = match (quote, name) {
            (Quote::Bare, Name::EMPTY) => starts_word(byte),
            (Quote::Bare, _) => self.scopes.names[name].is_word,
            _ => true,
        };
        if is_made_up && self.is_open(state, quote) {
            return Some(self.scopes.names.push(name, byte));
        }
        let menu = self.menu(state, quote);
        let longer = self.scopes.names.child(name, byte)?;
        menu.iter().any(|&list| self.menus[list].has_prefix(longer)).then_some(longer)
    }

    /// `symbol` and then `byte`, if SQLite has a symbol that begins so.
    fn longer_symbol(&self, symbol: Name, byte: u8) -> Option<Name> {
        let names = &self.scopes.names;
        let is_bang = symbol == Name::EMPTY && byte == b'!';
        names
            .child(symbol, byte)
            .filter(|&it| !is_word_byte(byte) && (is_bang || names[it].term.is_some()))
    }

    fn symbol(&mut self, state: StateId, symbol: Name) -> Option<Lexeme> {
        let mut terms = self.symbols(symbol).iter().copied();
        terms
            .any(|term| self.next(state, Token::Term(term)).is_some())
            .then_some(Lexeme::Symbol(symbol))
    }

    /// The symbols that begin with `prefix`.
    pub fn symbols(&self, prefix: Name) -> &'static [Term] {
        use Term::*;
        match self.scopes.names[prefix].term {
            None => &[BangEqual],
            Some(Minus) => &[Minus, Arrow, LongArrow],
            Some(Arrow) => &[Arrow, LongArrow],
            Some(BitOr) => &[BitOr, Concat],
            Some(Equal) => &[Equal, DoubleEqual],
            Some(Less) => &[Less, AtMost, Unequal, ShiftLeft],
            Some(Greater) => &[Greater, AtLeast, ShiftRight],
            Some(term) => std::slice::from_ref(&Term::SYMBOLS[term as usize]),
        }
    }

    /// Zero is never easier to go on from than another number.
    pub fn takes_numbers(&mut self, state: StateId) -> bool {
        self.next(state, Token::Real).is_some() && self.next(state, Token::Integer(0)).is_some()
    }

    /// The least integer from which on all mean the same at `state`.
    pub fn greatest_integer(&self, state: StateId) -> u16 {
        let scope = &self.scopes[self.states.key(state.0).scope];
        let has_places = matches!(scope.core.clause, Clause::Group | Clause::Order);
        scope.width.filter(|_| has_places).map_or(1, |width| width as u16 + 1)
    }

    fn numeral(&self, state: StateId, numeral: Numeral, byte: u8) -> Option<Numeral> {
        use Numeral::*;
        let longer = |value: u16, radix| {
            let digit = char::from(byte).to_digit(radix)?;
            Some((u32::from(value) * radix + digit).min(self.greatest_integer(state).into()) as u16)
        };
        Some(match (numeral, byte) {
            (Zero, b'x' | b'X') => Hex { digits: 0, value: 0 },
            (Hex { digits: digits @ ..MOST_HEX_DIGITS, value }, _) => {
                Hex { digits: digits + 1, value: longer(value, 16)? }
            }
            (Zero, b'0'..=b'9') => Integer(longer(0, 10)?),
            (Integer(value), b'0'..=b'9') => Integer(longer(value, 10)?),
            (Zero | Integer(_), b'.') | (Fraction, b'0'..=b'9') => Fraction,
            (Zero | Integer(_) | Fraction, b'e' | b'E') => Mark,
            (Mark, b'+' | b'-') => Sign,
            (Mark | Sign | Exponent, b'0'..=b'9') => Exponent,
            _ => return None,
        })
    }
}
