"""`OpenAIModel` against a mock server on the loopback interface."""

import traceback
from dataclasses import dataclass

import pytest
from remote_support import CHAT, KEY, SILENCE, Cut, mock_server, refusal
from support.programs import noisy, one_hole

import tokensieve as ts
from tokensieve.where import contains, tokens, words

PIECES = ["yes", "no", "y", "es", " ", "maybe", "!", "e"]
VOCAB = noisy(PIECES).vocab
END = str(len(PIECES))


@dataclass
class Point:
    x: int


@pytest.fixture
def server():
    with mock_server() as server:
        yield server


def test_a_schema_goes_to_the_server_and_is_still_validated(server):
    result = ts.generate(server.model('{"x": "1"}', '\n{"x": 1}\n'), CHAT, Point)
    assert (result.value, result.usage.requests, result.usage.retries) == (Point(1), 2, 1)
    first, second = server.seen
    assert first["response_format"]["json_schema"]["schema"]["required"] == ["x"]
    assert first["temperature"] == 0 < second["temperature"]
    assert first["key"] == f"Bearer {KEY}"


def test_valid_json_in_another_spelling_is_respelt(server):
    schema = {
        "properties": {"a": {"type": "integer"}, "b": {"items": {"properties": {"b": {}, "c": {}}}}}
    }
    reply = '```json\n{ "b"  : [{"c": "é", "b": 0}],\n\n "a": 1 }\n```'
    result = ts.generate(server.model(reply, retries=0), CHAT, schema)
    assert result.text == '{"a": 1, "b": [{"b": 0, "c": "é"}]}'


def test_a_refused_schema_is_not_sent_again(server):
    model = server.model(refusal(400), '{"x": 1}')
    assert [ts.generate(model, CHAT, Point).value for _ in range(2)] == [Point(1)] * 2
    assert ["response_format" in request for request in server.seen] == [True, False, False]


def test_the_server_is_asked_in_the_way_it_accepts(server):
    model = server.model(refusal(404), refusal(400, "use max_completion_tokens"), "yes")
    assert ts.generate(model, "Q", ts.Choice(["yes", "no"])).text == "yes"
    assert server.seen[-1]["messages"] == CHAT
    assert "max_completion_tokens" in server.seen[-1]


def test_a_small_mask_is_sent_as_a_bias(server):
    model = server.model(Cut("y"), vocab=VOCAB)
    result = ts.generate(model, "Q", ts.Choice(["yes!", "no"]))
    assert (result.text, result.usage.retries) == ("yes!", 0)
    (request,) = server.seen
    assert (request["logit_bias"], request["max_tokens"]) == ({"0": 100, "1": 100, "2": 100}, 1)


def test_a_small_complement_is_sent_as_a_ban(server):
    model = server.model("no yes", vocab=VOCAB, max_bias=2)
    assert ts.generate(model, "Q", ~contains("!")).text == "no yes"
    assert server.seen[0]["logit_bias"] == {"6": -100}


def test_a_mask_that_does_not_fit_is_not_truncated_and_the_offender_is_banned(server):
    model = server.model("no maybe", Cut("no"), "", vocab=VOCAB, max_bias=1)
    assert ts.generate(model, "Q", ts.Regex("(yes|no) (yes|no)")).text == "no no"
    first, second = server.seen
    assert "logit_bias" not in first
    assert (second["prompt"], second["logit_bias"], second["max_tokens"]) == (
        "Qno ",
        {"5": -100},
        1,
    )


def test_a_chat_that_cannot_be_continued_is_regenerated(server):
    model = server.model("no maybe", "no no", vocab=VOCAB)
    assert ts.generate(model, CHAT, ts.Regex("no (y|no)")).text == "no no"
    assert [request["messages"] for request in server.seen] == [CHAT, CHAT]
    assert set(server.seen[0]["logit_bias"]) == {"1", "2", "4", END}


def test_a_chat_that_can_be_continued_keeps_its_valid_prefix(server):
    model = server.model("12x", "34", continues_chat=True)
    assert ts.generate(model, CHAT, ts.Regex("[0-9]{4}")).text == "1234"
    assert server.seen[1]["messages"] == [*CHAT, {"role": "assistant", "content": "12"}]


def test_a_valid_text_ends_once_the_model_finds_no_way_on(server):
    number = ts.Regex("[0-9]+")
    assert ts.generate(server.model("1,000", "000"), "Q", number).text == "1000"
    assert ts.generate(server.model("12 eggs", " eggs"), "Q", number).text == "12"
    assert len(server.seen) == 3


