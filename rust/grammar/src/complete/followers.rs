//! The terminals that may have to come after a lexeme, whatever the stack.

use rustc_hash::FxHashSet;
use tokensieve_limits::meter;

use super::{Completer, Line};
use crate::Result;
use crate::compile::{BARE, Node, TerminalId, Uses};
use crate::lex::{Kind, LexemeId};
use crate::table::{Id, distinct, ids};

ids! {
    FollowersId,
}

/// What may have to come next, changes of indentation aside.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Followers {
    /// Lexemes, each with the scope of what may be ignored before it.
    pub lexemes: Vec<(LexemeId, usize)>,
    pub has_end: bool,
    /// Whether a change of indentation may have to come where no line can supply it.
    pub has_stray_mark: bool,
}

impl Completer {
    pub(super) fn followers(&mut self, lexeme: LexemeId) -> Result<FollowersId> {
        if let Some(&known) = self.safety.followers_of.get(&lexeme) {
            return Ok(known);
        }
        let (network, lexicon) = (&self.parser.network, &self.parser.lexicon);
        let uses = self.safety.uses.get_or_insert_with(|| Uses::new(network));
        let (mut found, mut terminals, mut trailed) =
            (Followers::default(), Vec::new(), Vec::new());
        let line = if lexicon.is_newline(lexeme) { Line::Open } else { Line::Within };
        let mut pending: Vec<_> = uses.after_lexeme(lexeme).map(|at| (at, line)).collect();
        let (mut seen, mut finished) = (FxHashSet::default(), FxHashSet::default());
        while let Some(((node, owner), line)) = pending.pop() {
            meter::charge(4)?;
            if network.ends(node) {
                // Where a rule may end, a completion takes nothing more from it.
                if finished.insert((owner, line)) {
                    found.has_end |= owner == network.start;
                    pending.extend(uses.after_rule(owner).map(|at| (at, line)));
                }
            } else if seen.insert((node, line)) {
                let first = uses.first(network, node)?;
                meter::charge(first.len())?;
                // Whether this is the loop over the ignored text at the end of a grammar.
                let is_trailed = match network.node(node) {
                    Node::Fork(endings) if endings.len() == 2 => {
                        let round = uses.first(network, endings[0])?;
                        let trailing = self.safety.trailing.iter().copied();
                        round.iter().all(|taken| taken.1.0 == node)
                            && round.iter().map(|taken| taken.0).eq(trailing)
                    }
                    _ => false,
                };
                for &(terminal, after) in first.iter() {
                    match lexicon.kind(network.lexeme(terminal)) {
                        mark @ (Kind::Indent | Kind::Dedent) => match line.after(mark) {
                            Some(line) => pending.push((after, line)),
                            None => found.has_stray_mark = true,
                        },
                        _ if line == Line::Ended => found.has_stray_mark = true,
                        _ if is_trailed && network.terminal(terminal).scope == BARE => {
                            trailed.push(terminal)
                        }
                        _ => terminals.push(terminal),
                    }
                }
            }
        }
        for (ignored, taken) in uses.after_ignored(network, lexeme) {
            meter::charge(taken.len())?;
            let (ignored, parser) = (network.terminal(ignored), &self.parser);
            let reach = ignored.reach.unwrap_or_default();
            terminals
                .extend(taken.iter().filter(|&&id| parser.may_follow(id, ignored.scope, reach)));
        }
        let is_needed = |id: &TerminalId| !network.origins[id.index()].is_trailing;
        found.lexemes = self.with_scopes(distinct(terminals).into_iter().filter(is_needed));
        let trailed = distinct(trailed).into_iter().filter(is_needed);
        found.lexemes.extend(trailed.map(|id| (network.lexeme(id), network.scopes.len())));
        self.parser.charge_stored(4 + found.lexemes.len())?;
        let id = self.safety.followers.add(found, ());
        self.safety.followers_of.insert(lexeme, id);
        Ok(id)
    }

    /// What may have to follow `lexeme`, unless its usual text suits all of that.
    pub(super) fn unsuited_followers(&mut self, lexeme: LexemeId) -> Result<Option<Followers>> {
        if self.safety.everything.is_some() || self.usual_separator_price(lexeme)?.is_some() {
            return Ok(None);
        }
        let id = self.followers(lexeme)?;
        Ok(Some(self.safety.followers.key(id).clone()))
    }

    pub(super) fn with_scopes(
        &self,
        terminals: impl IntoIterator<Item = TerminalId>,
    ) -> Vec<(LexemeId, usize)> {
        let terminals = terminals.into_iter().map(|id| self.parser.network.terminal(id));
        distinct(terminals.map(|terminal| (terminal.lexeme, terminal.scope)).collect())
    }
}
