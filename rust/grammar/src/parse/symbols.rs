//! The symbols of the parser's stacks, made when first needed.
//!
//! A symbol stands for the text that some unfinished rules still need. Taking a terminal replaces
//! it by a few others. Rules are recognised from their left corner upward, so left
//! recursion is a loop on one symbol. A symbol that needs nothing more is never pushed, so right
//! recursion takes no room either.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tokensieve_cfg::RuleId;

use super::Parser;
use super::first::First;
use super::members::Remainder;
use crate::Result;
use crate::compile::{NodeId, TerminalId};
use crate::lex::Starts;
use crate::table::{Id, Table, distinct, ids, run_of};

/// The items of a rule are searched one by one if there are no more than this.
const FEW_ITEMS: usize = 32;

ids! {
    SymbolId,
    GoalId,
}

/// The symbols that replace one, the top first.
pub(crate) type Push = SmallVec<[SymbolId; 4]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    /// The rest of a rule, from any of these items, or nothing if it `ends`.
    Rest { items: Arc<[NodeId]>, ends: bool },
    /// The rest of a goal whose left corner has been read. Each branch is the rest of a rule that
    /// then becomes the corner, or with no rule, the rest of the goal itself.
    Corner { goal: GoalId, branches: Arc<[(Option<RuleId>, SymbolId)]>, ends: bool },
    /// A symbol after ignored text: it must go on with a terminal that the text may stand before.
    Skipping { symbol: SymbolId, scope: usize, reach: Starts },
    /// The rest of a list of members.
    Members(Remainder),
}

pub(crate) struct Facts {
    pub first: First,
    pub starts: Starts,
    pub is_nullable: bool,
    /// For the rest of a rule: what its calls seek, and what then remains.
    pub goal: Option<GoalId>,
    after_goal: Option<Option<SymbolId>>,
    /// For the rest of a rule with many items: its terminals in order, each with the node after it.
    takes: Option<Box<[(TerminalId, NodeId)]>>,
}

/// Every way to start one of some calls, each given as the rule and the node after it.
pub(crate) struct Goal {
    /// A terminal, the rule that starts with it, and the node after it; in order.
    takes: Box<[(TerminalId, RuleId, NodeId)]>,
    /// A rule, the rule that starts with it unless that is the goal, and the node after it.
    pub calls: Arc<[(RuleId, Option<RuleId>, NodeId)]>,
    first: First,
}

#[derive(Default)]
pub(crate) struct Symbols {
    pub table: Table<SymbolId, Symbol, Facts>,
    pub goals: Table<GoalId, Vec<(RuleId, NodeId)>, Goal>,
    rests: FxHashMap<SmallVec<[NodeId; 4]>, Option<SymbolId>>,
    corners: FxHashMap<(GoalId, RuleId), Option<SymbolId>>,
    moves: FxHashMap<(SymbolId, TerminalId), Arc<[Push]>>,
}

impl Parser {
    /// The symbol for the rest of a rule from any of `nodes`, unless that is only the empty text.
    pub fn rest(&mut self, nodes: SmallVec<[NodeId; 4]>) -> Result<Option<SymbolId>> {
        tokensieve_limits::meter::charge(4 + nodes.len())?;
        if let Some(&known) = self.symbols.rests.get(&nodes) {
            return Ok(known);
        }
        if let [node] = nodes[..]
            && let Some(&(list, first)) = self.network.after_first.get(&node)
        {
            return self.after_first(list, first);
        }
        let ends = nodes.iter().any(|&node| self.network.ends(node));
        let items: Arc<[_]> = self.network.items(nodes.iter().copied()).into();
        self.charge_stored(items.len())?;
        let symbol = Symbol::Rest { items: items.clone(), ends };
        let mut found = self.symbols.table.find(&symbol);
        if found.is_none() {
            let mut calls = distinct(self.network.calls(&items).collect());
            // A lone callee is sought for its own sake, so that all its callers share its symbols.
            if let Some(&(rule, _)) =
                calls.first().filter(|first| calls.iter().all(|c| c.0 == first.0))
            {
                calls = vec![(rule, NodeId::RETURN)];
            }
            let goal = (!calls.is_empty()).then(|| self.goal(calls)).transpose()?;
            let own = self.network.takes(&items).map(|take| take.0).collect();
            let called = goal.iter().map(|&goal| self.symbols.goals[goal].first.clone()).collect();
            found = self.add_symbol(symbol, (own, called), ends, goal)?;
        }
        self.symbols.rests.insert(nodes, found);
        Ok(found)
    }

