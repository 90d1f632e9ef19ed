"""What only vLLM offers, asked of a real server."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from test_requests import CITY, STORY, WEATHER, check, record, schema, streams, tools, user

pytestmark = pytest.mark.host("vllm")

# Its markers are special tokens of SmolLM2, which a detokenizer drops unless it is told not to.
REASONING = """
{%- for tool in tools or [] %}{{ tool.function | tojson }}
{% endfor %}
{%- for m in messages %}<|im_start|>{{ m.role }}
{% if m.role == "assistant" %}<issue_start>{{ m.reasoning_content or "" }}<issue_closed>{% endif %}
{{- m.content or "" }}
{%- for call in m.tool_calls or [] %}<repo_name>{{ call.function.name }}<file_sep>
{{- call.function.arguments | tojson }}<gh_stars>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
<issue_start>{% if enable_thinking is false %}<issue_closed>{% endif %}{% endif %}"""
NO_TOOLS = """
{%- for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
ONE, TWO, MARK, DASHES = 33, 34, 47, 15069
"""The tokens "1", "2", "?" and 64 dashes."""
SMALL = record(n={"const": 7})
TOOL = [{"type": "function", "function": {"name": "pick", "parameters": SMALL}}]


@pytest.fixture
def chat(client, host):
    """The choices of a reply, with each stream's deltas added up."""

    def chat(stream=False, **request):
        request = {
            "messages": [user("Tell a story.")],
            "max_tokens": 60,
            "temperature": 0,
        } | request
        create = client.chat.completions.create
        reply = create(model=host.model, messages=[], stream=stream, extra_body=request)
        choices = {}
        for choice in (
            choice for chunk in (reply if stream else [reply]) for choice in chunk.choices
        ):
            said = choices.setdefault(choice.index, {"content": "", "reasoning": "", "calls": []})
            message = (choice.delta if stream else choice.message).model_dump()
            for key in ("content", "reasoning"):
                said[key] += message.get(key) or ""
            for call in message["tool_calls"] or ():
                if call["id"]:
                    said["calls"].append([call["function"]["name"], ""])
                said["calls"][-1][1] += call["function"]["arguments"] or ""
            said["finish"] = choice.finish_reason
        return list(choices.values()) if "n" in request else choices[0]

    return chat


@pytest.fixture
def complete(client, host):
    def complete(wanted, **request):
        request = {"structured_outputs": wanted, "max_tokens": 20, "temperature": 0} | request
        body = {"model": host.model, "prompt": "Say:", **request}
        [choice] = client.post("/completions", cast_to=object, body=body)["choices"]
        return choice["text"], choice["finish_reason"]

    return complete


@pytest.mark.parametrize(
    ("wanted", "settings", "reply"),
    [
        ({"choice": ["7"]}, {}, ("7", "stop")),
        ({"choice": ["7"]}, {"max_tokens": 1}, ("7", "length")),
        ({"json": {"const": [1]}, "disable_any_whitespace": True}, {}, ("[1]", "stop")),
        ({"grammar": 'root ::= "1" "2"'}, {"min_tokens": 2}, ("12", "stop")),
        ({"regex": "1|1234567"}, {"min_tokens": 2}, ("1234567", "stop")),
        ({"regex": "[78]"}, {"bad_words": ["7"]}, ("8", "stop")),
        ({"regex": "123(24)?"}, {"stop": ["2"], "logit_bias": {TWO: 100}}, ("123", "stop")),
        # The stop token is an ordinary one, and the budget rules out the longer text.
        (
            {"regex": "1|2{30}"},
            {"stop_token_ids": [MARK], "logit_bias": {MARK: 100}},
            ("1", "length"),
        ),
    ],
)
def test_a_completion_ends_on_a_whole_text(complete, wanted, settings, reply):
    assert complete(wanted, **settings) == reply


def test_a_tag_that_xgrammar_cannot_read(complete):
    tag = {"type": "structural_tag", "format": {"type": "regex", "pattern": "(?![0-8])[0-9]"}}
    assert complete({"structural_tag": json.dumps(tag)}) == ("9", "stop")
    assert complete(None, response_format=tag) == ("9", "stop")


@pytest.mark.parametrize(
    ("wanted", "settings", "reason"),
    [
        ({"regex": "12"}, {"ignore_eos": True}, "ignore_eos"),
        ({"regex": "12"}, {"use_beam_search": True}, "leave out use_beam_search"),
        ({"regex": "12"}, {"min_tokens": 3}, "lower min_tokens"),
        ({"regex": "12"}, {"allowed_token_ids": [ONE]}, "after 1 tokens.* allowed_token_ids"),
        ({"regex": "12"}, {"bad_words": ["12"]}, "ruled out by bad_words"),
        ({"regex": "12"}, {"stop_token_ids": [TWO]}, "ruled out by stop_token_ids"),
        ({"regex": "1{2000}"}, {"max_tokens": None}, "the prompt leaves room"),
        ({"regex": r"\x04"}, {}, "vocabulary|token"),
        ({"regex": "(" * 5000}, {}, "TOKENSIEVE_LIMITS"),
        ({"json": SMALL, "whitespace_pattern": " ?"}, {}, "whitespace_pattern"),
        ({"structural_tag": "{}"}, {}, "needs `format`"),
        ({"choice": []}, {}, "no text satisfies"),
    ],
)
def test_what_cannot_be_enforced_is_refused(complete, wanted, settings, reason):
    with pytest.raises(openai.BadRequestError, match=reason):
        complete(wanted, **settings)


def test_a_fault_is_logged_with_the_requests_id_and_spares_the_batch(complete, host):
    ambiguous = {"grammar": 'start: start start start | start start | "-"'}
    dashes = {"logit_bias": {DASHES: 100}, "max_tokens": 200, "request_id": "faulty"}
    with ThreadPoolExecutor() as pool:
        good = pool.submit(complete, {"regex": "1{12}"})
        with pytest.raises(openai.BadRequestError, match="ambiguous"):
            complete(ambiguous, **dashes)
    assert good.result() == ("1" * 12, "stop")
    assert re.search(r"EngineCore.* ERROR .* Request cmpl-faulty\S* cannot go on", host.log())


def test_a_server_that_only_prefills_has_no_budget(complete):
    transfer = {"kv_transfer_params": {"do_remote_decode": True}}
    assert complete({"regex": "123"}, max_tokens=1, **transfer) == ("1", "length")


@streams
def test_each_of_several_choices_is_closed(chat, stream):
    choices = chat(stream, **schema(STORY), n=3, max_tokens=16, temperature=1, seed=0)
    assert len(choices) == 3
    for choice in choices:
        check(choice["content"], STORY)
        assert choice["finish"] == "length"


@streams
def test_reasoning_is_closed_in_time_for_the_call(chat, stream):
    request = {"tools": TOOL, "tool_choice": "required", "max_tokens": 16}
    reply = chat(stream, **request, chat_template=REASONING)
    assert reply["reasoning"]
    assert not reply["content"]
    assert [(name, json.loads(it)) for name, it in reply["calls"]] == [("pick", {"n": 7})]
    assert reply["finish"] == "length"


def test_reasoning_before_a_format_obeys_the_requests_settings(chat):
    request = {"chat_template": REASONING, **schema(SMALL)}
    brief = chat(**request, thinking_token_budget=3)
    silent = chat(**request, chat_template_kwargs={"enable_thinking": False})
    assert 0 < len(brief["reasoning"].split()) <= 3
    assert not silent["reasoning"]
    for reply in (brief, silent):
        check(reply["content"], SMALL)
        assert reply["finish"] == "stop"


def test_a_plain_chat_is_read_but_not_constrained(chat):
    reply = chat(chat_template=REASONING, max_tokens=4, ignore_eos=True)
    assert reply["reasoning"]
    assert not reply["content"]


def test_a_template_that_writes_no_calls_is_lent_some(chat):
    request = {"tools": TOOL, "tool_choice": "required", "parallel_tool_calls": False}
    reply = chat(**request, chat_template=NO_TOOLS)
    assert [(name, json.loads(it)) for name, it in reply["calls"]] == [("pick", {"n": 7})]


def test_a_format_beside_tools(chat):
    reply = chat(**tools(WEATHER), **schema(SMALL), tool_choice="none")
    check(reply["content"], SMALL)
    assert not reply["calls"]


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"structured_outputs": {"regex": "a"}}, "beside tools"),
        ({"use_beam_search": True}, "leave out use_beam_search"),
        ({"continue_final_message": True, "add_generation_prompt": False}, "cannot go with tools"),
        ({"tools": [{"function": {"name": "f", "parameters": {"$ref": "#/no"}}}]}, "#/no"),
    ],
)
def test_tools_that_cannot_be_enforced_are_refused(chat, request_, reason):
    with pytest.raises(openai.BadRequestError, match=reason):
        chat(**{"tools": TOOL} | request_)


