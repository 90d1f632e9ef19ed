//! Finds ways to finish a text: whether there is one, and a shortest one.
//!
//! A plain term answers from its own structure. Under assertions it takes a search of the
//! states, whose results are kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tokensieve_limits::deep;

use super::term::{Node, Term, Terms};
use super::{FUEL, Lazy, Life};
use crate::StateId;
use crate::alphabet::Class;
use crate::error::Error;
use crate::syntax::{self, Ast};

/// What an exact search for a shortest completion may spend before a greedy one takes over.
const SHORTEST_FUEL: usize = FUEL / 16;
const MAX_COMPLETION: usize = 1 << 24;

/// The first step of the completion chosen for a state. It never changes once chosen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    class: Class,
    next: StateId,
    distance: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Any way to a state known to be live.
    Live,
    /// Any way to a state whose distance is known.
    Finish,
    /// The shortest such way, counting that distance.
    Shortest,
}

/// How a search reached a state.
#[derive(Clone, Copy)]
struct Arrival {
    depth: u64,
    by: Option<(StateId, Class)>,
}

/// Steps from the last to the first, each a state, a class and the next state.
type Path = Vec<(StateId, Class, StateId)>;

impl Lazy {
    /// The length in characters of [`Lazy::shortest`], without building it.
    pub fn distance(&mut self, s: StateId) -> Result<u64, Error> {
        if self.known_distance(s).is_none() {
            self.terms.refuel(SHORTEST_FUEL);
            let path = self.search(s, Goal::Shortest).or_else(|_| {
                self.terms.refuel(FUEL);
                self.search(s, Goal::Finish)
            })?;
            for (state, class, next) in path.into_iter().flatten() {
                let distance = self.known_distance(next).map_or(u64::MAX, |d| d.saturating_add(1));
                self.plans.insert(state, Plan { class, next, distance });
            }
        }
        Ok(self.known_distance(s).unwrap_or(u64::MAX))
    }

    /// A shortest completion of the live state `s`, with readable characters preferred.
    ///
    /// After its first character, the completion is its rest. If assertions make the shortest too
    /// costly to find, it may be longer.
    pub fn shortest(&mut self, mut s: StateId) -> Result<String, Error> {
        if self.distance(s)? > MAX_COMPLETION as u64 {
            return Err(Error::limit("characters in its shortest text", MAX_COMPLETION));
        }
        let mut classes = Vec::new();
        while let Some(plan) = self.plans.get(&s) {
            classes.push(plan.class);
            s = plan.next;
        }
        if !self.is_accepting(s) {
            self.terms.spell(self.term(s), &mut classes);
        }
        Ok(classes.into_iter().map(|class| self.alphabet().sample(class)).collect())
    }

    pub(super) fn is_live(&mut self, s: StateId) -> Result<bool, Error> {
        if self.life(s) == Life::Unknown {
            for (state, ..) in self.search(s, Goal::Live)?.into_iter().flatten() {
                self.facts[state.index()].life = Life::Live;
            }
        }
        Ok(self.life(s) == Life::Live)
    }

    fn known_distance(&self, s: StateId) -> Option<u64> {
        let info = self.terms.info(self.term(s));
        match self.is_accepting(s) {
            true => Some(0),
            false if info.plain => Some(info.min),
            false => self.plans.get(&s).map(|plan| plan.distance),
        }
    }

    /// A best-first search from `start`. If it finds nothing, all that it saw is marked dead.
    fn search(&mut self, start: StateId, goal: Goal) -> Result<Option<Path>, Error> {
        let mut arrivals = FxHashMap::from_iter([(start, Arrival { depth: 0, by: None })]);
        let mut queue = BinaryHeap::from([Reverse(((0, 0), 0, start))]);
        let mut pushed = 0usize;
        while let Some(Reverse((_, _, state))) = queue.pop() {
            let is_goal = match goal {
                Goal::Live => self.life(state) == Life::Live,
                Goal::Finish | Goal::Shortest => self.known_distance(state).is_some(),
            };
            if is_goal {
                let back = |to| arrivals[&to].by.map(|(from, class)| (from, class, to));
                return Ok(Some(std::iter::successors(back(state), |step| back(step.0)).collect()));
            }
            let depth = arrivals[&state].depth + 1;
            for class in self.alphabet().classes() {
                self.terms.spend(1)?;
                let Some(next) = self.successor(state, class)? else { continue };
                let is_better = |old: &Arrival| goal == Goal::Shortest && depth < old.depth;
                if self.life(next) != Life::Dead && arrivals.get(&next).is_none_or(is_better) {
                    arrivals.insert(next, Arrival { depth, by: Some((state, class)) });
                    pushed += 1;
                    queue.push(Reverse((self.priority(next, depth, goal), pushed, next)));
                }
            }
        }
        for state in arrivals.into_keys() {
            self.facts[state.index()].life = Life::Dead;
        }
        Ok(None)
    }

