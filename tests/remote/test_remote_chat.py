"""`chat` through a server, which is told of the tools in the system message."""

import pytest
from remote_support import CHAT, mock_server

import tokensieve as ts

CALL = '<tool_call>\n{"name": "double", "arguments": {"number": 4}}\n</tool_call>'


def double(number: int) -> int:
    return 2 * number


@pytest.fixture
def server():
    with mock_server() as server:
        yield server


def test_an_invalid_call_is_asked_for_again_and_its_result_goes_back(server):
    model, messages, deltas = server.model(CALL.replace("4", '"four"'), CALL, "Eight."), [*CHAT], []
    while (reply := ts.chat(model, messages, [double], on_delta=deltas.append)).calls:
        messages += [reply.message, *(call.answer(call.run()) for call in reply.calls)]
    assert reply.content == deltas[-1]["content"] == "Eight."
    assert "four" not in str(deltas)
    system, *rest = server.seen[-1]["messages"]
    assert '"name": "double"' in system["content"]
    assert [each["content"] for each in rest[:2]] == ["Q", CALL]
    assert rest[2]["content"].startswith("<tool_response>\n8\n</tool_response>")


def test_a_response_alone_goes_to_the_server_as_a_schema(server):
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
    assert ts.chat(server.model('{"a": 1}'), CHAT, response=schema).value == {"a": 1}
    assert server.seen[0]["response_format"]["json_schema"]["schema"] == schema


def test_a_picture_is_passed_on(server):
    messages = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    ]
    assert ts.chat(server.model(CALL), messages, [double]).calls[0].run() == 8
    assert server.seen[0]["messages"][1:] == messages


def test_a_template_is_refused(server):
    with pytest.raises(ts.CapabilityError, match="its own chat template"):
        ts.chat(server.model("Hi"), CHAT, template="{{ messages }}")
