"""`extra_properties="if_stated"` and `nullable`."""

import random

import pytest
from json_random import random_schema, random_value
from json_support import (
    accepts,
    check,
    check_walk,
    compiled,
    dump,
    finished_walk,
    oracle,
    with_keys,
)

import tokensieve as ts

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
STATED = {"extra_properties": "if_stated"}


def declaring(keys, required=""):
    return {"properties": dict.fromkeys(keys, INTEGER), "required": list(required)}


def within(schema):
    return {"properties": {"in": schema}}


A, B, DEFS = declaring("a"), declaring("b"), {"$defs": {"b": declaring("b")}}
CASES = [
    (A, ["", "a"], ["x", "ax"]),
    ({}, ["x"], []),
    ({"properties": {}}, ["x"], []),
    ({"required": ["k"]}, ["kx"], []),
    ({**A, "additionalProperties": True}, ["ax"], []),
    ({**A, "additionalProperties": {}}, ["ax"], []),
    ({**A, "unevaluatedProperties": True}, ["ax"], []),
    ({**A, "patternProperties": {"^y": INTEGER}}, ["axy"], []),
    ({**A, "propertyNames": {"maxLength": 1}}, ["ax"], []),
    ({"allOf": [A, {"additionalProperties": True}]}, ["ax"], []),
    (declaring("a", "k"), ["ak"], ["akx"]),
    ({**A, "dependentRequired": {"j": ["k"]}}, ["ajk", "ak"], ["ax", "aj"]),
    ({**A, "dependentSchemas": {"j": B}}, ["abj", "aj"], ["ax", "abjx"]),
    ({"allOf": [A, B]}, ["ab"], ["abx"]),
    ({**A, "$ref": "#/$defs/b", **DEFS}, ["ab"], ["abx"]),
    ({**A, "anyOf": [{"required": ["j"]}, {"required": ["k"]}]}, ["aj", "ajk"], ["ajx"]),
    ({"anyOf": [declaring("a", "a"), declaring("b", "b")]}, ["a", "b", "ab"], ["ax"]),
    ({**A, "anyOf": [{}, B]}, ["ab"], ["ax"]),
    ({"anyOf": [A, {"type": "object"}]}, ["ax"], []),
    ({"oneOf": [declaring("a", "a"), declaring("bc", "bc")]}, ["a", "bc"], ["ab", "ax"]),
    ({**A, "if": {"required": ["a"]}, "then": B, "else": declaring("c")}, ["ab", "c"], ["ac", "b"]),
    ({**A, "if": declaring("k", "k"), "then": {"required": ["a"]}}, ["ak"], ["ax"]),
    ({"if": A, "then": {"required": ["a"]}}, ["ax"], []),
    ({"if": {"not": A}, "then": False}, ["ax"], []),
    ({"not": {"not": A}}, ["ax"], []),
    ({**declaring("ab"), "minProperties": 2}, ["ab"], ["ax", "abx"]),
    ({**A, "minProperties": 2}, ["ax", "xy"], []),
    ({"properties": {"a": INTEGER, "b": False}, "minProperties": 2}, ["ax"], []),
    ({**A, "not": {**A, "additionalProperties": False}}, ["ax"], ["a"]),
]


