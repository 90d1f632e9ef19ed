//! Where each token leaves a string's automata, cached per vocabulary across schemas.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokensieve_limits::meter;
use tokensieve_schema::{UNBOUNDED, spell};
use tokensieve_vocab::{TokenId, TokenSet, Trie};

use super::JsonTables;
use crate::Result;
use crate::read::{Cursor, Decoder, Event, Scanner};

/// No ending of more characters than this is priced.
const LONGEST_PRICED: u32 = 64;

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
    /// Whether any token ends within a character.
    splits_chars: bool,
}

/// The address of a trie that the tables own, and where each automaton stands.
pub(super) type EndsKey = (usize, Decoder, SmallVec<[(u64, bool, Cursor); 1]>);

impl JsonTables {
    /// Groups the tokens of `trie`. A group may also have tokens that an upper bound rules out.
    pub(crate) fn ends(
        &self,
        trie: &Trie,
        runs: &[(Scanner, Cursor)],
        decoder: Decoder,
    ) -> Result<Arc<EndGroups>> {
        // An ending is the shortest, so an upper bound changes only how a character is finished.
        if let &[(scanner, cursor)] = runs {
            let unbounded = Cursor { max: UNBOUNDED, ..cursor };
            let ends = self.cached_ends(trie, &[(scanner, unbounded)], decoder)?;
            if scanner.dfa.states() == 1 || !ends.splits_chars {
                return Ok(ends);
            }
        }
        let reach = self.vocab().longest_chars() + 1;
        let runs = runs.iter().map(|&(scanner, at)| (scanner, scanner.unlimited(at, reach)));
        self.cached_ends(trie, &runs.collect::<SmallVec<[_; 2]>>(), decoder)
    }

    fn cached_ends(
        &self,
        trie: &Trie,
        runs: &[(Scanner, Cursor)],
        decoder: Decoder,
    ) -> Result<Arc<EndGroups>> {
        let places = runs.iter().map(|&(scanner, at)| (scanner.dfa.id(), scanner.any_escape, at));
        let key = (std::ptr::from_ref(trie).addr(), decoder, places.collect());
        if let Some(known) = self.ends.get(&key) {
            return Ok(known);
        }
        let ends = self.group(trie, runs, decoder)?;
        let sets: usize = ends.groups.iter().map(|group| 8 + group.tokens.memory()).sum();
        let bytes = size_of_val(&key) + size_of_val(&*key.2) + sets;
        Ok(self.ends.insert(key, Arc::new(ends), bytes))
    }

    #[cold]
    fn group(
        &self,
        trie: &Trie,
        runs: &[(Scanner, Cursor)],
        decoder: Decoder,
    ) -> Result<EndGroups> {
        let mut product = Product::new(runs, decoder);
        let mut pending = vec![(trie.root(), 0)];
        while let Some((node, point)) = pending.pop() {
            for &token in trie.tokens(node) {
                product.points[point as usize].1.push(token);
            }
            for (byte, child) in trie.children(node).rev() {
                pending.extend(product.after(point, byte)?.map(|next| (child, next)));
            }
        }
        let (mut sorted, mut splits_chars) = (FxHashMap::<_, Vec<TokenId>>::default(), false);
        for (point, tokens) in product.points.into_iter().filter(|(_, tokens)| !tokens.is_empty()) {
            splits_chars |= !point.decoder.is_boundary();
            let group = sorted.entry(self.outlook(runs, point)).or_default();
            if group.is_empty() { *group = tokens } else { group.extend(tokens) }
        }
        let mut groups = Vec::with_capacity(sorted.len());
        for ((finish, point), tokens) in sorted {
            let price = match (runs, &point.cursors[..]) {
                ([(scanner, _)], [(_, cursor)]) if point.decoder.is_boundary() => {
                    self.price(finish, *scanner, *cursor)?
                }
                _ => None,
            };
            groups.push(EndGroup { tokens: TokenSet::from_ids(tokens), price });
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.price.unwrap_or(u32::MAX)));
        Ok(EndGroups { groups, splits_chars })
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

