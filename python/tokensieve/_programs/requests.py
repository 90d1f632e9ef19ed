"""What a program waits for, and what it reports."""

import inspect
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from .._holes import Hole
from .copying import copied
from .effects import Trail, Watch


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
    max_tokens: int | None
    is_scratch: bool
    """Whether its text will be removed."""
    cuts_text: bool
    """Whether the run's budget ends free text, rather than its branch, even before it begins."""

    @property
    def may_close(self) -> bool:
        """A text that is valid wherever it is cut would be cut silently, so that is asked for."""
        return self.cuts_text or self.max_tokens is not None or not self.hole.is_free

    def fingerprint(self) -> Hashable:
        hole = self.hole
        return "gen", self.name, hole.description, len(hole.stops), hole.end, self.max_tokens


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

    @cached_property
    def reach(self) -> tuple[object, ...]:
        """All that the tool is handed, through which it can change the program's objects."""
        return self.fn, *self.args, *self.kwargs.values()

    async def run(self, shared: Collection[int] | None, may_wait: bool = True) -> "Outcome":
        """Calls the tool. Without `shared` there are no forks, so nothing is watched or copied."""
        changes = tuple if shared is None else Watch(self.reach, shared).changes
        try:
            value = self.fn(*self.args, **self.kwargs)
            value = await value if may_wait and inspect.isawaitable(value) else value
        except Exception as error:
            return Outcome(error=error, changed=changes())
        # A copy is safe from what the tool does to its value later.
        return Outcome(value if shared is None else copied(value), changed=changes())


@dataclass(frozen=True)
class Outcome:
    """What a tool returned or raised."""

    value: Any = None
    error: Exception | None = None
    changed: tuple[Trail, ...] = ()
    """The objects that it changed. A replay is faithful only if it holds the very same."""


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
