//! Takes one lexeme at a time.
//!
//! A state is a stack of *goals* and a scope. The top goal takes the next lexeme, or is *skipped*
//! and leaves it to those below. A skip does not depend on the lexeme, so each is made once.
//!
//! Invariant: every state that [`Reader::next`] returns has a completion. Most are known to by their
//! form. The others are *delicate*, and are tried.

mod call;
mod change;
mod expression;
mod goal;
mod query;
mod source;

use std::sync::Arc;

pub(crate) use goal::{Goal, List, Place};
use rustc_hash::FxHashMap;
use tokensieve_limits::meter;

use crate::catalog::Catalog;
use crate::menu::Menus;
use crate::names::{Name, Term};
use crate::scope::{Core, Reference, Scope, ScopeId, Scopes};
use crate::table::Interner;

/// Until 3.46, SQLite's parser has 100 places. The rest are for `EXPLAIN` and the last operand.
const DEEPEST: u8 = 86;
/// From here any completion stays within that.
const SHALLOW: u8 = 52;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Quote {
    Bare,
    Double,
    Back,
    Bracket,
    /// Only an alias after `AS` may be written as a string is.
    Single,
}

/// A lexeme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Token {
    Term(Term),
    Name(Name, Quote),
    /// Its value, or less if no more makes a difference.
    Integer(u16),
    Real,
    String,
    Blob,
    /// So many last results, as in `,1,1`. Advice takes them at once, however wide a query must be.
    Ones(u16),
}

