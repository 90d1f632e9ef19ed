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
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .scorer import Call

T = TypeVar("T")

DEFAULT_CONCURRENCY = 16


async def run_calls(calls: Sequence[Call]) -> None:
    """Fills in the outcome of each call."""
    gates = {
        function: asyncio.Semaphore(function.concurrency or DEFAULT_CONCURRENCY)
        for function in {call.function for call in calls}
    }
    await asyncio.gather(*(_run(call, gates[call.function]) for call in calls))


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


async def _run(call: Call, gate: asyncio.Semaphore) -> None:
    async with gate:
        task = asyncio.ensure_future(_outcome(call))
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


async def _outcome(call: Call) -> tuple[Any, Exception | SystemExit | KeyboardInterrupt | None]:
    """The result or the error. Raising an exit here would stop the loop, and hang the run."""
    try:
        if inspect.isawaitable(call.result):
            result = call.result
        elif inspect.iscoroutinefunction(call.function.call):
            result = call.start()
        else:
            result = await asyncio.wrap_future(_on_thread(call.start))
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
