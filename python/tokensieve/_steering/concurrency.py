"""Making calls side by side, within their time limits. Imported only when a run needs that."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .function import Function
    from .scorer import Call

T = TypeVar("T")

DEFAULT_CONCURRENCY = 16

# A call that has run for this many timeouts, and this many seconds, is no longer waited for.
_STUCK_TIMEOUTS, _STUCK_SECONDS = 10, 10.0
_POLL_SECONDS = 0.005


async def run_calls(calls: Sequence[Call]) -> None:
    """Fills in the outcome of each call."""
    limits = {call.function.gate: call.function.concurrency for call in calls}
    turns = {gate: asyncio.Semaphore(most or DEFAULT_CONCURRENCY) for gate, most in limits.items()}
    await asyncio.gather(*(_run(call, turns[call.function.gate]) for call in calls))


def block_on(awaitable: Awaitable[T]) -> T:
    """Waits for `awaitable`, even if this thread runs an event loop, as a notebook's does."""

    async def wait() -> T:
        return await awaitable

    loop, thread = _background(os.getpid())
    if threading.current_thread() is thread:
        # An async potential has begun a run of its own, and is blocking the shared loop.
        return _on_thread(lambda: asyncio.run(wait())).result()
    future = asyncio.run_coroutine_threadsafe(wait(), loop)
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _background(_process: int) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    """One loop for all runs, since clients and locks stay tied to the loop that first used them."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="tokensieve-potentials", daemon=True)
    thread.start()
    return loop, thread


async def _run(call: Call, turns: asyncio.Semaphore) -> None:
    async with turns:
        if not await _has_room(call.function):
            call.is_late = call.is_shut_out = True
            return
        task = asyncio.ensure_future(_outcome(call, _start_thread(call)))
        try:
            done, _ = await asyncio.wait([task], timeout=call.function.timeout)
        finally:
            task.cancel()
        if not done:
            call.is_late = True
            return
        call.result, error = task.result()
        if isinstance(error, SystemExit | KeyboardInterrupt):
            error = RuntimeError(f"{error!r} on another thread")
        call.error = error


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


async def _outcome(
    call: Call, thread: Future[Any] | None
) -> tuple[Any, Exception | SystemExit | KeyboardInterrupt | None]:
    """The result or the error. Raising an exit here would stop the loop, and hang the run."""
    try:
        if thread is not None:
            result = await asyncio.wrap_future(thread)
        else:
            result = call.result if inspect.isawaitable(call.result) else call.start()
        return await result if inspect.isawaitable(result) else result, None
    except (Exception, SystemExit, KeyboardInterrupt) as error:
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
