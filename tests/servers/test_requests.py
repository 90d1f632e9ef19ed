"""The requests that every real server gets from the `openai` client.

Each kind of constraint here needs something that the hosts' own engines lack, such as `not` or a
look-ahead. So these tests fail unless tokensieve did the work.
"""

import gc
import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import jsonschema
import openai
import pytest

import tokensieve as ts

streams = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
budgets = pytest.mark.host("vllm", "sglang", "mlx", reason="llama.cpp does not pass on max_tokens")
tool_calls = pytest.mark.host("vllm", "sglang", "mlx", reason="llama.cpp keeps tools to itself")
stop_strings = pytest.mark.host("vllm", "sglang", reason="the host does not pass on stop strings")


def record(**properties):
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def only(number):
    """A schema of one number, which no model would guess."""
    others = [{"maximum": number - 1}, {"minimum": number + 1}]
    return {"type": "integer", "minimum": 0, "maximum": 999, "not": {"anyOf": others}}


CITY = record(city={"enum": ["Paris", "Rome"]}, code=only(617))
STORY = record(story={"type": "string"}, code=only(617))
UNSUPPORTED = record(word={"type": "string", "pattern": r"^(a+)\1$"})
WEATHER = {"name": "weather", "parameters": CITY}
CLOCK = {"name": "clock", "parameters": record(zone=only(382))}


def user(text):
    return {"role": "user", "content": text}


def called(city):
    """A turn that shows so small a model how to call, with a code that the schema forbids."""
    function = {"name": "weather", "arguments": json.dumps({"city": city, "code": 1})}
    call = {"id": f"call_{city}", "type": "function", "function": function}
    return [user(f"Weather in {city}?"), {"role": "assistant", "content": "", "tool_calls": [call]}]


def schema(value):
    described = {"name": "answer", "schema": value}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


def tools(*functions):
    return {
        "tools": [{"type": "function", "function": function} for function in functions],
        "messages": [*called("Oslo"), *called("Lima"), user("Weather in Paris?")],
        "parallel_tool_calls": False,
    }


def grammar(host, source):
    fields = {
        "vllm": {"structured_outputs": {"grammar": source}},
        "sglang": {"ebnf": source},
        "llama.cpp": {"grammar": "%llguidance {}\n" + source},
        "mlx": {"grammar": source},
    }
    return {"extra_body": fields[host.name]}


def regex(host, pattern):
    if host.name == "llama.cpp":
        return grammar(host, f"start: /{pattern}/")
    fields = {"regex": pattern}
    return {"extra_body": {"structured_outputs": fields} if host.name == "vllm" else fields}


class Reply(NamedTuple):
    text: str
    calls: list[tuple[str, str]]
    finish: str


def joined(chunks) -> Reply:
    text, calls, finishes = "", {}, []
    for choice in (choice for chunk in chunks for choice in chunk.choices):
        text += choice.delta.content or ""
        finishes += filter(None, [choice.finish_reason])
        for part in choice.delta.tool_calls or []:
            assert part.index in calls or part.id, "a call's first part has its id"
            name, arguments = calls.get(part.index, ("", ""))
            more = part.function
            calls[part.index] = name + (more.name or ""), arguments + (more.arguments or "")
    [finish] = finishes
    return Reply(text, list(calls.values()), finish)


@pytest.fixture
def send(client, host):
    def send(prompt="Capital of France, as JSON?", **request):
        usual = {"messages": [user(prompt)], "max_tokens": 200, "temperature": 0}
        return client.chat.completions.create(model=host.model, **usual | request)

    return send


@pytest.fixture
def ask(send):
    def ask(*prompt, stream=False, **request) -> Reply:
        response = send(*prompt, stream=stream, **request)
        if stream:
            return joined(response)
        [choice] = response.choices
        calls = [
            (it.function.name, it.function.arguments) for it in choice.message.tool_calls or []
        ]
        return Reply(choice.message.content or "", calls, choice.finish_reason)

    return ask


@pytest.fixture
def refusal(ask, host):
    """Sends a bad request, and returns the server's words about it."""

    def refusal(**request) -> str:
        if host.name == "llama.cpp":
            seen = len(host.log())
            assert ask(**request).text == ""
            return host.log()[seen:]
        # A stream may have sent its status already.
        with pytest.raises(openai.APIError) as caught:
            ask(**request)
        assert getattr(caught.value, "status_code", 400) == 400
        assert not isinstance(caught.value, openai.APIConnectionError)
        return str(caught.value.body)

    return refusal


def check(text, value_schema):
    jsonschema.validate(json.loads(text), value_schema)


def reason_for(value_schema, vocab):
    """The last words of tokensieve's own refusal, which no other engine would choose."""
    with pytest.raises(ts.ConstraintError) as caught:
        ts.compile(ts.JsonSchema(value_schema), vocab)
    return max(re.findall("[a-z -]+", str(caught.value)), key=len).strip()


@streams
def test_a_schema(ask, stream):
    reply = ask(**schema(CITY), stream=stream)
    check(reply.text, CITY)
    assert reply.finish == "stop"


