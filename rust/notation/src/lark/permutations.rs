//! Reads a parametric rule that only counts its items as [`Members`], with no rule for each value.
//!
//! Such a rule is a *loop*: each way through it is a *step*, which ends by calling the rule with one
//! counter raised, or an *exit*, which does not call it. Counters only grow, so a condition on them
//! can be a bound on how often each item comes. At a value where some condition is no such bound,
//! the rule is written out for one step, and its next values are tried in turn.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::{Count, Expr, Fault, Grammar, Members, RuleId};
use tokensieve_limits::{deep, meter};

use super::definitions::{DefinitionId, Definitions};
use super::nullable::Nullable;
use super::parameters::{Condition, Field, Update};
use super::rules::{Instance, Lowering};
use super::tree::{Kind, NodeId};
use crate::builder::Part;
use crate::cursor::charge;

const MAX_WAYS: usize = 4096;
/// The parser lists each time that a member may still come.
const MAX_TIMES: u64 = 4096;
const NO_BOUND: u64 = u64::MAX;

/// What is known of the parametric rules of a grammar.
pub(super) struct Loops<'a> {
    /// The rules that are not to be read as loops.
    written_out: FxHashSet<DefinitionId>,
    found: FxHashMap<DefinitionId, Option<Rc<Loop<'a>>>>,
    /// By its loop, its counter and the runs of nodes that it is a choice of, the rule of each member.
    members: FxHashMap<(DefinitionId, usize, Vec<Vec<NodeId>>), RuleId>,
}

impl Loops<'_> {
    pub fn except(written_out: FxHashSet<DefinitionId>) -> Self {
        Self { written_out, found: FxHashMap::default(), members: FxHashMap::default() }
    }

    /// All the rules to write out, if some loop of `grammar` has a member that may be empty.
    pub fn with_empty_items(
        &self,
        grammar: &Grammar,
    ) -> Result<Option<FxHashSet<DefinitionId>>, Fault> {
        if self.members.is_empty() {
            return Ok(None);
        }
        let (nullable, mut all) = (Nullable::of(grammar)?, self.written_out.clone());
        let empty = self.members.iter().filter(|member| nullable.has(&Expr::Rule(*member.1)));
        all.extend(empty.map(|member| member.0.0));
        Ok((all.len() > self.written_out.len()).then_some(all))
    }
}

/// One way through a rule.
#[derive(Clone, Default)]
struct Way<'a> {
    conditions: Vec<&'a Condition>,
    /// What it reads, none of which depends on the parameter.
    items: Vec<NodeId>,
    /// What it then passes to the rule, if it is a step.
    update: Option<Update>,
}

struct Loop<'a> {
    /// They share no bits. One with none belongs to the steps that count nothing.
    counters: Vec<Field>,
    /// By counter.
    steps: Vec<Vec<Way<'a>>>,
    exits: Vec<Way<'a>>,
    /// The other rules that it runs through.
    inlined: Vec<DefinitionId>,
}

/// By how much each counter has grown, at least and at most. Last comes their sum.
type Bounds = Vec<(u64, u64)>;

/// Finds the ways through the rule `head`, or none if it is no loop.
struct Walk<'a> {
    definitions: &'a Definitions,
    head: DefinitionId,
    open: Vec<DefinitionId>,
    inlined: Vec<DefinitionId>,
}

