"""Choosing a token from masked scores, with NumPy.

A draw inverts the cumulative distribution, in order of token id, at a number that the caller
supplies. So it does not depend on the rest of the batch, nor on which banned columns are present.
"""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .protocol import Floats

Weights = NDArray[np.float64]

NO_TOKEN = -1
"""What is drawn from a row without a finite score, or with a NaN."""


@dataclass(frozen=True)
class Sampling:
    """Temperature, then top-k, then top-p, all among the allowed tokens. Ties at a cut are kept."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be 0 or more, and finite, not {self.temperature}")
        if self.top_k is not None and operator.index(self.top_k) < 1:
            raise ValueError(f"top_k must be at least 1, or None, not {self.top_k}")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise ValueError(f"top_p must be above 0 and at most 1, or None, not {self.top_p}")

    def draw(self, scores: Floats, uniform: float) -> int:
        """The column of one row of `scores` that `uniform`, from [0, 1), selects."""
        best = int(scores.argmax())
        if not np.isfinite(scores[best]):
            return NO_TOKEN
        if self.temperature == 0:
            return best
        with np.errstate(over="ignore"):
            weights = np.exp((scores.astype(np.float64) - scores[best]) / self.temperature)
        sums = self.cut(weights).cumsum()
        return int(np.searchsorted(sums, uniform * sums[-1], side="right"))

    def cut(self, weights: Weights) -> Weights:
        """Zeroes, in place, the `weights` that top-k and top-p leave out."""
        if self.top_k is not None and self.top_k < len(weights):
            weights[weights < np.partition(weights, -self.top_k)[-self.top_k]] = 0
        if self.top_p is not None and self.top_p < 1:
            ranked = np.sort(weights)[::-1]
            sums = ranked.cumsum()
            weights[weights < ranked[np.searchsorted(sums, self.top_p * sums[-1])]] = 0
        return weights


def log_sum(log_weights: ArrayLike) -> float:
    """The logarithm of the sum of the weights."""
    values = np.asarray(log_weights, np.float64)
    top = float(values.max(initial=-math.inf))
    return top + math.log(np.exp(values - top).sum()) if math.isfinite(top) else top


def descending(scores: Weights) -> Iterator[int]:
    """The places of the finite scores, greatest first; ties in order of place. Sorts lazily."""
    count, ceiling = 1, np.inf
    while ceiling > -np.inf:
        if count == 1:
            floor = scores.max(initial=-np.inf)
        else:
            floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
        part = np.flatnonzero((scores >= floor) & (scores < ceiling) & (scores > -np.inf))
        yield from part[np.argsort(-scores[part], kind="stable")].tolist()
        count, ceiling = count * 32, floor
