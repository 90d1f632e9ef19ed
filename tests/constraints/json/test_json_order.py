"""`property_order="required"`, against a validator and a list of all orders."""

import itertools
import json
import random

import pytest
from json_support import END, TOKENS, oracle, steps, vocabulary, with_keys

import tokensieve as ts

BASE = {"properties": {key: {"const": 1} for key in "abcde"}, "required": ["d", "b"]}


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"maxProperties": 3},
        {"minProperties": 4},
        {"dependentRequired": {"e": ["a"]}},
        {"not": {"required": ["a", "e"]}},
        {"oneOf": [{"required": ["a"]}, {"required": ["c"]}]},
    ],
)
def test_only_the_required_properties_keep_their_order(more):
    schema = {"type": "object", **BASE, **more, "additionalProperties": False}
    orders = [keys for count in range(6) for keys in itertools.permutations("abcde", count)]
    valid = filter(oracle(schema), with_keys(*orders))
    texts = {text.encode() for text in valid if text.index('"b"') < text.index('"d"')}
    constraint = ts.JsonSchema(schema, "required", "compact")
    assert {text.encode() for text in with_keys(*orders) if constraint.matches(text)} == texts

    prefixes = {text[:end] for text in texts for end in range(len(text) + 1)}
    index, rng = ts.compile(constraint, vocabulary()), random.Random(0)
    for _ in range(10):
        for text, allowed in steps(index.matcher(), rng, 99):
            expected = [at for at, token in enumerate(TOKENS[:END]) if text + token in prefixes]
            assert allowed == expected + [END] * (text in texts), text
        *_, (text, _) = steps(matcher := index.matcher(22), rng, 22)
        assert matcher.is_finished
        assert text in texts


def test_undeclared_keys_wait_for_the_required_ones():
    constraint = ts.JsonSchema(BASE, "required")
    assert all(map(constraint.matches, with_keys("ebdxa", "cbadx")))
    assert not any(map(constraint.matches, with_keys("xbd", "bxd", "db")))
    assert "property_order" in str(constraint.explain(json.dumps({"d": 1, "b": 1})))
