"""Applying packed token masks to logits, by the fastest route for where the logits live.

NumPy and torch are imported on first use, which keeps `import tokensieve` quick. At one row the
Python around the kernel costs as much as the kernel, so what depends on types alone is cached.
"""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any


def apply_mask(logits: Any, mask: Any) -> None:
    """Sets the logits of the tokens that `mask` does not allow to minus infinity, in place.

    `logits` is a floating-point NumPy array or torch tensor, shaped `[width]` or
    `[rows, width]`, with any strides. `mask` is an int32 array or tensor as made by
    `Vocabulary.new_mask`, with one row for each row of logits or a single row for all of them.
    Columns beyond the mask are banned.
    """
    masker, int32 = _route(type(logits), type(mask))  # type: ignore[arg-type]
    if logits.ndim != 2:
        logits = _as_one_row("logits", logits)
    if mask.ndim != 2:
        mask = _as_one_row("mask", mask)

    rows, (mask_rows, words) = logits.shape[0], mask.shape
    if mask.dtype != int32:
        raise TypeError(f"mask must hold int32 words, as from new_mask(), not {mask.dtype}")
    if mask_rows not in (1, rows):
        raise ValueError(f"mask has {mask_rows} rows, but the logits have {rows}")
    if words == 0:
        raise ValueError("mask has no words")
    is_packed = mask.strides[1] == 4 if hasattr(mask, "strides") else mask.stride()[1] == 1
    if not is_packed and words > 1 and rows > 0:
        raise ValueError("each row of the mask must be contiguous")
    masker(logits, mask)


@lru_cache(maxsize=32)
def _route(logits: type, mask: type) -> tuple[Callable[[Any, Any], None], object]:
    """The function that masks such logits, and int32 as the mask's library names it."""
    logits_library, mask_library = _library("logits", logits), _library("mask", mask)
    if logits_library.__name__ == "torch":
        from .tensors import mask_tensor

        return mask_tensor, mask_library.int32
    from .arrays import mask_array

    return mask_array, mask_library.int32


def _library(name: str, kind: type) -> Any:
    # Whoever holds an array or a tensor has imported its library already.
    for module, array in (("numpy", "ndarray"), ("torch", "Tensor")):
        if issubclass(kind, getattr(sys.modules.get(module), array, ())):
            return sys.modules[module]
    raise TypeError(f"{name} must be a NumPy array or a torch tensor, not {kind.__name__}")


def _as_one_row(name: str, array: Any) -> Any:
    if array.ndim != 1:
        raise ValueError(f"{name} must have 1 or 2 dimensions, not shape {tuple(array.shape)}")
    return array[None]
