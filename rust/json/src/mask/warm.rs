//! Does ahead of time the work that first visits would do.

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tokensieve_automata::{Dfa, StateId};
use tokensieve_limits::meter;
use tokensieve_schema::{Automaton, Node, Term, Terms, UNBOUNDED};
use tokensieve_solver::{ContainerState, Key, Solver, Text, TextId};
use tokensieve_vocab::in_pool;

use super::JsonTables;
use crate::read::{Cursor, Scanner};
use crate::{JsonState, Result, Whitespace};

/// Schemas can have astronomically many states; warming takes the nearest.
const MOST_BRANCHES: usize = 20_000;
const MOST_MASKS: usize = 2_000;
const MASKS_AT_ONCE: usize = 64;
/// Every compile may build so many masks, of patterns with at most so many states and classes.
const MOST_EAGER_MASKS: usize = 128;
const SMALL_STATES: usize = 48;
const SMALL_CLASSES: usize = 64;
/// It stops once their classes beyond ASCII leave so many tokens to be read.
const MOST_UNUSUAL_TOKENS: usize = 3000;
/// Every compile may have the solver visit so many terms, for each of its own past the first few.
const VISITS_PER_TERM: usize = 400;
const FEW_TERMS: usize = 36;
const TERMS_PER_PATTERN: usize = 8;
const MOST_EAGER_VISITS: usize = 25_000;
/// That takes less work than this, unless it combines large patterns.
const MOST_EAGER_WORK: usize = 1_500_000;

/// With fewer tokens, a first visit is quick anyway.
const MANY_TOKENS: usize = 10_000;
/// The formats that schemas use most, each with a text that passes through its usual states.
const COMMON_FORMATS: [(&str, &str); 5] = [
    ("date", "2031-07-19"),
    ("date-time", "2031-07-19T16:45:21.5+02:00"),
    ("email", "first.last@mail.host.org"),
    ("uri", "https://host.org:80/a%20b?c#d"),
    ("uuid", "3f2b8c1e-9d4a-4e7b-a6c5-0f1e2d3c4b5a"),
];

/// Builds the automata of the common formats, and their usual masks.
pub(super) fn warm_common_formats(tables: &JsonTables) {
    if tables.vocab().listed() < MANY_TOKENS || !tables.chars().is_all() {
        return;
    }
    for (name, text) in COMMON_FORMATS {
        let dfa = tokensieve_automata::format(name).expect("a standard format").dfa;
        let mut chars = text.chars();
        let next = |&state: &_| dfa.step(state, dfa.alphabet().class_of(chars.next()?));
        for state in std::iter::successors(dfa.start(), next) {
            build(tables, Whitespace::Flexible, &dfa, state);
        }
    }
}

pub(crate) fn warm(start: &JsonState, tables: &JsonTables) -> Result<()> {
    let (policy, root) =
        start.explore(|it, state| Ok((it.whitespace, state.frame.threads[0].value)))?;
    let mut traversal = Traversal::new(root);
    while start.with_solver(|solver| traversal.visit_next(solver))? {
        meter::next_step()?;
    }
    let mut texts: Vec<Text> = start
        .with_solver(|solver| traversal.texts.iter().map(|&id| solver.text(id).clone()).collect());
    texts.retain(|text| !text.free);
    let states = |text: &Text| (0..text.dfa.states() as u32).map(StateId);
    let masks = texts.iter().flat_map(|text| states(text).map(move |state| (text, state)));
    for batch in masks.take(MOST_MASKS).collect::<Vec<_>>().chunks(MASKS_AT_ONCE) {
        meter::next_step()?;
        let build = |&(text, state): &(&Text, _)| build(tables, policy, &text.dfa, state);
        in_pool(|| batch.par_iter().for_each(build));
    }
    Ok(())
}

/// Builds the masks of a schema's first small patterns. A string visits most states of those. Of a
/// quote it builds the first mask, which costs more than all its others.
pub(crate) fn warm_small_patterns(terms: &Terms, tables: &JsonTables, policy: Whitespace) {
    let (mut left, mut unusual, mut seen) = (MOST_EAGER_MASKS, 0, FxHashSet::default());
    for source in terms.sources.iter().filter(|_| tables.chars().is_all()) {
        let Node::Pattern(Automaton(dfa)) = &terms[source.automaton] else { continue };
        if dfa.passages().is_some() {
            if let (Some(state), &Node::Length { min, max }) = (dfa.start(), &terms[source.length])
            {
                build_at(tables, policy, dfa, Cursor { state, min, max });
            }
            continue;
        }
        let is_small =
            dfa.states() <= SMALL_STATES.min(left) && dfa.alphabet().len() <= SMALL_CLASSES;
        if is_small && seen.insert(dfa.id()) {
            left -= dfa.states();
            if tables.warmed.get(&(dfa.id(), policy)).is_none() {
                unusual += tables.sieve().unusual_tokens(dfa.alphabet());
                if unusual > MOST_UNUSUAL_TOKENS {
                    return;
                }
                (0..dfa.states() as u32).for_each(|s| build(tables, policy, dfa, StateId(s)));
                tables.warmed.insert((dfa.id(), policy), (), 0);
            }
        }
    }
}

