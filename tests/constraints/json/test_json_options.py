"""The options of `JsonSchema`, the spellings that it generates and the schemas that it refuses."""

import itertools
import json

import pytest
from json_support import END, TOKENS, accepts, check, dump, vocabulary, with_keys

import tokensieve as ts

INTEGER, NUMBER, STRING = {"type": "integer"}, {"type": "number"}, {"type": "string"}
NESTED = {"a": [1, {"b": None}, []], "c": {}}


def declaring(keys):
    return {"properties": dict.fromkeys(keys, INTEGER)}


def test_declared_properties_come_in_order_and_others_last():
    check(declaring("zbm"), with_keys("zbm", "zm", "byx", "x"), with_keys("bz", "xb", "zxm"))


def test_merged_subschemas_keep_the_order_of_first_mention():
    check({"allOf": [declaring("zb")], **declaring("mz")}, with_keys("zbm"), with_keys("mzb"))
    check({**declaring("mz"), "allOf": [declaring("zb")]}, with_keys("mzb"), with_keys("zbm"))
    referring = {"$ref": "#/$defs/base", **declaring("m"), "$defs": {"base": declaring("z")}}
    check(referring, with_keys("zm"), with_keys("mz"))


def test_required_does_not_set_the_order():
    check({"required": ["b", "a"], **declaring("ab")}, with_keys("ab"), with_keys("ba"))


def test_each_alternative_has_its_own_order():
    tagged = [{**declaring(keys), "additionalProperties": False} for keys in ("abx", "bay")]
    check({"anyOf": tagged}, with_keys("abx", "bay", "ab", "ba"), with_keys("axy"))


def test_any_order_keeps_required_and_distinct_keys():
    orders = with_keys(*itertools.permutations("abx"))
    schema = {**declaring("abc"), "required": ["a", "b"]}
    check(schema, orders, with_keys("ax", "aba", "abxx", "xabx"), property_order="any")


@pytest.mark.parametrize("order", ["schema", "any"])
def test_an_escape_cannot_disguise_a_key(order):
    disguised = [r'{"\u0061":"x"}', r'{"a":1,"\u0061":1}', r'{"x":1,"\u0078":1}', r'{"/":1,"\/":1}']
    check(declaring("a"), ['{"a":1,"/":1}'], disguised, property_order=order)


@pytest.mark.parametrize(
    ("whitespace", "allowed"),
    [
        ("compact", {"compact"}),
        ("spaced", {"spaced"}),
        ("flexible", {"compact", "spaced", "indented", "tabs", "padded"}),
        ("any", {"compact", "spaced", "indented", "tabs", "padded", "wide", "crlf", "leading"}),
    ],
)
def test_whitespace_policies(whitespace, allowed):
    texts = {
        "compact": dump(NESTED, separators=(",", ":")),
        "spaced": dump(NESTED),
        "indented": dump(NESTED, indent=2),
        "tabs": dump(NESTED, indent="\t"),
        "padded": '{ "a" : [ 1 , [ ] ] }',
        "wide": '{"a":  1}',
        "crlf": '{\r\n"a": 1}',
        "leading": " {}",
        "trailing": "{} ",
        "form feed": "{\f}",
    }
    invalid = [text for name, text in texts.items() if name not in allowed]
    check(True, [texts[name] for name in allowed], invalid, whitespace=whitespace)


def test_flexible_indentation_is_bounded():
    check(True, ["[\n" + " " * 64 + "1]"], ["[\n" + " " * 65 + "1]", "[\n\n1]", "[ \n1]", "[\t1]"])


def test_extra_properties_false_closes_every_object():
    schema = {"properties": {"a": INTEGER, "in": {"items": declaring("b")}}}
    extras = ['{"x":1}', '{"in":[{"x":1}]}']
    check(schema, extras, [])
    check(schema, ['{"a":1,"in":[{"b":1}]}'], extras, extra_properties=False)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"allOf": [declaring("a"), declaring("b")]}, ["ab"], ["abx"]),
        ({"patternProperties": {"^x": True}}, ["x"], ["y"]),
        ({"additionalProperties": INTEGER}, ["xy"], []),
        ({**declaring("a"), "additionalProperties": True}, ["a"], ["x"]),
        ({"required": ["k"]}, ["k"], ["kx"]),
    ],
)
def test_closing_keeps_the_keys_that_a_schema_describes(schema, valid, invalid):
    check(schema, with_keys(*valid), with_keys(*invalid), extra_properties=False)


def test_max_digits():
    check(INTEGER, ["9" * 40, "-" + "9" * 40], ["9" * 41])
    check(NUMBER, ["123", "1.25"], ["1234", "1.2345"], max_digits=3)
    check(NUMBER, ["1e+300", "5e-324"], ["1e400", "1e-400"])
    check(NUMBER, ["9" * 500, "1e400"], [], max_digits=None)


def test_max_digits_grows_to_fit_the_schema():
    check({**INTEGER, "minimum": 10**50}, [str(10**50)], [str(10**50 - 1)])
    check({"const": 123456}, ["123456"], ["123"], max_digits=3)


def test_number_spellings():
    check(INTEGER, ["0", "-12"], ["1.0", "1e2", "01", "+1", "-"])
    check(NUMBER, ["1.0", "-0.0", "1e-07", "1.5e+20"], ["1.", ".5", "1e", "NaN", "Infinity"])
    check({"not": INTEGER}, ["1.5"], ["1.0", "1e2", "1.5e1"])


def test_free_strings_take_every_escape():
    valid = [r'"\u00e9\/\b"', r'"\u00E9"', r'"\ud83d\ude00"', '"\x7f"']
    check(STRING, valid, [r'"\ud83d"', r'"\ude00"', r'"\ud83da"', r'"\x41"', '"\n"', r'"\u12"'])
    check({**STRING, "maxLength": 1}, [r'"\ud83d\ude00"', r'"\n"'], [r'"\n\n"'])


