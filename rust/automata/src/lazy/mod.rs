//! Automata whose states are derivatives of a pattern, made when first visited.
//!
//! Invariant: a state's id, and all that is known of it, stay valid as the automaton grows, even
//! after a call that ran out of work.

mod clamp;
mod derive;
mod escape;
mod expression;
mod fallback;
mod lower;
mod passages;
mod search;
mod store;
mod substrings;
mod term;
mod union;
mod within;

use std::sync::Arc;

use tokensieve_limits::meter::{self, charge};
use tokensieve_limits::{PIECE_BYTES, deep};

pub use self::escape::{Escapes, SHORT_ESCAPES, escaped};
pub use self::expression::{Expression, Outline};
use self::store::{Interner, Memo, Pages};
use self::term::{LOOK_UP, List, Node, STORE, Term, Terms, class_bit};
pub use self::within::{Condition, Ending};
use crate::StateId;
use crate::alphabet::{Alphabet, Class};
use crate::charset::CharSet;
use crate::dfa::{DEAD, Table};
use crate::error::{Error, Result};

/// With more classes than this, most of a state's row would go unused.
const MAX_DENSE_CLASSES: usize = 128;
/// States are never forgotten, so an automaton is replaced once they take this much.
const WORN_BYTES: usize = 32 << 20;
/// One that stays in use stops growing here, so that many steps cannot add up to all the memory.
const MOST_BYTES: usize = 128 << 20;
/// It may take this much more for each character of the longest text that it has met.
const BYTES_PER_CHAR: usize = 512;
const UNVISITED: u32 = DEAD - 1;

/// Whether acceptance can be reached from a state.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Liveness {
    Unknown,
    Live,
    Dead,
}

#[derive(Clone, Copy, Debug)]
struct Facts {
    accepting: bool,
    liveness: Liveness,
    /// The length of the first text that led here.
    depth: u32,
}

/// The transitions seen so far.
#[derive(Clone, Debug)]
enum Edges {
    Dense { classes: usize, cells: Pages<u32> },
    Sparse(Memo<(StateId, Class), u32>),
}

impl Edges {
    #[inline]
    fn get(&self, s: StateId, c: Class) -> u32 {
        match self {
            Self::Dense { classes, cells } => cells[s.index() * classes + c.0 as usize],
            Self::Sparse(edges) => edges.get(&(s, c)).copied().unwrap_or(UNVISITED),
        }
    }

    fn set(&mut self, s: StateId, c: Class, target: u32) {
        match self {
            Self::Dense { classes, cells } => cells[s.index() * *classes + c.0 as usize] = target,
            Self::Sparse(edges) => edges.insert((s, c), target),
        }
    }
}

/// A language of whole texts, determinised on demand. Counted repeats are never unrolled.
///
/// ```
/// # use tokensieve_automata::Lazy;
/// let mut code = Lazy::regex(r"(?=.*\d)\w{3,1000000}")?;
/// assert!(code.matches("mill7")? && !code.matches("mill")?);
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lazy {
    expression: Expression,
    ending: Ending,
    terms: Terms,
    root: Term,
    /// What remains to be matched, and the state of the look-behinds.
    states: Interner<(Term, List)>,
    facts: Pages<Facts>,
    edges: Edges,
    plans: Memo<StateId, search::Plan>,
    /// Whether states may have fallbacks, which can be states that no text leads to.
    uses_fallbacks: bool,
    fallbacks: Memo<StateId, fallback::Fallback>,
    hints: search::Hints,
    clamped: clamp::Clamped,
    conditions: Memo<(StateId, Class, bool), Condition>,
    fixed_memory: usize,
    /// The memory that it took to find the start.
    first_memory: usize,
    deepest: u32,
    exact_search_work: u64,
}

impl Lazy {
    /// Compiles a pattern in Python's syntax, which must match the whole text.
    pub fn regex(source: &str) -> Result<Self> {
        Self::of(Expression::regex(source)?, CharSet::all(), Ending::Whole)
    }

