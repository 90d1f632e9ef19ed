//! What a constraint's author may ask of it: why a text fails, and what its texts look like.

use std::cmp::Reverse;

use fastrand::Rng;
use indexmap::IndexSet;
use serde_json::Value;
use tokensieve_automata::LONGEST_EXAMPLE;
use tokensieve_grammar::GrammarLanguage;
use tokensieve_json::Rejection;
use tokensieve_limits::meter;

use crate::constraint::{Kind, quote};
use crate::{Constraint, Error, Explanation};

/// After this many draws in a row with nothing new, the language is taken to have no more.
const PATIENCE: usize = 64;

impl Constraint {
    /// Returns why `text` is not in the set, if it is not.
    ///
    /// ```
    /// use tokensieve::{Constraint, Limits};
    ///
    /// let month = Constraint::regex("[0-9]{4}-[0-9]{2}", &Limits::default())?;
    /// let why = month.explain("2024/01")?.expect("it does not match");
    /// assert_eq!((why.offset, why.expected.as_str()), (4, r#""-""#));
    /// println!("{why}");
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn explain(&self, text: impl AsRef<[u8]>) -> Result<Option<Explanation>, Error> {
        let text = text.as_ref();
        let rejection = self.stepping(|| match &self.kind {
            Kind::Json(json) => json.explain(text, 0, false).map_err(Error::stepping),
            Kind::Sql(sql) => sql.explain(text, 0).map_err(super::sql::too_hard),
            Kind::Grammar(grammar, _) => Ok(grammar.explain(text)?),
            Kind::Regular(_) if self.matches(text)? => Ok(None),
            Kind::Regular(regular) => match (regular.options(), self.passages()) {
                (Some(options), _) => Ok(Some(nearest(options, text))),
                (_, Some((passages, bounds))) => quote::rejection(passages, bounds, text).map(Some),
                _ => Ok(GrammarLanguage::new(self.blueprint()).explain(text)?),
            },
        })?;
        Ok(rejection.map(|rejection| Explanation::new(text, rejection)))
    }

    /// Returns up to `count` distinct, readable texts, and at least one if any is wanted.
    ///
    /// They are the same for each `seed`, and are not a uniform sample.
    pub fn examples(&self, count: usize, seed: u64) -> Result<Vec<String>, Error> {
        if let Kind::Regular(regular) = &self.kind
            && let Some(options) = regular.options()
        {
            let mut options = distinct_options(options);
            Rng::with_seed(seed).shuffle(&mut options);
            return Ok(options.into_iter().take(count).map(str::to_owned).collect());
        }
        self.limits.apply(|| meter::compiling(self.source_bytes, || self.draw(count, seed)))?
    }

    /// This shares no state with other calls, so it may be cut short.
    fn draw(&self, count: usize, seed: u64) -> Result<Vec<String>, Error> {
        if let Some((passages, bounds)) = self.passages() {
            return distinct(count, seed, |rng| Ok(passages.example(bounds.min, bounds.max, rng)));
        }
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

/// Rejects a text that is none of `options`, and names those that share most of its start first.
fn nearest(options: &[Box<str>], text: &[u8]) -> Rejection {
    const MOST_NAMED: usize = 40;
    let shared = |option: &str| option.bytes().zip(text).take_while(|(a, b)| a == *b).count();
    let mut options = distinct_options(options);
    options.sort_by_cached_key(|option| Reverse(shared(option)));
    let named = options.iter().take(MOST_NAMED).map(|&option| Value::from(option).to_string());
    let rest = options.len().saturating_sub(MOST_NAMED);
    let expected = named.chain((rest > 0).then(|| format!("one of {rest} more"))).collect();
    let (offset, lexeme) = (shared(options[0]), Some(0..text.len()));
    Rejection {
        offset,
        is_incomplete: offset == text.len(),
        lexeme,
        expected,
        ..Rejection::default()
    }
}

fn distinct_options(options: &[Box<str>]) -> Vec<&str> {
    IndexSet::<_>::from_iter(options.iter().map(AsRef::as_ref)).into_iter().collect()
}

fn distinct(
    count: usize,
    seed: u64,
    mut draw: impl FnMut(&mut Rng) -> Result<Option<String>, Error>,
) -> Result<Vec<String>, Error> {
    let (mut rng, mut texts, mut misses) = (Rng::with_seed(seed), IndexSet::new(), 0);
    while texts.len() < count && misses < PATIENCE {
        meter::renew()?;
        meter::charge(256)?;
        match draw(&mut rng)? {
            // The empty text shows little, so it does not come first if anything else turns up.
            Some(text) if text.is_empty() && texts.is_empty() && misses < PATIENCE / 2 => {
                misses += 1
            }
            Some(text) => misses = if texts.insert(text) { 0 } else { misses + 1 },
            // A failure is costly.
            None => misses += PATIENCE / 8,
        }
    }
    if texts.is_empty() && count > 0 {
        let reason = format!(
            "found no example: texts are over the limit of {LONGEST_EXAMPLE} bytes, or \
             look-ahead rules out nearly all"
        );
        return Err(Error::refusal(reason).into_limit());
    }
    Ok(Vec::from_iter(texts))
}
