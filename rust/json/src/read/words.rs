//! Searches lists of words, which are sorted by spelling.

use tokensieve_solver::List;

use super::Reader;

impl Reader<'_, '_> {
    /// The byte at `depth` of the spelling of a list's first word.
    #[inline]
    pub fn first_byte(&self, words: List, depth: u32) -> Option<u8> {
        self.solver.spelling(self.solver.entries(words).first()?.word).get(depth as usize).copied()
    }

    /// Splits words that agree up to `depth` into those up to `byte` there, and the later ones.
    #[inline]
    pub fn split_after(&self, words: List, depth: u32, byte: Option<u8>) -> (List, List) {
        let at = |word| self.solver.spelling(word).get(depth as usize).copied();
        let entries = self.solver.entries(words);
        // Most runs are short, so the search gallops from the start.
        let mut end = 1;
        while entries.get(end - 1).is_some_and(|entry| at(entry.word) <= byte) {
            end *= 2;
        }
        let undecided = &entries[end / 2..entries.len().min(end - 1)];
        words.split_at(end / 2 + undecided.partition_point(|entry| at(entry.word) <= byte))
    }

    #[inline]
    pub(super) fn continuing(&self, words: List, depth: u32, byte: u8) -> List {
        match words.len() {
            0 => words,
            1 if self.first_byte(words, depth) == Some(byte) => words,
            1 => List::default(),
            _ => {
                let later = self.split_after(words, depth, byte.checked_sub(1)).1;
                self.split_after(later, depth, Some(byte)).0
            }
        }
    }
}