    /// The texts of `expression` that use only the characters of `universe`.
    pub fn of(expression: Expression, universe: CharSet, ending: Ending) -> Result<Self> {
        let (sets, expression_memory) = expression.sets()?;
        let sets: Vec<_> = sets.iter().chain([&universe]).collect();
        let alphabet = Arc::new(Alphabet::separating(&sets)?);
        let fixed_memory = expression_memory + alphabet.memory();
        let mut terms = Terms::new(alphabet, universe);
        let root = expression.lower(&mut terms, Term::EMPTY)?;
        charge(0)?;
        // Passages have many states, and few ways on from each.
        let edges = match terms.alphabet.len() {
            classes @ ..=MAX_DENSE_CLASSES if terms.sources.is_empty() => {
                Edges::Dense { classes, cells: Pages::default() }
            }
            _ => Edges::Sparse(Memo::default()),
        };
        Ok(Self {
            first_memory: fixed_memory + terms.memory(),
            uses_fallbacks: terms.alphabet.len() >= fallback::LEAST_CLASSES,
            fallbacks: Memo::default(),
            hints: search::Hints::default(),
            deepest: 0,
            exact_search_work: search::EXACT_SEARCH_WORK,
            expression,
            ending,
            terms,
            root,
            states: Interner::default(),
            facts: Pages::default(),
            edges,
            plans: Memo::default(),
            clamped: Memo::default(),
            conditions: Memo::default(),
            fixed_memory,
        })
    }

    /// Returns whether it has grown so much that new work should go to a new one.
    pub fn is_worn(&self) -> bool {
        self.memory() > WORN_BYTES + self.first_memory + 16 * self.fixed_memory
    }

    /// What it was made from.
    pub fn expression(&self) -> &Expression {
        &self.expression
    }

    /// The classes that `step` reads.
    pub fn alphabet(&self) -> &Arc<Alphabet> {
        &self.terms.alphabet
    }

    /// The state before any text, or `None` if the language is empty.
    pub fn start(&mut self) -> Result<Option<StateId>> {
        let is_first = self.states.len() == 0;
        let start = self.first_state()?;
        let start = self.if_live(start)?;
        if is_first {
            self.first_memory = self.memory();
        }
        Ok(start)
    }

    /// The state after a character of class `c`, if acceptance can still be reached.
    ///
    /// It fails only when that takes too much work to decide.
    #[inline]
    pub fn step(&mut self, s: StateId, c: Class) -> Result<Option<StateId>> {
        match self.edges.get(s, c) {
            DEAD => Ok(None),
            next if next != UNVISITED && self.liveness(StateId(next)) == Liveness::Live => {
                Ok(Some(StateId(next)))
            }
            _ => self.first_step(s, c),
        }
    }

    #[inline(never)]
    fn first_step(&mut self, s: StateId, c: Class) -> Result<Option<StateId>> {
        let next = self.successor(s, c)?;
        self.if_live(next)
    }

    /// Returns whether the text may end in `s`.
    #[inline]
    pub fn is_accepting(&self, s: StateId) -> bool {
        self.facts[s.index()].accepting
    }

    /// Returns whether the language holds `text`. Each piece of it is a step, so hold no lock.
    pub fn matches(&mut self, text: &str) -> Result<bool> {
        let mut state = self.first_state()?;
        for (read, c) in (1..).zip(text.chars()) {
            let Some(s) = state else { break };
            state = self.successor(s, self.alphabet().class_of(c))?;
            if read % PIECE_BYTES == 0 {
                meter::next_step()?;
            }
        }
        Ok(state.is_some_and(|s| self.is_accepting(s)))
    }

    /// A state that keeps alive, and accepts, the same texts of at most `chars` characters as `s`.
    ///
    /// The states along a long repeat share one, and so can share a mask.
    pub fn clamp_counters(&mut self, s: StateId, chars: u32) -> StateId {
        let term = self.term(s);
        // Under an assertion, a count far ahead can decide what is alive now. Of a passage, the
        // least length is not always known.
        if !self.terms.info(term).plain || !self.terms.sources.is_empty() {
            return s;
        }
        let Ok(clamped) = self.terms.clamp(term, chars, &mut self.clamped) else { return s };
        self.state(clamped, List::EMPTY).ok().flatten().unwrap_or(s)
    }

    /// An upper bound on [`Lazy::distance`] over all live states, or `u64::MAX` if the pattern
    /// has both assertions and an endless repeat.
    pub fn longest_distance(&self) -> u64 {
        self.expression.outline().longest_distance
    }

    /// Bytes held, roughly. It grows with each new state.
    pub fn memory(&self) -> usize {
        let edges = match &self.edges {
            Edges::Dense { cells, .. } => 4 * cells.len(),
            Edges::Sparse(edges) => 20 * edges.len(),
        };
        let notes = 32 * (self.states.len() + self.plans.len() + self.fallbacks.len())
            + 20 * (self.clamped.len() + self.conditions.len());
        self.fixed_memory + self.terms.memory() + edges + notes
    }

