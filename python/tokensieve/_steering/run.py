"""One run of `steer`. Methods other than "smc" leave out steps of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._decoding.masks import end_mask
from .._decoding.output import Output
from .._decoding.stepper import Options
from .._models import Usage
from .factors import Check, Scored
from .population import Particle, Population
from .posterior import Posterior
from .proposal import Proposer
from .scorer import Scorer
from .smc import ParticleFilter
from .weights import shares

Method = Literal["local", "rerank", "is", "smc"]


@dataclass(eq=False)
class _State:
    output: Output
    open_checks: Sequence[Check]
    """The checks that have not yet said True."""
    cause: str | None = None
    fault: str = ""
    """How a check first failed on a token after this state, for the cause of a death."""

    def __post_init__(self) -> None:
        self.text, self.length = self.output.settled, self.output.length
        self.is_finished = self.output.finish is not None


class Run(ParticleFilter[_State]):
    def __init__(
        self,
        method: Method,
        start: Output,
        checks: Sequence[Check],
        population: Population,
        factors: Sequence[Scored],
        scorer: Scorer,
        rng: np.random.Generator,
        proposer: Proposer,
    ) -> None:
        super().__init__(
            _State(start, checks), population, factors, scorer, rng, proposer.most_rows
        )
        self._method, self._proposer = method, proposer
        self._is_corrected = method in ("is", "smc")
        self._left_out = [0.0] * len(self.states)
        """The product of each particle's importance weights, where the method leaves them out."""
        proposer.counts.update(
            prompt_tokens=len(start.seq), cached_tokens=proposer.driver.cached(start.seq)
        )

    async def posterior(self, sync: bool) -> Posterior:
        while moving := self.live():
            while (moving := await self.step(moving)) and sync:
                pass
            self.end_round(may_resample=self._method == "smc")
        particles = list(map(_particle, self.states, self.population.log_weights))
        usage = Usage(**self._proposer.counts) + self._scorer.usage
        return Posterior(particles, self.population, usage, self._method, self._log_estimates())

    async def _options(self, states: list[_State]) -> list[Options]:
        outputs = [state.output for state in states]
        return await self._proposer.options(outputs, self._scorer.compute)

    def _checks(self, state: _State, options: Options) -> Sequence[Check] | None:
        return state.open_checks or None

    async def _take(self, moves: list[tuple[_State, Options, int]]) -> list[_State | None]:
        taken = [(state, self._after(state, options, choice)) for state, options, choice in moves]
        requests = {
            (child, check): (check.function, child.text, child.is_finished)
            for _, child in taken
            for check in child.open_checks
        }
        scores = dict(zip(requests, await self._scorer.scores([*requests.values()]), strict=True))
        children: list[_State | None] = []
        for state, child in taken:
            failed = [check for check in child.open_checks if scores[child, check] == -math.inf]
            for check in failed:
                if fault := self._scorer.fault(requests[child, check]):
                    state.fault = state.fault or f", and {check.function.name} {fault}"
            child.open_checks = [c for c in child.open_checks if scores[child, c] is None]
            children.append(None if failed else child)
        return children

    def _after(self, state: _State, options: Options, choice: int) -> _State:
        if (output := options.take(choice)) is None:
            return self._killed(state, "the model wrote a special token or invalid UTF-8")
        is_cut = output.finish and self._proposer.must_end(state.output)
        if is_cut and (state.output.mask() & ~end_mask(self._proposer.vocab)).any():
            output.finish = "closed_by_budget"
        return _State(output, state.open_checks)

    def _killed(self, state: _State, cause: str) -> _State:
        return _State(state.output, (), cause)

    def _correct(self, particle: int, options: Options, log_weight: float) -> None:
        proposer = self._proposer
        proposer.counts["forced_tokens" if len(options.tokens) == 1 else "generated_tokens"] += 1
        # Sample-rank reaches the target only if a forced end counts for its probability.
        if self._is_corrected or (not proposer.is_masked and proposer.must_end(options.output)):
            super()._correct(particle, options, log_weight)
        else:
            self._left_out[particle] += log_weight

    def _dead_end(self, state: _State, options: Options) -> str:
        proposer, output = self._proposer, state.output
        limit = f" at max_tokens ({proposer.budget})" if proposer.is_last(output) else ""
        if output.length >= proposer.budget:
            return f"neither a stop nor an end token came within max_tokens ({proposer.budget})"
        if not len(options.tokens):
            if limit:
                return f"the constraint was not complete{limit}"
            return "the constraints allowed no token"
        if options.log_total == -math.inf:
            who = ["the model", *(factor.name for factor, _ in proposer.dense)]
            who += [] if proposer.guide is None else ["the proposal"]
            return f"{' and '.join(who)} left no probability (or NaN) to the allowed tokens{limit}"
        names = " or ".join(check.function.name for check in state.open_checks)
        if limit:
            what = f"the text{limit}"
        elif len(output.text.encode()) < len(output.data):
            what = "every way of finishing a partial character"
        else:
            is_capped = any(check.max_checks for check in state.open_checks)
            what = "every token" + " tried within max_checks" * is_capped
        return f"the check {names} rejected {what}{state.fault}"

    def _log_estimates(self) -> list[float] | None:
        """What the KL bound takes in place of log Ẑ, for a method that has none."""
        if self._is_corrected:
            return None
        if self._proposer.is_lifted:
            return []
        weights, left_out = np.array(self.population.log_weights), np.array(self._left_out)
        if self._method == "local":
            return list(weights + left_out)
        # The mean over which particle is drawn.
        return [self.population.log_mean + float(shares(weights) @ left_out)]


def _particle(state: _State, log_weight: float) -> Particle:
    finish = state.output.finish if log_weight > -math.inf else None
    return Particle(state.output.tokens, state.text, log_weight, finish or "dead")
