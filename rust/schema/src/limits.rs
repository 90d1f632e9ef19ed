//! The fixed sizes beyond which a schema is refused.

use crate::error::ErrorKind;

/// The most that a schema may have of something.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    most: usize,
    unit: &'static str,
}

/// A lower bound on a length or count.
pub(crate) const COUNT: Limit = Limit { most: u32::MAX as usize, unit: "for a least count" };
/// Each of these doubles the clauses of an `unevaluated` keyword.
pub(crate) const CONDITIONS: Limit = Limit {
    most: 10,
    unit: "conditional `patternProperties` or `contains` under one `unevaluated` keyword",
};

impl Limit {
    pub(crate) fn exceeded(self) -> ErrorKind {
        ErrorKind::Limit { limit: self.most, unit: self.unit }
    }

    pub(crate) fn check(self, amount: usize) -> Result<(), ErrorKind> {
        if amount > self.most { Err(self.exceeded()) } else { Ok(()) }
    }
}
