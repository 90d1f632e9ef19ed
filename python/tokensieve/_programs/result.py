"""What a program's run gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from .._decoding.output import Finish
from .._display import brief
from .._models import Usage
from .._steering import Posterior
from .branch import Branch
from .requests import Finished

T = TypeVar("T")

Prices = Mapping[str, float]
_PRICED = ("prompt", "cached", "generated")


@dataclass(frozen=True)
class Result(Generic[T]):
    """One finished branch of a program."""

    __module__ = "tokensieve"

    value: T
    """What the program returned."""
    text: str
    variables: dict[str, Any]
    """The latest value of each named hole."""
    logprob: float | None
    """Of the holes and observations, plus the factors; None with a remote or lifted model."""
    messages: list[dict[str, str]] = field(repr=False)
    usage: Usage = field(repr=False)
    """What the whole run took."""
    alternatives: list["Result[T]"] = field(default_factory=list, repr=False)
    """The run's other results."""
    posterior: Posterior | None = field(default=None, repr=False)
    finish: Finish = "complete"
    """Whether a `max_tokens` shaped the end of a hole."""

    @property
    def prompt(self) -> str:
        """LMQL's name for `text`."""
        return self.text


def result_of(branch: Branch, usage: Usage, has_logprob: bool) -> Result[Any]:
    request = branch.node.request
    assert isinstance(request, Finished)
    logprob = branch.score if has_logprob else None
    variables, messages = dict(request.variables), branch.node.transcript.messages()
    finish = branch.finish
    return Result(request.value, branch.text, variables, logprob, messages, usage, finish=finish)


def check_prices(prices: Prices) -> None:
    if unknown := [key for key in prices if key not in _PRICED]:
        raise ValueError(f"prices has {brief(unknown[0])}, but its keys are among {_PRICED}")


def priced(usage: Usage, prices: Prices) -> Usage:
    """`usage` with its cost, at `prices` for a million tokens."""
    prompt = prices.get("prompt", 0.0)
    cost = (
        prompt * (usage.prompt_tokens - usage.cached_tokens + usage.scored_tokens)
        + prices.get("cached", prompt) * usage.cached_tokens
        + prices.get("generated", 0.0) * usage.output_tokens
    )
    return replace(usage, cost=cost / 1e6)
