"""Texts through masks: random walks, and given texts a token at a time."""

import random
from collections.abc import Iterator

import numpy as np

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


def walks(constraint, vocab, count, max_tokens, seed=0):
    """Random texts, each made only of tokens that the masks allowed."""
    index, rng = ts.compile(constraint, vocab), random.Random(seed)
    for _ in range(count):
        matcher, text = index.matcher(max_tokens=max_tokens), b""
        while not matcher.is_finished:
            allowed = matcher.allowed_tokens()
            assert len(allowed), f"no token may follow {text!r}"
            token = int(allowed[rng.randrange(len(allowed))])
            assert matcher.advance(token)
            text += b"" if token in vocab.eos_token_ids else vocab.token_bytes(token)
        yield text.decode()


def admits(index, tokens, max_tokens=None):
    """Whether each token is in the mask before it, and the text is then complete."""
    matcher, mask = index.matcher(max_tokens), index.vocab.new_mask()
    for token in tokens:
        matcher.fill_mask(mask)
        if not mask.view(np.uint32)[0, token >> 5] >> (token & 31) & 1:
            return False
        assert matcher.advance(token)
    return matcher.is_complete


def vocabulary(pieces, specials=()):
    """The `pieces` as tokens, then `specials`, then the end token."""
    tokens = [p if isinstance(p, bytes) else p.encode() for p in (*pieces, *specials, "<end>")]
    special_ids = range(len(pieces), len(tokens))
    return ts.Vocabulary(tokens, eos_token_ids=[len(tokens) - 1], special_token_ids=special_ids)


def byte_walks(index: ts.Index, count: int, max_tokens: int = 300, seed: int = 0) -> Iterator[str]:
    """Complete texts, for an index whose tokens are the bytes. No mask on the way may be empty,
    or allow what `advance` refuses.
    """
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
