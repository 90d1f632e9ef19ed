//! Runs another machine, a *guest*, on the decoded text of a string.
//!
//! A guest knows nothing of JSON. The reader gives it each character's own bytes, and a plain token
//! means the same to both, so the guest's mask decides those. Only the few tokens with a quote or a
//! backslash are decoded and read. As under a pattern, each character has just its canonical
//! spelling.

mod budget;
mod states;
mod tokens;

use std::any::Any;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_limits::{deep, meter};
use tokensieve_regular::{Machine, Sieve};
use tokensieve_schema::{Content, spell};
use tokensieve_solver::TooHard;

pub(crate) use states::GuestState;
use states::{AnyMachine, Numbered};

use crate::mask::GuestMasks;
use crate::read::{Decoder, Event, OpenString, Reader, TextRun};
use crate::{JsonTables, Result};

/// A constraint on the decoded text of a string. A [`Content`] holds it in a box.
pub trait Inner: Any + Send + Sync {
    /// A reader of the texts that the vocabulary of `tables` can write, or with none of all, unless
    /// there is no such text. Its tokens must be as [`JsonTables::guest_tokens`] says.
    fn guest(&self, tables: Option<&Arc<JsonTables>>) -> Result<Option<Guest>>;

    /// A readable text, chosen by a random number.
    fn example(&self, draw: u64) -> Option<String>;

    /// A sentence on why `text` does not match, if it does not.
    fn explain(&self, text: &str) -> Option<String>;
}

impl dyn Inner {
    /// That of a format.
    pub fn of(content: &Content) -> &Self {
        &**content.constraint.downcast_ref::<Box<Self>>().expect("a format has a constraint")
    }
}

/// A machine inside strings, with all that has been learned of it there.
pub struct Guest {
    machine: Box<dyn AnyMachine>,
    endings: FxHashMap<(GuestState, Decoder), Option<Arc<[u8]>>>,
    ending_bytes: usize,
    /// [`JsonTables::inflation`], once it is known.
    inflation: Option<Option<u64>>,
    pub(crate) masks: GuestMasks,
}

impl Guest {
    /// Takes a machine that was made for `sieve`.
    pub fn new<M: Machine>(machine: M, sieve: Arc<Sieve>) -> Result<Self> {
        let machine = Box::new(Numbered::new(machine, sieve)?);
        let (endings, ending_bytes, inflation, masks) = Default::default();
        Ok(Self { machine, endings, ending_bytes, inflation, masks })
    }

    /// `text` as a string spells it. It may begin or end within a character.
    pub fn spelt(text: &[u8]) -> Vec<u8> {
        let pieces =
            text.utf8_chunks().map(|it| [spell(it.valid()).as_bytes(), it.invalid()].concat());
        pieces.flatten().collect()
    }

    /// The state after a `byte` of the string, of which the decoder has made `event`.
    pub(crate) fn read(
        &mut self,
        at: GuestState,
        event: Event,
        byte: u8,
    ) -> Result<Option<GuestState>> {
        match event {
            Event::Quote | Event::Escaped => Ok(None),
            Event::Char(char) if char.is_ascii() => self.machine.step(at, char as u8),
            Event::Char(_) | Event::Partial(Decoder::Raw(_)) => self.machine.step(at, byte),
            Event::Partial(escape) => {
                for byte in meanings(escape) {
                    if self.machine.step(at, byte)?.is_some() {
                        return Ok(Some(at));
                    }
                }
                Ok(None)
            }
        }
    }

    /// Without that, a budget always narrows the mask at `at`.
    pub(crate) fn has_few_endings(&self, at: GuestState) -> bool {
        self.machine.has_few_endings(at)
    }

    /// The mask of the tokens whose bytes, taken as they stand, may come at `at`.
    pub(crate) fn fill(&mut self, at: GuestState) -> Result<&[u32]> {
        Ok(self.machine.fill(at, None)?.0)
    }

    /// What finishes the string, as it is spelt there, unless that is very long.
    pub(crate) fn ending(&mut self, at: GuestState, decoder: Decoder) -> Result<Option<Arc<[u8]>>> {
        if let Some(known) = self.endings.get(&(at, decoder)) {
            return Ok(known.clone());
        }
        let ending = match decoder {
            Decoder::Raw(_) => self.machine.ending(at)?.map(|text| Self::spelt(&text)),
            escape => {
                let begun = if let Decoder::Hex(digits, _) = escape { 2 + digits } else { 1 };
                let mut ways = Vec::new();
                for byte in meanings(escape) {
                    let Some(next) = self.machine.step(at, byte)? else { continue };
                    let Some(rest) = self.ending(next, Decoder::default())? else { continue };
                    ways.push([&Self::spelt(&[byte])[begun.into()..], &rest].concat());
                }
                let tokens =
                    |way: &[u8]| self.machine.vocab().fewest_tokens(way).map(|it| it.len());
                ways.into_iter().min_by_key(|way| (tokens(way).unwrap_or(usize::MAX), way.len()))
            }
        };
        let bytes = 64 + ending.as_ref().map_or(0, Vec::len);
        meter::charge(bytes / 4)?;
        self.ending_bytes += bytes;
        Ok(self.endings.entry((at, decoder)).or_insert(ending.map(Into::into)).clone())
    }
}

/// The characters, all of them ASCII, whose canonical spelling an escape may become.
fn meanings(escape: Decoder) -> impl Iterator<Item = u8> {
    escape.candidates().flat_map(|(first, last)| first as u8..=last as u8)
}

impl tokensieve_solver::Guest for Guest {
    fn matches(&mut self, text: &str) -> Result<bool> {
        let mut at = self.machine.start();
        for byte in text.bytes() {
            let Some(next) = self.machine.step(at, byte)? else { return Ok(false) };
            at = next;
        }
        Ok(at.is_complete())
    }

    fn shortest(&mut self) -> Result<String> {
        let start = self.machine.start();
        let text = self.machine.ending(start)?.and_then(|text| String::from_utf8(text).ok());
        text.ok_or_else(|| TooHard::because("found no string of a format that is short enough"))
    }

    fn memory(&self) -> usize {
        self.machine.memory() + self.ending_bytes + self.masks.memory()
    }

    fn is_outgrown(&self) -> bool {
        self.machine.is_outgrown()
    }
}

/// Makes the guest of a format for a solver.
pub(crate) fn admit(
    content: &Content,
    tables: Option<&Arc<JsonTables>>,
) -> Result<Option<Box<dyn tokensieve_solver::Guest>>> {
    let guest = deep(|| <dyn Inner>::of(content).guest(tables))?;
    Ok(guest.map(|guest| Box::new(guest) as _))
}

impl OpenString<'_> {
    pub fn has_guest(&self) -> bool {
        self.candidates.iter().any(|it| it.text.is_some_and(|text| text.guest.is_some()))
    }
}

impl Reader<'_, '_> {
    /// The guest of a text that has one.
    pub fn guest(&mut self, text: &TextRun) -> &mut Guest {
        let id = self.solver.text(text.id).guest.as_ref().expect("the text has a guest").0;
        (self.solver.guest(id) as &mut dyn Any).downcast_mut().expect("there is one kind of guest")
    }

    /// Moves a text that has a guest to its start.
    #[cold]
    pub fn start_guest(&mut self, text: &mut TextRun) {
        text.guest = Some(self.guest(text).machine.start());
    }
}
