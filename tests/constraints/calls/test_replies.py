"""Reading replies, whole and streamed; responses, caps on reasoning, and custom tools."""

import asyncio
import dataclasses
import datetime
import functools
import json
import pickle
import random
import string

import jsonschema
import pydantic
import pytest
from support.replies import accumulated, cuttings, streamed
from support.walking import admits, vocabulary, walks

import tokensieve as ts

LINE, SPACE = {"pattern": "\n?"}, {"pattern": " ?"}
NAME, ARGUMENTS = {"slot": "name"}, {"slot": "arguments"}
REASONING, CONTENT = {"slot": "reasoning"}, {"slot": "content"}
THINKING = ts.ChatFormat(
    {
        "opening": [{"maybe": [["<think>", REASONING, "</think>"]]}],
        "before_calls": [{"pattern": "\n{0,2}"}],
        "spellings": [{"trigger": "<c>", "call": [NAME, " ", ARGUMENTS], "close": ["</c>"]}],
        "between": [LINE],
        "reserved": ["<think>", "</think>", "<eot>"],
        "ending": ["<eot>"],
    }
)
MESSAGES = ts.ChatFormat(
    {
        "opening": [REASONING, "<go>"],
        "spellings": [
            {
                "trigger": "<to>",
                "call": [NAME, "#", {"id": "[a-z]{3}"}, ":", {"slot": "quoted_name"}, ARGUMENTS],
                "separator": [";"],
            }
        ],
        "content": {
            "messages": {"answer": ["<say>", CONTENT, "<."], "preamble": ["<say>", CONTENT, "<."]}
        },
        "reserved": ["<go>", "<."],
    }
)
FORMATS = ["hermes", "qwen_xml", "llama3", "mistral", "harmony", ("```", "```")]
FORMATS += [("<{name}>", "</>"), THINKING, MESSAGES]

NOTE = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "n": {"type": ["integer", "null"]}},
    "required": ["text"],
    "additionalProperties": False,
}
TOOLS = [{"name": "note", "parameters": NOTE}, {"name": "notes", "parameters": NOTE}]
CALL = '<c>note {"text": "é"}</c>'


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize("form", FORMATS, ids=range(len(FORMATS)))
def test_what_the_masks_allow_is_read_alike_however_it_is_cut(form, choice):
    tools = ts.Tools(TOOLS, form, choice)
    markers = ["<tool_call>", "<c>", "<think>", "</think>", "<eot>", "<go>", "<.", "[TOOL_CALLS]"]
    markers += ["```", '{"name":', "<note>", "</parameter>", "<|end|>", '"}', "é", "\n\n"]
    vocab = vocabulary([*string.printable, *markers])
    called = 0
    for text in walks(tools, vocab, 25, 150):
        reply = tools.read(text)
        assert reply.calls == tools.parse(text)
        for call in reply.calls:
            jsonschema.validate(call.arguments, NOTE)
            called += 1
        for pieces in cuttings(text, random.Random(0)):
            assert accumulated(streamed(tools, pieces)) == reply.message, pieces
    assert called


@pytest.mark.parametrize(
    ("text", "reasoning", "content", "calls"),
    [
        ("", None, None, 0),
        ("Hi.<eot>", None, "Hi.", 0),
        (" Hi. \n", None, "Hi.", 0),
        ("\n\n    if a:\n        b\n", None, "    if a:\n        b", 0),
        (f"<think>\n\n</think>\n\n{CALL}\n{CALL}<eot>", None, None, 2),
        (f"<think>\nTry {CALL}?\n</think>\n\nNo.", f"Try {CALL}?", "No.", 0),
        (f"One.{CALL}Two. <c <thin", None, "One.\nTwo. <c <thin", 1),
    ],
)
def test_reasoning_content_and_calls(text, reasoning, content, calls):
    reply = ts.Tools(TOOLS, THINKING).read(text)
    assert (reply.reasoning, reply.content, len(reply.calls)) == (reasoning, content, calls)


@pytest.mark.parametrize("cap", [None, 9])
def test_harmonys_channels(cap):
    start = "<|end|><|start|>assistant"
    text = f"<|channel|>analysis<|message|>Hm.{start}<|channel|>commentary<|message|>Wait.{start}"
    tools = ts.Tools(TOOLS, "harmony", reasoning_tokens=cap)
    reply = tools.read(f"{text}<|channel|>final<|message|>Done.<|return|>")
    assert (reply.reasoning, reply.content) == ("Hm.", "Wait.\nDone.")


