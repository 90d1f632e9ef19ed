"""`OpenAIModel` against llama.cpp's own server: `scripts/test-hosts llama.cpp-prebuilt`."""

import os
import re
from dataclasses import dataclass
from typing import Literal

import pytest
from support import models

import tokensieve as ts
from tokensieve import lmql
from tokensieve.where import contains, tokens, words

ADDRESS = f"{os.environ.get('TOKENSIEVE_HOST_URL')}/v1"
pytestmark = pytest.mark.skipif(
    os.environ.get("TOKENSIEVE_HOST") != "llama.cpp-prebuilt",
    reason="run by scripts/test-hosts llama.cpp-prebuilt",
)
CAPITAL = "The capital of France is"


@dataclass
class Pet:
    kind: Literal["cat", "dog"]
    is_young: bool


@pytest.fixture(scope="module")
def vocab():
    return ts.Vocabulary.from_tokenizer(models.tokenizer(models.SMOLLM))


def served(*args, **options):
    return ts.OpenAIModel(ADDRESS, "smollm2", *args, api_key="", **options)


def chat(text):
    return [{"role": "user", "content": text}]


@pytest.mark.parametrize("prompt", [chat("Describe a puppy as JSON."), "A puppy, as JSON:"])
def test_the_server_enforces_a_schema(prompt):
    result = ts.generate(served(), prompt, Pet, seed=0)
    assert isinstance(result.value, Pet)
    assert result.usage.requests == 1


@pytest.mark.parametrize("prompt", [CAPITAL, chat(CAPITAL)])
def test_a_bias_forces_an_unlikely_choice(vocab, prompt):
    options = ["zebra crossing", "xylophone"]
    result = ts.generate(served(vocab, continues_chat=True), prompt, ts.Choice(options))
    assert result.text in options
    assert result.usage.retries == 0


def test_a_ban_keeps_a_likely_word_out(vocab):
    assert "Paris" in ts.generate(served(), CAPITAL, max_tokens=6).text
    result = ts.generate(served(vocab), CAPITAL, ~contains("Paris"), max_tokens=6)
    assert "Paris" not in result.text
    assert result.usage.retries == 0


def test_an_offending_token_is_banned_and_the_text_goes_on(vocab):
    pattern = " [a-z]+ [a-z]+"
    result = ts.generate(served(vocab, retries=30), CAPITAL, ts.Regex(pattern), 4, seed=0)
    assert re.fullmatch(pattern, result.text)
    assert result.usage.retries > 0


def test_an_answer_that_never_comes_is_an_error():
    with pytest.raises(ts.NoValidOutput, match="2 retries"):
        ts.generate(served(retries=2), CAPITAL, ts.Regex("qqq[0-9]zzz"), seed=0)


def test_a_program_in_a_chat():
    @ts.program
    async def facts(p):
        with p.role("user"):
            p += "Tell me about France."
        with p.role("assistant"):
            p += CAPITAL
            city = await p.gen(where=words(1, 1), stop_before=[",", "."])
            p += ". The French Revolution began in the year"
            return city, await p.gen(int), await p.gen(where=tokens(max=3))

    result = facts().run(served(continues_chat=True), seed=0)
    assert result.value[:2] == (" Paris", 1789)
    assert result.usage.prompt_tokens > 0


def test_a_query(vocab):
    source = f'"{CAPITAL}[CITY]" where CITY in [" Rome", " Paris", " Oslo"]'
    assert lmql.run(source, model=served(vocab)).variables == {"CITY": " Paris"}
