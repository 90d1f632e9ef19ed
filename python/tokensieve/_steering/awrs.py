"""Adaptive weighted rejection sampling (Lipkin et al., 2025).

Options are drawn without replacement from a distribution r until one passes a test, which is an
exact sample from r among those that pass. The draw has a weight W, for which
E[W · 1{option = v}] = r(v) for every v that passes.
"""

import math
from collections.abc import Awaitable, Callable, Generator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .._models.sampling import Weights, descending, log_sum
from .factors import Check, Estimator

K = TypeVar("K")


class GumbelUrn:
    """Options in the order of their Gumbel keys, which are sorted only as far as they are drawn.

    A key is the logarithm of the time at which an exponential clock of rate r rings.
    """

    def __init__(self, log_r: Weights, rng: np.random.Generator) -> None:
        self._log_r, self._rng = log_r, rng
        self._keys = np.log(rng.standard_exponential(len(log_r))) - log_r
        self._order = descending(-self._keys)
        self._returned: tuple[float, int] | None = None

    def draw(self) -> int | None:
        """Takes out an option, with chance in proportion to r; None if there is none left."""
        option = next(self._order, None)
        if self._returned and (option is None or self._returned[0] < self._keys[option]):
            # A trial ends on drawing a returned option, so the one that it displaces is not missed.
            option, self._returned = self._returned[1], None
        return option

    def put_back(self, option: int) -> None:
        """Returns the option that was drawn last."""
        wait = math.log(self._rng.standard_exponential()) - self._log_r[option]
        self._returned = float(np.logaddexp(self._keys[option], wait)), option


class Accepted(NamedTuple):
    """An option with W = r(option) if `is_alone`, and else r(all but `rejected`) / `divisor`."""

    option: int
    rejected: Sequence[int]
    is_alone: bool = False
    divisor: int = 1


Trial = Generator[int, bool, Accepted | None]
"""Yields options to test, and is sent whether each passed."""


def trial(urn: GumbelUrn, estimator: Estimator, max_checks: int | None) -> Trial:
    """One weighted draw, or None if nothing passed."""
    rejected: list[int] = []
    while (option := urn.draw()) is not None and not (yield option):
        rejected.append(option)
        if len(rejected) == max_checks:
            return None
    if option is None:
        return None
    if estimator == "peek":
        if len(rejected) + 1 == max_checks or (other := urn.draw()) is None:
            return Accepted(option, rejected)
        return Accepted(option, rejected, is_alone=not (yield other))
    urn.put_back(option)
    rejections = len(rejected)
    while (other := urn.draw()) is not None and other != option and not (yield other):
        rejections += 1
    return Accepted(option, rejected, divisor=rejections + 1)


async def draw_checked(
    rows: Sequence[tuple[K, Weights, Sequence[Check]]],
    test: Callable[[list[tuple[K, int]]], Awaitable[list[bool]]],
    rng: np.random.Generator,
) -> list[tuple[int, float] | None]:
    """For each key, row of log r and checks: a column that passes and log W, or None.

    `test` says which of some (key, column) pairs pass. The rows advance in step, so it is asked
    about all at once, and the order in which its calls finish cannot change the result.
    """
    trials = [trial(GumbelUrn(log_r, rng), *_settings(checks)) for _, log_r, checks in rows]
    results: list[tuple[int, float] | None] = [None] * len(rows)
    verdicts: dict[int, bool | None] = dict.fromkeys(range(len(rows)))
    while verdicts:
        asked = {}
        for row, verdict in verdicts.items():
            try:
                column = next(trials[row]) if verdict is None else trials[row].send(verdict)
                asked[row] = rows[row][0], column
            except StopIteration as stop:
                if (accepted := stop.value) is not None:
                    results[row] = accepted.option, _log_weight(rows[row][1], accepted)
        verdicts = dict(zip(asked, await test(list(asked.values())), strict=True))
    return results


def _settings(checks: Sequence[Check]) -> tuple[Estimator, int | None]:
    """The estimator and the cap for several checks at once."""
    is_paper = all(check.estimator == "paper" for check in checks)
    cap = min((check.max_checks for check in checks if check.max_checks), default=None)
    return "paper" if is_paper else "peek", cap


def _log_weight(log_r: Weights, accepted: Accepted) -> float:
    if accepted.is_alone:
        return float(log_r[accepted.option])
    # Subtracting the rejected mass from 1 would lose all precision when it is nearly 1.
    log_mass = log_sum(np.delete(log_r, accepted.rejected)) if accepted.rejected else 0.0
    return log_mass - math.log(accepted.divisor)
