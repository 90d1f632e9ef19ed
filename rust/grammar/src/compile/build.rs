//! Turns the rules of a draft into automata, and its terminals into lexemes.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tokensieve_cfg::{self as cfg, Expr, Fault, RuleId};

use super::draft::{self, BARE, Draft};
use super::network::{Network, Node, NodeId, Origin, Terminal, TerminalId};
use crate::lex::{Kind, LexemeId, Lexer, Lexicon, Starts};
use crate::table::Id;
use crate::{Error, Result};

/// Up to this many rounds of a repeat are written out. More are counted in binary.
const UNROLLED: u32 = 32;

pub(crate) struct Builder {
    pub network: Network,
    pub lexicon: Lexicon,
    /// By terminal, what it was made from.
    pub drafts: Vec<draft::Terminal>,
    /// By lexeme, scope, whether it is ignored, and the address of its origin if it is greedy.
    terminals: FxHashMap<(LexemeId, usize, bool, usize), TerminalId>,
    /// The nodes that will take a tag, each with its terminal in the draft.
    pub tags: Vec<(NodeId, usize)>,
    pending: Vec<RuleId>,
    is_reached: Vec<bool>,
}

impl Builder {
    pub fn new(draft: &Draft, start: RuleId, lexicon: Lexicon) -> Result<Self, Error> {
        let network = Network {
            nodes: vec![Node::Return, Node::dead()],
            owners: vec![start; 2],
            entries: vec![NodeId::DEAD; draft.rules.len()],
            start,
            ..Network::default()
        };
        let mut builder = Self {
            network,
            lexicon,
            drafts: Vec::new(),
            terminals: FxHashMap::default(),
            tags: Vec::new(),
            pending: vec![start],
            is_reached: vec![false; draft.rules.len()],
        };
        for ignored in &draft.scopes {
            let drafts = ignored.iter().map(|id| &draft.terminals[id.0 as usize]);
            let ignored = drafts.map(|source| builder.terminal(source, true));
            let ignored = ignored.collect::<Result<_, _>>()?;
            builder.network.scopes.push(ignored);
        }
        while let Some(rule) = builder.pending.pop() {
            if !std::mem::replace(&mut builder.is_reached[rule.0 as usize], true) {
                let body = &draft.rules[rule.0 as usize].body;
                builder.network.entries[rule.0 as usize] = match draft.lists.get(&rule) {
                    Some(list) => {
                        builder.pending.extend(super::callees(body));
                        builder.emit_members(list, rule)
                    }
                    None => builder.emit(draft, body, rule, NodeId::RETURN)?,
                };
            }
        }
        Ok(builder)
    }

    pub fn is_reached(&self, rule: usize) -> bool {
        self.is_reached[rule]
    }

    pub fn terminal(
        &mut self,
        source: &draft::Terminal,
        is_ignored: bool,
    ) -> Result<TerminalId, Error> {
        let span = || source.origin.as_ref().map(|origin| origin.span.clone());
        let lexeme = self
            .lexicon
            .add(&source.kind)
            .map_err(|error| Fault::limit(error.to_string(), span()))?;
        let is_guarded = |lexer: &Lexer| lexer.looks_behind || lexer.is_guarded;
        if let Some(origin) = &source.origin
            && self.lexicon[lexeme].is_nullable
            && self.lexicon.text(lexeme).is_some_and(is_guarded)
            && matches!(&source.kind, Kind::Text(spec) if spec.expression.outline().has_assertions)
        {
            let reason =
                format!("the terminal {} has look-around, so it cannot be empty", origin.name);
            return Err(Fault::at(reason, origin.span.clone()).into());
        }
        // A vocabulary may lack a margin's characters; that is reported if it leaves no text.
        if self
            .lexicon
            .text(lexeme)
            .is_some_and(|lexer| lexer.tab_width.is_some() && lexer.margin.is_none())
        {
            if !self.lexicon.has_all_chars() {
                return self.terminal(
                    &draft::Terminal { kind: draft::nothing(), ..source.clone() },
                    is_ignored,
                );
            }
            let reason = "with indentation, a newline must take a line feed and all the blanks after it, as /(\\r?\\n[\\t ]*)+/ does".to_owned();
            return Err(Fault { reason, span: span(), is_limit: false }.into());
        }
        let rank = source.origin.as_ref().filter(|_| source.is_greedy);
        let rank = rank.map_or(0, |origin| std::sync::Arc::as_ptr(origin).addr());
        let id =
            self.terminals.entry((lexeme, source.scope, is_ignored, rank)).or_insert_with(|| {
                let reach = is_ignored.then_some(Starts::ALL);
                self.network.terminals.push(Terminal { lexeme, scope: source.scope, reach });
                let (terminal, is_ignored) = (source.origin.clone(), source.is_ignored);
                self.network.origins.push(Origin { terminal, is_ignored, is_trailing: true });
                self.drafts.push(source.clone());
                TerminalId::at(self.drafts.len() - 1)
            });
        self.network.origins[id.index()].is_trailing &= source.is_ignored && source.scope == BARE;
        Ok(*id)
    }

