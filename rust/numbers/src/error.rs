//! Why a set of numbers cannot be built, and the limits behind that.

use tokensieve_limits::Exceeded;

/// The most digits a schema's number may have when written out without an exponent.
pub(crate) const MAX_WIDTH: i64 = 10_000;

/// The most alternative divisibility conditions on one interval.
pub(crate) const MAX_LATTICES: usize = 256;

/// The most divisors that one condition may rule out.
pub(crate) const MAX_EXCLUDED: usize = 64;

pub(crate) type Result<T> = std::result::Result<T, NumberError>;

/// A set of numbers that cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NumberError {
    /// The text breaks JSON's syntax for numbers.
    #[error("expected a JSON number")]
    Malformed,
    /// A divisor is zero or negative.
    #[error("`multipleOf` must be greater than 0")]
    DivisorNotPositive,
    /// A number, or a common multiple of divisors, is too long.
    #[error("a number is past the limit of {MAX_WIDTH} digits, counted without an exponent")]
    TooWide,
    /// Combining divisors gave too many cases.
    #[error(
        "`multipleOf` conditions combine past the limit of {MAX_LATTICES} alternatives \
         or {MAX_EXCLUDED} negated divisors"
    )]
    TooManyDivisors,
    /// A step ran out of work.
    #[error("solving the conditions on a number {0}")]
    Work(Exceeded),
}

impl From<Exceeded> for NumberError {
    fn from(limit: Exceeded) -> Self {
        Self::Work(limit)
    }
}

impl NumberError {
    /// Returns whether the input is well formed but past a limit.
    pub fn is_limit(&self) -> bool {
        matches!(self, Self::TooWide | Self::TooManyDivisors | Self::Work(_))
    }
}
