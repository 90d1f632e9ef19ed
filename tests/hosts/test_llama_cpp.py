"""The processor inside the real library. `scripts/test-hosts llama-cpp-python` runs these."""

import ctypes
import json
import os
import re
import subprocess

import pytest

import tokensieve as ts

if os.environ.get("TOKENSIEVE_HOST") != "llama-cpp-python":
    pytest.skip("run by scripts/test-hosts llama-cpp-python", allow_module_level=True)

import jsonschema
import llama_cpp
import numpy as np
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding
from support.hosts import MANUAL, examples, write_mistral

from tokensieve.llama_cpp import LogitsProcessor

GGUF = subprocess.check_output([MANUAL.parents[1] / "scripts/smollm2-gguf"], text=True).strip()
INVOICE = json.loads((MANUAL.parents[1] / "examples" / "invoice.schema.json").read_text())
YEAR, MOON = ts.Regex(" [0-9]{4}"), "People first walked on the Moon in"


def load(path, **options):
    settings = {"n_ctx": 256, "n_threads": 1, "n_threads_batch": 1, "verbose": False}
    return llama_cpp.Llama(str(path), **settings | options)


@pytest.fixture(scope="module")
def smollm():
    return load(GGUF)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """A SentencePiece model that writes at random, and never ends a text by choice."""
    return load(write_mistral(tmp_path_factory.mktemp("gguf") / "noise.gguf"))


def text_of(output):
    return output["choices"][0]["text"]


@pytest.mark.parametrize("name", ["smollm", "noise"])
def test_from_gguf_has_the_bytes_that_llama_cpp_writes(name, request):
    llm = request.getfixturevalue(name)
    ours, theirs = (
        ts.Vocabulary.from_gguf(llm.model_path),
        llama_cpp.llama_model_get_vocab(llm.model),
    )
    buffer = ctypes.create_string_buffer(256)

    def piece(token, special):
        length = llama_cpp.llama_token_to_piece(theirs, token, buffer, 256, 0, special)
        return buffer.raw[:length]

    ids = range(llm.n_vocab())
    assert ours.size == len(ids)
    assert [ours.token_bytes(token) for token in ids] == [piece(token, True) for token in ids]
    assert [ours.is_text(token) for token in ids] == [bool(piece(token, False)) for token in ids]
    assert llm.token_eos() in ours.eos_token_ids
    assert all(llama_cpp.llama_vocab_is_eog(theirs, token) for token in ours.eos_token_ids)


def test_the_manual():
    (example,), scope = examples("llama-cpp"), {}
    exec(example.replace('"smollm2.gguf"', f"{GGUF!r}, n_threads=1, n_threads_batch=1"), scope)
    assert scope["city"] == {"capital": "Paris"}


def test_a_real_model_fills_a_schema(smollm):
    prompt = "As JSON: invoice INV-2041 of 2025-03-14 bills Acme Corp a total of 1250.50 USD, paid."
    with LogitsProcessor(INVOICE, smollm, 100) as sieve:
        output = smollm(prompt, logits_processor=[sieve], max_tokens=100, temperature=0)
    jsonschema.validate(invoice := json.loads(text_of(output)), INVOICE)
    assert sieve.parse(output) == invoice
    assert invoice["number"] == "INV-2041"


def test_reuse_and_streaming(smollm):
    sieve = LogitsProcessor(YEAR, smollm)
    for _ in range(2):
        assert text_of(smollm(MOON, logits_processor=[sieve], temperature=0)) == " 1969"
    with sieve:
        chunks = list(smollm(MOON, logits_processor=[sieve], temperature=0, stream=True))
    assert sieve.parse("".join(map(text_of, chunks))) == " 1969"


def test_special_tokens_are_parsed_though_the_text_lacks_them(smollm):
    sieve = LogitsProcessor(ts.Choice(["a"]) + ts.Token("<|im_start|>") + "b", smollm)
    output = smollm(MOON, logits_processor=[sieve], temperature=0)
    assert (text_of(output), sieve.parse(output)) == ("ab", "a<|im_start|>b")
    chunks = smollm(MOON, logits_processor=[sieve], temperature=0, stream=True)
    assert sieve.parse("".join(map(text_of, chunks))) == "a<|im_start|>b"


def test_an_end_token_that_a_constraint_names_comes_only_last(noise):
    closed = "a" + ts.Token(noise.token_eos())
    with LogitsProcessor("a" + ts.Token("</s>"), noise) as sieve:
        output = noise("x", logits_processor=[sieve])
    assert (text_of(output), sieve.parse(output)) == ("a", "a</s>")
    with (
        pytest.raises(ts.NoValidOutput, match="end token"),
        LogitsProcessor(closed + "b", noise) as sieve,
    ):
        noise("x", logits_processor=[sieve])


