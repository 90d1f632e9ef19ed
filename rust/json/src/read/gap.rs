//! Which whitespace may stand between the parts of a JSON text.

/// The most spaces and tabs that may follow a line feed under [`Whitespace::Flexible`].
pub(crate) const MOST_INDENT: u8 = 64;

/// A whitespace policy. Under every policy, nothing follows the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Whitespace {
    /// A gap is nothing, one space, or a line feed and some indentation.
    Flexible,
    Compact,
    /// One space after each comma and colon.
    Spaced,
    /// All that JSON allows, also before the value.
    Any,
}

/// What the gap at the end of the text still allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Gap {
    Open,
    Shut,
    /// A line feed and this many blanks have been read.
    Indent(u8),
    /// A space must come.
    Due,
}

pub(crate) fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\t' | b'\r')
}

impl Whitespace {
    pub(crate) fn first_gap(self) -> Gap {
        if self == Self::Any { Gap::Open } else { Gap::Shut }
    }

    /// The gap after a byte outside a string, if the policy allows that byte.
    pub(crate) fn next(self, gap: Gap, byte: u8) -> Option<Gap> {
        match (self, gap, byte) {
            _ if !is_whitespace(byte) => (gap != Gap::Due).then(|| self.gap_after(byte)),
            (Self::Any, ..) => Some(Gap::Open),
            (Self::Flexible, Gap::Open, b' ') | (_, Gap::Due, b' ') => Some(Gap::Shut),
            (Self::Flexible, Gap::Open, b'\n') => Some(Gap::Indent(0)),
            (_, Gap::Indent(blanks @ ..MOST_INDENT), b' ' | b'\t') => Some(Gap::Indent(blanks + 1)),
            _ => None,
        }
    }

    /// The gap after a byte that is not whitespace.
    pub(crate) fn gap_after(self, byte: u8) -> Gap {
        if self == Self::Spaced && matches!(byte, b',' | b':') { Gap::Due } else { Gap::Open }
    }
}
