//! Finds a way to finish an item so that it differs from those that the reader holds.
//!
//! Most items plainly have one. Otherwise the shortest ending is tried, and then a few others. The
//! solver is told only of the repeats that stand in the way, and has the last word.

use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use tokensieve_limits::{deep, meter};

use crate::Result;
use crate::read::{
    Frame, Gap, Items, Mode, OpenString, Reader, State, Thread, Threads, equal_to_any,
};

/// Up to this many repeats are told to the solver at once, without trying other endings first.
const FEW_REPEATS: usize = 8;
const MOST_TRIES: usize = 48;
/// A try may be this many bytes longer than the shortest ending.
const MOST_DETOUR: usize = 24;
const STRUCTURE: &[u8] = b"0123456789,\"tfn[{-.]}";
const CONTENT: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-. \"";

/// How an item can end as a new one.
pub(crate) enum Ending<'a> {
    Never,
    TooLong,
    /// With the state after these bytes.
    By(Vec<u8>, State<'a>),
}

/// An array that holds items, at one of whose later items the reader stands.
#[derive(Clone, Copy)]
pub(crate) struct LongArray<'a> {
    frame: &'a Frame<'a>,
    pub items: &'a Items<'a>,
}

/// The long arrays around `state`, the innermost first.
pub(crate) fn long_arrays<'a>(state: &State<'a>) -> impl Iterator<Item = LongArray<'a>> + use<'a> {
    let is_between = matches!(state.mode, Mode::After);
    let frames = std::iter::successors(Some(state.frame), |frame| frame.parent);
    frames.take_while(|frame| frame.is_long).skip(is_between.into()).filter_map(|frame| {
        meter::spend(1);
        frame.items.filter(|items| items.count > 0).map(|items| LongArray { frame, items })
    })
}

/// Whether the items that `state` is in are new however they end.
pub(crate) fn is_new(state: &State) -> bool {
    long_arrays(state).all(|array| array.items.is_unlike(&state.item(array.items)))
}

/// Visits what is left, up to and with its closing quote, of each held string that begins like
/// the one that `state` is in.
pub(crate) fn each_held_rest(state: &State, quoted: &OpenString, mut visit: impl FnMut(&[u8])) {
    let mut content = None;
    for LongArray { items, .. } in long_arrays(state) {
        let begun = content.get_or_insert_with(|| {
            let mut item = state.item(items);
            item.split_off(item.len() - quoted.depth as usize)
        });
        for held in items.held() {
            meter::spend(held.strings.len());
            for rest in held.strings.iter().filter_map(|it| it.strip_prefix(&begun[..])) {
                meter::spend(4);
                visit(rest);
            }
        }
    }
}

