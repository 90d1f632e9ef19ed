"""A schema or a tool in an API's wrapper is read or refused, and is never taken for "anything"."""

import json

import pydantic
import pytest

import tokensieve as ts
from tokensieve._constraints import as_constraint

S = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
GEMINI = {"type": "OBJECT", "properties": {"a": {"type": "INTEGER"}}, "required": ["a"]}
UNSET = {"format_": "", "nullable": False, "enum": [], "max_items": "0", "properties": {}}
GOOD, EXTRA = '{"a": 1}', '{"a": 1, "b": 2}'
TEXTS = [GOOD, EXTRA, "42", "{}", '{"a": "1"}']


class SdkTool(pydantic.BaseModel):
    """Shaped like the classes of the SDKs, which have aliases and many fields that are None."""

    name: str
    input_schema: dict = pydantic.Field(alias="inputSchema")
    parameters: dict | None = None


class SdkListing(pydantic.BaseModel):
    tools: list[SdkTool]


SDK_TOOL = SdkTool(name="f", inputSchema=S)
TOOLS = {
    "openai-chat": {"type": "function", "function": {"name": "f", "parameters": S, "strict": True}},
    "openai-responses": {"type": "function", "name": "f", "parameters": S},
    "anthropic": {"name": "f", "input_schema": S, "cache_control": {"type": "ephemeral"}},
    "anthropic-custom": {"type": "custom", "name": "f", "input_schema": S},
    "gemini": {"name": "f", "parameters": GEMINI},
    "gemini-proto": {
        "name": "f",
        "parameters": {
            "type_": "OBJECT",
            "properties": {"a": {"type_": "INTEGER"}},
            "required": ["a"],
        },
    },
    "gemini-json": {"name": "f", "parametersJsonSchema": S},
    "bedrock": {"toolSpec": {"name": "f", "inputSchema": {"json": S}}},
    "mcp": {"name": "f", "inputSchema": S, "outputSchema": {"type": "object"}},
    "as-text": {"name": "f", "parameters": json.dumps(S)},
    "sdk": SDK_TOOL,
}
OPENAI_FORMAT = {"type": "json_schema", "json_schema": {"name": "n", "schema": S, "strict": True}}
BEDROCK_FORMAT = {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(S)}}}
FORMATS = {
    "openai-format": OPENAI_FORMAT,
    "openai-inner": OPENAI_FORMAT["json_schema"],
    "openai-request": {"model": "m", "messages": [], "response_format": OPENAI_FORMAT},
    "responses-text": {"text": {"format": {"type": "json_schema", "name": "n", "schema": S}}},
    "anthropic-output": {"output_config": {"format": {"type": "json_schema", "schema": S}}},
    "gemini-config": {"generationConfig": {"responseSchema": GEMINI}},
    "gemini-schema": GEMINI,
    "gemini-proto-numbers": {
        "type_": 6,
        **UNSET,
        "properties": {"a": {"type_": 3, **UNSET}},
        "required": ["a"],
    },
    "gemini-type-last": {
        "properties": GEMINI["properties"],
        "type": "OBJECT",
        "required": ["a"],
        "title": "a title that hides the type",
    },
    "bedrock-output": {"outputConfig": {"textFormat": BEDROCK_FORMAT}},
    "llama-cpp": {"type": "json_object", "schema": S},
}
LISTINGS = {
    "mcp": {"tools": [TOOLS["mcp"]], "nextCursor": "x"},
    "json-rpc": {"jsonrpc": "2.0", "id": 1, "result": {"tools": [TOOLS["mcp"]]}},
    "openai": {"model": "m", "messages": [], "tools": [TOOLS["openai-chat"]]},
    "openai-legacy": {"functions": [{"name": "f", "parameters": S}]},
    "gemini": [{"functionDeclarations": [TOOLS["gemini"]]}],
    "bedrock": {"toolConfig": {"tools": [TOOLS["bedrock"], {"cachePoint": {"type": "default"}}]}},
    "text": json.dumps([TOOLS["mcp"]]),
    "sdk": SdkListing(tools=[SDK_TOOL]),
}


def call(arguments, name="f"):
    return f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>'


def arguments_allowed(tools, texts=TEXTS):
    return [text for text in texts if tools.matches(call(text))]


@pytest.mark.parametrize("wrapper", (FORMATS | TOOLS).values(), ids=FORMATS | TOOLS)
def test_a_wrapped_schema_is_read(wrapper):
    assert list(filter(ts.JsonSchema(wrapper).matches, TEXTS)) == [GOOD, EXTRA]
    assert list(filter(as_constraint(wrapper).matches, TEXTS)) == [GOOD]
    if isinstance(wrapper, dict):
        assert ts.JsonSchema(json.dumps(wrapper, indent=2)) == ts.JsonSchema(wrapper)


