"""`steer` and `asteer`: from their arguments to a run."""

import inspect
import operator
from collections.abc import Iterable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, get_args

import numpy as np

from .._constraints import Constraint
from .._decoding.output import Output
from .._decoding.row import constraint_of
from .._display import brief
from .._errors import BudgetError
from .._holes.stops import Stops, stops_of
from .._models import Model, PromptLike, Sampling, driver_of
from .factors import Check, Dense, Factor, Scored
from .follower import Follower
from .population import Population
from .posterior import Posterior
from .potential import Potential, factors_of, is_constraint
from .proposal import Proposer
from .run import Method, Run
from .scorer import Scorer, finish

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
    stop: Stops = None,
    jump_forward: bool = False,
    fast_forward: bool = False,
    lift_masks: bool = False,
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
        stop: Strings or patterns. An output ends before the first that follows a valid text.
        jump_forward: Allows only the tokenizer's own spelling of forced text. That takes fewer
            passes, and leaves the other spellings out of the target. `fast_forward` is the same.
        lift_masks: Computes only the allowed tokens' logits when they are few, if the method needs
            no others: "local", and "rerank" under a constraint, without dense potentials.
            `kl_bound` does need them.
        seed: Fixes the result.
        top_k: For "local" only, like `top_p`.
    """
    return finish(_run(SimpleNamespace(**locals()), is_blocking=True))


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
    stop: Stops = None,
    jump_forward: bool = False,
    fast_forward: bool = False,
    lift_masks: bool = False,
    seed: int | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Posterior:
    """Like `steer`. Async potentials run on the caller's event loop, and the model off it."""
    return await _run(SimpleNamespace(**locals()), is_blocking=False)


async def _run(given: SimpleNamespace, is_blocking: bool) -> Posterior:
    """`given` has the arguments of `steer`."""
    method, population = given.method, Population(given.particles, given.ess, given.resample)
    sampling = Sampling(given.temperature, given.top_k, given.top_p)
    constraints, factors = _sorted(given.constraint, given.potentials)
    scored = [factor for factor in factors if isinstance(factor, Scored)]
    stops = stops_of(given.stop)
    _check_method(method, sampling, scored, given.proposal)
    if operator.index(given.max_tokens) < 1:
        raise BudgetError(f"max_tokens counts the end token, so it cannot be {given.max_tokens}", 1)

    driver = driver_of(given.model)
    vocab, start = driver.vocab, driver.start(given.prompt)
    budget, guide = driver.budget(start, given.max_tokens), None
    if given.proposal is not None:
        guide = Follower(driver_of(given.proposal), given.prompt, vocab, start, "the proposal")
    begin = partial(Output.plain, tuple(constraints or [constraint_of(None)]), stops, vocab, start)
    try:
        empty = begin(budget if method == "local" else None)
    except BudgetError:
        # With a budget that is too tight to promise a valid text, particles take their chance.
        empty = begin(None)

    checks = [factor for factor in factors if isinstance(factor, Check)]
    dense = [(each, each.bind(vocab, start)) for each in factors if isinstance(each, Dense)]
    # Nothing corrects "rerank" for masking, so when it is plain sample-rank it draws unmasked.
    is_masked = method != "rerank" or bool(constraints or checks or dense)
    jumps = given.jump_forward or given.fast_forward
    # Lifting skips the row of a lone token, which a dense potential may yet forbid.
    lifts = given.lift_masks and is_masked and not dense and method in ("local", "rerank")
    proposer = Proposer(driver, jumps, lifts, budget, is_masked, sampling, dense, guide)
    scorer, rng = Scorer(is_blocking), np.random.default_rng(given.seed)
    run = Run(method, empty, checks, population, scored, scorer, rng, proposer)
    return await run.posterior(given.sync)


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
