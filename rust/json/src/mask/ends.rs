//! Where each token leaves a string's automata, cached per vocabulary across schemas.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokensieve_automata::{Class, Dfa, StateId};
use tokensieve_limits::meter;
use tokensieve_schema::{UNBOUNDED, spell};
use tokensieve_vocab::{TokenSet, allow};

use super::JsonTables;
use super::normalized::Staying;
use crate::Result;
use crate::read::{Cursor, Decoder, Event, Scanner};

/// No ending of more characters than this is priced.
const LONGEST_PRICED: u32 = 64;
/// Pricing more endings than this takes as long as grouping the tokens.
const MOST_PRICED: usize = 400;
/// The most tokens that are gathered in a list.
const MOST_LISTED: usize = 200;
/// The cells in a row of a [`Product`]. With just one for each byte, the rows' letters would compete
/// for the same few lines of the processor's cache.
const ROW: usize = 272;

/// Tokens after which a string ends alike.
pub(crate) struct EndGroup {
    pub tokens: TokenSet,
    /// The tokens in that ending, if there is one automaton and no token runs on into the quote.
    pub price: Option<u32>,
}

/// The tokens that stay in a string and keep one of its automata alive.
pub(crate) struct EndGroups {
    /// Those without a price, and then the dearest first.
    pub groups: Vec<EndGroup>,
}

/// The address of a trie that the tables own, and where each automaton stands.
pub(super) type EndsKey = (usize, Decoder, SmallVec<[(u64, bool, Cursor); 1]>);

impl JsonTables {
    /// Groups the tokens `among` those. A group may also have tokens that an upper bound rules out.
    pub(crate) fn ends(
        &self,
        among: Staying,
        runs: &[(Scanner, Cursor)],
        decoder: Decoder,
    ) -> Result<Arc<EndGroups>> {
        // An ending is the shortest, so an upper bound changes only how a character is finished.
        if let &[(scanner, cursor)] = runs
            && (scanner.dfa.states() == 1 && scanner.dfa.passages().is_none()
                || decoder.is_boundary() && !has_long_chars(scanner.dfa))
        {
            let unbounded = Cursor { max: UNBOUNDED, ..cursor };
            return self.cached_ends(among, &[(scanner, unbounded)], decoder);
        }
        let reach = self.vocab().longest_chars() + 1;
        let runs = runs.iter().map(|&(scanner, at)| (scanner, scanner.unlimited(at, reach)));
        self.cached_ends(among, &runs.collect::<SmallVec<[_; 2]>>(), decoder)
    }

    fn cached_ends(
        &self,
        among: Staying,
        runs: &[(Scanner, Cursor)],
        decoder: Decoder,
    ) -> Result<Arc<EndGroups>> {
        let places = runs.iter().map(|&(scanner, at)| (scanner.dfa.id(), scanner.any_escape, at));
        let key = (std::ptr::from_ref(among.trie).addr(), decoder, places.collect());
        if let Some(known) = self.ends.get(&key) {
            return Ok(known);
        }
        let ends = self.group(among, runs, decoder)?;
        let sets: usize = ends.groups.iter().map(|group| 8 + group.tokens.memory()).sum();
        let bytes = size_of_val(&key) + size_of_val(&*key.2) + sets;
        Ok(self.ends.insert(key, Arc::new(ends), bytes))
    }

