//! Sets of strings in the two forms that a reader follows: sorted lists and automata.

use std::sync::Arc;

use tokensieve_automata::{Dfa, Pattern, StateId};
use tokensieve_schema::{Node, Term, UNBOUNDED, Word};

use crate::table::PerTerm;
use crate::{GuestId, Key, Result, Solver, TooHard, scalar};

/// A word, and in a list of keys the key that it is.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub word: Word,
    pub key: Key,
}

/// A run of entries, sorted by spelling, so that those with a common prefix are a run too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct List {
    start: u32,
    end: u32,
}

impl List {
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// The first `count` entries, and the rest.
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let middle = self.start + count as u32;
        (Self { end: middle, ..self }, Self { start: middle, ..self })
    }
}

/// A [`Text`] in the solver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextId(u32);

/// The strings of `min` to `max` characters that `dfa` accepts, less those in `except`.
/// There is at least one.
#[derive(Clone, Debug)]
pub struct Text {
    pub dfa: Arc<Dfa>,
    pub start: StateId,
    pub min: u32,
    pub max: u32,
    pub except: List,
    /// Only the length is constrained.
    pub free: bool,
    /// From every prefix there are infinitely many ways on, so no exception can block one.
    pub endless: bool,
    /// If present, its strings are those of this guest, such as this one, and `dfa` takes any.
    pub guest: Option<(GuestId, Arc<str>)>,
}

impl Text {
    /// How many strings there are, or `cap` if that is fewer. A guest is known to have only one.
    pub fn count(&self, cap: u64) -> u64 {
        let cap = if self.guest.is_some() { cap.min(1) } else { cap };
        let except = self.except.len() as u64;
        self.dfa.count(self.start, self.min, self.max, cap + except).saturating_sub(except)
    }
}

/// The strings that satisfy a term.
#[derive(Clone, Default)]
pub(crate) struct Strings {
    pub words: List,
    pub texts: Arc<[TextId]>,
}

#[derive(Default)]
pub(crate) struct Store {
    entries: Vec<Entry>,
    texts: Vec<Text>,
    strings: PerTerm<Strings>,
}

impl Solver {
    #[inline]
    pub fn entries(&self, list: List) -> &[Entry] {
        &self.texts.entries[list.start as usize..list.end as usize]
    }

    #[inline]
    pub fn text(&self, id: TextId) -> &Text {
        &self.texts.texts[id.0 as usize]
    }

    pub(crate) fn list(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<List> {
        let (all, words) = (&mut self.texts.entries, &self.terms.words);
        let start = all.len();
        all.extend(entries);
        all[start..].sort_unstable_by(|a, b| words.order(a.word, b.word));
        let list = List { start: start as u32, end: all.len() as u32 };
        self.charge(list.len() * (2 + list.len().max(1).ilog2() as usize) / 3)?;
        Ok(list)
    }

    fn list_words(&mut self, words: Vec<Word>) -> Result<List> {
        self.list(words.into_iter().map(|word| Entry { word, key: Key::default() }))
    }

    /// What can be written of `language` without `except`, if anything.
    pub(crate) fn text_of(&mut self, language: Pattern, except: &[Word]) -> Result<Option<TextId>> {
        let free = language.dfa.accepts_all();
        let Pattern { dfa, min, max } = language;
        let dfa = dfa.within(&self.options.chars).map_err(TooHard::because)?;
        let Some(language) = scalar::language(dfa, min, max) else { return Ok(None) };
        let bytes: usize = except.iter().map(|&word| self.spelling(word).len()).sum();
        self.charge(16 + except.len() + bytes / 4 + language.dfa.states() / 4)?;
        let takes_all = language.dfa.accepts_all() && (min, max) == (0, UNBOUNDED);
        let inside = |&word: &Word| takes_all || language.matches(self.terms.words.text(word));
        let except = self.list_words(except.iter().copied().filter(inside).collect())?;

        let dfa = language.dfa;
        let Some(start) = dfa.start() else { return Ok(None) };
        let endless = max == UNBOUNDED && dfa.is_endless();
        let text = Text { dfa, start, min, max, except, free, endless, guest: None };
        if !except.is_empty() && text.count(1) == 0 {
            return Ok(None);
        }
        Ok(Some(self.add_text(text)))
    }

    pub(crate) fn add_text(&mut self, text: Text) -> TextId {
        self.texts.texts.push(text);
        TextId(self.texts.texts.len() as u32 - 1)
    }

    /// The strings that satisfy a term restricted to strings.
    pub(crate) fn strings(&mut self, restricted: Term) -> Result<Strings> {
        if let Some(known) = self.texts.strings.get(restricted) {
            return Ok(known.clone());
        }
        let (mut words, mut except) = (Vec::new(), Vec::new());
        for word in self.listed_words(restricted)? {
            if !self.decides(restricted, word, true)? {
                except.push(word);
            } else if self.options.spells(self.terms.words.text(word)) {
                words.push(word);
            }
        }
        let texts = self.texts_of(restricted, &except)?;
        let strings = Strings { words: self.list_words(words)?, texts: texts.into() };
        *self.texts.strings.slot(restricted) = Some(strings.clone());
        Ok(strings)
    }

    /// Every word that a term restricted to strings mentions.
    pub(crate) fn listed_words(&mut self, restricted: Term) -> Result<Vec<Word>> {
        let mut all = Vec::new();
        for leaf in self.leaves(restricted)? {
            if let Node::Words(words) = &self.terms[leaf] {
                all.extend_from_slice(words);
                self.charge(words.len())?;
            }
        }
        all.sort_unstable();
        all.dedup();
        Ok(all)
    }

    /// The strings of a text, shortest first.
    pub(crate) fn strings_of(&self, id: TextId) -> impl Iterator<Item = String> {
        let Text { dfa, start, min, max, except, guest, .. } = self.text(id);
        let own =
            dfa.strings(*start, *min, *max).take(if guest.is_some() { 0 } else { usize::MAX });
        guest.iter().map(|(_, text)| text.to_string()).chain(own).filter(move |text| {
            let spelling = tokensieve_schema::spell(text);
            let order = |entry: &Entry| self.spelling(entry.word).cmp(spelling.as_bytes());
            self.entries(*except).binary_search_by(order).is_err()
        })
    }
}
