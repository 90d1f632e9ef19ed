//! Copies a user's grammar into a draft, giving each terminal the scope of what it ignores.
//!
//! Under indentation, line ends are ignored inside brackets. So a rule that is used both inside and
//! outside them is copied twice, and the parser need not count brackets.

use std::cmp::Ordering;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::{CharSet, Ending};
use tokensieve_cfg::{self as cfg, Expr, Fault, Grammar, Lexer, Pattern, RuleId, TerminalId};
use tokensieve_limits::meter;

use super::checked::{CheckedGrammar, Leaf};
use super::draft::{BARE, Draft, Terminal, nothing};
use crate::blueprint::{Members, Presence};
use crate::lex::{Kind, Lexicon, Spacing, Spec, Tag, share_of_words};
use crate::trim::Trim;
use crate::{Error, Result};

struct Copier<'c, 'a> {
    draft: &'c mut Draft<'a>,
    source: &'c CheckedGrammar,
    /// The scopes outside and inside brackets.
    scopes: [usize; 2],
    kinds: FxHashMap<TerminalId, Kind>,
    terminals: FxHashMap<(TerminalId, bool), TerminalId>,
    rules: FxHashMap<(RuleId, bool), RuleId>,
    pending: Vec<(RuleId, bool)>,
    /// The terminals that the text of another part may directly follow.
    last: FxHashSet<TerminalId>,
}

impl Draft<'_> {
    /// Lays out `source`. Unless it `is_whole`, other parts may follow, and so the ignored text at
    /// its end need not take its longest match.
    pub(super) fn grammar(
        &mut self,
        source: &CheckedGrammar,
        is_whole: bool,
    ) -> Result<Expr, Error> {
        let grammar = &source.grammar;
        let mut copier = Copier {
            draft: self,
            source,
            scopes: [BARE; 2],
            kinds: FxHashMap::default(),
            terminals: FxHashMap::default(),
            rules: FxHashMap::default(),
            pending: Vec::new(),
            last: if is_whole { FxHashSet::default() } else { last_terminals(grammar) },
        };
        let newline = grammar.indentation.as_ref().map(|indentation| indentation.newline);
        let ignored = || grammar.ignored.iter().copied();
        copier.scopes = [copier.scope(ignored())?, copier.scope(ignored().chain(newline))?];
        let start = Expr::Rule(copier.rule(grammar.start, false));
        while let Some((rule, is_inside)) = copier.pending.pop() {
            copier.copy_rule(rule, is_inside)?;
        }
        let mut trailing = Vec::new();
        for id in ignored().filter(|_| !grammar.ends_tight) {
            let kind = copier.kind(id)?;
            if is_whole && !copier.may_trail(id)? {
                continue;
            }
            trailing.push(Expr::Terminal(if is_whole {
                copier.add(id, longest(kind, id, source), BARE)?
            } else {
                let unnamed = Terminal::unnamed(kind, BARE);
                copier.draft.add_terminal(Terminal { is_ignored: true, ..unnamed })
            }));
        }
        let whole = Expr::Sequence(vec![start, Expr::Choice(trailing).repeat(0, None)]);
        Ok(if grammar.is_optional { whole.repeat(0, Some(1)) } else { whole })
    }
}

impl Copier<'_, '_> {
    fn scope(&mut self, ignored: impl Iterator<Item = TerminalId>) -> Result<usize, Error> {
        let (scope, mut terminals) = (self.draft.scopes.len(), Vec::new());
        for id in ignored {
            let kind = self.kind(id)?;
            if !matches!(kind, Kind::Text(_)) {
                let terminal = &self.source.terminals[id.0 as usize];
                let reason = format!("only text can be ignored, and {} is not", terminal.name);
                return Err(Fault::at(reason, terminal.span.clone()).into());
            }
            terminals.push(self.add(id, longest(kind, id, self.source), scope)?);
        }
        if terminals.is_empty() {
            return Ok(BARE);
        }
        self.draft.scopes.push(terminals);
        Ok(scope)
    }

