"""Ready-made grammars: JSON, Python and SQL."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from .._constraints import Constraint, Lark
from ._database import Sql, describe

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
    aliases: Iterable[str] | None = None,
    writes: bool = False,
) -> Constraint:
    """One `SELECT` statement in SQLite's dialect.

    Args:
        connection: If given, SQLite can prepare every statement against the tables, views and
            functions that the connection has now. Without one, only syntax is enforced.
        aliases: A select list may name a column that a subquery in its `FROM` goes on to define.
            By default that can be any name. Given a list, even an empty one, it must be in the
            list or be one of the database's columns.
        writes: Admits `INSERT`, `UPDATE` and `DELETE` too.
    """
    if isinstance(aliases, str):
        raise TypeError("aliases must be a list of names, not one string")
    if connection is not None:
        return Sql(describe(connection, writes), aliases, writes)
    changes = "%extend statement: change\n" if writes else ""
    return Lark(_SQL_FRAME, lexer="exact", imports={"sql": _source("sql") + changes})


def _source(name: str) -> str:
    return (Path(__file__).parent / f"{name}.lark").read_text(encoding="utf-8")
