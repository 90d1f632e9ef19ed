//! The tokens that could leave an item no way to differ from those that the reader holds.

use tokensieve_vocab::allowed;

use super::tables::Tries;
use super::{Walk, tokens_along};
use crate::read::{FEW_ITEMS, Mode, State, TextRun};
use crate::unique::{each_held_rest, is_new};

impl<'a, const BOUNDS: bool> Walk<'_, 'a, '_, BOUNDS> {
    #[inline]
    pub(super) fn recheck_repeats(&mut self, tries: &Tries, state: &State<'a>) {
        // So many commas may make an array long, and end an item that is then held.
        let commas = match state.frame {
            frame if frame.is_long => 1,
            frame if frame.records => 2,
            _ => FEW_ITEMS + 1,
        };
        self.to_recheck.extend(tries.with_commas(commas));
        if state.frame.is_long {
            if !is_new(state) {
                self.recheck_alike(state);
            }
            self.to_recheck.sort_unstable();
            self.to_recheck.dedup();
        }
    }

    /// A string that no held item has makes its item new, so only tokens along theirs can repeat.
    fn recheck_alike(&mut self, state: &State<'a>) {
        let Mode::String(quoted) = &state.mode else {
            return self.to_recheck.extend(allowed(self.mask));
        };
        let trie = self.tables.vocab().trie();
        let is_endless = |text: TextRun| self.reader.solver.text(text.id).endless;
        let may_run_out =
            !quoted.candidates.iter().all(|candidate| candidate.text.is_some_and(is_endless));
        each_held_rest(state, quoted, |rest| {
            if may_run_out {
                self.to_recheck.extend(tokens_along(trie, rest));
            }
            if let Some(quote) = trie.descend(trie.root(), rest) {
                self.to_recheck.extend_from_slice(trie.below(quote));
            }
        });
    }
}
