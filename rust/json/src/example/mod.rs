//! Readable random values. All that is written goes through the reader, so each one is valid.

mod scalars;

use fastrand::Rng;
use tokensieve_automata::{LONGEST_EXAMPLE, random_pick};
use tokensieve_limits::meter;
use tokensieve_schema::{Kind, Term, spell};
use tokensieve_solver::{ContainerState, TextId};

use crate::read::{Container, Mode, Reader, State, Thread};
use crate::{Error, Inner, JsonState, Nesting, Result, Whitespace};

/// From this depth on, nothing optional is written.
const LEAN_DEPTH: usize = 5;
/// From this depth on, the value is finished in the shortest way.
const MOST_DEPTH: usize = 16;
/// From this length on, each value is of its cheapest kind.
const MOST_BYTES: usize = 8000;
/// How many draws a step gets before it takes the shortest way.
const DRAWS: usize = 8;

impl JsonState {
    /// A random way to complete the text, unless that would be very long.
    pub fn example(&self, rng: &mut Rng) -> Result<Option<String>, Error> {
        let text = self.explore(|reader, state| {
            let (room, text) = (rng.u32(150..600) as usize, Vec::new());
            Writer { reader, rng, text, room, is_lean: false }.write(state)
        })?;
        Ok(text.and_then(|text| String::from_utf8(text).ok()))
    }
}

struct Writer<'a, 's, 'r> {
    reader: Reader<'a, 's>,
    rng: &'r mut Rng,
    text: Vec<u8>,
    /// The length from which nothing optional is written.
    room: usize,
    is_lean: bool,
}

impl<'a> Writer<'a, '_, '_> {
    fn write(mut self, mut state: State<'a>) -> Result<Option<Vec<u8>>> {
        while !matches!(state.mode, Mode::Done) {
            let depth = Nesting::of(&state, MOST_DEPTH).containers;
            self.is_lean = depth >= LEAN_DEPTH || self.text.len() >= self.room;
            let mut next = None;
            for _ in 0..if depth < MOST_DEPTH { DRAWS } else { 0 } {
                next = self.draw(state)?;
                if next.is_some() {
                    break;
                }
            }
            if next.is_none() {
                next = self.reader.write_on(state, &mut self.text, LONGEST_EXAMPLE)?;
            }
            let Some(next) = next.filter(|_| self.text.len() <= LONGEST_EXAMPLE) else {
                return Ok(None);
            };
            state = next;
        }
        Ok(Some(self.text))
    }

    /// Takes one random step, unless what it draws cannot come.
    fn draw(&mut self, mut state: State<'a>) -> Result<Option<State<'a>>> {
        meter::charge(0)?;
        let (is_array, is_value) =
            (state.frame.container == Container::Array, matches!(state.mode, Mode::Value));
        if !matches!(state.mode, Mode::Value | Mode::First | Mode::After) {
            return Ok(None);
        }
        // Items that are drawn freely might never be those that `contains` waits for.
        let thread = match self.is_lean || is_array && is_value && self.rng.u32(..3) == 0 {
            true => self.reader.keep_cheapest(&mut state, is_value)?,
            false => self.any(state.frame.threads),
        };
        let Thread { value, progress, .. } = thread;
        let (gap, is_first) = (self.gap(), matches!(state.mode, Mode::First));
        let comma = if is_first { String::new() } else { format!(",{gap}") };
        let piece = match (is_value, is_array) {
            (true, _) => self.value(value)?,
            (false, true) => {
                let is_enough = self.is_lean || self.rng.u32(..10) < if is_first { 1 } else { 5 };
                match is_enough && self.reader.solver.closable(progress) {
                    true => Some("]".to_owned()),
                    false if is_first => return self.reader.await_item(state),
                    false => Some(comma),
                }
            }
            (false, false) => Some(match self.key(progress, is_first)? {
                Some(key) => format!("{comma}\"{key}\":{gap}"),
                None => "}".to_owned(),
            }),
        };
        let Some(piece) = piece else { return Ok(None) };
        let next = self.reader.read(state, piece.as_bytes())?.and_then(|next| match next.mode {
            Mode::Number { .. } => self.reader.end_number(&next),
            _ => Some(next),
        });
        self.text.extend(next.iter().flat_map(|_| piece.bytes()));
        Ok(next)
    }

    fn gap(&self) -> &'static str {
        if self.reader.whitespace == Whitespace::Compact { "" } else { " " }
    }

