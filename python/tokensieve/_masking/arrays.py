"""Masking NumPy arrays with the Rust kernel, which sees floats as their bit patterns."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import apply_mask

_UNSIGNED = {2: np.uint16, 4: np.uint32, 8: np.uint64}


def mask_array(logits: NDArray[Any], mask: Any) -> None:
    """Masks 2-D `logits` in place."""
    fill = _minus_infinity(logits.dtype)
    if not logits.flags.writeable:
        raise ValueError("logits are read-only, and apply_mask works in place")
    mask_bits(logits.view(_UNSIGNED[logits.itemsize]), mask, fill)


def mask_bits(bits: NDArray[Any], mask: Any, fill: int) -> None:
    """Writes `fill` over the banned columns of the 2-D unsigned array `bits`.

    `mask` is an array, or a tensor on any device.
    """
    if bits.size == 0:
        return
    mask = np.ascontiguousarray(mask if isinstance(mask, np.ndarray) else mask.numpy(force=True))
    if bits.flags.aligned and bits.strides[1] == bits.itemsize:
        apply_mask(bits, mask, fill)
    else:
        packed = bits.copy(order="C")
        apply_mask(packed, mask, fill)
        bits[...] = packed


@cache
def _minus_infinity(dtype: np.dtype[Any]) -> int:
    # NumPy has no bfloat16 of its own; the one that JAX and others register has no float kind.
    if dtype.itemsize not in _UNSIGNED or not (dtype.kind == "f" or dtype.name == "bfloat16"):
        raise TypeError(f"logits must be float16, bfloat16, float32 or float64, not {dtype}")
    return int(np.array(-np.inf, dtype).view(_UNSIGNED[dtype.itemsize]))
