//! Where prices are doubted, allows a token near the limit only if a completion is really found.
//!
//! Tokens are many, but the points that they lead to are few. So the parser runs as an automaton
//! whose states are points, and each point's completion is sought once.

use rustc_hash::FxHashMap;
use tokensieve_regular::Closing;
use tokensieve_vocab::{allow, allowed, allows};

use super::Pricer;
use crate::Result;
use crate::parse::{Parser, Point, PointKey};
use crate::table::{Table, ids};

/// A doubted price is believed if twice as much, and this many more tokens, would still fit.
const MARGIN: u64 = 32;
/// One mask seeks about so many tokens of completions. Further points are taken at their prices.
const MOST_SOUGHT: u64 = 40_000;

ids! {
    PointId,
}

/// The points that bytes lead to from one.
#[derive(Default)]
struct Points {
    table: Table<PointId, PointKey, Point>,
    moves: FxHashMap<(PointId, u8), Option<PointId>>,
}

impl Points {
    fn add(&mut self, parser: &mut Parser, point: Point) -> Result<PointId> {
        Ok(self.table.add(parser.key(&point)?, point))
    }

    fn read(
        &mut self,
        parser: &mut Parser,
        mut at: PointId,
        bytes: &[u8],
    ) -> Result<Option<PointId>> {
        for &byte in bytes {
            let next = match self.moves.get(&(at, byte)) {
                Some(&known) => known,
                None => {
                    let next = parser.read(&self.table[at], &[byte])?;
                    let next = next.map(|next| self.add(parser, next)).transpose()?;
                    *self.moves.entry((at, byte)).or_insert(next)
                }
            };
            let Some(next) = next else { return Ok(None) };
            at = next;
        }
        Ok(Some(at))
    }
}

impl Pricer<'_, '_> {
    /// Returns whether the price alone shows that the rest after `point` fits in `spare` tokens.
    #[inline]
    pub fn is_roomy(&mut self, point: &Point, spare: u64) -> Result<bool> {
        let believed = if self.is_doubted()? { believed(spare) } else { Some(spare) };
        believed.map_or(Ok(false), |price| self.fits(point, price))
    }

    /// Like [`Self::fill`], less the tokens whose price is doubted and is not confirmed.
    #[inline]
    pub fn fill_confirmed(
        &mut self,
        point: &Point,
        allowance: u64,
        mask: &mut [u32],
    ) -> Result<bool> {
        if !self.is_doubted()? {
            return self.fill(point, allowance, mask);
        }
        match believed(allowance) {
            Some(price) if !self.fill(point, price, mask)? => return Ok(false),
            Some(_) => {}
            None => mask.fill(0),
        }
        let mut priced = vec![0; mask.len()];
        self.fill(point, allowance, &mut priced)?;
        let (mut points, mut verdicts) = (Points::default(), FxHashMap::default());
        let (start, vocab) =
            (points.add(self.masker.parser, point.clone())?, self.masker.tables.vocab());
        let most_points = (MOST_SOUGHT / (allowance + MARGIN)) as usize;
        for token in allowed(&priced) {
            if allows(mask, token) {
                continue;
            }
            let parser = &mut *self.masker.parser;
            let next = match vocab.is_text(token) {
                true => points.read(parser, start, vocab.bytes(token))?,
                false => parser
                    .read_special(point, token)?
                    .map(|next| points.add(parser, next))
                    .transpose()?,
            };
            let Some(next) = next else { continue };
            let closes = match verdicts.get(&next) {
                Some(&known) => known,
                None if verdicts.len() >= most_points => true,
                None => {
                    let closes = self.closes_after_token(points.table[next].clone(), allowance)?;
                    *verdicts.entry(next).or_insert(closes)
                }
            };
            if closes {
                allow(mask, token);
            }
        }
        Ok(true)
    }

    fn closes_after_token(&mut self, mut point: Point, spare: u64) -> Result<bool> {
        self.masker.parser.count_token(&mut point);
        Ok(self.is_roomy(&point, spare)?
            || matches!(self.closing(&point, spare)?, Closing::Fits(_)))
    }
}

/// The dearest doubted price that is believed to fit in `spare` tokens.
fn believed(spare: u64) -> Option<u64> {
    Some(spare.checked_sub(MARGIN)? / 2)
}
