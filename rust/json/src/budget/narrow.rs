//! Takes from a mask the tokens after which the text would not close in time.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tokensieve_limits::meter;
use tokensieve_solver::{Cost, List};
use tokensieve_vocab::{TokenId, allowed, forbid};

use super::count::{Counter, NEVER};

use super::{byte_limit, is_well_within, leaving};
use crate::mask::{number, tokens_along};
use crate::read::{
    Candidate, Cursor, Decoder, Gap, Mode, OpenString, Reader, State, TextRun, Thread,
};
use crate::unique::each_held_rest;
use crate::{JsonTables, Result};

/// Where keys or items must differ, tokens that look alike can have completions that differ a
/// little. Within this many tokens of the limit, a group's count is then not trusted.
const MARGIN: u64 = 4;

/// So many of a string's tables are not counted, so that a mask seldom depends on whether they were
/// cached. Each is one pass over the vocabulary.
const FREE_TABLES: usize = 2;

/// The rest of a lexeme, and all that the completion after it depends on.
type CompletionKey<'a> =
    (Vec<u8>, std::mem::Discriminant<Mode<'a>>, bool, Option<usize>, &'a [Thread]);

/// Where a string's automata stand.
type AutomataKey = (SmallVec<[Option<Cursor>; 2]>, Decoder);

struct Narrowing<'n, 'a, 's> {
    reader: &'n mut Reader<'a, 's>,
    tables: &'n JsonTables,
    state: State<'a>,
    spare: u32,
    counts: FxHashMap<CompletionKey<'a>, u64>,
    counter: Counter<'a>,
    /// With this much of the step's work left, only bounds decide.
    reserve: u64,
}

/// Returns whether any token was taken.
pub(super) fn narrow<'a>(
    reader: &mut Reader<'a, '_>,
    tables: &JsonTables,
    state: State<'a>,
    spare: u32,
    mask: &mut [u32],
) -> Result<bool> {
    let before = mask.to_vec();
    let mut undecided = before.clone();
    let mut narrowing = Narrowing {
        reader,
        tables,
        state,
        spare,
        counts: FxHashMap::default(),
        counter: Counter::default(),
        reserve: meter::left() / 8,
    };
    let mut needs_no_key = false;
    if let Mode::String(quoted) = &state.mode {
        let bound = narrowing.reader.bound(&state)?;
        let is_lone_key = quoted.is_key && !state.frame.records;
        // No completion makes up a key this long, so it need not be kept for each token.
        narrowing.state.skips_text |= is_lone_key && u64::from(quoted.depth) > 4 * bound.tokens;
        needs_no_key = is_lone_key && !bound.unsure;
        narrowing.decide_inside(quoted, &mut undecided, mask)?;
    }
    let mut tokens: Vec<_> =
        allowed(&undecided).map(|token| (tables.vocab().bytes(token), token)).collect();
    tokens.sort_unstable();
    // Without a comma no other key begins, so unless the completion makes one up, this one is moot.
    let (skips_text, exact): (Vec<_>, _) =
        tokens.into_iter().partition(|(bytes, _)| needs_no_key && !bytes.contains(&b','));
    narrowing.decide_each(State { skips_text: true, ..state }, skips_text, mask)?;
    narrowing.decide_each(narrowing.state, exact, mask)?;
    Ok(*mask != *before)
}

impl<'a> Narrowing<'_, 'a, '_> {
    /// Takes the tokens in order of their bytes, so that those that begin alike share frames.
    fn decide_each(
        &mut self,
        start: State<'a>,
        tokens: Vec<(&[u8], TokenId)>,
        mask: &mut [u32],
    ) -> Result<()> {
        let (mut path, mut last) = (vec![start], &[][..]);
        for (bytes, token) in tokens {
            path.truncate(1 + bytes.iter().zip(last).take_while(|(a, b)| a == b).count());
            while let Some(&byte) = bytes.get(path.len() - 1)
                && let Some(next) = self.reader.step(&path[path.len() - 1], byte)?
            {
                path.push(next);
            }
            last = bytes;
            let Some(&next) = path.get(bytes.len()) else { continue };
            if !self.fits(next)? {
                forbid(mask, token);
            }
        }
        Ok(())
    }

