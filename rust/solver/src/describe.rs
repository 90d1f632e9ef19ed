//! What may come next, in words.

use std::cmp::Reverse;

use tokensieve_schema::{Kind, Node, Term, UNBOUNDED, Word};

use crate::state::Progress;
use crate::{ContainerState, Result, Solver};

/// The most words, and the most operands of one connective, that are named.
const MOST_NAMED: usize = 12;
/// The most levels of connectives that are spelt out.
const MOST_LEVELS: usize = 3;

/// What keeps a container from ending.
pub struct Lack {
    pub phrase: String,
    /// The first required property that is missing.
    pub required: Option<String>,
}

impl Solver {
    /// Phrases, one of which holds of each value of `term`. Of many strings, those that begin
    /// most like `near` are named.
    pub fn describe_values(&mut self, term: Term, near: &[u8]) -> Result<Vec<String>> {
        if term == Term::TRUE {
            return Ok(vec!["a JSON value".to_owned()]);
        }
        let opening = self.opening(term)?.clone();
        let mut phrases = Vec::new();
        if opening.texts.is_empty() {
            let mut words: Vec<_> = self.entries(opening.words).iter().map(|e| e.word).collect();
            words.sort_unstable();
            phrases = self.name_words(words, near);
        } else {
            let restricted = self.restrict(term, Kind::String)?;
            phrases.push(match restricted {
                Term::TRUE => "a string".to_owned(),
                _ => format!("a string that {}", self.condition(restricted, true, 0)),
            });
        }
        phrases.extend(opening.numerals.into_iter().flat_map(|set| self.numerals(set).describe()));
        let others = [
            (Kind::Object, "an object"),
            (Kind::Array, "an array"),
            (Kind::True, "true"),
            (Kind::False, "false"),
            (Kind::Null, "null"),
        ];
        let others = others.into_iter().filter(|&(kind, _)| opening.kinds.contains(kind));
        phrases.extend(others.map(|(_, phrase)| phrase.to_owned()));
        Ok(phrases)
    }

    /// Whether `term` says more of a value of this kind than that it may be one.
    pub fn constrains(&mut self, term: Term, kind: Kind) -> Result<bool> {
        Ok(self.restrict(term, kind)? != Term::TRUE)
    }

    /// What the container at `state`, which cannot end there, still needs.
    pub fn describe_lack(&mut self, state: ContainerState) -> Result<Lack> {
        match self.progress(state).clone() {
            Progress::Object(progress) => self.lacking_members(&progress),
            Progress::Array(progress) => self.lacking_items(progress),
        }
    }

    /// Why the container at `state` must end there.
    pub fn describe_fullness(&self, state: ContainerState) -> String {
        match self.progress(state) {
            Progress::Object(progress) => self.object_fullness(progress),
            Progress::Array(progress) => self.array_fullness(*progress),
        }
    }

    pub(crate) fn quoted(&self, word: Word) -> String {
        format!("\"{}\"", String::from_utf8_lossy(self.spelling(word)))
    }

    pub(crate) fn name_words(&self, mut words: Vec<Word>, near: &[u8]) -> Vec<String> {
        let more = words.len().saturating_sub(MOST_NAMED);
        if more > 0 {
            let shared =
                |word| self.spelling(word).iter().zip(near).take_while(|p| p.0 == p.1).count();
            words.sort_by_cached_key(|&word| Reverse(shared(word)));
        }
        let named = words.iter().take(MOST_NAMED).map(|&word| self.quoted(word));
        named.chain((more > 0).then(|| format!("one of {more} more"))).collect()
    }

    /// What a term restricted to strings says of one, or if it `holds` not, the opposite.
    pub(crate) fn condition(&self, term: Term, holds: bool, level: usize) -> String {
        let verb = |yes: &str, no: &str| if holds { yes } else { no }.to_owned();
        let length =
            |min, max| format!("{} {}", verb("has", "does not have"), characters(min, max));
        let (all, is_all) = match &self.terms[term] {
            Node::Not(inner) => return self.condition(*inner, !holds, level),
            Node::Words(words) => {
                let words = self.name_words(words.to_vec(), &[]).join(" or ");
                return format!("{} {words}", verb("is", "is not"));
            }
            Node::Length { min, max } => return length(*min, *max),
            Node::Format(format) => {
                return format!(
                    "{} the format {}",
                    verb("has", "does not have"),
                    format.content.name
                );
            }
            Node::And(operands) if level < MOST_LEVELS => (&operands[..], true),
            Node::Or(operands) if level < MOST_LEVELS => (&operands[..], false),
            Node::Pattern(_) => (std::slice::from_ref(&term), true),
            Node::One(operands) if holds && level < MOST_LEVELS => {
                let each = operands.iter().take(MOST_NAMED);
                let each: Vec<_> = each.map(|&t| self.condition(t, true, level + 1)).collect();
                return format!("does exactly one of: {}", each.join("; "));
            }
            _ => return "meets the schema's conditions".to_owned(),
        };
        // A pattern was read as an automaton and a length, which its source says better.
        let mut operands = all.to_vec();
        let mut parts = Vec::new();
        let mut sources: Vec<_> = self.terms.sources.iter().collect();
        sources.sort_by_key(|source| source.length == Term::TRUE);
        for source in sources {
            let has_length =
                source.length == Term::TRUE || is_all && operands.contains(&source.length);
            if has_length && operands.contains(&source.automaton) {
                operands.retain(|&t| t != source.automaton && t != source.length);
                parts.push(match source.is_format {
                    true => format!("{} the format {}", verb("has", "does not have"), source.text),
                    false => format!("{} /{}/", verb("matches", "does not match"), source.text),
                });
            }
        }
        let mut lengths = None;
        operands.retain(|&operand| match &self.terms[operand] {
            &Node::Length { min, max } if is_all => {
                let (least, most) = lengths.unwrap_or((min, max));
                lengths = Some((min.max(least), max.min(most)));
                false
            }
            // What another operand implies goes without saying.
            Node::Or(options) if is_all && options.len() <= MOST_NAMED => {
                !options.iter().any(|option| all.contains(option))
            }
            _ => true,
        });
        parts.extend(lengths.map(|(min, max)| length(min, max)));
        for &operand in operands.iter().take(MOST_NAMED) {
            parts.push(match self.terms[operand] {
                Node::Pattern(_) => verb("matches its pattern", "does not match a pattern"),
                _ => self.condition(operand, holds, level + 1),
            });
        }
        let joined = parts.join(if is_all == holds { " and " } else { " or " });
        if level > 0 && parts.len() > 1 { format!("({joined})") } else { joined }
    }
}

fn characters(min: u32, max: u32) -> String {
    match (min, max) {
        (_, UNBOUNDED) => format!("at least {}", counted(min, "character", "characters")),
        (0, _) => format!("at most {}", counted(max, "character", "characters")),
        _ if min == max => counted(min, "character", "characters"),
        _ => format!("{min} to {max} characters"),
    }
}

pub(crate) fn counted(count: u32, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
