//! Operands and operators, by SQLite's precedence.

use super::goal::{Check, Items};
use super::{Goal, Place, Quote, Reader, Shape, State, Token};
use crate::names::{Name, Term};
use crate::resolve::Lookup;
use crate::scope::{Clause, Found, Output, Purpose, Reference};

const AND: u8 = 2;
const NOT: u8 = 3;
const TEST: u8 = 4;
const ORDERING: u8 = 5;
const COLLATE: u8 = 10;
/// Each operator in a row makes an expression deeper, and SQLite takes a depth of 1,000.
const MOST_OPERATORS: u16 = 450;
const WIDEST_ROW: u8 = 100;

const CLOSE: Goal = Goal::Expect(Term::Close);

/// How tightly `term` binds after an operand.
fn precedence(term: Term) -> Option<u8> {
    use Term::*;
    Some(match term {
        Or => 1,
        And => AND,
        Not | Is | IsNull | NotNull | In | Between | Like | Glob | Regexp | Match => TEST,
        Equal | DoubleEqual | BangEqual | Unequal => TEST,
        Less | AtMost | Greater | AtLeast => ORDERING,
        BitAnd | BitOr | ShiftLeft | ShiftRight => 6,
        Plus | Minus => 7,
        Star | Slash | Percent => 8,
        Concat | Arrow | LongArrow => 9,
        Collate => COLLATE,
        _ => return None,
    })
}

fn operators(least: u8, check: Check) -> Goal {
    Goal::Operators { least, count: 0, check }
}

impl Reader {
    /// An expression, and then `goals`.
    pub(super) fn expression(&mut self, at: State, place: Place, goals: &[Goal]) -> Option<State> {
        let at = self.push(at, goals)?;
        self.operand(at, place, 0, Check::Nothing)
    }

    /// An operand, with the operators that bind at `least` so tightly.
    pub(super) fn operand(
        &mut self,
        at: State,
        place: Place,
        least: u8,
        check: Check,
    ) -> Option<State> {
        let at = State { shape: Shape::Other, ..at };
        self.push(at, &[Goal::Operand(place), operators(least, check)])
    }

    /// Returns whether SQLite would give `token` to `goal`, which must not take it.
    #[inline]
    pub fn bars(&self, goal: Goal, at: State, token: Token) -> bool {
        let binds = |least| matches!(token, Token::Term(term) if precedence(term) >= Some(least));
        match goal {
            Goal::Alone(least) => binds(least),
            Goal::Operators { least, count, .. } => {
                let is_dropped = at.shape == Shape::Integer(0) && token == Token::Term(Term::And);
                (is_dropped || count == MOST_OPERATORS) && binds(least)
            }
            _ => false,
        }
    }

