//! A schema compiled for one vocabulary.

use std::sync::Arc;

use tokensieve_limits::{MOST_FORCED_BYTES, meter};
use tokensieve_regular::Closing;
use tokensieve_vocab::TokenSet;

use crate::language::Origin;
use crate::read::Reader;
use crate::{Error, JsonLanguage, JsonState, JsonTables, Result, Whitespace, budget, mask};

/// A few milliseconds.
const MOST_PRIMING_WORK: u64 = 400_000;

/// Steps the sequences of one schema. Threads may share it; they take turns at its solver.
pub struct JsonIndex {
    origin: Origin,
    tables: Arc<JsonTables>,
    /// The mask with which every sequence begins.
    first: Option<TokenSet>,
}

impl JsonIndex {
    pub fn new(language: &JsonLanguage, tables: Arc<JsonTables>) -> Result<Self, Error> {
        if language.options.whitespace == Whitespace::Spaced && !tables.chars().contains(' ') {
            return Err(Error::Unspellable(' '));
        }
        tables.prepare(language.options.whitespace);
        if let Some(origin) = language.origin(Some(&tables))? {
            return Ok(Self { origin, tables, first: None });
        }
        let Some(origin) = language.origin(None)? else {
            return Err(Error::Empty { pointer: language.empty_at()? });
        };
        let example =
            origin.start().explore(|mut reader, state| reader.completion(state, 1 << 20))?;
        let example = String::from_utf8_lossy(example.as_deref().unwrap_or_default()).into_owned();
        let missing = example.chars().find(|&char| !tables.sieve().spellable().contains(char));
        Err(Error::Unspellable(missing.unwrap_or('\\')))
    }

    /// Does ahead what most sequences need, as far as that is quick: the first mask, the masks of
    /// small patterns, and the places nearest to the start.
    pub fn primed(self) -> Self {
        let (Origin { schema, whitespace, .. }, start) = (&self.origin, self.start());
        if start.with_solver(|solver| solver.work_done()) > MOST_PRIMING_WORK / 4 {
            return self;
        }
        let first = meter::attempt(MOST_PRIMING_WORK, || {
            meter::unmetered(|| {
                mask::warm_small_patterns(&schema.terms, &self.tables, *whitespace)
            });
            mask::warm_places(&schema.terms, &start);
            let mut mask = vec![0; self.tables.vocab().words()];
            // If this fails, so will the first step, which reports it.
            self.fill(&start, &mut mask).ok().map(|()| TokenSet::from_words(mask))
        });
        if first.is_none() {
            // The solver was cut off in the middle of its work.
            self.origin.renew();
        }
        Self { first: first.flatten(), ..self }
    }

    /// Builds ahead the masks of the strings near the top of the schema.
    pub fn warm(&self) -> Result<(), Error> {
        Ok(mask::warm(&self.start(), &self.tables)?)
    }

    /// Bytes that this index alone holds, roughly.
    pub fn memory(&self) -> usize {
        self.origin.memory() + self.first.as_ref().map_or(0, TokenSet::memory)
    }

    pub fn start(&self) -> JsonState {
        self.origin.start()
    }

    /// The state after `bytes`, if the text can then still be completed.
    pub fn advance(&self, state: &JsonState, bytes: &[u8]) -> Result<Option<JsonState>, Error> {
        Ok(state.advance_long(bytes)?)
    }

    pub fn is_complete(&self, state: &JsonState) -> bool {
        state.is_complete()
    }

    /// Overwrites `mask` with the text tokens that may come next.
    pub fn fill(&self, state: &JsonState, mask: &mut [u32]) -> Result<(), Error> {
        if let Some(first) = self.first.as_ref().filter(|_| state.is_at_start()) {
            first.write_to(mask);
            return Ok(());
        }
        Ok(state.explore(|mut reader, state| {
            mask::fill(&mut reader, &self.tables, &state, mask, &mut ())
        })?)
    }

    /// The bytes that must come next, up to 64 KiB or as far as half of the step's work goes.
    pub fn forced_bytes(&self, state: &JsonState) -> Result<Vec<u8>, Error> {
        Ok(state.explore(|mut reader: Reader, mut state| -> Result<_> {
            let (mut forced, reserve) = (Vec::new(), meter::left() / 2);
            while forced.len() < MOST_FORCED_BYTES
                && !reader.is_complete(&state)
                && meter::left() >= reserve
            {
                let mut only = None;
                for byte in mask::likely_bytes(&mut reader, &state)? {
                    if let Some(next) = reader.read(state, &[byte])?
                        && only.replace((byte, next)).is_some()
                    {
                        return Ok(forced);
                    }
                }
                let Some((byte, next)) = only else { break };
                forced.push(byte);
                state = next;
            }
            Ok(forced)
        })?)
    }

    /// A short way to complete the text, if it takes at most `spare` tokens.
    pub fn closing(&self, state: &JsonState, spare: u32) -> Result<Closing, Error> {
        Ok(state.explore(|mut reader, state| {
            budget::closing(&mut reader, &self.tables, state, spare)
        })?)
    }

    /// True only if [`Self::closing`] would find a way, at a fraction of its cost.
    pub fn is_roomy(&self, state: &JsonState, spare: u32) -> Result<bool, Error> {
        let bound = state.explore(|mut reader, state| reader.bound(&state))?;
        Ok(budget::is_within(bound, &self.tables, spare))
    }

    /// [`Self::fill`], less the tokens after which the text would not close within `spare` tokens.
    /// Returns whether there were any.
    pub fn fill_within(
        &self,
        state: &JsonState,
        spare: u32,
        mask: &mut [u32],
    ) -> Result<bool, Error> {
        Ok(state.explore(|mut reader, state| {
            budget::fill(&mut reader, &self.tables, state, spare, mask)
        })?)
    }
}
