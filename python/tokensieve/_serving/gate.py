"""Keeps `fork` apart from work that holds locks, which a child could never take again."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Gate:
    """Many threads may be inside at once. A fork waits until none is, and keeps others out."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._inside = self._forking = 0

    @contextmanager
    def enter(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._forking)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._forking += 1
            self._changed.wait_for(lambda: not self._inside)

    def open(self) -> None:
        with self._changed:
            self._forking -= 1
            self._changed.notify_all()


_GATE = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_GATE.close, after_in_parent=_GATE.open, after_in_child=_GATE.reset)

without_fork = _GATE.enter
"""A context in which no other thread forks. It must not be nested, and must not fork itself."""
