//! `$ref` and its dynamic relatives, and the work list of their targets.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokensieve_limits::meter;

use super::{ENTRY_WORK, Lowering, Place, PlaceKey, Result};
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
    targets: IndexMap<PlaceKey, (Place, Term), FxBuildHasher>,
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

    /// The subschema that a reference keyword of `place` leads to.
    pub(super) fn target(
        &mut self,
        place: Place,
        keyword: Keyword,
        value: NodeId,
    ) -> Result<Place> {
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
            node = self.references.scopes[place.scope.0 as usize][slot].unwrap_or(node);
        }
        Ok(Place { node, draft: self.resolver()?.draft(node), scope: place.scope })
    }

    /// The dynamic scope once the resource around `place` has joined it.
    pub(super) fn scope_within(&mut self, place: Place) -> Result<ScopeId> {
        if self.references.dynamic_names.is_empty() {
            return Ok(place.scope);
        }
        let resource = self.resolver()?.resource(place.node);
        let scope = match self.references.entered.get(&(place.scope, resource)) {
            Some(&scope) => scope,
            None => self.join_scope(place, resource)?,
        };
        // Reading a subschema again, in another scope, is what can grow exponentially.
        if *self.references.first_scope.entry(place.node).or_insert(scope) != scope {
            let again = !self.lowered.contains_key(&(place.node, scope));
            meter::spend(ENTRY_WORK * (if again { self.document.breadth(place.node) } else { 1 }));
        }
        Ok(scope)
    }

    fn join_scope(&mut self, place: Place, resource: ResourceId) -> Result<ScopeId> {
        let offered = self.resolver()?.dynamic_anchors(resource).to_vec();
        meter::spend(ENTRY_WORK * (self.references.dynamic_names.len() + offered.len()));
        let References { dynamic_names, scopes, entered, .. } = &mut self.references;
        let mut anchors = scopes[place.scope.0 as usize].clone();
        for (name, node) in offered {
            if let Some(slot) = dynamic_names.get_index_of(name) {
                anchors[slot].get_or_insert(node);
            }
        }
        let scope = ScopeId(scopes.insert_full(anchors).0 as u32);
        entered.insert((place.scope, resource), scope);
        Ok(scope)
    }

    /// A term for a subschema that, unless it is lowered already, is lowered later.
    pub(super) fn deferred(&mut self, place: Place) -> Result<Term> {
        let place = self.enter(place)?;
        if let Some(&(_, reference)) = self.references.targets.get(&place.key()) {
            return Ok(reference);
        }
        if let Some(&term) = self.lowered.get(&place.key()) {
            return Ok(term);
        }
        let reference = self.terms.declare();
        self.references.targets.insert(place.key(), (place, reference));
        Ok(reference)
    }

    /// Works through the targets, and those that they add.
    pub(super) fn define_references(&mut self) -> Result<()> {
        let mut next = 0;
        while let Some((_, &(place, reference))) = self.references.targets.get_index(next) {
            let meaning = self.subschema(place)?;
            self.terms.define(reference, meaning);
            next += 1;
        }
        if next == 0 {
            return Ok(());
        }
        let targets = || self.references.targets.values();
        let looping = graph::idle_cycle(&self.terms, targets().map(|&(_, reference)| reference));
        match targets().find(|&&(_, reference)| Some(reference) == looping) {
            Some((place, _)) => Err(self.document.error(place.node, ErrorKind::Cycle)),
            None => Ok(()),
        }
    }
}
