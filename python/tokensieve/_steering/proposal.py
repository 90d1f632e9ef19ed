"""Drawing each particle's next token, from the model and the efficient potentials."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._errors import PotentialError
from .._models import Driver, Sampling, Seq, Usage
from .._models.protocol import Floats
from .awrs import draw_checked
from .factors import Check, Dense
from .follower import Follower
from .menu import Menu
from .scorer import Request, Scorer
from .state import State, Tokens, Writer
from .weights import Weights, log_sum

# Bounds the memory that rows of log-probabilities take.
_MOST_LOGITS = 1 << 26


class Draw(NamedTuple):
    particle: int
    before: State
    token: int | None
    log_weight: float
    open_checks: Sequence[Check] = ()
    cause: str = ""
    """Why there is no token, if there is none."""


class Proposer:
    """One run's source of weighted tokens."""

    def __init__(
        self,
        driver: Driver,
        start: Seq,
        writer: Writer,
        scorer: Scorer,
        sampling: Sampling,
        dense: Sequence[Dense],
        guide: Follower | None,
    ) -> None:
        self._driver, self._writer, self._scorer = driver, writer, scorer
        self._sampling, self._guide = sampling, guide
        self._dense = [(factor, factor.bind(driver.vocab, start)) for factor in dense]
        self._most_rows = max(1, _MOST_LOGITS // driver.vocab.size)
        self._passes = self._rows = self._drawn = self._forced = 0

    @property
    def usage(self) -> Usage:
        models = 1 if self._guide is None else 2
        return Usage(
            passes=self._passes * models,
            generated_tokens=self._drawn - self._forced,
            forced_tokens=self._forced,
            rows=self._rows * models,
            potential_calls=self._rows * len(self._dense),
        )

    async def draws(
        self, groups: Mapping[State, list[int]], rng: np.random.Generator
    ) -> list[Draw]:
        """An independent draw for each of the particles at each state."""
        draws, states = [], list(groups)
        for at in range(0, len(states), self._most_rows):
            await self._write_menus(part := states[at : at + self._most_rows])
            unchecked: list[tuple[int, State, Menu]] = []
            for state in part:
                menu, particles, state.menu = state.menu, groups[state], None
                assert menu is not None
                if menu.log_total == -math.inf:
                    cause = self._dead_end(state, menu)
                    draws += [Draw(each, state, None, -math.inf, (), cause) for each in particles]
                    continue
                self._drawn += len(particles)
                self._forced += len(particles) * (len(menu.tokens) == 1)
                if state.open_checks:
                    unchecked += [(each, state, menu) for each in particles]
                    continue
                for each, place in zip(particles, menu.draw(len(particles), rng), strict=True):
                    draws.append(Draw(each, state, int(menu.tokens[place]), menu.log_weight(place)))
            for first in range(0, len(unchecked), self._most_rows):
                draws += await self._checked(unchecked[first : first + self._most_rows], rng)
        return draws

    async def _write_menus(self, states: Sequence[State]) -> None:
        """Gives menus to `states`, and to the states that forced tokens lead to, in one pass."""
        writer, spare = self._writer, self._most_rows - len(states)
        wanted: dict[State, Tokens] = {}
        for state in states:
            while state.menu is None and state.finish is None:
                if not len(tokens := writer.allowed(state)):
                    state.menu = Menu(tokens, np.zeros(0))
                    break
                wanted[state] = tokens
                if len(tokens) > 1 or not spare:
                    break
                state.ahead = writer.child(state, int(tokens[0]))
                state, spare = state.ahead, spare - 1
        if not wanted:
            return

        seqs, compute = [state.seq for state in wanted], self._scorer.compute
        self._passes, self._rows = self._passes + 1, self._rows + len(seqs)
        rows = await compute(partial(self._driver.logprobs, seqs), self._driver.is_slow)
        # The model may reuse its array when it is also an expert or the proposal.
        targets = list(map(self._tempered, rows, wanted.values()))
        for factor, next_scores in self._dense:
            rows = self._dense_rows(
                factor, await compute(partial(next_scores, seqs), factor.is_slow), seqs
            )
            for target, row, tokens in zip(targets, rows, wanted.values(), strict=True):
                target += factor.power * row[tokens].astype(np.float64)
        if self._guide is not None:
            rows = await compute(partial(self._guide.logprobs, seqs), self._guide.driver.is_slow)
        for (state, tokens), target, row in zip(wanted.items(), targets, rows, strict=True):
            if self._guide is None:
                state.menu = Menu(tokens, self._cut(target))
            else:
                possible = np.where(target > -math.inf, self._tempered(row, tokens), -math.inf)
                state.menu = Menu(tokens, possible, target)

    def _tempered(self, row: Floats, tokens: Tokens) -> Weights:
        """The log-probabilities of `tokens`, at the temperature, among all tokens."""
        if self._sampling.temperature == 1:
            return row[tokens].astype(np.float64, copy=False)
        scaled: Weights = row.astype(np.float64) / self._sampling.temperature
        return scaled[tokens] - log_sum(scaled)

    def _cut(self, scores: Weights) -> Weights:
        if (self._sampling.top_k or self._sampling.top_p) and math.isfinite(top := scores.max()):
            scores[self._sampling.cut(np.exp(scores - top)) == 0] = -math.inf
        return scores

    def _dense_rows(self, factor: Dense, given: object, seqs: Sequence[Seq]) -> Floats:
        rows, shape = np.asarray(given), (len(seqs), self._driver.vocab.size)
        if rows.shape != shape:
            raise PotentialError(f"{factor.name} gave scores of shape {rows.shape}, not {shape}")
        if rows.dtype == np.bool_:
            return np.where(rows, 0.0, -math.inf)
        if not rows.max() < math.inf:
            raise PotentialError(f"{factor.name} gave a score that is NaN or +inf")
        return rows

    async def _checked(
        self, particles: Sequence[tuple[int, State, Menu]], rng: np.random.Generator
    ) -> list[Draw]:
        verdicts: dict[tuple[int, int], Sequence[Check]] = {}
        faults: dict[int, str] = {}

        async def test(pairs: list[tuple[int, int]]) -> list[bool]:
            candidates = [(particles[n][1], int(particles[n][2].tokens[at])) for n, at in pairs]
            results, failures = await self._undecided(candidates)
            for at, fault in failures.items():
                faults.setdefault(pairs[at][0], fault)
            verdicts.update((p, r) for p, r in zip(pairs, results, strict=True) if r is not None)
            return [result is not None for result in results]

        rows = {menu: menu.log_r for menu in dict.fromkeys(menu for _, _, menu in particles)}
        trials = [(rows[menu], state.open_checks) for _, state, menu in particles]
        draws = []
        for number, result in enumerate(await draw_checked(trials, test, rng)):
            particle, state, menu = particles[number]
            if result is None:
                cause = self._rejection(state) + faults.get(number, "")
                draws.append(Draw(particle, state, None, -math.inf, (), cause))
            else:
                place, log_weight = result[0], menu.log_weight(result[0]) + result[1]
                token = int(menu.tokens[place])
                draws.append(Draw(particle, state, token, log_weight, verdicts[number, place]))
        return draws

    async def _undecided(
        self, candidates: list[tuple[State, int]]
    ) -> tuple[list[Sequence[Check] | None], dict[int, str]]:
        """The checks that each state leaves open after a token; None if one of them fails.

        Also, by their places, what to add to the cause of death for those at which a check raised.
        """
        requests: list[Request] = []
        for state, token in candidates:
            text, _, done = self._writer.text_after(state, token)
            requests += [(check.function, text, done) for check in state.open_checks]
        scores = iter(await self._scorer.scores(requests))
        results: list[Sequence[Check] | None] = []
        for state, _ in candidates:
            own = [(check, next(scores)) for check in state.open_checks]
            has_failed = any(score == -math.inf for _, score in own)
            results.append(None if has_failed else [c for c, score in own if score is None])
        places = (at for at, (state, _) in enumerate(candidates) for _ in state.open_checks)
        faults = {
            at: f", and {request[0].name} {fault}"
            for at, request in zip(places, requests, strict=True)
            if (fault := self._scorer.fault(request))
        }
        return results, faults

    def _dead_end(self, state: State, menu: Menu) -> str:
        if len(menu.tokens):
            who = " and ".join(["the model", *(factor.name for factor, _ in self._dense)])
            who += "" if self._guide is None else " and the proposal"
            return f"{who} left no probability (or NaN) to the allowed tokens{self._limit(state)}"
        if self._writer.is_last(state):
            return f"the constraint was not complete{self._limit(state)}"
        return "the constraints allowed no token"

    def _rejection(self, state: State) -> str:
        names = " or ".join(check.function.name for check in state.open_checks)
        if self._writer.is_last(state):
            return f"the check {names} rejected the text{self._limit(state)}"
        if state.partial:
            return f"the check {names} rejected every way of finishing a partial character"
        is_capped = any(check.max_checks for check in state.open_checks)
        return f"the check {names} rejected every token" + " tried within max_checks" * is_capped

    def _limit(self, state: State) -> str:
        return f" at max_tokens ({self._writer.budget})" if self._writer.is_last(state) else ""
