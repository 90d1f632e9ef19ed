//! Joins the regular parts of a draft into lexemes, with no change of language.
//!
//! A loop over single characters is slow in the parser and fast in a lexeme. But each state of a
//! *wide* lexeme, one that holds much of the vocabulary, costs a scan of that vocabulary. So a wide
//! lexeme is not joined to its neighbours, and every place that uses it shares those scans. The
//! exception is a first letter, as in `[A-Z] [a-z]*`, after which most tokens would go on.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use tokensieve_automata::{CharSet, Expression};
use tokensieve_cfg::{Expr, RuleId};
use tokensieve_limits::{deep, meter};

use super::draft::{BARE, Draft};
use super::linear::solve;
use super::{callees, visit};
use crate::Result;
use crate::lex::{Kind, Spacing, Spec};

/// The scope of what may be ignored before a terminal, and its spacing.
type Setting = (usize, Spacing);

const BARE_TEXT: Setting = (BARE, Spacing::Free);

/// A lexeme larger or deeper than this is not made part of another.
const MOST_SIZE: usize = 500;
const MOST_DEPTH: usize = 100;
/// The size of a loop that is made one lexeme because it reads single letters.
const MOST_LOOP_SIZE: usize = 20_000;
/// The most rules that are solved together, and the most parts in a solution.
const MOST_GROUP: usize = 32;
const MOST_SOLUTION: usize = 400;

