"""The object through which a program writes."""

from __future__ import annotations

import math
import operator
import types
from collections.abc import Awaitable, Callable, Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypedDict, TypeVar, overload

import numpy as np

from .._constraints.conditions import Where
from .._display import brief
from .._errors import BudgetError, ReplayError
from .._formats.messages import check_text
from .._holes import Stops, kind_of, make_hole
from .._holes.hole import End
from .._steering.scorer import finish
from .._vocabulary import Vocabulary
from .copying import copied
from .effects import missed
from .requests import Call, Event, Gen, Outcome, Request, Score
from .transcript import Transcript

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
P = ParamSpec("P")
Wheres = Where | list[Where] | None


class _GenOptions(TypedDict, total=False):
    where: Wheres
    stop_at: Stops
    stop_before: Stops
    end: End
    max_tokens: int | None
    name: str | None


class DeadEnd(BaseException):
    """Ends a branch. A program's `except Exception` does not catch it."""


class Prompt:
    """The text of one branch of a program. A program receives it as its first argument."""

    __module__ = "tokensieve"

    def __init__(
        self, empty: Transcript, shared: Collection[int] | None, vocab: Vocabulary | None
    ) -> None:
        self._is_forking, self._shared, self._vocab = shared is not None, shared, vocab
        self._copies: dict[int, object] = {}
        self._transcript = empty
        self._role: str | None = None
        self._turn = self._turns = 0
        self._is_scratch = False
        self._cuts_text = False
        """Whether the run's budget ends free text, as it does in LMQL, rather than the branch."""
        self._variables: dict[str, Any] = {}
        self._weight = 0.0
        self._has_gained = False
        self._death: str | None = None
        self._is_running = False
        # These three cover the stretch of the program since it last waited.
        self._events: list[Event] = []
        self._notes: list[tuple[object, Outcome]] = []
        self._replayed: Iterator[tuple[object, Outcome]] | None = None

    @property
    def text(self) -> str:
        """Everything written so far, without the markup of roles."""
        return self._transcript.whole()

    def __iadd__(self, text: str) -> Prompt:
        """Appends `text` as it is: nothing in it is a hole or a special token."""
        if not isinstance(text, str):
            raise TypeError(f"only a str can be added to a prompt, not {brief(text)}")
        check_text(text)
        if text:
            self._transcript = self._then(text, is_literal=True)
            if not self._is_scratch:
                self._events.append(Event("literal", text, role=self._role))
        return self

    @overload
    async def gen(self, **options: Unpack[_GenOptions]) -> str: ...
    @overload
    async def gen(self, type: type[T], **options: Unpack[_GenOptions]) -> T: ...
    @overload
    async def gen(self, type: object, **options: Unpack[_GenOptions]) -> Any: ...
    async def gen(
        self,
        type: object = str,
        *,
        where: Wheres = None,
        stop_at: Stops = None,
        stop_before: Stops = None,
        end: End = "soft",
        max_tokens: int | None = None,
        name: str | None = None,
    ) -> Any:
        """Lets the model write a value of `type`, appends its text and returns it.

        Args:
            type: `str`, `int`, `float`, `bool`, a `Literal` or an `Enum`, written bare; another
                type or a schema, written as JSON; or a constraint, which parses the text.
            where: What the finished text must satisfy, or a list of such things.
            stop_at: Strings or patterns that end the hole and stay in it.
            stop_before: Strings or patterns that end the hole and are removed.
            end: With "soft", a valid text also ends when the model moves on to something that the
                type or a non-negated constraint refuses. With "eos", only an end token ends it.
            max_tokens: The text closes validly within this many tokens, counting its end.
            name: The value's key in the result's `variables`.
        """
        if max_tokens is not None and operator.index(max_tokens) < 1:
            raise BudgetError(f"max_tokens counts the end, so it cannot be {max_tokens}", 1)
        kind = kind_of(type, self._vocab)
        hole = make_hole(kind.language, where, stop_at, stop_before, end, self._vocab)
        text: str = await self._wait(Gen(hole, name, max_tokens, self._is_scratch, self._cuts_text))
        self._transcript = self._then(text, is_literal=False)
        try:
            value = kind.parse(text)
        # A type's own validators raise ValueError.
        except ValueError as error:
            raise self._die(f"{brief(text)} is no valid value: {str(error)[:200]}") from None
        self._bind(name, value, text)
        return value

    async def dist(
        self, options: Iterable[str], *, suffix: str = "", norm: Literal["sum", "mean"] = "sum"
    ) -> dict[str, float]:
        """The probability of each option, given that one of them comes next. Appends nothing.

        `suffix` is scored after each option, and is required if one begins another. With
        `norm="mean"`, options compete by their log-probability per token.
        """
        texts = self._options(options)
        ranked = sorted(text + suffix for text in texts)
        for shorter, longer in pairwise(ranked):
            if longer.startswith(shorter):
                raise ValueError(
                    f"{brief(shorter)} begins {brief(longer)}, so it would always win: "
                    "pass a suffix that ends an option, such as a line feed"
                )
        return await self._distribution(texts, suffix, norm)

    async def observe(self, text: str) -> float:
        """Appends `text`, and weighs the branch by its log-probability, which is returned."""
        if not isinstance(text, str):
            raise TypeError(f"only a str can be observed, not {brief(text)}")
        logprob = float((await self._wait(Score((text,), "observe")))[0].sum()) if text else 0.0
        self += text
        if not logprob > -math.inf:
            raise self._die(f"the model gives no probability to {brief(text)}")
        self._weight += logprob
        return logprob

    @overload
    async def call(self, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T: ...
    @overload
    async def call(self, fn: Callable[P, T], /, *args: P.args, **kw: P.kwargs) -> T: ...
    async def call(self, fn: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
        """Calls a function, synchronous or not, once for all the branches with this history."""
        request = Call(fn, args, kw)
        return self._deliver(request, await self._wait(request))

    def factor(self, logw: float) -> None:
        """Adds `logw` to the branch's log-weight."""
        if not logw < math.inf:
            raise ValueError(f"a factor must be finite or -inf, not {logw}")
        if logw == -math.inf:
            raise self._die(f"a factor is -inf after {brief(self.text[-80:])}")
        self._weight += float(logw)
        self._has_gained |= logw > 0

    def require(self, condition: object) -> None:
        """Ends the branch unless `condition` is true."""
        if not condition:
            raise self._die(f"require failed after {brief(self.text[-80:])}")

    @contextmanager
    def role(self, name: str) -> Iterator[None]:
        """What is written inside is one chat message from `name`."""
        outer = self._role
        self._switch(name)
        try:
            yield
        finally:
            if outer != self._role:
                self._role, self._turn = outer, self._new_turn()

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """What is written inside is removed on exit. Its weight and its variables stay."""
        outer = self._transcript, self._role, self._turn, self._is_scratch
        self._is_scratch = True
        try:
            yield
        finally:
            self._transcript, self._role, self._turn, self._is_scratch = outer

    def _switch(self, role: str) -> None:
        if not isinstance(role, str) or not role:
            raise TypeError(f'a role is a name such as "user", not {brief(role)}')
        if role != self._role:
            self._role, self._turn = role, self._new_turn()

    def _new_turn(self) -> int:
        self._turns += 1
        return self._turns

    def _then(self, text: str, is_literal: bool) -> Transcript:
        return self._transcript.then(text, self._role, self._turn, is_literal)

    def _bind(self, name: str | None, value: object, text: str) -> None:
        if name is not None:
            self._variables[name] = value
        if not self._is_scratch:
            self._events.append(Event("hole", text, name, value, self._role))

    def _die(self, cause: str) -> DeadEnd:
        self._death = self._death or cause
        return DeadEnd()

    @staticmethod
    def _options(options: Iterable[str]) -> list[str]:
        texts = [] if isinstance(options, str) else list(options)
        if not texts or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"the options must be a list of strings, not {brief(options)}")
        return list(dict.fromkeys(texts))

    async def _distribution(self, texts: list[str], suffix: str, norm: str) -> dict[str, float]:
        if norm not in ("sum", "mean"):
            raise ValueError(f'norm must be "sum" or "mean", not {brief(norm)}')
        if not suffix and "" in texts:
            raise ValueError("an empty option needs a suffix")
        rows = await self._wait(Score(tuple(text + suffix for text in texts), "dist"))
        scores = np.array([row.sum() if norm == "sum" else row.mean() for row in rows])
        if not scores.max() > -math.inf:
            raise self._die(f"the model gives no probability to any of {brief(texts)}")
        weights = np.exp(scores - scores.max())
        return dict(zip(texts, (weights / weights.sum()).tolist(), strict=True))

    def _call_now(self, request: Call) -> Any:
        """Like `call`, for a synchronous function and a caller that cannot wait."""
        fingerprint = request.fingerprint()
        if self._replayed is not None:
            logged, outcome = next(self._replayed, (None, Outcome()))
            if logged != fingerprint:
                raise ReplayError(f"the tool {request.name} was not called like this before")
        else:
            outcome = finish(request.run(self._shared, may_wait=False))
            self._notes.append((fingerprint, outcome))
        return self._deliver(request, outcome)

    def _deliver(self, request: Call, outcome: Outcome) -> Any:
        if any(id(trail[0]) in self._copies for trail in outcome.changed):
            raise ReplayError(
                f"the tool {request.name} changed a branch's copy of an argument, which the caller "
                "would never see; pass the program a method or a function instead of the object"
            )
        if trail := missed(outcome.changed, request.reach):
            what = "variable" if type(trail[0]) is types.CellType else type(trail[0]).__name__
            raise ReplayError(
                f"the tool {request.name} changed a {what} of which each branch has its own, but "
                "a tool runs only once; have it return the new value, or make the object outside "
                "the program"
            )
        if outcome.error is not None:
            raise outcome.error
        self._events.append(Event("tool", name=request.name, value=outcome.value))
        return copied(outcome.value) if self._is_forking else outcome.value

    @types.coroutine
    def _wait(self, request: Request) -> Generator[Request, Any, Any]:
        if not self._is_running:
            raise RuntimeError(
                "a prompt is awaited by its own program, one step at a time: "
                "not from another task, from a tool, or after the run"
            )
        return (yield request)
