//! What each notation means, by listing the short texts of a grammar, and where faults are placed.

use std::collections::BTreeSet;

use tokensieve_automata::Lazy;
use tokensieve_cfg::{Expr, Fault, Grammar, Pattern};
use tokensieve_notation::{LarkOptions, Reading, read_gbnf, read_lark};

fn read(text: &str) -> Result<Reading, Fault> {
    let is_gbnf = text.contains("::=");
    if is_gbnf { read_gbnf(text, "start") } else { read_lark(text, &LarkOptions::default()) }
}

/// Tries every way to divide `text`. No rule may be left-recursive.
fn derives(grammar: &Grammar, expr: &Expr, text: &str) -> bool {
    let then = |first: &Expr, rest: Expr| {
        let mut halves = (0..=text.len()).map(|at| text.split_at(at));
        halves.any(|(a, b)| derives(grammar, first, a) && derives(grammar, &rest, b))
    };
    match expr {
        Expr::Rule(id) => derives(grammar, &grammar.rules[id.0 as usize].body, text),
        Expr::Terminal(id) => match &grammar.terminals[id.0 as usize].pattern {
            Pattern::Regex { source, .. } => Lazy::regex(source).unwrap().matches(text).unwrap(),
            pattern => *pattern == Pattern::literal(text),
        },
        Expr::Choice(options) => options.iter().any(|option| derives(grammar, option, text)),
        Expr::Sequence(parts) if parts.is_empty() => text.is_empty(),
        Expr::Sequence(parts) => then(&parts[0], Expr::Sequence(parts[1..].to_vec())),
        Expr::Repeat { min, max, .. } if text.is_empty() || *max == Some(0) => {
            text.is_empty() && *min == 0
        }
        Expr::Repeat { item, min, max } => {
            then(item, item.clone().repeat(min.saturating_sub(1), max.map(|max| max - 1)))
        }
    }
}

#[test]
fn grammars_have_these_texts_of_up_to_three_bits() {
    let all = (1..16).map(|number| format!("{number:b}")[1..].to_owned());
    for (source, expected) in [
        ("start ::= \"0\" start \"1\" | [^0] # note", "1 011"),
        ("start ::= ( \"\\x30\"\n | \"11\" ){2,}", "00 000 011 110"),
        ("start: \"0\"~1..2 [one]\n?one: \"1\" -> alias", "0 00 01 001"),
        ("start: pair{\"1\", B}\npair{x, y}: x y x\nB: \"0\"..\"1\"", "101 111"),
        ("start: A\nA: \"0\" B+\nB: /1/\n%extend start: \"11\"", "01 011 11"),
        ("%import common.DIGIT -> D\nstart: \"1\"\n%override start: D \"0\"", "00 10"),
    ] {
        let grammar = read(source).unwrap().grammar;
        let texts = all.clone().filter(|text| derives(&grammar, &Expr::Rule(grammar.start), text));
        let expected: BTreeSet<_> = expected.split(' ').map(String::from).collect();
        assert_eq!(BTreeSet::from_iter(texts), expected, "{source}");
    }
}

#[test]
fn a_fault_points_at_its_cause() {
    for (source, cause, reason) in [
        ("start ::= \"é\"\r\n  itme\r\nitem ::= .", "itme", "did you mean `item`"),
        ("start ::= \"a\"{3,2}", "{3,2}", "least count"),
        ("start: (\"a\"\nnext: \"b\"", "(", "has no `)`"),
        ("start: A\nA: \"a\" start", "start", "cannot be part of a terminal"),
    ] {
        let fault = read(source).unwrap_err();
        assert!(&source[fault.span.clone().unwrap()] == cause && fault.reason.contains(reason));
    }
}
