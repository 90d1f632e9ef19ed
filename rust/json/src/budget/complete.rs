//! Writes a short completion of a text, by always taking the cheapest way on.
//!
//! Everything written goes through the reader, so a completion is valid whatever the costs say.

use tokensieve_limits::meter;
use tokensieve_schema::{Kind, spell};
use tokensieve_solver::{ContainerState, Cost, Key, TooHard};

use crate::Result;
use crate::read::{Candidate, Container, Gap, Mode, OpenString, Reader, State, Thread};
use crate::unique::{Ending, long_arrays};

/// An ending of up to this many characters is as quick to write as to rule out.
const SHORT_ENDING: u32 = 4;

fn stuck() -> TooHard {
    TooHard::because("found no way to complete the text")
}

impl<'a> Reader<'a, '_> {
    /// Bytes that complete the text, unless they would be more than `limit`.
    pub fn completion(&mut self, mut state: State<'a>, limit: usize) -> Result<Option<Vec<u8>>> {
        let mut text = Vec::new();
        while !matches!(state.mode, Mode::Done) {
            let Some(next) = self.write_on(state, &mut text, limit)? else { return Ok(None) };
            state = next;
        }
        Ok(Some(text))
    }

    /// Finishes the lexeme that `state` is in, or else takes one step towards the end.
    /// Gives up if `text` would grow past `limit`.
    pub fn write_on(
        &mut self,
        mut state: State<'a>,
        text: &mut Vec<u8>,
        limit: usize,
    ) -> Result<Option<State<'a>>> {
        let (start, is_array) = (text.len(), state.frame.container == Container::Array);
        meter::charge(24)?;
        if let Some(array) = long_arrays(&state).last().filter(|_| !state.skips_text) {
            return match self.new_ending(state, array, limit.saturating_sub(start))? {
                Ending::Never => Err(stuck()),
                Ending::TooLong => Ok(None),
                Ending::By(ending, after) => {
                    text.extend(ending);
                    Ok(Some(after))
                }
            };
        }
        match state.mode {
            _ if state.gap == Gap::Due => text.push(b' '),
            Mode::Done => {}
            Mode::Colon => text.push(b':'),
            Mode::Key(_) => text.push(b'"'),
            Mode::Constant(rest) => text.extend_from_slice(rest),
            Mode::Number { digits, sets } => {
                meter::charge(32 * sets.len())?;
                let endings = sets
                    .iter()
                    .filter_map(|&(_, set)| self.solver.numerals(set).completion(digits));
                text.extend(endings.min_by_key(Vec::len).ok_or_else(stuck)?);
                let whole = self.read(state, &text[start..])?;
                return whole.and_then(|whole| self.end_number(&whole)).map(Some).ok_or_else(stuck);
            }
            Mode::String(quoted) => {
                match self.ending(&state, &quoted, limit.saturating_sub(start))? {
                    Some(ending) => text.extend(ending.into_iter().chain([b'"'])),
                    None => return Ok(None),
                }
            }
            Mode::Value => {
                let value = self.keep_cheapest(&mut state, true)?.value;
                match self.solver.cheapest(value)?.1 {
                    Kind::Null => text.push(b'n'),
                    Kind::True => text.push(b't'),
                    Kind::False => text.push(b'f'),
                    Kind::String => text.push(b'"'),
                    Kind::Array => text.push(b'['),
                    Kind::Object => text.push(b'{'),
                    Kind::Number => {
                        let set = self.solver.opening(value)?.numerals.ok_or_else(stuck)?;
                        text.extend(self.solver.numerals(set).completion(b"").ok_or_else(stuck)?);
                    }
                }
            }
            Mode::First | Mode::After => {
                let progress = self.keep_cheapest(&mut state, false)?.progress;
                match state.mode {
                    _ if self.solver.closable(progress) => {
                        text.push(if is_array { b']' } else { b'}' })
                    }
                    Mode::After => text.push(b','),
                    _ if is_array => return self.await_item(state)?.map(Some).ok_or_else(stuck),
                    _ => text.push(b'"'),
                }
            }
        }
        if text.len() > limit {
            return Ok(None);
        }
        meter::charge(2 * (text.len() - start))?;
        self.read_loosely(state, &text[start..])?.map(Some).ok_or_else(stuck)
    }

    /// Drops all of the frame's threads but the cheapest to finish.
    pub fn keep_cheapest(&mut self, state: &mut State<'a>, with_value: bool) -> Result<Thread> {
        if let [only] = state.frame.threads {
            return Ok(*only);
        }
        meter::charge(4 * state.frame.threads.len())?;
        let mut costs = Vec::new();
        for &thread in state.frame.threads {
            let value =
                if with_value { self.solver.cheapest(thread.value)?.0 } else { Cost::default() };
            costs.push((value + self.solver.rest(thread.progress)?, thread));
        }
        let (_, best) = costs.into_iter().min().ok_or_else(stuck)?;
        state.frame = self.arena.alloc(state.frame.with(self.arena.alloc([best])));
        Ok(best)
    }

    /// The content that best finishes a string, of at most `limit` bytes.
    fn ending(
        &mut self,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        limit: usize,
    ) -> Result<Option<Vec<u8>>> {
        let progress =
            |candidate: &Candidate| state.frame.threads[candidate.thread as usize].progress;
        // A key that the object needs anyway beats every other key of the same thread.
        let mut options = Vec::new();
        for candidates in quoted.candidates.chunk_by(|a, b| a.thread == b.thread) {
            let needed = if quoted.is_key {
                self.solver.next_needed_key(progress(&candidates[0]))?
            } else {
                None
            };
            let mut all: Vec<(Candidate, Key)> =
                candidates.iter().flat_map(|candidate| self.choices(candidate)).collect();
            meter::charge(8 + 2 * all.len())?;
            if all.iter().any(|&(_, key)| Some(key) == needed) {
                all.retain(|&(_, key)| Some(key) == needed);
            }
            options.append(&mut all);
        }
        // Long endings come last, so that those that cannot win need not be written.
        let long = |candidate: &Candidate| {
            candidate.text.map(|text| text.cursor.min).filter(|&chars| chars > SHORT_ENDING)
        };
        options.sort_by_key(|(candidate, _)| long(candidate));
        let after = |reader: &mut Self, candidate: &Candidate, key| match state.frame.container {
            Container::Root => Ok(Cost::default()),
            _ if quoted.is_key => reader.cost_after(progress(candidate), key),
            _ => reader.solver.rest(progress(candidate)),
        };
        let mut best: Option<(Cost, Vec<u8>)> = None;
        for (candidate, key) in options {
            meter::charge(16)?;
            if let (Some(chars), Some((cost, _))) = (long(&candidate), &best)
                && *cost <= Cost::of(chars.into()) + after(self, &candidate, key)?
            {
                continue;
            }
            let Some(ending) = self.candidate_ending(state, quoted, candidate, limit)? else {
                continue;
            };
            // A value and a bracket must follow a key, and its branches can be dear to find.
            let least = Cost::of(ending.len() as u64 + 2);
            if quoted.is_key && best.as_ref().is_some_and(|best| best.0 <= least) {
                continue;
            }
            let cost = Cost::of(ending.len() as u64) + after(self, &candidate, key)?;
            if best.as_ref().is_none_or(|best| cost < best.0) {
                best = Some((cost, ending));
            }
        }
        Ok(best.map(|(_, ending)| ending))
    }

    /// A candidate split into single words, or else whole, each with its key.
    fn choices(&self, &candidate: &Candidate) -> Vec<(Candidate, Key)> {
        if let Some(text) = candidate.text {
            return vec![(candidate, text.key)];
        }
        let single = |index| Candidate {
            words: candidate.words.split_at(index).1.split_at(1).0,
            ..candidate
        };
        let entries = self.solver.entries(candidate.words).iter().enumerate();
        entries.map(|(index, entry)| (single(index), entry.key)).collect()
    }

    fn cost_after(&mut self, progress: ContainerState, key: Key) -> Result<Cost> {
        let mut costs = Vec::new();
        for branch in self.solver.branches(progress, key)?.to_vec() {
            costs.push(self.solver.cheapest(branch.value)?.0 + self.solver.rest(branch.next)?);
        }
        costs.into_iter().min().ok_or_else(stuck)
    }

    fn candidate_ending(
        &mut self,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        candidate: Candidate,
        limit: usize,
    ) -> Result<Option<Vec<u8>>> {
        let Some(text) = candidate.text else {
            let spelling = self.solver.spelling(self.solver.entries(candidate.words)[0].word);
            meter::charge(spelling.len() / 16)?;
            return Ok(Some(spelling[quoted.depth as usize..].to_vec()));
        };
        if text.guest.is_some() {
            return self.guest_ending(&text, quoted.decoder, limit);
        } else if text.cursor.min as usize > limit {
            return Ok(None);
        }
        meter::charge(32 + 6 * text.cursor.min as usize)?;
        let alone = self.alone(state, quoted, candidate);
        let finished = quoted.decoder.finish(alone, |state, byte, _| self.step(state, byte))?;
        let Some((mut ending, State { mode: Mode::String(quoted), .. })) = finished else {
            return Err(stuck());
        };
        let candidate = &quoted.candidates[0];
        let cursor = candidate.text.ok_or_else(stuck)?.cursor;
        let dfa = &self.solver.text(text.id).dfa;
        let rests = dfa.strings(cursor.state, cursor.min, cursor.max).map(|rest| spell(&rest));
        let rest = rests
            .take_while(|rest| meter::charge(32 + 2 * rest.len()).is_ok())
            .find(|rest| !self.is_taken(candidate, &quoted, rest.as_bytes()))
            .ok_or_else(stuck)?;
        ending.extend(rest.into_bytes());
        Ok(Some(ending))
    }
}
