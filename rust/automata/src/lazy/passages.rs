//! A term that stands for the rest of a passage. Its derivatives are steps through the source.

use std::sync::Arc;

use tokensieve_limits::meter::charge;

use super::escape::{Escapes, escaped};
use super::term::{Node, Term, Terms, class_bit};
use crate::alphabet::Class;
use crate::charset::CharSet;
use crate::error::{Error, Result};
use crate::passages::{Passage, Passages};

/// With more occurrences than this, any class is taken to come first.
const FEW_OCCURRENCES: u32 = 16;

/// The completions of a passage, as they stand or with a JSON string's escapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Rest {
    /// An index into the store's sources.
    source: u16,
    escapes: Option<Escapes>,
    passage: Passage,
}

impl Terms {
    /// The passages of `min..=max` characters that can be written in the universe.
    pub fn passages(
        &mut self,
        passages: &Arc<Passages>,
        (min, max): (u32, u32),
        escapes: Option<Escapes>,
    ) -> Result<Term> {
        let universe = self.universe();
        let is_written = |char: char| match escapes {
            None => universe.contains(char),
            Some(_) => escaped(char.encode_utf8(&mut [0; 4])).chars().all(|c| universe.contains(c)),
        };
        let passages =
            if universe.is_all() { passages.clone() } else { passages.within(is_written)? };
        let Some(passage) = passages.start(min, max) else { return Ok(Term::NOTHING) };
        let source = u16::try_from(self.sources.insert_full(passages).0)
            .map_err(|_| Error::limit("quoted sources", 1 << 16))?;
        Ok(self.intern(Node::Passage(Rest { source, escapes, passage })))
    }

    /// Adds the spellings of the whole passages `rest`, of the store `from`.
    pub fn escaped_passages(&mut self, from: &Self, rest: Rest, escapes: Escapes) -> Result<Term> {
        self.passages(from.source(rest), (rest.passage.min, rest.passage.max), Some(escapes))
    }

    pub fn source(&self, rest: Rest) -> &Arc<Passages> {
        &self.sources[usize::from(rest.source)]
    }

    /// The length of [`Self::passage_text`]. With escapes, a text of more characters may be shorter.
    pub fn passage_length(&self, rest: Rest) -> u64 {
        match (self.source(rest).distance(rest.passage), rest.escapes) {
            (1.., Some(_)) => self.passage_text(rest).count() as u64,
            (chars, _) => chars.into(),
        }
    }

    /// The completion with the fewest characters.
    pub fn passage_text(&self, rest: Rest) -> impl Iterator<Item = Class> {
        let text = self.source(rest).shortest(rest.passage);
        let text = if rest.escapes.is_some() { escaped(&text) } else { text };
        Vec::from_iter(text.chars().map(|char| self.alphabet.class_of(char))).into_iter()
    }

    /// Includes the `class_bit` of each class that can come first.
    pub fn passage_firsts(&self, rest: Rest) -> u64 {
        if rest.passage.occurrences() > FEW_OCCURRENCES {
            return u64::MAX;
        }
        let chars = self.source(rest).steps(rest.passage, |_| true).map(|step| step.0);
        let chars = chars.chain(rest.escapes.map(|_| '\\'));
        chars.fold(0, |bits, char| bits | class_bit(self.alphabet.class_of(char)))
    }

    /// What remains after a character of `class`, unless that begins an escape.
    pub fn passage_after(&mut self, rest: Rest, class: Class) -> Term {
        let char = self.alphabet.sample(class);
        match self.source(rest).step(rest.passage, char) {
            Some(_) if rest.escapes.is_some() && matches!(char, ..' ' | '"') => Term::NOTHING,
            Some(passage) => self.intern(Node::Passage(Rest { passage, ..rest })),
            None => Term::NOTHING,
        }
    }

    /// If `class` begins an escape, a term with the same texts that do so, which spells out the first
    /// character of each.
    pub fn passage_escapes(&mut self, rest: Rest, class: Class) -> Result<Option<Term>> {
        let Some(escapes) = rest.escapes.filter(|_| self.alphabet.sample(class) == '\\') else {
            return Ok(None);
        };
        let has_escape = |char| match char {
            ..' ' | '"' | '\\' => true,
            _ => char >= '\x7F' && escapes == Escapes::Unicode,
        };
        let mut options = Vec::new();
        for (char, passage) in Vec::from_iter(self.source(rest).steps(rest.passage, has_escape)) {
            charge(0)?;
            let head = self.spellings(&CharSet::from_ranges([(char, char)]), escapes)?;
            let tail = self.intern(Node::Passage(Rest { passage, ..rest }));
            options.push(self.cat(head, tail));
        }
        Ok(Some(self.union(options)))
    }
}
