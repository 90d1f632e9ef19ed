"""Tool calls: each format, each choice, and the calls that come back."""

import datetime
import enum
import functools
import itertools
import json
import pickle
import string
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
from support.walking import admits, vocabulary, walks

import tokensieve as ts


def add(a: int, b: int = 1) -> int:
    return a + b


def say(text: str) -> str:
    return text.upper()


TOOLS = [add, say]
# For each format, the two calls as its models write them, and what stands between.
ADD, SAY = '{"a": 2, "b": 3}', '{"text": "é \\"}"}'
SPELLINGS = {
    "hermes": ('<tool_call>\n{"name": "NAME", "arguments": ARGS}\n</tool_call>', "\n"),
    "qwen": ('<tool_call>{"name":"NAME","arguments":ARGS}</tool_call>', ""),
    "llama3": ('{"name": "NAME", "parameters": ARGS}', "; "),
    "llama3 tag": ('<|python_tag|>{"type": "function", "name": "NAME", "parameters": ARGS}', ""),
    "llama3 function": ("<function=NAME>ARGS</function>", "\n"),
    "mistral": ('[TOOL_CALLS] [{"name": "NAME", "arguments": ARGS, "id": "abcDEF123"}]', ""),
    "mistral 11": ("[TOOL_CALLS]NAME[CALL_ID]abcDEF123[ARGS]ARGS_", ""),
    "mistral 13": ("[TOOL_CALLS]NAME[ARGS]ARGS_", ""),
    "harmony": (
        "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>ARGS",
        "<|call|><|start|>assistant",
    ),
    "harmony recipient": (
        " to=functions.NAME<|channel|>commentary json<|message|>ARGS",
        "<|call|><|start|>assistant",
    ),
}


def spell(spelling, name, arguments):
    template = SPELLINGS[spelling][0].replace("NAME", name)
    return template.replace("ARGS_" if "ARGS_" in template else "ARGS", arguments)


def summary(calls):
    return [(call.name, call.arguments) for call in calls]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_choices_in_each_format(spelling):
    first, second = spell(spelling, "add", ADD), spell(spelling, "say", SAY)
    prose = "<|channel|>final<|message|>Hi." if "harmony" in spelling else "Hi."
    lead = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    texts = {
        "add": first,
        "say": second,
        "both": first + SPELLINGS[spelling][1] + second,
        "prose": prose,
        "unknown": spell(spelling, "sub", ADD),
        "invalid": spell(spelling, "add", SAY),
    }

    def admitted(**options):
        tools = ts.Tools(TOOLS, format=spelling.split()[0], **options)
        return {kind for kind, text in texts.items() if tools.matches(text)}

    assert admitted() == {"add", "say", "both", "prose"}
    assert admitted(parallel=False) == {"add", "say", "prose"}
    assert admitted(choice="required") == {"add", "say", "both"}
    assert admitted(choice="required", parallel=False) == {"add", "say"}
    assert admitted(choice="say") == {"say"}
    assert admitted(choice={"type": "function", "function": {"name": "add"}}) == {"add"}
    assert admitted(choice="none") == {"prose"}

    tools = ts.Tools(TOOLS, format=spelling.split()[0])
    calls = tools.parse((lead if "harmony" in spelling else "Hm. ") + texts["both"])
    assert summary(calls) == [("add", {"a": 2, "b": 3}), ("say", {"text": 'é "}'})]
    assert [call.run() for call in calls] == [5, 'É "}']
    assert calls[0].id == ("abcDEF123" if "abcDEF123" in first else None)
    assert tools.parse(prose) == []


def test_mistrals_array_holds_parallel_calls():
    text = '[TOOL_CALLS][{"name": "add", "arguments": {"a": 1}}, {"name": "add", "arguments": '
    text += '{"a": 2}}]'
    assert [call.run() for call in ts.Tools(TOOLS, "mistral").parse(text)] == [2, 3]
    assert not ts.Tools(TOOLS, "mistral", parallel=False).matches(text)


@pytest.mark.parametrize(
    ("pair", "text"),
    [
        (("```", "```"), 'a ```\n{"name": "say", "arguments": {"text": "```"}}\n``` b'),
        (("CALL {name}(", ")"), 'a CALL say({"text": "```"}) b'),
    ],
)
def test_own_delimiters(pair, text):
    tools = ts.Tools(TOOLS, format=pair)
    assert summary(tools.parse(text * 2)) == [("say", {"text": "```"})] * 2
    assert not tools.matches(text.replace("text", "other"))


def test_a_call_inside_an_argument_is_text():
    inner = spell("llama3 function", "add", "{}")
    text = spell("llama3 function", "say", json.dumps({"text": inner}))
    assert summary(ts.Tools(TOOLS, "llama3").parse(text)) == [("say", {"text": inner})]