@pytest.mark.parametrize(
    ("wrapper", "location"),
    [
        (LISTINGS["mcp"], "/tools"),
        (LISTINGS["json-rpc"], "/result"),
        (LISTINGS["openai"], "/tools"),
        ({"name": "n", "argsSchema": S}, "/argsSchema"),
        ({"name": "n", "schema": {"a": "int"}}, "/schema/a"),
        ({"name": "n", "schema": S, "parameters": {"type": "object"}}, "/parameters"),
        ({"name": "n", "parameters": S, "required": ["a"]}, "/required"),
        ({"type": "json_schema", "json_schema": {"name": "n"}}, "/json_schema"),
    ],
)
def test_a_wrapper_without_one_schema_is_refused(wrapper, location):
    with pytest.raises(ts.ConstraintError) as caught:
        ts.JsonSchema(wrapper)
    assert caught.value.location == location


@pytest.mark.parametrize("source", [{"a": "integer"}, S["properties"], {"components": {"A": S}}])
def test_only_the_specification_lets_unknown_keys_stand_for_any_json(source):
    assert ts.JsonSchema(source).matches("42")
    with pytest.raises(ts.ConstraintError, match="is no keyword"):
        as_constraint(source)


@pytest.mark.parametrize(
    ("source", "location"),
    [
        ({"type": "object", "schema": S}, "/schema"),
        ({"name": "n", "type": "object", "parameters": S}, "/parameters"),
        ({"type": "object", "required": ["a"], **S["properties"]}, "/a"),
        ({"definitions": {"A": S}}, "/definitions"),
        ({"title": "Models", "$defs": {"A": S}}, "/$defs"),
    ],
)
def test_a_shell_around_the_real_schema_is_refused(source, location):
    assert ts.JsonSchema(source).matches('{"a": "1"}')
    with pytest.raises(ts.ConstraintError) as caught:
        as_constraint(source)
    assert caught.value.location == location
    with pytest.raises(ts.ConstraintError) as caught:
        ts.Tools([{"name": "f", "parameters": source}])
    assert caught.value.location == f"/0/parameters{location}"


def test_a_misspelt_keyword_that_holds_the_fields_is_refused_with_the_right_spelling():
    with pytest.raises(ts.ConstraintError, match="did you mean `properties`"):
        as_constraint({"propeties": S["properties"]})


@pytest.mark.parametrize("source", [{}, {"description": "Anything.", "x-kind": 1, "default": S}])
def test_annotations_alone_allow_any_json(source):
    assert as_constraint(source).matches("42")


def test_an_object_with_a_keyword_of_its_own_is_the_schema():
    assert as_constraint({"type": "integer", "schema": S}).matches("42")


def test_a_wrapped_schema_equals_the_bare_one():
    schema = {"enum": ["é\x7f😀\n", 1e-7, 10**30]}
    assert ts.JsonSchema({"name": "n", "schema": schema}) == ts.JsonSchema(schema)


def test_an_sdks_object_that_holds_no_schema_is_none():
    with pytest.raises(TypeError, match="not a schema"):
        ts.JsonSchema(pydantic.create_model("Place", city=str)(city="Oslo"))


