//! Parses what llguidance adds to Lark's syntax.

use std::ops::Range;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokensieve_cfg::{Count, Fault, Pattern, Span, Token, TokenClass};
use tokensieve_limits::deep;

use super::Source;
use super::literal::{Literal, string};
use super::syntax::{COMMENT, Parser};
use super::tree::{Kind, Name, NodeId};
use crate::cursor::{Cursor, charge};
use crate::report::{Warnings, quoted, suggestion};

/// A grammar is parsed again for each that it is nested in.
const MAX_NESTED_GRAMMARS: usize = 32;
const ATTRIBUTES: [&str; 8] =
    ["capture", "lazy", "max_chars", "max_tokens", "stop", "stop_capture", "suffix", "temperature"];

/// A constraint of its own, at the span of its node.
#[derive(Clone)]
pub(super) enum Embedded {
    Schema,
    Grammar,
    Named(String),
}

/// What stands in brackets after the name of a rule.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Attributes {
    pub capture: Option<String>,
    pub stop_capture: Option<String>,
    /// The nodes of its `stop` or `suffix`, the root last.
    pub stop: Option<Range<NodeId>>,
    /// Whether that is a `stop`, which what follows the rule may repeat.
    pub hides_stop: bool,
    pub is_lazy: bool,
    pub max_tokens: Option<u32>,
    /// XGrammar adds this one.
    pub max_chars: Option<u32>,
}

/// The options of `%llguidance`.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Settings {
    pub ignore_once: Option<bool>,
    pub allow_invalid_utf8: Option<bool>,
    allow_initial_skip: Option<bool>,
    /// It changes no text, and masks here never force one way to spell a text in tokens.
    #[serde(rename = "no_forcing")]
    _no_forcing: Option<bool>,
}

const SETTINGS: [&str; 4] =
    ["ignore_once", "allow_invalid_utf8", "allow_initial_skip", "no_forcing"];

impl Settings {
    /// These, and those of `earlier` that they leave open.
    pub fn over(self, earlier: Self) -> Self {
        Self {
            ignore_once: self.ignore_once.or(earlier.ignore_once),
            allow_invalid_utf8: self.allow_invalid_utf8.or(earlier.allow_invalid_utf8),
            ..self
        }
    }
}

/// The object of `%regex`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Substrings {
    #[serde(rename = "substring_chunks")]
    chunks: Option<Vec<String>>,
    #[serde(rename = "substring_words")]
    words: Option<String>,
    #[serde(rename = "substring_chars")]
    chars: Option<String>,
}

