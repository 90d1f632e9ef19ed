//! Checks that a guard never stands between a terminal and one that may have to follow it.
//!
//! Otherwise a text could reach a dead end, and a completion could cost more than its price.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::{Fault, RuleId};

use super::build::Builder;
use super::network::{Node, NodeId, Separator, TerminalId};
use crate::lex::{Guards, Kind, LexemeId};
use crate::table::{Id, distinct};
use crate::{Error, Result};

/// A guard that is still undecided after this many copies of a text may fail any time later.
const COPIES: usize = 4;

/// The node after a use of a terminal or a rule, and the rule that it is in.
pub(super) type Use = (NodeId, RuleId);

impl Builder {
    /// Lists the shortest ignored texts of each scope.
    pub fn find_separators(&mut self) -> Result<()> {
        for (scope, ignored) in self.network.scopes.iter().enumerate() {
            let mut found = Vec::new();
            for lexeme in ignored.iter().map(|&terminal| self.network.terminal(terminal).lexeme) {
                let lexer = self.lexicon.lexer(lexeme);
                let mut texts = vec![" ".to_owned(), "\n".to_owned()];
                for start in lexer.starts()? {
                    texts.extend(lexer.shortest_texts(start)?.into_iter().take(1));
                }
                for text in distinct(texts) {
                    for start in lexer.starts()? {
                        if lexer.read(start, &text)?.is_some_and(|end| lexer.can_end(end)) {
                            found.push(Separator { scope, lexeme, text });
                            break;
                        }
                    }
                }
            }
            found.sort_by_key(|separator| (separator.text.len(), separator.text != " "));
            let shortest = found.first().map_or(0, |first| first.text.len());
            self.network.separators.extend(found.into_iter().filter(|s| s.text.len() == shortest));
        }
        Ok(())
    }

    /// The uses of terminals in order, and by rule its uses.
    pub(super) fn uses_and_callers(&self) -> (Vec<(TerminalId, Use)>, Vec<Vec<Use>>) {
        let mut uses = Vec::new();
        let mut callers = vec![Vec::new(); self.network.entries.len()];
        for (node, &owner) in self.network.nodes.iter().zip(&self.network.owners) {
            match *node {
                Node::Take(terminal, next) => uses.push((terminal, (next, owner))),
                Node::Call(rule, next) => callers[rule.0 as usize].push((next, owner)),
                Node::Return | Node::Fork(_) => {}
            }
        }
        (distinct(uses), callers)
    }

    pub fn check_separable(&mut self) -> Result<(), Error> {
        let (uses, callers) = self.uses_and_callers();
        let mut firsts = FxHashMap::<NodeId, Rc<[TerminalId]>>::default();
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            let guards = self.guards_of(self.network.terminal(uses[0].0).lexeme)?;
            let Some(origin) = self.sources[uses[0].0.index()].origin.clone() else { continue };
            // Where a rule may end, a completion takes nothing more from it.
            let mut places: Vec<_> = uses.iter().map(|found| found.1).collect();
            let (mut finished, mut followers) = (FxHashSet::default(), FxHashSet::default());
            while let Some((node, owner)) = places.pop().filter(|_| !guards.is_empty()) {
                if !self.network.ends(node) {
                    let first = firsts.entry(node).or_insert_with(|| self.first([node]).into());
                    followers.extend(first.iter().copied());
                } else if finished.insert(owner) {
                    places.extend(&callers[owner.0 as usize]);
                }
            }
            for follower in distinct(followers.into_iter().collect()) {
                if !self.may_precede(&guards, follower)? {
                    let next = self.sources[follower.index()].origin.as_ref();
                    let reason = format!(
                        "the terminal {} cannot be separated from {}, which may have to follow it: \
                         its longest match or its look-ahead would reach into that",
                        origin.name,
                        next.map_or("another", |next| &next.name)
                    );
                    return Err(Fault::at(reason, origin.span.clone()).into());
                }
            }
        }
        Ok(())
    }

    /// The terminals that the text from one of `nodes` may start with.
    pub fn first(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<TerminalId> {
        let mut items = self.network.items(nodes);
        items.extend(self.network.predictions(self.network.calls(&items).map(|call| call.0)));
        distinct(self.network.takes(&items).map(|take| take.0).collect())
    }

    /// The guards after the shortest text of `lexeme`. A line's end is left to the parser.
    fn guards_of(&mut self, lexeme: LexemeId) -> Result<Guards> {
        if self
            .lexicon
            .text(lexeme)
            .is_some_and(|lexer| lexer.is_guarded && lexer.tab_width.is_none())
        {
            let lexer = self.lexicon.lexer(lexeme);
            if let Some(&start) = lexer.starts()?.first()
                && let Some(text) = lexer.shortest_texts(start)?.first()
                && let Some(end) = lexer.read(start, text)?
            {
                return Ok(self.lexicon.guards_after(lexeme, end));
            }
        }
        Ok(Guards::new())
    }

    fn may_precede(&mut self, guards: &Guards, terminal: TerminalId) -> Result<bool> {
        let terminal = self.network.terminal(terminal);
        let separators = self.network.separators.iter().filter(|s| s.scope == terminal.scope);
        let separators: Vec<_> = separators.map(|separator| separator.text.clone()).collect();
        for separator in &separators {
            if self.settles(guards, separator)? {
                return Ok(true);
            }
        }
        let mut texts = Vec::new();
        match self.lexicon.kind(terminal.lexeme) {
            Kind::Token(_) | Kind::Indent | Kind::Dedent => return Ok(true),
            Kind::Json(_) => {
                let starts = self.lexicon[terminal.lexeme].starts;
                texts.extend(('!'..='~').filter(|&c| starts.has(c as u8)).map(String::from));
            }
            Kind::Text(_) => {
                let lexer = self.lexicon.lexer(terminal.lexeme);
                for start in lexer.starts()? {
                    texts.extend(lexer.shortest_texts(start)?);
                }
            }
        }
        for separator in [""].into_iter().chain(separators.iter().map(String::as_str)) {
            for text in &texts {
                if self.settles(guards, &format!("{separator}{text}"))? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Returns whether `guards` pass `text`, and do not linger long after it.
    fn settles(&mut self, guards: &Guards, text: &str) -> Result<bool> {
        let mut guards = guards.clone();
        for copy in 0..COPIES {
            for char in text.chars() {
                if !self.lexicon.pass(&mut guards, char)? {
                    return Ok(copy > 0);
                }
            }
        }
        Ok(guards.is_empty())
    }
}