def test_invalid_replies_exhaust_the_budget(server):
    with pytest.raises(ts.NoValidOutput, match=r"'maybe' broke the constraint.*3 retries"):
        ts.generate(server.model("maybe", retries=3), CHAT, ts.Choice(["yes", "no"]))
    assert len(server.seen) == 4


def test_cut_off_replies(server):
    with pytest.raises(ts.NoValidOutput, match="cut off"):
        ts.generate(server.model(Cut('{"x": 1'), retries=1), CHAT, Point)
    assert ts.generate(server.model(Cut('{"x": 1'), '{"x": 12}'), CHAT, Point).value == Point(12)
    assert ts.generate(server.model(Cut("12"), "3"), "Q", ts.Regex("[0-9]+")).text == "123"
    assert ts.generate(server.model(Cut("caf\ufffd"), "é"), "Q").text == "café"
    result = ts.generate(server.model(Cut("a b")), CHAT, max_tokens=2)
    assert (result.text, result.finish) == ("a b", "closed_by_budget")
    with pytest.raises(ts.NoValidOutput, match="cut off"):
        ts.generate(server.model(Cut("")), "Q")


def test_generate_stops(server):
    assert ts.generate(server.model("a. b"), CHAT, stop=".").text == "a"
    assert server.seen[0]["stop"] == ["."]
    assert ts.generate(server.model("a.b. c"), CHAT, ts.Regex(r"a\.b"), stop=".").text == "a.b"


def test_a_hole_that_is_valid_at_its_budget_ends_there(server):
    model = server.model(Cut("a b"))
    for result in (
        one_hole("Q", max_tokens=2).run(model),
        one_hole("Q", where=words(max=9)).run(model, max_tokens=2),
    ):
        assert (result.value, result.finish) == ("a b", "closed_by_budget")
    with pytest.raises(ts.NoValidOutput, match="max_tokens"):
        one_hole("Q").run(model, max_tokens=2)


def test_rate_limits_are_waited_out_within_a_limit(server):
    usage = ts.generate(server.model(refusal(429), refusal(503), "ok"), CHAT).usage
    assert (usage.requests, usage.retries) == (3, 2)
    with pytest.raises(ts.RemoteError, match="429") as caught:
        ts.generate(server.model(refusal(429), max_retries=1), CHAT)
    assert (caught.value.status, len(server.seen)) == (429, 2)


def test_timeouts(server):
    with pytest.raises(ts.RemoteError, match="timed out"):
        ts.generate(server.model(SILENCE, timeout=0.05, max_retries=0), CHAT)
    assert ts.generate(server.model(SILENCE, "ok", timeout=1, max_retries=5), CHAT).text == "ok"


@pytest.mark.parametrize("body", [{}, {"choices": []}, "text", {"choices": [{"text": 3}]}])
def test_malformed_replies(server, body):
    with pytest.raises(ts.RemoteError, match="not in the form"):
        ts.generate(server.model((200, body)), "Q")


@pytest.mark.parametrize("quoted", [KEY, "sk-test-********cdef"])
def test_keys_stay_out_of_errors(server, quoted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.address)
    model = server.model(refusal(401, f"Incorrect API key: {quoted}."), api_key=None)
    with pytest.raises(ts.RemoteError, match="Incorrect API key") as caught:
        one_hole("Q").run(model)
    assert server.seen[0]["key"] == f"Bearer {KEY}"
    assert "cdef" not in "".join(traceback.format_exception(caught.value)) + repr(model)
    assert caught.value.__context__ is None
    with pytest.raises(ValueError, match="API key has a character") as caught:
        server.model(api_key=KEY + "\n" + KEY)
    assert "cdef" not in str(caught.value)


def test_a_program_with_stops_soft_ends_and_tools(server):
    @ts.program
    async def plan(p):
        p += "Take:"
        thing = await p.gen(where=words(max=2), stop_before="\n")
        p += "\nCount:"
        count = await p.gen(int)
        p += f" -> {await p.call(abs, count)}\nWhy:"
        return thing, count, await p.gen(stop_before="."), await p.gen(where=tokens(max=2))

    result = plan().run(server.model(" a warm coat\n", " -2 of them", " cold", Cut(" a b")))
    assert (result.value, result.logprob) == ((" a warm", -2, " cold", " a b"), None)
    assert server.seen[2]["prompt"] == "Take: a warm\nCount: -2 -> 2\nWhy:"
    assert [request.get("stop") for request in server.seen] == [None, None, ["."], None]
    assert (result.usage.requests, result.usage.prompt_tokens) == (4, 20)


def test_backtracking_regenerates_a_hole(server):
    @ts.program
    async def even(p):
        p.require(await p.gen(int) % 2 == 0)

    assert even().run(server.model("1", "3", "4"), ts.argmax(backtrack=2)).text == "4"
    with pytest.raises(ts.NoValidOutput, match="require"):
        even().run(server.model("1", "3", "4"), ts.argmax(backtrack=1))


