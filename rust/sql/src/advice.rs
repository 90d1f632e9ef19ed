//! A next lexeme for each state, which leads to the end of the statement.
//!
//! Advice depends on the state alone. So if it finishes from a state it finishes from the next, and
//! refusing the states from which it does not leaves no dead end.
//!
//! *Plain* advice meets needs with subqueries, as in `FROM (SELECT 1 name)`, which works for any
//! name. *Natural* advice takes the database's tables where they serve, and may fail where plain
//! advice would not.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tokensieve_limits::meter;

use crate::names::{Name, Term};
use crate::parse::{Goal, List, Place, Quote, Reader, Shape, State, StateId, Token};
use crate::scope::{Clause, Core, Found, Join, Output, Purpose, Reference, ScopeId, Source};

/// The tables or columns that are tried for one place.
const MOST_TRIED: usize = 12;

/// A lexeme, or None for a skip, and the state after it.
pub(crate) type Advice = (Option<Token>, StateId);

/// What the next source of a query should be.
#[derive(Default)]
struct Wish {
    name: Option<Name>,
    columns: Vec<Name>,
    /// The columns that it should have in all, to give the query its width.
    width: usize,
    is_needed: bool,
}

impl Reader {
    pub fn is_viable(&mut self, id: StateId) -> bool {
        let (mut path, mut next) = (SmallVec::<[StateId; 8]>::new(), Some(id));
        let found = loop {
            let Some(id) = next else { break false };
            if let Some(known) = self.states[id.0].is_viable {
                break known;
            } else if !self.is_delicate(id) {
                break true;
            }
            path.push(id);
            next = self.advise(id, false).map(|advice| advice.1);
        };
        path.into_iter().for_each(|id| self.states[id.0].is_viable = Some(found));
        found
    }

    pub fn advise(&mut self, id: StateId, is_natural: bool) -> Option<Advice> {
        use Term::{Close, Comma, Current, End, Equal, Following, From, In, Null, Open, Over};
        use Term::{Plus, Preceding, Select, Unbounded, Using};
        meter::spend(8);
        let (goal, at) = self.top(id)?;
        let terms: &[Term] = match goal {
            Goal::Operand(Place::Output) if is_natural && self.has_table_as_wide(at.scope) => {
                &[Term::Star]
            }
            Goal::Operand(_) | Goal::Number => return self.by(id, Token::Integer(1)),
            Goal::Text => return self.by(id, Token::String),
            Goal::Key => {
                let first = self.scopes.names.of("1");
                return self.by(id, Token::Name(first, Quote::Bare));
            }
            Goal::Named { name, .. } => return self.advise_named(id, at.scope, name),
            Goal::Member(qualifier, _) => {
                let own = self.catalog.tables.get(&qualifier).map(|entry| entry.relation);
                let own = own.into_iter().flat_map(|it| self.scopes[it].columns.iter().flatten());
                let mut names = Vec::from_iter(own.copied().take(1));
                names.extend(self.members(at.scope, qualifier));
                names.extend(self.catalog.columns.keys().take(MOST_TRIED));
                return self.first_viable(id, names).or_else(|| self.by_fresh(id, at.scope));
            }
            Goal::InSchema(_) => {
                let names = self.candidates(goal, at);
                return self.first_viable(id, names);
            }
            Goal::Listed(List::Using) => {
                let names = [self.clashes(&self.scopes[at.scope].core), self.candidates(goal, at)];
                return self.first_name(id, names.concat());
            }
            Goal::Collation
            | Goal::Type
            | Goal::Target(_)
            | Goal::Assignment
            | Goal::Listed(List::Insert) => {
                let names = self.candidates(goal, at);
                return self.first_name(id, names);
            }
            Goal::CommonName
            | Goal::Listed(List::Common)
            | Goal::TargetAlias { is_explicit: true } => {
                return self.by_fresh(id, at.scope);
            }
            Goal::OutputAlias { is_explicit } => {
                return self.advise_output_alias(id, at, is_explicit);
            }
            Goal::SourceAlias { .. } => return self.advise_source_alias(id, at.scope),
            Goal::Source if is_natural => match self.best_table(at.scope) {
                Some(table) => return self.by_name(id, table),
                None => &[Open],
            },
            Goal::Source => &[Open],
            Goal::MoreOutputs => return self.advise_more_outputs(id, at.scope),
            Goal::InsertColumns => &[Term::Default],
            Goal::From if self.wants_source(at.scope) => &[From],
            Goal::Joins if self.wants_source(at.scope) => &[Comma],
            Goal::Constraint if !self.clashes(&self.scopes[at.scope].core).is_empty() => &[Using],
            Goal::MoreListed(List::Using)
                if !self.clashes(&self.scopes[at.scope].core).is_empty() =>
            {
                &[Comma]
            }
            Goal::FirstArgument(_) => {
                return self.by(id, Token::Term(Close)).or_else(|| self.by_skip(id));
            }
            _ if self.skip(id).is_some() => return self.by_skip(id),
            Goal::Expect(term) | Goal::Either(term, _) => &[term],
            Goal::Operators { .. } => &[Plus],
            Goal::Negated => &[Null],
            Goal::More(..) | Goal::Arguments(_) | Goal::Cells(_) | Goal::MoreListed(_) => {
                &[Close, Comma]
            }
            Goal::Compare { .. } => &[Equal, In],
            Goal::Case => &[End],
            Goal::Suffix(_) => &[Over],
            Goal::Edge { .. } => &[Current, Unbounded],
            Goal::EdgeSide { .. } => &[Preceding, Following],
            Goal::Core => &[Select],
            Goal::JoinKind => &[Term::Join],
            _ => &[],
        };
        terms.iter().find_map(|&term| self.by(id, Token::Term(term)))
    }

