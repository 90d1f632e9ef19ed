"""Reading and writing a few tokens of one row of a mask, with NumPy."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def allows(row: NDArray[np.int32], token: int) -> bool:
    return bool(int(row[token >> 5]) >> (token & 31) & 1)


def allows_any(row: NDArray[np.int32], tokens: NDArray[np.int64]) -> bool:
    return bool(((row[tokens >> 5] >> (tokens & 31)) & 1).any())


def allow_only(row: NDArray[np.int32], tokens: Iterable[int]) -> None:
    """Overwrites the whole row."""
    words, ids = row.view(np.uint32), np.fromiter(tokens, np.uint32)
    words[:] = 0
    np.bitwise_or.at(words, ids >> 5, np.uint32(1) << (ids & 31))
