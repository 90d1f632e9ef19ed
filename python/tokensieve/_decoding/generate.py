"""Generating whole outputs, for one prompt or for many."""

import importlib.util
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, cast

from .._constraints import Constraint
from .._errors import Error
from .._holes.stops import Stops, stops_of
from .._models import Driver, Model, PromptLike, Sampling, Seq, driver_of
from .loop import decode
from .row import DEFAULT_MAX_TOKENS, Generation, Row, Settings, T, constraint_of

DEFAULT_BATCH_SIZE = 16

Job = tuple[PromptLike, Constraint | Exception]
"""A prompt, and its constraint or why that was refused."""


class RemoteModel(Protocol):
    """A model that gives no logits, as `OpenAIModel` does, and so has a loop of its own."""

    def _generate(self, prompt: Any, constraint: Constraint, settings: Settings) -> Any: ...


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
    jump_forward: bool = True,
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
        jump_forward: Writes forced text without asking the model.
        lift_masks: Computes only the allowed tokens' logits when they are few.
    """
    sampling = Sampling(temperature, top_k, top_p)
    settings = Settings(max_tokens, sampling, seed, jump_forward, lift_masks, stops_of(stop))
    if (own := getattr(type(model), "_generate", None)) is not None:
        return cast("Generation[T]", own(model, prompt, constraint_of(constraint), settings))
    return generate_one(driver_of(cast(Model, model)), prompt, constraint_of(constraint), settings)


def generate_one(
    driver: Driver, prompt: PromptLike, constraint: Constraint, settings: Settings
) -> Generation[Any]:
    row = Row(driver, prompt, constraint, settings)
    for _ in decode(driver, [row], settings):
        pass
    return row.result()


def generate_many(
    model: Model,
    prompts: Iterable[PromptLike],
    constraint: type[T] | Constraint | Mapping[str, Any] | bool | Sequence[Any] | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    seed: int | None = None,
    *,
    top_k: int | None = None,
    top_p: float | None = None,
    stop: Stops = None,
    jump_forward: bool = True,
    lift_masks: bool = True,
    batch_size: int = DEFAULT_BATCH_SIZE,
    progress: bool = True,
    on_error: Callable[[int, Exception], Any] | None = None,
) -> list[Generation[T]]:
    """Like `generate` for each of `prompts`, in their order.

    `constraint` may be a list with one for each prompt. Up to `batch_size` prompts run at once,
    and one that finishes gives its place to the next. With `progress`, a terminal or a notebook
    shows a bar. A prompt that fails raises an error with its index; `on_error(index, error)`
    instead supplies what the list holds in its place.
    """
    sampling = Sampling(temperature, top_k, top_p)
    settings = Settings(max_tokens, sampling, seed, jump_forward, lift_masks, stops_of(stop))
    if operator.index(batch_size) < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")
    driver, jobs = driver_of(model), _jobs(prompts, constraint)
    if on_error is None:
        # A bad last prompt should not cost the work on all the others.
        for number, job in enumerate(jobs):
            if isinstance(row := _row(driver, job, settings, number), Exception):
                raise _named(row, number)

    results: list[Any] = [None] * len(jobs)
    with _progress_bar(len(jobs), progress) as advance:
        for number, outcome in outcomes(driver, jobs, settings, batch_size):
            if not isinstance(outcome, Exception):
                results[number] = outcome
            elif on_error is None:
                raise _named(outcome, number)
            else:
                results[number] = on_error(number, outcome)
            advance()
    return results


def outcomes(
    driver: Driver, jobs: Iterable[Job], settings: Settings, batch_size: int
) -> Iterator[tuple[int, Generation[Any] | Exception]]:
    """The index of each job and its result or error, as they finish."""
    refused: list[tuple[int, Exception]] = []

    def rows() -> Iterator[Row]:
        for number, job in enumerate(jobs):
            if isinstance(row := _row(driver, job, settings, number), Exception):
                refused.append((number, row))
            else:
                yield row

    for row in decode(driver, rows(), settings, batch_size):
        yield from refused
        refused.clear()
        if row.is_over:
            yield row.number, _outcome(row)
    yield from refused


@contextmanager
def _progress_bar(total: int, is_wanted: bool) -> Iterator[Callable[[], object]]:
    """Gives a function that counts one more prompt as done. tqdm comes with transformers."""
    if not is_wanted or importlib.util.find_spec("tqdm") is None:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit="prompt", disable=None) as bar:
        yield bar.update


def _jobs(prompts: Iterable[PromptLike], constraint: object) -> list[Job]:
    if isinstance(prompts, str | Seq | Mapping):
        raise TypeError("generate_many takes a list of prompts; for a single one, use generate")
    prompts = list(prompts)
    if not isinstance(constraint, list | tuple):
        shared = constraint_of(constraint)
        return [(prompt, shared) for prompt in prompts]
    if len(constraint) != len(prompts):
        raise ValueError(f"there are {len(constraint)} constraints for {len(prompts)} prompts")
    return list(zip(prompts, map(_own_constraint, constraint), strict=True))


def _own_constraint(source: object) -> Constraint | Exception:
    try:
        return constraint_of(source)
    except Exception as error:
        return error


def _row(driver: Driver, job: Job, settings: Settings, number: int) -> Row | Exception:
    prompt, constraint = job
    if isinstance(constraint, Exception):
        return constraint
    try:
        return Row(driver, prompt, constraint, settings, number)
    # A chat template may raise anything.
    except Exception as error:
        return error


def _outcome(row: Row) -> Generation[Any] | Exception:
    try:
        return row.result()
    except Error as error:
        return error


def _named(error: Exception, number: int) -> Exception:
    if type(error).__str__ is BaseException.__str__:
        error.args = (f"prompt {number}: {error}",)
        return error
    # This one's message is not simply its argument.
    named = Error(f"prompt {number}: {type(error).__name__}: {error}")
    named.__cause__ = error
    return named
