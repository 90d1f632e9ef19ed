//! Reads the context-dependent tokens in full, since the cache cannot judge them.
//!
//! They may be the whole vocabulary, as under a look-ahead with no end. Few points lie within one
//! token of another, though, so each move and each verdict is worked out once.

use rustc_hash::FxHashMap;
use tokensieve_limits::meter;
use tokensieve_vocab::{allow, allows};

use super::{Masker, SetId};
use crate::Result;
use crate::complete::Completer;
use crate::parse::{Parser, Point, PointKey};
use crate::table::distinct;

/// The points that some texts lead to, by number. The first is where they start.
struct Reached {
    /// Each with its verdict, once that is known.
    points: Vec<(Point, Option<bool>)>,
    numbers: FxHashMap<PointKey, u32>,
    moves: FxHashMap<(u32, u32), Option<u32>>,
}

impl Masker<'_> {
    /// Adds to `mask` the tokens of the sets `dependent` after which the point `is_allowed`.
    pub fn confirm(
        &mut self,
        point: &Point,
        dependent: Vec<SetId>,
        mask: &mut [u32],
        mut is_allowed: impl FnMut(&mut Completer, &Point) -> Result<bool>,
    ) -> Result<()> {
        let (vocab, mut reached) = (self.tables.vocab(), None);
        for token in distinct(dependent).into_iter().flat_map(|set| self.cache.sets.get(set).iter())
        {
            if allows(mask, token) {
                continue;
            }
            let reached = reached.get_or_insert_with(|| Reached::new(point));
            let Some(at) = reached.read(&mut self.completer.parser, vocab.bytes(token))? else {
                continue;
            };
            let (next, verdict) = &mut reached.points[at as usize];
            if verdict.is_none() {
                *verdict = Some(is_allowed(self.completer, next)?);
            }
            if *verdict == Some(true) {
                allow(mask, token);
            }
        }
        Ok(())
    }
}

impl Reached {
    fn new(start: &Point) -> Self {
        let (numbers, moves) = Default::default();
        Self { points: vec![(start.clone(), None)], numbers, moves }
    }

    #[inline]
    fn read(&mut self, parser: &mut Parser, mut bytes: &[u8]) -> Result<Option<u32>> {
        meter::charge(1 + bytes.len())?;
        let mut at = 0;
        while let Some(&byte) = bytes.first() {
            let (input, length) = match byte.is_ascii() {
                true => (u32::from(byte), 1),
                false => self.wide_input(parser, at, bytes),
            };
            let next = match self.moves.get(&(at, input)) {
                Some(&known) => known,
                None => {
                    let next = self.first_move(parser, at, &bytes[..length])?;
                    *self.moves.entry((at, input)).or_insert(next)
                }
            };
            let Some(next) = next else { return Ok(None) };
            (at, bytes) = (next, &bytes[length..]);
        }
        Ok(Some(at))
    }

    /// A number for the start of `bytes`, and how many of them it stands for. Outside values, whole
    /// characters that no lexeme tells apart have the same one.
    fn wide_input(&self, parser: &mut Parser, at: u32, bytes: &[u8]) -> (u32, usize) {
        let point = &self.points[at as usize].0;
        let whole = bytes[..bytes.len().min(4)]
            .utf8_chunks()
            .next()
            .and_then(|chunk| chunk.valid().chars().next());
        match whole.filter(|_| point.values.is_empty()) {
            Some(char) => (256 + parser.lexicon.kind_of(char), char.len_utf8()),
            None => (bytes[0].into(), 1),
        }
    }

    fn first_move(&mut self, parser: &mut Parser, from: u32, bytes: &[u8]) -> Result<Option<u32>> {
        meter::charge(8)?;
        let (mut to, new) = (None, self.points.len() as u32);
        if let Some(point) = parser.read(&self.points[from as usize].0, bytes)? {
            // Reading has paid for the key of a few threads.
            meter::charge(16 * point.threads.len().saturating_sub(32))?;
            to = Some(match point.values.is_empty() {
                true => *self.numbers.entry(parser.key(&point)?).or_insert(new),
                false => new,
            });
            if to == Some(new) {
                meter::charge(24 + 256 * point.values.len())?;
                self.points.push((point, None));
            }
        }
        Ok(to)
    }
}
