"""Arithmetic on log-weights, and the four resamplers."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._models.sampling import Weights

Resampler = Callable[[Weights, np.random.Generator], NDArray[np.intp]]
"""Takes N weights that sum to 1, and gives the parent of each of N offspring."""


def shares(log_weights: ArrayLike) -> Weights:
    """The weights over their sum, or zeros if they are all zero."""
    values = np.asarray(log_weights, np.float64)
    if (top := values.max()) == -math.inf:
        return np.zeros(len(values))
    weights: Weights = np.exp(values - top)
    return weights / float(weights.sum())


def effective_size(log_weights: ArrayLike) -> float:
    """(Σw)² / Σw²: N when the weights are equal, 1 when one holds them all, 0 when all are zero."""
    values = np.asarray(log_weights, np.float64)
    if (top := values.max()) == -math.inf:
        return 0.0
    weights = np.exp(values - top)
    return float(weights.sum() ** 2 / weights.dot(weights))


def invert(sums: Weights, points: Weights) -> NDArray[np.intp]:
    """Where each of `points`, from [0, 1], falls in cumulative weights. Never on a zero weight."""
    levels: Weights = np.minimum(points * sums[-1], math.nextafter(sums[-1], 0))
    return sums.searchsorted(levels, "right")


def _systematic(weights: Weights, rng: np.random.Generator) -> NDArray[np.intp]:
    size = len(weights)
    return invert(weights.cumsum(), (np.arange(size, dtype=np.float64) + rng.random()) / size)


def _stratified(weights: Weights, rng: np.random.Generator) -> NDArray[np.intp]:
    size = len(weights)
    return invert(weights.cumsum(), (np.arange(size) + rng.random(size)) / size)


def _multinomial(weights: Weights, rng: np.random.Generator) -> NDArray[np.intp]:
    return invert(weights.cumsum(), np.sort(rng.random(len(weights))))


def _residual(weights: Weights, rng: np.random.Generator) -> NDArray[np.intp]:
    size = len(weights)
    # A whole number of copies must not lose one to rounding.
    copies = np.floor(weights * size * (1 + 1e-12)).astype(np.intp)
    if rest := size - int(copies.sum()):
        remainders = np.maximum(weights * size - copies, 0)
        copies += np.bincount(invert(remainders.cumsum(), rng.random(rest)), minlength=size)
    return np.repeat(np.arange(size), copies)


RESAMPLERS: dict[str, Resampler] = {
    "systematic": _systematic,
    "stratified": _stratified,
    "multinomial": _multinomial,
    "residual": _residual,
}
