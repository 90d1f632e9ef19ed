//! Captures of random blueprints, against the best of all the ways to divide each text.

use std::cmp::Reverse;

use fastrand::Rng;
use tokensieve_automata::Expression;
use tokensieve_grammar::{Blueprint, GrammarLanguage};

/// Where a reading ends, and its captures: start, number and end, so that the least is the best.
type Reading = (usize, Vec<(usize, usize, Reverse<usize>)>);
type Oracle = Box<dyn Fn(&str, usize) -> Vec<Reading>>;

fn then(readings: Vec<Reading>, next: &Oracle, text: &str) -> Vec<Reading> {
    let longer = |(at, first): Reading| {
        next(text, at).into_iter().map(move |(end, more)| (end, [&first[..], &more].concat()))
    };
    readings.into_iter().flat_map(longer).collect()
}

fn random(rng: &mut Rng, depth: u32, captures: &mut usize) -> (Blueprint, Oracle) {
    let kind = if depth == 0 { 0 } else { rng.u32(..6) };
    if kind == 0 {
        let pattern = ["", "a", "b", "ab", "a*", "[ab]+", ".*", "a|ab"][rng.usize(..8)];
        let leaf = Blueprint::regular(Expression::regex(pattern).unwrap());
        let language = GrammarLanguage::new(leaf.clone());
        let oracle = move |text: &str, at| {
            let matches = |&end: &usize| language.matches(&text.as_bytes()[at..end]).unwrap();
            (at..=text.len()).filter(matches).map(|end| (end, vec![])).collect()
        };
        return (leaf, Box::new(oracle));
    }
    *captures += 1;
    let (number, (a, first)) = (*captures, random(rng, depth - 1, captures));
    let (b, second) = random(rng, depth - 1, captures);
    match kind {
        1 => (
            Blueprint::sequence(vec![a, b]).unwrap(),
            Box::new(move |text, at| then(first(text, at), &second, text)),
        ),
        2 => (
            Blueprint::choice(vec![a, b]).unwrap(),
            Box::new(move |text, at| [first(text, at), second(text, at)].concat()),
        ),
        3 => (
            a.repeat(1, Some(2), None).unwrap(),
            Box::new(move |text, at| {
                [first(text, at), then(first(text, at), &first, text)].concat()
            }),
        ),
        _ => (
            a.capture(&number.to_string()),
            Box::new(move |text, at| {
                let outer = |end| vec![(at, number, Reverse(end))];
                let wrapped = |(end, inner)| (end, [outer(end), inner].concat());
                first(text, at).into_iter().map(wrapped).collect()
            }),
        ),
    }
}

#[test]
fn the_best_reading_is_reported() {
    let mut rng = Rng::with_seed(0);
    for _ in 0..3000 {
        let (blueprint, oracle) = random(&mut rng, 4, &mut 0);
        let language = GrammarLanguage::new(blueprint);
        for length in 0..5 {
            let text: String = (0..length).map(|_| ['a', 'b'][rng.usize(..2)]).collect();
            let whole = oracle(&text, 0).into_iter().filter(|reading| reading.0 == length);
            let none = (usize::MAX, 0, Reverse(0));
            let best = whole.map(|it| it.1).min_by_key(|list| [&list[..], &[none]].concat());
            let found = language.captures(text.as_bytes()).unwrap().map(|found| {
                let each = found.into_iter().map(|it| (it.span, it.name.parse().unwrap()));
                each.map(|(span, number)| (span.start, number, Reverse(span.end))).collect()
            });
            assert_eq!(found, best, "{text:?}");
        }
    }
}

#[test]
fn an_endless_repeat_takes_no_empty_round() {
    let run = Blueprint::regular(Expression::regex("a*|b").unwrap()).capture("run");
    let runs = GrammarLanguage::new(run.repeat(0, None, None).unwrap().capture("all"));
    let found = runs.captures(b"aaba").unwrap().unwrap();
    let spans: Vec<_> = found.into_iter().map(|it| (it.span, it.depth)).collect();
    assert_eq!(spans, [(0..4, 0), (0..2, 1), (2..3, 1), (3..4, 1)]);
}
