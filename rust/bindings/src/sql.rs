//! A database's description, from the plain values in which Python keeps it.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tokensieve::sql::{Column, ColumnKind, Database, Dialect, Function, Table};

type Any<'py> = Bound<'py, PyAny>;

pub fn database(given: &Any<'_>) -> PyResult<Database> {
    let dialect = Dialect {
        has_right_joins: flag(given, "right_joins")?,
        has_quoted_strings: flag(given, "quoted_strings")?,
    };
    let (tables, functions) = (each(given, "tables", table)?, each(given, "functions", function)?);
    Ok(Database { tables, functions, collations: optional(given, "collations")?, dialect })
}

fn table(given: &Any<'_>) -> PyResult<Table> {
    Ok(Table {
        name: given.get_item("name")?.extract()?,
        schema: optional(given, "schema")?,
        needs_schema: optional(given, "needs_schema")?,
        columns: each(given, "columns", column)?,
        has_rowid: flag(given, "rowid")?,
        is_function: flag(given, "function")?,
        is_writable: flag(given, "writable")?,
        can_return: flag(given, "returning")?,
    })
}

fn column(given: &Any<'_>) -> PyResult<Column> {
    let [name, kind]: [String; 2] = given.extract()?;
    let kind = match kind.as_str() {
        "stored" => ColumnKind::Stored,
        "generated" => ColumnKind::Generated,
        "hidden" => ColumnKind::Hidden,
        _ => return Err(PyValueError::new_err("a column is stored, generated or hidden")),
    };
    Ok(Column { name, kind })
}

fn function(given: &Any<'_>) -> PyResult<Function> {
    let counts = |key: &str| given.get_item(key)?.extract::<u128>();
    let (scalar, aggregate, window) = (counts("scalar")?, counts("aggregate")?, counts("window")?);
    Ok(Function { name: given.get_item("name")?.extract()?, scalar, aggregate, window })
}

fn flag(given: &Any<'_>, key: &str) -> PyResult<bool> {
    given.get_item(key)?.extract()
}

fn optional<'py, T>(given: &Any<'py>, key: &str) -> PyResult<T>
where
    T: Default + FromPyObjectOwned<'py>,
{
    if !given.contains(key)? {
        return Ok(T::default());
    }
    given.get_item(key)?.extract().map_err(Into::into)
}

fn each<T>(given: &Any<'_>, key: &str, read: fn(&Any<'_>) -> PyResult<T>) -> PyResult<Vec<T>> {
    given.get_item(key)?.try_iter()?.map(|item| read(&item?)).collect()
}
