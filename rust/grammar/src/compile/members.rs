//! Lays out a list whose members come at most once, perhaps in any order.
//!
//! The parser follows such a list [by itself](crate::parse), from the node after its first member.
//! The network only has to tell the truth to whoever prices, draws or looks ahead in it. So each of
//! its paths is a valid list, the cheapest is among them, and a loop that no path enters shows that
//! any member may follow any other.

use smallvec::{SmallVec, smallvec};
use tokensieve_cfg::{Expr, RuleId};

use super::build::Builder;
use super::draft::Draft;
use super::network::{Node, NodeId};
use crate::blueprint::{Members, Presence};
use crate::{Blueprint, Error};

type Picks = Vec<Vec<RuleId>>;

impl Draft<'_> {
    pub(super) fn members(&mut self, list: &Members<Blueprint>) -> Result<Expr, Error> {
        let mut rule = |part| {
            let body = tokensieve_limits::deep(|| self.part(part))?;
            Ok::<_, Error>(self.add_rule(body))
        };
        let parts = list.parts.iter().map(|(part, presence)| Ok((rule(part)?, *presence)));
        let parts = parts.collect::<Result<_, Error>>()?;
        let separator = list.separator.as_ref().map(rule).transpose()?;
        let Members { is_ordered, room, needed, .. } = *list;
        Ok(self.list(Members { parts, separator, is_ordered, room, needed }))
    }

    /// The rule of a list. Its body only says which rules it calls.
    pub(super) fn list(&mut self, list: Members<RuleId>) -> Expr {
        let called = list.parts.iter().map(|part| part.0).chain(list.separator);
        let whole = self.add_rule(Expr::Choice(called.map(Expr::Rule).collect()));
        self.rules[whole.0 as usize].is_bare = false;
        self.lists.insert(whole, list);
        Expr::Rule(whole)
    }
}

impl Builder {
    /// Returns the first node of `owner`, which is `list`.
    pub(super) fn emit_members(&mut self, list: &Members<RuleId>, owner: RuleId) -> NodeId {
        let later = |this: &mut Self, part, next, owner| {
            let call = this.push(Node::Call(part, next), owner);
            list.separator.map_or(call, |rule| this.push(Node::Call(rule, call), owner))
        };
        let mut tails = vec![NodeId::RETURN];
        for &(part, presence) in list.parts.iter().skip(1).rev() {
            let next = tails[tails.len() - 1];
            tails.push(match presence {
                Presence::Required => later(self, part, next, owner),
                _ if list.room.is_some() => next,
                _ => {
                    let taken = later(self, part, next, owner);
                    self.push(Node::Fork(smallvec![taken, next]), owner)
                }
            });
        }

        // After a first member come the required ones that it passed over, and then its tail.
        let picks = (list.needed > 0).then(|| {
            [
                self.picks(list.parts.iter(), list.needed),
                self.picks(list.parts.iter().rev(), list.needed),
            ]
        });
        let (mut firsts, mut passed) = (SmallVec::new(), None);
        for (at, (&(part, presence), &tail)) in
            list.parts.iter().zip(tails.iter().rev()).enumerate()
        {
            let is_copy = at > 0 && list.parts[at - 1].0 == part;
            if !is_copy && (presence == Presence::Required || list.room != Some(0)) {
                let node = match &picks {
                    Some(picks) => self.around(picks, at, list, owner),
                    None => passed.map_or(Node::Fork(smallvec![tail]), |it| Node::Call(it, tail)),
                };
                let after = self.push(node, owner);
                self.network.after_first.insert(after, (owner, at));
                firsts.push(self.push(Node::Call(part, after), owner));
            }
            if presence == Presence::Required && list.is_ordered {
                break;
            } else if presence == Presence::Required && at + 1 < list.parts.len() {
                let rule = RuleId(self.network.entries.len() as u32);
                let rest = passed.map(|it| self.push(Node::Call(it, NodeId::RETURN), rule));
                let entry = later(self, part, rest.unwrap_or(NodeId::RETURN), rule);
                self.network.entries.push(entry);
                passed = Some(rule);
            }
        }

        let again = self.push(Node::dead(), owner);
        let calls = list.parts.iter().map(|part| self.push(Node::Call(part.0, again), owner));
        let any = Node::Fork(calls.collect());
        let any = self.push(any, owner);
        let round = list.separator.map_or(any, |rule| self.push(Node::Call(rule, any), owner));
        self.network.nodes[again.0 as usize] = Node::Fork(smallvec![round, NodeId::RETURN]);

        self.network.lists.insert(owner, list.clone().into());
        self.push(Node::Fork(firsts), owner)
    }

    /// By a number of the first `parts`, and by a count up to `most`: a rule that reads those that
    /// are required, and that many of the others.
    fn picks<'p>(
        &mut self,
        parts: impl Iterator<Item = &'p (RuleId, Presence)>,
        most: u32,
    ) -> Picks {
        let mut all = Picks::new();
        for part in [None].into_iter().chain(parts.map(Some)) {
            let first = self.network.entries.len() as u32;
            for count in 0..=most as usize {
                let rule = RuleId(first + count as u32);
                let mut ways = SmallVec::new();
                match part.zip(all.last()) {
                    None => ways.extend((count == 0).then_some(NodeId::RETURN)),
                    Some((&(member, presence), fewer)) => {
                        let is_extra = presence != Presence::Required;
                        if let Some(count) = count.checked_sub(is_extra.into()) {
                            let rest = self.push(Node::Call(fewer[count], NodeId::RETURN), rule);
                            ways.push(self.push(Node::Call(member, rest), rule));
                        }
                        ways.extend(
                            is_extra
                                .then(|| self.push(Node::Call(fewer[count], NodeId::RETURN), rule)),
                        );
                    }
                }
                let entry = self.push(Node::Fork(ways), rule);
                self.network.entries.push(entry);
            }
            all.push((first..=first + most).map(RuleId).collect());
        }
        all
    }

    /// The least that `list` needs after the member `first`, from those before it and those after.
    fn around(
        &mut self,
        picks: &[Picks; 2],
        first: usize,
        list: &Members<RuleId>,
        owner: RuleId,
    ) -> Node {
        let (before, after) = (&picks[0][first], &picks[1][list.parts.len() - 1 - first]);
        let needed = list.needed as usize - usize::from(list.parts[first].1 != Presence::Required);
        let ways = (0..=needed).map(|count| {
            let rest = self.push(Node::Call(after[needed - count], NodeId::RETURN), owner);
            self.push(Node::Call(before[count], rest), owner)
        });
        Node::Fork(ways.collect())
    }
}
