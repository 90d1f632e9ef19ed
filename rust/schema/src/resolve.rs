//! Finds what a reference points at, among the texts of a document. Nothing is ever fetched.
//!
//! The tables come from one pass over the document, which a schema without references is spared.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use referencing::{Uri, meta, uri};
use tokensieve_limits::meter;

use crate::document::{Document, Json, NodeId};
use crate::error::{ErrorKind, SchemaError, clip};
use crate::keyword::{Draft, Holds, Keyword};

/// The name under which `$recursiveAnchor` counts as a dynamic anchor.
pub(crate) const RECURSIVE_ANCHOR: &str = "";

/// What authors write in URIs, although it should be escaped.
const UNESCAPED: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'{').add(b'}');

/// A whole text, or a subschema with a base URI of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ResourceId(u32);

struct Resource<'a> {
    top: NodeId,
    uri: Uri<String>,
    dynamic_anchors: Vec<(&'a str, NodeId)>,
}

/// What the keywords above a value make of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Schema,
    /// An array or object of subschemas.
    Group,
    /// Below an unknown keyword: possibly a schema, but never the start of a resource.
    Unknown,
    Data,
}

#[derive(Clone, Copy)]
struct Setting {
    role: Role,
    draft: Draft,
    resource: ResourceId,
}

/// Names, of which those that the draft defines win over those spelt as in another draft.
struct Names<K>(HashMap<K, (NodeId, bool)>);

impl<K: std::hash::Hash + Eq> Names<K> {
    fn insert(&mut self, name: K, node: NodeId, proper: bool) {
        let holder = self.0.entry(name).or_insert((node, proper));
        if proper && !holder.1 {
            *holder = (node, proper);
        }
    }
}

pub(crate) struct Resolver<'a> {
    document: &'a Document,
    settings: Vec<Setting>,
    resources: Vec<Resource<'a>>,
    uris: Names<String>,
    anchors: Names<(ResourceId, &'a str)>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(document: &'a Document) -> Result<Self, SchemaError> {
        let mut resolver = Self {
            document,
            settings: Vec::with_capacity(document.nodes().len()),
            resources: Vec::new(),
            uris: Names(HashMap::new()),
            anchors: Names(HashMap::new()),
        };
        for node in document.nodes() {
            let mut setting = match document.parent(node) {
                Some(parent) => resolver.inherit(parent, node),
                None => resolver.start_text(node)?,
            };
            if matches!(setting.role, Role::Schema | Role::Unknown)
                && matches!(document.json(node), Json::Object(_))
            {
                resolver.identify(node, &mut setting);
                meter::charge(0)?;
            }
            resolver.settings.push(setting);
        }
        Ok(resolver)
    }

    pub(crate) fn draft(&self, node: NodeId) -> Draft {
        self.settings[node.index()].draft
    }

    pub(crate) fn resource(&self, node: NodeId) -> ResourceId {
        self.settings[node.index()].resource
    }

    pub(crate) fn dynamic_anchors(&self, resource: ResourceId) -> &[(&'a str, NodeId)] {
        &self.resources[resource.0 as usize].dynamic_anchors
    }

    /// The target of the reference that is the string at `node`.
    pub(crate) fn resolve(&self, node: NodeId) -> Result<NodeId, SchemaError> {
        let document = self.document;
        let reference = document.string(node)?;
        let (address, fragment) = split(reference);
        let base = &self.resources[self.resource(node).0 as usize];
        let top = if address.is_empty() {
            base.top
        } else {
            let uri = join(&base.uri, address);
            let found = uri.as_ref().and_then(|uri| self.uris.0.get(uri.as_str()));
            let unknown = || {
                let absolute = uri.as_ref().filter(|uri| uri.scheme().as_str() != "json-schema");
                ErrorKind::UnknownResource(clip(absolute.map_or(address, Uri::as_str)))
            };
            found.ok_or_else(|| document.error(node, unknown()))?.0
        };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            document.follow(top, &fragment)
        } else {
            self.anchors.0.get(&(self.resource(top), &*fragment)).map(|&(target, _)| target)
        };
        target.ok_or_else(|| document.error(node, ErrorKind::Dangling(clip(reference))))
    }

    fn start_text(&mut self, top: NodeId) -> Result<Setting, SchemaError> {
        let address = self.document.key(top);
        let uri = uri::from_str(&utf8_percent_encode(address, UNESCAPED).to_string());
        let uri = uri.map_err(|_| {
            let found = format!("\"{}\"", clip(address));
            self.document.error(top, ErrorKind::Malformed { expected: "a URI", found })
        })?;
        let draft = self.settings.first().map_or(Draft::Unstated, |root| root.draft);
        Ok(Setting { role: Role::Schema, draft, resource: self.add_resource(top, uri) })
    }

    fn add_resource(&mut self, top: NodeId, uri: Uri<String>) -> ResourceId {
        self.uris.insert(uri.as_str().to_owned(), top, true);
        self.resources.push(Resource { top, uri, dynamic_anchors: Vec::new() });
        ResourceId(self.resources.len() as u32 - 1)
    }

    fn inherit(&self, parent: NodeId, node: NodeId) -> Setting {
        let above = self.settings[parent.index()];
        let role = match (above.role, self.document.json(node)) {
            (Role::Group, Json::Object(_)) => Role::Schema,
            (Role::Unknown, Json::Object(_) | Json::Array(_)) => Role::Unknown,
            (Role::Schema, json @ (Json::Object(_) | Json::Array(_))) => {
                let key = self.document.key(node);
                let keyword = Keyword::named(key).filter(|&keyword| above.draft.has(keyword));
                match (keyword.map(Keyword::holds), json) {
                    (Some(Holds::Schemas), Json::Object(_)) => Role::Schema,
                    (Some(Holds::Schemas | Holds::NamedSchemas), _) => Role::Group,
                    (None, _) if !matches!(key, "default" | "examples") => Role::Unknown,
                    _ => Role::Data,
                }
            }
            _ => Role::Data,
        };
        Setting { role, ..above }
    }

    /// Records the names of one subschema, and updates the setting for what lies below it.
    fn identify(&mut self, node: NodeId, setting: &mut Setting) {
        let document = self.document;
        if let Some(uri) = document.get_str(node, "$schema") {
            setting.draft = dialect(document, uri).unwrap_or(Draft::Unstated);
        }
        let (draft, proper) = (setting.draft, setting.role == Role::Schema);
        for key in ["$id", "id"] {
            if let Some(id) = document.get_str(node, key) {
                let hidden = draft.ref_stands_alone() && document.get(node, "$ref").is_some();
                let proper = proper && !hidden && (key == "id") == (draft == Draft::V4);
                self.add_id(node, id, proper, &mut setting.resource);
            }
        }
        if let Some(name) = document.get_str(node, "$anchor") {
            self.anchors.insert((setting.resource, name), node, proper && draft >= Draft::V2019);
        }
        let resource = &mut self.resources[setting.resource.0 as usize];
        if let Some(name) = document.get_str(node, "$dynamicAnchor") {
            let proper = proper && draft.has(Keyword::DynamicRef);
            self.anchors.insert((setting.resource, name), node, proper);
            resource.dynamic_anchors.extend(proper.then_some((name, node)));
        }
        if resource.top == node
            && draft.has(Keyword::RecursiveRef)
            && document.is_set(node, "$recursiveAnchor")
        {
            resource.dynamic_anchors.push((RECURSIVE_ANCHOR, node));
        }
    }

    fn add_id(&mut self, node: NodeId, id: &'a str, proper: bool, resource: &mut ResourceId) {
        let (address, fragment) = split(id);
        let base = &self.resources[resource.0 as usize].uri;
        let uri = if address.is_empty() { None } else { join(base, address) };
        match uri.filter(|uri| uri != base) {
            Some(uri) if proper => *resource = self.add_resource(node, uri),
            Some(uri) => self.uris.insert(uri.into_string(), node, false),
            None => {}
        }
        if !fragment.is_empty() && !fragment.starts_with('/') {
            self.anchors.insert((*resource, fragment), node, proper);
        }
    }
}

