"""Stops: reading them from arguments, and finding them in a text as it grows."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from .._constraints import Choice, Constraint, Regex
from .._display import brief
from .._errors import ConstraintError
from .._native import Matcher
from .logic import byte_matcher

StopLike = str | Constraint | re.Pattern[str]
Stops = StopLike | Iterable[StopLike] | None

_FLAGS = {re.I: "i", re.M: "m", re.S: "s", re.X: "x", re.A: "a", re.U: "u"}


class Stop(NamedTuple):
    language: Constraint
    is_kept: bool
    """Whether the value includes the stop's text."""


class PartialStop(NamedTuple):
    """A stop that may have begun at the byte `start`."""

    start: int
    is_kept: bool
    matcher: Matcher


def stops_of(given: Stops, is_kept: bool) -> tuple[Stop, ...]:
    if given is None:
        return ()
    each = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(Stop(_language(stop), is_kept) for stop in each)


def continued(
    partial: Sequence[PartialStop], stops: Sequence[Stop], data: bytes, at: int
) -> tuple[PartialStop, ...]:
    """The stops that the byte of `data` at `at` continues or begins, earliest first."""
    forks = [PartialStop(start, is_kept, matcher.fork()) for start, is_kept, matcher in partial]
    forks += [PartialStop(at, is_kept, byte_matcher(language)) for language, is_kept in stops]
    return tuple(fork for fork in forks if fork.matcher.advance(data[at]))


@lru_cache(maxsize=256)
def _language(given: object) -> Constraint:
    if isinstance(given, str):
        stop: Constraint = Choice([given])
    elif isinstance(given, re.Pattern):
        flags = "".join(letter for flag, letter in _FLAGS.items() if given.flags & flag)
        stop = Regex(f"(?{flags}){given.pattern}" if flags else given.pattern)
    elif isinstance(given, Constraint):
        stop = given
    else:
        raise TypeError(f"a stop is a string or a Regex, not {brief(given)}")
    if stop.matches(""):
        raise ConstraintError(f"the stop {brief(given)} matches the empty text")
    return stop
