//! Lays a blueprint out as one flat grammar, with special tokens and schemas resolved.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::Expression;
use tokensieve_cfg::{self as cfg, Expr, RuleId, Span, TerminalId, Token, TokenClass};
use tokensieve_json::JsonLanguage;
use tokensieve_limits::meter;
use tokensieve_sql::SqlLanguage;
use tokensieve_vocab::TokenId;

use super::escaped::unwritable;
use super::visit;
use crate::blueprint::{Blueprint, Members, Part};
use crate::lex::{Embedded, Kind, Schema, Spec, Tag};
use crate::{Error, FreeText, GrammarTables, Result, TooHard};

/// The scope in which nothing is ignored.
pub(crate) const BARE: usize = 0;

pub(crate) struct Draft<'a> {
    pub tables: Option<&'a GrammarTables>,
    pub has_tags: bool,
    pub rules: Vec<Rule>,
    pub terminals: Vec<Terminal>,
    /// For each scope, the terminals that may stand before any terminal of that scope.
    pub scopes: Vec<Vec<TerminalId>>,
    pub embedded: Vec<Embedded>,
    /// The literals that may be one of very many, such as the names of tools and their keys.
    pub names: FxHashSet<TerminalId>,
    /// By the id of its language, the number of each schema.
    numbers: FxHashMap<u64, usize>,
    /// A character for want of which a schema has no text.
    pub unspellable: Option<char>,
    /// The grammars and schemas laid out so far, by address.
    pub(super) shared: FxHashMap<*const Part, Expr>,
    /// The rules of the JSON strings whose terminals do not read escapes yet.
    pub(super) strings: Vec<RuleId>,
    pub(super) is_in_string: bool,
    /// The rules that are lists of members.
    pub lists: FxHashMap<RuleId, Members<RuleId>>,
    /// The rules that a [`Part::Call`] may name.
    callable: Vec<RuleId>,
}

pub(crate) struct Rule {
    pub body: Expr,
    /// Its name and place, if the user wrote it.
    pub origin: Option<(String, Span)>,
    /// The first copy of the rule that this is a copy of.
    pub family: RuleId,
    /// Whether nothing is ignored within it, and every division into terminals counts.
    pub is_bare: bool,
}

#[derive(Clone)]
pub(crate) struct Terminal {
    pub kind: Kind,
    pub scope: usize,
    /// What the user wrote, if this is just that.
    pub origin: Option<Arc<cfg::Terminal>>,
    /// Whether it competes with other terminals for the longest match.
    pub is_greedy: bool,
    /// Whether it does so by llguidance's rules.
    pub is_munching: bool,
    /// Whether its grammar ignores it.
    pub is_ignored: bool,
}

impl Terminal {
    pub fn unnamed(kind: Kind, scope: usize) -> Self {
        Self { kind, scope, origin: None, is_greedy: false, is_munching: false, is_ignored: false }
    }
}

impl<'a> Draft<'a> {
    /// Returns the draft and its start rule. Unless it `has_tags`, captures leave no trace.
    pub fn new(
        blueprint: &Blueprint,
        tables: Option<&'a GrammarTables>,
        has_tags: bool,
    ) -> Result<(Self, RuleId), Error> {
        let mut draft = Self {
            tables,
            has_tags,
            rules: Vec::new(),
            terminals: Vec::new(),
            scopes: vec![Vec::new()],
            embedded: Vec::new(),
            names: FxHashSet::default(),
            numbers: FxHashMap::default(),
            unspellable: None,
            shared: FxHashMap::default(),
            strings: Vec::new(),
            is_in_string: false,
            lists: FxHashMap::default(),
            callable: Vec::new(),
        };
        let body = draft.whole_text(blueprint)?;
        let start = draft.add_rule(body);
        Ok((draft, start))
    }

    /// Lays out a blueprint whose text no other part's follows.
    pub(super) fn whole_text(&mut self, blueprint: &Blueprint) -> Result<Expr, Error> {
        match &*blueprint.part {
            Part::Grammar(source) => self.tagged(blueprint, |draft| {
                let had_tags = draft.has_tags;
                draft.has_tags &= !blueprint.hides_captures;
                draft.grammar(source, true).inspect(|_| draft.has_tags = had_tags)
            }),
            _ => self.part(blueprint),
        }
    }

    pub fn add_rule(&mut self, body: Expr) -> RuleId {
        meter::spend(32);
        let id = RuleId(self.rules.len() as u32);
        self.rules.push(Rule { body, origin: None, family: id, is_bare: true });
        id
    }

    pub fn add_terminal(&mut self, terminal: Terminal) -> TerminalId {
        meter::spend(48);
        self.terminals.push(terminal);
        TerminalId(self.terminals.len() as u32 - 1)
    }

