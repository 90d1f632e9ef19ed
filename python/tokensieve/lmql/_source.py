"""Splitting a query into its clauses, each parsed as Python on its own lines."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from .._errors import Error

DECODERS = ("argmax", "sample", "beam", "beam_search", "beam_sample", "beam_var", "var", "best_k")
INLINE_WHERE, INLINE_DISTRIBUTION = "__where__", "__distribution__"

_MOST_CHARACTERS = 1 << 20
_CLAUSES = ("from", "where", "distribution", "scoring")
_AFTER_NAMES = ("=", ".", ",", "+=", ":")
_STRING_OR_COMMENT = re.compile(
    r"""#.*|"{3}(?s:\\.|[^\\])*?"{3}|'{3}(?s:\\.|[^\\])*?'{3}"""
    r"""|("(?s:\\.|[^"\\])*"|'(?s:\\.|[^'\\])*')"""
)


class QueryError(Error, ValueError):
    """A query is malformed, or uses something that is not supported, on its `line`."""

    __module__ = "tokensieve.lmql"

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message, line)
        self.line = line

    def __str__(self) -> str:
        return f"line {self.line}: {self.args[0]}"[:900]


@dataclass
class Clauses:
    prologue: list[ast.stmt] = field(default_factory=list)
    """What comes before a decoder's clause."""
    body: list[ast.stmt] = field(default_factory=list)
    """A string with inline clauses is a tuple: the string, then each clause after its marker."""
    expressions: dict[str, ast.expr] = field(default_factory=dict)
    """The "decoder", "from", "where" and "distribution" clauses that the query has."""


class _Token(NamedTuple):
    """A token outside all brackets. A bracketed group or an f-string is one token."""

    text: str
    start: int
    end: int
    is_string: bool
    is_first: bool
    """Whether it begins a logical line."""


def restore_escapes(text: str) -> str:
    """`text` with each line feed inside a one-line string written as an escape again."""
    return _STRING_OR_COMMENT.sub(
        lambda found: re.sub(r"(?<!\\)\n", r"\\n", found[0]) if found[1] else found[0], text
    )


def split(source: str, first_line: int = 1) -> Clauses:
    if len(source) > _MOST_CHARACTERS:
        raise QueryError(f"a query may have at most {_MOST_CHARACTERS} characters", first_line)
    source = "\n" * (first_line - 1) + re.sub("\r\n?", "\n", source.removeprefix("\ufeff"))
    if (nul := source.find("\0")) >= 0:
        raise QueryError("the query has a NUL character; is it UTF-8?", _line(source, nul))
    tokens, clauses, body_start = list(_tokens(source)), Clauses(), 0

    if (at := _decoder(source, tokens)) is not None:
        count = 2 if _text(tokens, at + 1).startswith("(") and not tokens[at + 1].is_first else 1
        start, body_start = tokens[at].start, tokens[at + count - 1].end
        clauses.prologue = _block(source, 0, start, _edits(tokens[:at]))
        clauses.expressions["decoder"] = _expression(source, start, body_start, "decoder")
        tokens = tokens[at + count :]

    starts = _clause_starts(tokens)
    ends = [*(tokens[at].start for at in starts), len(source)]
    body = tokens[: starts[0]] if starts else tokens
    clauses.body = _block(source, body_start, ends[0], _edits(body))
    for at, end in zip(starts, ends[1:], strict=True):
        name, line = tokens[at].text.lower(), _line(source, tokens[at].start)
        if name == "scoring":
            raise QueryError("the scoring clause is not supported", line)
        if name in clauses.expressions:
            raise QueryError(f"the query has a second {name} clause", line)
        clauses.expressions[name] = _expression(source, tokens[at].end, end, name)
    return clauses


def _line(source: str, offset: int) -> int:
    return source.count("\n", 0, offset) + 1


def _text(tokens: list[_Token], at: int) -> str:
    return tokens[at].text if 0 <= at < len(tokens) else ""


