//! Looks names up as SQLite does. Where its versions differ, a name is refused.

use rustc_hash::FxHashSet;

use crate::names::Name;
use crate::parse::Reader;
use crate::scope::{
    Clause, Core, Found, Join, MOST_COLUMNS, MOST_JOINED, Need, Output, Purpose, Reference,
    Relation, RelationId, Scope, ScopeId, Source, Uses,
};

/// A subquery in `FROM` could not meet many more.
const MOST_NEEDS: usize = 800;
/// Each column that a join merges adds a condition, and SQLite takes a depth of 1,000.
const MOST_MERGED: usize = 450;

/// A reference that is being looked up.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    pub reference: Reference,
    /// Whether it stands in this query itself, and not in a subquery.
    pub is_own: bool,
    /// Whether it is a string if it names nothing.
    pub is_optional: bool,
}

impl Reader {
    /// The scope once it has `lookup`, and what that names there, unless SQLite may refuse it.
    pub fn resolve(&mut self, id: ScopeId, lookup: Lookup) -> Option<(ScopeId, Found)> {
        let Lookup { reference, is_own, .. } = lookup;
        let scope = &self.scopes[id];
        let core = &scope.core;
        let wants_local = core.context.wants_local;
        let found = match core.clause {
            Clause::Blind => return None,
            Clause::Keys => return self.is_key(scope, reference).then_some((id, Found::Column)),
            Clause::Outputs => return Some((self.need(id, lookup)?, Found::Nothing)),
            _ => self.scopes.find(&core.sources, reference),
        };
        let alias = core.aliases.iter().copied();
        let alias = alias.chain(core.outputs.iter().filter_map(|output| match *output {
            Output::Value { alias, uses, .. } => Some((alias?, uses)),
            Output::Star(_) => None,
        }));
        let alias =
            alias.filter(|alias| Reference::bare(alias.0) == reference).map(|it| it.1).next();
        let is_in_from = core.clause == Clause::From;
        let is_sealed = wants_local
            || matches!(
                core.clause,
                Clause::Values | Clause::Group | Clause::Order | Clause::Returning
            );
        let mut id = match (found, alias) {
            (Found::Fault, _) | (Found::Unsure, Some(_)) => return None,
            (Found::Hidden, _) if !is_own => return None,
            (Found::Rowid, _) if is_in_from && reference.qualifier.is_none() => return None,
            (Found::Nothing, Some(uses))
                if is_own && !is_in_from && core.clause != Clause::Returning =>
            {
                return Some((self.use_alias(id, uses)?, Found::Column));
            }
            (Found::Nothing, Some(_)) => return None,
            (Found::Nothing | Found::Unsure, None) => {
                self.beyond(id, lookup, is_sealed || found == Found::Unsure)?
            }
            _ if is_own && wants_local => {
                self.scopes.edit(id, |scope| scope.core.context.wants_local = false)
            }
            _ => id,
        };
        let is_fixed = reference.qualifier.is_some() && found != Found::Nothing;
        if is_in_from && !is_fixed && !self.scopes[id].core.pins.contains(&reference) {
            id = self.scopes.edit(id, |scope| scope.core.pins.push(reference));
        }
        Some((id, found))
    }

    /// Returns whether a compound can be ordered by `reference`.
    fn is_key(&self, scope: &Scope, reference: Reference) -> bool {
        let result =
            scope.result.filter(|_| scope.has_result_keys && reference.qualifier.is_none());
        result.is_some_and(|result| self.scopes.column(result, reference.name).is_some())
            || scope.keys.contains(&reference)
    }

    /// Notes a reference in a select list.
    fn need(&mut self, id: ScopeId, lookup: Lookup) -> Option<ScopeId> {
        let Lookup { reference, is_own, is_optional } = lookup;
        let core = &self.scopes[id].core;
        let is_local = core.context.wants_local || reference.name == Name::STAR;
        let known = core.needs.iter().position(|need| need.reference == reference);
        let is_room = known.is_some() || core.needs.len() < MOST_NEEDS;
        if !is_room || !(is_optional || self.can_anticipate(id, reference.name)) {
            return None;
        }
        Some(self.scopes.edit(id, |Scope { core, .. }| {
            core.context.wants_local &= !is_own || is_optional;
            match known.map(|at| &mut core.needs[at]) {
                Some(need) => {
                    need.is_local |= is_local;
                    need.is_optional &= is_optional;
                }
                None => core.needs.push(Need { reference, is_local, is_optional }),
            }
        }))
    }