def test_a_sampled_text_with_characters_that_span_tokens(ask):
    faces = {"type": "array", "items": {"enum": ["🦀", "語"]}, "uniqueItems": True, "minItems": 2}
    check(ask(**schema(faces), temperature=1.5, stream=True).text, faces)


def test_a_regex(ask, host):
    reply = ask("When did people land on the Moon?", **regex(host, "(?!1)[12](?![0-8])[0-9]{3}"))
    assert re.fullmatch("29[0-9]{2}", reply.text)
    assert reply.finish == "stop"


def test_a_grammar(ask, host):
    reply = ask(**grammar(host, 'start: "(" pair ")"\npair: N "+" N\nN: /(?![0-6])[0-7]/'))
    assert reply == ("(7+7)", [], "stop")


def test_a_request_with_no_constraint_is_left_alone(ask):
    reply = ask("Count from 1 to 100.", max_tokens=3)
    assert reply.text
    assert reply.finish == "length"


@tool_calls
@streams
@pytest.mark.parametrize("choice", ["auto", "required", "clock"])
def test_a_tool_call_is_valid_without_strict(ask, choice, stream):
    function = CLOCK if choice == "clock" else WEATHER
    if choice == "clock":
        choice = {"type": "function", "function": {"name": "clock"}}
    reply = ask(**tools(WEATHER, CLOCK), tool_choice=choice, stream=stream)
    [(name, arguments)] = reply.calls
    assert name == function["name"]
    check(arguments, function["parameters"])
    assert not reply.text.strip()
    # As OpenAI does, a host may say "stop" for a named tool.
    assert reply.finish in ({"tool_calls"} if function is WEATHER else {"tool_calls", "stop"})


@budgets
@streams
def test_a_tight_max_tokens_closes_the_json_and_says_so(ask, stream):
    reply = ask("Tell a long story, as JSON.", **schema(STORY), max_tokens=16, stream=stream)
    check(reply.text, STORY)
    assert reply.finish == "length"


@budgets
@tool_calls
@streams
def test_a_tight_max_tokens_closes_the_call_and_says_so(ask, stream):
    # The model would copy the earlier calls and begin with Paris.
    parameters = record(city={"enum": ["Paris" + ", Paris" * 20, "Rome"]})
    request = tools({"name": "weather", "parameters": parameters})
    reply = ask(**request, tool_choice="required", max_tokens=40, stream=stream)
    [(_, arguments)] = reply.calls
    check(arguments, parameters)
    assert reply.finish == "length"


@budgets
@streams
def test_too_small_a_max_tokens_is_refused(refusal, stream):
    assert "max_tokens" in refusal(**schema(STORY), max_tokens=3, stream=stream)


@stop_strings
@streams
@pytest.mark.parametrize("stop", ["code", "}"])
def test_a_stop_string_leaves_no_cut_text_that_looks_finished(ask, stop, stream):
    try:
        reply = ask(**schema(CITY), stop=[stop], stream=stream)
    except openai.APIError as error:
        status, words = getattr(error, "status_code", 400), str(error.body)
    else:
        if reply.finish == "stop":
            check(reply.text, CITY)
        return
    assert status == 400
    assert "stop" in words


@streams
def test_a_bad_schema_is_refused_with_its_place_and_reason(refusal, byte_vocab, stream):
    words = refusal(**schema(UNSUPPORTED), stream=stream)
    assert "/properties/word/pattern" in words
    assert reason_for(UNSUPPORTED, byte_vocab) in words


def test_a_bad_grammar_is_refused(refusal, host):
    assert "nowhere" in refusal(**grammar(host, 'start: "a" nowhere'))


def test_a_cancelled_request_leaves_nothing_behind(send, ask, host):
    def cancelled():
        with send(**regex(host, "id-(?!0)[0-9]{400}"), max_tokens=500, stream=True) as chunks:
            texts = (choice.delta.content for chunk in chunks for choice in chunk.choices)
            return "".join(islice(filter(None, texts), 4))

    for _ in range(2):
        assert re.fullmatch("id-[1-9][0-9]*", cancelled())
        # httpcore deadlocks if the stream is collected later, while its pool's lock is held.
        gc.collect()
    check(ask(**schema(CITY)).text, CITY)


def test_sixteen_at_once_and_a_bad_one_fails_alone(ask, refusal, byte_vocab):
    # Two of each, so that some share a compiled constraint.
    numbers = [101 + 53 * (row // 2) for row in range(15)]
    with ThreadPoolExecutor(16) as pool:

        def start(row):
            return pool.submit(ask, **schema(record(n=only(numbers[row]))), stream=row % 2 == 1)

        good = [start(row) for row in range(8)]
        bad = pool.submit(refusal, **schema(UNSUPPORTED))
        good += [start(row) for row in range(8, 15)]
    assert [json.loads(each.result().text) for each in good] == [{"n": n} for n in numbers]
    assert {each.result().finish for each in good} == {"stop"}
    assert reason_for(UNSUPPORTED, byte_vocab) in bad.result()
