"""Generating an output piece by piece."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic

from .._constraints import Constraint, JsonSchema
from .._holes.stops import Stops
from .._models import Driver, Model, PromptLike, driver_of
from .generation import Generation, T
from .jobs import Job, row_for
from .loop import decode
from .partial import partial_json
from .row import Row
from .settings import DEFAULT_MAX_TOKENS, Settings


@dataclass(frozen=True)
class Delta(Generic[T]):
    """A piece of an output, in whole characters."""

    __module__ = "tokensieve"

    delta: str
    """The new text, which only the last piece can be without."""
    text: str
    """All the text so far."""
    result: Generation[T] | None
    """The finished output, in the last piece."""
    _is_json: bool = field(repr=False)

    @cached_property
    def value(self) -> Any:
        """So far: the JSON data that is certain, or the text; at last, `result.value`."""
        if self.result is not None:
            return self.result.value
        return partial_json(self.text) if self._is_json else self.text


def stream(
    model: Model,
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
    jump_forward: bool = True,
    speculate: bool | None = None,
    lift_masks: bool = True,
) -> Generator[Delta[T], None, None]:
    """Like `generate`, but yields the text as it is written, and so never tries again.

    The model runs only while you read.
    """
    settings = Settings.of(locals())
    driver = driver_of(model)
    return deltas(driver, row_for(driver, Job(0, prompt, constraint).read(), settings), settings)


def deltas(driver: Driver, row: Row, settings: Settings) -> Generator[Delta[Any], None, None]:
    is_json = isinstance(row.constraint, JsonSchema)
    text = ""
    with closing(decode(driver, partial(next, iter([row]), None), settings)) as steps:
        for _ in steps:
            sent, text = len(text), row.settled
            if len(text) > sent or row.is_over:
                yield Delta(text[sent:], text, row.result() if row.is_over else None, is_json)
