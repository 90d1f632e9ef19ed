//! The 64-bit parameter of a rule: what is passed on, and what is asked of it.

use std::ops::RangeInclusive;

use tokensieve_cfg::Fault;
use tokensieve_limits::deep;

use super::syntax::Parser;
use crate::report::quoted;

/// Conditions are walked and dropped by recursion.
const MAX_DEPTH: usize = 256;

/// The mask of some adjacent bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Field(pub u64);

/// The value that a rule passes on, in terms of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Update {
    Constant(u64),
    /// With no bits, the value stays as it is.
    Or(u64),
    And(u64),
    /// Both of these saturate.
    Increment(Field),
    Decrement(Field),
}

pub(super) enum Condition {
    /// The number in a field lies in a range.
    Value(Field, RangeInclusive<u64>),
    /// The count of its ones does.
    Ones(Field, RangeInclusive<u64>),
    /// With no parts, it holds.
    All(Vec<Condition>),
    Not(Box<Condition>),
}

impl Field {
    pub fn of(self, value: u64) -> u64 {
        (value & self.0) >> self.0.trailing_zeros()
    }

    /// The greatest number that it holds.
    pub fn most(self) -> u64 {
        self.of(u64::MAX)
    }
}

impl Update {
    pub fn apply(self, value: u64) -> u64 {
        let one = |field: Field| 1 << field.0.trailing_zeros();
        match self {
            Self::Constant(constant) => constant,
            Self::Or(bits) => value | bits,
            Self::And(bits) => value & bits,
            Self::Increment(field) if field.of(value) < field.most() => value + one(field),
            Self::Decrement(field) if field.of(value) > 0 => value - one(field),
            Self::Increment(_) | Self::Decrement(_) => value,
        }
    }
}

impl Condition {
    pub fn holds(&self, value: u64) -> bool {
        tokensieve_limits::meter::spend(1);
        match self {
            Self::Value(field, range) => range.contains(&field.of(value)),
            Self::Ones(field, range) => range.contains(&(value & field.0).count_ones().into()),
            Self::All(parts) => parts.iter().all(|part| deep(|| part.holds(value))),
            Self::Not(inner) => !inner.holds(value),
        }
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Parser<'_> {
    /// Reads what follows `::`.
    pub fn update(&mut self) -> Result<Update, Fault> {
        if self.cursor.peek().is_some_and(|c| c.is_ascii_digit()) {
            return self.number().map(Update::Constant);
        }
        let (start, name) = (self.cursor.at, self.word()?);
        let read: fn(&mut Self) -> Result<Update, Fault> = match &*name {
            "_" => return Ok(Update::Or(0)),
            "set_bit" => |parser| Ok(Update::Or(parser.bit()?.0)),
            "clear_bit" => |parser| Ok(Update::And(!parser.bit()?.0)),
            "bit_or" => |parser| parser.number().map(Update::Or),
            "bit_and" => |parser| parser.number().map(Update::And),
            "incr" => |parser| parser.field().map(Update::Increment),
            "decr" => |parser| parser.field().map(Update::Decrement),
            _ => return Err(unknown("function", &name, start)),
        };
        self.expect("(")?;
        let update = read(self)?;
        self.expect(")").map(|()| update)
    }

    /// Reads a condition that lies within `depth` others.
    pub fn condition(&mut self, depth: usize) -> Result<Condition, Fault> {
        let (start, name) = (self.cursor.at, self.word()?);
        if depth > MAX_DEPTH {
            let reason = format!("conditions may nest {MAX_DEPTH} deep");
            return Err(Fault::limit(reason, Some(start..start + name.len())));
        }
        if name == "true" && self.cursor.peek() != Some('(') {
            return Ok(Condition::All(Vec::new()));
        }
        self.expect("(")?;
        let condition = match &*name {
            "true" => Condition::All(Vec::new()),
            "not" => deep(|| self.condition(depth + 1))?.negated(),
            "and" | "or" => {
                let mut parts = Vec::new();
                while parts.is_empty() || self.eat(",") {
                    parts.push(deep(|| self.condition(depth + 1))?);
                }
                match &*name {
                    "and" => Condition::All(parts),
                    _ => Condition::All(parts.into_iter().map(Condition::negated).collect())
                        .negated(),
                }
            }
            "bit_clear" => Condition::Value(self.bit()?, 0..=0),
            "bit_set" => Condition::Value(self.bit()?, 1..=1),
            "is_zeros" => Condition::Value(self.field()?, 0..=0),
            "is_ones" => {
                self.field().map(|field| Condition::Value(field, field.most()..=u64::MAX))?
            }
            _ => self.comparison(&name, start)?,
        };
        self.expect(")").map(|()| condition)
    }

    fn comparison(&mut self, name: &str, start: usize) -> Result<Condition, Fault> {
        let relation = name.strip_prefix("bit_count_");
        let kind = if relation.is_some() { Condition::Ones } else { Condition::Value };
        let relation = relation.unwrap_or(name);
        let range: fn(u64) -> _ = match relation {
            "eq" | "ne" => |number| number..=number,
            "le" | "gt" => |number| 0..=number,
            "ge" | "lt" => |number| number..=u64::MAX,
            _ => return Err(unknown("condition", name, start)),
        };
        let field = self.field()?;
        self.expect(",")?;
        let condition = kind(field, range(self.number()?));
        Ok(if matches!(relation, "ne" | "gt" | "lt") { condition.negated() } else { condition })
    }

    /// Reads `_`, or `[2:5]`.
    fn field(&mut self) -> Result<Field, Fault> {
        let start = self.cursor.at;
        if self.eat("_") {
            return Ok(Field(u64::MAX));
        }
        if !self.eat("[") {
            return Err(self.cursor.expected("`_`, or bits as in `[0:3]`"));
        }
        let low = self.count()?;
        self.expect(":")?;
        let high = self.count()?;
        self.expect("]")?;
        match low < high && high <= u64::BITS {
            true => Ok(Field(u64::MAX >> (u64::BITS - (high - low)) << low)),
            false => {
                Err(self.cursor.fault("bits run from one index to a greater, up to 64", start))
            }
        }
    }

    fn bit(&mut self) -> Result<Field, Fault> {
        let start = self.cursor.at;
        let bit = 1u64.checked_shl(self.count()?).map(Field);
        bit.ok_or_else(|| self.cursor.fault("the bits of a parameter are 0 to 63", start))
    }

    fn number(&mut self) -> Result<u64, Fault> {
        let start = self.cursor.at;
        let radix = if self.cursor.eat("0x") || self.cursor.eat("0X") { 16 } else { 10 };
        let digits = self.cursor.take_while(|c| c.is_digit(radix));
        if digits.is_empty() {
            return Err(self.cursor.expected("a number"));
        }
        let number = u64::from_str_radix(digits, radix);
        let number = number.map_err(|_| self.cursor.fault("a parameter has 64 bits", start))?;
        self.skip();
        Ok(number)
    }
}

fn unknown(what: &str, name: &str, start: usize) -> Fault {
    Fault::at(format!("there is no {what} {}", quoted(name)), start..start + name.len())
}
