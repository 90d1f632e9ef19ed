//! What a matcher needs of a language, whether it is regular, a schema or a grammar.

use std::fmt::Display;
use std::hash::Hasher;

use tokensieve_vocab::TokenId;

/// Why a machine cannot take a step, which is always that the step is too much work.
#[derive(Debug)]
pub struct StepError(pub String);

impl<E: Display> From<E> for StepError {
    #[cold]
    fn from(cause: E) -> Self {
        Self(cause.to_string())
    }
}

/// The outcome of a call to a [`Machine`]. After an error the machine is still usable.
pub type Stepped<T> = Result<T, StepError>;

/// Whether a text can be completed within some number of tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closing {
    /// These tokens complete it.
    Fits(Vec<TokenId>),
    /// No way was found; this many tokens should do.
    Needs(u64),
}

/// What the states that have one key have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// Perhaps nothing.
    Unknown,
    /// Their closings take as many tokens, and after any text so do those of the states that follow.
    Ending,
    /// They go on alike.
    Future,
}

/// Reads bytes and fills masks for one language and one vocabulary. End tokens are not its concern.
///
/// It grows its tables as it is used, so one thread has it at a time.
pub trait Machine: Send + 'static {
    /// A text that can still be completed. It means something only to the machine that made it.
    type State: Clone + Send + Sync;

    /// The state before any text.
    fn start(&self) -> Self::State;

    /// Returns whether the text may end here.
    fn is_complete(&self, state: &Self::State) -> bool;

    /// The state after `bytes`, if the text can still be completed. They count against token caps
    /// as one token if they are one, and otherwise as the fewest that spell them. Each piece of a
    /// long text is a step.
    fn advance(
        &mut self,
        state: &Self::State,
        bytes: &[u8],
        is_token: bool,
    ) -> Stepped<Option<Self::State>>;

    /// The state after a `token` of text that writes `bytes`. A language may name it by its id too.
    #[inline]
    fn advance_token(
        &mut self,
        state: &Self::State,
        _token: TokenId,
        bytes: &[u8],
    ) -> Stepped<Option<Self::State>> {
        self.advance(state, bytes, true)
    }

    /// The state after a token that is not text, if the language names it here.
    fn advance_special(&mut self, _: &Self::State, _: TokenId) -> Stepped<Option<Self::State>> {
        Ok(None)
    }

    /// The state after a byte within a token, where no run of whole tokens need complete the text.
    fn pass(&mut self, state: &Self::State, byte: u8) -> Stepped<Option<Self::State>> {
        self.advance(state, &[byte], false)
    }

    /// Returns whether a token may not end in a state that came from [`Self::pass`].
    fn is_dead_end(&mut self, _: &Self::State) -> Stepped<bool> {
        Ok(false)
    }

    /// Overwrites `mask` with the text tokens, and any named special ones, that may come next.
    fn fill(&mut self, state: &Self::State, mask: &mut [u32]) -> Stepped<()>;

    /// The bytes that must come next: the first 64 KiB at most, and as many as one step can find.
    fn forced_bytes(&mut self, state: &Self::State) -> Stepped<Vec<u8>>;

    /// Looks for a way to complete the text with at most `spare` tokens.
    fn closing(&mut self, state: &Self::State, spare: u32) -> Stepped<Closing>;

    /// Like [`Self::closing`] before any text, where a machine may search harder.
    fn first_closing(&mut self, spare: u32) -> Stepped<Closing> {
        self.closing(&self.start(), spare)
    }

    /// Returns true only if [`Self::closing`] would find a way, but costs far less.
    fn is_roomy(&mut self, state: &Self::State, spare: u32) -> Stepped<bool>;

    /// Like [`Self::fill`], less the tokens after which the text would not close in `spare - 1`
    /// more. Returns whether there were any.
    fn fill_within(&mut self, state: &Self::State, spare: u32, mask: &mut [u32]) -> Stepped<bool>;

    /// Returns whether [`Self::fill_within`] allows a text token that leaves time to close.
    fn admits(&mut self, _: &Self::State, _: TokenId, _spare: u32) -> Stepped<bool> {
        Ok(true)
    }

    /// Writes a key for `state`, with which a JSON string that holds this machine shares work.
    fn likeness(&mut self, _: &Self::State, _key: &mut dyn Hasher) -> Stepped<Likeness> {
        Ok(Likeness::Unknown)
    }

    /// Returns whether tokens lead from `state` to few enough endings for a JSON string to count each.
    fn has_few_endings(&self, _state: &Self::State) -> bool {
        true
    }

    /// Builds masks ahead of their first use, in many steps.
    fn warm(&mut self) -> Stepped<()>;

    /// Bytes that this machine alone holds, roughly.
    fn memory(&self) -> usize;

    /// Returns whether the tables that states point into, which can forget nothing, are so large
    /// that new sequences should get a new machine.
    fn is_outgrown(&self) -> bool;
}
