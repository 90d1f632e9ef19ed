"""A wrapped model answers as the user's model does now, however that is set up or changed."""

import random

import accelerate
import numpy as np
import peft
import pytest
import torch
import transformers
from support import models
from support.networks import assert_plain, byte_tokenizer, plain_logprobs, tiny, wander, wrap

import tokensieve as ts

SEQS = [ts.Seq(range(40, 50)), ts.Seq(range(40, 46)).extend(90)]


def lora(*targets, **options):
    targets = list(targets or ["k_proj", "v_proj"])
    return peft.LoraConfig(target_modules=targets, init_lora_weights=False, **options)


def assert_follows(model, *changes):
    """Each change shows in the answers, with the old ones still cached, and in the revision."""
    assert_plain(model, SEQS)
    for change in changes:
        rows, revision = model.logprobs(SEQS), model.revision
        change()
        assert_plain(model, SEQS)
        assert not np.allclose(model.logprobs(SEQS), rows, atol=1e-3)
        assert model.revision != revision


def assert_plain_while_wandering(model, longest=20):
    for seqs in wander(random.Random(0), ts.Seq([1]), steps=8, rows=3, longest=longest):
        assert_plain(model, seqs)


def test_transformers_adapters_are_followed():
    network = tiny("llama")
    model = wrap(network)
    assert_follows(
        model,
        lambda: network.add_adapter(lora(), "first"),
        lambda: network.add_adapter(lora("v_proj", "lm_head"), "second"),
        lambda: network.set_adapter("first"),
        network.disable_adapters,
        network.enable_adapters,
        lambda: network.set_adapter(["first", "second"]),
    )
    assert (model.shares_cache, model.lifts_masks) == (True, False)


def test_a_peft_model_is_followed():
    network = peft.get_peft_model(tiny("llama"), lora()).eval()
    network.add_adapter("other", lora(use_dora=True, modules_to_save=["lm_head"]))
    network.eval()
    model = wrap(network)
    assert_follows(
        model, lambda: network.set_adapter("other"), lambda: network.set_adapter("default")
    )
    revision = model.revision
    with network.disable_adapter():
        assert_plain(model, SEQS)
        assert model.revision != revision
    assert model.revision == revision
    for change in (network.merge_adapter, network.unmerge_adapter, network.merge_and_unload):
        change()
        assert_plain(model, SEQS)
    assert model.shares_cache


def test_an_adapters_scale_is_followed():
    network = peft.get_peft_model(tiny("llama"), lora()).eval()
    layer = network.base_model.model.model.layers[0].self_attn.v_proj
    assert_follows(wrap(network), lambda: layer.scale_layer(3))


