//! Finds the captures of a text in one pass, as a Pike VM whose threads are the parser's.
//!
//! A *tag* is a terminal with no text, at either end of a capture. Each thread has the history of
//! the tags that it took. Threads in the same state have the same future, so only the one with the
//! best history is kept.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokensieve_limits::{STEP_BYTES, meter};

use crate::Result;
use crate::lex::{Kind, MARK_SLOT, Tag, slot_of};
use crate::parse::{At, Column, Parser, Point, StackId, Thread};

/// The text that one [captured](crate::Blueprint::capture) part matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    /// What the part was named.
    pub name: Arc<str>,
    /// In bytes.
    pub span: Range<usize>,
    /// How many captures it lies in.
    pub depth: usize,
}

/// The index of a thread's last event. An event comes after all those of its own history.
type History = Option<usize>;

/// A tag that was taken.
struct Event {
    tag: Tag,
    offset: usize,
    /// The stacks that it was taken from.
    stack: StackId,
    earlier: History,
}

pub(crate) struct Reader<'p> {
    parser: &'p mut Parser,
    offset: usize,
    point: Point,
    /// By thread of `point`.
    histories: Vec<History>,
    /// By value of `point`, the offset at which it began.
    value_starts: Vec<usize>,
    events: Vec<Event>,
}

impl<'p> Reader<'p> {
    pub fn new(parser: &'p mut Parser) -> Result<Self> {
        let (point, histories) = (parser.start()?, vec![None]);
        Ok(Self { parser, offset: 0, point, histories, value_starts: vec![], events: vec![] })
    }

    /// Returns whether the rules take `text`.
    pub fn read(&mut self, mut text: &str) -> Result<bool> {
        while let Some(char) = text.chars().next() {
            meter::next_step()?;
            let chunk = &text.as_bytes()[..text.len().min(STEP_BYTES)];
            let length = match Parser::run_within_value(&self.point, chunk) {
                Some(run) => {
                    self.point = self.parser.read(&self.point, run.as_bytes())?.unwrap_or_default();
                    run.len()
                }
                None => self.step(char).map(|()| char.len_utf8())?,
            };
            if self.point.threads.is_empty() {
                return Ok(false);
            }
            (self.offset, text) = (self.offset + length, &text[length..]);
        }
        Ok(true)
    }

    /// The captures of the text that was read, if it is complete.
    pub fn finish(mut self) -> Result<Option<Vec<Capture>>> {
        let mut ended = Vec::new();
        for (&thread, &history) in self.point.threads.iter().zip(&self.histories) {
            let Some((stack, blocks)) = self.parser.boundary(&self.point, thread)? else {
                continue;
            };
            let closed = self.parser.dedent(stack, blocks, 0)?;
            ended.extend(closed.map(|(stack, _)| (Thread { stack, ..Thread::default() }, history)));
        }
        ended.extend(self.take_tags(ended.clone())?);
        ended.retain(|(thread, _)| self.parser.stacks[thread.stack].is_nullable);
        if ended.is_empty() {
            return Ok(None);
        }
        let captures = self.since(None, self.best(&ended)?).captures;
        Ok(Some(captures.into_iter().map(|found| found.1).collect()))
    }

    fn step(&mut self, char: char) -> Result<()> {
        let ended = self.ending_before(char)?;
        let tagged = self.take_tags(ended)?;
        let own = self.point.threads.iter().copied().zip(self.histories.iter().copied());
        let mut next = Point { previous: Some(char), ..Point::default() };
        let (mut histories, mut value_starts) = (Vec::new(), Vec::new());
        for (at, (thread, history)) in own.chain(tagged).enumerate() {
            meter::charge(16)?;
            // A thread that took a tag has ended its lexeme.
            let (may_stay, mut begun) = (at < self.histories.len(), SmallVec::new());
            self.parser.step_thread(&self.point, thread, may_stay, char, &mut next, &mut begun)?;
            if let At::Json(value) = thread.at {
                value_starts.resize(next.values.len(), self.value_starts[value]);
            }
            self.parser.begin_values(begun, char, &mut next)?;
            value_starts.resize(next.values.len(), self.offset);
            histories.resize(next.threads.len(), history);
        }
        (self.point, self.histories, self.value_starts) = (next, histories, value_starts);
        if self.histories.len() > 1 {
            self.merge()?;
        }
        self.events.truncate(self.histories.iter().flatten().max().map_or(0, |last| last + 1));
        Ok(())
    }

    /// The threads whose lexeme may end before `char`, if a tag may come between.
    fn ending_before(&mut self, char: char) -> Result<Vec<(Thread, History)>> {
        let mut ended = Vec::new();
        for (&thread, &history) in self.point.threads.iter().zip(&self.histories) {
            let parser = &mut *self.parser;
            let may_follow = match thread.at {
                At::Text(lexeme, _) => parser.lexicon[lexeme].follow.has(slot_of(char)),
                At::Between | At::Json(_) => true,
            };
            if may_follow
                && parser.stacks[thread.stack].starts.has(MARK_SLOT)
                && parser.can_leave(&self.point, thread)
                && let Some((stack, blocks)) =
                    parser.indent(thread.stack, thread.blocks, thread.column)?
            {
                ended
                    .push((Thread { stack, blocks, column: Column::default(), ..thread }, history));
            }
        }
        Ok(ended)
    }

