//! The JSON texts that a schema allows, with no vocabulary in view.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokensieve_automata::CharSet;
use tokensieve_limits::{COMPILE_WORK, meter};
use tokensieve_schema::{Schema, Term};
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
    /// Whether objects are closed as the schema was read to ask.
    pub(crate) if_stated: bool,
    /// For [`Self::matches`]; `None` if the language is empty.
    origin: Arc<OnceLock<Option<Origin>>>,
}

/// Where sequences start.
pub(crate) struct Origin {
    pub schema: Arc<Schema>,
    root: Term,
    options: Options,
    pub whitespace: Whitespace,
    /// With the work that its solver had done at the outset.
    start: Mutex<(JsonState, u64)>,
}

impl Origin {
    pub fn start(&self) -> JsonState {
        let (start, outset) = self.start.lock().clone();
        if start.with_solver(|solver| solver.work_done()) - outset > SOLVER_LIFETIME {
            self.renew();
            return self.start.lock().0.clone();
        }
        start
    }

    /// Gives new sequences a solver that knows as much as the first one did at the outset.
    pub fn renew(&self) {
        let solver = || Solver::new(self.schema.terms.clone(), self.options.clone());
        let solve = || first_start(solver(), self.root, self.whitespace).ok().flatten();
        let unsolved = || (JsonState::start(solver(), self.root, self.whitespace), 0);
        let start = meter::attempt(COMPILE_WORK.get() as u64, solve).flatten();
        *self.start.lock() = start.unwrap_or_else(|| meter::unmetered(unsolved));
    }

    pub fn memory(&self) -> usize {
        self.schema.memory() + self.start.lock().0.with_solver(|solver| solver.memory())
    }
}

/// The state before a value of `root`, if there is one, and the work that went into it.
fn first_start(
    mut solver: Solver,
    root: Term,
    whitespace: Whitespace,
) -> Result<Option<(JsonState, u64)>> {
    if !solver.inhabited(root)? {
        return Ok(None);
    }
    // What it does not get to, or fails at, is left to the steps.
    _ = meter::rationed(COMPILE_WORK.get() / 3 * 2, || solver.solve_ahead(root));
    let work = solver.work_done();
    Ok(Some((JsonState::start(solver, root, whitespace), work)))
}

impl JsonLanguage {
    pub fn new(schema: Schema, options: JsonOptions) -> Self {
        let if_stated = schema.stated_root != schema.root;
        Self { schema: Arc::new(schema), options, if_stated, origin: Arc::default() }
    }

    /// The same schema, with options that are yet to be changed.
    pub(crate) fn unsolved(&self) -> Self {
        Self { origin: Arc::default(), ..self.clone() }
    }

    pub fn warnings(&self) -> &[String] {
        &self.schema.warnings
    }

    /// A solver for the terms of the schema, with no vocabulary in view, and its root.
    pub fn solver(&self) -> (Solver, Term) {
        let options = Options { if_stated: true, ..self.solver_options(None) };
        (Solver::new(self.schema.terms.clone(), options), self.schema.root)
    }

    /// Whether `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        if self.origin.get().is_none() {
            _ = self.origin.set(self.origin(None)?);
        }
        let Some(Some(origin)) = self.origin.get() else { return Ok(false) };
        Ok(origin.start().advance_long(text)?.is_some_and(|end| end.is_complete()))
    }

    fn solver_options(&self, tables: Option<&Arc<JsonTables>>) -> Options {
        let JsonOptions { any_order, closed, max_digits, max_depth, whitespace } = self.options;
        let chars = tables.map_or_else(CharSet::all, |tables| tables.chars().clone());
        let quotes = tables.is_none_or(|tables| tables.sieve().spellable().contains('"'));
        let prices = Arc::new(TokenPrices { tables: tables.cloned(), whitespace });
        let if_stated = self.if_stated;
        Options { any_order, closed, if_stated, max_digits, max_depth, chars, quotes, prices }
    }

    /// The start of the texts that a vocabulary can spell, or of all, if there are any.
    pub(crate) fn origin(&self, tables: Option<&Arc<JsonTables>>) -> Result<Option<Origin>> {
        let (options, whitespace) = (self.solver_options(tables), self.options.whitespace);
        let root = if self.if_stated { self.schema.stated_root } else { self.schema.root };
        let solver = || Solver::new(self.schema.terms.clone(), options.clone());
        let start = meter::compiling_late(|| first_start(solver(), root, whitespace))??;
        let schema = self.schema.clone();
        Ok(start.map(|start| Origin { schema, root, options, whitespace, start: start.into() }))
    }

    /// The innermost subschema that leaves the language empty.
    pub fn empty_at(&self) -> Result<String> {
        let mut solver = Solver::new(self.schema.terms.clone(), self.solver_options(None));
        let causes = solver.causes_of_emptiness(self.schema.root)?;
        Ok(causes.iter().rev().find_map(|&term| self.schema.pointer(term)).unwrap_or_default())
    }
}
