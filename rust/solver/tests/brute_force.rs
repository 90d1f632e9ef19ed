//! Random schemas: the solver's automaton takes just the small values that their terms hold of.

#[path = "../../schema/tests/common/mod.rs"]
mod common;

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tokensieve_automata::CharSet;
use tokensieve_limits::meter::rationed;
use tokensieve_schema::{Kind, ReadOptions, Schema, Term};
use tokensieve_solver::{ContainerState, Key, List, Options, Prices, Solver, TextId};

struct Bytes;

impl Prices for Bytes {
    fn separator(&self) -> u64 {
        1
    }

    fn key(&self, spelling: &[u8]) -> u64 {
        spelling.len() as u64 + 3
    }
}

fn schema(rng: &mut Rng, depth: u32) -> Value {
    let leaves = json!([true, false, {"type": "object"}, {"type": ["array", "string"]},
        {"minimum": 1}, {"enum": [0, "a"]}, {"pattern": "b"}, {"maxLength": 1}, {"minItems": 2},
        {"required": ["a"]}, {"maxProperties": 1}]);
    if depth == 0 {
        return leaves[rng.usize(..11)].clone();
    }
    let [a, b] = [depth - 1, rng.u32(..depth)].map(|depth| schema(rng, depth));
    json!([{"allOf": [a, b]}, {"anyOf": [a, b]}, {"oneOf": [a, b]}, {"not": a}, {"if": a, "then": b},
        {"properties": {"a": a}, "additionalProperties": b}, {"patternProperties": {"b": a}},
        {"prefixItems": [a], "items": b}, {"contains": a, "maxContains": 1}])[rng.usize(..9)]
    .take()
}

fn find(solver: &Solver, list: List, text: &str) -> Option<Key> {
    let mut entries = solver.entries(list).iter();
    entries.find(|entry| solver.spelling(entry.word) == text.as_bytes()).map(|entry| entry.key)
}

fn is_in(solver: &Solver, id: TextId, string: &str) -> bool {
    let text = solver.text(id);
    let fits = (text.min..=text.max).contains(&(string.len() as u32));
    fits && text.dfa.matches(string) && find(solver, text.except, string).is_none()
}

fn takes(solver: &mut Solver, term: Term, value: &Value) -> bool {
    let start = solver.opening(term).unwrap().clone();
    let (states, parts): (_, Vec<_>) = match value {
        Value::Array(items) => (start.arrays, items.iter().map(|item| (None, item)).collect()),
        Value::Object(all) => (start.objects, all.iter().map(|(k, v)| (Some(&**k), v)).collect()),
        Value::Number(n) => {
            return start.numerals.is_some_and(|id| solver.numerals(id).has_value(n.as_str()));
        }
        Value::String(text) => {
            let is_listed = find(solver, start.words, text).is_some();
            return is_listed || start.texts.iter().any(|&id| is_in(solver, id, text));
        }
        _ => return start.kinds.contains(Kind::Null),
    };
    states.iter().any(|&state| finishes(solver, state, &parts))
}

fn finishes(solver: &mut Solver, state: ContainerState, parts: &[(Option<&str>, &Value)]) -> bool {
    let [(name, value), rest @ ..] = parts else { return solver.closable(state) };
    let keys = solver.keys(state).unwrap().clone();
    let key = name.map_or(Some(Key::default()), |name| {
        let other = keys.others.iter().find(|other| is_in(solver, other.1, name));
        find(solver, keys.names, name).or(other.map(|other| other.0))
    });
    let branches = key.map_or(Vec::new(), |key| solver.branches(state, key).unwrap().to_vec());
    branches.iter().any(|it| takes(solver, it.value, value) && finishes(solver, it.next, rest))
}

#[test]
fn a_solver_is_exact_even_after_running_out_of_work() {
    let mut values = vec![json!(null), json!(0), json!("a"), json!("ab"), json!([]), json!({})];
    for (a, b) in (0..36).map(|at| (at / 6, at % 6)) {
        let (a, b) = (values[a].clone(), values[b].clone());
        values.extend([json!([a]), json!([a, b]), json!({"a": [a]}), json!({"b": b, "a": a})]);
    }
    for mut rng in (0..400).map(Rng::with_seed) {
        let source = schema(&mut rng, 3).to_string();
        let Schema { terms, root, .. } = Schema::read(&source, &ReadOptions::default()).unwrap();
        #[rustfmt::skip]
        let options = Options {
            order: tokensieve_solver::Order::Any, closed: false, if_stated: false, max_digits: None, max_depth: None,
            chars: CharSet::all(), quotes: true, prices: Arc::new(Bytes),
        };
        let mut solver = Solver::new(terms.clone(), options);
        (0..40).for_each(|turn| _ = rationed(50 * turn, || solver.cheapest(root)));
        for value in &values {
            let holds = common::holds(&terms, root, value);
            assert_eq!(takes(&mut solver, root, value), holds, "{value} under {source}");
        }
    }
}