def _tokens(source: str) -> Iterator[_Token]:
    # Inside brackets the tokenizer ignores indentation, which the clauses do not keep to.
    lines = io.StringIO(f"(\n{source}\n)")
    offsets = [0, 0, 0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    opened: list[int] = []
    is_first = True
    try:
        for token in tokenize.generate_tokens(lines.readline):
            row, kind = token.start[0], tokenize.tok_name[token.type]
            if row == 1 or kind == "COMMENT":
                continue
            if row >= len(offsets) - 1:
                break
            start, end = (offsets[row] + column for row, column in (token.start, token.end))
            is_bracket = kind == "OP" and token.string in "()[]{}"
            if kind == "FSTRING_START" or (is_bracket and token.string in "([{"):
                opened.append(start)
            elif kind == "FSTRING_END" or is_bracket:
                if not opened:
                    raise QueryError(f"unmatched {token.string!r}", row - 1)
                start = opened.pop()
            elif kind == "NL":
                is_first |= not opened
                continue
            elif kind == "ERRORTOKEN" and token.string in ("'", '"'):
                raise QueryError("a string is not closed", row - 1)
            if not opened:
                is_string = kind in ("STRING", "FSTRING_END")
                yield _Token(source[start:end], start, end, is_string, is_first)
                is_first = False
    except tokenize.TokenError as error:
        if not opened:
            raise QueryError(
                error.args[0].partition(" (detected")[0], error.args[1][0] - 1
            ) from None
    if opened:
        raise QueryError(f"{source[opened[-1]]!r} is never closed", _line(source, opened[-1]))


def _column(source: str, offset: int) -> int:
    return offset - source.rfind("\n", 0, offset) - 1


def _decoder(source: str, tokens: list[_Token]) -> int | None:
    """The place of the decoder's name, which begins an outermost line and is no variable."""
    bound = set(_bound_names(tokens))
    for at, token in enumerate(tokens):
        if not token.is_first or _column(source, token.start) > _column(source, tokens[0].start):
            continue
        if token.text.lower() not in DECODERS or _text(tokens, at + 1)[:1] in "=.,[:+-*":
            continue
        if token.text not in bound or _heads_block(source, tokens, at):
            return at
    return None


def _bound_names(tokens: list[_Token]) -> Iterator[str]:
    """The names that the query defines, assigns or imports."""
    is_import = False
    for before, token in pairwise(tokens):
        is_import = (is_import or before.text == "import") and not token.is_first
        if before.text in ("def", "class"):
            yield token.text
        elif before.is_first and token.text == "=":
            yield before.text
        elif is_import:
            yield from re.findall(r"\w+", token.text)


def _heads_block(source: str, tokens: list[_Token], at: int) -> bool:
    """Whether a string follows the name or call at `at` on its line, or an indented line does."""
    after = at + 1 + _text(tokens, at + 1).startswith("(")
    if after >= len(tokens):
        return False
    if not tokens[after].is_first:
        return tokens[after].is_string
    return _column(source, tokens[after].start) > _column(source, tokens[at].start)


def _clause_starts(tokens: list[_Token]) -> list[int]:
    starts: list[int] = []
    line: list[_Token] = []
    bound = set(_bound_names(tokens))
    for at, token in enumerate(tokens):
        line = [*([] if token.is_first else line[:1]), token]
        name, before = token.text.lower(), _text(tokens, at - 1)
        if name not in _CLAUSES or before == "." or _text(tokens, at + 1) in _AFTER_NAMES:
            continue
        if token.text in bound and token.text not in (name, name.upper()):
            continue
        if name == "from":
            is_clause = before != "yield" and line[0].text != "raise" and not _imports(tokens, at)
        else:
            is_clause = token.is_first or bool(starts)
        if is_clause:
            starts.append(at)
    return starts


def _imports(tokens: list[_Token], at: int) -> bool:
    for later in range(at + 1, len(tokens)):
        if tokens[later].is_first or tokens[later].text == "import":
            return not tokens[later].is_first
    return False


def _edits(tokens: list[_Token]) -> dict[tuple[int, int], str]:
    """What turns each string with inline clauses into a tuple."""
    markers = {"where": INLINE_WHERE, "distribution": INLINE_DISTRIBUTION}
    edits, is_inline = {}, False
    for before, token in pairwise(tokens):
        is_inline &= not token.is_first
        marker = markers.get(token.text.lower())
        if marker and not token.is_first and (before.is_string or is_inline) and before.text != ".":
            edits[token.start, token.end], is_inline = f", {marker},", True
    return edits


def _block(source: str, start: int, end: int, edits: dict[tuple[int, int], str]) -> list[ast.stmt]:
    pieces, at = [" " * _column(source, start)], start
    for (edit_start, edit_end), text in edits.items():
        pieces += [source[at:edit_start], text]
        at = edit_end
    text = "".join([*pieces, source[at:end]])
    if not (first := re.search(r"(?m)^([ \t]*)[^\s#]", text)):
        return []
    # The lines of a long string lose the block's indentation too, as in LMQL.
    text = re.sub(rf"(?m)^[ \t]{{0,{len(first[1])}}}", "", text)
    tree = _parse("\n" * (_line(source, start) - 1) + text, "exec", "")
    assert isinstance(tree, ast.Module)
    return tree.body


def _expression(source: str, start: int, end: int, name: str) -> ast.expr:
    line = _line(source, start)
    tree = _parse("\n" * (line - 1) + f"({source[start:end].rstrip()}\n)", "eval", name)
    assert isinstance(tree, ast.Expression)
    if isinstance(tree.body, ast.Tuple):
        raise QueryError(f"the {name} clause must be one expression", line)
    return tree.body


def _parse(text: str, mode: str, clause: str) -> ast.AST:
    try:
        tree: ast.AST = ast.parse(text, "<query>", mode)
    except SyntaxError as error:
        place = f" in the {clause} clause" if clause else ""
        line = min(error.lineno or 1, text.count("\n") + (not clause))
        raise QueryError(f"{error.msg}{place}", line) from None
    return tree
