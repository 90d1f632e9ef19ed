//! One interface over the machines that read bytes and compute masks of text tokens.
//!
//! Invariant: a [`State`] is only ever given to the machine that made it.

use tokensieve_json::{JsonIndex, JsonState};
use tokensieve_regular::{Closing, RegularIndex, RegularState};

use crate::language::Kind;
use crate::{Error, Language, PreparedVocabulary};

pub(crate) enum Machine {
    Regular(Box<RegularIndex>),
    Json(Box<JsonIndex>),
}

/// A text that can still be completed. Cloning is O(1).
#[derive(Clone)]
pub(crate) enum State {
    Regular(RegularState),
    Json(JsonState),
}

/// Evaluates `$call` with the concrete machine and state, and `$wrap` as the state's variant.
macro_rules! dispatch {
    ($machine:ident, $state:ident, |$inner:ident, $wrap:pat_param| $call:expr) => {
        match ($machine, $state) {
            (Machine::Regular($inner), State::Regular($state)) => {
                let $wrap = State::Regular;
                $call
            }
            (Machine::Json($inner), State::Json($state)) => {
                let $wrap = State::Json;
                $call
            }
            _ => unreachable!("a state belongs to the machine that made it"),
        }
    };
}

impl Machine {
    pub fn new(language: &Language, vocab: &PreparedVocabulary) -> Result<Self, Error> {
        match &language.0 {
            Kind::Regular(regular) => RegularIndex::new(regular, vocab.sieve.clone())
                .map(|index| Self::Regular(Box::new(index)))
                .map_err(|error| Error::compiling_regular(error, "")),
            Kind::Json(json) => JsonIndex::new(json, vocab.json.clone())
                .map(|index| Self::Json(Box::new(index)))
                .map_err(Error::compiling_json),
        }
    }

    pub fn warm(&self) -> Result<(), Error> {
        match self {
            Self::Regular(machine) => machine.warm().map_err(Error::stepping),
            Self::Json(machine) => machine.warm().map_err(Error::stepping),
        }
    }

    pub fn start(&self) -> State {
        match self {
            Self::Regular(machine) => State::Regular(machine.start()),
            Self::Json(machine) => State::Json(machine.start()),
        }
    }

    /// Returns the state after `bytes`, if the text can still be completed.
    #[inline]
    pub fn advance(&self, state: &State, bytes: &[u8]) -> Result<Option<State>, Error> {
        dispatch!(self, state, |machine, wrap| {
            Ok(machine.advance(state, bytes).map_err(Error::stepping)?.map(wrap))
        })
    }

    #[inline]
    pub fn is_complete(&self, state: &State) -> bool {
        dispatch!(self, state, |machine, _| machine.is_complete(state))
    }

    /// Overwrites `mask` with the text tokens that may come next.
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