    /// Returns whether a select list may have a column `name`.
    fn can_anticipate(&self, id: ScopeId, name: Name) -> bool {
        let names = &self.scopes.names;
        let is_defined = |scope: &Scope| {
            let relations = scope.commons.iter().map(|common| common.1).chain(scope.result);
            let mut relations = relations.chain(scope.core.sources.iter().map(|it| it.relation));
            scope.listed.contains(&name)
                || relations.any(|it| self.scopes.column(it, name).is_some())
        };
        !names.is_truth(name)
            && self.catalog.aliases.as_ref().is_none_or(|aliases| {
                name == Name::STAR
                    || names[name].is_column
                    || self.catalog.rowids.contains(&name)
                    || aliases.binary_search(&name).is_ok()
                    || self.scopes.chain(id).any(is_defined)
            })
    }

    /// Notes the use of a result by its alias.
    fn use_alias(&mut self, id: ScopeId, uses: Uses) -> Option<ScopeId> {
        let scope = &self.scopes[id];
        let context = scope.core.context;
        // The result may hold only an outer query's columns.
        let is_unsure = context.wants_local && is_correlated(scope);
        (context.allowed.with(uses) == context.allowed && !is_unsure).then(|| match uses {
            Uses::NONE => id,
            _ => self.scopes.edit(id, |scope| scope.core.context.seen = context.seen.with(uses)),
        })
    }

    /// Looks in the queries around `id`, which may not help if it `is_sealed`.
    pub fn beyond(&mut self, id: ScopeId, lookup: Lookup, is_sealed: bool) -> Option<ScopeId> {
        let scope = &self.scopes[id];
        let Reference { qualifier, name } = lookup.reference;
        let Some(parent) = scope.parent.filter(|_| is_correlated(scope)) else {
            return lookup.is_optional.then_some(id);
        };
        // Whether the sources that are there hide an outer one's row id varies.
        if is_sealed || (qualifier.is_none() && self.catalog.rowids.contains(&name)) {
            return None;
        }
        let lookup = Lookup { is_own: false, ..lookup };
        let changed = match scope.purpose {
            Purpose::Derived => self.beyond(parent, lookup, false)?,
            _ => self.resolve(parent, lookup)?.0,
        };
        Some(if changed == parent {
            id
        } else {
            self.scopes.edit(id, |it| it.parent = Some(changed))
        })
    }

    /// The scope after `need` has been looked up in all of its sources.
    pub fn meet(&mut self, id: ScopeId, need: Need) -> Option<ScopeId> {
        let Need { reference, is_local, is_optional } = need;
        let lookup = Lookup { reference, is_own: true, is_optional };
        match self.scopes.find(&self.scopes[id].core.sources, reference) {
            Found::Fault => None,
            Found::Nothing => self.beyond(id, lookup, is_local),
            Found::Unsure => self.beyond(id, lookup, true),
            Found::Column | Found::Hidden | Found::Rowid => Some(id),
        }
    }

    /// The columns of the table `name`, and whether it is the one that this query defines.
    pub fn table(&mut self, id: ScopeId, name: Name) -> Option<(RelationId, bool)> {
        if let Some(entry) = self.catalog.tables.get(&name) {
            return Some((entry.relation, false));
        }
        let mut commons = self.scopes.chain(id).flat_map(|scope| &scope.commons);
        if let Some(common) = commons.find(|common| common.0 == name).map(|common| common.1) {
            return Some((common, false));
        }
        drop(commons);
        let (scope, core) = (&self.scopes[id], &self.scopes[id].core);
        let is_computed =
            |output: &Output| matches!(output, Output::Value { uses, .. } if *uses != Uses::NONE);
        let may_recurse = scope.purpose == Purpose::Common
            && self.scopes[scope.parent?].subject == Some(name)
            && core.follows_union
            && !core.is_recursive
            && !core.has_right_join
            && !core.outputs.iter().any(is_computed);
        may_recurse.then(|| self.common(id).map(|relation| (relation, true))).flatten()
    }

    /// The table that the query `id` defines in `WITH`.
    pub fn common(&mut self, id: ScopeId) -> Option<RelationId> {
        let scope = &self.scopes[id];
        let columns = match &self.scopes[scope.parent?].listed[..] {
            [] => self.scopes[scope.result?].columns.clone(),
            listed => listed.iter().copied().map(Some).collect(),
        };
        let joined = scope.most_joined;
        Some(self.scopes.relation(Relation { columns, joined, ..Relation::default() }))
    }

    /// Returns whether `name` may be given to a table in `WITH`. All of those see each other, so
    /// one that hid another table would change what has been read.
    pub fn is_new_table(&self, id: ScopeId, name: Name) -> bool {
        let has = |scope: &Scope| {
            scope.subject == Some(name) || scope.commons.iter().any(|common| common.0 == name)
        };
        !self.catalog.tables.contains_key(&name) && !self.scopes.chain(id).any(has)
    }