    pub(super) fn take_in_expression(
        &mut self,
        goal: Goal,
        at: State,
        token: Token,
    ) -> Option<State> {
        let at = if let Goal::Operand(_) = goal { other(at) } else { at };
        let term = match token {
            Token::Term(term) => term,
            Token::Name(name, quote) => return self.take_name(goal, at, name, quote),
            Token::Ones(_) => return None,
            _ if !matches!(goal, Goal::Operand(_)) => return None,
            Token::Integer(value) => {
                let shape = match self.core(at).clause {
                    Clause::Group | Clause::Order => Shape::Integer(value),
                    Clause::Outputs => Shape::Integer(value),
                    _ => Shape::Other,
                };
                return Some(State { shape, ..at });
            }
            Token::Real | Token::String | Token::Blob => return Some(at),
        };
        match (goal, term) {
            (Goal::Operand(place), _) => self.begin_operand(at, place, term),
            (Goal::Named { name, place, .. }, Term::Dot) => {
                self.push(at, &[Goal::Member(name, place)])
            }
            (Goal::Named { name, may_be_called: true, .. }, Term::Open) => self.call(at, name),
            (Goal::Member(qualifier, Place::Output), Term::Star) => self.star(at, Some(qualifier)),
            (Goal::Operators { least, count, check }, _) => {
                let binding = precedence(term).filter(|&binding| binding >= least)?;
                let at = self.push(at, &[Goal::Operators { least, count: count + 1, check }])?;
                self.operator(at, term, binding)
            }
            (Goal::Negated, Term::Null) => Some(at),
            (Goal::Negated, Term::In | Term::Between | Term::Like | Term::Glob | Term::Regexp) => {
                self.operator(at, term, TEST)
            }
            (Goal::DistinctFrom, Term::Distinct) if self.catalog.dialect.has_right_joins => {
                self.push(at, &[Goal::Expect(Term::From)])
            }
            (Goal::Escape, Term::Escape) => self.push(at, &[Goal::Text, Goal::Alone(ORDERING)]),
            (Goal::TypeSize, Term::Open) => self.push(at, &[Goal::Number, Goal::TypeScale, CLOSE]),
            (Goal::TypeScale, Term::Comma) => self.push(at, &[Goal::Number]),
            (Goal::Inside(items), Term::Select | Term::With | Term::Values) => {
                let width = if let Items::Exactly(width) = items { width } else { 1 };
                let at = self.push(at, &[Goal::Subquery(Some(width)), CLOSE])?;
                let id = self.state(at);
                self.feed(id, token).map(|next| *self.states.key(next.0))
            }
            (Goal::More(items, count), Term::Comma) => {
                let count = match items {
                    Items::List => Some(1),
                    Items::One => None,
                    Items::OneOrRow => (count < WIDEST_ROW).then_some(count + 1),
                    Items::Exactly(width) => (count < width).then_some(count + 1),
                    Items::OneOrTwo => (count < 2).then_some(2),
                };
                self.expression(at, Place::Value, &[Goal::More(items, count?)])
            }
            (Goal::More(items, count), Term::Close) => match items {
                Items::One | Items::OneOrRow if count == 1 => Some(at),
                Items::OneOrRow => {
                    self.push(other(at), &[Goal::Compare { width: count, is_negated: false }])
                }
                Items::Exactly(width) if count < width => None,
                _ => Some(other(at)),
            },
            (Goal::Compare { width, is_negated: false }, Term::Not) => {
                self.push(at, &[Goal::Compare { width, is_negated: true }])
            }
            (Goal::Compare { width, .. }, Term::In) => {
                self.push(at, &[Goal::Expect(Term::Open), Goal::Subquery(Some(width)), CLOSE])
            }
            (Goal::Compare { width, is_negated: false }, _) if is_comparison(term) => {
                let row = Goal::Inside(Items::Exactly(width));
                self.push(at, &[Goal::Expect(Term::Open), row, Goal::Alone(TEST), Goal::Pad])
            }
            (Goal::CaseBase | Goal::Case, Term::When) => self.when(at),
            (Goal::Case, Term::Else) => self.expression(
                at,
                Place::Value,
                &[Goal::Expect(Term::End), Goal::Pad, Goal::Pad, NOT_SIGN],
            ),
            (Goal::Case, Term::End) => Some(other(at)),
            _ => None,
        }
    }

    fn take_name(&mut self, goal: Goal, at: State, name: Name, quote: Quote) -> Option<State> {
        match goal {
            Goal::Operand(place) => {
                let may_be_called =
                    quote == Quote::Bare && self.catalog.functions.contains_key(&name);
                let may_be_text = (quote, place) == (Quote::Double, Place::Value)
                    && self.catalog.dialect.has_quoted_strings
                    && !self.scopes.names[name].is_column;
                self.push(at, &[Goal::Named { name, place, may_be_called, may_be_text }])
            }
            Goal::Member(qualifier, _) => {
                self.column(at, Reference { qualifier: Some(qualifier), name }, false)
            }
            Goal::Collation => self.catalog.collations.contains(&name).then_some(at),
            Goal::Type if self.catalog.types.contains(&name) => {
                self.push(at, &[Goal::Maybe(Term::Precision), Goal::TypeSize])
            }
            _ => None,
        }
    }