    #[cold]
    fn group(
        &self,
        among: Staying,
        runs: &[(Scanner, Cursor)],
        decoder: Decoder,
    ) -> Result<EndGroups> {
        let mut product = Product::new(runs, decoder, self.spells_bytewise);
        let ends = among.preorder.read(0, |row, byte| product.after(row, byte))?;
        let mut sizes = vec![0; product.points.len()];
        ends.iter().for_each(|&(_, row)| sizes[row as usize / ROW] += 1);

        // A large group is gathered in a mask, and a small one in a list.
        let mut numbers = FxHashMap::default();
        let (mut outlooks, mut group_of) = (Vec::<(_, usize)>::new(), vec![0; sizes.len()]);
        for (at, point) in product.points.into_iter().enumerate().filter(|&(at, _)| sizes[at] > 0) {
            group_of[at] =
                *numbers.entry(self.outlook(runs, point)).or_insert_with_key(|outlook| {
                    outlooks.push((outlook.clone(), 0));
                    outlooks.len() - 1
                });
            outlooks[group_of[at]].1 += sizes[at];
        }
        let words = |size| if size > MOST_LISTED { self.vocab().words() } else { 0 };
        let mut sets: Vec<_> =
            outlooks.iter().map(|it| (vec![0; words(it.1)], Vec::new())).collect();
        for (token, row) in ends {
            let (mask, list) = &mut sets[group_of[row as usize / ROW]];
            if mask.is_empty() { list.push(token) } else { allow(mask, token) }
        }

        let mut groups = Vec::with_capacity(sets.len());
        for (((finish, point), _), (mask, list)) in outlooks.into_iter().zip(sets) {
            let price = match (runs, &point.cursors[..]) {
                ([(scanner, _)], [(_, cursor)]) if point.decoder.is_boundary() => {
                    self.ending(finish, *scanner, *cursor)?.and_then(|text| self.price(&text))
                }
                _ => None,
            };
            let tokens =
                if mask.is_empty() { TokenSet::from_ids(list) } else { TokenSet::from_words(mask) };
            groups.push(EndGroup { tokens, price });
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.price.unwrap_or(u32::MAX)));
        Ok(EndGroups { groups })
    }

    /// All of `point` that an ending depends on. If it can, it finishes a character that is begun,
    /// and returns the bytes that this takes.
    fn outlook(&self, runs: &[(Scanner, Cursor)], mut point: Point) -> (Vec<u8>, Point) {
        let mut finish = Vec::new();
        if let [(run, cursor)] = &mut point.cursors[..]
            && self.spells_bytewise
            && let Some((bytes, after)) = runs[*run as usize].0.finish_char(*cursor, point.decoder)
            && self.vocab().fewest_tokens(&bytes).is_some()
        {
            (finish, *cursor, point.decoder) = (bytes, after, Decoder::default());
        }
        for (run, cursor) in point.cursors.iter_mut().filter(|_| point.decoder.is_boundary()) {
            *cursor = runs[*run as usize].0.unlimited(*cursor, 0);
        }
        (finish, point)
    }

    /// The most tokens in the ending from `cursor`, or from any later point between two characters.
    /// `None` if that is not quick to tell.
    pub(crate) fn dearest_ending(&self, scanner: Scanner, cursor: Cursor) -> Result<Option<u32>> {
        let (dfa, key) = (scanner.dfa, (scanner.dfa.id(), cursor.min));
        if dfa.passages().is_some() || dfa.states() * (cursor.min as usize + 1) > MOST_PRICED {
            return Ok(None);
        } else if let Some(known) = self.dearest.get(&key) {
            return Ok(known);
        }
        let mut dearest = match cursor.min.checked_sub(1) {
            Some(min) => self.dearest_ending(scanner, Cursor { min, ..cursor })?,
            None => Some(0),
        };
        for state in (0..dfa.states() as u32).map(StateId) {
            let Some(most) = dearest else { break };
            if dfa.fits(state, cursor.min, UNBOUNDED) {
                let at = Cursor { state, min: cursor.min, max: UNBOUNDED };
                let tokens = self.ending(Vec::new(), scanner, at)?;
                let tokens = tokens.and_then(|text| self.vocab().fewest_tokens(&text));
                dearest = tokens.map(|tokens| most.max(tokens.len() as u32));
            }
        }
        Ok(self.dearest.insert(key, dearest, 0))
    }

    /// `text` and then the shortest ending from `cursor`, if that is to be priced.
    fn ending(
        &self,
        mut text: Vec<u8>,
        scanner: Scanner,
        cursor: Cursor,
    ) -> Result<Option<Vec<u8>>> {
        let Cursor { state, min, max } = cursor;
        if !self.spells_bytewise || min.max(scanner.dfa.distance(state)) > LONGEST_PRICED {
            return Ok(None);
        }
        let Some(rest) = scanner.dfa.strings(state, min, max).next() else { return Ok(None) };
        text.extend(spell(&rest).bytes());
        meter::charge(32 + 6 * text.len())?;
        Ok(Some(text))
    }

    /// The tokens in an `ending`, unless one of them could run on into the quote.
    fn price(&self, ending: &[u8]) -> Option<u32> {
        let trie = self.vocab().trie();
        let runs_on = |start| {
            trie.descend(trie.root(), &ending[start..])
                .and_then(|at| trie.child(at, b'"'))
                .is_some()
        };
        let tokens = self.vocab().fewest_tokens(ending).filter(|_| !(0..ending.len()).any(runs_on));
        tokens.map(|tokens| tokens.len() as u32)
    }
}

/// Returns false only if every character of the language is written as one byte.
fn has_long_chars(dfa: &Dfa) -> bool {
    let ranges = [(0, 0x1f), (0x22, 0x22), (0x5c, 0x5c), (0x80, char::MAX.into())].into_iter();
    ranges.flat_map(|(low, high)| dfa.alphabet().ranges_in(low, high)).any(|it| dfa.uses(it.2))
}