    /// Adds a terminal that the user did not write as such.
    pub fn leaf(&mut self, kind: Kind, scope: usize) -> Expr {
        Expr::Terminal(self.add_terminal(Terminal::unnamed(kind, scope)))
    }

    fn regular(&mut self, expression: Expression, cap: Option<u32>) -> Expr {
        // With no vocabulary there are no tokens to count.
        let cap = cap.filter(|_| self.tables.is_some());
        self.leaf(Kind::Text(Spec { cap, ..Spec::plain(expression) }), BARE)
    }

    /// Puts the tags of the captures of `blueprint` around what `lay_out` makes of it.
    fn tagged(
        &mut self,
        blueprint: &Blueprint,
        lay_out: impl FnOnce(&mut Self) -> Result<Expr, Error>,
    ) -> Result<Expr, Error> {
        let Some(names) = blueprint.captures.as_ref().filter(|_| self.has_tags) else {
            return lay_out(self);
        };
        let mut parts = Vec::new();
        for name in names.iter().rev().cloned() {
            parts.push(self.leaf(
                Kind::Tag(Tag::Open { order: self.terminals.len(), name, trim: None }),
                BARE,
            ));
        }
        parts.push(lay_out(self)?);
        parts.extend(names.iter().map(|_| self.leaf(Kind::Tag(Tag::Close), BARE)));
        Ok(Expr::Sequence(parts))
    }

    pub(super) fn part(&mut self, blueprint: &Blueprint) -> Result<Expr, Error> {
        self.tagged(blueprint, |draft| {
            let had_tags = draft.has_tags;
            draft.has_tags &= !blueprint.hides_captures;
            let expr = draft.untagged(blueprint);
            draft.has_tags = had_tags;
            expr
        })
    }

    fn untagged(&mut self, blueprint: &Blueprint) -> Result<Expr, Error> {
        meter::charge(24)?;
        let address = Arc::as_ptr(&blueprint.part);
        if let Some(known) = self.shared.get(&address) {
            visit(known, |_| meter::spend(7));
            return Ok(known.clone());
        }
        let expr = match &*blueprint.part {
            Part::Regular { expression, cap } => match expression.as_literal() {
                Some(text) if cap.is_none() && text.contains(char::is_alphanumeric) => {
                    self.name(&text)
                }
                _ => self.regular(expression.clone(), *cap),
            },
            Part::Delimiter(text) => self.delimiter(text)?,
            Part::Text(text) => self.free_text(text)?,
            Part::Token(token) => {
                let kind = self.token(token)?;
                self.leaf(kind, BARE)
            }
            Part::Tokens(set) => {
                let kind = self.tokens(set)?;
                self.leaf(kind, BARE)
            }
            Part::Json(language) => {
                let kind = self.schema(language)?;
                self.leaf(kind, BARE)
            }
            Part::Sql(language) => {
                let kind = self.sql(language)?;
                self.leaf(kind, BARE)
            }
            Part::Grammar(source) => self.grammar(source, false)?,
            Part::Escaped(value) => self.string(value)?,
            Part::Sequence(parts) => return self.parts(parts).map(Expr::Sequence),
            Part::Choice(parts) => {
                let options = self.parts(parts)?;
                return Ok(self.factored(options)?);
            }
            Part::Repeat { item, min, max } => return Ok(self.part(item)?.repeat(*min, *max)),
            Part::Members(list) => return self.members(list),
            Part::Rules(bodies) => return self.recursive(bodies),
            Part::Call(index) => return self.call(*index),
        };
        self.shared.insert(address, expr.clone());
        Ok(expr)
    }

    fn parts(&mut self, parts: &[Blueprint]) -> Result<Vec<Expr>, Error> {
        parts.iter().map(|part| tokensieve_limits::deep(|| self.part(part))).collect()
    }

    fn recursive(&mut self, bodies: &[Blueprint]) -> Result<Expr, Error> {
        let rules = bodies.iter().map(|_| self.add_rule(Expr::Choice(Vec::new()))).collect();
        let outer = std::mem::replace(&mut self.callable, rules);
        for (at, body) in self.parts(bodies)?.into_iter().enumerate() {
            self.rules[self.callable[at].0 as usize].body = body;
        }
        let first = self.call(0);
        self.callable = outer;
        first
    }

    fn call(&self, index: usize) -> Result<Expr, Error> {
        let rule = self.callable.get(index).map(|&rule| Expr::Rule(rule));
        rule.ok_or_else(|| Error::unplaced(format!("rule {index} is used but never defined")))
    }

