"""Stopping a call into C, which no signal handler can, at a limit or at Ctrl-C."""

import os
import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ._process import PROCESSOR_SECONDS

_POLL_SECONDS = 0.02


def limit(timeout: float | None) -> Callable[[], bool]:
    """Tells any thread whether `timeout` has passed, or else this thread's processor time."""
    clock: Callable[[], float] = time.process_time if timeout is None else time.monotonic
    if timeout is None and hasattr(time, "pthread_getcpuclockid"):
        clock = partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    deadline = clock() + (timeout or PROCESSOR_SECONDS)
    return lambda: clock() > deadline


@contextmanager
def watched(stop: Callable[[], None], is_late: Callable[[], bool]) -> Iterator[None]:
    """Calls `stop` from another thread if the block stays late, or if Ctrl-C comes.

    SQLite drops what a callback raises, so `KeyboardInterrupt` is raised afresh.
    """
    reader, writer = socket.socketpair()
    signals = bytearray()

    def watch() -> None:
        was_late = False
        while True:
            if selector.select(_POLL_SECONDS):
                if not (received := reader.recv(64)):
                    return
                signals.extend(received)
            elif was_late or signal.SIGINT in signals:
                stop()
            # The block gets one more round in which to end by itself.
            was_late = is_late()

    thread = threading.Thread(target=watch, name="tokensieve-watchdog", daemon=True)
    with reader, selectors.DefaultSelector() as selector:
        selector.register(reader, selectors.EVENT_READ)
        writer.setblocking(False)
        is_main = threading.current_thread() is threading.main_thread()
        earlier = signal.set_wakeup_fd(writer.fileno()) if is_main else -1
        try:
            thread.start()
            yield
        finally:
            if is_main:
                signal.set_wakeup_fd(earlier)
            writer.close()
            thread.join()
            _pass_on(bytes(signals), earlier)
            if signal.SIGINT in signals:
                raise KeyboardInterrupt from None


def _pass_on(signals: bytes, wakeup: int) -> None:
    """An event loop learns of its signals from the descriptor that it had set."""
    if signals and wakeup != -1:
        with suppress(OSError):
            os.write(wakeup, signals)
