//! What llguidance ignores: text between terminals, none before the first, and after the last only
//! where another could follow.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::Expression;
use tokensieve_cfg::{Count, Expr, Fault, Grammar, Pattern, Rule, RuleId, Terminal, TerminalId};

use super::nullable::Nullable;
use super::rules::Lowering;
use super::terminals::regular;
use crate::cursor::charge;

impl Lowering<'_> {
    /// Makes one terminal of all that is ignored.
    pub fn ignore_as_one(&mut self) -> Result<(), Fault> {
        let Some(&first) = self.definitions.ignored.first() else { return Ok(()) };
        let each = self.definitions.ignored.iter().map(|&id| self.terminals.language_of(id));
        let mut language = Expression::choice(each.collect::<Result<_, _>>()?);
        if self.definitions.settings.ignore_once == Some(true) {
            let some = nonempty(language);
            language = Expression::sequence(vec![some.clone(), some.not_before()]);
        }
        let (grammar, name) = (&mut self.builder.grammar, &self.definitions.all[first].name);
        let terminal = grammar.add_terminal(&name.text, regular(language), name.span.clone());
        grammar.ignored.push(terminal);
        Ok(())
    }
}

fn nonempty(language: Expression) -> Expression {
    Expression::intersection(vec![language, Expression::any_char().repeat(1, None)])
}

/// Keeps ignored text from the end of `grammar`, and from its start unless it `may_start`.
pub(super) fn trim_ends(grammar: &mut Grammar, may_start: bool) -> Result<(), Fault> {
    if grammar.ignored.is_empty() {
        return Ok(());
    }
    let nullable = Nullable::of(grammar)?;
    grammar.ends_tight = !may_go_on(grammar, &nullable)?;
    if may_start {
        return Ok(());
    }
    let (start, (rules, terminals, pending)) = (grammar.start, Default::default());
    let mut first = First { grammar, nullable: &nullable, rules, terminals, pending };
    let whole = first.rule(start);
    while let Some((rule, copy)) = first.pending.pop() {
        first.grammar.rules[copy.0 as usize].body = first.body(rule)?;
    }
    (grammar.start, grammar.is_optional) = (whole, nullable.has(&Expr::Rule(start)));
    Ok(())
}

/// Returns whether the grammar may end with something that is optional or repeated.
fn may_go_on(grammar: &Grammar, nullable: &Nullable) -> Result<bool, Fault> {
    let (start, mut seen) = (Expr::Rule(grammar.start), FxHashSet::default());
    let mut pending = vec![(&start, None)];
    let is_open = |&(min, max): &Count| Some(min) != max;
    while let Some((expr, owner)) = pending.pop() {
        charge(4)?;
        match expr {
            Expr::Rule(id) if seen.insert(id) => match &grammar.rules[id.0 as usize] {
                Rule { members: Some(members), .. } => {
                    if is_open(&members.total) && members.each.iter().any(|it| is_open(&it.1)) {
                        return Ok(true);
                    }
                }
                Rule { body, .. } => pending.push((body, Some(expr))),
            },
            Expr::Terminal(_) if nullable.has(expr) => {
                let is_empty = |id: &TerminalId| {
                    grammar.terminals[id.0 as usize].pattern == Pattern::literal("")
                };
                if !matches!(expr, Expr::Terminal(id) if is_empty(id)) {
                    return Ok(true);
                }
            }
            Expr::Rule(_) | Expr::Terminal(_) => {}
            Expr::Repeat { min, max, .. } if is_open(&(*min, *max)) => return Ok(true),
            Expr::Repeat { item, .. } => pending.push((item, owner)),
            Expr::Choice(options) if options.len() > 1 && nullable.has(expr) => return Ok(true),
            Expr::Choice(options) => pending.extend(options.iter().map(|option| (option, owner))),
            Expr::Sequence(parts) if owner.is_some() && parts.first() == owner => return Ok(true),
            Expr::Sequence(parts) => {
                let last = parts.iter().rev().take(nullable.leading(parts.iter().rev()));
                pending.extend(last.map(|part| (part, owner)));
            }
        }
    }
    Ok(false)
}

