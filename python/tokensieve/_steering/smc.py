"""Sequential Monte Carlo, for `steer` and for programs: extend, reweight, resample.

Invariant: a particle's weight holds each potential's latest score and no earlier one, so the scores
of prefixes cancel, and only that of the finished text remains.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .._decoding.stepper import Options
from .awrs import draw_checked
from .factors import Check, Scored
from .function import BadAnswer
from .population import Population
from .scorer import Scorer
from .weights import invert


class State(Protocol):
    """How far a particle has got. Particles that have made the same choices share one."""

    @property
    def text(self) -> str:
        """What potentials see: the text that is sure to stay."""

    @property
    def length(self) -> int:
        """How many tokens it has taken."""

    @property
    def is_finished(self) -> bool: ...

    @property
    def cause(self) -> str | None:
        """Why it is dead, if it is."""


S = TypeVar("S", bound=State)


class _Mark(NamedTuple):
    """A potential's last boundary in a text, and its latest log-score."""

    offset: int = 0
    score: float = 0.0


class ParticleFilter(ABC, Generic[S]):
    """One run. A subclass says how states grow, and this class what that does to the weights."""

    def __init__(
        self,
        start: S,
        population: Population,
        factors: Sequence[Scored],
        scorer: Scorer,
        rng: np.random.Generator,
        batch_size: int,
    ) -> None:
        size = len(population.log_weights)
        self.states, self.population = [start] * size, population
        self._factors, self._scorer, self._rng, self._batch_size = factors, scorer, rng, batch_size
        self._marks: list[Sequence[_Mark]] = [[_Mark()] * len(factors)] * size
        self._texts = [""] * size
        """As they were when the last round ended."""

    @abstractmethod
    async def _options(self, states: list[S]) -> list[Options]:
        """What may follow each of `states`."""

    @abstractmethod
    def _checks(self, state: S, options: Options) -> Sequence[Check] | None:
        """The checks that may refuse one of its options; None if nothing may."""

    @abstractmethod
    async def _take(self, moves: list[tuple[S, Options, int]]) -> list[S | None]:
        """The state after each choice, or None if it is refused."""

    @abstractmethod
    def _dead_end(self, state: S, options: Options) -> str:
        """Why no choice was taken."""

    @abstractmethod
    def _killed(self, state: S, cause: str) -> S: ...

    async def _settle(self, moves: dict[int, S]) -> dict[int, S]:
        """Lets particles' new states do whatever they do before their next choice."""
        return moves

    def _correct(self, particle: int, options: Options, log_weight: float) -> None:
        """Applies a draw's importance weight."""
        self.population.log_weights[particle] += log_weight

    def _bury(self, particle: int, cause: str) -> None:
        self.population.kill(particle, cause, self.states[particle].text)

    def live(self) -> list[int]:
        return [at for at, s in enumerate(self.states) if s.cause is None and not s.is_finished]

    async def step(self, particles: list[int]) -> list[int]:
        """Extends each of `particles` by a token. Returns those that are short of a boundary."""
        groups = list(_grouped((at, self.states[at]) for at in particles).items())
        moves: dict[int, S] = {}
        for first in range(0, len(groups), self._batch_size):
            moves |= await self._extend(dict(groups[first : first + self._batch_size]))
        return await self.reweight(await self._settle(moves))

    def end_round(self, may_resample: bool = True) -> None:
        """Records the round, and resamples if the weights are uneven and a particle is live."""
        before, self._texts = self._texts, [state.text for state in self.states]
        added = [text[len(old) :] for old, text in zip(before, self._texts, strict=True)]
        rng = self._rng if may_resample and self.live() else None
        if parents := self.population.end_round(added, rng):
            self.states = [self.states[at] for at in parents]
            self._marks = [self._marks[at] for at in parents]
            self._texts = [self._texts[at] for at in parents]

    async def _extend(self, groups: Mapping[S, list[int]]) -> dict[int, S]:
        """An independent draw for each of the particles at each state."""
        offers = dict(zip(groups, await self._options(list(groups)), strict=True))
        children: dict[tuple[S, int], S | None] = {}

        async def take(moves: list[tuple[S, int]]) -> list[bool]:
            new = [move for move in dict.fromkeys(moves) if move not in children]
            taken = await self._take([(state, offers[state], choice) for state, choice in new])
            children.update(zip(new, taken, strict=True))
            return [children[move] is not None for move in moves]

        draws: dict[int, tuple[int, float] | None] = {}
        checked: list[tuple[int, S, Sequence[Check]]] = []
        for state, options in offers.items():
            particles = groups[state]
            if options.log_total == -math.inf:
                draws.update(dict.fromkeys(particles))
            elif (checks := self._checks(state, options)) is not None:
                checked += [(particle, state, checks) for particle in particles]
            else:
                choices = invert(options.draws[0], self._rng.random(len(particles))).tolist()
                draws.update((at, (c, 0.0)) for at, c in zip(particles, choices, strict=True))
        for first in range(0, len(checked), self._batch_size):
            part = checked[first : first + self._batch_size]
            trials = [(state, offers[state].log_chances, checks) for _, state, checks in part]
            found = await draw_checked(trials, take, self._rng)
            draws.update(zip((particle for particle, _, _ in part), found, strict=True))
        await take([(self.states[at], draw[0]) for at, draw in draws.items() if draw])

        moves = {}
        for particle, draw in draws.items():
            options = offers[state := self.states[particle]]
            if draw and (child := children[state, draw[0]]):
                self._correct(particle, options, options.log_weight(draw[0]) + draw[1])
                moves[particle] = child
            else:
                moves[particle] = self._killed(state, self._dead_end(state, options))
        return moves

    async def reweight(self, moves: Mapping[int, S]) -> list[int]:
        """Moves particles to new states, which potentials score at their boundaries and ends."""
        arrivals = _grouped(moves.items())
        due = {state: self._due(state, self._marks[own[0]]) for state, own in arrivals.items()}
        requests = {
            (state, number): (function, state.text[:end], state.is_finished)
            for state, ends in due.items()
            for number, end in ends.items()
            if (function := self._factors[number].function(state.is_finished))
        }
        scores = dict(zip(requests, await self._scorer.scores([*requests.values()]), strict=True))

        between = []
        for state, particles in arrivals.items():
            marks, log_ratio, after = list(self._marks[particles[0]]), 0.0, state
            for number, end in due[state].items():
                factor, last = self._factors[number], marks[number]
                name, score = factor.complete.name, scores.get((state, number))
                score = last.score if score is None else score * factor.power
                if score == math.inf:
                    raise BadAnswer(f"the score of {name} overflows at its power", state.text)
                marks[number], log_ratio = _Mark(end, score), log_ratio + score - last.score
                if score == -math.inf and after is state:
                    fault = self._scorer.fault(requests[state, number])
                    what = "the finished text" if state.is_finished else "a prefix"
                    verb = "rejected" if fault is None else f"{fault} on"
                    after = self._killed(state, f"the potential {name} {verb} {what}")
            for particle in particles:
                self.states[particle], self._marks[particle] = after, marks
                self.population.log_weights[particle] += log_ratio
                if after.cause is not None:
                    self._bury(particle, after.cause)
                elif not (after.is_finished or due[state]):
                    between.append(particle)
        return between

    def _due(self, state: S, marks: Sequence[_Mark]) -> dict[int, int]:
        """The potentials, by number, that a state has reached a boundary of, with its offset."""
        due = {}
        for number, factor in enumerate(self._factors if state.cause is None else ()):
            end: int | None = len(text := state.text)
            if not state.is_finished:
                end = factor.schedule and factor.schedule(text, state.length, marks[number].offset)
            if end is not None:
                due[number] = end
        return due


def _grouped(pairs: Iterable[tuple[int, S]]) -> dict[S, list[int]]:
    groups: dict[S, list[int]] = {}
    for particle, state in pairs:
        groups.setdefault(state, []).append(particle)
    return groups
