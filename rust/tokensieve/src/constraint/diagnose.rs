//! What a constraint's author may ask of it: why a text fails, and what its texts look like.

use std::collections::HashSet;

use fastrand::Rng;
use tokensieve_automata::LONGEST_EXAMPLE;
use tokensieve_grammar::GrammarLanguage;
use tokensieve_json::Rejection;
use tokensieve_limits::meter;

use crate::constraint::Kind;
use crate::{Constraint, Error};

/// After this many draws in a row with nothing new, the language is taken to have no more.
const PATIENCE: usize = 64;

impl Constraint {
    /// Returns why `text` is not in the language, if it is not.
    pub fn explain(&self, text: &[u8]) -> Result<Option<Rejection>, Error> {
        self.stepping(|| match &self.kind {
            Kind::Json(json) => json.explain(text, 0, false).map_err(Error::stepping),
            Kind::Grammar(grammar, _) => Ok(grammar.explain(text)?),
            Kind::Regular(_) if self.matches(text)? => Ok(None),
            Kind::Regular(_) => Ok(GrammarLanguage::new(self.blueprint()).explain(text)?),
        })
    }

    /// Returns up to `count` distinct texts, and at least one if any is wanted.
    pub fn examples(&self, count: usize, seed: u64) -> Result<Vec<String>, Error> {
        self.limits.apply(|| meter::compiling(self.source_bytes, || self.draw(count, seed)))?
    }

    /// This shares no state with other calls, so it may be cut short.
    fn draw(&self, count: usize, seed: u64) -> Result<Vec<String>, Error> {
        let Kind::Json(json) = &self.kind else {
            let grammar = GrammarLanguage::new(self.blueprint());
            let mut draw = grammar.examples()?;
            return distinct(count, seed, |rng| Ok(draw(rng)?));
        };
        let start = json.start().map_err(Error::compiling_json)?;
        let empty = || {
            json.empty_at()
                .map_or_else(Into::into, |pointer| tokensieve_json::Error::Empty { pointer })
        };
        let start = start.ok_or_else(|| Error::compiling_json(empty()))?;
        distinct(count, seed, |rng| start.example(rng).map_err(Error::stepping))
    }
}

fn distinct(
    count: usize,
    seed: u64,
    mut draw: impl FnMut(&mut Rng) -> Result<Option<String>, Error>,
) -> Result<Vec<String>, Error> {
    let (mut rng, mut seen) = (Rng::with_seed(seed), HashSet::new());
    let (mut texts, mut misses) = (Vec::new(), 0);
    while texts.len() < count && misses < PATIENCE {
        meter::renew()?;
        meter::charge(256)?;
        match draw(&mut rng)? {
            // The empty text shows little, so it does not come first if anything else turns up.
            Some(text) if text.is_empty() && texts.is_empty() && misses < PATIENCE / 2 => {
                misses += 1
            }
            Some(text) if seen.insert(text.clone()) => {
                texts.push(text);
                misses = 0;
            }
            Some(_) => misses += 1,
            // A failure is costly.
            None => misses += PATIENCE / 8,
        }
    }
    if texts.is_empty() && count > 0 {
        let reason = format!(
            "found no example: texts are over the limit of {LONGEST_EXAMPLE} bytes, or \
             look-ahead rules out nearly all"
        );
        return Err(Error::Constraint { reason, location: None, is_limit: true });
    }
    Ok(texts)
}
