"""Constraints as Python objects: construction, options, parsing, identity and refusals."""

import copy
import json
import pickle
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from types import MappingProxyType
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokensieve as ts
from tokensieve._constraints.json_text import to_json

PAIR = {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "b": {"type": "string"}},
    "required": ["a"],
}


@dataclass
class Point:
    x: int


def test_importing_needs_only_numpy():
    code = "import sys, tokensieve; from tokensieve import *; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "transformers", "pydantic", "tiktoken"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("make", "text", "value", "other"),
    [
        (lambda: ts.Regex(r"\d+é"), "12é", "12é", "12"),
        (lambda: ts.Choice(iter(["a.b", ""])), "a.b", "a.b", "axb"),
        (lambda: ts.JsonSchema(PAIR), '{"a": 1}', {"a": 1}, '{"a": 1'),
        (lambda: ts.JsonSchema(json.dumps(PAIR), "any"), '{"b":"","a":1}', {"a": 1, "b": ""}, "{}"),
        (lambda: ts.JsonSchema(True), "[null]", [None], "nul"),
        (lambda: ts.JsonSchema(Point), '{"x":3}', Point(3), '{"x":3,"y":4}'),
        (lambda: ts.JsonSchema(list[int] | None), "null", None, "[1.5]"),
        (
            lambda: ts.JsonSchema({"$ref": "urn:p"}, resources={"urn:p": PAIR}),
            '{"a":1}',
            {"a": 1},
            "1",
        ),
    ],
)
def test_constraints_are_values(make, text, value, other):
    original = make()
    for constraint in (make(), pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
        assert constraint == original
        assert hash(constraint) == hash(original)
        assert constraint.matches(text)
        assert constraint.parse(text) == constraint.parse(text.encode()) == value
        assert not constraint.matches(other)
        assert not constraint.matches(b"\xff")
        assert constraint.warnings == []
        with pytest.raises(ts.NoValidOutput, match="does not match"):
            constraint.parse(other)
    with pytest.raises(AttributeError):
        original.pattern = "x"


def test_different_constraints_differ():
    different = [
        ts.Regex("true"),
        ts.Choice(["true"]),
        ts.JsonSchema("true"),
        ts.JsonSchema("true", whitespace="compact"),
        ts.JsonSchema(int),
        ts.JsonSchema({"type": "integer"}),
    ]
    assert [[a == b for a in different].count(True) for b in different] == [1] * len(different)


def test_repr_shows_the_options_that_were_changed():
    assert repr(ts.JsonSchema(True, max_digits=None)) == "JsonSchema('true', max_digits=None)"


def test_inputs_are_read_once():
    schema, options = {"enum": [1]}, ["a"]
    constraints = ts.JsonSchema(schema), ts.Choice(options)
    schema["enum"].append(2)
    options.append("2")
    for constraint in (*constraints, *pickle.loads(pickle.dumps(constraints))):
        assert not constraint.matches("2")


@pytest.mark.parametrize(
    ("options", "accepted", "rejected"),
    [
        ({}, '{\n  "a": 1,\n  "b": "", "c": 2\n}', '{"b":"","a":1}'),
        ({"property_order": "any"}, '{"b":"","a":1}', '{"a":1,"a":1}'),
        ({"whitespace": "compact"}, '{"a":1}', '{"a": 1}'),
        ({"whitespace": "spaced"}, '{"a": 1, "b": ""}', '{"a":1}'),
        ({"whitespace": "any"}, '{\r\n\r\n"a"  :\t1}', '{"a":\f1}'),
        ({"extra_properties": False}, '{"a":1}', '{"a":1,"c":2}'),
        ({"max_digits": 3}, '{"a":999}', '{"a":1000}'),
        ({"max_digits": None}, '{"a":' + "9" * 99 + "}", '{"a":09}'),
    ],
)
def test_options_shape_the_language(options, accepted, rejected):
    constraint = ts.JsonSchema(PAIR, **options)
    assert constraint.matches(accepted)
    assert not constraint.matches(rejected)


def test_extra_properties_can_open_a_type():
    assert ts.JsonSchema(Point, extra_properties=True).parse('{"x":3,"y":4}') == Point(3)


def test_an_unknown_format_is_a_warning():
    (warning,) = ts.JsonSchema({"format": "colour"}).warnings
    assert "colour" in warning


def test_a_keyword_is_dropped_only_on_request():
    schema = {"type": "string", "pattern": r"(a)\1"}
    with pytest.raises(ts.ConstraintError) as caught:
        ts.JsonSchema(schema)
    assert caught.value.location == "/pattern"
    loose = ts.JsonSchema(schema, unsupported="warn")
    assert loose.matches('"b"')
    assert len(loose.warnings) == 1


@pytest.mark.parametrize("source", ['\ufeff{"const": 1}', b'\xef\xbb\xbf{"const": 1}'])
def test_a_byte_order_mark_is_skipped(source):
    assert ts.JsonSchema(source).parse("1") == 1


def test_decimals_in_a_schema_are_exact():
    constraint = ts.JsonSchema({"type": "number", "maximum": Decimal("0.10000000000000000001")})
    assert constraint.matches("0.10000000000000000001")
    assert not constraint.matches("0.10000000000000000002")


class TestJsonText:
    @given(
        st.recursive(
            st.none() | st.booleans() | st.integers() | st.text() | st.floats(-1e300, 1e300),
            lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(), inner),
            max_leaves=12,
        )
    )
    def test_a_decimal_changes_nothing_around_it(self, value):
        standard = json.dumps([value, 1.5], separators=(",", ":"))
        assert to_json([value, Decimal("1.5")]) == standard

    def test_depth_and_digits_are_not_limited(self):
        value = MappingProxyType({"n": 10**5000})
        for _ in range(5000):
            value = [value]
        assert to_json(value) == "[" * 5000 + '{"n":1' + "0" * 5000 + "}" + "]" * 5000

    @pytest.mark.parametrize("bad", [float("nan"), float("inf"), Decimal("NaN"), {1}, b"x", int])
    def test_what_is_not_json_is_located(self, bad):
        with pytest.raises(ts.ConstraintError, match="is not a JSON value") as caught:
            ts.JsonSchema({"$defs": {"a": {}}, "properties": {"a/b": {"enum": [[], bad]}}})
        assert caught.value.location == "/properties/a~1b/enum/1"

    def test_a_cycle_is_refused(self):
        shared = {"type": "null"}
        schema = {"anyOf": [shared, shared]}
        schema["items"] = schema
        with pytest.raises(ts.ConstraintError, match=r"use \$ref") as caught:
            ts.JsonSchema(schema)
        assert caught.value.location == "/items"


