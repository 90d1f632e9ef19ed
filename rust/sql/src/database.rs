//! What a statement may name, as its user describes it.

/// The tables and functions of one SQLite connection.
#[derive(Clone, Debug, Default)]
pub struct Database {
    /// Of two that one name reaches, the first counts.
    pub tables: Vec<Table>,
    /// Those named `match`, `regexp` and `->` also bring their operators.
    pub functions: Vec<Function>,
    /// Those beside `binary`, `nocase` and `rtrim`.
    pub collations: Vec<String>,
    /// What depends on SQLite's version and build.
    pub dialect: Dialect,
}

/// A table or a view.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Without quotes. ASCII letters match in either case, as in every name.
    pub name: String,
    /// The name of its database, as in `FROM schema.name`. Empty if it may not be named so.
    pub schema: String,
    /// Whether its name alone reaches a table of another database.
    pub needs_schema: bool,
    /// In the order of `SELECT *`.
    pub columns: Vec<Column>,
    /// Whether it has `rowid`, `oid` and `_rowid_`.
    pub has_rowid: bool,
    /// Whether it is called with one or two arguments, as `json_each` is.
    pub is_function: bool,
    /// Whether `INSERT`, `UPDATE` and `DELETE` prepare for it.
    pub is_writable: bool,
    /// Whether they do with `RETURNING` too.
    pub can_return: bool,
}

/// A column of a [`Table`].
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// Without quotes.
    pub name: String,
    /// How it may be used.
    pub kind: ColumnKind,
}

/// How a [`Column`] may be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColumnKind {
    /// It can be read and written.
    #[default]
    Stored,
    /// It can only be read.
    Generated,
    /// A virtual table's, which `*` leaves out. A condition can only `MATCH` it.
    Hidden,
}

/// A function. In each number, bit `n` says that it takes `n` arguments in that use.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Without quotes.
    pub name: String,
    /// On one row.
    pub scalar: u128,
    /// On a group.
    pub aggregate: u128,
    /// With `OVER`.
    pub window: u128,
}

/// What depends on SQLite's version and build.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    /// `RIGHT JOIN`, `FULL JOIN`, `IS DISTINCT FROM` and `HAVING` with no groups, which came in 3.39.
    pub has_right_joins: bool,
    /// Whether a text in double quotes that names nothing is a string.
    pub has_quoted_strings: bool,
}

/// Which statements are wanted.
#[derive(Clone, Debug, Default)]
pub struct SqlOptions {
    /// If present, the only names, beside the database's columns, that a select list may use for a
    /// column that a subquery in its `FROM` has yet to define.
    pub aliases: Option<Vec<String>>,
    /// Admits `INSERT`, `UPDATE` and `DELETE` too.
    pub writes: bool,
}
