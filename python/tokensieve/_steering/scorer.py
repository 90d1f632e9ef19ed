"""Calling users' functions: once for each text, many at a time, with failures accounted for."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter, thread_time
from typing import Any, TypeVar

from .._display import brief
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
    is_shut_out: bool = False
    """Whether it is late without having begun, since earlier calls never returned."""
    is_moved: bool = False
    """Whether it ran on another thread although the user did not ask for that."""

    @property
    def is_refusal(self) -> bool:
        """Whether a call for one text raised or scored zero."""
        _, text, done = self.requests[0]
        return self.error is not None or self.function.read(self.result, text, done) == -math.inf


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
        self._works_on_threads: dict[Function, bool] = {}
        self._faults: dict[Request, str] = {}
        self._first_errors: dict[tuple[Function, type], str] = {}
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
            self._cache, self._faults, self._cached_characters = {}, {}, 0
        calls = _calls([each for each in dict.fromkeys(requests) if each not in self._cache])
        while calls:
            await self._make(calls, may_move=True)
            await self._confirm([call for call in calls if call.is_moved])
            calls = [retry for call in calls for retry in self._record(call)]
        return [self._cache[request] for request in requests]

    def fault(self, request: Request) -> str | None:
        """What went wrong, if one of the latest requests scored zero through `on_error`."""
        return self._faults.get(request)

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

    async def _make(self, calls: Sequence[Call], may_move: bool) -> None:
        if waiting := [call for call in calls if not self._run_inline(call, may_move)]:
            from . import concurrency

            await self._wait(concurrency.run_calls(waiting))

    async def _confirm(self, moved: Sequence[Call]) -> None:
        """Makes again, on the caller's thread, the calls that may have failed for being moved.

        A function may catch such an error itself, so a zero is in doubt too, until the function
        has accepted some text on another thread.
        """
        for call in moved:
            if not call.is_refusal:
                self._works_on_threads.setdefault(call.function, True)
        for call in moved:
            is_trusted = call.error is None and self._works_on_threads.get(call.function)
            if call.is_refusal and not is_trusted:
                had_raised, call.result, call.error = call.error is not None, None, None
                await self._make([call], may_move=False)
                if not call.is_refusal or (had_raised and call.error is None):
                    self._works_on_threads[call.function] = False

    def _run_inline(self, call: Call, may_move: bool) -> bool:
        """Makes `call` here and now, if that suits its function. Returns whether it is over."""
        function = call.function
        if not function.is_inline:
            return False
        waits = self._idle_calls[function] >= _IDLE_CALLS
        if may_move and waits and self._works_on_threads.get(function, True):
            call.is_moved = True
            return False
        began, worked = perf_counter(), thread_time()
        try:
            call.result = call.start()
        except Exception as error:
            call.error = error
        if may_move and function.concurrency is None and not function.batched:
            took = perf_counter() - began
            is_idle = took > _IDLE_SECONDS and thread_time() - worked < took * (1 - _IDLE_SHARE)
            self._idle_calls[function] = self._idle_calls[function] + 1 if is_idle else 0
        return not inspect.isawaitable(call.result)

    def _record(self, call: Call) -> list[Call]:
        """Caches the scores of `call`, or returns the calls to make in its place."""
        function, requests = call.function, call.requests
        if function.kind == "check":
            self._checks += len(requests)
        else:
            self._calls += len(requests)
        scores: list[float | None]
        if call.is_late or call.error is not None:
            is_excused = call.is_late and function.kind == "prefix"
            if len(requests) > 1 and function.on_error == "reject" and not is_excused:
                return [single for request in requests for single in _calls([request])]
            scores = [self._failure(call)] * len(requests)
        else:
            answers = _answers(call) if function.batched else [call.result]
            scores = [function.read(a, *r[1:]) for a, r in zip(answers, requests, strict=True)]
        for request, score in zip(requests, scores, strict=True):
            self._cache[request] = score
            self._cached_characters += len(request[1]) + _ENTRY_CHARACTERS
        return []

    def _failure(self, call: Call) -> float | None:
        function, text = call.function, call.requests[0][1]
        if call.is_late:
            self._timeouts += len(call.requests)
            if function.kind == "prefix":
                return None
        what = f"took over {function.timeout} s" if call.is_late else f"raised {brief(call.error)}"
        if call.is_shut_out:
            what = "was still busy with a late call, so it could not run"
        if function.on_error == "reject":
            self._errors += 1
            if call.error is not None:
                # A message may quote the text, and deaths are counted by cause.
                kind = type(call.error)
                first = f"raised {kind.__name__} (first: {brief(str(call.error))})"
                what = self._first_errors.setdefault((function, kind), first)
            self._faults[call.requests[0]] = what
            return -math.inf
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