/// Where the automata that are still alive stand, each with its index.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Point {
    cursors: SmallVec<[(u32, Cursor); 1]>,
    decoder: Decoder,
}

/// Several automata as one table over bytes, which is filled as it is read. A point goes by the
/// first cell of its row.
struct Product<'r> {
    runs: &'r [(Scanner<'r>, Cursor)],
    points: Vec<Point>,
    rows: FxHashMap<Point, u32>,
    cells: Vec<u32>,
    /// For each ASCII byte, the lowest that is read alike between two characters.
    lowest: [u8; 128],
    /// If present, a decoder that stands for all with so many bytes to come, whatever those are,
    /// of a character of these classes.
    alike: Option<FxHashMap<(usize, Classes), Decoder>>,
}

/// One for each automaton.
type Classes = SmallVec<[Class; 2]>;

impl<'r> Product<'r> {
    const UNREAD: u32 = u32::MAX;
    const DEAD: u32 = u32::MAX - 1;

    fn new(runs: &'r [(Scanner<'r>, Cursor)], decoder: Decoder, merges_chars: bool) -> Self {
        let (points, rows, cells) = Default::default();
        let alike = merges_chars.then(FxHashMap::default);
        let mut by_classes = FxHashMap::default();
        let lowest = std::array::from_fn(|byte| match byte as u8 {
            byte @ (..0x20 | b'"' | b'\\') => byte,
            byte => {
                let class = |run: &(Scanner, _)| run.0.dfa.alphabet().class_of(byte.into());
                *by_classes.entry(runs.iter().map(class).collect::<Classes>()).or_insert(byte)
            }
        });
        let mut product = Self { runs, points, rows, cells, lowest, alike };
        let cursors = (0..).zip(runs.iter().map(|run| run.1)).collect();
        product.row(Point { cursors, decoder });
        product
    }

    fn row(&mut self, point: Point) -> u32 {
        *self.rows.entry(point).or_insert_with_key(|point| {
            meter::spend(ROW / 8);
            self.points.push(point.clone());
            self.cells.resize(self.cells.len() + ROW, Self::UNREAD);
            (self.cells.len() - ROW) as u32
        })
    }

    #[inline]
    fn after(&mut self, row: u32, byte: u8) -> Result<Option<u32>> {
        let cell = row as usize + usize::from(byte);
        if self.cells[cell] == Self::UNREAD {
            self.cells[cell] = self.fill(row, byte)?.unwrap_or(Self::DEAD);
        }
        Ok(Some(self.cells[cell]).filter(|&next| next != Self::DEAD))
    }

    #[cold]
    fn fill(&mut self, row: u32, byte: u8) -> Result<Option<u32>> {
        match self.lowest.get(usize::from(byte)) {
            Some(&lowest)
                if lowest != byte && self.points[row as usize / ROW].decoder.is_boundary() =>
            {
                self.after(row, lowest)
            }
            _ => self.step(row, byte),
        }
    }

    fn step(&mut self, row: u32, byte: u8) -> Result<Option<u32>> {
        let Point { cursors, decoder } = &self.points[row as usize / ROW];
        meter::charge(2 + 2 * cursors.len())?;
        let Some(event) = decoder.push(byte).filter(|event| !matches!(event, Event::Quote)) else {
            return Ok(None);
        };
        let read = |&(run, at): &(u32, _)| Some((run, self.runs[run as usize].0.read(at, event)?));
        let cursors: SmallVec<_> = cursors.iter().filter_map(read).collect();
        if cursors.is_empty() {
            return Ok(None);
        }
        let decoder = self.stand_in(event.decoder()).unwrap_or(event.decoder());
        Ok(Some(self.row(Point { cursors, decoder })))
    }

    fn stand_in(&mut self, decoder: Decoder) -> Option<Decoder> {
        let Decoder::Raw(begun) = decoder else { return None };
        let (low, high) = (!begun.is_boundary()).then(|| begun.range())?;
        if high - low + 1 != 1 << (6 * begun.missing()) {
            return None;
        }
        let only_class = |(scanner, _): &(Scanner, _)| {
            let mut ranges = scanner.dfa.alphabet().ranges_in(low, high);
            ranges.next().filter(|_| ranges.next().is_none()).map(|range| range.2)
        };
        let classes = self.runs.iter().map(only_class).collect::<Option<_>>()?;
        Some(*self.alike.as_mut()?.entry((begun.missing(), classes)).or_insert(decoder))
    }
}
