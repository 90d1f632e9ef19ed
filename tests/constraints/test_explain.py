"""`explain`: the place, the expectation and the cause."""

import json
import pickle
import re

import pytest

import tokensieve as ts

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 5},
        "age": {"type": "integer", "minimum": 0, "maximum": 10},
        "colour": {"enum": ["red", "green", 3]},
        "tags": {
            "items": {"type": "string", "pattern": "^[a-z]{2,8}$"},
            "uniqueItems": True,
            "minItems": 1,
            "maxItems": 3,
        },
        "a/b~": {"type": "string", "format": "date"},
        "never": False,
        "x": {"type": "number"},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}
ADA = '{"name": "Ada", "age": 1'
QUERY = r"""
start: "SELECT" columns "FROM" NAME [filter]
columns: "*" | NAME ("," NAME)*
filter: "WHERE" NAME "=" (NUMBER | ESCAPED_STRING)
NAME: /[a-z]+/
%import common (NUMBER, ESCAPED_STRING, WS)
%ignore WS
"""


def explained(constraint, marked):
    """Explains `marked` without its ‸, and checks that the fault is found there."""
    why = constraint.explain(marked.replace("‸", ""))
    assert (why.ok, bool(why), why.offset) == (False, False, marked.index("‸"))
    assert why.incomplete == marked.endswith("‸")
    return why


@pytest.mark.parametrize(
    ("text", "path", "expected", "found"),
    [
        (ADA + "‸2}", "/age", "an integer from 0 to 10", "12"),
        ('{"name": "Ada"‸}', "", 'the required property "age"', '"}"'),
        ("{‸}", "", 'the required properties "name" and "age"', '"}"'),
        ('{"‸age": 1}', "", 'the required property "name"', 'the property "age"'),
        ('{"name": "éééé😀‸é"}', "/name", "a string that has at most 5 characters", '"éééé😀é"'),
        ('{"name": ‸[]}', "/name", "a string that has at most 5 characters", "an array"),
        (ADA + ', "colour": "‸blue"}', "/colour", '"red", "green" or 3', '"blue"'),
        (ADA + ', "tags": [‸]}', "/tags", "at least 1 item", '"]"'),
        (ADA + ', "tags": ["ab", ‸1]}', "/tags/1", "a string that matches /^[a-z]{2,8}$/", "1"),
        (ADA + ', "a/b~": "2023-02-2‸9"}', "/a~1b~0", "format date", '"2023-02-29"'),
        (ADA + ', "x": 1‸, "z": 2}', "", '"}"', 'the property "z"'),
        (ADA + ' ‸"x": 1}', "", '"," or "}"', '"x"'),
        (ADA + ', "x": ‸NaN}', "/x", "a number", "the unquoted word NaN"),
        ("‸\ufeff{}", "", "an object", "a byte-order mark"),
        ("‸", "", "an object", "the end of the text"),
        ('{"name"‸', "", '":"', "the end of the text"),
        ('{"name": "A"‸', "", '"," and the required property "age"', "the end of the text"),
    ],
)
def test_a_schema_names_the_path_and_what_it_wants(text, path, expected, found):
    why = explained(ts.JsonSchema(PERSON), text)
    assert (why.path, why.found) == (path, found)
    assert expected in why.expected
    assert "property_order" not in str(why)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": "number", "maximum": 10}, "a number at most 10"),
        ({"type": "number", "exclusiveMinimum": 0}, "a number above 0"),
        (
            {"type": "number", "minimum": 0, "exclusiveMaximum": 1},
            "a number at least 0 and below 1",
        ),
        ({"type": "number", "maximum": 0}, "a number at most 0"),
        ({"type": "number", "minimum": -2.5, "maximum": -0.001}, "a number from -2.5 to -0.001"),
        ({"type": "integer", "minimum": -5, "maximum": 500}, "an integer from -5 to 500"),
        ({"type": "number", "multipleOf": 0.01}, "a multiple of 0.01"),
        ({"type": "integer", "not": {"multipleOf": 3}}, "that is no multiple of 3"),
        ({"enum": [2, -1, 0]}, "-1, 0 or 2"),
        ({"type": ["boolean", "null"]}, "true, false or null"),
        ({"type": "string", "minLength": 2, "maxLength": 4}, "a string that has 2 to 4 characters"),
        ({"type": "string", "not": {"pattern": "^a"}}, "a string that does not match /^a/"),
    ],
)
def test_a_value_is_described(schema, expected):
    assert expected in explained(ts.JsonSchema(schema), "‸[]").expected


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (ADA + ', "tags": ["ab", "ab‸"]}', "/tags/1 repeats item 0"),
        (ADA + ', "tags": ["ab", "cd", "ef"‸, "gh"]}', "at most 3 items"),
        (ADA + ', "a‸ge": 2}', "already has this property"),
        (ADA + ', "‸never": 2}', "allows this property no value"),
        (ADA + "‸.0}", "not this spelling"),
        (ADA + ', "colour": "r‸\\u0065d"}', 'without needless escapes: "red"'),
        (ADA + "}‸\n", "not even whitespace"),
        ('{"name": "A‸\nb"}', "raw control character"),
    ],
)
def test_a_note_gives_the_cause(text, note):
    assert note in " ".join(explained(ts.JsonSchema(PERSON), text).notes)


