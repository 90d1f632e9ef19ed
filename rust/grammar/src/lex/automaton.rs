//! What a lexer steps: the derivatives of a pattern, or just a place in a literal.
//!
//! A set of tools has thousands of literals, and few are ever read. So a literal is given no tables.

use std::sync::{Arc, LazyLock};

use tokensieve_automata::{Alphabet, CharSet, Ending, Expression, Lazy, StateId};
use tokensieve_limits::meter;

use super::{Spec, Starts};
use crate::Result;

/// Only the first states of a small expression have a [`Place`].
const MOST_PLACES: usize = 256;
const MOST_PLACED_SIZE: usize = 2000;

/// The classes that all literals read: each ASCII character, and the rest.
static ASCII: LazyLock<Arc<Alphabet>> = LazyLock::new(|| {
    let sets = Vec::from_iter(('\0'..='\x7F').map(|char| CharSet::from_ranges([(char, char)])));
    let alphabet = meter::unmetered(|| Alphabet::separating(&Vec::from_iter(&sets)));
    Arc::new(alphabet.expect("no charge fails"))
});

#[derive(Clone)]
pub(super) enum Automaton {
    /// ASCII with no NUL. A state is the number of characters read.
    Literal(Box<str>),
    Lazy(Box<Lazy>, Option<Routes>),
}

/// For each state of free text that has been reached, the state and the character that led there.
type Routes = Vec<Option<(StateId, char)>>;

/// A state, in a form that means the same to every automaton of a vocabulary: an expression, and a
/// text that leads there.
pub(crate) type Place = (Expression, String);

impl Automaton {
    /// That of the texts of `spec` that use only `chars`.
    pub fn new(spec: &Spec, chars: &CharSet) -> Result<Self> {
        let is_simple = |char| ('\x01'..='\x7F').contains(&char) && chars.contains(char);
        if spec.is_plain()
            && let Some(text) = spec.expression.as_literal()
            && text.chars().all(is_simple)
        {
            meter::charge(64 + text.len())?;
            return Ok(Self::Literal(text.into()));
        }
        meter::charge(512)?;
        let outline = spec.expression.outline();
        let lazy = Self::lazy(spec.expression.clone(), chars, spec.ending)?;
        let is_free_text = spec.ending == Ending::Whole
            && outline.is_wide
            && !outline.has_assertions
            && outline.size <= MOST_PLACED_SIZE
            && lazy.longest_distance() == u64::MAX;
        Ok(Self::Lazy(lazy, is_free_text.then(|| vec![None; MOST_PLACES])))
    }

    pub fn lazy(expression: Expression, chars: &CharSet, ending: Ending) -> Result<Box<Lazy>> {
        Ok(Box::new(Lazy::of(expression, chars.clone(), ending)?))
    }

    /// Only a pattern has guards or counters, and only one is worth a sieve.
    #[inline]
    pub fn as_lazy(&mut self) -> Option<&mut Lazy> {
        if let Self::Lazy(lazy, _) = self { Some(lazy) } else { None }
    }

    /// What is left of a literal.
    #[inline]
    pub fn rest(&self, state: StateId) -> Option<&str> {
        if let Self::Literal(text) = self { Some(&text[state.0 as usize..]) } else { None }
    }

    pub fn alphabet(&self) -> &Arc<Alphabet> {
        match self {
            Self::Literal(_) => &ASCII,
            Self::Lazy(lazy, _) => lazy.alphabet(),
        }
    }

    pub fn chars(&self) -> CharSet {
        match self {
            Self::Literal(text) => CharSet::from_ranges(text.chars().map(|char| (char, char))),
            Self::Lazy(lazy, _) => lazy.expression().chars(),
        }
    }

    #[inline]
    pub fn step(&mut self, state: StateId, char: char) -> Result<Option<StateId>> {
        match self {
            Self::Literal(text) => {
                let next = text.as_bytes().get(state.0 as usize).copied().map(char::from);
                Ok((next == Some(char)).then_some(StateId(state.0 + 1)))
            }
            Self::Lazy(lazy, routes) => {
                let next = step(lazy, state, char)?;
                if let (Some(routes), Some(next)) = (routes, next)
                    && let Some(route @ None) = routes.get_mut(next.0 as usize)
                {
                    *route = Some((state, char));
                }
                Ok(next)
            }
        }
    }

    /// The place of `state`, if this is free text and steps have led there from `start`.
    pub fn place(&self, start: StateId, mut state: StateId) -> Option<Place> {
        let (Self::Lazy(lazy, Some(routes)), mut chars) = (self, Vec::new()) else { return None };
        while state != start {
            let (before, char) =
                routes.get(state.0 as usize)?.filter(|_| chars.len() < MOST_PLACES)?;
            chars.push(char);
            state = before;
        }
        Some((lazy.expression().clone(), chars.into_iter().rev().collect()))
    }

    /// The slot of a literal's next character, if this is one.
    pub fn only_slot(&self, state: StateId) -> Option<Starts> {
        Some(self.rest(state)?.bytes().take(1).map(Starts::of).collect())
    }

    #[inline]
    pub fn is_accepting(&self, state: StateId) -> bool {
        match self {
            Self::Literal(text) => text.len() == state.0 as usize,
            Self::Lazy(lazy, _) => lazy.is_accepting(state),
        }
    }

    #[inline]
    pub fn is_conditional(&self, state: StateId) -> bool {
        matches!(self, Self::Lazy(lazy, _) if lazy.is_conditional(state))
    }

    pub fn may_end_text(&mut self, state: StateId) -> Result<bool> {
        match self {
            Self::Literal(_) => Ok(self.is_accepting(state)),
            Self::Lazy(lazy, _) => Ok(lazy.may_end_text(state)?),
        }
    }

    pub fn distance(&mut self, state: StateId) -> Result<u64> {
        match self {
            Self::Literal(text) => Ok(text.len() as u64 - u64::from(state.0)),
            Self::Lazy(lazy, _) => Ok(lazy.distance(state)?),
        }
    }

    pub fn shortest(&mut self, state: StateId) -> Result<String> {
        match self {
            Self::Literal(text) => Ok(text[state.0 as usize..].to_owned()),
            Self::Lazy(lazy, _) => Ok(lazy.shortest(state)?),
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Self::Literal(text) => 256 + text.len(),
            Self::Lazy(lazy, _) => lazy.memory(),
        }
    }
}

#[inline]
pub(super) fn step(lazy: &mut Lazy, state: StateId, char: char) -> Result<Option<StateId>> {
    Ok(lazy.step(state, lazy.alphabet().class_of(char))?)
}