    fn goal(&mut self, sought: Vec<(RuleId, NodeId)>) -> Result<GoalId> {
        if let Some(known) = self.symbols.goals.find(&sought) {
            return Ok(known);
        }
        let items = self.network.predictions(sought.iter().map(|call| call.0));
        self.charge_stored(3 * items.len())?;
        let mut calls: Vec<_> = sought.iter().map(|&(rule, next)| (rule, None, next)).collect();
        let mut takes = Vec::new();
        for item in items.chunks(1) {
            let owner = self.network.owners[item[0].index()];
            takes.extend(self.network.takes(item).map(|(terminal, next)| (terminal, owner, next)));
            calls.extend(self.network.calls(item).map(|(rule, next)| (rule, Some(owner), next)));
        }
        let first = self.first(takes.iter().map(|take| take.0).collect(), Vec::new())?;
        let goal = Goal { takes: distinct(takes).into(), calls: distinct(calls).into(), first };
        Ok(self.symbols.goals.add(sought, goal))
    }

    /// The symbol for the rest of `goal` once `rule` has been read at its start.
    pub fn corner(&mut self, goal: GoalId, rule: RuleId) -> Result<Option<SymbolId>> {
        if let Some(&known) = self.symbols.corners.get(&(goal, rule)) {
            return Ok(known);
        }
        let calls = self.symbols.goals[goal].calls.clone();
        let (mut finished, mut pending) = (FxHashSet::from_iter([rule]), vec![rule]);
        let (mut nexts, mut ends) = (Vec::new(), false);
        while let Some(rule) = pending.pop() {
            for &(_, owner, next) in run_of(&calls, rule, |call| call.0) {
                nexts.push((owner, next));
                match owner {
                    _ if !self.network.ends(next) => {}
                    None => ends = true,
                    Some(owner) => pending.extend(finished.insert(owner).then_some(owner)),
                }
            }
        }
        self.charge_stored(2 * nexts.len())?;
        let (mut branches, mut first) = (Vec::new(), Vec::new());
        let nexts = distinct(nexts);
        let is_shared = |next| !self.network.after_first.contains_key(&next);
        for run in Vec::from_iter(nexts.chunk_by(|a, b| a.0 == b.0 && is_shared(a.1))) {
            if let Some(rest) = self.rest(run.iter().map(|next| next.1).collect())? {
                branches.push((run[0].0, rest));
                first.push(self.symbols.table[rest].first.clone());
            }
        }
        let found = match branches[..] {
            [(None, own)] => Some(own),
            _ => self.add_symbol(
                Symbol::Corner { goal, branches: branches.into(), ends },
                (Vec::new(), first),
                ends,
                None,
            )?,
        };
        self.symbols.corners.insert((goal, rule), found);
        Ok(found)
    }

    fn skipping(
        &mut self,
        mut symbol: SymbolId,
        scope: usize,
        reach: Starts,
    ) -> Result<Option<SymbolId>> {
        if let Symbol::Skipping { symbol: inner, .. } = self.symbols.table.key(symbol) {
            symbol = *inner;
        }
        tokensieve_limits::meter::charge(self.symbols.table[symbol].first.count())?;
        let first = self.symbols.table[symbol].first.iter();
        let first = first.filter(|&terminal| self.may_follow(terminal, scope, reach)).collect();
        let skipping = Symbol::Skipping { symbol, scope, reach };
        self.add_symbol(skipping, (first, Vec::new()), false, None)
    }

