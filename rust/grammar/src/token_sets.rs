//! Terminals that are one token of a set, whatever its text.
//!
//! A token of text may be read both as its text and as a member of a set, and then both readings go
//! on. A point has one unfinished character for all its threads, though, so a token that leaves one
//! counts as text alone if it can.

use std::sync::Arc;

use tokensieve_automata::Expression;
use tokensieve_cfg::{Token, TokenClass};
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenSet, allow, allowed, forbid};

use crate::complete::Completer;
use crate::lex::{Kind, Spec};
use crate::parse::Point;
use crate::{Error, GrammarTables, Result};

/// The tokens of a set, in one vocabulary.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Listed {
    pub tokens: TokenSet,
    /// The one that a completion writes.
    pub usual: TokenId,
}

/// The lexeme of `set`, unless that is empty. With no vocabulary, names stand for their text, and a
/// negated set for any text, since any might be that of one token.
pub(crate) fn lexeme(
    set: &TokenClass,
    tables: Option<&GrammarTables>,
) -> Result<Option<Kind>, Error> {
    let text = |expression| Some(Kind::Text(Spec::plain(expression)));
    let Some(tables) = tables else {
        return Ok(match &set.names[..] {
            _ if set.is_negated => text(Expression::any_char().repeat(1, None)),
            [] => set.ids.first().map(|ids| Kind::Token(TokenId(*ids.start()))),
            names => text(Expression::choice(
                names.iter().map(|name| Expression::literal(name)).collect(),
            )),
        });
    };
    let vocab = tables.vocab();
    let mut mask = vec![0; vocab.words()];
    meter::charge(4 * mask.len())?;
    for name in &set.names {
        allow(&mut mask, tables.token(&Token::Name(name.clone()))?);
    }
    for ids in set.ids.iter().filter(|ids| !ids.is_empty()) {
        let last = tables.token(&Token::Id(*ids.end()))?.0;
        meter::charge((last - ids.start()) as usize / 4)?;
        ids.clone().for_each(|id| allow(&mut mask, TokenId(id)));
    }
    if set.is_negated {
        meter::charge(vocab.listed() / 8)?;
        let mut all = vocab.text_mask().to_vec();
        let others = (0..vocab.listed() as u32).map(TokenId).filter(|&id| !vocab.is_text(id));
        others.filter(|&id| !vocab.bytes(id).is_empty()).for_each(|id| allow(&mut all, id));
        vocab.eos().iter().for_each(|&id| forbid(&mut all, id));
        mask.iter_mut().zip(all).for_each(|(word, all)| *word = all & !*word);
    }
    let is_plain =
        |id: &TokenId| !vocab.eos().contains(id) && str::from_utf8(vocab.bytes(*id)).is_ok();
    let usual = allowed(&mask).find(is_plain).or_else(|| allowed(&mask).next());
    Ok(usual
        .map(|usual| Kind::Tokens(Arc::new(Listed { tokens: TokenSet::from_words(mask), usual }))))
}

impl Completer {
    /// Adds to `mask` each set that may come next, if the point after it `is_allowed`. Returns
    /// whether that left any out.
    #[inline]
    pub fn allow_sets(
        &mut self,
        point: &Point,
        mask: &mut [u32],
        mut is_allowed: impl FnMut(&mut Self, &Point) -> Result<bool>,
    ) -> Result<bool> {
        let mut is_cut = false;
        for (set, next) in self.parser.past_sets(point)? {
            meter::charge(mask.len() / 8)?;
            match is_allowed(self, &next)? {
                true => set.tokens.add_to(mask),
                false => is_cut = true,
            }
        }
        Ok(is_cut)
    }

    /// Joins the readings of a `token` of text as a member of a set to the one `as_text`.
    pub fn with_sets(
        &mut self,
        point: &Point,
        token: TokenId,
        as_text: Option<Point>,
    ) -> Result<Option<Point>> {
        let as_member = self.read_special(point, token)?;
        Ok(match (as_text, as_member) {
            (Some(mut next), Some(other)) if next.partial.is_boundary() => {
                next.threads.extend(other.threads);
                self.parser.merge(&mut next.threads)?;
                Some(next)
            }
            (as_text, as_member) => as_text.or(as_member),
        })
    }
}