impl<'a> Walk<'a> {
    fn rule(&mut self, id: DefinitionId) -> Option<Vec<Way<'a>>> {
        let definition = &self.definitions.all[id];
        meter::charge(self.open.len()).ok()?;
        let is_plain = id == self.head || definition.attributes == Default::default();
        if self.open.contains(&id)
            || !is_plain
            || !definition.is_parametric
            || !definition.parameters.is_empty()
        {
            return None;
        }
        self.open.push(id);
        self.inlined.push(id);
        self.choice(definition.roots()).inspect(|_| _ = self.open.pop())
    }

    fn choice(&mut self, options: impl Iterator<Item = NodeId>) -> Option<Vec<Way<'a>>> {
        let ways = options.map(|id| self.node(id)).collect::<Option<Vec<_>>>()?.concat();
        (ways.len() <= MAX_WAYS).then_some(ways)
    }

    fn node(&mut self, id: NodeId) -> Option<Vec<Way<'a>>> {
        meter::charge(16).ok()?;
        let whole = vec![Way { items: vec![id], ..Way::default() }];
        let is_constant = |ways: &[Way<'_>]| {
            ways.iter().all(|way| way.conditions.is_empty() && way.update.is_none())
        };
        let definitions = self.definitions;
        let ways = deep(|| match &definitions.nodes[id].kind {
            Kind::Name { update: None | Some(Update::Constant(_)), .. } => Some(Vec::new()),
            &Kind::Name { ref name, update, .. } => match *definitions.names.get(&name.text)? {
                rule if rule == self.head => Some(vec![Way { update, ..Way::default() }]),
                rule if update == Some(Update::Or(0)) => {
                    self.rule(rule).filter(|ways| !is_constant(ways))
                }
                _ => None,
            },
            Kind::Conditional(item, condition) => {
                let mut ways = self.node(*item)?;
                ways.iter_mut().for_each(|way| way.conditions.push(condition));
                Some(ways)
            }
            Kind::Choice(options) => self.choice(options.iter().copied()),
            Kind::Sequence(items) => items
                .iter()
                .try_fold(vec![Way::default()], |heads, &item| joined(&heads, &self.node(item)?)),
            &Kind::Repeat { item, min, max } => match self.node(item)? {
                ways if is_constant(&ways) => Some(ways),
                ways if (min, max) == (0, Some(1)) => Some([ways, vec![Way::default()]].concat()),
                _ => None,
            },
            _ => Some(Vec::new()),
        })?;
        Some(if is_constant(&ways) { whole } else { ways })
    }
}

