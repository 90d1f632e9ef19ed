//! The way in: JSON text to a [`Schema`].

use std::sync::Arc;

use tokensieve_automata::ecma_pattern;

use crate::document::{Document, JsonText, NodeId};
use crate::error::{ErrorKind, SchemaError, clip};
use crate::format::{Format, Formats, Strings};
use crate::keyword::standard_path;
use crate::lower::{Lowered, lower};
use crate::resolve;
use crate::term::{Node, Term, Terms};
use crate::warnings::dropped;

/// How to read a schema.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Leave out a keyword that is malformed or cannot be enforced, with a warning.
    pub drop_unsupported: bool,
    /// Close each object that lists `properties` and says nothing of other keys.
    pub if_stated: bool,
    /// Read OpenAPI's `"nullable": true` as admitting null.
    pub nullable: bool,
    /// Declare a schema's own properties first, then those of `allOf`, `$ref`, `anyOf` and `oneOf`,
    /// rather than in the order of the keywords.
    pub own_properties_first: bool,
    /// A pattern that every string and every key must match, at any depth.
    pub every_string: Option<String>,
    /// The documents that references may lead to, each as its URI and its JSON text.
    pub resources: Vec<(String, String)>,
}

/// A JSON Schema as one formula.
#[derive(Clone, Debug)]
pub struct Schema {
    pub terms: Terms,
    /// Holds of exactly the valid values.
    pub root: Term,
    /// The root, with the [`Node::Stated`] that [`ReadOptions::if_stated`] asks for.
    pub stated_root: Term,
    pub warnings: Vec<String>,
    document: Arc<Document>,
    origins: Arc<Vec<(Term, NodeId)>>,
}

impl Schema {
    /// Reads the part of a schema that its root can reach.
    ///
    /// ```
    /// use tokensieve_schema::{ReadOptions, Schema};
    ///
    /// let error = Schema::read(r#"{"items": {"minLength": -1}}"#, &ReadOptions::default());
    /// assert_eq!(error.unwrap_err().pointer, "/items/minLength");
    /// ```
    pub fn read(text: &str, options: &ReadOptions) -> Result<Self, SchemaError> {
        Self::with_formats(JsonText::read(text)?, options, &())
    }

    /// Like [`Self::read`], for a text that has been parsed, and that may use the caller's `formats`.
    pub fn with_formats(
        text: JsonText,
        options: &ReadOptions,
        formats: &dyn Formats,
    ) -> Result<Self, SchemaError> {
        let mut text = with_resources(text, &options.resources)?;
        let Lowered { mut terms, mut root, warnings, origins } =
            match lower(&text, options, formats) {
                // Few schemas refer to a meta-schema, so these are loaded only once one is missed.
                Err(SchemaError { kind: ErrorKind::UnknownResource(uri), .. })
                    if standard_path(&uri).is_some() =>
                {
                    resolve::add_meta_schemas(&mut text.document)?;
                    lower(&text, options, formats)?
                }
                outcome => outcome?,
            };
        let mut stated_root = root;
        if options.if_stated {
            let stated = terms.add(Node::Stated(root));
            stated_root = terms.and(&[root, stated]);
        }
        if let Some(source) = &options.every_string {
            let pattern = ecma_pattern(source).map_err(|error| SchemaError {
                pointer: String::new(),
                kind: ErrorKind::Pattern { pattern: clip(source), error: error.into() },
            })?;
            let strings = terms.strings(pattern, source, false);
            let everywhere = terms.everywhere(strings);
            [root, stated_root] = [root, stated_root].map(|term| terms.and(&[term, everywhere]));
        }
        let (document, origins) = (text.document.into(), origins.into());
        Ok(Self { terms, root, stated_root, warnings, document, origins })
    }

    /// A schema that was not read from a text, so that no term has a pointer.
    pub(crate) fn of_terms(terms: Terms, root: Term, stated_root: Term) -> Self {
        let (warnings, document, origins) = Default::default();
        Self { terms, root, stated_root, warnings, document, origins }
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        let contents = self.terms.sources.iter().filter_map(|source| source.content.as_deref());
        let automata = contents.map(|content| match &content.strings {
            Strings::Regular(pattern, _) => pattern.dfa.memory(),
            _ => 0,
        });
        self.document.memory() + 64 * self.terms.size() + automata.sum::<usize>()
    }

    /// Fails because `format` cannot be enforced in the `place` where it stands, or if it `may_drop`
    /// that, does so with a warning.
    pub fn refuse(
        &mut self,
        format: &Format,
        place: &str,
        may_drop: bool,
    ) -> Result<(), SchemaError> {
        let name = clip(&format.content.name);
        let reason = format!(
            "the format `{name}` is a grammar, a schema or a very large pattern, and so cannot be \
             enforced {place}"
        );
        let kind = ErrorKind::Format { reason, is_limit: false };
        let error = SchemaError { pointer: format.pointer.clone(), kind };
        if !may_drop {
            return Err(error);
        }
        self.warnings.push(dropped("a format", &error));
        self.terms.define(format.reference, Term::TRUE);
        Ok(())
    }

    /// The JSON Pointer of the first subschema that became this term, if any did.
    pub fn pointer(&self, term: Term) -> Option<String> {
        let origins = self.origins.iter().filter(|&&(lowered, _)| lowered == term);
        origins.map(|&(_, node)| node).min().map(|node| self.document.pointer(node))
    }
}

/// The text with its resources, and with pointers that start from its own top.
fn with_resources(
    mut text: JsonText,
    resources: &[(String, String)],
) -> Result<JsonText, SchemaError> {
    let others: usize = resources.iter().map(|(uri, text)| uri.len() + text.len()).sum();
    tokensieve_limits::SOURCE_BYTES.check(text.bytes + others)?;
    for (uri, resource) in resources {
        text.document.add(resolve::split(uri).0, resource)?;
    }
    text.base.clear();
    Ok(text)
}