def test_only_greedy_replies_are_cached(server, tmp_path):
    model, cache = server.model("a", "b", "c"), tmp_path / "cache"
    assert [one_hole("Q").run(model, cache=cache).value for _ in range(2)] == ["a", "a"]
    drawn = one_hole("Q").run(model, ts.sample(2), cache=cache)
    assert (drawn.value, drawn.alternatives[0].value) == ("b", "c")


def test_methods_that_need_probabilities_are_refused(server):
    @ts.program
    async def scored(p):
        await p.dist(["a", "b"])

    model = server.model("a")
    for attempt in (
        lambda: scored().run(model),
        lambda: one_hole().run(model, ts.beam(2)),
        lambda: one_hole().run(model, ts.smc(2)),
        lambda: ts.classify(model, "Q", ["a"]),
        lambda: ts.steer(model, "Q"),
    ):
        with pytest.raises(ts.CapabilityError, match="probabilities"):
            attempt()
    assert server.seen == []


@pytest.mark.parametrize("prompt", [CHAT, "Q"])
@pytest.mark.parametrize(
    ("constraint", "wrong", "right"),
    [
        ({"type": "integer", "minimum": 0, "maximum": 100}, "250", "50"),
        (ts.Choice(["Yes", "No"]), "Not sure", "Yes"),
        (ts.Choice(["can", "will"]), "can't", "will"),
        (ts.Regex("[0-9]"), "3.75", "4"),
    ],
)
def test_a_reply_is_not_cut_into_another_answer(server, prompt, constraint, wrong, right):
    result = ts.generate(server.model(wrong, right), prompt, constraint)
    assert (result.text, result.usage.retries) == (right, 1)
    with pytest.raises(ts.NoValidOutput, match="broke the constraint"):
        ts.generate(server.model(wrong, retries=2), prompt, constraint)


def test_where_a_reply_may_be_cut(server):
    answer = ts.Choice(["Yes", "No"])
    assert ts.generate(server.model("No, never."), CHAT, answer).text == "No"
    assert ts.generate(server.model("Wonderful"), CHAT, ts.where.chars(max=6)).text == "Wonder"
    assert one_hole("Q", int).run(server.model("3.11")).value == 3
    assert one_hole("Q", where=answer).run(server.model("Not sure", "Yes")).value == "Yes"


@pytest.mark.parametrize("echoes", [False, True])
@pytest.mark.parametrize(
    ("opening", "kind", "reply", "value"),
    [("-", int, "-5", -5), ("1", ts.Regex("[0-9]{2}"), "11", "11")],
)
def test_only_an_echo_is_removed(server, echoes, opening, kind, reply, value):
    @ts.program
    async def answer(p):
        with p.role("user"):
            p += "Q"
        p += opening
        return await p.gen(kind)

    def respond(body):
        return body["messages"][-1]["content"] * echoes + reply

    model = server.model(respond, continues_chat=True)
    results = [answer().run(model) for _ in range(2)]
    assert [(each.value, each.usage.requests) for each in results] == [(value, 2), (value, 1)]


def test_completions_are_given_up_only_if_a_chat_works(server):
    model = server.model(refusal(404), refusal(404), "a", refusal(404), "b")
    with pytest.raises(ts.RemoteError, match="404"):
        ts.generate(model, "Q")
    assert (ts.generate(model, "Q").text, server.seen[-1]["prompt"]) == ("a", "Q")
    assert (ts.generate(model, "Q").text, model.completions) == ("b", False)


@pytest.mark.parametrize(
    "body",
    [
        {"choices": [{"message": {"content": None, "refusal": f"Not today {KEY}"}}]},
        {"error": {"message": f"Not today {KEY}"}},
        {"error": f"Not today {KEY}"},
    ],
)
def test_a_reply_without_an_answer_keeps_its_reason(server, body):
    with pytest.raises(ts.RemoteError, match=r"Not today \[key\]"):
        ts.generate(server.model((200, body)), CHAT)


@pytest.mark.parametrize("limit", [{"max_tokens": 2}, {"where": tokens(max=2)}], ids=str)
def test_a_limit_keeps_text_that_might_have_begun_a_stop(server, limit):
    result = one_hole("Q", stop_before="b!", **limit).run(server.model(Cut("a b")))
    assert (result.value, result.text) == ("a b", "Qa b")


def test_a_hole_with_no_tokens_left_is_not_empty_but_dead(server):
    with pytest.raises(ts.NoValidOutput, match="the run's max_tokens"):
        one_hole("Q", where=words(max=3)).run(server.model("a"), max_tokens=0)