    fn kind(&mut self, id: TerminalId) -> Result<Kind, Error> {
        if let Some(kind) = self.kinds.get(&id) {
            return Ok(kind.clone());
        }
        let kind = match &self.source.leaves[id.0 as usize] {
            // With no vocabulary there are no tokens to count.
            Leaf::Text(spec) => Kind::Text(Spec {
                cap: spec.cap.filter(|_| self.draft.tables.is_some()),
                ..spec.clone()
            }),
            Leaf::Tokens(tokens) => self.draft.tokens(tokens)?,
            Leaf::Token(token) => self.draft.token(token)?,
            Leaf::Declared | Leaf::Part(_) => nothing(),
        };
        self.kinds.insert(id, kind.clone());
        Ok(kind)
    }

    /// Returns whether the look-ahead of the ignored `id` allows the end of the text, or another.
    fn may_trail(&mut self, id: TerminalId) -> Result<bool, Error> {
        let kind = self.kind(id)?;
        if !matches!(&kind, Kind::Text(spec) if spec.expression.outline().has_assertions) {
            return Ok(true);
        }
        let mut lexicon = Lexicon::new(CharSet::all());
        let lexeme = lexicon.add(&kind)?;
        let (followers, mut may_trail) = lexicon.followers(lexeme)?;
        for &other in self.source.grammar.ignored.iter().filter(|&&other| other != id) {
            let other = lexicon.add(&self.kind(other)?)?;
            may_trail |= lexicon[other].starts.meets(followers);
        }
        Ok(may_trail)
    }

    fn add(&mut self, id: TerminalId, kind: Kind, scope: usize) -> Result<TerminalId> {
        let lexer = self.source.grammar.lexer;
        let is_munching =
            lexer == Lexer::Munching && matches!(self.source.leaves[id.0 as usize], Leaf::Text(_));
        let is_greedy = is_munching || lexer == Lexer::Greedy && matches!(kind, Kind::Text(_));
        let origin = Some(self.source.terminals[id.0 as usize].clone());
        meter::charge(self.source.grammar.ignored.len() / 16)?;
        let is_ignored = self.source.grammar.ignored.contains(&id);
        Ok(self.draft.add_terminal(Terminal {
            kind,
            scope,
            origin,
            is_greedy,
            is_munching,
            is_ignored,
        }))
    }

    fn terminal(&mut self, id: TerminalId, is_inside: bool) -> Result<TerminalId, Error> {
        if let Some(&known) = self.terminals.get(&(id, is_inside)) {
            return Ok(known);
        }
        let grammar = &self.source.grammar;
        let kind = match &grammar.indentation {
            // An LALR parser is never handed a terminal that its lexer ignores.
            _ if grammar.lexer == Lexer::Greedy && grammar.ignored.contains(&id) => nothing(),
            Some(rules)
                if is_inside && [rules.newline, rules.indent, rules.dedent].contains(&id) =>
            {
                nothing()
            }
            Some(rules) if id == rules.indent => Kind::Indent,
            Some(rules) if id == rules.dedent => Kind::Dedent,
            Some(rules) if id == rules.newline => match longest(self.kind(id)?, id, self.source) {
                Kind::Text(spec) => Kind::Text(Spec {
                    tab_width: Some(rules.tab_width),
                    yields_lines: self.last.contains(&id),
                    ..spec
                }),
                kind => kind,
            },
            _ if grammar.lexer == Lexer::Words && !grammar.ignored.is_empty() => {
                as_word(self.kind(id)?, id, self.source, self.last.contains(&id))
            }
            _ => self.kind(id)?,
        };
        let is_tight = grammar.terminals[id.0 as usize].is_tight;
        let copy =
            self.add(id, kind, if is_tight { BARE } else { self.scopes[usize::from(is_inside)] })?;
        self.terminals.insert((id, is_inside), copy);
        Ok(copy)
    }