    /// With no first terminal, of its `own` or of `others`, there is no symbol.
    pub(super) fn add_symbol(
        &mut self,
        symbol: Symbol,
        (own, others): (Vec<TerminalId>, Vec<First>),
        is_nullable: bool,
        goal: Option<GoalId>,
    ) -> Result<Option<SymbolId>> {
        if let Some(known) = self.symbols.table.find(&symbol) {
            return Ok(Some(known));
        }
        let first = self.first(own, others)?;
        if first.count() == 0 {
            return Ok(None);
        }
        let takes = match &symbol {
            Symbol::Rest { items, .. } if items.len() > FEW_ITEMS => {
                Some(distinct(self.network.takes(items).collect()).into())
            }
            _ => None,
        };
        let facts =
            Facts { starts: first.starts(), first, is_nullable, goal, after_goal: None, takes };
        Ok(Some(self.symbols.table.add(symbol, facts)))
    }

    /// The ways to replace `symbol` on taking `terminal`, which is one of its first.
    pub fn moves(&mut self, symbol: SymbolId, terminal: TerminalId) -> Result<Arc<[Push]>> {
        if let Some(known) = self.symbols.moves.get(&(symbol, terminal)) {
            return Ok(known.clone());
        }
        let (mut pushes, taken) = (Vec::new(), self.network.terminal(terminal));
        match (self.symbols.table.key(symbol).clone(), taken.reach) {
            (_, Some(reach)) => {
                pushes.extend(
                    self.skipping(symbol, taken.scope, reach)?.map(|top| Push::from_elem(top, 1)),
                );
            }
            (Symbol::Skipping { symbol, .. }, _) => pushes = self.moves(symbol, terminal)?.to_vec(),
            (Symbol::Members(rest), _) => pushes = self.moves_of_members(&rest, terminal)?,
            (Symbol::Rest { items, .. }, _) => {
                pushes = self.moves_of_rest(symbol, &items, terminal)?
            }
            (Symbol::Corner { goal, branches, .. }, _) => {
                self.charge_stored(branches.len())?;
                for &(owner, rest) in branches.iter() {
                    if self.symbols.table[rest].first.contains(terminal) {
                        let under =
                            owner.map(|owner| self.corner(goal, owner)).transpose()?.flatten();
                        let above = self.moves(rest, terminal)?;
                        pushes.extend(
                            above.iter().map(|push| push.iter().copied().chain(under).collect()),
                        );
                    }
                }
            }
        }
        self.charge_stored(8 * (1 + pushes.len()))?;
        let pushes: Arc<[_]> = distinct(pushes).into();
        self.symbols.moves.insert((symbol, terminal), pushes.clone());
        Ok(pushes)
    }

    fn moves_of_rest(
        &mut self,
        symbol: SymbolId,
        items: &[NodeId],
        terminal: TerminalId,
    ) -> Result<Vec<Push>> {
        let own = match self.symbols.table[symbol].takes.as_deref() {
            Some(takes) => {
                run_of(takes, terminal, |take| take.0).iter().map(|take| take.1).collect()
            }
            None => self
                .network
                .takes(items)
                .filter(|take| take.0 == terminal)
                .map(|take| take.1)
                .collect(),
        };
        let (own, mut pushes): (SmallVec<_>, _) = (own, Vec::new());
        if !own.is_empty() {
            pushes.push(self.rest(own)?.into_iter().collect());
        }
        let Some(goal) = self.symbols.table[symbol].goal else { return Ok(pushes) };
        let takes = run_of(&self.symbols.goals[goal].takes, terminal, |take| take.0).to_vec();
        for run in takes.chunk_by(|a, b| a.1 == b.1) {
            let top = self.rest(run.iter().map(|take| take.2).collect())?;
            let parts = [top, self.corner(goal, run[0].1)?, self.after_goal(symbol, goal, items)?];
            pushes.push(parts.into_iter().flatten().collect());
        }
        Ok(pushes)
    }

    /// What remains of a rule once its goal is met. A goal of several callees leaves nothing.
    fn after_goal(
        &mut self,
        symbol: SymbolId,
        goal: GoalId,
        items: &[NodeId],
    ) -> Result<Option<SymbolId>> {
        if let Some(known) = self.symbols.table[symbol].after_goal {
            return Ok(known);
        }
        let after = match self.symbols.goals.key(goal).len() {
            1 => self.rest(self.network.calls(items).map(|call| call.1).collect())?,
            _ => None,
        };
        self.symbols.table[symbol].after_goal = Some(after);
        Ok(after)
    }
}
