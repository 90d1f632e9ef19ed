"""Constraints for regular languages."""

import json
from collections.abc import Iterable
from os.path import commonprefix
from typing import TYPE_CHECKING, Any

from .._display import brief
from .._native import Language
from .base import Constraint

if TYPE_CHECKING:
    from .explanation import Rejection

_MOST_NAMED = 40


class Regex(Constraint):
    r"""The texts that `pattern` matches from start to end.

    The syntax is Python's, plus `\p{...}`. Every text passes `re.fullmatch`, though `\d`, `\w` and
    `\s` write only ASCII unless `(?u)` is set. Back-references are refused.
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

    def _rejection(self, data: bytes) -> "Rejection | None":
        from .explanation import Rejection

        if self.matches(data):
            return None
        # Bytes are compared here, not paths.
        shared = {text: len(commonprefix([text.encode(), data])) for text in self._options}  # noqa: RUF071
        nearest = sorted(shared, key=shared.__getitem__, reverse=True)
        named = [json.dumps(option, ensure_ascii=False) for option in nearest[:_MOST_NAMED]]
        more = [f"one of {len(nearest) - _MOST_NAMED} more"] * (len(nearest) > _MOST_NAMED)
        offset = shared[nearest[0]]
        return Rejection(offset, offset == len(data), named + more, lexeme=(0, len(data)))

    def _examples(self, count: int, seed: int) -> list[str]:
        import random

        options = list(dict.fromkeys(self._options))
        return random.Random(seed).sample(options, min(count, len(options)))

    def _key(self) -> tuple[str, ...]:
        return self._options

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"options": self._options}

    def __repr__(self) -> str:
        return f"Choice({brief(list(self._options))})"
