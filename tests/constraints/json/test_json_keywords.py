"""Each keyword, on the labelled values in cases/, through `matches` and through the masks.

The labels are model-written, and jsonschema-rs confirms them. `"oracle": false` marks an older
spelling under no `$schema`, which that validator does not read.
"""

import random

import pytest
from json_support import (
    TOKENS,
    accepts,
    check_walk,
    dump,
    finished_walk,
    load_cases,
    oracle,
    vocabulary,
)

import tokensieve as ts

CASES = load_cases()
JUDGED = [case for case in CASES if case.get("oracle", True)]


def name(case):
    return case["name"]


def constraint_of(case, **options):
    return ts.JsonSchema(case["schema"], resources=case.get("resources"), **options)


def labels(case):
    return {
        dump(value): label == "valid" for label in ("valid", "invalid") for value in case[label]
    }


@pytest.mark.parametrize("case", JUDGED, ids=name)
def test_oracle_confirms_the_labels(case):
    is_valid = oracle(case["schema"], case.get("resources"))
    assert {text: is_valid(text) for text in labels(case)} == labels(case)


@pytest.mark.parametrize("case", CASES, ids=name)
def test_constraint_and_matcher_follow_the_labels(case):
    constraint = constraint_of(case, property_order="any")
    index = ts.compile(constraint, vocabulary())
    assert {text: constraint.matches(text) for text in labels(case)} == labels(case)
    assert {text: accepts(index, text) for text in labels(case)} == labels(case)


@pytest.mark.parametrize("order", ["schema", "any"])
@pytest.mark.parametrize("case", JUDGED, ids=name)
def test_walks_are_valid(case, order):
    index = ts.compile(constraint_of(case, property_order=order), vocabulary())
    is_valid = oracle(case["schema"], case.get("resources"))
    rng = random.Random(case["name"])
    check_walk(index, is_valid, rng, 30)
    for _ in range(3):
        text = finished_walk(index, rng, 40)
        assert is_valid(text), text


def test_a_taken_key_rules_out_every_token_that_spells_it():
    schema = {"type": "object", "propertyNames": {"maxLength": 1}}
    matcher = ts.compile(ts.JsonSchema(schema), vocabulary()).matcher()
    assert matcher.advance_text('{"a":1,"')
    spelled = [TOKENS[token] for token in matcher.allowed_tokens()]
    assert TOKENS.count(b"a") == 2
    assert b"a" not in spelled
    assert b"b" in spelled
