//! Random grammars: the parser against a least fixed point, and masks against each token's reading.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use tokensieve_cfg::{Expr, Grammar, Lexer, Pattern, RuleId, TerminalId};
use tokensieve_json::JsonTables;
use tokensieve_regular::Sieve;
use tokensieve_vocab::{TokenTable, allows};

use crate::budget::{Memos, Pricer};
use crate::compile::compile;
use crate::complete::Completer;
use crate::mask::{Cache, Masker};
use crate::{Blueprint, GrammarLanguage, GrammarTables};

const RULES: u32 = 3;
/// The first five are literals.
const TERMINALS: [&str; 9] = ["a", "b", "ab", "", "ba", "[ab]+", "a(?!b)", "é+", " +"];

fn random_expr(rng: &mut Rng, terminals: u32, depth: u32) -> Expr {
    let kind = rng.u32(..if depth == 0 { 3 } else { 8 });
    let mut part = || random_expr(rng, terminals, depth - 1);
    match kind {
        0 => Expr::Rule(RuleId(rng.u32(..RULES))),
        1 | 2 => Expr::Terminal(TerminalId(rng.u32(..terminals))),
        3 | 4 => Expr::Sequence(vec![part(), part()]),
        5 | 6 => Expr::Choice(vec![part(), part()]),
        _ => part().repeat(0, None),
    }
}

fn random_grammar(rng: &mut Rng, terminals: u32) -> Grammar {
    let mut grammar = Grammar { lexer: Lexer::Exact, ..Grammar::default() };
    for source in TERMINALS {
        grammar.add_terminal(source, Pattern::regex(source), 0..0);
    }
    for _ in 0..RULES {
        grammar.add_rule("rule", random_expr(rng, terminals, 3), 0..0);
    }
    grammar
}

/// Where `expr` can end from `start`, given that of each rule from each offset.
fn ends(expr: &Expr, text: &str, start: usize, known: &[Vec<BTreeSet<usize>>]) -> BTreeSet<usize> {
    let after = |starts: &BTreeSet<_>, part| -> BTreeSet<_> {
        starts.iter().flat_map(|&at| ends(part, text, at, known)).collect()
    };
    match expr {
        Expr::Rule(rule) => known[rule.0 as usize][start].clone(),
        Expr::Terminal(id) => {
            let rest = text[start..].strip_prefix(TERMINALS[id.0 as usize]);
            rest.map(|rest| text.len() - rest.len()).into_iter().collect()
        }
        Expr::Sequence(parts) => parts.iter().fold([start].into(), |at, part| after(&at, part)),
        Expr::Choice(parts) => parts.iter().flat_map(|it| ends(it, text, start, known)).collect(),
        Expr::Repeat { item, .. } => {
            (start..text.len()).fold([start].into(), |at, _| &at | &after(&at, item))
        }
    }
}

fn derives(grammar: &Grammar, text: &str) -> bool {
    let mut known = vec![vec![BTreeSet::new(); text.len() + 1]; grammar.rules.len()];
    loop {
        let row = |body| (0..=text.len()).map(|start| ends(body, text, start, &known)).collect();
        let next: Vec<_> = grammar.rules.iter().map(|rule| row(&rule.body)).collect();
        if std::mem::replace(&mut known, next) == known {
            return known[0][0].contains(&text.len());
        }
    }
}

#[test]
fn the_parser_takes_what_the_rules_derive() {
    let mut rng = Rng::with_seed(0);
    for _ in 0..500 {
        let grammar = random_grammar(&mut rng, 5);
        let language = GrammarLanguage::new(Blueprint::grammar(&grammar).unwrap());
        for length in 0..7 {
            let text: String = (0..length).map(|_| ['a', 'b'][rng.usize(..2)]).collect();
            let matches = language.matches(text.as_bytes()).unwrap();
            assert_eq!(matches, derives(&grammar, &text), "{text:?} in {grammar:?}");
        }
    }
}

#[test]
fn a_mask_holds_the_tokens_that_can_be_read() -> Result<(), Box<dyn std::error::Error>> {
    let words = "<end>,a,b, ,é,aa,ab,ba,a b, a,b ,bab,aé,abab".split(',').map(str::as_bytes);
    let words: Vec<_> = words.chain([&b"\xC3"[..], b"\xA9", b"\xA9a", b"b\xC3"]).collect();
    let sieve = Arc::new(Sieve::new(Arc::new(TokenTable::new(&words, &[0], &[], words.len())?)));
    let tables = &GrammarTables::new(sieve.clone(), Arc::new(JsonTables::new(sieve.clone())));
    let (mut rng, mut steps) = (Rng::with_seed(0), 0);
    for lexer in [Lexer::Exact, Lexer::Words, Lexer::Greedy].repeat(200) {
        let ignored = Vec::from_iter(rng.bool().then_some(TerminalId(8)));
        let grammar = Grammar { lexer, ignored, ..random_grammar(&mut rng, 8) };
        let compiled = compile(&Blueprint::grammar(&grammar)?, Some(tables));
        let started = compiled.and_then(|compiled| Completer::new(compiled, Some(sieve.clone())));
        let Ok((mut completer, start)) = started else { continue };
        let (cache, memos, mut at) = (&mut Cache::new(1), &mut Memos::default(), Some(start));
        for _ in 0..6 {
            let Some(point) = at else { break };
            let (mut plain, mut cheap, mut nexts) = ([0], [0], Vec::new());
            let masker = Masker { completer: &mut completer, cache, tables };
            let mut pricer = Pricer { masker, memos };
            pricer.masker.fill(&point, &mut plain)?;
            pricer.fill(&point, 1, &mut cheap)?;
            for (token, bytes) in tables.vocab().text_tokens() {
                let next = pricer.masker.completer.read(&point, bytes)?;
                assert_eq!(allows(&plain, token), next.is_some(), "{bytes:?} in {grammar:?}");
                let fits =
                    next.as_ref().map_or(Ok(false), |it| pricer.masker.completer.fits(it, 1))?;
                assert_eq!(allows(&cheap, token), fits && pricer.admits(&point, token, 1)?);
                nexts.extend(next);
            }
            (at, steps) = (rng.choice(nexts), steps + 1);
        }
    }
    assert!(steps > 1000);
    Ok(())
}