    fn rule(&mut self, id: RuleId, is_inside: bool) -> RuleId {
        if let Some(&known) = self.rules.get(&(id, is_inside)) {
            return known;
        }
        let (grammar, copy) = (&self.source.grammar, self.draft.add_rule(Expr::Choice(Vec::new())));
        let (written, rule) =
            (&grammar.rules[id.0 as usize], &mut self.draft.rules[copy.0 as usize]);
        meter::spend(written.name.len() / 4);
        rule.origin = Some((written.name.clone(), written.span.clone()));
        rule.family = self.rules.get(&(id, !is_inside)).copied().unwrap_or(copy);
        rule.is_bare =
            self.scopes == [BARE; 2] && !matches!(grammar.lexer, Lexer::Greedy | Lexer::Munching);
        self.rules.insert((id, is_inside), copy);
        self.pending.push((id, is_inside));
        copy
    }

    fn copy_rule(&mut self, id: RuleId, is_inside: bool) -> Result<(), Error> {
        let (rule, mut open) = (&self.source.grammar.rules[id.0 as usize], Some(0));
        let mut body = match &rule.members {
            Some(members) => self.members(members, is_inside)?,
            None => self.copy(&rule.body, is_inside, &mut open)?,
        };
        if let Some(capture) = rule.capture.as_ref().filter(|_| self.draft.has_tags) {
            body = self.tagged(body, capture);
        }
        if open != Some(0) {
            let reason = format!(
                "with indentation, a bracket must close in the rule that opens it, unlike in `{}`",
                rule.name
            );
            return Err(Fault::at(reason, rule.span.clone()).into());
        }
        self.draft.rules[self.rules[&(id, is_inside)].0 as usize].body = body;
        Ok(())
    }

    /// Lists each member once for each time that it may come.
    fn members(&mut self, members: &cfg::Members, is_inside: bool) -> Result<Expr, Error> {
        let (mut parts, mut required) = (Vec::new(), 0u32);
        for &(rule, (min, max)) in &members.each {
            meter::charge(8 * max.unwrap_or(min) as usize)?;
            let rule = self.rule(rule, is_inside);
            parts.extend((0..min).map(|_| (rule, Presence::Required)));
            parts.extend((min..max.unwrap_or(min)).map(|_| (rule, Presence::Optional)));
            parts.extend(max.is_none().then_some((rule, Presence::Repeated)));
            required += min;
        }
        let (least, most) = members.total;
        let (needed, room) =
            (least.saturating_sub(required), most.map(|most| most.saturating_sub(required)));
        if parts.is_empty() {
            return Ok(Expr::Choice(Vec::new()).repeat(least, Some(least)));
        }
        let list =
            self.draft.list(Members { parts, separator: None, is_ordered: false, room, needed });
        Ok(if required == 0 && least == 0 { list.repeat(0, Some(1)) } else { list })
    }

    fn tagged(&mut self, body: Expr, capture: &cfg::Capture) -> Expr {
        let ignored =
            self.source.grammar.ignored.first().map(|id| &self.source.leaves[id.0 as usize]);
        let ignored =
            if let Some(Leaf::Text(spec)) = ignored { Some(spec.expression.clone()) } else { None };
        let order = self.draft.terminals.len();
        let trim = Some(Arc::new(Trim { ignored, capture: capture.clone() }));
        let open = Tag::Open { order, name: format!("rule {order}").into(), trim };
        let [open, close] = [open, Tag::Close].map(|tag| self.draft.leaf(Kind::Tag(tag), BARE));
        Expr::Sequence(vec![open, body, close])
    }

