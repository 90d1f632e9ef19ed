"""The parser that finds captures takes just the texts that `matches` does."""

import random

import pytest

import tokensieve as ts
from tokensieve._native import Language

BLOCKS = """
start: line+
line: "a" _NL | "b" _NL _INDENT line+ _DEDENT
_NL: /(\\r?\\n[\\t ]*)+/
%declare _INDENT _DEDENT
"""
PARTS = [
    ts.Lark("start: /a+(?!b)/"),
    ts.Lark("start: /(?<=a)b|1/"),
    ts.Lark('start: ("a" | /[ab]+/ "1")+', lexer="greedy"),
    ts.Lark('start: "ab"*\n%ignore " "'),
    ts.Lark(BLOCKS, indent=True),
    ts.Text(until="b"),
    ts.JsonSchema({"type": "integer"}),
]


@pytest.mark.parametrize("first", PARTS, ids=range(len(PARTS)))
def test_a_capture_hides_no_part_from_its_neighbours(first):
    rng = random.Random(0)
    pieces = ["a", "b", "ab", "1", " ", "a\n", "b\n a\n"]
    texts = ["".join(rng.choices(pieces, k=k)) for k in range(1, 5) for _ in range(100)]
    matched = 0
    for second in PARTS:
        plain = [first._language, second._language]
        joined = Language.sequence(plain)
        captured = Language.sequence([part.capture("part") for part in plain])
        for text in texts:
            found = captured.captures(text)
            assert (found is not None) == joined.matches(text), (second, text)
            if found is not None:
                assert "".join(part for _, part in found) == text
                matched += 1
    assert matched
