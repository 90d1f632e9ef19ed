//! The runs of a list of chunks, as terms: one for each state of their suffix automaton.

use std::cmp::Reverse;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use tokensieve_limits::meter::charge;

use super::term::{Term, Terms};
use crate::error::Result;
use crate::passages::suffixes::SuffixArray;

/// Adds the runs of `chunks` to `terms`. `prepend` puts a chunk's characters before a term.
pub(super) fn lower(
    terms: &mut Terms,
    chunks: &[String],
    prepend: impl Fn(&mut Terms, &[char], Term) -> Result<Term>,
) -> Result<Term> {
    let mut kinds = IndexSet::new();
    let symbol = |chunk| kinds.insert_full(chunk).0 as u32 + 1;
    let text = Vec::from_iter(chunks.iter().filter(|chunk| !chunk.is_empty()).map(symbol));
    let (suffixes, _) = SuffixArray::new(text.iter().copied(), text.len(), kinds.len(), false)?;

    // It has at most two states and three moves for each chunk, and every state accepts.
    let (root, mut visited) = (suffixes.root(), 0);
    let (mut places, mut done) = (vec![root], FxHashMap::default());
    while let Some(&place) = places.get(visited) {
        charge(24)?;
        let children = suffixes.children(place).map(|child| child.1);
        places.extend(children.filter(|&it| done.insert(suffixes.ends(it), Term::EMPTY).is_none()));
        visited += 1;
    }
    // A move leads to fewer occurrences, or to the same ones a step further on.
    places.sort_by_cached_key(|&place| (place.count, Reverse(suffixes.ends(place).1)));
    for place in places {
        let mut options = vec![Term::EMPTY];
        for (symbol, next) in suffixes.children(place) {
            let chunk = Vec::from_iter(kinds[symbol as usize - 1].chars());
            options.push(prepend(terms, &chunk, done[&suffixes.ends(next)])?);
        }
        done.insert(suffixes.ends(place), terms.union(options));
    }
    Ok(done[&suffixes.ends(root)])
}
