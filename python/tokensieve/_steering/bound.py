"""How far a method's outputs can be from the target."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from .posterior import Posterior


class KLBound(NamedTuple):
    """An estimate, in nats."""

    value: float
    standard_error: float

    def __float__(self) -> float:
        return self.value


def kl_bound(runs: Iterable[Posterior], log_z: float = 0.0) -> KLBound:
    """Estimates an upper bound on KL(output ‖ target) from independent runs of one method.

    The output is one weighted draw from a run in which a particle survived. `log_z` is the true
    log evidence, which only shifts the bound: methods can be ranked without it.
    """
    estimates = np.array([estimate for run in runs for estimate in run._log_estimates])
    if not len(estimates):
        raise ValueError("kl_bound needs at least one run")
    alive = estimates[estimates > -math.inf]
    if not len(alive):
        return KLBound(math.inf, math.inf)
    share = len(alive) / len(estimates)
    spread = float(alive.var(ddof=1)) if len(alive) > 1 else math.inf
    # By the delta method, log(share) has variance (1 - share) / len(alive).
    error = math.sqrt((spread + 1 - share) / len(alive))
    return KLBound(log_z - math.log(share) - float(alive.mean()), error)
