//! Calls. Whether one is of an aggregate or a window may show only at its end, so each use that
//! is still possible is kept.

use super::goal::{AfterEdge, Call, Keys};
use super::{Goal, Place, Reader, Shape, State, Token};
use crate::catalog::Arities;
use crate::names::{Name, Term};
use crate::scope::{Context, Uses};

const CLOSE: Goal = Goal::Expect(Term::Close);
/// The place of `CURRENT ROW` among a frame's edges.
const CURRENT: u8 = 2;

impl Reader {
    /// The call of `name`, after its parenthesis.
    pub(super) fn call(&mut self, at: State, name: Name) -> Option<State> {
        let (function, outer) = (*self.catalog.functions.get(&name)?, self.core(at).context);
        let call = Call { function, count: 0, outer, is_distinct: false, is_filtered: false };
        let is_aggregate = self.catalog.arities[function as usize].aggregate != 0;
        let wants_local = outer.wants_local || is_aggregate;
        let at = self.in_context(at, Context { seen: Uses::NONE, wants_local, ..outer });
        self.push(at, &[Goal::FirstArgument(call)]).filter(|_| self.uses(at, call).any() != 0)
    }

    fn in_context(&mut self, at: State, context: Context) -> State {
        match self.core(at).context == context {
            true => at,
            false => self.edit(at, |scope| scope.core.context = context),
        }
    }

    /// The uses that `call` can still have, counted from the arguments that it has.
    fn uses(&self, at: State, call: Call) -> Arities {
        let (all, seen) =
            (self.catalog.arities[call.function as usize], self.core(at).context.seen);
        let Uses { aggregate, window } = call.outer.allowed;
        let kept = |counts: u128, is_kept: bool| if is_kept { counts >> call.count } else { 0 };
        let counts = if call.is_distinct { all.aggregate & 1 << 1 } else { all.aggregate };
        Arities {
            scalar: kept(all.scalar, !call.is_distinct && !call.is_filtered),
            aggregate: kept(counts, aggregate && seen == Uses::NONE),
            window: kept(all.window, window && !seen.window && !call.is_distinct),
        }
    }

    fn argument(&mut self, at: State, call: Call) -> Option<State> {
        (self.uses(at, call).any() > 1).then_some(())?;
        let call = Call { count: call.count + 1, ..call };
        let (uses, outer) = (self.uses(at, call), call.outer.allowed);
        let allowed = Uses {
            aggregate: outer.aggregate && uses.scalar | uses.window != 0,
            window: outer.window && uses.scalar != 0,
        };
        let at = self.in_context(at, Context { allowed, ..self.core(at).context });
        let place = if call.count > 1 { Place::Value } else { Place::Other };
        self.expression(at, place, &[Goal::Arguments(call)])
    }

