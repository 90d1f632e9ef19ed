//! One interface over the machines that read bytes and compute masks. End tokens are not theirs.
//!
//! Invariant: a [`State`] is only ever given to the machine that made it.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_grammar::{GrammarIndex, GrammarState};
use tokensieve_json::{JsonIndex, JsonState};
use tokensieve_regular::{Closing, Regular, RegularIndex, RegularState};
use tokensieve_vocab::TokenId;

use crate::constraint::Kind;
use crate::{Constraint, Error, Vocabulary};

pub(crate) enum Machine {
    /// The index that new sequences get.
    Regular(Mutex<Arc<RegularIndex>>),
    Json(Box<JsonIndex>),
    Grammar(Box<GrammarIndex>),
}

/// A text that can still be completed. Cloning is O(1).
#[derive(Clone)]
pub(crate) enum State {
    Regular(Arc<RegularIndex>, RegularState),
    Json(JsonState),
    Grammar(GrammarState),
}

/// Evaluates `$call` with the concrete machine and state, and `$wrap` as the state's variant.
macro_rules! dispatch {
    ($machine:ident, $state:ident, |$inner:ident, $wrap:pat_param| $call:expr) => {
        match ($machine, $state) {
            (_, State::Regular($inner, $state)) => {
                let $wrap = |state: RegularState| State::Regular($inner.clone(), state);
                $call
            }
            (Machine::Json($inner), State::Json($state)) => {
                let $wrap = State::Json;
                $call
            }
            (Machine::Grammar($inner), State::Grammar($state)) => {
                let $wrap = State::Grammar;
                $call
            }
            _ => unreachable!("a state belongs to the machine that made it"),
        }
    };
}

impl Machine {
    pub fn new(language: &Constraint, vocab: &Vocabulary) -> Result<Self, Error> {
        let fault = |error| Error::compiling_regular(error, "");
        let regular = |language: &Regular| {
            let index = RegularIndex::new(language, vocab.sieve.clone()).map_err(fault)?;
            Ok(Self::Regular(Arc::new(index).into()))
        };
        match &language.kind {
            Kind::Regular(language) => regular(language),
            Kind::Json(json) => JsonIndex::new(json, vocab.json.clone())
                .map(|index| Self::Json(Box::new(index.primed())))
                .map_err(Error::compiling_json),
            Kind::Grammar(language, _) => match language.blueprint().as_regular() {
                Some(expression) => regular(&Regular::of(expression.clone()).map_err(fault)?),
                None => {
                    let index = GrammarIndex::new(language, vocab.grammar.clone())?;
                    Ok(Self::Grammar(Box::new(index)))
                }
            },
        }
    }

    pub fn warm(&self) -> Result<(), Error> {
        match self {
            Self::Regular(current) => {
                let machine = current.lock().clone();
                machine.warm().map_err(Error::stepping)
            }
            Self::Json(machine) => machine.warm().map_err(Error::stepping),
            Self::Grammar(machine) => machine.warm().map_err(Error::stepping),
        }
    }

    /// Returns whether `vocab` is [`ragged`](super::ragged) for it. Patterns search tokens anyway.
    pub fn finds_ragged(&self, vocab: &Vocabulary) -> bool {
        let has_schemas = || match self {
            Self::Grammar(machine) => machine.has_schemas(),
            _ => true,
        };
        !matches!(self, Self::Regular(_))
            && (!vocab.has_lone_chars || !vocab.json.spells_bytewise && has_schemas())
    }

    pub fn memory(&self) -> usize {
        match self {
            Self::Regular(current) => current.lock().memory(),
            Self::Json(machine) => machine.memory(),
            Self::Grammar(machine) => machine.memory(),
        }
    }

    pub fn start(&self) -> State {
        match self {
            Self::Regular(current) => {
                let mut machine = current.lock();
                if let Some(renewed) = machine.renewed() {
                    *machine = renewed.into();
                }
                State::Regular(machine.clone(), machine.start())
            }
            Self::Json(machine) => State::Json(machine.start()),
            Self::Grammar(machine) => State::Grammar(machine.start()),
        }
    }