/// A reference's address and fragment, either of which may be empty.
pub(crate) fn split(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

fn join(base: &Uri<String>, address: &str) -> Option<Uri<String>> {
    // Relative identifiers repeat their base, so that their total can be quadratic.
    meter::spend(base.as_str().len() + address.len());
    let address: std::borrow::Cow<str> = utf8_percent_encode(address, UNESCAPED).into();
    uri::resolve_against(&base.borrow(), &address).ok()
}

/// The draft that a `$schema` names, or on which a meta-schema among the resources builds.
pub(crate) fn dialect(document: &Document, uri: &str) -> Option<Draft> {
    Draft::named(uri).or_else(|| {
        let meta_schema = document.text(split(uri).0)?;
        Draft::named(document.get_str(meta_schema, "$schema")?)
    })
}

/// Adds the standard meta-schemas, under both schemes by which authors refer to them.
pub(crate) fn add_meta_schemas(document: &mut Document) -> Result<(), SchemaError> {
    let schemas = [
        &meta::DRAFT4,
        &meta::DRAFT6,
        &meta::DRAFT7,
        &meta::DRAFT201909,
        &meta::DRAFT201909_APPLICATOR,
        &meta::DRAFT201909_CONTENT,
        &meta::DRAFT201909_CORE,
        &meta::DRAFT201909_FORMAT,
        &meta::DRAFT201909_META_DATA,
        &meta::DRAFT201909_VALIDATION,
        &meta::DRAFT202012,
        &meta::DRAFT202012_APPLICATOR,
        &meta::DRAFT202012_CONTENT,
        &meta::DRAFT202012_CORE,
        &meta::DRAFT202012_FORMAT_ANNOTATION,
        &meta::DRAFT202012_FORMAT_ASSERTION,
        &meta::DRAFT202012_META_DATA,
        &meta::DRAFT202012_UNEVALUATED,
        &meta::DRAFT202012_VALIDATION,
    ];
    for schema in schemas {
        let id = schema["$id"].as_str().or(schema["id"].as_str()).unwrap_or_default();
        // The identifier inside the text supplies one scheme.
        let alias = match id.strip_prefix("https") {
            Some(rest) => format!("http{rest}"),
            None => id.replacen("http", "https", 1),
        };
        document.add(split(&alias).0, &schema.to_string())?;
    }
    Ok(())
}
