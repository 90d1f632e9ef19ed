"""Calling users' functions: once for each text, with failures accounted for."""

import inspect
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Sequence
from hashlib import blake2b
from typing import Any, TypeVar

from .._display import brief
from .._errors import PotentialError
from .._models import Usage
from .function import BadAnswer, Call, Function, Request

T = TypeVar("T")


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
        self._cache: defaultdict[Function, dict[bytes, float | None]] = defaultdict(dict)
        self._faults: dict[tuple[Function, bytes], str] = {}
        self._first_errors: dict[tuple[Function, type], str] = {}
        self._counts: Counter[str] = Counter()

    @property
    def usage(self) -> Usage:
        return Usage(**self._counts)

    async def scores(self, requests: Sequence[Request]) -> list[float | None]:
        """The log-score of each request, or None for an undecided check or a late prefix."""
        if not requests:
            return []
        keys = [(request[0], _digest(request)) for request in requests]
        asked = dict(zip(keys, requests, strict=True))
        calls = _calls([each for (f, key), each in asked.items() if key not in self._cache[f]])
        while calls:
            await self._make(calls)
            calls = [retry for call in calls for retry in self._record(call)]
        return [self._cache[function][key] for function, key in keys]

    def fault(self, request: Request) -> str | None:
        """What went wrong, if a request scored zero through `on_error`."""
        return self._faults.get((request[0], _digest(request))) if self._faults else None

    async def compute(self, work: Callable[[], T], is_slow: bool) -> T:
        """The result of `work`, which may be awaitable. Slow work leaves an event loop free."""
        if is_slow and not self._is_blocking:
            import asyncio

            result = await asyncio.to_thread(work)
        else:
            result = work()
            await self.pause()
        return await self._wait(result) if inspect.isawaitable(result) else result

    async def pause(self) -> None:
        """Gives the loop a turn. `asyncio.run` delivers Ctrl-C only then, as a cancellation."""
        if not self._is_blocking:
            import asyncio

            await asyncio.sleep(0)

    async def _wait(self, awaitable: Any) -> Any:
        from .loops import block_on

        return block_on(awaitable) if self._is_blocking else await awaitable

    async def _make(self, calls: Sequence[Call]) -> None:
        waiting = []
        for call in calls:
            if call.function.is_inline:
                try:
                    call.result = call.start()
                except Exception as error:
                    call.error = error
                await self.pause()
            if not call.function.is_inline or inspect.isawaitable(call.result):
                waiting.append(call)
        if waiting:
            from .concurrency import run_calls

            await self._wait(run_calls(waiting))

    def _record(self, call: Call) -> list[Call]:
        """Caches the scores of `call`, or returns the calls to make in its place."""
        function, requests = call.function, call.requests
        counted = "check_calls" if function.kind == "check" else "potential_calls"
        self._counts[counted] += len(requests)
        scores: list[float | None]
        if call.is_late or call.error is not None:
            is_excused = call.is_late and function.kind == "prefix"
            if len(requests) > 1 and function.on_error == "reject" and not is_excused:
                return [Call(function, [request]) for request in requests]
            scores = [self._failure(call)] * len(requests)
        else:
            answers = _answers(call) if function.batched else [call.result]
            scores = [function.read(a, *r[1:]) for a, r in zip(answers, requests, strict=True)]
        for request, score in zip(requests, scores, strict=True):
            self._cache[function][_digest(request)] = score
        return []

    def _failure(self, call: Call) -> float | None:
        function, text = call.function, call.requests[0][1]
        if call.is_late:
            self._counts["potential_timeouts"] += len(call.requests)
            if function.kind == "prefix":
                return None
        what = f"took over {function.timeout} s" if call.is_late else f"raised {brief(call.error)}"
        if call.is_shut_out:
            what = "was still busy with a late call, so it could not run"
        if function.on_error == "reject":
            self._counts["potential_errors"] += 1
            if call.error is not None:
                # A message may quote the text, and deaths are counted by cause.
                kind = type(call.error)
                first = f"raised {kind.__name__} (first: {brief(str(call.error))})"
                what = self._first_errors.setdefault((function, kind), first)
            self._faults[function, _digest(call.requests[0])] = what
            return -math.inf
        where = "a batch that begins with " if len(call.requests) > 1 else ""
        raise PotentialError(
            f"{function.name} {what} on {where}{brief(text)}", text
        ) from call.error


def _digest(request: Request) -> bytes:
    """Stands for the function's input, so that a run can remember all of them, however long."""
    function, text, done = request
    mark = b"." if done and function.kind == "check" else b" "
    return blake2b(text.encode(errors="surrogatepass") + mark, digest_size=15).digest()


def _calls(requests: list[Request]) -> list[Call]:
    """One for each request, and then one for each function that is batched."""
    calls = [Call(request[0], [request]) for request in requests if not request[0].batched]
    batched = dict.fromkeys(function for function, _, _ in requests if function.batched)
    return calls + [Call(each, [r for r in requests if r[0] is each]) for each in batched]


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