    /// Lower comes first.
    fn priority(&self, s: StateId, depth: u64, goal: Goal) -> (u64, u64) {
        let estimate = |both| self.terms.estimate(self.term(s), both);
        match (goal, self.known_distance(s)) {
            (Goal::Live, _) if self.life(s) == Life::Live => (0, 0),
            (Goal::Live | Goal::Finish, Some(_)) => (0, 0),
            (Goal::Live | Goal::Finish, None) => (estimate(u64::saturating_add), 1),
            (Goal::Shortest, known) => {
                let rest = known.unwrap_or_else(|| estimate(u64::max).max(1));
                (depth.saturating_add(rest), rest)
            }
        }
    }
}

/// Bounds the characters needed to finish from any point in a pattern. An assertion can make a
/// repeat go on to its maximum.
pub(super) fn longest_distance(ast: &Ast) -> u64 {
    let asserts = |id| matches!(ast.node(id), syntax::Node::Look { .. } | syntax::Node::Anchor(_));
    let has_assertions = ast.reachable().into_iter().any(asserts);
    let mut bounds = vec![0u64; ast.len()];
    for id in ast.reachable() {
        let of = |part: &syntax::NodeId| bounds[part.index()];
        bounds[id.index()] = match ast.node(id) {
            syntax::Node::Set(_) => 1,
            syntax::Node::Concat(items) => items.iter().map(of).fold(0, u64::saturating_add),
            syntax::Node::Alt(branches) => branches.iter().map(of).max().unwrap_or(0),
            syntax::Node::Repeat { body, count, .. } => {
                of(body).saturating_mul(if has_assertions { count.max } else { count.min.max(1) })
            }
            syntax::Node::Look { .. } | syntax::Node::Anchor(_) => 0,
        };
    }
    bounds[ast.root.index()]
}

impl Terms {
    /// Characters still needed, where `both` combines the needs of two conditions.
    /// With `max` it is a lower bound; a sum better rewards meeting any one of them.
    fn estimate(&self, term: Term, both: fn(u64, u64) -> u64) -> u64 {
        let of = |&part: &Term| deep(|| self.estimate(part, both));
        match self.node(term) {
            _ if self.info(term).plain => self.info(term).min,
            Node::Or(list) => self.items(list).iter().map(of).min().unwrap_or(0),
            Node::And(list) => self.items(list).iter().map(of).fold(0, both),
            Node::Guard(condition, inner) => both(of(&condition), of(&inner)),
            _ => self.info(term).min,
        }
    }

    /// Appends the first, in class order, of the shortest matches of the plain `term`.
    fn spell(&self, mut term: Term, out: &mut Vec<Class>) {
        while self.info(term).min > 0 && term != Term::NOTHING {
            let (head, tail) = self.split(term);
            deep(|| self.spell_item(head, out));
            term = tail;
        }
    }

    fn spell_item(&self, term: Term, out: &mut Vec<Class>) {
        let spelling = |part| {
            let mut classes = Vec::new();
            self.spell(part, &mut classes);
            classes
        };
        let min = self.info(term).min;
        match self.node(term) {
            _ if min == 0 => {}
            Node::Set(set) => out.extend(self.classes(set).min()),
            Node::Repeat(body, count) => out.extend(spelling(body).repeat(count.min as usize)),
            Node::Or(list) => {
                let shortest = self.items(list).iter().filter(|&&item| self.info(item).min == min);
                out.extend(shortest.copied().map(spelling).min().unwrap_or_default());
            }
            Node::Cat(..) => self.spell(term, out),
            _ => {}
        }
    }
}