class Unit(enum.Enum):
    METRE = "m"


class Booking(pydantic.BaseModel):
    day: datetime.date
    seats: Annotated[int, pydantic.Field(ge=1, le=9)] = 1


def plan(unit: "Unit", /, booking: Booking, *rest, _n: int = pydantic.Field(3, lt=5), **more):
    return unit, booking.day, _n


def hermes(name, **arguments):
    return spell("hermes", name, json.dumps(arguments))


def test_functions_get_their_annotated_types():
    tools = ts.Tools([plan, Booking, functools.partial(add, b=10)])
    [call] = tools.parse(hermes("plan", unit="m", booking={"day": "2024-02-29"}))
    assert call.run() == (Unit.METRE, datetime.date(2024, 2, 29), 3)
    [call] = tools.parse(hermes("Booking", day="2024-02-29", seats=2))
    assert call.run() == Booking(**call.arguments) == Booking(day="2024-02-29", seats=2)
    assert tools.parse(hermes("add", a=1))[0].run() == 11
    assert not tools.matches(hermes("add", a=1, b=2))
    assert not tools.matches(hermes("Booking", day="2023-02-29"))
    assert not tools.matches(hermes("plan", unit="m", booking={"day": "2024-02-29"}, rest=[]))


SCHEMA = {"type": "object", "properties": {"q": {"enum": ["x"]}}, "required": ["q"]}


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "function": {"name": 'a"é.*', "parameters": SCHEMA}},
        {"type": "function", "name": 'a"é.*', "parameters": SCHEMA},
        {"name": 'a"é.*', "input_schema": SCHEMA},
        {"name": 'a"é.*', "inputSchema": SCHEMA},
    ],
)
def test_tool_dicts(tool):
    tools = ts.Tools([tool, {"name": "ping"}])
    [call] = tools.parse(hermes('a\\"é.*', q="x"))
    assert call == ts.ToolCall('a"é.*', {"q": "x"})
    with pytest.raises(ts.Error, match="no function"):
        call.run()
    assert not tools.matches(hermes('a\\"é.*', q="y"))
    assert not tools.matches(hermes('a\\"éé', q="x"))
    assert tools.matches(hermes("ping"))
    assert not tools.matches(hermes("ping", q="x"))


def write(
    path: Annotated[str, pydantic.Field(pattern=r"^\w+\.py$")],
    body: str,
    mode: Literal["w", "a"] = "w",
    day: datetime.date | None = None,
    tags: list[str] = (),
):
    return path


def qwen(**parameters):
    inner = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in parameters.items())
    return f"<tool_call>\n<function=write>\n{inner}</function>\n</tool_call>"


def test_qwen_xml():
    tools = ts.Tools([write], "qwen_xml")
    given = {"path": "a.py", "body": '\nif a < b:\n  "c"\n'}
    text = qwen(**given, mode="a", day="2024-02-29", tags='["</parameter>"]')
    expected = {**given, "mode": "a", "day": datetime.date(2024, 2, 29), "tags": ["</parameter>"]}
    assert summary(tools.parse(f"Sure.\n{text}\n{text}")) == [("write", expected)] * 2
    [call] = tools.parse(qwen(path="a.py", body="null", day="null"))
    assert call.arguments == {"path": "a.py", "body": "null", "day": None}
    for wrong in ({"path": "a.c"}, {"mode": "r"}, {"day": "2023-02-29"}, {"tags": "x"}, {"z": 1}):
        assert not tools.matches(qwen(**{**given, **wrong})), wrong
    assert not tools.matches(qwen(path="a.py"))


@pytest.mark.parametrize(
    "parameters",
    [
        {"type": "object"},
        {"properties": {"path": {"type": "string"}}, "additionalProperties": {"type": "integer"}},
        {"anyOf": [{"properties": {"x": {}}}, {"properties": {"path": {}, "n": {}}}]},
    ],
)
def test_qwen_xml_reads_open_and_alternative_parameters(parameters):
    tools = ts.Tools([{"name": "write", "parameters": parameters}], "qwen_xml")
    assert summary(tools.parse(qwen(path="a.py", n=2))) == [("write", {"path": "a.py", "n": 2})]


A, B = {"required": ["a"]}, {"required": ["b"]}


