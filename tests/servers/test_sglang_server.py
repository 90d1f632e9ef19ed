"""What only SGLang offers or needs, in a real server."""

import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import jsonschema
import openai
import pytest

pytestmark = pytest.mark.host("sglang")
streams = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])

# SmolLM2's ids.
END, OPENER, CLOSER, COMMA, ONE, SEVEN, DASHES = 2, 13, 14, 28, 33, 39, 15069
PAIR = {
    "type": "object",
    "properties": {"a": {"type": "string", "minLength": 1}, "n": {"const": 617}},
    "required": ["a", "n"],
    "additionalProperties": False,
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "pair", "schema": PAIR}}
CODE = {"type": "object", "properties": {"n": {"const": 617}}, "required": ["n"]}
TOOLS = [{"type": "function", "function": {"name": "code", "parameters": CODE}}]
LONG = {"json_schema": json.dumps({"const": "1234567890" * 3})}
CALL = ("code", {"n": 617})

# Every marker but the reasoning's is a special token, which SGLang drops unless told not to.
THINKING = """{{ tools | tojson if tools }}{% for m in messages %}<|im_start|>{{ m.role }}
{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content or '' }}
{%- for c in m.tool_calls or [] %}<jupyter_code>{{ c.function.name }}<jupyter_text>
{{- c.function.arguments | tojson }}<jupyter_output>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
<think>{% if enable_thinking is false %}</think>{% endif %}{% endif %}"""
WITHOUT_CALLS = """{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def templated(template=THINKING, **variables):
    return {"chat_template_kwargs": {"chat_template": template, **variables}}


@pytest.fixture
def chat(client, host):
    """Sends SGLang's own fields beside OpenAI's. Returns each choice, with its deltas added up."""

    def chat(stream=False, **fields):
        fields = {"messages": [{"role": "user", "content": "Tell a long story."}]} | fields
        usual = {"model": host.model, "messages": [], "temperature": 0, "max_tokens": 40}
        response = client.chat.completions.create(**usual, stream=stream, extra_body=fields)
        choices = {}
        for choice in (c for chunk in (response if stream else [response]) for c in chunk.choices):
            part = (choice.delta if stream else choice.message).model_dump()
            own = choices.setdefault(choice.index, {"reasoning_content": "", "content": ""})
            for key in ("reasoning_content", "content"):
                own[key] += part.get(key) or ""
            own["finish"], calls = choice.finish_reason, own.setdefault("calls", {})
            for call in part["tool_calls"] or ():
                first = calls.setdefault(call["index"], call["function"])
                if first is not call["function"]:
                    first["arguments"] += call["function"]["arguments"]
        for own in choices.values():
            own["calls"] = [(c["name"], json.loads(c["arguments"])) for c in own["calls"].values()]
        return list(choices.values())

    return chat


@pytest.fixture
def post(host):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path, body):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(host.url + path, json.dumps(body).encode(), headers)
        with direct.open(request) as response:
            return json.load(response)

    return post


@pytest.fixture
def generate(post):
    def generate(text="A story as JSON:", rid=None, **settings):
        settings = {"temperature": 0} | settings
        reply = post("/generate", {"text": text, "rid": rid, "sampling_params": settings})
        return reply["text"], reply["meta_info"]["finish_reason"]["type"]

    return generate


def check(text):
    jsonschema.validate(json.loads(text), PAIR)


def refusal(send, *arguments, **fields):
    with pytest.raises((openai.APIError, HTTPError)) as caught:
        send(*arguments, **fields)
    error = caught.value
    assert int(getattr(error, "status_code", None) or error.code) == 400
    return error.read().decode() if isinstance(error, HTTPError) else error.message


def test_generate_and_completions_close_within_the_budget(generate, client, host):
    for bias in (None, {str(COMMA): 100}):
        text, finish = generate(json_schema=json.dumps(PAIR), max_new_tokens=14, logit_bias=bias)
        check(text)
        assert finish == "length"
    [choice] = client.completions.create(
        model=host.model, prompt="A story:", max_tokens=14, extra_body={"response_format": FORMAT}
    ).choices
    check(choice.text)
    assert choice.finish_reason == "length"


def test_the_context_is_the_budget_of_a_request_with_none(generate):
    # The server's context has 1024 tokens.
    settings = {"json_schema": json.dumps(PAIR), "max_new_tokens": None}
    text, finish = generate(" a" * 1005, logit_bias={str(COMMA): 100}, **settings)
    check(text)
    assert finish == "length"
    assert "the prompt leaves room" in refusal(generate, " a" * 1015, **settings | LONG)


@streams
def test_each_of_several_choices_has_the_budget(chat, stream):
    choices = chat(stream, n=3, temperature=1, seed=1, max_tokens=14, response_format=FORMAT)
    assert [choice["finish"] for choice in choices] == ["length"] * 3
    for choice in choices:
        check(choice["content"])


def test_a_text_of_one_token_may_fill_the_budget(generate):
    assert generate(regex="[7]|123", max_new_tokens=1) == ("7", "length")


def test_a_shaped_text_does_not_show_its_stop_token(generate):
    bias = {str(ONE): 100}
    reply = generate(regex="1{9}|7", max_new_tokens=5, logit_bias=bias, skip_special_tokens=False)
    assert reply == ("7", "length")


def test_a_stop_token_ends_only_a_whole_text(generate):
    settings = {"stop_token_ids": [COMMA], "logit_bias": {str(COMMA): 100}}
    assert generate(regex="7(,7|7)7(,7)*", **settings) == ("777", "stop")
    assert "stop_token_ids" in refusal(generate, regex="7,7", **settings)


@streams
def test_a_stop_string_ends_only_a_whole_text(chat, stream):
    fields = {"regex": "7,7,7(,7)*", "stop": ",", "logit_bias": {str(COMMA): 100}}
    [choice] = chat(stream, **fields)
    assert (choice["content"], choice["finish"]) == ("7,7,7", "stop")


def test_min_tokens_is_met_or_refused_and_logged(generate, host):
    assert generate(regex="7+", min_new_tokens=3, logit_bias={str(END): 100}) == ("777", "stop")
    words = refusal(generate, rid="too-short", regex="77", min_new_tokens=5, temperature=1)
    assert "lower min_tokens" in words
    assert any("too-short" in line and "min_tokens" in line for line in host.log().splitlines())


def test_a_first_token_that_is_refused_leaves_no_reply(generate):
    settings = {"regex": ",", "stop_token_ids": [COMMA], "logit_bias": {str(END): 100}}
    assert "stop_token_ids" in refusal(generate, **settings)


def test_the_constraint_outranks_a_bias(generate):
    bias = {str(SEVEN): -1e30, str(END): -1e30}
    assert generate(regex="77", logit_bias=bias, temperature=0.5) == ("77", "stop")


@streams
@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"regex": "7+", "ignore_eos": True}, "ignore_eos"),
        ({"regex": "7+", "stop_regex": "7"}, "stop_regex"),
        ({"regex": "7+", "tools": TOOLS}, "regex cannot go with tools"),
        ({"tools": TOOLS, "tool_choice": "required", "max_tokens": 4}, "max_tokens=4"),
        ({"tools": TOOLS, "separate_reasoning": False, **templated()}, "separate_reasoning"),
        ({"tools": TOOLS * 2}, "code"),
    ],
)
def test_refusals(chat, stream, fields, reason):
    assert reason in refusal(chat, stream, **fields)


def test_a_step_past_the_limit_fails_alone(generate):
    ambiguous = 'start: start start start | start start | "-"'
    dashes = {"max_new_tokens": 100, "min_new_tokens": 99, "logit_bias": {str(DASHES): 100}}
    with ThreadPoolExecutor() as pool:
        good = pool.submit(generate, regex="7{12}")
        assert "TOKENSIEVE_LIMITS" in refusal(generate, ebnf=ambiguous, **dashes)
    assert good.result() == ("7" * 12, "stop")


@streams
def test_the_budget_closes_the_reasoning_and_then_the_answer(chat, stream):
    [choice] = chat(stream, max_tokens=24, response_format=FORMAT, **templated())
    check(choice["content"])
    assert choice["reasoning_content"]
    assert choice["finish"] == "length"


@streams
def test_reasoning_and_a_call_between_special_tokens(chat, stream):
    fields = {"tools": TOOLS, "parallel_tool_calls": False, "custom_params": {"thinking_budget": 3}}
    [choice] = chat(stream, tool_choice="required", max_tokens=99, **fields, **templated())
    assert choice["reasoning_content"]
    assert (choice["content"], choice["calls"], choice["finish"]) == ("", [CALL], "tool_calls")


@streams
def test_tool_choice(chat, stream):
    bias = {str(OPENER): 100}
    fields = {"tools": TOOLS, "logit_bias": bias, **templated(enable_thinking=False)}
    [several] = chat(stream, **fields)
    assert len(several["calls"]) > 1
    assert (several["calls"][-1], several["finish"]) == (CALL, "length")
    [none] = chat(stream, tool_choice="none", max_tokens=4, **fields)
    assert none["content"]
    assert not none["calls"]

    fields |= {"parallel_tool_calls": False, "response_format": FORMAT}
    [call] = chat(stream, stop_token_ids=[CLOSER], **fields)
    assert (call["content"], call["calls"], call["finish"]) == ("", [CALL], "tool_calls")
    [answer] = chat(stream, **fields | {"logit_bias": {str(OPENER): -100}, "max_tokens": 16})
    check(answer["content"])


@streams
def test_a_plain_chat_is_read_but_not_constrained(chat, stream):
    [choice] = chat(stream, max_tokens=4, ignore_eos=True, **templated())
    assert choice["reasoning_content"]
    assert (choice["content"], choice["finish"]) == ("", "length")


def test_a_template_with_no_place_for_tools(chat, post, host):
    fields = {"tools": TOOLS, **templated(WITHOUT_CALLS)}
    [choice] = chat(tool_choice="required", parallel_tool_calls=False, max_tokens=60, **fields)
    assert choice["calls"] == [CALL]
    fields |= {"model": host.model, "messages": [{"role": "user", "content": "Hello."}]}
    tokens = post("/v1/tokenize", fields)["tokens"]
    assert "617" in post("/v1/detokenize", {"model": host.model, "tokens": tokens})["text"]


@streams
def test_the_responses_api(client, host, stream):
    def output(**fields):
        usual = {"model": host.model, "input": "Tell a story.", "temperature": 0, "stream": stream}
        response = client.responses.create(**usual, max_output_tokens=24, **fields)
        return {it.type: it for it in (list(response)[-1].response if stream else response).output}

    tools = [{"type": "function", **TOOLS[0]["function"]}]
    items = output(tools=tools, tool_choice="required", extra_body=templated())
    assert (items["function_call"].name, json.loads(items["function_call"].arguments)) == CALL
    assert items.keys() == {"reasoning", "function_call"}
    text = {"format": {"type": "json_schema", **FORMAT["json_schema"]}}
    check(output(text=text, extra_body=templated())["message"].content[0].text)


def test_the_messages_api(post, host):
    request = {
        "model": host.model,
        "max_tokens": 40,
        "messages": [{"role": "user", "content": "Which code?"}],
        "tools": [{"name": "code", "input_schema": CODE}],
        "tool_choice": {"type": "tool", "name": "code"},
    }
    [block] = post("/v1/messages", request)["content"]
    assert (block["name"], block["input"]) == CALL
