//! Does ahead of time the work that first visits would do.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tokensieve_automata::{Dfa, StateId};
use tokensieve_schema::{Automaton, Node, Term, Terms, UNBOUNDED};
use tokensieve_solver::{Key, Solver, Text};
use tokensieve_vocab::in_pool;

use super::JsonTables;
use crate::read::{Cursor, Scanner};
use crate::{JsonState, Result, Whitespace};

/// Schemas can have astronomically many places and states; warming takes the nearest.
const MOST_BRANCHES: usize = 20_000;
const MOST_MASKS: usize = 2_000;
/// Every compile may build so many masks, of patterns with at most so many states and classes.
const MOST_EAGER_MASKS: usize = 128;
const SMALL_STATES: usize = 48;
const SMALL_CLASSES: usize = 64;
/// It stops once their classes beyond ASCII leave so many tokens to be read.
const MOST_UNUSUAL_TOKENS: usize = 3000;
/// Every compile may do so much of the solver's work for each term past the first few.
const WORK_PER_TERM: usize = 200;
const FEW_TERMS: usize = 72;
const MOST_EAGER_WORK: usize = 6000;

pub(crate) fn warm(start: &JsonState, tables: &JsonTables) -> Result<()> {
    let (policy, texts) = start.explore(|reader, state| {
        let root = state.frame.threads[0].value;
        (reader.whitespace, nearest_texts(reader.solver, root, Solver::refuel))
    });
    let texts = texts?;
    let states = |text: &Text| (0..text.dfa.states() as u32).map(StateId);
    let masks = texts.iter().flat_map(|text| states(text).map(move |state| (text, state)));
    let masks: Vec<_> = masks.take(MOST_MASKS).collect();
    in_pool(|| {
        masks.into_par_iter().for_each(|(text, state)| build(tables, policy, &text.dfa, state));
    });
    Ok(())
}

/// Builds the masks of a schema's first small patterns. A string visits most states of those.
pub(crate) fn warm_small_patterns(terms: &Terms, tables: &JsonTables, policy: Whitespace) {
    let (mut left, mut unusual, mut seen) = (MOST_EAGER_MASKS, 0, FxHashSet::default());
    for source in terms.sources.iter().filter(|_| tables.chars().is_all()) {
        let Node::Pattern(Automaton(dfa)) = &terms[source.automaton] else { continue };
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

/// Solves the places nearest to the start, for as long as a large schema's own size warrants.
pub(crate) fn warm_places(terms: &Terms, start: &JsonState) {
    let work = (WORK_PER_TERM * terms.size().saturating_sub(FEW_TERMS)).min(MOST_EAGER_WORK);
    if work > 0 {
        start.explore(|reader, state| {
            reader.solver.ration(work);
            // Running out of work is how it ends, and leaves the solver usable.
            _ = nearest_texts(reader.solver, state.frame.threads[0].value, |_| {});
        });
    }
}

fn build(tables: &JsonTables, policy: Whitespace, dfa: &Dfa, state: StateId) {
    let scanner = Scanner { dfa, any_escape: false };
    let cursor = Cursor { state, min: 0, max: UNBOUNDED };
    tables.inside(&tables.sketches(policy).content, true, scanner, false, cursor);
}

/// Solves the places nearest to the start, and returns their texts that have a pattern.
fn nearest_texts(
    solver: &mut Solver,
    root: Term,
    before_place: fn(&mut Solver),
) -> Result<Vec<Text>> {
    let (mut terms, mut places) = (vec![root], std::collections::VecDeque::new());
    let (mut known_terms, mut known_places) = (FxHashSet::default(), FxHashSet::default());
    let (mut texts, mut branches) = (FxHashSet::default(), 0);
    while branches < MOST_BRANCHES {
        before_place(solver);
        while let Some(term) = terms.pop() {
            if known_terms.insert(term) {
                let opening = solver.opening(term)?;
                texts.extend(opening.texts.iter().copied());
                places.extend(opening.arrays.iter().map(|&place| (place, true)));
                places.extend(opening.objects.iter().map(|&place| (place, false)));
            }
        }
        let Some((place, is_array)) = places.pop_front() else { break };
        if !known_places.insert(place) {
            continue;
        }
        let keys = solver.keys(place)?.clone();
        texts.extend(keys.others.iter().map(|&(_, text)| text));
        let names = solver.entries(keys.names).iter().map(|entry| entry.key);
        let others = keys.others.iter().map(|&(key, _)| key).chain(is_array.then(Key::default));
        for key in names.chain(others).take(MOST_BRANCHES - branches).collect::<Vec<_>>() {
            for branch in solver.branches(place, key)? {
                terms.push(branch.value);
                places.push_back((branch.next, is_array));
            }
            branches += 1;
        }
    }
    Ok(texts.into_iter().map(|id| solver.text(id).clone()).filter(|text| !text.free).collect())
}