@pytest.mark.parametrize("kind", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_learned_prompts(kind):
    config = kind(task_type="CAUSAL_LM", num_virtual_tokens=3)
    assert_plain_while_wandering(wrap(peft.get_peft_model(tiny("llama"), config).eval()))


def test_changed_weights_and_hooks_are_followed():
    network = tiny("llama")
    layer = network.model.layers[0]
    weight = layer.self_attn.v_proj.weight
    assert_follows(
        wrap(network),
        lambda: torch.nn.init.normal_(weight),
        lambda: weight.data.neg_(),
        lambda: weight.data[3].zero_(),
        lambda: layer.mlp.register_forward_hook(lambda *call: call[2] * 3),
        lambda: layer.self_attn.v_proj.register_forward_hook(lambda *call: call[2].cumsum(1)),
    )


@pytest.mark.parametrize("way", ["wrapper", "method", "forward"])
def test_a_compiled_model_runs_uncompiled(way):
    def refuse(*_):
        raise AssertionError("the compiler was called")

    network = given = tiny("llama")
    expected = [plain_logprobs(network, seq) for seq in SEQS]
    if way == "wrapper":
        given = torch.compile(network, backend=refuse)
    elif way == "method":
        network.compile(backend=refuse)
    else:
        network.forward = torch.compile(network.forward, backend=refuse)
    model = wrap(given)
    np.testing.assert_allclose(model.logprobs(SEQS), expected, atol=1e-3)
    assert model.shares_cache


def test_looking_at_the_model_keeps_its_cache():
    model = wrap(tiny("llama"))
    revision = model.revision
    ts.generate(model, "Hello", max_tokens=3)
    model.model.generate(torch.tensor([[4, 5]]), max_new_tokens=2)
    assert ts.generate(model, "Hello", max_tokens=3).usage.cached_tokens >= 4
    assert model.revision == revision == wrap(tiny("llama")).revision


def test_the_disk_cache_follows_the_adapter_even_within_a_run(tmp_path):
    network = tiny("llama")
    for name in ("first", "second"):
        network.add_adapter(lora(), name)

    @ts.program
    async def compare(p):
        p += "Hello"
        answers = []
        for name in ("first", "second"):
            await p.call(network.set_adapter, name)
            with p.scratch():
                answers.append(await p.gen(ts.Regex("[a-z]{6}")))
            answers.append(await p.dist(["a", "b"]))
        return answers

    model = wrap(network)
    plain = compare().run(model).value
    assert plain[:2] != plain[2:]
    for _ in range(2):
        cached = compare().run(model, cache=tmp_path / "cache").value
        assert cached == [pytest.approx(each, abs=1e-4) for each in plain]


def test_a_hole_reuses_no_row_from_before_a_change():
    network = tiny("llama")

    @ts.program
    async def twice(p):
        p += "Hello"
        with p.scratch():
            first = await p.gen(ts.Regex("[ab]"), where=ts.where.tokens(max=1))
        await p.call(torch.Tensor.neg_, network.lm_head.weight.detach())
        return first + await p.gen(ts.Regex("[ab]"))

    assert twice().run(wrap(network)).value in ("ab", "ba")


def saved(folder, network):
    network.save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return folder


PARTS = ["model.embed_tokens", "model.layers.0", "model.layers.1", "model.norm", "lm_head"]


@pytest.mark.parametrize("on_disk", [PARTS[:1], PARTS[2:3], PARTS[-1:], PARTS])
def test_offloaded_weights(tmp_path, on_disk):
    places = dict.fromkeys([*PARTS, "model.rotary_emb"], "cpu") | dict.fromkeys(on_disk, "disk")

    def load(network):
        folder = saved(tmp_path / "model", network)
        return ts.load(folder, device_map=places, offload_folder=tmp_path / "spill")

    model = load(original := tiny("llama"))
    revision = model.revision
    assert model.shares_cache
    for seqs in wander(random.Random(0), ts.Seq([1]), steps=4, rows=3, longest=20):
        expected = [plain_logprobs(original, seq) for seq in seqs]
        np.testing.assert_allclose(model.logprobs(seqs), expected, atol=1e-3)
    texts = [
        ts.generate(each, "Hi", ts.Regex("[a-z]{5}")) for each in (wrap(original), model, model)
    ]
    assert len({each.text for each in texts}) == 1
    assert texts[-1].usage.cached_tokens > 0
    assert model.revision == revision == load(original).revision
    next(original.get_submodule(on_disk[0]).parameters()).data[0, 0] += 1
    assert load(original).revision != revision


@pytest.mark.parametrize(("kind", "shares"), [("gpt2", True), ("bloom", False)])
def test_a_model_that_is_offloaded_after_it_was_wrapped(tmp_path, kind, shares):
    model = wrap(tiny(kind))
    assert_plain(model, SEQS)
    accelerate.disk_offload(model.model, tmp_path, torch.device("cpu"), offload_buffers=True)
    assert_plain_while_wandering(model)
    assert model.shares_cache == shares


@pytest.mark.parametrize("places", ["cpu", {"": "cpu"}, torch.device("cpu")])
def test_a_device_map_for_the_cpu_gets_float32(tmp_path, monkeypatch, places):
    folder = saved(tmp_path, tiny("llama").bfloat16())
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert ts.load(folder, device_map=places).model.dtype == torch.float32


ORIGINAL = {"original_max_position_embeddings": 8}
FACTORS = {"short_factor": [1] * 4, "long_factor": [4] * 4}


@pytest.mark.parametrize(
    ("rope", "context"),
    [
        ({"rope_type": "dynamic"}, 32),
        ({"rope_type": "linear"}, 32),
        ({"rope_type": "yarn", **ORIGINAL}, 32),
        ({"rope_type": "longrope", **ORIGINAL, **FACTORS}, 32),
        ({"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ORIGINAL}, 8),
    ],
    ids=str,
)
def test_rope_scaling(rope, context):
    def fresh():
        return tiny("llama", max_position_embeddings=8, rope_parameters=rope | {"factor": 4.0})

    # A dynamic encoding remembers the longest sequence that it has read.
    model, longest = wrap(fresh()), ts.Seq(range(40, 40 + context))
    for lengths in ([context, 5], [7], [8], [9, 20], [10, 8, 21], [11]):
        seqs = [longest.prefix(min(length, context)) for length in lengths]
        expected = [plain_logprobs(fresh(), seq) for seq in seqs]
        np.testing.assert_allclose(model.logprobs(seqs), expected, atol=1e-3)
    with pytest.raises(ValueError, match=f"holds {context}"):
        model.logprobs([longest.extend(7)])


@pytest.mark.parametrize("name", [models.GPT2, models.SMOLLM])
def test_real_models_keep_their_fast_paths_in_bfloat16(name):
    model = ts.load(name, device="cpu", dtype="bfloat16")
    assert (model.shares_cache, model.lifts_masks) == (True, True)


class Shifted(transformers.LlamaForCausalLM):
    """Each row is off by a constant that depends on the shape of the pass, as after rounding."""

    def forward(self, input_ids, **inputs):
        output = super().forward(input_ids, **inputs)
        output.logits = output.logits + input_ids.numel() % 4
        return output


class Leaky(transformers.LlamaForCausalLM):
    """It counts positions by itself, which is wrong when several sequences lie in one row."""

    def forward(self, position_ids=None, **inputs):
        return super().forward(**inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("kind", "shares"), [(Shifted, True), (Leaky, False)])
def test_the_trial_ignores_only_what_softmax_ignores(kind, shares, dtype):
    network = tiny("llama").to(dtype)
    network.__class__ = kind
    assert wrap(network).shares_cache == shares
