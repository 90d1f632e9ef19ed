"""Applying packed token masks to logits, by the fastest route for where the logits live."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from . import arrays


def apply_mask(logits: Any, mask: Any) -> None:
    """Sets the logits of the tokens that `mask` does not allow to minus infinity, in place.

    `logits` is a floating-point NumPy array or torch tensor, shaped `[width]` or
    `[rows, width]`, with any strides. `mask` is an int32 array or tensor as made by
    `Vocabulary.new_mask`, with one row for each row of logits or a single row for all of them.
    Columns beyond the mask are banned.
    """
    for name, value in (("logits", logits), ("mask", mask)):
        if not (isinstance(value, np.ndarray) or _is_tensor(value)):
            raise TypeError(
                f"{name} must be a NumPy array or a torch tensor, not {type(value).__name__}"
            )
        if value.ndim not in (1, 2):
            raise ValueError(f"{name} must have 1 or 2 dimensions, not shape {tuple(value.shape)}")
    logits = logits[None] if logits.ndim == 1 else logits
    mask = mask[None] if mask.ndim == 1 else mask
    _check_mask(mask, logits.shape[0])

    if isinstance(logits, np.ndarray):
        arrays.mask_array(logits, mask if isinstance(mask, np.ndarray) else mask.cpu().numpy())
    else:
        _tensor_masker()(logits, mask)


@cache
def _tensor_masker() -> Callable[[Any, Any], None]:
    from .tensors import mask_tensor

    return mask_tensor


def _is_tensor(value: object) -> bool:
    # Whoever holds a tensor has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _check_mask(mask: Any, rows: int) -> None:
    if isinstance(mask, np.ndarray):
        is_int32, is_packed = mask.dtype == np.int32, mask.strides[1] == mask.itemsize
    else:
        is_int32, is_packed = mask.dtype == sys.modules["torch"].int32, mask.stride(1) == 1
    if not is_int32:
        raise TypeError(f"mask must hold int32 words, as from new_mask(), not {mask.dtype}")
    if mask.shape[0] not in (1, rows):
        raise ValueError(f"mask has {mask.shape[0]} rows, but the logits have {rows}")
    if mask.shape[1] == 0:
        raise ValueError("mask has no words")
    if not is_packed and mask.shape[1] > 1 and rows > 0:
        raise ValueError("each row of the mask must be contiguous")
