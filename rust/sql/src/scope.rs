//! What one query has defined so far, and what it still owes.
//!
//! A select list comes before `FROM`, so each of its names is a *need*. A name in `ON` is looked up
//! in the whole of `FROM`, so it becomes a *pin*, which no later source may disturb.

use tokensieve_limits::meter;

use crate::names::{Name, Names};
use crate::table::Interner;

/// SQLite's limits, as it is usually built.
pub(crate) const MOST_COLUMNS: usize = 2000;
pub(crate) const MOST_JOINED: u8 = 64;
/// Far enough from those that any completion stays within them.
const FEW_COLUMNS: usize = 900;
const FEW_JOINED: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ScopeId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RelationId(u32);

/// The columns of a table or of a query.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Relation {
    /// Each with its name, unless SQLite makes one up.
    pub columns: Vec<Option<Name>>,
    pub hidden: Vec<Name>,
    pub has_rowid: bool,
    /// The tables that SQLite may join for it, if it is a query.
    pub joined: u8,
}

/// A column's name as a statement writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    pub qualifier: Option<Name>,
    pub name: Name,
}

impl Reference {
    pub fn bare(name: Name) -> Self {
        Self { qualifier: None, name }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Need {
    pub reference: Reference,
    /// Whether no outer query may meet it.
    pub is_local: bool,
    /// Whether it is a string if nothing meets it.
    pub is_optional: bool,
}

/// A table or a subquery in `FROM`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub name: Option<Name>,
    pub relation: RelationId,
    /// The columns that `USING` or `NATURAL` has made one with those of an earlier source.
    pub merged: Vec<Name>,
}

/// Which kinds of function an expression has, or may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Uses {
    pub aggregate: bool,
    pub window: bool,
}

impl Uses {
    pub const NONE: Self = Self { aggregate: false, window: false };
    pub const ALL: Self = Self { aggregate: true, window: true };

    pub fn with(self, other: Self) -> Self {
        Self { aggregate: self.aggregate || other.aggregate, window: self.window || other.window }
    }
}

/// What bears on the functions and names of the expression that is being read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub allowed: Uses,
    pub seen: Uses,
    /// Whether an aggregate has named no column yet. One that names only an outer query's columns
    /// would belong to that query.
    pub wants_local: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    Star(Option<Name>),
    Value { alias: Option<Name>, column: Option<Reference>, uses: Uses, is_integer: bool },
}

impl Output {
    pub fn name(self) -> Option<Name> {
        let Self::Value { alias, column, .. } = self else { return None };
        alias.or(column.map(|column| column.name))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    #[default]
    Statement,
    /// A subquery in an expression.
    Value,
    /// A subquery in `FROM`.
    Derived,
    /// The body of a table in `WITH`.
    Common,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Clause {
    /// No name of a column can be seen, as in `LIMIT`.
    #[default]
    Blind,
    Values,
    Outputs,
    From,
    Where,
    Group,
    Having,
    Order,
    /// The `ORDER BY` of a compound.
    Keys,
    Returning,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Join {
    /// The first source, or one after a comma.
    #[default]
    Comma,
    Explicit,
    Natural,
}

/// One query. It holds its parent, since a subquery can add to its parent's needs.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub parent: Option<ScopeId>,
    pub purpose: Purpose,
    pub commons: Vec<(Name, RelationId)>,
    /// The table of `WITH` that is being defined, or the one that is being changed.
    pub subject: Option<Name>,
    /// The columns that have been listed after that name.
    pub listed: Vec<Name>,
    /// The columns that each core must have.
    pub width: Option<usize>,
    /// The result of the first core.
    pub result: Option<RelationId>,
    /// The names by which a compound can be ordered.
    pub keys: Vec<Reference>,
    /// Whether the names in `result` are such names too.
    pub has_result_keys: bool,
    /// The compound operators so far.
    pub compounds: u16,
    pub most_joined: u8,
    pub core: Core,
}

/// One `SELECT` or `VALUES` of a query.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Core {
    pub clause: Clause,
    pub context: Context,
    pub follows_union: bool,
    pub is_recursive: bool,
    pub is_aggregate: bool,
    pub sources: Vec<Source>,
    // Until `FROM` is over:
    pub outputs: Vec<Output>,
    /// The results that advice has added after those, each of them `1`.
    pub padding: usize,
    pub needs: Vec<Need>,
    pub pins: Vec<Reference>,
    /// The source whose name is not settled yet.
    pub joining: Option<Source>,
    pub join: Join,
    /// Includes the tables of the queries into which SQLite may flatten this one.
    pub joined: u8,
    pub has_right_join: bool,
    pub has_function: bool,
    // From then on:
    pub aliases: Vec<(Name, Uses)>,
    /// The places, from 1, of the results that cannot be grouped by.
    pub computed: Vec<usize>,
    pub has_window: bool,
    /// Whether `ORDER BY` may have no window if there are aggregates. To compute one, SQLite looks
    /// the query up again. It then takes a result that is an integer for the place of another, and
    /// may miss the aggregates that a `HAVING` with no groups needs.
    pub bars_windows: bool,
}

impl Core {
    pub fn source(&self, name: Name) -> Option<&Source> {
        self.sources.iter().find(|source| source.name == Some(name))
    }