@pytest.mark.parametrize(
    "relation",
    [
        {"dependentRequired": {"a": ["c"]}},
        {"dependentSchemas": {"b": {"properties": {"c": {"type": "string"}}}}},
        {"if": {"properties": {"a": {"const": "x"}}}, "then": B, "else": {"not": B}},
        {"not": {"required": ["a", "b"]}},
        {"oneOf": [A, B, {"properties": {"c": {"maxLength": 1}}}]},
        {"patternProperties": {"^[cz]": {"pattern": "^x{2,9}$"}}},
        {"enum": [{"a": 1}, {"b": "x"}]},
    ],
)
def test_qwen_xml_parameters_that_depend_on_each_other(relation):
    schema = {"properties": {key: {"type": ["string", "integer"]} for key in "abc"}, **relation}
    tools = ts.Tools([{"name": "write", "parameters": schema}], "qwen_xml")
    validator = jsonschema.Draft202012Validator(schema)
    for values in itertools.product([None, "x", "xx", 1], repeat=3):
        given = {key: value for key, value in zip("abc", values, strict=True) if value}
        # A bare 1 is also the string "1".
        readings = itertools.product(*({value, str(value)} for value in given.values()))
        is_valid = any(validator.is_valid(dict(zip(given, it, strict=True))) for it in readings)
        assert tools.matches(qwen(**given)) == is_valid, given
        if is_valid:
            validator.validate(tools.parse(qwen(**given))[0].arguments)


MIXED = {
    "type": "object",
    "properties": {
        "n": {"type": "integer", "minimum": 3, "maximum": 40},
        "s": {"type": "string", "minLength": 1, "maxLength": 3},
        "e": {"enum": ["1", 2, None]},
        "o": {"oneOf": [{"type": "string", "pattern": "^a+$"}, {"$ref": "#/$defs/short"}]},
        "l": {"type": "array", "items": {"$ref": "#/$defs/short"}, "maxItems": 2},
    },
    "required": ["s", "o"],
    "additionalProperties": False,
    "$defs": {"short": {"type": "string", "pattern": "^[ab]{1,2}$"}},
}


@pytest.mark.parametrize("form", ["hermes", "qwen_xml", "llama3", "mistral", "harmony"])
def test_every_walk_parses_to_valid_calls(form):
    tools = ts.Tools(
        [{"name": name, "parameters": MIXED} for name in ("f", "ff")], form, "required"
    )
    vocab = vocabulary([*string.printable, '{"', '":', '"}', "</", ">\n", "\n<"])
    for text in walks(tools, vocab, 25, 400):
        calls = tools.parse(text)
        assert calls
        for call in calls:
            jsonschema.validate(call.arguments, MIXED)


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("harmony", ("geo", "geojson")),
        ("harmony", ("geo", "geo json")),
        ("mistral", ("geo", "geo[CALL_ID]abcDEF123")),
        ("qwen_xml", ("geo", "geo>")),
        (("<{name}", ">"), ("geo", "geo{")),
    ],
)
def test_a_call_is_valid_even_if_a_name_holds_the_formats_own_text(form, names):
    schemas = {
        name: {"properties": {key: {"const": 1}}, "required": [key]}
        for name, key in zip(names, "ab", strict=True)
    }
    tools = ts.Tools([{"name": n, "parameters": s} for n, s in schemas.items()], form, "required")
    found = [
        call
        for text in walks(tools, vocabulary(string.printable), 40, 200)
        for call in tools.parse(text)
    ]
    assert {call.name for call in found} == set(names)
    for call in found:
        jsonschema.validate(call.arguments, schemas[call.name])


def test_of_two_names_that_fit_the_longer_is_read():
    name = "geo[CALL_ID]abcDEF123"
    tools = ts.Tools([{"name": "geo"}, {"name": name}], "mistral")
    assert tools.parse(f"[TOOL_CALLS]{name}[ARGS]{{}}") == [ts.ToolCall(name, {})]


def test_in_harmony_json_does_not_run_into_the_name():
    tools = ts.Tools(TOOLS, "harmony")
    text = '<|channel|>commentary to=functions.add%s<|message|>{"a": 1}'
    assert all(tools.matches(text % kind) for kind in ("", " json", "<|constrain|>json"))
    assert not tools.matches(text % "json")


def test_markers_admit_special_tokens_and_arguments_do_not():
    pieces = list(string.printable)
    opening, closing = len(pieces), len(pieces) + 1
    index = ts.compile(ts.Tools(TOOLS), vocabulary(pieces, ["<tool_call>", "</tool_call>"]))

    def ids(text):
        return [pieces.index(char) for char in text]

    head = [*ids("Hm."), opening, *ids('\n{"name": "say", "arguments": {"text": "')]
    assert admits(index, [*head, *ids('"}}\n'), closing])
    assert admits(index, [*head, *ids('"}}\n</tool_call>')])
    assert not admits(index, [*head, closing, *ids('"}}\n'), closing])
    assert not admits(index, [opening, *ids("Hm.")])


