//! Describes a SQLite database to [`Constraint::sql`].

use tokensieve_limits::Exceeded;
use tokensieve_sql::SqlLanguage;
pub use tokensieve_sql::{Column, ColumnKind, Database, Dialect, Function, SqlOptions, Table};

use crate::constraint::Kind;
use crate::{Constraint, Error, Limits};

/// About the source that one name would be.
const NAME_BYTES: usize = 16;

impl Constraint {
    /// Returns statements that SQLite can prepare against `database`.
    ///
    /// ```
    /// use tokensieve::sql::{Column, Database, SqlOptions, Table};
    /// use tokensieve::{Constraint, Limits};
    ///
    /// let columns = vec![Column { name: "age".into(), ..Column::default() }];
    /// let tables = vec![Table { name: "users".into(), columns, ..Table::default() }];
    /// let database = Database { tables, ..Database::default() };
    /// let query = Constraint::sql(&database, &SqlOptions::default(), &Limits::default())?;
    /// assert!(query.matches("SELECT age AS years FROM users ORDER BY years")?);
    /// assert!(!query.matches("SELECT u.age FROM users")?);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn sql(database: &Database, options: &SqlOptions, limits: &Limits) -> Result<Self, Error> {
        let columns = database.tables.iter().flat_map(|table| &table.columns).map(|it| &it.name);
        let names = database.tables.iter().map(|table| &table.name).chain(columns);
        let names = names.chain(options.aliases.iter().flatten());
        let source_bytes = names.map(|name| NAME_BYTES + name.len()).sum();
        Self::read(limits, source_bytes, || {
            tokensieve_limits::SOURCE_BYTES.check(source_bytes)?;
            Ok(Kind::Sql(SqlLanguage::new(database, options)?.into()))
        })
    }
}

pub(super) fn too_hard(limit: Exceeded) -> Error {
    Error::stepping(format!("reading the statement {limit}"))
}