impl Parser<'_> {
    /// Takes `sign`, if the dialect is llguidance's.
    pub fn extension(&mut self, sign: &str) -> bool {
        let is_found = self.source.is_llguidance && self.eat(sign);
        if is_found {
            self.source.found.has_extension.set(true);
        }
        is_found
    }

    /// Reads an atom that Lark lacks, if one is next.
    pub fn extended_atom(&mut self) -> Result<Option<NodeId>, Fault> {
        let start = self.cursor.at;
        let (kind, span) = if self.extension("%json") {
            (Kind::Embedded(Embedded::Schema), self.json::<IgnoredAny>("%json")?.1)
        } else if self.extension("%regex") {
            (Kind::Substrings(self.chunks()?), start..start + "%regex".len())
        } else if self.extension("%lark") {
            (Kind::Embedded(Embedded::Grammar), self.nested()?)
        } else if self.extension("@") {
            let name = self.word()?;
            let span = start..start + 1 + name.len();
            (Kind::Embedded(Embedded::Named(name)), span)
        } else if self.extension("<[") {
            (Kind::Token(Pattern::Tokens(self.token_ids()?)), self.cursor.since(start))
        } else if self.extension("<") {
            self.cursor.at = start + 1;
            let inner = self.cursor.take_while(|c| !c.is_whitespace() && c != '<' && c != '>');
            if inner.is_empty() || !self.cursor.eat(">") {
                return Err(Fault::at("this token has no `>`", start..start + 1));
            }
            (
                Kind::Token(Pattern::Token(Token::Name(format!("<{inner}>")))),
                self.cursor.since(start),
            )
        } else {
            return Ok(None);
        };
        self.skip();
        Ok(Some(self.add(kind, span)))
    }

    /// Reads the rest of `<[1-5,9]>`, `<[^7]>` or `<[*]>`.
    fn token_ids(&mut self) -> Result<TokenClass, Fault> {
        let is_any = self.eat("*");
        let mut tokens =
            TokenClass { is_negated: is_any || self.eat("^"), ..TokenClass::default() };
        while !is_any && (tokens.ids.is_empty() || self.eat(",") && self.cursor.peek() != Some(']'))
        {
            let (start, first) = (self.cursor.at, self.count()?);
            let last = if self.eat("-") { self.count()? } else { first };
            if first > last {
                return Err(self.cursor.fault("this range ends before it starts", start));
            }
            tokens.ids.push(first..=last);
        }
        if self.cursor.eat("]>") { Ok(tokens) } else { Err(self.cursor.expected("`]>`")) }
    }

    /// Reads the rest of `{m,n}`.
    pub fn braced_count(&mut self) -> Result<Count, Fault> {
        let min = if self.cursor.peek() == Some(',') { 0 } else { self.count()? };
        let max = match self.eat(",") {
            true if self.cursor.peek() == Some('}') => None,
            true => Some(self.count()?),
            false => Some(min),
        };
        self.expect("}").map(|()| (min, max))
    }

    /// Passes over a grammar in braces, and returns the span of its text.
    fn nested(&mut self) -> Result<Span, Fault> {
        let open = self.cursor.at;
        if !self.cursor.eat("{") {
            return Err(self.cursor.expected("`{` after `%lark`"));
        }
        if self.source.depth == MAX_NESTED_GRAMMARS {
            let reason = format!("grammars may nest {MAX_NESTED_GRAMMARS} deep");
            return Err(Fault::limit(reason, Some(open..open + 1)));
        }
        let mut inner = Parser {
            cursor: Cursor { depth: 0, ..self.cursor.clone() },
            source: Source { depth: self.source.depth + 1, ..self.source },
            nodes: &mut Vec::new(),
            warnings: &mut Warnings::default(),
            statements: Vec::new(),
        };
        deep(|| inner.statements())?;
        let span = open + 1..inner.cursor.at;
        self.cursor.at = span.end;
        match self.cursor.eat("}") {
            true => Ok(span),
            false => Err(Fault::at("this bracket has no `}`", open..open + 1)),
        }
    }

    /// Reads the JSON value that follows `directive`.
    fn json<T: DeserializeOwned>(&mut self, directive: &str) -> Result<(T, Span), Fault> {
        self.cursor.skip_lines(COMMENT);
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let Some(value) = values.next() else {
            return Err(self.cursor.expected(&format!("JSON after `{directive}`")));
        };
        let value = value.map_err(|error| {
            let lines = rest.split_inclusive('\n').take(error.line().saturating_sub(1));
            let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let at = (0..=offset.min(rest.len())).rfind(|&at| rest.is_char_boundary(at));
            let at = start + at.unwrap_or(0);
            let message = error.to_string();
            let what = message.rsplit_once(" at line ").map_or(&*message, |split| split.0);
            Fault::at(format!("in the JSON of `{directive}`: {what}"), at..at)
        })?;
        self.cursor.at += values.byte_offset();
        Ok((value, self.cursor.since(start)))
    }

    pub fn settings(&mut self) -> Result<Settings, Fault> {
        let start = self.cursor.at;
        let (keys, span) =
            self.json::<std::collections::BTreeMap<String, IgnoredAny>>("%llguidance")?;
        for key in keys.keys().filter(|key| !SETTINGS.contains(&key.as_str())) {
            let hint = suggestion(key, SETTINGS.into_iter());
            self.warnings.add(format!("the option {} has no effect{hint}", quoted(key)), &span);
        }
        self.cursor.at = start;
        let settings: Settings = self.json("%llguidance")?.0;
        if settings.allow_invalid_utf8 == Some(true) {
            let message = "text is always UTF-8, so `allow_invalid_utf8` only makes classes ASCII";
            self.warnings.add(message, &span);
        }
        if let Some(is_allowed) = settings.allow_initial_skip {
            self.source.found.may_start_ignored.set(is_allowed);
        }
        Ok(settings)
    }

    fn chunks(&mut self) -> Result<Vec<String>, Fault> {
        let (substrings, span) = self.json("%regex")?;
        charge(16 * span.len())?;
        let class = |c: char| (c.is_whitespace(), c.is_alphanumeric() || c == '_');
        match substrings {
            Substrings { chunks: Some(chunks), words: None, chars: None } => Ok(chunks),
            Substrings { chunks: None, words: Some(text), chars: None } => {
                let chars = Vec::from_iter(text.chars());
                Ok(chars.chunk_by(|&a, &b| class(a) == class(b)).map(String::from_iter).collect())
            }
            Substrings { chunks: None, words: None, chars: Some(text) } => {
                Ok(text.chars().map(String::from).collect())
            }
            _ => {
                let reason = "`%regex` takes one of `substring_chunks`, `substring_words` and `substring_chars`";
                Err(Fault::at(reason, span))
            }
        }
    }

    /// Reads the attributes of `rule`, and their closing bracket.
    pub fn attributes(&mut self, rule: &Name) -> Result<Attributes, Fault> {
        let (start, mut attributes) = (self.cursor.at, Attributes::default());
        let mut has_stop = false;
        while self.cursor.peek() != Some(']') {
            let (start, key) = (self.cursor.at, self.word()?);
            let span = start..start + key.len();
            match &*key {
                "lazy" => attributes.is_lazy = true,
                "capture" if self.cursor.peek() != Some('=') => {
                    attributes.capture = Some(rule.text.clone());
                }
                "capture" => attributes.capture = Some(self.label()?),
                "stop_capture" => attributes.stop_capture = Some(self.label()?),
                "max_tokens" => {
                    attributes.max_tokens = Some(self.expect("=").and_then(|()| self.count())?)
                }
                "max_chars" => {
                    attributes.max_chars = Some(self.expect("=").and_then(|()| self.count())?)
                }
                "temperature" => self.temperature(&span)?,
                "stop" | "suffix" if std::mem::replace(&mut has_stop, true) => {
                    return Err(Fault::at("a rule takes one `stop` or `suffix`", span));
                }
                "stop" | "suffix" => {
                    attributes.stop = self.stop()?;
                    attributes.hides_stop = key == "stop";
                }
                _ => {
                    let hint = suggestion(&key, ATTRIBUTES.into_iter());
                    return Err(Fault::at(
                        format!("there is no attribute {}{hint}", quoted(&key)),
                        span,
                    ));
                }
            }
            if !self.eat(",") {
                break;
            }
        }
        if attributes.stop_capture.is_some() && !has_stop {
            return Err(self.cursor.fault("`stop_capture` needs a `stop` or a `suffix`", start));
        }
        attributes.is_lazy |= attributes.stop.is_some();
        if attributes.is_lazy {
            self.source.found.has_lazy.set(true);
        }
        self.expect("]").map(|()| attributes)
    }

    /// The empty string stands for the end token, which ends any text, and so is no stop.
    fn stop(&mut self) -> Result<Option<Range<NodeId>>, Fault> {
        self.expect("=")?;
        let first = self.nodes.len();
        let root = self.atom()?.ok_or_else(|| self.cursor.expected("a terminal"))?;
        Ok(match &self.nodes[root].kind {
            Kind::Literal(Literal::Text { text, .. }) if text.is_empty() => None,
            _ => Some(first..self.nodes.len()),
        })
    }

    fn label(&mut self) -> Result<String, Fault> {
        self.expect("=")?;
        if self.cursor.peek() != Some('"') {
            return Err(self.cursor.expected("a string"));
        }
        string(&mut self.cursor, true).inspect(|_| self.skip())
    }

    fn temperature(&mut self, key: &Span) -> Result<(), Fault> {
        self.expect("=")?;
        let start = self.cursor.at;
        if self
            .cursor
            .take_while(|c| c.is_ascii_digit() || "+-.eE".contains(c))
            .parse::<f64>()
            .is_err()
        {
            self.cursor.at = start;
            return Err(self.cursor.expected("a number"));
        }
        self.skip();
        self.warnings.add("`temperature` has no effect: a constraint only masks tokens", key);
        Ok(())
    }
}
