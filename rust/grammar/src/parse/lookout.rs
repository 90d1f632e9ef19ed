//! Looks a few characters past a point whose guards are about to be settled.
//!
//! Look-ahead that reaches over the start of the next lexeme can fail on every way that lexeme has.

use super::{Parser, Point};
use crate::Result;

/// A search that reaches more points than this counts as a way on.
const MOST_POINTS: usize = 16;

impl Parser {
    /// Returns true only if every text after `point`, which is between characters, fails a guard.
    #[inline]
    pub fn is_doomed(&mut self, point: &Point) -> Result<bool> {
        Ok(self.is_at_risk(point)? && !self.finds_way_on(point)?)
    }

    #[inline]
    fn is_at_risk(&mut self, point: &Point) -> Result<bool> {
        for thread in &point.threads {
            if !self.lexicon.is_brief(&self.lexicon.guards(thread.guards))? {
                return Ok(false);
            }
        }
        Ok(point.values.is_empty())
    }

    #[cold]
    fn finds_way_on(&mut self, start: &Point) -> Result<bool> {
        let (mut pending, mut reached, mut next) = (vec![start.clone()], 0, Point::default());
        while let Some(point) = pending.pop() {
            if self.is_complete(&point)? || !self.special_tokens(&point)?.is_empty() {
                return Ok(true);
            }
            for char in self.lexicon.all_samples() {
                if self.step(&point, char, &mut next)? {
                    reached += 1;
                    if reached > MOST_POINTS || !self.is_at_risk(&next)? {
                        return Ok(true);
                    }
                    pending.push(next.clone());
                }
            }
        }
        Ok(false)
    }
}
