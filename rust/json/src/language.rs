//! The JSON texts that a schema allows, with no vocabulary in view.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokensieve_automata::CharSet;
use tokensieve_schema::Schema;
use tokensieve_solver::{Options, Solver};

use crate::budget::TokenPrices;
use crate::{Error, JsonOptions, JsonState, JsonTables, Result, Whitespace};

/// A solver that has worked this much is left to the sequences that use it, and new sequences
/// get a new one. That bounds the memory of a long-lived index.
const SOLVER_LIFETIME: u64 = 20_000_000;

/// A schema with its options.
#[derive(Clone)]
pub struct JsonLanguage {
    schema: Arc<Schema>,
    pub(crate) options: JsonOptions,
    /// For [`Self::matches`]; `None` if the language is empty.
    origin: Arc<OnceLock<Option<Origin>>>,
}

/// Where sequences start.
pub(crate) struct Origin {
    pub schema: Arc<Schema>,
    options: Options,
    pub whitespace: Whitespace,
    start: Mutex<JsonState>,
}

impl Origin {
    pub fn start(&self) -> JsonState {
        let mut start = self.start.lock();
        if start.explore(|reader, _| reader.solver.work_done()) > SOLVER_LIFETIME {
            *start = self.fresh_start();
        }
        start.clone()
    }

    /// Gives new sequences a solver that knows as much as the first one did at the outset.
    pub fn renew(&self) {
        let start = self.fresh_start();
        _ = start.explore(|reader, _| reader.solver.inhabited(self.schema.root));
        *self.start.lock() = start;
    }

    fn fresh_start(&self) -> JsonState {
        let solver = Solver::new(self.schema.terms.clone(), self.options.clone());
        JsonState::start(solver, self.schema.root, self.whitespace)
    }

    pub fn memory(&self) -> usize {
        self.schema.memory() + self.start.lock().explore(|reader, _| reader.solver.memory())
    }
}

impl JsonLanguage {
    pub fn new(schema: Schema, options: JsonOptions) -> Self {
        Self { schema: Arc::new(schema), options, origin: Arc::default() }
    }

    /// The same schema, spelt as `options` say.
    pub(crate) fn with(&self, options: JsonOptions) -> Self {
        Self { schema: self.schema.clone(), options, origin: Arc::default() }
    }

    pub fn warnings(&self) -> &[String] {
        &self.schema.warnings
    }

    /// Whether `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        if self.origin.get().is_none() {
            _ = self.origin.set(self.origin(None)?);
        }
        let Some(Some(origin)) = self.origin.get() else { return Ok(false) };
        Ok(origin.start().advance(text)?.is_some_and(|end| end.is_complete()))
    }

    fn solver_options(&self, tables: Option<&Arc<JsonTables>>) -> Options {
        let JsonOptions { any_order, closed, max_digits, whitespace } = self.options;
        let chars = tables.map_or_else(CharSet::all, |tables| tables.chars().clone());
        let quotes = tables.is_none_or(|tables| tables.sieve().spellable().contains('"'));
        let prices = Arc::new(TokenPrices { tables: tables.cloned(), whitespace });
        Options { any_order, closed, max_digits, chars, quotes, prices }
    }

    /// The start of the texts that a vocabulary can spell, or of all, if there are any.
    pub(crate) fn origin(&self, tables: Option<&Arc<JsonTables>>) -> Result<Option<Origin>> {
        let (options, whitespace) = (self.solver_options(tables), self.options.whitespace);
        let mut solver = Solver::new(self.schema.terms.clone(), options.clone());
        Ok(solver.inhabited(self.schema.root)?.then(|| {
            let start = JsonState::start(solver, self.schema.root, whitespace).into();
            Origin { schema: self.schema.clone(), options, whitespace, start }
        }))
    }

    /// The innermost subschema that leaves the language empty.
    pub fn empty_at(&self) -> Result<String> {
        let mut solver = Solver::new(self.schema.terms.clone(), self.solver_options(None));
        let causes = solver.causes_of_emptiness(self.schema.root)?;
        Ok(causes.iter().rev().find_map(|&term| self.schema.pointer(term)).unwrap_or_default())
    }
}