    fn fits(&mut self, state: State<'a>) -> Result<bool> {
        meter::charge(8)?;
        let bound = self.reader.bound(&state)?;
        if is_well_within(bound, self.tables, self.spare) {
            return Ok(true);
        }
        Ok(leaving(self.reserve, || self.fits_by_count(state, bound))?.unwrap_or(false))
    }

    fn fits_by_count(&mut self, state: State<'a>, bound: Cost) -> Result<bool> {
        if state.frame.is_long {
            return Ok(self.count(state)? <= self.spare.into());
        }
        let (mut text, mut after) = (Vec::new(), state);
        if matches!(state.mode, Mode::String(_) | Mode::Number { .. }) {
            let limit = byte_limit(self.tables, self.spare);
            let Some(next) = self.reader.write_on(state, &mut text, limit)? else {
                return Ok(false);
            };
            after = next;
        }
        let parent = after.frame.parent.map(|parent| std::ptr::from_ref(parent).addr());
        let key = (
            text,
            std::mem::discriminant(&after.mode),
            after.gap == Gap::Due,
            parent,
            after.frame.threads,
        );
        let shares =
            self.tables.spells_bytewise && !matches!(after.mode, Mode::Constant(_) | Mode::Key(_));
        let count = match self.counts.get(&key) {
            Some(&count)
                if shares && (!bound.unsure || count.abs_diff(self.spare.into()) > MARGIN) =>
            {
                count
            }
            _ => self.count(state)?,
        };
        self.counts.insert(key, count);
        Ok(count <= self.spare.into())
    }

    /// The tokens in the completion of `state`.
    fn count(&mut self, state: State<'a>) -> Result<u64> {
        let limit = byte_limit(self.tables, self.spare);
        if self.tables.spells_bytewise {
            let count = self.counter.count(self.reader, self.tables.vocab(), state, limit)?;
            // The ending of an escape may have a letter that the vocabulary lacks.
            if count < NEVER || self.tables.chars().is_all() {
                return Ok(count);
            }
        }
        let tokens = self.reader.route(self.tables.vocab(), state, limit)?;
        Ok(tokens.map_or(NEVER, |tokens| tokens.len() as u64))
    }

