//! What one lexeme that has ended demands of the text after it.

use tokensieve_automata::{CharSet, Condition, Lazy, StateId};
use tokensieve_limits::meter;

use super::automaton::step;
use super::samples::one_of_each;
use super::{Cursor, Lexer, Starts, slot_of};
use crate::Result;

/// The most states that are searched for the ways in which a lexeme may end.
const MOST_STATES: usize = 256;

/// What a finished lexeme demands of the text that follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Demand {
    /// That the look-ahead of the match that ended in this state holds.
    Match(StateId),
    /// That this remainder of a look-ahead holds.
    Condition(StateId),
    /// That the rivals in this state find no longer match.
    Longest(StateId),
    /// That no character of the lexeme comes next. If it is its own only rival, no end asks more.
    Apart,
}

/// What one more character makes of a demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Met,
    Failed,
    Pending(Demand),
}

impl Lexer {
    /// What ending at `cursor` demands of the text that follows.
    #[inline]
    pub fn demands(&self, cursor: Cursor) -> impl Iterator<Item = Demand> + use<> {
        let ahead = self.main.is_conditional(cursor.state).then_some(Demand::Match(cursor.state));
        let rival = if self.is_own_rival { Some(cursor.state) } else { cursor.rival };
        ahead.into_iter().chain(rival.map(Demand::Longest))
    }

    #[inline]
    pub fn judge(&mut self, demand: Demand, char: char) -> Result<Verdict> {
        let class = self.main.alphabet().class_of(char);
        let condition = match demand {
            Demand::Match(state) => self.guarded().after_match(state, class)?,
            Demand::Condition(state) => self.guarded().after_condition(state, class)?,
            Demand::Apart if self.chars().contains(char) => Condition::Failed,
            Demand::Apart => Condition::Met,
            Demand::Longest(_) if self.yields_lines && matches!(char, '\n' | '\r') => {
                Condition::Met
            }
            Demand::Longest(state) => {
                let never_backtracks = self.never_backtracks;
                let rivals = match &mut self.rivals {
                    Some(rivals) => &mut **rivals,
                    None => self.guarded(),
                };
                return Ok(match step(rivals, state, char)? {
                    None => Verdict::Met,
                    Some(next) if never_backtracks || rivals.is_accepting(next) => Verdict::Failed,
                    Some(next) => Verdict::Pending(Demand::Longest(next)),
                });
            }
        };
        Ok(match condition {
            Condition::Met => Verdict::Met,
            Condition::Failed => Verdict::Failed,
            Condition::Pending(state) => Verdict::Pending(Demand::Condition(state)),
        })
    }

    #[inline]
    fn guarded(&mut self) -> &mut Lazy {
        self.main.as_lazy().expect("a literal demands nothing")
    }

    /// Returns whether the end of the text meets `demand`.
    pub fn is_met_at_end(&mut self, demand: Demand) -> Result<bool> {
        match demand {
            Demand::Match(state) | Demand::Condition(state) => self.main.may_end_text(state),
            Demand::Longest(_) | Demand::Apart => Ok(true),
        }
    }

    /// Includes all of `chars` that may directly follow some match, and whether the end of the text may.
    pub fn all_followers(&mut self, chars: &CharSet) -> Result<(Starts, bool)> {
        let (mut slots, mut may_end_text) = (Starts::NONE, false);
        let (cursors, true) = self.reachable(if self.is_guarded { MOST_STATES } else { 0 })? else {
            return Ok((Starts::ALL, true));
        };
        for cursor in cursors {
            if self.can_end(cursor) {
                slots |= self.followers(cursor, chars)?;
                may_end_text |= self.main.may_end_text(cursor.state)?;
            }
        }
        Ok((slots, may_end_text))
    }

    /// The slots of those of `chars` that may directly follow a match that ends at `cursor`.
    /// Any other character would seem to, since no longer match can hold it.
    fn followers(&mut self, cursor: Cursor, chars: &CharSet) -> Result<Starts> {
        let mut slots = Starts::NONE;
        let beyond_ascii = chars.intersection(&CharSet::from_ranges([('\u{80}', char::MAX)]));
        let others = one_of_each(&self.alphabets(), &beyond_ascii, false)?;
        meter::charge(256)?;
        'chars: for char in ('\0'..='\x7F').filter(|&char| chars.contains(char)).chain(others) {
            for demand in self.demands(cursor) {
                if self.judge(demand, char)? == Verdict::Failed {
                    continue 'chars;
                }
            }
            slots |= Starts::of(slot_of(char));
        }
        Ok(slots)
    }
}
