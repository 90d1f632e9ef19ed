//! Where a reader stands in a JSON text.
//!
//! A state is a small `Copy` value that points into arenas and never changes, so trying a byte
//! costs no undoing. There is a [`Frame`] for each open container, and their stack never forks: the
//! alternatives of one container are the [`Thread`]s of one frame, as in a Pike VM. In a string,
//! each set of strings that it may still belong to is a [`Candidate`].

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bumpalo::Bump;
use tokensieve_schema::Term;
use tokensieve_solver::{ContainerState, Key, List, NumeralsId, TextId};

use super::cursor::Cursor;
use super::decoder::Decoder;
use super::gap::Gap;
use super::items::Items;
use super::seen::SeenKeys;
use crate::guest::GuestState;

#[derive(Clone, Copy)]
pub(crate) struct State<'a> {
    pub mode: Mode<'a>,
    /// The innermost open container.
    pub frame: &'a Frame<'a>,
    pub tape: Option<&'a Tape<'a>>,
    pub gap: Gap,
    /// A mask's walk skipped the content of a string, so the tape lacks some of a key or an item.
    pub skips_text: bool,
}

// A wide tag keeps those of `Option` and `Result` aligned, so that copying a state does not stall.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Mode<'a> {
    /// Before a value that the frame's threads await.
    Value,
    /// In `true`, `false` or `null`, before these bytes. All the frame's threads take it.
    Constant(&'static [u8]),
    Number {
        digits: &'a [u8],
        sets: &'a [(Term, NumeralsId)],
    },
    String(OpenString<'a>),
    /// After the frame's opening bracket.
    First,
    /// After one of the frame's values.
    After,
    /// After a comma in an object, before the key that will be read by these candidates.
    Key(&'a [Candidate]),
    Colon,
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Container {
    Root,
    Array,
    Object,
}

/// One alternative of a container that the text so far satisfies.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Thread {
    /// What the value being read must satisfy. Between values it means nothing.
    pub value: Term,
    /// Where the container stands once that value is read.
    pub progress: ContainerState,
    /// The parent's term that the container satisfies if it ends by this thread.
    pub target: Term,
}

/// An open array or object, or the text as a whole.
pub(crate) struct Frame<'a> {
    pub parent: Option<&'a Frame<'a>>,
    /// Sorted and never empty.
    pub threads: &'a [Thread],
    /// The object's keys so far, apart from those that the schema names.
    pub seen: Option<&'a SeenKeys<'a>>,
    /// Present if items must be unique.
    pub items: Option<&'a Items<'a>>,
    /// The containers that are open, this one included.
    pub depth: u32,
    pub container: Container,
    /// This container or one around it has unique items, so everything goes on the tape.
    pub records: bool,
    /// In this container or one around it, which unique item comes decides whether another may.
    pub items_matter: bool,
    /// This container or one around it is a long array of unique items: see [`Items`].
    pub is_long: bool,
    /// The budget's bound on closing this container and those around it; zero until needed.
    pub closing: AtomicU64,
    /// Zero until needed.
    pub(super) serial: AtomicU64,
}

impl<'a> Frame<'a> {
    pub fn root(term: Term, arena: &'a Bump) -> &'a Self {
        arena.alloc(Self {
            parent: None,
            threads: arena.alloc([Thread {
                value: term,
                progress: ContainerState::default(),
                target: term,
            }]),
            seen: None,
            items: None,
            depth: 0,
            container: Container::Root,
            records: false,
            items_matter: false,
            is_long: false,
            closing: AtomicU64::new(0),
            serial: AtomicU64::new(0),
        })
    }

    pub fn with(&self, threads: &'a [Thread]) -> Self {
        Self { threads, closing: AtomicU64::new(0), serial: AtomicU64::new(0), ..*self }
    }

    /// The frame whose value is a whole text.
    pub fn into_root(self) -> Self {
        Self { parent: None, items: None, container: Container::Root, ..self }
    }

    /// A number that no other frame has or will have. Call it under the lock of the solver.
    pub fn serial(&self) -> u64 {
        if self.serial.load(Relaxed) == 0 {
            self.serial.store(crate::unique_number(), Relaxed);
        }
        self.serial.load(Relaxed)
    }

    /// The distinct terms that threads await, each with the index of one such thread.
    pub fn awaited(&self) -> impl Iterator<Item = (u32, Term)> + use<'a> {
        let threads = self.threads;
        let first = move |&(index, thread): &(usize, &Thread)| {
            index == 0 || threads[index - 1].value != thread.value
        };
        threads.iter().enumerate().filter(first).map(|(index, thread)| (index as u32, thread.value))
    }
}

/// Inside a key or a string value.
#[derive(Clone, Copy)]
pub(crate) struct OpenString<'a> {
    /// Never empty.
    pub candidates: &'a [Candidate],
    /// The keys of the object that begin like this one.
    pub seen: Option<&'a SeenKeys<'a>>,
    pub decoder: Decoder,
    /// Bytes since the quote.
    pub depth: u32,
    pub is_key: bool,
}

/// One set of strings that the content so far is a prefix in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Candidate {
    /// The frame's thread that this key, or this value, is for.
    pub thread: u32,
    /// The words that begin with the content: the set itself, or with a `text` its exceptions.
    pub words: List,
    pub text: Option<TextRun>,
}

/// How far the automaton of one of the solver's texts has come.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TextRun {
    pub id: TextId,
    pub cursor: Cursor,
    pub key: Key,
    pub any_escape: bool,
    /// Present if a guest reads the text. The cursor then stays at its start.
    pub guest: Option<GuestState>,
}

/// Bytes that will be needed again, last first: unnamed keys and unique items.
pub(crate) struct Tape<'a> {
    before: Option<&'a Tape<'a>>,
    length: u32,
    byte: u8,
}

impl<'a> State<'a> {
    pub fn recorded(&self) -> u32 {
        self.tape.map_or(0, |tape| tape.length)
    }

    pub fn record(&mut self, byte: u8, arena: &'a Bump) {
        let length = self.recorded().wrapping_add(1);
        self.tape = Some(arena.alloc(Tape { before: self.tape, length, byte }));
    }

    /// What has been recorded of the current one of `items`.
    pub fn item(&self, items: &Items) -> Vec<u8> {
        let length = self.recorded().wrapping_sub(items.tape.map_or(0, |tape| tape.length));
        let mut bytes = self.replay(length.saturating_sub(1));
        bytes.extend(self.tape.filter(|_| length > 0).map(|tape| tape.byte));
        bytes
    }

    /// The `count` bytes before the last one recorded.
    pub fn replay(&self, count: u32) -> Vec<u8> {
        tokensieve_limits::meter::spend(count as usize / 4);
        let backwards = std::iter::successors(self.tape, |tape| tape.before).skip(1);
        let mut bytes: Vec<u8> = backwards.take(count as usize).map(|tape| tape.byte).collect();
        bytes.reverse();
        bytes
    }
}
