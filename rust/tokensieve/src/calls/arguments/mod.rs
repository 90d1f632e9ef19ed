//! How a call's arguments are written and read: as JSON, or as fields in some [`FieldDialect`].
//!
//! `values` asks the solver what a schema allows, and spells that with the markers of `layout` and
//! the strings of `strings`. The captures that it sets are all that `writer` needs to make JSON.
//!
//! Invariant: every reading of a text that a blueprint allows is valid under its schema.

mod dialect;
mod layout;
mod strings;
mod values;
mod writer;

use std::sync::{Arc, LazyLock};

pub use dialect::FieldDialect;
use dialect::{Notation, escaped};
use indexmap::IndexMap;
use layout::Layout;
use serde::{Deserialize, Deserializer, de};
use tokensieve_grammar::Blueprint;
use tokensieve_json::JsonLanguage;
use tokensieve_limits::meter;
use tokensieve_schema::{JsonText, Kind as ValueKind, Kinds};
use values::{Speller, named_key};
pub(crate) use writer::JsonWriter;
use writer::{JSON, OBJECT, member_capture};

use super::Result;
use super::parts::{literal, sequence, union};
use super::schemas::{CACHE_BYTES, Priced, cached};
use crate::constraint::Kind;
use crate::constraint::wrappers::json_string;
use crate::error::quoted;
use crate::{
    Constraint, Error, ExtraProperties, PropertyOrder, SchemaOptions, Unsupported, Whitespace,
};

static NAMED: LazyLock<IndexMap<String, Arc<FieldDialect>>> = LazyLock::new(|| {
    let styles: serde_json::Map<_, _> =
        serde_json::from_str(include_str!("styles.json")).expect("it is an object");
    let read = |data| Arc::new(FieldDialect::deserialize(data).expect("each is a dialect"));
    styles.into_iter().map(|(name, data)| (name, read(data))).collect()
});

/// How a model writes the arguments of a call. It is read from a name or from a dialect's JSON.
///
/// ```
/// use tokensieve::ArgumentStyle;
///
/// let keywords = r#"{"after_key": "=", "separator": ", ", "forms": [{"as": "python"}]}"#;
/// assert!(matches!(serde_json::from_str(keywords)?, ArgumentStyle::Fields(_)));
/// assert_eq!(serde_json::from_str::<ArgumentStyle>(r#""gemma""#).ok(), ArgumentStyle::named("gemma"));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum ArgumentStyle {
    /// A JSON object.
    #[default]
    Json,
    /// Fields, such as XML-like parameters or Python's keyword arguments.
    Fields(Arc<FieldDialect>),
}

impl<'de> Deserialize<'de> for ArgumentStyle {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let style = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(name) => {
                Self::named(&name).ok_or_else(|| Self::unknown(&name))
            }
            data => FieldDialect::deserialize(data)
                .map_err(|error| error.to_string())
                .and_then(|dialect| Ok(dialect.check().map(|()| Self::Fields(dialect.into()))?))
                .map_err(|reason| format!("in the style of the arguments: {reason}")),
        };
        style.map_err(de::Error::custom)
    }
}

impl ArgumentStyle {
    /// Returns the style `json`, `python` or `qwen3_coder`, or one that structural tags name.
    pub fn named(name: &str) -> Option<Self> {
        if name == "json" { Some(Self::Json) } else { NAMED.get(name).cloned().map(Self::Fields) }
    }

    /// Says that no style is called `name`.
    pub(crate) fn unknown(name: &str) -> String {
        let known = Vec::from_iter(NAMED.keys().map(String::as_str)).join("', '");
        format!("the style must be one of ('json', '{known}'), not {}", quoted(name))
    }

