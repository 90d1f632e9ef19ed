"""Seeded random schemas that mix every keyword, judged by jsonschema-rs."""

import json
import random

import pytest
from json_random import random_schema, random_value
from json_support import TOKENS, accepts, check_walk, compiled, dump, finished_walk, oracle, steps

import tokensieve as ts

SEEDS = range(200)
WHITESPACE = ["flexible", "compact", "spaced", "any"]


def satisfiable(rng):
    """A schema and its index, under random options."""
    while True:
        schema = random_schema(rng)
        options = {
            "property_order": rng.choice(["schema", "any"]),
            "whitespace": rng.choice(WHITESPACE),
            "extra_properties": rng.choice([None, None, "if_stated", False]),
        }
        if index := compiled(schema, **options):
            print(dump(schema), options)
            return schema, index


def repeats_an_item(value):
    if isinstance(value, dict):
        return any(map(repeats_an_item, value.values()))
    if isinstance(value, list):
        distinct = {json.dumps(item, sort_keys=True) for item in value}
        return len(distinct) < len(value) or any(map(repeats_an_item, value))
    return False


@pytest.mark.parametrize("seed", SEEDS)
def test_language_equals_the_validators(seed):
    rng = random.Random(seed)
    schema = random_schema(rng)
    print(dump(schema))
    is_valid = oracle(schema)
    index = compiled(schema, property_order="any")
    constraint = index and ts.JsonSchema(schema, property_order="any")
    for value in (random_value(rng, 3) for _ in range(150)):
        text = dump(value)
        accepted = bool(index) and accepts(index, text)
        assert not constraint or constraint.matches(text) == accepted, text
        # A value that needs `uniqueItems` to fail is never generated.
        if accepted or not ("uniqueItems" in str(schema) and repeats_an_item(value)):
            assert accepted == is_valid(text), text


@pytest.mark.parametrize("seed", SEEDS)
def test_masks_equal_brute_force_and_never_dead_end(seed):
    rng = random.Random(f"masks {seed}")
    schema, index = satisfiable(rng)
    for _ in range(2):
        check_walk(index, oracle(schema), rng, 30)


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_sequences_that_take_turns_keep_their_own_masks(seed):
    rng = random.Random(f"turns {seed}")
    indexes = [satisfiable(rng)[1] for _ in range(2)]
    matchers = [index.matcher() for index in indexes * 2]
    walks = [(matcher, steps(matcher, rng, 30)) for matcher in matchers]
    for _ in range(80):
        matcher, walk = rng.choice(walks)
        if step := next(walk, None):
            legal = [token for token in range(len(TOKENS)) if matcher.validate([token])]
            assert step[1] == legal, step[0]
            fork = matcher.fork()
            walks.append((fork, steps(fork, rng, 10)))


@pytest.mark.parametrize(
    ("value", "is_possible"),
    [
        ({"type": "object", "properties": {"b": False}}, True),
        ({"type": "object", "properties": {"b": False}, "required": ["b"]}, False),
        ({"type": "object", "additionalProperties": False, "minProperties": 1}, False),
        ({"type": "array", "items": False}, True),
        ({"type": "array", "items": False, "minItems": 1}, False),
        ({"type": "array", "items": False, "contains": {}}, False),
    ],
)
def test_an_optional_key_is_offered_only_if_its_container_can_be_written(value, is_possible):
    schema = {"type": "object", "properties": {"a": value}, "additionalProperties": False}
    assert compiled(schema).matcher().advance_text('{"') == is_possible


@pytest.mark.parametrize("patterns", [2, 6])
def test_a_compile_that_gives_up_solving_ahead_leaves_the_masks_whole(patterns):
    hard = {"type": "string", "allOf": [{"pattern": f"{c}...{c}"} for c in "abcdef"[:patterns]]}
    inner = {"type": "object", "properties": {"a": hard}, "required": ["a"]}
    schema = {
        "type": "object",
        "properties": {"a": inner, **{f"p{n}": {"const": n} for n in range(60)}},
    }
    matcher = compiled(schema).matcher()
    for text in ["", '{"', 'a":{"a":"', "abc1abc1def1def", '"}']:
        assert matcher.advance_text(text)
        legal = [token for token in range(len(TOKENS)) if matcher.validate([token])]
        assert matcher.allowed_tokens().tolist() == legal
    assert matcher.advance_text("}")
    assert matcher.is_complete


@pytest.mark.parametrize("seed", SEEDS)
def test_budgeted_walks_end_valid(seed):
    rng = random.Random(f"budgets {seed}")
    schema, index = satisfiable(rng)
    is_valid = oracle(schema)
    texts = [finished_walk(index, rng, 150)]
    for max_tokens in (4, 8, 12, 16, 24, 40):
        try:
            index.matcher(max_tokens=max_tokens)
        except ts.BudgetError:
            continue
        texts.append(finished_walk(index, rng, max_tokens))
    for text in texts:
        assert is_valid(text), text
        assert accepts(index, text), text


@pytest.mark.parametrize("seed", SEEDS)
def test_narrowed_masks_equal_brute_force(seed):
    rng = random.Random(f"narrow {seed}")
    _, index = satisfiable(rng)
    try:
        matcher = index.matcher(max_tokens=rng.choice([8, 14, 24]))
    except ts.BudgetError:
        matcher = index.matcher(max_tokens=150)
    for text, allowed in steps(matcher, rng, 24):
        legal = {token for token in range(len(TOKENS)) if matcher.validate([token])}
        assert {TOKENS[token]: token in legal for token in legal ^ set(allowed)} == {}, text