    fn by(&mut self, id: StateId, token: Token) -> Option<Advice> {
        Some((Some(token), self.give(id, token)?))
    }

    fn by_skip(&mut self, id: StateId) -> Option<Advice> {
        Some((None, self.skip(id)?))
    }

    /// A name is written bare if it can be. It is never a function's here.
    fn by_name(&mut self, id: StateId, name: Name) -> Option<Advice> {
        let names = &self.scopes.names;
        let is_bare = names.is_bare(name) && names[name].term.is_none();
        self.by(id, Token::Name(name, if is_bare { Quote::Bare } else { Quote::Back }))
    }

    fn by_fresh(&mut self, id: StateId, scope: ScopeId) -> Option<Advice> {
        let name = self.fresh(scope);
        self.by_name(id, name)
    }

    /// A name that means nothing in `scope`.
    fn fresh(&mut self, scope: ScopeId) -> Name {
        if let Some(&known) = self.fresh.get(&scope) {
            return known;
        }
        let taken = FxHashSet::from_iter(self.scopes.mentions(scope));
        let names = &mut self.scopes.names;
        let mut is_free = |number| {
            Some(names.of(&format!("t{number}")))
                .filter(|it| !names[*it].is_known && !taken.contains(it))
        };
        let name = (1usize..).find_map(&mut is_free).expect("names are finitely many");
        *self.fresh.entry(scope).or_insert(name)
    }

    fn first_name(&mut self, id: StateId, names: Vec<Name>) -> Option<Advice> {
        names.into_iter().find_map(|name| self.by_name(id, name))
    }

    fn first_viable(&mut self, id: StateId, names: Vec<Name>) -> Option<Advice> {
        names.into_iter().find_map(|name| self.by_name(id, name).filter(|it| self.is_viable(it.1)))
    }

    /// Functions of one arity must fare alike, so a call comes first.
    fn advise_named(&mut self, id: StateId, scope: ScopeId, name: Name) -> Option<Advice> {
        let core = &self.scopes[scope].core;
        let is_column = self.scopes.names[name].is_column
            || core.clause != Clause::Outputs
            || core.bare_names().any(|bare| bare == name);
        let (first, second) =
            if is_column { (None, Some(Term::Dot)) } else { (Some(Term::Dot), None) };
        [Some(Term::Open), first, second].into_iter().find_map(|term| {
            let advice = match term {
                Some(term) => self.by(id, Token::Term(term)),
                None => self.by_skip(id),
            };
            advice.filter(|advice| self.is_viable(advice.1))
        })
    }

    /// The references in `scope` that nothing meets yet.
    pub fn unmet(&mut self, scope: ScopeId) -> Vec<Reference> {
        let mut needs = self.scopes[scope].core.needs.clone();
        meter::spend(4 * needs.len());
        needs.retain(|&need| self.meet(scope, need) != Some(scope));
        needs.into_iter().map(|need| need.reference).collect()
    }