    /// Decides the many tokens that stay in the string and follow no listed word or earlier key.
    /// After those only the automata are left, so the tokens that move them alike share a verdict.
    fn decide_inside(
        &mut self,
        quoted: &OpenString<'a>,
        undecided: &mut [u32],
        mask: &mut [u32],
    ) -> Result<()> {
        let texts: SmallVec<[_; 2]> =
            quoted.candidates.iter().filter_map(|candidate| candidate.text).collect();
        if texts.is_empty() {
            return Ok(());
        }
        let vocab = self.tables.vocab();
        let mut on_path = FxHashSet::default();
        for candidate in quoted.candidates {
            let note = |rest: &[u8]| on_path.extend(tokens_along(vocab.trie(), rest));
            self.reader.each_rest(candidate, quoted, |_| true, note);
        }
        each_held_rest(&self.state, quoted, |rest| {
            on_path.extend(tokens_along(vocab.trie(), rest))
        });
        let apart = quoted.candidates.iter().filter(|candidate| candidate.text.is_some());
        let apart: Vec<_> =
            apart.map(|&candidate| Candidate { words: List::default(), ..candidate }).collect();
        let apart = OpenString {
            candidates: self.reader.arena.alloc_slice_copy(&apart),
            seen: None,
            ..*quoted
        };
        let bound = self.reader.bound(&State { mode: Mode::String(apart), ..self.state })?;
        let all_fit = is_well_within(bound, self.tables, self.spare);
        if bound.unsure && !all_fit {
            // A string that the completion makes up must be another if a token begins it here.
            let text = self
                .reader
                .completion(self.state, byte_limit(self.tables, self.spare))?
                .unwrap_or_default();
            let quotes = (1..).zip(&text).filter(|&(_, &byte)| byte == b'"');
            for start in quotes.map(|(start, _)| start + quoted.depth as usize).chain([0]) {
                on_path.extend(tokens_along(vocab.trie(), text.get(start..).unwrap_or_default()));
            }
        }
        let mut pending = undecided.to_vec();
        on_path.into_iter().for_each(|token| forbid(&mut pending, token));

        let all_alike = matches!(&texts[..], [text] if self.reader.solver.text(text.id).free && text.cursor.min <= 1);
        if quoted.decoder.is_boundary() {
            let whole: Vec<u32> =
                pending.iter().zip(&self.tables.whole).map(|(a, b)| a & b).collect();
            let mut fit = whole.clone();
            if !all_fit && !all_alike {
                self.keep_fitting(&texts, &mut fit)?;
            } else if !all_fit
                && let Some(token) = allowed(&whole).next()
                && !self.fits_after(token)?
            {
                fit.fill(0);
            }
            for (index, (whole, fit)) in whole.into_iter().zip(fit).enumerate() {
                pending[index] &= !whole;
                undecided[index] &= !whole;
                mask[index] &= fit | !whole;
            }
        }

        let mut verdicts = FxHashMap::<AutomataKey, bool>::default();
        for token in allowed(&pending) {
            meter::charge(4 * texts.len())?;
            let mut key = (SmallVec::new(), None);
            for text in &texts {
                let scanner = self.reader.scanner(text);
                let end = scanner.run(text.cursor, quoted.decoder, vocab.bytes(token));
                // Once a string may end, how much longer it could be is of no interest.
                let settled = |(cursor, decoder): (Cursor, Decoder)| match decoder.is_boundary() {
                    true => scanner.unlimited(cursor, 0),
                    false => cursor,
                };
                key.0.push(end.map(settled));
                key.1 = key.1.or(end.map(|(_, decoder)| decoder));
            }
            let (cursors, Some(decoder)) = key else { continue };
            let key = (cursors, decoder);
            let fit = match verdicts.get(&key) {
                _ if all_fit => true,
                Some(&fit) => fit,
                None => *verdicts.entry(key).or_insert(self.fits_after(token)?),
            };
            forbid(undecided, token);
            if !fit {
                forbid(mask, token);
            }
        }
        Ok(())
    }

    /// Takes from `tokens`, which are whole characters, those that do not fit.
    fn keep_fitting(&mut self, texts: &[TextRun], tokens: &mut [u32]) -> Result<()> {
        let listed: Vec<_> = allowed(tokens).collect();
        // Each automaton in turn divides the tokens into finer groups.
        let (mut groups, mut count, mut done) = (vec![0; listed.len()], 1, Vec::new());
        for text in texts {
            meter::charge(listed.len() / 4)?;
            let build = || self.tables.ends(self.reader.scanner(text), text.cursor);
            let ends = if done.len() < FREE_TABLES { meter::unmetered(build) } else { build() };
            if done.iter().any(|other| Arc::ptr_eq(other, &ends)) {
                continue;
            }
            let mut finer = FxHashMap::default();
            for (group, token) in groups.iter_mut().zip(&listed) {
                let end = ends.of_token[token.0 as usize];
                *group = if count == 1 { end } else { number(&mut finer, (*group, end)) };
            }
            count = if count == 1 { ends.count } else { finer.len() };
            done.push(ends);
        }
        let mut verdicts = vec![None; count];
        for (token, group) in listed.into_iter().zip(groups) {
            let verdict = &mut verdicts[group as usize];
            if verdict.is_none() {
                *verdict = Some(self.fits_after(token)?);
            }
            if *verdict == Some(false) {
                forbid(tokens, token);
            }
        }
        Ok(())
    }

    fn fits_after(&mut self, token: TokenId) -> Result<bool> {
        let Some(next) = self.reader.read(self.state, self.tables.vocab().bytes(token))? else {
            return Ok(false);
        };
        self.fits(next)
    }
}
