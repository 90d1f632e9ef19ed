//! Constraints as the formats of a schema's strings.
//!
//! A choice becomes a list of words, and a regular constraint an automaton, as `enum` and `pattern`
//! do. Any other, and one whose automaton would be large, runs as a guest of the JSON machine.

mod guests;
mod inline;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub(crate) use guests::Inside;
use tokensieve_automata::Expression;
use tokensieve_grammar::Blueprint;
use tokensieve_json::{Inner, JsonLanguage};
use tokensieve_limits::meter;
use tokensieve_schema::{Content, ErrorKind, Formats, JsonText, JsonValue, ReadOptions};
use tokensieve_schema::{Schema, SchemaError, Strings};

use super::Kind;
use crate::error::quoted;
use crate::{Constraint, Error, Location, SchemaOptions};

/// A regular constraint whose whole automaton takes more work than this runs as a guest.
const AUTOMATON_WORK: usize = 2_000_000;
/// Each level of strings doubles the backslashes.
const MOST_LEVELS: usize = 8;

impl SchemaOptions {
    /// Returns the texts of the schema in `text`, with its formats.
    pub(crate) fn language(
        &self,
        text: JsonText,
        own_properties_first: bool,
    ) -> Result<JsonLanguage, Error> {
        let reading = ReadOptions { own_properties_first, ..self.reading() };
        let formats = Resolver { options: self, named: RefCell::default() };
        let schema = Schema::with_formats(text, &reading, &formats)?;
        Ok(JsonLanguage::checked(schema, self.writing(), reading.drop_unsupported)?)
    }
}

struct Resolver<'a> {
    options: &'a SchemaOptions,
    /// By their places among the options' formats.
    named: RefCell<HashMap<usize, Arc<Content>>>,
}

impl Formats for Resolver<'_> {
    fn named(&self, value: JsonValue) -> Result<Option<Arc<Content>>, SchemaError> {
        let formats = &self.options.formats;
        meter::spend(formats.len());
        let Some(at) = formats.iter().position(|it| Some(&*it.0) == value.as_str()) else {
            return Ok(None);
        };
        if let Some(known) = self.named.borrow().get(&at) {
            return Ok(Some(known.clone()));
        }
        let (name, constraint) = &formats[at];
        let label = format!("the format {}", quoted(name));
        let content = content(name, constraint);
        let content = content.map_err(|error| refusal(error.in_part(&label, &value.pointer())))?;
        Ok(Some(self.named.borrow_mut().entry(at).or_insert(content).clone()))
    }

    fn inline(&self, source: JsonValue) -> Result<Arc<Content>, SchemaError> {
        let at_source = |error: Error| error.under(&source.pointer());
        let read = || inline::read(source, self.options);
        let (name, constraint) =
            nested(read).map_err(at_source).and_then(|read| read).map_err(refusal)?;
        content(name, &constraint).map_err(at_source).map_err(refusal)
    }
}

fn content(name: &str, constraint: &Constraint) -> Result<Arc<Content>, Error> {
    let strings = match &constraint.kind {
        Kind::Regular(language) => match language.options() {
            Some(options) => {
                meter::charge(options.iter().map(|option| 8 + option.len() / 4).sum())?;
                Strings::Listed(options.iter().map(|option| option.to_string()).collect())
            }
            None => match language.passages() {
                Some(pattern) => Strings::Regular(pattern.clone(), language.expression()),
                None => regular(language.expression())?,
            },
        },
        Kind::Json(_) | Kind::Sql(_) => Strings::Opaque,
        Kind::Grammar(language, _) => {
            language.blueprint().check_is_text()?;
            let joined = Blueprint::intersection(std::slice::from_ref(language.blueprint())).ok();
            match joined.as_ref().and_then(Blueprint::as_regular) {
                Some(expression) => regular(expression.clone())?,
                None => Strings::Opaque,
            }
        }
    };
    let (inner, warnings): (Box<dyn Inner>, _) =
        (Box::new(Inside::new(constraint.clone())), constraint.warnings());
    Ok(Arc::new(Content { name: name.into(), strings, constraint: Box::new(inner), warnings }))
}

fn regular(expression: Expression) -> Result<Strings, Error> {
    let pattern = meter::rationed(AUTOMATON_WORK, || expression.pattern());
    meter::charge(0)?;
    Ok(pattern.map_or(Strings::Opaque, |pattern| Strings::Regular(pattern, expression)))
}

/// A fault at a JSON Pointer, as the reader of schemas takes it.
fn refusal(error: Error) -> SchemaError {
    let (reason, pointer, is_limit) = match error {
        Error::Constraint { reason, location: Some(Location::Pointer(pointer)), is_limit } => {
            (reason, pointer, is_limit)
        }
        other => (other.to_string(), String::new(), false),
    };
    SchemaError { pointer, kind: ErrorKind::Format { reason, is_limit } }
}

/// Runs `work` for a format that may lie within the string of another.
fn nested<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            LEVEL.set(self.0);
        }
    }
    thread_local!(static LEVEL: Cell<usize> = const { Cell::new(0) });

    let outer = Restore(LEVEL.replace(LEVEL.get() + 1));
    if outer.0 >= MOST_LEVELS {
        let reason = format!("formats may lie within each other's strings {MOST_LEVELS} deep");
        return Err(Error::refusal(reason).into_limit());
    }
    Ok(work())
}

/// Only a constraint's clones are equal to it.
impl PartialEq for Constraint {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Constraint {}

impl Hash for Constraint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
