"""Constraints for regular languages."""

from collections.abc import Iterable
from typing import cast

from .._display import brief
from .._native import Language
from .base import Constraint


class Regex(Constraint):
    r"""The texts that `pattern` matches from start to end.

    The syntax is Python's, plus `\p{...}`. Every text passes `re.fullmatch`, though `\d`, `\w` and
    `\s` write only ASCII unless `(?u)` is set. Back-references are refused.
    """

    __module__ = "tokensieve"
    __slots__ = ()

    def __init__(self, pattern: str) -> None:
        self._language = Language.regex(pattern)
        self._fields = {"pattern": pattern}

    @property
    def pattern(self) -> str:
        """The source of the regular expression."""
        return cast(str, self._fields["pattern"])


class Choice(Constraint):
    """Exactly one of `options`, each taken literally."""

    __module__ = "tokensieve"
    __slots__ = ()

    def __init__(self, options: Iterable[str]) -> None:
        if isinstance(options, str | bytes):
            raise TypeError(f"Choice takes a list of strings, such as [{brief(options)}]")
        self._fields = {"options": tuple(options)}
        self._language = Language.choice(self.options)

    @property
    def options(self) -> tuple[str, ...]:
        """The texts to choose from, as given."""
        return tuple(self._fields["options"])

    def __repr__(self) -> str:
        return f"Choice({brief(list(self.options))})"
