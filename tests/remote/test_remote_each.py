"""Many prompts through a server."""

import itertools
import threading

import pydantic
import pytest
from remote_support import CHAT, SILENCE, mock_server, refusal

import tokensieve as ts

WORD = ts.Regex("[a-z0-9]+")


@pytest.fixture
def server():
    with mock_server() as running:
        yield running


def chats(count):
    return ([{"role": "user", "content": str(number)}] for number in range(count))


def test_several_requests_are_in_flight_and_no_more(server):
    together, taken = threading.Barrier(4, timeout=30), itertools.count()

    def reply(body):
        together.wait()
        return body["messages"][0]["content"]

    prompts = (chat for chat, _ in zip(chats(12), taken, strict=False))
    each = ts.generate_each(server.model(reply), prompts, WORD, batch_size=4)
    first = next(each)
    assert next(taken) == 4
    assert {index: result.text for index, result in [first, *each]} == {
        index: str(index) for index in range(12)
    }


def test_a_slow_or_failed_request_holds_up_no_other(server):
    replies = [SILENCE, refusal(403), "ok"]
    model = server.model(lambda body: replies[int(body["messages"][0]["content"])], max_retries=0)
    each = ts.generate_each(model, [*chats(3), None], WORD, on_error=lambda _, error: error)
    seen = dict(itertools.islice(each, 3))
    each.close()
    assert (seen[1].status, seen[2].text, type(seen[3])) == (403, "ok", TypeError)


def test_each_prompt_has_its_own_seed(server):
    model = server.model(lambda body: str(body["seed"]))
    whole = [result.text for result in ts.generate_many(model, [CHAT] * 4, WORD, 9, 1, 7)]
    assert (whole[0], len(set(whole))) == ("7", 4)
    ((index, result),) = ts.generate_each(model, [CHAT] * 4, WORD, 9, 1, 7, skip=range(3))
    assert result.text == whole[index]


def test_validators_run_on_the_callers_thread_and_the_server_hears_why(server):
    threads = set()

    class Even(pydantic.RootModel[int]):
        @pydantic.model_validator(mode="after")
        def check(self):
            threads.add(threading.current_thread())
            assert self.root % 2 == 0, "it is odd"
            return self

    (result,) = ts.generate_many(server.model("1", "2"), [CHAT], Even)
    assert (result.text, result.usage.requests, result.usage.retries) == ("2", 2, 1)
    _, answer, complaint = server.seen[1]["messages"]
    assert (answer["content"], "it is odd" in complaint["content"]) == ("1", True)
    assert threads == {threading.current_thread()}
    with pytest.raises(ts.NoValidOutput, match="odd") as caught:
        ts.generate(server.model("1"), CHAT, Even)
    assert (caught.value.text, len(server.seen)) == ("1", 3)


def test_a_server_reasons_in_a_request_of_its_own(server):
    result = ts.generate(server.model("six times seven", "42"), CHAT, int, 50, reason=20)
    assert (result.reasoning, result.value, result.usage.requests) == ("six times seven", 42, 2)
    assert [request["max_tokens"] for request in server.seen] == [20, 47]
    assert server.seen[1]["messages"][1] == {"role": "assistant", "content": "six times seven"}


def test_a_server_is_told_the_constraint_after_any_reasoning(server):
    schema = {"type": "integer", "description": "In metres"}
    words = "Reply only with this JSON value: integer\nIn metres"
    ts.generate(server.model("42"), CHAT, schema)
    assert server.seen[0]["messages"] == [{"role": "system", "content": words}, *CHAT]
    ts.generate(server.model("six times seven", "42"), CHAT, schema, reason=20)
    question, *_, again = (message["content"] for message in server.seen[1]["messages"])
    assert ("JSON" in question, "In metres" in question, words in again) == (False, True, True)