/// Solves the containers nearest to the start, for as long as a large schema's own size warrants.
pub(crate) fn warm_containers(terms: &Terms, start: &JsonState) {
    let size = terms.size() + TERMS_PER_PATTERN * terms.sources.len();
    let visits = (VISITS_PER_TERM * size.saturating_sub(FEW_TERMS)).min(MOST_EAGER_VISITS);
    if visits > 0 {
        let work = if terms.sources.len() > 1 { MOST_EAGER_WORK } else { 4 * visits };
        // Running out of work is how it ends, and leaves the solver usable.
        _ = meter::rationed(work, || {
            start.explore(|reader, state| {
                let mut traversal = Traversal::new(state.frame.threads[0].value);
                traversal.followed = Some(FxHashSet::default());
                let end = reader.solver.work_done() + visits as u64;
                while reader.solver.work_done() < end && traversal.visit_next(reader.solver)? {}
                Ok(())
            })
        });
    }
}

fn build(tables: &JsonTables, policy: Whitespace, dfa: &Dfa, state: StateId) {
    build_at(tables, policy, dfa, Cursor { state, min: 0, max: UNBOUNDED });
}

fn build_at(tables: &JsonTables, policy: Whitespace, dfa: &Dfa, cursor: Cursor) {
    let scanner = Scanner { dfa, any_escape: false };
    tables.string_mask(&tables.tries(policy).content, true, scanner, false, cursor);
}

#[derive(Clone, Copy)]
struct Place {
    state: ContainerState,
    /// The state after the container's bracket.
    first: ContainerState,
    is_array: bool,
}

/// Solves the containers nearest to the start, one at a time.
#[derive(Default)]
struct Traversal {
    terms: Vec<Term>,
    containers: VecDeque<Place>,
    /// If present, a key is followed only once in each container. That reaches each value, and in
    /// a plain object each state, with no work for each pair of keys.
    followed: Option<FxHashSet<(ContainerState, Key)>>,
    known_terms: FxHashSet<Term>,
    known_containers: FxHashSet<ContainerState>,
    branches: usize,
    texts: FxHashSet<TextId>,
}

impl Traversal {
    fn new(root: Term) -> Self {
        Self { terms: vec![root], ..Self::default() }
    }

    /// Opens one term or solves one state of a container, and returns whether to go on.
    fn visit_next(&mut self, solver: &mut Solver) -> Result<bool> {
        if let Some(term) = self.terms.pop() {
            if self.known_terms.insert(term) {
                let opening = solver.opening(term)?;
                self.texts.extend(opening.texts.iter().copied());
                for (states, is_array) in [(&opening.arrays, true), (&opening.objects, false)] {
                    let start = |&state| Place { state, first: state, is_array };
                    self.containers.extend(states.iter().map(start));
                }
            }
            return Ok(true);
        }
        let Some(place) = self.containers.pop_front() else { return Ok(false) };
        if self.known_containers.insert(place.state) {
            let keys = solver.keys(place.state)?.clone();
            self.texts.extend(keys.others.iter().map(|&(_, text)| text));
            let names = solver.entries(keys.names).iter().map(|entry| entry.key);
            let others = keys.others.iter().map(|&(key, _)| key);
            let keys = names.chain(others).chain(place.is_array.then(Key::default));
            let is_new = |&key: &Key| {
                self.followed.as_mut().is_none_or(|followed| followed.insert((place.first, key)))
            };
            for key in keys.filter(is_new).take(MOST_BRANCHES - self.branches).collect::<Vec<_>>() {
                for branch in solver.branches(place.state, key)? {
                    self.terms.push(branch.value);
                    self.containers.push_back(Place { state: branch.next, ..place });
                }
                self.branches += 1;
            }
        }
        Ok(self.branches < MOST_BRANCHES)
    }
}
