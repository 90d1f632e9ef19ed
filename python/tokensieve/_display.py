"""Other people's text, made safe and short enough to show."""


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