    pub(super) fn take_in_call(&mut self, goal: Goal, at: State, token: Token) -> Option<State> {
        let term = match (goal, token) {
            (_, Token::Term(term)) => term,
            (Goal::Edge { has_offsets: true, least, then }, Token::Integer(_) | Token::Real) => {
                let side = Goal::EdgeSide { has_offsets: true, is_unbounded: false, least, then };
                return self.push(at, &[side]);
            }
            _ => return None,
        };
        match (goal, term) {
            (Goal::FirstArgument(call), Term::Star) => {
                let is_aggregate = self.catalog.arities[call.function as usize].aggregate & 1 != 0;
                (is_aggregate && self.uses(at, call).any() & 1 != 0).then_some(())?;
                self.push(at, &[Goal::Arguments(call)])
            }
            (Goal::FirstArgument(call), Term::Distinct) => {
                self.argument(at, Call { is_distinct: true, ..call })
            }
            (Goal::Arguments(call), Term::Comma) if call.count > 0 => self.argument(at, call),
            (Goal::FirstArgument(call) | Goal::Arguments(call), Term::Close) => {
                (self.uses(at, call).any() & 1 != 0).then_some(())?;
                self.push(State { shape: Shape::Other, ..at }, &[Goal::Suffix(call)])
            }
            (Goal::Suffix(call), Term::Filter) if !call.is_filtered => {
                let call = Call { is_filtered: true, ..call };
                let counts = self.catalog.arities[call.function as usize].aggregate;
                (counts >> call.count & self.uses(at, call).any() & 1 != 0).then_some(())?;
                let at =
                    self.in_context(at, Context { allowed: Uses::NONE, ..self.core(at).context });
                let at = self.expression(at, Place::Other, &[CLOSE, Goal::Suffix(call)])?;
                self.push(at, &[Goal::Expect(Term::Open), Goal::Expect(Term::Where)])
            }
            (Goal::Suffix(call), Term::Over) if self.uses(at, call).window & 1 != 0 => {
                let allowed = Uses { window: false, ..call.outer.allowed };
                let at = self.in_context(at, Context { allowed, ..self.core(at).context });
                let end = Goal::EndCall(call.outer, Uses { aggregate: false, window: true });
                self.push(at, &[Goal::Expect(Term::Open), Goal::Partition, CLOSE, end])
            }
            (Goal::Partition, Term::Partition) => self.keys(at, Keys::Partition),
            (Goal::WindowOrder, Term::Order) => self.keys(at, Keys::Window),
            (Goal::Frame(keys), Term::Rows | Term::Groups | Term::Range) => self
                .push(at, &[Goal::FrameBetween { has_offsets: term != Term::Range || keys == 1 }]),
            (Goal::FrameBetween { has_offsets }, Term::Between) => {
                self.push(at, &[Goal::Edge { has_offsets, least: 0, then: AfterEdge::Second }])
            }
            (Goal::Edge { has_offsets, least, then }, Term::Unbounded) => {
                self.push(at, &[Goal::EdgeSide { has_offsets, is_unbounded: true, least, then }])
            }
            (Goal::Edge { has_offsets, least, then }, Term::Current) => {
                let at = self.edge(at, CURRENT, has_offsets, least, then)?;
                self.push(at, &[Goal::Expect(Term::Row)])
            }
            (Goal::EdgeSide { has_offsets, is_unbounded, least, then }, Term::Preceding) => {
                self.edge(at, CURRENT - 1 - u8::from(is_unbounded), has_offsets, least, then)
            }
            (Goal::EdgeSide { has_offsets, is_unbounded, least, then }, Term::Following) => {
                self.edge(at, CURRENT + 1 + u8::from(is_unbounded), has_offsets, least, then)
            }
            _ => None,
        }
    }

    /// What follows the edge of a frame at `place`.
    fn edge(
        &mut self,
        at: State,
        place: u8,
        has_offsets: bool,
        least: u8,
        then: AfterEdge,
    ) -> Option<State> {
        match then {
            AfterEdge::Only => (place <= CURRENT).then_some(at),
            AfterEdge::Nothing => (place >= least).then_some(at),
            AfterEdge::Second => {
                let second =
                    Goal::Edge { has_offsets, least: place.max(1), then: AfterEdge::Nothing };
                self.push(at, &[Goal::Expect(Term::And), second]).filter(|_| place <= CURRENT + 1)
            }
        }
    }

    pub(super) fn end_in_call(&mut self, goal: Goal, at: State) -> Option<State> {
        match goal {
            Goal::FirstArgument(call) => self.argument(at, call),
            Goal::Suffix(call) => {
                let uses = self.uses(at, call);
                ((uses.scalar | uses.aggregate) & 1 != 0).then_some(())?;
                let own = Uses { aggregate: uses.scalar & 1 == 0, window: false };
                self.end_in_call(Goal::EndCall(call.outer, own), at)
            }
            Goal::Partition => self.push(at, &[Goal::WindowOrder]),
            Goal::WindowOrder => self.push(at, &[Goal::Frame(0)]),
            Goal::Frame(_) => Some(at),
            Goal::FrameBetween { has_offsets } => {
                self.push(at, &[Goal::Edge { has_offsets, least: 0, then: AfterEdge::Only }])
            }
            Goal::EndCall(outer, own) => {
                let inner = self.core(at).context;
                let context = Context {
                    allowed: outer.allowed,
                    seen: outer.seen.with(inner.seen).with(own),
                    wants_local: outer.wants_local && inner.wants_local,
                };
                Some(self.in_context(State { shape: Shape::Other, ..at }, context))
            }
            _ => None,
        }
    }
}
