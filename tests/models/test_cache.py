"""`TransformersModel` gives the logits of a plain forward pass, whatever it has cached."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from support import models
from support.networks import assert_plain, byte_tokenizer, plain_logprobs, tiny, wander, wrap

import tokensieve as ts
from tokensieve._models import driver_of
from tokensieve._models.huggingface import attention, shared_cache, tiles

# Keys and values, two layers, two heads of eight floats.
TINY_TOKEN_BYTES = 2 * 2 * 2 * 8 * 4

LONGROPE = {
    "max_position_embeddings": 64,
    "original_max_position_embeddings": 16,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1] * 4, "long_factor": [4] * 4},
}
MLA = {"num_key_value_heads": 4, "kv_lora_rank": 8, "q_lora_rank": 8, "v_head_dim": 4}
MLA |= {"qk_nope_head_dim": 8, "qk_rope_head_dim": 8}
LINEAR = {"layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8}
LINEAR |= {"linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
BAMBA = {"attn_layer_indices": [1], "mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 4}
BAMBA |= {"mamba_n_groups": 1, "mamba_chunk_size": 8}

# Name: the architecture, its settings, and whether it can share the cache.
ARCHITECTURES = {
    "grouped heads": ("llama", {}, True),
    "tied head": ("llama", {"tie_word_embeddings": True}, True),
    "biased head": ("phi", {}, True),
    "sliding window": ("mistral", {"sliding_window": 5}, True),
    "capped scores and logits": ("gemma2", {"sliding_window": 5, "final_logit_softcapping": 2.0,
                                            "attn_logit_softcapping": 0.5}, True),
    "scaled logits": ("granite", {"logits_scaling": 0.5, "attention_multiplier": 0.3}, True),
    "multiplied logits": ("cohere", {"logit_scale": 2.0}, True),
    "sinks and experts": ("gpt_oss", {"sliding_window": 5}, True),
    "chunked attention": ("llama4_text", {"attention_chunk_size": 14}, True),
    "positions rescaled when long": ("phi3", LONGROPE, True),
    "values narrower than keys": ("deepseek_v3", MLA, True),
    "linear biases": ("bloom", {}, False),
    "recurrent": ("mamba", {}, False),
    "hybrid": ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    "hybrid that is told its positions": ("bamba", BAMBA, False),
    "linear attention": ("qwen3_5_text", LINEAR, False),
    "encoder-decoder": ("t5", {"decoder_start_token_id": 0}, False),
    "encoder-decoder that starts with its end token": ("bart", {}, False),
}  # fmt: skip


def count_passes(network):
    """A list that gets the number of tokens of each forward pass."""
    passes = []
    network.get_input_embeddings().register_forward_hook(
        lambda _, inputs, __: passes.append(inputs[0].numel())
    )
    return passes


@pytest.mark.parametrize(("name", "token_bytes"), [(models.GPT2, 36_864), (models.SMOLLM, 46_080)])
def test_real_models_after_forks_trims_and_eviction(name, token_bytes):
    cap = 20 * token_bytes
    model = ts.TransformersModel(models.model(name), models.tokenizer(name), cache_bytes=cap)
    assert model.shares_cache
    start, read = ts.Seq(model.vocab.encode("The capital of")), set()
    for seqs in wander(random.Random(0), start, steps=4, rows=3, longest=16):
        assert_plain(model, seqs)
        assert 0 < model._runner.paths.shared.store.nbytes <= cap
        read.update(seq.prefix(n + 1) for seq in seqs for n in range(len(seq)))
    assert len(read) > 20


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_other_architectures(name):
    kind, settings, shares = ARCHITECTURES[name]
    network = tiny(kind, **settings)
    if (bias := getattr(network.get_output_embeddings(), "bias", None)) is not None:
        torch.nn.init.normal_(bias)
    model = wrap(network)
    assert (model.shares_cache, model.lifts_masks) == (shares, shares)

    start = driver_of(model).start("Hello you" + "</s>" * network.config.is_encoder_decoder)
    split = len(start) - 1 if network.config.is_encoder_decoder else 0
    for seqs in wander(random.Random(1), start, steps=8, rows=3, longest=36):
        # A pass that crosses the length at which positions are rescaled rescales them all.
        for batch in [[seq] for seq in seqs] if settings is LONGROPE else [seqs]:
            assert_plain(model, batch, split)

    result, seq = ts.generate(model, start, ts.Regex("[a-z]{10}")), start
    letters = model.vocab.encode("abcdefghijklmnopqrstuvwxyz")
    for token in result.tokens[:-1]:
        assert token == letters[plain_logprobs(network, seq, split)[letters].argmax()]
        seq = seq.extend(token)


@pytest.mark.parametrize(
    "name", [name for name in ARCHITECTURES if name.startswith(("linear", "rec", "hyb", "slid"))]
)
def test_a_models_own_cache_reads_a_run_in_one_pass_and_can_take_it_back(name):
    kind, settings, _ = ARCHITECTURES[name]
    model, seq = wrap(tiny(kind, **settings), cache_bytes=0), ts.Seq(range(40, 60))
    passes = count_passes(model.model)
    model.logprobs([seq])
    for kept in (0, 2, 4, 1):
        draft = [seq.extend([7, 8, 9, 10, 11, 12, 13][:count]) for count in range(3, 8)]
        passes.clear()
        rows = model.logprobs(draft)
        assert passes == [7]
        expected = [plain_logprobs(model.model, each) for each in draft]
        np.testing.assert_allclose(rows, expected, atol=1e-3)
        seq = draft[kept]
    passes.clear()
    model.logprobs([seq.extend([70, 80]), seq.extend(90)])
    assert passes == [2, 1]


def test_attention_has_few_shapes(monkeypatch):
    model, shapes, attend = wrap(tiny("llama")), set(), attention.scaled_dot_product_attention

    def noting(query, keys, *rest, **options):
        shapes.add((query.shape, keys.shape))
        return attend(query, keys, *rest, **options)

    monkeypatch.setattr(attention, "FINE", attention.COARSE)
    monkeypatch.setattr(attention, "scaled_dot_product_attention", noting)
    for seqs in wander(random.Random(0), ts.Seq([1]), steps=30, rows=5, longest=60):
        assert_plain(model, seqs)
    assert len(shapes) <= 12


@pytest.mark.parametrize("rows", [1, 3, 4, 9, 40, 200])
def test_a_linear_layer_is_the_same_at_any_number_of_rows(rows):
    layer, given = torch.nn.Linear(24, 128), torch.randn(1, rows, 24)
    with torch.inference_mode():
        expected = layer(given)
        tiles.use_tiles(layer)
        torch.testing.assert_close(layer(given), expected)


@pytest.mark.parametrize("capacity", [0, 12, 40, 10_000])
def test_any_cap_gives_the_same_logits(capacity):
    model = wrap(tiny("llama"), cache_bytes=capacity * TINY_TOKEN_BYTES)
    for seqs in wander(random.Random(capacity), ts.Seq([1]), steps=20, rows=5, longest=30):
        assert_plain(model, seqs)
        assert model._runner.paths.shared.store.nbytes <= capacity * TINY_TOKEN_BYTES


def test_a_ragged_batch_takes_one_pass_over_its_distinct_new_tokens():
    model, rng = wrap(tiny("llama")), random.Random(0)
    passes = count_passes(model.model)
    prompt = ts.Seq(rng.choices(range(256), k=300))
    other = ts.Seq([999, *rng.choices(range(256), k=69)])
    seqs = [prompt.extend(1), prompt.extend([2, 3]), other, prompt.extend(1), prompt, ts.Seq([998])]
    model.logprobs(seqs)
    grown = [seq.extend(500) for seq in seqs]
    model.logprobs(grown)
    assert passes == [300 + 3 + 70 + 1, 5]
    assert_plain(model, seqs + grown)
    model.clear_cache()
    assert_plain(model, seqs + grown)


def test_eviction_spares_what_was_used_last():
    model = wrap(tiny("llama"), cache_bytes=25 * TINY_TOKEN_BYTES)
    first, second, third = (ts.Seq([start] * 10) for start in (40, 41, 42))
    for seq in (first, second, first, third):
        model.logprobs([seq])
    assert list(map(driver_of(model).cached, (first, second, third))) == [10, 5, 10]


def test_a_long_prompt_is_read_in_parts(monkeypatch):
    model = wrap(tiny("mistral", sliding_window=7))
    monkeypatch.setattr(shared_cache, "_MOST_TOKENS", 10)
    passes = count_passes(model.model)
    seqs = [ts.Seq(range(40, 65)), ts.Seq(range(50, 58))]
    model.logprobs(seqs)
    assert passes == [10, 10, 5, 8]
    assert_plain(model, seqs)


def test_scores_are_each_tokens_logprob():
    model, seq, tails = wrap(tiny("llama")), ts.Seq([40, 41]), [[50, 51, 2], [], [50, 60]]
    passes = count_passes(model.model)
    scores = model.score([seq] * 3, tails)
    assert passes == [4]
    for tail, actual in zip(tails, scores, strict=True):
        rows = (plain_logprobs(model.model, [*seq, *tail[:at]]) for at in range(len(tail)))
        np.testing.assert_allclose(actual, list(map(np.take, rows, tail)), atol=1e-4)
    assert (model.score([], []), model.logprobs([]).shape) == ([], (0, 1024))


def test_an_interrupted_pass_leaves_nothing_half_written():
    model, seq = wrap(tiny("llama")), ts.Seq(range(40, 50))

    def interrupt(*_):
        raise KeyboardInterrupt

    layer = model.model.model.layers[0]
    with layer.register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        model.logprobs([seq])
    assert_plain(model, [seq.extend(7)])


def test_threads_can_share_a_model():
    model = wrap(tiny("llama"), cache_bytes=60 * TINY_TOKEN_BYTES)

    def check(seed):
        for seqs in wander(random.Random(seed), ts.Seq([1]), steps=5, rows=2, longest=20):
            assert_plain(model, seqs)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, range(3)))


def test_the_users_model_is_left_as_it_was():
    network = tiny("gpt2").train()
    kind, rows = network.config._attn_implementation, wrap(network).logprobs([ts.Seq([4, 5])])
    assert (network.training, network.config._attn_implementation) == (True, kind)
    np.testing.assert_allclose(rows[0], plain_logprobs(network.eval(), [4, 5]), atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_precisions(dtype):
    model = wrap(tiny("llama").to(dtype))
    assert model.lifts_masks
    for seqs in wander(random.Random(0), ts.Seq([1]), steps=3, rows=3, longest=20):
        assert_plain(model, seqs, tolerance=0.3)


def test_a_model_under_autocast_takes_the_fast_path():
    with torch.autocast("cpu"):
        assert wrap(tiny("llama")).lifts_masks


class Centred(transformers.LlamaForCausalLM):
    """Each logit depends on all the others."""

    def forward(self, **inputs):
        output = super().forward(**inputs)
        output.logits = torch.tanh(output.logits - output.logits.amax(-1, keepdim=True))
        return output


def test_lifting_turns_itself_off_where_it_would_change_the_logits():
    network = tiny("llama")
    network.__class__ = Centred
    model = wrap(network)
    assert (model.shares_cache, model.lifts_masks) == (True, False)
    assert_plain(model, [ts.Seq([4, 5])])


def test_a_head_that_is_not_linear_is_computed_whole():
    network = tiny("llama")
    network.lm_head = torch.nn.Sequential(network.lm_head, torch.nn.Softsign())
    model = wrap(network)
    assert (model.shares_cache, model.lifts_masks) == (True, False)
    assert_plain(model, [ts.Seq([4, 5])])


def test_what_is_not_a_language_model_is_refused():
    with pytest.raises(ValueError, match="later tokens"):
        wrap(tiny("bert"))
    with pytest.raises(TypeError, match="AutoModelForCausalLM"):
        wrap(tiny("llama").model)
    with pytest.raises(TypeError, match="load"):
        ts.TransformersModel("gpt2", byte_tokenizer())
    with pytest.raises(TypeError, match="TransformersModel"):
        ts.generate(tiny("llama"), "Hi")


@pytest.mark.parametrize(
    ("tokens", "message"), [([], "at least one"), ([4, 1024], "1024"), ([4] * 17, "holds 16")]
)
def test_bad_sequences_are_refused(tokens, message):
    with pytest.raises(ValueError, match=message):
        wrap(tiny("gpt2", n_positions=16)).logprobs([ts.Seq(tokens)])
