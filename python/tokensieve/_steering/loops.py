"""Waiting for a coroutine from blocking code, without leaving the caller's thread."""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_local = threading.local()


class _IdleLoops:
    """A thread's idle loops. They are kept, since clients and locks stay tied to their first."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.loops: list[asyncio.AbstractEventLoop] = []
        weakref.finalize(self, _close, self.process, self.loops)


_inherited: list[object] = []


def _close(process: int, loops: list[asyncio.AbstractEventLoop]) -> None:
    if process != os.getpid():
        # Closing these would unregister the parent's sockets from the selector that both share.
        _inherited.append(loops)
        return
    for loop in loops:
        loop.close()


@contextmanager
def idle_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """Lends out a loop of this thread's: the same each time, unless that one is in use."""
    idle: _IdleLoops | None = getattr(_local, "idle", None)
    if idle is None or idle.process != os.getpid():
        idle = _local.idle = _IdleLoops()
    loop = idle.loops.pop() if idle.loops else asyncio.new_event_loop()
    try:
        yield loop
    finally:
        idle.loops.append(loop)


def run_on(loop: asyncio.AbstractEventLoop, awaitable: Awaitable[T]) -> T:
    """Runs `loop` until `awaitable` is done. If Ctrl-C comes first, it is cancelled."""
    with _suspended(asyncio._get_running_loop()):
        task = asyncio.ensure_future(awaitable, loop=loop)
        try:
            return loop.run_until_complete(task)
        finally:
            if task.cancel():
                loop.run_until_complete(asyncio.gather(task, return_exceptions=True))


def block_on(awaitable: Awaitable[T]) -> T:
    """Waits for `awaitable`, even if this thread runs an event loop, as a notebook's does."""
    with idle_loop() as loop:
        return run_on(loop, awaitable)


@contextmanager
def _suspended(outer: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    """Sets aside the loop that this blocking call holds up anyway, so that another can run."""
    if outer is None:
        yield
        return
    if task := asyncio.current_task(outer):
        asyncio._leave_task(outer, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)
        if task:
            asyncio._enter_task(outer, task)
