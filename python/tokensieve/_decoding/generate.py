"""Generating whole outputs, for one prompt or for many."""

from collections.abc import (
    Container,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Set,
    Sized,
)
from itertools import repeat
from typing import Any, cast

from .._constraints import Constraint
from .._holes.stops import Stops
from .._models import Model, PromptLike, driver_of
from .batches import OnError, check_prompts, collected, handled, named
from .generation import Generation, T
from .jobs import DEFAULT_BATCH_SIZE, Job, RemoteModel, is_remote, outcomes, row_for
from .row import constraint_of
from .settings import DEFAULT_MAX_TOKENS, DEFAULT_RETRIES, Settings


def generate(
    model: Model | RemoteModel,
    prompt: PromptLike,
    constraint: type[T] | Constraint | Mapping[str, Any] | bool | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    seed: int | None = None,
    *,
    top_k: int | None = None,
    top_p: float | None = None,
    stop: Stops = None,
    reason: int | None = None,
    describe: bool | None = None,
    heal: bool = True,
    revise: bool = True,
    retries: int = DEFAULT_RETRIES,
    jump_forward: bool = True,
    speculate: bool | None = None,
    lift_masks: bool = True,
) -> Generation[T]:
    """The model's answer to `prompt`, under `constraint`.

    Args:
        model: From `load`, or any other `Model`.
        prompt: A string, which is continued as it is, or a list of chat messages.
        constraint: A constraint, a schema dict or a type. None allows any text.
        max_tokens: The text closes validly within this many tokens, counting the end token, or
            within what the model's context has room for.
        temperature: 0 is greedy. It applies, like `top_k` and `top_p`, among the allowed tokens.
        seed: Fixes the draws.
        stop: Strings or patterns. The output ends before the first that follows a valid text.
        reason: Lets the model write up to this many free tokens first, within `max_tokens`. They
            are the result's `reasoning`. By default only a reasoning model does, for up to half.
        describe: Tells a chat's model what the constraint asks for. By default it is told only
            of a schema that has descriptions.
        heal: Lets the output begin within the last token of a string prompt.
        revise: Goes back to a number, a date or a code in which the mask overruled the model, and
            spells what the model meant as the constraint wants it. At temperature 0, a quote
            becomes the passage that is nearest to what the model meant.
        retries: How often to tell the model why a type's validator refused its value, and ask
            again. Each attempt has `max_tokens`.
        jump_forward: Writes forced text without asking the model.
        speculate: Reads likely continuations in the same pass, which changes nothing but the number
            of passes. By default it is on for a transformers model. True is for any model.
        lift_masks: Computes only the allowed tokens' logits when they are few.
    """
    settings = Settings.of(locals())
    return generate_one(model, prompt, constraint_of(constraint), settings)


def generate_one(
    model: Model | RemoteModel, prompt: PromptLike, constraint: Constraint, settings: Settings
) -> Generation[Any]:
    ((_, outcome),) = outcomes(model, [Job(0, prompt, constraint)], settings, 1)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def generate_each(
    model: Model | RemoteModel,
    prompts: Iterable[PromptLike],
    constraint: type[T] | Constraint | Mapping[str, Any] | bool | Iterable[Any] | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    seed: int | None = None,
    *,
    top_k: int | None = None,
    top_p: float | None = None,
    stop: Stops = None,
    reason: int | None = None,
    describe: bool | None = None,
    heal: bool = True,
    revise: bool = True,
    retries: int = DEFAULT_RETRIES,
    jump_forward: bool = True,
    speculate: bool | None = None,
    lift_masks: bool = True,
    batch_size: int = DEFAULT_BATCH_SIZE,
    skip: Container[int] | Iterable[int] = (),
    on_error: OnError | None = None,
) -> Generator[tuple[int, Generation[T]], None, None]:
    """Like `generate` for each of `prompts`. Yields each index and its result, as they finish.

    A prompt is read only when there is a place for it, so there may be any number of them.

    Args:
        constraint: One for all prompts, or a list or an iterator with one for each.
        batch_size: How many prompts run at once, or how many requests a server has in flight.
        skip: The indices to leave out. The other prompts keep their indices and their draws.
        on_error: `on_error(index, error)` supplies what is yielded for a prompt that fails.
            Without it, the prompts under way are finished, and then the error is raised.
    """
    settings = Settings.of(locals())
    jobs = _jobs(prompts, constraint, skip)
    return handled(outcomes(model, jobs, settings, batch_size, on_error is None), on_error)


