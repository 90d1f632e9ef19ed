//! Reads the brackets and commas of objects and arrays.

use std::sync::atomic::AtomicU64;

use smallvec::SmallVec;
use tokensieve_limits::deep_by;
use tokensieve_schema::Term;
use tokensieve_solver::{Key, Place, TooHard};

use super::{Container, Frame, Mode, Next, Reader, State, Thread};
use crate::Result;

pub(super) type Threads = SmallVec<[Thread; 4]>;

impl<'a> Reader<'a, '_> {
    pub(super) fn begin_container(&mut self, state: State<'a>, container: Container) -> Next<'a> {
        let mut threads = Threads::new();
        for (_, target) in state.frame.awaited() {
            let opening = self.solver.opening(target)?;
            let places =
                if container == Container::Array { &opening.arrays } else { &opening.objects };
            threads.extend(places.iter().map(|&place| Thread { value: Term::TRUE, place, target }));
        }
        let Some(threads) = self.settle(threads) else { return Ok(None) };
        let (mut unique, mut delicate) = (false, state.frame.delicate);
        for thread in threads.iter().filter(|_| container == Container::Array) {
            if self.solver.is_unique(thread.place) {
                unique = true;
                delicate |= !self.solver.is_uniform(thread.place);
            }
        }
        let frame = self.arena.alloc(Frame {
            parent: Some(state.frame),
            threads,
            seen: None,
            item_start: unique.then(|| state.recorded()),
            container,
            records: unique || state.frame.records,
            delicate,
            closing: AtomicU64::new(0),
            serial: AtomicU64::new(0),
        });
        Ok(Some(State { mode: Mode::First, frame, ..state }))
    }

    pub(super) fn end_container(&mut self, state: State<'a>) -> Option<State<'a>> {
        let closable =
            state.frame.threads.iter().filter(|thread| self.solver.closable(thread.place));
        let mut satisfied: SmallVec<[Term; 4]> = closable.map(|thread| thread.target).collect();
        satisfied.sort_unstable();
        self.end_value(state, state.frame.parent?, |term| satisfied.binary_search(&term).is_ok())
    }

    /// The state before an array's next item: its first, or the one after the comma just read.
    pub fn await_item(&mut self, state: State<'a>) -> Next<'a> {
        let mut item_start = state.frame.item_start;
        let mut from = Threads::from_slice(state.frame.threads);
        if let (Some(start), Mode::After) = (item_start, state.mode) {
            item_start = Some(state.recorded());
            if !state.vague {
                let text = state.replay(state.recorded().wrapping_sub(start) - 1);
                deep_by(depth(&text), || self.remember_item(&text, &mut from))?;
            }
        }
        let mut threads = Threads::new();
        for Thread { place, target, .. } in from {
            self.follow(place, Key::default(), target, &mut threads)?;
        }
        Ok(self.settle(threads).map(|threads| {
            let frame = self.arena.alloc(Frame { item_start, ..state.frame.with(threads) });
            State { mode: Mode::Value, frame, ..state }
        }))
    }

    /// Moves each of `threads` past the unique item whose JSON is `text`.
    fn remember_item(&mut self, text: &[u8], threads: &mut Threads) -> Result<()> {
        let mut parser = serde_json::Deserializer::from_slice(text);
        parser.disable_recursion_limit();
        let item =
            parser.into_iter().next().transpose().map_err(TooHard::because)?.unwrap_or_default();
        for thread in threads {
            thread.place = self.solver.after_unique_item(thread.place, &item)?;
        }
        Ok(())
    }

    /// Adds a thread for each way on from `place` by `key`.
    pub(super) fn follow(
        &mut self,
        place: Place,
        key: Key,
        target: Term,
        threads: &mut Threads,
    ) -> Result<()> {
        let branches = self.solver.branches(place, key)?;
        threads.extend(branches.iter().map(|b| Thread { value: b.value, place: b.next, target }));
        Ok(())
    }

    /// Threads as a frame holds them, if there are any.
    pub(super) fn settle(&self, mut threads: Threads) -> Option<&'a [Thread]> {
        if threads.len() > 1 {
            threads.sort_unstable();
            threads.dedup();
        }
        (!threads.is_empty()).then(|| &*self.arena.alloc_slice_copy(&threads))
    }
}

/// How deep the containers of a valid JSON text nest.
fn depth(text: &[u8]) -> usize {
    let (mut bytes, mut is_in_string, mut open, mut deepest) = (text.iter(), false, 0, 0);
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', _) => _ = bytes.next(),
            (b'[' | b'{', false) => open += 1,
            (b']' | b'}', false) => open -= 1,
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}