    /// Returns the state after `bytes`, if the text can still be completed.
    #[inline]
    pub fn advance(&self, state: &State, bytes: &[u8]) -> Result<Option<State>, Error> {
        dispatch!(self, state, |machine, wrap| {
            Ok(machine.advance(state, bytes).map_err(Error::stepping)?.map(wrap))
        })
    }

    /// Like [`Self::advance`] within a token, where no run of whole tokens need complete the text.
    pub fn pass(&self, state: &State, byte: u8) -> Result<Option<State>, Error> {
        let State::Regular(machine, inner) = state else { return self.advance(state, &[byte]) };
        let next = machine.pass(inner, byte).map_err(Error::stepping)?;
        Ok(next.map(|next| State::Regular(machine.clone(), next)))
    }

    /// Returns whether a token may not end in `state`, which came from [`Self::pass`].
    pub fn is_dead_end(&self, state: &State) -> Result<bool, Error> {
        let State::Regular(machine, state) = state else { return Ok(false) };
        machine.is_dead_end(state).map_err(Error::stepping)
    }

    /// Like [`Self::advance`], for text that counts against token caps: as one token if it
    /// `is_token`, and otherwise as the fewest that spell it.
    #[inline]
    pub fn write(
        &self,
        state: &State,
        bytes: &[u8],
        is_token: bool,
    ) -> Result<Option<State>, Error> {
        let (Self::Grammar(machine), State::Grammar(state)) = (self, state) else {
            return self.advance(state, bytes);
        };
        Ok(machine.write(state, bytes, is_token).map_err(Error::stepping)?.map(State::Grammar))
    }

    /// Returns the state after a token that is not text, if the constraint names it here.
    pub fn advance_special(&self, state: &State, token: TokenId) -> Result<Option<State>, Error> {
        let (Self::Grammar(machine), State::Grammar(state)) = (self, state) else {
            return Ok(None);
        };
        Ok(machine.advance_special(state, token).map_err(Error::stepping)?.map(State::Grammar))
    }

    /// Returns whether [`Self::fill_within`] allows a text `token` that leaves time to close.
    #[inline]
    pub fn admits(&self, state: &State, token: TokenId, spare: u32) -> Result<bool, Error> {
        let (Self::Grammar(machine), State::Grammar(state)) = (self, state) else {
            return Ok(true);
        };
        machine.admits(state, token, spare).map_err(Error::stepping)
    }

    #[inline]
    pub fn is_complete(&self, state: &State) -> bool {
        dispatch!(self, state, |machine, _| machine.is_complete(state))
    }

    /// Overwrites `mask` with the text tokens, and any named special ones, that may come next.
    #[inline]
    pub fn fill(&self, state: &State, mask: &mut [u32]) -> Result<(), Error> {
        dispatch!(self, state, |machine, _| machine.fill(state, mask).map_err(Error::stepping))
    }

    pub fn forced_bytes(&self, state: &State) -> Result<Vec<u8>, Error> {
        dispatch!(self, state, |machine, _| machine.forced_bytes(state).map_err(Error::stepping))
    }

    /// Looks for a way to complete the text with at most `spare` text tokens.
    pub fn closing(&self, state: &State, spare: u32) -> Result<Closing, Error> {
        dispatch!(self, state, |machine, _| machine.closing(state, spare).map_err(Error::stepping))
    }

    /// Like [`Self::closing`] before any text, where a machine may search harder.
    pub fn first_closing(&self, start: &State, spare: u32) -> Result<Closing, Error> {
        match start {
            State::Regular(machine, _) => machine.first_closing(spare).map_err(Error::stepping),
            _ => self.closing(start, spare),
        }
    }

    /// Returns true only if [`Self::closing`] would find a way, but costs far less.
    #[inline]
    pub fn is_roomy(&self, state: &State, spare: u32) -> Result<bool, Error> {
        dispatch!(self, state, |machine, _| machine.is_roomy(state, spare).map_err(Error::stepping))
    }

    /// Like [`Self::fill`], less the tokens after which the text would not close in time.
    /// Returns whether there were any.
    #[inline]
    pub fn fill_within(&self, state: &State, spare: u32, mask: &mut [u32]) -> Result<bool, Error> {
        dispatch!(self, state, |machine, _| {
            machine.fill_within(state, spare, mask).map_err(Error::stepping)
        })
    }
}
