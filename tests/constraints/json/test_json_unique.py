"""Long arrays of unique items, where the reader and not the solver keeps out repeats."""

import json
import random
from itertools import product

import pytest
from json_support import END, TOKENS, check_walk, dump, oracle, steps, vocabulary

import tokensieve as ts

SMALL = {"type": "integer", "minimum": 0, "maximum": 24}
BIT = {"enum": [0, 1]}
WORDS = ["".join(letters) for size in range(1, 5) for letters in product("ab", repeat=size)]
HALVES = [n / 2 for n in range(24)]


def record(properties):
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def array(items, **keywords):
    return {"type": "array", "uniqueItems": True, "items": items, **keywords}


# Each has the schema of an item, and all of its values or some of them.
FINITE = {
    "integers": (SMALL, list(range(25))),
    "halves": ({"type": "number", "multipleOf": 0.5, "minimum": 0, "maximum": 11.5}, HALVES),
    "words": ({"enum": WORDS}, WORDS),
    "mixed": ({"enum": [*WORDS, None]}, [*WORDS, None]),
    "pattern": ({"type": "string", "pattern": "^[ab]+$", "maxLength": 4, "minLength": 1}, WORDS),
    "records": (
        record({"a": {"enum": WORDS[:6]}, "b": BIT, "ab": {"type": "boolean"}}),
        [{"a": a, "b": b, "ab": c} for a, b, c in product(WORDS[:6], [0, 1], [True, False])],
    ),
    "vectors": (
        {"type": "array", "items": BIT, "maxItems": 4},
        [list(bits) for size in range(5) for bits in product([0, 1], repeat=size)],
    ),
}
ENDLESS = {
    "anything": (True, [*range(8), *WORDS[:8], None, [], {}, [1], {"a": 1}, {"a": 1, "b": 1}, 0.5]),
    "strings": ({"type": "string"}, ["", "é", 'a"', "\n", *WORDS]),
    "open": ({"properties": {"a": SMALL}, "type": "object"}, [{"a": n} for n in range(25)]),
    "nested": (array(SMALL), [list(range(15))] + [[n] for n in range(19)]),
}


def after(schema, values, max_tokens=None, **options):
    """A matcher after `values`, with the text so far."""
    options = {"property_order": "any", **options}
    matcher = ts.compile(ts.JsonSchema(schema, **options), vocabulary()).matcher(max_tokens)
    text = dump(values)[:-1]
    assert matcher.advance_text(text)
    return matcher, text


class Resumed:
    """Stands for an index whose sequences begin at a matcher."""

    def __init__(self, matcher):
        self.matcher = matcher.fork


@pytest.mark.parametrize("name", FINITE)
@pytest.mark.parametrize("left", [0, 1, 3])
def test_exactly_the_unused_values_may_begin(name, left):
    item, values = FINITE[name]
    values = random.Random(left).sample(values, len(values))
    matcher, _ = after(array(item), values[left:])
    unused = [", " + dump(value) for value in values[:left]]
    for value in values:
        text = ", " + dump(value) + "]"
        assert matcher.fork().advance_text(text) == (value in values[:left]), text
        if not isinstance(value, dict | float):
            for end in range(1, len(text)):
                is_open = any(other.startswith(text[:end]) for other in unused)
                assert matcher.fork().advance_text(text[:end]) == is_open, text[:end]


@pytest.mark.parametrize("name", FINITE | ENDLESS)
@pytest.mark.parametrize(
    "extra", [{}, {"contains": {"const": 3.0}, "minContains": 0, "maxContains": 1}]
)
def test_masks_equal_brute_force_and_never_dead_end(name, extra):
    item, values = (FINITE | ENDLESS)[name]
    schema, rng = array(item, **extra), random.Random(name)
    is_valid = oracle(schema)
    for used in (11, len(values) - 2):
        matcher, text = after(schema, rng.sample(values, used))
        assert matcher.advance_text(",")
        for _ in range(3):
            check_walk(
                Resumed(matcher), lambda rest, text=text: is_valid(f"{text},{rest}"), rng, 30
            )


@pytest.mark.parametrize("name", FINITE | ENDLESS)
@pytest.mark.parametrize("whitespace", ["flexible", "spaced"])
def test_budgets_close_with_new_items(name, whitespace):
    item, values = (FINITE | ENDLESS)[name]
    schema, rng = array(item, minItems=len(values) - 2), random.Random(name)
    index = ts.compile(ts.JsonSchema(schema, whitespace=whitespace), vocabulary())
    text = dump(rng.sample(values, len(values) - 4))[:-1]
    for spare in (50, 70):
        matcher = index.matcher(max_tokens=len(text) + spare)
        assert all(matcher.advance(byte) for byte in text.encode())
        for rest, allowed in steps(matcher, rng, spare):
            if rng.random() < 0.15:
                assert allowed == [t for t in range(len(TOKENS)) if matcher.validate([t])], rest
        assert matcher.is_finished
        assert oracle(schema)(text + rest.decode())


@pytest.mark.parametrize("before", [0, 20])
@pytest.mark.parametrize(
    ("first", "second", "is_new"),
    [
        ("1", "1.0", False),
        ("100", "1e2", False),
        ("0", "-0.0", False),
        ("0.1", "0.10000000000000000001", False),
        ("0.10000000000000000001", "0.1", False),
        ("0.1", "0.10000000000000002", True),
        ("9007199254740993.0", "9007199254740992", False),
        ("9007199254740992", "9007199254740993.0", False),
        ("9007199254740993", "9007199254740992", True),
        ("1e23", "100000000000000000000000", False),
        ('{"a":1,"b":[2]}', '{"b":[2.0],"a":1}', False),
        ('{"a":1,"b":2}', '{"a":2,"b":1}', True),
        ("[1,2]", "[2,1]", True),
        ("[[]]", "[{}]", True),
        ("1", "true", True),
        ("[1]", "1", True),
    ],
)
def test_items_are_compared_exactly_and_as_floats(before, first, second, is_new):
    items = [*(f'"{n}"' for n in range(before)), first, second]
    text = "[" + ",".join(items) + "]"
    constraint = ts.JsonSchema(array(True))
    assert constraint.matches(text) == is_new
    assert constraint.explain(text).ok == is_new


@pytest.mark.parametrize(
    ("keywords", "make"),
    [
        ({}, lambda n: n),
        ({}, lambda n: {"id": n, "tags": [str(n % 7)]}),
        ({"contains": {"const": 2999}}, lambda n: n),
        ({"items": {"type": "integer", "minimum": 0, "maximum": 2999}, "minItems": 3000}, int),
    ],
)
def test_thousands_of_items_leave_the_solver_small(keywords, make):
    constraint = ts.JsonSchema(array(True) | keywords)
    values = [make(n) for n in range(3000)]
    assert constraint.matches(json.dumps(values))
    assert not constraint.matches(json.dumps([*values, values[1500]]))
    matcher = ts.compile(constraint, vocabulary()).matcher()
    assert matcher.validate([*json.dumps(values).encode(), END]) == len(json.dumps(values)) + 1


def test_a_repeat_is_explained_where_it_becomes_certain():
    text = dump([*WORDS, "abab"])
    why = ts.JsonSchema(array({"enum": [*WORDS, "c"]})).explain(text)
    assert why.offset == text.rindex("abab")
    assert "repeats item" in str(why)
