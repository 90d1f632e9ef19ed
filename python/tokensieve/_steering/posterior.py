"""What a run has found out about the target distribution."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._display import brief, truncated
from .._errors import NoValidOutput
from .._models import Usage
from .display import draw_tree, html_table
from .population import Particle, Population
from .weights import effective_size, invert, shares

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NAMED_CAUSES = 3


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
    each = [run._log_estimates for run in runs]
    if not each or not all(each):
        raise ValueError("kl_bound needs at least one run, and none whose masks were lifted")
    estimates = np.concatenate(each)
    alive = estimates[estimates > -math.inf]
    if not len(alive):
        return KLBound(math.inf, math.inf)
    share = len(alive) / len(estimates)
    spread = float(alive.var(ddof=1)) if len(alive) > 1 else math.inf
    # By the delta method, log(share) has variance (1 - share) / len(alive).
    error = math.sqrt((spread + 1 - share) / len(alive))
    return KLBound(log_z - math.log(share) - float(alive.mean()), error)


class Posterior:
    """The weighted particles of one run."""

    __module__ = "tokensieve"

    kl_bound = staticmethod(kl_bound)

    def __init__(
        self,
        particles: Sequence[Particle],
        population: Population,
        usage: Usage,
        method: str = "smc",
        log_estimates: Sequence[float] | None = None,
    ) -> None:
        self.particles = tuple(particles)
        self.usage = usage
        self.method = method
        self.log_evidence = population.log_mean if log_estimates is None else None
        """The logarithm of an unbiased estimate of Z; None for "local" and "rerank"."""
        self._rounds = population.rounds
        # What stands for log Ẑ in the KL bound, once for each independent output.
        self._log_estimates = [population.log_mean] if log_estimates is None else log_estimates

    @cached_property
    def probs(self) -> dict[str, float]:
        """Each text's share of the weight, the greatest first. Empty if every particle died."""
        weights = shares([particle.log_weight for particle in self.particles]).tolist()
        probs: dict[str, float] = {}
        for particle, share in zip(self.particles, weights, strict=True):
            if particle.log_weight > -math.inf:
                probs[particle.text] = min(probs.get(particle.text, 0.0) + share, 1.0)
        return dict(sorted(probs.items(), key=lambda item: -item[1]))

    @property
    def best(self) -> str:
        """The likeliest text. Raises `NoValidOutput`, with the causes, if every particle died."""
        return next(iter(self._survivors()))

    @property
    def ess(self) -> float:
        """The effective sample size of the final weights."""
        return effective_size([particle.log_weight for particle in self.particles])

    @property
    def causes(self) -> dict[str, int]:
        """How many particles died of each cause during the run, the commonest first."""
        causes = Counter(death.cause for round in self._rounds for death in round.deaths)
        return dict(causes.most_common())

    @property
    def trace(self) -> dict[str, Any]:
        """The run as JSON data: for each round, the text added, weights, deaths and ancestry."""
        return {
            "method": self.method,
            "particles": len(self.particles),
            "rounds": [round.as_json() for round in self._rounds],
        }

    def sample(self, rng: np.random.Generator | random.Random | int | None = None) -> str:
        """A text drawn by `probs`, with a generator or a seed."""
        probs = self._survivors()
        point = (rng if isinstance(rng, random.Random) else np.random.default_rng(rng)).random()
        return list(probs)[invert(np.cumsum(list(probs.values())), np.array([point])).item()]

    def expect(self, f: Callable[[str], Any]) -> Any:
        """The mean of `f(text)` under `probs`."""
        return sum(share * f(text) for text, share in self._survivors().items())

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draws the particles' family tree, with weights and the effective sample size.

        It goes on `ax` or on a new figure, and needs the `plot` extra.
        """
        return draw_tree(self._rounds, self.particles, ax)

    def _survivors(self) -> dict[str, float]:
        if not self.probs:
            raise NoValidOutput(self._obituary())
        return self.probs

    def _obituary(self) -> str:
        examples = {death.cause: death.text for round in self._rounds for death in round.deaths}
        causes = list(self.causes.items())
        parts = [
            f"{count} because {cause}, such as at {brief(examples[cause])}"
            for cause, count in causes[:_NAMED_CAUSES]
        ]
        if others := sum(count for _, count in causes[_NAMED_CAUSES:]):
            parts.append(f"{others} of other causes")
        return truncated("every particle died: " + "; ".join(parts), 990)

    def _summary(self) -> str:
        evidence = "" if self.log_evidence is None else f", log evidence {self.log_evidence:.4g}"
        return f"{self.method}, {len(self.particles)} particles, ESS {self.ess:.1f}{evidence}"

    def __repr__(self) -> str:
        found = [f"{brief(text)}: {share:.3f}" for text, share in self.probs.items()]
        shown = ", ".join(found[:5] + ["..."] * (len(found) > 5)) or self._obituary()
        return f"<Posterior ({self._summary()}) {shown}>"

    def _repr_html_(self) -> str:
        return html_table(self._summary(), self.probs, self.causes)
