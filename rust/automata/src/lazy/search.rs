//! Finds ways to finish a text: whether there is one, and a shortest one.
//!
//! A plain term answers from its own structure. Under assertions it takes a search of the
//! states, whose results are kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tokensieve_limits::deep;
use tokensieve_limits::meter::{self, charge};

use super::term::{LOOK_UP, Node, STORE, Term, Terms};
use super::{Lazy, Liveness};
use crate::StateId;
use crate::alphabet::Class;
use crate::error::{Error, Result};

/// What an exact search for a shortest completion may spend before a greedy one takes over. It
/// halves each time that happens.
pub(super) const EXACT_SEARCH_WORK: u64 = 1 << 20;

/// The first step of the completion chosen for a state. It never changes once chosen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    class: Class,
    next: StateId,
    distance: u64,
}

/// An automaton with this many plans tries a hint before it searches for another.
const MANY_PLANS: usize = 64;

/// The classes that began the last ways found. Most often they suit the next state too.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hints {
    live: Option<Class>,
    shortest: Option<Class>,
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
    pub fn distance(&mut self, s: StateId) -> Result<u64> {
        if self.known_distance(s).is_none() && !self.plan_by_hint(s)? {
            let ration = self.exact_search_work.min(meter::left() / 4) as usize;
            let path =
                meter::rationed(ration, || self.search(s, Goal::Shortest)).or_else(|_| {
                    let path = self.search(s, Goal::Finish)?;
                    self.exact_search_work /= 2;
                    Ok::<_, Error>(path)
                })?;
            for (state, class, next) in path.into_iter().flatten() {
                let distance = self.known_distance(next).map_or(u64::MAX, |d| d.saturating_add(1));
                self.plans.insert(state, Plan { class, next, distance });
                self.hints.shortest = Some(class);
            }
        }
        Ok(self.known_distance(s).unwrap_or(u64::MAX))
    }

    /// A shortest completion of the live state `s`, with readable characters preferred.
    ///
    /// After its first character, the completion is its rest. If assertions make the shortest too
    /// costly to find, it may be longer.
    pub fn shortest(&mut self, mut s: StateId) -> Result<String> {
        // The text is paid for before it is written, since a count can make it huge.
        charge(usize::try_from(self.distance(s)?).unwrap_or(usize::MAX))?;
        let mut classes = Vec::new();
        while let Some(plan) = self.plans.get(&s) {
            charge(LOOK_UP)?;
            classes.push(plan.class);
            s = plan.next;
        }
        if !self.is_accepting(s) {
            self.terms.spell(self.term(s), &mut classes)?;
        }
        Ok(classes.into_iter().map(|class| self.alphabet().sample(class)).collect())
    }

    /// The first class of [`Lazy::shortest`] and the state after it, if a search chose them.
    /// Completions that meet in a state share the rest.
    pub fn planned(&mut self, s: StateId) -> Result<Option<(Class, StateId)>> {
        self.distance(s)?;
        Ok(self.plans.get(&s).map(|plan| (plan.class, plan.next)))
    }

    /// Returns whether the hint begins a shortest completion, and if so plans it.
    fn plan_by_hint(&mut self, s: StateId) -> Result<bool> {
        let least = self.terms.info(self.term(s)).needs[0].max(1).into();
        if let Some(class) = self.hints.shortest.filter(|_| self.plans.len() >= MANY_PLANS)
            && let Some(next) = self.successor(s, class)?
            && let Some(rest) = self.known_distance(next).filter(|&rest| rest < least)
        {
            charge(STORE)?;
            self.plans.insert(s, Plan { class, next, distance: rest + 1 });
            return Ok(true);
        }
        Ok(false)
    }

    pub(super) fn is_live(&mut self, s: StateId) -> Result<bool> {
        if self.liveness(s) != Liveness::Unknown {
            return Ok(self.liveness(s) == Liveness::Live);
        }
        let mut way = match self.hints.live {
            Some(class) => self.successor(s, class)?.map(|next| vec![(s, class, next)]),
            None => None,
        };
        if way.as_ref().is_none_or(|way| self.liveness(way[0].2) != Liveness::Live) {
            way = self.search(s, Goal::Live)?;
        }
        for (state, class, _) in way.into_iter().flatten() {
            self.facts[state.index()].liveness = Liveness::Live;
            self.hints.live = Some(class);
        }
        Ok(self.liveness(s) == Liveness::Live)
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
    fn search(&mut self, start: StateId, goal: Goal) -> Result<Option<Path>> {
        let mut arrivals = FxHashMap::from_iter([(start, Arrival { depth: 0, by: None })]);
        let mut queue = BinaryHeap::from([Reverse(((0, 0), 0, start))]);
        let mut pushed = 0usize;
        while let Some(Reverse((_, _, state))) = queue.pop() {
            let is_goal = match goal {
                Goal::Live => self.liveness(state) == Liveness::Live,
                Goal::Finish | Goal::Shortest => self.known_distance(state).is_some(),
            };
            if is_goal {
                let back = |to| arrivals[&to].by.map(|(from, class)| (from, class, to));
                return Ok(Some(std::iter::successors(back(state), |step| back(step.0)).collect()));
            }
            charge(STORE + self.alphabet().len())?;
            let depth = arrivals[&state].depth + 1;
            for class in self.alphabet().classes() {
                let Some(next) = self.successor(state, class)? else { continue };
                charge(LOOK_UP)?;
                let is_better = |old: &Arrival| goal == Goal::Shortest && depth < old.depth;
                if self.liveness(next) != Liveness::Dead
                    && arrivals.get(&next).is_none_or(is_better)
                {
                    arrivals.insert(next, Arrival { depth, by: Some((state, class)) });
                    charge(STORE)?;
                    pushed += 1;
                    queue.push(Reverse((self.priority(next, depth, goal), pushed, next)));
                    if goal == Goal::Live && self.liveness(next) == Liveness::Live {
                        break;
                    }
                }
            }
        }
        for state in arrivals.into_keys() {
            self.facts[state.index()].liveness = Liveness::Dead;
        }
        Ok(None)
    }

    /// Lower comes first.
    fn priority(&self, s: StateId, depth: u64, goal: Goal) -> (u64, u64) {
        let [most, sum] = self.terms.info(self.term(s)).needs.map(u64::from);
        match (goal, self.known_distance(s)) {
            (Goal::Live, _) if self.liveness(s) == Liveness::Live => (0, 0),
            (Goal::Live | Goal::Finish, Some(known)) => (0, known),
            (Goal::Live | Goal::Finish, None) => (sum, u64::MAX),
            (Goal::Shortest, known) => {
                let rest = known.unwrap_or(most.max(1));
                (depth.saturating_add(rest), rest)
            }
        }
    }
}

