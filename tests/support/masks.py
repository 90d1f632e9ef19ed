"""Random masks, and what applying one should give, worked out a bit at a time."""

import numpy as np


def random_mask(rows: int, words: int) -> np.ndarray:
    """Noise with runs of full and empty words, which kernels treat specially."""
    rng = np.random.default_rng(rows * 100_003 + words)
    mask = rng.integers(-(2**31), 2**31, (rows, words)).astype(np.int32)
    kind = rng.integers(0, 4, mask.shape)
    mask[kind == 0], mask[kind == 1] = 0, -1
    return mask


def expected(logits: np.ndarray, mask: np.ndarray) -> np.ndarray:
    result = logits.copy()
    for row, column in np.ndindex(logits.shape):
        words = mask[row % len(mask)]
        if column // 32 >= len(words) or not int(words[column // 32]) >> (column % 32) & 1:
            result[row, column] = -np.inf
    return result
