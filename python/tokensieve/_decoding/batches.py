"""What the calls that take many prompts have in common: errors by index, and a list of results."""

import importlib.util
import operator
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from .._errors import Error
from .._models import Seq

T = TypeVar("T")

OnError = Callable[[int, Exception], Any]

Numbered = Generator[tuple[int, Any], None, None]


def check_prompts(prompts: object, single: str) -> None:
    """`single` names the function that takes one prompt."""
    if isinstance(prompts, str | bytes | Seq | Mapping):
        raise TypeError(f"expected a list of prompts; for a single one, use {single}")


def check_batch_size(batch_size: int) -> None:
    if operator.index(batch_size) < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")


def attempt(work: Callable[..., T], *arguments: object) -> T | Exception:
    """What one prompt's `work` gives or raises. A chat template may raise anything."""
    try:
        return work(*arguments)
    except Exception as error:
        return error


def handled(outcomes: Numbered, on_error: OnError | None) -> Numbered:
    """`outcomes`, with each error replaced, or else the first prompt's raised after the rest."""
    errors: dict[int, Exception] = {}
    with closing(outcomes):
        for number, outcome in outcomes:
            if not isinstance(outcome, Exception):
                yield number, outcome
            elif on_error is None:
                errors[number] = outcome
            else:
                yield number, on_error(number, outcome)
    if errors:
        raise named(errors[min(errors)], min(errors))


def collected(outcomes: Numbered, total: int, progress: bool) -> list[Any]:
    """The results in order. Whatever interrupts them is given those so far."""
    results: list[Any] = [None] * total
    done = 0
    try:
        with closing(outcomes), _progress_bar(total, progress) as advance:
            for number, result in outcomes:
                results[number] = result
                done += 1
                advance()
    except BaseException as error:
        vars(error)["results"] = results
        if done and sys.version_info >= (3, 11):
            error.add_note(f"{done} of {total} results are in this exception's `results`")
        raise
    return results


def named(error: Exception, number: int) -> Exception:
    """`error`, with the index of its prompt in its message."""
    if type(error).__str__ is BaseException.__str__:
        error.args = (f"prompt {number}: {error}",)
        return error
    # This one's message is not simply its argument.
    wrapped = Error(f"prompt {number}: {type(error).__name__}: {error}")
    wrapped.__cause__ = error
    return wrapped


@contextmanager
def _progress_bar(total: int, is_wanted: bool) -> Iterator[Callable[[], object]]:
    """Gives a function that counts one more prompt as done. tqdm comes with transformers."""
    if not is_wanted or importlib.util.find_spec("tqdm") is None:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit="prompt", disable=None) as bar:
        yield bar.update
