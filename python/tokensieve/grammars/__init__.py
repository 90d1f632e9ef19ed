"""Ready-made grammars: JSON, Python and SQL."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from .._constraints import Lark
from ._names import any_names, database_names

if TYPE_CHECKING:
    import sqlite3

__all__ = ["json", "python", "sql"]

_SQL_FRAME = r"""
start: statement [";"]
%import sql.statement
%ignore /[ \t\r\n]+/
"""


@cache
def json() -> Lark:
    """Any JSON text, as RFC 8259 defines it."""
    return Lark(_source("json"), lexer="exact")


@cache
def python() -> Lark:
    """A module in the syntax of Python 3.12."""
    return Lark(_source("python"), lexer="exact", indent=True)


def sql(
    connection: "sqlite3.Connection | None" = None,
    *,
    aliases: Iterable[str] = (),
    writes: bool = False,
) -> Lark:
    """One `SELECT` statement in SQLite's dialect.

    Args:
        connection: If given, only the tables, views, columns and functions that it has now can be
            named. A table may take a short alias, such as `u` or `T1`.
        aliases: With a connection, more names that a query may define and then refer to.
        writes: Admits `INSERT`, `UPDATE` and `DELETE` too.
    """
    if isinstance(aliases, str):
        raise TypeError("aliases must be a list of names, not one string")
    names = any_names() if connection is None else database_names(connection, list(aliases))
    changes = "%extend statement: change\n" if writes else ""
    return Lark(_SQL_FRAME, lexer="exact", imports={"sql": _source("sql") + changes + names})


def _source(name: str) -> str:
    return (Path(__file__).parent / f"{name}.lark").read_text(encoding="utf-8")