impl Terms {
    /// Appends the first, in class order, of the shortest matches of the plain `term`.
    fn spell(&self, mut term: Term, out: &mut Vec<Class>) -> Result<()> {
        while self.info(term).min > 0 && term != Term::NOTHING {
            let (head, tail) = self.split(term);
            charge(3)?;
            deep(|| self.spell_item(head, out))?;
            term = tail;
        }
        Ok(())
    }

    fn spell_item(&self, term: Term, out: &mut Vec<Class>) -> Result<()> {
        let (min, start) = (self.info(term).min, out.len());
        match self.node(term) {
            _ if min == 0 => {}
            Node::Set(set) => out.push(self.first_class(set)),
            Node::Repeat(body, _) => {
                charge(min as usize / 8)?;
                self.spell(body, out)?;
                let end = start + min as usize;
                while out.len() < end {
                    out.extend_from_within(start..start + (out.len() - start).min(end - out.len()));
                }
            }
            Node::Or(list) => {
                charge(self.items(list).len())?;
                let end = start + min as usize;
                for &item in self.items(list).iter().filter(|&&item| self.info(item).min == min) {
                    self.spell(item, out)?;
                    if out.len() > end && out[end..] < out[start..end] {
                        out.copy_within(end.., start);
                    }
                    out.truncate(end);
                    charge(min as usize / 8)?;
                }
            }
            Node::Cat(..) => self.spell(term, out)?,
            Node::Passage(rest) => out.extend(self.passage_text(rest)),
            _ => {}
        }
        Ok(())
    }
}