    /// `core` with `source` as its next one.
    pub fn attach(&self, core: &Core, source: Source) -> Option<Core> {
        let is_taken = source.name.is_some_and(|name| core.source(name).is_some());
        if is_taken || core.joined > MOST_JOINED || !self.scopes.keeps_pins(core, &source) {
            return None;
        }
        let (relation, mut after) = (source.relation, Core { joining: None, ..core.clone() });
        after.sources.push(source);
        if core.join == Join::Natural {
            if after.sources.iter().any(|source| self.scopes.has_unnamed(source.relation)) {
                return None;
            }
            for &name in self.scopes[relation].columns.iter().flatten() {
                let found = self.scopes.find(&core.sources, Reference::bare(name));
                if !matches!(found, Found::Nothing | Found::Rowid) {
                    self.merge(&mut after, name)?;
                }
            }
        }
        Some(after)
    }

    /// Joins the last source of `core` on the column `name`.
    pub fn merge(&self, core: &mut Core, name: Name) -> Option<()> {
        let merged: usize = core.sources.iter().map(|source| source.merged.len()).sum();
        let (last, earlier) = core.sources.split_last_mut()?;
        let is_shared = self.scopes.column(last.relation, name) == Some(false)
            && self.scopes.find(earlier, Reference::bare(name)) == Found::Column;
        (is_shared && merged < MOST_MERGED && !last.merged.contains(&name)).then(|| {
            last.merged.push(name);
            // There `*` stands for the column with no qualifier.
            core.pins.extend(core.has_right_join.then_some(Reference::bare(name)));
        })
    }

    /// The scope once `FROM` is over, if it has met every need.
    pub fn settle(&mut self, mut id: ScopeId) -> Option<ScopeId> {
        for need in self.scopes[id].core.needs.clone() {
            id = self.meet(id, need)?;
        }
        let mut scope = self.scopes[id].clone();
        let bars_windows = scope.core.seal_integers();
        let (core, results) = (&scope.core, self.scopes.results(&scope.core));
        let width = results.len() + core.padding;
        let is_right = *scope.width.get_or_insert(width) == width;
        if !is_right || width > MOST_COLUMNS || (core.sources.is_empty() && core.stars() > 0) {
            return None;
        }
        let (mut aliases, mut keys) = (Vec::new(), Vec::new());
        for &output in &core.outputs {
            let Output::Value { alias, column, uses, .. } = output else { continue };
            aliases.extend(alias.map(|alias| (alias, uses)));
            keys.extend(alias.map(Reference::bare));
            let is_column = |it: &Reference| self.scopes.find(&core.sources, *it) == Found::Column;
            if let Some(column) = column.filter(is_column) {
                let owner = core
                    .sources
                    .iter()
                    .find(|it| self.scopes.column(it.relation, column.name).is_some());
                let qualified = Reference { qualifier: owner.and_then(|it| it.name), ..column };
                let others = [Reference::bare(column.name), qualified];
                let is_alone = !core.has_merges() && is_column(&others[0]);
                keys.extend(others.into_iter().filter(|_| is_alone).chain([column]));
            }
        }
        if let ([Output::Star(_)], [_]) = (&core.outputs[..], &core.sources[..]) {
            match scope.result {
                None => scope.has_result_keys = true,
                Some(_) => keys.extend(results.iter().filter_map(|it| it.0).map(Reference::bare)),
            }
        }
        let mut seen = FxHashSet::from_iter(scope.keys.iter().copied());
        keys.retain(|&key| seen.insert(key));
        scope.keys.extend(keys);
        if scope.result.is_none() {
            let (mut seen, names) = (FxHashSet::default(), &self.scopes.names);
            let mut is_kept = |name: &Name| !names.is_truth(*name) && seen.insert(*name);
            let mut columns = Vec::from_iter(results.iter().map(|it| it.0.filter(&mut is_kept)));
            columns.resize(width, None);
            scope.result = Some(self.scopes.relation(Relation { columns, ..Relation::default() }));
        }
        scope.most_joined = scope.most_joined.max(core.joined);
        scope.core = Core {
            clause: Clause::Where,
            is_recursive: core.is_recursive,
            is_aggregate: results.iter().any(|result| result.1.aggregate),
            computed: (1..)
                .zip(&results)
                .filter(|it| it.1.1 != Uses::NONE)
                .map(|it| it.0)
                .collect(),
            sources: std::mem::take(&mut scope.core.sources),
            aliases,
            has_window: results.iter().any(|result| result.1.window),
            bars_windows,
            ..Core::default()
        };
        Some(self.scopes.add(scope))
    }
}

/// Returns whether `scope` sees the columns of a query around it.
fn is_correlated(scope: &Scope) -> bool {
    matches!(scope.purpose, Purpose::Value | Purpose::Derived)
}
