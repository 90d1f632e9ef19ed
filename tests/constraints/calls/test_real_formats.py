"""Calls as the makers' own libraries encode them, through masks over their vocabularies."""

import pytest
from llama_models.datatypes import RawMessage, StopReason, ToolCall, ToolPromptFormat
from llama_models.llama3.chat_format import ChatFormat
from llama_models.llama3.tokenizer import Tokenizer
from mistral_common.protocol.instruct.messages import AssistantMessage
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from support import models
from support.walking import admits

import tokensieve as ts

ARGUMENTS = {"city": "Tromsø", "days": 3}


def forecast(city: str, days: int):
    return f"{city}: {days}"


def check(tools, vocab, tokens, calls):
    """`tokens` ends in an end token."""
    index = ts.compile(tools, vocab)
    assert admits(index, tokens)
    matcher = index.matcher()
    assert all(map(matcher.advance, tokens))
    assert matcher.is_finished
    text = b"".join(map(vocab.token_bytes, tokens[:-1]))
    assert [call.run() for call in tools.parse(text)] == ["Tromsø: 3"] * calls


@pytest.mark.parametrize(
    "file", ["mistral_instruct_tokenizer_240323.model.v3", "tekken_240911.json"]
)
def test_mistral(file):
    tokenizer = MistralTokenizer.from_file(str(models.packaged("mistral_common", "data", file)))
    call = {"id": "abcDEF123", "function": {"name": "forecast", "arguments": ARGUMENTS}}
    message = AssistantMessage(tool_calls=[call, call])
    tokens = tokenizer.instruct_tokenizer.encode_assistant_message(message, False)
    tools = ts.Tools([forecast], "mistral", "required")
    check(tools, ts.Vocabulary.from_tokenizer(tokenizer), tokens, calls=2)


@pytest.mark.parametrize("style", [ToolPromptFormat.json, ToolPromptFormat.function_tag])
@pytest.mark.parametrize("stop", [StopReason.end_of_message, StopReason.end_of_turn])
def test_llama3(style, stop):
    tokenizer = Tokenizer.get_instance()
    call = ToolCall(call_id="", tool_name="forecast", arguments=ARGUMENTS)
    message = RawMessage(role="assistant", content="", tool_calls=[call], stop_reason=stop)
    tokens, _ = ChatFormat(tokenizer).encode_message(message, style)
    reply = tokens[tokens.index(tokenizer.special_tokens["<|end_header_id|>"]) + 2 :]
    tools = ts.Tools([forecast], "llama3", "required")
    check(tools, ts.Vocabulary.from_tiktoken(tokenizer.model), reply, calls=1)
