"""Stops: reading them from arguments, and finding them in a text as it grows."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._caches import constraint_cache
from .._constraints import Choice, Constraint, Regex
from .._constraints.outputs import named
from .._display import brief
from .._errors import ConstraintError
from .._native import Matcher
from .._vocabulary import Vocabulary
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


def stops_of(given: Stops, is_kept: bool = False) -> tuple[Stop, ...]:
    if given is None:
        return ()
    each = (
        [*given] if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    )
    for stop in each:
        if not isinstance(stop, str | Constraint | re.Pattern):
            raise TypeError(f"a stop is a string or a Regex, not {brief(stop)}")
    return tuple(Stop(_language(stop), is_kept) for stop in each)


def named_stops(stops: Iterable[Stop], vocab: Vocabulary | None) -> tuple[Stop, ...]:
    """Stops are found in the text, in which a special token is its name."""
    return tuple(Stop(named(language, vocab), is_kept) for language, is_kept in stops)


def continued(
    partial: Sequence[PartialStop], stops: Sequence[Stop], data: bytes, at: int, is_value: bool
) -> tuple[PartialStop, ...]:
    """The stops that the byte of `data` at `at` continues or begins, earliest first.

    One that is not kept begins only if the text before that byte `is_value`.
    """
    forks = [PartialStop(start, is_kept, matcher.fork()) for start, is_kept, matcher in partial]
    for language, is_kept in stops:
        if is_kept or is_value:
            forks.append(PartialStop(at, is_kept, byte_matcher(language)))
    return tuple(fork for fork in forks if fork.matcher.advance(data[at]))


@constraint_cache(256)
def _language(given: StopLike) -> Constraint:
    if isinstance(given, str):
        stop: Constraint = Choice([given])
    elif isinstance(given, re.Pattern):
        flags = "".join(letter for flag, letter in _FLAGS.items() if given.flags & flag)
        stop = Regex(f"(?{flags}){given.pattern}" if flags else given.pattern)
    else:
        stop = given
    if stop.matches(""):
        raise ConstraintError(f"the stop {brief(given)} matches the empty text")
    return stop
