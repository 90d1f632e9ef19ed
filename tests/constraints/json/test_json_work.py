"""Large but ordinary schemas work within the default limits, and hard ones are cut short."""

import json
import random
from contextlib import suppress

import pytest
from json_support import END, finished_walk, oracle, vocabulary

import tokensieve as ts


def branch(n, **keywords):
    properties = {f"k{n}": {"type": "integer"}, f"s{n}": {"type": "string"}}
    return {"type": "object", "properties": properties, "required": [f"k{n}"], **keywords}


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({}, {}),
        ({}, {"extra_properties": "if_stated"}),
        ({"additionalProperties": False}, {}),
        ({"additionalProperties": False}, {"property_order": "any"}),
    ],
)
def test_a_one_of_with_200_objects(keywords, options):
    choice = {"oneOf": [branch(n, **keywords) for n in range(200)]}
    constraint = ts.JsonSchema({"type": "array", "items": choice}, **options)
    matcher = ts.compile(constraint, vocabulary()).matcher()
    for token in [*b'[{"k7": 1, "s7": ""}, {"k199": 2}]', END]:
        assert token in matcher.allowed_tokens()
        assert matcher.advance(token)
    assert not constraint.matches('[{"k7": 1, "k8": 1}]')
    is_open = not keywords and "extra_properties" not in options
    assert constraint.matches('[{"k7": 1, "k8": null}]') == is_open


def test_a_one_of_with_200_objects_whose_tags_are_nested():
    def wrapped(key, value):
        return {"type": "object", "properties": {key: value}, "required": [key]}

    branches = [wrapped("meta", wrapped("kind", {"const": f"k{n}"})) for n in range(200)]
    matcher = ts.compile(ts.JsonSchema({"oneOf": branches}), vocabulary()).matcher()
    for token in [*b'{"meta": {"kind": "k150"}}', END]:
        assert token in matcher.allowed_tokens()
        assert matcher.advance(token)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "uniqueItems": True, "contains": {"minimum": 3}, "minContains": 10**9},
        {
            "type": "object",
            "propertyNames": {"pattern": "^a*$", "minLength": 10**9, "maxLength": 10**9},
        },
    ],
)
def test_huge_counts_are_refused(schema):
    with pytest.raises(ts.LimitError, match="compile_work"):
        ts.compile(ts.JsonSchema(schema), vocabulary())


def index_with(schema, step_work):
    return ts.compile(schema, vocabulary(), limits={"step_work": step_work})


@pytest.mark.parametrize("work", [3000, 5000])
def test_a_step_that_ran_out_of_work_leaves_nothing_wrong_behind(work):
    number = {"type": "number", "anyOf": [{"multipleOf": n / 100} for n in (7, 11, 13)]}
    schema = {"type": "array", "uniqueItems": True, "items": {"oneOf": [number, branch(1)]}}
    starved, fed = index_with(schema, work).matcher(), ts.compile(schema, vocabulary()).matcher()
    recoveries = 0
    for token in json.dumps([0.14, {"k1": 1}, 1.3]).encode():
        # What a failed attempt has cached may let a later one through.
        for failures in range(5):
            with suppress(ts.StepLimitError):
                assert starved.allowed_tokens().tolist() == fed.allowed_tokens().tolist()
                recoveries += failures > 0
                break
        assert starved.advance(token)
        assert fed.advance(token)
    assert recoveries


def test_a_budget_does_not_write_the_long_endings_that_cannot_win():
    # A key escapes the pattern by its length only after 255 characters.
    schema = {"type": "object", "patternProperties": {"^[a-z]{1,255}$": {"type": "integer"}}}
    starved = index_with(schema, 80_000).matcher(max_tokens=12)
    fed = ts.compile(schema, vocabulary()).matcher(max_tokens=12)
    for token in b'{"ab": 1}':
        assert starved.allowed_tokens().tolist() == fed.allowed_tokens().tolist()
        assert starved.advance(token)
        assert fed.advance(token)


@pytest.mark.parametrize("work", [15_000, 30_000, 60_000])
def test_a_budget_that_is_short_of_work_offers_fewer_tokens_and_still_closes(work):
    item = {"type": "string", "pattern": "^[a-z]*$", "minLength": 3}
    schema = {"type": "object", "additionalProperties": item, "minProperties": 3}
    index, rng = index_with(schema, work), random.Random(work)
    starved, fed = index.matcher(max_tokens=32), ts.compile(schema, vocabulary()).matcher(32)
    for token in b'{"':
        assert starved.advance(token)
        assert fed.advance(token)
    assert set() < set(starved.allowed_tokens().tolist()) <= set(fed.allowed_tokens().tolist())
    for _ in range(10):
        assert oracle(schema)(finished_walk(index, rng, 32))
