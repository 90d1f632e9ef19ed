//! Looks for a completion character by character, where guards rule out the cheapest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tokensieve_vocab::TokenId;

use super::Pricer;
use crate::Result;
use crate::parse::Point;

/// The most points that one search goes on from.
const MOST_VISITS: usize = 512;

impl Pricer<'_, '_> {
    /// At most `spare` tokens that complete the text. Prices steer the search, cheapest first.
    pub(super) fn search(&mut self, from: &Point, spare: u64) -> Result<Option<Vec<TokenId>>> {
        let mut reached = vec![(from.clone(), Vec::new())];
        let mut queue = BinaryHeap::from([Reverse((0, 0, 0))]);
        // The fewest tokens with which each point was reached.
        let mut fewest = FxHashMap::default();
        for _ in 0..MOST_VISITS {
            let Some(Reverse((_, _, at))) = queue.pop() else { break };
            let (point, text) = std::mem::take(&mut reached[at]);
            let is_boundary = point.partial.is_boundary();
            let wide = if is_boundary { (128, char::MAX.into()) } else { point.partial.range() };
            let narrow = (' '..='~').chain(['\t', '\n', '\r']).filter(|_| is_boundary);
            for char in narrow.chain(self.masker.parser.lexicon.samples(wide)) {
                let bytes = char.to_string().into_bytes().split_off(point.unfinished.len());
                let Some(next) = self.masker.parser.read(&point, &bytes)? else { continue };
                let text = [&text[..], &bytes].concat();
                let tokens = self.masker.tables.vocab().fewest_tokens(&text);
                let Some(tokens) = tokens.filter(|found| found.len() as u64 <= spare) else {
                    continue;
                };
                if self.masker.parser.is_complete(&next)? {
                    return Ok(Some(tokens));
                }
                let known = fewest.entry(self.masker.parser.key(&next)?).or_insert(usize::MAX);
                if *known <= tokens.len() && next.values.is_empty() {
                    continue;
                }
                *known = tokens.len();
                if let Some(rest) = self.offers(&next, 0)?.iter().map(|offer| offer.price).min() {
                    queue.push(Reverse((
                        rest.saturating_add(tokens.len() as u64),
                        rest,
                        reached.len(),
                    )));
                    reached.push((next, text));
                }
            }
        }
        Ok(None)
    }
}
