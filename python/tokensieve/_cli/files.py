"""Reading the files that a command names."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .console import UsageError


def read_text(path: Path) -> str:
    """A file in UTF-8 or UTF-16, without its byte-order mark. `-` is standard input."""
    if str(path) == "-" and sys.stdin is None:
        raise UsageError("cannot read standard input: it is closed")
    with reading(path):
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        # The standard library has no documented call that tells these encodings apart.
        encoding = json.detect_encoding(data)
        # The mark is dropped afterwards, so that a message gives the file's own offsets.
        return data.decode(encoding.removesuffix("-sig")).removeprefix("\ufeff")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {str(path)[:200]}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
