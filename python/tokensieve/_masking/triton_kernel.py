# mypy: allow-untyped-decorators
"""The Triton kernel that masks logits straight from the packed bits.

It never reads the logits: it only stores minus infinity in the banned columns.
"""

from typing import Any

import torch
import triton
import triton.language as tl

BLOCK = 4096


@triton.jit
def ban_tokens(  # type: ignore[no-untyped-def]
    logits, mask, width, words, row_stride, column_stride, mask_stride, block: tl.constexpr
):
    # Offsets into a large batch, or a transposed one, overflow 32 bits.
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * block + tl.arange(0, block)
    word = columns >> 5
    packed = tl.load(mask + row * mask_stride + word, mask=word < words, other=0)
    banned = ((packed >> (columns & 31)) & 1) == 0
    cells = logits + row * row_stride + columns.to(tl.int64) * column_stride
    tl.store(cells, float("-inf"), mask=banned & (columns < width))


def launch(logits: torch.Tensor, mask: torch.Tensor) -> None:
    """Masks 2-D `logits` in place; `mask` is on the same device and has contiguous rows."""
    rows, width = logits.shape
    mask_stride = mask.stride(0) if mask.shape[0] > 1 else 0
    kernel: Any = ban_tokens[rows, triton.cdiv(width, BLOCK)]
    kernel(logits, mask, width, mask.shape[1], *logits.stride(), mask_stride, block=BLOCK)
