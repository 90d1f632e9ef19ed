"""Random texts through the masks of a vocabulary in which each byte is a token."""

import random
from collections.abc import Iterator

import tokensieve as ts

END = 256

# What a walk takes whenever it can. Most drive a value to one of its edges.
_TASTES = [
    b"",
    b"9",
    b"0",
    b"1",
    b"-9",
    b"-0.",
    b"09.",
    b"0.eE-",
    b"9eE",
    b"0123456789",
    b"0123456789.:/-",
    b" \\nt",
    b"aA",
    b"xn-.",
    b".@%:/[",
    b',"01',
    b',[{"a',
    bytes(range(0x80, 0x100)),
]
_CLOSERS = {END, *b'"]},'}


def walks(index: ts.Index, count: int, max_tokens: int = 300, seed: int = 0) -> Iterator[str]:
    """Complete texts. No mask on the way may be empty, or allow what `advance` refuses."""
    rng = random.Random(seed)
    for _ in range(count):
        matcher, text = index.matcher(max_tokens=max_tokens), bytearray()
        taste, zeal = rng.choice(_TASTES), rng.choice([0.6, 0.9, 1])
        haste = rng.choice([0, 0.03, 0.3])
        while not matcher.is_finished:
            allowed = matcher.allowed_tokens().tolist()
            assert allowed, f"dead end after {bytes(text)!r}"
            if rng.random() < haste:
                allowed = sorted(_CLOSERS.intersection(allowed)) or allowed
            elif rng.random() < zeal:
                allowed = sorted(set(taste).intersection(allowed)) or allowed
            token = rng.choice(allowed)
            assert matcher.advance(token), f"{token} is allowed but refused after {bytes(text)!r}"
            text += bytes([token]) if token != END else b""
        yield text.decode()