impl<'a> Reader<'a, '_> {
    /// Whether the items that `state` is in can all end as new ones.
    pub fn is_viable(&mut self, state: &State<'a>) -> Result<bool> {
        let Some(array) = self.may_repeat_in(state) else { return Ok(true) };
        Ok(!matches!(self.new_ending(*state, array, usize::MAX)?, Ending::Never))
    }

    pub fn if_viable(&mut self, state: Option<State<'a>>) -> Result<Option<State<'a>>> {
        match state {
            Some(state) if self.is_viable(&state)? => Ok(Some(state)),
            _ => Ok(None),
        }
    }

    /// The outermost long array around `state`, unless a short ending is plainly new.
    pub fn may_repeat_in(&self, state: &State<'a>) -> Option<LongArray<'a>> {
        let held =
            long_arrays(state).fold(0u32, |sum, array| sum.saturating_add(array.items.count));
        let outermost = long_arrays(state).last().filter(|_| !state.skips_text)?;
        (!self.has_more_ways(state, held) && !is_new(state)).then_some(outermost)
    }

    /// Whether the string or number that `state` is in can surely end in more than `count` ways.
    fn has_more_ways(&self, state: &State, count: u32) -> bool {
        meter::spend(16);
        match state.mode {
            Mode::Number { digits, sets } => {
                sets.iter().any(|&(_, set)| self.solver.numerals(set).exceeds(digits, count))
            }
            Mode::String(quoted) => {
                quoted.candidates.iter().any(|candidate| match &candidate.text {
                    Some(text) if self.solver.text(text.id).endless => true,
                    // Other keys in another order may make the same object.
                    _ if quoted.is_key => false,
                    None => candidate.words.len() > count as usize,
                    Some(text) => {
                        let taken = u64::from(count) + candidate.words.len() as u64;
                        self.scanner(text).ways(text.cursor, quoted.decoder, taken + 1) > taken
                    }
                })
            }
            _ => false,
        }
    }

    /// A short way, of up to `limit` bytes, to end the item of `array` that `state` is in.
    pub fn new_ending(
        &mut self,
        state: State<'a>,
        array: LongArray<'a>,
        limit: usize,
    ) -> Result<Ending<'a>> {
        let begun = state.item(array.items);
        let mut awaited = Threads::from_slice(array.frame.threads);
        let mut is_first = true;
        loop {
            let Some(alone) = self.reread(&state, array, &awaited, &begun)? else {
                return Ok(Ending::Never);
            };
            let Some(shortest) = deep(|| self.completion(alone, limit))? else {
                return Ok(Ending::TooLong);
            };
            if let Some(after) = self.ended(state, &shortest)? {
                return Ok(Ending::By(shortest, after));
            }
            let repeat = [&begun[..], &shortest].concat();
            let mut repeats = vec![&repeat[..]];
            if std::mem::take(&mut is_first) {
                let texts = array.items.held().map(|held| held.text);
                let mut alike = texts.filter(|text| text.starts_with(&begun));
                repeats.extend(alike.by_ref().take(FEW_REPEATS));
                meter::charge(array.items.count as usize / 4)?;
                if repeats.len() > FEW_REPEATS || array.frame.depth < state.frame.depth {
                    let seed = FxBuildHasher.hash_one((&begun, array.items.count));
                    if let Some((text, after)) = self.try_others(state, alone, &shortest, seed)? {
                        return Ok(if text.len() > limit {
                            Ending::TooLong
                        } else {
                            Ending::By(text, after)
                        });
                    }
                }
                repeats.extend(alike);
            }
            let repeats = equal_to_any(self.solver, &repeats)?;
            awaited.iter_mut().for_each(|it| it.value = self.solver.minus(it.value, repeats));
        }
    }

    /// `state` as if its item, which is `begun`, were a whole text and had to satisfy `awaited`.
    fn reread(
        &mut self,
        state: &State<'a>,
        array: LongArray<'a>,
        awaited: &[Thread],
        begun: &[u8],
    ) -> Result<Option<State<'a>>> {
        meter::charge(64 + 8 * begun.len())?;
        let mut threads = Threads::new();
        for &thread in awaited {
            threads.extend(self.solver.inhabited(thread.value)?.then_some(thread));
        }
        let Some(threads) = self.settle(threads) else { return Ok(None) };
        let frame = self.arena.alloc(array.frame.with(threads).into_root());
        let mut alone = State { mode: Mode::Value, frame, tape: None, ..*state };
        for &byte in begun {
            let Some(next) = self.parse(&alone, byte)? else { return Ok(None) };
            alone = next;
        }
        // The tape has no whitespace, which may have ended a number.
        let is_ended = matches!((alone.mode, state.mode), (Mode::Number { .. }, Mode::After));
        let alone = if is_ended { self.end_number(&alone) } else { Some(alone) };
        deep(|| self.if_viable(alone.map(|alone| State { gap: state.gap, ..alone })))
    }

    /// The state after `ending` has ended the item, unless that is a repeat.
    fn ended(&mut self, state: State<'a>, ending: &[u8]) -> Result<Option<State<'a>>> {
        meter::charge(8 * ending.len())?;
        Ok(self.read_loosely(state, ending)?.and_then(|next| match next.mode {
            Mode::Number { .. } => self.end_number(&next),
            _ => Some(next),
        }))
    }

    /// Tries endings that leave the `shortest` at random, by more and more bytes.
    fn try_others(
        &mut self,
        state: State<'a>,
        alone: State<'a>,
        shortest: &[u8],
        seed: u64,
    ) -> Result<Option<(Vec<u8>, State<'a>)>> {
        let mut along = vec![alone];
        for &byte in shortest {
            along.extend(self.step(&along[along.len() - 1], byte)?);
        }
        let (mut rng, mut forks) = (Rng::with_seed(seed), Vec::from_iter(0..along.len()));
        let mut tries = 0;
        while tries < MOST_TRIES && !forks.is_empty() {
            let fork = rng.usize(..forks.len());
            let (mut at, mut text) = (along[forks[fork]], shortest[..forks[fork]].to_vec());
            let mut avoided = shortest.get(text.len()).copied();
            for _ in 0..(1 + tries / 2).min(8) {
                let Some((byte, next)) = self.any_step(&at, avoided.take(), &mut rng)? else {
                    break;
                };
                text.push(byte);
                at = next;
            }
            if text.len() == forks[fork] {
                forks.swap_remove(fork);
                continue;
            }
            tries += 1;
            let room = (shortest.len() + MOST_DETOUR).saturating_sub(text.len());
            if deep(|| self.is_viable(&at))?
                && let Some(rest) = deep(|| self.completion(at, room))?
            {
                text.extend(rest);
                if let Some(after) = self.ended(state, &text)? {
                    return Ok(Some((text, after)));
                }
            }
        }
        Ok(None)
    }

    fn any_step(
        &mut self,
        state: &State<'a>,
        avoided: Option<u8>,
        rng: &mut Rng,
    ) -> Result<Option<(u8, State<'a>)>> {
        let bytes: &[u8] = match state.mode {
            Mode::String(_) => CONTENT,
            _ if state.gap == Gap::Due => b" ",
            _ => STRUCTURE,
        };
        let (before, after) = bytes.split_at(rng.usize(..bytes.len()));
        for &byte in after.iter().chain(before).filter(|&&byte| Some(byte) != avoided) {
            meter::charge(6)?;
            if let Some(next) = self.step(state, byte)? {
                return Ok(Some((byte, next)));
            }
        }
        Ok(None)
    }
}
