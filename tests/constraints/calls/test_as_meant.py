"""A bare schema says what a model should write: it has no junk keys, and honours `nullable`."""

import pytest
from support.walking import vocabulary

import tokensieve as ts

INNER = {"type": "object", "properties": {"n": {"type": "string", "nullable": True}}}
SCHEMA = {"type": "object", "properties": {"a": INNER}, "required": ["a"]}
PLAIN, NULL = '{"a": {"n": ""}}', '{"a": {"n": null}}'
JUNK = ['{"a": {}, "z": 1}', '{"a": {"z": 1}}']
TEXTS = [PLAIN, NULL, *JUNK]
AS_SPECIFIED = {"extra_properties": None, "nullable": False}


def tool(**options):
    return ts.Tools([{"name": "f", "parameters": SCHEMA}], ("<{name}", ">"), **options)


def tag(**options):
    content = {"type": "json_schema", "json_schema": SCHEMA}
    return ts.StructuralTag({"format": {"begin": "<f", "content": content, "end": ">"}}, **options)


def older_tag(**options):
    structure = {"begin": "<f", "schema": SCHEMA, "end": ">"}
    return ts.StructuralTag({"structures": [structure], "triggers": ["<"]}, **options)


def allowed(constraint):
    return [text for text in TEXTS if constraint.matches(f"<f{text}>")]


@pytest.mark.parametrize("make", [tool, tag, older_tag])
def test_tools_and_tags(make):
    assert allowed(make()) == [PLAIN, NULL]
    assert allowed(make(**AS_SPECIFIED)) == [PLAIN, *JUNK]


def test_operators():
    start, nothing = ts.Choice(["<f"]), ts.Choice([""])
    assert allowed(start + SCHEMA + ">") == [PLAIN, NULL]
    assert allowed(start + (SCHEMA | nothing) + ">") == [PLAIN, NULL]
    assert allowed(start + nothing.repeat(2, 2, SCHEMA) + ">") == [PLAIN, NULL]


def test_an_explicit_schema_and_compile_follow_the_specification():
    assert allowed("<f" + ts.JsonSchema(SCHEMA) + ">") == [PLAIN, *JUNK]
    index = ts.compile(SCHEMA, vocabulary(sorted(set("".join(TEXTS)))))
    assert [text for text in TEXTS if index.matcher().advance_text(text)] == [PLAIN, *JUNK]


def test_generate():
    model = ts.TableModel([JUNK[0], NULL, PLAIN], lambda text: [0.6, 0.2, 0.1, 0.1])
    assert ts.generate(model, "", SCHEMA).text == NULL
    assert ts.generate(model, "", ts.JsonSchema(SCHEMA)).text == JUNK[0]


def test_a_schema_that_speaks_of_other_keys_keeps_them():
    source = {**SCHEMA, "additionalProperties": True}
    assert allowed(ts.Choice(["<f"]) + source + ">") == [PLAIN, NULL, JUNK[0]]


def test_a_nullable_xml_parameter():
    tools = ts.Tools([{"name": "f", "parameters": INNER}], "qwen_xml")
    text = "<tool_call><function=f><parameter=n>null</parameter></function></tool_call>"
    assert tools.parse(text)[0].arguments == {"n": None}


def test_a_tools_arguments_are_never_null():
    tools = ts.Tools([{"name": "f", "parameters": {**SCHEMA, "nullable": True}}], ("<{name}", ">"))
    assert tools.matches(f"<f{PLAIN}>")
    assert not tools.matches("<fnull>")
