//! The words that may come next, as a few lists that many states share.
//!
//! A state is *open* if it takes a name that the statement makes up. Then every word can be
//! finished, and its lists only add cheaper ways, which may not all be viable. Otherwise its lists
//! have exactly the words that it takes.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tokensieve_limits::{deep, meter};

use crate::names::{Name, Names, Term, is_word_byte};
use crate::parse::{Goal, List, Place, Quote, Reader, State, StateId, Token};
use crate::scope::{Clause, ScopeId};
use crate::table::Interner;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ListId(u32);

/// More words may be too many to price in one step.
const FEW_WORDS: usize = 200;

pub(crate) type Menu = SmallVec<[ListId; 8]>;

/// Some words, as a trie.
#[derive(Default)]
pub(crate) struct Words {
    branches: FxHashMap<Name, Branch>,
    /// Each word leads to a state that is priced as one of these does.
    pub samples: Vec<Name>,
    pub longest: usize,
    /// The bytes in its words that no bare word has.
    pub odd_bytes: Vec<u8>,
}

#[derive(Default)]
struct Branch {
    children: SmallVec<[Name; 2]>,
    is_word: bool,
}

impl Words {
    fn new(words: &[Name], names: &Names) -> Self {
        let mut list = Self { samples: words.to_vec(), ..Self::default() };
        for &word in words {
            list.longest = list.longest.max(names.prefixes(word).count());
            let mut child = None;
            for prefix in names.prefixes(word).chain([Name::EMPTY]) {
                meter::spend(8);
                let is_known = list.branches.contains_key(&prefix);
                let branch = list.branches.entry(prefix).or_default();
                branch.is_word |= prefix == word;
                branch.children.extend(child.replace(prefix));
                if is_known {
                    break;
                }
            }
        }
        let bytes = list.branches.keys().filter(|&&it| it != Name::EMPTY).map(|&it| names[it].byte);
        list.odd_bytes = bytes.filter(|&byte| !is_word_byte(byte)).collect();
        list.odd_bytes.sort_unstable();
        list.odd_bytes.dedup();
        list
    }

    pub fn is_long(&self) -> bool {
        self.samples.len() > FEW_WORDS
    }

    pub fn has_prefix(&self, prefix: Name) -> bool {
        self.branches.contains_key(&prefix)
    }

    pub fn has(&self, word: Name) -> bool {
        self.branches.get(&word).is_some_and(|branch| branch.is_word)
    }

    pub fn children(&self, prefix: Name) -> &[Name] {
        self.branches.get(&prefix).map_or(&[], |branch| &branch.children)
    }

    /// The words that begin with `prefix`, which comes first if it is one.
    pub fn below(&self, prefix: Name) -> impl Iterator<Item = Name> {
        let mut pending = SmallVec::<[Name; 8]>::from_slice(&[prefix]);
        let prefixes = std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(self.children(next).iter().rev().copied());
            Some(next)
        });
        prefixes.filter(|&word| self.has(word))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Menus {
    lists: Interner<Vec<Name>, Arc<Words>>,
    by_state: FxHashMap<(StateId, Quote), Menu>,
    /// By goal, scope and whether the state is open.
    by_goal: FxHashMap<(Goal, ScopeId, bool), ListId>,
    keywords: FxHashMap<StateId, u128>,
    kin: FxHashMap<(Place, ScopeId, bool), StateId>,
    spelt: FxHashMap<(ListId, Quote), ListId>,
    /// Lists of the functions that may be called in the same places.
    functions: Option<Arc<[ListId]>>,
    /// All that the database names.
    known: Option<ListId>,
    pub bytes: usize,
}

impl std::ops::Index<ListId> for Menus {
    type Output = Arc<Words>;

    fn index(&self, id: ListId) -> &Arc<Words> {
        &self.lists[id.0]
    }
}

/// What stands for every name in `quote` that a statement makes up.
pub(crate) fn any_name(quote: Quote) -> Token {
    Token::Name(if quote == Quote::Bare { Name::ANY_WORD } else { Name::ANY_TEXT }, quote)
}

impl Reader {
    #[inline]
    pub fn is_open(&mut self, id: StateId, quote: Quote) -> bool {
        let id = self.kin(id);
        self.next(id, any_name(quote)).is_some()
    }

