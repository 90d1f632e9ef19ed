"""Constraints for regular languages."""

from collections.abc import Iterable
from typing import Any

from .._native import Language
from .base import Constraint, brief


class Regex(Constraint):
    r"""The texts that `pattern` matches from start to end.

    The syntax is Python's, plus `\p{...}`. `\d`, `\w`, `\s` and `\b` are ASCII unless `(?u)` is
    set. Back-references are refused.
    """

    __module__ = "tokensieve"
    __slots__ = ("_pattern",)

    def __init__(self, pattern: str) -> None:
        if not isinstance(pattern, str):
            raise TypeError(f"a pattern must be a str, not {type(pattern).__name__}")
        self._language = Language.regex(pattern)
        self._pattern = pattern

    @property
    def pattern(self) -> str:
        """The source of the regular expression."""
        return self._pattern

    def _key(self) -> str:
        return self._pattern

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"pattern": self._pattern}

    def __repr__(self) -> str:
        return f"Regex({brief(self._pattern)})"


class Choice(Constraint):
    """Exactly one of `options`, each taken literally."""

    __module__ = "tokensieve"
    __slots__ = ("_options",)

    def __init__(self, options: Iterable[str]) -> None:
        if isinstance(options, str | bytes):
            raise TypeError(f"Choice takes a list of strings, such as [{brief(options)}]")
        self._options = tuple(options)
        self._language = Language.choice(self._options)

    @property
    def options(self) -> tuple[str, ...]:
        """The texts to choose from, as given."""
        return self._options

    def _key(self) -> tuple[str, ...]:
        return self._options

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"options": self._options}

    def __repr__(self) -> str:
        return f"Choice({brief(list(self._options))})"
