//! `INSERT`, `UPDATE` and `DELETE`.

use super::{Goal, List, Place, Reader, State, Token};
use crate::catalog::Entry;
use crate::names::{Name, Term};
use crate::scope::{Clause, Purpose, Scope, ScopeId, Source, Uses};

impl Reader {
    /// The table that the statement of `scope` changes.
    pub fn target(&self, scope: ScopeId) -> Option<&Entry> {
        self.catalog.tables.get(&self.scopes[scope].subject?)
    }

    fn is_writable(&self, at: State, column: Name) -> bool {
        self.target(at.scope).is_some_and(|entry| entry.writable.contains(&column))
    }

    pub(super) fn take_in_change(&mut self, goal: Goal, at: State, token: Token) -> Option<State> {
        let term = match (goal, token) {
            (_, Token::Term(term)) => term,
            (Goal::Target(verb), Token::Name(name, _)) => return self.take_target(at, verb, name),
            (Goal::TargetAlias { is_explicit: true }, Token::Name(name, _)) => {
                return Some(self.edit(at, |scope| scope.core.sources[0].name = Some(name)));
            }
            (Goal::Listed(List::Insert), Token::Name(name, _)) if self.is_writable(at, name) => {
                return self.add_listed(at, name);
            }
            (Goal::Assignment, Token::Name(name, _)) if self.is_writable(at, name) => {
                let at = self.expression(at, Place::Value, &[Goal::MoreAssignments])?;
                return self.push(at, &[Goal::Expect(Term::Equal)]);
            }
            _ => return None,
        };
        match (goal, term) {
            (Goal::Core, Term::Insert | Term::Update | Term::Delete) => {
                let scope = &self.scopes[at.scope];
                (self.catalog.writes && scope.parent.is_none() && scope.compounds == 0)
                    .then_some(())?;
                let at = self.push(at, &[Goal::Target(term)])?;
                match term {
                    Term::Insert => self.push(at, &[Goal::Conflict, Goal::Expect(Term::Into)]),
                    Term::Update => self.push(at, &[Goal::Conflict]),
                    _ => self.push(at, &[Goal::Expect(Term::From)]),
                }
            }
            (Goal::Conflict, Term::Or) => {
                self.push(at, &[Goal::Either(Term::Ignore, Term::Replace)])
            }
            (Goal::TargetAlias { is_explicit: false }, Term::As) => {
                self.push(at, &[Goal::TargetAlias { is_explicit: true }])
            }
            (Goal::InsertColumns, Term::Open) => {
                let at = self.push(at, &[Goal::InsertRows])?;
                self.list(at, List::Insert)
            }
            (Goal::InsertColumns, Term::Default) => {
                self.push(at, &[Goal::Expect(Term::Values), Goal::Returning])
            }
            (Goal::MoreAssignments, Term::Comma) => self.push(at, &[Goal::Assignment]),
            (Goal::ChangeFilter, Term::Where) => {
                self.expression(at, Place::Other, &[Goal::Returning])
            }
            (Goal::Returning, Term::Returning) if self.target(at.scope)?.can_return => {
                // It does not see the table's alias.
                let at = self.edit(at, |scope| scope.core.sources[0].name = scope.subject);
                let at = self.enter(at, Clause::Returning, Uses::NONE);
                let at = self.push(at, &[Goal::Pad; 5])?;
                self.output(at)
            }
            _ => None,
        }
    }

    fn take_target(&mut self, at: State, verb: Term, name: Name) -> Option<State> {
        let entry = self.catalog.tables.get(&name).filter(|entry| !entry.writable.is_empty())?;
        let source = Source { name: Some(name), relation: entry.relation, merged: Vec::new() };
        let at = self.edit(at, |Scope { subject, core, .. }| {
            (*subject, core.sources, core.clause) = (Some(name), vec![source], Clause::Where);
        });
        let alias = Goal::TargetAlias { is_explicit: false };
        match verb {
            Term::Insert => self.push(at, &[Goal::InsertColumns]),
            Term::Update => self.push(at, &[alias, Goal::Expect(Term::Set), Goal::Assignment]),
            _ => self.push(at, &[alias, Goal::ChangeFilter]),
        }
    }

    pub(super) fn end_in_change(&mut self, goal: Goal, at: State) -> Option<State> {
        match goal {
            Goal::Conflict | Goal::TargetAlias { is_explicit: false } | Goal::Returning => Some(at),
            Goal::InsertColumns | Goal::InsertRows => {
                let width = match self.scopes[at.scope].listed.len() {
                    0 => self.target(at.scope)?.writable.len(),
                    listed => listed,
                };
                let at = self.push(at, &[Goal::Returning])?;
                self.open(at, Purpose::Statement, Some(width))
            }
            Goal::MoreAssignments => self.push(at, &[Goal::ChangeFilter]),
            Goal::ChangeFilter => self.push(at, &[Goal::Returning]),
            _ => None,
        }
    }
}