    /// The threads that tags lead to from those that have `ended`, each with its best history.
    fn take_tags(&mut self, ended: Vec<(Thread, History)>) -> Result<Vec<(Thread, History)>> {
        let (mut pending, mut best) = (VecDeque::from(ended), FxHashMap::default());
        while let Some((thread, earlier)) = pending.pop_front() {
            for &(lexeme, stack) in self.parser.openings(thread.stack, MARK_SLOT)?.iter() {
                meter::charge(16)?;
                let Kind::Tag(tag) = self.parser.lexicon.kind(lexeme).clone() else { continue };
                let (after, history) = (Thread { stack, ..thread }, Some(self.events.len()));
                self.events.push(Event { tag, offset: self.offset, stack: thread.stack, earlier });
                if !self.is_empty_round(history, stack)?
                    && best.get(&after).map_or(Ok(true), |&old| self.is_better(history, old))?
                {
                    best.insert(after, history);
                    pending.push_back((after, history));
                }
            }
        }
        Ok(best.into_iter().collect())
    }

    /// Returns whether `history` has been at `stack` before, with no text since.
    fn is_empty_round(&self, history: History, stack: StackId) -> Result<bool> {
        let here = || self.events_of(history).take_while(|event| event.1.offset == self.offset);
        meter::charge(here().count())?;
        Ok(here().any(|event| event.1.stack == stack))
    }

    /// Joins the threads that differ only in their stacks, and keeps one in each state.
    fn merge(&mut self) -> Result<()> {
        let mut values = FxHashMap::default();
        let mut threads: Vec<_> =
            self.histories.drain(..).zip(self.point.threads.drain(..)).collect();
        for (_, thread) in &mut threads {
            if let At::Json(value) = &mut thread.at {
                let (schema, start) = (self.point.values[*value].0, self.value_starts[*value]);
                *value = *values.entry((schema, start)).or_insert(*value);
            }
        }
        threads.sort_unstable();
        let mut merged = Vec::new();
        for run in threads.chunk_by(|a, b| a.0 == b.0) {
            let mut alike = run.iter().map(|each| each.1).collect();
            self.parser.merge(&mut alike)?;
            merged.extend(alike.into_iter().map(|thread| (thread, run[0].0)));
        }
        merged.sort_unstable();
        for run in merged.chunk_by(|a, b| a.0 == b.0) {
            self.point.threads.push(run[0].0);
            self.histories.push(self.best(run)?);
        }
        Ok(())
    }

    fn best(&self, threads: &[(Thread, History)]) -> Result<History> {
        threads[1..].iter().try_fold(threads[0].1, |best, &(_, history)| {
            Ok(if self.is_better(history, best)? { history } else { best })
        })
    }

    /// Applies the rule of [`crate::GrammarLanguage::captures`] to two threads in the same state.
    fn is_better(&self, new: History, old: History) -> Result<bool> {
        let (mut a, mut b) = (new, old);
        while a != b {
            meter::charge(8)?;
            let later = if a > b { &mut a } else { &mut b };
            *later = later.and_then(|event| self.events[event].earlier);
        }
        let rank = |history| {
            let Changes { ends, captures } = self.since(a, history);
            let outer: Vec<_> = ends.into_iter().rev().map(Reverse).collect();
            let inner =
                captures.iter().map(|(order, it)| (it.span.start, *order, Reverse(it.span.end)));
            let none = (usize::MAX, 0, Reverse(0));
            (outer.len(), outer, inner.chain([none]).collect::<Vec<_>>())
        };
        Ok(rank(new) < rank(old))
    }

    /// What `history` adds to its `ancestor`.
    fn since(&self, ancestor: History, history: History) -> Changes {
        let events: Vec<_> =
            self.events_of(history).take_while(|it| Some(it.0) > ancestor).collect();
        let (mut changes, mut open) = (Changes::default(), Vec::new());
        for (_, Event { tag, offset, .. }) in events.into_iter().rev() {
            match tag {
                Tag::Open { order, name } => {
                    let (name, span, depth) = (name.clone(), *offset..usize::MAX, open.len());
                    open.push(changes.captures.len());
                    changes.captures.push((*order, Capture { name, span, depth }));
                }
                Tag::Close => match open.pop() {
                    Some(at) => changes.captures[at].1.span.end = *offset,
                    None => changes.ends.push(*offset),
                },
            }
        }
        changes
    }

    /// The last comes first.
    fn events_of(&self, history: History) -> impl Iterator<Item = (usize, &Event)> {
        std::iter::successors(history, |&at| self.events[at].earlier)
            .map(|at| (at, &self.events[at]))
    }
}

#[derive(Default)]
struct Changes {
    /// Where captures that were open have ended, the innermost first.
    ends: Vec<usize>,
    /// New captures, each with its order in the blueprint. One that is open ends at `usize::MAX`.
    captures: Vec<(usize, Capture)>,
}
