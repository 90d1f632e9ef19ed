//! Arguments as XML-like parameters: strings as bare text, and other values as JSON.
//!
//! The solver says which keys and values a schema allows. This module only spells them.

use std::collections::HashMap;
use std::slice::from_ref;

use tokensieve_grammar::Blueprint;
use tokensieve_json::JsonLanguage;
use tokensieve_schema::{JsonText, ReadOptions, Schema, Term, UNBOUNDED};
use tokensieve_solver::{BareStrings, Record, Solver};

use super::Result;
use super::parts::{intersection, literal, optional, regex, sequence, text, union};
use crate::constraint::Kind;
use crate::constraint::wrappers::{json_object, json_string};
use crate::{Capture, Constraint, Error, ExtraProperties, Limits, SchemaOptions};

// The names of captures.
const KEY: &str = "key";
const JSON: &str = "json";
/// A string with its closing tag. If it might also be JSON, the index of that schema follows.
const BARE: &str = "bare ";

/// How a family of models writes one parameter: `before_key KEY before_string VALUE close`.
#[derive(Clone, Debug)]
pub struct XmlDialect {
    /// Starts a parameter.
    pub before_key: String,
    /// Stands between the key and a string.
    pub before_string: String,
    /// Stands between the key and any other value.
    pub before_json: String,
    /// Ends the value.
    pub close: String,
    /// Whether a line feed on each side of a value is layout, and no part of it.
    pub is_padded: bool,
}

impl XmlDialect {
    /// Returns the dialect that structural tags call `qwen_xml`, `minimax_xml`, `glm_xml`,
    /// `deepseek_xml` or `deepseek_v4_1_xml`.
    pub fn named(style: &str) -> Option<Self> {
        const GLM: &str = "</arg_key><arg_value>";
        const STRING: &str = r#"" string="true">"#;
        const OTHER: &str = r#"" string="false">"#;
        let tags = match style {
            "qwen_xml" => ["<parameter=", ">", ">", "</parameter>"],
            "minimax_xml" => ["<parameter name=\"", "\">", "\">", "</parameter>"],
            "glm_xml" => ["<arg_key>", GLM, GLM, "</arg_value>"],
            "deepseek_xml" => ["<｜DSML｜parameter name=\"", STRING, OTHER, "</｜DSML｜parameter>"],
            "deepseek_v4_1_xml" => {
                ["<｜DSML｜ parameter name=\"", STRING, OTHER, "</｜DSML｜ parameter>"]
            }
            _ => return None,
        };
        let [before_key, before_string, before_json, close] = tags.map(Into::into);
        Some(Self { before_key, before_string, before_json, close, is_padded: style == "qwen_xml" })
    }
}

/// Makes the parameters of schemas in one dialect, and reads them back.
#[derive(Clone, Debug)]
pub(super) struct Xml {
    dialect: XmlDialect,
    /// For each string that might also be JSON, the values that it is then read as.
    json_readings: Vec<Constraint>,
}

/// One schema, while its parameters are made.
struct Solving<'a> {
    source: &'a str,
    schema: &'a Constraint,
    options: &'a SchemaOptions,
    solver: Solver,
    line: Blueprint,
    /// What follows a key, for each term that has a value.
    values: HashMap<Term, Option<Blueprint>>,
}

impl Xml {
    pub fn new(dialect: XmlDialect) -> Self {
        Self { dialect, json_readings: Vec::new() }
    }

    /// The declared properties of an object in order, then any others.
    pub fn parameters(
        &mut self,
        source: &str,
        schema: &Constraint,
        options: &SchemaOptions,
    ) -> Result<Blueprint> {
        let schema = &Constraint::read(schema.limits(), schema.source_bytes, || {
            let reading = ReadOptions { own_properties_first: true, ..options.reading() };
            let schema = Schema::read(schema.unwrapped_schema().unwrap_or(source), &reading)?;
            Ok(Kind::Json(JsonLanguage::new(schema, options.writing()).into()))
        })?;
        let (mut solver, root) = language(schema).solver();
        let records =
            solver.records(root, options.extra_properties == ExtraProperties::IfStated)?;
        if records.is_empty() {
            let cause =
                if solver.inhabited(root)? { "".into() } else { language(schema).empty_at()? };
            let reason = "XML parameters need a schema that allows an object";
            return Err(Error::refusal(reason).under(&cause));
        }
        let (line, values) = (regex("\n?")?, HashMap::new());
        let mut solving = Solving { source, schema, options, solver, line, values };
        let forms = records.into_iter().map(|record| self.record(record, &mut solving));
        union(forms.collect::<Result<Vec<_>>>()?)
    }

    /// The text of a schema of type `string`, which holds neither the closing tag nor any of `ends`.
    pub fn bare_string(&self, schema: &Constraint, ends: &[String]) -> Result<Blueprint> {
        let (mut solver, root) = language(schema).solver();
        let any = text(&[], &[from_ref(&self.dialect.close), ends].concat(), None)?;
        match solver.bare_strings(root)? {
            BareStrings::None => Err(Error::refusal("no string is valid")),
            BareStrings::Some(strings) => intersection([Blueprint::regular(strings), any]),
            BareStrings::All => Ok(any),
        }
    }

