"""From a request and a chat template to a constraint, and from the reply to a message."""

import json

import pytest
from formats.format_support import CALLS, CONTENT, SKY_JSON, TOOLS, refusing, template

import tokensieve as ts
from tokensieve._hosts.turns import Turn, _warn_of_lent_calls, is_turn, read_turn

CALL = f"<call>{SKY_JSON}</call>"
CHAT = [{"role": "user", "content": "Is it cold?"}]
THOUGHT = "{% if m.thinking %}<hm>{{ m.thinking }}</hm>{% endif %}"
THINKING = template(THOUGHT + CONTENT + CALLS + "<end>")
WITHOUT_CALLS = template(CONTENT + "<end>", start="")
SCHEMA = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "integer"}}}


def turn_of(source=THINKING, variables=None, messages=CHAT, tools=TOOLS, **options):
    return Turn.of(source, variables or {}, messages, tools=tools, **options)


def read(turn, text, stop=""):
    message, is_complete = turn.read(text, stop)
    calls = [tuple(call["function"].values()) for call in message["tool_calls"]]
    return message["reasoning_content"], message["content"], calls, is_complete


SKY = ("sky", '{"city": "Oslo"}')


@pytest.mark.parametrize(
    ("options", "good", "bad"),
    [
        ({}, ["Yes.", CALL, "Wait." + CALL + CALL], [CALL.replace('"Oslo"', "1")]),
        ({"choice": "required"}, [CALL, "<hm>So.</hm>" + CALL], ["Yes."]),
        ({"choice": "none"}, ["Yes."], [CALL]),
        ({"choice": {"type": "function", "function": {"name": "note"}}}, [], [CALL, "Yes."]),
        ({"parallel": False}, [CALL], [CALL + CALL]),
        ({"response_format": SCHEMA}, [CALL, "<hm>So.</hm>7"], ["Yes."]),
        ({"response_format": {"type": "json_object"}, "tools": None}, ['{"a": 1}'], ["7", CALL]),
    ],
)
def test_the_engine_gets_the_requests_constraint(options, good, bad):
    text = turn_of(**options).text
    assert is_turn(text)
    assert Turn.from_text(text).text == text
    assert all(map(read_turn(text).matches, good))
    assert not any(map(read_turn(text).matches, bad))


def test_json_object_stays_open_where_other_objects_are_closed():
    text = turn_of(response_format={"type": "json_object"}).text
    constraint = read_turn(text, extra_properties=False, whitespace="compact")
    assert constraint.matches('{"a":{"b":1}}')
    assert not constraint.matches('{"a": 1}')
    assert not constraint.matches("[]")


def test_a_reply_that_is_all_content_is_left_alone():
    for source in (template(), WITHOUT_CALLS, None, "{{ raise_exception('no') }}"):
        assert turn_of(source, tools=None, response_format=SCHEMA) is None


def test_whole_and_streamed_replies_agree():
    turn, text = turn_of(), "<hm>Cold?</hm>Wait." + CALL + CALL
    assert read(turn, text, "<end>") == ("Cold?", "Wait.", [SKY, SKY], True)
    reader = turn.reader()
    deltas = [delta for char in text for delta in reader.feed(char)] + reader.finish()
    assert "".join(delta.get("content", "") for delta in deltas) == "Wait."
    calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
    assert "".join(call["function"]["arguments"] for call in calls) == SKY[1] * 2
    ids = [call["id"] for call in calls + turn.read(text)[0]["tool_calls"] if "id" in call]
    assert len(set(ids)) == 4


def test_a_reply_that_is_cut_says_so():
    turn = turn_of()
    assert read(turn, "<hm>Cold") == ("Cold", None, [], False)
    assert read(turn, CALL.removesuffix("</call>"), "<end>") == (None, None, [SKY], False)
    assert read(turn, CALL.removesuffix("</call>"), "</call>") == (None, None, [SKY], True)


def test_a_free_reply_may_leave_the_format():
    turn, text = turn_of(tools=None), "<hm>Cold?</hm>Write </hm> there."
    assert turn.is_free
    assert not turn_of().is_free
    assert not turn_of(tools=None, reasoning_tokens=0).is_free
    assert read(turn, text) == ("Cold?", "Write </hm> there.", [], False)
    reader = turn.reader()
    deltas = [delta for char in text for delta in reader.feed(char)] + reader.finish()
    assert "".join(delta.get("content", "") for delta in deltas) == "Write </hm> there."


def test_the_prompt_and_the_variables_settle_the_reasoning():
    opens = "<bot>{% if messages[-1].role == 'tool' %}<hm>{% endif %}"
    turn = turn_of(template(THOUGHT + CONTENT + CALLS + "<end>", opens))
    assert turn.after("<bot><hm>").reader().feed("Co") == [{"reasoning_content": "Co"}]
    assert turn.after("<bot>").reader().feed("Co") == [{"content": "Co"}]

    switch = "<bot><hm>{% if not thinks %}</hm>{% endif %}"
    source = template("<hm>{{ m.thinking }}</hm>" + CONTENT + "<end>", switch)
    assert turn_of(source, {"thinks": False, "messages": 1}, tools=None) is None
    turn = turn_of(source, {"thinks": True}, tools=None)
    assert read(turn, "Cold?</hm>Yes.") == ("Cold?", "Yes.", [], True)


def test_a_template_with_no_place_for_tools_is_lent_hermes(caplog):
    _warn_of_lent_calls.cache_clear()
    call = {"id": "a", "type": "function", "function": {"name": SKY[0], "arguments": SKY[1]}}
    history = [
        *CHAT,
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "Snow"},
    ]
    turn, hermes = (
        turn_of(WITHOUT_CALLS, messages=history),
        f"<tool_call>\n{SKY_JSON}\n</tool_call>",
    )
    system, _, said, result = turn.messages
    assert json.dumps(TOOLS[0]["function"]) in system["content"]
    assert said == {"role": "assistant", "content": hermes}
    assert (result["role"], "Snow" in result["content"]) == ("user", True)
    assert read(turn, hermes) == read(turn, SKY_JSON) == (None, None, [SKY], True)

    assert turn_of().messages is None
    assert turn_of(WITHOUT_CALLS, choice="none").messages == CHAT
    [user] = turn_of(refusing("messages[0].role == 'system'") + WITHOUT_CALLS).messages
    assert (user["role"], "sky" in user["content"]) == ("user", True)
    assert caplog.text.count("writes no tool calls") == 1


def test_a_template_that_writes_calls_but_lists_no_tools():
    turn = turn_of(template(start=""))
    assert "sky" in turn.messages[0]["content"]
    assert read(turn, CALL) == (None, None, [SKY], True)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"source": None}, "cannot take tools.*no Jinja template"),
        ({"source": template(CONTENT + "{{ m.tool_calls | tojson }}" * 2)}, "not understood"),
        ({"response_format": {"type": "structural_tag"}}, "response_format must be"),
        ({"choice": {"type": "function", "function": {"name": "moon"}}}, "moon"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(ts.ConstraintError, match=reason):
        turn_of(**options)


def test_a_clients_own_text_is_checked():
    text = turn_of().text
    for forged in (text[:-1], text.replace('"choice"', '"c"'), text.replace(": null", ": []")):
        with pytest.raises(ts.ConstraintError):
            read_turn(forged)