    fn wish(&mut self, id: ScopeId) -> Wish {
        let unmet = self.unmet(id);
        let (scope, core) = (&self.scopes[id], &self.scopes[id].core);
        let name = unmet.iter().find_map(|reference| reference.qualifier);
        let needs = core.needs.iter().map(|need| need.reference);
        let own = needs.filter(|it| it.qualifier == name && (name.is_some() || unmet.contains(it)));
        let columns = own.map(|reference| reference.name).filter(|&it| it != Name::STAR).collect();
        let is_last = match core.outputs.contains(&Output::Star(None)) {
            true => unmet.iter().all(|reference| reference.qualifier == name),
            false => name.is_some() && core.outputs.contains(&Output::Star(name)),
        };
        let width = scope.width.filter(|_| is_last);
        let width = width.map_or(0, |width| width.saturating_sub(self.scopes.width(core)));
        let is_empty = core.sources.is_empty() && core.stars() > 0;
        Wish { name, columns, width, is_needed: !unmet.is_empty() || width > 0 || is_empty }
    }

    fn wants_source(&mut self, scope: ScopeId) -> bool {
        let core = &self.scopes[scope].core;
        self.scopes.is_meetable(core, &core.sources) && self.wish(scope).is_needed
    }

    /// If `id` is the first core of a subquery in `FROM`: the columns that it should still get.
    fn owed(&mut self, id: ScopeId) -> Wish {
        let scope = &self.scopes[id];
        let is_open =
            scope.purpose == Purpose::Derived && scope.result.is_none() && scope.core.stars() == 0;
        let Some(parent) = scope.parent.filter(|_| is_open) else { return Wish::default() };
        let mut wish = self.wish(parent);
        let outputs = &self.scopes[id].core.outputs;
        let given = FxHashSet::from_iter(outputs.iter().filter_map(|output| output.name()));
        wish.columns.retain(|column| !given.contains(column));
        Wish { is_needed: !wish.columns.is_empty() || outputs.len() < wish.width, ..wish }
    }

    fn advise_more_outputs(&mut self, id: StateId, scope: ScopeId) -> Option<Advice> {
        let owed = self.owed(scope);
        let width = match owed.is_needed {
            true if !owed.columns.is_empty() || self.would_clash(scope, None, &[]) => {
                return self.by(id, Token::Term(Term::Comma));
            }
            true => owed.width,
            false if self.skip(id).is_some() => return self.by_skip(id),
            false => self.scopes[scope].width?,
        };
        let missing = width.checked_sub(self.scopes[scope].core.outputs.len())?;
        self.by(id, Token::Ones(u16::try_from(missing).ok().filter(|&count| count > 0)?))
    }

    /// Returns whether the select list of `id` is yet to begin, and `*` from one table would do.
    fn has_table_as_wide(&self, id: ScopeId) -> bool {
        let scope = &self.scopes[id];
        let Some(width @ 3..) = scope.width.filter(|_| scope.core.outputs.is_empty()) else {
            return false;
        };
        let commons = self.scopes.chain(id).flat_map(|scope| &scope.commons).map(|it| it.1);
        let tables = self.catalog.tables.values().filter(|entry| !entry.is_function);
        let mut relations = commons.chain(tables.map(|entry| entry.relation));
        relations.any(|relation| self.scopes[relation].columns.len() == width)
    }

    fn advise_output_alias(&mut self, id: StateId, at: State, is_explicit: bool) -> Option<Advice> {
        let own = if let Shape::Column(column) = at.shape { Some(column.name) } else { None };
        let owed = self.owed(at.scope).columns;
        if let Some(&name) = owed.first().filter(|_| own.is_none() || is_explicit) {
            return self.by_name(id, name);
        }
        let needs_alias = is_explicit || self.would_clash(at.scope, own, &owed);
        if needs_alias { self.by_fresh(id, at.scope) } else { self.by_skip(id) }
    }