    fn record(&mut self, record: Record, solving: &mut Solving) -> Result<Blueprint> {
        let (mut parts, mut others, mut required) = (Vec::new(), Vec::new(), 0);
        for field in record.fields {
            let Some(part) = self.parameter(literal(&field.key), field.value, solving)? else {
                continue;
            };
            required += u32::from(field.is_required);
            parts.push(if field.is_required { part } else { optional(part)? });
        }
        for (keys, value) in record.others {
            let keys = intersection([regex("[^<>\"\n]+")?, Blueprint::regular(keys)])?;
            others.extend(self.parameter(keys, value, solving)?);
        }
        let most = if others.is_empty() { parts.len() as u32 } else { UNBOUNDED };
        if required < *record.counts.start() {
            return Err(uncounted("minProperties", solving.source));
        } else if most > *record.counts.end() {
            return Err(uncounted("maxProperties", solving.source));
        }
        if !others.is_empty() {
            parts.push(union(others)?.repeat(0, None, None)?);
        }
        sequence(parts)
    }

    /// One parameter, if `term` has a value.
    fn parameter(
        &mut self,
        key: Blueprint,
        term: Term,
        solving: &mut Solving,
    ) -> Result<Option<Blueprint>> {
        if !solving.values.contains_key(&term) {
            let value = self.value(term, solving)?;
            solving.values.insert(term, value);
        }
        let Some(value) = solving.values[&term].clone() else { return Ok(None) };
        let before_key = Blueprint::delimiter(&self.dialect.before_key);
        sequence([before_key, key.capture(KEY), value, solving.line.clone()]).map(Some)
    }

    /// What follows the key of a value of `term`, if there is one.
    fn value(&mut self, term: Term, solving: &mut Solving) -> Result<Option<Blueprint>> {
        let Solving { schema, options, solver, line, .. } = solving;
        let XmlDialect { before_string, before_json, close, is_padded, .. } = &self.dialect;
        let strings = solver.bare_strings(term)?;
        let others = solver.without_strings(term)?.map(|others| {
            let language = JsonLanguage::new(others, options.writing());
            Constraint::made(schema.limits(), schema.source_bytes, || {
                Ok(Kind::Json(language.into()))
            })
        });
        let others = others.transpose()?;
        let is_alike = before_json == before_string;
        let covers_json = is_alike && matches!(strings, BareStrings::All);

        let mut forms = Vec::new();
        if let Some(string) = self.string(strings)? {
            let mut name = BARE.to_owned();
            if let Some(others) = others.clone().filter(|_| is_alike) {
                name += &self.json_readings.len().to_string();
                self.json_readings.push(others);
            }
            forms.push(sequence([Blueprint::delimiter(before_string), string.capture(&name)])?);
        }
        if let Some(others) = others.filter(|_| !covers_json) {
            let mut value = others.blueprint().capture(JSON);
            if *is_padded {
                value = sequence([line.clone(), value, line.clone()])?;
            }
            let [before, close] = [before_json, close].map(|tag| Blueprint::delimiter(tag));
            forms.push(sequence([before, value, close])?);
        }
        (!forms.is_empty()).then(|| union(forms)).transpose()
    }

    /// A string and its closing tag, if there is one.
    fn string(&self, strings: BareStrings) -> Result<Option<Blueprint>> {
        let close = from_ref(&self.dialect.close);
        let mut value = match strings {
            BareStrings::None => return Ok(None),
            BareStrings::All => return text(close, &[], None).map(Some),
            BareStrings::Some(all) => {
                intersection([Blueprint::regular(all), text(&[], close, None)?])?
            }
        };
        if self.dialect.is_padded {
            // Without its layout, a value's own line feeds at either end would be taken for it.
            let tight = intersection([value.clone(), regex(r"(?s)(?!\n).*(?<!\n)")?])?;
            let line = Blueprint::delimiter("\n");
            value = union([sequence([line.clone(), value, line])?, tight])?;
        }
        sequence([value, Blueprint::delimiter(&close[0])]).map(Some)
    }

    /// The JSON object of the parameters that were captured in `reply`.
    pub fn read(&self, captures: &[Capture], reply: &str, limits: &Limits) -> Result<String> {
        let (mut key, mut members) = ("", Vec::new());
        for Capture { name, span, .. } in captures {
            let text = &reply[span.clone()];
            match (&**name, name.strip_prefix(BARE)) {
                (KEY, _) => key = text,
                (JSON, _) => members.push((key, text.to_owned())),
                (_, Some(index)) => members.push((key, self.read_bare(text, index, limits)?)),
                _ => {}
            }
        }
        Ok(json_object(members))
    }

    /// Text that could be either, such as `null`, is read as JSON.
    fn read_bare(&self, closed: &str, index: &str, limits: &Limits) -> Result<String> {
        let mut text = closed.strip_suffix(&self.dialect.close).unwrap_or(closed);
        if self.dialect.is_padded {
            text = text.strip_prefix('\n').unwrap_or(text);
            text = text.strip_suffix('\n').unwrap_or(text);
        }
        Ok(match index.parse::<usize>() {
            Ok(at) if self.json_readings[at].with_limits(limits).matches(text)? => text.to_owned(),
            _ => json_string(text),
        })
    }
}

/// Refuses a count of members, at the root of `source` if that is where it stands.
fn uncounted(keyword: &str, source: &str) -> Error {
    let place = JsonText::read(source).ok().and_then(|it| Some(it.root().get(keyword)?.pointer()));
    let reason = format!("`{keyword}` cannot be enforced on XML parameters");
    Error::refusal(reason).under(&place.unwrap_or_default())
}

fn language(schema: &Constraint) -> &JsonLanguage {
    let Kind::Json(language) = &schema.kind else { unreachable!("it was read from a schema") };
    language
}
