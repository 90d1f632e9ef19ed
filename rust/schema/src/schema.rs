//! The way in: JSON text to a [`Schema`].

use std::sync::Arc;

use tokensieve_automata::ecma_pattern;

use crate::document::{Document, JsonText, NodeId};
use crate::error::{ErrorKind, SchemaError, clip};
use crate::keyword::standard_path;
use crate::lower::{Lowered, lower};
use crate::resolve;
use crate::term::{Node, Term, Terms};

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
        Self::of(JsonText::read(text)?, options)
    }

    /// Like [`Self::read`], for a text that has been parsed.
    pub fn of(text: JsonText, options: &ReadOptions) -> Result<Self, SchemaError> {
        let mut document = with_resources(text, &options.resources)?;
        let Lowered { mut terms, mut root, warnings, origins } = match lower(&document, options) {
            // Few schemas refer to a meta-schema, so these are loaded only once one is missed.
            Err(SchemaError { kind: ErrorKind::UnknownResource(uri), .. })
                if standard_path(&uri).is_some() =>
            {
                resolve::add_meta_schemas(&mut document)?;
                lower(&document, options)?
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
        let (document, origins) = (document.into(), origins.into());
        Ok(Self { terms, root, stated_root, warnings, document, origins })
    }

    /// A schema that was not read from a text, so that no term has a pointer.
    pub(crate) fn of_terms(terms: Terms, root: Term, stated_root: Term) -> Self {
        let (warnings, document, origins) = Default::default();
        Self { terms, root, stated_root, warnings, document, origins }
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        self.document.memory() + 64 * self.terms.size()
    }

    /// The JSON Pointer of the first subschema that became this term, if any did.
    pub fn pointer(&self, term: Term) -> Option<String> {
        let origins = self.origins.iter().filter(|&&(lowered, _)| lowered == term);
        origins.map(|&(_, node)| node).min().map(|node| self.document.pointer(node))
    }
}

fn with_resources(text: JsonText, resources: &[(String, String)]) -> Result<Document, SchemaError> {
    let others: usize = resources.iter().map(|(uri, text)| uri.len() + text.len()).sum();
    tokensieve_limits::SOURCE_BYTES.check(text.bytes + others)?;
    let mut document = text.document;
    for (uri, text) in resources {
        document.add(resolve::split(uri).0, text)?;
    }
    Ok(document)
}
