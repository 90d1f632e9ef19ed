//! A blueprint inside a JSON string.
//!
//! It is laid out, fused and made greedy as the text that it means. Only its lexemes are told to
//! read escapes.

use rustc_hash::FxHashSet;
use tokensieve_automata::Expression;
use tokensieve_cfg::{Expr, Fault, RuleId, TerminalId};
use tokensieve_limits::meter;

use super::checked::Leaf;
use super::draft::{BARE, Draft};
use super::visit;
use crate::blueprint::Part;
use crate::lex::{Embedded, Kind, Spec, Spelling};
use crate::{Blueprint, Error, Result};

impl Blueprint {
    /// The JSON strings, with their quotes, whose values are texts of this.
    ///
    /// Each character has its shortest spelling. From U+007F on it may also be `\uXXXX`, except in a
    /// terminal that may start or end with such a character, where that bears on a word boundary or
    /// a look-behind. Look-around takes the quotes for the ends of the text.
    ///
    /// Fails if this holds a schema, a special token, indentation or another such string.
    pub fn escaped(&self) -> Result<Self, Error> {
        let string = Self::holding(vec![self.clone()], |_| Part::Escaped(self.clone()))?;
        Draft::new(&string, None, false)?.0.escape()?;
        Ok(string)
    }

    /// Fails if this names or counts tokens, which a string's decoded text does not have.
    pub fn check_is_text(&self) -> Result<(), Error> {
        let (mut pending, mut seen) = (vec![self], FxHashSet::default());
        let (special, capped) = (unwritable("a special token"), unwritable("`max_tokens`"));
        while let Some(Self { part, .. }) = pending.pop() {
            meter::charge(4)?;
            match &**part {
                _ if !seen.insert(std::sync::Arc::as_ptr(part)) => {}
                Part::Token(_) | Part::Tokens(_) => return Err(special.into()),
                Part::Regular { cap: Some(_), .. } => return Err(capped.into()),
                Part::Text(text) if text.max_tokens.is_some() => return Err(capped.into()),
                Part::Grammar(grammar) => {
                    for leaf in &grammar.leaves {
                        match leaf {
                            Leaf::Token(_) | Leaf::Tokens(_) => return Err(special.into()),
                            Leaf::Text(spec) if spec.cap.is_some() => return Err(capped.into()),
                            Leaf::Part(part) => pending.push(part),
                            _ => {}
                        }
                    }
                }
                Part::Escaped(item) | Part::Repeat { item, .. } => pending.push(item),
                Part::Sequence(all) | Part::Choice(all) | Part::Rules(all) => pending.extend(all),
                Part::Members(list) => {
                    pending.extend(list.parts.iter().map(|it| &it.0).chain(&list.separator));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Draft<'_> {
    pub(super) fn string(&mut self, value: &Blueprint) -> Result<Expr, Error> {
        if self.is_in_string {
            return Err(unwritable("another string's escapes").into());
        }
        // No terminal serves both inside and outside.
        let outside = std::mem::take(&mut self.shared);
        self.is_in_string = true;
        let body = self.whole_text(value)?;
        (self.is_in_string, self.shared) = (false, outside);
        let quote = Spec { spelling: Spelling::Quote, ..Spec::plain(Expression::literal("\"")) };
        let quote = self.leaf(Kind::Text(quote), BARE);
        // Fusing stops at the quotes, and leaves what it makes of the value in this rule.
        let rule = self.add_rule(Expr::Sequence(vec![quote.clone(), body, quote]));
        self.strings.push(rule);
        Ok(Expr::Rule(rule))
    }

    /// Tells the terminals of each string to read escapes.
    pub(super) fn escape(&mut self) -> Result<(), Error> {
        for string in std::mem::take(&mut self.strings) {
            let ids = self.terminals_below(string)?;
            let has_look_behind = ids.iter().any(|id| {
                matches!(&self.terminals[id.0 as usize].kind, Kind::Text(spec) if spec.looks_behind())
            });
            for id in ids {
                let terminal = &mut self.terminals[id.0 as usize];
                let what = match &mut terminal.kind {
                    Kind::Tag(_) | Kind::Text(Spec { spelling: Spelling::Quote, .. }) => continue,
                    Kind::Text(spec) if spec.tab_width.is_none() => {
                        spec.spelling = Spelling::Escaped { has_look_behind };
                        continue;
                    }
                    Kind::Text(_) | Kind::Indent | Kind::Dedent => "a grammar with indentation",
                    Kind::Value(number) => match self.embedded[*number] {
                        Embedded::Json(_) => "a schema",
                        Embedded::Sql(..) => "a database's SQL",
                    },
                    _ => "a special token",
                };
                let span = terminal.origin.as_ref().map(|origin| origin.span.clone());
                return Err(Fault { span, ..unwritable(what) }.into());
            }
        }
        Ok(())
    }

    /// The terminals that `rule` reaches, and those that may be ignored before them.
    fn terminals_below(&self, rule: RuleId) -> Result<Vec<TerminalId>> {
        let (mut pending, mut rules) = (vec![rule], FxHashSet::from_iter([rule]));
        let (mut ids, mut scopes) = (Vec::new(), FxHashSet::default());
        while let Some(rule) = pending.pop() {
            meter::charge(8)?;
            visit(&self.rules[rule.0 as usize].body, |expr| match *expr {
                Expr::Rule(callee) => pending.extend(rules.insert(callee).then_some(callee)),
                Expr::Terminal(id) => {
                    let scope = self.terminals[id.0 as usize].scope;
                    ids.push(id);
                    if scopes.insert(scope) {
                        ids.extend(&self.scopes[scope]);
                    }
                }
                _ => {}
            });
        }
        Ok(ids)
    }
}

pub(super) fn unwritable(what: &str) -> Fault {
    Fault::unplaced(format!("{what} cannot be enforced inside a JSON string"))
}