class TestRefusals:
    @pytest.mark.parametrize(
        "make",
        [
            lambda: ts.Regex("(a"),
            lambda: ts.Regex(r"(a)\1"),
            lambda: ts.Regex(r"[^\s\S]"),
            lambda: ts.Regex("a\ud800"),
            lambda: ts.Regex("é" * 5000 + "("),
            lambda: ts.Choice([]),
            lambda: ts.Choice(["\udfff"]),
            lambda: ts.JsonSchema(False),
            lambda: ts.JsonSchema("{"),
            lambda: ts.JsonSchema('{"minimum": NaN}'),
            lambda: ts.JsonSchema(b"\xff"),
            lambda: ts.JsonSchema('{"const": "\ud800"}'),
            lambda: ts.JsonSchema({"const": "\ud800"}),
            lambda: ts.JsonSchema({"type": "integer", "minimum": 2, "maximum": 1}),
            lambda: ts.JsonSchema({"properties": {"水" * 5000: {"type": "水" * 5000}}}),
            lambda: ts.JsonSchema({"$ref": "urn:absent"}),
            lambda: ts.JsonSchema(True, property_order="sorted"),
            lambda: ts.JsonSchema(True, whitespace=None),
            lambda: ts.JsonSchema(True, unsupported="ignore"),
            lambda: ts.JsonSchema(True, max_digits=0),
        ],
    )
    def test_a_bad_constraint_gets_a_short_message(self, make, byte_vocab):
        with pytest.raises(ts.ConstraintError) as caught:
            ts.compile(make(), byte_vocab)
        assert isinstance(caught.value, ValueError)
        assert 0 < len(str(caught.value).encode()) < 1000

    @pytest.mark.parametrize(
        ("make", "message"),
        [
            (ts.Constraint, "base class"),
            (lambda: ts.Regex(b"a"), "not bytes"),
            (lambda: ts.Choice("yes"), "list of strings"),
            (lambda: ts.Choice(["a", 1]), "not int"),
            (lambda: ts.JsonSchema(None), "not a schema"),
            (lambda: ts.JsonSchema(["a"]), "not a schema"),
            (lambda: ts.JsonSchema(Point(1)), "not a schema"),
            (lambda: ts.JsonSchema(True, extra_properties="no"), "extra_properties"),
            (lambda: ts.JsonSchema(True, max_digits=4.0), "max_digits"),
            (lambda: ts.JsonSchema(True, resources={"urn:a": 1}), "urn:a"),
            (lambda: ts.compile("[a-z]+", None), "never guessed"),
            (lambda: ts.compile(ts.Regex("a"), "gpt2"), "expected a Vocabulary"),
        ],
    )
    def test_an_argument_of_the_wrong_type_is_named(self, make, message):
        with pytest.raises(TypeError, match=message):
            make()

    def test_a_span_counts_characters_and_survives_pickling(self):
        pattern = r"(水é)\1x"
        with pytest.raises(ts.ConstraintError, match="position 4") as caught:
            ts.Regex(pattern)
        start, end = pickle.loads(pickle.dumps(caught.value)).location
        assert pattern[start:end] == r"\1"

    @pytest.mark.parametrize("constraint", [lambda: ts.Regex(r"a\{"), lambda: {"type": "object"}])
    def test_a_missing_character_is_named(self, constraint):
        vocab = ts.Vocabulary([b"<end>", b"a", b"}", b'"'], [0])
        with pytest.raises(ts.VocabularyError, match=r"'\{'"):
            ts.compile(constraint(), vocab)


@pytest.mark.parametrize(
    ("source", "text"), [(PAIR, '{"a":1}'), (True, "0"), (Point, '{"x":1}'), (Literal["a"], '"a"')]
)
def test_a_schema_or_a_type_stands_for_its_constraint(source, text, byte_vocab):
    matcher = ts.compile(source, byte_vocab).matcher()
    assert not matcher.advance_text("}")
    assert matcher.advance_text(text)
    assert matcher.is_complete
