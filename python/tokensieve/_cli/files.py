"""Reading the files that a command names."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .console import UsageError

_T = TypeVar("_T")


def read_text(path: Path, errors: str = "strict") -> str:
    """A file in UTF-8 or UTF-16, without its byte-order mark. `-` is standard input."""

    def decode(path: Path) -> str:
        if str(path) == "-" and sys.stdin is None:
            raise UsageError("cannot read standard input: it is closed")
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        # Without its mark, the file would have other offsets in a message.
        encoding = json.detect_encoding(data).removesuffix("-sig")
        return data.decode(encoding, errors).removeprefix("\ufeff")

    return from_file(decode, path)


def from_file(load: Callable[[Path], _T], path: Path) -> _T:
    try:
        return load(path)
    except OSError as error:
        raise UsageError(f"cannot read {str(path)[:200]}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