/// Makes copies that match the same texts, less the empty one, with nothing ignored at the start.
struct First<'g> {
    grammar: &'g mut Grammar,
    nullable: &'g Nullable,
    rules: FxHashMap<RuleId, RuleId>,
    terminals: FxHashMap<TerminalId, TerminalId>,
    pending: Vec<(RuleId, RuleId)>,
}

impl First<'_> {
    fn rule(&mut self, id: RuleId) -> RuleId {
        *self.rules.entry(id).or_insert_with(|| {
            let (rules, body) = (&mut self.grammar.rules, Expr::Choice(Vec::new()));
            let Rule { name, capture, span, .. } = &rules[id.0 as usize];
            let (name, capture, span) = (name.clone(), capture.clone(), span.clone());
            rules.push(Rule { name, body, members: None, capture, span });
            let copy = RuleId(rules.len() as u32 - 1);
            self.pending.push((id, copy));
            copy
        })
    }

    fn body(&mut self, id: RuleId) -> Result<Expr, Fault> {
        let rule = self.grammar.rules[id.0 as usize].clone();
        let Some(members) = &rule.members else { return self.expr(&rule.body) };
        let mut options = Vec::new();
        for (at, &(member, _)) in members.each.iter().enumerate() {
            charge(8 * members.each.len())?;
            let mut rest = members.clone();
            (rest.each[at].1, rest.total) = (less(rest.each[at].1), less(rest.total));
            rest.each.retain(|(_, count)| count.1 != Some(0));
            let needed = rest.each.iter().fold(0u32, |sum, (_, count)| sum.saturating_add(count.0));
            if members.total.1 == Some(0) || rest.total.1.is_some_and(|most| most < needed) {
                continue;
            }
            let after = self.grammar.add_rule(&rule.name, rest.body(), rule.span.clone());
            self.grammar.rules[after.0 as usize].members = Some(rest);
            options.push(Expr::Sequence(vec![self.expr(&Expr::Rule(member))?, Expr::Rule(after)]));
        }
        Ok(Expr::Choice(options))
    }

    fn expr(&mut self, expr: &Expr) -> Result<Expr, Fault> {
        charge(16)?;
        Ok(match expr {
            Expr::Rule(id) => Expr::Rule(self.rule(*id)),
            Expr::Terminal(id) => {
                let mut copy =
                    Terminal { is_tight: true, ..self.grammar.terminals[id.0 as usize].clone() };
                match &mut copy.pattern {
                    _ if !self.nullable.has(expr) => {}
                    Pattern::Regular { expression, lazy: false, .. } => {
                        *expression = nonempty(expression.clone())
                    }
                    _ => return Ok(Expr::Choice(Vec::new())),
                }
                Expr::Terminal(*self.terminals.entry(*id).or_insert_with(|| {
                    self.grammar.terminals.push(copy);
                    TerminalId(self.grammar.terminals.len() as u32 - 1)
                }))
            }
            Expr::Choice(options) => Expr::Choice(
                options.iter().map(|option| self.expr(option)).collect::<Result<_, _>>()?,
            ),
            Expr::Sequence(parts) => {
                let mut options = Vec::new();
                for at in 0..self.nullable.leading(parts.iter()) {
                    charge(8 * parts[at..].iter().map(size).sum::<usize>())?;
                    options.push(Expr::Sequence(
                        [&[self.expr(&parts[at])?], &parts[at + 1..]].concat(),
                    ));
                }
                Expr::Choice(options)
            }
            Expr::Repeat { max: Some(0), .. } => Expr::Choice(Vec::new()),
            Expr::Repeat { item, min, max } => {
                charge(8 * size(item))?;
                let (min, max) = less((*min, *max));
                Expr::Sequence(vec![self.expr(item)?, item.clone().repeat(min, max)])
            }
        })
    }
}

fn less((min, max): Count) -> Count {
    (min.saturating_sub(1), max.map(|max| max.saturating_sub(1)))
}

fn size(expr: &Expr) -> usize {
    1 + match expr {
        Expr::Rule(_) | Expr::Terminal(_) => 0,
        Expr::Sequence(parts) | Expr::Choice(parts) => parts.iter().map(size).sum(),
        Expr::Repeat { item, .. } => size(item),
    }
}
