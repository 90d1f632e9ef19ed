//! The *usual* text of each lexeme, which is what a completion writes for it, and the separators
//! that it may need first.

use std::sync::Arc;

use tokensieve_limits::meter;

use super::{Completer, Context, Line};
use crate::Result;
use crate::compile::{NEVER, TerminalId, plus};
use crate::lex::{Guards, GuardsId, Kind, LexemeId};
use crate::table::Id;

/// Ignored text that a completion may put between two lexemes.
pub(super) struct Separator {
    pub lexeme: LexemeId,
    pub text: String,
    pub price: u64,
}

/// How a lexeme gets its usual text: at once, or after this separator of its scope.
pub(super) type Gap = Option<usize>;

impl Completer {
    pub(super) fn find_usual(&mut self, lexeme: LexemeId) -> Result<Option<(Arc<str>, Context)>> {
        if self.parser.lexicon.text(lexeme).is_none() {
            return Ok(Some(("".into(), Context::default())));
        }
        for start in self.starts(lexeme)? {
            if let Some((text, end)) = self.search(start, |_, _| Ok(true))?.pop() {
                return Ok(Some((text.into(), end)));
            }
        }
        Ok(None)
    }

    pub(super) fn find_separators(&mut self, ignored: Vec<TerminalId>) -> Result<Vec<Separator>> {
        let mut found = Vec::new();
        for terminal in ignored {
            let lexeme = self.parser.network.lexeme(terminal);
            let usual = self.usual_text(lexeme);
            let lexer = self.parser.lexicon.lexer(lexeme);
            let (starts, mut texts) = (lexer.starts()?, Vec::new());
            for text in [" ", "\n"].into_iter().chain(usual.as_deref()) {
                for &start in &starts {
                    if !texts.contains(&text)
                        && lexer.read(start, text)?.is_some_and(|end| lexer.can_end(end))
                    {
                        texts.push(text);
                    }
                }
            }
            found.extend(texts.into_iter().map(|text| Separator {
                lexeme,
                text: text.to_owned(),
                price: self.tokens_in(text.as_bytes()),
            }));
        }
        found.sort_by_key(|separator| (separator.price, separator.text != " "));
        Ok(found)
    }

    /// The cheapest way to give `lexeme` its usual text in `context`, if there is any.
    pub(super) fn gap(
        &mut self,
        context: Context,
        lexeme: LexemeId,
        scope: usize,
    ) -> Result<Option<Gap>> {
        if !self.parser.lexicon.has_contexts || self.takes_usual(context, lexeme)? {
            return Ok(Some(None));
        }
        for at in 0..self.safety.separators[scope].len() {
            if let Some(context) = self.after_separator(context, scope, at)?
                && self.takes_usual(context, lexeme)?
            {
                return Ok(Some(Some(at)));
            }
        }
        Ok(None)
    }

    /// Texts that `scope` ignores, in a grammar that has contexts.
    pub fn separators(&self, scope: usize) -> impl Iterator<Item = (LexemeId, &str)> {
        let separators = self.safety.separators.get(scope).map_or(&[][..], |all| all);
        separators.iter().map(|separator| (separator.lexeme, &*separator.text))
    }

    pub(super) fn separator(&self, scope: usize, at: usize) -> &Separator {
        &self.safety.separators[scope][at]
    }

    fn after_separator(
        &mut self,
        context: Context,
        scope: usize,
        at: usize,
    ) -> Result<Option<Context>> {
        if let Some(&known) = self.safety.separated.get(&(context, scope, at)) {
            return Ok(known);
        }
        let Separator { lexeme, text, .. } = &self.safety.separators[scope].clone()[at];
        let start = self.enter(context, *lexeme)?;
        let end = start.map_or(Ok(None), |start| self.walk(start, text))?;
        let after = end.and_then(|end| self.end_here(end));
        self.parser.charge_stored(4)?;
        self.safety.separated.insert((context, scope, at), after);
        Ok(after)
    }

    fn takes_usual(&mut self, context: Context, lexeme: LexemeId) -> Result<bool> {
        meter::charge(4)?;
        let Some((text, usual)) = self.safety.usual[lexeme.index()].clone() else {
            return Ok(false);
        };
        match self.parser.lexicon.kind(lexeme) {
            Kind::Token(_) | Kind::Tokens(_) | Kind::Indent | Kind::Dedent | Kind::Tag(_) => {
                self.may_end(context)
            }
            Kind::Value(_) => {
                let open = self.value_starts(context, lexeme)?;
                Ok(open == self.value_starts(Context::default(), lexeme)?)
            }
            Kind::Text(_) => {
                let Some(start) = self.enter(context, lexeme)? else { return Ok(false) };
                if self.is_unhindered(start, &text)? {
                    return Ok(true);
                }
                let end = self.walk(start, &text)?;
                Ok(end.map_or(Ok(None), |end| self.end(end))? == Some(usual))
            }
        }
    }

    /// The bytes with which the value `lexeme` may start in `context`.
    pub(super) fn value_starts(&mut self, context: Context, lexeme: LexemeId) -> Result<Vec<u8>> {
        let (lexicon, mut bytes) = (&mut self.parser.lexicon, Vec::new());
        let (starts, guards): (_, Guards) =
            (lexicon[lexeme].starts, lexicon.guards(context.guards));
        for byte in (b'\t'..0x7F).filter(|&byte| starts.has(byte) && context.line != Line::Ended) {
            if context.guards == GuardsId::default()
                || lexicon.pass_into_value(guards.clone(), byte.into())?
            {
                bytes.push(byte);
            }
        }
        Ok(bytes)
    }

    /// The usual text of `lexeme`, in a grammar that has contexts.
    pub(super) fn usual_text(&self, lexeme: LexemeId) -> Option<Arc<str>> {
        Some(self.safety.usual.get(lexeme.index())?.as_ref()?.0.clone())
    }

    pub(super) fn usual_end(&self, lexeme: LexemeId) -> Option<Context> {
        match self.safety.usual.get(lexeme.index()) {
            Some(usual) => Some(usual.as_ref()?.1),
            None => Some(Context::default()),
        }
    }

    /// The price of `lexeme` with its usual text, blanks after a newline aside.
    pub(super) fn usual_price(&mut self, lexeme: LexemeId) -> Result<u64> {
        let Some(separator_price) = self.usual_separator_price(lexeme)? else { return Ok(NEVER) };
        let lexicon = &self.parser.lexicon;
        let own = match *lexicon.kind(lexeme) {
            Kind::Indent | Kind::Dedent | Kind::Tag(_) => 0,
            Kind::Token(_) | Kind::Tokens(_) => 1,
            Kind::Value(schema) => lexicon.embedded[schema].whole_price()?,
            Kind::Text(_) => match self.usual_text(lexeme) {
                Some(text) => self.tokens_in(text.as_bytes()),
                None => match self.parser.lexicon.lexer(lexeme).start(None)? {
                    // The parser takes no empty text, and has a way round each that could be.
                    Some(start) => self.shortest_price(lexeme, start)?.max(1),
                    None => NEVER,
                },
            },
        };
        Ok(plus(own, separator_price))
    }
}
