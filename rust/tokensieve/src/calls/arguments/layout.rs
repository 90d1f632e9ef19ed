//! The markers of a dialect, and the white space that may stand around them.

use tokensieve_automata::Expression;
use tokensieve_grammar::Blueprint;

use super::dialect::{FieldDialect, Form, KEY_SLOT};
use super::strings::chars;
use crate::Whitespace;
use crate::calls::Result;
use crate::calls::parts::{literal, sequence};

/// The most blanks after a line feed under [`Whitespace::Flexible`].
const MOST_INDENT: u32 = 64;

/// What stands around a value.
pub struct Frame {
    /// From the key, or the start of an item, up to the padding.
    pub head: Blueprint,
    /// The white space before and after the value.
    pub padding: [String; 2],
    /// The closing marker.
    pub close: String,
    /// Layout after that.
    pub rest: Blueprint,
}

/// A dialect, with the gaps that it may have.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub dialect: &'a FieldDialect,
    pub whitespace: Whitespace,
}

impl Layout<'_> {
    /// Perhaps the white space `written`, or in a spaced dialect any gap.
    pub fn gap(self, written: &str) -> Blueprint {
        let any = match self.whitespace {
            _ if !self.dialect.spaced => None,
            Whitespace::Compact => None,
            Whitespace::Spaced => Some(chars(" \n")),
            Whitespace::Any => Some(chars(" \t\r\n").repeat(1, None)),
            Whitespace::Flexible => {
                let indent = chars(" \t").repeat(0, Some(MOST_INDENT));
                Some(Expression::choice(vec![
                    chars(" "),
                    Expression::sequence(vec![chars("\n"), indent]),
                ]))
            }
        };
        match any {
            None => maybe(written),
            Some(any) => {
                let [none, written] = ["", written].map(Expression::literal);
                Blueprint::regular(Expression::choice(vec![none, written, any]))
            }
        }
    }

    /// `list` between two brackets.
    pub fn enclosed(self, open: &str, list: Blueprint, close: &str) -> Result<Blueprint> {
        let (open, first) = open.split_at(open.trim_end().len());
        let [last, close, after] = split(close);
        let [first, last] = [first, last].map(|written| self.gap(written));
        sequence([self.opening(open)?, first, list, last, marker(close), maybe(after)])
    }

    /// What starts a member, which is `opening` with any layout before it.
    pub fn opening(self, opening: &str) -> Result<Blueprint> {
        let rest = opening.trim_start();
        sequence([maybe(&opening[..opening.len() - rest.len()]), marker(rest)])
    }

    /// What stands between two members, up to the end of their `opening`.
    pub fn separator(self, opening: &str) -> Result<Blueprint> {
        let [before, separator, after] = split(&self.dialect.separator);
        let separator = match separator {
            "" if opening.trim().is_empty() && !before.is_empty() => literal(before),
            "" => self.gap(before),
            _ => sequence([self.gap(before), marker(separator), self.gap(after)])?,
        };
        sequence([separator, self.opening(opening)?])
    }

    /// What stands around a value of `form`, which follows `key` or else is an item.
    pub fn frame(self, form: &Form, key: Option<&str>) -> Result<Frame> {
        let prefix = if key.is_some() { &*self.dialect.after_key } else { "" };
        let whole = [prefix, &form.before].concat();
        let (mut head, mut lead) = whole.split_at(whole.trim_end().len());
        if head.is_empty() && key.is_some() {
            (head, lead) = (lead, "");
        }
        let first = prefix.trim_end();
        let head = match head.split_at_checked(first.len()) {
            // A space within a tag, as before an attribute, is no layout.
            Some((_, second)) if !first.is_empty() && !form.before.starts_with(' ') => {
                let rest = second.trim_start();
                let gap =
                    (!rest.is_empty()).then(|| self.gap(&second[..second.len() - rest.len()]));
                sequence([marker(first)].into_iter().chain(gap).chain([marker(rest)]))?
            }
            _ => marker(head),
        };
        let after = form.after.replace(KEY_SLOT, key.unwrap_or_default());
        let [mut trail, mut close, rest] = split(&after);
        if close.is_empty() {
            (trail, close) = ("", trail);
        }
        let padding = [lead, trail].map(Into::into);
        Ok(Frame { head, padding, close: close.into(), rest: maybe(rest) })
    }

    /// `value`, which is not bare text, within `frame`.
    pub fn framed(self, frame: Frame, value: Blueprint, has_head: bool) -> Result<Blueprint> {
        let Frame { head, padding: [lead, trail], close, rest } = frame;
        // With no marker on one side, the gap there is that of the separator or the bracket.
        let lead = if has_head { self.gap(&lead) } else { maybe(&lead) };
        let trail = if close.is_empty() { maybe(&trail) } else { self.gap(&trail) };
        sequence([head, lead, value, trail, marker(&close), rest])
    }
}

pub fn marker(text: &str) -> Blueprint {
    Blueprint::delimiter(text)
}

fn maybe(text: &str) -> Blueprint {
    match text {
        "" => literal(""),
        _ => Blueprint::regular(Expression::literal(text).repeat(0, Some(1))),
    }
}

/// The white space that starts `text`, its middle, and the white space that ends it.
fn split(text: &str) -> [&str; 3] {
    let (before, rest) = text.split_at(text.len() - text.trim_start().len());
    let (middle, after) = rest.split_at(rest.trim_end().len());
    [before, middle, after]
}
