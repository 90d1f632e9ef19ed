//! The formats of a structural tag that speak of tokens.
//!
//! With a vocabulary they match tokens, whatever their text. With none, a token stands for its
//! name, and free tokens are any text that holds none of the names that are kept out.

use tokensieve_cfg::TokenClass;
use tokensieve_grammar::Blueprint;
use tokensieve_limits::meter;

use super::{Ends, FORMAT_WORK, Node, Reader, Result, filled};
use crate::calls::parts::{intersection, optional, regex, sequence, text, union};
use crate::{Token, TokenId};

impl Reader<'_> {
    /// A token by its name or its id.
    pub(super) fn token(&mut self, node: &Node) -> Result<Token> {
        self.has_tokens = true;
        if let Some(digits) = node.value.as_digits() {
            let id =
                digits.parse().map_err(|_| node.value.malformed("a string or a token's id"))?;
            return Ok(Token::Id(id));
        }
        Ok(Token::Name(node.filled_string()?.into()))
    }

    /// Just that token.
    pub(super) fn one(&mut self, token: &Token) -> Blueprint {
        let made = self.single_tokens.entry(token.clone()).or_insert_with(|| match self.vocab {
            Some(_) => Blueprint::tokens(set_of([token], false)),
            None => Blueprint::token(token.clone()),
        });
        made.clone()
    }

    /// The text of a token, if it has whole characters and they are known.
    pub(super) fn spelling(&self, token: &Token) -> Option<String> {
        let (Token::Id(id), Some(vocab)) = (token, self.vocab) else { return text_of(token) };
        let id = TokenId(*id);
        let bytes =
            ((id.0 as usize) < vocab.size() && vocab.is_text(id)).then(|| vocab.token_bytes(id))?;
        str::from_utf8(bytes).ok().filter(|text| !text.is_empty()).map(Into::into)
    }

    /// From `least` to `most` tokens, none of which is a trigger, the tag's end or excluded by `node`.
    pub(super) fn free_tokens(
        &mut self,
        node: &Node,
        triggers: &[Token],
        (least, most): (u32, Option<u32>),
    ) -> Result<Blueprint> {
        self.has_tokens = true;
        let mut excluded = self.tokens(node.list("exclude_tokens")?)?;
        excluded.extend(triggers.iter().chain(&self.end_token).cloned());
        if self.vocab.is_some() {
            return Ok(Blueprint::tokens(set_of(&excluded, true)).repeat(least, most, None)?);
        }
        let any = text(&[], &Vec::from_iter(excluded.iter().filter_map(text_of)), most)?;
        if least == 0 { Ok(any) } else { intersection([any, regex("(?s:.)+")?]) }
    }

    pub(super) fn token_triggered_tags(&mut self, node: &Node) -> Result<Blueprint> {
        let (triggers, mut tags) = (self.tokens(node.get("trigger_tokens")?.items()?)?, Vec::new());
        for tag in node.get("tags")?.items()? {
            let place = tag.get("begin")?.get("token")?;
            let begin = self.token(&place)?;
            meter::charge(triggers.len())?;
            // Only a vocabulary tells whether a name and an id are one token.
            let may_be_begin = |trigger: &Token| match (trigger, &begin) {
                (Token::Id(id), Token::Name(name)) | (Token::Name(name), Token::Id(id)) => {
                    self.vocab.is_none_or(|vocab| {
                        (*id as usize) < vocab.size()
                            && vocab.token_bytes(TokenId(*id)) == name.as_bytes()
                    })
                }
                _ => *trigger == begin,
            };
            if !triggers.iter().any(may_be_begin) {
                return Err(place.refusal("a tag must begin with one of the triggers"));
            }
            tags.push(sequence([self.one(&begin), self.after_begin(&tag)?])?);
            tag.find("type").and_then(|_| self.warn_of_unread(&tag))?;
        }
        let (tag, free) =
            (union(filled(tags, node)?)?, self.free_tokens(node, &triggers, (0, None))?);
        match (node.flag("at_least_one", false)?, node.flag("stop_after_first", false)?) {
            (true, true) => Ok(tag),
            (true, false) => sequence([tag.clone(), among(free, tag, true)?]),
            (false, is_once) => among(free, tag, !is_once),
        }
    }

    pub(super) fn token_dispatch(&mut self, node: &Node, ends: Ends) -> Result<Blueprint> {
        let (mut triggers, mut branches) = (Vec::new(), Vec::new());
        for rule in node.get("rules")?.items()? {
            let [trigger, format] = &rule.items()?[..] else {
                return Err(rule.refusal("a rule is a pair of a trigger and a format"));
            };
            let trigger = self.token(trigger)?;
            branches.push(sequence([self.one(&trigger), self.format(format, ends)?])?);
            triggers.push(trigger);
        }
        let free = self.free_tokens(node, &triggers, (0, None))?;
        among(free, union(branches)?, node.flag("loop", true)?)
    }

    fn tokens(&mut self, nodes: Vec<Node>) -> Result<Vec<Token>> {
        meter::charge(FORMAT_WORK * nodes.len())?;
        nodes.iter().map(|node| self.token(node)).collect()
    }
}

/// `free` runs with a `branch` between each two. Unless it `repeats`, a branch is the end.
fn among(free: Blueprint, branch: Blueprint, repeats: bool) -> Result<Blueprint> {
    match repeats {
        true => sequence([free.clone(), sequence([branch, free])?.repeat(0, None, None)?]),
        false => sequence([free, optional(branch)?]),
    }
}

fn text_of(token: &Token) -> Option<String> {
    if let Token::Name(text) = token { Some(text.clone()) } else { None }
}

fn set_of<'t>(tokens: impl IntoIterator<Item = &'t Token>, is_negated: bool) -> TokenClass {
    let mut set = TokenClass { is_negated, ..TokenClass::default() };
    for token in tokens {
        match token {
            Token::Name(name) => set.names.push(name.clone()),
            Token::Id(id) => set.ids.push(*id..=*id),
        }
    }
    set
}
