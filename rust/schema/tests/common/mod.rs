//! The meaning of terms, written as plainly as possible.

use serde_json::Value;
use tokensieve_numbers::NumberSet;
use tokensieve_schema::{Kind, Node, Term, Terms};

pub fn holds(terms: &Terms, term: Term, value: &Value) -> bool {
    let test = |term: &Term| holds(terms, *term, value);
    let between = |min: &u32, max: &u32, count: usize| (*min..=*max).contains(&(count as u32));
    match (&terms[term], value) {
        (Node::False, _) => false,
        (Node::Ref(slot), _) => test(&terms.definition(*slot)),
        (Node::Not(inner), _) => !test(inner),
        (Node::Aside(inner), _) => test(inner),
        (Node::And(all), _) => all.iter().all(test),
        (Node::Or(all), _) => all.iter().any(test),
        (Node::One(all), _) => all.iter().filter(|term| test(term)).count() == 1,
        (Node::Kinds(kinds), _) => kinds.contains(kind(value)),
        (Node::Number(set), Value::Number(number)) => set.contains(number.as_str()).unwrap(),
        (Node::Words(words), Value::String(text)) => {
            words.iter().any(|&word| terms.words.text(word) == text)
        }
        (Node::Pattern(automaton), Value::String(text)) => automaton.0.matches(text),
        (Node::Length { min, max }, Value::String(text)) => between(min, max, text.chars().count()),
        (Node::Has(key), Value::Object(members)) => members.contains_key(terms.words.text(*key)),
        (Node::Member(key, inner), Value::Object(members)) => {
            members.get(terms.words.text(*key)).is_none_or(|member| holds(terms, *inner, member))
        }
        (Node::Members { except, keys, value }, Value::Object(members)) => {
            members.iter().all(|(key, member)| {
                except.iter().any(|&word| terms.words.text(word) == key)
                    || !holds(terms, *keys, &key.as_str().into())
                    || holds(terms, *value, member)
            })
        }
        (Node::MemberCount { min, max }, Value::Object(all)) => between(min, max, all.len()),
        (Node::Item(index, inner), Value::Array(items)) => {
            items.get(*index as usize).is_none_or(|item| holds(terms, *inner, item))
        }
        (Node::Items { from, value }, Value::Array(items)) => {
            items.iter().skip(*from as usize).all(|item| holds(terms, *value, item))
        }
        (Node::Contains { value, min, max }, Value::Array(items)) => {
            between(min, max, items.iter().filter(|item| holds(terms, *value, item)).count())
        }
        (Node::ItemCount { min, max }, Value::Array(items)) => between(min, max, items.len()),
        (Node::Unique, Value::Array(items)) => {
            (0..items.len()).all(|at| !items[..at].iter().any(|earlier| equal(earlier, &items[at])))
        }
        _ => true,
    }
}

fn kind(value: &Value) -> Kind {
    match value {
        Value::Null => Kind::Null,
        Value::Bool(true) => Kind::True,
        Value::Bool(false) => Kind::False,
        Value::Number(_) => Kind::Number,
        Value::String(_) => Kind::String,
        Value::Array(_) => Kind::Array,
        Value::Object(_) => Kind::Object,
    }
}

fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => {
            NumberSet::literals([a.as_str()]).unwrap().contains(b.as_str()).unwrap()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => left == right,
    }
}