@pytest.mark.parametrize("output", [{}, {"choices": [{"message": {"content": None}}]}, iter([])])
def test_only_a_completion_with_text_is_parsed(noise, output):
    sieve = LogitsProcessor(YEAR, noise)
    noise("x", logits_processor=[sieve])
    with pytest.raises(TypeError, match="completion with text"):
        sieve.parse(output)


def test_tokens_that_the_library_would_garble_are_left_out(smollm):
    vocab, pattern = ts.Vocabulary.from_gguf(GGUF), "-{70}"
    long = [token for token in range(vocab.size) if len(vocab.token_bytes(token)) > 32]
    assert set(long) & set(ts.compile(ts.Regex(pattern), vocab).matcher().allowed_tokens())

    def prefer_long(_, scores):
        scores[long] = 1e4
        return scores

    sieve = LogitsProcessor(ts.Regex(pattern), smollm, 10)
    assert re.fullmatch(pattern, text_of(smollm(MOON, logits_processor=[prefer_long, sieve])))


@pytest.mark.parametrize("seed", range(10))
def test_noise_closes_within_the_budget(noise, seed):
    sieve = LogitsProcessor(INVOICE, noise, 90)
    output = noise("x", logits_processor=[sieve], max_tokens=90, seed=seed, temperature=2)
    jsonschema.validate(json.loads(text_of(output)), INVOICE)
    assert output["choices"][0]["finish_reason"] == "stop"


@pytest.mark.parametrize("unlimited", [None, 0, -1])
def test_the_context_is_a_budget_too(noise, unlimited):
    sieve = LogitsProcessor({"type": "string"}, noise, unlimited)
    output = noise([1] + [100] * 245, logits_processor=[sieve], max_tokens=unlimited)
    assert isinstance(sieve.parse(output), str)
    with pytest.raises(ts.BudgetError), LogitsProcessor(INVOICE, noise) as sieve:
        noise([1] + [100] * 245, logits_processor=[sieve])


@pytest.mark.parametrize("failure", [ts.StepLimitError("too hard"), KeyboardInterrupt()])
def test_a_failure_ends_the_generation_and_is_raised_afterwards(noise, monkeypatch, failure, capfd):
    steps = []

    def fail_third(scores, mask):
        steps.append(None)
        if len(steps) == 3:
            raise failure
        ts.apply_mask(scores, mask)

    monkeypatch.setattr("tokensieve._hosts.guard.apply_mask", fail_third)
    sieve = LogitsProcessor(ts.Regex("[0-9]{1,8}"), noise)

    def ban_the_end(_, scores):
        scores[noise.token_eos()] = -1e4
        return scores

    output = noise("x", logits_processor=[ban_the_end, sieve])
    assert output["usage"]["completion_tokens"] == 2
    with pytest.raises(type(failure)):
        sieve.parse(output)
    steps.clear()
    with pytest.raises(type(failure)), sieve:
        noise("x", logits_processor=[ban_the_end, sieve])
    assert len(sieve.parse(noise("x", logits_processor=[ban_the_end, sieve]))) == 8
    assert "Traceback" not in capfd.readouterr().err


def test_other_processors_cannot_break_the_constraint_unnoticed(noise):
    def only_a(_, scores):
        return np.where(np.arange(len(scores)) == 28708, 0, -np.inf)

    sieve = LogitsProcessor(YEAR, noise)
    with pytest.raises(ts.NoValidOutput, match="banned every token"), sieve:
        noise("x", logits_processor=[only_a, sieve])
    with pytest.raises(ts.NoValidOutput, match="28708, which the constraint forbids"), sieve:
        noise("x", logits_processor=[sieve, only_a])
    with pytest.raises(ts.Error, match="never called"), sieve:
        noise("x", logits_processor=[sieve], logit_bias={5: 1.0})


def test_a_text_that_was_cut_short_is_refused(noise):
    sieve = LogitsProcessor(INVOICE, noise)
    with pytest.raises(ts.NoValidOutput, match="same max_tokens"):
        sieve.parse(noise("x", logits_processor=[sieve]))
    with pytest.raises(ts.NoValidOutput, match="does not match"):
        sieve.parse(noise("x", logits_processor=[sieve], max_tokens=200, stop=[","]))


def test_what_cannot_work_is_refused_at_once(noise):
    with pytest.raises(ts.BudgetError):
        LogitsProcessor(INVOICE, noise, 3)
    with pytest.raises(TypeError, match="Llama"):
        LogitsProcessor(INVOICE, noise.model_path)
    with pytest.raises(ts.CapabilityError, match="draft_model"):
        LogitsProcessor(YEAR, load(noise.model_path, draft_model=LlamaPromptLookupDecoding()))
