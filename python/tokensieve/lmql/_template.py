"""Reading a string of a query: literal text, `{expressions}`, `{:roles}` and `[holes]`."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from .._display import brief
from ._source import QueryError, restore_escapes

T = TypeVar("T")

_SPECIAL = re.compile(r"\[\[|\]\]|\{\{|\}\}|\{:(\w+)\}|[\[{]")
_NAME = re.compile(r"(?<![\w.@])([^\W\d]\w*)\s*(:|\Z)")
# Bounds the search for the bracket that closes a hole or an expression.
_MOST_INNER_BRACKETS = 64


@dataclass(frozen=True)
class Role:
    name: str


@dataclass(frozen=True)
class Variable:
    name: str
    type: ast.expr | None
    decorators: list[ast.expr]


Segment = str | ast.FormattedValue | Role | Variable


def segments(string: ast.Constant | ast.JoinedStr) -> Iterator[Segment]:
    for part in string.values if isinstance(string, ast.JoinedStr) else [string]:
        if isinstance(part, ast.FormattedValue):
            yield part
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            text = part.value
            # Python has read an f-string's braces already.
            text = text if part is string else re.sub("[{}]", r"\g<0>\g<0>", text)
            yield from _segments(text, string.lineno, string.end_lineno or string.lineno)


def _segments(text: str, first_line: int, last_line: int) -> Iterator[Segment]:
    at = 0
    while found := _SPECIAL.search(text, at):
        yield text[at : found.start()]
        at, segment = found.end(), None
        line = first_line
        if last_line > first_line:
            line = min(first_line + text.count("\n", 0, at), last_line)
        if found[1]:
            yield Role(found[1])
        elif len(found[0]) == 2:
            yield found[0][0]
        elif found[0] == "[":
            segment, at = _closed(text, at, "]", _variable, line)
            for node in filter(None, [segment.type, *segment.decorators]):
                _place(node, line)
            yield segment
        else:
            value, at = _closed(text, at, "}", _formatted, line)
            _place(value, line)
            yield value
    yield text[at:]


def _closed(
    text: str, start: int, closer: str, read: Callable[[str], T | None], line: int
) -> tuple[T, int]:
    """What `read` makes of the text up to the first `closer` that suits it, and where that ends."""
    end = start - 1
    for _ in range(_MOST_INNER_BRACKETS):
        if (end := text.find(closer, end + 1)) < 0:
            break
        if (segment := read(text[start:end])) is not None:
            return segment, end + 1
    shown = brief(text[start - 1 : text.find(closer, start) + 1 or None])
    opener, what = text[start - 1], "[NAME], [NAME: type] or [@f NAME]"
    raise QueryError(
        f"{shown} is not {what if opener == '[' else 'an expression'}; "
        f"write {opener * 2} for a plain {opener}",
        line,
    )


def _parse(text: str) -> ast.expr | None:
    try:
        return ast.parse(restore_escapes(text.strip()), mode="eval").body
    except (SyntaxError, ValueError):
        return None


def _place(tree: ast.expr, line: int) -> None:
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)


def _formatted(text: str) -> ast.FormattedValue | None:
    if (value := _parse(text)) is not None:
        return ast.FormattedValue(value, -1, None)
    match _parse(f"f'''{{{text}}}'''"):
        case ast.JoinedStr(values=[ast.FormattedValue() as formatted]):
            return formatted
    return None


def _variable(text: str) -> Variable | None:
    for found in _NAME.finditer(text):
        before, kind = text[: found.start()].strip(), _parse(text[found.end() :])
        if (found[2] and kind is None) or not isinstance(_parse(found[1]), ast.Name):
            continue
        # `_ @f @g(1)` is a chain of matrix products.
        chain = _parse(f"_ {before}") if before[:1] in ("", "@") else None
        decorators: list[ast.expr] = []
        while isinstance(chain, ast.BinOp) and isinstance(chain.op, ast.MatMult):
            decorators, chain = [chain.right, *decorators], chain.left
        if isinstance(chain, ast.Name):
            return Variable(found[1], kind, decorators)
    return None