def test_only_what_may_be_a_marker_is_held_back():
    reader = ts.Tools(TOOLS, THINKING).reader()
    assert reader.feed("<thi") == []
    assert reader.feed("nk>a </") == [{"role": "assistant", "reasoning_content": "a"}]
    assert reader.feed("b></think>Hi <") == [{"reasoning_content": " </b>"}, {"content": "Hi"}]
    assert reader.feed("c>note") == []
    first, second = reader.feed(' {"text": "lo')
    assert first["tool_calls"][0]["function"] == {"name": "note", "arguments": ""}
    assert second == {"tool_calls": [{"index": 0, "function": {"arguments": '{"text": "lo'}}]}


def test_text_streams_while_it_may_be_an_answer_or_a_preamble():
    reader = ts.Tools(TOOLS, MESSAGES).reader()
    assert reader.feed("<go><say>Hi") == [{"role": "assistant", "content": "Hi"}]


def test_a_bare_string_streams():
    reader = ts.Tools(TOOLS, "qwen_xml").reader()
    deltas = reader.feed('<tool_call>\n<function=note>\n<parameter=text>\na "long\ntext</para')
    assert accumulated(deltas)["tool_calls"][0]["function"]["arguments"].endswith("long\\ntext")


def test_an_id_that_comes_last_is_in_the_first_delta():
    text = '[TOOL_CALLS][{"name": "note", "arguments": {"text": ""}, "id": "abcDEF123"}]'
    assert streamed(ts.Tools(TOOLS, "mistral"), text)[0]["tool_calls"][0]["id"] == "abcDEF123"


def test_made_ids_differ_by_place_and_salt():
    tools = ts.Tools(TOOLS, THINKING)
    ids = {call.id for salt in "ab" for call in tools.read(CALL * 3, salt).calls}
    assert len(ids) == 6
    assert all(len(it) == 9 and it.isalnum() for it in ids)
    assert accumulated(streamed(tools, CALL, "a")) == tools.read(CALL, "a").message
    assert tools.parse(CALL)[0].id is None


def test_bytes_may_be_cut_inside_a_character():
    tools = ts.Tools(TOOLS, THINKING)
    pieces = [bytes([byte]) for byte in f"😀{CALL}".encode()]
    assert accumulated(streamed(tools, pieces)) == tools.read(f"😀{CALL}").message


@pytest.mark.parametrize("pieces", [["<c>", "evil"], ["<c>note {"], ["<think>a"], [b"\xc3"]])
def test_a_reader_says_when_a_reply_does_not_match(pieces):
    reader = ts.Tools(TOOLS, THINKING).reader()
    with pytest.raises(ts.NoValidOutput):
        [*map(reader.feed, pieces), reader.finish()]
    with pytest.raises(ts.Error, match="make another"):
        reader.feed("a")


def test_readers_of_one_constraint_are_independent():
    tools = ts.Tools(TOOLS, THINKING)
    texts = [CALL, "<think>a</think>b", f"c{CALL}"]
    readers, deltas = [tools.reader() for _ in texts], [[] for _ in texts]
    for at in range(40):
        for text, reader, own in zip(texts, readers, deltas, strict=True):
            own += reader.feed(text[at : at + 1])
    for text, reader, own in zip(texts, readers, deltas, strict=True):
        assert accumulated(own + reader.finish()) == tools.read(text).message


def test_arguments_come_in_any_order_and_may_precede_the_name():
    tools = ts.Tools(TOOLS)
    text = '<tool_call>{"arguments": {"n": 1, "text": "a"}, "name": "notes"}</tool_call>'
    assert tools.parse(text) == [ts.ToolCall("notes", {"text": "a", "n": 1})]
    assert accumulated(streamed(tools, text)) == tools.read(text).message
    assert not ts.Tools(TOOLS, property_order="schema").matches(text)
    assert not ts.Tools([TOOLS[0], {"name": "notes"}]).matches(text)


def test_a_pythonic_call_is_no_text_for_llama():
    tools = ts.Tools(TOOLS, "llama3")
    assert not any(map(tools.matches, ["[note(text='a')]", "\n[evil()]"]))
    assert tools.matches("Write [f(x=1) for x in y].")


class Verdict(pydantic.BaseModel):
    why: str
    day: datetime.date


