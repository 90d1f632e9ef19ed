"""Calling users' functions: once for each text, many at a time, with failures accounted for."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter, thread_time
from typing import Any, TypeVar

from .._constraints.base import brief
from .._errors import PotentialError
from .._models import Usage
from .function import BadAnswer, Function

T = TypeVar("T")

Request = tuple[Function, str, bool]
"""A function, a text, and whether the text is finished."""

# A function that idles for this long, and this often in a row, is moved to threads. One that
# computes gains nothing there, and may hold something that belongs to its thread.
_IDLE_SECONDS, _IDLE_SHARE, _IDLE_CALLS = 0.02, 0.9, 2

_MOST_CACHED_CHARACTERS = 1 << 27
_ENTRY_CHARACTERS = 200


@dataclass
class Call:
    """One call of a function, which answers one request or, if it is batched, several."""

    function: Function
    requests: list[Request]
    start: Callable[[], Any]
    result: Any = None
    error: Exception | None = None
    is_late: bool = False


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that awaits nothing but a blocking scorer, without an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    coroutine.close()
    raise RuntimeError("a blocking run tried to suspend")


class Scorer:
    """The cache and the counts of one run. If `is_blocking`, its coroutines never suspend."""

    def __init__(self, is_blocking: bool) -> None:
        self._is_blocking = is_blocking
        self._cache: dict[Request, float | None] = {}
        self._cached_characters = 0
        self._idle_calls: Counter[Function] = Counter()
        self._calls = self._checks = self._errors = self._timeouts = 0

    @property
    def usage(self) -> Usage:
        return Usage(
            potential_calls=self._calls,
            check_calls=self._checks,
            potential_errors=self._errors,
            potential_timeouts=self._timeouts,
        )

    async def scores(self, requests: Sequence[Request]) -> list[float | None]:
        """The log-score of each request, or None for an undecided check or a late prefix."""
        if self._cached_characters > _MOST_CACHED_CHARACTERS:
            self._cache, self._cached_characters = {}, 0
        if calls := _calls([each for each in dict.fromkeys(requests) if each not in self._cache]):
            if waiting := [call for call in calls if not self._run_inline(call)]:
                from . import concurrency

                await self._wait(concurrency.run_calls(waiting))
            for call in calls:
                self._record(call)
        return [self._cache[request] for request in requests]

    async def compute(self, work: Callable[[], T], is_slow: bool) -> T:
        """The result of `work`, which may be awaitable. Slow work leaves an event loop free."""
        if is_slow and not self._is_blocking:
            import asyncio

            result = await asyncio.to_thread(work)
        else:
            result = work()
        return await self._wait(result) if inspect.isawaitable(result) else result

    async def _wait(self, awaitable: Any) -> Any:
        from . import concurrency

        return concurrency.block_on(awaitable) if self._is_blocking else await awaitable

    def _run_inline(self, call: Call) -> bool:
        """Makes `call` here and now, if that suits its function. Returns whether it is over."""
        function = call.function
        if not function.is_inline or self._idle_calls[function] >= _IDLE_CALLS:
            return False
        began, worked = perf_counter(), thread_time()
        try:
            call.result = call.start()
        except Exception as error:
            call.error = error
        if function.concurrency is None:
            took = perf_counter() - began
            is_idle = took > _IDLE_SECONDS and thread_time() - worked < took * (1 - _IDLE_SHARE)
            self._idle_calls[function] = self._idle_calls[function] + 1 if is_idle else 0
        return not inspect.isawaitable(call.result)

    def _record(self, call: Call) -> None:
        function, requests = call.function, call.requests
        if function.kind == "check":
            self._checks += len(requests)
        else:
            self._calls += len(requests)
        scores: list[float | None]
        if call.is_late or call.error is not None:
            scores = [self._failure(call)] * len(requests)
        else:
            answers = _answers(call) if function.batched else [call.result]
            scores = [function.read(a, *r[1:]) for a, r in zip(answers, requests, strict=True)]
        for request, score in zip(requests, scores, strict=True):
            self._cache[request] = score
            self._cached_characters += len(request[1]) + _ENTRY_CHARACTERS

    def _failure(self, call: Call) -> float | None:
        function, text = call.function, call.requests[0][1]
        if call.is_late:
            self._timeouts += len(call.requests)
            if function.kind == "prefix":
                return None
        if function.on_error == "reject":
            self._errors += len(call.requests)
            return -math.inf
        what = f"took over {function.timeout} s" if call.is_late else f"raised {brief(call.error)}"
        where = "a batch that begins with " if len(call.requests) > 1 else ""
        raise PotentialError(
            f"{function.name} {what} on {where}{brief(text)}", text
        ) from call.error


def _calls(requests: list[Request]) -> list[Call]:
    calls: list[Call] = []
    batches: dict[Function, list[Request]] = {}
    for request in requests:
        function = request[0]
        if function.batched:
            batches.setdefault(function, []).append(request)
        else:
            arguments = request[1:] if function.kind == "check" else request[1:2]
            calls.append(Call(function, [request], partial(function.call, *arguments)))
    for function, batch in batches.items():
        calls.append(Call(function, batch, partial(function.call, [text for _, text, _ in batch])))
    return calls


def _answers(call: Call) -> list[Any]:
    try:
        if len(answers := list(call.result)) == len(call.requests):
            return answers
    except TypeError:
        pass
    raise BadAnswer(
        f"{call.function.name} is batched, so it must return a score for each of its "
        f"{len(call.requests)} texts, but returned {brief(call.result)}",
        call.requests[0][1],
    )