def test_geminis_dialect():
    schema = ts.JsonSchema(
        {
            "type": "OBJECT",
            "properties": {
                "few": {"type": "ARRAY", "items": {"ref": "#/defs/size"}, "max_items": "1"},
                "note": {"type": "STRING", "nullable": True},
            },
            "propertyOrdering": ["note", "few"],
            "defs": {"size": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"]}},
        }
    )
    good = '{"note": null, "few": [2]}'
    bad = ['{"few": [2], "note": null}', '{"few": [1, 2]}', '{"few": ["2"]}']
    assert list(filter(schema.matches, [good, *bad])) == [good]


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_a_tool_has_just_its_declared_arguments(tool):
    tools = ts.Tools([tool])
    assert arguments_allowed(tools) == [GOOD]
    assert tools.warnings == []


@pytest.mark.parametrize("listing", LISTINGS.values(), ids=LISTINGS)
def test_a_listing_is_read(listing):
    assert arguments_allowed(ts.Tools(listing)) == [GOOD]


@pytest.mark.parametrize(
    "rest",
    [{}, {"parameters": None}, {"inputSchema": {}, "_meta": {"ui": S}}, {"outputSchema": S}],
)
def test_a_tool_without_arguments(rest):
    assert arguments_allowed(ts.Tools([{"name": "f", **rest}])) == ["{}"]


@pytest.mark.parametrize(
    ("rest", "options", "is_closed"),
    [
        ({}, {}, True),
        ({"required": [], "title": "fArguments"}, {}, True),
        ({"additionalProperties": True}, {}, False),
        ({"allOf": [S]}, {}, False),
        ({}, {"extra_properties": None}, False),
    ],
)
def test_empty_properties_mean_no_arguments(rest, options, is_closed):
    schema = {"type": "object", "properties": {}, **rest}
    tools = ts.Tools([{"name": "f", "parameters": schema}], **options)
    tag = ts.StructuralTag({"format": {"type": "json_schema", "json_schema": schema}}, **options)
    assert tools.matches(call(GOOD)) == tag.matches(GOOD) == (not is_closed)


@pytest.mark.parametrize(
    ("rest", "location"),
    [
        ({"args_schema": S}, "/0/args_schema"),
        ({"parameter_definitions": {"a": {"type": "int"}}}, "/0/parameter_definitions"),
        ({"properties": S["properties"]}, "/0/properties"),
        ({"parameters": S["properties"]}, "/0/parameters/a"),
        ({"parameters": {"a": "int"}}, "/0/parameters/a"),
        ({"parameters": {"items": {"type": "array"}, **S["properties"]}}, "/0/parameters/a"),
        ({"parameters": {"schema": S, **S["properties"]}}, "/0/parameters/a"),
        ({"parameters": [{"name": "a"}]}, "/0/parameters"),
        ({"parameters": S, "input_schema": {"type": "object"}}, "/0/input_schema"),
        ({"type": "custom", "format": {"type": "json_schema", "schema": S}}, "/0/format"),
        ({"type": "bash_20250124"}, "/0/type"),
    ],
)
def test_arguments_that_would_not_be_enforced_are_refused(rest, location):
    with pytest.raises(ts.ConstraintError) as caught:
        ts.Tools([{"name": "f", **rest}])
    assert caught.value.location == location


def test_a_request_may_hold_python_objects_outside_its_schemas():
    def g(a: int):
        return a

    request = {"messages": [{"image": b"\xff"}], "config": {"tools": [SDK_TOOL, g]}}
    tools = ts.Tools(request)
    assert arguments_allowed(tools) == [GOOD]
    assert tools.parse(call(GOOD, "g"))[0].run() == 1
    with pytest.raises(ts.ConstraintError, match="not a JSON value"):
        ts.Tools([{"name": "f", "parameters": {**S, "const": {"a": b"1"}}}])


def test_one_tool_needs_the_brackets_that_the_error_asks_for():
    with pytest.raises(TypeError, match="in brackets"):
        ts.Tools(TOOLS["openai-chat"])


def test_a_reference_at_the_root_of_an_old_draft_is_an_object():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$ref": "#/definitions/A",
        "definitions": {"A": {"properties": S["properties"], "required": ["a"]}},
    }
    tools = ts.Tools([{"name": "f", "inputSchema": schema}])
    assert arguments_allowed(tools) == [GOOD]
    assert tools.warnings == []
    xml = ts.Tools([{"name": "f", "inputSchema": schema}], "qwen_xml")
    [found] = xml.parse("<tool_call><function=f><parameter=a>1</parameter></function></tool_call>")
    assert found.arguments == {"a": 1}


def only(mode, *names):
    return {"mode": mode, "tools": [{"type": "function", "function": {"name": n}} for n in names]}


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"type": "auto"}, "f g h twice text"),
        ({"type": "any"}, "f g h twice"),
        ({"type": "any", "disable_parallel_tool_use": True}, "f g h"),
        ({"type": "none"}, "text"),
        ({"type": "tool", "name": "g"}, "g"),
        ({"type": "function", "name": "g"}, "g"),
        ({"type": "allowed_tools", "allowed_tools": only("auto", "f", "h")}, "f h twice text"),
        ({"type": "allowed_tools", **only("required", "g", "h")}, "g h"),
        ({"any": {}}, "f g h twice"),
        ({"tool": {"name": "g"}}, "g"),
        ({"mode": "ANY", "allowedFunctionNames": ["f", "g"]}, "f g twice"),
        ({"function_calling_config": {"mode": "NONE"}}, "text"),
    ],
)
def test_each_apis_choice(choice, expected):
    listed = [{"name": name} for name in "fgh"]
    replies = {name: call("{}", name) for name in "fgh"} | {"twice": call("{}") * 2, "text": "Hi."}
    in_request = choice if "function_calling_config" in choice else {"tool_choice": choice}
    for tools in (ts.Tools(listed, choice=choice), ts.Tools({"tools": listed, **in_request})):
        assert [kind for kind, text in replies.items() if tools.matches(text)] == expected.split()


@pytest.mark.parametrize("choice", [{"type": "web_search"}, only("auto", "g"), only("some", "f")])
def test_a_choice_that_cannot_be_kept_is_refused(choice):
    with pytest.raises(ts.ConstraintError, match="choice"):
        ts.Tools([{"name": "f"}], choice=choice)
