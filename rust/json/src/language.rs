//! The JSON texts that a schema allows, with no vocabulary in view.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokensieve_automata::CharSet;
use tokensieve_limits::{COMPILE_WORK, meter};
use tokensieve_schema::{ErrorKind, Schema, SchemaError, Term};
use tokensieve_solver::{Options, Order, Solver, TooHard};

use crate::budget::TokenPrices;
use crate::{Error, JsonOptions, JsonState, JsonTables, Opening, Result, guest};

/// A schema with its options.
#[derive(Clone)]
pub struct JsonLanguage {
    pub(crate) schema: Arc<Schema>,
    pub(crate) options: JsonOptions,
    /// Whether objects are closed as the schema was read to ask.
    pub(crate) if_stated: bool,
    memo: Arc<Memo>,
}

/// What the clones of a language have in common.
struct Memo {
    id: u64,
    /// What [`JsonLanguage::solve`] last gave to [`JsonLanguage::matches`].
    solved: Mutex<Option<Option<JsonState>>>,
    opening: OnceLock<Opening>,
}

impl Memo {
    fn new() -> Arc<Self> {
        let (solved, opening) = Default::default();
        Arc::new(Self { id: crate::unique_number(), solved, opening })
    }
}

/// How many schemas a thread has read, and how many solvers it has started on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    pub read: u64,
    pub solved: u64,
}

thread_local! {
    static TALLY: Cell<Tally> = const { Cell::new(Tally { read: 0, solved: 0 }) };
}

impl Tally {
    /// That of this thread. It shows what the caches have spared.
    pub fn so_far() -> Self {
        TALLY.get()
    }
}

impl JsonLanguage {
    pub fn new(schema: Schema, options: JsonOptions) -> Self {
        let if_stated = schema.stated_root != schema.root;
        TALLY.set(Tally { read: TALLY.get().read + 1, ..TALLY.get() });
        Self { schema: Arc::new(schema), options, if_stated, memo: Memo::new() }
    }

    /// Like [`Self::new`], but fails if a format stands where it cannot be enforced. If it
    /// `may_drop` such formats, it does that with a warning.
    pub fn checked(
        schema: Schema,
        options: JsonOptions,
        may_drop: bool,
    ) -> Result<Self, SchemaError> {
        let mut language = Self::new(schema, options);
        while language.has_guests() {
            let too_hard = |TooHard(reason)| SchemaError {
                pointer: String::new(),
                kind: ErrorKind::Format { reason, is_limit: true },
            };
            let solver = language.new_solver(language.solver_options(None), None);
            let refused = solver.map_err(too_hard)?.refused_format(language.schema.stated_root);
            let Some((format, place)) = refused else { break };
            Arc::make_mut(&mut language.schema).refuse(&format, place, may_drop)?;
        }
        Ok(language)
    }

    /// Whether some of its strings are read by other machines.
    pub fn has_guests(&self) -> bool {
        self.schema.terms.has_formats()
    }

    /// The same schema, with options that are yet to be changed.
    pub(crate) fn unsolved(&self) -> Self {
        Self { memo: Memo::new(), ..self.clone() }
    }

    /// A number that only its clones share.
    pub fn id(&self) -> u64 {
        self.memo.id
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        self.schema.memory()
    }

    /// What was [noted](Self::note_opening), if that holds for `tables`, which are then made ready.
    pub fn opening(&self, tables: Option<&JsonTables>) -> Option<Opening> {
        let opening =
            self.memo.opening.get().filter(|_| tables.is_none_or(JsonTables::spells_all))?;
        tables.inspect(|tables| tables.prepare(self.options.whitespace));
        Some(*opening)
    }

    /// Keeps how its texts start where every character can be spelled.
    pub fn note_opening(&self, opening: Opening) {
        _ = self.memo.opening.set(opening);
    }

    pub fn warnings(&self) -> &[String] {
        &self.schema.warnings
    }

    /// A solver for the terms of the schema, with no vocabulary in view, and its root. It lists
    /// properties as they were declared.
    pub fn solver(&self) -> Result<(Solver, Term)> {
        let mut options = Options { if_stated: true, ..self.solver_options(None) };
        if options.order == Order::Required {
            options.order = Order::Declared;
        }
        Ok((self.new_solver(options, None)?, self.schema.root))
    }

    fn new_solver(&self, options: Options, tables: Option<&Arc<JsonTables>>) -> Result<Solver> {
        let mut solver = Solver::new(self.schema.terms.clone(), options);
        solver.admit_guests(|content| guest::admit(content, tables))?;
        Ok(solver)
    }

    /// The JSON Pointer of the first subschema that became `term`, if any did.
    pub fn pointer(&self, term: Term) -> Option<String> {
        self.schema.pointer(term)
    }

    /// Whether `text` is in the language.
    pub fn matches(&self, text: &[u8]) -> Result<bool, Error> {
        let kept = self.memo.solved.lock().clone();
        let start = match kept.filter(|start| !start.as_ref().is_some_and(JsonState::is_outgrown)) {
            Some(start) => start,
            None => {
                self.solve(None).inspect(|start| *self.memo.solved.lock() = Some(start.clone()))?
            }
        };
        let Some(start) = start else { return Ok(false) };
        Ok(start.advance_long(text)?.is_some_and(|end| end.is_complete()))
    }

    fn solver_options(&self, tables: Option<&Arc<JsonTables>>) -> Options {
        let JsonOptions { order, closed, max_digits, max_depth, whitespace } = self.options;
        let chars = tables.map_or_else(CharSet::all, |tables| tables.chars().clone());
        let quotes = tables.is_none_or(|tables| tables.sieve().spellable().contains('"'));
        let prices = Arc::new(TokenPrices { tables: tables.cloned(), whitespace });
        let if_stated = self.if_stated;
        Options { order, closed, if_stated, max_digits, max_depth, chars, quotes, prices }
    }

    /// The start, in a new solver, of the texts that a vocabulary can spell, or of all. `None` if
    /// there are none.
    pub(crate) fn solve(&self, tables: Option<&Arc<JsonTables>>) -> Result<Option<JsonState>> {
        let root = if self.if_stated { self.schema.stated_root } else { self.schema.root };
        TALLY.set(Tally { solved: TALLY.get().solved + 1, ..TALLY.get() });
        meter::compiling_late(|| {
            let mut solver = self.new_solver(self.solver_options(tables), tables)?;
            if !solver.inhabited(root)? {
                return Ok(None);
            }
            // What it does not get to, or fails at, is left to the steps.
            _ = meter::rationed(COMPILE_WORK.get() / 3 * 2, || solver.solve_ahead(root));
            Ok(Some(JsonState::start(solver, root, self.options.whitespace)))
        })?
    }

    /// The innermost subschema that leaves the language empty.
    pub fn empty_at(&self) -> Result<String> {
        let mut solver = self.new_solver(self.solver_options(None), None)?;
        let causes = solver.causes_of_emptiness(self.schema.root)?;
        Ok(causes.iter().rev().find_map(|&term| self.schema.pointer(term)).unwrap_or_default())
    }
}
