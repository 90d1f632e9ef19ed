//! Reads JSON one byte at a time. This alone defines the language; masks must agree with it.
//!
//! Invariant: every state that [`Reader::read`] returns can be completed. So can those after a
//! single byte, except in an item that has no way to differ from those that [`Items`] holds.

mod container;
mod cursor;
mod decoder;
mod gap;
mod items;
mod lexeme;
mod seen;
mod state;
mod string;
mod words;

use bumpalo::Bump;
use smallvec::SmallVec;
use tokensieve_limits::meter;
use tokensieve_schema::{Kind, Term};
use tokensieve_solver::{NumeralsId, Solver};

pub(crate) use container::{Threads, equal_to_any};
pub(crate) use cursor::{Cursor, Scanner};
pub(crate) use decoder::{Decoder, Event, is_plain_ascii};
pub use gap::Whitespace;
pub(crate) use gap::{Gap, MOST_INDENT, is_whitespace};
pub(crate) use items::{FEW_ITEMS, Items};
pub(crate) use lexeme::lexeme_at;
pub(crate) use seen::SeenKeys;
pub(crate) use state::{Candidate, Container, Frame, Mode, OpenString, State, TextRun, Thread};

use crate::Result;

/// The work on a number of up to this many bytes is too little to count.
const SHORT_NUMBER: usize = 64;

/// The state after a byte, if the text can then still be completed.
pub(crate) type Next<'a> = Result<Option<State<'a>>>;

/// Whether `byte` can be part of a number.
pub(crate) const fn is_in_number(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')
}

/// Counts the work on several threads or candidates. The work on a single one is bounded by the
/// text or the vocabulary, and is too little to count.
#[inline]
pub(crate) fn pay_for<T>(alternatives: &[T]) -> Result<()> {
    if alternatives.len() > 1 {
        meter::charge(2 * alternatives.len())?;
    }
    Ok(())
}

/// What it takes to go from one state to the next. New states are allocated in `arena`.
pub(crate) struct Reader<'a, 's> {
    pub solver: &'s mut Solver,
    pub arena: &'a Bump,
    pub whitespace: Whitespace,
}