    /// Returns whether the operand before `at` may be a `NOT`, or a comparison of rows.
    pub fn is_loose(&self, at: State) -> bool {
        matches!(self.pop(at), Some((Goal::Operators { least: ..=NOT, .. }, _)))
    }

    fn begin_operand(&mut self, at: State, place: Place, term: Term) -> Option<State> {
        match term {
            Term::Star if place == Place::Output => self.star(at, None),
            Term::Null | Term::CurrentDate | Term::CurrentTime | Term::CurrentTimestamp => Some(at),
            // A column of that name would come first.
            Term::True | Term::False => {
                (!self.scopes.names[self.scopes.names.of_term(term)].is_column).then_some(at)
            }
            Term::Plus | Term::Minus | Term::Tilde => {
                let end = Goal::Prefixed { is_sign: term != Term::Tilde };
                self.push(at, &[Goal::Operand(Place::Other), end])
            }
            Term::Not if self.is_loose(at) => {
                let at = self.push(at, &[NOT_SIGN])?;
                self.operand(at, Place::Other, NOT, Check::Nothing)
            }
            Term::Open => {
                let items = if self.is_loose(at) { Items::OneOrRow } else { Items::One };
                self.push(at, &[Goal::Inside(items)])
            }
            Term::Exists => self.push(at, &[Goal::Expect(Term::Open), Goal::Subquery(None), CLOSE]),
            Term::Cast => {
                let at = self.expression(
                    at,
                    Place::Other,
                    &[Goal::Expect(Term::As), Goal::Type, CLOSE, NOT_SIGN, Goal::Pad],
                )?;
                self.push(at, &[Goal::Expect(Term::Open)])
            }
            Term::Case => self.push(at, &[Goal::CaseBase]),
            _ => None,
        }
    }

    /// What follows the operator `term`.
    fn operator(&mut self, at: State, term: Term, binding: u8) -> Option<State> {
        if term == Term::Collate {
            return self.push(at, &[Goal::Collation]);
        }
        let (at, called) = (other(at), if term == Term::LongArrow { Term::Arrow } else { term });
        let is_optional = matches!(called, Term::Arrow | Term::Regexp | Term::Match);
        if is_optional && !self.catalog.has_operator(&self.scopes.names, called) {
            return None;
        }
        let right =
            |reader: &mut Self, at| reader.operand(at, Place::Value, binding + 1, Check::Nothing);
        match term {
            Term::IsNull | Term::NotNull => Some(at),
            Term::Not => self.push(at, &[Goal::Negated]),
            Term::In => self.push(at, &[Goal::Expect(Term::Open), Goal::Inside(Items::List)]),
            // A virtual table may have no plan for any other pattern.
            Term::Match => self.push(at, &[Goal::Text, Goal::Alone(TEST)]),
            Term::Or => self.operand(at, Place::Other, binding + 1, Check::Nothing),
            Term::And => self.operand(at, Place::Other, binding + 1, Check::Zero),
            Term::Is => {
                let at = right(self, at)?;
                self.push(at, &[Goal::Maybe(Term::Not), Goal::DistinctFrom])
            }
            Term::Between => {
                let at = right(self, at)?;
                let at = self.push(at, &[Goal::Expect(Term::And)])?;
                right(self, at)
            }
            Term::Like => {
                let at = self.push(at, &[Goal::Escape])?;
                right(self, at)
            }
            _ => right(self, at),
        }
    }

    fn when(&mut self, at: State) -> Option<State> {
        let at = self.expression(at, Place::Value, &[Goal::Case])?;
        self.expression(at, Place::Other, &[Goal::Expect(Term::Then)])
    }