/// Each of `heads` and then each of `tails`. Nothing may follow a call of the rule.
fn joined<'a>(heads: &[Way<'a>], tails: &[Way<'a>]) -> Option<Vec<Way<'a>>> {
    let mut ways = Vec::new();
    for (head, tail) in heads.iter().flat_map(|head| tails.iter().map(move |tail| (head, tail))) {
        let conditions = [&head.conditions[..], &tail.conditions].concat();
        let items = [&head.items[..], &tail.items].concat();
        meter::charge(8 + conditions.len() + items.len()).ok()?;
        if head.update.is_some() || ways.len() == MAX_WAYS {
            return None;
        }
        ways.push(Way { conditions, items, update: tail.update });
    }
    Some(ways)
}

impl<'a> Loop<'a> {
    fn of(definitions: &'a Definitions, head: DefinitionId) -> Option<Self> {
        let mut walk = Walk { definitions, head, open: Vec::new(), inlined: Vec::new() };
        let (mut counters, mut steps, mut exits) = (Vec::<Field>::new(), Vec::new(), Vec::new());
        for way in walk.rule(head)? {
            let counter = match way.update {
                None => {
                    exits.push(way);
                    continue;
                }
                Some(Update::Or(bit)) if bit.count_ones() <= 1 => Field(bit),
                Some(Update::Increment(field)) => field,
                Some(_) => return None,
            };
            let at = counters.iter().position(|&known| known == counter).unwrap_or(counters.len());
            if at == counters.len() {
                counters.iter().all(|known| known.0 & counter.0 == 0).then_some(())?;
                counters.push(counter);
                steps.push(Vec::new());
            }
            steps[at].push(way);
        }
        (!steps.is_empty()).then_some(Self { counters, steps, exits, inlined: walk.inlined })
    }

    /// How much the counter at `at` can still grow from `value`.
    fn room(&self, at: usize, value: u64) -> u64 {
        let counter = self.counters[at];
        if counter.0 == 0 { 0 } else { counter.most() - counter.of(value) }
    }

    fn free(&self) -> Bounds {
        meter::spend(4 + self.counters.len() / 4);
        vec![(0, NO_BOUND); self.counters.len() + 1]
    }

    /// The bounds within which all of `conditions` hold, on the way from `value`. The outer option
    /// is whether there are such bounds, and the inner whether they leave anything.
    fn all(
        &self,
        conditions: impl IntoIterator<Item = &'a Condition>,
        is_true: bool,
        value: u64,
    ) -> Option<Option<Bounds>> {
        let (mut met, mut is_known) = (self.free(), true);
        for condition in conditions {
            let Some(bounds) = deep(|| self.bounds(condition, is_true, value)) else {
                is_known = false;
                continue;
            };
            let Some(bounds) = bounds else { return Some(None) };
            met.iter_mut().zip(bounds).for_each(|(a, b)| *a = (a.0.max(b.0), a.1.min(b.1)));
        }
        match met.iter().all(|(least, most)| least <= most) {
            true => is_known.then_some(Some(met)),
            false => Some(None),
        }
    }

    /// Like [`Self::all`], for the values at which one condition `is_true`, or is false.
    fn bounds(
        &self,
        condition: &'a Condition,
        is_true: bool,
        value: u64,
    ) -> Option<Option<Bounds>> {
        let (field, range, counts_ones) = match condition {
            Condition::Not(inner) => return self.bounds(inner, !is_true, value),
            Condition::All(parts) if is_true => return self.all(parts, true, value),
            Condition::All(parts) => {
                let each: Vec<_> =
                    parts.iter().map(|part| self.all([part], false, value)).collect();
                let possible: Vec<_> = each.into_iter().filter(|it| *it != Some(None)).collect();
                return match &possible[..] {
                    [] => Some(None),
                    [only] => only.clone(),
                    _ => Some(Some(self.free()))
                        .filter(|free| possible.contains(&Some(free.clone()))),
                };
            }
            Condition::Value(field, range) => (*field, range, false),
            Condition::Ones(field, range) => (*field, range, true),
        };
        let (sum, mut bounds) = (self.counters.len(), self.free());
        let open = || (0..sum).filter(|&at| self.room(at, value) > 0);
        let inside: Vec<_> = open().filter(|&at| self.counters[at].0 & field.0 != 0).collect();
        let bits = inside.iter().fold(0, |bits, &at| bits | self.counters[at].0);
        let are_flags = bits.count_ones() as usize == inside.len();
        if bits & !field.0 != 0 || (counts_ones && !are_flags) {
            return None;
        }
        let number = |value: u64| {
            if counts_ones { (value & field.0).count_ones().into() } else { field.of(value) }
        };
        let (first, last) = (number(value), number(value | bits));
        let (mut least, mut most) = (first.max(*range.start()), last.min(*range.end()));
        if least > most || (least, most) == (first, last) {
            return Some(((least <= most) == is_true).then_some(bounds));
        }
        match (is_true, least == first, most == last) {
            (true, ..) => {}
            (false, true, _) => (least, most) = (most + 1, last),
            (false, _, true) => (least, most) = (first, least - 1),
            (false, false, false) => return None,
        }
        let growth = (least - first, if most == last { NO_BOUND } else { most - first });
        match inside[..] {
            [only] if self.counters[only] == field => bounds[only] = growth,
            _ if least == last => inside.iter().for_each(|&at| bounds[at].0 = self.room(at, value)),
            _ if counts_ones && inside.len() == open().count() => bounds[sum] = growth,
            _ if most == first => inside.iter().for_each(|&at| bounds[at].1 = 0),
            _ => return None,
        }
        Some(Some(bounds))
    }

    /// From `value`: the steps that may be taken by each counter, and how often at most.
    /// Last comes the most in all, with no steps.
    fn limits(&self, value: u64) -> Option<Vec<(Vec<&Way<'a>>, u64)>> {
        let (sum, mut limits, mut most_in_all) = (self.counters.len(), Vec::new(), None);
        for (at, steps) in self.steps.iter().enumerate() {
            let (mut ways, mut most) = (Vec::new(), None);
            for way in steps {
                let Some(mut bounds) = self.all(way.conditions.iter().copied(), true, value)?
                else {
                    continue;
                };
                // The condition is tested before the step, so the step may pass its bound by one.
                for (at, known) in [(at, &mut most), (sum, &mut most_in_all)] {
                    let bound = std::mem::replace(&mut bounds[at].1, NO_BOUND).saturating_add(1);
                    (*known.get_or_insert(bound) == bound).then_some(())?;
                }
                (bounds == self.free()).then_some(())?;
                ways.push(way);
            }
            limits.push((ways, most.unwrap_or(0)));
        }
        limits.push((Vec::new(), most_in_all.unwrap_or(0)));
        Some(limits)
    }

    /// How often the steps of each counter come before `exit`, and last in all.
    fn counts(&self, exit: &Way<'a>, limits: &[u64], value: u64) -> Option<Option<Vec<Count>>> {
        let Some(bounds) = self.all(exit.conditions.iter().copied(), true, value)? else {
            return Some(None);
        };
        let each =
            bounds.iter().zip(limits).map(|(&(least, most), &limit)| (least, most.min(limit)));
        let (mut each, sum): (Vec<_>, _) = (each.collect(), self.counters.len());
        let (least, most) = each[..sum].iter().fold((0u64, 0u64), |sum, each| {
            (sum.0.saturating_add(each.0), sum.1.saturating_add(each.1))
        });
        if each.iter().any(|each| each.0 > each.1) || least > each[sum].1 || most < each[sum].0 {
            return Some(None);
        }
        // The sum counts bits, which are as many as the steps only if each step sets one.
        if each[sum] != (0, NO_BOUND)
            && most > 0
            && (0..sum).any(|at| each[at].1 > self.room(at, value))
        {
            return None;
        }
        if each[sum].1 >= most {
            each[sum].1 = NO_BOUND;
        }
        let times = |each: &(u64, u64)| if each.1 == NO_BOUND { each.0 } else { each.1 };
        if sum > 1 && each[..sum].iter().map(times).fold(0, u64::saturating_add) > MAX_TIMES {
            return None;
        }
        let count = |(least, most): (u64, u64)| {
            let most = if most == NO_BOUND { None } else { Some(most.try_into().ok()?) };
            Some((least.try_into().ok()?, most))
        };
        each.into_iter().map(count).collect::<Option<_>>().map(Some)
    }
}

impl Lowering<'_> {
    /// The body of `instance`, if from its value on it is a loop whose conditions are bounds.
    pub fn as_members(&mut self, instance: &Instance) -> Result<Option<Part>, Fault> {
        let (id, _, Some(value)) = *instance else { return Ok(None) };
        let definitions = self.definitions;
        if self.loops.written_out.contains(&id) {
            return Ok(None);
        }
        let found =
            self.loops.found.entry(id).or_insert_with(|| Loop::of(definitions, id).map(Rc::new));
        charge(0)?;
        let Some(found) = found.clone() else { return Ok(None) };
        let Some(steps) = found.limits(value) else { return Ok(None) };
        let limits: Vec<_> = steps.iter().map(|step| step.1).collect();
        let counts = found.exits.iter().map(|exit| found.counts(exit, &limits, value));
        let Some(counts) = counts.collect::<Option<Vec<_>>>() else { return Ok(None) };
        self.inlined.extend(&found.inlined);
        let mut options = Vec::new();
        for (exit, counts) in found.exits.iter().zip(counts) {
            let Some([counts @ .., total]) = counts.as_deref() else { continue };
            let mut each = Vec::new();
            for (at, &count) in counts.iter().enumerate().filter(|(_, count)| count.1 != Some(0)) {
                each.push((self.member(at, &steps[at].0, instance)?, count));
            }
            let members = self.members(Members { each, total: *total });
            let parts = vec![members.into(), self.sequence(&exit.items, instance)?];
            options.push(self.builder.sequence(parts)?);
        }
        self.builder.choice(options).map(Some)
    }

    fn member(
        &mut self,
        counter: usize,
        ways: &[&Way<'_>],
        owner: &Instance,
    ) -> Result<RuleId, Fault> {
        let key: Vec<_> = ways.iter().map(|way| way.items.clone()).collect();
        charge(16 + key.iter().map(Vec::len).sum::<usize>())?;
        let key = (owner.0, counter, key);
        if let Some(&known) = self.loops.members.get(&key) {
            return Ok(known);
        }
        let options =
            key.2.iter().map(|items| self.sequence(items, owner)).collect::<Result<_, _>>()?;
        let body = self.builder.choice(options)?;
        let rule = self.builder.helper(body.expr);
        self.loops.members.insert(key, rule);
        Ok(rule)
    }

    fn members(&mut self, members: Members) -> Expr {
        match (&members.each[..], members.total) {
            ([], _) => Expr::Sequence(Vec::new()),
            (&[(rule, (min, max))], (least, most)) => {
                Expr::Rule(rule).repeat(min.max(least), max.into_iter().chain(most).min())
            }
            _ => {
                let rule = self.builder.helper(members.body());
                self.builder.grammar.rules[rule.0 as usize].members = Some(members);
                Expr::Rule(rule)
            }
        }
    }
}
