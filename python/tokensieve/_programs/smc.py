"""Sequential Monte Carlo over a program's branches."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from .._decoding.stepper import Options
from .._holes.logic import tests_in
from .._models.sampling import log_sum
from .._steering import Particle, Posterior
from .._steering.factors import Check, Dense, Factor, Scored
from .._steering.population import Population
from .._steering.potential import factors_of
from .._steering.schedule import schedule_of
from .._steering.smc import ParticleFilter
from .branch import Branch
from .decoder import DEAD_END, Decoder, Search
from .history import Node
from .tokens import TokenSpace


@dataclass(frozen=True)
class SMC(Decoder):
    n: int
    factors: tuple[Scored, ...]
    ess: float
    resample: str
    seed: int | None = None

    def __post_init__(self) -> None:
        Population(self.n, self.ess, self.resample)

    async def _search(self, space: TokenSpace) -> Search:
        # A dead end costs a particle, but leaving out a valid text would change the target.
        space.is_guarded = False
        start, population = await space.start(), Population(self.n, self.ess, self.resample)
        population.log_weights = [start.node.weight] * self.n
        run = _Run(space, start, population, self.factors)
        await run.reweight(dict(enumerate(run.states)))
        run.end_round()
        while live := run.live():
            space.keep(run.states)
            yield [branch for branch in dict.fromkeys(run.states) if branch.cause is None]
            await run.step(live)
            run.end_round()
        yield run.results()


class _Run(ParticleFilter[Branch]):
    def __init__(
        self, space: TokenSpace, start: Branch, population: Population, factors: Sequence[Scored]
    ) -> None:
        super().__init__(
            start, population, factors, space.scorer, space.rng, space.stepper.most_rows
        )
        self._space = space

    async def _options(self, states: list[Branch]) -> list[Options]:
        return await self._space.options(states)

    def _checks(self, state: Branch, options: Options) -> Sequence[Check] | None:
        rules = options.output.rules
        # A healed token's mask leaves the budget to trial.
        if not rules.hole.tests and not (options.output.healed and rules.budget is not None):
            return None
        return [t.source for t in tests_in(rules.hole.tests) if isinstance(t.source, Check)]

    async def _take(self, moves: list[tuple[Branch, Options, int]]) -> list[Branch | None]:
        return [self._space.take(*move) for move in moves]

    def _dead_end(self, state: Branch, options: Options) -> str:
        return DEAD_END

    def _killed(self, state: Branch, cause: str) -> Branch:
        return self._space.kill(state, cause)

    async def _settle(self, moves: dict[int, Branch]) -> dict[int, Branch]:
        settled = dict(zip(moves, await self._space.settle([*moves.values()]), strict=True))
        for at, branch in settled.items():
            self.population.log_weights[at] += branch.node.weight - self.states[at].node.weight
        return settled

    def _bury(self, particle: int, cause: str) -> None:
        super()._bury(particle, cause.partition(" after ")[0])

    def results(self) -> list[Branch]:
        """Makes the posterior. Gives a branch for each history, the likeliest text's first."""
        tokens, weights = cache(lambda seq: seq.tokens), self.population.log_weights
        particles = [
            Particle(tokens(each.seq), each.text, weight, "dead" if each.cause else each.finish)
            for each, weight in zip(self.states, weights, strict=True)
        ]
        posterior = self._space.posterior = Posterior(particles, self.population, self._space.usage)
        total, shares = log_sum(weights), defaultdict[Node, float](float)
        best: dict[Node, Branch] = {}
        for each, weight in zip(self.states, weights, strict=True):
            if each.is_finished:
                shares[each.node] += math.exp(weight - total)
                best[each.node] = max(best.get(each.node, each), each, key=lambda b: b.score)
        places = {text: place for place, text in enumerate(posterior.probs)}
        return sorted(best.values(), key=lambda each: (places[each.text], -shares[each.node]))


def _scored(factor: Factor) -> Scored:
    if isinstance(factor, Dense):
        raise ValueError(f"{factor.name} scores tokens, but a program's potentials score its text")
    if isinstance(factor, Check):
        return Scored(factor.function, factor.function, schedule_of("token"))
    return factor


def smc(
    n: int = 8,
    potentials: Iterable[Any] = (),
    *,
    ess: float = 0.5,
    resample: str = "systematic",
    seed: int | None = None,
) -> Decoder:
    """Draws `n` weighted particles, whose result has a `posterior` over the program's texts.

    The target multiplies the probabilities of the holes and of what is observed, the factors, and
    the `potentials`, which see the program's whole text. `ess` and `resample` are as for `steer`.
    """
    each = potentials if isinstance(potentials, Iterable) else [potentials]
    factors = tuple(_scored(factor) for source in each for factor in factors_of(source))
    return SMC(n, factors, ess, resample, seed)