    /// `*` as a whole result, for which the goals of an expression and its alias go.
    fn star(&mut self, at: State, qualifier: Option<Name>) -> Option<State> {
        let mut at = self.pop(self.pop(at)?.1)?.1;
        if qualifier.is_some() {
            let reference = Reference { qualifier, name: Name::STAR };
            let lookup = Lookup { reference, is_own: true, is_optional: false };
            (self.core(at).clause == Clause::Outputs).then_some(())?;
            at.scope = self.resolve(at.scope, lookup)?.0;
        }
        Some(self.edit(at, |scope| scope.core.outputs.push(Output::Star(qualifier))))
    }

    fn column(&mut self, at: State, reference: Reference, is_optional: bool) -> Option<State> {
        let (scope, found) =
            self.resolve(at.scope, Lookup { reference, is_own: true, is_optional })?;
        let at = State { scope, ..at };
        match self.core(at).clause {
            Clause::Outputs if !is_optional => {
                Some(State { shape: Shape::Column(reference), ..at })
            }
            Clause::From | Clause::Where | Clause::Having if found == Found::Hidden => {
                self.catalog.has_operator(&self.scopes.names, Term::Match).then_some(())?;
                self.push(at, &[Goal::Expect(Term::Match), Goal::Text, Goal::Alone(TEST)])
            }
            _ => Some(at),
        }
    }

    pub(super) fn end_in_expression(&mut self, goal: Goal, at: State) -> Option<State> {
        match goal {
            Goal::Named { name, place, may_be_text, .. } => {
                self.column(at, Reference::bare(name), may_be_text).or_else(|| {
                    // An alias that is a whole key comes before any column.
                    let is_alias = self.core(at).aliases.iter().any(|alias| alias.0 == name);
                    let is_key = place == Place::Key && self.core(at).clause == Clause::Order;
                    self.push(at, &[Goal::Alone(0)]).filter(|_| is_alias && is_key)
                })
            }
            Goal::Prefixed { is_sign } => {
                let is_signed = is_sign && matches!(at.shape, Shape::Integer(_) | Shape::Signed);
                Some(State { shape: if is_signed { Shape::Signed } else { Shape::Other }, ..at })
            }
            Goal::Operators { least, check, .. } => {
                let is_refused = match (check, at.shape) {
                    (Check::Zero, Shape::Integer(0)) | (Check::Ordinal, Shape::Signed) => true,
                    (Check::Ordinal, Shape::Integer(place)) => !self.is_ordinal(at, place.into()),
                    _ => false,
                };
                (!is_refused).then(|| if least == 0 { at } else { other(at) })
            }
            Goal::DistinctFrom | Goal::Escape | Goal::TypeSize | Goal::TypeScale => Some(at),
            Goal::Inside(items) => {
                let is_first = matches!(items, Items::One | Items::OneOrRow);
                let place = if is_first { Place::Other } else { Place::Value };
                self.expression(at, place, &[Goal::More(items, 1)])
            }
            Goal::Subquery(width) => self.open(at, Purpose::Value, width.map(usize::from)),
            Goal::CaseBase => {
                let at = self.when(at)?;
                self.expression(at, Place::Other, &[Goal::Expect(Term::When)])
            }
            _ => None,
        }
    }

    fn is_ordinal(&self, at: State, place: usize) -> bool {
        let scope = &self.scopes[at.scope];
        let is_computed =
            scope.core.clause == Clause::Group && scope.core.computed.contains(&place);
        place > 0 && Some(place) <= scope.width && !is_computed
    }
}

/// Ends an operand that is more than the one inside it.
const NOT_SIGN: Goal = Goal::Prefixed { is_sign: false };

fn other(at: State) -> State {
    State { shape: Shape::Other, ..at }
}

fn is_comparison(term: Term) -> bool {
    use Term::*;
    matches!(term, Equal | DoubleEqual | BangEqual | Unequal | Less | AtMost | Greater | AtLeast)
}
