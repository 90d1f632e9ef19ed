//! Finds the captures of a text in one pass, as a Pike VM whose threads are the parser's.
//!
//! A *tag* is a terminal with no text, at either end of a capture. Each thread has the history of
//! the tags that it took. Threads in the same state have the same future, so only the one with the
//! best history is kept. What all the histories agree on is *settled*, and is handed out at once.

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

/// A step through a text and its captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// A capture with this name starts.
    Open(&'a Arc<str>),
    /// More of the text.
    Text(&'a str),
    /// The innermost capture ends.
    Close,
}

/// Each byte of text pays for comparing this many events, which keeps reading linear.
const EVENTS_PER_BYTE: usize = 64;

/// The index of a thread's last event. An event comes after all those of its own history.
type History = Option<usize>;

/// A tag that was taken.
struct Event {
    tag: Tag,
    offset: usize,
    /// The stacks that it was taken from.
    stack: StackId,
    earlier: History,
    /// How many events come before it in its history.
    place: usize,
}

impl Event {
    /// What a user sees of it.
    fn key(&self) -> (usize, Option<&Arc<str>>) {
        (self.offset, if let Tag::Open { name, .. } = &self.tag { Some(name) } else { None })
    }
}

pub(crate) struct Reader {
    pub parser: Parser,
    offset: usize,
    point: Point,
    /// By thread of `point`.
    histories: Vec<History>,
    /// By value of `point`, the offset at which it began.
    value_starts: Vec<usize>,
    events: Vec<Event>,
    /// How many events of each history have been handed out.
    settled: usize,
    /// The text that has not been handed out. It ends at `offset`.
    unsettled: String,
    /// The offset before which histories are not compared again.
    next_comparison: usize,
}

impl Reader {
    pub fn new(mut parser: Parser) -> Result<Self> {
        let (point, histories) = (parser.start()?, vec![None]);
        let (offset, value_starts, events, settled, unsettled, next_comparison) =
            Default::default();
        Ok(Self {
            parser,
            offset,
            point,
            histories,
            value_starts,
            events,
            settled,
            unsettled,
            next_comparison,
        })
    }

    /// Returns whether the rules take `text`.
    pub fn read(&mut self, mut text: &str) -> Result<bool> {
        self.unsettled += text;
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

    /// Returns whether the text is complete. If so, its best reading is the only one left.
    pub fn finish(&mut self) -> Result<bool> {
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
        if !ended.is_empty() {
            (self.histories, self.next_comparison) = (vec![self.best(&ended)?], 0);
        }
        Ok(!ended.is_empty())
    }

    /// Hands out what has been settled since the last call.
    pub fn settle(&mut self, take: &mut dyn FnMut(Piece)) {
        if self.offset < self.next_comparison {
            return;
        }
        let mut histories = self.histories.clone();
        histories.sort_unstable();
        histories.dedup();
        let unsettled = |history| {
            let events = self.events_of(history).map(|it| it.1);
            let mut events = Vec::from_iter(events.take_while(|it| it.place >= self.settled));
            events.reverse();
            events
        };
        let readings = Vec::from_iter(histories.into_iter().map(unsettled));
        let Some(first) = readings.first() else { return };
        let shared = |other: &Vec<&Event>| {
            first.iter().zip(other).take_while(|(a, b)| a.key() == b.key()).count()
        };
        let agreed = readings.iter().map(shared).min().unwrap_or(0);
        let disputed = readings.iter().filter_map(|events| Some(events.get(agreed)?.offset));
        let end = disputed.min().unwrap_or(self.offset);
        let wasted: usize = readings.iter().map(|events| events.len() - agreed).sum();

        let (start, mut done) = (self.offset - self.unsettled.len(), 0);
        for event in first[..agreed].iter().map(Some).chain([None]) {
            let at = event.map_or(end, |event| event.offset) - start;
            if at > done {
                take(Piece::Text(&self.unsettled[done..at]));
                done = at;
            }
            if let Some(event) = event {
                take(event.key().1.map_or(Piece::Close, Piece::Open));
            }
        }
        self.unsettled.drain(..done);
        self.settled += agreed;
        self.next_comparison = self.offset + wasted / EVENTS_PER_BYTE;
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
            if let At::Value(value) = thread.at {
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
            let parser = &mut self.parser;
            let may_follow = match thread.at {
                At::Text(lexeme, _) => parser.lexicon[lexeme].follow.has(slot_of(char)),
                At::Between | At::Value(_) => true,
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
                let place = earlier.map_or(0, |at| self.events[at].place + 1);
                let offset = self.offset;
                self.events.push(Event { tag, offset, stack: thread.stack, earlier, place });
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
            if let At::Value(value) = &mut thread.at {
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
                captures.iter().map(|(order, span)| (span.start, *order, Reverse(span.end)));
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
                Tag::Open { order, .. } => {
                    open.push(changes.captures.len());
                    changes.captures.push((*order, *offset..usize::MAX));
                }
                Tag::Close => match open.pop() {
                    Some(at) => changes.captures[at].1.end = *offset,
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
    captures: Vec<(usize, Range<usize>)>,
}
