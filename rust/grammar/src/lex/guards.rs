//! Guards: what lexemes that have ended still ask of the text after them.

use super::{Cursor, Guards, GuardsId, LexemeId, Lexicon, Verdict};
use crate::Result;

/// A guard is brief if at most so many ASCII characters leave it unsettled.
const FEW_CHARS: usize = 4;

impl Lexicon {
    #[inline]
    pub fn guards(&self, id: GuardsId) -> Guards {
        if id == GuardsId::default() { Guards::new() } else { self.guards.key(id).clone() }
    }

    #[inline]
    pub fn store(&mut self, mut guards: Guards) -> GuardsId {
        if guards.is_empty() {
            return GuardsId::default();
        }
        guards.sort_unstable();
        guards.dedup();
        self.guards.add(guards, ())
    }

    /// The guards that ending `lexeme` at `cursor` sets.
    #[inline]
    pub fn guards_after(&mut self, lexeme: LexemeId, cursor: Cursor) -> Guards {
        self.lexer(lexeme).demands(cursor).map(|demand| (lexeme, demand)).collect()
    }

    /// Shows `char` to `guards`, and returns whether none failed.
    #[inline]
    pub fn pass(&mut self, guards: &mut Guards, char: char) -> Result<bool> {
        let mut kept = 0;
        for at in 0..guards.len() {
            let (lexeme, demand) = guards[at];
            match self.lexer(lexeme).judge(demand, char)? {
                Verdict::Met => {}
                Verdict::Failed => return Ok(false),
                Verdict::Pending(demand) => {
                    guards[kept] = (lexeme, demand);
                    kept += 1;
                }
            }
        }
        guards.truncate(kept);
        Ok(true)
    }

    /// Returns whether one of `guards` is settled by nearly every character. Few tokens end under
    /// such a guard, so the parser can afford to look past each.
    #[inline]
    pub fn is_brief(&mut self, guards: &Guards) -> Result<bool> {
        for &guard @ (lexeme, demand) in guards {
            if !self.brief.contains_key(&guard) {
                let mut unsettled = 0;
                for char in '\0'..='\x7F' {
                    let verdict = self.lexer(lexeme).judge(demand, char)?;
                    unsettled += usize::from(matches!(verdict, Verdict::Pending(_)));
                }
                self.brief.insert(guard, unsettled <= FEW_CHARS);
            }
            if self.brief[&guard] {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What each kind of character leaves of `guards`. Guards that agree here pass the same texts.
    pub fn outcomes(&mut self, guards: &Guards) -> Result<Vec<Option<GuardsId>>> {
        let chars = self.all_samples();
        let outcome = |char| {
            let mut left = guards.clone();
            Ok(self.pass(&mut left, char)?.then(|| self.store(left)))
        };
        chars.map(outcome).collect()
    }

    /// Returns whether the end of the text meets `guards`.
    pub fn pass_end(&mut self, guards: &Guards) -> Result<bool> {
        for &(lexeme, demand) in guards {
            if !self.lexer(lexeme).is_met_at_end(demand)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
