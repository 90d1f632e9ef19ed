"""The distribution from which a particle draws its next token."""

import math

import numpy as np
from numpy.typing import NDArray

from .weights import Weights, invert


class Menu:
    """`tokens` with chances in proportion to exp(`scores`), whose sum is exp(`log_total`).

    With `targets`, the log of p·e at each token, the scores are those of a proposal. A menu whose
    `log_total` is minus infinity offers nothing.
    """

    def __init__(
        self, tokens: NDArray[np.int64], scores: Weights, targets: Weights | None = None
    ) -> None:
        self.tokens, self._scores, self._targets = tokens, scores, targets
        self.log_total = -math.inf
        if len(tokens) and math.isfinite(top := float(scores.max())):
            self._sums = np.exp(scores - top).cumsum()
            self.log_total = top + math.log(self._sums[-1])

    @property
    def log_r(self) -> Weights:
        """The normalised log-probabilities."""
        return self._scores - self.log_total

    def draw(self, count: int, rng: np.random.Generator) -> list[int]:
        """Independent places in `tokens`."""
        places: list[int] = invert(self._sums, rng.random(count)).tolist()
        return places

    def log_weight(self, place: int) -> float:
        """log L: the token's probability under the target, over its chance here."""
        if self._targets is None:
            return self.log_total
        return self.log_total + float(self._targets[place] - self._scores[place])