    pub fn stars(&self) -> usize {
        self.outputs.iter().filter(|output| matches!(output, Output::Star(_))).count()
    }

    /// Keeps the results that are integers out of `GROUP BY`, if another has a window. Returns
    /// whether there are any.
    pub fn seal_integers(&mut self) -> bool {
        let has_window =
            |output: &Output| matches!(output, Output::Value { uses, .. } if uses.window);
        let (has_window, mut has_integer) = (self.outputs.iter().any(has_window), self.padding > 0);
        for output in &mut self.outputs {
            if let Output::Value { uses, is_integer: true, .. } = output {
                (uses.window, has_integer) = (has_window, true);
            }
        }
        has_integer
    }

    pub fn has_merges(&self) -> bool {
        self.sources.iter().any(|source| !source.merged.is_empty())
    }

    /// The names without a qualifier that a new source could make ambiguous.
    pub fn bare_names(&self) -> impl Iterator<Item = Name> {
        let needs = self.needs.iter().map(|need| need.reference);
        let all = needs.chain(self.pins.iter().copied());
        all.filter(|reference| reference.qualifier.is_none()).map(|reference| reference.name)
    }

    /// The qualifiers that needs have and no source does, perhaps repeated.
    pub fn unbound(&self) -> impl Iterator<Item = Name> {
        let qualifiers = self.needs.iter().filter_map(|need| need.reference.qualifier);
        qualifiers.filter(|&qualifier| self.source(qualifier).is_none())
    }

    fn is_pinned(&self, pinned: impl Fn(Reference) -> bool) -> bool {
        self.pins.iter().copied().any(pinned)
    }
}

/// What the sources of one core make of a reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Nothing,
    Column,
    Hidden,
    Rowid,
    /// It may be a column that has no name of its own.
    Unsure,
    /// It is ambiguous, or its qualifier names a source that lacks it.
    Fault,
}

#[derive(Clone)]
struct Columns {
    /// Sorted, each with whether it is hidden.
    names: Vec<(Name, bool)>,
    has_unnamed: bool,
}

/// The names, relations and scopes that a reader has met.
#[derive(Clone)]
pub(crate) struct Scopes {
    pub names: Names,
    pub rowids: [Name; 3],
    relations: Interner<Relation, Columns>,
    /// Each with whether it is delicate, if that is known.
    scopes: Interner<Scope, Option<bool>>,
    /// Bytes held in lists, roughly.
    pub bytes: usize,
}

impl Scopes {
    pub fn new() -> Self {
        let mut names = Names::new();
        let rowids = ["rowid", "oid", "_rowid_"].map(|name| names.known(name));
        let (relations, scopes) = Default::default();
        let mut new = Self { names, rowids, relations, scopes, bytes: 0 };
        new.add(Scope::default());
        new
    }

    pub fn add(&mut self, scope: Scope) -> ScopeId {
        let Scope { commons, listed, keys, core, .. } = &scope;
        let items = commons.len() + listed.len() + keys.len() + core.aliases.len();
        let items = items + core.outputs.len() + core.needs.len() + 2 * core.sources.len();
        meter::spend(48 + 2 * items);
        ScopeId(self.scopes.add(scope, |_| {
            self.bytes += size_of::<Scope>() + 128 + 24 * items;
            None
        }))
    }

    pub fn edit(&mut self, id: ScopeId, change: impl FnOnce(&mut Scope)) -> ScopeId {
        let mut scope = self[id].clone();
        change(&mut scope);
        self.add(scope)
    }

