//! Finds keywords that can run together with a neighbour, as `select` does in `selectname`.
//!
//! That is only suspect where whitespace may part them, and nothing says that it must.

use rustc_hash::FxHashSet;
use tokensieve_automata::CharSet;
use tokensieve_cfg::{self as cfg, Expr, Grammar, Pattern, RuleId, TerminalId};
use tokensieve_limits::meter;

use super::phrase::name;
use crate::blueprint::Part;
use crate::compile::{CheckedGrammar, Leaf};
use crate::lex::Lexer;
use crate::{GrammarLanguage, Result};

/// Rules are summed up callees first, so only recursion needs another round.
const ROUNDS: usize = 4;
const MOST_STATES: usize = 32;
const MOST_WORK: u64 = 20_000_000;
const MOST_WARNINGS: usize = 20;

impl GrammarLanguage {
    /// Warnings about its keywords, if it is one grammar.
    pub fn keyword_warnings(&self) -> Vec<String> {
        match &*self.blueprint().part {
            Part::Grammar(source) if may_join_words(&source.grammar) => {
                meter::attempt(MOST_WORK, || Search::new(source).run(&source.rules))
                    .unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }
}

/// A greedy grammar's texts are just those that its LALR parser divides as meant.
fn may_join_words(grammar: &Grammar) -> bool {
    grammar.lexer == cfg::Lexer::Exact
        || grammar.lexer == cfg::Lexer::Words && grammar.ignored.is_empty()
}

/// A terminal at one end of a text, and whether optional whitespace lies beyond it.
type Witness = Option<(bool, TerminalId)>;

/// What one end of a text may be.
#[derive(Clone, Copy, Default)]
struct End {
    keyword: Witness,
    /// Any terminal that may have a letter there, or at the start a digit.
    word: Witness,
}

#[derive(Clone, Copy, Default)]
struct Summary {
    is_nullable: bool,
    has_blanks: bool,
    has_ink: bool,
    first: End,
    last: End,
}

impl End {
    fn or(self, other: Self) -> Self {
        Self { keyword: self.keyword.max(other.keyword), word: self.word.max(other.word) }
    }

    /// This end, seen through a text that `beyond` sums up.
    fn through(self, beyond: Summary) -> Self {
        let is_gap = beyond.has_blanks && !beyond.has_ink;
        let seen =
            |witness: Witness| witness.filter(|_| beyond.is_nullable).map(|w| (w.0 || is_gap, w.1));
        Self { keyword: seen(self.keyword), word: seen(self.word) }
    }
}

impl Summary {
    fn or(self, other: Self) -> Self {
        Self {
            is_nullable: self.is_nullable || other.is_nullable,
            has_blanks: self.has_blanks || other.has_blanks,
            has_ink: self.has_ink || other.has_ink,
            first: self.first.or(other.first),
            last: self.last.or(other.last),
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            is_nullable: self.is_nullable && next.is_nullable,
            first: self.first.or(next.first.through(self)),
            last: next.last.or(self.last.through(next)),
            ..self.or(next)
        }
    }
}

struct Search<'g> {
    grammar: &'g Grammar,
    terminals: Vec<Summary>,
    rules: Vec<Summary>,
    ignores_blanks: bool,
    /// The pairs of terminals found in the rule that was summed up last.
    pairs: Vec<(TerminalId, TerminalId)>,
}

impl<'g> Search<'g> {
    fn new(source: &'g CheckedGrammar) -> Self {
        let grammar = &source.grammar;
        let sum_up = |(id, leaf): (u32, &Leaf)| {
            let opaque = Summary { has_ink: true, ..Summary::default() };
            terminal(TerminalId(id), &grammar.terminals[id as usize].pattern, leaf)
                .ok()
                .flatten()
                .unwrap_or(opaque)
        };
        let terminals: Vec<_> = (0..).zip(&source.leaves).map(sum_up).collect();
        let ignores_blanks = grammar.ignored.iter().any(|id| terminals[id.0 as usize].has_blanks);
        let rules = vec![Summary::default(); grammar.rules.len()];
        Self { grammar, terminals, rules, ignores_blanks, pairs: Vec::new() }
    }