@pytest.mark.parametrize(
    ("options", "text", "cure"),
    [
        ({}, '{"‸b": 1, "a": 2}', {"property_order": "any"}),
        ({}, '{"a": ‸ 1}', {"whitespace": "any"}),
        ({"whitespace": "spaced"}, '{"a":‸1}', {"whitespace": "any"}),
        ({"max_digits": 3}, '{"a": 123‸4}', {"max_digits": None}),
        ({"extra_properties": False}, '{"a": 1, "‸c": 1}', {"extra_properties": None}),
        ({}, '{"‸b": 1,\r\n"a": 2}', {"property_order": "any", "whitespace": "any"}),
    ],
)
def test_options_that_alone_are_at_fault_are_named(options, text, cure):
    schema = {"properties": {"a": {}, "b": {}}, "required": ["a"]}
    (note,) = explained(ts.JsonSchema(schema, **options), text).notes
    assert note.startswith("Only ")
    assert re.findall(r"\w+=[\w\"]+", note) == [
        f"{name}={json.dumps(value) if value else None}" for name, value in cure.items()
    ]
    assert ts.JsonSchema(schema, **options | cure).matches(text.replace("‸", ""))


def test_a_fault_behind_one_of_order_is_named_too():
    why = explained(ts.JsonSchema(PERSON), '{"‸age": 11, "name": "Ada"}')
    assert "Only" not in str(why)
    assert "in /age: expected an integer from 0 to 10, but found 11" in str(why)


def test_the_printed_form():
    why = ts.JsonSchema(PERSON, whitespace="any").explain('{\r\n"name": "日本", "age": -1\r\n}')
    assert str(why).splitlines() == [
        "Wrong at line 2, column 22, in /age: expected an integer from 0 to 10, but found -1.",
        '  "name": "日本", "age": -1',
        "                         ^",
    ]


@pytest.mark.parametrize(
    ("text", "rule", "expected"),
    [
        ("SELECT * F‸ORM t", "start", 'the rest of "FROM"'),
        ("SELECT a, ‸FROM t", "columns", "NAME"),
        ("SELECT a FROM t WHERE a = ‸", "filter", "NUMBER or ESCAPED_STRING"),
        ("SELECT a FROM t ‸;", "start", '"WHERE" or the end of the text'),
    ],
)
@pytest.mark.parametrize("lexer", ["exact", "greedy"])
def test_a_grammar_names_its_rule_and_terminals(text, rule, expected, lexer):
    why = explained(ts.Lark(QUERY, lexer=lexer), text)
    assert (why.path, why.expected) == (rule, expected)


def test_rules_that_are_regular_keep_their_names():
    grammar = ts.Gbnf('root ::= "v" number\nnumber ::= [0-9]+ ("." [0-9]+){1,50}')
    why = explained(grammar, "v1.2.‸x")
    assert (why.path, why.expected) == ("number", "[0-9]")


def test_indentation_is_expected():
    assert "deeper indentation" in explained(ts.grammars.python(), "if x:\n‸y = 1\n").expected


def weather(city: str): ...


