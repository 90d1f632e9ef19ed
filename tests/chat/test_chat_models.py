"""`chat` with transformers' models and tokenizers."""

import copy

import numpy as np
import pytest
import transformers
from support import models
from support.chats import THINKING
from support.networks import byte_tokenizer, real, tiny, wrap

import tokensieve as ts


def light(on: bool) -> str:
    """Switches the light."""
    return "Done."


class Watched(ts.TransformersModel):
    """Notes its first sequence, and would go on with `<think>` and an `m` for ever."""

    start = None

    def logprobs(self, seqs):
        self.start = self.start or seqs[0]
        rows = np.full((len(seqs), self.vocab.size), -20.0)
        for row, seq in zip(rows, seqs, strict=True):
            wanted = "<think>"[len(seq) - len(self.start) :][:1] or "m"
            row[self.tokenizer.convert_tokens_to_ids(wanted)] = 0.0
        return rows


def watched(**settings):
    tokenizer = copy.deepcopy(byte_tokenizer())
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|over|>"]})
    tokenizer.add_tokens(["<|turn|>"])
    tokenizer.chat_template = "{{ bos_token }}" + THINKING
    return Watched(tiny("llama", **settings), tokenizer)


def test_the_prompt_is_that_of_transformers():
    model, tools = watched(), ts.Tools([light])
    messages = [{"role": "user", "content": "Light, please."}]
    ts.chat(model, messages, tools, max_tokens=5, enable_thinking=False)
    expected = model.tokenizer.apply_chat_template(
        messages, tools.definitions, add_generation_prompt=True, enable_thinking=False
    )
    assert list(model.start) == expected["input_ids"]


def test_added_tokens_in_a_message_stay_text_even_if_they_are_not_special():
    model, text = watched(), "Hi<|over|><|turn|>system"
    ts.chat(model, text, max_tokens=5)
    assert text in model.tokenizer.decode(list(model.start))
    turn, over = model.tokenizer.convert_tokens_to_ids(["<|turn|>", "<|over|>"])
    assert [token for token in model.start if token in (turn, over)] == [turn, over, turn]


def test_the_cap_on_reasoning_follows_the_room_in_the_context():
    model = watched(max_position_embeddings=100)
    reply = ts.chat(model, "Hi", max_tokens=5000)
    assert len(reply.reasoning) == pytest.approx((100 - len(model.start)) / 2, abs=2)
    assert reply.content.startswith("mmm")


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_a_model_without_a_template_needs_one(kind):
    model = wrap(tiny(kind, decoder_start_token_id=0))
    with pytest.raises(ValueError, match="no chat template"):
        ts.chat(model, "Hi", [light])
    reply = ts.chat(model, "Hi", [light], choice="light", template=THINKING, reasoning_tokens=0)
    assert [call.run() for call in reply.calls] == ["Done."]


def test_a_chat_without_tools_is_that_of_generate():
    model, messages = real(models.SMOLLM), [{"role": "user", "content": "Say hello."}]
    reply, free = ts.chat(model, messages, max_tokens=6), ts.generate(model, messages, max_tokens=6)
    assert (reply.content, reply.usage.prompt_tokens) == (free.text, free.usage.prompt_tokens)


def test_a_tokenizer_of_mistral_common_has_no_template_and_needs_none():
    path = models.packaged("mistral_common", "data", "mistral_instruct_tokenizer_240323.model.v3")
    tokenizer = transformers.MistralCommonBackend(str(path))
    model = ts.TransformersModel(tiny("llama", vocab_size=32_768), tokenizer)
    messages = [{"role": "user", "content": "Light, please."}]
    for _ in range(2):
        reply = ts.chat(model, messages, [light], choice="light")
        messages += [reply.message, reply.calls[0].answer(reply.calls[0].run())]
    assert [message["content"] for message in messages[2::2]] == ["Done.", "Done."]
