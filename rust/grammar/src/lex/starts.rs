//! Small sets that say how a text may begin.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not};

/// A set of slots. Slot 0 is for all characters past ASCII. Slot 1 is for U+0000, U+0001 and the
/// terminals that are not text. Every other character has its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Starts(u128);

/// The slot of special tokens and of changes in indentation.
pub(crate) const MARK_SLOT: u8 = 1;

/// The slot of a character, or of a character's first byte.
#[inline]
pub(crate) fn slot_of(code: impl Into<u32>) -> u8 {
    let code = code.into();
    if code < 128 { (code as u8).max(MARK_SLOT) } else { 0 }
}

/// The character of a slot that has only one.
#[inline]
pub(crate) fn only_char(slot: u8) -> Option<char> {
    (slot > MARK_SLOT).then_some(slot.into())
}

impl Starts {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);
    pub const MARK: Self = Self::of(MARK_SLOT);

    #[inline]
    pub const fn of(slot: u8) -> Self {
        Self(1 << slot)
    }

    /// The slots of the ASCII characters past U+0001 whose bits are set.
    pub const fn of_ascii(bits: u128) -> Self {
        Self(bits)
    }

    /// The slots of the characters from `low` to `high`, which are ASCII.
    pub fn of_range(low: u32, high: u32) -> Self {
        let bits = u128::MAX << low & u128::MAX >> (127 - high);
        Self(bits & !1 | (bits & 1) << MARK_SLOT)
    }

    /// Its slots, in order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = u8> {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.checked_sub(1)?));
        rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as u8)
    }

    /// How many of its slots come before `slot`.
    #[inline]
    pub fn rank(self, slot: u8) -> usize {
        (self.0 & ((1 << slot) - 1)).count_ones() as usize
    }

    pub fn without(self, slot: u8) -> Self {
        Self(self.0 & !(1 << slot))
    }

    #[inline]
    pub fn has(self, slot: u8) -> bool {
        self.0 >> slot & 1 == 1
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Starts {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Starts {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Starts {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Not for Starts {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl FromIterator<Starts> for Starts {
    fn from_iter<T: IntoIterator<Item = Self>>(sets: T) -> Self {
        sets.into_iter().fold(Self::NONE, Self::bitor)
    }
}
