"""Masks against `advance`, on a vocabulary so large that masks take all their short cuts."""

import json
import random
from functools import cache
from itertools import count

import pytest
from support.walking import vocabulary

import tokensieve as ts

HEX = "0123456789abcdef"


def string(**keywords):
    return {"type": "string", **keywords}


# Each schema has a value that comes close to its counts.
CASES = {
    "words": (string(pattern=r"^(?:\S+\s+){0,19}\S+$"), "a bb é " * 6 + "a b"),
    "words and length": (
        string(pattern=r"^(?:\S+\s+){0,9}\S+$", maxLength=24),
        "ab cdé " * 3 + "a",
    ),
    "email": (string(format="email"), "a" * 30 + "." + "b" * 31 + "@host.org"),
    "uri": (string(format="uri", maxLength=30), "https://host.org/a%20b?c=d#e"),
    "exact length": (string(pattern="[0-9a-f]+", minLength=12, maxLength=12), "xyz xyz x é0"),
    "least length": (string(pattern="^[a-z]+(-[a-z]+)*$", minLength=20), "abc-" * 5 + "a"),
    "idle bounds": (
        string(pattern="^[a-f]{4}-[a-z]{8}$", minLength=3, maxLength=13),
        "abcd-abcdefgh",
    ),
    "unanchored": (string(pattern="[0-9a-f]{8}-[0-9a-f]{4}"), "see 0123abcd-4567 here"),
    "counted keys": ({"patternProperties": {"^[a-z]{1,20}$": False}}, {"abcdefghij" * 2 + "k": 1}),
    "long keys": ({"patternProperties": {"^[a-z]{1,255}$": {"type": "null"}}}, {"abcd": None}),
    "integers": ({"items": {"type": "integer"}}, [0, -7, 10**38, 1200]),
    "numbers": ({"items": {"type": "number", "maximum": 2500}}, [0.5, -1200, 2499.125]),
    "either number": (
        {"items": {"oneOf": [{"type": "integer"}, {"minimum": 500}]}},
        [120, 700.25],
    ),
}


@cache
def large_vocabulary():
    rng = random.Random(0)
    pieces = {f"{number:0{width}}" for width in (2, 3) for number in range(10**width)}
    pieces |= {char * length for char in "a-. 0" for length in range(2, 80)}
    pieces |= {"a " * length for length in range(2, 30)}
    for alphabet in ["abcdefghxyz", HEX, "abc xyz", "abc.-@:/%?#", 'abé \n\\",]}']:
        lengths = rng.choices(range(2, 22), [0.6**n for n in range(20)], k=4200)
        pieces |= {"".join(rng.choices(alphabet, k=length)) for length in lengths}
    whole = sorted(piece.encode() for piece in pieces)
    cut = sorted({piece[:-1] for piece in whole if piece.endswith("é".encode()) and piece[2:]})
    vocab = vocabulary([*(bytes([byte]) for byte in range(256)), *whole, *cut])
    assert vocab.size > 10_000
    return vocab


def assert_mask_is_exact(matcher, text):
    taken = [token for token in range(large_vocabulary().size) if matcher.validate([token])]
    assert matcher.allowed_tokens().tolist() == taken, text


@pytest.mark.parametrize("name", CASES)
def test_a_mask_has_just_the_tokens_that_advance_takes(name):
    schema, value = CASES[name]
    text = json.dumps(value, ensure_ascii=False)
    matcher = ts.compile(schema, large_vocabulary()).matcher()
    for at, char in enumerate(text):
        matcher.allowed_tokens()
        if at % 3 == 1 or len(text) - at < 5:
            assert_mask_is_exact(matcher, text[:at])
        assert matcher.advance_text(char)
    assert matcher.is_complete


@pytest.mark.parametrize("spare", [1, 5, 12])
@pytest.mark.parametrize(
    "name", ["words and length", "exact length", "unanchored", "either number", "long keys"]
)
def test_so_has_a_mask_under_a_budget(name, spare):
    schema, value = CASES[name]
    text, index = json.dumps(value, ensure_ascii=False), ts.compile(schema, large_vocabulary())
    with pytest.raises(ts.BudgetError) as refusal:
        index.matcher(max_tokens=1)
    for at in (1, 2, 4):
        budgets = count(refusal.value.needed)
        least = next(each for each in budgets if index.matcher(each).advance_text(text[:at]))
        matcher = index.matcher(max_tokens=least + spare)
        assert matcher.advance_text(text[:at])
        assert_mask_is_exact(matcher, text[:at])
