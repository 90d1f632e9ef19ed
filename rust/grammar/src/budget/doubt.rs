//! Decides whether guards can make a completion dearer than its price.
//!
//! A price counts each lexeme alone, with one separator. That is enough if every guard is settled by
//! the next character, and either stops no terminal that may follow or lets a separator through.

use super::Pricer;
use crate::Result;
use crate::lex::{Guards, LexemeId, Starts, slot_of};

/// A lexeme with more places than this is doubted without a search of them all.
const MOST_PLACES: usize = 256;

impl Pricer<'_, '_> {
    /// Returns whether prices near the limit must be confirmed. Points within a schema cannot be
    /// told apart cheaply, so a grammar that holds one is taken at its prices.
    #[inline]
    pub fn is_doubted(&mut self) -> Result<bool> {
        if let Some(known) = self.prices.are_doubted {
            return Ok(known);
        }
        let is_doubted = self.masker.parser.lexicon.schemas.is_empty() && !self.prices_hold()?;
        Ok(*self.prices.are_doubted.insert(is_doubted))
    }

    fn prices_hold(&mut self) -> Result<bool> {
        let parser = &*self.masker.parser;
        let kept = parser.network.terminals.iter().filter(|terminal| terminal.reach.is_none());
        let wanted = kept.map(|terminal| parser.lexicon[terminal.lexeme].starts).collect();
        let separators = self.harmless_separators(wanted)?;
        for lexeme in self.masker.parser.lexicon.ids() {
            if !self.price_holds(lexeme, wanted, &separators)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn price_holds(
        &mut self,
        lexeme: LexemeId,
        wanted: Starts,
        separators: &[Starts],
    ) -> Result<bool> {
        let lexicon = &mut self.masker.parser.lexicon;
        let Some(lexer) = lexicon.text(lexeme) else { return Ok(true) };
        if lexer.looks_behind || lexer.tab_width.is_some() {
            return Ok(false);
        }
        if !lexer.is_guarded {
            return Ok(true);
        }
        let wanted = wanted & lexicon[lexeme].follow;
        let (mut ends, true) = lexicon.lexer(lexeme).reachable(MOST_PLACES)? else {
            return Ok(false);
        };
        ends.retain(|&end| lexicon.lexer(lexeme).can_end(end));
        for end in ends {
            let guards = self.masker.parser.lexicon.guards_after(lexeme, end);
            let Some(stopped) = self.stopped_by(&guards)? else { return Ok(false) };
            if stopped.meets(wanted) && separators.iter().any(|&firsts| firsts & stopped == firsts)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// By scope, the first characters of the separators that stop none of `wanted`.
    fn harmless_separators(&mut self, wanted: Starts) -> Result<Vec<Starts>> {
        let mut firsts = vec![Starts::NONE; self.masker.parser.network.scopes.len()];
        for separator in self.masker.parser.network.separators.clone() {
            let lexicon = &mut self.masker.parser.lexicon;
            let lexer = lexicon.lexer(separator.lexeme);
            let Some(start) = lexer.start(None)? else { continue };
            let Some(end) = lexer.read(start, &separator.text)? else { continue };
            let guards = lexicon.guards_after(separator.lexeme, end);
            if self.stopped_by(&guards)?.is_some_and(|stopped| !stopped.meets(wanted)) {
                let first = separator.text.chars().take(1);
                firsts[separator.scope] |= first.map(|char| Starts::of(slot_of(char))).collect();
            }
        }
        Ok(firsts)
    }

    /// The slots of the characters that fail `guards`, if every character settles them and the end
    /// of the text meets them.
    fn stopped_by(&mut self, guards: &Guards) -> Result<Option<Starts>> {
        let (lexicon, mut stopped) = (&mut self.masker.parser.lexicon, Starts::NONE);
        for char in lexicon.all_samples() {
            let mut left = guards.clone();
            if !lexicon.pass(&mut left, char)? {
                stopped |= Starts::of(slot_of(char));
            } else if !left.is_empty() {
                return Ok(None);
            }
        }
        Ok(lexicon.pass_end(guards)?.then_some(stopped))
    }
}
