"""What the masks admit is still valid once Python has read it."""

import json
import math
import random
from fractions import Fraction
from typing import Any

import pytest
from json_support import check, vocabulary

import tokensieve as ts


def multiple(step):
    return lambda x: Fraction(str(x)) % Fraction(step) == 0


@pytest.mark.parametrize(
    ("schema", "holds"),
    [
        ({"exclusiveMaximum": 1}, lambda x: x < 1),
        ({"exclusiveMinimum": 0.1, "exclusiveMaximum": 0.2}, lambda x: 0.1 < x < 0.2),
        ({"exclusiveMinimum": -1, "exclusiveMaximum": 0}, lambda x: -1 < x < 0),
        ({"minimum": 9e18, "maximum": 2**63 - 1}, lambda x: 9e18 <= x <= 2**63 - 1),
        ({"minimum": 10**23, "maximum": 2 * 10**23}, lambda x: 10**23 <= x <= 2 * 10**23),
        ({"not": {"enum": [1, 0.1, 9]}}, lambda x: x not in (1, 0.1, 9)),
        ({"not": {"type": "integer"}}, lambda x: x % 1 != 0),
        ({"not": {"multipleOf": 0.1}}, lambda x: not multiple("0.1")(x)),
        ({"multipleOf": 3}, lambda x: x % 3 == 0),
        ({"multipleOf": 10}, lambda x: x % 10 == 0),
        ({"multipleOf": 0.25}, multiple("0.25")),
        ({"multipleOf": 0.01}, multiple("0.01")),
        ({"multipleOf": 0.07}, multiple("0.07")),
        ({"minimum": 10**400}, lambda x: x >= 10**400),
    ],
)
def test_numbers_stay_valid_as_floats(schema, holds):
    constraint = ts.JsonSchema({"type": "number", **schema})
    index, rng = ts.compile(constraint, vocabulary()), random.Random(0)
    for _ in range(60):
        matcher, text = index.matcher(), ""
        # Runs of one digit come closest to a bound.
        favourite, length = rng.choice("09"), rng.randrange(45)
        while len(text) < length or not matcher.is_complete:
            allowed = [char for char in "0123456789-.e" if matcher.validate([ord(char)])]
            if not allowed:
                break
            is_run = favourite in allowed and len(text) > 2 and rng.random() < 0.95
            text += favourite if is_run else rng.choice(allowed + ["."] * 9 * ("." in allowed))
            assert matcher.advance_text(text[-1])
        assert matcher.is_complete, text
        value = json.loads(text)
        assert abs(value) != math.inf, text
        assert holds(value), text
        assert constraint.parse(text) == value


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"exclusiveMaximum": 1}, ["0.9999999999999999"], ["0.99999999999999999"]),
        ({"exclusiveMinimum": 1}, ["1.0000000000000002"], ["1.0000000000000001"]),
        ({"exclusiveMinimum": 0}, ["5e-324"], ["2e-324"]),
        ({"maximum": 1}, ["0.99999999999999999", "1.0"], []),
        ({"maximum": 2**63 - 1}, [str(2**63 - 1), "9.2e18"], [f"{2**63 - 1}.0"]),
        ({"maximum": 1e23}, ["1e+23"], []),
        ({"multipleOf": 3}, ["9007199254740993", "3e14"], ["9007199254740993.0"]),
        ({"multipleOf": 0.5}, ["1e+20", "99999999999999.5"], []),
        ({"not": {"type": "integer"}}, ["0.30000000000000004", "1.5"], ["1.0000000000000001"]),
        ('{"minimum": 1e4290, "maximum": 1e4400}', ["1" + "0" * 4299], ["1" + "0" * 4300]),
    ],
)
def test_the_nearest_floats_to_a_bound(schema, valid, invalid):
    check(schema, valid, invalid)


def test_a_number_cannot_underflow_past_a_bound():
    check({"exclusiveMinimum": 0}, ["1e-300"], ["1e-999"], max_digits=None)


def test_a_number_that_would_round_out_is_explained():
    why = ts.JsonSchema({"type": "number", "exclusiveMaximum": 1}).explain("0.99999999999999999")
    assert "below 1" in str(why)
    assert "more digits than a float keeps" in str(why)


def test_a_python_type_nests_no_deeper_than_pydantic_reads():
    pydantic = pytest.importorskip("pydantic")

    class Node(pydantic.BaseModel):
        next: "Node | None"
        tags: list[list[int]]

    for annotation, opener in [(list[Any], "["), (Any, '{"a":'), (Node, '{"next":')]:
        constraint = ts.JsonSchema(annotation)
        matcher = ts.compile(constraint, vocabulary()).matcher()
        text = ""
        while len(text) < 300 * len(opener) and matcher.advance_text(opener):
            text += opener
        assert 180 < len(text) // len(opener) < 200
        while not matcher.is_complete:
            pieces = ("}", "]", "null", ',"tags":[[1]]', ',"tags":[]')
            text += next(piece for piece in pieces if matcher.advance_text(piece))
        assert constraint.parse(text) is not None
