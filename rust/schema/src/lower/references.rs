//! `$ref` and its dynamic relatives, and the work list of their targets.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokensieve_limits::meter;

use super::{ENTRY_WORK, Lowering, Result, Subschema, SubschemaKey};
use crate::document::{Document, Json, NodeId};
use crate::error::ErrorKind;
use crate::graph;
use crate::keyword::Keyword;
use crate::resolve::{RECURSIVE_ANCHOR, Resolver, ResourceId, split};
use crate::term::Term;

/// The part of a dynamic scope that matters: the outermost anchor of each name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ScopeId(u32);

impl ScopeId {
    pub(super) const EMPTY: Self = Self(0);
}

pub(super) struct References<'a> {
    resolver: Option<Resolver<'a>>,
    /// Every target so far, with the term that stands for it.
    targets: IndexMap<SubschemaKey, (Subschema, Term), FxBuildHasher>,
    /// The names that some dynamic reference mentions.
    dynamic_names: IndexSet<&'a str>,
    /// For each scope, the anchor of each of those names.
    scopes: IndexSet<Vec<Option<NodeId>>, FxBuildHasher>,
    entered: FxHashMap<(ScopeId, ResourceId), ScopeId>,
    /// The scope in which each subschema was first met.
    first_scope: FxHashMap<NodeId, ScopeId>,
}

impl<'a> References<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        let name = |node| match document.json(node) {
            Json::String(reference) => Some(split(reference).1),
            _ => None,
        };
        let is_dynamic = |&node: &NodeId| {
            document.has_key(node, "$dynamicRef") || document.has_key(node, "$recursiveRef")
        };
        let dynamic_names: IndexSet<_> =
            document.nodes().filter(is_dynamic).filter_map(name).collect();
        let mut scopes = IndexSet::default();
        if !dynamic_names.is_empty() {
            scopes.insert(vec![None; dynamic_names.len()]);
        }
        Self {
            resolver: None,
            targets: IndexMap::default(),
            dynamic_names,
            scopes,
            entered: FxHashMap::default(),
            first_scope: FxHashMap::default(),
        }
    }
}

impl<'a> Lowering<'a> {
    fn resolver(&mut self) -> Result<&Resolver<'a>> {
        Ok(match &mut self.references.resolver {
            Some(resolver) => resolver,
            empty => empty.insert(Resolver::new(self.document)?),
        })
    }

    /// The subschema that a reference keyword of `schema` leads to.
    pub(super) fn target(
        &mut self,
        schema: Subschema,
        keyword: Keyword,
        value: NodeId,
    ) -> Result<Subschema> {
        let mut node = self.resolver()?.resolve(value)?;
        let name = split(self.document.string(value)?).1;
        let is_dynamic = match keyword {
            Keyword::DynamicRef => self.document.get_str(node, "$dynamicAnchor") == Some(name),
            Keyword::RecursiveRef => {
                name == RECURSIVE_ANCHOR && self.document.is_set(node, "$recursiveAnchor")
            }
            _ => false,
        };
        if is_dynamic && let Some(slot) = self.references.dynamic_names.get_index_of(name) {
            node = self.references.scopes[schema.scope.0 as usize][slot].unwrap_or(node);
        }
        Ok(Subschema { node, draft: self.resolver()?.draft(node), scope: schema.scope })
    }

    /// The dynamic scope once the resource around `schema` has joined it.
    pub(super) fn scope_within(&mut self, schema: Subschema) -> Result<ScopeId> {
        if self.references.dynamic_names.is_empty() {
            return Ok(schema.scope);
        }
        let resource = self.resolver()?.resource(schema.node);
        let scope = match self.references.entered.get(&(schema.scope, resource)) {
            Some(&scope) => scope,
            None => self.join_scope(schema, resource)?,
        };
        // Reading a subschema again, in another scope, is what can grow exponentially.
        if *self.references.first_scope.entry(schema.node).or_insert(scope) != scope {
            let again = !self.lowered.contains_key(&(schema.node, scope));
            let entries = if again { self.document.breadth(schema.node) } else { 1 };
            meter::charge(ENTRY_WORK * entries)?;
        }
        Ok(scope)
    }

    fn join_scope(&mut self, schema: Subschema, resource: ResourceId) -> Result<ScopeId> {
        let offered = self.resolver()?.dynamic_anchors(resource).to_vec();
        meter::charge(ENTRY_WORK * (self.references.dynamic_names.len() + offered.len()))?;
        let References { dynamic_names, scopes, entered, .. } = &mut self.references;
        let mut anchors = scopes[schema.scope.0 as usize].clone();
        for (name, node) in offered {
            if let Some(slot) = dynamic_names.get_index_of(name) {
                anchors[slot].get_or_insert(node);
            }
        }
        let scope = ScopeId(scopes.insert_full(anchors).0 as u32);
        entered.insert((schema.scope, resource), scope);
        Ok(scope)
    }

    /// A term for a subschema that, unless it is lowered already, is lowered later.
    pub(super) fn deferred(&mut self, schema: Subschema) -> Result<Term> {
        let schema = self.enter(schema)?;
        if let Some(&(_, reference)) = self.references.targets.get(&schema.key()) {
            return Ok(reference);
        }
        if let Some(&term) = self.lowered.get(&schema.key()) {
            return Ok(term);
        }
        let reference = self.terms.declare();
        self.references.targets.insert(schema.key(), (schema, reference));
        Ok(reference)
    }

    /// Works through the targets, and those that they add.
    pub(super) fn define_references(&mut self) -> Result<()> {
        let mut next = 0;
        while let Some((_, &(schema, reference))) = self.references.targets.get_index(next) {
            let meaning = self.subschema(schema)?;
            self.terms.define(reference, meaning);
            next += 1;
        }
        if next == 0 {
            return Ok(());
        }
        let targets = || self.references.targets.values();
        let looping =
            graph::unguarded_cycle(&self.terms, targets().map(|&(_, reference)| reference));
        match targets().find(|&&(_, reference)| Some(reference) == looping) {
            Some((schema, _)) => Err(self.document.error(schema.node, ErrorKind::Cycle)),
            None => Ok(()),
        }
    }
}
