"""The loop of sequential Monte Carlo: extend, reweight, resample. Other methods leave steps out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from .._models import Usage
from .factors import Scored
from .population import Population
from .posterior import Particle, Posterior
from .proposal import Proposer
from .reweighting import Progress, Update, reweigh
from .scorer import Scorer
from .state import State, Writer
from .weights import shares

Method = Literal["local", "rerank", "is", "smc"]

_NOT_TEXT = "the model wrote a special token or invalid UTF-8"


@dataclass
class Run:
    """One run, which begins with every particle at the same state."""

    method: Method
    sync: bool
    states: list[State]
    population: Population
    factors: Sequence[Scored]
    writer: Writer
    proposer: Proposer
    scorer: Scorer
    rng: np.random.Generator
    usage: Usage

    def __post_init__(self) -> None:
        self._is_corrected = self.method in ("is", "smc")
        self._left_out = [0.0] * len(self.states)
        """log ∏L of each particle, where the method leaves it out of the weight."""

    async def posterior(self) -> Posterior:
        active = self._unfinished()
        while active:
            before = list(self.states)
            while active:
                between = await self._step(active)
                active = between if self.sync else []
            added = [
                new.text[len(old.text) :] for old, new in zip(before, self.states, strict=True)
            ]
            may_resample = self.method == "smc" and self._unfinished()
            if parents := self.population.end_round(added, self.rng if may_resample else None):
                self.states = [self.states[parent] for parent in parents]
            active = self._unfinished()

        particles = list(map(_particle, self.states, self.population.log_weights))
        usage = self.usage + self.proposer.usage + self.scorer.usage
        return Posterior(particles, self.population, usage, self.method, self._log_estimates())

    def _unfinished(self) -> list[int]:
        weights = self.population.log_weights
        return [n for n, s in enumerate(self.states) if s.finish is None and weights[n] > -math.inf]

    async def _step(self, particles: list[int]) -> list[int]:
        """Extends each of `particles` by a token. Returns those that are short of a boundary."""
        population = self.population
        groups: dict[State, list[int]] = {}
        for particle in particles:
            groups.setdefault(self.states[particle], []).append(particle)

        children: dict[tuple[State, int], State] = {}
        arrivals: dict[State, list[int]] = {}
        for draw in await self.proposer.draws(groups, self.rng):
            if draw.token is None:
                population.kill(draw.particle, draw.cause, draw.before.text)
                continue
            if (child := children.get(key := (draw.before, draw.token))) is None:
                child = children[key] = self.writer.child(*key)
                child.marks, child.open_checks = draw.before.marks, draw.open_checks
            self.states[draw.particle] = child
            if child.finish == "dead":
                population.kill(draw.particle, _NOT_TEXT, child.text)
            else:
                # Sample-rank reaches the target only if a forced end counts for its probability.
                counts = self._is_corrected or self.writer.interrupts_free_draws(draw.before)
                corrections = population.log_weights if counts else self._left_out
                corrections[draw.particle] += draw.log_weight
                arrivals.setdefault(child, []).append(draw.particle)

        between = []
        for (child, there), update in zip(
            arrivals.items(), await self._scored(arrivals), strict=True
        ):
            child.marks = update.marks
            for particle in there:
                if update.cause is not None:
                    population.kill(particle, update.cause, child.text)
                    continue
                population.log_weights[particle] += update.log_ratio
                if child.finish is None and not update.is_boundary:
                    between.append(particle)
        return between

    async def _scored(self, states: dict[State, list[int]]) -> list[Update]:
        if not self.factors:
            return [Update(0.0, (), False, None)] * len(states)
        texts = [Progress(s.text, s.length, s.finish is not None, s.marks) for s in states]
        return await reweigh(self.scorer, self.factors, texts)

    def _log_estimates(self) -> list[float] | None:
        """What the KL bound takes in place of log Ẑ, for a method that has none."""
        if self._is_corrected:
            return None
        weights, left_out = np.array(self.population.log_weights), np.array(self._left_out)
        if self.method == "local":
            return list(weights + left_out)
        # The mean over which particle is drawn.
        return [self.population.log_mean + float(shares(weights) @ left_out)]


def _particle(state: State, log_weight: float) -> Particle:
    tokens = tuple(islice(reversed(state.seq), state.length))[::-1]
    finish = state.finish if log_weight > -math.inf else None
    return Particle(tokens, state.text, log_weight, finish or "dead")
