//! The runs of a list of chunks, as terms, by way of a suffix automaton over the chunks.

use std::collections::BTreeMap;

use tokensieve_limits::meter::charge;

use super::term::{Term, Terms};
use crate::error::Result;

#[derive(Clone, Default)]
struct State<'a> {
    /// The most chunks in a run that leads here.
    longest: usize,
    /// The state of the longest suffix of that run which ends at more places.
    link: Option<usize>,
    moves: BTreeMap<&'a str, usize>,
}

/// Adds the runs of `chunks` to `terms`. `prepend` puts a chunk's characters before a term.
pub(super) fn lower(
    terms: &mut Terms,
    chunks: &[String],
    prepend: impl Fn(&mut Terms, &[char], Term) -> Result<Term>,
) -> Result<Term> {
    let states = automaton(chunks)?;
    let mut order = Vec::from_iter(0..states.len());
    order.sort_unstable_by_key(|&at| std::cmp::Reverse(states[at].longest));
    let mut done = vec![Term::EMPTY; states.len()];
    for at in order {
        let mut options = vec![Term::EMPTY];
        for (chunk, &next) in &states[at].moves {
            options.push(prepend(terms, &Vec::from_iter(chunk.chars()), done[next])?);
        }
        done[at] = terms.union(options);
    }
    Ok(done[0])
}

/// It has at most two states and three moves for each chunk, and every state accepts.
fn automaton(chunks: &[String]) -> Result<Vec<State<'_>>> {
    let (mut states, mut last) = (vec![State::default()], 0);
    for chunk in chunks.iter().map(String::as_str).filter(|chunk| !chunk.is_empty()) {
        charge(48 + chunk.len())?;
        let (new, mut suffix) = (states.len(), Some(last));
        states.push(State { longest: states[last].longest + 1, link: Some(0), ..State::default() });
        last = new;
        while let Some(at) = suffix.filter(|&at| !states[at].moves.contains_key(chunk)) {
            states[at].moves.insert(chunk, new);
            suffix = states[at].link;
        }
        let Some(at) = suffix else { continue };
        let (old, longest) = (states[at].moves[chunk], states[at].longest + 1);
        if states[old].longest == longest {
            states[new].link = Some(old);
            continue;
        }
        let split = states.len();
        states.push(State { longest, ..states[old].clone() });
        (states[old].link, states[new].link) = (Some(split), Some(split));
        while let Some(at) = suffix.filter(|&at| states[at].moves.get(chunk) == Some(&old)) {
            states[at].moves.insert(chunk, split);
            suffix = states[at].link;
        }
    }
    Ok(states)
}
