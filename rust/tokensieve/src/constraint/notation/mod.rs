//! Languages from grammars in Lark's notation and in GBNF.

mod schema;

use std::collections::HashMap;

use serde::Deserialize;
use tokensieve_cfg::{Fault, Span};
use tokensieve_grammar::{Blueprint, GrammarLanguage};
use tokensieve_limits::{deep, meter};
use tokensieve_notation::{Part, Reading, excerpt, read_ebnf, read_gbnf, read_lark};

use crate::constraint::{Constraint, Kind};
use crate::error::quoted;
use crate::{Dialect, Error, LarkOptions, Limits, Location};

/// How deep grammars may name each other.
const MAX_NAMED_DEPTH: usize = 32;

impl Constraint {
    /// Returns the texts of a grammar in Lark's notation, or in llguidance's dialect of it.
    ///
    /// ```
    /// use tokensieve::{Constraint, LarkOptions, Limits};
    ///
    /// let grammar = r#"start: "(" start* ")""#;
    /// let balanced = Constraint::lark(grammar, &LarkOptions::default(), &Limits::default())?;
    /// assert!(balanced.matches("(()())")? && !balanced.matches("(()")?);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn lark(text: &str, options: &LarkOptions, limits: &Limits) -> Result<Self, Error> {
        let imports = options.imports.iter().map(|(_, text)| text.len());
        Self::read(limits, text.len() + imports.sum::<usize>(), || {
            match GrammarList::read(text, options) {
                Some(Ok((text, options))) => Parts::new(&options).whole(&text, "the first grammar"),
                Some(Err(error)) => Err(error),
                None => Parts::new(options).checked(read_lark(text, &options.reading()), text),
            }
        })
    }

    /// Returns the texts of the rule `start`, usually `root`, in llama.cpp's notation.
    pub fn gbnf(text: &str, start: &str, limits: &Limits) -> Result<Self, Error> {
        Self::read(limits, text.len(), || {
            Parts::new(&LarkOptions::default()).checked(read_gbnf(text, start), text)
        })
    }

    /// Like [`Self::gbnf`], as XGrammar reads it.
    pub(crate) fn ebnf(text: &str, limits: &Limits) -> Result<Self, Error> {
        Self::read(limits, text.len(), || {
            Parts::new(&LarkOptions::default()).checked(read_ebnf(text, "root"), text)
        })
    }
}

/// The JSON in which llguidance takes several grammars. The first is the whole.
#[derive(Deserialize)]
struct GrammarList {
    grammars: Vec<Listed>,
    max_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Listed {
    name: Option<String>,
    lark_grammar: Option<String>,
    json_schema: Option<serde_json::Value>,
}

impl GrammarList {
    /// If `text` is such a list: its first text, and options that have the named ones as imports.
    fn read(text: &str, options: &LarkOptions) -> Option<Result<(String, LarkOptions), Error>> {
        let text = text.trim_start_matches('\u{feff}');
        if options.dialect == Dialect::Lark || !text.trim_start().starts_with('{') {
            return None;
        }
        let list = serde_json::from_str(text).map_err(|error| {
            Error::refusal(format!(
                "a grammar that starts with `{{` must be llguidance's list of grammars: {error}"
            ))
        });
        Some(list.and_then(|list: Self| list.unpacked(options)))
    }

    fn unpacked(self, options: &LarkOptions) -> Result<(String, LarkOptions), Error> {
        if self.max_tokens.is_some() {
            return Err(Error::refusal(
                "a list of grammars takes no `max_tokens`; give the matcher a budget",
            ));
        }
        let (mut first, mut options) =
            (None, LarkOptions { dialect: Dialect::Llguidance, ..options.clone() });
        for Listed { name, lark_grammar, json_schema } in self.grammars {
            let text = match (lark_grammar, json_schema) {
                (Some(text), None) => text,
                (None, Some(schema)) => format!("start: %json {schema}"),
                _ => {
                    return Err(Error::refusal(
                        "each listed grammar has a `lark_grammar` or a `json_schema`",
                    ));
                }
            };
            first.get_or_insert_with(|| text.clone());
            options.imports.extend(name.map(|name| (name, text)));
        }
        Ok((first.ok_or_else(|| Error::refusal("the list of grammars is empty"))?, options))
    }
}

/// Makes the blueprints of a grammar and of the constraints within it.
struct Parts<'a> {
    options: &'a LarkOptions,
    /// Those that `@name` stands for. One that is being read has none yet.
    named: HashMap<String, Option<Blueprint>>,
    depth: usize,
    warnings: Vec<String>,
}