    /// The price of `text` and then the shortest ending from `cursor`.
    fn price(&self, mut text: Vec<u8>, scanner: Scanner, cursor: Cursor) -> Result<Option<u32>> {
        let Cursor { state, min, max } = cursor;
        if !self.spells_bytewise || min.max(scanner.dfa.distance(state)) > LONGEST_PRICED {
            return Ok(None);
        }
        let Some(rest) = scanner.dfa.strings(state, min, max).next() else { return Ok(None) };
        text.extend(spell(&rest).bytes());
        meter::charge(32 + 6 * text.len())?;
        let trie = self.vocab().trie();
        let runs_on = |start| {
            trie.descend(trie.root(), &text[start..]).and_then(|at| trie.child(at, b'"')).is_some()
        };
        let tokens = self.vocab().fewest_tokens(&text).filter(|_| !(0..text.len()).any(runs_on));
        Ok(tokens.map(|tokens| tokens.len() as u32))
    }
}

/// Where the automata that are still alive stand, each with its index.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Point {
    cursors: SmallVec<[(u32, Cursor); 1]>,
    decoder: Decoder,
}

/// Several automata as one table over bytes, which is filled as it is read.
struct Product<'r> {
    runs: &'r [(Scanner<'r>, Cursor)],
    /// Each with the tokens that end there.
    points: Vec<(Point, Vec<TokenId>)>,
    numbers: FxHashMap<Point, u32>,
    /// Each point's first cell, and the bytes that it has cells for.
    rows: Vec<(u32, std::ops::Range<u16>)>,
    cells: Vec<u32>,
}

impl<'r> Product<'r> {
    const UNREAD: u32 = u32::MAX;
    const DEAD: u32 = u32::MAX - 1;

    fn new(runs: &'r [(Scanner<'r>, Cursor)], decoder: Decoder) -> Self {
        let (points, numbers, rows, cells) = Default::default();
        let mut product = Self { runs, points, numbers, rows, cells };
        product
            .number(Point { cursors: (0..).zip(runs.iter().map(|run| run.1)).collect(), decoder });
        product
    }

    fn number(&mut self, point: Point) -> u32 {
        *self.numbers.entry(point).or_insert_with_key(|point| {
            let bytes = match point.decoder {
                Decoder::Raw(_) if !point.decoder.is_boundary() => 0x80..0xc0,
                _ => 0x20..0x100,
            };
            let first = self.cells.len();
            self.cells.resize(first + bytes.len(), Self::UNREAD);
            self.rows.push((first as u32, bytes));
            self.points.push((point.clone(), Vec::new()));
            self.points.len() as u32 - 1
        })
    }

    #[inline]
    fn after(&mut self, point: u32, byte: u8) -> Result<Option<u32>> {
        let (first, bytes) = &self.rows[point as usize];
        if !bytes.contains(&byte.into()) {
            return Ok(None);
        }
        let cell = *first as usize + usize::from(u16::from(byte) - bytes.start);
        if self.cells[cell] == Self::UNREAD {
            self.cells[cell] = self.step(point, byte)?.unwrap_or(Self::DEAD);
        }
        Ok(Some(self.cells[cell]).filter(|&next| next != Self::DEAD))
    }

    #[inline(never)]
    fn step(&mut self, point: u32, byte: u8) -> Result<Option<u32>> {
        let Point { cursors, decoder } = &self.points[point as usize].0;
        meter::charge(2 + 2 * cursors.len())?;
        let Some(event) = decoder.push(byte).filter(|event| !matches!(event, Event::Quote)) else {
            return Ok(None);
        };
        let read = |&(run, at): &(u32, _)| Some((run, self.runs[run as usize].0.read(at, event)?));
        let next =
            Point { cursors: cursors.iter().filter_map(read).collect(), decoder: event.decoder() };
        Ok((!next.cursors.is_empty()).then(|| self.number(next)))
    }
}
