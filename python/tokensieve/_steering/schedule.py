"""When an unfinished text is scored."""

import operator
import re
from collections import deque
from collections.abc import Callable

from .._constraints import Regex
from .._display import brief

At = str | int | re.Pattern[str] | Regex | Callable[[str], object]

Schedule = Callable[[str, int, int], int | None]
"""Takes a text, its number of tokens and the offset of its last boundary.

Gives the offset of the boundary that the last token reached, if it reached one.
"""


def schedule_of(at: At) -> Schedule | None:
    """The schedule that `at` describes; None for "end"."""
    if at == "end":
        return None
    if at == "token":
        return _every(1)
    if isinstance(at, str | re.Pattern | Regex):
        try:
            return _matches(re.compile(at.pattern if isinstance(at, Regex) else at))
        except re.error as error:
            raise ValueError(f"at={brief(at)} is not a pattern for `re`: {error}") from None
    if callable(at):
        return lambda text, _count, _last: len(text) if at(text) else None
    if isinstance(at, bool) or not hasattr(at, "__index__"):
        raise TypeError(
            'at must be "end", "token", a number of tokens, a pattern for `re` or a predicate, '
            f"not {brief(at)}"
        )
    return _every(operator.index(at))


def _every(tokens: int) -> Schedule:
    if tokens < 1:
        raise ValueError(f"at must be at least 1 token, not {tokens}")
    return lambda text, count, _last: None if count % tokens else len(text)


def _matches(pattern: re.Pattern[str]) -> Schedule:
    def schedule(text: str, _count: int, last: int) -> int | None:
        found = deque(pattern.finditer(text, last), maxlen=1)
        return found[0].end() if found and found[0].end() > last else None

    return schedule
