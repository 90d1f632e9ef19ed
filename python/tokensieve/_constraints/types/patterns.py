"""The pattern of a field, rewritten from Rust's or Python's dialect into ECMA-262.

The dialects share their structure but differ over which characters an atom matches. An atom whose
ECMA-262 reading is the same is kept. For any other, Pydantic's own engine is asked which characters
match, and they are listed.
"""

import re
import struct
import sys
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator

from ..._display import brief
from ..._errors import ConstraintError
from ..regular import Regex
from .place import Place

_PYTHON = "python-re"
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}

_ESCAPE = r"\\(?:[pPxuUN]\{[^}]*\}|[pP].|x..|u....|U........|0[0-7]{0,2}|.)"
_TOKEN = re.compile(
    rf"""(?P<flags>\(\?(?P<on>[a-zA-Z]*)(?:-(?P<off>[a-zA-Z]*))?(?P<scope>[:)]))
      | (?P<look>\(\?<?[=!])
      | (?P<group>\((?:\?P?<[^>]*>|(?!\?)))
      | (?P<comment>\(\?\#[^)]*\))
      | (?P<repeat>(?:[*+?]|\{{(?:[0-9]+|[0-9]*,[0-9]*)\}})\??)
      | (?P<unsupported>\(|\\[1-9]|\\b\{{)
      | (?P<other>{_ESCAPE}|.)""",
    re.VERBOSE | re.DOTALL,
)
_CLASS_PART = re.compile(rf"{_ESCAPE}|\[\^?\]?|.", re.DOTALL)
_PUNCTUATION = re.compile(r"\\([ -/:-@\[-`{-~])")
_LITERAL = re.compile(rf"[^\\.\[]|{_PUNCTUATION.pattern}|\\[nrt]")
_LISTED = rf"(?!--|&&|~~)(?:[^\\\[\]]|{_PUNCTUATION.pattern}|\\[nrt])"
_FLAT_CLASS = re.compile(rf"\[(?:{_LISTED}|\\[dsw])+\]")

_USUAL = {
    r"\d": r"[\p{Nd}]",
    r"\s": r"[\p{White_Space}]",
    r"\w": r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]",
}
"""What shorthands stand for in Rust, if its Unicode is ours. Messages show these, not the lists."""


class _Scope(NamedTuple):
    flags: frozenset[str]
    is_negated: bool
    """Inside a negative look-around, a narrower anchor would make the pattern wider."""


def translate_pattern(pattern: str | re.Pattern[str], engine: str, place: Place) -> str:
    """A pattern all of whose matches Pydantic accepts for `pattern`."""
    flags = frozenset[str]()
    if not isinstance(pattern, str):
        flags = frozenset(letter for letter, flag in _FLAGS.items() if pattern.flags & flag)
        pattern, engine = pattern.pattern, _PYTHON
    try:
        return "".join(_rewrite(pattern, engine, flags))
    except _Unsupported as error:
        reason = f"{brief(error.args[0])} in the pattern {brief(pattern)} is not supported"
        raise place.refusal(reason) from None


class _Unsupported(Exception):
    """Carries a part of a pattern that has no translation."""


def _rewrite(pattern: str, engine: str, flags: frozenset[str]) -> Iterator[str]:
    scopes = [_Scope(flags, is_negated=False)]
    at, previous = 0, None
    while token := _TOKEN.match(pattern, at):
        kind, text, scope = token.lastgroup, token[0], scopes[-1]
        if text == "[":
            text = pattern[at : _class_end(pattern, at, nests=engine != _PYTHON)]
        elif text == "#" and "x" in scope.flags:
            kind, text = "comment", pattern[at:].partition("\n")[0]
        at += len(text)
        if kind == "comment" or (text.isspace() and "x" in scope.flags):
            continue
        if kind == "unsupported" or kind == previous == "repeat":
            raise _Unsupported(pattern[token.start() : at + 2])
        if kind == "flags":
            changed = _with_flags(scope, token["on"], token["off"] or "")
            if token["scope"] == ":":
                scopes.append(changed)
                yield "(?:"
            else:
                scopes[-1] = changed
        elif kind in ("look", "group"):
            scopes.append(scope._replace(is_negated=scope.is_negated or text[-1] == "!"))
            yield text if kind == "look" else "(?:"
        elif text == ")":
            scopes.pop()
            yield text
        elif kind == "repeat" or text == "|":
            yield text.replace("{,", "{0,")
        else:
            yield _assertion(text, scope, engine) or _atom(text, scope, engine)
        previous = kind


