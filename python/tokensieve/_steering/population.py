"""The weights of a run's particles, and the record of what became of them.

Invariant: resampling keeps the sum of the weights, so their mean estimates the evidence.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .._display import brief
from .._models.sampling import log_sum
from .weights import RESAMPLERS, effective_size, shares

MOST_PARTICLES = 1_000_000


@dataclass(frozen=True)
class Particle:
    """One weighted output. A dead one has weight zero, and its text is as far as it got."""

    tokens: tuple[int, ...] = field(repr=False)
    """The output's ids, the end token or the stop included."""
    text: str
    log_weight: float
    finish: Literal["complete", "closed_by_budget", "dead"] = "complete"


@dataclass(frozen=True)
class Death:
    particle: int
    cause: str
    text: str


@dataclass(frozen=True)
class Round:
    added: Sequence[str]
    log_weights: Sequence[float]
    ess: float
    deaths: Sequence[Death]
    parents: Sequence[int] | None
    """If the round ended in resampling, the particle that each of the next round's continues."""

    def as_json(self) -> dict[str, Any]:
        return {
            "added": list(self.added),
            "log_weights": [weight if weight > -math.inf else None for weight in self.log_weights],
            "ess": self.ess,
            "deaths": [dict(vars(death)) for death in self.deaths],
            "parents": None if self.parents is None else list(self.parents),
        }


class Population:
    """`size` log-weights, which are resampled when their effective size is below `ess * size`."""

    def __init__(self, size: int, ess: float = 0.5, resample: str = "systematic") -> None:
        if not 1 <= operator.index(size) <= MOST_PARTICLES:
            raise ValueError(f"particles must be from 1 to {MOST_PARTICLES}, not {size}")
        if not 0 <= ess <= 1:
            raise ValueError(f"ess is a share of the particles, from 0 to 1, not {ess}")
        if resample not in RESAMPLERS:
            raise ValueError(f"resample must be one of {tuple(RESAMPLERS)}, not {brief(resample)}")
        self.log_weights = [0.0] * size
        self.rounds: list[Round] = []
        self._least_size, self._resample = ess * size, RESAMPLERS[resample]
        self._deaths: list[Death] = []

    @property
    def log_mean(self) -> float:
        """The logarithm of the mean weight, with the dead counted."""
        return log_sum(self.log_weights) - math.log(len(self.log_weights))

    def kill(self, particle: int, cause: str, text: str) -> None:
        """Zeroes a weight. Deaths are counted by `cause`, so it should not quote `text`."""
        self.log_weights[particle] = -math.inf
        self._deaths.append(Death(particle, cause, text))

    def end_round(self, added: Sequence[str], rng: np.random.Generator | None) -> list[int] | None:
        """Records the text that each particle has added, and with an `rng` resamples if need be.

        Returns each new particle's parent, or None if the particles are as they were.
        """
        before, parents = self.log_weights, None
        ess = effective_size(before)
        if rng is not None and 0 < ess < self._least_size:
            parents = self._resample(shares(before), rng).tolist()
            self.log_weights = [self.log_mean] * len(before)
        self.rounds.append(Round(added, tuple(before), ess, self._deaths, parents))
        self._deaths = []
        return parents
