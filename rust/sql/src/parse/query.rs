//! A query's clauses, but for `FROM`.

use super::goal::{Check, Keys};
use super::{Goal, List, Place, Quote, Reader, Shape, State, Token};
use crate::names::{Name, Term};
use crate::scope::{
    Clause, Context, Core, MOST_COLUMNS, Output, Purpose, Relation, Scope, Source, Uses,
};

/// SQLite takes 500 cores.
const MOST_COMPOUNDS: u16 = 499;

impl Reader {
    /// Begins a query within that of `at`.
    pub(super) fn open(
        &mut self,
        at: State,
        purpose: Purpose,
        width: Option<usize>,
    ) -> Option<State> {
        let at = self.push(at, &[Goal::Query, Goal::EndQuery])?;
        let scope = Scope { parent: Some(at.scope), purpose, width, ..Scope::default() };
        Some(State { scope: self.scopes.add(scope), shape: Shape::Other, ..at })
    }

    pub(super) fn enter(&mut self, at: State, clause: Clause, allowed: Uses) -> State {
        self.edit(at, |Scope { core, .. }| {
            (core.clause, core.context) = (clause, Context { allowed, ..Context::default() });
        })
    }

    /// `BY` and a list of keys.
    pub(super) fn keys(&mut self, at: State, keys: Keys) -> Option<State> {
        let at = self.key(at, keys, 1)?;
        self.push(at, &[Goal::Expect(Term::By)])
    }

    fn key(&mut self, at: State, keys: Keys, count: u16) -> Option<State> {
        let mut at = self.push(at, &[Goal::MoreKeys(keys, count)])?;
        if !matches!(keys, Keys::Group | Keys::Partition) {
            at = self.push(at, &[Goal::Direction, Goal::Nulls])?;
        }
        match keys {
            Keys::Compound => self.push(at, &[Goal::Key]),
            Keys::Group | Keys::Order => self.operand(at, Place::Key, 0, Check::Ordinal),
            Keys::Partition | Keys::Window => self.expression(at, Place::Other, &[]),
        }
    }

    pub(super) fn output(&mut self, at: State) -> Option<State> {
        let goals = [Goal::OutputAlias { is_explicit: false }, Goal::MoreOutputs];
        self.expression(at, Place::Output, &goals)
    }

    /// Returns whether `name` may be an alias. After a parenthesis, two words may be keywords.
    pub(super) fn is_alias(&self, name: Name, quote: Quote, is_explicit: bool) -> bool {
        let names = &self.scopes.names;
        let is_suffix = matches!(names[name].term, Some(Term::Filter | Term::Over));
        !names.is_truth(name) && (is_explicit || quote != Quote::Bare || !is_suffix)
    }

    fn end_output(&mut self, at: State, alias: Option<Name>) -> State {
        let is_integer = matches!(at.shape, Shape::Integer(_) | Shape::Signed);
        let column = if let Shape::Column(column) = at.shape { Some(column) } else { None };
        self.edit(State { shape: Shape::Other, ..at }, |Scope { core, .. }| {
            let uses = std::mem::take(&mut core.context.seen);
            core.outputs.push(Output::Value { alias, column, uses, is_integer });
        })
    }

    /// Ends a select list with `count` more results.
    fn pad(&mut self, at: State, count: usize) -> Option<State> {
        let scope = &self.scopes[at.scope];
        (scope.core.outputs.len() + count <= scope.width.unwrap_or(MOST_COLUMNS)).then_some(())?;
        let at = self.edit(at, |scope| scope.core.padding = count);
        self.push(at, &[Goal::From])
    }

    fn row(&mut self, at: State) -> Option<State> {
        let at = self.expression(at, Place::Value, &[Goal::Cells(1), Goal::MoreRows])?;
        self.push(at, &[Goal::Expect(Term::Open)])
    }

