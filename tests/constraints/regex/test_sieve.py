"""Masks of patterns, on a vocabulary so large that they are sifted in bulk and not walked."""

import itertools
import random
from functools import cache

import pytest

import tokensieve as ts

_WORDS = (chars for n in range(2, 6) for chars in itertools.product("afz7 -", repeat=n))
_RUNS = (char * n + end for char in "a7 -" for n in (9, 17, 33, 70) for end in ["", *'z -é"'])
_WIDE = (a + b + c for a in ["", "a", " "] for b in "éß水\u2003\u3000" for c in ["", "z", " ", "é"])
_PARTIAL = [b"a\xc3", b" \xe2\x80", b"a\xe2\x80", b"\xe3\x80", b"\xc3\xa9\xe6", b"\xe6\xb0"]
TOKENS = [
    *(bytes([byte]) for byte in range(256)),
    *("".join(text).encode() for text in itertools.chain(_WORDS, _RUNS, _WIDE)),
    *_PARTIAL,
    b"<end>",
]
END = len(TOKENS) - 1

PATTERNS = [
    "[0-9a-z]{8}-[0-9a-z]{4}",
    "(?:[a-z]{2,3}|[a-z]{5})(?:-(?:[a-z]{2}|[0-9]{3}|[0-9][a-z0-9]{3}))*",
    r"(?:\S+\s+){0,30}\S+",
    r"(?:\S+\s+){0,2}\S+",
    "[a-z0-9 ]{1,40}",
    "[^-]{0,20}-.*",
    "[0-9a-f]{2}[a-z -]*",
    "[a-zé]+(?: [a-z水]+)*",
    r"(?:[a-f]+7|[z0-9]+-| +a){3,40}",
]


@cache
def vocabulary():
    return ts.Vocabulary(TOKENS, eos_token_ids=[END])


def check_walk(matcher, seed):
    rng = random.Random(seed)
    for _ in range(8):
        allowed = matcher.allowed_tokens().tolist()
        legal = [token for token in range(len(TOKENS)) if matcher.validate([token])]
        assert [TOKENS[token] for token in set(allowed) ^ set(legal)] == []
        single = [token for token in allowed if token < 128 and chr(token) in "afz7 -"]
        assert matcher.advance(rng.choice(rng.choice([single, allowed]) or allowed))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_regex_mask_equals_brute_force(pattern):
    index = ts.compile(ts.Regex(pattern), vocabulary())
    for seed in range(3):
        check_walk(index.matcher(), seed)


@pytest.mark.parametrize("bounds", [{}, {"maxLength": 36}, {"minLength": 13, "maxLength": 13}])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_string_mask_equals_brute_force(pattern, bounds):
    index = ts.compile({"type": "string", "pattern": f"^(?:{pattern})$", **bounds}, vocabulary())
    for seed in range(2):
        matcher = index.matcher()
        assert matcher.advance_text('"')
        check_walk(matcher, seed)
