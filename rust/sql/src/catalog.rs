//! A database, by the numbers of its names.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokensieve_limits::meter;

use crate::names::{Name, Names, Term};
use crate::scope::{Relation, RelationId, Scopes};
use crate::{ColumnKind, Database, Dialect, Result, SqlOptions};

const TYPES: &str = "integer int bigint smallint tinyint signed unsigned real float double numeric \
    number decimal text string char character varchar nchar nvarchar blob boolean bool date \
    datetime time timestamp";
const COLLATIONS: &str = "binary nocase rtrim";

/// A word becomes unlike every known one by ending in more of these than any does.
pub(crate) const FILLER: u8 = b'q';

pub(crate) struct Entry {
    pub relation: RelationId,
    pub is_function: bool,
    /// The columns that a statement may write. Empty if the table cannot be changed.
    pub writable: Vec<Name>,
    pub can_return: bool,
}

/// The counts of arguments that a function takes in each use, as bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Arities {
    pub scalar: u128,
    pub aggregate: u128,
    pub window: u128,
}

impl Arities {
    pub fn any(self) -> u128 {
        self.scalar | self.aggregate | self.window
    }
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub tables: IndexMap<Name, Entry, FxBuildHasher>,
    /// By database, the tables that `FROM` may name after it and a dot.
    pub schemas: IndexMap<Name, IndexMap<Name, RelationId, FxBuildHasher>, FxBuildHasher>,
    /// By column, the tables that have it and need no schema.
    pub columns: IndexMap<Name, Vec<Name>, FxBuildHasher>,
    /// Each with its place in `arities`.
    pub functions: IndexMap<Name, u32, FxBuildHasher>,
    pub arities: IndexSet<Arities, FxBuildHasher>,
    /// As the database spells them.
    pub spellings: FxHashMap<Name, String>,
    pub rowids: [Name; 3],
    pub types: Vec<Name>,
    pub collations: Vec<Name>,
    pub aliases: Option<Vec<Name>>,
    pub writes: bool,
    pub dialect: Dialect,
    /// The most [`FILLER`]s that a known name ends in.
    pub fillers: usize,
}

impl Catalog {
    pub fn new(database: &Database, options: &SqlOptions, scopes: &mut Scopes) -> Result<Self> {
        let names = &mut scopes.names;
        let mut words = |list: &str| list.split_whitespace().map(|it| names.known(it)).collect();
        let mut catalog = Self {
            types: words(TYPES),
            collations: words(COLLATIONS),
            rowids: scopes.rowids,
            writes: options.writes,
            dialect: database.dialect,
            ..Self::default()
        };
        for table in &database.tables {
            let Some(name) = catalog.add(&mut scopes.names, &table.name)? else { continue };
            let schema = catalog.add(&mut scopes.names, &table.schema)?;
            let is_bare = !table.needs_schema && !catalog.tables.contains_key(&name);
            if table.columns.is_empty() || (!is_bare && schema.is_none()) {
                continue;
            }
            let mut relation = Relation { has_rowid: table.has_rowid, ..Relation::default() };
            let mut writable = Vec::new();
            for column in &table.columns {
                let own = catalog.add(&mut scopes.names, &column.name)?;
                match column.kind {
                    ColumnKind::Hidden => relation.hidden.extend(own),
                    _ => relation.columns.push(own),
                }
                writable.extend((column.kind == ColumnKind::Stored).then_some(own));
                if let Some(own) = own {
                    scopes.names[own].is_column = true;
                    let tables = catalog.columns.entry(own).or_default();
                    tables.extend((is_bare && !table.is_function).then_some(name));
                }
            }
            let writable: Option<_> = writable.into_iter().collect();
            let entry = Entry {
                relation: scopes.relation(relation),
                is_function: table.is_function,
                writable: writable.filter(|_| table.is_writable).unwrap_or_default(),
                can_return: table.can_return,
            };
            if let Some(schema) = schema.filter(|_| !table.is_function) {
                catalog.schemas.entry(schema).or_default().entry(name).or_insert(entry.relation);
            }
            catalog.tables.extend(is_bare.then_some((name, entry)));
        }
        for collation in &database.collations {
            let name = catalog.add(&mut scopes.names, collation)?;
            catalog.collations.extend(name);
        }
        for function in &database.functions {
            let Some(name) = catalog.add(&mut scopes.names, &function.name)? else { continue };
            let crate::Function { scalar, aggregate, window, .. } = *function;
            let place = catalog.arities.insert_full(Arities { scalar, aggregate, window }).0;
            catalog.functions.insert(name, place as u32);
        }
        if let Some(aliases) = &options.aliases {
            let names = aliases.iter().map(|alias| catalog.add(&mut scopes.names, alias));
            let mut names: Vec<_> = names.filter_map(Result::transpose).collect::<Result<_>>()?;
            names.sort_unstable();
            catalog.aliases = Some(names);
        }
        Ok(catalog)
    }

    /// The name of `text`, if a statement can spell it.
    fn add(&mut self, names: &mut Names, text: &str) -> Result<Option<Name>> {
        meter::charge(32 + 8 * text.len())?;
        if text.is_empty() || text.contains('\0') {
            return Ok(None);
        }
        let name = names.known(text);
        self.spellings.entry(name).or_insert_with(|| text.to_owned());
        self.fillers = self.fillers.max(names.trailing(name, FILLER));
        Ok(Some(name))
    }

    /// Returns whether the function that the operator `term` calls is there.
    pub fn has_operator(&self, names: &Names, term: Term) -> bool {
        let place = self.functions.get(&names.of_term(term));
        place.is_some_and(|&place| self.arities[place as usize].scalar & 1 << 2 != 0)
    }
}