    pub(super) fn take_in_query(&mut self, goal: Goal, at: State, token: Token) -> Option<State> {
        let term = match token {
            Token::Term(term) => term,
            Token::Name(name, quote) => return self.take_name_in_query(goal, at, name, quote),
            Token::Ones(count) if goal == Goal::MoreOutputs => return self.pad(at, count.into()),
            _ => return None,
        };
        let scope = &self.scopes[at.scope];
        let width = scope.width.unwrap_or(MOST_COLUMNS);
        match (goal, term) {
            (Goal::Query, Term::With) => {
                let goals = [Goal::CommonName, Goal::MoreCommons, Goal::Core, Goal::Pad, Goal::Pad];
                let at = self.push(at, &goals)?;
                self.push(at, &[Goal::Maybe(Term::Recursive)])
            }
            (Goal::CommonColumns, Term::Open) => self.list(at, List::Common),
            (Goal::MoreCommons, Term::Comma) => self.push(at, &[Goal::CommonName, goal]),
            (Goal::MoreListed(list), Term::Comma) if scope.listed.len() < MOST_COLUMNS => {
                self.list(at, list)
            }
            (Goal::MoreListed(_), Term::Close) => Some(at),
            (Goal::Core, Term::Select) => {
                let parent = scope.parent.filter(|_| scope.purpose == Purpose::Derived);
                let joined = parent.map_or(0, |parent| self.scopes[parent].core.joined);
                let at = self.edit(at, |Scope { core, .. }| {
                    (core.clause, core.context.allowed) = (Clause::Outputs, Uses::ALL);
                    core.joined = joined;
                });
                let at = self.output(at)?;
                self.push(at, &[Goal::Quantifier])
            }
            (Goal::Core, Term::Values) => {
                let at = self.enter(at, Clause::Values, Uses::NONE);
                self.row(at)
            }
            (Goal::Quantifier, Term::Distinct | Term::All) => Some(at),
            (Goal::OutputAlias { is_explicit: false }, Term::As) => {
                self.push(at, &[Goal::OutputAlias { is_explicit: true }])
            }
            (Goal::MoreOutputs, Term::Comma) if scope.core.outputs.len() < width => self.output(at),
            (Goal::Cells(count), Term::Comma) if usize::from(count) < width => {
                self.expression(at, Place::Value, &[Goal::Cells(count + 1)])
            }
            (Goal::Cells(count), Term::Close) => self.end_row(at, count.into()),
            (Goal::MoreRows, Term::Comma) => self.row(at),
            (Goal::Where, Term::Where) => self.expression(at, Place::Other, &[Goal::Group]),
            (Goal::Group, Term::Group) if !scope.core.is_recursive => {
                let at = self.edit(at, |scope| scope.core.is_aggregate = true);
                let at = self.enter(at, Clause::Group, Uses::NONE);
                self.keys(at, Keys::Group)
            }
            (Goal::Having, Term::Having) => {
                let is_grouped = scope.core.clause == Clause::Group;
                let at = self.edit(at, |scope| scope.core.bars_windows |= !is_grouped);
                let at = self.enter(at, Clause::Having, Uses { aggregate: true, window: false });
                self.expression(at, Place::Other, &[Goal::Compound])
            }
            (Goal::Compound, Term::Union | Term::Intersect | Term::Except) => {
                self.compound(at, term)
            }
            (Goal::Order, Term::Order) if scope.compounds > 0 => {
                let at = self.enter(at, Clause::Keys, Uses::NONE);
                self.keys(at, Keys::Compound)
            }
            (Goal::Order, Term::Order) => {
                let Core { is_aggregate, bars_windows, .. } = scope.core;
                let allowed =
                    Uses { aggregate: is_aggregate, window: !(is_aggregate && bars_windows) };
                let at = self.enter(at, Clause::Order, allowed);
                self.keys(at, Keys::Order)
            }
            (Goal::MoreKeys(keys, count), Term::Comma) if usize::from(count) < MOST_COLUMNS / 4 => {
                self.key(at, keys, count + 1)
            }
            (Goal::Direction, Term::Asc | Term::Desc) => Some(State { shape: Shape::Other, ..at }),
            (Goal::Nulls, Term::Nulls) => self.push(at, &[Goal::Either(Term::First, Term::Last)]),
            (Goal::Limit, Term::Limit) => {
                let at = self.edit(at, |scope| (scope.core, scope.keys) = Default::default());
                self.expression(at, Place::Other, &[Goal::Offset])
            }
            (Goal::Offset, Term::Offset | Term::Comma) => {
                self.expression(at, Place::Other, &[Goal::Pad; 6])
            }
            _ => None,
        }
    }

    fn take_name_in_query(
        &mut self,
        goal: Goal,
        at: State,
        name: Name,
        quote: Quote,
    ) -> Option<State> {
        match goal {
            Goal::CommonName if self.is_new_table(at.scope, name) => {
                let at = self.edit(at, |scope| scope.subject = Some(name));
                let body = [Goal::Expect(Term::As), Goal::Expect(Term::Open), Goal::CommonBody];
                let at = self.push(at, &body)?;
                self.push(at, &[Goal::CommonColumns])
            }
            Goal::Listed(List::Common) if self.is_alias(name, quote, true) => {
                self.add_listed(at, name)
            }
            Goal::OutputAlias { is_explicit } if self.is_alias(name, quote, is_explicit) => {
                Some(self.end_output(at, Some(name)))
            }
            // No name begins with a digit, so this is the place of a result.
            Goal::Key if quote == Quote::Bare && !self.scopes.names[name].is_word => {
                let place = self.scopes.names.text(name).parse().ok().filter(|&place| place > 0)?;
                (Some(place) <= self.scopes[at.scope].width).then_some(at)
            }
            Goal::Key => {
                let place = Place::Other;
                self.push(
                    at,
                    &[Goal::Named { name, place, may_be_called: false, may_be_text: false }],
                )
            }
            _ => None,
        }
    }

