//! XGrammar's options of a rule, as in `thought[max_tokens=100] ::= [^]*`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tokensieve_automata::Expression;
use tokensieve_cfg::{Expr, Fault, Grammar, Pattern, RuleId};
use tokensieve_limits::deep;

use super::{COMMENT, Reader, is_name};
use crate::cursor::charge;
use crate::report::quoted;

/// An expression is dropped by recursion.
const MAX_DEPTH: usize = 500;

/// Those that bear on a rule's texts. Any of them makes it one terminal.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Options {
    is_lazy: bool,
    max_tokens: Option<u32>,
    max_chars: Option<u32>,
}

impl Reader<'_> {
    /// Reads the options that follow the name of a rule, if there are any that bear on its texts.
    pub(super) fn rule_options(&mut self) -> Result<Option<Options>, Fault> {
        let (mut options, open) = (Options::default(), self.cursor.at);
        if !self.cursor.eat("[") {
            return Ok(None);
        }
        while self.cursor.at == open + 1 || self.cursor.eat(",") {
            self.cursor.skip_blanks(COMMENT);
            let start = self.cursor.at;
            let (name, span) = (self.cursor.take_while(is_name), self.cursor.since(start));
            self.cursor.skip_blanks(COMMENT);
            let has_value = self.cursor.eat("=");
            self.cursor.skip_blanks(COMMENT);
            match (name, has_value) {
                ("lazy", false) => options.is_lazy = true,
                ("max_tokens", true) => options.max_tokens = Some(self.given_count()?),
                ("max_chars", true) => options.max_chars = Some(self.given_count()?),
                ("capture", false) => {}
                ("capture" | "stop_capture", true) if self.cursor.peek() == Some('"') => {
                    self.string()?;
                }
                (_, true) if name.starts_with("capture_hidden_") => _ = self.given_count()?,
                ("temperature", true) => {
                    self.cursor.take_while(|c| c.is_ascii_digit() || ".eE+-".contains(c));
                    self.warnings.add("`temperature` has no effect", &span);
                }
                _ => {
                    let reason = "a rule's options are `lazy`, `max_tokens=N`, `max_chars=N`, \
                                  `capture` and `temperature=T`";
                    return Err(self.cursor.fault(reason, start));
                }
            }
            self.cursor.skip_blanks(COMMENT);
        }
        match self.cursor.eat("]") {
            true => Ok(Some(options).filter(|&options| options != Options::default())),
            false => Err(self.cursor.expected("`,` or `]`")),
        }
    }

    fn given_count(&mut self) -> Result<u32, Fault> {
        self.cursor.count()?.ok_or_else(|| self.cursor.expected("a count"))
    }
}

/// Makes a terminal of each rule that has `options`.
pub(super) fn apply(
    options: &BTreeMap<RuleId, Options>,
    grammar: &mut Grammar,
) -> Result<(), Fault> {
    let (mut patterns, mut known) = (Vec::new(), FxHashMap::default());
    for (&id, own) in options {
        let expression = Inliner { grammar, options, known: &mut known, owner: id }.rule(id)?;
        patterns.push(Pattern::Regular { expression, lazy: false, max_tokens: own.max_tokens });
    }
    for (id, pattern) in options.keys().map(|id| id.0 as usize).zip(patterns) {
        let (name, span) = (grammar.rules[id].name.clone(), grammar.rules[id].span.clone());
        grammar.rules[id].body = Expr::Terminal(grammar.add_terminal(name, pattern, span));
    }
    Ok(())
}

struct Inliner<'a> {
    grammar: &'a Grammar,
    options: &'a BTreeMap<RuleId, Options>,
    /// A rule has no expression while its own is being made.
    known: &'a mut FxHashMap<RuleId, Option<Expression>>,
    owner: RuleId,
}

impl Inliner<'_> {
    fn rule(&mut self, id: RuleId) -> Result<Expression, Fault> {
        if let Some(known) = self.known.get(&id) {
            let known = known.clone().ok_or_else(|| self.refusal("recursion"))?;
            // Whatever walks the whole meets this at each use.
            return charge(known.outline().size).map(|()| known);
        }
        self.known.insert(id, None);
        let mut language = self.expr(&self.grammar.rules[id.0 as usize].body)?;
        let options = self.options.get(&id).copied().unwrap_or_default();
        if options.is_lazy {
            language = language.first_matches();
        }
        if let Some(most) = options.max_chars {
            let short = Expression::any_char().repeat(0, Some(most));
            language = Expression::intersection(vec![language, short]);
        }
        self.known.insert(id, Some(language.clone()));
        Ok(language)
    }

    fn expr(&mut self, expr: &Expr) -> Result<Expression, Fault> {
        charge(24)?;
        let language = deep(|| match expr {
            Expr::Rule(id) if self.options.get(id).is_some_and(|it| it.max_tokens.is_some()) => {
                Err(self.refusal("another rule with `max_tokens`"))
            }
            Expr::Rule(id) => self.rule(*id),
            Expr::Sequence(parts) => self.all(parts).map(Expression::sequence),
            Expr::Choice(parts) => self.all(parts).map(Expression::choice),
            Expr::Repeat { item, min, max } => Ok(self.expr(item)?.repeat(*min, *max)),
            Expr::Terminal(id) => match &self.grammar.terminals[id.0 as usize].pattern {
                Pattern::Literal { text, .. } => {
                    charge(text.len()).map(|()| Expression::literal(text))
                }
                Pattern::Regex { source, .. } => {
                    Expression::regex(source).map_err(|error| Fault::limit(error.to_string(), None))
                }
                Pattern::Regular { expression, .. } => Ok(expression.clone()),
                _ => Err(self.refusal("a token")),
            },
        })?;
        match language.outline() {
            outline if outline.has_assertions => Err(self.refusal("look-around")),
            outline if outline.depth > MAX_DEPTH => Err(Fault {
                is_limit: true,
                ..self.refusal(&format!("more than {MAX_DEPTH} levels"))
            }),
            _ => Ok(language),
        }
    }

    fn all(&mut self, parts: &[Expr]) -> Result<Vec<Expression>, Fault> {
        parts.iter().map(|part| self.expr(part)).collect()
    }

    fn refusal(&self, what: &str) -> Fault {
        let rule = &self.grammar.rules[self.owner.0 as usize];
        let reason = format!(
            "rule {} has `lazy`, `max_tokens` or `max_chars`, so it cannot hold {what}",
            quoted(&rule.name)
        );
        Fault::at(reason, rule.span.clone())
    }
}
