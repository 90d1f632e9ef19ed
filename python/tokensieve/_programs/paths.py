"""The decoders that follow one path for each result, and may go back on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from .._decoding.stepper import END, Options
from .._models import Sampling
from .._models.sampling import NO_TOKEN, descending
from .branch import Branch
from .decoder import DEAD_END, Decoder, Search, at_least
from .remote import RemoteSpace
from .tokens import TokenSpace


@dataclass
class _Path:
    branch: Branch
    returns: int
    """How many more times it may go back."""
    tried: frozenset[int] = frozenset()
    """The choices that have failed at `branch`."""
    forks: list[tuple[Branch, frozenset[int]]] = field(default_factory=list)
    """Earlier places with choices left, and what has been tried at each."""

    def recover(self) -> None:
        """Goes back if the branch is dead, and if it may."""
        if self.branch.cause is not None and self.returns and self.forks:
            self.returns -= 1
            self.branch, self.tried = self.forks.pop()

    def contenders(self) -> list[Branch]:
        if self.branch.cause is not None:
            return []
        can_return = self.returns and self.branch.is_live
        return [self.branch, *(branch for branch, _ in self.forks[:1] if can_return)]


@dataclass(frozen=True)
class Paths(Decoder):
    n: int
    sampling: Sampling
    backtrack: int
    seed: int | None = None
    _needs_weights = False

    def __post_init__(self) -> None:
        at_least(1, "n", self.n)
        at_least(0, "backtrack", self.backtrack)

    @property
    def _is_forking(self) -> bool:
        return self.n > 1 or self.backtrack > 0

    def _kept(self, results: list[Branch]) -> int:
        return sum(branch.length for branch in results)

    async def _search(self, space: TokenSpace | RemoteSpace) -> Search:
        start = await space.start()
        paths = [_Path(start, self.backtrack) for _ in range(self.n)]
        while True:
            yield [branch for path in paths for branch in path.contenders()]
            if not (live := [path for path in paths if path.branch.is_live]):
                return
            if isinstance(space, RemoteSpace):
                steps = [await self._fill(space, path) for path in live]
            else:
                options = await space.options([path.branch for path in live])
                steps = [self._step(space, *pair) for pair in zip(live, options, strict=True)]
            for path, branch in zip(live, await space.settle(steps), strict=True):
                path.branch = branch
                path.recover()
            space.keep(path.branch for path in paths)

    _search_remote = _search

    async def _fill(self, space: RemoteSpace, path: _Path) -> Branch:
        # A hole gets a second try before the one ahead of it does, and the first gets all.
        if path.returns and not (path.tried and path.forks):
            path.forks.append((path.branch, frozenset([0])))
        is_again, path.tried = bool(path.tried), frozenset()
        return await space.fill(path.branch, self.sampling, is_again)

    def _step(self, space: TokenSpace, path: _Path, options: Options) -> Branch:
        """The path's next branch, which is dead if it has no choice left."""
        temperature = self.sampling.temperature
        scores = options.scores(temperature or 1.0, pool=temperature > 0)
        if len(scores) == 1 and options.tokens[0] == END and options.output.is_narrowed:
            # As in `generate`, a budget closes the text whatever the model makes of that.
            scores[0] = 0.0
        tried, path.tried = set(path.tried), frozenset()
        is_return = bool(tried)
        scores[list(tried)] = -np.inf
        untried = int(np.isfinite(scores).sum())
        for count, choice in enumerate(self._order(scores, space.rng), 1):
            tried.add(choice)
            if (branch := space.take(path.branch, options, choice)) is not None:
                if path.returns and count < untried:
                    path.forks.append((path.branch, frozenset(tried)))
                return branch
        # Coming back to a place whose other choices the checks refuse costs nothing.
        path.returns += is_return
        return space.kill(path.branch, DEAD_END)

    def _order(self, scores: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
        """The choices, as drawn without replacement."""
        sampling = self.sampling
        if sampling.temperature > 0 and len(scores):
            draw, scores = replace(sampling, temperature=1.0).draw, scores.copy()
            while (choice := draw(scores, rng.random())) != NO_TOKEN:
                yield choice
                scores[choice] = -np.inf
                if sampling.top_k is None and sampling.top_p is None:
                    break
            scores += rng.gumbel(size=len(scores))
        yield from descending(scores)


def argmax(*, backtrack: int = 0) -> Decoder:
    """Takes the likeliest token that is allowed or that ends the hole.

    At a dead end it returns, up to `backtrack` times, to the latest choice with others left.
    """
    return Paths(1, Sampling(), backtrack)


def sample(
    n: int = 1,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    *,
    backtrack: int = 0,
    seed: int | None = None,
) -> Decoder:
    """Draws `n` independent results, each token from among those that its hole allows."""
    return Paths(n, Sampling(temperature, top_k, top_p), backtrack, seed)
