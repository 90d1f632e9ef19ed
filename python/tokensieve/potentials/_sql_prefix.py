"""What is already settled in the beginning of a SQLite query.

Only the outermost query is examined: SQLite may discard a subquery, or an unused common table,
without resolving its names.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<gap>[ \t\n\f\r]+|--[^\n]*\n|/\*.*?\*/)
    |(?P<open>--.*|/\*.*)
    |(?P<mark>\?[0-9]*|[:@$\#](?:[\w$\x80-\U0010ffff]|::)+(?:\([^\s)]*\))?)
    |(?:'[^']*'?)+|(?:"[^"]*"?)+|(?:`[^`]*`?)+|\[[^]]*]?|[\w$\x80-\U0010ffff]+|.""",
    re.DOTALL | re.VERBOSE,
)

_BLANK = ("gap", "open")

QUERY_WORDS = frozenset({"select", "with", "values"})

_COMPOUNDS = frozenset({"union", "intersect", "except"})
_CLAUSES = frozenset({"where", "group", "having", "order", "limit"}) | _COMPOUNDS

# Whether these are keywords or names depends on the two tokens after them.
_UNSURE = frozenset({"window", "over", "filter"})


class Token(NamedTuple):
    text: str
    start: int
    depth: int
    """The number of parentheses around it."""

    @property
    def word(self) -> str:
        return self.text.lower()

    @property
    def name(self) -> str:
        return self.word.strip("\"'`[]")

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def words(text: str) -> list[str]:
    """All the tokens of a finished text, in lower case."""
    return [found[0].lower() for found in _TOKEN.finditer(text) if found.lastgroup not in _BLANK]


def bare(query: str) -> str:
    """`query` as a subquery can be: with no comments or semicolon, and NULL for placeholders."""

    def plain(found: re.Match[str]) -> str:
        return (
            " NULL " if found["mark"] else " " if found.lastgroup or found[0] == ";" else found[0]
        )

    return _TOKEN.sub(plain, query)


def settled_tokens(text: str) -> list[Token]:
    """The tokens that no further text can change, without blanks and comments."""
    tokens: list[Token] = []
    depth = settled = 0
    for found in _TOKEN.finditer(text):
        if found.lastgroup not in _BLANK:
            depth -= found[0] == ")"
            tokens.append(Token(found[0], found.start(), depth))
            depth += found[0] == "("
        if found["gap"] or found[0] in "(),;":
            settled = len(tokens)
    del tokens[settled:]
    while any(token.word in _UNSURE for token in tokens[-2:]):
        tokens.pop()
    return tokens


def closed_clauses(tokens: list[Token]) -> int:
    """The offset at which the last clause begins that comes after a FROM clause's place, or 0."""
    return max((t.start for t in tokens if not t.depth and t.word in _CLAUSES), default=0)


def table_names(tokens: list[Token]) -> Iterator[Token]:
    """The names in FROM clauses that can only be of tables or of schemas."""
    outer = [token for token in tokens if not token.depth]
    words = [token.word for token in outer]
    body = next((n for n, word in enumerate(words) if word in ("select", "values")), len(words))
    defined = {token.name for token in outer[:body]}
    is_in_from = False
    for place in range(body + 1, len(outer) - 1):
        word, after = words[place], outer[place + 1]
        is_from = word == "from" and words[place - 1] != "distinct"
        is_in_from = is_from or (is_in_from and word not in _CLAUSES and word != "window")
        if is_in_from and (is_from or word in (",", "join")) and after.name not in {*defined, "("}:
            yield after