    /// A state that takes the same words as `id`. An operand's do not depend on what lies below it.
    #[inline]
    pub fn kin(&mut self, id: StateId) -> StateId {
        let Some((Goal::Operand(place), at)) = self.top(id) else { return id };
        if self.is_delicate(id) {
            return id;
        }
        let key = (place, at.scope, self.is_loose(at));
        *self.menus.kin.entry(key).or_insert(id)
    }

    pub fn menu(&mut self, id: StateId, quote: Quote) -> Menu {
        let id = self.kin(id);
        if let Some(known) = self.menus.by_state.get(&(id, quote)) {
            return known.clone();
        }
        let mut menu = Menu::new();
        if quote == Quote::Bare {
            let (bits, names) = (self.keywords(id), &self.scopes.names);
            let terms = (0..).zip(Term::KEYWORDS).filter(|it| bits >> it.0 & 1 == 1);
            let mut words = Vec::from_iter(terms.map(|it| names.of_term(*it.1)));
            // A blob begins as a word does.
            words.extend(self.next(id, Token::Blob).map(|_| self.scopes.names.of("x")));
            menu.push(self.list_of(words));
        }
        if let Some((goal, at)) = self.naming_goal(id) {
            let names = self.names_for(id, goal, at, quote);
            menu.extend(names.into_iter().map(|list| self.spelt(list, quote)));
            if quote == Quote::Bare && goal == Goal::Key {
                let width = self.scopes[at.scope].width.unwrap_or(0);
                let places = (1..=width).map(|it| self.scopes.names.of(&it.to_string())).collect();
                menu.push(self.list_of(places));
            } else if quote == Quote::Bare && matches!(goal, Goal::Operand(_)) {
                menu.extend(self.callable(id));
            }
        }
        menu.retain(|list| self.menus[*list].longest > 0);
        self.menus.bytes += 96;
        self.menus.by_state.insert((id, quote), menu.clone());
        menu
    }

    /// A bit for each keyword that `id` takes. Many states share those of the goals below.
    fn keywords(&mut self, id: StateId) -> u128 {
        if let Some(&known) = self.menus.keywords.get(&id) {
            return known;
        }
        let Some((goal, below)) = self.top(id) else { return 0 };
        let mut bits = self.skip(id).map_or(0, |next| deep(|| self.keywords(next)));
        for (place, &term) in Term::KEYWORDS.iter().enumerate() {
            if self.bars(goal, below, Token::Term(term)) {
                bits &= !(1 << place);
            } else if let Some(next) = self.give(id, Token::Term(term)) {
                bits = bits & !(1 << place) | u128::from(self.is_viable(next)) << place;
            }
        }
        meter::spend(Term::KEYWORDS.len());
        self.menus.bytes += 48;
        self.menus.keywords.insert(id, bits);
        bits
    }

    /// The goal that would take a name.
    pub fn naming_goal(&mut self, mut id: StateId) -> Option<(Goal, State)> {
        use Goal::*;
        loop {
            let (goal, at) = self.top(id)?;
            match goal {
                Operand(_)
                | Member(..)
                | Collation
                | Type
                | CommonName
                | Listed(_)
                | Source
                | InSchema(_)
                | Key
                | OutputAlias { .. }
                | SourceAlias { .. }
                | Target(_)
                | Assignment => {
                    return Some((goal, at));
                }
                _ => id = self.skip(id)?,
            }
        }
    }

    fn names_for(
        &mut self,
        id: StateId,
        goal: Goal,
        at: State,
        quote: Quote,
    ) -> SmallVec<[ListId; 3]> {
        let is_open = self.is_open(id, quote);
        let is_pending = self.scopes.chain(at.scope).any(|it| it.core.clause == Clause::Outputs);
        let known = (is_pending && matches!(goal, Goal::Operand(_) | Goal::Member(..)))
            .then(|| self.known());
        // What a delicate state takes may depend on all of its goals.
        let key = (is_open || !self.is_delicate(id)).then_some((goal, at.scope, is_open));
        let own = key.and_then(|key| self.menus.by_goal.get(&key).copied()).unwrap_or_else(|| {
            let mut names = self.candidates(goal, at);
            if !is_open {
                names.extend(known.iter().flat_map(|known| self.menus.lists.key(known.0)));
                self.keep_viable(id, goal, at.scope, &mut names);
            }
            let list = self.list_of(names);
            self.menus.by_goal.extend(key.map(|key| (key, list)));
            self.menus.bytes += 64;
            list
        });
        let likely = known.is_some_and(|known| self.menus[known].is_long()).then(|| {
            let mut names = self.likely_columns(goal, at.scope);
            names.retain(|&name| is_open || self.menus[own].has(name));
            self.list_of(names)
        });
        likely.into_iter().chain([own]).chain(known.filter(|_| is_open)).collect()
    }

