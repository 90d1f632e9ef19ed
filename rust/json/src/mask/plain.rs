//! The plain tokens that keep a string's automaton alive.
//!
//! A sweep finds them, unless the answer is known for a cursor that treats all short tokens alike.
//! That spares a sweep at each step of a string that counts its characters, or its words.

use std::sync::Arc;

use tokensieve_automata::{Dfa, StateId};
use tokensieve_limits::meter;
use tokensieve_schema::UNBOUNDED;
use tokensieve_vocab::{TokenId, TokenSet, allow, count};

use super::JsonTables;
use super::normalized::StringTokens;
use crate::read::{Cursor, Scanner};

/// Reading more tokens than this takes longer than a sweep.
const MOST_READ: usize = 1500;
/// Too many tokens are longer than this for a state that is alike only so far to be of use.
const LEAST_ALIKE: u32 = 12;
/// The swept states that are kept for each automaton.
const MOST_SWEPT: usize = 8;

/// The latest states of one automaton whose sweeps found many tokens.
pub(super) type Swept = Arc<[(StateId, Arc<TokenSet>)]>;

/// What is known of the tokens, by their numbers of characters.
struct Known {
    tokens: Arc<TokenSet>,
    /// Those of up to this length are alive just if they are among `tokens`.
    sure: u32,
    /// If present, no token is alive that is longer than this, or is not among `tokens`.
    most: Option<u32>,
}

/// `cursor` without the bounds that every completion meets.
#[inline]
pub(super) fn loosened(dfa: &Dfa, Cursor { state, min, max }: Cursor) -> Cursor {
    if (min, max) == (0, UNBOUNDED) || dfa.passages().is_some() {
        return Cursor { state, min, max };
    }
    let min = if min <= dfa.distance(state) { 0 } else { min };
    Cursor { state, min, max: if dfa.longest(state) <= max { UNBOUNDED } else { max } }
}

/// Whether every text that is alive without the least length can be padded to reach it.
pub(super) fn can_pad(dfa: &Dfa, Cursor { state, min, max }: Cursor) -> bool {
    dfa.is_elastic(state) || max - min >= dfa.slack() && dfa.is_endless()
}

impl JsonTables {
    /// The plain tokens that keep `cursor` alive, with some `others`.
    pub(super) fn with_plain_tokens(
        &self,
        content: &StringTokens,
        mut scanner: Scanner,
        cursor: Cursor,
        others: &[TokenId],
    ) -> Arc<TokenSet> {
        let finish = |mut words: Vec<u32>| {
            others.iter().for_each(|&token| allow(&mut words, token));
            TokenSet::from_words(words)
        };
        if let Some(known) = self.known(content, scanner, cursor)
            && let Some(words) = self.corrected(&known, scanner, cursor)
        {
            let tokens = finish(words);
            return if tokens == *known.tokens { known.tokens } else { tokens.into() };
        }
        let tokens = Arc::new(finish(self.sieve().sweep(&mut scanner, cursor, &self.plain)));
        if (cursor.min, cursor.max) == (0, UNBOUNDED) && tokens.len() > MOST_READ {
            let earlier = self.swept.remove(&scanner.dfa.id()).unwrap_or_default();
            let latest =
                [(cursor.state, tokens.clone())].into_iter().chain(earlier.iter().cloned());
            let swept: Swept = latest.take(MOST_SWEPT).collect();
            let bytes = swept.iter().map(|(_, tokens)| tokens.memory()).sum();
            self.swept.insert(scanner.dfa.id(), swept, bytes);
        }
        tokens
    }

    fn known(&self, content: &StringTokens, scanner: Scanner, cursor: Cursor) -> Option<Known> {
        let (dfa, Cursor { state, min, max }) = (scanner.dfa, cursor);
        if min > 0 {
            return None;
        } else if max != UNBOUNDED {
            let sure = if dfa.is_elastic(state) { max } else { max.checked_sub(dfa.slack())? };
            let unbounded = Cursor { max: UNBOUNDED, ..cursor };
            let tokens = self.string_mask(content, true, scanner, false, unbounded).tokens.clone();
            return Some(Known { tokens, sure, most: Some(max) });
        }
        let swept = self.swept.get(&dfa.id())?;
        let alike = swept.iter().map(|(other, tokens)| (dfa.alike_for(state, *other), tokens));
        let (sure, tokens) = alike.max_by_key(|it| it.0).filter(|it| it.0 >= LEAST_ALIKE)?;
        meter::spend(4 * sure.min(256) as usize);
        Some(Known { tokens: tokens.clone(), sure, most: None })
    }

    /// The mask of the live plain tokens, if what is `known` leaves few to be read.
    fn corrected(&self, known: &Known, mut scanner: Scanner, cursor: Cursor) -> Option<Vec<u32>> {
        let vocab = self.vocab();
        meter::spend(vocab.words() / 8);
        let mut words = vec![0; vocab.words()];
        known.tokens.write_to(&mut words);
        let mut unsure = match known.most {
            Some(most) => words.iter().zip(vocab.at_most(most)).map(|(a, b)| a & b).collect(),
            None => vocab.at_most(UNBOUNDED).to_vec(),
        };
        let sure = vocab.at_most(known.sure).iter().zip(&self.plain);
        for ((word, unsure), (sure, plain)) in words.iter_mut().zip(&mut unsure).zip(sure) {
            *word &= plain & sure;
            *unsure &= plain & !sure;
        }
        match count(&unsure) {
            0 => {}
            1..=MOST_READ => self.sieve().read(&mut scanner, cursor, &unsure, &mut words),
            _ => return None,
        }
        Some(words)
    }
}
