"""`examples` and `warnings`."""

import ast
import json
import re

import pytest

import tokensieve as ts


@pytest.mark.parametrize(
    "pattern",
    [
        r"\d{3}-\d{4}",
        r"[a-z]+@[a-z]+\.(com|org)",
        r"(?=.*\d)(?=.*[A-Z]).{8,12}",
        r"[α-ω]+",
        r"(?s).{300,}",
        r"\bx\b.*(?<!a)b",
    ],
)
def test_examples_of_a_pattern_are_varied_and_readable(pattern):
    texts = ts.Regex(pattern).examples(20)
    assert len(set(texts)) == 20
    assert all(re.fullmatch(pattern, text) and text.isprintable() for text in texts)


def weather(city: str, days: int = 1): ...


@pytest.mark.parametrize(
    "make",
    [
        lambda: ts.JsonSchema(dict[str, list[float]], whitespace="compact"),
        lambda: ts.JsonSchema({"type": "array", "contains": {"const": 7}, "minContains": 2}),
        lambda: ts.Choice(map(str, range(100))),
        lambda: "<think>" + ts.Text(until="</think>", max_tokens=1) + ts.Token("<|x|>"),
        lambda: ts.Regex("[a-c]{4}") & ~ts.Regex(".*aa.*"),
        lambda: ts.Regex("[0-9]") | ts.Token(3),
        lambda: ts.Tools([weather], choice="required"),
        lambda: ts.Tools([weather], format="qwen_xml"),
        lambda: ts.Lark('start: A B\nA: /a(?![a-y])/\nB: /[A-Za-z]{3}/\n%ignore "-"'),
        ts.grammars.json,
        ts.grammars.python,
        ts.grammars.sql,
    ],
)
def test_examples_match_and_depend_only_on_the_seed(make):
    constraint = make()
    texts = constraint.examples(8, seed=1)
    assert len(set(texts)) == 8
    assert all(map(constraint.matches, texts))
    assert texts != constraint.examples(8, seed=2)
    assert texts == constraint.examples(8, seed=1) == make().examples(8, seed=1)


def test_examples_are_indented():
    source = r"""
    start: statement+
    statement: NAME "=" NAME _NEWLINE | /if\b/ NAME ":" _NEWLINE _INDENT statement+ _DEDENT
    NAME: /v[a-z]+/
    _NEWLINE: /(\n *)+/
    %declare _INDENT _DEDENT
    %ignore " "
    """
    texts = ts.Lark(source, indent=True).examples(30)
    assert any("\n        " in text for text in texts)
    for text in texts:
        ast.parse(text)


def test_examples_of_a_schema_are_filled_in():
    formats = ["date", "email", "uri", "uuid"]
    schema = {"properties": {name: {"type": "string", "format": name} for name in formats}}
    values = [json.loads(text) for text in ts.JsonSchema(schema).examples(10)]
    assert {key for value in values for key in value} == set(formats)
    assert all(value.get("email", "a@example.com").endswith("@example.com") for value in values)


def test_an_example_of_a_wide_schema():
    names = [f"p{n}" for n in range(20_000)]
    schema = {"type": "object", "properties": {name: {} for name in names}, "required": names}
    assert list(json.loads(*ts.JsonSchema(schema).examples(1))) == names


def test_examples_of_a_recursive_schema_end():
    tree = {"type": "array", "items": {"$ref": "#"}, "minItems": 3}
    schema = ts.JsonSchema({"anyOf": [tree, {"type": "array", "maxItems": 0}]})
    assert all(len(text) < 20_000 and schema.matches(text) for text in schema.examples(20))


@pytest.mark.parametrize("constraint", [ts.Choice(["", "b", "b"]), ts.Regex("b?")])
def test_a_small_language_repeats_itself(constraint):
    texts = constraint.examples(5)
    assert (len(texts), set(texts[:2])) == (5, {"", "b"})
    assert constraint.examples(0) == []


@pytest.mark.parametrize(
    ("constraint", "error", "reason"),
    [
        (ts.JsonSchema(False), ts.ConstraintError, "no value satisfies"),
        ("a" + ts.Token(3), ts.ConstraintError, "given by its id"),
        (ts.Regex("a{4000000000}"), ts.LimitError, "limit of 1048576 bytes"),
        (ts.JsonSchema({"type": "string", "minLength": 10**9}), ts.LimitError, "limit"),
        (ts.Gbnf('root ::= ("a" root?){4000000000}'), ts.LimitError, "limit"),
    ],
)
def test_no_example_is_an_error(constraint, error, reason):
    with pytest.raises(error, match=reason):
        constraint.examples(1)


NAME = '\nNAME: /[a-z]+/\n%ignore " "'


@pytest.mark.parametrize(
    ("grammar", "text", "pair"),
    [
        (ts.Lark('start: "let" NAME' + NAME, lexer="exact"), "letx", '"let" and NAME'),
        (
            ts.Lark('start: a b\na: NAME ","?\nb: "in"i "("' + NAME, lexer="exact"),
            "xin(",
            'NAME and "in"',
        ),
        (ts.Lark('start: "not"* "("' + NAME, lexer="exact"), "notnot(", '"not" and "not"'),
        (ts.Gbnf('root ::= k [a-z]+\nk ::= "let" ws\nws ::= (" " ws)?'), "letx", '"let" and [a-z]'),
    ],
)
def test_keywords_that_run_together_are_warned_of(grammar, text, pair):
    assert grammar.matches(text)
    assert any(warning.startswith(f"{pair} can run together") for warning in grammar.warnings)


@pytest.mark.parametrize(
    "grammar",
    [
        ts.Lark('start: "let" NAME' + NAME),
        ts.Lark(r"start: /let\b/ NAME" + NAME, lexer="exact"),
        ts.Lark('start: "let" "(" NAME ")"' + NAME, lexer="exact"),
        ts.Lark('start: "0x" /[0-9a-f]+/ "px"'),
        ts.Gbnf('root ::= "let" " "+ [a-z]+'),
        ts.Gbnf('root ::= "un" (" " "-")? "do"'),
        ts.grammars.json(),
        ts.grammars.python(),
        ts.grammars.sql(),
    ],
)
def test_keywords_that_are_kept_apart_are_not(grammar):
    assert grammar.warnings == []


def test_a_whole_has_the_warnings_of_its_parts():
    schema = {"type": "object", "properties": {"a": {"maxlength": 1, "format": "colour"}}}
    grammar = 'start: "let" NAME\nspare: "x"' + NAME
    parts = ts.JsonSchema(schema), ts.Lark(grammar, lexer="exact")
    wanted = ["did you mean `maxLength`", "unknown format", "`spare` is never used", "run together"]
    elements = [
        {"type": "json_schema", "json_schema": schema},
        {"type": "grammar", "syntax": "lark", "grammar": grammar},
    ]
    tag = ts.StructuralTag({"format": {"type": "sequence", "elements": elements}}, lexer="exact")
    tools = ts.Tools([{"name": "f", "parameters": schema}])
    for whole in (parts[0] + parts[1] | "x").repeat(0, 2, parts[0]), "x" + tag, tools | parts[1]:
        assert len(whole.warnings) == len(wanted)
        assert all(words in warning for words, warning in zip(wanted, whole.warnings, strict=True))
