//! The tokens that could leave an item no way to differ from those that the reader holds.

use tokensieve_vocab::allowed;

use super::tables::Sketches;
use super::{Observer, Walk, tokens_along};
use crate::fresh::{each_held_rest, is_new};
use crate::read::{FEW_ITEMS, Mode, State, TextStrand};

impl<'a, O: Observer> Walk<'_, 'a, '_, O> {
    #[inline]
    pub(super) fn suspect_repeats(&mut self, sketches: &Sketches, state: &State<'a>) {
        // So many commas may make an array long, and end an item that is then held.
        let commas = match state.frame {
            frame if frame.is_long => 1,
            frame if frame.records => 2,
            _ => FEW_ITEMS + 1,
        };
        self.suspects.extend(sketches.with_commas(commas));
        if state.frame.is_long {
            if !is_new(state) {
                self.suspect_alike(state);
            }
            self.suspects.sort_unstable();
            self.suspects.dedup();
        }
    }

    /// A string that no held item has makes its item new, so only tokens along theirs are suspects.
    fn suspect_alike(&mut self, state: &State<'a>) {
        let Mode::String(quoted) = &state.mode else {
            return self.suspects.extend(allowed(self.mask));
        };
        let trie = self.tables.vocab().trie();
        let is_endless = |text: TextStrand| self.reader.solver.text(text.id).endless;
        let may_run_out = !quoted.strands.iter().all(|strand| strand.text.is_some_and(is_endless));
        each_held_rest(state, quoted, |rest| {
            if may_run_out {
                self.suspects.extend(tokens_along(trie, rest));
            }
            if let Some(quote) = trie.descend(trie.root(), rest) {
                self.suspects.extend_from_slice(trie.below(quote));
            }
        });
    }
}
