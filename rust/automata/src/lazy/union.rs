//! Builds unions, dropping and merging alternatives so that states stay small.
//!
//! Every rule here keeps the language. A missed merge costs only speed, so merging stops when
//! the budget runs out.

use smallvec::SmallVec;
use tokensieve_limits::meter::{charge, spend};

use super::term::{LOOK_UP, Node, SetId, Term, Terms};
use crate::syntax::Count;

/// How many items of a sequence, or neighbours of an alternative, a rule looks at.
const REACH: usize = 64;

/// The counters of one alternative.
type Row = SmallVec<[Count; 2]>;

/// One position in sequences of equal shape.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Condition(Term),
    Fixed(Term),
    /// A repeat of this body, whose count differs between the sequences.
    Counter(Term),
}

/// Sequences that differ only in their counters.
struct Family {
    slots: Vec<Slot>,
    tail: Term,
    rows: Vec<Row>,
}

impl Family {
    /// Fewer rows for the same texts, if there are any.
    fn merged(mut self) -> Option<Self> {
        self.rows.sort_unstable();
        let (count, counters) = (self.rows.len(), self.rows[0].len());
        // Sorted intervals on one axis can only touch their neighbour.
        let reach = if counters == 1 { 1 } else { REACH };
        let mut kept: Vec<Row> = Vec::with_capacity(count);
        for mut row in self.rows {
            charge((4 + kept.len().min(reach)) * (1 + counters / 2)).ok()?;
            for at in (kept.len().saturating_sub(reach)..kept.len()).rev() {
                if let Some(joined) = join(&kept[at], &row) {
                    row = joined;
                    kept.remove(at);
                }
            }
            kept.push(row);
        }
        (kept.len() < count).then_some(())?;
        charge(kept.len() * self.slots.len() * LOOK_UP).ok()?;
        Some(Self { rows: kept, ..self })
    }
}

impl Terms {
    pub fn union(&mut self, mut terms: Vec<Term>) -> Term {
        if let [only] = terms[..] {
            return only;
        }
        for at in 0..terms.len() {
            if let Node::Or(list) = self.node(terms[at]) {
                terms[at] = Term::NOTHING;
                terms.extend_from_slice(self.items(list));
            }
        }
        spend(terms.len() * (2 + terms.len().max(1).ilog2() as usize / 2));
        terms.retain(|&term| term != Term::NOTHING);
        if terms.contains(&Term::ANYTHING) {
            return Term::ANYTHING;
        }
        self.merge_counters(&mut terms);
        terms.sort_unstable();
        terms.dedup();
        self.drop_absorbed(&mut terms);
        match terms[..] {
            [] => Term::NOTHING,
            [only] => only,
            _ => {
                let list = self.list(&terms);
                self.intern(Node::Or(list))
            }
        }
    }

    /// Rewrites `x r{a,b} y | x r{c,d} y` as one alternative where the counts touch.
    fn merge_counters(&mut self, terms: &mut Vec<Term>) {
        let mut shaped: SmallVec<[_; 8]> =
            terms.drain(..).map(|term| (self.info(term).shape, term)).collect();
        shaped.sort_unstable();
        shaped.dedup();
        for alike in shaped.chunk_by(|a, b| a.0 == b.0) {
            let members = alike.iter().map(|member| member.1);
            let family = (alike.len() > 1).then(|| self.family(members.clone().collect()));
            match family.flatten().and_then(Family::merged) {
                Some(family) => {
                    for row in &family.rows {
                        terms.push(self.instantiate(&family.slots, row, family.tail));
                    }
                }
                None => terms.extend(members),
            }
        }
    }