    pub(super) fn list(&mut self, at: State, list: List) -> Option<State> {
        self.push(at, &[Goal::Listed(list), Goal::MoreListed(list)])
    }

    pub(super) fn add_listed(&mut self, at: State, name: Name) -> Option<State> {
        let is_new = !self.scopes[at.scope].listed.contains(&name);
        is_new.then(|| self.edit(at, |scope| scope.listed.push(name)))
    }

    fn end_row(&mut self, at: State, count: usize) -> Option<State> {
        let scope = &self.scopes[at.scope];
        if scope.result.is_some() || scope.width.is_some_and(|width| width != count) {
            return (scope.width == Some(count)).then_some(at);
        }
        let names = &mut self.scopes.names;
        let columns = (1..=count).map(|place| Some(names.of(&format!("column{place}")))).collect();
        let result = self.scopes.relation(Relation { columns, ..Relation::default() });
        Some(self.edit(at, |scope| (scope.width, scope.result) = (Some(count), Some(result))))
    }

    fn compound(&mut self, at: State, operator: Term) -> Option<State> {
        let scope = &self.scopes[at.scope];
        let (compounds, follows_union) = (scope.compounds, operator == Term::Union);
        (compounds < MOST_COMPOUNDS && !scope.core.is_recursive).then_some(())?;
        let at = self.edit(at, |scope| {
            (scope.compounds, scope.core) =
                (compounds + 1, Core { follows_union, ..Core::default() });
        });
        let goals = [Goal::Maybe(Term::All), Goal::Core, Goal::Pad];
        self.push(at, &goals[usize::from(!follows_union)..if compounds == 0 { 3 } else { 2 }])
    }

    pub(super) fn end_in_query(&mut self, goal: Goal, at: State) -> Option<State> {
        let (scope, at) = (
            &self.scopes[at.scope],
            match goal {
                Goal::OutputAlias { .. } => at,
                _ => State { shape: Shape::Other, ..at },
            },
        );
        let next = match goal {
            Goal::CommonColumns | Goal::MoreCommons | Goal::Quantifier => return Some(at),
            Goal::Direction | Goal::Nulls | Goal::Limit | Goal::Offset => return Some(at),
            Goal::CommonBody => {
                let width = Some(scope.listed.len()).filter(|&width| width > 0);
                let at = self.push(at, &[Goal::Expect(Term::Close)])?;
                return self.open(at, Purpose::Common, width);
            }
            Goal::OutputAlias { is_explicit: false } => return Some(self.end_output(at, None)),
            Goal::MoreOutputs if scope.core.clause == Clause::Returning => {
                return (self.scopes.results(&scope.core).len() <= MOST_COLUMNS).then_some(at);
            }
            Goal::MoreOutputs => {
                let is_short = Some(scope.core.outputs.len()) < scope.width;
                (!is_short || scope.core.stars() > 0).then_some(Goal::From)?
            }
            // Nothing but a compound operator may follow `VALUES`.
            Goal::Compound if scope.core.clause == Clause::Values => return Some(at),
            Goal::EndQuery => return self.close(at),
            Goal::Query => Goal::Core,
            Goal::Where => Goal::Group,
            Goal::MoreKeys(Keys::Group, _) => Goal::Having,
            Goal::Group
                if scope.core.is_aggregate
                    && !scope.core.has_window
                    && self.catalog.dialect.has_right_joins =>
            {
                Goal::Having
            }
            Goal::MoreRows | Goal::Group | Goal::Having => Goal::Compound,
            Goal::Compound => Goal::Order,
            Goal::Order | Goal::MoreKeys(Keys::Order | Keys::Compound, _) => Goal::Limit,
            Goal::MoreKeys(Keys::Partition, _) => Goal::WindowOrder,
            Goal::MoreKeys(Keys::Window, count) => Goal::Frame(count),
            _ => return None,
        };
        self.push(at, &[next])
    }

    /// Goes back to the query around that of `at`.
    fn close(&mut self, at: State) -> Option<State> {
        let Scope { parent, purpose, result, most_joined, .. } = self.scopes[at.scope];
        let outside = State { scope: parent.unwrap_or_default(), ..at };
        Some(match purpose {
            Purpose::Statement | Purpose::Value => outside,
            Purpose::Derived => {
                let source = Source { name: None, relation: result?, merged: Vec::new() };
                self.edit(outside, |Scope { core, .. }| {
                    (core.joining, core.joined) = (Some(source), most_joined.max(core.joined + 1));
                })
            }
            Purpose::Common => {
                let relation = self.common(at.scope)?;
                self.edit(outside, |scope| {
                    scope.commons.extend(scope.subject.take().map(|name| (name, relation)));
                    scope.listed.clear();
                })
            }
        })
    }
}
