//! Finds how the text after each lexeme may start.

use tokensieve_cfg::RuleId;
use tokensieve_limits::meter;

use super::build::Builder;
use super::network::Node;
use crate::Result;
use crate::lex::{Spacing, Starts, WORD_SLOTS};
use crate::table::Id;

impl Builder {
    /// Sets each lexeme's `follow` and each ignored terminal's `reach`.
    pub fn find_neighbours(&mut self) -> Result<()> {
        let (firsts, follows) = self.firsts_and_follows()?;
        for (terminal, next, owner) in self.network.all_takes() {
            let (lexeme, mut follow) = (self.network.lexeme(terminal), firsts[next.index()]);
            if self.network.ends(next) {
                follow |= follows[owner.0 as usize];
            }
            // Changes of indentation stand between a line's end and the text that follows it.
            let ends_line = self.lexicon.is_newline(lexeme);
            self.lexicon[lexeme].follow |= if ends_line { Starts::ALL } else { follow };
        }
        (0..self.network.scopes.len()).try_for_each(|scope| self.find_reaches(scope))?;
        self.part_words();
        Ok(())
    }

    /// After a word, only a lexeme that may touch any can start with a word character.
    fn part_words(&mut self) {
        let lexicon = &mut self.lexicon;
        let is_free = |&id: &_| lexicon.text(id).is_none_or(|it| it.spacing == Spacing::Free);
        let free: Starts = lexicon.ids().filter(is_free).map(|id| lexicon[id].starts).collect();
        for id in lexicon.ids() {
            if lexicon.text(id).is_some() && lexicon.lexer(id).is_all_word() {
                lexicon[id].follow = lexicon[id].follow & (free | !WORD_SLOTS);
            }
        }
    }

    /// How the text from each node may start, and how the text after each rule may.
    fn firsts_and_follows(&self) -> Result<(Vec<Starts>, Vec<Starts>)> {
        let network = &self.network;
        let follow = |rule: RuleId| network.nodes.len() + rule.0 as usize;
        let mut sets = vec![Starts::NONE; network.nodes.len() + network.entries.len()];
        let starts = |terminal| self.lexicon[network.lexeme(terminal)].starts;
        // Each pair says that its second set includes its first.
        let mut flows = Vec::new();
        for (id, node) in network.nodes.iter().enumerate() {
            match *node {
                Node::Return => {}
                Node::Fork(ref branches) => {
                    flows.extend(branches.iter().map(|branch| (branch.index(), id)))
                }
                Node::Take(terminal, _) => {
                    let ignored = network.scopes[network.terminal(terminal).scope].iter().copied();
                    meter::charge(ignored.len() / 2)?;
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
        meter::spend(8 * flows.len());
        flows.sort_unstable();
        let mut pending: Vec<_> =
            (0..sets.len()).rev().filter(|&id| sets[id] != Starts::NONE).collect();
        while let Some(from) = pending.pop() {
            for &(_, to) in crate::table::run_of(&flows, from, |flow| flow.0) {
                meter::charge(2)?;
                let joined = sets[to] | sets[from];
                if std::mem::replace(&mut sets[to], joined) != joined {
                    pending.push(to);
                }
            }
        }
        let follows = sets.split_off(network.nodes.len());
        Ok((sets, follows))
    }

    fn find_reaches(&mut self, scope: usize) -> Result<()> {
        meter::charge(self.network.terminals.len() / 4)?;
        let ignored = self.network.scopes[scope].clone();
        let terminals = self.network.terminals.iter().filter(|terminal| terminal.scope == scope);
        let follow: Starts =
            terminals.map(|terminal| self.lexicon[terminal.lexeme].starts).collect();
        let mut sets = Vec::new();
        for &terminal in &ignored {
            let lexeme = self.network.lexeme(terminal);
            self.lexicon[lexeme].follow |= follow;
            sets.push((self.lexicon[lexeme].starts, self.lexicon.followers(lexeme)?.0));
        }
        for (terminal, &(_, mut reach)) in ignored.iter().zip(&sets) {
            let mut known = Starts::NONE;
            while std::mem::replace(&mut known, reach) != reach {
                meter::charge(sets.len() / 4)?;
                reach |=
                    sets.iter().filter(|next| next.0.meets(known)).map(|next| next.1).collect();
            }
            self.network.terminals[terminal.index()].reach = Some(reach);
        }
        Ok(())
    }
}