    /// Keeps the `names` that `id` takes. After a dot, the columns that `scope` has not met are alike.
    fn keep_viable(&mut self, id: StateId, goal: Goal, scope: ScopeId, names: &mut Vec<Name>) {
        let is_member = matches!(goal, Goal::Member(..)) && names.len() > FEW_WORDS;
        let met = is_member.then(|| FxHashSet::from_iter(self.scopes.mentions(scope)));
        let mut shared = None;
        names.retain(|&name| {
            let is_alike = met.as_ref().is_some_and(|met| !met.contains(&name))
                && self.scopes.names[name].is_column
                && !self.scopes.names.is_odd(name)
                && !self.catalog.rowids.contains(&name);
            let mut is_viable = || {
                self.feed(id, Token::Name(name, Quote::Back)).is_some_and(|it| self.is_viable(it))
            };
            if is_alike { *shared.get_or_insert_with(is_viable) } else { is_viable() }
        });
    }

    /// The columns of a few tables that the select list of `scope` points to. They are priced first.
    fn likely_columns(&self, goal: Goal, scope: ScopeId) -> Vec<Name> {
        let (catalog, needs) = (&*self.catalog, &self.scopes[scope].core.needs);
        let owners = needs.iter().filter_map(|need| catalog.columns.get(&need.reference.name));
        let named = if let Goal::Member(qualifier, _) = goal { Some(qualifier) } else { None };
        let owners = owners.filter(|tables| tables.len() <= 2).flatten();
        let mut tables = Vec::from_iter(named.iter().chain(owners));
        tables.dedup();
        let entries = tables.into_iter().filter_map(|table| catalog.tables.get(table));
        entries.take(4).flat_map(|entry| self.scopes.columns(entry.relation)).collect()
    }