def test_reasoning_then_a_call():
    reply = "<think>" + ts.Text(until="</think>") + ts.Tools(TOOLS, choice="required")
    text = f"<think>{hermes('say', text='no')}</think>{hermes('add', a=1)}"
    assert summary(reply.parse(text)) == [("add", {"a": 1})]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (([add, add],), "also named 'add'"),
        ((TOOLS, "chatml"), "format must be"),
        ((TOOLS, ("", "x")), "format must be"),
        ((TOOLS, "hermes", "sub"), "choice must be"),
        (([], "hermes", "required"), "no tools"),
        (([lambda: 0],), "lambda"),
        (([int],), "no named fields"),
        (([{"type": "web_search"}],), "type"),
        (([{"parameters": {}}],), "name"),
        (([{"name": "f", "parameters": {"type": "string"}}],), "object"),
        (([add, {"name": "f", "parameters": {"required": 1}}],), "tool 1.*/required"),
        (([{"name": "f", "parameters": {"minProperties": 2}}], "qwen_xml"), "minProperties"),
    ],
)
def test_refusals(arguments, reason):
    with pytest.raises(ts.ConstraintError, match=reason):
        ts.Tools(*arguments)


@pytest.mark.parametrize(
    ("schema", "location"),
    [
        ({"properties": {"a": int}}, "/0/properties/a"),
        ({"properties": {"a/b": {"enum": [1, float("nan")]}}}, "/0/properties/a~1b/enum/1"),
        ({"type": dict}, "/0/parameters"),
        ({"type": "no object"}, "/0/parameters"),
    ],
)
def test_a_fault_in_a_declared_schema_has_its_place(schema, location):
    with pytest.raises(ts.ConstraintError) as caught:
        ts.Tools([{"name": "f", "parameters": schema}])
    assert caught.value.location == location


def test_the_conversation_of_a_request_is_not_read():
    request = {"messages": [{"content": "cut in half: \ud83d" * 1000}], "tools": TOOLS}
    ts.set_limits(source_bytes=5000)
    assert ts.Tools(request) == ts.Tools(TOOLS)


def test_a_choice_may_hold_an_sdks_object():
    choice = {"function_calling_config": pydantic.create_model("Config", mode=str)(mode="ANY")}
    assert ts.Tools(TOOLS, choice=choice) == ts.Tools(TOOLS, choice="required")
    with pytest.raises(ts.ConstraintError, match="choice must be one of"):
        ts.Tools(TOOLS, choice=add)


def test_parse_has_the_limits_that_are_current():
    before = ts.get_limits()
    ts.set_limits(step_work=1)
    tools = ts.Tools(TOOLS)
    ts.set_limits(**before)
    assert tools.parse(hermes("add", a=1))[0].run() == 2


def test_equality_and_pickling():
    source = {"name": "auto", "parameters": dict(SCHEMA)}
    tools = ts.Tools([add, Booking, source], "mistral", {"name": "auto"}, whitespace="compact")
    source["parameters"]["required"] = []
    copy = pickle.loads(pickle.dumps(tools))
    assert len({tools, copy, ts.Tools([add])}) == 2
    assert copy.matches('[TOOL_CALLS]auto[ARGS]{"q":"x"}')
    assert not copy.matches("[TOOL_CALLS]auto[ARGS]{}")
    assert not copy.matches('[TOOL_CALLS]auto[ARGS]{"q": "x"}')


@pytest.mark.parametrize(
    "template",
    [
        '{"type":"function","name":"NAME","parameters":{"a":2}}',
        '{ "name": "NAME", "parameters": {"a": 2} }',
        '{\n  "type": "function",\n  "name": "NAME",\n  "parameters": {"a": 2}\n}',
    ],
)
def test_llama_calls_are_calls_however_they_are_spaced(template):
    tools = ts.Tools(TOOLS, "llama3")
    call = template.replace("NAME", "add")
    assert summary(tools.parse(f'See {{"x": 1}}: {call}.')) == [("add", {"a": 2})]
    assert not tools.matches(template.replace("NAME", "evil"))
    assert not tools.matches(template.replace("NAME", "evil").replace(":", "  :  "))
    assert not ts.Tools(TOOLS, "llama3", "none").matches(call)


@pytest.mark.parametrize("order", list(itertools.permutations(["properties", "allOf", "$ref"])))
def test_xml_parameters_keep_one_order_however_the_keywords_stand(order):
    def having(key):
        return {"properties": {key: {"type": "integer"}}, "required": [key]}

    keywords = {
        "properties": having("a")["properties"],
        "allOf": [having("b")],
        "$ref": "#/$defs/c",
    }
    schema = {key: keywords[key] for key in order} | {"$defs": {"c": having("c")}}
    tools = ts.Tools([{"name": "f", "parameters": schema}], "qwen_xml", property_order="schema")
    written = {
        "".join(keys): "".join(f"<parameter={key}>1</parameter>" for key in keys)
        for keys in itertools.permutations("abc")
    }
    call = "<tool_call><function=f>{}</function></tool_call>".format
    assert [keys for keys, text in written.items() if tools.matches(call(text))] == ["abc"]
