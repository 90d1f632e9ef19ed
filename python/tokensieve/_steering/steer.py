"""`steer` and `asteer`: from their arguments to a run."""

import inspect
import operator
from collections.abc import Iterable, Mapping
from typing import Any, get_args

import numpy as np

from .._constraints import Constraint
from .._decoding.row import constraint_of, start_matcher
from .._display import brief
from .._errors import BudgetError
from .._models import Model, PromptLike, Sampling, Usage, driver_of
from .._native import Matcher
from .._vocabulary import Vocabulary
from .factors import Check, Dense, Factor, Scored
from .follower import Follower
from .population import Population
from .posterior import Posterior
from .potential import Potential, factors_of, is_constraint
from .proposal import Proposer
from .reweighting import Mark
from .scorer import Scorer, finish
from .smc import Method, Run
from .state import State, Writer

ConstraintLike = type | Constraint | Potential | Mapping[str, Any] | bool | None


def steer(
    model: Model,
    prompt: PromptLike,
    constraint: ConstraintLike = None,
    *,
    potentials: Iterable[Any] | Potential = (),
    method: Method = "smc",
    particles: int = 8,
    ess: float = 0.5,
    resample: str = "systematic",
    max_tokens: int = 256,
    temperature: float = 1.0,
    proposal: Model | None = None,
    sync: bool = False,
    fast_forward: bool = False,
    seed: int | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Posterior:
    """Weighted samples of the model's answer, conditioned on `constraint` and `potentials`.

    The target gives each text its probability under the model, times every potential's score.

    Args:
        model: From `load`, or any other `Model`.
        prompt: A string, which is continued as it is, or a list of chat messages.
        constraint: A constraint, a schema dict or a type. None allows any text.
        potentials: From `potential`, `check` or `tokensieve.potentials`; plain functions of the
            finished text; objects with `next_scores`; further constraints, dicts or types.
        method: "smc" and "is" converge to the target. "local" only masks, and "rerank" then weights
            by the expensive potentials alone.
        particles: How many outputs are written side by side.
        ess: "smc" resamples when the effective sample size is below this share of the particles.
        resample: "systematic", "stratified", "multinomial" or "residual".
        max_tokens: The target holds only outputs of this many tokens, counting the end token.
        temperature: Part of the target: it applies before masking, and must be above 0.
        proposal: A model with the same tokens to draw from instead. It must give some probability
            to whatever the target does.
        sync: Extends each particle to its next boundary, rather than by a token, before comparing.
        fast_forward: Allows only the tokenizer's own spelling of forced text. That takes fewer
            passes, and changes the target.
        seed: Fixes the result.
        top_k: For "local" only, like `top_p`.
    """
    return finish(_run(**locals(), is_blocking=True).posterior())


async def asteer(
    model: Model,
    prompt: PromptLike,
    constraint: ConstraintLike = None,
    *,
    potentials: Iterable[Any] | Potential = (),
    method: Method = "smc",
    particles: int = 8,
    ess: float = 0.5,
    resample: str = "systematic",
    max_tokens: int = 256,
    temperature: float = 1.0,
    proposal: Model | None = None,
    sync: bool = False,
    fast_forward: bool = False,
    seed: int | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Posterior:
    """Like `steer`. Async potentials run on the caller's event loop, and the model off it."""
    return await _run(**locals(), is_blocking=False).posterior()


def _run(
    model: Model,
    prompt: PromptLike,
    constraint: object,
    potentials: Any,
    method: Method,
    particles: int,
    ess: float,
    resample: str,
    max_tokens: int,
    temperature: float,
    proposal: Model | None,
    sync: bool,
    fast_forward: bool,
    seed: int | None,
    top_k: int | None,
    top_p: float | None,
    is_blocking: bool,
) -> Run:
    population, sampling = Population(particles, ess, resample), Sampling(temperature, top_k, top_p)
    constraints, factors = _sorted(constraint, potentials)
    scored = [factor for factor in factors if isinstance(factor, Scored)]
    _check_method(method, sampling, scored, proposal)
    if operator.index(max_tokens) < 1:
        raise BudgetError(f"max_tokens counts the end token, so it cannot be {max_tokens}", 1)

    driver = driver_of(model)
    vocab, start = driver.vocab, driver.start(prompt)
    budget, guide = driver.budget(start, max_tokens), None
    if proposal is not None:
        guide = Follower(driver_of(proposal), prompt, vocab, start, "the proposal")
    matchers = [
        _matcher(each, vocab, budget if method == "local" and number == 0 else None)
        for number, each in enumerate(constraints or [constraint_of(None)])
    ]
    checks = [factor for factor in factors if isinstance(factor, Check)]
    dense = [factor for factor in factors if isinstance(factor, Dense)]
    # Nothing corrects "rerank" for masking, so when it is plain sample-rank it draws unmasked.
    is_masked = method != "rerank" or bool(constraints or checks or dense)

    writer, scorer = Writer(vocab, budget, is_masked, fast_forward), Scorer(is_blocking)
    root = State(start, 0, matchers, marks=[Mark()] * len(scored), open_checks=checks)
    return Run(
        method,
        sync,
        [root] * particles,
        population,
        scored,
        writer,
        Proposer(driver, start, writer, scorer, sampling, dense, guide),
        scorer,
        np.random.default_rng(seed),
        Usage(prompt_tokens=len(start), cached_tokens=driver.cached(start)),
    )


def _sorted(constraint: object, potentials: Any) -> tuple[list[Constraint], list[Factor]]:
    """The constraints and the factors, whichever argument they came in."""
    is_single = isinstance(potentials, str) or not isinstance(potentials, Iterable)
    is_single = is_single or is_constraint(potentials)
    given = [] if potentials is None else [potentials] if is_single else list(potentials)
    if inspect.isroutine(constraint):
        raise TypeError("a function is no constraint: pass potentials=[fn], or check(fn)")
    if constraint is not None:
        given.insert(
            0, constraint if isinstance(constraint, Potential) else constraint_of(constraint)
        )
    constraints = [constraint_of(each) for each in given if is_constraint(each)]
    others = (each for each in given if not is_constraint(each))
    return constraints, [factor for each in others for factor in factors_of(each)]


def _check_method(method: str, sampling: Sampling, scored: list[Scored], proposal: object) -> None:
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {get_args(Method)}, not {brief(method)}")
    if sampling.temperature == 0:
        raise ValueError("steering samples, so temperature must be above 0; generate is greedy")
    if method != "local" and (sampling.top_k or sampling.top_p):
        raise ValueError('top_k and top_p would bias the weights: they need method="local"')
    if method == "local" and scored:
        raise ValueError(
            f'method="local" has no weights, so it cannot apply the potential '
            f'{scored[0].complete.name}: use "smc", "is" or "rerank", or write it as a check'
        )
    if method in ("local", "rerank") and proposal is not None:
        raise ValueError(f'method="{method}" cannot correct for a proposal: use "smc" or "is"')


def _matcher(constraint: Constraint, vocab: Vocabulary, budget: int | None) -> Matcher:
    """With a budget that is too tight to promise a valid text, particles take their chance."""
    try:
        return start_matcher(constraint, vocab, budget)
    except BudgetError:
        return start_matcher(constraint, vocab, None)