impl<'a> Reader<'a, '_> {
    pub fn start(&self, root: Term) -> State<'a> {
        let (frame, gap) = (Frame::root(root, self.arena), self.whitespace.first_gap());
        State { mode: Mode::Value, frame, tape: None, gap, skips_text: false }
    }

    #[inline]
    pub fn read(&mut self, state: State<'a>, bytes: &[u8]) -> Next<'a> {
        match self.read_loosely(state, bytes) {
            Ok(Some(ref next)) if next.frame.is_long && !self.is_viable(next)? => Ok(None),
            outcome => outcome,
        }
    }

    /// [`Self::step`] for each of `bytes`.
    pub fn read_loosely(&mut self, mut state: State<'a>, bytes: &[u8]) -> Next<'a> {
        let taken = self.read_plain_run(&mut state, bytes);
        for &byte in &bytes[taken..] {
            // Much of the work on one byte is only counted.
            meter::charge(0)?;
            let Some(next) = self.step(&state, byte)? else { return Ok(None) };
            state = next;
        }
        Ok(Some(state))
    }

    #[inline]
    pub fn step(&mut self, state: &State<'a>, byte: u8) -> Next<'a> {
        if let Mode::String(quoted) = &state.mode {
            return self.in_string(state, quoted, byte);
        }
        let Some(gap) = self.whitespace.next(state.gap, byte) else { return Ok(None) };
        Ok(self.parse(state, byte)?.map(|next| State { gap, ..next }))
    }

    pub fn is_complete(&self, state: &State) -> bool {
        match state.mode {
            Mode::Number { digits, sets } if state.frame.container == Container::Root => {
                sets.iter().any(|&(_, set)| self.solver.numerals(set).accepts(digits))
            }
            mode => matches!(mode, Mode::Done),
        }
    }

    /// [`Self::step`] for a byte that is known to agree with the whitespace policy.
    pub fn parse(&mut self, state: &State<'a>, byte: u8) -> Next<'a> {
        let mut state = *state;
        match state.mode {
            Mode::String(quoted) => return self.in_string(&state, &quoted, byte),
            Mode::Constant(rest) if rest[0] != byte => return Ok(None),
            Mode::Number { .. } if !is_in_number(byte) => {
                let Some(ended) = self.end_number(&state) else { return Ok(None) };
                state = ended;
            }
            _ => {}
        }
        if is_whitespace(byte) {
            return Ok(
                (!matches!(state.mode, Mode::Done)).then_some(State { gap: Gap::Shut, ..state })
            );
        }
        pay_for(state.frame.threads)?;
        state.gap = self.whitespace.gap_after(byte);
        if state.frame.records {
            state.record(byte, self.arena);
        }
        let in_array = state.frame.container == Container::Array;
        match (state.mode, byte) {
            (Mode::Value, _) => self.begin_value(state, byte),
            (Mode::Constant([_]), _) => Ok(self.end_value(state, state.frame, |_| true)),
            (Mode::Constant(rest), _) => {
                Ok(Some(State { mode: Mode::Constant(&rest[1..]), ..state }))
            }
            (Mode::Number { digits, sets }, _) => Ok(self.in_number(state, digits, sets, byte)),
            (Mode::First | Mode::After, b']') if in_array => Ok(self.end_container(state)),
            (Mode::First | Mode::After, b'}') if !in_array => Ok(self.end_container(state)),
            (Mode::First, _) if in_array => match self.await_item(state)? {
                Some(state) => self.begin_value(state, byte),
                None => Ok(None),
            },
            (Mode::First, b'"') => Ok(self.await_key(state)?.and_then(Self::begin_key)),
            (Mode::After, b',') if in_array => self.await_item(state),
            (Mode::After, b',') => self.await_key(state),
            (Mode::Key(_), b'"') => Ok(Self::begin_key(state)),
            (Mode::Colon, b':') => Ok(Some(State { mode: Mode::Value, ..state })),
            _ => Ok(None),
        }
    }

    fn begin_value(&mut self, state: State<'a>, byte: u8) -> Next<'a> {
        match byte {
            b'"' => self.begin_string(state),
            b'[' => self.begin_container(state, Container::Array),
            b'{' => self.begin_container(state, Container::Object),
            b'n' => self.begin_constant(state, Kind::Null, b"ull"),
            b't' => self.begin_constant(state, Kind::True, b"rue"),
            b'f' => self.begin_constant(state, Kind::False, b"alse"),
            b'-' | b'0'..=b'9' => {
                let mut sets = SmallVec::<[_; 4]>::new();
                for (_, term) in state.frame.awaited() {
                    sets.extend(self.solver.opening(term)?.numerals.map(|set| (term, set)));
                }
                if sets.is_empty() {
                    return Ok(None);
                }
                Ok(self.in_number(state, &[], self.arena.alloc_slice_copy(&sets), byte))
            }
            _ => Ok(None),
        }
    }

    fn begin_constant(&mut self, state: State<'a>, kind: Kind, rest: &'static [u8]) -> Next<'a> {
        let mut takers = SmallVec::<[Term; 4]>::new();
        for (_, term) in state.frame.awaited() {
            takers.extend(self.solver.opening(term)?.kinds.contains(kind).then_some(term));
        }
        let frame = self.narrow(state.frame, |term| takers.binary_search(&term).is_ok());
        Ok(frame.map(|frame| State { mode: Mode::Constant(rest), frame, ..state }))
    }

    fn in_number(
        &mut self,
        state: State<'a>,
        before: &[u8],
        sets: &'a [(Term, NumeralsId)],
        byte: u8,
    ) -> Option<State<'a>> {
        if before.len() > SHORT_NUMBER {
            meter::spend(before.len());
        }
        let digits = &*self.arena.alloc_slice_fill_with(before.len() + 1, |index| {
            before.get(index).copied().unwrap_or(byte)
        });
        let sets = self.keep(sets, |&(_, set)| self.solver.numerals(set).viable(digits))?;
        Some(State { mode: Mode::Number { digits, sets }, ..state })
    }

    /// The state after the number that `state` is in, if it may end here.
    #[inline]
    pub fn end_number(&self, state: &State<'a>) -> Option<State<'a>> {
        let Mode::Number { digits, sets } = state.mode else { return None };
        let sets = self.keep(sets, |&(_, set)| self.solver.numerals(set).accepts(digits))?;
        self.end_value(*state, state.frame, |term| {
            sets.binary_search_by_key(&term, |set| set.0).is_ok()
        })
    }

    /// The state after a value of `frame` that satisfies some of the terms awaited there.
    pub fn end_value(
        &self,
        state: State<'a>,
        frame: &'a Frame<'a>,
        satisfied: impl Fn(Term) -> bool,
    ) -> Option<State<'a>> {
        let mode = if frame.container == Container::Root { Mode::Done } else { Mode::After };
        let mut frame = self.narrow(frame, satisfied)?;
        if frame.is_long && !state.skips_text {
            frame = self.unless_repeated(&state, frame)?;
        }
        Some(State { mode, frame, ..state })
    }

    fn narrow(
        &self,
        frame: &'a Frame<'a>,
        satisfied: impl Fn(Term) -> bool,
    ) -> Option<&'a Frame<'a>> {
        let threads = self.keep(frame.threads, |thread| satisfied(thread.value))?;
        let unchanged = threads.len() == frame.threads.len();
        Some(if unchanged { frame } else { self.arena.alloc(frame.with(threads)) })
    }

    /// The items that pass, if any does. It allocates only if some do and some do not.
    #[inline]
    fn keep<T: Copy>(&self, items: &'a [T], passes: impl Fn(&T) -> bool) -> Option<&'a [T]> {
        if let [only] = items {
            return passes(only).then_some(items);
        }
        meter::spend(items.len());
        let kept: SmallVec<[T; 8]> = items.iter().copied().filter(passes).collect();
        match kept.len() {
            0 => None,
            count if count == items.len() => Some(items),
            _ => Some(self.arena.alloc_slice_copy(&kept)),
        }
    }
}
