"""Masking torch tensors: the Rust kernel on the CPU, Triton on CUDA, plain torch elsewhere."""

import importlib.util
import warnings

import numpy as np
import torch
from numpy.typing import NDArray

from .arrays import mask_bits

# For each float type: the unsigned type of its width, and the bits of minus infinity.
_BITS = {
    torch.float16: (np.uint16, 0xFC00),
    torch.bfloat16: (np.uint16, 0xFF80),
    torch.float32: (np.uint32, 0xFF80_0000),
    torch.float64: (np.uint64, 0xFFF0_0000_0000_0000),
}

_has_triton = importlib.util.find_spec("triton") is not None


def mask_tensor(logits: torch.Tensor, mask: torch.Tensor | NDArray[np.int32]) -> None:
    """Masks 2-D `logits` in place."""
    dtype = logits.dtype
    if dtype not in _BITS:
        raise TypeError(f"logits must be float16, bfloat16, float32 or float64, not {dtype}")
    if logits.numel() == 0:
        return
    steps = logits.stride()
    if 0 in steps and any(step == 0 and n > 1 for step, n in zip(steps, logits.shape, strict=True)):
        raise ValueError("logits are expanded from shared memory; clone them before masking")

    # The kernels write behind autograd's back, so tracked tensors take the plain route.
    is_tracked = logits.requires_grad and torch.is_grad_enabled()
    if logits.is_cpu and not is_tracked:
        unsigned, fill = _BITS[dtype]
        # NumPy has no bfloat16.
        array = (logits.view(torch.int16) if dtype is torch.bfloat16 else logits).numpy()
        mask_bits(array.view(unsigned), mask, fill)
        return

    if isinstance(mask, np.ndarray):
        mask = torch.from_numpy(np.require(mask, requirements=["C", "W"]))
    mask = mask.to(logits.device)
    if is_tracked or not logits.is_cuda or not _mask_with_triton(logits, mask):
        mask_with_torch(logits, mask)


def mask_with_torch(logits: torch.Tensor, mask: torch.Tensor) -> None:
    """Masks 2-D `logits` by unpacking `mask`, which is on the same device."""
    bits = torch.arange(32, dtype=torch.int32, device=mask.device)
    banned = (((mask[:, :, None] >> bits) & 1) == 0).flatten(1)[:, : logits.shape[1]]
    covered = banned.shape[1]
    logits[:, :covered].masked_fill_(banned, -torch.inf)
    logits[:, covered:] = -torch.inf


def _mask_with_triton(logits: torch.Tensor, mask: torch.Tensor) -> bool:
    """Runs the Triton kernel if it can run here, and returns whether it did."""
    global _has_triton
    if not _has_triton or logits.dtype == torch.float64:
        return False
    try:
        from .triton_kernel import launch

        with torch.cuda.device(logits.device):
            launch(logits, mask)
    # Triton compiles on first use, and fails in many ways without a C compiler or on an old GPU.
    except Exception as error:
        _has_triton = False
        reason = f"{type(error).__name__}: {error}"[:300]
        warnings.warn(f"Triton failed, so masks use plain torch ({reason})", stacklevel=4)
    return _has_triton
