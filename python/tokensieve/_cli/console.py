"""What commands say: results on standard output, everything else on standard error."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator

from .._extras import needs_extra


class UsageError(Exception):
    """The command cannot run as it was given."""


class Status(Exception):
    """The command ends with the status that is its argument, and has said why."""


@contextlib.contextmanager
def needing(feature: str, extra: str) -> Iterator[None]:
    """Like `needs_extra`, but a missing package is bad usage."""
    try:
        with needs_extra(feature, extra):
            yield
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to {2**31 - 1}")
    return int(text)


def share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError("expected a number from 0 to 1")


def result(text: str, end: str = "\n") -> None:
    """Prints `text` as UTF-8, as JSON requires, whatever the locale."""
    stream = getattr(sys.stdout, "buffer", None)
    if stream is None:
        print(text, end=end)
        return
    try:
        # A lone surrogate, which a JSON string can hold, comes out as its JSON escape.
        stream.write((text + end).encode(errors="backslashreplace"))
        stream.flush()
    except BrokenPipeError:
        # The reader has left; without this, Python fails again when it flushes at exit.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(kind: str, message: str) -> None:
    print(f"tokensieve: {kind}: {message}", file=sys.stderr)


def progress(message: str) -> None:
    if sys.stderr.isatty():
        print(message, file=sys.stderr)
