//! Checks that what the parser lets follow ignored text really can.
//!
//! The parser decides that by slots, and two of them stand for many characters. Where only those
//! two speak for a terminal, the characters themselves are compared.

use tokensieve_cfg::Fault;

use super::MOST_PLACES;
use super::build::Builder;
use crate::lex::{LexemeId, Starts};
use crate::table::Id;
use crate::{Error, Result};

impl Builder {
    pub fn check_after_ignored(&mut self) -> Result<(), Error> {
        for ignored in self.network.scopes.concat() {
            let before = self.network.terminal(ignored);
            let (reach, scope) = (before.reach.unwrap_or_default(), before.scope);
            let others =
                self.network.scopes[scope].iter().map(|&id| self.network.terminal(id).lexeme);
            let others = others.filter(|&other| self.lexicon[other].starts.meets(reach));
            let lasts: Vec<_> = others.chain([before.lexeme]).collect();
            for at in 0..self.network.terminals.len() {
                let next = &self.network.terminals[at];
                let shared = self.lexicon[next.lexeme].starts & reach;
                let is_doubtful = shared != Starts::NONE && !shared.meets(Starts::EXACT);
                if is_doubtful
                    && next.scope == scope
                    && next.reach.is_none()
                    && !self.may_adjoin(&lasts, next.lexeme)?
                    && let Some(origin) = &self.sources[ignored.index()].origin
                {
                    let reason = format!(
                        "the ignored terminal {} cannot be separated from {}: its longest match would reach into that",
                        origin.name,
                        self.sources[at].origin.as_ref().map_or("another", |next| &next.name)
                    );
                    return Err(Fault::at(reason, origin.span.clone()).into());
                }
            }
        }
        Ok(())
    }

    /// Returns false only if no character that starts `next` may follow any of `lasts`.
    fn may_adjoin(&mut self, lasts: &[LexemeId], next: LexemeId) -> Result<bool> {
        if self.lexicon.text(next).is_none() {
            return Ok(true);
        }
        let mut chars = Vec::new();
        for char in self.lexicon.samples((128, char::MAX.into())).chain(['\0', '\x01']) {
            let lexer = self.lexicon.lexer(next);
            for start in lexer.starts()? {
                chars.extend(lexer.step(start, char)?.map(|_| char));
            }
        }
        for &last in lasts {
            let lexer = self.lexicon.lexer(last);
            let (cursors, true) = lexer.reachable(MOST_PLACES)? else { return Ok(true) };
            for cursor in cursors {
                for &char in &chars {
                    if lexer.can_end(cursor) && lexer.lets_follow(cursor, char)? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }
}