@streams
def test_the_responses_api(client, host, stream):
    def respond(**request):
        create = client.responses.create
        reply = create(model=host.model, input="A story.", temperature=0, stream=stream, **request)
        return list(reply)[-1].response if stream else reply

    story = {"format": {"type": "json_schema", "name": "story", "schema": STORY}}
    reply = respond(text=story, max_output_tokens=16)
    check(reply.output_text, STORY)
    assert reply.status == "incomplete"

    choice = {"type": "function", "name": "weather"}
    reply = respond(tools=[{"type": "function", **WEATHER}], tool_choice=choice)
    [call] = reply.output
    check(call.arguments, CITY)
    assert reply.status == "completed"


def test_a_batch_of_chats_is_read(client, host):
    request = {"messages": [[user("Hi.")]], "chat_template": REASONING, "max_tokens": 12}
    body = {"model": host.model, "temperature": 0, **request, **schema(SMALL)}
    [choice] = client.post("/chat/completions/batch", cast_to=object, body=body)["choices"]
    check(choice["message"]["content"], SMALL)


@pytest.mark.parametrize(("max_tokens", "finish"), [(40, "stop"), (8, "length")])
def test_a_stop_string_does_not_hide_that_the_budget_shaped_the_text(complete, max_tokens, finish):
    wanted = {"regex": r"(1|2( 2){9})(\?[a-z]*)?"}
    bias = {ONE: 100, MARK: 100}
    reply = complete(wanted, max_tokens=max_tokens, stop=["?"], logit_bias=bias)
    assert reply == ("1", finish)
