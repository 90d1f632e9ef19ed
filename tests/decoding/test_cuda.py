"""The decoding loop on a CUDA GPU, and on a device that holds no data."""

import random

import pytest
import torch
from support.networks import PERSON, assert_plain, tiny, wander, wrap

import tokensieve as ts
from tokensieve._models import Sampling
from tokensieve._models.huggingface.drawing import draw
from tokensieve._models.huggingface.ledger import Ledger

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@needs_cuda
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.3)])
@pytest.mark.parametrize(("kind", "settings"), [("llama", {}), ("gemma2", {"sliding_window": 5})])
def test_cached_logits_match_a_plain_pass(kind, settings, dtype, tolerance):
    model = wrap(tiny(kind, **settings).to("cuda", dtype), cache_bytes=60 * 256)
    assert model.lifts_masks
    for seqs in wander(random.Random(0), ts.Seq([1]), steps=15, rows=4, longest=30):
        assert_plain(model, seqs, tolerance=tolerance)


@needs_cuda
@pytest.mark.parametrize("options", [{}, {"temperature": 1, "top_k": 20, "top_p": 0.9, "seed": 0}])
@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_the_texts_are_those_of_the_cpu(kind, options):
    on_cpu, on_gpu = (
        ts.generate_many(wrap(tiny(kind).to(device)), ["a", "bcd", "ef"], PERSON, 60, **options)
        for device in ("cpu", "cuda")
    )
    assert [result.tokens for result in on_gpu] == [result.tokens for result in on_cpu]


def step(model, token, lift):
    """Draws a letter for each row of a ragged batch, and leaves them on the device."""
    seqs, mask = [ts.Seq([token] * 80), ts.Seq([token, 6]), ts.Seq([7])], model.vocab.new_mask(3)
    ts.fill_masks([ts.compile(ts.Regex("[a-z]"), model.vocab).matcher()] * 3, mask)
    sampling, place = Sampling(1, 5, 0.9), (model.model.device, Ledger(model.vocab))
    with torch.inference_mode():
        return draw(model._runner, *place, seqs, mask.copy, sampling, [0.5] * 3, lift)


@pytest.mark.parametrize("lift", [True, False])
def test_a_step_reads_nothing_back_from_the_device(lift):
    model = wrap(tiny("gemma2", sliding_window=5, final_logit_softcapping=None))
    # Any attempt to read a tensor of this device raises.
    model.model.to("meta")
    drawn = step(model, 40, lift)
    assert (drawn.is_meta, drawn.shape) == (True, (3,))


@needs_cuda
@pytest.mark.parametrize("lift", [True, False])
def test_a_step_never_waits_for_the_gpu(lift):
    model = wrap(tiny("llama").cuda())
    step(model, 40, lift)  # Compiles the kernel.
    torch.cuda.set_sync_debug_mode("error")
    try:
        drawn = step(model, 41, lift)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(model.vocab.token_bytes(token).islower() for token in drawn.tolist())
