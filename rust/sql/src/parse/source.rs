//! `FROM`.

use super::goal::Items;
use super::{Goal, List, Place, Reader, Shape, State, Token};
use crate::names::{Name, Term};
use crate::scope::{Clause, Join, Purpose, RelationId, Scope, Source, Uses};

const ALIAS: Goal = Goal::SourceAlias { is_explicit: false };

impl Reader {
    pub(super) fn take_in_from(&mut self, goal: Goal, at: State, token: Token) -> Option<State> {
        let term = match (goal, token) {
            (_, Token::Term(term)) => term,
            (Goal::Source, Token::Name(name, _)) => return self.named_source(at, name),
            (Goal::InSchema(schema), Token::Name(name, _)) => {
                let relation = *self.catalog.schemas[&schema].get(&name)?;
                let at = self.begin_source(at, name, relation);
                return self.push(at, &[ALIAS]);
            }
            (Goal::SourceAlias { is_explicit }, Token::Name(name, quote)) => {
                self.is_alias(name, quote, is_explicit).then_some(())?;
                return self.name_source(at, Some(name));
            }
            (Goal::Listed(List::Using), Token::Name(name, _)) => {
                let mut core = self.core(at).clone();
                self.merge(&mut core, name)?;
                return Some(self.edit(at, |scope| scope.core = core));
            }
            _ => return None,
        };
        match (goal, term) {
            (Goal::From, Term::From) => {
                let at = self.enter(at, Clause::From, Uses::NONE);
                self.push(at, &[Goal::Source, Goal::Joins])
            }
            (Goal::Source, Term::Open) => {
                let at = self.push(at, &[Goal::Expect(Term::Close), ALIAS])?;
                self.open(at, Purpose::Derived, None)
            }
            (ALIAS, Term::As) => self.push(at, &[Goal::SourceAlias { is_explicit: true }]),
            (Goal::Constraint, Term::On) => self.expression(at, Place::Other, &[]),
            (Goal::Constraint, Term::Using) => {
                let at = self.list(at, List::Using)?;
                self.push(at, &[Goal::Expect(Term::Open)])
            }
            (Goal::Joins, Term::Comma) => {
                let at = self.edit(at, |scope| scope.core.join = Join::Comma);
                self.push(State { shape: Shape::Other, ..at }, &[Goal::Source, goal])
            }
            (Goal::Joins, Term::Natural) => {
                let sources = &self.core(at).sources;
                sources.iter().all(|it| !self.scopes.has_unnamed(it.relation)).then_some(())?;
                let at = self.edit(at, |scope| scope.core.join = Join::Natural);
                self.push(at, &[Goal::JoinKind])
            }
            (Goal::Joins, _) => self.join(at, term, Join::Explicit),
            (Goal::JoinKind, _) => self.join(at, term, Join::Natural),
            _ => None,
        }
    }

    fn join(&mut self, at: State, term: Term, join: Join) -> Option<State> {
        let goals = [Goal::Maybe(Term::Outer), Goal::Expect(Term::Join), Goal::Source, Goal::Joins];
        let (first, is_right) = match term {
            Term::Left => (0, false),
            Term::Right | Term::Full => (0, true),
            Term::Inner | Term::Cross => (1, false),
            Term::Join => (2, false),
            _ => return None,
        };
        let core = self.core(at);
        // After those, SQLite may find no plan, or take a name for ambiguous.
        let is_plain = !core.has_merges() && !core.has_function && !core.is_recursive;
        if is_right && !(is_plain && self.catalog.dialect.has_right_joins) {
            return None;
        }
        let at = self.edit(State { shape: Shape::Other, ..at }, |Scope { core, .. }| {
            (core.join, core.has_right_join) = (join, core.has_right_join || is_right);
        });
        self.push(at, &goals[first..])
    }

    fn named_source(&mut self, at: State, name: Name) -> Option<State> {
        let Some((relation, is_recursive)) = self.table(at.scope, name) else {
            self.catalog.schemas.get(&name)?;
            return self.push(at, &[Goal::Expect(Term::Dot), Goal::InSchema(name)]);
        };
        let is_function = self.catalog.tables.get(&name).is_some_and(|entry| entry.is_function);
        if is_function && self.core(at).has_right_join {
            return None;
        }
        let mut at = self.begin_source(at, name, relation);
        if is_recursive || is_function {
            at = self.edit(at, |Scope { core, .. }| {
                core.is_recursive |= is_recursive;
                core.has_function |= is_function;
            });
        }
        let goals = [Goal::Expect(Term::Open), Goal::SourceArguments, ALIAS];
        self.push(at, &goals[if is_function { 0 } else { 2 }..])
    }

    fn begin_source(&mut self, at: State, name: Name, relation: RelationId) -> State {
        let joined = self.scopes[relation].joined.max(1);
        self.edit(at, |Scope { core, .. }| {
            core.joining = Some(Source { name: Some(name), relation, merged: Vec::new() });
            core.joined = core.joined.saturating_add(joined);
        })
    }

    /// Adds the source that is joining, under `alias` or its own name.
    fn name_source(&mut self, at: State, alias: Option<Name>) -> Option<State> {
        let source = self.core(at).joining.clone()?;
        let core = self.attach(self.core(at), Source { name: alias.or(source.name), ..source })?;
        let has_constraint = core.join == Join::Explicit;
        let at = self.edit(at, |scope| scope.core = core);
        if has_constraint { self.push(at, &[Goal::Constraint]) } else { Some(at) }
    }

    pub(super) fn end_in_from(&mut self, goal: Goal, at: State) -> Option<State> {
        match goal {
            Goal::From | Goal::Joins => {
                let at = State { scope: self.settle(at.scope)?, shape: Shape::Other, ..at };
                self.push(at, &[Goal::Where])
            }
            Goal::SourceArguments => {
                self.expression(at, Place::Other, &[Goal::More(Items::OneOrTwo, 1)])
            }
            ALIAS => self.name_source(at, None),
            Goal::Constraint => Some(at),
            _ => None,
        }
    }
}