    /// `open` counts the rule's own open brackets, and becomes `None` if that has no one answer.
    fn copy(
        &mut self,
        expr: &Expr,
        is_inside: bool,
        open: &mut Option<u32>,
    ) -> Result<Expr, Error> {
        meter::charge(12)?;
        let (before, is_here_inside) = (*open, is_inside || *open != Some(0));
        tokensieve_limits::deep(|| match expr {
            Expr::Rule(id) => Ok(Expr::Rule(self.rule(*id, is_here_inside))),
            Expr::Terminal(id) => {
                if let Some(rules) = &self.source.grammar.indentation {
                    *open = match rules.open.contains(id).cmp(&rules.close.contains(id)) {
                        Ordering::Greater => before.map(|open| open + 1),
                        Ordering::Less => before.and_then(|open| open.checked_sub(1)),
                        Ordering::Equal => before,
                    };
                }
                match &self.source.leaves[id.0 as usize] {
                    Leaf::Part(part) => self.draft.part(part),
                    _ => self.terminal(*id, is_here_inside).map(Expr::Terminal),
                }
            }
            Expr::Sequence(parts) => {
                let parts = parts.iter().map(|part| self.copy(part, is_inside, open));
                parts.collect::<Result<_, _>>().map(Expr::Sequence)
            }
            Expr::Choice(parts) => {
                let mut copies = Vec::with_capacity(parts.len());
                for part in parts {
                    let mut after = before;
                    copies.push(self.copy(part, is_inside, &mut after)?);
                    *open = after.filter(|_| copies.len() == 1 || after == *open);
                }
                Ok(Expr::Choice(copies))
            }
            Expr::Repeat { item, min, max } => {
                let item = self.copy(item, is_inside, open)?;
                *open = before.filter(|_| before == *open);
                Ok(item.repeat(*min, *max))
            }
        })
    }
}

/// `kind`, taking its longest match unless it takes its first.
fn longest(kind: Kind, id: TerminalId, source: &CheckedGrammar) -> Kind {
    let is_literal = matches!(source.terminals[id.0 as usize].pattern, Pattern::Literal { .. });
    match kind {
        Kind::Text(spec) if spec.ending != Ending::First && !is_literal => {
            Kind::Text(Spec { rivals: Some(spec.expression.clone()), ..spec })
        }
        kind => kind,
    }
}

/// Includes the terminals with which a text of `grammar` may end.
fn last_terminals(grammar: &Grammar) -> FxHashSet<TerminalId> {
    let (start, mut seen, mut last) =
        (Expr::Rule(grammar.start), FxHashSet::default(), FxHashSet::default());
    let (mut pending, dedent) = (vec![&start], grammar.indentation.as_ref().map(|it| it.dedent));
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Terminal(id) => _ = last.insert(*id),
            Expr::Rule(id) => {
                pending.extend(seen.insert(id).then(|| &grammar.rules[id.0 as usize].body))
            }
            Expr::Choice(parts) => pending.extend(parts),
            Expr::Repeat { item, .. } => pending.push(item),
            Expr::Sequence(parts) => {
                let needed = parts
                    .iter()
                    .rposition(|part| matches!(part, Expr::Terminal(id) if Some(*id) != dedent));
                pending.extend(&parts[needed.unwrap_or(0)..]);
            }
        }
    }
    last
}

/// `kind`, kept from running together with its neighbours. If it `is_last`, a longest match would
/// take text from the next part.
fn as_word(kind: Kind, id: TerminalId, source: &CheckedGrammar, is_last: bool) -> Kind {
    let Kind::Text(spec) = &kind else { return kind };
    let (chars, is_letter) = (spec.expression.chars(), spec.expression.outline().longest <= 1);
    let (has_words, has_only_words) = share_of_words(&chars);
    let spacing = if is_letter && has_words { Spacing::Letter } else { Spacing::Word };
    let kind = Kind::Text(Spec { spacing, ..spec.clone() });
    // A word boundary would still let `1.5` divide into two numbers, or `a-b` into two names.
    let is_compound = has_words && !has_only_words && !is_letter && !chars.contains(' ');
    if is_compound && !is_last { longest(kind, id, source) } else { kind }
}