    /// Walks `rests` in step, until they share a tail.
    fn family(&self, mut rests: Vec<Term>) -> Option<Family> {
        let mut slots = Vec::new();
        let mut rows = vec![Row::new(); rests.len()];
        while rests.iter().any(|&rest| rest != rests[0]) {
            if slots.len() == REACH {
                return None;
            }
            charge(4 * rests.len()).ok()?;
            let first_head = self.split(rests[0]).0;
            let slot = match (self.node(rests[0]), self.node(first_head)) {
                (Node::Guard(condition, _), _) => Slot::Condition(condition),
                _ if rests.iter().all(|&rest| self.split(rest).0 == first_head) => {
                    Slot::Fixed(first_head)
                }
                (_, Node::Repeat(body, _)) => Slot::Counter(body),
                _ => return None,
            };
            for (rest, row) in rests.iter_mut().zip(&mut rows) {
                let (head, tail) = self.split(*rest);
                *rest = match (slot, self.node(*rest), self.node(head)) {
                    (Slot::Fixed(_), ..) => tail,
                    (Slot::Condition(a), Node::Guard(b, inner), _) if a == b => inner,
                    (Slot::Counter(a), _, Node::Repeat(b, count)) if a == b => {
                        row.push(count);
                        tail
                    }
                    _ => return None,
                };
            }
            slots.push(slot);
        }
        Some(Family { slots, tail: rests[0], rows })
    }

    fn instantiate(&mut self, slots: &[Slot], row: &[Count], tail: Term) -> Term {
        let mut unused = row.len();
        slots.iter().rev().fold(tail, |rest, &slot| match slot {
            Slot::Condition(condition) => self.guard(condition, rest),
            Slot::Fixed(head) => self.cat(head, rest),
            Slot::Counter(body) => {
                unused -= 1;
                let head = self.repeat(body, row[unused]);
                self.cat(head, rest)
            }
        })
    }

    /// Drops `x S* y` beside `S* y` where `S` has every character of `x`. `terms` is sorted.
    fn drop_absorbed(&self, terms: &mut Vec<Term>) {
        if terms.len() < 2 {
            return;
        }
        let loops: SmallVec<[_; 4]> = (terms.iter())
            .filter_map(|&term| match self.char_repeat(self.split(term).0)? {
                (set, Count::ANY) => Some((term, set)),
                _ => None,
            })
            .collect();
        if !loops.is_empty() {
            terms.retain(|&term| !self.is_absorbed(term, &loops));
        }
    }

    fn is_absorbed(&self, mut rest: Term, loops: &[(Term, SetId)]) -> bool {
        let mut skipped = SmallVec::<[SetId; 16]>::new();
        while rest > loops[0].0 && skipped.len() < REACH && charge(3).is_ok() {
            let (head, tail) = self.split(rest);
            let Some((set, _)) = self.char_repeat(head) else { return false };
            skipped.push(set);
            rest = tail;
            if let Ok(at) = loops.binary_search_by_key(&rest, |entry| entry.0) {
                let outer = self.chars(loops[at].1);
                let is_inside = |&set: &SetId| {
                    let chars = self.chars(set);
                    set == loops[at].1
                        || (charge(2 * chars.ranges().len()).is_ok() && chars.is_subset(outer))
                };
                return skipped.iter().all(is_inside);
            }
        }
        false
    }

    fn char_repeat(&self, term: Term) -> Option<(SetId, Count)> {
        let (body, count) = match self.node(term) {
            Node::Repeat(body, count) => (body, count),
            _ => (term, Count::exactly(1)),
        };
        let Node::Set(set) = self.node(body) else { return None };
        Some((set, count))
    }
}

/// The union of two boxes of counts, if it is a box.
fn join(a: &Row, b: &Row) -> Option<Row> {
    let pairs = || a.iter().zip(b);
    let contains = |x: &Count, y: &Count| x.min <= y.min && y.max <= x.max;
    let touches = |x: &Count, y: &Count| x.min.max(y.min) <= x.max.min(y.max).saturating_add(1);
    let is_box = pairs().all(|(x, y)| contains(x, y))
        || pairs().all(|(x, y)| contains(y, x))
        || (pairs().filter(|(x, y)| x != y).count() == 1 && pairs().all(|(x, y)| touches(x, y)));
    let hull = pairs().map(|(x, y)| Count { min: x.min.min(y.min), max: x.max.max(y.max) });
    is_box.then(|| hull.collect())
}
