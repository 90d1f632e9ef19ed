//! Names the terminals that can never stand side by side, for errors and warnings.

use rustc_hash::FxHashSet;
use tokensieve_cfg::Fault;
use tokensieve_limits::meter;

use super::{Completer, Context};
use crate::Result;
use crate::lex::{Kind, LexemeId};

impl Completer {
    /// Why there is no text, although the rules can finish.
    pub(super) fn blame(&mut self) -> Result<Fault> {
        let network = &self.parser.network;
        let lexicon = &self.parser.lexicon;
        let is_choosy =
            |&id: &LexemeId| lexicon.text(id).is_some_and(|l| l.is_guarded || l.looks_behind);
        let span =
            network.written().into_iter().find(is_choosy).and_then(|id| network.describe(id).1);
        let reason = "no text matches: look-around, longest matches or indentation rule out all \
                      that the rules allow";
        let vague = Fault { reason: reason.to_owned(), span, is_limit: false };
        Ok(self.clashes()?.into_iter().next().unwrap_or(vague))
    }

    /// Each terminal that, however it ends, cannot be followed by what may have to follow it.
    pub fn clashes(&mut self) -> Result<Vec<Fault>> {
        let mut faults = Vec::new();
        for lexeme in self.parser.network.written() {
            if self.parser.lexicon.text(lexeme).is_none() {
                continue;
            }
            let Some(followers) = self.unsuited_followers(lexeme)? else { continue };
            let mut ends = Vec::new();
            for start in self.starts(lexeme)? {
                ends.extend(self.search(start, |_, _| Ok(false))?.into_iter().map(|end| end.1));
            }
            for next in
                followers.lexemes.into_iter().map(Some).chain(followers.has_end.then_some(None))
            {
                meter::charge(8)?;
                if self.may_come(&ends, next)? {
                    continue;
                }
                let network = &self.parser.network;
                let (name, span) = network.describe(lexeme);
                let next =
                    next.map_or("the end of the text".to_owned(), |at| network.describe(at.0).0);
                let reason = format!(
                    "{name} cannot be separated from {next}, which may have to follow it: \
                     look-around, a longest match or a word boundary rules that out"
                );
                faults.push(Fault { reason, span, is_limit: false });
            }
        }
        Ok(faults)
    }

    /// Returns whether a lexeme, or else the end, may come in one of `contexts`, past ignored text.
    fn may_come(&mut self, contexts: &[Context], next: Option<(LexemeId, usize)>) -> Result<bool> {
        let (mut pending, mut seen) = (contexts.to_vec(), FxHashSet::default());
        let network = &self.parser.network;
        let ignored = next.and_then(|(_, scope)| network.scopes.get(scope).cloned());
        let ignored = ignored.unwrap_or_else(|| network.scopes.concat());
        while let Some(context) = pending.pop() {
            meter::charge(1 + ignored.len())?;
            if !seen.insert(context) {
                continue;
            }
            let comes = match next.map(|next| (next.0, self.parser.lexicon.kind(next.0))) {
                Some((lexeme, Kind::Value(_))) => !self.value_starts(context, lexeme)?.is_empty(),
                Some((lexeme, Kind::Text(_))) => match self.enter(context, lexeme)? {
                    Some(start) => !self.search(start, |_, _| Ok(true))?.is_empty(),
                    None => false,
                },
                _ => self.may_end(context)?,
            };
            if comes {
                return Ok(true);
            }
            for &terminal in &ignored {
                if let Some(start) = self.enter(context, self.parser.network.lexeme(terminal))? {
                    pending
                        .extend(self.search(start, |_, _| Ok(false))?.into_iter().map(|end| end.1));
                }
            }
        }
        Ok(false)
    }
}