/// What the last operand is, where that matters.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    #[default]
    Other,
    Integer(u16),
    /// An integer with a sign.
    Signed,
    Column(Reference),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct State {
    /// The goals, or None at the end.
    stack: Option<u32>,
    pub scope: ScopeId,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StateId(pub u32);

/// What is known of a state. None is not known yet.
#[derive(Clone)]
pub(crate) struct Facts {
    /// Its top goal, and the state without that.
    top: Option<(Goal, State)>,
    skipped: Option<Option<StateId>>,
    pub is_viable: Option<bool>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    depth: u8,
    is_delicate: bool,
}

/// The states of one language. It forgets none.
#[derive(Clone)]
pub(crate) struct Reader {
    pub catalog: Arc<Catalog>,
    pub scopes: Scopes,
    pub menus: Menus,
    pub states: Interner<State, Facts>,
    stacks: Interner<(Goal, Option<u32>), Load>,
    moves: FxHashMap<(StateId, Token), Option<StateId>>,
    /// By scope, a name that means nothing there.
    pub fresh: FxHashMap<ScopeId, Name>,
}

impl Reader {
    pub const START: StateId = StateId(0);

    pub fn new(catalog: Catalog, scopes: Scopes) -> Self {
        let (menus, states, stacks, moves, fresh) = Default::default();
        let mut reader =
            Self { catalog: catalog.into(), scopes, menus, states, stacks, moves, fresh };
        let goals = [Goal::Query, Goal::EndQuery, Goal::Maybe(Term::Semicolon)];
        let start = reader.push(State::default(), &goals).expect("three goals are few");
        reader.state(start);
        reader
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        let own = 160 * self.states.len()
            + 64 * self.stacks.len()
            + 40 * self.moves.len()
            + 16 * self.fresh.len();
        own + self.scopes.bytes + 40 * self.scopes.names.len() + self.menus.bytes
    }

    fn state(&mut self, state: State) -> StateId {
        StateId(self.states.add(state, |_| {
            let top = state.stack.map(|stack| *self.stacks.key(stack));
            let top = top.map(|(goal, stack)| (goal, State { stack, ..state }));
            Facts { top, skipped: None, is_viable: None }
        }))
    }

    /// The top goal of `id`, and what is left without it.
    #[inline]
    pub fn top(&self, id: StateId) -> Option<(Goal, State)> {
        self.states[id.0].top
    }

    /// The state after `token`, if the statement can then be completed.
    #[inline]
    pub fn next(&mut self, id: StateId, token: Token) -> Option<StateId> {
        match self.moves.get(&(id, token)) {
            Some(&known) => known,
            None => {
                let next = self.feed(id, token).filter(|&next| self.is_viable(next));
                self.moves.insert((id, token), next);
                next
            }
        }
    }

    /// Returns whether [`Self::next`] has been asked this.
    pub fn has_moved(&self, id: StateId, token: Token) -> bool {
        self.moves.contains_key(&(id, token))
    }

    /// The state after `token`, whether or not it can be completed.
    pub fn feed(&mut self, mut id: StateId, token: Token) -> Option<StateId> {
        loop {
            meter::spend(4);
            let (goal, below) = self.top(id)?;
            if self.bars(goal, below, token) {
                return None;
            } else if let Some(next) = self.give(id, token) {
                return Some(next);
            }
            id = self.skip(id)?;
        }
    }

    /// The state after `token`, if the top goal itself takes it.
    #[inline]
    pub fn give(&mut self, id: StateId, token: Token) -> Option<StateId> {
        let (goal, below) = self.top(id)?;
        let next = self.take(goal, below, token)?;
        if let Token::Name(name, _) = token {
            self.scopes.names[name].is_used = true;
        }
        Some(self.state(next))
    }

    /// The state in which the top goal is over, if it may be.
    #[inline]
    pub fn skip(&mut self, id: StateId) -> Option<StateId> {
        if let Some(known) = self.states[id.0].skipped {
            return known;
        }
        let next = self.top(id).and_then(|(goal, below)| self.end(goal, below));
        let next = next.map(|next| self.state(next));
        self.states[id.0].skipped = Some(next);
        next
    }

    pub fn is_final(&mut self, mut id: StateId) -> bool {
        while let Some(next) = self.skip(id) {
            id = next;
        }
        self.top(id).is_none()
    }

    /// Returns false only if `id` has a completion.
    pub fn is_delicate(&mut self, id: StateId) -> bool {
        let State { stack, scope, .. } = *self.states.key(id.0);
        stack.is_some_and(|stack| self.stacks[stack].is_delicate) || self.scopes.is_delicate(scope)
    }

    fn take(&mut self, goal: Goal, at: State, token: Token) -> Option<State> {
        match (goal, token) {
            (Goal::Expect(wanted) | Goal::Maybe(wanted), Token::Term(term)) => {
                (term == wanted).then_some(at)
            }
            (Goal::Either(a, b), Token::Term(term)) => (term == a || term == b).then_some(at),
            (Goal::Text, Token::String) | (Goal::Number, Token::Integer(_) | Token::Real) => {
                Some(at)
            }
            _ if goal.is_of_expression() => self
                .take_in_expression(goal, at, token)
                .or_else(|| self.take_in_call(goal, at, token)),
            _ => (self.take_in_query(goal, at, token))
                .or_else(|| self.take_in_from(goal, at, token))
                .or_else(|| self.take_in_change(goal, at, token)),
        }
    }

    fn end(&mut self, goal: Goal, at: State) -> Option<State> {
        match goal {
            Goal::Maybe(_) | Goal::Pad | Goal::Alone(_) => Some(at),
            _ if goal.is_of_expression() => {
                self.end_in_expression(goal, at).or_else(|| self.end_in_call(goal, at))
            }
            _ => (self.end_in_query(goal, at))
                .or_else(|| self.end_in_from(goal, at))
                .or_else(|| self.end_in_change(goal, at)),
        }
    }

    /// `at` with `goals` on top, the first uppermost, unless SQLite's parser would overflow.
    fn push(&mut self, mut at: State, goals: &[Goal]) -> Option<State> {
        for &goal in goals.iter().rev() {
            meter::spend(6);
            let below = at.stack.map(|stack| self.stacks[stack]).unwrap_or_default();
            let depth = Some(below.depth + goal.depth()).filter(|&depth| depth <= DEEPEST)?;
            let is_delicate = below.is_delicate || goal.is_delicate() || depth > SHALLOW;
            at.stack = Some(self.stacks.add((goal, at.stack), |_| Load { depth, is_delicate }));
        }
        Some(at)
    }

    fn pop(&self, at: State) -> Option<(Goal, State)> {
        let (goal, stack) = *self.stacks.key(at.stack?);
        Some((goal, State { stack, ..at }))
    }

    fn core(&self, at: State) -> &Core {
        &self.scopes[at.scope].core
    }

    fn edit(&mut self, at: State, change: impl FnOnce(&mut Scope)) -> State {
        State { scope: self.scopes.edit(at.scope, change), ..at }
    }
}
