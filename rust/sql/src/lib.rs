//! SQLite statements that prepare against one database, and their token masks.
//!
//! `parse` takes lexemes and follows each query's `scope`, and `lex` makes lexemes of bytes. Those
//! alone define the language. `advice` names a next lexeme for each state, and so writes a
//! completion: `price` counts its tokens, and a state that has none is refused. `menu` lists the
//! words that may come next, and `mask` finds their tokens.
//!
//! ```
//! use tokensieve_sql::{Column, Database, SqlLanguage, SqlOptions, Table};
//!
//! let columns = vec![Column { name: "age".into(), ..Column::default() }];
//! let tables = vec![Table { name: "users".into(), columns, ..Table::default() }];
//! let sql = SqlLanguage::new(&Database { tables, ..Database::default() }, &SqlOptions::default())?;
//! assert!(sql.matches(b"SELECT u.age FROM users u")?);
//! assert!(!sql.matches(b"SELECT age FROM users u, users v")?);
//! # Ok::<(), tokensieve_limits::Exceeded>(())
//! ```

mod advice;
mod catalog;
mod database;
mod diagnose;
mod embed;
mod language;
mod lex;
mod machine;
mod mask;
mod menu;
mod names;
mod parse;
mod price;
mod resolve;
mod runs;
mod scope;
mod table;

pub use database::{Column, ColumnKind, Database, Dialect, Function, SqlOptions, Table};
pub use embed::SqlState;
pub use language::SqlLanguage;
pub use machine::{SqlMachine, SqlPoint};
pub use names::is_word_byte;
pub use runs::SqlTables;

type Result<T> = std::result::Result<T, tokensieve_limits::Exceeded>;