    fn any<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.u32(..items.len() as u32) as usize]
    }

    /// A whole scalar of `term`, or the bracket of a container.
    fn value(&mut self, term: Term) -> Result<Option<String>> {
        let opening = self.reader.solver.opening(term)?.clone();
        let is_untyped = opening.kinds.contains(Kind::Null) && opening.kinds.contains(Kind::True);
        let kinds: Vec<_> = match self.text.len() < MOST_BYTES {
            true => Kind::ALL.into_iter().filter(|&kind| opening.kinds.contains(kind)).collect(),
            false => vec![self.reader.solver.cheapest(term)?.1],
        };
        // A schema that leaves out its type is still about objects or arrays, if it describes them.
        let mut described = Vec::new();
        for kind in [Kind::Object, Kind::Array].into_iter().filter(|_| is_untyped) {
            described.extend(self.reader.solver.constrains(term, kind)?.then_some(kind));
        }
        let weight = |kind: &Kind| match kind {
            _ if described.contains(kind) && !self.is_lean => 10_000,
            Kind::Array | Kind::Object if self.is_lean || is_untyped => 1,
            Kind::Null => 10,
            Kind::True | Kind::False => 20,
            _ => 40,
        };
        Ok(match random_pick(self.rng, &kinds, weight) {
            None => None,
            Some(Kind::Null) => Some("null".to_owned()),
            Some(Kind::True) => Some("true".to_owned()),
            Some(Kind::False) => Some("false".to_owned()),
            Some(Kind::Array) => Some("[".to_owned()),
            Some(Kind::Object) => Some("{".to_owned()),
            Some(Kind::Number) => opening
                .numerals
                .and_then(|set| scalars::number(self.reader.solver.numerals(set), self.rng))
                .and_then(|digits| String::from_utf8(digits).ok()),
            Some(Kind::String) => {
                let words = self.reader.solver.entries(opening.words);
                let at = self.rng.u32(..(words.len() + opening.texts.len()) as u32) as usize;
                let content = match words.get(at) {
                    Some(entry) => Some(
                        String::from_utf8_lossy(self.reader.solver.spelling(entry.word)).into(),
                    ),
                    None => self.string(opening.texts[at - words.len()]),
                };
                content.map(|content: String| format!("\"{content}\""))
            }
        })
    }

    fn string(&mut self, text: TextId) -> Option<String> {
        let (solver, text) = (&*self.reader.solver, self.reader.solver.text(text));
        let string = match text.guest {
            Some((id, _)) => <dyn Inner>::of(solver.content(id)).example(self.rng.u64(..)),
            None => scalars::string(text, self.rng),
        };
        string.map(|string| spell(&string))
    }

    /// The spelling of the next key, or nothing if the object should end.
    fn key(&mut self, progress: ContainerState, is_first: bool) -> Result<Option<String>> {
        let solver = &mut *self.reader.solver;
        let (keys, needed) = (solver.keys(progress)?.clone(), solver.next_needed_key(progress)?);
        let mut names = solver.entries(keys.names).to_vec();
        meter::charge(names.len())?;
        names.sort_unstable_by_key(|entry| entry.key);
        // Two in three of a few optional properties are written, and about eight of many.
        let odds = names.len().max(12) as u32;
        let mut is_wanted = |key| Some(key) == needed || !self.is_lean && self.rng.u32(..odds) < 8;
        if let Some(entry) = names.iter().find(|entry| is_wanted(entry.key)) {
            return Ok(Some(String::from_utf8_lossy(solver.spelling(entry.word)).into()));
        }
        let mut others = Vec::new();
        for &(key, text) in &keys.others {
            let is_described =
                solver.branches(progress, key)?.iter().any(|way| way.value != Term::TRUE);
            let is_apt = is_described || is_first && names.is_empty();
            if needed.map_or_else(|| is_apt && !self.is_lean && self.rng.u32(..5) < 3, |n| n == key)
            {
                others.push(text);
            }
        }
        if others.is_empty() {
            return Ok(None);
        }
        // The reader compares a new key with all before it.
        meter::charge(self.text.len())?;
        let text = self.any(&others);
        Ok(self.string(text))
    }
}
