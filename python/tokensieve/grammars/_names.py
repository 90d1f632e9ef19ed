"""The part of the SQL grammar that spells words: keywords, and what a query may name."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._errors import ConstraintError

if TYPE_CHECKING:
    import sqlite3

# SQLite takes these words for names only in quotes.
_RESERVED = frozenset(
    """add all alter and as autoincrement between case cast check collate commit constraint create
    cross current_date current_time current_timestamp default deferrable delete distinct drop else
    escape except exists foreign from full glob group having in index indexed inner insert intersect
    into is isnull join left like limit match natural not nothing notnull null on or order outer
    primary raise recursive references regexp returning right select set table then to transaction
    union unique update using values when where with""".split()  # noqa: SIM905
)
_KEYWORDS = """all and as asc between by case cast collate cross current default delete desc
    distinct else end escape except exists filter first following from full glob group groups having
    ignore in inner insert intersect into is join last left like limit natural not nulls offset on
    or order outer over partition preceding range recursive replace returning right row rows select
    set then unbounded union update using values when where with""".split()  # noqa: SIM905
_WORD = r"[A-Za-z_\x80-\U0010ffff][0-9A-Za-z_$\x80-\U0010ffff]*"
_BREAK = r"(?![0-9A-Za-z_$\x80-\U0010ffff])"
_UNRESERVED = f"(?!(?ai:{'|'.join(sorted(_RESERVED))}){_BREAK})"
_COMMON = [
    *(f"{word.upper()}: /(?ai:{word})/ BREAK" for word in _KEYWORDS),
    f"BREAK: /{_BREAK}/",
    f"UNRESERVED: /{_UNRESERVED}/",
    rf'IDENTIFIER: UNRESERVED /{_WORD}/ BREAK | /"(?:[^"\x00]|"")+"(?!")/'
    r" | /`(?:[^`\x00]|``)+`(?!`)/ | /\[[^\]\x00]+\]/",
]


def any_names() -> str:
    rules = [f"{rule}: IDENTIFIER" for rule in ("column", "qualifier", "alias", "view", "function")]
    rules += ['table: IDENTIFIER "." IDENTIFIER', 'reference: (IDENTIFIER ".")~0..2 IDENTIFIER']
    return "\n".join([*_COMMON, *rules, "lone: expression"])


def database_names(connection: "sqlite3.Connection", aliases: list[str]) -> str:
    tables = _tables(connection)
    if not tables:
        raise ConstraintError("the database has no tables")
    functions = {name for (name,) in _rows(connection, "SELECT name FROM pragma_function_list")}
    callable_ = sorted(f for f in functions - _RESERVED - {"load_extension"} if f.isidentifier())
    columns = [column for names in tables.values() for column in names]
    # One terminal for all tables is far cheaper to mask than one for each.
    qualified = [f'({_spellings([t])}) "." ({_spellings(names)})' for t, names in tables.items()]
    short = "UNRESERVED /[A-Za-z]{1,2}[0-9]{0,2}/"
    return "\n".join(
        [
            *_COMMON,
            f"TABLE: ({_spellings(tables)}) NAME_END",
            f"COLUMN: ({_spellings([*columns, *aliases])}) NAME_END",
            f"QUALIFIED: ({' | '.join(qualified)}) NAME_END",
            f"ALIAS: ({_spellings(aliases, short)}) NAME_END",
            # Without a definition, a short name here would be a table that does not exist.
            f"VIEW: ({_spellings(aliases)}) NAME_END" if aliases else "",
            f"FUNCTION: /(?ai:{'|'.join(map(_escaped, callable_))})/",
            # Two quotes in a row would not end the name.
            'NAME_END: /(?!["`])/ BREAK',
            "table: TABLE",
            "column: COLUMN",
            'reference: [ALIAS "."] COLUMN | QUALIFIED',
            "qualifier: TABLE | ALIAS",
            "alias: ALIAS",
            f"view: {'VIEW' if aliases else 'TABLE'}",
            "function: FUNCTION",
            "lone: constant",
        ]
    )


def _rows(connection: "sqlite3.Connection", query: str, *values: str) -> list[tuple[str, ...]]:
    """Rows of text, whatever factories the connection has."""
    cursor = connection.cursor()
    cursor.row_factory = None
    rows = cursor.execute(query, values).fetchall()
    return [tuple(v.decode() if isinstance(v, bytes) else v for v in row) for row in rows]


def _tables(connection: "sqlite3.Connection") -> dict[str, list[str]]:
    """The columns of each table and view that a bare name reaches."""
    import sqlite3

    tables: dict[str, list[str]] = {}
    query = "SELECT name FROM pragma_database_list ORDER BY name != 'temp', seq"
    for (database,) in _rows(connection, query):
        catalog = f"{_quoted(database)}.sqlite_master"
        query = f"SELECT name FROM {catalog} WHERE type IN ('table', 'view') ORDER BY name"
        for (table,) in _rows(connection, query):
            if table.lower().startswith("sqlite_") or table in tables:
                continue
            query = "SELECT name FROM pragma_table_xinfo(?, ?) WHERE hidden != 1"
            try:
                tables[table] = [name for (name,) in _rows(connection, query, table, database)]
                # This fails for a table that has no row ids.
                _rows(
                    connection,
                    f"SELECT rowid, oid FROM {_quoted(database)}.{_quoted(table)} LIMIT 0",
                )
                tables[table] += ["rowid", "oid", "_rowid_"]
            except sqlite3.OperationalError as error:
                # A view of a dropped table, or a virtual table without its module, has no use.
                if not str(error).startswith("no such "):
                    raise
    return tables


def _quoted(name: str, quote: str = '"') -> str:
    return quote + name.replace(quote, 2 * quote) + quote


def _spellings(names: Iterable[str], *others: str) -> str:
    """Alternatives for each way to write each name. Only ASCII letters fold, as in SQLite."""
    texts = []
    for name in dict.fromkeys(names):
        if re.fullmatch(_WORD, name) and name.lower() not in _RESERVED:
            texts.append(name)
        texts += [_quoted(name, quote) for quote in '"`']
        if "]" not in name:
            texts.append(f"[{name}]")
    listed = [f"/(?ai:{'|'.join(map(_escaped, texts))})/"] if texts else []
    return " | ".join([*listed, *others])


def _escaped(text: str) -> str:
    """`text` inside a Lark regular expression. Lark passes octal escapes on as they are."""
    return re.sub(r"(?a)[^\w\x80-\U0010ffff]", lambda found: f"\\{ord(found[0]):03o}", text)
