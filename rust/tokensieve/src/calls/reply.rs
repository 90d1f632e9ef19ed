//! The constraint for a reply in a format, with the captures that [`super::reader`] follows.

use tokensieve_grammar::Blueprint;

use super::format::{holds, malformed};
use super::parts::{self, literal, optional, regex, sequence, union};
use super::{ChatFormat, Content, FormatPart, Result, Slot, Spelling};
use crate::constraint::wrappers::json_string;

// The names of captures.
pub const REASONING: &str = "reasoning";
pub const CONTENT: &str = "content";
pub const CALL: &str = "call";
/// A call whose id may follow its arguments.
pub const CALL_WITH_LATE_ID: &str = "call, then id";
pub const ID: &str = "id";
/// A call's arguments. The index of the tool follows.
pub const ARGUMENTS: &str = "tool ";
/// All the calls, so that they are read in place of a response that has the same text.
const CALLS: &str = "calls";
/// A bare name, so that of two names that both fit, the longer is read.
const NAME: &str = "name";

/// What may stand before content that obeys a schema.
const LAYOUT: &str = "[ \n]{0,3}";

/// What a reply may hold.
pub struct Replies<'a> {
    pub format: &'a ChatFormat,
    /// Each tool's name and arguments.
    pub tools: &'a [(&'a str, Blueprint)],
    /// Whether there may be content, and so no call.
    pub is_free: bool,
    pub is_parallel: bool,
    /// What the content must be. No call then goes with it.
    pub response: Option<Blueprint>,
    pub reasoning_tokens: Option<u32>,
}