def test_a_response_is_the_alternative_to_calls():
    tools = ts.Tools(TOOLS, THINKING, response=Verdict)
    answer = '{"why": "<c>", "day": "2024-02-29"}'
    reply = tools.read(f"<think>a</think>\n\n{answer}<eot>")
    assert (reply.content, reply.value) == (answer, Verdict(why="<c>", day="2024-02-29"))
    assert tools.read(CALL).value is None
    swapped = '{"day": "2024-02-29", "why": ""}'
    assert not any(map(tools.matches, ["", "Hi.", f"Hi.{CALL}", answer + CALL, swapped]))
    assert not ts.Tools(TOOLS, THINKING, "required", response=Verdict).matches(answer)
    assert not ts.Tools(TOOLS, THINKING, "none", response=Verdict).matches(CALL)
    assert ts.Tools([], MESSAGES, response={"type": "integer"}).read("<go><say>7<.").value == 7


def test_of_a_call_and_a_response_that_look_alike_the_call_is_read():
    tools = ts.Tools(TOOLS, "llama3", response={"type": "object"})
    text = '{"name": "note", "parameters": {"text": "a"}}'
    assert tools.read(text).calls
    assert accumulated(streamed(tools, text)) == tools.read(text).message


@pytest.mark.parametrize(
    ("form", "opening", "closing"),
    [
        (THINKING, "<think>", "</think>"),
        ("hermes", "<think>", "</think>"),
        (MESSAGES, "", "<go>"),
        ("harmony", "<|channel|>analysis<|message|>", "<|end|><|start|>assistant"),
    ],
    ids=range(4),
)
def test_a_cap_closes_the_reasoning(form, opening, closing):
    pieces = list(string.printable)
    index = ts.compile(ts.Tools(TOOLS, form, reasoning_tokens=5), vocabulary(pieces))

    def allows(text):
        matcher = index.matcher()
        return all(matcher.advance(pieces.index(char)) for char in text)

    assert allows(f"{opening}12345{closing}")
    assert not allows(f"{opening}123456")
    assert not allows(f"{opening}12345{closing}{opening}1")


def test_markers_of_a_format_may_be_special_tokens():
    pieces = list(string.printable)
    think, done, end = range(len(pieces), len(pieces) + 3)
    vocab = vocabulary(pieces, ["<think>", "</think>", "<eot>"])
    index = ts.compile(ts.Tools(TOOLS, THINKING, reasoning_tokens=2), vocab)
    assert admits(index, [think, 1, 2, done, 3, end])
    assert not admits(index, [think, 1, 2, 3, done])
    assert not admits(index, [1, think, done])


def custom(syntax, definition):
    grammar = {"syntax": syntax, "definition": definition}
    chat = {"name": "calc", "format": {"type": "grammar", "grammar": grammar}}
    responses = {"name": "calc", "format": {"type": "grammar", **grammar}}
    return [{"type": "custom", "custom": chat}, {"type": "custom", **responses}]


@pytest.mark.parametrize(
    "tool",
    custom("regex", r'"\d+"(\n"\d+")*') + custom("lark", 'start: N ("\\n" N)*\nN: /"[0-9]+"/'),
)
@pytest.mark.parametrize("form", ["hermes", "qwen_xml"])
def test_a_custom_tools_input_obeys_its_grammar(tool, form):
    def written(text):
        if form == "hermes":
            call = json.dumps({"name": "calc", "arguments": {"input": text}})
        else:
            call = f"<function=calc>\n<parameter=input>\n{text}\n</parameter>\n</function>"
        return f"<tool_call>\n{call}\n</tool_call>"

    tools = ts.Tools([tool], form, {"type": "custom", "custom": {"name": "calc"}})
    for each in (tools, pickle.loads(pickle.dumps(tools))):
        assert each.parse(written('"1"\n"23"')) == [ts.ToolCall("calc", {"input": '"1"\n"23"'})]
        assert not each.matches(written('"1"\n23'))
    for text in walks(tools, vocabulary(string.printable), 10, 120):
        lines = tools.parse(text)[0].arguments["input"].split("\n")
        assert all(json.loads(line).isdigit() for line in lines)


def test_a_custom_tool_without_a_grammar_takes_any_text():
    tools = ts.Tools([{"type": "custom", "name": "sh"}], THINKING)
    assert tools.parse('<c>sh {"input": "ls"}</c>')[0].arguments == {"input": "ls"}


@pytest.mark.parametrize(
    ("tool", "location"),
    [
        (custom("peg", "a")[0], "/0"),
        (custom("regex", "(")[1], "/0"),
        ({"type": "custom", "name": "f", "format": {"type": "grammar"}}, "/0/format"),
    ],
)
def test_a_bad_grammar_is_refused(tool, location):
    with pytest.raises(ts.ConstraintError) as caught:
        ts.Tools([tool])
    assert caught.value.location == location