def _with_flags(scope: _Scope, on: str, off: str) -> _Scope:
    if "R" in on:
        raise _Unsupported("(?R)")
    # Rust spells Python's `a` as `-u`.
    added = {*on, *("a" if "u" in off else "")} & _FLAGS.keys()
    return scope._replace(flags=(scope.flags | added) - {*off, *("a" if "u" in on else "")})


def _class_end(pattern: str, start: int, nests: bool) -> int:
    depth = 0
    for part in _CLASS_PART.finditer(pattern, start):
        opens = part[0][0] == "[" and (nests or not depth)
        depth += opens - (not opens and part[0][-1] == "]" and part[0][0] != "\\")
        if not depth:
            return part.end()
    raise _Unsupported(pattern[start:])


def _assertion(text: str, scope: _Scope, engine: str) -> str | None:
    if text in ("^", "$") and "m" in scope.flags:
        return r"(?<![^\n])" if text == "^" else r"(?![^\n])"
    if text == "$" and scope.is_negated:
        return r"(?=\n?$)"
    if text in (r"\b", r"\B"):
        word = _listing(r"\w", scope.flags & {"a"}, engine)
        boundary = f"(?<={word})(?!{word})|(?<!{word})(?={word})"
        if text == r"\b":
            return f"(?:{boundary})"
        # Before version 3.14, Python finds no \B in the empty text.
        is_in_empty = _matcher(text, engine)("")
        return f"(?:(?!{boundary}{'' if is_in_empty else '|^$'}))"
    if engine != _PYTHON and text in (r"\<", r"\>", "{"):
        raise _Unsupported(text)
    return {"^": "^", r"\A": "^", "$": "$", r"\z": "$", r"\Z": "$"}.get(text)


def _atom(text: str, scope: _Scope, engine: str) -> str:
    if text == ".":
        return r"[\s\S]" if "s" in scope.flags else r"[^\n]"
    is_cased = "i" in scope.flags and (len(text) > 1 or text.lower() != text.upper())
    if not is_cased and not ("x" in scope.flags and text[0] == "["):
        if text in ("]", "{", "}"):
            return "\\" + text
        if _LITERAL.fullmatch(text) or _FLAT_CLASS.fullmatch(text):
            return re.sub(r"\\.", lambda escape: _member(escape[0], scope, engine), text)
    return _listing(text, scope.flags - {"m", "s"}, engine)


def _member(escape: str, scope: _Scope, engine: str) -> str:
    """An escape, as it is written inside a class."""
    if escape[1] in "dsw":
        return _listing(escape, scope.flags & {"a"}, engine)[1:-1]
    return escape if escape[1] in "nrt" else _char(ord(escape[1]))


def _matcher(pattern: str, engine: str) -> Callable[[str], bool]:
    node: Any = {"type": "str", "pattern": pattern, "regex_engine": engine}
    return SchemaValidator(node).isinstance_python


@cache
def _blocks() -> list[str]:
    """Every character, in order, in blocks that hold no gap."""
    size = 0x800
    starts = (start for start in range(0, sys.maxunicode, size) if start != 0xD800)
    return [struct.pack(f"<{size}I", *range(s, s + size)).decode("utf-32-le") for s in starts]


@lru_cache(maxsize=1024)
def _listing(atom: str, flags: frozenset[str], engine: str) -> str:
    """A class of exactly the characters that `engine` matches with `atom`."""
    letters = "".join(sorted(flags - {"a"}))
    if "a" in flags:
        letters += "a" if engine == _PYTHON else "-u"
    one, start, end = f"(?{letters}:{atom})", r"\A", r"\Z" if engine == _PYTHON else r"\z"
    has_any = _matcher(one, engine)
    has_all = _matcher(f"{start}{one}+{end}", engine)
    ranges: list[list[int]] = []
    pending = _blocks()[::-1]
    while pending:
        run = pending.pop()
        if not has_any(run):
            continue
        if not has_all(run):
            pending += run[len(run) // 2 :], run[: len(run) // 2]
        elif ranges and ranges[-1][1] + 1 == ord(run[0]):
            ranges[-1][1] = ord(run[-1])
        else:
            ranges.append([ord(run[0]), ord(run[-1])])
    listed = "[" + "".join(f"{_char(low)}-{_char(high)}" for low, high in ranges) + "]"
    return _USUAL[atom] if atom in _USUAL and _are_equal(_USUAL[atom], listed) else listed


def _are_equal(one: str, other: str) -> bool:
    """Whether no character is in just one of two classes."""
    try:
        Regex(f"(?!{one}){other}|(?!{other}){one}")
    except ConstraintError as error:
        return type(error) is ConstraintError and error.location is None
    return False


def _char(code: int) -> str:
    return rf"\x{code:02x}" if code < 0x100 else chr(code)