impl Replies<'_> {
    pub fn blueprint(&self) -> Result<Blueprint> {
        let format = self.format;
        // Words beside a response would be read as part of it.
        let words = self.words()?;
        let words = if self.response.is_some() { union([])? } else { words };
        let opening = self.parts(&format.opening, Some(&words))?;
        let runs = format.spellings.iter().filter(|_| !self.tools.is_empty());
        let run = union(runs.map(|it| self.run(it)).collect::<Result<Vec<_>>>()?)?;
        if format.spellings.is_empty() && !self.tools.is_empty() {
            return Err(malformed("it has no way to write a call"));
        }
        let calls_after = |lead: Blueprint| {
            let (most, between) = ((!self.is_parallel).then_some(1), self.fixed(&format.between)?);
            let after = self.fixed(&format.after_calls)?;
            let calls = sequence([lead, run.repeat(1, most, Some(between))?, after])?;
            Result::<_>::Ok(if self.response.is_some() { calls.capture(CALLS) } else { calls })
        };
        let no_words = self.fixed(&format.before_calls)?;
        let response = self.response.as_ref().map(|it| sequence([regex(LAYOUT)?, it.clone()]));
        let response = response.transpose()?;

        let body = match (&format.content, response) {
            _ if !self.is_free => calls_after(no_words)?,
            (Content::Around { .. }, Some(response)) => {
                union([calls_after(no_words)?, response.capture(CONTENT)])?
            }
            (Content::Around { .. }, None) if self.is_parallel => {
                let words = words.capture(CONTENT);
                sequence([words.clone(), sequence([run.clone(), words])?.repeat(0, None, None)?])?
            }
            (Content::Around { .. }, None) => {
                sequence([words.capture(CONTENT), optional(run.clone())?])?
            }
            (Content::Messages { answer, preamble }, response) => {
                let preamble = preamble.iter().map(|parts| self.parts(parts, Some(&words)));
                let lead = union(preamble.chain([Ok(no_words)]).collect::<Result<Vec<_>>>()?)?;
                let answer = self.parts(answer, Some(response.as_ref().unwrap_or(&words)))?;
                union([calls_after(lead)?, answer])?
            }
        };
        sequence([opening, body, optional(self.fixed(&format.ending)?)?])
    }

    /// Free text that cannot be mistaken for a call or a marker.
    fn words(&self) -> Result<Blueprint> {
        let mut reserved = self.format.reserved.clone();
        match &self.format.content {
            Content::Around { .. }
                if self.format.spellings.iter().any(|it| it.trigger.is_empty()) =>
            {
                return Err(malformed("with content around the calls, a trigger cannot be empty"));
            }
            Content::Around { avoiding: Some(pattern) } => {
                let avoiding = regex(&format!("(?s).*(?:{pattern}).*"))?.complement()?;
                return parts::intersection([avoiding, parts::text(&[], &reserved, None)?]);
            }
            Content::Around { avoiding: None } => {
                reserved.extend(self.format.spellings.iter().map(|it| it.trigger.clone()));
            }
            Content::Messages { .. } => {}
        }
        reserved.sort_unstable();
        reserved.dedup();
        parts::text(&[], &reserved, None)
    }

    /// A trigger and its calls.
    fn run(&self, spelling: &Spelling) -> Result<Blueprint> {
        let mut calls = self.call(&spelling.call)?;
        if let Some(separator) = spelling.separator.as_ref().filter(|_| self.is_parallel) {
            calls = calls.repeat(1, None, Some(self.fixed(separator)?))?;
        }
        let trigger = Blueprint::delimiter(&spelling.trigger);
        sequence([trigger, self.fixed(&spelling.lead)?, calls, self.fixed(&spelling.close)?])
    }

    /// One call of any tool. What stands before the first slot or after the last is shared.
    fn call(&self, parts: &[FormatPart]) -> Result<Blueprint> {
        let slots = parts.iter().filter_map(|part| match part {
            FormatPart::Slot(slot) => Some(*slot),
            _ => None,
        });
        let slots = Vec::from_iter(slots);
        let count = |kind| slots.iter().filter(|&&slot| slot == kind).count();
        let names = count(Slot::Name) + count(Slot::QuotedName);
        if names == 0 || count(Slot::Arguments) != 1 || slots.len() != names + 1 {
            return Err(malformed("a call has slots for the name and once for the arguments"));
        }
        let gaps = parts.split(|part| matches!(part, FormatPart::Slot(_)));
        let gaps = gaps.map(|parts| self.fixed(parts)).collect::<Result<Vec<_>>>()?;

        // A name goes after those that it is a prefix of.
        let mut tools = Vec::from_iter(self.tools);
        tools.sort_by_cached_key(|(name, _)| [name.as_bytes(), &[u8::MAX]].concat());
        let branches = tools.into_iter().map(|(name, arguments)| {
            let filled = slots.iter().map(|slot| match slot {
                Slot::Arguments => arguments.clone(),
                Slot::QuotedName => literal(&json_string(name)),
                _ => literal(name).capture(NAME),
            });
            sequence(gaps.iter().cloned().zip(filled).flat_map(<[_; 2]>::from).skip(1))
        });
        let own = union(branches.collect::<Result<Vec<_>>>()?)?;

        let after = parts.rsplit(|part| *part == FormatPart::Slot(Slot::Arguments)).next();
        let is_id_late = holds(after.unwrap_or_default(), &|it| matches!(it, FormatPart::Id(_)));
        let call = sequence([gaps[0].clone(), own, gaps[slots.len()].clone()])?;
        Ok(call.capture(if is_id_late { CALL_WITH_LATE_ID } else { CALL }))
    }

    /// Parts that hold no free text.
    fn fixed(&self, parts: &[FormatPart]) -> Result<Blueprint> {
        self.parts(parts, None)
    }

    fn parts(&self, parts: &[FormatPart], content: Option<&Blueprint>) -> Result<Blueprint> {
        let either = |options: &[Vec<_>]| {
            union(options.iter().map(|it| self.parts(it, content)).collect::<Result<Vec<_>>>()?)
        };
        let parts = parts.iter().map(|part| match (part, content) {
            (FormatPart::Marker(text), _) => Ok(Blueprint::delimiter(text)),
            (FormatPart::Pattern(pattern), _) => regex(pattern),
            (FormatPart::Id(pattern), _) => Ok(regex(pattern)?.capture(ID)),
            (FormatPart::Maybe(options), _) => optional(either(options)?),
            (FormatPart::Either(options), _) => either(options),
            (FormatPart::Any(parts), _) => {
                let reasons = holds(parts, &|it| *it == FormatPart::Slot(Slot::Reasoning));
                let most = self.reasoning_tokens.filter(|_| reasons).map(|_| 1);
                Ok(self.parts(parts, content)?.repeat(0, most, None)?)
            }
            (FormatPart::Slot(Slot::Content), Some(content)) => Ok(content.capture(CONTENT)),
            (FormatPart::Slot(Slot::Reasoning), Some(_)) => {
                let text = parts::text(&[], &self.format.reserved, self.reasoning_tokens)?;
                Ok(text.capture(REASONING))
            }
            (FormatPart::Slot(slot), _) => {
                Err(malformed(format!("the slot {slot:?} is out of place")))
            }
        });
        sequence(parts.collect::<Result<Vec<_>>>()?)
    }
}
