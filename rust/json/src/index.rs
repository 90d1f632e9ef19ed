//! A schema compiled for one vocabulary.

use std::hash::Hasher;
use std::sync::Arc;

use tokensieve_limits::{MOST_FORCED_BYTES, meter};
use tokensieve_regular::{Closing, Likeness, Machine, Stepped};
use tokensieve_schema::Schema;
use tokensieve_vocab::TokenSet;

use crate::read::Reader;
use crate::{Error, JsonLanguage, JsonState, JsonTables, Result, Whitespace, budget, mask};

/// Under 20 ms.
const MOST_PRIMING_WORK: u64 = 1_800_000;
/// A schema whose solver has done more than this is not primed.
const HARD_SCHEMA_WORK: u64 = 100_000;

/// The [`Machine`] of one schema. Its own methods serve a grammar that embeds the schema.
pub struct JsonIndex {
    schema: Arc<Schema>,
    whitespace: Whitespace,
    start: JsonState,
    tables: Arc<JsonTables>,
    /// The mask with which every sequence begins.
    first: Option<TokenSet>,
}

impl JsonIndex {
    pub fn new(language: &JsonLanguage, tables: Arc<JsonTables>) -> Result<Self, Error> {
        let (schema, whitespace) = (language.schema.clone(), language.options.whitespace);
        if whitespace == Whitespace::Spaced && !tables.chars().contains(' ') {
            return Err(Error::Unspellable(' '));
        }
        tables.prepare(whitespace);
        if let Some(start) = language.solve(Some(&tables))? {
            return Ok(Self { schema, whitespace, start, tables, first: None });
        }
        let Some(start) = language.solve(None)? else {
            return Err(Error::Empty { pointer: language.empty_at()? });
        };
        let example = start.explore(|mut reader, state| reader.completion(state, 1 << 20))?;
        let example = String::from_utf8_lossy(example.as_deref().unwrap_or_default()).into_owned();
        let missing = example.chars().find(|&char| !tables.sieve().spellable().contains(char));
        Err(Error::Unspellable(missing.unwrap_or('\\')))
    }

    /// Does ahead what most sequences need, as far as that is quick: the first mask, the masks of
    /// small patterns, and the containers nearest to the start.
    pub fn primed(self) -> Self {
        let Self { schema, whitespace, start, .. } = &self;
        if start.with_solver(|solver| solver.work_done()) > HARD_SCHEMA_WORK {
            return self;
        }
        let first = meter::attempt(MOST_PRIMING_WORK, || {
            meter::unmetered(|| {
                mask::warm_small_patterns(&schema.terms, &self.tables, *whitespace)
            });
            mask::warm_containers(&schema.terms, start);
            let mut mask = vec![0; self.tables.vocab().words()];
            // If this fails, so will the first step, which reports it.
            self.fill(start, &mut mask).ok().map(|()| TokenSet::from_words(mask))
        });
        Self { first: first.flatten(), ..self }
    }

    /// Builds ahead the masks of the strings near the top of the schema.
    pub fn warm(&self) -> Result<(), Error> {
        Ok(mask::warm(&self.start, &self.tables)?)
    }

    /// Bytes that this index alone holds, roughly.
    pub fn memory(&self) -> usize {
        let solver = self.start.with_solver(|solver| solver.memory());
        self.schema.memory() + solver + self.first.as_ref().map_or(0, TokenSet::memory)
    }

    /// As [`Machine::start`].
    pub fn start(&self) -> JsonState {
        self.start.clone()
    }

    /// Overwrites `mask` with the text tokens that may come next.
    pub fn fill(&self, state: &JsonState, mask: &mut [u32]) -> Result<(), Error> {
        if let Some(first) = self.first.as_ref().filter(|_| state.is_at_start()) {
            first.write_to(mask);
            return Ok(());
        }
        Ok(state.explore(|mut reader, state| {
            mask::fill::<false>(&mut reader, &self.tables, &state, mask).map(drop)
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

impl Machine for JsonIndex {
    type State = JsonState;

    fn start(&self) -> JsonState {
        Self::start(self)
    }

    fn is_complete(&self, state: &JsonState) -> bool {
        state.is_complete()
    }

    fn advance(&mut self, state: &JsonState, bytes: &[u8], _: bool) -> Stepped<Option<JsonState>> {
        Ok(state.advance_long(bytes)?)
    }

    fn fill(&mut self, state: &JsonState, mask: &mut [u32]) -> Stepped<()> {
        Ok(Self::fill(self, state, mask)?)
    }

    fn forced_bytes(&mut self, state: &JsonState) -> Stepped<Vec<u8>> {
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

    fn closing(&mut self, state: &JsonState, spare: u32) -> Stepped<Closing> {
        Ok(Self::closing(self, state, spare)?)
    }

    fn is_roomy(&mut self, state: &JsonState, spare: u32) -> Stepped<bool> {
        Ok(Self::is_roomy(self, state, spare)?)
    }

    fn fill_within(&mut self, state: &JsonState, spare: u32, mask: &mut [u32]) -> Stepped<bool> {
        Ok(Self::fill_within(self, state, spare, mask)?)
    }

    fn likeness(&mut self, state: &JsonState, key: &mut dyn Hasher) -> Stepped<Likeness> {
        Ok(state.likeness(key)?)
    }

    fn warm(&mut self) -> Stepped<()> {
        Ok(Self::warm(self)?)
    }

    fn memory(&self) -> usize {
        Self::memory(self)
    }

    fn is_outgrown(&self) -> bool {
        self.start.is_outgrown()
    }
}
