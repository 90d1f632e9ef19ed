//! Follows a list whose members come at most once, perhaps in any order.
//!
//! Its symbols name the members that are left. There are exponentially many, but only those that a
//! text reaches are made.

use std::sync::Arc;

use tokensieve_cfg::RuleId;
use tokensieve_limits::meter;

use super::Parser;
use super::symbols::{Push, Symbol, SymbolId};
use crate::Result;
use crate::blueprint::{Members, Presence};
use crate::compile::TerminalId;

/// The rest of a list, after some member.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Remainder {
    /// The rule that the list is.
    pub rule: RuleId,
    /// The members that may still come, in order.
    left: Arc<[u32]>,
    /// How many more there may be of those that are not required.
    room: Option<u32>,
    /// How many more there must be.
    needed: u32,
    /// Whether the separator has been read.
    is_due: bool,
}

impl Parser {
    /// The symbol for the rest of the list `rule`, after the member `first`.
    pub(super) fn after_first(&mut self, rule: RuleId, first: usize) -> Result<Option<SymbolId>> {
        let list = self.list(rule);
        let left = (0..list.parts.len() as u32).collect();
        self.after_member(
            &Remainder { rule, left, room: list.room, needed: list.needed, is_due: true },
            first as u32,
        )
    }

    pub(super) fn moves_of_members(
        &mut self,
        rest: &Remainder,
        terminal: TerminalId,
    ) -> Result<Vec<Push>> {
        let mut ways = Vec::new();
        if let Some(separator) = self.awaited_separator(rest) {
            let due = self.remainder(Remainder { is_due: true, ..rest.clone() })?;
            ways.extend(self.whole(separator)?.map(|top| (top, due)));
        } else {
            for (at, member) in self.next_members(rest)? {
                if self.symbols.table[member].first.contains(terminal) {
                    ways.push((member, self.after_member(rest, at)?));
                }
            }
        }
        let mut pushes = Vec::new();
        for (top, under) in ways {
            let above = self.moves(top, terminal)?;
            pushes.extend(above.iter().map(|push| push.iter().copied().chain(under).collect()));
        }
        Ok(pushes)
    }

    /// Ways to finish `rest`, of which one is the cheapest, given the `costs` of nodes.
    pub fn endings_of_members(&mut self, rest: &Remainder, costs: &[u64]) -> Result<Vec<Push>> {
        let (list, mut needed) = (self.list(rest.rule), Push::new());
        for &at in rest.left.iter() {
            if let (member, Presence::Required) = list.parts[at as usize] {
                let separator = list.separator.filter(|_| !(rest.is_due && needed.is_empty()));
                for rule in separator.into_iter().chain([member]) {
                    needed.extend(self.whole(rule)?);
                }
            }
        }
        if rest.needed > 0 {
            let parts = rest.left.iter().map(|&at| list.parts[at as usize]);
            let mut extras = Vec::from_iter(parts.filter(|part| part.1 != Presence::Required));
            extras.sort_by_key(|part| costs[self.network.entry(part.0).0 as usize]);
            for (member, _) in extras.into_iter().take(rest.needed as usize) {
                needed.extend(self.whole(member)?);
            }
        }
        if !needed.is_empty() {
            return Ok(vec![needed]);
        }
        Ok(self.next_members(rest)?.iter().map(|next| Push::from_elem(next.1, 1)).collect())
    }

    fn after_member(&mut self, rest: &Remainder, taken: u32) -> Result<Option<SymbolId>> {
        let list = self.list(rest.rule);
        let presence = |at: u32| list.parts[at as usize].1;
        let room = rest.room.map(|room| room - u32::from(presence(taken) != Presence::Required));
        let needed = rest.needed.saturating_sub((presence(taken) != Presence::Required).into());
        let is_left = |&at: &u32| match presence(at) {
            Presence::Optional | Presence::Repeated if room == Some(0) => false,
            Presence::Repeated => true,
            _ => at > taken || (at < taken && !list.is_ordered),
        };
        let left = rest.left.iter().copied().filter(is_left).collect();
        self.remainder(Remainder { rule: rest.rule, left, room, needed, is_due: false })
    }

    fn remainder(&mut self, rest: Remainder) -> Result<Option<SymbolId>> {
        self.charge_stored(1 + rest.left.len() / 3)?;
        let (list, mut firsts) = (self.list(rest.rule), Vec::new());
        match self.awaited_separator(&rest) {
            None => firsts.extend(self.next_members(&rest)?.into_iter().map(|next| next.1)),
            Some(separator) => {
                for &at in rest.left.iter() {
                    if self.whole(list.parts[at as usize].0)?.is_some() {
                        firsts.extend(self.whole(separator)?);
                        break;
                    }
                }
            }
        }
        let firsts =
            firsts.iter().map(|&symbol| self.symbols.table[symbol].first.clone()).collect();
        let is_required = |&at: &u32| list.parts[at as usize].1 == Presence::Required;
        let ends = !rest.is_due && rest.needed == 0 && !rest.left.iter().any(is_required);
        self.add_symbol(Symbol::Members(rest), (Vec::new(), firsts), ends, None)
    }

    /// The members that may come next, each with its symbol.
    fn next_members(&mut self, rest: &Remainder) -> Result<Vec<(u32, SymbolId)>> {
        meter::charge(rest.left.len())?;
        let (list, mut next, mut previous) = (self.list(rest.rule), Vec::new(), None);
        for &at in rest.left.iter() {
            let (member, presence) = list.parts[at as usize];
            if previous.replace(member) != Some(member) {
                next.extend(self.whole(member)?.map(|symbol| (at, symbol)));
            }
            if list.is_ordered && presence == Presence::Required {
                break;
            }
        }
        Ok(next)
    }

    fn awaited_separator(&self, rest: &Remainder) -> Option<RuleId> {
        self.network.lists[&rest.rule].separator.filter(|_| !rest.is_due)
    }

    fn list(&self, rule: RuleId) -> Arc<Members<RuleId>> {
        self.network.lists[&rule].clone()
    }

    /// The symbol for all of `rule`, if that has any text.
    fn whole(&mut self, rule: RuleId) -> Result<Option<SymbolId>> {
        self.rest([self.network.entry(rule)][..].into())
    }
}