@pytest.mark.parametrize("schema", [{"enum": ["é\n"]}, {"pattern": "^é\n$"}])
def test_constrained_strings_have_one_spelling(schema):
    check(schema, [r'"é\n"'], [r'"\u00e9\n"', r'"é\u000a"'])


@pytest.mark.parametrize("text", [b'"\xff"', b'"\xc3"', b'"\xc0\x80"', b'"\xed\xa0\x80"'])
def test_output_is_valid_utf8(text):
    assert not accepts(ts.compile(ts.JsonSchema(STRING), vocabulary()), text)


@pytest.mark.parametrize("preferred", [b" \t\r\n", b"0123456789"])
def test_a_stubborn_sampler_finishes(preferred):
    fields = {"n": NUMBER, "i": INTEGER, "pair": {"type": "array", "items": NUMBER, "maxItems": 2}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    matcher = ts.compile(ts.JsonSchema(schema), vocabulary()).matcher()
    ranking = [*reversed(preferred), END, *b'}]"', *range(256)]
    text = b""
    while not matcher.is_complete and len(text) < 5000:
        allowed = set(matcher.allowed_tokens().tolist())
        token = next(token for token in ranking if token in allowed)
        assert matcher.advance(token)
        text += TOKENS[token]
    assert list(json.loads(text)) == list(fields)


def test_unsupported_keywords_are_refused_or_listed():
    schema = {"items": {"pattern": r"(a)\1", "maxLength": 2}}
    with pytest.raises(ts.ConstraintError, match="/items/pattern"):
        ts.JsonSchema(schema)
    check(schema, ['["zz"]'], ['["zzz"]'], unsupported="warn")
    (warning,) = ts.JsonSchema(schema, unsupported="warn").warnings
    assert "/items/pattern" in warning


def test_resources_are_given_and_never_fetched():
    schema = {"$ref": "urn:shop:price"}
    with pytest.raises(ts.ConstraintError, match="resources"):
        ts.JsonSchema(schema)
    check(schema, ["1"], ["1.5"], resources={"urn:shop:price": INTEGER})


def test_negated_uniqueness_never_relies_on_a_repeat():
    schema = {"type": "array", "oneOf": [{"uniqueItems": True}, {"minItems": 2}]}
    check(schema, ["[1]"], ["[1,2]", "[1,1]"])


@pytest.mark.parametrize(
    "schema",
    [
        False,
        {"enum": []},
        {"not": {}},
        {"allOf": [STRING, INTEGER]},
        {"oneOf": [STRING, STRING]},
        {**INTEGER, "minimum": 1, "maximum": 6, "multipleOf": 7},
        {**STRING, "pattern": "^(ab)+$", "minLength": 3, "maxLength": 3},
        {**STRING, "format": "date", "maxLength": 9},
        {"type": "object", "required": ["a"], "additionalProperties": False},
        {"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}},
        {"type": "object", "minProperties": 2, "propertyNames": {"maxLength": 0}},
        {"type": "array", "items": {"type": "boolean"}, "uniqueItems": True, "minItems": 3},
        {"type": "array", "items": STRING, "contains": INTEGER},
    ],
    ids=dump,
)
def test_a_schema_without_valid_values_is_refused(schema):
    with pytest.raises(ts.ConstraintError):
        ts.compile(ts.JsonSchema(schema), vocabulary())


@pytest.mark.parametrize(
    ("schema", "prefix", "following"),
    [
        ({"items": {"enum": ["a", "ab"]}, "uniqueItems": True}, '["a","a', "b"),
        ({"items": {"type": "boolean"}, "uniqueItems": True}, "[true,false", "]"),
        ({"items": {**INTEGER, "minimum": 8, "maximum": 10}, "uniqueItems": True}, "[10,", "89"),
        ({"propertyNames": {"pattern": "^[ab]$"}}, '{"a":null,"', "b"),
        ({"propertyNames": {"pattern": "^[ab]$"}}, '{"a":null,"b":null', "}"),
        ({"required": ["k"], "maxProperties": 1}, '{"', "k"),
        ({"contains": {"const": None}, "maxItems": 2}, "[true,", "n"),
        ({"pattern": "^(aaa|b)*$", "minLength": 2, "maxLength": 2}, '"', "b"),
        ({**INTEGER, "multipleOf": 25, "minimum": 1, "maximum": 99}, "", "257"),
        ({"format": "date"}, '"2023-02-2', "012345678"),
        (
            {**declaring("a"), "dependentSchemas": {"a": False}, "propertyNames": {"const": "a"}},
            "{",
            "}",
        ),
    ],
)
def test_doomed_bytes_are_masked_at_once(schema, prefix, following):
    matcher = ts.compile(ts.JsonSchema(schema, whitespace="compact"), vocabulary()).matcher()
    assert matcher.advance_text(prefix)
    assert bytes(t for t in matcher.allowed_tokens().tolist() if t < 256) == following.encode()


def test_many_unanchored_key_patterns_with_one_subschema():
    words = [f"{a}{b}x" for a in "abcde" for b in "fghij"]
    schema = {"type": "object", "patternProperties": {word: {"type": "null"} for word in words}}
    constraint = ts.JsonSchema(schema)
    assert constraint.matches('{"-afx-ejx": null, "af": 1}')
    assert not constraint.matches('{"-chx-": 1}')


def test_a_value_is_parsed_at_any_depth():
    value = ts.JsonSchema(True).parse("[" * 20_000 + "7" + "]" * 20_000)
    for _ in range(20_000):
        (value,) = value
    assert value == 7
