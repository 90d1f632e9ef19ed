"""Sequential Monte Carlo over a program's branches."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from .._holes.logic import tests_in
from .._steering import Particle, Posterior
from .._steering.awrs import draw_checked
from .._steering.factors import Check, Dense, Factor, Scored
from .._steering.population import Population
from .._steering.potential import factors_of
from .._steering.reweighting import Mark, Progress, reweigh
from .._steering.schedule import schedule_of
from .._steering.weights import invert, log_sum
from .branch import Branch
from .decoder import DEAD_END, Decoder, Search
from .history import Node
from .requests import Gen
from .tokens import Options, TokenSpace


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
        population = Population(self.n, self.ess, self.resample)
        # A dead end costs a particle, but leaving out a valid text would change the target.
        space.is_guarded = False
        start = await space.start()
        branches = [start] * self.n
        marks: list[Sequence[Mark]] = [[Mark()] * len(self.factors)] * self.n
        texts = [""] * self.n
        moves = dict.fromkeys(range(self.n), (start, start.node.weight))
        while True:
            for at, (branch, log_ratio) in moves.items():
                branches[at] = branch
                population.log_weights[at] += log_ratio
            await self._reweigh(space, population, branches, marks, list(moves))
            for at in moves:
                if (cause := branches[at].cause) is not None:
                    population.kill(at, cause.partition(" after ")[0], branches[at].text)

            before, texts = texts, [branch.text for branch in branches]
            added = [text[len(old) :] for text, old in zip(texts, before, strict=True)]
            is_over = not any(branch.is_live for branch in branches)
            if parents := population.end_round(added, None if is_over else space.rng):
                branches, marks = [branches[at] for at in parents], [marks[at] for at in parents]
                texts = [texts[at] for at in parents]
            space.keep(branches)
            if not any(branch.is_live for branch in branches):
                yield _conclude(space, population, branches, texts)
                return
            yield [branch for branch in dict.fromkeys(branches) if branch.cause is None]
            moves = await _extend(space, branches)

    async def _reweigh(
        self,
        space: TokenSpace,
        population: Population,
        branches: list[Branch],
        marks: list[Sequence[Mark]],
        moved: list[int],
    ) -> None:
        moved = [at for at in moved if self.factors and branches[at].cause is None]
        progress = [
            Progress(branches[at].text, branches[at].length, branches[at].is_finished, marks[at])
            for at in moved
        ]
        updates = await reweigh(space.scorer, self.factors, progress)
        for at, update in zip(moved, updates, strict=True):
            marks[at] = update.marks
            population.log_weights[at] += update.log_ratio
            if update.cause is not None:
                branches[at] = space.kill(branches[at], update.cause)


async def _extend(space: TokenSpace, branches: list[Branch]) -> dict[int, tuple[Branch, float]]:
    """For each live particle, its next branch and what that adds to its log-weight."""
    places: dict[Branch, list[int]] = {}
    for at, branch in enumerate(branches):
        if branch.is_live:
            places.setdefault(branch, []).append(at)
    draws: dict[int, tuple[Branch, float]] = {}
    for options in await space.options(list(places)):
        own = places[options.branch]
        draws.update(zip(own, await _draw(space, options, len(own)), strict=True))
    settled = await space.settle([branch for branch, _ in draws.values()])
    return {
        at: (branch, log_mass + branch.node.weight - branches[at].node.weight)
        for (at, (_, log_mass)), branch in zip(draws.items(), settled, strict=True)
    }


async def _draw(space: TokenSpace, options: Options, count: int) -> list[tuple[Branch, float]]:
    """Independent draws from one branch, each with the log of the mass that it chose among."""
    scores, take = options.scores(), cache(partial(space.take, options))
    request, log_mass = options.branch.node.request, log_sum(scores)
    assert isinstance(request, Gen)
    draws: Sequence[tuple[int, float] | None]
    if log_mass == -math.inf:
        draws = [None] * count
    elif request.hole.tests:

        async def test(asked: list[tuple[int, int]]) -> list[bool]:
            return [take(choice) is not None for _, choice in asked]

        sources = (each.source for each in tests_in(request.hole.tests))
        checks = [source for source in sources if isinstance(source, Check)]
        draws = await draw_checked([(scores - log_mass, checks)] * count, test, space.rng)
    else:
        choices = invert(np.exp(scores - log_mass).cumsum(), space.rng.random(count))
        draws = [(choice, 0.0) for choice in choices.tolist()]
    return [
        (after, log_mass + draw[1])
        if draw and (after := take(draw[0]))
        else (space.kill(options.branch, DEAD_END), -math.inf)
        for draw in draws
    ]


def _conclude(
    space: TokenSpace, population: Population, branches: list[Branch], texts: list[str]
) -> list[Branch]:
    """Makes the posterior. Gives a branch for each history, the likeliest text's first."""
    tokens = cache(lambda seq: seq.tokens)
    particles = [
        Particle(tokens(branch.seq), text, weight, "complete" if branch.is_finished else "dead")
        for branch, text, weight in zip(branches, texts, population.log_weights, strict=True)
    ]
    space.posterior = Posterior(particles, population, space.usage)
    probs, total = space.posterior.probs, log_sum(population.log_weights)
    shares: Counter[Node] = Counter()
    best: dict[Node, Branch] = {}
    for branch, weight in zip(branches, population.log_weights, strict=True):
        if branch.is_finished:
            shares[branch.node] += math.exp(weight - total)  # type: ignore[assignment]
            best[branch.node] = max(best.get(branch.node, branch), branch, key=lambda b: b.score)
    places = {text: place for place, text in enumerate(probs)}
    return sorted(best.values(), key=lambda branch: (places[branch.text], -shares[branch.node]))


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
