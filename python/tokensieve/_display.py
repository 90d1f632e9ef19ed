"""Other people's text, made safe and short enough to show."""

import reprlib

_BRIEF_BYTES = 300


class _Repr(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to write an integer of some thousands of digits.
        bits = x.bit_length()
        return super().repr_int(x, level) if bits < 2000 else f"<an integer of {bits} bits>"


_REPR = _Repr()
_REPR.maxstring = _REPR.maxother = 100
_REPR.maxlevel = 3


def brief(value: object) -> str:
    """A `repr` short enough for a message, whatever the value's size."""
    return clipped(printable(_REPR.repr(value)), _BRIEF_BYTES)


def printable(text: str) -> str:
    """`text` with an escape for each character that a terminal would obey or hide."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def clipped(text: str, size: int) -> str:
    """Printable `text`, without its middle if it would take more than `size` bytes."""
    data = text.encode()
    if len(data) <= size:
        return text
    tail = size // 4
    return "…".join(end.decode(errors="ignore") for end in (data[: size - tail - 3], data[-tail:]))


def truncated(text: str, size: int) -> str:
    """As much of the start of `text` as `size` bytes hold."""
    return text.encode(errors="replace")[:size].decode(errors="ignore")