    fn run(mut self, order: &[RuleId]) -> Vec<String> {
        let grammar = self.grammar;
        let (mut warned, mut warnings) = (FxHashSet::default(), Vec::new());
        for round in 1..=ROUNDS {
            for &RuleId(id) in order {
                let rule = &grammar.rules[id as usize];
                self.pairs.clear();
                self.rules[id as usize] = self.sum_up(&rule.body);
                for &pair in
                    self.pairs.iter().filter(|&&pair| round == ROUNDS && warned.insert(pair))
                {
                    let [left, right] =
                        [pair.0, pair.1].map(|id| name(&grammar.terminals[id.0 as usize]));
                    warnings.push(format!(
                        "{left:.60} and {right:.60} can run together in rule `{:.60}`, since \
                         nothing requires whitespace between them",
                        rule.name
                    ));
                }
            }
        }
        if let more @ 1.. = warnings.len().saturating_sub(MOST_WARNINGS) {
            warnings.truncate(MOST_WARNINGS);
            warnings.push(format!("and {more} more pairs of terminals can run together"));
        }
        warnings
    }

    /// The reader keeps expressions shallow, so this may recurse.
    fn sum_up(&mut self, expr: &Expr) -> Summary {
        match expr {
            Expr::Rule(id) => self.rules[id.0 as usize],
            Expr::Terminal(id) => self.terminals[id.0 as usize],
            Expr::Choice(parts) => {
                parts.iter().fold(Summary::default(), |all, part| all.or(self.sum_up(part)))
            }
            Expr::Sequence(parts) => parts.iter().fold(
                Summary { is_nullable: true, ..Summary::default() },
                |before, part| {
                    let next = self.sum_up(part);
                    self.join(before.last, next.first);
                    before.then(next)
                },
            ),
            Expr::Repeat { item, min, max } => {
                let item = self.sum_up(item);
                if max.is_none_or(|max| max > 1) {
                    self.join(item.last, item.first);
                }
                Summary { is_nullable: item.is_nullable || *min == 0, ..item }
            }
        }
    }

    fn join(&mut self, left: End, right: End) {
        let pairs = [left.keyword.zip(right.word), left.word.zip(right.keyword)];
        let mut pairs = pairs.into_iter().flatten();
        let loose = pairs.find(|(left, right)| self.ignores_blanks || left.0 || right.0);
        self.pairs.extend(loose.map(|(left, right)| (left.1, right.1)));
    }
}

/// Sums up a terminal of text. An assertion is taken to guard the ends that it can see past.
fn terminal(id: TerminalId, pattern: &Pattern, leaf: &Leaf) -> Result<Option<Summary>> {
    let Leaf::Text(spec) = leaf else { return Ok(None) };
    let witness = |holds: bool| holds.then_some((false, id));
    let is_word = |char: char| char.is_alphanumeric() || char == '_';
    if let Pattern::Literal { text, .. } = pattern {
        let keyword = witness(
            text.chars().count() > 1
                && text.starts_with(char::is_alphabetic)
                && text.chars().all(is_word),
        );
        return Ok(Some(Summary {
            is_nullable: text.is_empty(),
            has_blanks: text.contains(char::is_whitespace),
            has_ink: !text.trim().is_empty(),
            first: End { keyword, word: witness(text.starts_with(char::is_alphanumeric)) },
            last: End { keyword, word: witness(text.ends_with(char::is_alphabetic)) },
        }));
    }
    meter::charge(0)?;
    let mut lexer = Lexer::new(spec, &CharSet::all())?;
    let Some(start) = lexer.start(None)? else { return Ok(None) };
    let mut summary = Summary { is_nullable: lexer.can_end(start), ..Summary::default() };
    let (mut starts_word, mut ends_word, samples) = (false, false, lexer.samples()?);
    for cursor in lexer.reachable(MOST_STATES)?.0.into_iter().take(MOST_STATES) {
        for char in samples.iter().copied().chain([' ']) {
            let Some(next) = lexer.step(cursor, char)? else { continue };
            summary.has_blanks |= cursor == start && char == ' ';
            summary.has_ink |= !char.is_whitespace() && !char.is_control();
            starts_word |= cursor == start && char.is_alphanumeric();
            ends_word |= char.is_alphabetic() && lexer.can_end(next);
        }
    }
    summary.first.word = witness(starts_word && !lexer.looks_behind);
    summary.last.word = witness(ends_word && !lexer.is_guarded);
    Ok(Some(summary))
}