    /// The first spelling of a special token in `text`: what precedes it, the token, the rest.
    fn split_at_special<'t>(&mut self, text: &'t str) -> Result<Option<(&'t str, Expr, &'t str)>> {
        let tables = self.tables.filter(|_| !self.is_in_string);
        let found = tables.and_then(|tables| tables.first_special(text));
        let Some((range, tokens)) = found else { return Ok(None) };
        meter::charge(range.end)?;
        let tokens = tokens.iter().map(|&token| self.leaf(Kind::Token(token), BARE)).collect();
        Ok(Some((&text[..range.start], Expr::Choice(tokens), &text[range.end..])))
    }

    fn delimiter(&mut self, mut text: &str) -> Result<Expr> {
        let mut parts = Vec::new();
        while let Some((before, token, rest)) = self.split_at_special(text)? {
            let spelled = &text[before.len()..text.len() - rest.len()];
            parts.push(self.regular(Expression::literal(before), None));
            parts.push(Expr::Choice(vec![token, self.regular(Expression::literal(spelled), None)]));
            text = rest;
        }
        parts.push(self.regular(Expression::literal(text), None));
        Ok(Expr::Sequence(parts))
    }

    /// Either all is text, or a delimiter is text up to the first special token that it uses.
    fn free_text(&mut self, text: &FreeText) -> Result<Expr> {
        let mut branches = vec![self.regular(text.expression(), text.max_tokens)];
        for delimiter in &text.until {
            let (mut unread, mut endings) = (delimiter.as_str(), Vec::new());
            while let Some((before, token, rest)) = self.split_at_special(unread)? {
                let before = &delimiter[..delimiter.len() - unread.len() + before.len()];
                let before = self.regular(Expression::literal(before), None);
                endings.push(Expr::Sequence(vec![before, token, self.delimiter(rest)?]));
                unread = rest;
            }
            if !endings.is_empty()
                && let Some(open) = text.before(delimiter)
            {
                let open = self.regular(open, text.max_tokens);
                branches.push(Expr::Sequence(vec![open, Expr::Choice(endings)]));
            }
        }
        Ok(if branches.len() == 1 { branches.remove(0) } else { Expr::Choice(branches) })
    }

    /// A token of text stands for its text, and so does a name where there is no vocabulary.
    pub fn token(&self, token: &Token) -> Result<Kind, Error> {
        if self.is_in_string {
            return Err(unwritable("a special token").into());
        }
        let literal = |text| Kind::Text(Spec::plain(Expression::literal(text)));
        let Some(tables) = self.tables else {
            return Ok(match token {
                Token::Name(name) => literal(name),
                Token::Id(id) => Kind::Token(TokenId(*id)),
            });
        };
        let (vocab, id) = (tables.vocab(), tables.token(token)?);
        match str::from_utf8(vocab.bytes(id)) {
            _ if !vocab.is_text(id) => Ok(Kind::Token(id)),
            Ok(text) => Ok(literal(text)),
            Err(_) => Err(Error::unplaced(format!("token {} is only part of a character", id.0))),
        }
    }

    pub fn tokens(&self, set: &TokenClass) -> Result<Kind, Error> {
        Ok(crate::token_sets::lexeme(set, self.tables)?.unwrap_or_else(nothing))
    }

    pub fn schema(&mut self, language: &JsonLanguage) -> Result<Kind, Error> {
        use tokensieve_json::Error::{Empty, Unspellable};
        if let Some(known) = self.numbers.get(&language.id()) {
            return Ok(Kind::Value(*known));
        }
        let schema = match Schema::new(language, self.tables.map(|tables| tables.shelf.clone())) {
            Ok(schema) => schema,
            Err(Empty { .. }) => return Ok(nothing()),
            Err(Unspellable(char)) => {
                self.unspellable.get_or_insert(char);
                return Ok(nothing());
            }
            Err(error) => return Err(TooHard::from(error).into()),
        };
        self.numbers.insert(language.id(), self.embedded.len());
        self.embedded.push(Embedded::Json(schema));
        Ok(Kind::Value(self.embedded.len() - 1))
    }

    fn sql(&mut self, language: &SqlLanguage) -> Result<Kind, Error> {
        let is_same = |it: &Embedded| matches!(it, Embedded::Sql(known, ..) if known.identity() == language.identity());
        meter::charge(self.embedded.len())?;
        if let Some(known) = self.embedded.iter().position(is_same) {
            return Ok(Kind::Value(known));
        }
        match Embedded::sql(language, self.tables.map(|tables| tables.sql.clone()))? {
            Ok(embedded) => self.embedded.push(embedded),
            Err(char) => {
                self.unspellable.get_or_insert(char);
                return Ok(nothing());
            }
        }
        Ok(Kind::Value(self.embedded.len() - 1))
    }
}

/// A lexeme with no text.
pub(crate) fn nothing() -> Kind {
    Kind::Text(Spec::plain(Expression::choice(Vec::new())))
}
