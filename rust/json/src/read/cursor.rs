//! Runs a string's automaton and its length bounds together.

use std::convert::Infallible;

use tokensieve_automata::{Alphabet, Class, Dfa, Passage, Passages, StateId};
use tokensieve_regular::Recognizer;
use tokensieve_schema::UNBOUNDED;

use super::decoder::{Decoder, Event};

/// A state, and how many more characters must and may come. It can always be completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cursor {
    pub state: StateId,
    pub min: u32,
    pub max: u32,
}

/// An automaton, and whether it takes every escape. Only one that cares for no character does.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'d> {
    pub dfa: &'d Dfa,
    pub any_escape: bool,
}

impl<'d> Scanner<'d> {
    /// If the string is a quote: its passages, and the one at `cursor`.
    #[inline]
    pub fn passage(self, Cursor { state, min, max }: Cursor) -> Option<(&'d Passages, Passage)> {
        self.dfa.passage(state, min, max)
    }

    /// The cursor after an event. After a quote it is unchanged, if the string may end.
    #[inline]
    pub fn read(self, cursor: Cursor, event: Event) -> Option<Cursor> {
        match event {
            Event::Char(char) => self.after(cursor, self.dfa.alphabet().class_of(char)),
            Event::Quote => {
                (cursor.min == 0 && self.dfa.is_accepting(cursor.state)).then_some(cursor)
            }
            Event::Escaped if self.any_escape => self.count(cursor, cursor.state),
            Event::Escaped => None,
            Event::Partial(Decoder::Backslash | Decoder::Hex(..) | Decoder::Pair(_))
                if self.any_escape =>
            {
                (cursor.max > 0).then_some(cursor)
            }
            Event::Partial(decoder) => self.can_finish_char(cursor, decoder).then_some(cursor),
        }
    }

    fn can_finish_char(self, cursor: Cursor, decoder: Decoder) -> bool {
        match self.passage(cursor) {
            Some((passages, from)) => {
                decoder.candidates().any(|range| passages.steps_in(from, range).next().is_some())
            }
            None => self.outcomes(cursor, decoder).next().is_some(),
        }
    }

    /// Reads bytes that have no closing quote.
    pub fn run(
        self,
        mut cursor: Cursor,
        mut decoder: Decoder,
        bytes: &[u8],
    ) -> Option<(Cursor, Decoder)> {
        for &byte in bytes {
            let event = decoder.push(byte).filter(|event| !matches!(event, Event::Quote))?;
            (cursor, decoder) = (self.read(cursor, event)?, event.decoder());
        }
        Some((cursor, decoder))
    }

    /// The bytes with which a completion finishes a character that is begun, and the cursor then.
    pub fn finish_char(self, cursor: Cursor, decoder: Decoder) -> Option<(Vec<u8>, Cursor)> {
        let step = |&cursor: &Cursor, _, event| Ok::<_, Infallible>(self.read(cursor, event));
        let Ok(finished) = decoder.finish(cursor, step);
        finished
    }

    /// Whether the string may end after `bytes`.
    pub fn ends_after(self, cursor: Cursor, decoder: Decoder, bytes: &[u8]) -> bool {
        self.run(cursor, decoder, bytes).is_some_and(|(cursor, decoder)| {
            decoder.is_boundary() && self.read(cursor, Event::Quote).is_some()
        })
    }

    /// How many ways there are to finish, or `cap` if that is fewer.
    pub fn ways(self, cursor: Cursor, decoder: Decoder, cap: u64) -> u64 {
        let from = |cursor: Cursor| self.dfa.count(cursor.state, cursor.min, cursor.max, cap);
        if decoder.is_boundary() {
            return from(cursor);
        }
        let ways =
            self.outcomes(cursor, decoder).map(|(chars, next)| from(next).saturating_mul(chars));
        ways.fold(0, u64::saturating_add).min(cap)
    }

    /// The cursors that a partly read character can lead to, each with a number of characters.
    fn outcomes(self, cursor: Cursor, decoder: Decoder) -> impl Iterator<Item = (u64, Cursor)> {
        let ranges =
            decoder.candidates().flat_map(move |(lo, hi)| self.dfa.alphabet().ranges_in(lo, hi));
        ranges.filter_map(move |(lo, hi, class)| {
            Some(((hi - lo + 1).into(), self.after(cursor, class)?))
        })
    }

    #[inline]
    pub fn after(self, cursor: Cursor, class: Class) -> Option<Cursor> {
        self.count(cursor, self.dfa.step(cursor.state, class)?)
    }

    #[inline]
    fn count(self, Cursor { min, max, .. }: Cursor, state: StateId) -> Option<Cursor> {
        if (min, max) == (0, UNBOUNDED) {
            return Some(Cursor { state, min, max });
        }
        let (min, max) =
            (min.saturating_sub(1), if max == UNBOUNDED { max } else { max.checked_sub(1)? });
        self.dfa.fits(state, min, max).then_some(Cursor { state, min, max })
    }

    /// `cursor` without its upper bound, if that binds no completion after `chars` more characters.
    pub fn unlimited(self, cursor: Cursor, chars: u32) -> Cursor {
        Cursor { max: self.clamp_bounds(cursor, chars).max, ..cursor }
    }

    /// A cursor with the same fate on every run of at most `chars` characters, and with as little
    /// left of its bounds as that allows, so that the positions of a long string share a mask.
    pub fn clamp_bounds(self, Cursor { state, min, max }: Cursor, chars: u32) -> Cursor {
        if (min, max) != (0, UNBOUNDED) && max >= min.max(chars).saturating_add(self.dfa.slack()) {
            // Only a table is known to loop within so many characters.
            let loops = self.dfa.passages().is_none().then(|| chars + self.dfa.states() as u32 + 1);
            return Cursor { state, min: min.min(loops.unwrap_or(min)), max: UNBOUNDED };
        }
        Cursor { state, min, max }
    }
}

impl Recognizer for Scanner<'_> {
    type State = Cursor;

    fn alphabet(&self) -> &Alphabet {
        self.dfa.alphabet()
    }

    fn may_use(&self, class: Class) -> bool {
        self.dfa.uses(class)
    }

    #[inline]
    fn step(&mut self, cursor: Cursor, class: Class) -> Option<Cursor> {
        self.after(cursor, class)
    }
}