impl<'a> Parts<'a> {
    fn new(options: &'a LarkOptions) -> Self {
        Self { options, named: HashMap::new(), depth: 0, warnings: Vec::new() }
    }

    /// For a text that is not the one that the caller gave.
    fn whole(self, text: &str, name: &str) -> Result<Kind, Error> {
        let reading = read_lark(text, &self.options.reading());
        self.checked(reading, text).map_err(|error| {
            let Fault { reason, is_limit, .. } = within(name, error, 0..0);
            Error::Constraint { reason, location: None, is_limit }
        })
    }

    fn checked(mut self, reading: Result<Reading, Fault>, text: &str) -> Result<Kind, Error> {
        let kind = reading.and_then(|reading| {
            let language = GrammarLanguage::new(self.blueprint(reading, text)?);
            self.warnings.extend(language.check().map_err(tokensieve_grammar::Error::into_fault)?);
            Ok(Kind::Grammar(language.into(), self.warnings.into()))
        });
        kind.map_err(|fault| located(fault, text))
    }

    fn blueprint(&mut self, reading: Reading, text: &str) -> Result<Blueprint, Fault> {
        self.warnings.extend(reading.warnings);
        let mut parts = Vec::new();
        for (part, span) in reading.parts {
            parts.push(match part {
                Part::Schema => self.schema(&text[span.clone()], "the schema", span)?,
                Part::Grammar(inner) => deep(|| self.blueprint(*inner, text))?,
                Part::Named(name) => self.named(name, span)?,
            });
        }
        Blueprint::grammar_with(&reading.grammar, &parts)
    }

    fn schema(&mut self, text: &str, name: &str, span: Span) -> Result<Blueprint, Fault> {
        let language = schema::read(text).map_err(|error| within(name, error, span))?;
        self.warnings.extend_from_slice(language.warnings());
        Ok(Blueprint::json(language))
    }

    fn named(&mut self, name: String, span: Span) -> Result<Blueprint, Fault> {
        let shown = quoted(&format!("@{name}"));
        match self.named.get(&name) {
            Some(Some(known)) => return Ok(known.clone()),
            Some(None) => return Err(Fault::at(format!("{shown} contains itself"), span)),
            None if self.depth == MAX_NAMED_DEPTH => {
                return Err(Fault::limit(
                    format!("grammars may nest {MAX_NAMED_DEPTH} deep"),
                    Some(span),
                ));
            }
            None => self.named.insert(name.clone(), None),
        };
        let all = &self.options.imports;
        meter::spend(all.iter().map(|import| 1 + import.1.len() / 16).sum());
        let Some((_, text)) = all.iter().find(|import| import.0 == name) else {
            return Err(Fault::at(
                format!("there is no grammar {shown}; pass its text in `imports`"),
                span,
            ));
        };
        let text = text.trim_start_matches('\u{feff}');
        let blueprint = if text.trim_start().starts_with('{') {
            self.schema(text, &shown, span)?
        } else {
            let (start, dialect) = ("start".to_owned(), tokensieve_notation::Dialect::Llguidance);
            let options =
                tokensieve_notation::LarkOptions { start, dialect, ..self.options.reading() };
            self.depth += 1;
            let inner = read_lark(text, &options).and_then(|mut reading| {
                reading
                    .warnings
                    .iter_mut()
                    .for_each(|warning| *warning = format!("in {shown}: {warning}"));
                deep(|| self.blueprint(reading, text))
            });
            self.depth -= 1;
            inner.map_err(|fault| within(&shown, located(fault, text), span))?
        };
        self.named.insert(name, Some(blueprint.clone()));
        Ok(blueprint)
    }
}

/// The fault, at `span`, of a part that has its own text.
fn within(name: &str, error: Error, span: Span) -> Fault {
    let is_limit = matches!(error, Error::Constraint { is_limit: true, .. });
    let what = match error {
        Error::Constraint { reason, location: Some(Location::Excerpt { shown, .. }), .. } => {
            format!("{reason} {}", shown.lines().next().unwrap_or_default())
        }
        other => other.to_string(),
    };
    Fault { reason: format!("in {name}: {what}"), span: Some(span), is_limit }
}

fn located(Fault { reason, span, is_limit }: Fault, text: &str) -> Error {
    let chars = |bytes| text.get(..bytes).unwrap_or(text).chars().count();
    let location = span.map(|span| Location::Excerpt {
        span: chars(span.start)..chars(span.end),
        shown: excerpt(text, span),
    });
    Error::Constraint { reason, location, is_limit }
}