@pytest.mark.parametrize(
    ("constraint", "text", "path", "expected"),
    [
        (ts.Regex("[0-9]{4}-[0-9]{2}"), "2024‸/01", None, '"-"'),
        (ts.Regex("[0-9]{4}-[0-9]{2}"), "2024-‸", None, "a character in [0-9]"),
        (ts.Regex("cat|dog"), "‸bird", None, '"cat" or "dog"'),
        (ts.Choice(["no", "yes"]), "ye‸p", None, '"yes" or "no"'),
        (ts.Text(until="</a>"), "é‸", None, 'more text with an ending such as "</a>"'),
        (ts.Text(max_tokens=0, excluding="!"), "ab‸!", None, "not in [!]"),
        (ts.Token(7), "‸a", None, "the special token 7"),
        (ts.Regex("[ab]+") & ~ts.Regex("a"), "a‸", None, '"a" or "b"'),
        ("<" + ts.JsonSchema(PERSON) + ">", "<‸[", None, "an object"),
        ("<" + ts.JsonSchema(PERSON) + ">", "<" + ADA + "}‸]", None, '">"'),
        (ts.Text() + "<" + ts.JsonSchema(int) + ">", "<1‸", None, '">"'),
        (ts.JsonSchema(PERSON).repeat(1, 3, ";"), ADA + "};" + ADA + "‸5}", "/age", "0 to 10"),
        (
            ts.Tools([weather]),
            '<tool_call>{"name": "weather", "arguments": {"city": ‸3}}',
            "/city",
            "a string",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_constraints(constraint, text, path, expected):
    why = explained(constraint, text)
    assert why.path == path
    assert expected in why.expected


def test_key_order_is_blamed_inside_a_composed_constraint():
    reply = ts.Text(until="</think>") + PERSON
    why = explained(reply, '{}</think>{"‸age": 1, "name": "Ada"}')
    assert why.notes[0].startswith("Only the order of keys")


def test_a_text_that_matches():
    why = ts.Text(until=".", max_tokens=0).explain("caps are ignored.")
    assert (why.ok, bool(why), why.incomplete, why.offset) == (True, True, False, None)


@pytest.mark.parametrize("constraint", [ts.JsonSchema(False), "a" + ts.JsonSchema(False)])
def test_a_constraint_with_no_text(constraint):
    why = constraint.explain("")
    assert (why.ok, why.incomplete) == (False, False)
    assert "No text satisfies" in str(why)


@pytest.mark.parametrize("constraint", [ts.JsonSchema(str), ts.Regex('".*"'), ts.Choice(['"éé"'])])
def test_broken_unicode(constraint):
    cut = constraint.explain('"éé'.encode()[:-1])
    assert (cut.incomplete, cut.offset) == (True, 4)
    for text, offset in (b'"\xc3\xa9\xff"', 3), ('"é\ud800"', 2):
        why = constraint.explain(text)
        assert (why.incomplete, why.offset, why.column) == (False, offset, 3)
        assert "not valid Unicode" in str(why).encode().decode()


@pytest.mark.parametrize("char", ["\x1b", "😀", "\u202e"])
def test_hostile_texts_print_short_and_inert(char):
    long = char * 3000
    words = [f"{long}{n}" for n in range(50)]
    schema = {"properties": {long: {"enum": words}, "b": {}}, "required": [long]}
    cases = [
        (ts.JsonSchema(schema), json.dumps({"b": 1, long: long + "x"}, ensure_ascii=False)),
        (ts.Choice(words), long + "x"),
        ("a" + ts.Choice(words), "a" + long + "x"),
    ]
    for constraint, text in cases:
        with pytest.raises(ts.NoValidOutput) as caught:
            constraint.parse(text)
        assert len(str(caught.value).encode()) < 1000
        assert str(caught.value).replace("\n", "").isprintable()


def test_long_and_deep_texts():
    deep = ts.JsonSchema(True).explain("[" * 100_000 + "}")
    assert (deep.offset, deep.path) == (100_000, "/0" * 100_000)
    long = ts.Lark(QUERY).explain("SELECT " + "a,\n" * 100_000 + "1")
    assert (long.line, long.column, long.expected) == (100_001, 1, "NAME")


def test_parse_carries_the_explanation():
    with pytest.raises(ts.NoValidOutput, match='required property "age"') as caught:
        ts.JsonSchema(PERSON).parse('{"name": "Ada"}')
    assert pickle.loads(pickle.dumps(caught.value)).explanation.offset == 14


def test_a_byte_that_is_not_text_is_shown_as_that_byte():
    assert str(ts.Regex("a+").explain(b"a\xffb")).splitlines()[1] == r"  a\xffb"