    /// `id` and the queries around it, the innermost first.
    pub fn chain(&self, id: ScopeId) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(&self[id]), |scope| Some(&self[scope.parent?]))
    }

    pub fn relation(&mut self, relation: Relation) -> RelationId {
        meter::spend(16 + 4 * relation.columns.len());
        RelationId(self.relations.add(relation, |Relation { columns, hidden, .. }| {
            let shown = columns.iter().flatten().map(|&name| (name, false));
            let mut names = Vec::from_iter(shown.chain(hidden.iter().map(|&name| (name, true))));
            names.sort_unstable();
            self.bytes += 128 + 16 * columns.len();
            Columns { names, has_unnamed: columns.contains(&None) }
        }))
    }

    /// Whether the column `name` of `relation` is hidden, if it has one.
    #[inline]
    pub fn column(&self, relation: RelationId, name: Name) -> Option<bool> {
        let names = &self.relations[relation.0].names;
        names.binary_search_by_key(&name, |column| column.0).ok().map(|at| names[at].1)
    }

    pub fn has_unnamed(&self, relation: RelationId) -> bool {
        self.relations[relation.0].has_unnamed
    }

    /// The names of the columns of `relation`, hidden ones too.
    pub fn columns(&self, relation: RelationId) -> impl Iterator<Item = Name> {
        self.relations[relation.0].names.iter().map(|column| column.0)
    }

    pub fn find(&self, sources: &[Source], reference: Reference) -> Found {
        let Reference { qualifier, name } = reference;
        let is_rowid = self.rowids.contains(&name);
        let kind = |is_hidden| if is_hidden { Found::Hidden } else { Found::Column };
        if qualifier.is_some() {
            let Some(source) = sources.iter().find(|source| source.name == qualifier) else {
                return Found::Nothing;
            };
            return match self.column(source.relation, name) {
                Some(is_hidden) => kind(is_hidden),
                None if name == Name::STAR => Found::Column,
                None if is_rowid && self[source.relation].has_rowid => Found::Rowid,
                None => Found::Fault,
            };
        }
        let mut found = Found::Nothing;
        for source in sources.iter().filter(|source| !source.merged.contains(&name)) {
            let own = match self.column(source.relation, name) {
                Some(is_hidden) => kind(is_hidden),
                None if self.has_unnamed(source.relation) && self.names.is_odd(name) => {
                    Found::Unsure
                }
                None => continue,
            };
            found = if found == Found::Nothing { own } else { Found::Fault };
        }
        match sources {
            [only] if found == Found::Nothing && is_rowid && self[only.relation].has_rowid => {
                Found::Rowid
            }
            _ => found,
        }
    }

    /// The names of the results of `core`, as far as its sources are known, and less its padding.
    pub fn results(&self, core: &Core) -> Vec<(Option<Name>, Uses)> {
        let mut results = Vec::new();
        for &output in &core.outputs {
            match output {
                Output::Value { uses, .. } => results.push((output.name(), uses)),
                Output::Star(_) if results.len() > MOST_COLUMNS => {}
                Output::Star(qualifier) => {
                    for source in &core.sources {
                        let is_shown = |name: &&Option<Name>| match qualifier {
                            None => name.is_none_or(|name| !source.merged.contains(&name)),
                            Some(_) => source.name == qualifier,
                        };
                        let shown = self[source.relation].columns.iter().filter(is_shown);
                        results.extend(shown.map(|&name| (name, Uses::NONE)));
                    }
                }
            }
        }
        meter::spend(results.len());
        results
    }

    /// How many results `core` has, as far as its sources are known.
    pub fn width(&self, core: &Core) -> usize {
        self.results(core).len() + core.padding
    }

    /// Returns whether the pins of `core` allow `source` as the next one.
    pub fn keeps_pins(&self, core: &Core, source: &Source) -> bool {
        !core.is_pinned(|pin| self.find(std::slice::from_ref(source), pin) != Found::Nothing)
    }

    /// Returns whether the needs that `sources` leave could be met by more subqueries in `FROM`: one
    /// for each qualifier, and one for the names that have none.
    pub fn is_meetable(&self, core: &Core, sources: &[Source]) -> bool {
        meter::spend(core.needs.len() * (2 + sources.len()));
        let is_unbound = |qualifier| sources.iter().all(|source| source.name != qualifier);
        let promised = core.needs.iter().map(|need| need.reference);
        let promised = Vec::from_iter(
            promised.filter(|it| it.qualifier.is_some() && is_unbound(it.qualifier)),
        );
        core.needs.iter().all(|&Need { reference, .. }| {
            let Reference { qualifier, name } = reference;
            let promises = || promised.iter().filter(|it| it.name == name).count();
            let is_pinned = || core.is_pinned(|pin| pin == Reference::bare(name));
            match (qualifier, self.find(sources, reference)) {
                (_, Found::Fault | Found::Unsure) => false,
                (Some(_), Found::Nothing) => {
                    !is_pinned() && !core.is_pinned(|pin| pin.qualifier == qualifier)
                }
                (Some(_), _) => true,
                (None, Found::Nothing | Found::Rowid) => promises() <= 1 && !is_pinned(),
                (None, _) => promises() == 0,
            }
        })
    }

    /// Returns whether some columns of a subquery in its `FROM` would leave `scope` no completion.
    fn is_demanding(&self, scope: &Scope) -> bool {
        let core = &scope.core;
        let (stars, columns) = (core.stars(), self.most_results(core, &core.sources));
        core.bare_names().next().is_some() || stars > 1 || (stars > 0 && columns > FEW_COLUMNS)
    }

    /// No less than the results of `core`, once `sources` and more have met its needs.
    fn most_results(&self, core: &Core, sources: &[Source]) -> usize {
        let columns: usize = sources.iter().map(|it| self[it.relation].columns.len()).sum();
        let added = core.needs.len() + 2;
        core.outputs.len() + core.padding + added + (columns + added) * core.stars()
    }

    /// Returns false only if every state in this scope, and near no limit, has a completion.
    pub fn is_delicate(&mut self, id: ScopeId) -> bool {
        if let Some(known) = self.scopes[id.0] {
            return known;
        }
        let parent = self[id].parent;
        let found = parent.is_some_and(|it| self.is_delicate(it)) || self.is_tight(&self[id]);
        self.scopes[id.0] = Some(found);
        found
    }

    /// Returns false only if `scope` can be completed after a subquery in its `FROM` that has the
    /// columns of `result`, or any while that is not known.
    fn may_reject(&self, scope: &Scope, result: Option<RelationId>) -> bool {
        let Some(relation) = result else { return self.is_demanding(scope) };
        let mut after = scope.clone();
        after.core.joining = Some(Source { name: None, relation, merged: Vec::new() });
        self.is_tight(&after)
    }

    fn is_tight(&self, scope: &Scope) -> bool {
        let core = &scope.core;
        let is_derived = scope.purpose == Purpose::Derived;
        let parent = scope.parent.filter(|_| is_derived);
        if parent.is_some_and(|parent| self.may_reject(&self[parent], scope.result)) {
            return true;
        } else if !matches!(core.clause, Clause::Outputs | Clause::From | Clause::Returning) {
            return usize::from(core.joined.max(scope.most_joined)) > FEW_JOINED && is_derived;
        }
        let unnamed = core.joining.iter().map(|source| Source { name: None, ..source.clone() });
        let sources = Vec::from_iter(core.sources.iter().cloned().chain(unnamed));
        let mut unbound = Vec::from_iter(core.unbound());
        unbound.sort_unstable();
        unbound.dedup();
        (core.stars() > 0 && scope.width.is_some())
            || self.most_results(core, &sources)
                > if is_derived { FEW_COLUMNS } else { MOST_COLUMNS }
            || usize::from(core.joined).max(unbound.len()) > FEW_JOINED
            || core.join == Join::Natural
            || sources[core.sources.len()..].iter().any(|joining| !self.keeps_pins(core, joining))
            || !self.is_meetable(core, &sources)
    }

    /// Includes each name that means something in `id` and not before the statement.
    pub fn mentions(&self, id: ScopeId) -> Vec<Name> {
        let mut names = Vec::new();
        for scope in self.chain(id) {
            let core = &scope.core;
            let sources = || core.sources.iter().chain(&core.joining);
            let relations = scope.commons.iter().map(|common| common.1).chain(scope.result);
            for relation in relations.chain(sources().map(|source| source.relation)) {
                names.extend(self.columns(relation));
            }
            let needs = core.needs.iter().map(|need| need.reference);
            for reference in needs.chain(core.pins.iter().copied()) {
                names.extend(reference.qualifier.into_iter().chain([reference.name]));
            }
            names.extend(sources().filter_map(|source| source.name));
            names.extend(scope.commons.iter().map(|common| common.0).chain(scope.subject));
            names.extend(
                scope.keys.iter().flat_map(|key| key.qualifier.into_iter().chain([key.name])),
            );
            names.extend(core.outputs.iter().filter_map(|output| output.name()));
            names.extend(core.aliases.iter().map(|alias| alias.0).chain(scope.listed.clone()));
        }
        meter::spend(names.len());
        names
    }
}

impl std::ops::Index<ScopeId> for Scopes {
    type Output = Scope;

    #[inline]
    fn index(&self, id: ScopeId) -> &Scope {
        self.scopes.key(id.0)
    }
}

impl std::ops::Index<RelationId> for Scopes {
    type Output = Relation;

    #[inline]
    fn index(&self, id: RelationId) -> &Relation {
        self.relations.key(id.0)
    }
}