    pub fn push(&mut self, node: Node, owner: RuleId) -> NodeId {
        tokensieve_limits::meter::spend(32);
        self.network.nodes.push(node);
        self.network.owners.push(owner);
        NodeId::at(self.network.nodes.len() - 1)
    }

    fn either(&mut self, a: NodeId, b: NodeId, owner: RuleId) -> NodeId {
        self.push(Node::Fork(smallvec![a, b]), owner)
    }

    /// Returns a node that reads `expr` and goes on to `next`.
    fn emit(
        &mut self,
        draft: &Draft,
        expr: &Expr,
        owner: RuleId,
        next: NodeId,
    ) -> Result<NodeId, Error> {
        tokensieve_limits::meter::charge(0)?;
        tokensieve_limits::deep(|| match expr {
            Expr::Rule(rule) => {
                self.pending.extend(((rule.0 as usize) < draft.rules.len()).then_some(rule));
                Ok(self.push(Node::Call(*rule, next), owner))
            }
            Expr::Terminal(id) if matches!(draft.terminals[id.0 as usize].kind, Kind::Tag(_)) => {
                let node = self.push(Node::Fork(smallvec![next]), owner);
                self.tags.push((node, id.0 as usize));
                Ok(node)
            }
            Expr::Terminal(cfg::TerminalId(id)) => {
                let terminal = self.terminal(&draft.terminals[*id as usize], false)?;
                let take = self.push(Node::Take(terminal, next), owner);
                let is_nullable = self.lexicon[self.network.lexeme(terminal)].is_nullable;
                Ok(if is_nullable { self.either(take, next, owner) } else { take })
            }
            Expr::Sequence(parts) => {
                parts.iter().try_rfold(next, |next, part| self.emit(draft, part, owner, next))
            }
            Expr::Choice(parts) => {
                let branches = parts.iter().map(|part| self.emit(draft, part, owner, next));
                let branches = branches.collect::<Result<_, _>>()?;
                Ok(self.push(Node::Fork(branches), owner))
            }
            &Expr::Repeat { ref item, min, max } => {
                let is_copied =
                    max.unwrap_or(min) > 1 && !matches!(**item, Expr::Rule(_) | Expr::Terminal(_));
                let named = is_copied.then(|| self.name(draft, item)).transpose()?;
                let item = named.as_ref().unwrap_or(item);
                let Some(max) = max else {
                    let again = self.push(Node::dead(), owner);
                    let round = self.emit(draft, item, owner, again)?;
                    self.network.nodes[again.index()] = Node::Fork(smallvec![round, next]);
                    return match min {
                        0 => Ok(again),
                        _ => self.exactly(draft, item, min - 1, owner, round),
                    };
                };
                let Some(optional) = max.checked_sub(min) else { return Ok(NodeId::DEAD) };
                let optional = self.at_most(draft, item, optional, owner, next)?;
                self.exactly(draft, item, min, owner, optional)
            }
        })
    }

    /// Returns a call of a new rule that reads `body`.
    fn name(&mut self, draft: &Draft, body: &Expr) -> Result<Expr, Error> {
        let rule = RuleId(self.network.entries.len() as u32);
        self.network.entries.push(NodeId::DEAD);
        self.network.entries[rule.0 as usize] = self.emit(draft, body, rule, NodeId::RETURN)?;
        Ok(Expr::Rule(rule))
    }

    fn pair(&mut self, draft: &Draft, item: &Expr) -> Result<Expr, Error> {
        self.name(draft, &Expr::Sequence(vec![item.clone(), item.clone()]))
    }

    fn exactly(
        &mut self,
        draft: &Draft,
        item: &Expr,
        count: u32,
        owner: RuleId,
        next: NodeId,
    ) -> Result<NodeId, Error> {
        if count <= UNROLLED {
            return (0..count).try_fold(next, |next, _| self.emit(draft, item, owner, next));
        }
        let (odd, pair) =
            (self.exactly(draft, item, count % 2, owner, next)?, self.pair(draft, item)?);
        self.exactly(draft, &pair, count / 2, owner, odd)
    }

    /// Each number of rounds is read in one way only.
    fn at_most(
        &mut self,
        draft: &Draft,
        item: &Expr,
        count: u32,
        owner: RuleId,
        next: NodeId,
    ) -> Result<NodeId, Error> {
        if count == 0 {
            return Ok(next);
        }
        if count > UNROLLED && count % 2 == 1 {
            let (odd, pair) = (self.at_most(draft, item, 1, owner, next)?, self.pair(draft, item)?);
            return self.at_most(draft, &pair, count / 2, owner, odd);
        }
        let rest = self.at_most(draft, item, count - 1, owner, next)?;
        let round = self.emit(draft, item, owner, rest)?;
        Ok(self.either(round, next, owner))
    }
}
