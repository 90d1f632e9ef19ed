//! A few characters that stand for all.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tokensieve_automata::{Alphabet, CharSet};
use tokensieve_limits::meter;

use super::words::{WORD_CHARS, is_word};
use super::{Guards, LexemeId, Lexer, Lexicon};
use crate::Result;
use crate::table::distinct;

const BEYOND_ASCII: (u32, u32) = (128, char::MAX as u32);

impl Lexicon {
    /// Characters of a non-ASCII inclusive `range`, among which is one like each of the others.
    pub fn samples(&mut self, (low, high): (u32, u32)) -> impl Iterator<Item = char> + use<> {
        let edges = self.edges().clone();
        let [from, to] = [low, high].map(|end| edges.partition_point(|&edge| edge as u32 <= end));
        char::from_u32(low).into_iter().chain((from..to).map(move |at| edges[at]))
    }

    /// A number that a non-ASCII `char` shares only with characters that no lexeme tells from it.
    pub fn kind_of(&mut self, char: char) -> u32 {
        self.edges().partition_point(|&edge| edge <= char) as u32
    }

    fn edges(&mut self) -> &Arc<[char]> {
        let (lexemes, has_words) = (&self.lexemes, self.has_words);
        self.edges.get_or_insert_with(|| {
            let lexers = lexemes.ids().filter_map(|id| lexemes[id].lexer.as_deref());
            let mut alphabets = Vec::from_iter(lexers.flat_map(Lexer::alphabets));
            alphabets.dedup_by(|a, b| Arc::ptr_eq(a, b));
            let alphabets = FxHashSet::from_iter(alphabets);
            edges(&Vec::from_iter(alphabets), has_words).into()
        })
    }

    /// All of ASCII, and the [`Self::samples`] of everything beyond it.
    pub fn all_samples(&mut self) -> impl Iterator<Item = char> + use<> {
        ('\0'..='\x7F').chain(self.samples(BEYOND_ASCII))
    }

    /// Of the characters that the text `lexeme` may hold, one of each kind that it, `guards` or a
    /// later lexeme tells apart. The most readable come first.
    pub fn samples_within(&mut self, lexeme: LexemeId, guards: &Guards) -> Result<Arc<[char]>> {
        let key = (lexeme, distinct(guards.iter().map(|guard| guard.0).collect()));
        if let Some(known) = self.samples.get(&key) {
            return Ok(known.clone());
        }
        let lexemes = [lexeme].into_iter().chain(key.1.iter().chain(&self.looking_behind).copied());
        let alphabets: Vec<_> =
            lexemes.filter_map(|id| self.text(id)).flat_map(Lexer::alphabets).collect();
        let chars = self.lexer(lexeme).chars().clone();
        let found: Arc<[_]> = one_of_each(&alphabets, &chars, self.has_words)?.into();
        meter::charge(found.len())?;
        self.samples.insert(key, found.clone());
        Ok(found)
    }
}

/// One of `chars` from each class of the partition that refines `alphabets`, and with `has_words`
/// the word characters too. Those that the first alphabet finds most readable come first.
pub(super) fn one_of_each(
    alphabets: &[Arc<Alphabet>],
    chars: &CharSet,
    has_words: bool,
) -> Result<Vec<char>> {
    let readable = alphabets.iter().flat_map(|a| a.classes().map(|class| a.sample(class)));
    let mut found: Vec<_> = readable.collect();
    if alphabets.len() > 1 || has_words || !found.iter().all(|&char| chars.contains(char)) {
        found.extend(('!'..='\x7F').chain('\0'..=' '));
        if chars.intersects(BEYOND_ASCII.0, BEYOND_ASCII.1) {
            found.extend(edges(alphabets, has_words));
            found.extend(chars.ranges().iter().filter_map(|range| char::from_u32(range.0)));
        }
    }
    found.retain(|&char| chars.contains(char));
    meter::charge(4 * found.len() * alphabets.len())?;
    let mut seen = FxHashSet::default();
    found.retain(|&char| {
        let classes: SmallVec<[_; 4]> = alphabets.iter().map(|a| a.class_of(char)).collect();
        seen.insert((classes, has_words && is_word(char)))
    });
    Ok(found)
}

/// Past ASCII, the characters that `alphabets`, or words, tell from the one before.
pub(super) fn edges(alphabets: &[Arc<Alphabet>], has_words: bool) -> Vec<char> {
    let mut edges: Vec<_> = alphabets.iter().flat_map(|a| first_chars(a, BEYOND_ASCII)).collect();
    if has_words {
        let bounds = WORD_CHARS.ranges().iter().flat_map(|&(low, high)| [low, high + 1]);
        edges.extend(bounds.filter_map(char::from_u32).filter(|char| !char.is_ascii()));
    }
    meter::spend(2 * edges.len());
    distinct(edges)
}

/// The first character of each run of one class in the inclusive `range`.
pub(crate) fn first_chars(alphabet: &Alphabet, range: (u32, u32)) -> impl Iterator<Item = char> {
    alphabet.ranges_in(range.0, range.1).filter_map(|(first, ..)| char::from_u32(first))
}
