//! The constraint for a reply in a format. Each call starts with a capture, and holds others.

use tokensieve_grammar::Blueprint;

use super::parts::{self, Dispatch, literal, optional, regex, sequence, union};
use super::{CallFormat, Content, FormatPart, Result, Spelling};
use crate::Token;
use crate::constraint::wrappers::json_string;

/// Captures the start of a call.
pub const CALL: &str = "call";
pub const ID: &str = "id";
/// Captures a piece of a name, so that of two names that both fit, the longer is read.
const NAME: &str = "name";
/// Names share their prefixes up to this many forks deep.
const PREFIX_LEVELS: usize = 16;

/// A tool's name, and its arguments.
pub type Named<'a> = (&'a str, Blueprint);

/// Calls of `tools`. With `is_free`, text may stand around them or in their place.
pub fn reply(
    format: &CallFormat,
    tools: &[Named],
    is_free: bool,
    is_parallel: bool,
) -> Result<Blueprint> {
    let mut dispatch = Dispatch { repeats: is_parallel, ..Dispatch::default() };
    for spelling in &format.spellings {
        let trigger = spelling.trigger.clone();
        match tools {
            [] => dispatch.excluding.push(trigger),
            _ => dispatch.add(Token::Name(trigger), after_trigger(spelling, tools, is_parallel)?),
        }
    }
    let ending = optional(Blueprint::delimiter(&format.ending))?;
    let only_calls = || {
        let (most, between) = ((!is_parallel).then_some(1), fixed(&format.between)?);
        sequence([union(dispatch.bare()?)?.repeat(1, most, Some(between))?, ending.clone()])
    };
    let body = match &format.content {
        _ if !is_free => only_calls()?,
        Content::Message(message) if tools.is_empty() => fixed(message)?,
        Content::Message(message) => union([only_calls()?, fixed(message)?])?,
        Content::AroundCalls => sequence([dispatch.in_text()?, ending])?,
        Content::Avoiding(pattern) => {
            let plain = regex(&format!("(?s).*(?:{pattern}).*"))?.complement()?;
            sequence([parts::interrupted(plain, vec![], dispatch.bare()?, is_parallel)?, ending])?
        }
    };
    match &format.reasoning {
        Some(message) => sequence([fixed(message)?.repeat(0, None, None)?, body]),
        None => Ok(body),
    }
}

fn after_trigger(spelling: &Spelling, tools: &[Named], is_parallel: bool) -> Result<Blueprint> {
    let spelt = |name| if spelling.is_name_quoted { json_string(name) } else { name.to_owned() };
    let mut names: Vec<_> = tools.iter().map(|(name, rest)| (spelt(*name), rest)).collect();
    // A name goes after those that it is a prefix of.
    names.sort_by_cached_key(|(name, _)| [name.as_bytes(), &[u8::MAX]].concat());
    let named = by_prefix(&names, 0, &fixed(&spelling.after_name)?, PREFIX_LEVELS)?;
    let before_name = fixed(&spelling.before_name)?.capture(CALL);
    let mut call = sequence([before_name, named, fixed(&spelling.after_arguments)?])?;
    if let Some(separator) = spelling.separator.as_ref().filter(|_| is_parallel) {
        call = call.repeat(1, None, Some(fixed(separator)?))?;
    }
    sequence([fixed(&spelling.lead)?, call, fixed(&spelling.close)?])
}

/// Any of the sorted `names` from byte `done` on, then `middle` and its arguments. Names share
/// their prefixes, so the parser follows few at once.
fn by_prefix(
    names: &[(String, &Blueprint)],
    done: usize,
    middle: &Blueprint,
    levels: usize,
) -> Result<Blueprint> {
    let next = |name: &str| name[done..].chars().next();
    let groups = names.chunk_by(|a, b| levels > 0 && next(&a.0) == next(&b.0));
    let branches = groups.map(|group| {
        let (first, last) = (&group[0].0[done..], &group[group.len() - 1].0[done..]);
        let common = first.chars().zip(last.chars()).take_while(|(a, b)| a == b);
        let shared: String = common.map(|(char, _)| char).collect();
        let head = literal(&shared).capture(NAME);
        match group {
            [(_, arguments)] => sequence([head, middle.clone(), (*arguments).clone()]),
            _ => sequence([head, by_prefix(group, done + shared.len(), middle, levels - 1)?]),
        }
    });
    union(branches.collect::<Result<Vec<_>>>()?)
}

fn fixed(pieces: &[FormatPart]) -> Result<Blueprint> {
    let parts = pieces.iter().map(|piece| match piece {
        FormatPart::Marker(text) => Ok(Blueprint::delimiter(text)),
        FormatPart::Pattern(pattern) => regex(pattern),
        FormatPart::Id(pattern) => Ok(regex(pattern)?.capture(ID)),
        FormatPart::Text(text) => parts::text(&text.until, &text.excluding, text.max_tokens),
        FormatPart::Maybe(options) => {
            optional(union(options.iter().map(|it| fixed(it)).collect::<Result<Vec<_>>>()?)?)
        }
    });
    sequence(parts.collect::<Result<Vec<_>>>()?)
}
