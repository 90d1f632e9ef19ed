"""The processor inside the real MLX-LM. `scripts/test-hosts mlx` runs these."""

import json

import pytest

import tokensieve as ts

mlx_lm = pytest.importorskip("mlx_lm", reason="run by scripts/test-hosts mlx")

import jsonschema  # noqa: E402
import mlx.core as mx  # noqa: E402
from mlx_lm.models import llama  # noqa: E402
from mlx_lm.sample_utils import make_sampler  # noqa: E402
from support.hosts import MANUAL, examples  # noqa: E402

from tokensieve.mlx import LogitsProcessor  # noqa: E402

INVOICE = json.loads((MANUAL.parents[1] / "examples" / "invoice.schema.json").read_text())
YEAR, MOON = ts.Regex(" [0-9]{4}"), "People first walked on the Moon in"


@pytest.fixture(scope="module")
def smollm():
    model, tokenizer = mlx_lm.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    model.set_dtype(mx.float32)
    return model, tokenizer


@pytest.fixture(scope="module")
def tokenizer(smollm):
    return smollm[1]


def noise(seed, width=49152):
    """A model that writes at random, and so hardly ever ends a text by choice."""
    mx.random.seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    options = {"num_hidden_layers": 1, "rms_norm_eps": 1e-5, "vocab_size": width, **sizes}
    return llama.Model(llama.ModelArgs(model_type="llama", **options))


def streamed(model, tokenizer, processor, prompt="Hi", max_tokens=60, **options):
    options |= {"max_tokens": max_tokens, "logits_processors": [processor]}
    return list(mlx_lm.stream_generate(model, tokenizer, prompt, **options))


def test_the_manuals_example():
    [example] = examples("mlx")
    exec(example, {})


def test_a_real_model_keeps_its_answer_with_a_draft_model(smollm):
    processor = LogitsProcessor(YEAR, smollm[1], 8)
    responses = streamed(*smollm, processor, MOON, 8)
    assert processor.parse(responses) == " 1969"
    assert not processor.closed_by_budget(responses)
    assert processor.parse(streamed(*smollm, processor, MOON, 8, draft_model=noise(0))) == " 1969"


@pytest.mark.parametrize("width", [49000, 49152, 49200])
def test_a_tight_budget_closes_the_text(tokenizer, width):
    processor = LogitsProcessor(INVOICE, tokenizer, 60)
    responses = streamed(noise(1, width), tokenizer, processor, sampler=make_sampler(1.0))
    assert responses[-1].finish_reason == "stop"
    assert processor.closed_by_budget(responses)
    jsonschema.validate(processor.parse(responses), INVOICE)
    jsonschema.validate(processor.parse("".join(each.text for each in responses)), INVOICE)


@pytest.mark.parametrize(("draft_seed", "drafts"), [(1, 1), (1, 4), (2, 1), (2, 4)])
def test_speculation_changes_no_token(tokenizer, draft_seed, drafts):
    processor = LogitsProcessor(INVOICE, tokenizer, 60)
    plain = streamed(noise(1), tokenizer, processor)
    options = {"draft_model": noise(draft_seed), "num_draft_tokens": drafts}
    drafted = streamed(noise(1), tokenizer, processor, **options)
    assert [each.token for each in drafted] == [each.token for each in plain]
    assert any(each.from_draft for each in drafted)


def test_a_prompt_that_extends_the_last_starts_a_new_text(tokenizer):
    processor = LogitsProcessor(YEAR, tokenizer, 8)
    for prompt in ("In", "In", "In the year of", "Then"):
        text = "".join(each.text for each in streamed(noise(1), tokenizer, processor, prompt, 8))
        assert len(text.strip()) == 4


def test_a_batch_shares_a_processor(tokenizer):
    constraint = ts.Regex("[a-z]{3}-[0-9]{4}")
    options = {"max_tokens": 9, "logits_processors": [LogitsProcessor(constraint, tokenizer, 9)]}
    prompts = [tokenizer.encode(text) for text in ("In", "Is it so?", "In", "In the year")]
    batch = mlx_lm.batch_generate(noise(1), tokenizer, prompts, **options)
    assert list(map(constraint.matches, batch.texts)) == [True] * 4


def test_a_text_that_was_cut_short_is_no_value(tokenizer):
    processor = LogitsProcessor(INVOICE, tokenizer)
    with pytest.raises(ts.Error, match="never called"):
        processor.parse("{}")
    with pytest.raises(ts.NoValidOutput, match="same max_tokens"):
        processor.parse(streamed(noise(1), tokenizer, processor, max_tokens=3))
    with pytest.raises(ts.BudgetError):
        LogitsProcessor(INVOICE, tokenizer, 2)


def test_a_forbidden_token_is_an_error(tokenizer):
    word = mx.array(tokenizer.encode("word"))
    with pytest.raises(ts.NoValidOutput, match="forbids"):
        streamed(noise(1), tokenizer, LogitsProcessor(YEAR, tokenizer), sampler=lambda _: word)
