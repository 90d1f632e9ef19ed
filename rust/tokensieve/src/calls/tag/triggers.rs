//! The formats of a structural tag in which triggers interrupt free text.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use tokensieve_grammar::Blueprint;
use tokensieve_limits::meter;

use super::dispatch::Dispatch;
use super::{Ends, Node, Reader, Result, filled};
use crate::Constraint;
use crate::calls::parts::{sequence, union};

impl Reader<'_> {
    /// The older form of a whole tag.
    pub(super) fn structures(&mut self, root: &Node) -> Result<Blueprint> {
        let Some(structures) = root.find("structures")? else {
            let reason = "a structural tag needs `format`, or `structures` and `triggers`";
            return Err(root.refusal(reason));
        };
        let (options, mut tags) = (&self.options.schemas, Vec::new());
        for node in structures.items()? {
            let body = match node.find("schema")? {
                Some(schema) => self.schema(&schema, options)?.1,
                None => Constraint::json_schema("true", options, self.limits)?,
            };
            let (begin, end) = (node.get("begin")?, node.get("end")?.string()?);
            tags.push((begin, sequence([body.blueprint(), Blueprint::delimiter(end)])?));
        }
        self.triggered(root, tags, &[])
    }

    pub(super) fn triggered_tags(&mut self, node: &Node, ends: Ends) -> Result<Blueprint> {
        let mut tags = Vec::new();
        for tag in node.get("tags")?.items()? {
            tags.push((tag.get("begin")?, self.after_begin(&tag)?));
            tag.find("type").and_then(|_| self.warn_of_unread(&tag))?;
        }
        self.triggered(node, tags, ends)
    }

    pub(super) fn dispatch(&mut self, node: &Node, ends: Ends) -> Result<Blueprint> {
        let mut dispatch = Dispatch::default();
        for rule in node.get("rules")?.items()? {
            let [trigger, format] = &rule.items()?[..] else {
                return Err(rule.refusal("a rule is a pair of a trigger and a format"));
            };
            dispatch.add(trigger.filled_string()?, self.format(format, ends)?);
        }
        dispatch.excluding = self.excluded(node, ends)?;
        dispatch.repeats = node.flag("loop", true)?;
        dispatch.in_text()
    }

    /// Free text with `tags`, each given as its beginning and what follows that.
    fn triggered(
        &mut self,
        node: &Node,
        tags: Vec<(Node, Blueprint)>,
        ends: Ends,
    ) -> Result<Blueprint> {
        let triggers = node.get("triggers")?.items()?;
        let triggers = triggers.iter().map(Node::filled_string).collect::<Result<IndexSet<_>>>()?;
        let lengths = triggers.iter().map(|text| text.len()).collect();
        let (mut dispatch, mut bare) = (Dispatch::default(), Vec::new());
        for (place, rest) in tags {
            let begin = place.filled_string()?;
            let mut owners = prefixes(begin, &lengths)?;
            owners.retain(|prefix| triggers.contains(prefix));
            let [trigger] = owners[..] else {
                let reason =
                    format!("a tag must begin with exactly one trigger, not {}", owners.len());
                return Err(place.refusal(reason));
            };
            let whole = sequence([Blueprint::delimiter(begin), rest.clone()])?;
            let after = &begin[trigger.len()..];
            dispatch.whole.extend(cuts_a_token(trigger, after).then(|| whole.clone()));
            let rest = sequence([Blueprint::delimiter(after), rest])?;
            dispatch.add(trigger, rest);
            bare.push(whole);
        }
        // A trigger that no tag begins with is kept out too.
        dispatch.excluding = triggers.into_iter().map(String::from).collect();
        dispatch.excluding.extend(self.excluded(node, ends)?);
        dispatch.repeats = !node.flag("stop_after_first", false)?;
        match (node.flag("at_least_one", false)?, dispatch.repeats) {
            (false, _) => dispatch.in_text(),
            (true, false) => union(filled(bare, node)?),
            (true, true) => sequence([union(filled(bare, node)?)?, dispatch.in_text()?]),
        }
    }
}

/// The prefixes of `text` that have one of these `lengths`.
fn prefixes<'t>(text: &'t str, lengths: &BTreeSet<usize>) -> Result<Vec<&'t str>> {
    let lengths = lengths.range(..=text.len());
    meter::charge(lengths.clone().map(|length| 8 + length / 4).sum())?;
    Ok(lengths.filter_map(|&length| text.get(..length)).collect())
}

/// Whether a trigger ends inside what may be a special token, like `<tool` in `<tool_call>`.
fn cuts_a_token(trigger: &str, after: &str) -> bool {
    let is_between = |open: char, close: char, is_inner: fn(char) -> bool| {
        let halves = trigger.rsplit_once(open).zip(after.split_once(close));
        let inner = halves.map(|((_, head), (tail, _))| [head, tail].concat());
        inner.is_some_and(|inner| !inner.is_empty() && inner.chars().all(is_inner))
    };
    is_between('<', '>', |char| !char.is_whitespace() && !"<>=".contains(char))
        || is_between('[', ']', |char| char.is_ascii_uppercase() || "_/".contains(char))
}
