//! Lexemes that stand inside a JSON string.
//!
//! Their automata read escapes, so masks and prices need know nothing of them. Only word boundaries
//! and look-behind ask for the character that a lexeme *means* at an edge. For those, a cursor
//! decodes the escapes of control characters, and no edge is the escape of any other but `"` and `\`,
//! which end as they mean.

use tokensieve_automata::{CharSet, Ending, Escapes, Expression, Lazy, SHORT_ESCAPES};

use super::{Spacing, Spec};
use crate::Result;

/// How the text of a lexeme is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Spelling {
    /// As it is.
    #[default]
    Raw,
    /// As it is, at one end of a JSON string. What follows cannot look behind at it.
    Quote,
    /// With JSON's escapes.
    Escaped {
        /// Whether any lexeme of that string looks behind its own start.
        has_look_behind: bool,
    },
}

/// How far a lexeme that decodes has read into an escape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Escape {
    #[default]
    Outside,
    Begun,
    /// Before `left` more digits, with the least code that they can give, or [`NO_CONTROL`].
    Digits {
        left: u8,
        code: u8,
    },
    /// Just after that of a control character.
    Ended(u8),
}

const NO_CONTROL: u8 = b' ';

impl Escape {
    pub fn push(self, char: char) -> Self {
        let ended = |code| if code < NO_CONTROL { Self::Ended(code) } else { Self::Outside };
        match self {
            Self::Outside | Self::Ended(_) if char == '\\' => Self::Begun,
            Self::Outside | Self::Ended(_) => Self::Outside,
            Self::Begun => match SHORT_ESCAPES.iter().find(|short| short.1 == char) {
                Some(short) => ended(short.0 as u8),
                None => Self::Digits { left: 4, code: 0 },
            },
            Self::Digits { left, code } => {
                let (left, digit) = (left - 1, char.to_digit(16).unwrap_or(0));
                let code = (u32::from(code) + (digit << (4 * left))).min(NO_CONTROL.into()) as u8;
                if left == 0 { ended(code) } else { Self::Digits { left, code } }
            }
        }
    }
}

impl Spelling {
    /// Returns `text` as it is usually written.
    pub fn of(self, text: &str) -> String {
        match self {
            Self::Escaped { .. } => tokensieve_automata::escaped(text),
            Self::Raw | Self::Quote => text.to_owned(),
        }
    }
}

impl Spec {
    pub fn looks_behind(&self) -> bool {
        let peeks = |expression: &Expression| expression.outline().reach_behind > 0;
        (self.ending != Ending::Whole && peeks(&self.expression)) || self.rivals.iter().any(peeks)
    }

    /// Returns it with the expressions that it is written in, and whether its cursors decode.
    pub(super) fn written(&self) -> Result<(Self, bool)> {
        let Spelling::Escaped { has_look_behind } = self.spelling else {
            return Ok((self.clone(), false));
        };
        let (mut edges, last) = (CharSet::default(), u32::from(char::MAX));
        if has_look_behind || self.spacing != Spacing::Free {
            edges = self.expression.chars();
            if edges.intersects(0, 0x1F) || edges.intersects(0x7F, last) {
                let meant = Lazy::of(self.expression.clone(), CharSet::all(), self.ending)?;
                edges = meant.outer_chars()?;
            }
        }
        let escapes = if edges.intersects(0x7F, last) { Escapes::Needed } else { Escapes::Unicode };
        let expression = self.expression.escaped(escapes);
        let rivals = self.rivals.as_ref().map(|rivals| rivals.escaped(Escapes::Unicode));
        Ok((Self { expression, rivals, ..self.clone() }, edges.intersects(0, 0x1F)))
    }
}