    /// Returns whether a result of `id` with its `own` name, or with none, could leave the query
    /// around it no completion.
    fn would_clash(&self, id: ScopeId, own: Option<Name>, owed: &[Name]) -> bool {
        let scope = &self.scopes[id];
        let parent =
            scope.parent.filter(|_| scope.purpose == Purpose::Derived && scope.result.is_none());
        parent.map(|parent| &self.scopes[parent].core).is_some_and(|core| match own {
            Some(own) => !owed.contains(&own) && core.bare_names().any(|name| name == own),
            None => {
                core.join == Join::Natural
                    || core.bare_names().any(|it| self.scopes.names.is_odd(it))
            }
        })
    }

    /// The names in the select list of `core` that are ambiguous.
    fn clashes(&self, core: &Core) -> Vec<Name> {
        let is_faulty =
            |&name: &Name| self.scopes.find(&core.sources, Reference::bare(name)) == Found::Fault;
        let needs = core.needs.iter().filter(|need| need.reference.qualifier.is_none());
        needs.map(|need| need.reference.name).filter(is_faulty).collect()
    }

    /// `core` with `source`, if its needs can then be met. It `may_merge` the names that clash.
    fn with_source(&self, core: &Core, source: Source, may_merge: bool) -> Option<Core> {
        meter::spend(32);
        let mut core = self.attach(core, source)?;
        for name in self.clashes(&core).into_iter().filter(|_| may_merge) {
            self.merge(&mut core, name)?;
        }
        self.scopes.is_meetable(&core, &core.sources).then_some(core)
    }

    fn advise_source_alias(&mut self, id: StateId, scope: ScopeId) -> Option<Advice> {
        let mut wanted = Vec::from_iter(self.unmet(scope).iter().filter_map(|it| it.qualifier));
        wanted.dedup();
        let may_skip = self.skip(id).is_some();
        let core = &self.scopes[scope].core;
        let source = core.joining.clone()?;
        let suits = |name| {
            let source = Source { name, ..source.clone() };
            self.with_source(core, source, core.join == Join::Explicit).is_some()
        };
        let keeps_name = may_skip && suits(source.name);
        if !(keeps_name && source.name.is_some_and(|name| wanted.contains(&name)))
            && let Some(name) = wanted.into_iter().find(|&name| suits(Some(name)))
        {
            return self.by_name(id, name);
        }
        if keeps_name { self.by_skip(id) } else { self.by_fresh(id, scope) }
    }

    /// The table that meets most of what the next source of `scope` should.
    fn best_table(&mut self, id: ScopeId) -> Option<Name> {
        let (wish, unmet) = (self.wish(id), self.unmet(id));
        let catalog = self.catalog.clone();
        let commons = self.scopes.chain(id).flat_map(|scope| &scope.commons).map(|it| it.0);
        let mut names = Vec::from_iter(wish.name.into_iter().chain(commons.take(MOST_TRIED)));
        let wanted = wish.columns.iter().filter(|column| !catalog.rowids.contains(column));
        match wanted
            .map(|column| catalog.columns.get(column))
            .min_by_key(|it| it.map_or(usize::MAX, Vec::len))
        {
            Some(tables) => names.extend(tables.into_iter().flatten().take(MOST_TRIED)),
            None => {
                let tables = catalog.tables.iter().filter(|(_, entry)| {
                    let width = self.scopes[entry.relation].columns.len();
                    !entry.is_function && (wish.width == 0 || width == wish.width)
                });
                names.extend(tables.map(|table| *table.0).take(2));
            }
        }
        let mut best = None;
        for table in names {
            let Some((relation, false)) = self.table(id, table) else { continue };
            let source = Source { name: wish.name, relation, merged: Vec::new() };
            let scope = &self.scopes[id];
            let Some(core) = self.with_source(&scope.core, source, false) else { continue };
            let is_met = |it: &&Reference| self.scopes.find(&core.sources, **it) != Found::Nothing;
            let met = unmet.iter().filter(is_met).count();
            let width = scope.width.map(|width| self.scopes.width(&core).cmp(&width));
            let merit = (met, width.is_some_and(Ordering::is_eq));
            if width.is_none_or(Ordering::is_le)
                && (met > 0 || unmet.is_empty())
                && best.is_none_or(|(_, most)| merit > most)
            {
                best = Some((table, merit));
            }
        }
        best.map(|best| best.0)
            .filter(|table| !catalog.tables.get(table).is_some_and(|it| it.is_function))
    }
}
