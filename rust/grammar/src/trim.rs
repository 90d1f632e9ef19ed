//! Cuts what a rule of a grammar captures out of the text between its tags.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use tokensieve_automata::{CharSet, Ending, Expression, Lazy};
use tokensieve_limits::meter;

use crate::lex::{Kind, Lexicon, Tag};
use crate::{Capture, Result};

/// Tags stand between lexemes, so they hold the ignored text before a rule, and the stop in it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Trim {
    pub ignored: Option<Expression>,
    pub capture: tokensieve_cfg::Capture,
}

/// Replaces each of `found` that a rule's tags gave, in `text`, by what that rule captures.
pub(crate) fn trimmed(found: Vec<Capture>, lexicon: &Lexicon, text: &str) -> Result<Vec<Capture>> {
    let trims = lexicon.ids().filter_map(|id| match lexicon.kind(id) {
        Kind::Tag(Tag::Open { name, trim: Some(trim), .. }) => Some((name, trim)),
        _ => None,
    });
    let (trims, mut trimmer) = (FxHashMap::from_iter(trims), Trimmer::default());
    let mut captures = Vec::new();
    for capture in found {
        match trims.get(&capture.name) {
            Some(trim) => captures.extend(trimmer.cut(trim, capture, text)?),
            None => captures.push(capture),
        }
    }
    Ok(captures)
}

/// Runs the automata of trims.
#[derive(Default)]
struct Trimmer(FxHashMap<Expression, Lazy>);

impl Trimmer {
    /// The captures of a rule that `trim` describes, and whose tags enclose `whole` of `text`.
    fn cut(&mut self, trim: &Trim, whole: Capture, text: &str) -> Result<Vec<Capture>> {
        let (mut start, end) = (whole.span.start, whole.span.end);
        while let Some(ignored) = &trim.ignored
            && let Some(length @ 1..) = self.matches(ignored, &text[start..end])?.pop()
        {
            start += length;
        }
        let mut split = end;
        if let Some((body, stop)) = &trim.capture.stop {
            // The stop is as short as it can be.
            for length in self.matches(body, &text[start..end])?.into_iter().rev() {
                let rest = &text[start + length..end];
                if self.matches(stop, rest)?.pop() == Some(rest.len()) {
                    split = start + length;
                    break;
                }
            }
        }
        let parts = [(&trim.capture.name, start..split), (&trim.capture.stop_name, split..end)];
        let named = parts.into_iter().filter_map(|(name, span)| {
            Some(Capture { name: name.as_deref()?.into(), span, depth: whole.depth })
        });
        Ok(named.collect())
    }

    /// The lengths of the starts of `text` that `expression` matches, in order.
    fn matches(&mut self, expression: &Expression, text: &str) -> Result<Vec<usize>> {
        meter::next_step()?;
        let lazy = match self.0.entry(expression.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(Lazy::of(expression.clone(), CharSet::all(), Ending::Whole)?)
            }
        };
        let (mut state, mut lengths, mut chars) = (lazy.start()?, Vec::new(), text.chars());
        while let Some(here) = state {
            lengths.extend(lazy.is_accepting(here).then(|| text.len() - chars.as_str().len()));
            let Some(char) = chars.next() else { break };
            meter::next_step()?;
            state = lazy.step(here, lazy.alphabet().class_of(char))?;
        }
        Ok(lengths)
    }
}