    fn check_size(&self) -> Result<()> {
        let allowed = self.first_memory + 16 * self.fixed_memory + MOST_BYTES;
        match self.memory() > allowed + BYTES_PER_CHAR * self.deepest as usize {
            true => Err(Error::limit("bytes of states", MOST_BYTES)),
            false => Ok(()),
        }
    }

    fn term(&self, s: StateId) -> Term {
        self.states[s.index()].0
    }

    fn liveness(&self, s: StateId) -> Liveness {
        self.facts[s.index()].liveness
    }

    fn if_live(&mut self, state: Option<StateId>) -> Result<Option<StateId>> {
        let Some(s) = state else { return Ok(None) };
        Ok(self.is_live(s)?.then_some(s))
    }

    fn first_state(&mut self) -> Result<Option<StateId>> {
        let past = self.terms.first_past();
        self.state(self.root, past)
    }

    /// The state after `c`, which may be dead.
    fn successor(&mut self, s: StateId, c: Class) -> Result<Option<StateId>> {
        match self.edges.get(s, c) {
            DEAD => return Ok(None),
            UNVISITED => {}
            next => return Ok(Some(StateId(next))),
        }
        let (term, past) = self.states[s.index()];
        if self.terms.info(term).first & class_bit(c) == 0 {
            if let Edges::Dense { .. } = self.edges {
                self.edges.set(s, c, DEAD);
            }
            return Ok(None);
        }
        charge(if let Edges::Dense { .. } = self.edges { LOOK_UP } else { STORE / 2 })?;
        self.check_size()?;
        let (fallback, mut next) = (self.fallback(s)?, None);
        if fallback.unless & class_bit(c) == 0 {
            if let Some(simpler) = fallback.state {
                next = deep(|| self.successor(simpler, c))?;
            }
        } else if self.terms.universe().contains(self.alphabet().sample(c)) {
            let (term, past) = match self.ending {
                Ending::First => self.terms.advance_unless_matched(term, past, c)?,
                Ending::Whole | Ending::Open => self.terms.advance(term, past, c)?,
            };
            next = self.state_at(term, past, self.facts[s.index()].depth + 1)?;
        }
        self.edges.set(s, c, next.map_or(DEAD, |next| next.0));
        Ok(next)
    }

    /// Like `state`, after a text of `depth` characters.
    fn state_at(&mut self, term: Term, past: List, depth: u32) -> Result<Option<StateId>> {
        let known = self.states.len();
        let state = self.state(term, past)?;
        if self.states.len() > known {
            self.facts[known].depth = depth;
            self.deepest = self.deepest.max(depth);
        }
        Ok(state)
    }

    fn state(&mut self, term: Term, past: List) -> Result<Option<StateId>> {
        if term == Term::NOTHING {
            return Ok(None);
        }
        charge(LOOK_UP)?;
        if let Some(known) = self.states.number_of(&(term, past)) {
            return Ok(Some(StateId(known as u32)));
        }
        let accepting = self.terms.ends(term, past)? || self.ends_before_more(term, past)?;
        let is_plain = |&term: &Term| self.terms.info(term).plain;
        let has_plain_branch = match self.terms.node(term) {
            Node::Or(list) => self.terms.items(list).iter().any(is_plain),
            _ => is_plain(&term),
        };
        let liveness =
            if accepting || has_plain_branch { Liveness::Live } else { Liveness::Unknown };
        let row = if let Edges::Dense { classes, .. } = self.edges { classes } else { 0 };
        charge(STORE + row)?;
        self.facts.push(Facts { accepting, liveness, depth: 0 });
        if let Edges::Dense { classes, cells } = &mut self.edges {
            cells.pad(*classes, UNVISITED);
        }
        Ok(Some(StateId(self.states.push((term, past)) as u32)))
    }
}

/// Visits every state of a pattern.
pub(crate) fn determinize(expression: Expression) -> Result<Table> {
    let mut lazy = Lazy::of(expression, CharSet::all(), Ending::Whole)?;
    lazy.uses_fallbacks = false;
    lazy.first_state()?;
    let mut table = Table::new(Alphabet::clone(lazy.alphabet()));
    while table.states() < lazy.states.len() {
        table.check_size(lazy.states.len())?;
        charge(lazy.alphabet().len())?;
        let state = StateId(table.states() as u32);
        for class in lazy.alphabet().classes() {
            table.next.push(lazy.successor(state, class)?.map_or(DEAD, |next| next.0));
        }
        table.accepting.push(lazy.is_accepting(state));
    }
    Ok(table)
}