impl Draft<'_> {
    pub fn fuse(&mut self) -> Result<()> {
        let mut graph = DiGraph::<(), (), u32>::with_capacity(self.rules.len(), 0);
        self.rules.iter().for_each(|_| _ = graph.add_node(()));
        for (id, rule) in (0..).zip(&self.rules) {
            graph.extend_with_edges(callees(&rule.body).into_iter().map(|callee| (id, callee.0)));
        }
        // Callees come first.
        for group in kosaraju_scc(&graph) {
            let group: Vec<_> = group.iter().map(|node| RuleId(node.index() as u32)).collect();
            let is_bare = group.iter().all(|rule| self.rules[rule.0 as usize].is_bare);
            for &rule in &group {
                if self.lists.contains_key(&rule) {
                    continue;
                }
                let mut body = self.fused(&self.rules[rule.0 as usize].body.clone())?;
                if let Some(solved) = is_bare.then(|| solve(&body, rule)).flatten() {
                    body = self.fused(&solved)?;
                }
                self.rules[rule.0 as usize].body = body;
            }
            if is_bare && (2..=MOST_GROUP).contains(&group.len()) {
                self.eliminate_recursion(&group)?;
            }
        }
        Ok(())
    }

    /// Gives `group` bodies that do not call it, if elimination finds small ones.
    fn eliminate_recursion(&mut self, group: &[RuleId]) -> Result<()> {
        let body = |rule: &RuleId| self.rules[rule.0 as usize].body.clone();
        let mut bodies: Vec<_> = group.iter().map(body).collect();
        for (at, &rule) in group.iter().enumerate() {
            let solved =
                self.fused(&solve(&bodies[at], rule).unwrap_or_else(|| bodies[at].clone()))?;
            if callees(&solved).contains(&rule) || size(&solved) > MOST_SOLUTION {
                return Ok(());
            }
            bodies[at] = solved.clone();
            for body in bodies.iter_mut().filter(|body| callees(body).contains(&rule)) {
                let uses = callees(body).into_iter().filter(|&callee| callee == rule).count();
                meter::charge(8 * uses * size(&solved))?;
                *body = self.fused(&substitute(body, rule, &solved))?;
                if size(body) > MOST_SOLUTION {
                    return Ok(());
                }
            }
        }
        group.iter().zip(bodies).for_each(|(id, body)| self.rules[id.0 as usize].body = body);
        Ok(())
    }

    fn fused(&mut self, expr: &Expr) -> Result<Expr> {
        meter::charge(16)?;
        deep(|| match expr {
            Expr::Rule(rule) => Ok(match self.rules[rule.0 as usize].body {
                // A greedy terminal's rivals depend on the rule that it is in.
                Expr::Terminal(id) if !self.terminals[id.0 as usize].is_greedy => {
                    Expr::Terminal(id)
                }
                _ => expr.clone(),
            }),
            Expr::Terminal(_) => Ok(expr.clone()),
            Expr::Sequence(parts) => self.sequence(parts),
            Expr::Choice(parts) => self.choice(parts),
            Expr::Repeat { item, min, max } => {
                let item = self.fused(item)?;
                let is_loop = max.is_none_or(|max| max > 2);
                let whole = match self.narrow(&item) {
                    Some((expression, BARE_TEXT)) => Some(expression),
                    _ if is_loop && self.reads_letters(&item) => self.whole(&item),
                    _ => None,
                };
                Ok(match whole.filter(|whole| whole.outline().size <= MOST_LOOP_SIZE) {
                    Some(whole) => self.lexeme(whole.repeat(*min, *max), BARE_TEXT),
                    None => item.repeat(*min, *max),
                })
            }
        })
    }

    fn sequence(&mut self, parts: &[Expr]) -> Result<Expr> {
        let mut flat = Vec::new();
        for part in parts {
            match self.fused(part)? {
                Expr::Sequence(inner) => flat.extend(inner),
                other => flat.push(other),
            }
        }
        let mut parts = std::mem::take(&mut flat).into_iter().peekable();
        while let Some(part) = parts.next() {
            let word = parts.peek().and_then(|next| self.word(&part, next));
            let word = word.inspect(|_| _ = parts.next());
            flat.push(word.map_or(part, |word| self.lexeme(word, BARE_TEXT)));
        }
        let expression =
            |part| self.narrow(part).filter(|found| found.1 == BARE_TEXT).map(|found| found.0);
        let mut flat: Vec<_> = flat.iter().map(|part| (part.clone(), expression(part))).collect();
        // A name alone costs next to nothing, and what stands around it is then the same for all.
        if flat.iter().any(|part| part.1.is_none()) {
            let is_name =
                |part: &Expr| matches!(part, Expr::Terminal(id) if self.names.contains(id));
            flat.iter_mut().filter(|part| is_name(&part.0)).for_each(|part| part.1 = None);
        }
        let mut fused = Vec::new();
        for run in flat.chunk_by(|a, b| a.1.is_some() && b.1.is_some()) {
            fused.push(match run {
                [only] => only.0.clone(),
                _ => {
                    let parts = run.iter().filter_map(|part| part.1.clone()).collect();
                    self.lexeme(Expression::sequence(parts), BARE_TEXT)
                }
            });
        }
        Ok(match fused.len() {
            0 => self.lexeme(Expression::literal(""), BARE_TEXT),
            1 => fused.swap_remove(0),
            _ => Expr::Sequence(fused),
        })
    }

    /// Terminals that are alternatives of each other may be joined even where text is ignored.
    fn choice(&mut self, parts: &[Expr]) -> Result<Expr> {
        let (mut fused, mut joinable) = (Vec::new(), Vec::new());
        for part in parts {
            let options = match self.fused(part)? {
                Expr::Choice(inner) => inner,
                other => vec![other],
            };
            for option in options {
                match self.narrow(&option) {
                    Some((expression, scope)) => joinable.push((scope, expression, option)),
                    None => fused.push(option),
                }
            }
        }
        joinable.sort_by_key(|option| option.0);
        for run in joinable.chunk_by(|a, b| a.0 == b.0) {
            fused.push(match run {
                [only] => only.2.clone(),
                _ => {
                    let options = run.iter().map(|option| option.1.clone()).collect();
                    self.lexeme(Expression::choice(options), run[0].0)
                }
            });
        }
        Ok(if fused.len() == 1 { fused.swap_remove(0) } else { Expr::Choice(fused) })
    }

    fn lexeme(&mut self, expression: Expression, (scope, spacing): Setting) -> Expr {
        self.leaf(Kind::Text(Spec { spacing, ..Spec::plain(expression) }), scope)
    }

    /// The language and setting of `expr`, if it is a terminal that means the same inside another.
    fn plain(&self, expr: &Expr) -> Option<(Expression, Setting)> {
        let Expr::Terminal(id) = expr else { return None };
        let terminal = &self.terminals[id.0 as usize];
        let Kind::Text(spec) = &terminal.kind else { return None };
        // The ignored text that may end a grammar stays itself, so that it can part two others.
        if terminal.is_ignored && terminal.scope == BARE {
            return None;
        }
        (spec.is_plain() && !terminal.is_greedy && spec.expression.outline().depth <= MOST_DEPTH)
            .then(|| (spec.expression.clone(), (terminal.scope, spec.spacing)))
    }

    fn narrow(&self, expr: &Expr) -> Option<(Expression, Setting)> {
        let is_narrow =
            |outline: tokensieve_automata::Outline| !outline.is_wide && outline.size <= MOST_SIZE;
        self.plain(expr).filter(|(expression, _)| is_narrow(expression.outline()))
    }

    /// `first` and `rest` as one expression, if they are any of many letters and a wide lexeme.
    fn word(&self, first: &Expr, rest: &Expr) -> Option<Expression> {
        let (Some((first, BARE_TEXT)), Some((rest, BARE_TEXT))) =
            (self.narrow(first), self.plain(rest))
        else {
            return None;
        };
        let is_capital = |chars: CharSet| ('A'..='Z').all(|letter| chars.contains(letter));
        let is_word = rest.outline().is_wide
            && rest.outline().size <= MOST_SIZE
            && first.outline().longest == 1
            && (first.outline().is_broad || is_capital(first.chars()));
        is_word.then(|| Expression::sequence(vec![first, rest]))
    }

    /// Returns whether repeating `item` would take letters one at a time.
    fn reads_letters(&self, item: &Expr) -> bool {
        match item {
            Expr::Choice(options) => options.iter().any(|option| self.reads_letters(option)),
            _ => self.plain(item).is_some_and(|(expression, _)| {
                expression.outline().is_broad && !expression.outline().is_wide
            }),
        }
    }

    /// All of `expr` as one expression, however wide.
    fn whole(&self, expr: &Expr) -> Option<Expression> {
        let all = |parts: &[Expr]| parts.iter().map(|part| self.whole(part)).collect::<Option<_>>();
        meter::spend(16);
        deep(|| match expr {
            Expr::Rule(_) => None,
            Expr::Terminal(_) => {
                self.plain(expr).filter(|found| found.1 == BARE_TEXT).map(|found| found.0)
            }
            Expr::Sequence(parts) => all(parts).map(Expression::sequence),
            Expr::Choice(parts) => all(parts).map(Expression::choice),
            Expr::Repeat { item, min, max } => Some(self.whole(item)?.repeat(*min, *max)),
        })
    }
}

fn size(expr: &Expr) -> usize {
    let mut parts = 0;
    visit(expr, |_| parts += 1);
    parts
}

fn substitute(expr: &Expr, rule: RuleId, body: &Expr) -> Expr {
    let all = |parts: &[Expr]| parts.iter().map(|part| substitute(part, rule, body)).collect();
    deep(|| match expr {
        Expr::Rule(called) if *called == rule => body.clone(),
        Expr::Rule(_) | Expr::Terminal(_) => expr.clone(),
        Expr::Sequence(parts) => Expr::Sequence(all(parts)),
        Expr::Choice(parts) => Expr::Choice(all(parts)),
        Expr::Repeat { item, min, max } => substitute(item, rule, body).repeat(*min, *max),
    })
}
