"""`OpenAIModel` keeps to the reference of OpenAI's API, and keeps its keys to itself."""

import pytest
from openai.types.chat import ChatCompletionMessage
from remote_support import CHAT, KEY, Cut, mock_server, refusal
from support.programs import noisy, one_hole

import tokensieve as ts
from tokensieve.where import tokens

YES_OR_NO = ts.Choice(["yes", "no"])
ESSAY = " ".join(f"w{n}" for n in range(30))


@pytest.fixture
def server():
    with mock_server() as server:
        yield server


@pytest.fixture
def secrets(monkeypatch):
    """Fills the environment with values that all have "ambient" in them."""
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"ambient-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: ambient-header")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def reply(text, reason="stop", **usage):
    choice = {"text": text, "message": {"content": text}, "finish_reason": reason}
    return 200, {"choices": [choice], "usage": usage}


def chat_only(answer):
    """As at OpenAI, a last message of the assistant's is followed by a new one."""

    def respond(body):
        if "messages" not in body:
            return refusal(404, "This is a chat model")
        words = (answer if body["messages"][-1]["role"] == "user" else "Sorry").split()
        kept = words[: body["max_tokens"]]
        return " ".join(kept) if kept == words else Cut(" ".join(kept))

    return respond


def reasoner(*answers, thought=64):
    """Refuses what OpenAI's reasoning models refuse, and thinks before it writes each answer."""
    left = list(answers)

    def respond(body):
        for name in ("max_tokens", "temperature", "top_p", "stop", "logit_bias"):
            if name in body and (name, body[name]) != ("temperature", 1):
                hint = " Use 'max_completion_tokens' instead." * (name == "max_tokens")
                message = f"Unsupported parameter: '{name}'.{hint}"
                return 400, {"error": {"message": message, "param": name}}
        spent = min(thought, body["max_completion_tokens"])
        words = left[0].split(" ")
        kept = words[: body["max_completion_tokens"] - spent]
        if kept == words and len(left) > 1:
            del left[0]
        return reply(
            " ".join(kept),
            "stop" if kept == words else "length",
            completion_tokens=spent + len(kept),
            completion_tokens_details={"reasoning_tokens": spent},
        )

    return respond


@pytest.mark.usefixtures("secrets")
@pytest.mark.parametrize("base", [None, "{other}", "{own}/tenant", "{own}0", "nonsense"])
@pytest.mark.parametrize("key", [None, KEY])
def test_the_environment_reaches_no_other_server(server, monkeypatch, base, key):
    with mock_server() as other:
        if base:
            monkeypatch.setenv(
                "OPENAI_BASE_URL", base.format(own=server.address, other=other.address)
            )
        assert ts.generate(server.model("yes", api_key=key), CHAT, YES_OR_NO).text == "yes"
    assert "ambient" not in server.headers
    assert server.seen[0]["key"] == f"Bearer {key or 'none'}"


@pytest.mark.usefixtures("secrets")
def test_the_key_goes_to_the_configured_server_but_follows_no_redirect(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.address + "/")
    with mock_server() as other:
        other.model("yes")
        model = server.model((307, other.address + "/chat/completions"), api_key=None)
        assert ts.generate(model, CHAT, YES_OR_NO).text == "yes"
    assert server.seen[0]["key"] == "Bearer ambient-API_KEY"
    assert "ambient-header" in server.headers
    assert "ambient" not in other.headers


@pytest.mark.usefixtures("secrets")
@pytest.mark.parametrize(
    ("address", "gets_key"),
    [
        ("https://api.openai.com/v1", True),
        ("https://EU.api.openai.com:443/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@host.example/v1", False),
        ("https://host.example/api.openai.com", False),
    ],
)
def test_which_addresses_are_openais(address, gets_key):
    # Making a model sends nothing.
    assert ("ambient" in ts.OpenAIModel(address, "name")._client.api.api_key) == gets_key


@pytest.mark.usefixtures("secrets")
def test_a_server_that_wants_a_key_says_why_it_got_none(server):
    with pytest.raises(ts.RemoteError, match="pass api_key"):
        ts.generate(server.model(refusal(401), api_key=None), CHAT)


