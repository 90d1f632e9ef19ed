"""Beam search across holes and control flow."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

from .._decoding.stepper import Options
from .._models import Sampling
from .._models.sampling import descending
from .branch import Branch
from .decoder import DEAD_END, Decoder, Search, at_least
from .history import Node
from .tokens import TokenSpace


@dataclass(frozen=True)
class Beam(Decoder):
    n: int
    alpha: float
    per_hole: bool
    temperature: float
    seed: int | None = None

    def __post_init__(self) -> None:
        at_least(1, "n", self.n)
        Sampling(self.temperature)
        if not math.isfinite(self.alpha):
            raise ValueError(f"alpha must be finite, not {self.alpha}")

    async def _search(self, space: TokenSpace) -> Search:
        branches = [await space.start()]
        finished: dict[Node, Branch] = {}
        entered: dict[tuple[Node, int], float] = {}
        while True:
            for branch in self._best(each for each in branches if each.is_finished):
                rival = finished.setdefault(branch.node, branch)
                finished[branch.node] = max(rival, branch, key=self._rank)
            results = self._best(finished.values())[: self.n]
            finished = {branch.node: branch for branch in results}
            live = [
                branch
                for group in self._groups(each for each in branches if each.is_live)
                for branch in group[: self.n]
            ]
            if len(results) == self.n and self._only_falls(space):
                live = [branch for branch in live if branch.score > results[-1].score]
            space.keep(live)
            yield [*results, *live]
            if not live:
                return
            options = dict(zip(live, await space.options(live), strict=True))
            branches = []
            for group in self._groups(live):
                branches += await self._expand(
                    space, {each: options[each] for each in group}, entered
                )

    async def _expand(
        self,
        space: TokenSpace,
        options: dict[Branch, Options],
        entered: dict[tuple[Node, int], float],
    ) -> list[Branch]:
        """Settles the best expansions, until the others cannot be among the best `n` live ones."""
        nodes = [branch.node for branch in options]
        offers = heapq.merge(
            *(self._offers(space, *each) for each in options.items()), key=self._rank, reverse=True
        )
        settled: list[Branch] = []
        batch: list[Branch] = []
        while True:
            ranks = sorted((self._rank(each) for each in settled if each.is_live), reverse=True)
            is_full = len(ranks) >= self.n and not space.history.has_gained
            # Offers come best first. Asking for one more may cost a replay.
            if is_full and self._rank(batch[-1]) <= ranks[self.n - 1]:
                return settled
            await space.history.revive(nodes)
            batch = list(islice(offers, max(self.n - len(ranks), 1)))
            if not batch or (is_full and self._rank(batch[0]) <= ranks[self.n - 1]):
                return settled
            for offer, branch in zip(batch, await space.settle(batch), strict=True):
                # Spellings of one history have one future, so only the likeliest goes on.
                if branch.node is not offer.node:
                    key = branch.node, branch.length if self.alpha else 0
                    if branch.score <= entered.get(key, -math.inf):
                        continue
                    entered[key] = branch.score
                settled.append(branch)

    def _offers(self, space: TokenSpace, branch: Branch, options: Options) -> Iterator[Branch]:
        """A branch's expansions, best first. There are spare ones for those that do not live."""
        scores = options.scores(self.temperature or 1.0)
        if self.temperature:
            scores += space.rng.gumbel(size=len(scores))
        taken = filter(None, (space.take(branch, options, choice) for choice in descending(scores)))
        offers: Iterable[Branch] = islice(taken, self.n if self.temperature else 2 * self.n)
        if self.temperature or self.alpha:
            offers = self._best(offers)
        is_dead = True
        for offer in offers:
            is_dead = False
            yield offer
        if is_dead:
            space.kill(branch, DEAD_END)

    def _groups(self, branches: Iterable[Branch]) -> list[list[Branch]]:
        """The sets of branches that compete, each with its best first."""

        def place(branch: Branch) -> int:
            return branch.node.holes if self.per_hole else 0

        return [list(group) for _, group in groupby(sorted(self._best(branches), key=place), place)]

    def _best(self, branches: Iterable[Branch]) -> list[Branch]:
        return sorted(branches, key=self._rank, reverse=True)

    def _rank(self, branch: Branch) -> float:
        return float(branch.score / max(branch.length, 1) ** self.alpha)

    def _only_falls(self, space: TokenSpace) -> bool:
        return self.alpha == 0 and not space.history.has_gained


def beam(
    n: int = 4,
    alpha: float = 0.0,
    *,
    per_hole: bool = False,
    temperature: float = 0.0,
    seed: int | None = None,
) -> Decoder:
    """Keeps the `n` branches with the best log-weight, divided by their length to the `alpha`.

    With `per_hole`, a branch competes only with those that have finished as many holes. With a
    `temperature`, each branch's expansions are drawn instead of being its likeliest.
    """
    return Beam(n, alpha, per_hole, temperature, seed)
