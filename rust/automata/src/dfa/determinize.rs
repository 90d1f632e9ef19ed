//! Turns a syntax tree into a table.
//!
//! Plain patterns go through regex-automata's subset construction, with one byte standing for
//! each class. The rest, and any that outgrow it, have their derivatives exhausted.

use std::sync::Arc;

use indexmap::IndexSet;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson::{Builder, NFA, Transition};
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use rustc_hash::FxBuildHasher;
use tokensieve_limits::{deep, meter};

use super::table::{DEAD, Table};
use crate::alphabet::{Alphabet, Class};
use crate::charset::CharSet;
use crate::error::Error;
use crate::lazy::Lazy;
use crate::syntax::{Ast, Count, Node, NodeId};

/// Past this many unrolled nodes, merging counters beats tracking each position.
const MAX_UNROLLED: u64 = 2048;
/// Bytes that the subset construction may use before it gives way.
const MAX_SUBSET_BYTES: usize = 256 << 10;

pub(crate) fn determinize(ast: Ast) -> Result<Table, Error> {
    by_subsets(&ast).map_or_else(|| by_derivatives(ast), Ok)
}

fn by_derivatives(ast: Ast) -> Result<Table, Error> {
    Lazy::new(Arc::new(ast), CharSet::all())?.exhaust()
}

fn by_subsets(ast: &Ast) -> Option<Table> {
    unrolled_size(ast).filter(|&size| size <= MAX_UNROLLED)?;
    let alphabet = Alphabet::separating(&ast.used_sets()).ok()?;
    let classes = u8::try_from(alphabet.len()).ok()?;
    let config = dense::Config::new()
        .match_kind(MatchKind::All)
        .start_kind(StartKind::Anchored)
        .accelerate(false)
        .dfa_size_limit(Some(MAX_SUBSET_BYTES))
        .determinize_size_limit(Some(MAX_SUBSET_BYTES));
    let nfa = Thompson::build(ast, &alphabet)?;
    let dfa = dense::Builder::new().configure(config).build_from_nfa(&nfa).ok();
    meter::spend(2 * dfa.as_ref().map_or(MAX_SUBSET_BYTES, |dfa| dfa.memory_usage()));
    let dfa = dfa?;

    let start = dfa.start_state(&start::Config::new().anchored(Anchored::Yes)).ok()?;
    let mut states = IndexSet::<_, FxBuildHasher>::from_iter([start]);
    let mut table = Table::new(alphabet);
    while let Some(&state) = states.get_index(table.states()) {
        table.next.extend((0..classes).map(|class| match dfa.next_state(state, class) {
            next if dfa.is_dead_state(next) => DEAD,
            next => states.insert_full(next).0 as u32,
        }));
        // regex-automata reports a match one step after it ends.
        table.accepting.push(dfa.is_match_state(dfa.next_eoi_state(state)));
    }
    Some(table)
}

/// The number of nodes once repeats are written out, unless there is an assertion.
fn unrolled_size(ast: &Ast) -> Option<u64> {
    let mut sizes = vec![0u64; ast.len()];
    for id in ast.reachable() {
        sizes[id.index()] = match ast.node(id) {
            Node::Set(_) => 1,
            Node::Concat(parts) | Node::Alt(parts) => {
                parts.iter().map(|part| sizes[part.index()]).fold(1, u64::saturating_add)
            }
            Node::Repeat { body, count, .. } => {
                let copies = if count.is_bounded() { count.max } else { count.min + 1 };
                sizes[body.index()].saturating_mul(copies).saturating_add(1)
            }
            Node::Look { .. } | Node::Anchor(_) => return None,
        };
    }
    Some(sizes[ast.root.index()])
}

/// Builds an NFA backwards: each node is given the state that follows it.
struct Thompson<'a> {
    ast: &'a Ast,
    alphabet: &'a Alphabet,
    builder: Builder,
    /// The classes of each set node met so far.
    classes: Vec<Option<Vec<Class>>>,
}

impl<'a> Thompson<'a> {
    fn build(ast: &'a Ast, alphabet: &'a Alphabet) -> Option<NFA> {
        let mut this =
            Self { ast, alphabet, builder: Builder::new(), classes: vec![None; ast.len()] };
        this.builder.start_pattern().ok()?;
        let end = this.builder.add_match().ok()?;
        let start = this.node(ast.root, end)?;
        this.builder.finish_pattern(start).ok()?;
        this.builder.build(start, start).ok()
    }

    fn node(&mut self, id: NodeId, next: StateID) -> Option<StateID> {
        deep(|| match self.ast.node(id) {
            Node::Set(_) => self.set(id, next),
            Node::Concat(items) => {
                items.iter().try_rfold(next, |next, &item| self.node(item, next))
            }
            Node::Alt(branches) => {
                let starts = branches.iter().map(|&branch| self.node(branch, next));
                let starts = starts.collect::<Option<_>>()?;
                self.builder.add_union(starts).ok()
            }
            &Node::Repeat { body, count, lazy } => self.repeat(body, count, lazy, next),
            Node::Look { .. } | Node::Anchor(_) => None,
        })
    }

    fn set(&mut self, id: NodeId, next: StateID) -> Option<StateID> {
        let chars = self.ast.chars(id)?;
        let classes =
            self.classes[id.index()].get_or_insert_with(|| self.alphabet.classes_in(chars));
        let runs = classes.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| Transition {
            start: run[0].0 as u8,
            end: run[run.len() - 1].0 as u8,
            next,
        });
        self.builder.add_sparse(runs.collect()).ok()
    }

    fn repeat(&mut self, body: NodeId, count: Count, lazy: bool, next: StateID) -> Option<StateID> {
        let choices = |again| if lazy { vec![next, again] } else { vec![again, next] };
        let mut start = next;
        let mut required = count.min;
        if count.is_bounded() {
            for _ in count.min..count.max {
                let again = self.node(body, start)?;
                start = self.builder.add_union(choices(again)).ok()?;
            }
        } else {
            let fork = self.builder.add_union(Vec::new()).ok()?;
            let again = self.node(body, fork)?;
            choices(again).into_iter().try_for_each(|to| self.builder.patch(fork, to).ok())?;
            start = if required == 0 { fork } else { again };
            required = required.saturating_sub(1);
        }
        (0..required).try_fold(start, |next, _| self.node(body, next))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::dfa::minimize::minimize;
    use crate::syntax::{Dialect, parse};

    fn plain_pattern() -> impl Strategy<Value = String> {
        let atoms = prop::sample::select(&["a", "b", "c", "[ab]", "[^a]", ".", "", "[]"][..]);
        let counts = &["*", "+", "?", "*?", "{2}", "{0,2}", "{1,3}", "{2,}", "{3,4}"][..];
        atoms.prop_map(String::from).prop_recursive(4, 12, 3, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 2..4).prop_map(|items| items.concat()),
                (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a}|{b})")),
                (inner, prop::sample::select(counts)).prop_map(|(a, n)| format!("({a}){n}")),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn both_constructions_give_one_table(body in plain_pattern(), start: bool, end: bool) {
            let source = format!("{}{body}{}", if start { "^" } else { "" }, if end { "$" } else { "" });
            let ast = parse(&source, Dialect::Ecma).unwrap();
            let subsets = by_subsets(&ast);
            prop_assume!(subsets.is_some());
            prop_assert_eq!(minimize(&subsets.unwrap()), minimize(&by_derivatives(ast).unwrap()));
        }
    }
}
