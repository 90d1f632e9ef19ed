"""Making calls side by side, within their time limits. Imported only when a run needs that."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from time import monotonic
from typing import Any, TypeVar

from .function import Call, Function

T = TypeVar("T")

DEFAULT_CONCURRENCY = 16

# A call that has run for this many timeouts, and this many seconds, is no longer waited for.
_STUCK_TIMEOUTS, _STUCK_SECONDS = 10, 10.0
_POLL_SECONDS = 0.005


async def run_calls(calls: Sequence[Call]) -> None:
    """Fills in the outcome of each call."""
    limits = {call.function.gate: call.function.concurrency for call in calls}
    turns = {gate: asyncio.Semaphore(most or DEFAULT_CONCURRENCY) for gate, most in limits.items()}
    runs = [asyncio.ensure_future(_run(call, turns[call.function.gate])) for call in calls]
    try:
        await asyncio.gather(*runs)
    finally:
        await _cancelled([run for run in runs if not run.done()])


async def _cancelled(tasks: Sequence[asyncio.Future[Any]]) -> None:
    """Waits until `tasks` have cleaned up, since the loop may not run again."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _run(call: Call, turns: asyncio.Semaphore) -> None:
    async with turns:
        if not await _has_room(call.function):
            call.is_late = call.is_shut_out = True
            return
        task = asyncio.ensure_future(_outcome(call, _start_thread(call)))
        try:
            done, _ = await asyncio.wait([task], timeout=call.function.timeout)
        except asyncio.CancelledError:
            await _cancelled([task])
            raise
        if done:
            call.result, call.error = task.result()
        else:
            call.is_late = task.cancel()


async def _has_room(function: Function) -> bool:
    """Waits while late calls, of any step or run, fill `concurrency`. False if they are stuck."""
    most, threads = function.concurrency, function.gate.threads
    while most is not None and len(stuck_at := list(threads.values())) >= most:
        if monotonic() > max(stuck_at):
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


def _start_thread(call: Call) -> Future[Any] | None:
    """Starts the call of a plain function. With a timeout, it is on record until it returns."""
    function = call.function
    if inspect.isawaitable(call.result) or inspect.iscoroutinefunction(function.call):
        return None
    future = _on_thread(call.start)
    if function.timeout is not None:
        patience = max(_STUCK_TIMEOUTS * function.timeout, _STUCK_SECONDS)
        function.gate.threads[future] = monotonic() + patience
        future.add_done_callback(function.gate.threads.pop)
    return future


async def _outcome(call: Call, thread: Future[Any] | None) -> tuple[Any, Exception | None]:
    """The result or the error."""
    try:
        if thread is not None:
            result = await asyncio.wrap_future(thread)
        else:
            result = call.result if inspect.isawaitable(call.result) else call.start()
        return await result if inspect.isawaitable(result) else result, None
    except Exception as error:
        return None, error


def _on_thread(work: Callable[[], T]) -> Future[T]:
    """Unlike a pool's threads, one that never returns holds up neither other calls nor exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration as error:
            # asyncio refuses to carry this one.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future