@pytest.mark.parametrize(
    "data",
    [
        {},
        {"spelings": []},
        {"spellings": [{"trigger": "", "call": [NAME, ARGUMENTS]}]},
        {"spellings": [{"trigger": "<", "call": [NAME]}]},
        {"spellings": [{"trigger": "<", "call": [NAME, ARGUMENTS], "close": [CONTENT]}]},
        {"spellings": [{"trigger": "<", "call": [NAME, ARGUMENTS, {"maybe": [[NAME]]}]}]},
        {"spellings": [{"trigger": "<", "call": [NAME, ARGUMENTS, 7]}]},
    ],
)
def test_a_malformed_format_is_refused(data):
    with pytest.raises(ts.ConstraintError, match="format is malformed"):
        ts.Tools(TOOLS, ts.ChatFormat(data))


def book(day: datetime.date, seats: int = pydantic.Field(1, description="How many"), db=None):
    """Books a table.

    It may fail.
    """


@dataclasses.dataclass
class Plain:
    title: str


def test_definitions():
    declared = {"name": "note", "description": "Takes a note.", "parameters": NOTE}
    mcp = {"name": "m", "description": "From MCP.", "inputSchema": NOTE}
    tools = ts.Tools(
        [{"type": "function", "function": declared}, mcp, functools.partial(book, db=1)]
    )
    first, second, third = (it["function"] for it in tools.definitions)
    assert (first, second["description"], second["parameters"]) == (declared, "From MCP.", NOTE)
    assert third["description"] == "Books a table.\n\nIt may fail."
    seats = {"default": 1, "description": "How many", "type": "integer"}
    assert third["parameters"]["properties"]["seats"] == seats
    [plain] = (it["function"] for it in ts.Tools([Plain]).definitions)
    assert "description" not in plain
    assert plain["parameters"]["properties"] == {"title": {"type": "string"}}


@pytest.mark.parametrize(
    ("result", "content"),
    [
        ("é", "é"),
        (None, "null"),
        ({"a": [Plain("é"), {1}]}, '{"a": [{"title": "é"}, [1]]}'),
        (Verdict(why="", day="2024-02-29"), '{"why": "", "day": "2024-02-29"}'),
        (datetime.date(2024, 2, 29), '"2024-02-29"'),
        (pydantic.create_model("Found", row=(type(None), None))(), '{"row": null}'),
        (map(len, ["a", "bc"]), "[1, 2]"),
        (KeyError("Oslo"), "KeyError: 'Oslo'"),
    ],
)
def test_answers(result, content):
    reply = ts.Tools(TOOLS, THINKING).read(CALL)
    call_id = reply.message["tool_calls"][0]["id"]
    expected = {"role": "tool", "tool_call_id": call_id, "name": "note", "content": content}
    assert reply.calls[0].answer(result) == expected


def test_the_result_of_an_mcp_server():
    types = pytest.importorskip("mcp.types")
    [call] = ts.Tools(TOOLS, THINKING).parse(CALL)

    def answer(*parts, **more):
        return call.answer(types.CallToolResult(content=list(parts), **more))["content"]

    text = types.TextContent(type="text", text='{"a": 1}')
    image = {"type": "image", "data": "AA==", "mimeType": "image/png"}
    assert answer(text, text) == '{"a": 1}\n{"a": 1}'
    assert answer(text, isError=True) == 'Error: {"a": 1}'
    assert json.loads(answer(image))["content"] == [image]


def test_async_tools():
    async def note(text: str):
        return text * 2

    def notes(text: str):
        return text * 3

    calls = ts.Tools([note, notes], THINKING).read(CALL + CALL.replace("note", "notes")).calls
    assert [asyncio.run(call.arun()) for call in calls] == ["éé", "ééé"]
    with pytest.raises(TypeError, match="awaited"):
        calls[0].answer(pending := calls[0].run())
    pending.close()


def test_everything_is_stored(tmp_path):
    described = [{"name": "note", "description": "Takes a note.", "parameters": NOTE}]
    tools = ts.Tools(described, THINKING, response=Verdict, reasoning_tokens=2)
    copy = pickle.loads(pickle.dumps(tools))
    assert (copy, copy.definitions) == (tools, tools.definitions)
    assert tools not in (tools._with(reasoning_tokens=3), tools._with(response=None))
    vocab = vocabulary(string.printable)
    ts.compile(tools, vocab).save(tmp_path / "tools.index")
    index = ts.Index.load(tmp_path / "tools.index", vocab)
    for text, is_allowed in [('{"why": "', True), ("Hi", False), ("<think>123", False)]:
        matcher = index.matcher()
        assert all(matcher.advance(string.printable.index(it)) for it in text) == is_allowed