def test_a_chat_only_server_gives_one_whole_answer(server, tmp_path):
    assert ts.generate(server.model(chat_only(ESSAY)), "Q", ts.Regex("[^<>]+")).text == ESSAY
    for _ in range(2):
        assert (
            one_hole("Q").run(server.model(chat_only(ESSAY)), cache=tmp_path / "c").value == ESSAY
        )


def test_forced_text_is_not_glued_to_a_chat_only_servers_answer(server):
    model = server.model(chat_only("No. 12"))
    assert ts.generate(model, "Q", ts.Regex(r"No\. [0-9]*")).text == "No. 12"


@pytest.mark.parametrize("prompt", [CHAT, "Q"])
@pytest.mark.parametrize("text", [None, "ye", "yes"])
@pytest.mark.parametrize(
    ("reason", "message"), [("content_filter", "filter"), ("tool_calls", "tool")]
)
def test_a_reply_that_is_no_answer_is_not_asked_for_again(server, prompt, text, reason, message):
    with pytest.raises(ts.RemoteError, match=message):
        ts.generate(server.model(reply(text, reason)), prompt, YES_OR_NO)
    assert len(server.seen) == 1


def test_a_reasoning_model_works_with_the_defaults(server):
    model = server.model(reasoner("maybe", "yes", "a\nb"), vocab=noisy(["yes", "no"]).vocab)
    assert ts.generate(model, CHAT, YES_OR_NO).text == "yes"
    model.completions = False
    assert one_hole("Q", stop_before="\n").run(model).value == "a"
    assert ts.generate(model, CHAT).usage.requests == 1


@pytest.mark.parametrize("options", [{"temperature": 0.5}, {"temperature": 1, "top_p": 0.5}])
def test_a_way_of_sampling_that_the_server_refuses_is_not_replaced(server, options):
    with pytest.raises(ts.RemoteError, match=list(options)[-1]):
        ts.generate(server.model(reasoner("yes")), CHAT, **options)


def test_the_draws_of_a_model_that_cannot_be_greedy_are_not_cached(server, tmp_path):
    model = server.model(reasoner("a", "b"), completions=False)
    assert [one_hole("Q").run(model, cache=tmp_path / "c").value for _ in range(2)] == ["a", "b"]


def test_reasoning_is_paid_for_but_is_no_part_of_the_text(server):
    model = server.model(reasoner("No"), completions=False, retries=1)
    with pytest.raises(ts.NoValidOutput):
        one_hole("Q", where=tokens(min=50)).run(model)
    result = one_hole("Q", where=tokens(max=100)).run(model)
    assert (result.value, result.usage.generated_tokens) == ("No", 65)
    model = server.model(reasoner("a b c d"), completions=False)
    assert one_hole("Q", where=tokens(max=2)).run(model).value.split() == ["a", "b"]


def test_an_estimate_of_the_length_cuts_no_reply_short(server):
    model = server.model(reply("Wonderful"))
    assert one_hole("Q", where=tokens(max=1)).run(model).value == "Wonderful"
    assert ts.generate(model, CHAT, max_tokens=1).text == "Wonderful"


def test_reasoning_has_room_of_its_own(server):
    model = server.model(reasoner(ESSAY, thought=500))
    assert ts.generate(model, CHAT, max_tokens=40).text == ESSAY
    result = ts.generate(model, CHAT, max_tokens=10)
    assert (result.finish, result.usage.requests) == ("closed_by_budget", 1)
    assert ESSAY.startswith(result.text)
    with pytest.raises(ts.RemoteError, match="raise reasoning_tokens"):
        ts.generate(
            server.model(reasoner("yes", thought=500), reasoning_tokens=9), CHAT, max_tokens=9
        )


def test_a_history_is_sent_as_the_api_takes_it(server):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}}
    read = call | {"function": {"name": "f", "arguments": {"x": 1}}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}
    question = {"role": "user", "content": [{"type": "text", "text": "Q"}, image]}
    calling = {"role": "assistant", "content": None, "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "1", "content": "cold"}
    for given in (calling, calling | {"tool_calls": [read]}, ChatCompletionMessage(**calling)):
        assert ts.generate(server.model("yes"), [question, given, result], YES_OR_NO).text == "yes"
        assert server.seen[0]["messages"] == [question, calling, result]
