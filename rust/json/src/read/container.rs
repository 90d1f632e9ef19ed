//! Reads the brackets and commas of objects and arrays.

use std::sync::atomic::AtomicU64;

use smallvec::SmallVec;
use tokensieve_limits::{deep_by, meter};
use tokensieve_schema::{Kind, Term};
use tokensieve_solver::{ContainerState, Key, Solver, TooHard};

use super::{Container, FEW_ITEMS, Frame, Items, Mode, Next, Reader, State, Thread, pay_for};
use crate::Result;

pub(crate) type Threads = SmallVec<[Thread; 4]>;

impl<'a> Reader<'a, '_> {
    pub(super) fn begin_container(&mut self, state: State<'a>, container: Container) -> Next<'a> {
        let mut threads = Threads::new();
        let kind = if container == Container::Array { Kind::Array } else { Kind::Object };
        for (_, target) in state.frame.awaited() {
            let term = self.solver.at_depth(target, kind, state.frame.depth)?;
            let opening = self.solver.opening(term)?;
            let containers =
                if container == Container::Array { &opening.arrays } else { &opening.objects };
            pay_for(containers)?;
            threads.extend(containers.iter().map(|&progress| Thread {
                value: Term::TRUE,
                progress,
                target,
            }));
        }
        let Some(threads) = self.settle(threads) else { return Ok(None) };
        let (mut unique, mut items_matter) = (false, state.frame.items_matter);
        for thread in threads.iter().filter(|_| container == Container::Array) {
            if self.solver.is_unique(thread.progress) {
                unique = true;
                items_matter |= !self.solver.is_uniform(thread.progress);
            }
        }
        let frame = self.arena.alloc(Frame {
            parent: Some(state.frame),
            threads,
            seen: None,
            items: unique.then(|| &*self.arena.alloc(Items::after(state.tape))),
            depth: state.frame.depth + 1,
            container,
            records: unique || state.frame.records,
            items_matter,
            is_long: state.frame.is_long,
            closing: AtomicU64::new(0),
            serial: AtomicU64::new(0),
        });
        Ok(Some(State { mode: Mode::First, frame, ..state }))
    }

    pub(super) fn end_container(&mut self, state: State<'a>) -> Option<State<'a>> {
        let closable =
            state.frame.threads.iter().filter(|thread| self.solver.closable(thread.progress));
        let mut satisfied: SmallVec<[Term; 4]> = closable.map(|thread| thread.target).collect();
        satisfied.sort_unstable();
        self.end_value(state, state.frame.parent?, |term| satisfied.binary_search(&term).is_ok())
    }

    /// The state before an array's next item: its first, or the one after the comma just read.
    pub fn await_item(&mut self, state: State<'a>) -> Next<'a> {
        let (mut items, mut is_long) = (state.frame.items, state.frame.is_long);
        let mut from = Threads::from_slice(state.frame.threads);
        if let (Some(&(mut next)), Mode::After) = (items, state.mode) {
            if !state.skips_text {
                let mut text = state.item(&next);
                text.pop();
                self.remember_item(&text, &mut next, &mut from)?;
            }
            (next.tape, next.index) = (state.tape, next.index.saturating_add(1));
            is_long |= next.index >= FEW_ITEMS;
            items = Some(self.arena.alloc(next));
        }
        let mut threads = Threads::new();
        for Thread { progress, target, .. } in from {
            self.follow(progress, Key::default(), target, &mut threads)?;
        }
        Ok(self.settle(threads).map(|threads| {
            let frame = self.arena.alloc(Frame { items, is_long, ..state.frame.with(threads) });
            State { mode: Mode::Value, frame, ..state }
        }))
    }

    /// Has `items` hold the unique item whose JSON is `text`, or else moves `threads` past it.
    fn remember_item(
        &mut self,
        text: &[u8],
        items: &mut Items<'a>,
        threads: &mut Threads,
    ) -> Result<()> {
        let mut known = None;
        let mut item = |solver: &mut Solver| match known {
            Some(term) => Ok(term),
            None => Ok(*known.insert(equal_to_any(solver, &[text])?)),
        };
        let mut is_spared = items.index >= FEW_ITEMS;
        for thread in threads.iter() {
            is_spared = is_spared && self.solver.can_spare(thread.progress, &mut item)?;
        }
        if is_spared {
            items.hold(text, self.arena);
            return Ok(());
        }
        let item = item(self.solver)?;
        for thread in threads {
            thread.progress = self.solver.after_unique_item(thread.progress, item)?;
        }
        Ok(())
    }

    /// `frame` after a value, without the threads for which that must not repeat a held item.
    #[cold]
    pub(super) fn unless_repeated(
        &self,
        state: &State,
        frame: &'a Frame<'a>,
    ) -> Option<&'a Frame<'a>> {
        if !frame.items.is_some_and(|items| items.count > 0 && items.repeats(&state.item(items))) {
            return Some(frame);
        }
        let threads = self.keep(frame.threads, |thread| !self.solver.is_unique(thread.progress))?;
        Some(self.arena.alloc(frame.with(threads)))
    }

    /// Adds a thread for each way on from `progress` by `key`.
    pub(super) fn follow(
        &mut self,
        progress: ContainerState,
        key: Key,
        target: Term,
        threads: &mut Threads,
    ) -> Result<()> {
        let branches = self.solver.branches(progress, key)?;
        pay_for(branches)?;
        threads.extend(branches.iter().map(|b| Thread {
            value: b.value,
            progress: b.next,
            target,
        }));
        Ok(())
    }

    /// Threads as a frame holds them, if there are any.
    pub fn settle(&self, mut threads: Threads) -> Option<&'a [Thread]> {
        if threads.len() > 1 {
            meter::spend(6 * threads.len());
            threads.sort_unstable();
            threads.dedup();
        }
        (!threads.is_empty()).then(|| &*self.arena.alloc_slice_copy(&threads))
    }
}

/// A term that holds of the values of valid JSON `texts`.
pub(crate) fn equal_to_any(solver: &mut Solver, texts: &[&[u8]]) -> Result<Term> {
    meter::charge(texts.iter().map(|text| 16 + 4 * text.len()).sum())?;
    let parse = |text: &&[u8]| {
        let mut parser = serde_json::Deserializer::from_slice(text);
        parser.disable_recursion_limit();
        parser.into_iter().next().unwrap_or(Ok(Default::default())).map_err(TooHard::because)
    };
    deep_by(texts.iter().map(|text| depth(text)).max().unwrap_or(0), || {
        solver.equal_to_any(&texts.iter().map(parse).collect::<Result<Vec<_>>>()?)
    })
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
