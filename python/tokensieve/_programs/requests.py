"""What a program waits for, and what it reports."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .._holes import Hole


@dataclass(frozen=True)
class Event:
    """Something that a streamed program did.

    The texts of the "literal" and "delta" events make up the result's text. A "hole" event has the
    name and value of a finished hole, a "tool" event those of a call, and the last event, "result",
    has the `Result` as its value.
    """

    __module__ = "tokensieve"

    kind: Literal["literal", "delta", "hole", "tool", "result"]
    text: str = ""
    name: str | None = None
    value: Any = None
    role: str | None = None


@dataclass(frozen=True)
class Gen:
    """Answered with the hole's text."""

    hole: Hole
    name: str | None
    scratch: int | None
    """The first part of the transcript that will be removed, if the hole is in a scratch."""

    def fingerprint(self) -> Hashable:
        hole = self.hole
        return "gen", self.name, hole.description, len(hole.shape.stops), hole.is_soft


@dataclass(frozen=True)
class Score:
    """Answered with the log-probabilities of the tokens of each text."""

    texts: tuple[str, ...]
    method: str

    def fingerprint(self) -> Hashable:
        return self.method, self.texts


@dataclass(frozen=True)
class Call:
    """Answered with an `Outcome`."""

    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    @property
    def name(self) -> str:
        return getattr(self.fn, "__name__", type(self.fn).__name__)

    def fingerprint(self) -> Hashable:
        return "call", self.name, _outline([self.args, self.kwargs], 4)

    def containers(self) -> list[Collection[Any]]:
        """The lists, dicts and sets that the tool is given, or is a method of."""
        given = getattr(self.fn, "__self__", None), *self.args, *self.kwargs.values()
        return [each for each in given if isinstance(each, list | dict | set)]

    def watch(self, is_needed: bool) -> Callable[[], tuple[object, ...]]:
        """Gives a function that tells which of the `containers` have changed since now."""

        def state(container: Collection[Any]) -> Hashable:
            return len(container), _outline(container, 4)

        before = [(each, state(each)) for each in self.containers() if is_needed]
        return lambda: tuple(each for each, earlier in before if state(each) != earlier)


@dataclass(frozen=True)
class Outcome:
    """What a tool returned or raised."""

    value: Any = None
    error: Exception | None = None
    changed: tuple[object, ...] = ()
    """The containers that it changed. A replay is faithful only if it passes the very same."""


@dataclass(frozen=True)
class Finished:
    value: Any
    variables: dict[str, Any] = field(default_factory=dict)

    def fingerprint(self) -> Hashable:
        return ("return",)


@dataclass(frozen=True)
class Dead:
    cause: str

    def fingerprint(self) -> Hashable:
        return ("dead end",)


Request = Gen | Score | Call | Finished | Dead


def _outline(value: object, depth: int) -> Hashable:
    """What a copy of `value` has in common with it."""
    if isinstance(value, str | bytes | int | None):
        return value
    if isinstance(value, float):
        return repr(value)
    if depth and isinstance(value, dict):
        return _outline(list(value.items()), depth)
    if depth and isinstance(value, list | tuple):
        return tuple(_outline(item, depth - 1) for item in value)
    return type(value).__name__