    /// Includes the names that `goal` takes, but for those that a statement makes up there, and
    /// those that a select list may take from the database.
    pub fn candidates(&self, goal: Goal, at: State) -> Vec<Name> {
        let (catalog, scopes, scope) = (&*self.catalog, &self.scopes, &self.scopes[at.scope]);
        let names = match goal {
            Goal::Operand(_) | Goal::Key => {
                [scopes.mentions(at.scope), catalog.rowids.to_vec()].concat()
            }
            Goal::Member(qualifier, _) => self.members(at.scope, qualifier),
            Goal::Collation => catalog.collations.clone(),
            Goal::Type => catalog.types.clone(),
            Goal::Source | Goal::Target(_) => {
                let commons = scopes.chain(at.scope).flat_map(|scope| {
                    scope.commons.iter().map(|common| common.0).chain(scope.subject)
                });
                commons
                    .chain(catalog.tables.keys().chain(catalog.schemas.keys()).copied())
                    .collect()
            }
            Goal::InSchema(schema) => catalog.schemas[&schema].keys().copied().collect(),
            Goal::SourceAlias { .. } => scope.core.unbound().collect(),
            Goal::OutputAlias { .. } => {
                let needs = scope.parent.iter().flat_map(|&parent| &scopes[parent].core.needs);
                needs.map(|need| need.reference.name).collect()
            }
            Goal::Listed(List::Using) => scope
                .core
                .sources
                .last()
                .iter()
                .flat_map(|it| scopes.columns(it.relation))
                .collect(),
            Goal::Listed(List::Insert) | Goal::Assignment => {
                self.target(at.scope).map(|entry| entry.writable.clone()).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        names.into_iter().filter(|&name| name > Name::STAR).collect()
    }

    /// Includes the names that `scope` has defined and that may follow `qualifier` and a dot.
    pub fn members(&self, scope: ScopeId, qualifier: Name) -> Vec<Name> {
        let (scopes, mut names) = (&self.scopes, Vec::new());
        for outer in scopes.chain(scope) {
            names.extend(
                outer.keys.iter().filter(|it| it.qualifier == Some(qualifier)).map(|it| it.name),
            );
            if let Some(source) = outer.core.source(qualifier) {
                names.extend(scopes.columns(source.relation).chain(self.catalog.rowids));
            } else if outer.core.clause == Clause::Outputs && self.catalog.aliases.is_some() {
                names.extend(scopes.mentions(scope).into_iter().filter(|&name| name > Name::STAR));
            }
        }
        names
    }

    fn known(&mut self) -> ListId {
        self.menus.known.unwrap_or_else(|| {
            let catalog = &self.catalog;
            let names = catalog.columns.keys().chain(catalog.tables.keys()).chain(&catalog.rowids);
            let list =
                self.list_of(names.chain(catalog.aliases.iter().flatten()).copied().collect());
            *self.menus.known.insert(list)
        })
    }

    /// The lists of the functions that may be called at `id`.
    fn callable(&mut self, id: StateId) -> Menu {
        let lists = self.menus.functions.clone().unwrap_or_else(|| self.sort_functions());
        let tried = if self.is_delicate(id) { usize::MAX } else { 1 };
        let mut can_call = |list: &ListId| {
            self.menus[*list].clone().samples.iter().take(tried).all(|&sample| {
                let named = self.feed(id, Token::Name(sample, Quote::Bare));
                let call = named.and_then(|named| self.give(named, Token::Term(Term::Open)));
                call.is_some_and(|call| self.is_viable(call))
            })
        };
        lists.iter().copied().filter(&mut can_call).collect()
    }

    fn sort_functions(&mut self) -> Arc<[ListId]> {
        let (catalog, mut kinds) =
            (self.catalog.clone(), IndexMap::<_, Vec<_>, FxBuildHasher>::default());
        for (&name, &place) in &catalog.functions {
            let arities = catalog.arities[place as usize];
            let kind =
                [arities.scalar, arities.aggregate, arities.window].map(|counts| counts != 0);
            if self.scopes.names.is_bare(name) {
                kinds.entry(kind).or_default().push(name);
            }
        }
        let lists = kinds.into_values().map(|mut names| {
            // Calls are finished with the fewest arguments, so those with as many fare alike.
            let fewest = |name: &Name| {
                let arities = catalog.arities[catalog.functions[name] as usize];
                [arities.scalar, arities.aggregate, arities.window].map(u128::trailing_zeros)
            };
            names.sort_by_key(fewest);
            let mut words = Words::new(&names, &self.scopes.names);
            words.samples.dedup_by_key(|name| fewest(name));
            // No other list has this name, so none is taken for this one.
            names.push(Name::STAR);
            ListId(self.menus.lists.add(names, |_| words.into()))
        });
        let lists = lists.collect();
        self.menus.functions.insert(lists).clone()
    }

    /// The words of `list` that can be written in `quote`.
    fn spelt(&mut self, list: ListId, quote: Quote) -> ListId {
        if !matches!(quote, Quote::Bare | Quote::Bracket) {
            return list;
        } else if let Some(&known) = self.menus.spelt.get(&(list, quote)) {
            return known;
        }
        let names = &self.scopes.names;
        let words = self.menus.lists.key(list.0).iter().copied().filter(|&word| match quote {
            Quote::Bare => names.is_bare(word),
            _ => names.prefixes(word).all(|prefix| names[prefix].byte != b']'),
        });
        let spelt = self.list_of(words.collect());
        self.menus.spelt.insert((list, quote), spelt);
        spelt
    }

    fn list_of(&mut self, mut words: Vec<Name>) -> ListId {
        meter::spend(4 * words.len());
        words.sort_unstable();
        words.dedup();
        ListId(self.menus.lists.add(words, |words| {
            let list = Words::new(words, &self.scopes.names);
            self.menus.bytes += 128 + 48 * list.branches.len();
            list.into()
        }))
    }
}