@pytest.mark.parametrize(("schema", "valid", "invalid"), CASES, ids=dump)
def test_an_object_is_closed_if_it_lists_properties_and_says_no_more(schema, valid, invalid):
    valid, invalid = with_keys(*valid), with_keys(*invalid)
    check(schema, valid, invalid, **STATED)
    for outer, text in [
        (within({"$id": "urn:in", **schema}), '{"in":%s}'),
        ({"additionalProperties": {"$id": "urn:in", **schema}}, '{"in":%s}'),
        ({"items": {"$id": "urn:in", **schema}}, "[%s]"),
    ]:
        check(outer, [text % each for each in valid], [text % each for each in invalid], **STATED)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"allOf": [within(A), within(B)]}, ["ab"], ["abx"]),
        ({**within({}), "anyOf": [within(A), within(B)]}, ["a", "b", "ab"], ["x"]),
        ({**within({}), "if": within(A), "then": {"required": ["in"]}}, ["ax"], []),
        ({**within({}), "if": {"required": ["in"]}, "then": within(A)}, ["a"], ["ax"]),
        ({"oneOf": [within({}), {**within(A), "required": ["k"]}]}, ["ax"], []),
    ],
    ids=dump,
)
def test_subschemas_merge_at_every_level(schema, valid, invalid):
    valid, invalid = (
        [f'{{"in":{text}}}' for text in with_keys(*keys)] for keys in (valid, invalid)
    )
    check(schema, valid, invalid, **STATED)


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_tagged_branch_has_only_its_own_keys(keyword):
    pets = [
        {"properties": {"is": {"const": kind}, key: INTEGER}, "required": ["is"]}
        for kind, key in [("cat", "lives"), ("dog", "bones")]
    ]
    check({keyword: pets}, ['{"is":"cat","lives":9}'], ['{"is":"cat","bones":1}'], **STATED)


def test_closing_keeps_a_schema_and_its_properties_writable():
    check({"contains": A}, ['[{"a":1,"x":1}]'], [], **STATED)
    check({"oneOf": [A, declaring("bc")]}, ['{"a":1,"b":null}'], ['{"b":null,"x":1}'], **STATED)
    rival = {"required": ["a"], "properties": {"c": STRING}}
    check({"oneOf": [{"properties": {"a": {}, "b": {}}}, rival]}, ['{"a":1,"c":1}'], [], **STATED)
    endless = {"type": "object", "properties": {"a": {"$ref": "#"}}, "minProperties": 1}
    check(endless, ['{"a":{"x":1}}'], ["{}"], **STATED)
    few = {"type": "object", "properties": {"a": {"const": 1}}}
    unique = {"items": few, "uniqueItems": True, "minItems": 3}
    check(unique, ['[{},{"a":1},{"x":1}]'], [], **STATED)


@pytest.mark.parametrize("seed", range(150))
def test_closing_only_narrows_and_never_empties(seed):
    rng = random.Random(f"stated {seed}")
    while "properties" not in str(schema := random_schema(rng)):
        pass
    print(dump(schema))
    index, is_valid = compiled(schema, property_order="any", **STATED), oracle(schema)
    assert (index is None) == (compiled(schema) is None)
    if index:
        texts = [dump(random_value(rng, 3)) for _ in range(40)]
        texts = [*(text for text in texts if accepts(index, text)), finished_walk(index, rng, 150)]
        assert all(map(is_valid, texts))
        check_walk(index, is_valid, rng, 15)


def test_explain_names_the_option():
    (note,) = ts.JsonSchema(A, **STATED).explain('{"a":1,"x":1}').notes[-1:]
    assert "the value is valid with extra_properties=None" in note


def test_a_type_is_read_as_by_default():
    assert ts.JsonSchema(dict[str, int], **STATED) == ts.JsonSchema(dict[str, int])


@pytest.mark.parametrize(
    "schema",
    [
        INTEGER,
        {"enum": [1]},
        {"$ref": "#/$defs/n", "$defs": {"n": INTEGER}},
        {"$schema": "http://json-schema.org/draft-04/schema#", "$ref": "#/n", "n": INTEGER},
        {"allOf": [INTEGER]},
        {"oneOf": [INTEGER, {"type": "array"}]},
    ],
    ids=dump,
)
def test_nullable_admits_null_or_is_warned_of(schema):
    check({**schema, "nullable": True}, ["null", "1"], ['"a"'], nullable=True)
    check({**schema, "nullable": False}, ["1"], ["null"], nullable=True)
    check({**schema, "nullable": True}, ["1"], ["null"])
    (warning,) = ts.JsonSchema({**schema, "nullable": True}).warnings
    assert "nullable=True (at /nullable)" in warning


def test_a_nullable_that_changes_nothing_is_not_warned_of():
    assert ts.JsonSchema({"type": ["null", "string"], "nullable": True}).warnings == []
    assert ts.JsonSchema({**STRING, "nullable": True}, nullable=True).warnings == []
