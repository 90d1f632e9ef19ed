//! Finds what may come after each lexeme, and checks that its guards leave some of that possible.

use rustc_hash::FxHashSet;
use tokensieve_cfg::{Fault, RuleId};

use super::build::Builder;
use super::network::{Node, NodeId};
use crate::lex::{LexemeId, Starts};
use crate::table::Id;
use crate::{Error, Result};

/// The most states of a lexeme that are searched for the ways in which it may end.
const MOST_STATES: usize = 256;

impl Builder {
    /// Sets each lexeme's `follow` and each ignored terminal's `reach`.
    pub fn find_neighbours(&mut self) -> Result<(), Error> {
        let (firsts, follows) = self.firsts_and_follows();
        for node in self.network.ids() {
            let Node::Take(terminal, next) = *self.network.node(node) else { continue };
            let lexeme = self.network.terminal(terminal).lexeme;
            let mut follow = firsts[next.index()];
            if self.network.ends(next) {
                follow |= follows[self.network.owners[node.index()].0 as usize];
            }
            // Changes of indentation stand between a line's end and the text that follows it.
            let ends_line =
                self.lexicon.text(lexeme).is_some_and(|lexer| lexer.tab_width.is_some());
            self.lexicon[lexeme].follow |= if ends_line { Starts::ALL } else { follow };
        }
        for scope in 0..self.network.scopes.len() {
            self.find_reaches(scope)?;
        }
        self.check_separable(&firsts)
    }

    /// How the text from each node may start, and how the text after each rule may.
    fn firsts_and_follows(&self) -> (Vec<Starts>, Vec<Starts>) {
        let network = &self.network;
        let follow = |rule: RuleId| network.nodes.len() + rule.0 as usize;
        let mut sets = vec![Starts::NONE; network.nodes.len() + network.entries.len()];
        let starts = |terminal| self.lexicon[network.terminal(terminal).lexeme].starts;
        // Each pair says that its second set includes its first.
        let mut flows = Vec::new();
        for (id, node) in network.nodes.iter().enumerate() {
            match *node {
                Node::Return => {}
                Node::Fork(ref ways) => flows.extend(ways.iter().map(|way| (way.index(), id))),
                Node::Take(terminal, _) => {
                    let ignored = network.scopes[network.terminal(terminal).scope].iter().copied();
                    sets[id] = ignored.chain([terminal]).map(starts).collect();
                }
                Node::Call(rule, next) => {
                    flows.extend([(network.entry(rule).index(), id), (next.index(), follow(rule))]);
                    flows.extend(network.ends(network.entry(rule)).then_some((next.index(), id)));
                    flows.extend(
                        network.ends(next).then_some((follow(network.owners[id]), follow(rule))),
                    );
                }
            }
        }
        flows.sort_unstable();
        let mut pending: Vec<_> =
            (0..sets.len()).rev().filter(|&id| sets[id] != Starts::NONE).collect();
        while let Some(from) = pending.pop() {
            for &(_, to) in crate::table::run_of(&flows, from, |flow| flow.0) {
                let joined = sets[to] | sets[from];
                if std::mem::replace(&mut sets[to], joined) != joined {
                    pending.push(to);
                }
            }
        }
        let follows = sets.split_off(network.nodes.len());
        (sets, follows)
    }

    fn find_reaches(&mut self, scope: usize) -> Result<()> {
        let ignored = self.network.scopes[scope].clone();
        let mut sets = Vec::new();
        for &terminal in &ignored {
            let lexeme = self.network.terminal(terminal).lexeme;
            self.lexicon[lexeme].follow = Starts::ALL;
            sets.push((self.lexicon[lexeme].starts, self.followers(lexeme)?));
        }
        for (terminal, &(_, mut reach)) in ignored.iter().zip(&sets) {
            for _ in 0..sets.len() {
                reach |=
                    sets.iter().filter(|next| next.0.meets(reach)).map(|next| next.1).collect();
            }
            self.network.terminals[terminal.index()].reach = Some(reach);
        }
        Ok(())
    }

    /// Includes whatever may directly follow some match of `lexeme`.
    fn followers(&mut self, lexeme: LexemeId) -> Result<Starts> {
        if !self.lexicon.text(lexeme).is_some_and(|lexer| lexer.is_guarded) {
            return Ok(Starts::ALL);
        }
        let lexer = self.lexicon.lexer(lexeme);
        let (cursors, true) = lexer.reachable(MOST_STATES)? else { return Ok(Starts::ALL) };
        let ends: Vec<_> = cursors.into_iter().filter(|&cursor| lexer.can_end(cursor)).collect();
        ends.into_iter().map(|end| lexer.followers(end)).collect()
    }

    /// Part of [`Self::followers`], at far less cost.
    fn followers_of_shortest(&mut self, lexeme: LexemeId) -> Result<Starts> {
        let lexer = self.lexicon.lexer(lexeme);
        let Some(&start) = lexer.starts()?.first() else { return Ok(Starts::NONE) };
        let text = lexer.shortest(start)?;
        lexer.read(start, &text)?.map_or(Ok(Starts::NONE), |end| lexer.followers(end))
    }

    fn check_separable(&mut self, firsts: &[Starts]) -> Result<(), Error> {
        let mut uses = Vec::new();
        let mut callers = vec![Vec::new(); self.network.entries.len()];
        for (node, &owner) in self.network.nodes.iter().zip(&self.network.owners) {
            match *node {
                Node::Take(terminal, next) => uses.push((terminal, (next, owner))),
                Node::Call(rule, next) => callers[rule.0 as usize].push((next, owner)),
                Node::Return | Node::Fork(_) => {}
            }
        }
        uses.sort_unstable();
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            let lexeme = self.network.terminal(uses[0].0).lexeme;
            let origin = self.sources[uses[0].0.index()].origin.clone();
            let is_guarded = self.lexicon.text(lexeme).is_some_and(|lexer| lexer.is_guarded);
            let Some(origin) = origin.filter(|_| is_guarded) else { continue };
            let is_stuck = |builder: &Self, followers| {
                builder.is_stuck(
                    uses.iter().map(|found| found.1).collect(),
                    followers,
                    firsts,
                    &callers,
                )
            };
            let some = self.followers_of_shortest(lexeme)?;
            if is_stuck(self, some) {
                let all = self.followers(lexeme)?;
                if is_stuck(self, all) {
                    let reason = format!(
                        "the terminal {} cannot be separated from what must follow it; ignore a \
                         separator, or let every division into terminals count",
                        origin.name
                    );
                    return Err(Fault::at(reason, origin.span.clone()).into());
                }
            }
        }
        Ok(())
    }

    /// Returns whether, from one of `places`, text must follow and none starts with `followers`.
    fn is_stuck(
        &self,
        mut places: Vec<(NodeId, RuleId)>,
        followers: Starts,
        firsts: &[Starts],
        callers: &[Vec<(NodeId, RuleId)>],
    ) -> bool {
        let mut finished = FxHashSet::default();
        while let Some((node, owner)) = places.pop() {
            if firsts[node.index()].meets(followers | Starts::MARK) {
                continue;
            }
            if !self.network.ends(node) {
                return true;
            }
            if finished.insert(owner) {
                places.extend(&callers[owner.0 as usize]);
            }
        }
        false
    }
}
