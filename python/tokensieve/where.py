"""Constraints on the finished text of a hole. All but `tokens` also work wherever a `Regex` does.

Bounds are inclusive. Combine them with `&`, `|` and `~`.
"""

import operator
import re
from functools import lru_cache

from ._constraints import Constraint, Regex
from ._constraints.conditions import Condition, TokenCount
from ._display import brief
from ._errors import ConstraintError

__all__ = ["chars", "contains", "sentences", "starts_with", "tokens", "words"]

# What `str.split` takes for whitespace.
_BLANKS = r"\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"


class _Named(Regex):
    """A pattern that prints as the call that made it."""

    __slots__ = ()

    def __init__(self, pattern: str, name: str | None = None) -> None:
        super().__init__(pattern)
        self._fields["name"] = name

    def __repr__(self) -> str:
        return self._fields["name"] or f"Regex({brief(self.pattern)})"


_named = lru_cache(maxsize=256)(_Named)


def contains(text: str) -> Constraint:
    """The texts in which `text` occurs."""
    return _named(f"(?s).*{_literal(text)}.*", f"contains({brief(text)})")


def starts_with(text: str) -> Constraint:
    """The texts that begin with `text`."""
    return _named(f"(?s){_literal(text)}.*", f"starts_with({brief(text)})")


def chars(min: int = 0, max: int | None = None) -> Constraint:
    """The texts with `min` to `max` code points."""
    _check_bounds(min, max)
    return _named(f"(?s).{_times(min, max)}", f"chars({min=}, {max=})")


def words(min: int = 0, max: int | None = None) -> Constraint:
    """The texts with `min` to `max` runs of characters other than whitespace."""
    blank, word = f"[{_BLANKS}]", f"[^{_BLANKS}]+"
    pattern = _pieces(f"{word}{blank}+", word, min, max)
    return _named(f"{blank}*{pattern}", f"words({min=}, {max=})")


def sentences(min: int = 0, max: int | None = None) -> Constraint:
    """The texts with `min` to `max` pieces that end in ".", any remainder counting as one."""
    return _named(_pieces(r"[^.]*\.", "[^.]+", min, max), f"sentences({min=}, {max=})")


def tokens(min: int = 0, max: int | None = None) -> Condition:
    """A hole for which the model generates `min` to `max` tokens."""
    _check_bounds(min, max)
    return TokenCount(min, max)


def _pieces(closed: str, unclosed: str, least: int, most: int | None) -> str:
    """A pattern for `least` to `most` pieces, of which only the last may be unclosed."""
    _check_bounds(least, most)
    if most == 0:
        return ""
    others = _times(max(least - 1, 0), None if most is None else most - 1)
    return f"(?:(?:{closed}){others}(?:{closed}|{unclosed})){'' if least else '?'}"


def _times(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"


def _literal(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {brief(text)}")
    return re.escape(text)


def _check_bounds(least: int, most: int | None) -> None:
    if operator.index(least) < 0 or (most is not None and operator.index(most) < least):
        raise ConstraintError(f"no count is from {least} to {most}")