    /// The objects of `schema`, which was read from `source`, with the captures that a
    /// [`JsonWriter`] takes. Each keyword that `options` let it drop adds to `warnings`.
    pub(crate) fn blueprint(
        &self,
        source: &str,
        schema: &Constraint,
        options: &SchemaOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Blueprint> {
        self.spell(source, schema, options, None, warnings)
    }

    /// Like [`Self::blueprint`], for the content of a structural tag, which need not be an object.
    /// A bare string holds none of `ends`.
    pub(crate) fn content(
        &self,
        source: &str,
        schema: &Constraint,
        options: &SchemaOptions,
        ends: &[String],
        warnings: &mut Vec<String>,
    ) -> Result<Blueprint> {
        Ok(self.spell(source, schema, options, Some(ends), warnings)?.without_captures())
    }

    /// Like [`Self::spell_anew`], through a cache of the whole process.
    fn spell(
        &self,
        source: &str,
        schema: &Constraint,
        options: &SchemaOptions,
        ends: Option<&[String]>,
        warnings: &mut Vec<String>,
    ) -> Result<Blueprint> {
        type Key = (u64, ArgumentStyle, SchemaOptions, Option<Vec<String>>);
        static SPELLED: Priced<Key, (Blueprint, Vec<String>)> = Priced::new(CACHE_BYTES);
        let (Self::Fields(_), Kind::Json(language)) = (self, &schema.kind) else {
            return Ok(schema.blueprint());
        };
        let key = (language.id(), self.clone(), options.clone(), ends.map(Vec::from));
        let (whole, own) = cached(&SPELLED, key, || {
            let (before, mut own) = (meter::spent(), Vec::new());
            let whole = self.spell_anew(source, schema, options, ends, &mut own)?;
            // An operation keeps at most 4 bytes.
            Ok((
                (whole, own),
                4 * (meter::spent() - before) as usize + options.memory() + language.memory(),
            ))
        })?;
        warnings.extend(own);
        Ok(whole)
    }

    fn spell_anew(
        &self,
        source: &str,
        schema: &Constraint,
        options: &SchemaOptions,
        ends: Option<&[String]>,
        warnings: &mut Vec<String>,
    ) -> Result<Blueprint> {
        let (Self::Fields(dialect), Kind::Json(language)) = (self, &schema.kind) else {
            return Ok(schema.blueprint());
        };
        let source = schema.unwrapped_schema().unwrap_or(source);
        let language = match options.property_order {
            PropertyOrder::Any if !dialect.ordered => language.clone(),
            _ => {
                meter::charge(source.len() / 4)?;
                options.language(JsonText::read(source)?, true)?.into()
            }
        };
        let (mut solver, root) = language.solver()?;
        let limited = solver.at_depth(root, ValueKind::Object, 0)?;
        let if_stated = options.extra_properties == ExtraProperties::IfStated;
        let records = solver.records(limited, if_stated)?;
        if records.is_empty() && (ends.is_none() || !solver.inhabited(root)?) {
            let cause = if solver.inhabited(root)? { "".into() } else { language.empty_at()? };
            let reason = "arguments need a schema that allows an object";
            return Err(Error::refusal(reason).under(&cause));
        }
        let mut speller = Speller::new(dialect, options, solver);
        let whole = match ends.filter(|_| records.is_empty()) {
            None => speller.arguments(root, records)?,
            Some(_) if !dialect.start.is_empty() => speller.alone(root)?,
            Some(ends) => {
                let texts = dialect.forms.iter().filter(|form| form.notation == Notation::Text);
                let stops = texts.map(|form| form.after.trim()).chain(ends.iter().map(|it| &**it));
                let strings = speller.solver.bare_strings(root)?;
                let kinds = ValueKind::ALL.into_iter().filter(|&kind| kind != ValueKind::String);
                let others = speller.solver.part(root, Kinds::from_iter(kinds))?;
                let others = Blueprint::json(JsonLanguage::new(others, options.writing()));
                let guests = speller.guests(root)?;
                let texts = [strings::without(&strings, &Vec::from_iter(stops))?, others];
                union(texts.into_iter().chain(guests))?
            }
        };
        for (keyword, term) in std::mem::take(&mut speller.unenforced) {
            let holder = language.pointer(speller.solver.unstated(term)).unwrap_or_default();
            let pointer = place_of(keyword, &holder, source).unwrap_or(holder);
            let reason = format!("`{keyword}` cannot be enforced in this style of arguments");
            if options.unsupported == Unsupported::Raise {
                return Err(Error::refusal(reason).under(&pointer));
            }
            warnings.push(format!("{reason}, at {}", quoted(&pointer)));
        }
        Ok(whole)
    }

    /// Arguments whose one member is `key`, and holds a string of `text`. If the style needs that
    /// as a JSON string with its quotes, `in_json` gives it.
    pub(crate) fn one_string(
        &self,
        key: &str,
        text: &Blueprint,
        in_json: impl FnOnce() -> Result<Blueprint>,
    ) -> Result<Blueprint> {
        let whitespace = Whitespace::Flexible;
        let Self::Fields(dialect) = self else {
            let layout = Layout { dialect: python_dialect(), whitespace };
            let key = [literal(&json_string(key)), layout.gap(""), literal(":"), layout.gap("")];
            let member = sequence(key.into_iter().chain([in_json()?.without_captures()]))?;
            return layout.enclosed("{", member, "}");
        };
        let (layout, spelled) =
            (Layout { dialect, whitespace }, escaped(key, &dialect.key_escapes));
        let forms = dialect.forms.iter().enumerate();
        let mut forms = forms.filter(|(_, form)| {
            dialect.kinds(form).contains(ValueKind::String) && form.escapes.is_empty()
        });
        let Some((index, form)) = forms.next() else {
            return Err(Error::refusal("this style of arguments cannot write free text"));
        };
        let value = if form.notation == Notation::Text {
            strings::bare_text(layout, index, Some(&spelled), text)?
        } else {
            let frame = layout.frame(form, Some(&spelled))?;
            layout.framed(frame, in_json()?.without_captures().capture(JSON), true)?
        };
        let (opening, value) =
            (layout.opening(&dialect.before_key)?, value.capture(&member_capture(key)));
        let field = sequence([opening, named_key(dialect, &spelled), value])?;
        Ok(layout.enclosed(&dialect.start, field, &dialect.end)?.capture(OBJECT))
    }
}

/// The dialect within a Python literal.
fn python_dialect() -> &'static FieldDialect {
    &NAMED["python"]
}

/// The pointer of the `keyword` nearest to the subschema at `holder`, or else of the first one.
fn place_of(keyword: &str, holder: &str, source: &str) -> Option<String> {
    let text = JsonText::read(source).ok()?;
    let (mut pending, mut found) = (std::collections::VecDeque::from([text.root()]), Vec::new());
    while let Some(value) = pending.pop_front() {
        let own = value.get(keyword).filter(|it| !it.is_object() && it.as_bool() != Some(false));
        found.extend(own.map(|it| it.pointer()));
        pending.extend(value.children());
    }
    let is_within = |it: &&String| it.strip_prefix(holder).is_some_and(|it| it.starts_with('/'));
    found.iter().find(is_within).or(found.first()).cloned()
}
