"""The Triton kernel without a GPU: run by Triton's interpreter, and compiled for an H100.

On a GPU, `test_masking.py` runs it for real.
"""

import runpy

import numpy as np
import pytest
import torch
from support.masks import expected, random_mask

triton = pytest.importorskip("triton")


def load_kernel(monkeypatch, *, interpret):
    """A private copy of the module, since Triton picks its mode when a kernel is defined."""
    from tokensieve._masking import triton_kernel

    monkeypatch.setenv("TRITON_INTERPRET", str(int(interpret)))
    return runpy.run_path(triton_kernel.__file__)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("view", "mask_rows", "words"),
    [
        pytest.param(lambda a: a, 3, 157, id="two blocks"),
        pytest.param(lambda a: a, 1, 157, id="one mask for all rows"),
        pytest.param(lambda a: a, 3, 100, id="logits wider than the mask"),
        pytest.param(lambda a: a[:, :70], 3, 157, id="logits narrower than the mask"),
        pytest.param(lambda a: a[::2, 1::3], 2, 53, id="strided"),
    ],
)
def test_interpreted(monkeypatch, dtype, view, mask_rows, words):
    kernel = load_kernel(monkeypatch, interpret=True)
    logits = torch.randn(3, 5000, generator=torch.Generator().manual_seed(0)).to(dtype)
    mask = random_mask(2 * mask_rows, words)[::2]
    want = logits.double().numpy()
    view(want)[...] = expected(view(want), mask)

    kernel["launch"](view(logits), torch.from_numpy(mask))
    np.testing.assert_array_equal(logits.double().numpy(), want)


@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
def test_compiles_for_an_h100(monkeypatch, tmp_path, dtype):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = load_kernel(monkeypatch, interpret=False)
    signature = dict.fromkeys(kernel["ban_tokens"].arg_names, "i32")
    signature |= {"logits": f"*{dtype}", "mask": "*i32", "block": "constexpr"}
    source = ASTSource(kernel["ban_tokens"], signature, constexprs={"block": kernel["BLOCK"]})

    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"].startswith(b"\x7fELF")
    assert ".target sm_90" in compiled.asm["ptx"]