def generate_many(
    model: Model | RemoteModel,
    prompts: Iterable[PromptLike],
    constraint: type[T] | Constraint | Mapping[str, Any] | bool | Iterable[Any] | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    seed: int | None = None,
    *,
    top_k: int | None = None,
    top_p: float | None = None,
    stop: Stops = None,
    reason: int | None = None,
    describe: bool | None = None,
    heal: bool = True,
    revise: bool = True,
    retries: int = DEFAULT_RETRIES,
    jump_forward: bool = True,
    speculate: bool | None = None,
    lift_masks: bool = True,
    batch_size: int = DEFAULT_BATCH_SIZE,
    progress: bool = True,
    on_error: OnError | None = None,
) -> list[Generation[T]]:
    """Like `generate_each`, but returns a list in the order of `prompts`.

    With `progress`, a terminal or a notebook shows a bar. Whatever stops the run, an interrupt too,
    has the list so far as its attribute `results`, with None for each unfinished prompt.
    """
    settings = Settings.of(locals())
    check_prompts(prompts, "generate")
    jobs = list(_jobs(list(prompts), constraint, ()))
    if on_error is None:
        _check(model, jobs, settings)
    finished = outcomes(model, jobs, settings, batch_size, on_error is None)
    return collected(handled(finished, on_error), len(jobs), progress)


def _check(model: Model | RemoteModel, jobs: list[Job], settings: Settings) -> None:
    """A bad last prompt should not cost the work on all the others. Reads `jobs` in place."""
    driver = None if is_remote(model) else driver_of(cast(Model, model))
    for number, job in enumerate(jobs):
        try:
            jobs[number] = job.read()
            if driver is not None:
                row_for(driver, jobs[number], settings)
        except Exception as error:
            failure = named(error, number)
            raise failure from failure.__cause__


def _jobs(
    prompts: Iterable[PromptLike], constraint: object, skip: Container[int] | Iterable[int]
) -> Iterator[Job]:
    check_prompts(prompts, "generate")
    # Looking through a list for each prompt would take quadratic time.
    if not isinstance(skip, Container) or (
        isinstance(skip, Iterable) and not isinstance(skip, Set | Mapping | range)
    ):
        skip = frozenset(skip)
    pairs: Iterator[tuple[PromptLike, object]]
    if not isinstance(constraint, list | tuple | Iterator):
        pairs = zip(prompts, repeat(constraint_of(constraint)))
    elif isinstance(prompts, Sized) and isinstance(constraint, Sized):
        if len(constraint) != len(prompts):
            raise ValueError(f"there are {len(constraint)} constraints for {len(prompts)} prompts")
        pairs = zip(prompts, constraint, strict=True)
    else:
        pairs = _paired(iter(prompts), iter(constraint))
    return (Job(number, *pair) for number, pair in enumerate(pairs) if number not in skip)


def _paired(
    prompts: Iterator[PromptLike], constraints: Iterator[object]
) -> Iterator[tuple[PromptLike, object]]:
    count, missing = 0, object()
    for count, prompt in enumerate(prompts, 1):
        if (constraint := next(constraints, missing)) is missing:
            raise ValueError(f"there are only {count - 1} constraints, and more prompts")
        yield prompt, constraint
    if next(constraints, missing) is not missing:
        raise ValueError(f"there are more constraints than the {count} prompts")
