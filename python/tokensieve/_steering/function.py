"""A user's function, with how to call it and what its answers mean."""

import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from .._display import brief
from .._errors import PotentialError

OnError = Literal["raise", "reject"]

Kind = Literal["complete", "prefix", "check"]


class BadAnswer(PotentialError, ValueError):
    """A function returned what it may not. No `on_error` excuses that."""


@dataclass(eq=False)
class Gate:
    """What the functions of one potential share, so that `concurrency` bounds them together."""

    threads: dict[object, float] = field(default_factory=dict)
    """The timed calls still running, each with the `monotonic` time at which it counts as stuck."""


@dataclass(eq=False)
class Function:
    """A function of a text; a check's also takes whether the text is finished."""

    call: Callable[..., Any]
    kind: Kind
    name: str
    timeout: float | None = None
    on_error: OnError = "raise"
    batched: bool = False
    concurrency: int | None = None
    gate: Gate = field(default_factory=Gate)
    is_inline: bool = field(init=False)
    """Whether to call it on the caller's thread, one call at a time."""

    def __post_init__(self) -> None:
        if not callable(self.call):
            raise TypeError(f"expected a function for {self.kind}, not {brief(self.call)}")
        check_timeout(self.timeout)
        if self.on_error not in ("raise", "reject"):
            raise ValueError(f'on_error must be "raise" or "reject", not {brief(self.on_error)}')
        if self.concurrency is not None and operator.index(self.concurrency) < 1:
            raise ValueError(f"concurrency must be at least 1, not {self.concurrency}")
        self.is_inline = (
            self.timeout is None
            and self.concurrency in (None, 1)
            and not inspect.iscoroutinefunction(self.call)
        )

    def read(self, answer: Any, text: str, done: bool) -> float | None:
        """An answer as a log-score. None is a check's "undecided"."""
        if getattr(answer, "shape", None) == ():
            answer = answer.item()
        if isinstance(answer, bool):
            return 0.0 if answer else -math.inf
        if self.kind == "check":
            if answer is None and not done:
                return None
            expected = "True or False once the text is done" if done else "True, False or None"
        else:
            is_number = hasattr(answer, "__float__") and not hasattr(answer, "__len__")
            if is_number and (score := float(answer)) < math.inf:
                return score
            expected = "True, False or a log-score that is neither NaN nor +inf"
        raise BadAnswer(
            f"{self.name} returned {brief(answer)} for {brief(text)}, but must return {expected}",
            text,
        )


Request = tuple[Function, str, bool]
"""A function, a text, and whether the text is finished."""


@dataclass
class Call:
    """One call of a function, which answers one request or, if it is batched, several."""

    function: Function
    requests: list[Request]
    result: Any = None
    error: Exception | None = None
    is_late: bool = False
    is_shut_out: bool = False
    """Whether it is late without having begun, since earlier calls never returned."""

    def start(self) -> Any:
        function, text, done = self.requests[0]
        if function.batched:
            return function.call([request[1] for request in self.requests])
        return function.call(text, done) if function.kind == "check" else function.call(text)


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")


def name_of(function: object) -> str:
    """What messages call `function`."""
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    if name == "<lambda>" and (code := getattr(function, "__code__", None)) is not None:
        return f"<lambda at line {code.co_firstlineno}>"
    return str(name)[:80]
