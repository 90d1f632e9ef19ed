//! Guards: what lexemes that have ended still ask of the text after them.

use super::samples::edges;
use super::{Cursor, Guards, GuardsId, LexemeId, Lexer, Lexicon, Verdict};
use crate::Result;
use crate::table::distinct;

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
        tokensieve_limits::meter::spend(4 + 3 * guards.len());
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
        if guards.is_empty() {
            return Ok(true);
        }
        tokensieve_limits::meter::charge(2 + 4 * guards.len())?;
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

    /// Like [`Self::pass`], for the first character of a schema's value. Look-ahead sees no further
    /// into one, and takes the text to end there.
    pub fn pass_into_value(&mut self, mut guards: Guards, char: char) -> Result<bool> {
        Ok(self.pass(&mut guards, char)? && self.pass_end(&guards)?)
    }

    /// What each kind of character leaves of `guards`. Guards that agree here pass the same texts.
    pub fn outcomes(&mut self, guards: &Guards) -> Result<Vec<Option<GuardsId>>> {
        let wide = self.wide_outcome(guards)?;
        let chars: Vec<_> =
            if wide.is_some() { ('\0'..='\x7F').collect() } else { self.all_samples().collect() };
        chars.into_iter().map(|char| self.outcome(guards, char)).chain(wide.map(Ok)).collect()
    }

    /// What every character past ASCII leaves of `guards`, if that is the same for all.
    pub fn wide_outcome(&mut self, guards: &Guards) -> Result<Option<Option<GuardsId>>> {
        let alphabets: Vec<_> = guards
            .iter()
            .filter_map(|guard| self.text(guard.0))
            .flat_map(Lexer::alphabets)
            .collect();
        let outcomes = edges(&alphabets, false).into_iter().map(|char| self.outcome(guards, char));
        let outcomes = distinct(outcomes.collect::<Result<_>>()?);
        Ok((outcomes.len() == 1).then(|| outcomes[0]))
    }

    fn outcome(&mut self, guards: &Guards, char: char) -> Result<Option<GuardsId>> {
        tokensieve_limits::meter::spend(6);
        let mut left = guards.clone();
        Ok(self.pass(&mut left, char)?.then(|| self.store(left)))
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
